# SPDX-License-Identifier: BSD-3-Clause
"""A live weir: its control socket, its metrics, and what it holds of the machine."""

import argparse
import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from typing import Any

from conftest import PATIENCE_S
from control_support import LISTEN, Metrics, UnixConnection

from .waiting import require, wait_until

# Resident memory is judged of a process that lives this long, from a third of its life on.
JUDGED_LIFE_S = 100
GROWTH_BYTES = 1 << 20

Json = dict[str, Any]


class Process:
    """Its files in `folder` are named after its command. `prefix` must exec what follows it."""

    def __init__(self, options: argparse.Namespace, folder: pathlib.Path, *words: str,
                 prefix: Sequence[str] = ()) -> None:
        self.name = words[0]
        self._weir, self._folder = options.weir, folder
        self._log, self._socket = folder / f"{self.name}.log", folder / f"{self.name}.sock"
        self._resident: list[tuple[float, int]] = []
        self._first_handles: tuple[int, int] | None = None
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *prefix, "nice", "-n", str(options.nice),
                 self._weir, *words, "--slowdown", str(options.slowdown), "--socket", self._socket,
                 *LISTEN, "--json", f"{self.name}.json", "--events", f"{self.name}.events"],
                cwd=folder, env=os.environ | {"WEIR_STATE_DIR": str(folder / "state")},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.kill()
        self.popen.wait()

    def said(self, pattern: str) -> list[str]:
        text = self._log.read_text()
        require(self.popen.poll() is None, f"{self.name} has ended: {text[-1000:]}")
        return re.findall(pattern, text, re.MULTILINE)

    def wait_for(self, pattern: str) -> str:
        return wait_until(lambda: self.said(pattern), f"{self.name} to say {pattern}")[0]

    def ctl_words(self, *words: str) -> list[str]:
        return [self._weir, "ctl", "--socket", str(self._socket), *words]

    def ctl(self, *words: str, status: int = 0) -> str:
        done = subprocess.run(self.ctl_words(*words), capture_output=True, text=True,
                              cwd=self._folder, timeout=PATIENCE_S)
        require(done.returncode == status,
                f"ctl {' '.join(words)} exited {done.returncode}: {done.stderr}")
        return done.stdout

    def _read(self, target: str) -> str:
        with contextlib.closing(UnixConnection(self._socket)) as connection:
            connection.request("GET", target)
            with connection.getresponse() as answer:
                text = answer.read().decode()
        require(answer.status == 200, f"{target} gave status {answer.status}: {text}")
        return text

    def get(self, target: str) -> Json:
        return json.loads(self._read(target))

    def metrics(self) -> Metrics:
        return Metrics(self._read("/metrics"))

    def scrape(self) -> Metrics:
        """Over TCP, as Prometheus does."""
        url = self.wait_for(r"^listening at (\S+)$")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{url}/metrics", timeout=PATIENCE_S) as answer:
            return Metrics(answer.read().decode())

    def check_handles(self) -> None:
        """It may hold no more descriptors and shared rings than at the first call."""
        def handles() -> tuple[int, int]:
            proc = pathlib.Path(f"/proc/{self.popen.pid}")
            return len(os.listdir(proc / "fd")), (proc / "maps").read_text().count("/memfd:")

        self._first_handles = self._first_handles or handles()
        wait_until(lambda: all(map(int.__le__, handles(), self._first_handles)),
                   f"{self.name} to close its old files and rings")

    def weigh(self) -> None:
        """Without memif's rings, which each generator brings anew, and traffic pages in."""
        status = pathlib.Path(f"/proc/{self.popen.pid}/status").read_text()
        [size_kib] = re.findall(r"^RssAnon:\s*(\d+)", status, re.MULTILINE)
        self._resident.append((time.monotonic(), 1024 * int(size_kib)))

    def growth(self) -> tuple[int, int] | None:
        """The least resident bytes in the second third of its weighings, and in the last tenth."""
        count = len(self._resident)
        if count < 3 or self._resident[-1][0] - self._resident[0][0] < JUDGED_LIFE_S:
            return None
        sizes = [size for _, size in self._resident]
        early, late = min(sizes[count // 3:2 * count // 3]), min(sizes[9 * count // 10:])
        require(late - early <= GROWTH_BYTES, f"{self.name} grew from {early} to {late} bytes")
        return early, late

    def footprint(self) -> list[str]:
        """Judges its memory, and describes that and its handles."""
        growth = self.growth()
        return ["resident bytes: " + ("%d, then %d" % growth if growth else
                                      f"not judged in under {JUDGED_LIFE_S} s"),
                "descriptors and rings: never over %d and %d after a round" % self._first_handles]

    def stop(self, status: int) -> Json:
        self.popen.send_signal(signal.SIGINT)
        require(self.popen.wait(PATIENCE_S) == status,
                f"{self.name} exited {self.popen.returncode}: {self._log.read_text()[-1000:]}")
        return json.loads((self._folder / f"{self.name}.json").read_text())
