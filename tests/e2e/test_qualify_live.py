# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify against a separate weir switch: a stall is never the device's failure."""

import signal
import time

import pytest
from conftest import PATIENCE_S, ROOT

pytestmark = pytest.mark.alone

LAB = ROOT / "config/qualify-1g.cfg"
STOP_S = 0.1
# What watchdog-timers takes for two ports when no trial is spoiled.
TIMER_TRIALS = 10


@pytest.fixture
def link(tmp_path_factory):
    """What both processes are given. Each port is tested, in real time, so there are two."""
    return ["--link-socket", tmp_path_factory.mktemp("link") / "socket", "--set=fabric.hosts=2"]


def start_pair(weir, link, *tests, differences=()):
    switch = weir.start("switch", LAB, *link, *(f"--set={text}" for text in differences))
    switch.wait_for("forwarding")
    return switch, weir.start("qualify", LAB, *link, *tests, "--json", "-")


def stall(process):
    process.popen.send_signal(signal.SIGSTOP)
    time.sleep(STOP_S)
    process.popen.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("victim", ["tester", "switch"])
def test_a_stop_in_mid_storm_is_never_a_failure(weir, link, victim):
    switch, tester = start_pair(weir, link, "pfc-not-forwarded", "watchdog-timers")
    tester.wait_for("pfc-not-forwarded: ")
    # Several stops, at uneven times, so that some fall in a storm however the trials lie.
    for gap_s in (0.02, 0.23, 0.31, 0.17):
        time.sleep(gap_s)
        stall(tester if victim == "tester" else switch)
    outcome = tester.wait()
    test = outcome.json["tests"]["watchdog-timers"]

    assert outcome.code in (0, 3), test["reasons"]
    assert test["trials"] > TIMER_TRIALS
    if test["verdict"] == "pass":
        for key in ("detect_s", "restore_s"):
            assert abs(test["measured"][key] - 0.0525) <= 0.0025 + test["error_bounds"][key]


def test_a_tester_that_keeps_stopping_is_invalid(weir, link):
    _, tester = start_pair(weir, link, "pfc-not-forwarded", "watchdog-short-storms")
    tester.wait_for("pfc-not-forwarded: ")
    deadline = time.monotonic() + PATIENCE_S
    while tester.popen.poll() is None and time.monotonic() < deadline:
        stall(tester)
        time.sleep(0.03)
    test = tester.wait(code=3).json["tests"]["watchdog-short-storms"]
    assert test["verdict"] == "invalid"
    assert "the tester" in test["reasons"][0]


def test_a_switch_with_another_lab_does_not_pass(weir, link):
    _, tester = start_pair(weir, link, "pfc-lossless-stops", "pfc-thresholds", "watchdog-action",
                           differences=["defaults.buffer.alpha=1/4",
                                        "defaults.watchdog.action=forward"])
    tests = tester.wait().json["tests"]
    # A busy machine may make any of them invalid.
    assert tests["pfc-lossless-stops"]["verdict"] in ("pass", "invalid")
    assert tests["watchdog-action"]["verdict"] in ("fail", "invalid")
    assert tests["pfc-thresholds"]["verdict"] in ("fail", "invalid")
    if tests["pfc-thresholds"]["verdict"] == "fail":
        assert tests["pfc-thresholds"]["measured"]["xoff_bytes"] == pytest.approx(412_000, rel=0.05)


@pytest.mark.parametrize("slowdown", [1, 2])
def test_a_switch_that_is_slower_than_its_lab_does_not_pass(weir, slowdown):
    test = weir("qualify", LAB, "--with-switch", "rfc2544-latency", "--set=fabric.hosts=2",
                "--slowdown", slowdown, "--fault", "switches.s0.latency=5us",
                "--json", "-").json["tests"]["rfc2544-latency"]
    # Only on the wall clock can a busy machine make it invalid.
    assert test["verdict"] == "fail" or (test["verdict"], slowdown) == ("invalid", 1)


@pytest.mark.parametrize("latency, verdict", [("400us", "skip"), ("100us", "fail")])
def test_a_latency_under_load_that_a_stall_could_explain_is_no_pass(weir, latency, verdict):
    """A queue grows behind a slow port. Only a short `latency` lets idle frames show the fault."""
    test = weir("qualify", LAB, "--with-switch", "rfc2544-latency", "--set=fabric.hosts=2",
                "--slowdown", 10, "--set", f"switches.s0.latency={latency}",
                "--fault", 'switches.s0.ports.p0.impair={rate="880M"}',
                "--json", "-").json["tests"]["rfc2544-latency"]
    slow, sound = test["by_port"]["p0"], test["by_port"]["p1"]
    assert (slow["verdict"], sound["verdict"]) == (verdict, "pass")
    assert ("may be the tester's own" in slow["reasons"][0]) == (verdict == "skip")
