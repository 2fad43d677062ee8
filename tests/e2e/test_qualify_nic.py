# SPDX-License-Identifier: BSD-3-Clause
"""The NIC tests, with weir's own hosts in the place of NICs."""

import shlex

import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from live_support import sets
from namespaces import Namespace, veth
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

LAB = ROOT / "config/nic-tests.cfg"
NAMES = ["nic-middle-loss", "nic-bad-icrc", "nic-last-loss", "nic-ack-loss", "nic-nak-loss",
         "nic-timeout", "nic-cnp"]
TIMEOUTS = "timeout_s", "second_timeout_s", "third_timeout_s"
# At 100G: a full frame and a NAK on the wire, and a cable of 1 us both ways.
FRAME_S, NAK_S, CABLE_S = (4096 + 82) * 8 / 100e9, 86 * 8 / 100e9, 2e-6
SMALL = ("defaults.speed=50M", "defaults.mtu=1500", 'switches.s0.buffer={size="4MiB"; alpha=1}')


def test_the_figures_are_those_of_the_model(qualify):
    tests = qualify(LAB,
                    overrides=["nics_under_test.timeout=3ms", "nics_under_test.cnp_interval=20us"],
                    options=["--require", "all"], code=0).json["tests"]
    assert [(name, test["verdict"]) for name, test in tests.items()] == [
        (name, "pass") for name in NAMES]
    for name in NAMES[:2]:
        measured = tests[name]["measured"]
        assert measured["go_back_n"] is True
        assert measured["nak_delay_s"] == pytest.approx(CABLE_S + FRAME_S + NAK_S, rel=1e-3)
        # The sender finishes the frame that it has begun.
        assert 0 <= measured["resend_delay_s"] - (CABLE_S + FRAME_S + NAK_S) <= FRAME_S
    for name in NAMES[2:6]:
        assert tests[name]["measured"]["timeout_s"] == pytest.approx(3e-3, abs=5e-6)
    timeout = tests["nic-timeout"]["measured"]
    assert [timeout[key] for key in TIMEOUTS] == [pytest.approx(3e-3, abs=5e-6)] * 3
    assert timeout["recovery_s"] == pytest.approx(9e-3, rel=0.01)
    assert tests["nic-cnp"]["measured"]["cnp_interval_s"] == pytest.approx(20e-6)


def test_selective_recovery_is_told_from_go_back_n(qualify):
    tests = qualify(LAB,
                    overrides=["nics_under_test.recovery=selective", "defaults.ip_version=6",
                               "defaults.vlan=7"], code=0).json["tests"]
    measured = tests["nic-middle-loss"]["measured"]
    assert (measured["go_back_n"], measured["retransmitted_frames"]) == (False, 1)
    assert tests["nic-nak-loss"]["measured"]["timeout_s"] is None
    assert "repeated its NAK" in tests["nic-nak-loss"]["notes"][0]


@pytest.mark.parametrize("name, setting, fault, reason", [
    ("nic-middle-loss", None, "nics_under_test.recovery=selective",
     "selective, and should be go-back-N"),
    ("nic-middle-loss", "nics_under_test.recovery=selective", "nics_under_test.recovery=any",
     "should be selective"),
    ("nic-bad-icrc", None, "defaults.verify_icrc=off", "whose ICRC was wrong"),
    ("nic-last-loss", None, "nics_under_test.retries=0", "never sent the lost frame again"),
    ("nic-ack-loss", None, "nics_under_test.retries=0",
     "never sent the unacknowledged frames again"),
    ("nic-nak-loss", None, "nics_under_test.retries=0", "never sent the lost frame again"),
    ("nic-timeout", None, "nics_under_test.retries=1", "gave up after 2 of 3 timeouts"),
    ("nic-timeout", "nics_under_test.timeout=67ms", "nics_under_test.timeout=50ms",
     "timed out after 50 ms"),
    ("nic-timeout", "nics_under_test.timeout=67ms", "nics_under_test.timeout=300ms",
     "should time out after 67 ms to 268 ms"),
    ("nic-cnp", None, "nics_under_test.cnp_interval=50us",
     "every 50 us, and should come every 4 us"),
    ("nic-cnp", None, "nics_under_test.cnp_interval=0", "and should come every 4 us"),
    ("nic-cnp", None, "nics_under_test.cnp_interval=1s", "one should come every 4 us"),
    ("nic-cnp", None, "nics_under_test.congestion=none", "no CNP"),
])
def test_a_fault_fails_its_test(qualify, name, setting, fault, reason):
    test = qualify(LAB, name, overrides=[setting] if setting else [], faults=[fault], code=1).test
    assert test["verdict"] == "fail" and reason in test["reasons"][0]


def test_a_failure_keeps_what_both_nics_sent(qualify, tmp_path):
    test = qualify(LAB, "nic-nak-loss", faults=["nics_under_test.retries=0"], code=1).test
    frames = [frame[BTH] for frame in rdpcap(str(tmp_path / test["capture"]))]
    assert (frames[0].dqpn, frames[0].psn) == (test["target"]["qpn"], test["target"]["psn"])
    assert [frame.psn for frame in frames if frame.opcode == 0x11] == [frames[0].psn]


