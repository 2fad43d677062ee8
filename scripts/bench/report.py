# SPDX-License-Identifier: BSD-3-Clause
"""Samples, summed up as JSON and as a table."""
import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Callable, Optional

from . import ovs, testpmd, weir
from .cases import BEFORE, TARGETS, Case, Target
from .rig import TOP, Failure, Rig, run

Json = dict[str, Any]
SHOWN_UNITS = {"pps": (1e6, "Mpps"), "bps": (1e9, "Gb/s"), "ratio": (1, "x"),
               "s": (1e-6, "us"), "share": (0.01, "%"), "bytes": (1e6, "MB")}
MET = {True: "yes", False: "NO", None: "not measured"}


@dataclass
class Series:
    case: Case
    before: Optional["Series"] = None  # of the build that --before names
    samples: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def if_known(ask: Callable[[], str]) -> Optional[str]:
    try:
        return ask().strip()
    except Failure:
        return None


def describe(rig: Rig, before: Optional[Rig]) -> Json:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "machine": {
            "cpu_model": model[1] if model else platform.machine(),
            "cpus": os.cpu_count(),
            "forwarding_cpu": rig.cpu,
            "load_before": round(os.getloadavg()[0], 2),
        },
        "versions": {
            "weir": if_known(lambda: weir.version(rig.weir)),
            "commit": if_known(lambda: run(["git", "-C", TOP, "describe", "--always", "--dirty"])),
            "before": str(before.weir) if before else None,
            "dpdk": if_known(testpmd.version),
            "openvswitch": if_known(ovs.version),
            "linux": platform.release(),
        },
        "sample_s": rig.seconds,
    }


def summarise(series: Series) -> Json:
    samples = series.samples
    return {
        "unit": series.case.unit,
        "median": statistics.median(samples) if samples else None,
        "min": min(samples, default=None),
        "max": max(samples, default=None),
        "samples": samples,
        "failures": series.failures,
        "note": series.case.note,
        "before": summarise(series.before) if series.before else None,
    }


def ratio(case: Json, over: Optional[Json]) -> Optional[float]:
    return case["median"] / over["median"] if case["samples"] and over and over["median"] else None


def judge(target: Target, cases: Json) -> Json:
    """A target is not met on the samples that happened to work. Without `before`, met is None."""
    case = cases[target.case]
    if target.over == BEFORE:
        over = case["before"]
    else:
        over = cases[target.over] if target.over else {"median": 1, "failures": []}
    value = ratio(case, over)
    if target.over == BEFORE and (over is None or over["failures"]):
        met = None
    elif value is None or case["failures"] or over["failures"]:
        met = False
    else:
        met = value >= target.limit if target.bound == "at_least" else value <= target.limit
    return {
        "name": f"{target.case} over {target.over}" if target.over else target.case,
        "unit": "ratio" if target.over else case["unit"],
        "value": value,
        "bound": target.bound,
        "limit": target.limit,
        "met": met,
    }


def make(description: Json, all_series: list[Series]) -> Json:
    cases = {series.case.name: summarise(series) for series in all_series}
    targets = [judge(target, cases) for target in TARGETS
               if target.case in cases and target.over in (None, BEFORE, *cases)]
    return {"format": 1, **description, "cases": cases, "targets": targets}


def show(value: Optional[float], unit: str) -> str:
    scale, name = SHOWN_UNITS[unit]
    if value is None:
        return "none"
    if unit == "s" and value >= 1:
        scale, name = 1, "s"
    return f"{value / scale:.{3 if unit == 'pps' and value < scale else 2}f} {name}"


def columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for name, *rest in rows]


def case_rows(cases: Json) -> list[list[str]]:
    is_compared = any(case["before"] for case in cases.values())
    rows = [["case", "median", "min", "max", "samples"] + ["before", "ratio"] * is_compared]
    for name, case in cases.items():
        row = [name, *(show(case[key], case["unit"]) for key in ("median", "min", "max")),
               str(len(case["samples"]))]
        if case["before"]:
            row += [show(case["before"]["median"], case["unit"]),
                    show(ratio(case, case["before"]), "ratio")]
        elif is_compared:
            row += ["", ""]
        rows.append(row)
    return rows


def table(report: Json) -> str:
    machine, cases = report["machine"], report["cases"]
    lines = [
        f"{machine['cpu_model']}, {machine['cpus']} CPUs, load {machine['load_before']} before",
        ", ".join(f"{name} {version}" for name, version in report["versions"].items() if version),
        "",
    ]
    lines += columns(case_rows(cases))
    if report["targets"]:
        lines += [""] + columns([["target", "measured", "limit", "met"]] + [
            [target["name"], show(target["value"], target["unit"]),
             f'{target["bound"].replace("_", " ")} {show(target["limit"], target["unit"])}',
             MET[target["met"]]]
            for target in report["targets"]
        ])
    lines += ["", *dict.fromkeys(case["note"] for case in cases.values())]
    lines += [f"{name} failed: {failure}"
              for name, case in cases.items() for failure in dict.fromkeys(case["failures"])]
    lines += [f"{name} did not run before: {failure}" for name, case in cases.items()
              if case["before"] for failure in dict.fromkeys(case["before"]["failures"])]
    return "\n".join(lines)
