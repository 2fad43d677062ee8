# SPDX-License-Identifier: BSD-3-Clause
"""weir itself, through its commands and their JSON."""
import json
from pathlib import Path
from typing import Any

from .rig import PATIENCE_S, TOP, Failure, Rig, run

FOLDER = Path(__file__).parent
BRIDGE_LAB = FOLDER / "bridge.cfg"
INCAST_ITERATIONS = 100


def version(binary: Path) -> str:
    return run([binary, "--version"]).split()[-1]


def sets(*overrides: str) -> list[str]:
    return [word for override in overrides for word in ("--set", override)]


def run_weir(rig: Rig, command: str, *arguments: object, lcores: object = None) -> dict[str, Any]:
    """Returns the result, whatever its verdict: a run that is bound by the CPU is invalid."""
    place = ["--lcores", rig.cpu if lcores is None else lcores] if command != "sim" else []
    return json.loads(run([rig.weir, command, *arguments, *place, "--json", "-"],
                          timeout_s=rig.seconds + PATIENCE_S, codes=(0, 1, 3)))


def result_of(rig: Rig, command: str, *arguments: object, lcores: object = None) -> dict[str, Any]:
    """Any verdict but a pass is a failure, and so is a single drop."""
    result = run_weir(rig, command, *arguments, lcores=lcores)
    drops = result["totals"]["drops"] + result["tester"]["drops"]
    if result["verdict"] != "pass" or drops != 0:
        raise Failure("; ".join(result["reasons"]) or f"weir dropped {drops} frames")
    return result


def without_drops(result: dict[str, Any]) -> dict[str, Any]:
    """For a run whose verdict does not matter."""
    if result["totals"]["drops"] != 0:
        raise Failure(f"weir dropped {result['totals']['drops']} frames")
    return result


def forwarded_pps(result: dict[str, Any]) -> float:
    ports = result["nodes"]["s0"]["ports"]
    for name, port in ports.items():
        # One pass over the other ports' files is more than enough to learn their addresses.
        if port["flooded_frames"] > port["rx_frames"] / 100:
            raise Failure(f"weir flooded {port['flooded_frames']} frames from port {name}")
        if port["priorities"]["3"]["tx_frames"] == 0:
            raise Failure(f"weir sent nothing of the lossless class on port {name}")
    return sum(port["tx_frames"] - port["pfc_tx_frames"]
               for port in ports.values()) / result["wall_s"]


def forward(rig: Rig, frame_bytes: int, *options: object) -> float:
    a, b = rig.ports(frame_bytes)
    return forwarded_pps(result_of(
        rig, "switch", BRIDGE_LAB, "--duration", f"{rig.seconds:f}s", *options,
        *sets(f'switches.s0.ports.a.device="{a}"', f'switches.s0.ports.b.device="{b}"')))


def incast(rig: Rig) -> float:
    result = run_weir(rig, "run", TOP / "config/star.cfg", TOP / "traffic-profiles/incast.cfg",
                      "--set", f"jobs.incast.iterations={INCAST_ITERATIONS}")
    return without_drops(result)["jobs"]["incast"]["goodput_bps"]
