# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify's QoS tests, against a modelled switch whose settings they are not told."""

import re

import pytest
from live_support import sets
from shipped import STAR_1G

MAP = [{3: 3, 26: 3, 10: 1, 48: 6}.get(dscp, 0) for dscp in range(64)]


def priorities(found):
    return [point["priority"] for point in found["map"]]


@pytest.mark.parametrize("lab", [(), ("classes.bulk.weight=100", "classes.storage.weight=1")])
def test_every_dscp_is_placed(qualify, lab):
    assert priorities(qualify(STAR_1G, "qos-dscp-map", overrides=lab, code=0).test) == MAP


@pytest.mark.parametrize("fault, dscp, priority", [
    ("classes.roce.dscp=26", 3, 0),
    ("classes.roce.dscp=[26,3,63]", 63, 3),
    ("classes.storage.dscp=[10,11]", 11, 1),
    ("classes.cnp.dscp=[48,46]", 46, 6),
])
def test_one_misplaced_dscp_is_named(qualify, fault, dscp, priority):
    found = qualify(STAR_1G, "qos-dscp-map", faults=[fault], code=1).test
    assert priorities(found) == MAP[:dscp] + [priority] + MAP[dscp + 1:]
    assert found["reasons"] == [
        f"p0-p3: DSCP {dscp} is in priority {priority}, and should be in {MAP[dscp]}"]


def test_the_field_that_is_trusted_is_the_one_that_counts(qualify):
    assert priorities(qualify(STAR_1G, "qos-dscp-map", overrides=["defaults.trust=pcp"],
                              code=0).test) == list(range(8))
    found = qualify(STAR_1G, "qos-dscp-map", overrides=["defaults.trust=pcp"],
                    faults=["defaults.trust=dscp"], code=1).test
    assert priorities(found) == [0] * 8
    qualify(STAR_1G, "qos-dscp-map", faults=["defaults.trust=pcp"], code=1).test


def test_two_ports_show_only_what_is_lossless(qualify):
    found = qualify(STAR_1G, "qos-dscp-map", overrides=["fabric.hosts=2"], code=0).test
    assert priorities(found) == [3 if priority == 3 else None for priority in MAP]
    assert "three ports" in found["notes"][0]


@pytest.mark.parametrize("fault, share", [
    ("classes.storage.weight=30", 30 / 40),
    ("classes.storage.weight=24", 24 / 34),
    ("classes.storage.weight=90", 90 / 100),
    ("classes.storage.strict=true", 1),
])
def test_shares_follow_the_weights(qualify, fault, share):
    found = qualify(STAR_1G, "qos-dwrr", faults=[fault], code=int(share != 30 / 40)).test
    assert found["measured"] == pytest.approx(
        {"p1_against_p0_share": share, "p3_against_p0_share": 20 / 30}, abs=0.005)


def test_a_strict_class_gets_what_it_offers(qualify):
    assert list(qualify(STAR_1G, "qos-strict",
                        code=0).test["measured"].values()) == pytest.approx([.95] * 3, .01)
    found = qualify(STAR_1G, "qos-strict", faults=["classes.cnp.strict=false"], code=1).test
    assert found["measured"]["p6_against_p0_share"] == pytest.approx(16 / 26, abs=0.005)


@pytest.mark.parametrize("test, fault", [("qos-strict", "classes.cnp.strict=false"),
                                         ("qos-dwrr", "classes.roce.weight=40")])
def test_a_slow_port_is_passed_over_as_a_sender(qualify, test, fault):
    lab = ["fabric.hosts=5", "hosts.h0.speed=250M"]
    assert len(qualify(STAR_1G, test, overrides=lab, code=0).test["ports"]) == 5
    assert len(qualify(STAR_1G, test, overrides=lab, faults=[fault],
                       code=1).test["failed_ports"]) == 5


def test_a_port_that_no_senders_can_congest_is_not_passed(weir):
    words = "qualify", STAR_1G, "--sim", "qos-dwrr", *sets("hosts.h2.speed=10G"), "--json", "-"
    found = weir(*words, code=0).json["tests"]["qos-dwrr"]
    assert found["skipped_ports"] == ["p2"] and "too slow" in found["notes"][0]
    found = weir(*words, "--require", "qos-dwrr", code=1).json["tests"]["qos-dwrr"]
    assert found["reasons"] == ["it is required, and could not test every port"]


def test_a_host_with_a_small_mtu_is_passed_over_as_a_partner(qualify):
    found = qualify(STAR_1G, "qos-mtu", overrides=["hosts.h3.mtu=1000"], code=0).test
    assert found["ports"] == ["p0", "p1", "p2"]


def test_one_byte_over_the_mtu_must_not_pass(qualify):
    assert qualify(STAR_1G, "qos-mtu", code=0).test["measured"] == {"mtu_bytes": 1500}
    assert "1501 bytes" in qualify(STAR_1G, "qos-mtu", faults=["defaults.mtu=1501"],
                                   code=1).test["reasons"][0]


def test_the_largest_mtu_is_measured_too(weir):
    refusal = weir("check", STAR_1G, *sets("defaults.mtu=100000"), code=2).stderr
    largest = int(re.search(r"to (\d+) B", refusal)[1])
    found = weir("qualify", STAR_1G, "--sim", "qos-mtu", *sets(f"defaults.mtu={largest}"),
                 "--json", "-", code=0).json["tests"]["qos-mtu"]
    assert found["measured"] == {"mtu_bytes": largest}
    weir("qualify", STAR_1G, "--sim", "qos-mtu", *sets(f"defaults.mtu={largest - 1}"),
         "--fault", f"defaults.mtu={largest}", code=1)


def test_an_mtu_that_the_tester_cannot_exceed_is_skipped(weir):
    words = "qualify", STAR_1G, "--sim", "qos", *sets("defaults.trust=pcp"), "--json", "-"
    found = weir(*words, code=0).json["tests"]["qos-mtu"]
    assert found["verdict"] == "skip" and "limited by the tester" in found["reasons"][0]
    weir(*words, "--require", "qos", code=1)
