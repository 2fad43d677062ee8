# SPDX-License-Identifier: BSD-3-Clause
"""A BGP fabric in one `weir serve`, whose FRR daemons are killed and restarted under traffic."""

import contextlib
import json
import signal

import pytest
from frr_support import PATIENT, Rig
from jobs_support import profile_of
from live_support import SMALL

from .counts import Counts
from .part import Part, frames_of
from .process import Json, Process
from .waiting import sleep, wait_until

# It has no device, so its clock waits for weir, and a busy machine makes it lose nothing.
LAB = """format = 1;
fabric = { topology = "leaf-spine"; leaves = 2; spines = 2; hosts_per_leaf = 1; };
defaults = { speed = "100G"; bgp = { unnumbered = true; }; };
switches = { leaf0 = { bgp = { announce = ({ prefix = "10.0.0.0/24"; count = 100; }); }; }; };
"""
SPEAKERS = "leaf0", "leaf1", "spine0", "spine1"
# The two ends of each link between speakers.
LINKS = [(f"leaf{leaf}.p{1 + spine}", f"spine{spine}.p{leaf}")
         for leaf in range(2) for spine in range(2)]
# Enough for both spines to carry some in each direction.
STREAMS_EACH_WAY = 8
# Of each stream, in a second of the wall clock.
FRAMES_PER_S = 10
# The time between two rounds, in which the soak uses no CPU.
REST_S = 2
ROUNDS_PER_LINE = 20

Explained = set[tuple[str, str]]


class Routing(Part):
    """Each fault is a method, which returns the drops that it explains. A restart explains none."""

    name = "bgp"

    def speakers(self) -> dict[str, Json]:
        return {each["node"]: each for each in self.serve.get("/v1/bgp")["speakers"]}

    def await_convergence(self) -> None:
        wait_until(lambda: all(each["converged"] and not each["keeps_routes"]
                               for each in self.speakers().values()), "BGP to converge")

    def routes(self) -> set[tuple[str, str, str]]:
        return {(route["node"], route["prefix"], route["port"])
                for route in self.serve.get("/v1/routes")["routes"] if route["weight"] > 0}

    def await_exits(self, before: dict[str, Json], *nodes: str) -> None:
        def have_exited() -> bool:
            now = self.speakers()
            return all(now[node]["frr_exits"] > before[node]["frr_exits"] for node in nodes)

        wait_until(have_exited, "weir to see FRR exit")

    def kill(self, daemon: str, signum: int) -> Explained:
        before, node = self.speakers(), self.random.choice(SPEAKERS)
        self.rig.kill(node, daemon, signum)
        self.await_exits(before, node)
        return set()

    def bgpd_kills(self) -> Explained:
        return self.kill("bgpd", signal.SIGKILL)

    def zebra_kills(self) -> Explained:
        return self.kill("zebra", self.random.choice((signal.SIGKILL, signal.SIGTERM)))

    def restarts_of_every_daemon(self) -> Explained:
        before = self.speakers()
        self.rig.stop_frr()
        self.await_exits(before, *SPEAKERS)
        self.rig.start_frr()
        return set()

    def flaps(self) -> Explained:
        """Until BGP has converged, any router may lack a route, or be part of a loop."""
        ends = self.random.choice(LINKS)
        node = ends[0].split(".")[0]
        self.serve.ctl("link", "down", ends[0])
        wait_until(lambda: self.speakers()[node]["established_sessions"] == 1, "a session to end")
        self.serve.ctl("link", "up", ends[0])
        return {(port, "link_down") for port in ends} | {
            (port, reason) for port in self.counts.rx_frames for reason in ("no_route", "ttl")}

    def await_traffic(self) -> None:
        def received() -> list[int]:
            return [job["data_rx_frames"] for job in self.serve.get("/v1/jobs")["jobs"]]

        before = received()
        wait_until(lambda: all(map(int.__gt__, received(), before)), "every stream to move on")

    def judge(self, explained: Explained) -> None:
        result = json.loads(self.serve.ctl("result", "--json", "-"))
        sent, received = frames_of(list(result["jobs"].values()))
        before, self.counts = self.counts, Counts.balanced(self.serve)
        drops = self.counts.drops - before.drops
        self.check_drops(drops, explained)
        # A link that is down also drops BGP's own frames.
        of_bgp = drops.total() - (sent - received)
        on_links = sum(frames for (_, reason), frames in drops.items() if reason == "link_down")
        self.check_frames(sent, received, drops.total() - min(max(of_bgp, 0), on_links))

    def play_rounds(self) -> None:
        self.serve.wait_for("^ready$")
        self.await_convergence()
        routes = self.routes()
        self.counts = Counts.read(self.serve)
        self.check_drops(self.counts.drops, set())
        self.serve.check_handles()
        self.serve.ctl("load", "profile.cfg", "--set", "expect=[]")
        faults = self.bgpd_kills, self.zebra_kills, self.flaps, self.restarts_of_every_daemon
        for number, fault in self.rounds(faults, 1):
            if number % ROUNDS_PER_LINE == 1:
                self.say(f"round {number}")
            self.serve.ctl("start")
            self.await_traffic()
            explained = fault()
            self.await_convergence()
            wait_until(lambda: self.routes() == routes, "every route to return")
            self.await_traffic()
            self.serve.ctl("stop")
            self.judge(explained)
            self.serve.check_handles()
            self.serve.weigh()
            self.done[fault.__name__.replace("_", " ")] += 1
            sleep(min(REST_S, self.left_s()))
        self.finish(self.serve)

    def write_files(self) -> None:
        (self.folder / "lab.cfg").write_text(LAB)
        stream = {"pattern": "stream", "pps": round(FRAMES_PER_S * self.options.slowdown),
                  "duration": "1h"}
        (self.folder / "profile.cfg").write_text(profile_of(**{
            f"{source}-{number}": stream | {"from": source, "to": target}
            for source, target in (("h0", "h1"), ("h1", "h0"))
            for number in range(STREAMS_EACH_WAY)}))

    def run(self) -> None:
        try:
            self.rig = Rig()
        except pytest.skip.Exception as reason:
            self.figures.append(f"skipped: it {reason}")
            self.say(self.figures[-1])
            return
        self.write_files()
        with contextlib.closing(self.rig), (self.folder / "frr.log").open("w") as self.rig.log:
            self.rig.start_frr()
            with Process(self.options, self.folder, "serve", "lab.cfg", "--with-switch", *SMALL,
                         *PATIENT, *self.rig.options, prefix=self.rig.home.prefix) as self.serve:
                self.play_rounds()
