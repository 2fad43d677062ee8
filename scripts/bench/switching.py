# SPDX-License-Identifier: BSD-3-Clause
"""weir's switch on more than two ports: as a router, on two workers, and under congestion."""
from . import frames
from .rig import Failure, Rig
from .weir import BRIDGE_LAB, FOLDER, forwarded_pps, result_of, run_weir, sets, without_drops

FRAME_BYTES = 62
# The sides that each of four ports sends to. A worker gets the first two ports, or the last two.
MESH = ((2, 3), (2, 3), (0, 1), (0, 1))
PAIRS = ((1,), (0,), (3,), (2,))
CROSSING = ((2,), (3,), (0,), (1,))

STAR_LAB = FOLDER / "star.cfg"
STREAMS = FOLDER / "streams.cfg"
HELD = 0.99
SEARCH_STEPS = 6


def bridge(rig: Rig, layout: tuple[tuple[int, ...], ...], workers: int = 1,
           routed: bool = False) -> float:
    devices = (rig.device(frames.Feed(side, to_sides, FRAME_BYTES, routed))
               for side, to_sides in enumerate(layout))
    ports = [f'switches.s0.ports.{name}{{}}'.format(
        f'.device="{device}"' if routed else f'={{device="{device}"}}')
        for name, device in zip("abcd", devices)]
    lcores = f"{rig.other_cpu},{rig.cpu}" if workers == 2 else rig.cpu
    result = result_of(rig, "switch", FOLDER / "router.cfg" if routed else BRIDGE_LAB,
                       "--duration", f"{rig.seconds:f}s", *sets(*ports), lcores=lcores)
    if routed and not result["nodes"]["s0"]["balance"]["flowlets"]:
        raise Failure("weir balanced nothing")
    return forwarded_pps(result)


def star(rig: Rig, speed_bps: float, receivers: str, seconds: float) -> dict:
    result = run_weir(rig, "run", STAR_LAB, STREAMS,
                      *sets(f"defaults.speed={speed_bps:.0f}bps", f"jobs.load.to={receivers}",
                            f"jobs.load.duration={seconds:f}s"))
    return without_drops(result)


def delivered_pps(result: dict) -> float:
    return result["totals"]["data_rx_frames"] / result["elapsed_s"]


def uncongested(rig: Rig) -> float:
    return delivered_pps(star(rig, 3.2e12, "h8-h15", rig.seconds))


def congested(rig: Rig) -> float:
    """Halves its way to the highest speed at which the incast's egress stays busy."""
    low_bps, high_bps, best_pps = 0.0, 0.0, 0.0
    for step in range(SEARCH_STEPS + 1):
        speed_bps = (low_bps + high_bps) / 2 if step > 0 else 3.2e12
        result = star(rig, speed_bps, "h8", rig.seconds / 3)
        busy = result["nodes"]["s0"]["ports"]["p8"]["utilization"]
        if step == 0:
            # No speed can be held that is more than it sends when it cannot keep up.
            high_bps = 1.25 * busy * speed_bps
        elif busy < HELD:
            high_bps = speed_bps
        elif not (result["totals"]["pfc_tx_frames"] and result["totals"]["ecn_marked_frames"]):
            raise Failure("the incast drew no pauses, or no marks")
        else:
            low_bps, best_pps = speed_bps, delivered_pps(result)
    return best_pps
