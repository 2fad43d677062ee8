# SPDX-License-Identifier: BSD-3-Clause
"""One `weir serve`, which gets job after job from `ctl` and config after config by OTG."""

from collections.abc import Callable

from gnmi_support import GNMI

from . import jobs, otg
from .counts import Counts
from .gnmi import Collectors
from .part import Part
from .process import Process
from .star import LAB
from .waiting import sleep

FAULTS = ("flaps", "impairments", "stalls", None)
# The time between two rounds, in which the soak uses no CPU.
REST_S = 0.5
ROUNDS_PER_LINE = 100


class Serving(Part):
    name = "serve"

    def disturb(self, port: str, host_port: str) -> set[tuple[str, str]]:
        """Injects a fault, or none, and returns the drops that it explains."""
        fault = self.random.choice(FAULTS)
        self.done[fault or "rounds without a fault"] += 1
        if fault == "flaps":
            self.flap(self.serve, port)
            return {(port, "link_down"), (host_port, "link_down")}
        if fault == "impairments":
            self.impair(self.serve, port)
            return {(port, "impair_loss")}
        if fault == "stalls":
            self.stall(self.serve)
        return set()

    def play_job(self, start: Callable[[], None]) -> None:
        start()
        explained = self.disturb(jobs.FAULTY, "h1.p0")
        self.judge(*self.jobs.finish(), explained)

    def play_config(self, start: Callable[[], None]) -> None:
        start()
        explained = self.disturb(otg.FAULTY, "h5.p0")
        self.configs.stop()
        Counts.balanced(self.serve)
        self.judge(*self.configs.finish(), explained)

    def judge(self, sent: int, received: int, explained: set[tuple[str, str]]) -> None:
        before, self.counts = self.counts, Counts.balanced(self.serve)
        drops = self.counts.drops - before.drops
        self.check_drops(drops, explained)
        self.check_frames(sent, received, drops.total())

    def run(self) -> None:
        (self.folder / "lab.cfg").write_text(LAB.format(kmin_kb=50))
        with Process(self.options, self.folder, "serve", "lab.cfg", "--with-switch", "--otg", "0",
                     *GNMI) as self.serve:
            self.serve.wait_for("^ready$")
            self.counts = Counts.read(self.serve)
            self.serve.check_handles()
            self.jobs, self.configs = jobs.Jobs(self, self.serve), otg.Configs(self, self.serve)
            collectors = Collectors(self, self.serve)
            kinds = [(self.play_job, self.jobs.rc_jobs),
                     (self.play_config, self.configs.raw_configs),
                     (self.play_job, self.jobs.uet_jobs),
                     (self.play_config, self.configs.roce_configs),
                     (self.play_job, self.jobs.collectives),
                     (self.play_job, self.jobs.streams),
                     (self.play_config, self.configs.device_configs),
                     (self.play_job, self.jobs.stopped_jobs)]
            for number, (play, start) in self.rounds(kinds, len(kinds)):
                if number % ROUNDS_PER_LINE == 1:
                    self.say(f"round {number}")
                with collectors.subscribed():
                    play(start)
                collectors.vanish_in_handshake()
                collectors.get()
                self.serve.check_handles()
                self.serve.weigh()
                self.done[start.__name__.replace("_", " ")] += 1
                sleep(min(REST_S, self.left_s()))
            self.finish(self.serve)
