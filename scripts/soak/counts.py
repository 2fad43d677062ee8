# SPDX-License-Identifier: BSD-3-Clause
"""The counters by which a round is judged. A port is named NODE.PORT."""

import collections
import dataclasses

from .process import Process
from .waiting import wait_until

# By port and reason.
Drops = collections.Counter[tuple[str, str]]


@dataclasses.dataclass
class Counts:
    """Of one process, since its start."""

    tx_frames: collections.Counter[str]
    rx_frames: collections.Counter[str]
    tx_drops: collections.Counter[str]
    drops: Drops
    storms: int
    used_mbufs: int

    @staticmethod
    def read(process: Process) -> "Counts":
        metrics = process.metrics()

        def by_port(family: str) -> list[tuple[str, str, int]]:
            return [(f"{labels['node']}.{labels['port']}", labels.get("reason", ""), int(value))
                    for name, labels, value in metrics.samples
                    if name == f"weir_port_{family}_total"]

        tx_frames, rx_frames, tx_drops = (
            collections.Counter({port: frames for port, _, frames in by_port(family)})
            for family in ("tx_frames", "rx_frames", "tx_drops"))
        return Counts(
            tx_frames, rx_frames, tx_drops,
            collections.Counter({(port, reason): frames for port, reason, frames
                                 in by_port("drops") if frames}),
            int(metrics("weir_priority_storms_detected_total")),
            int(metrics("weir_tester_mbufs") - metrics("weir_tester_free_mbufs")))

    def frames_on_links(self) -> int:
        """Of a process that has both ends of every link."""
        # A port counts a frame for a link that is down both as sent and as dropped.
        discarded = sum(min(frames, self.drops[port, "link_down"])
                        for port, frames in self.tx_drops.items())
        return self.tx_frames.total() - discarded - self.rx_frames.total()

    @staticmethod
    def at_rest(process: Process) -> "Counts":
        return wait_until(lambda: (now := Counts.read(process)).used_mbufs == 0 and now,
                          "every mbuf to be free")

    @staticmethod
    def balanced(process: Process) -> "Counts":
        return wait_until(lambda: (now := Counts.at_rest(process)).frames_on_links() == 0 and now,
                          "the ports to receive as many frames as they sent")
