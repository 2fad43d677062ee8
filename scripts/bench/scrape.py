# SPDX-License-Identifier: BSD-3-Clause
"""weir's forwarding while Prometheus would be scraping it."""
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import weir
from .rig import PATIENCE_S, Failure, Rig

FRAME_BYTES = 62
INTERVAL_S = 0.1


def scrape(path: Path) -> bool:
    """False before weir listens, and once it has ended."""
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answer:
        link.settimeout(PATIENCE_S)
        try:
            link.connect(str(path))
            link.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            return b"weir_port_rx_frames_total{" in answer.read()
        except (FileNotFoundError, ConnectionError):
            return False


def scrape_until(path: Path, done: threading.Event, forwarding_cpu: int) -> int:
    # Of this thread alone. Prometheus would not run on the core that forwards.
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {forwarding_cpu} or {forwarding_cpu})
    scrapes = 0
    while not done.wait(INTERVAL_S - time.monotonic() % INTERVAL_S):
        scrapes += scrape(path)
    return scrapes


def unscraped(rig: Rig) -> float:
    return weir.forward(rig, FRAME_BYTES)


def scraped(rig: Rig) -> float:
    path, done = rig.folder / "weir.sock", threading.Event()
    with ThreadPoolExecutor(1) as pool:
        scrapes = pool.submit(scrape_until, path, done, rig.cpu)
        try:
            rate = weir.forward(rig, FRAME_BYTES, "--socket", path)
        finally:
            done.set()
    if scrapes.result() < 0.9 * rig.seconds / INTERVAL_S - 1:
        raise Failure(f"weir answered only {scrapes.result()} scrapes in {rig.seconds:g} s")
    return rate
