# SPDX-License-Identifier: BSD-3-Clause
"""The jobs that `weir ctl` gives to `weir serve`, on the hosts h0 to h4."""

import json

from jobs_support import profile_of

from .part import Part, frames_of
from .process import Json, Process
from .waiting import require, wait_until

# Every job sends through this port.
FAULTY = "s0.p1"
# The sizes are fixed, so that the pool of mbufs has all that it needs after the first rounds.
INCAST = {"pattern": "incast", "from": "h1-h4", "to": "h0", "size": "128KB"}


class Jobs:
    """Each kind is a method, which starts a profile. `finish` returns its frames."""

    def __init__(self, part: Part, serve: Process) -> None:
        self._part, self._serve, self._random = part, serve, part.random
        # Long enough for a fault to meet the job.
        self._repeated = {"iterations": 4, "gap": f"{part.lab_us(0.03)}us"}
        self._profiles = 0
        self._is_endless = False

    @property
    def _name(self) -> str:
        """Each job has a new one, as in a nightly run."""
        return f"job{self._profiles}"

    def _transport(self, **choices: tuple[str, ...]) -> Json:
        return {"timeout": "100us", "retries": 1000000,
                **{key: self._random.choice(values) for key, values in choices.items()}}

    def _start(self, job: Json, is_endless: bool = False) -> None:
        self._profiles += 1
        self._is_endless = is_endless
        (self._part.folder / "profile.cfg").write_text(profile_of(**{self._name: job}))
        self._serve.ctl("load", "profile.cfg", "--set", f"jobs.{self._name}.colour=1", status=2)
        self._serve.ctl("load", "profile.cfg", "--set", "expect=[]")
        self._serve.ctl("start")

    def _state(self) -> Json:
        [job] = (job for job in self._serve.get("/v1/jobs")["jobs"] if job["name"] == self._name)
        return job

    def rc_jobs(self) -> None:
        self._start(INCAST | self._repeated | {
            "qps": self._random.randint(1, 8),
            "transport": self._transport(congestion=("none", "dcqcn"), connect=("static", "cm"))})

    def uet_jobs(self) -> None:
        self._start(INCAST | self._repeated | {"transport": self._transport(
            protocol=("uet",), congestion=("nscc", "rccc"), delivery=("unordered", "ordered"))})

    def collectives(self) -> None:
        self._start({"pattern": self._random.choice(("allreduce", "allgather", "alltoall")),
                     "ranks": "h0-h4", "size": "80KB", **self._repeated,
                     "transport": self._transport(protocol=("rc", "uet"))})

    def stopped_jobs(self) -> None:
        transport = self._random.choice(({"connect": "cm"}, {"protocol": "uet"}))
        self._start(INCAST | {"size": "16KB", "iterations": 10**9, "gap": self._repeated["gap"],
                              "transport": self._transport() | transport}, True)

    def streams(self) -> None:
        self._start({"pattern": "stream", "from": "h1,h2", "to": "h0", "rate": "1%",
                     "frame": self._random.randint(500, 4000), "duration": "1h"}, True)
        self._serve.ctl("set", f"jobs.{self._name}.rate=2%")

    def finish(self) -> tuple[int, int]:
        if self._is_endless:
            wait_until(lambda: self._state()["data_rx_frames"], "the job's first frame")
            self._serve.ctl("stop", self._name)
        wait_until(lambda: self._state()["state"] in ("ended", "failed"), "the job to end")
        # A job of messages that was stopped is unfinished, which fails its run.
        is_cut_short = self._is_endless and self._state()["pattern"] != "stream"
        result = json.loads(self._serve.ctl("result", self._name, "--json", "-", "--html",
                                            "result.html", status=int(is_cut_short)))
        job = result["jobs"][self._name]
        require(self._is_endless or job["delivered_bytes"] == job["offered_bytes"],
                f"{self._name} delivered only {job['delivered_bytes']} bytes")
        return frames_of([job])
