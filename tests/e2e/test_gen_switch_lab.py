# SPDX-License-Identifier: BSD-3-Clause
"""The result of weir gen describes the weir switch that it really ran against."""

import pytest
from conftest import ROOT
from live_support import sets, wait_until
from shipped import INCAST

DEMO = ROOT / "config/demo.cfg"
BOTH = ["--slowdown", 2, "--link-socket", "link"]
SMALL_JOB = sets("jobs.incast.size=1MB", "expect=[]")
NO_ECN = "classes.roce.ecn.enabled=false"


@pytest.fixture
def switch(weir):
    def start(*args):
        process = weir.start("switch", DEMO, *BOTH, "--socket", "control", *args)
        process.wait_for("^forwarding")
        return process

    return start


def gen(weir, *args, code=0):
    return weir("gen", DEMO, INCAST, *BOTH, *SMALL_JOB, "--json", "result.json", *args, code=code)


def test_the_result_has_the_settings_of_the_switch(weir, switch):
    switch(*sets(NO_ECN, "defaults.reaction=1us"), "--fault", "switches.s0.buffer.alpha=1",
           "--seed", 7)
    outcome = gen(weir)
    result = outcome.json
    assert result["totals"]["ecn_marked_frames"] == 0
    assert result["lab"]["classes"]["roce"]["ecn"]["enabled"] is False
    # Hosts have a reaction too, and theirs was not changed.
    assert "reaction" not in result["lab"]["defaults"]
    assert result["switch"] == {
        "settings": {"classes.roce.ecn.enabled": False, "defaults.reaction": "1us"},
        "faults": ["switches.s0.buffer.alpha=1"], "seed": 7, "shut_ports": [], "changes": 0}
    assert "   classes.roce.ecn.enabled = false\n" in outcome.stdout


def test_a_setting_that_only_the_generator_was_given_is_refused(weir, switch):
    switch()
    error = gen(weir, *sets(NO_ECN), code=2).stderr
    assert "classes.roce.ecn.enabled is a setting of the switch" in error
    error = gen(weir, "--sweep", "classes.roce.ecn.enabled=true,false", code=2).stderr
    assert "classes.roce.ecn.enabled is a setting of the switch" in error

    weir("ctl", "--socket", "control", "set", NO_ECN, code=0)
    assert gen(weir, *sets(NO_ECN)).json["switch"]["settings"] == {}


@pytest.mark.parametrize("of_switch, of_generator, named", [
    (["classes.roce.flow_control=credit"], [], "flow_control"),
    ([], ["classes.roce.flow_control=credit"], "flow_control"),
    (["defaults.ip_version=6"], ["defaults.ip_version=6", "defaults.telemetry.enabled=true"],
     "telemetry"),
    ([], ["defaults.reduction.enabled=true"], "reduction.enabled"),
])
def test_the_two_must_agree_on_what_the_hosts_rely_on(weir, switch, of_switch, of_generator, named):
    switch(*sets(*of_switch))
    assert named in gen(weir, *sets(*of_generator), code=2).stderr


def test_a_generator_that_is_refused_while_its_links_connect_does_not_crash(weir, switch):
    switch()
    # Without the wait for its links, about one in twenty died of SIGSEGV.
    for _ in range(40):
        gen(weir, *sets(NO_ECN), code=2)


def test_a_sweep_has_no_peak_queue_for_a_switch_that_it_cannot_see(weir, switch):
    switch()
    points = gen(weir, "--sweep", "jobs.incast.from=h1-h2,h1-h8").json["sweep"]["points"]
    assert [point["metrics"]["peak_queue_bytes"] for point in points] == [None, None]


def test_a_change_during_the_run_is_in_the_result(weir, switch):
    forwarder = switch()
    generator = weir.start("gen", DEMO, INCAST, *BOTH, *sets("jobs.incast.size=100GB"),
                           "--socket", "hosts", "--json", "-")
    forwarder.wait_for("a generator has joined")
    weir("ctl", "--socket", "control", "set", NO_ECN, code=0)
    # The generator hears its switch between two answers of its own.
    for _ in range(3):
        weir("ctl", "--socket", "hosts", "show", "pfc", "counters", code=0)
    assert generator.stop(3).json["switch"] == {
        "settings": {"classes.roce.ecn.enabled": False}, "faults": [], "seed": 1, "shut_ports": [],
        "changes": 1}


STREAM = 'pattern="stream"; from="h1"; to="h0"; rate="10G"; duration="200us"'
STREAMS = f'jobs={{lossless={{{STREAM}; class="roce"}}; lossy={{{STREAM}; class="cnp"}}}}'


def streams(weir):
    return weir("gen", DEMO, INCAST, *BOTH, *sets(STREAMS, "expect=[]"), "--json", "result.json",
                code=0)


def test_the_result_names_a_port_that_is_shut(weir, switch):
    switch()
    weir("ctl", "--socket", "control", "link", "down", "s0.p8", code=0)
    outcome = streams(weir)
    assert outcome.json["switch"]["shut_ports"] == ["s0.p8"]
    assert "Switch   s0.p8 is shut down\n" in outcome.stdout


def test_both_processes_count_the_lossless_frames_that_a_link_loses(weir, switch):
    forwarder = switch(*sets("switches.s0.ports.p1.impair.loss=20%"), "--json", "-")
    hosts = streams(weir).json
    totals = forwarder.stop(0).json["totals"]
    assert hosts["jobs"]["lossy"]["lost_frames"] > 0
    assert totals["lossless_drops"] == hosts["jobs"]["lossless"]["lost_frames"] > 0


def test_a_switch_counts_the_lossless_frames_that_it_held_for_a_killed_generator(weir, switch):
    forwarder = switch("--json", "-")
    generator = weir.start("gen", DEMO, INCAST, *BOTH, *sets("jobs.incast.size=100GB"))

    def so_far(key):
        status = weir("ctl", "--socket", "control", "show", "status", "--json", "-", code=0)
        return status.json["totals"][key]

    wait_until(lambda: so_far("pfc_tx_frames") > 0)
    generator.popen.kill()
    forwarder.wait_for("the generator has vanished")
    wait_until(lambda: so_far("drops") > 0)
    totals = forwarder.stop(0).json["totals"]
    assert totals["lossless_drops"] == totals["drops"]
