#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Keeps three weirs running side by side, and keeps injecting faults.

  switch  one `weir switch` against one `weir gen` after another
  serve   one `weir serve`, with jobs from ctl, configs from an OTG client, and gNMI clients
  bgp     a BGP fabric whose FRR daemons are killed under traffic; skipped without root and FRR

It passes if each drop is on a port and for a reason that a fault of its round explains, frames
balance on the links and from end to end, and memory, descriptors and mbufs stay flat.
Exit status: 0 pass, 1 fail or interrupted.
"""

import argparse
import os
import pathlib
import shutil
import signal
import sys
import tempfile
import threading
import traceback

from soak.part import Part
from soak.routing import Routing
from soak.serving import Serving
from soak.switching import Switching
from soak.waiting import Failure, stopping

ROOT = pathlib.Path(__file__).resolve().parents[1]
PARTS = {part.name: part for part in (Switching, Serving, Routing)}


def run_side_by_side(parts: list[Part]) -> list[str]:
    """Returns the failures. Whatever goes wrong once the soak is stopping does not count."""
    failures = []

    def run(part: Part) -> None:
        try:
            part.run()
        except BaseException as error:  # pytest.fail() raises no Exception
            if not stopping.is_set():
                cause = error if isinstance(error, Failure) else traceback.format_exc()
                failures.append(f"{part.name}: {cause}")
            stopping.set()

    threads = [threading.Thread(target=run, args=[part]) for part in parts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=20,
                        help="20 by default; with 0, each part plays its first few rounds")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="all by default")
    parser.add_argument("--slowdown", type=float, default=500, help="500 by default")
    parser.add_argument("--nice", type=int, default=10, help="of each weir; 10 by default")
    parser.add_argument("--seed", type=int, default=1, help="of the faults' order and lengths")
    parser.add_argument("--weir", type=os.path.abspath, default=str(ROOT / "build/app/weir"))
    options = parser.parse_args()
    # Each part then ends its processes and removes its namespaces.
    for signum in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(signum, lambda *_: stopping.set())
    folder = pathlib.Path(tempfile.mkdtemp(prefix="weir-soak-"))
    parts = [part(options, folder) for name, part in PARTS.items() if name in options.parts]
    if failures := run_side_by_side(parts):
        print(*(f"fail: {each}" for each in failures), f"The files are in {folder}", sep="\n")
        return 1
    shutil.rmtree(folder)
    if stopping.is_set():
        sys.exit("interrupted")
    for part in parts:
        counts = (f"{name}: {count}" for name, count in sorted(part.done.items()))
        print(part.name, *counts, *part.figures, sep="\n  ")
    print("pass")
    return 0


if __name__ == "__main__":
    sys.exit(main())
