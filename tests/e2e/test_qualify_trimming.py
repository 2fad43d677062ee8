# SPDX-License-Identifier: BSD-3-Clause
"""The trimming tests of weir qualify: what they measure, and that each fault fails its own test."""

import pytest
from conftest import sets
from liveness_support import tshark_fields
from shipped import STAR_1G

LAB = """
fabric = { topology = "star"; hosts = 3; };
defaults = { speed = "1G"; mtu = 1500; buffer = { size = "2MiB"; }; };
classes = {
  data    = { priority = 1; dscp = 8; limit = "150KB"; trim = { size = 128; class = "trimmed"; };
              ecn = { kmin = "30KB"; kmax = "130KB"; pmax = 1; }; };
  other   = { priority = 2; dscp = 16; weight = 5; };
  trimmed = { priority = 5; dscp = 40; weight = 5; };
  control = { priority = 6; dscp = 46; strict = true; };
};
"""
MEASURING = ["threshold", "size", "dscp", "queue", "share"]
SOUND = {"threshold_bytes": pytest.approx(150e3, rel=0.02), "lost_frames": 0, "trimmed_bytes": 128,
         "malformed_frames": 0, "dscp": 40, "ecn_marked_frames": 0, "priority": 5,
         "trimmed_share": pytest.approx(5 / 21, abs=0.005)}


def verdicts(result):
    return {name.removeprefix("trimming-"): test["verdict"]
            for name, test in result["tests"].items()}


def figures(result):
    return {key: value for name in MEASURING
            for key, value in result["tests"][f"trimming-{name}"]["measured"].items()}


@pytest.mark.parametrize("overrides, more", [
    ((), {}),
    (("defaults.ip_version=6", "defaults.vlan=100", "defaults.trunk=[100]"), {"pcp": 5}),
    (('defaults.mode="router"', "classes.data.trim.last_hop_dscp=41"), {"dscp": 41}),
    (('classes.data.trim.class="control"',), {"dscp": 46, "priority": 6, "trimmed_share": 1}),
    (("classes.data.limit=0",), {"threshold_bytes": pytest.approx(2 ** 21 / 9, rel=0.03)}),
], ids=["bridge", "ipv6 tagged", "last hop", "strict", "dynamic threshold"])
def test_a_sound_switch_passes(qualify, overrides, more):
    result = qualify(LAB, "trimming", "--require", "trimming", overrides=overrides, code=0).json
    assert verdicts(result) == dict.fromkeys([*MEASURING, "counters"], "pass")
    assert figures(result) == SOUND | more


@pytest.mark.parametrize("fault, test, key, value", [
    ("classes.data.limit=100KB", "threshold", "threshold_bytes", 100e3),
    ("classes.data.limit=900KB", "threshold", "threshold_bytes", 900e3),
    ("classes.data.trim.size=256", "size", "trimmed_bytes", 256),
    ("classes.data.trim.size=64", "size", "trimmed_bytes", 64),
    ("classes.data.trim.dscp=44", "dscp", "dscp", 44),
    ('classes.data.trim={ class = "other"; dscp = 40; }', "queue", "priority", 2),
    ("classes.trimmed.weight=8", "share", "trimmed_share", 8 / 24),
    ("classes.trimmed.weight=3", "share", "trimmed_share", 3 / 19),
    ("classes.trimmed.strict=true", "share", "trimmed_share", 1),
])
def test_a_fault_fails_its_own_test_which_measures_it(qualify, fault, test, key, value):
    result = qualify(LAB, *(f"trimming-{name}" for name in MEASURING), faults=[fault], code=1).json
    assert verdicts(result) == dict.fromkeys(MEASURING, "pass") | {test: "fail"}
    assert figures(result)[key] == pytest.approx(value, rel=0.02)


def test_trimmed_frames_that_are_dropped_fail_the_threshold(qualify):
    test = qualify(LAB, "trimming-threshold", overrides=["classes.trimmed.weight=1"],
                   faults=["classes.trimmed.limit=1KB"], code=1).test
    assert test["measured"]["lost_frames"] > 0 and "did not arrive trimmed" in test["reasons"][0]


def test_a_port_that_drops_is_named(qualify):
    test = qualify(LAB, "trimming-size", code=1,
                   faults=["switches.s0.ports.p1.classes.data.trim.enabled=false"]).test
    assert test["failed_ports"] == ["p1"] and "none arrived trimmed" in test["reasons"][0]


def test_tshark_reads_the_size_that_failed(qualify, tmp_path):
    test = qualify(LAB, "trimming-size", faults=["classes.data.trim.size=100"], code=1).test
    trimmed = tshark_fields(tmp_path / test["capture"], "ip.dsfield.dscp == 40", "frame.len",
                            "ip.len", "udp.length")
    assert {tuple(frame) for frame in trimmed} == {("100", "86", "1480")}


def test_ecn_is_measured_below_the_depth_that_trims(qualify):
    assert qualify(LAB, "ecn-curve", code=0).test["measured"]["kmax_bytes"] == \
        pytest.approx(130e3, rel=0.05)


def test_a_lab_without_trimming_skips_them(qualify):
    result = qualify(STAR_1G, "trimming", code=1).json
    assert {tuple(test["reasons"]) for test in result["tests"].values()} == \
        {("the lab has no class that trims",)}


def test_live_finds_the_one_fault(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text("format = 1;" + LAB)
    result = weir("qualify", "lab.cfg", "--with-switch", "--slowdown", 2, "trimming", "--json", "-",
                  *sets('defaults.speed="10G"'), "--fault=classes.data.trim.size=200").json
    assert verdicts(result) == \
        dict.fromkeys(MEASURING, "pass") | {"size": "fail", "counters": "skip"}
    assert figures(result) == SOUND | {"trimmed_bytes": 200}
