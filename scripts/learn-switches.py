#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Draws hidden switches from seeds, learns each in virtual time, and prints how well that went.

A row has the wall and CPU time, the twin's worst error in each figure over its three kinds of
traffic, and the hidden settings that lie outside the learned bounds. The exit status is 1 if any
twin is over 10% off, or any setting is wrong. docs/reference/learn.md quotes the figures.
"""

import argparse
import json
import math
import pathlib
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
Settings = dict[str, Any]
FIGURES = {"completion_s": "time%", "p99_s": "p99%", "marked_frames": "marks%",
           "xoff_frames": "pauses%", "undelivered_frames": "lost%"}
TOLERANCE = 0.1
SPEEDS_GBPS = (25, 50, 100, 200, 400, 800)
CELLS_BYTES = (80, 96, 144, 192, 208, 256, 384, 512)
LEAST_MB, MOST_MB = 4, 160


def draw_class(rng: random.Random, shared_bytes: float, lossless: bool) -> Settings:
    alpha = rng.choice((1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2))
    held_bytes = shared_bytes * alpha / (1 + alpha)
    drawn: Settings = {"lossless": lossless, "weight": rng.randint(1, 100)}
    if rng.random() < 0.15:
        held_bytes = drawn["limit"] = int(shared_bytes * rng.uniform(0.03, 0.1))
    else:
        drawn["alpha"] = alpha
    if lossless and rng.random() < 0.4:
        drawn["xon_offset"] = rng.randint(3, 30) * 1024
    if lossless and "alpha" in drawn and rng.random() < 0.3:
        drawn["reserve"] = rng.randint(8, 32) * 1024
    if lossless or rng.random() < 0.25:
        kmax = int(min(held_bytes * rng.uniform(0.3, 0.9), 4e6))
        drawn["ecn"] = {"kmin": int(kmax * rng.uniform(0.1, 0.5)), "kmax": kmax,
                        "pmax": rng.choice((0.01, 0.05, 0.1, 0.2, 0.5, 1.0))}
    return drawn


def draw_classes(rng: random.Random, shared_bytes: float, lossless: int) -> Settings:
    priorities = [0, *rng.sample(range(1, 8), rng.randint(lossless + 1, 6))]
    dscps = rng.sample(range(1, 64), 63)
    classes = {}
    for index, priority in enumerate(priorities):
        drawn = draw_class(rng, shared_bytes, 1 <= index <= lossless)
        if index > 0:
            drawn["dscp"] = [dscps.pop() for _ in range(rng.randint(1, 8))]
        if index > lossless and rng.random() < 0.4:
            drawn["strict"] = True
        classes[f"c{priority}"] = {"priority": priority, **drawn}
    return classes


def draw_lab(seed: int) -> Settings:
    """Seeds 1 and 2 have the ends of the ranges of buffer and cell."""
    rng = random.Random(seed)
    size_mb = {1: LEAST_MB, 2: MOST_MB}.get(seed) or round(
        math.exp(rng.uniform(math.log(LEAST_MB), math.log(MOST_MB))))
    cell = {1: max(CELLS_BYTES), 2: min(CELLS_BYTES)}.get(seed) or rng.choice(CELLS_BYTES)
    hosts, lossless = rng.randint(4, 9), rng.randint(1, 2)
    delay_ns, latency_ns = rng.choice((25, 100, 500, 1000)), rng.randint(300, 1500)

    def headroom_bytes(gbps: int) -> float:
        """Somewhat more than "auto" takes, for all ports together."""
        wire_bytes = (2 * delay_ns + latency_ns + 2100) * gbps / 8 + 10000
        return hosts * lossless * (wire_bytes * max(cell / 84, 2) + 52000)

    gbps = rng.choice([g for g in SPEEDS_GBPS if headroom_bytes(g) < 0.6e6 * size_mb] or [25])
    detect_ms = rng.choice((200, 400, 1000))
    return {
        "format": 1,
        "fabric": {"topology": "star", "hosts": hosts},
        "defaults": {"speed": f"{gbps}G", "delay": f"{delay_ns}ns",
                     "mtu": rng.choice((1500, 4200, 9000, 9216))},
        "switches": {"s0": {
            "latency": f"{latency_ns}ns", "cut_through": rng.random() < 0.3,
            "queueing": "fifo" if seed % 2 == 1 else "voq",
            "buffer": {"size": size_mb * 10**6, "cell": cell},
            "watchdog": {"enabled": rng.random() < 0.85, "detect": f"{detect_ms}ms",
                         "restore": f"{rng.choice((100, 200, 400))}ms",
                         "poll": f"{rng.choice((1, 10, 100))}ms",
                         "action": rng.choice(("drop", "forward"))}}},
        "classes": draw_classes(rng, max(size_mb * 1e6 - headroom_bytes(gbps), 1e6), lossless),
    }


def libconfig(settings: Settings) -> str:
    return "\n".join(f"{key} = {{ {libconfig(value)} }};" if isinstance(value, dict)
                     else f"{key} = {json.dumps(value)};" for key, value in settings.items())


def dscps_of(listed: list[int | str]) -> set[int]:
    ranges = [[int(end) for end in str(item).split("-")] for item in listed]
    return {dscp for ends in ranges for dscp in range(ends[0], ends[-1] + 1)}


def hidden_settings(lab: Settings, learned: Settings) -> Iterator[tuple[str, Any]]:
    """Each hidden setting, by its path in the learned lab. Classes are matched by their DSCPs."""
    switch = lab["switches"]["s0"]
    yield "switches.s0.mtu", lab["defaults"]["mtu"]
    yield "switches.s0.latency", int(switch["latency"][:-2]) / 1e9
    yield "switches.s0.cut_through", switch["cut_through"]
    yield "switches.s0.queueing", switch["queueing"]
    yield from ((f"switches.s0.buffer.{key}", value) for key, value in switch["buffer"].items())
    if switch["watchdog"]["enabled"]:
        yield "switches.s0.watchdog.action", switch["watchdog"]["action"]
        for key in ("detect", "restore", "poll"):
            yield f"switches.s0.watchdog.{key}", int(switch["watchdog"][key][:-2]) / 1e3
    claimed = {dscp for hidden in lab["classes"].values() for dscp in hidden.get("dscp", ())}
    names = {frozenset(dscps_of(found["dscp"])): name for name, found in learned["classes"].items()}
    weighted = [hidden for hidden in lab["classes"].values() if "strict" not in hidden]
    for hidden in lab["classes"].values():
        name = names.get(frozenset(hidden.get("dscp") or set(range(64)) - claimed), "missing")
        yield f"classes.{name}.priority", hidden["priority"]
        for key in ("lossless", "strict"):
            yield f"classes.{name}.{key}", hidden.get(key, False)
        for key in ("alpha", "limit", "reserve", "xon_offset"):
            if key in hidden:
                yield f"classes.{name}.{key}", hidden[key]
        if hidden in weighted and len(weighted) > 1:
            yield f"classes.{name}.weight", hidden["weight"]
        yield from ((f"classes.{name}.ecn.{key}", value)
                    for key, value in hidden.get("ecn", {}).items())


def is_right(figure: Settings | None, hidden: Any, cell: int) -> bool:
    """A switch rounds each size up to whole cells. A flag that is false is not written."""
    if figure is None:
        return hidden is False
    if figure["basis"] == "unseen":
        return True
    if figure["low"] is None:
        return bool(figure["value"] == hidden)
    is_rounded = figure["figure"].endswith("_bytes") and figure["figure"] not in (
        "mtu_bytes", "buffer_cell_bytes")
    high = math.inf if figure["high"] is None else figure["high"]
    return bool(figure["low"] - (cell if is_rounded else 1e-9) <= hidden <= high + 1e-9)


def wrong_settings(lab: Settings, result: Settings) -> list[str]:
    figures = result["learned"]["settings"]
    cell = lab["switches"]["s0"]["buffer"]["cell"]
    return [path for path, hidden in hidden_settings(lab, result["lab"])
            if not is_right(figures.get(path), hidden, cell)]


def worst_errors(result: Settings) -> dict[str, float]:
    twins = [test["deviations"] for test in result["tests"].values() if "deviations" in test]
    return {key: max((abs(twin[key]) for twin in twins), default=math.inf) for key in FIGURES}


def cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def learn(weir: pathlib.Path, seed: int, folder: pathlib.Path) -> bool:
    lab = draw_lab(seed)
    hidden, result_path = folder / f"hidden-{seed}.cfg", folder / f"result-{seed}.json"
    hidden.write_text(libconfig(lab) + "\n")
    start_s, start_cpu_s = time.monotonic(), cpu_s()
    done = subprocess.run([weir, "qualify", hidden, "--sim", "--quiet", "--json", result_path,
                           "--learn", folder / f"learned-{seed}.cfg"], check=False)
    wall_s = time.monotonic() - start_s
    if done.returncode == 2:
        return False
    result = json.loads(result_path.read_text())
    errors = worst_errors(result)
    wrong = wrong_settings(lab, result) if result["learned"]["file"] else ["all"]
    buffer = lab["switches"]["s0"]["buffer"]
    print(f"{seed:4} {lab['defaults']['speed']:>5} {buffer['size'] // 10**6:4} {buffer['cell']:4} "
          f"{len(lab['classes']):7} {wall_s:6.1f} {cpu_s() - start_cpu_s:5.1f}",
          *(f"{100 * error:7.1f}" for error in errors.values()), "", " ".join(wrong) or "none",
          flush=True)
    return done.returncode == 0 and not wrong and max(errors.values()) <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(1, 21), help="default: 1 to 20")
    parser.add_argument("--weir", type=pathlib.Path, default=ROOT / "build/app/weir")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the labs and results")
    options = parser.parse_args()
    print("seed speed   MB cell classes wall_s cpu_s", *(f"{name:>7}" for name in FIGURES.values()),
          " wrong settings")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or pathlib.Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if all([learn(options.weir, seed, folder) for seed in options.seeds]) else 1


if __name__ == "__main__":
    sys.exit(main())
