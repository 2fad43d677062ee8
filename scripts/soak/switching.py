# SPDX-License-Identifier: BSD-3-Clause
"""One `weir switch` against one `weir gen` after another."""

import collections
import json
import subprocess
import time

from .capture import count_frames
from .counts import Counts, Drops
from .part import Part, frames_of
from .process import Json, Process
from .star import LAB
from .waiting import require, wait_until

STORM_PERIOD_S = 4
# Just long enough for the watchdog, so that the shortest round is short.
FIRST_STORM_US = 200
# Each round's faults, and its length in seconds.
ROUNDS = [(("storms", "flaps", "impairments", "stalls"), 20), (("kill",), 2), ((), 10),
          (("flaps",), 10), (("storms", "flaps", "impairments", "stalls"), 120), (("stalls",), 10),
          (("storms",), 15), (("storms", "kill"), 5), (("impairments",), 10)]
LEAST_ROUNDS = 3

# No fault touches h0 to h3, so they may lose nothing. gen would fail a run for losses that ctl
# causes in the switch's process, so it expects nothing, and the soak accounts for each frame.
PROFILE = """format = 1;
expect = [];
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
PORTS = [f"s0.p{n}" for n in range(9)]
FLAPPED = PORTS[6:]
IMPAIRED = "s0.p6"
EXPLAINS = {
    "storms": {("s0.p5", "watchdog_egress"), ("s0.p5", "watchdog_ingress")},
    "flaps": {(port, "link_down") for port in FLAPPED},
    "impairments": {(IMPAIRED, "impair_loss")},
    "stalls": set(),
    "kill": {(port, "no_link") for port in PORTS},
}
LINK = "--link-socket", "link"


class Switching(Part):
    name = "switch"

    def write_lab(self, tail: str = "") -> None:
        text = LAB.format(kmin_kb=self.random.randint(20, 400))
        (self.folder / "lab.cfg").write_text(text + tail)

    def write_profile(self, storms: int) -> None:
        jobs = [STORM.format(n, self.lab_us(n * STORM_PERIOD_S),
                             self.lab_us(STORM_PERIOD_S / 3) if n else FIRST_STORM_US)
                for n in range(storms)]
        (self.folder / "profile.cfg").write_text(
            PROFILE.format(timeout_us=self.lab_us(0.3), storms="".join(jobs)))

    def flaps(self) -> None:
        self.flap(self.switch, self.random.choice(FLAPPED))

    def impairments(self) -> None:
        self.impair(self.switch, IMPAIRED)

    def stalls(self) -> None:
        self.stall(self.random.choice((self.switch, self.gen)))

    def reloads(self) -> None:
        self.write_lab()
        self.switch.ctl("reload")

    def bad_reloads(self) -> None:
        self.write_lab(self.random.choice(("}", "colour = 1;", 'hosts = { h0 = { mtu = 9; }; };')))
        self.switch.ctl("reload", status=2)
        self.write_lab()

    def sets(self) -> None:
        self.switch.ctl("set", f"classes.roce.alpha=1/{self.random.choice((4, 8, 16, 32))}",
                        f"classes.roce.weight={self.random.randint(1, 100)}")
        self.switch.ctl("set", "defaults.speed=1G", status=2)

    def captures(self) -> None:
        n, path = self.random.randrange(len(PORTS)), self.folder / "soak.pcap"
        owner, port = self.random.choice(((self.switch, f"s0.p{n}"), (self.gen, f"h{n}.p0")))
        owner.ctl("capture", "start", port, str(path), "4MB")
        self.linger()
        [told] = json.loads(owner.ctl("capture", "stop", port, "--json", "-"))["captures"]
        require(count_frames(path.read_bytes()) == told["frames"], "a capture lacks frames")
        path.unlink()

    def event_clients(self) -> None:
        with subprocess.Popen(self.switch.ctl_words("events"), stdout=subprocess.PIPE) as client:
            try:
                self.sets()
                require("kind" in json.loads(client.stdout.readline()), "an event has no kind")
            finally:
                client.kill()

    def scrapes(self) -> None:
        for process in (self.switch, self.gen):
            process.scrape()
            process.ctl("show", "queue", "counters")
            process.weigh()

    def await_progress(self) -> None:
        def delivered() -> list[int]:
            by_name = {job["name"]: job for job in self.gen.get("/v1/jobs")["jobs"]}
            return [by_name[job]["delivered_bytes"] for job in JOBS]

        before = delivered()
        wait_until(lambda: all(map(int.__gt__, delivered(), before)), "every job to move on")

    def disturb(self, faults: tuple[str, ...], length_s: float, storms_before: int) -> None:
        """Does everything at least once."""
        acts = [self.reloads, self.bad_reloads, self.sets, self.captures, self.event_clients,
                self.scrapes]
        acts += [act for act in (self.flaps, self.impairments, self.stalls)
                 if act.__name__ in faults]
        end = time.monotonic() + length_s
        while True:
            for act in self.random.sample(acts, len(acts)):
                act()
                self.done[act.__name__.replace("_", " ")] += 1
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
        self.check_frames(*frames_of([hosts["jobs"][job] for job in JOBS]), drops.total())

    def play_round(self, faults: tuple[str, ...], length_s: float) -> None:
        before = Counts.read(self.switch)
        gone = r"^the generator has (?:left|vanished)$"
        generators = len(self.switch.said(gone))
        self.write_profile((1 + int(length_s) // STORM_PERIOD_S) * ("storms" in faults))
        with Process(self.options, self.folder, "gen", "lab.cfg", "profile.cfg", *LINK) as self.gen:
            self.gen.scrape()
            self.await_progress()
            self.switch.check_handles()
            self.gen.check_handles()
            if "kill" not in faults or length_s > 0:
                self.disturb(faults, length_s, before.storms)
                self.await_progress()
                if growth := self.gen.growth():
                    self.figures.append("a long gen's resident bytes: %d, then %d" % growth)
            self.gen.check_handles()
            hosts = None if "kill" in faults else self.gen.stop(3)
        wait_until(lambda: len(self.switch.said(gone)) > generators, "the switch to be alone")

        after = Counts.at_rest(self.switch)
        drops = after.drops - before.drops
        self.check_drops(drops, set().union(*(EXPLAINS[fault] for fault in faults)))
        if hosts is not None:
            self.check_balance(hosts, after.rx_frames - before.rx_frames, drops)
        self.done.update({"generators": 1, "kills": hosts is None,
                          "storms": after.storms - before.storms})

    def run(self) -> None:
        self.write_lab()
        with Process(self.options, self.folder, "switch", "lab.cfg", *LINK) as self.switch:
            self.switch.wait_for("^forwarding$")
            for number, (faults, length_s) in self.rounds(ROUNDS, LEAST_ROUNDS):
                self.say(f"round {number}: {', '.join(faults) or 'no fault'}")
                self.play_round(faults, min(length_s, self.left_s()))
            self.finish(self.switch)
