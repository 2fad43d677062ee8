# SPDX-License-Identifier: BSD-3-Clause
"""Measures weir beside its peers. Exits with 1 if a target is missed, and 2 if a case fails."""
import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Callable

from . import report
from .cases import CASES, Case
from .rig import TOP, Failure, Rig


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not above zero")
        return kind(text)
    return number


def matching(pattern: str) -> list[Case]:
    """The cases that have `pattern` as one or more whole parts of their names."""
    cases = [case for case in CASES if fnmatch(f"/{case.name}/", f"*/{pattern}/*")]
    if not cases:
        raise argparse.ArgumentTypeError(f"no case matches '{pattern}'; --help lists them")
    return cases


def parse_arguments() -> argparse.Namespace:
    cpus = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__,
                                     epilog="cases: " + " ".join(case.name for case in CASES))
    parser.add_argument("cases", nargs="*", type=matching, metavar="CASE",
                        help="a case, or a part of the names, such as ovs or forward/62 (all)")
    parser.add_argument("--repeats", type=positive(int), default=5, metavar="N",
                        help="samples of each case (5)")
    parser.add_argument("--seconds", type=positive(float), default=3, metavar="S",
                        help="length of a forwarding sample (3)")
    parser.add_argument("--cpu", type=int, choices=cpus, default=cpus[-1], metavar="N",
                        help="the CPU that forwards (the last)")
    parser.add_argument("--weir", type=Path, default=TOP / "build/app/weir", metavar="PATH",
                        help="the program to measure (build/app/weir)")
    parser.add_argument("--json", default=str(TOP / "build/bench.json"), metavar="FILE",
                        help="where the JSON goes; - is standard output (build/bench.json)")
    arguments = parser.parse_args()
    if arguments.json != "-" and not os.access(Path(arguments.json).parent, os.W_OK):
        parser.error(f"cannot write {arguments.json}")
    return arguments


def measure(rig: Rig, cases: list[Case], repeats: int) -> list[report.Series]:
    """Takes the cases in turn, so that a machine whose speed drifts treats them alike."""
    all_series = [report.Series(case) for case in cases]
    for repeat in range(1, repeats + 1):
        for series in all_series:
            try:
                series.samples.append(series.case.measure(rig))
                outcome = report.show(series.samples[-1], series.case.unit)
            except (Failure, OSError, subprocess.TimeoutExpired) as failure:
                series.failures.append(str(failure))
                outcome = f"failed: {failure}"
            print(f"[{repeat}/{repeats}] {series.case.name}: {outcome}", file=sys.stderr)
    return all_series


def main() -> int:
    arguments = parse_arguments()
    chosen = sum(arguments.cases, []) or CASES
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as folder:
        rig = Rig(arguments.weir.resolve(), Path(folder), arguments.cpu, arguments.seconds)
        description = report.describe(rig)
        all_series = measure(rig, [case for case in CASES if case in chosen], arguments.repeats)
    summary = report.make(description, all_series)

    print(report.table(summary), file=sys.stderr if arguments.json == "-" else sys.stdout)
    if arguments.json == "-":
        print(json.dumps(summary, indent=2))
    else:
        Path(arguments.json).write_text(json.dumps(summary, indent=2) + "\n")
    if any(series.failures for series in all_series):
        return 2
    return 0 if all(target["met"] for target in summary["targets"]) else 1


if __name__ == "__main__":
    # Either way the programs that were started are stopped, as the stack unwinds.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