@pytest.mark.parametrize("settings, why", [
    (["nics_under_test.congestion=none"], "no CNP"),
    (["nics_under_test.cnp_interval=100ns"], "too sparse"),
])
def test_pacing_that_the_wire_cannot_show_is_skipped(qualify, settings, why):
    test = qualify(LAB, overrides=settings, code=0).json["tests"]["nic-cnp"]
    assert (test["verdict"], test["measured"]["cnp_interval_s"]) == ("skip", None)
    assert why in test["reasons"][0]


def test_a_wire_that_loses_frames_itself_blames_no_nic(qualify):
    test = qualify(LAB, "nic-middle-loss", faults=["switches.s0.impair.loss=0.1"], code=3).test
    assert test["trials"] == 6 and "impair_loss" in test["reasons"][0]


def test_a_lab_has_either_its_switch_or_its_nics_tested(qualify):
    tests = qualify(LAB, "nic-cnp", "roce-allreduce", code=0).json["tests"]
    assert "it tests a switch" in tests["roce-allreduce"]["reasons"][0]
    tests = qualify(ROOT / "config/star.cfg", "nic", code=1).json["tests"]
    assert {test["reasons"][0] for test in tests.values()} == {
        "it tests NICs, and the lab has no `nics_under_test`"}


@pytest.mark.parametrize("lab, args, message", [
    (LAB, sets("switches.s0.mode=bridge"), 'mode = "wire" and two ports'),
    (LAB, sets('exact.a={port="h0"; frame=1; action="drop";}'), "take out `exact`"),
    (LAB, sets("switches.s0.ports.east.device=none"), "s0.east needs the device"),
    (LAB, ["--sim", "--traffic", "true"], "--traffic is for real NICs"),
    (ROOT / "config/star.cfg", ["--traffic", "true"], "has no `nics_under_test`"),
    (ROOT / "config/wire.cfg", ["--sim", "--set", "nics_under_test.retries=1"],
     "a host at each end"),
])
def test_a_bad_set_up_is_refused(weir, lab, args, message):
    assert message in weir("qualify", lab, *args, code=2).stderr


def test_live_on_weirs_own_hosts(weir):
    tests = weir("qualify", LAB, "--with-switch", "--json", "-", "nic-middle-loss", "nic-ack-loss",
                 *sets(*SMALL, "switches.s0.ports.west.device=none",
                       "switches.s0.ports.east.device=none",
                       "nics_under_test.timeout=300ms"), code=0).json["tests"]
    assert tests["nic-middle-loss"]["measured"]["go_back_n"] is True


@pytest.fixture
def outside(weir):
    """Starts qualify between two veth pairs, at whose far ends are h0 and h1."""
    namespace = Namespace()
    veth(namespace, "weir-west", namespace, "h0")
    veth(namespace, "weir-east", namespace, "h1")
    yield lambda *args: weir.start("qualify", LAB, "--json", "-", *sets(*SMALL), *args,
                                   prefix=namespace.prefix)
    namespace.close()


def test_traffic_from_a_command_in_either_direction_on_several_qps(outside, tmp_path):
    (tmp_path / "profile.cfg").write_text("""format = 1;
        transport = { timeout = "300ms"; window = 32; congestion = "dcqcn";
                      dcqcn = { cnp_interval = "10ms"; }; };
        jobs = { a = { pattern = "incast"; from = "h1"; to = "h0"; verb = "send"; qps = 2;
                       size = "1GiB"; message = "8KiB"; }; };""")
    command = shlex.join(map(str, [
        "exec", BINARY, "gen", LAB, "profile.cfg", "--quiet", "--duration", f"{PATIENCE_S}s",
        *sets(*SMALL, "hosts.h0.device=iface:h0", "hosts.h1.device=iface:h1")]))
    tests = outside("--traffic", command, "nic-middle-loss", "nic-last-loss", "nic-cnp",
                    *sets("nics_under_test.cnp_interval=any",
                          f"nics_under_test.patience={PATIENCE_S}s")).wait(code=0).json["tests"]
    assert [test["target"]["port"] for test in tests.values()] == ["east"] * 3
    assert tests["nic-middle-loss"]["measured"]["go_back_n"] is True
    assert tests["nic-last-loss"]["measured"]["recovery_s"] > 0.25
    assert tests["nic-cnp"]["measured"]["cnp_frames"] > 0


@pytest.mark.parametrize("args, message", [
    (sets("nics_under_test.patience=50ms"), "no RoCE traffic crossed s0 in 50 ms"),
    (["--traffic", "exit 7"], "--traffic: the command exited with status 7"),
])
def test_without_traffic_nothing_passes(outside, args, message):
    outcome = outside(*args).wait(code=2)
    assert message in outcome.stderr and outcome.json["verdict"] == "invalid"


def test_an_interrupted_wait_is_invalid(outside):
    process = outside()
    process.wait_for("^forwarding")
    assert "interrupted" in process.stop(code=3).json["reasons"][0]
