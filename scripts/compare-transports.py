#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs four jobs under each transport in virtual time, and prints their times as a Markdown table.

WEIR_BINARY names another weir than build/app/weir.
"""

import argparse
import json
import os
import pathlib
import statistics
import subprocess
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
JOBS = {"Incast": "incast", "Permutation": "permutation", "All-to-all": "all-to-all",
        "Training step": "training"}
UET = ["jobs.work.class=lossy", "transport.protocol=uet"]
TRANSPORTS = {
    "RoCE, PFC alone": ["transport.congestion=none"],
    "RoCE, PFC and DCQCN": ["transport.congestion=dcqcn"],
    "RoCE, PFC and HPCC": ["transport.congestion=hpcc", "defaults.telemetry.enabled=true"],
    "RoCE, PFC and spraying": ["transport.congestion=none", "transport.out_of_order=true",
                               "defaults.balance.mode=spray"],
    "RoCE, credits": ["transport.congestion=none", "jobs.work.class=credited"],
    "UET, trimming and NSCC": [*UET, "transport.congestion=nscc"],
    "UET, trimming and RCCC": [*UET, "transport.congestion=rccc"],
}


def simulate(job: str, overrides: list[str], seed: int) -> dict[str, Any]:
    command = [os.environ.get("WEIR_BINARY", ROOT / "build/app/weir"), "sim",
               ROOT / "config/transports.cfg", ROOT / f"traffic-profiles/transports/{job}.cfg",
               "--seed", str(seed), "--json", "-", *(f"--set={each}" for each in overrides)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{job} with {' '.join(overrides)}:\n{done.stderr}")
    return json.loads(done.stdout)["jobs"]["work"]


def describe(runs: list[dict[str, Any]]) -> str:
    """The median time of the job, and in brackets that of a frame's 99th-percentile latency."""
    time_s = statistics.median(run["completion_s"] for run in runs)
    latency_s = statistics.median(run["latency"]["p99_s"] for run in runs)
    return f"{time_s * 1e3:.2f} ms ({latency_s * 1e6:,.0f} us)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="take the median of so many runs")
    parser.add_argument("--set", action="append", default=[], metavar="PATH=VALUE",
                        help="a further override for every run")
    args = parser.parse_args()
    print(f"| Transport | {' | '.join(JOBS)} |\n|---|{'--:|' * len(JOBS)}")
    for name, overrides in TRANSPORTS.items():
        cells = [describe([simulate(job, overrides + args.set, 1 + i) for i in range(args.seeds)])
                 for job in JOBS.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
