# SPDX-License-Identifier: BSD-3-Clause
"""weir's hosts: a stateless stream, and the transports."""
from .rig import Failure, Rig
from .weir import FOLDER, run_weir, sets

UET = ("transport.protocol=uet", "transport.congestion=nscc")


def stream(rig: Rig, frame_bytes: int) -> float:
    result = run_weir(rig, "gen", FOLDER / "null.cfg", FOLDER / "streams.cfg",
                      *sets("jobs.load.from=h0", "jobs.load.to=h1", "jobs.load.flows=256",
                            f"jobs.load.frame={frame_bytes}",
                            f"jobs.load.duration={rig.seconds:f}s"))
    return result["totals"]["data_tx_frames"] / rig.seconds


def fields(rig: Rig) -> float:
    """A raw stream, which is what an OTG flow becomes."""
    result = run_weir(rig, "gen", FOLDER / "null.cfg", FOLDER / "fields.cfg",
                      *sets(f"jobs.load.duration={rig.seconds:f}s"))
    return result["totals"]["data_tx_frames"] / rig.seconds


def transport(rig: Rig, qps: int, overrides: tuple[str, ...] = ()) -> float:
    result = run_weir(rig, "run", FOLDER / "pair.cfg", FOLDER / "writes.cfg",
                      "--duration", f"{rig.seconds:f}s",
                      *sets(f"jobs.load.qps={qps}", *overrides))
    if result["totals"]["retransmitted_frames"] or result["totals"]["drops"]:
        raise Failure("weir lost frames, or sent some again")
    return result["totals"]["data_rx_frames"] / result["wall_s"]
