# SPDX-License-Identifier: BSD-3-Clause
"""weir itself, through its commands and their JSON."""
import json
from pathlib import Path
from typing import Any

from . import frames
from .rig import PATIENCE_S, TOP, Failure, Rig, run

BRIDGE_LAB = Path(__file__).with_name("bridge.cfg")
INCAST_ITERATIONS = 100


def version(binary: Path) -> str:
    return run([binary, "--version"]).split()[-1]


def result_of(rig: Rig, *arguments: object) -> dict[str, Any]:
    """Any verdict but a pass is a failure, and so is a single drop."""
    command = [rig.weir, *arguments, "--lcores", rig.cpu, "--json", "-"]
    result = json.loads(run(command, timeout_s=rig.seconds + PATIENCE_S))
    drops = result["totals"]["drops"] + result["tester"]["drops"]
    if drops != 0:
        raise Failure(f"weir dropped {drops} frames")
    return result


def forward(rig: Rig, frame_bytes: int) -> float:
    a, b = rig.ports(frame_bytes)
    result = result_of(rig, "switch", BRIDGE_LAB, "--duration", f"{rig.seconds:f}s",
                       "--set", f'switches.s0.ports.a.device="{a}"',
                       "--set", f'switches.s0.ports.b.device="{b}"')
    ports = result["nodes"]["s0"]["ports"]
    for name, port in ports.items():
        # One pass over the other port's file is more than enough to learn its addresses.
        if port["flooded_frames"] > frames.FLOWS:
            raise Failure(f"weir flooded {port['flooded_frames']} frames from port {name}")
        if port["priorities"]["3"]["tx_frames"] == 0:
            raise Failure(f"weir sent nothing of the lossless class on port {name}")
    # A pause is a frame too, but not one that was forwarded.
    sent = sum(port["tx_frames"] - port["pfc_tx_frames"] for port in ports.values())
    return sent / result["wall_s"]


def incast(rig: Rig) -> float:
    result = result_of(rig, "run", TOP / "config/star.cfg", TOP / "traffic-profiles/incast.cfg",
                       "--set", f"jobs.incast.iterations={INCAST_ITERATIONS}")
    return result["jobs"]["incast"]["goodput_bps"]
