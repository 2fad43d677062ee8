# SPDX-License-Identifier: BSD-3-Clause
"""Profiles of many jobs: `after`, strides in sets of ranks, `jobs.*`, and their summaries."""

import re

import pytest
from shipped import STAR


def write(sender="h1", target="h0", **keys):
    return {"pattern": "incast", "from": sender, "to": target, "size": "100KB"} | keys


def end_s(job):
    return job.get("start_s", 0) + job["completion_s"]


@pytest.mark.parametrize("lab", [STAR, "rail"])
def test_a_job_begins_when_the_last_that_it_is_after_has_finished(sim, lab):
    far = "h8"  # in another server of rail.cfg, and so in another region
    jobs = sim(lab, {"jobs": {
        "last": write("h0", far, after=["long", "second"], start="7us"),
        "first": write("h0", far),
        "second": {"pattern": "stream", "from": far, "to": "h0", "duration": "10us",
                   "rate": "10%", "after": "first"},
        "long": write("h0", far, size="3MB"),
    }}).json["jobs"]
    assert jobs["second"]["start_s"] == pytest.approx(end_s(jobs["first"]))
    assert end_s(jobs["second"]) < end_s(jobs["long"])
    assert jobs["last"]["start_s"] == pytest.approx(end_s(jobs["long"]) + 7e-6)


def test_a_job_fails_with_one_that_it_is_after(sim):
    jobs = sim(STAR, {
        "jobs": {"a": write(), "b": write("h2", "h3", after="a"), "c": write("h2", after="b")},
        "transport": {"timeout": "20us", "retries": 1},
        "events": {"stuck": {"kind": "link-down", "link": "s0-h1", "at": "1us"}}},
        code=1).json["jobs"]
    for name in "bc":
        assert jobs[name]["error"] == "a job that it waits for did not finish"
        assert jobs[name]["start_s"] is None and jobs[name]["tx_frames"] == 0


@pytest.mark.parametrize("after, message", [
    ("second", "in a loop, so job first"), ("first", "in a loop, so job first"),
    ("thrid", 'no job "thrid"; the nearest is "third"'), ("[third,third]", "named twice"),
    ("{a=1}", "after")])
def test_an_order_that_cannot_be_is_refused(sim, after, message):
    profile = {"jobs": {"first": write(), "second": write(after="first"), "third": write()}}
    assert message in sim(STAR, profile, f"jobs.first.after={after}", code=2).stderr


@pytest.mark.parametrize("strided, plain", [
    ("h1-h7/3", "h1,h4,h7"), ("h1-8/4:0", "h1:0,h5:0"), ("all/4", "h4,h8"),
    ("h1-h3/2:0-3/3", "h1:0,h1:3,h3:0,h3:3")])
def test_a_stride_takes_every_so_many(sim, strided, plain):
    first, second = (sim(STAR, {"jobs": {"a": write(senders, size=1000)}},
                         "hosts.*.endpoints=4").json["jobs"] for senders in (strided, plain))
    assert first == second


@pytest.mark.parametrize("senders", ["h1-h8/0", "h1-h8/", "h1-h8/-1", "h1/2", "h1:0/2",
                                     "h1-h8/2/2", "h1-h8/99999999999"])
def test_a_bad_stride_is_refused(sim, senders):
    assert "a stride" in sim(STAR, {"jobs": {"a": write(senders)}}, code=2).stderr


def test_a_wildcard_sets_each_job_that_matches_in_the_order_given(sim):
    profile = {"jobs": {"dp0": write(), "dp1": write(), "tp": write()}}
    overrides = "jobs.tp.size=1", "jobs.*.size=1000", "jobs.dp*.size=2000", "jobs.dp1.size=3000"
    jobs = sim(STAR, profile, *overrides).json["jobs"]
    senders = jobs["tp"]["flows"]
    assert [job["offered_bytes"] // senders for job in jobs.values()] == [2000, 3000, 1000]
    assert "no job has a name" in sim(STAR, profile, "jobs.ep*.size=1", code=2).stderr
    assert "jobs.dp0.sise" in sim(STAR, profile, "jobs.*.sise=1", code=2).stderr


def test_summaries_name_every_job(weir, sim):
    names = [f"job{i}" for i in range(35)]
    summary = sim(STAR, {"jobs": {name: write(size=1000) for name in names}}).stdout
    check = weir("check", STAR, "profile.cfg", code=0).stdout
    sweep = weir("sim", STAR, "profile.cfg", "--sweep", "jobs.*.size=1KB,2KB", code=0).stdout
    for text in summary, check:
        assert re.findall(r"^(job\d+) +incast", text, re.MULTILINE) == names
    assert re.findall(r"^2KB +(job\d+) ", sweep, re.MULTILINE) == names
