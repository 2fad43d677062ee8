# SPDX-License-Identifier: BSD-3-Clause
"""A GPU with a port on each of two planes goes on by one when the other fails."""

import os

import pytest
from pytest import approx

from conftest import PASS_UNLESS_LATE, ROOT, sets
from live_support import port_of

LAB = ROOT / "config/dual-plane.cfg"
SMALL = ("fabric.leaves=2", "fabric.hosts_per_leaf=2", "fabric.spines=1")
SIZE = 8_000_000
GOODPUT_BPS = 200e9 * 4096 / (4096 + 82)
WRITE = {"pattern": "incast", "from": "h0", "to": "h2", "size": SIZE}


def down(port, at="50us", **keys):
    return {"kind": "link-down", "link": port, "at": at} | keys


def profile(job, transport=None, **events):
    return {"format": 1, "jobs": {"j": job}, "events": events, "transport": transport or {}}


@pytest.fixture
def play(sim):
    def run(*args, code=0, **events):
        return sim(LAB, profile(*args, **events), options=sets(*SMALL), code=code).json

    return run


@pytest.mark.parametrize("port, other", [("h0.p0", "h0b.p0"), ("h0b.p0", "h0.p0")])
def test_a_lost_carrier_moves_the_traffic_at_once(play, port, other):
    result = play(WRITE, cut=down(port))
    job, event = result["jobs"]["j"], result["events"]["cut"]
    assert (job["delivered_bytes"], job["failovers"], job["timeouts"]) == (SIZE, 1, 0)
    # Two ports send until the cut, and one after it.
    assert job["completion_s"] == approx(8 * SIZE / GOODPUT_BPS - 50e-6, abs=30e-6)
    assert port_of(result, other)["tx_bytes"] > 0.8 * SIZE
    # A link of 1 us holds six frames, and their ACKs.
    assert 5 <= event["lost_frames"] <= 12
    assert event["lost_frames"] == job["lost_frames"] == result["totals"]["drops"]
    assert 8e-6 < event["recovery_s"] < 30e-6


@pytest.mark.parametrize("cut", [down("h2.p0"), down("leaf0.p2"),
                                 down("h0.p0") | {"kind": "link-silent"}])
def test_any_other_failure_takes_all_the_retries(play, cut):
    result = play(WRITE, {"timeout": "1ms", "retries": 2}, cut=cut)
    job = result["jobs"]["j"]
    assert (job["delivered_bytes"], job["failovers"], job["timeouts"]) == (SIZE, 1, 3)
    assert 3e-3 < result["events"]["cut"]["recovery_s"] < 3.2e-3


@pytest.mark.parametrize("transport", [
    {}, {"out_of_order": True}, {"congestion": "dcqcn"}, {"congestion": "dctcp"},
    {"connect": "cm"}, {"window": 8}])
@pytest.mark.parametrize("verb", ["write", "send"])
def test_a_ring_gets_each_byte_once_though_each_plane_fails_in_turn(play, transport, verb):
    ring = {"pattern": "allreduce", "ranks": "all", "size": SIZE, "verb": verb, "iterations": 3}
    job = play(ring, transport | {"timeout": "200us", "retries": 1},
               first=down("h1.p0", duration="700us"), second=down("h1b.p0", "900us"))["jobs"]["j"]
    assert job["finished"] and job["delivered_bytes"] == 3 * 6 * SIZE
    # The QPs to and from h1 leave the first plane, and then all four leave the second.
    assert job["failovers"] == 6


@pytest.mark.parametrize("port", ["h0.p0", "h2b.p0"])
def test_a_read_goes_on_when_either_end_fails(play, port):
    job = play(WRITE | {"verb": "read"}, cut=down(port))["jobs"]["j"]
    assert (job["finished"], job["delivered_bytes"], job["failovers"]) == (True, SIZE, 1)


@pytest.mark.parametrize("ports, failovers", [(("h0.p0", "h0b.p0"), 1), (("h2.p0", "h2b.p0"), 2)])
def test_the_job_fails_when_both_planes_have(play, ports, failovers):
    job = play(WRITE, a=down(ports[0]), b=down(ports[1], "60us"), code=1)["jobs"]["j"]
    assert "both planes have failed" in job["error"] and job["failovers"] == failovers


def test_failover_can_be_turned_off(play):
    job = play(WRITE, {"failover": False}, cut=down("h0.p0"), code=1)["jobs"]["j"]
    assert "used up its retries" in job["error"] and job["failovers"] == 0


def test_threads_do_not_change_a_failover(sim):
    mesh = profile({"pattern": "all-to-all", "ranks": "all", "size": "1MB"}, {"timeout": "300us"},
                   cut=down("h29.p0", "10us"), other=down("h9b.p0", "15us", duration="1us"))
    one, two = (sim(LAB, mesh, options=("--threads", n)).json for n in (1, 2))
    assert one["jobs"] == two["jobs"] and one["events"] == two["events"]
    assert one["jobs"]["j"]["failovers"] >= 2 * 31


@pytest.mark.parametrize("workers, slowdown", [(1, 1), (2, 1), (1, 1000)])
def test_live_workers_fail_over(run, workers, slowdown):
    cpus = sorted(os.sched_getaffinity(0))[:workers]
    if len(cpus) < workers:
        pytest.skip("two workers need two CPUs")
    ring = {"pattern": "allreduce", "ranks": "all", "size": SIZE}
    small = sets(*SMALL, "tester.ring_slots=32", "tester.memory=64MiB", "defaults.buffer.size=4MiB")
    job = run(LAB, profile(ring, {"retries": 3, "timeout": "200ms" if slowdown == 1 else "100us"},
                           cut=down("h1.p0", "20us")),
              options=(*small, "--lcores", ",".join(map(str, cpus)), "--slowdown", slowdown),
              code=PASS_UNLESS_LATE).json["jobs"]["j"]
    assert job["finished"] and job["delivered_bytes"] == 6 * SIZE and job["failovers"] >= 2
