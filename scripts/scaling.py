#!/usr/bin/python3 -B
# SPDX-License-Identifier: BSD-3-Clause
"""Times each feature at one size, and at ten times that size. Exits with 1 if the CPU time or the
memory of a case grew more than twice as much as its size, and with 2 if a case fails."""
import argparse
import contextlib
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from bench import scaling_files, scaling_serve
from bench.rig import PATIENCE_S, TOP, Failure, run

GROWTH = 10
# A shorter time is mostly the start of the process, and too short to measure well.
LEAST_S = 0.03
SIZES = {name: case[0] for name, case in (scaling_files.CASES | scaling_serve.CASES).items()}


def measure(weir: Path, name: str, size: int) -> tuple[float, float]:
    """Returns the CPU time in seconds, and the peak memory in bytes."""
    if name in scaling_serve.CASES:
        return scaling_serve.measure(weir, name, size)
    commands = scaling_files.CASES[name][1](size)
    for arguments in commands if isinstance(commands, tuple) else [commands]:
        # GNU time, because the peak that Linux gives for a child of ours is at least our own size.
        run(["time", "--format=%U %S %M", "--output=usage", "timeout", PATIENCE_S, weir,
             *arguments], timeout_s=2 * PATIENCE_S)
    user_s, system_s, peak_kib = map(float, Path("usage").read_text().split())
    return user_s + system_s, peak_kib * 1024


def compare_sizes(weir: Path, name: str, size: int) -> int:
    """Prints the case's row, and returns its exit status."""
    try:
        with tempfile.TemporaryDirectory(prefix="weir-") as folder, contextlib.chdir(folder):
            small_s, small_bytes = measure(weir, name, size)
            large_s, large_bytes = measure(weir, name, GROWTH * size)
    except (Failure, OSError) as error:
        print(f"{name:26}failed: {error}", flush=True)
        return 2
    is_steep = max(large_s / max(small_s, LEAST_S), large_bytes / small_bytes) > 2 * GROWTH
    print(f"{name:26}{size:8}{small_s:8.2f}{large_s:8.2f}{small_bytes / 1e6:8.0f}"
          f"{large_bytes / 1e6:8.0f}" + "  grows faster than the work" * is_steep, flush=True)
    return int(is_steep)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="cases: " + " ".join(SIZES))
    parser.add_argument("cases", nargs="*", default=["*"], metavar="CASE",
                        help="a case, or a part of the names, such as hosts or uet (all)")
    parser.add_argument("--weir", type=Path, default=TOP / "build/app/weir", metavar="PATH",
                        help="the program to measure (build/app/weir)")
    parser.add_argument("--scale", type=int, default=1, metavar="N",
                        help="multiplies both sizes (1)")
    options = parser.parse_args()
    names = [name for name in SIZES
             if any(fnmatch(f"/{name}/", f"*/{part}/*") for part in options.cases)]
    if not names:
        parser.error("no case matches; --help lists them")
    print(f"{'case':26}{'size':>8}{'CPU, s':>8}{'x 10':>8}{'MB':>8}{'x 10':>8}")
    return max(compare_sizes(options.weir.resolve(), name, options.scale * SIZES[name])
               for name in names)


if __name__ == "__main__":
    sys.exit(main())
