#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs one `weir switch` against one `weir gen` after another, and keeps injecting faults.

It passes if each drop is on a port and for a reason that a fault of its round explains, frames
balance on each link and from end to end, and memory stays flat. Exit status: 0 pass, 1 fail.
"""

import argparse
import collections
import dataclasses
import itertools
import json
import math
import os
import pathlib
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
# Of the wall clock. Only a hang should reach this.
PATIENCE_S = 60
STORM_PERIOD_S = 4
# Each round's faults, and its length in seconds.
ROUNDS = [(("storms", "flaps", "impairments", "stalls"), 20), (("kill",), 2), ((), 10),
          (("flaps",), 10), (("storms", "flaps", "impairments", "stalls"), 120), (("stalls",), 10),
          (("storms",), 15), (("storms", "kill"), 5), (("impairments",), 10)]
LEAST_ROUNDS = 3
# Resident memory is judged of a process that lives this long, from a third of its life on.
JUDGED_LIFE_S = 100
GROWTH_BYTES = 1 << 20

# The watchdog is quicker than one pause (336 us), so it finds storms that a busy machine breaks up.
LAB = """format = 1;
fabric = {{ topology = "star"; hosts = 9; }};
tester = {{ memory = "64MiB"; }};
defaults = {{
  speed = "100G"; mtu = 4200; buffer = {{ size = "8MiB"; alpha = "1/8"; }};
  watchdog = {{ detect = "100us"; restore = "500us"; poll = "10us"; }};
}};
classes = {{
  bulk = {{ priority = 0; }};
  roce = {{ priority = 3; dscp = 26; lossless = true;
           ecn = {{ kmin = "{kmin_kb}KB"; kmax = "800KB"; pmax = "20%"; }}; }};
  cnp = {{ priority = 6; dscp = 48; strict = true; }};
}};
"""
# No fault touches h0 to h3, so they may lose nothing.
PROFILE = """format = 1;
transport = {{ timeout = "{timeout_us}us"; retries = 1000000; }};
jobs = {{
  bystanders = {{ pattern = "incast"; from = "h1,h2"; to = "h0"; size = "1000TB"; }};
  collective = {{ pattern = "allreduce"; ranks = "h1-h3"; size = "256KB"; iterations = 1000000000;
                 transport = {{ congestion = "dcqcn"; }}; }};
  stormed = {{ pattern = "incast"; from = "h4"; to = "h5"; size = "1000TB"; }};
  flapped = {{ pattern = "incast"; from = "h6,h7"; to = "h8"; size = "1000TB"; }};
{storms}}};
"""
STORM = '  storm{0} = {{ pattern = "pause-storm"; from = "h5"; start = "{1}us"; ' \
        'duration = "{2}us"; }};\n'
JOBS = ("bystanders", "collective", "stormed", "flapped")
PORTS = [f"p{n}" for n in range(9)]
FLAPPED = PORTS[6:]
IMPAIRED = "p6"
EXPLAINS = {
    "storms": {("p5", "watchdog_egress"), ("p5", "watchdog_ingress")},
    "flaps": {(port, "link_down") for port in FLAPPED},
    "impairments": {(IMPAIRED, "impair_loss")},
    "stalls": set(),
    "kill": {(port, "no_link") for port in PORTS},
}
SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)

Json = dict[str, Any]
Drops = collections.Counter[tuple[str, str]]


class Failure(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def wait_until(condition: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        require(time.monotonic() < deadline, f"waited {PATIENCE_S} s for {what}")
        time.sleep(0.02)
    return value


def count_frames(capture: bytes) -> int:
    at, frames = 24, 0
    while at + 16 <= len(capture):
        at += 16 + struct.unpack_from("I", capture, at + 8)[0]
        frames += 1
    require(at == len(capture), "a capture ends within a frame")
    return frames


class Process:
    """A live weir, whose files in `folder` are named after its command."""

    def __init__(self, options: argparse.Namespace, folder: pathlib.Path, *words: str) -> None:
        self.name = words[0]
        self._weir, self._folder = options.weir, folder
        self._log = folder / f"{self.name}.log"
        self.resident: list[tuple[float, int]] = []
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                ["nice", "-n", str(options.nice), self._weir, *words, "--link-socket", "link",
                 "--slowdown", str(options.slowdown), "--socket", f"{self.name}.sock",
                 "--listen", "127.0.0.1:0", "--json", f"{self.name}.json",
                 "--events", f"{self.name}.events"],
                cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.kill()
        self.popen.wait()

    def said(self, pattern: str) -> list[str]:
        text = self._log.read_text()
        require(self.popen.poll() is None, f"{self.name} has ended: {text[-1000:]}")
        return re.findall(pattern, text, re.MULTILINE)

    def ctl_words(self, *words: str) -> list[str]:
        return [self._weir, "ctl", "--socket", str(self._folder / f"{self.name}.sock"), *words]

    def ctl(self, *words: str, status: int = 0) -> str:
        done = subprocess.run(self.ctl_words(*words), capture_output=True, text=True,
                              timeout=PATIENCE_S)
        require(done.returncode == status,
                f"ctl {' '.join(words)} exited {done.returncode}: {done.stderr}")
        return done.stdout

    def scrape(self) -> dict[str, dict[tuple[str, ...], float]]:
        """Each family's values, by the values of their labels."""
        [url] = wait_until(lambda: self.said(r"^listening at (\S+)$"), f"{self.name} to listen")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{url}/metrics", timeout=PATIENCE_S) as answer:
            text = answer.read().decode()
        families: dict[str, dict[tuple[str, ...], float]] = collections.defaultdict(dict)
        for name, labels, value in SAMPLE.findall(text):
            families[name][tuple(re.findall(r'"(.*?)"', labels))] = float(value)
        return families

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.popen.pid}/fd"))

    def shared_mappings(self) -> int:
        return pathlib.Path(f"/proc/{self.popen.pid}/maps").read_text().count("/memfd:")

    def weigh(self) -> None:
        """Without memif's rings, which each generator brings anew, and traffic pages in."""
        status = pathlib.Path(f"/proc/{self.popen.pid}/status").read_text()
        [size_kib] = re.findall(r"^RssAnon:\s*(\d+)", status, re.MULTILINE)
        self.resident.append((time.monotonic(), 1024 * int(size_kib)))

    def growth(self) -> tuple[int, int] | None:
        """The least resident bytes in the second third of its life, and in the last tenth."""
        born, now = self.resident[0][0], self.resident[-1][0]
        if now - born < JUDGED_LIFE_S:
            return None
        early, late = (min(size for at, size in self.resident if low <= (at - born) / (now - born)
                           <= high) for low, high in ((1 / 3, 2 / 3), (0.9, 1)))
        require(late - early <= GROWTH_BYTES, f"{self.name} grew from {early} to {late} bytes")
        return early, late

    def stop(self, status: int) -> Json:
        self.popen.send_signal(signal.SIGINT)
        require(self.popen.wait(PATIENCE_S) == status,
                f"{self.name} exited {self.popen.returncode}: {self._log.read_text()[-1000:]}")
        return json.loads((self._folder / f"{self.name}.json").read_text())


