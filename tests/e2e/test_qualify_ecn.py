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


def test_a_lossy_class_that_marks_is_said_to_be_untested(qualify):
    lab = ['classes.bulk.ecn={kmin="100KB"; kmax="400KB"; pmax=0.2;}']
    found = qualify(STAR, "ecn-before-pfc", overrides=[THREE_PORTS, *lab], code=0).test
    assert "priority 0 is not tested" in found["notes"][0]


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
