# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, and what is expected of it. A new benchmark is one more entry here."""
from dataclasses import dataclass
from functools import partial
from typing import Callable, Optional

from . import macsec, ovs, testpmd, weir
from .rig import Rig

FRAME_SIZES = (62, 1082)

FORWARDING = (
    "forward: CPU cost on virtual ports, not a NIC's throughput. One core; two net_pcap ports,\n"
    "  each replaying 1,024 RoCEv2 flows between 16 + 16 MACs; both ports' frames together.\n"
    "  testpmd swaps MACs; Open vSwitch and weir are learning bridges, weir with PFC, ECN, pacing."
)
INCAST = (
    "incast: weir run, 8 hosts writing 16 MB each to one at 100G, 100 times, on one core.\n"
    "  Frames pass between the nodes by pointer: no payload is copied and no NIC is involved."
)
MACSEC = (
    "macsec: AES-256-GCM on frames with 4,096 bytes of payload, on one core. ipsec-mb is a loop\n"
    "  over one frame. weir is weir run, one host writing to another through a switch, so each\n"
    "  frame is encrypted twice and decrypted twice: the figure is four times the goodput."
)


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[Rig], float]  # takes one sample, or raises Failure
    unit: str  # "pps" or "bps"
    note: str


@dataclass(frozen=True)
class Target:
    """A floor for a case's median, or for its ratio to another's."""
    case: str
    at_least: float
    over: Optional[str] = None


CASES = [
    *(
        Case(f"forward/{size}/{name}", partial(peer.forward, frame_bytes=size), "pps", FORWARDING)
        for size in FRAME_SIZES
        for name, peer in (("testpmd", testpmd), ("ovs", ovs), ("weir", weir))
    ),
    Case("incast/weir", weir.incast, "bps", INCAST),
    Case("macsec/ipsec-mb", macsec.library, "bps", MACSEC),
    Case("macsec/weir", macsec.weir, "bps", MACSEC),
]

TARGETS = [
    *(Target(f"forward/{size}/weir", 1.5, over=f"forward/{size}/ovs") for size in FRAME_SIZES),
    Target("incast/weir", 90e9),
    Target("macsec/weir", 0.85, over="macsec/ipsec-mb"),
]
