# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify's ECN tests, against a modelled switch whose settings they are not told."""

import os
import random

import pytest
from live_support import sets
from shipped import STAR

SEEDS = int(os.environ.get("WEIR_TEST_SEEDS", "3"))
THREE_PORTS = "fabric.hosts=3"
ECN = "classes.roce.ecn"


def curve(kmin, kmax, pmax):
    return f"{ECN}.kmin={kmin}", f"{ECN}.kmax={kmax}", f"{ECN}.pmax={pmax}"


def test_the_points_follow_the_curve(qualify):
    found = qualify(STAR, "ecn-curve", overrides=[THREE_PORTS, *curve(400_000, 1_600_000, 0.2)],
                    code=0).test
    assert found["marks_at"] == "dequeue"
    for key, truth in found["expected"].items():
        assert abs(found["measured"][key] - truth) <= found["error_bounds"][key] <= 0.06 * truth
    assert len(found["curve"]) > 40
    for point in found["curve"]:
        depth = point["depth_bytes"]
        truth = 1 if depth > 1_600_000 else 0.2 * max(depth - 400_000, 0) / 1_200_000
        spread = (truth * (1 - truth) / point["frames"]) ** 0.5
        assert abs(point["probability"] - truth) <= 5 * spread + 0.002


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_hidden_curve_is_recovered(qualify, record_property, seed):
    """Set WEIR_TEST_SEEDS=20 for more."""
    rng = random.Random(seed)
    alpha = 2 ** rng.uniform(-4, 0)
    # Of the 32 MiB, a little over 29 MB is shared.
    xoff = 29e6 * alpha / (1 + alpha)
    kmin = round(50e3 * (0.4 * xoff / 50e3) ** rng.random())
    kmax = round(rng.uniform(2 * kmin, 0.8 * xoff))
    pmax = round(0.05 * 20 ** rng.random(), 4)
    found = qualify(STAR, "ecn-curve", overrides=[THREE_PORTS],
                    faults=[f"defaults.buffer.alpha={alpha:.5f}", *curve(kmin, kmax, pmax)],
                    options=("--seed", seed + 1)).test
    for key, truth, share in [("kmin_bytes", kmin, .05), ("kmax_bytes", kmax, .05),
                              ("pmax", pmax, .1)]:
        record_property(key, abs(found["measured"][key] / truth - 1))
        assert found["measured"][key] == pytest.approx(truth, rel=share)
        assert abs(found["measured"][key] - truth) <= 1.5 * found["error_bounds"][key]


@pytest.mark.parametrize("fault, reason", [
    (f"{ECN}.kmin=300KB", "Kmin is"),
    (f"{ECN}.kmax=1800KB", "Kmax is"),
    (f"{ECN}.pmax=0.25", "Pmax is"),
    (f"{ECN}.pmax=0", "Kmin is"),
    (f"{ECN}.kmax=10MB", "left unmarked"),
    (f"{ECN}.enabled=false", "no ECN-capable frame was marked"),
    ("defaults.obey_pfc=false", "while it was pausing them"),
])
def test_a_wrong_curve_fails(qualify, fault, reason):
    lab = *curve("400KB", "1600KB", 0.2), "defaults.buffer.size=8MiB", "defaults.buffer.alpha=1"
    assert reason in " ".join(qualify(STAR, "ecn-curve", overrides=[THREE_PORTS, *lab],
                                      faults=[fault], code=1).test["reasons"])


def test_a_curve_with_too_few_marks_to_fit_is_no_pass(qualify):
    lab = *curve("80KB", "320KB", "0.001%"), f"switches.s0.ports.p1.{ECN}.enabled=false"
    found = qualify(STAR, "ecn-curve", overrides=["fabric.hosts=2", *lab],
                    faults=[f"{ECN}.pmax=0.003%"]).test
    assert found["verdict"] == "skip" and "too few frames were marked" in found["reasons"][0]


BULK = "classes.bulk.ecn"
LOSSY = THREE_PORTS, BULK + '={kmin="100KB"; kmax="400KB"; pmax=0.2;}', f"{ECN}.enabled=false"
PORT = "switches.s0.ports"


@pytest.mark.parametrize("settings", [
    [],
    [f"{BULK}.pmax=0.02"],
    [f"{PORT}.p1.delay=20us", "hosts.h2.latency=3us", "defaults.cut_through=true"],
    ["hosts.h1.vlan=7", f"{PORT}.p0.vlan=7", f"{PORT}.p2.vlan=7"],
    ["fabric.hosts=7", "defaults.speed=25G", "hosts.h0.speed=100G"],
])
def test_the_curve_of_a_lossy_class_is_found_by_overload(qualify, settings):
    found = qualify(STAR, "ecn-curve", overrides=[*LOSSY, *settings], code=0).test
    assert found["skipped_ports"] == [] and found["marks_at"] == "dequeue"
    for port in found["by_port"].values():
        for key, truth in port["expected"].items():
            assert abs(port["measured"][key] - truth) <= port["error_bounds"][key] <= 0.06 * truth


@pytest.mark.parametrize("fault, reason", [
    ("kmin=80KB", "Kmin is"),
    ("kmax=440KB", "Kmax is"),
    ("pmax=0.25", "Pmax is"),
    ("enabled=false", "no ECN-capable frame was marked"),
])
def test_a_wrong_curve_of_a_lossy_class_fails_its_port(qualify, fault, reason):
    found = qualify(STAR, "ecn-curve", overrides=LOSSY, faults=[f"{PORT}.p2.{BULK}.{fault}"],
                    code=1).test
    assert found["failed_ports"] == ["p2"] and reason in found["reasons"][0]