@dataclasses.dataclass
class Counts:
    """Of the switch, since its start."""

    rx_frames: collections.Counter[str]
    drops: Drops
    storms: int
    used_mbufs: int

    @staticmethod
    def read(switch: Process) -> "Counts":
        metrics = switch.scrape()
        return Counts(
            collections.Counter({port: int(value) for (_, port), value
                                 in metrics["weir_port_rx_frames_total"].items()}),
            collections.Counter({(port, reason): int(value) for (_, port, reason), value
                                 in metrics["weir_port_drops_total"].items()}),
            int(sum(metrics["weir_priority_storms_detected_total"].values())),
            int(metrics["weir_tester_mbufs"][()] - metrics["weir_tester_free_mbufs"][()]))


class Soak:
    def __init__(self, options: argparse.Namespace, folder: pathlib.Path) -> None:
        self.options, self.folder = options, folder
        self.random = random.Random(options.seed)
        self.done: collections.Counter[str] = collections.Counter()
        self.figures: list[str] = []
        self.handles: tuple[int, ...] = ()

    def lab_us(self, wall_s: float) -> int:
        return math.ceil(wall_s * 1e6 / self.options.slowdown)

    def write_lab(self, tail: str = "") -> None:
        text = LAB.format(kmin_kb=self.random.randint(20, 400))
        (self.folder / "lab.cfg").write_text(text + tail)

    def write_profile(self, storms: int) -> None:
        jobs = [STORM.format(n, self.lab_us(n * STORM_PERIOD_S), self.lab_us(STORM_PERIOD_S / 3))
                for n in range(storms)]
        (self.folder / "profile.cfg").write_text(
            PROFILE.format(timeout_us=self.lab_us(0.3), storms="".join(jobs)))

    def linger(self) -> None:
        time.sleep(self.random.uniform(0, 0.2))

    def flap(self) -> None:
        port = f"s0.{self.random.choice(FLAPPED)}"
        self.switch.ctl("link", "down", port)
        self.linger()
        self.switch.ctl("link", "up", port)

    def impair(self) -> None:
        key = f"switches.s0.ports.{IMPAIRED}.impair"
        self.switch.ctl("set", f"{key}.loss=2%")
        self.linger()
        self.switch.ctl("set", f"{key}.loss=0")

    def stall(self) -> None:
        victim = self.random.choice((self.switch, self.gen)).popen
        victim.send_signal(signal.SIGSTOP)
        self.linger()
        victim.send_signal(signal.SIGCONT)

    def reload(self) -> None:
        self.write_lab()
        self.switch.ctl("reload")

    def bad_reload(self) -> None:
        self.write_lab(self.random.choice(("}", "colour = 1;", 'hosts = { h0 = { mtu = 9; }; };')))
        self.switch.ctl("reload", status=2)
        self.write_lab()

    def set(self) -> None:
        self.switch.ctl("set", f"classes.roce.alpha=1/{self.random.choice((4, 8, 16, 32))}",
                        f"classes.roce.weight={self.random.randint(1, 100)}")
        self.switch.ctl("set", "defaults.speed=1G", status=2)

    def capture(self) -> None:
        n, path = self.random.randrange(len(PORTS)), self.folder / "soak.pcap"
        owner, port = self.random.choice(((self.switch, f"s0.p{n}"), (self.gen, f"h{n}.p0")))
        owner.ctl("capture", "start", port, str(path), "4MB")
        self.linger()
        [told] = json.loads(owner.ctl("capture", "stop", port, "--json", "-"))["captures"]
        require(count_frames(path.read_bytes()) == told["frames"], "a capture lacks frames")
        path.unlink()

    def event_client(self) -> None:
        with subprocess.Popen(self.switch.ctl_words("events"), stdout=subprocess.PIPE) as client:
            try:
                self.set()
                require("kind" in json.loads(client.stdout.readline()), "an event has no kind")
            finally:
                client.kill()

    def scrape(self) -> None:
        for process in (self.switch, self.gen):
            process.scrape()
            process.ctl("show", "queue", "counters")
            process.weigh()

    def await_progress(self) -> None:
        def delivered() -> list[float]:
            by_job = self.gen.scrape()["weir_job_delivered_bytes_total"]
            return [by_job[job,] for job in JOBS]

        before = delivered()
        wait_until(lambda: all(map(float.__gt__, delivered(), before)), "every job to move on")

    def disturb(self, faults: tuple[str, ...], length_s: float, storms_before: int) -> None:
        """Does everything at least once."""
        acts = [self.reload, self.bad_reload, self.set, self.capture, self.event_client,
                self.scrape]
        acts += [act for fault, act in (("flaps", self.flap), ("impairments", self.impair),
                                        ("stalls", self.stall)) if fault in faults]
        end = time.monotonic() + length_s
        while True:
            for act in self.random.sample(acts, len(acts)):
                act()
                self.done[act.__name__.replace("_", " ") + "s"] += 1
            if time.monotonic() > end:
                break
        if "storms" in faults:
            wait_until(lambda: Counts.read(self.switch).storms > storms_before, "a pause storm")

    def check_balance(self, hosts: Json, rx_frames: collections.Counter[str], drops: Drops) -> None:
        require(hosts["tester"]["drops"] == 0, f"gen itself lost frames: {hosts['reasons']}")
        for n, port in enumerate(PORTS):
            host = hosts["nodes"][f"h{n}"]["ports"]["p0"]
            require(host["drops"] == 0, f"h{n} dropped frames: {host['drop_reasons']}")
            require(host["tx_frames"] == rx_frames[port],
                    f"h{n} sent {host['tx_frames']} frames, and {port} got {rx_frames[port]}")
        jobs = [hosts["jobs"][job] for job in JOBS]
        errors = {job["error"] for job in jobs} - {"the run ended first"}
        require(not errors, f"a job failed: {errors}")
        sent, received = (sum(job[key] for job in jobs) for key in ("tx_frames", "rx_frames"))
        require(sent == received + drops.total(),
                f"{sent} frames were sent, {received} received and {drops.total()} dropped")
        self.done.update({"frames sent": sent, "frames received": received,
                          "frames dropped": drops.total()})

    def check_handles(self) -> None:
        """Of the switch, with a generator attached: no more than it had with the first."""
        self.handles = self.handles or (self.switch.descriptors(), self.switch.shared_mappings())
        wait_until(lambda: self.switch.descriptors() <= self.handles[0]
                   and self.switch.shared_mappings() <= self.handles[1],
                   "the switch to close its old files and rings")

    def play_round(self, faults: tuple[str, ...], length_s: float) -> None:
        before = Counts.read(self.switch)
        gone = r"^the generator has (?:left|vanished)$"
        generators = len(self.switch.said(gone))
        self.write_profile(int(length_s + PATIENCE_S) // STORM_PERIOD_S * ("storms" in faults))
        with Process(self.options, self.folder, "gen", "lab.cfg", "profile.cfg") as self.gen:
            self.await_progress()
            self.check_handles()
            descriptors = self.gen.descriptors()
            if "kill" not in faults or length_s > 0:
                self.disturb(faults, length_s, before.storms)
                self.await_progress()
                if growth := self.gen.growth():
                    self.figures.append("a long gen's resident bytes: %d, then %d" % growth)
            wait_until(lambda: self.gen.descriptors() <= descriptors, "gen to close its files")
            hosts = None if "kill" in faults else self.gen.stop(3)
        wait_until(lambda: len(self.switch.said(gone)) > generators, "the switch to be alone")
        wait_until(lambda: Counts.read(self.switch).used_mbufs == 0, "every mbuf to be free")

        after = Counts.read(self.switch)
        drops = after.drops - before.drops
        unexplained = drops.keys() - set().union(*(EXPLAINS[fault] for fault in faults))
        require(not unexplained, f"no fault explains { {key: drops[key] for key in unexplained} }")
        if hosts is not None:
            self.check_balance(hosts, after.rx_frames - before.rx_frames, drops)
        self.done.update({"generators": 1, "kills": hosts is None,
                          "storms": after.storms - before.storms})

    def rounds(self) -> Iterator[tuple[tuple[str, ...], float]]:
        start = time.monotonic()
        for number, (faults, length_s) in enumerate(itertools.cycle(ROUNDS)):
            spent_s = time.monotonic() - start
            left_s = max(0, 60 * self.options.minutes - spent_s)
            if left_s == 0 and number >= LEAST_ROUNDS:
                return
            print(f"[{spent_s:4.0f} s] round {number + 1}: {', '.join(faults) or 'no fault'}",
                  flush=True)
            yield faults, min(length_s, left_s)

    def run(self) -> None:
        self.write_lab()
        with Process(self.options, self.folder, "switch", "lab.cfg") as self.switch:
            wait_until(lambda: self.switch.said("^forwarding$"), "the switch to start")
            for faults, length_s in self.rounds():
                self.play_round(faults, length_s)
            growth = self.switch.growth()
            self.figures += [
                "the switch's resident bytes: " + ("%d, then %d" % growth if growth else
                                                   f"not judged in under {JUDGED_LIFE_S} s"),
                "the switch's descriptors and rings: never over %d and %d" % self.handles,
                "the switch's mbufs: all free after each round"]
            drops = +Counts.read(self.switch).drops
            result = self.switch.stop(0)
        require(result["totals"]["drops"] == drops.total(), "the result and the metrics differ")
        reasons: collections.Counter[str] = collections.Counter()
        for (_, reason), frames in drops.items():
            reasons[reason] += frames
        self.figures += [f"drops for {reason}: {frames}" for reason, frames in reasons.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20,
                        help=f"20 by default; there are at least {LEAST_ROUNDS} rounds")
    parser.add_argument("--slowdown", type=float, default=500, help="500 by default")
    parser.add_argument("--nice", type=int, default=10, help="of switch and gen; 10 by default")
    parser.add_argument("--seed", type=int, default=1, help="of the faults' order and lengths")
    parser.add_argument("--weir", type=os.path.abspath, default=str(ROOT / "build/app/weir"))
    options = parser.parse_args()
    # So that the processes are ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("interrupted"))
    folder = pathlib.Path(tempfile.mkdtemp(prefix="weir-soak-"))
    soak = Soak(options, folder)
    try:
        soak.run()
    except (Failure, OSError, subprocess.TimeoutExpired) as failure:
        print(f"fail: {failure}\nThe files are in {folder}")
        return 1
    shutil.rmtree(folder)
    print(*(f"{name}: {count}" for name, count in sorted(soak.done.items())), *soak.figures,
          "pass", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
