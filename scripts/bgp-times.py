#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Measures how soon weir takes in routes from FRR, and how soon both ends notice a silent spine.

It needs root, FRR and a quiet machine. WEIR_BINARY names another weir than build/app/weir.
"""

import argparse
import importlib
import pathlib
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests/e2e"))
conftest, frr, tests = map(importlib.import_module, ("conftest", "frr_support", "test_bgp"))


def seconds_until(**conditions: Callable[[], Any]) -> dict[str, float]:
    """Polls them all, and returns when each first held."""
    start, times = time.monotonic(), {}
    while len(times) < len(conditions):
        if time.monotonic() > start + conftest.PATIENCE_S:
            sys.exit(f"gave up waiting for {conditions.keys() - times.keys()}")
        for name, condition in conditions.items():
            if name not in times and condition():
                times[name] = time.monotonic() - start
        time.sleep(0.01)
    return times


def cpu_s(pid: int) -> float:
    """Of a process's main thread."""
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def take_in_routes(rig: Any, weir: Any, folder: pathlib.Path, count: int) -> str:
    running, announcer = tests.stream_beside_announcer(rig, weir, folder)
    wanted = frr.speaker(running, "a")["routes"] + count
    pids = {"weir": running.process.popen.pid, "bgpd": rig.pid("a", "bgpd"),
            "zebra": rig.pid("a", "zebra")}
    start, before = time.monotonic(), {name: cpu_s(pid) for name, pid in pids.items()}
    announcer.announce(count)
    seconds_until(routes=lambda: frr.speaker(running, "a")["routes"] == wanted)
    elapsed_s = time.monotonic() - start
    used = ", ".join(f"{name} {cpu_s(pid) - before[name]:.2f} s" for name, pid in pids.items())
    result = running.stop()
    return (f"{count:,} routes: {elapsed_s:.2f} s from the first UPDATE, in "
            f"{result['nodes']['a']['bgp']['table_updates']} tables; "
            f"{tests.lost_frames(result)} other frames lost. CPU of the main threads: {used}")


def lose_spine(rig: Any, weir: Any, folder: pathlib.Path, _: int) -> str:
    spines = frr.Spines(rig, bfd=True)
    running = tests.stream_between_leaves(rig, weir, folder, "--set", "defaults.bfd.enabled=true")

    def ours() -> set[str]:
        return {row["state"] for row in running.get("/v1/bfd")["sessions"] if row["port"] == "up1"}

    def theirs() -> set[str]:
        return {peer["status"] for peer in spines.routers[1].show("bfd peers")}

    seconds_until(up=lambda: ours() | theirs() == {"up"})
    time.sleep(2)
    spines.set_silent(1, True)
    times = seconds_until(weir=lambda: ours() == {"down"}, frr=lambda: theirs() == {"down"})
    time.sleep(1)
    lost = tests.lost_frames(running.stop())
    return (f"a silent spine, with BFD at 3 x 300 ms: down in weir after {times['weir']:.2f} s, "
            f"and in FRR after {times['frr']:.2f} s; {lost} frames lost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", type=int, default=100000)
    count = parser.parse_args().routes
    for measure in take_in_routes, lose_spine:
        with tempfile.TemporaryDirectory() as name:
            folder = pathlib.Path(name)
            rig, weir = frr.Rig(), conftest.Weir(folder, folder)
            try:
                print(measure(rig, weir, folder, count), flush=True)
            finally:
                weir.close()
                rig.close()


if __name__ == "__main__":
    main()
