# SPDX-License-Identifier: BSD-3-Clause
"""weir run on one core: a switch and its hosts, with an incast and without."""
import json
import time
from pathlib import Path

from .rig import PATIENCE_S, Failure, Rig, background, last_lines
from .weir import FOLDER, run_weir, sets, without_drops

STAR_LAB = FOLDER / "star.cfg"
STREAMS = FOLDER / "streams.cfg"
KMAX_BYTES = 1_600_000  # of that lab
POLL_S = 0.02
# No core keeps up with 800G of these frames, so the worker never idles. A late worker would drain
# the egress as fast as all eight senders fill it, and no queue would build. With so short a
# catch-up the egress sends at most four bursts in its turn, while eight come in.
FLAT_OUT = ("defaults.speed=800G", "tester.catch_up=1400ns")


def busiest_thread_s(pid: int) -> float:
    """The most CPU time of any thread but the main one, which is the worker's."""
    tasks = (task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid))
    return max(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def cpu_share(samples: list[tuple[float, float]]) -> float:
    """From pairs of wall and CPU time: how much of a CPU the worker had while it ran."""
    running = [new for old, new in zip(samples, samples[1:]) if new[1] > old[1] + POLL_S / 10][:-1]
    if len(running) < 2:
        raise Failure("the run was too short to read the worker's CPU time")
    return (running[-1][1] - running[0][1]) / (running[-1][0] - running[0][0])


def flat_out(rig: Rig, *overrides: str) -> tuple[dict, float]:
    """The result, and the frames delivered in a second of the worker's own CPU time."""
    path, samples = rig.folder / "star.json", []
    command = [rig.weir, "run", STAR_LAB, STREAMS, "--lcores", rig.cpu, "--json", path,
               *sets(*FLAT_OUT, f"jobs.load.duration={rig.seconds:f}s", *overrides)]
    with background(command, rig.folder / "star.log") as weir:
        deadline = time.monotonic() + rig.seconds + PATIENCE_S
        while weir.process.poll() is None and time.monotonic() < deadline:
            try:
                samples.append((time.monotonic(), busiest_thread_s(weir.process.pid)))
            except (OSError, ValueError):
                pass  # its threads have yet to start, or have ended
            time.sleep(POLL_S)
        if weir.process.poll() not in (0, 1, 3):
            raise Failure(f"weir did not finish: {last_lines(weir.output())}")
    result = without_drops(json.loads(path.read_text()))
    return result, result["totals"]["data_rx_frames"] / result["elapsed_s"] / cpu_share(samples)


def egress_of_incast(result: dict) -> dict:
    egress = result["nodes"]["s0"]["ports"]["p8"]
    if not (result["totals"]["pfc_tx_frames"] and result["totals"]["ecn_marked_frames"]):
        raise Failure("the incast drew no pauses, or no marks")
    return egress


def uncongested(rig: Rig, hosts: int = 16) -> float:
    return flat_out(rig, "jobs.load.to=h8-h15", f"fabric.hosts={hosts}")[1]


def congested(rig: Rig) -> float:
    result, pps = flat_out(rig)
    if egress_of_incast(result)["queue"]["p50_bytes"] < KMAX_BYTES:
        raise Failure("the incast's queue did not stand")
    return pps


def egress_busy(rig: Rig, speed: str, frame_bytes: int) -> float:
    """The incast at a real speed: the share of the time for which its egress sends."""
    result = run_weir(rig, "run", STAR_LAB, STREAMS,
                      *sets(f"defaults.speed={speed}", f"jobs.load.frame={frame_bytes}",
                            f"defaults.mtu={max(frame_bytes, 1500)}",
                            f"jobs.load.duration={rig.seconds:f}s"))
    return egress_of_incast(without_drops(result))["utilization"]
