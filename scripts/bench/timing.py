# SPDX-License-Identifier: BSD-3-Clause
"""How promptly and how evenly weir acts: latency, pauses, rates and the starts of bursts."""
import os
import statistics
import struct
import time
from pathlib import Path
from typing import Any, Iterator

from .rig import Failure, Rig, background
from .weir import FOLDER, run_weir, sets, without_drops

FRAME_BYTES = 1082
WIRE_BITS = 8 * (FRAME_BYTES + 24)
STREAM_BPS = 10e9
SENDERS = 8
PERIOD_NS = 250_000
# The default of tester.catch_up: a port makes up for a shorter stall.
STALL_NS = 20_000


def stalled_share(rig: Rig) -> float:
    """How much of its time a loop that only reads the clock loses on the forwarding CPU."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {rig.cpu})
    try:
        lost_ns, last_ns = 0, time.perf_counter_ns()
        end_ns = last_ns + rig.seconds * 1e9
        while last_ns < end_ns:
            now_ns = time.perf_counter_ns()
            lost_ns += max(0, now_ns - last_ns - STALL_NS)
            last_ns = now_ns
    finally:
        os.sched_setaffinity(0, allowed)
    return lost_ns / 1e9 / rig.seconds


def read_pcap(path: Path) -> Iterator[tuple[int, bytes]]:
    """Nanoseconds and the frame, from one of weir's own captures."""
    data, at = path.read_bytes(), 24
    while at < len(data):
        seconds, nanoseconds, length, _ = struct.unpack_from("=4I", data, at)
        at += 16 + length
        yield seconds * 10**9 + nanoseconds, data[at - length:at]


def one_stream(rig: Rig, rate: str) -> list[object]:
    return [FOLDER / "streams.cfg", *sets("jobs.load.from=h0", "jobs.load.to=h1",
                                          f"jobs.load.rate={rate}",
                                          f"jobs.load.duration={rig.seconds:f}s")]


def through_switch(rig: Rig, lab_options: list[str], *arguments: object) -> dict[str, Any]:
    """The generator's result, with the switch as a process of its own on the forwarding CPU."""
    lab = [FOLDER / "line.cfg", "--link-socket", rig.folder / "link", *lab_options]
    with background([rig.weir, "switch", *lab, "--lcores", rig.cpu], rig.folder / "switch.log"):
        result = run_weir(rig, "gen", *lab, *arguments, lcores=rig.other_cpu)
    return without_drops(result)


def latency(rig: Rig, point: str) -> float:
    return through_switch(rig, [], *one_stream(rig, "1G"))["jobs"]["load"]["latency"][f"{point}_s"]


def pause(rig: Rig) -> float:
    """Frames come singly, so the last one before a pause is the one that crossed the threshold."""
    path = rig.folder / "pauses.pcap"
    through_switch(rig, sets("hosts.h1.speed=50M", "switches.s0.ports.p1.speed=50M"),
                   *one_stream(rig, "100M"), "--capture", f"h0.p0={path}")
    delays_ns, sent_ns, paused = [], 0, False
    for time_ns, frame in read_pcap(path):
        if frame[12:14] != b"\x88\x08":
            sent_ns = time_ns
            continue
        was_paused, paused = paused, any(frame[18:34])
        if paused and not was_paused:
            delays_ns.append(time_ns - sent_ns)
    if not delays_ns:
        raise Failure("the switch sent no pause")
    return statistics.median(delays_ns) / 1e9


def rate_error(rig: Rig) -> float:
    result = run_weir(rig, "gen", FOLDER / "null.cfg", *one_stream(rig, f"{STREAM_BPS:.0f}bps"))
    return abs(result["totals"]["data_tx_frames"] * WIRE_BITS / rig.seconds / STREAM_BPS - 1)


def burst_times(rig: Rig) -> list[tuple[int, ...]]:
    """For each burst, when each sender made its frame."""
    count = max(2, int(rig.seconds * 1e9 / PERIOD_NS))
    paths = [rig.folder / f"p{port}.pcap" for port in range(SENDERS)]
    without_drops(run_weir(
        rig, "run", FOLDER / "star.cfg", FOLDER / "bursts.cfg",
        *sets("defaults.speed=100G", f"jobs.load.period={PERIOD_NS}ns",
              f"jobs.load.iterations={count}"),
        *(word for port, path in enumerate(paths) for word in ("--capture", f"h{port}.p0={path}"))))
    write_only = 10
    times = [[time_ns for time_ns, frame in read_pcap(path)
              if frame[12:14] == b"\x08\x00" and frame[42] == write_only] for path in paths]
    if any(len(each) != count for each in times):
        raise Failure("the captures do not hold one frame of each sender for each burst")
    return list(zip(*times))


def burst_start(rig: Rig) -> float:
    offsets_ns = [min(burst) - n * PERIOD_NS for n, burst in enumerate(burst_times(rig))]
    return (statistics.median(offsets_ns) - min(offsets_ns)) / 1e9


def burst_skew(rig: Rig) -> float:
    return statistics.median(max(burst) - min(burst) for burst in burst_times(rig)) / 1e9
