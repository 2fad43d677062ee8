# SPDX-License-Identifier: BSD-3-Clause
"""A result's causes: each failure gets its own, and neither its cure nor a healthy run does."""

import re
import shlex

import pytest
from conftest import ROOT
from shipped import INCAST, STAR

KINDS = {
    "ecn-too-high": ["ecn_too_high", "congestion"],
    "hash-collision": ["hash_collision"],
    "link-failure": ["link_failure"],
    "pause-storm": ["victim", "host_pause"],
    "pfc-deadlock": ["deadlock"],
    "polarization": ["polarization"],
    "shared-storage": ["victim", "congestion"],
    "victim-flow": ["victim", "congestion"],
}
# A faster failover still loses frames, and a watchdog still lets the bystander wait for a while.
CURED = KINDS.keys() - {"link-failure", "pause-storm"}


def files(name):
    return ROOT / f"config/failures/{name}.cfg", ROOT / f"traffic-profiles/failures/{name}.cfg"


def kinds(outcome):
    return [cause["kind"] for cause in outcome.json["causes"]]


@pytest.mark.parametrize("name", KINDS)
def test_a_failure_has_its_cause_and_its_cure_does_not(sim, name):
    assert kinds(sim(*files(name))) == KINDS[name]
    if name in CURED:
        cure = re.search(r"^# Cure: (.*)", files(name)[1].read_text(), re.MULTILINE)[1]
        assert KINDS[name][0] not in kinds(sim(*files(name), options=shlex.split(cure), code=1))


def test_a_deadlock_is_found_without_a_watchdog(sim):
    [cause] = sim(*files("pfc-deadlock"), "defaults.watchdog.enabled=false", code=1).json["causes"]
    assert cause["ports"] == ["s0.next", "s1.next", "s2.next"] and "No watchdog" in cause["text"]


def test_a_storm_that_trips_a_chain_of_watchdogs_is_no_deadlock(sim):
    found = kinds(sim(*files("pause-storm"), "defaults.watchdog.enabled=true",
                      "defaults.watchdog.poll=1ms", "expect=[]"))
    assert "host_pause" in found and "deadlock" not in found


@pytest.mark.parametrize("uplink", ["100G", "50G"])
def test_one_flow_collides_with_nothing(sim, uplink):
    found = kinds(sim(*files("hash-collision"), "jobs.pairs.from=h0", "jobs.pairs.to=h2",
                      f"fabric.uplink_speed={uplink}", "expect=[]"))
    assert found == ([] if uplink == "100G" else ["congestion"])


@pytest.mark.parametrize("name", ["pause-storm", "victim-flow"])
@pytest.mark.parametrize("setting", ["defaults.queueing=fifo", "classes.roce.flow_control=credit"])
def test_a_victim_is_found_with_fifos_and_with_credits(sim, name, setting):
    assert kinds(sim(*files(name), setting, "expect=[]")) == KINDS[name]


def test_one_flow_on_each_leafs_slow_uplink_is_not_called_a_collision(sim):
    [cause] = sim(*files("hash-collision"), "jobs.pairs.from=h0,h2", "jobs.pairs.to=h3,h1",
                  "fabric.uplink_speed=50G", "expect=[]").json["causes"]
    assert cause["text"].startswith("ECMP keeps each flow on one link")


def test_a_job_that_shares_the_congested_host_is_no_victim(sim):
    assert kinds(sim(*files("victim-flow"), "jobs.victim.to=h5", "expect=[]")) == ["congestion"]


def test_drops_are_put_down_to_their_port_and_reason(sim):
    result = sim(STAR, INCAST, "classes.roce.lossless=false", "defaults.buffer.size=2MiB",
                 "jobs.incast.size=1MB", "expect=[]").json
    [cause] = result["causes"]
    assert cause["text"].startswith(
        f"s0.p0 dropped {result['totals']['drops']} frames as queue_limit")


def test_trimmed_frames_are_put_down_to_the_queue_and_not_to_their_receiver(sim):
    result = sim(ROOT / "config/trimming.cfg",
                 ROOT / "traffic-profiles/trimming/overload.cfg").json
    [cause] = result["causes"]
    assert (cause["kind"], cause["ports"]) == ("trimming", ["leaf0.p0"])
    assert cause["text"].endswith(f"dropped {result['totals']['drops']}.")


def test_a_neighbour_is_blamed_for_full_headroom_only_if_it_ignored_pauses(sim):
    common = "jobs.incast.size=4MB", "expect=[]"
    deaf = sim(ROOT / "config/dcbx.cfg", INCAST, *common).json["causes"][0]
    assert deaf["ports"] == ["s0.p8", "h8.p0"] and "ignored its pauses" in deaf["text"]
    small = sim(STAR, INCAST, *common, "classes.roce.headroom=9KB").json["causes"][0]
    assert "headroom_full" in small["text"] and "ignored" not in small["text"]


def test_a_healthy_run_has_none(sim):
    assert kinds(sim(STAR, "allreduce")) == []
