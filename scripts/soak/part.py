# SPDX-License-Identifier: BSD-3-Clause
"""What the parts of the soak have in common: rounds, faults, and the tally."""

import argparse
import collections
import itertools
import math
import pathlib
import random
import signal
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from .counts import Counts, Drops
from .process import Json, Process
from .waiting import require, sleep

Round = TypeVar("Round")


class Part:
    """A long-lived weir and what is done to it. Each part has a folder and a thread of its own."""

    name: str

    def __init__(self, options: argparse.Namespace, folder: pathlib.Path) -> None:
        self.options, self.folder = options, folder / self.name
        self.folder.mkdir()
        self.random = random.Random(options.seed)
        self.done: collections.Counter[str] = collections.Counter()
        self.figures: list[str] = []
        self._start = time.monotonic()

    def run(self) -> None:
        raise NotImplementedError

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self._start:4.0f} s] {self.name}: {text}\n", end="",
              flush=True)

    def left_s(self) -> float:
        return max(0, self._start + 60 * self.options.minutes - time.monotonic())

    def rounds(self, kinds: Sequence[Round], least: int) -> Iterator[tuple[int, Round]]:
        """Goes through the kinds again and again, until the time is up. It counts from 1."""
        for number, kind in enumerate(itertools.cycle(kinds), 1):
            if number > least and self.left_s() == 0:
                return
            yield number, kind

    def lab_us(self, wall_s: float) -> int:
        return math.ceil(wall_s * 1e6 / self.options.slowdown)

    def linger(self) -> None:
        sleep(self.random.uniform(0, 0.2))

    def flap(self, process: Process, port: str) -> None:
        process.ctl("link", "down", port)
        self.linger()
        process.ctl("link", "up", port)

    def impair(self, process: Process, port: str) -> None:
        key = "switches.%s.ports.%s.impair" % tuple(port.split("."))
        process.ctl("set", f"{key}.loss=2%")
        self.linger()
        process.ctl("set", f"{key}.loss=0")

    def stall(self, process: Process) -> None:
        process.popen.send_signal(signal.SIGSTOP)
        self.linger()
        process.popen.send_signal(signal.SIGCONT)

    def check_drops(self, drops: Drops, explained: set[tuple[str, str]]) -> None:
        unexplained = {key: frames for key, frames in drops.items() if key not in explained}
        require(not unexplained, f"no fault explains {unexplained}")
        for (_, reason), frames in drops.items():
            self.done[f"drops for {reason}"] += frames

    def check_frames(self, sent: int, received: int, dropped: int) -> None:
        require(sent == received + dropped,
                f"{sent} frames were sent, {received} received and {dropped} dropped")
        self.done.update({"frames sent": sent, "frames received": received,
                          "frames dropped": dropped})

    def finish(self, process: Process) -> Json:
        """Judges the long-lived process, ends it, and returns its result."""
        self.figures += [*process.footprint(), "mbufs: all free after each round"]
        drops = Counts.read(process).drops
        result = process.stop(0)
        require(result["totals"]["drops"] == drops.total(), "the result and the metrics differ")
        return result


def frames_of(jobs: Sequence[Json]) -> tuple[int, int]:
    """What the jobs of a result sent and received. None may have failed, unless it was stopped."""
    errors = {job["error"] for job in jobs} - {None, "the run ended first", "it was stopped"}
    require(not errors, f"a job failed: {errors}")
    return sum(job["tx_frames"] for job in jobs), sum(job["rx_frames"] for job in jobs)
