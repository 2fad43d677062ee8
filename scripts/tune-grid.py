#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Tunes three incasts at 400G together, and holds the result to a grid of ten times the points.

It exits with 1 if the grid has a feasible point that is better than the tuning's confirmed best.
"""

import argparse
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
WEIR = os.environ.get("WEIR_BINARY", ROOT / "build/app/weir")
LAB = ROOT / "config/star-400g.cfg"
PROFILES = [ROOT / f"traffic-profiles/tuning/incast-{senders}.cfg" for senders in (8, 32, 128)]
OBJECTIVE = "jobs.incast.goodput_bps"
# Each key's range and unit. The grid has both ends, and is even in the logarithm, as the search is.
KEYS = {
    "classes.roce.ecn.kmin": (10, 400, "KB"),
    "classes.roce.ecn.kmax": (400, 10000, "KB"),
    "classes.roce.ecn.pmax": (1, 100, "%"),
    "transport.dcqcn.first_cnp_rate": (4, 400, "G"),
    "transport.dcqcn.increase_period": (10, 300, "us"),
}
LEVELS = 4
TRIALS = 100

Point = tuple[str, ...]


def weir(*args: object) -> dict[str, Any]:
    """The result of a command that may find that the goal is not met."""
    done = subprocess.run([WEIR, *map(str, args), "--json", "-", "--quiet"], capture_output=True,
                          text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def levels(low: int, high: int, unit: str) -> list[str]:
    return [f"{round(low * (high / low) ** (i / (LEVELS - 1)))}{unit}" for i in range(LEVELS)]


def grid() -> dict[Point, float]:
    """The lowest goodput of each point at which every profile passes."""
    first, *others = KEYS
    sweeps = [f"--sweep={path}={','.join(levels(*KEYS[path]))}" for path in others]
    runs: dict[Point, list[dict[str, Any]]] = {}
    for profile in PROFILES:
        # One sweep would have too many points.
        for value in levels(*KEYS[first]):
            result = weir("sim", LAB, profile, f"--sweep={first}={value}", *sweeps)
            for point in result["sweep"]["points"]:
                runs.setdefault(tuple(point["values"]), []).append(point)
    return {values: min(run["metrics"][OBJECTIVE] for run in three)
            for values, three in runs.items() if all(run["verdict"] == "pass" for run in three)}


def tune(seed: int) -> dict[str, Any]:
    ranges = [f"--vary={path}={low}{unit}..{high}{unit}"
              for path, (low, high, unit) in KEYS.items()]
    return weir("tune", LAB, *PROFILES, *ranges, "--maximize", OBJECTIVE, "--trials", TRIALS,
                "--seed", seed)


def on_fresh_seeds(overrides: list[str]) -> str:
    """What tune's confirmation would say of a point."""
    sets = [f"--set={override}" for override in overrides]
    seeds = [[weir("sim", LAB, profile, *sets, "--seed", seed) for profile in PROFILES]
             for seed in (2, 3, 4)]
    if any(run["verdict"] != "pass" for runs in seeds for run in runs):
        return "not confirmed"
    lowest = [min(run["jobs"]["incast"]["goodput_bps"] for run in runs) for runs in seeds]
    return f"and {statistics.mean(lowest) / 1e9:.1f} on fresh seeds"


def clocks() -> tuple[float, float]:
    times = os.times()
    return time.monotonic(), times.children_user + times.children_system


def spent_since(start: tuple[float, float]) -> str:
    wall_s, cpu_s = (now - then for now, then in zip(clocks(), start))
    return f"{wall_s:.0f} s, and {cpu_s:.0f} s of CPU"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, metavar="N",
                        help="tune once with each seed from 1 to N; the grid has seed 1")
    found = []
    for seed in range(1, parser.parse_args().seeds + 1):
        start = clocks()
        best = tune(seed)["tuning"]["best"]
        found.append(best["objective"] if best["confirmed"] else 0)
        print(f"tune, seed {seed}: {TRIALS} trials in {spent_since(start)}\n"
              f"  {best['objective'] / 1e9:.1f} Gb/s, "
              + (f"and {best['confirmed_objective'] / 1e9:.1f} on fresh seeds" if best["confirmed"]
                 else "not confirmed") + f": {' '.join(best['set'])}", flush=True)
    start = clocks()
    feasible = grid()
    print(f"grid: {LEVELS ** len(KEYS)} points in {spent_since(start)}; {len(feasible)} feasible")
    for values in sorted(feasible, key=feasible.__getitem__, reverse=True)[:1]:
        overrides = [f"{path}={value}" for path, value in zip(KEYS, values)]
        print(f"  {feasible[values] / 1e9:.1f} Gb/s, {on_fresh_seeds(overrides)}: "
              + " ".join(overrides))
    return int(found[0] == 0 or found[0] < max(feasible.values(), default=0))


if __name__ == "__main__":
    sys.exit(main())
