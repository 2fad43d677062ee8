# SPDX-License-Identifier: BSD-3-Clause
"""Measures weir beside its peers. Exits with 1 if a target is missed, and 2 if a case fails."""
import argparse
import dataclasses
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Callable, Optional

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
    cases = [case for case in CASES if fnmatch(f"/{case.name}/", f"*/{pattern}/*")
             and (not case.is_slow or f"{case.name}/".startswith(f"{pattern}/"))]
    if not cases:
        raise argparse.ArgumentTypeError(f"no case matches '{pattern}'; --help lists them")
    return cases


def parse_arguments() -> argparse.Namespace:
    cpus = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__,
                                     epilog="cases: " + " ".join(case.name for case in CASES))
    parser.add_argument("cases", nargs="*", type=matching, metavar="CASE",
                        help="a case, or a part of the names, such as ovs or forward/62 "
                             "(all but rail and training, which are slow)")
    parser.add_argument("--repeats", type=positive(int), default=5, metavar="N",
                        help="samples of each case (5)")
    parser.add_argument("--seconds", type=positive(float), default=3, metavar="S",
                        help="length of a forwarding sample (3)")
    parser.add_argument("--cpu", type=int, choices=cpus, default=cpus[-1], metavar="N",
                        help="the CPU that forwards (the last)")
    parser.add_argument("--weir", type=Path, default=TOP / "build/app/weir", metavar="PATH",
                        help="the program to measure (build/app/weir)")
    parser.add_argument("--before", type=Path, metavar="PATH",
                        help="another build of weir, to measure in turn with that one")
    parser.add_argument("--json", default=str(TOP / "build/bench.json"), metavar="FILE",
                        help="where the JSON goes; - is standard output (build/bench.json)")
    arguments = parser.parse_args()
    if arguments.json != "-" and not os.access(Path(arguments.json).parent, os.W_OK):
        parser.error(f"cannot write {arguments.json}")
    if arguments.before and not (arguments.before.is_file()
                                 and os.access(arguments.before, os.X_OK)):
        parser.error(f"cannot run {arguments.before}")
    return arguments


def take_sample(rig: Rig, series: report.Series) -> str:
    """Returns the outcome, in words."""
    try:
        series.samples.append(series.case.measure(rig))
    except (Failure, OSError, subprocess.TimeoutExpired, json.JSONDecodeError) as failure:
        series.failures.append(str(failure))
        return f"failed: {failure}"
    return report.show(series.samples[-1], series.case.unit)


def measure(rig: Rig, before: Optional[Rig], cases: list[Case],
            repeats: int) -> list[report.Series]:
    """Takes the cases and the builds in turn, so that a machine that drifts treats them alike."""
    all_series = [report.Series(case, report.Series(case) if before and case.runs_weir else None)
                  for case in cases]
    for repeat in range(1, repeats + 1):
        for series in all_series:
            turns = [(series.case.name, rig, series)]
            if series.before:
                turns.append((f"{series.case.name}, before", before, series.before))
            for name, its_rig, its_series in turns if repeat % 2 else reversed(turns):
                print(f"[{repeat}/{repeats}] {name}: {take_sample(its_rig, its_series)}",
                      file=sys.stderr)
    return all_series


def main() -> int:
    arguments = parse_arguments()
    chosen = sum(arguments.cases, []) or [case for case in CASES if not case.is_slow]
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as folder:
        rig = Rig(arguments.weir.resolve(), Path(folder), arguments.cpu, arguments.seconds)
        before = arguments.before and dataclasses.replace(rig, weir=arguments.before.resolve())
        description = report.describe(rig, before)
        all_series = measure(rig, before, [case for case in CASES if case in chosen],
                             arguments.repeats)
    summary = report.make(description, all_series)

    print(report.table(summary), file=sys.stderr if arguments.json == "-" else sys.stdout)
    if arguments.json == "-":
        print(json.dumps(summary, indent=2))
    else:
        Path(arguments.json).write_text(json.dumps(summary, indent=2) + "\n")
    if any(series.failures for series in all_series):
        return 2
    return 1 if any(target["met"] is False for target in summary["targets"]) else 0


if __name__ == "__main__":
    # Either way the programs that were started are stopped, as the stack unwinds.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
