# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify tests every port, says which, and names the one that is at fault."""

import os

import pytest
from live_support import sets
from shipped import STAR, STAR_1G

# Each fault of a port, and the quickest test that finds it.
FAULTS = {
    "obey_pfc=false": "pfc-lossless-stops",
    "classes.roce.ecn.enabled=false": "ecn-before-pfc",
    "trust=pcp": "pfc-lossless-stops",
}
WHOLE_SUITE = os.environ.get("WEIR_TEST_WHOLE_SUITE") == "1"
# A small queue fills in few frames.
SMALL_QUEUES = "classes.roce.limit=64KB", 'classes.roce.ecn={kmin="8KB"; kmax="32KB"; pmax=0.5;}'


def port_names(count):
    return [f"p{n}" for n in range(count)]


def failed_ports(result):
    return {port for test in result["tests"].values() for port in test["failed_ports"]}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("port", port_names(16))
def test_a_fault_at_any_of_16_ports_fails_and_is_named(qualify, port, fault):
    """With WEIR_TEST_WHOLE_SUITE=1, each case runs every test, on the lab as it is shipped."""
    chosen = [] if WHOLE_SUITE else [FAULTS[fault], *sets(*SMALL_QUEUES)]
    result = qualify(STAR, *chosen, overrides=["fabric.hosts=16"],
                     faults=[f"switches.s0.ports.{port}.{fault}"], code=1).json
    assert failed_ports(result) == {port}
    assert result["tests"][FAULTS[fault]]["ports"] == port_names(16)
    assert any(text.startswith(f"{FAULTS[fault]}: {port}: ") for text in result["reasons"])


def test_every_test_covers_every_port_of_a_sound_switch(qualify):
    tests = qualify(STAR_1G, overrides=["fabric.hosts=5", "defaults.mode=router"],
                    code=0).json["tests"]
    assert len(tests) == 40
    for name, test in tests.items():
        assert (test["verdict"], test["ports"]) == ("pass", port_names(5)), name


def test_ports_beyond_those_of_one_trial_are_covered(qualify):
    result = qualify(STAR, "pfc-lossless-stops", overrides=["fabric.hosts=70"],
                     faults=["switches.s0.ports.p68.obey_pfc=false"], code=1).json
    assert result["tests"]["pfc-lossless-stops"]["ports"] == port_names(70)
    assert failed_ports(result) == {"p68"}


def test_cases_that_share_no_port_share_a_trial(qualify):
    result = qualify(STAR_1G, "pfc-lossless-stops", overrides=["fabric.hosts=16"], code=0).json
    assert result["tests"]["pfc-lossless-stops"]["trials"] == 2


def test_each_port_is_held_to_its_own_settings(qualify):
    own = "switches.s0.ports.p2.classes.roce.limit=300KB"
    test = qualify(STAR_1G, "pfc-thresholds", overrides=[own],
                   code=0).json["tests"]["pfc-thresholds"]
    xoff_bytes = {port: found["measured"]["xoff_bytes"] for port, found in test["by_port"].items()}
    assert xoff_bytes.pop("p2") == pytest.approx(300_000, abs=1536)
    assert min(xoff_bytes.values()) > 600_000


def test_two_faulty_ports_are_both_named(qualify):
    result = qualify(STAR_1G, "pfc", overrides=["fabric.hosts=8"],
                     faults=["switches.s0.ports.p2.obey_pfc=false",
                             "switches.s0.ports.p6.trust=pcp"],
                     code=1).json
    assert failed_ports(result) == {"p2", "p6"}


def test_too_few_ports_to_find_the_faulty_one_is_said(qualify):
    result = qualify(STAR_1G, "pfc-lossless-stops", overrides=["fabric.hosts=2"],
                     faults=["switches.s0.ports.p0.trust=pcp"], code=1).json
    assert "may be at a partner port" in result["tests"]["pfc-lossless-stops"]["notes"][0]


def test_a_port_that_the_lab_exempts_is_listed_and_is_not_required(qualify):
    result = qualify(STAR_1G, "ecn-before-pfc",
                     overrides=["switches.s0.ports.p1.classes.roce.ecn.enabled=false"],
                     options=["--require", "ecn-before-pfc"], code=0).json
    test = result["tests"]["ecn-before-pfc"]
    assert (test["ports"], test["skipped_ports"]) == (["p0", "p2", "p3"], ["p1"])
    assert test["notes"] == ["p1: not tested: the lab has ECN off at the port"]


def test_every_output_names_the_ports(weir, tmp_path):
    summary = weir("qualify", STAR_1G, "--sim", "pfc-lossless-stops", "qos-strict",
                   *sets("fabric.hosts=6", "hosts.h5.speed=10G"),
                   "--fault", "switches.s0.ports.p3.obey_pfc=false",
                   "--junit", "junit.xml", "--html", "page.html", code=1).stdout
    assert "Ports    p0-p5\n         qos-strict covered only p0-p4\n" in summary
    assert "pfc-lossless-stops: p3: 16 of 16 frames" in summary
    junit = (tmp_path / "junit.xml").read_text()
    assert "ports = p0-p5\nfailed_ports = p3\n" in junit
    assert "ports = p0-p4\nskipped_ports = p5\n" in junit
    page = (tmp_path / "page.html").read_text()
    assert "<p>Ports: p0-p5</p><p>Failed at: p3</p>" in page
    assert "<p>Ports: p0-p4</p><p>Not tested: p5</p>" in page