def test_the_lossless_class_still_gives_the_test_its_figures(qualify):
    lab = *LOSSY[:2], *curve("50KB", "200KB", 0.5)
    found = qualify(STAR, "ecn-curve", overrides=lab, code=0).test
    assert found["expected"]["kmax_bytes"] == 200e3
    assert found["priorities"]["0"]["measured"]["kmax_bytes"] == pytest.approx(400e3, rel=0.01)


@pytest.mark.parametrize("setting", ["classes.roce.lossless=false", "obey_pfc=false"])
def test_a_port_that_no_pause_holds_is_overloaded(qualify, setting):
    lab = THREE_PORTS, *curve("50KB", "200KB", 0.5), f"{PORT}.p1.{setting}"
    assert qualify(STAR, "ecn-curve", overrides=lab, code=0).test["ports"] == ["p0", "p1", "p2"]
    found = qualify(STAR, "ecn-curve", overrides=lab, faults=[f"{PORT}.p1.{ECN}.kmax=250KB"],
                    code=1).test
    assert found["failed_ports"] == ["p1"]


def test_a_lossy_queue_that_ends_below_kmax_is_judged_as_far_as_it_goes(qualify):
    lab = *LOSSY, "classes.bulk.limit=300KB"
    assert qualify(STAR, "ecn-curve", overrides=lab, code=0).test["measured"]["kmax_bytes"] is None
    found = qualify(STAR, "ecn-curve", overrides=lab, faults=[f"{BULK}.pmax=0.3"], code=1).test
    assert "deepest queue" in found["reasons"][0]


def test_wred_may_drop_what_a_lossy_class_cannot_mark(qualify):
    measured = qualify(STAR, "ecn-not-capable", overrides=LOSSY, code=0).test["measured"]
    assert measured["lost_frames"] > 0 and measured["ecn_marked_frames"] == 0


@pytest.mark.parametrize("ports, faults, reason", [
    (2, [], "too few or too slow to overload"),
    (3, ["defaults.impair.jitter=5us"], "its depth is not known"),
])
def test_a_lossy_queue_of_unknown_depth_is_skipped(qualify, ports, faults, reason):
    found = qualify(STAR, "ecn-curve", overrides=[*LOSSY, f"fabric.hosts={ports}"],
                    faults=faults).test
    assert found["verdict"] == "skip" and reason in found["reasons"][0]


def test_a_step_has_no_pmax(qualify):
    found = qualify(STAR, "ecn-curve", overrides=[THREE_PORTS, *curve(500_000, 500_000, 1)],
                    code=0).test
    assert found["measured"]["kmin_bytes"] == pytest.approx(500_000, abs=512)
    assert found["measured"]["pmax"] is None and "one step" in found["notes"][0]


def test_more_senders_fill_a_queue_that_one_cannot(qualify):
    found = qualify(STAR, "ecn-curve", overrides=["fabric.hosts=9"],
                    faults=["classes.roce.limit=300KB"], code=0).test
    assert found["measured"]["kmax_bytes"] == pytest.approx(found["expected"]["kmax_bytes"], 0.01)


def test_a_kmax_beyond_pfc_is_null(qualify):
    lab = *curve("200KB", "1600KB", 0.5), "classes.roce.limit=256KB"
    found = qualify(STAR, "ecn-curve", overrides=[THREE_PORTS, *lab], code=0).test
    assert found["measured"]["kmax_bytes"] is None and "cannot be seen" in found["notes"][0]
    found = qualify(STAR, "ecn-curve", overrides=[THREE_PORTS, *lab], faults=[f"{ECN}.pmax=0.25"],
                    code=1).test
    assert "deepest queue" in found["reasons"][0]


def test_frames_that_are_not_capable_are_sent_where_others_are_marked(qualify):
    measured = qualify(STAR, "ecn-not-capable", overrides=[THREE_PORTS], faults=[f"{ECN}.kmax=3MB"],
                       code=0).test["measured"]
    assert measured["depth_bytes"] > 3e6 and measured["ecn_marked_frames"] == 0
    assert "no ECN-capable" in qualify(STAR, "ecn-not-capable", overrides=[THREE_PORTS],
                                       faults=[f"{ECN}.enabled=false"], code=1).test["reasons"][0]


def test_marking_must_start_before_pfc(qualify):
    lab = curve("400KB", "1600KB", 0.2)
    measured = qualify(STAR, "ecn-before-pfc", overrides=[THREE_PORTS, *lab],
                       faults=["classes.roce.limit=500KB"], code=0).test["measured"]
    assert 400e3 < measured["first_mark_bytes"] < 460e3
    # What is on the two cables by then has been sent, too.
    assert 1e6 < measured["first_pause_bytes"] < 1.08e6
    found = qualify(STAR, "ecn-before-pfc", overrides=[THREE_PORTS, *lab],
                    faults=["classes.roce.limit=150KB"], code=1).test
    assert "a sender was paused" in found["reasons"][0]


def test_the_report_plots_the_curve_of_each_priority(weir, tmp_path):
    second = ('classes.b={priority=4; dscp=4; lossless=true;'
              ' ecn={kmin="20KB"; kmax="80KB"; pmax=0.5;};}')
    weir("qualify", STAR, "--sim", "ecn-curve", *sets(second, "fabric.hosts=2"), "--html",
         "ecn.html", code=0)
    plots = (tmp_path / "ecn.html").read_text().split("<h2>Tests")[0]
    assert "priority 3" in plots and "priority 4" in plots
