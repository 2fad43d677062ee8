# SPDX-License-Identifier: BSD-3-Clause
"""weir probe on NICs whose faults are known, and what qualify does about such NICs."""

import re
import xml.etree.ElementTree

import manual
import pytest
from conftest import ROOT
from live_support import sets
from nic_support import TRANSPARENT, looped, star, with_nics  # noqa: F401

PAUSES = "sends_pfc", "makes_pfc", "receives_pfc", "obeys_pfc", "others_flow"


@pytest.fixture
def probe(weir, with_nics):  # noqa: F811
    def run(lab, *options, code):
        return weir("probe", lab, "--duration", "10ms", "--json", "probe.json", *options,
                    *with_nics, code=code)

    return run


def pauses_of(port):
    return tuple(port[key] for key in PAUSES)


def runnable(result):
    return {name for name, test in result["probe"]["qualify"].items() if test["runs"]}


def test_a_nic_that_obeys_swallows_and_refuses_pauses_is_reported_as_just_that(probe, tmp_path):
    outcome = probe(looped(tmp_path, "timestamps=1", ""), "--junit", "probe.xml",
                    "--html", "probe.html", *sets("hosts.h1.nic.queues=2"), code=0)
    found = outcome.json["probe"]
    for name, peer in ("h0", "h1"), ("h1", "h0"):
        port = found["ports"][name]
        assert pauses_of(port) == (False, True, False, True, True)
        assert (port["peer"], port["driver"], port["udp_4791"]) == (peer, "net_testnic", True)
        assert (port["longest_frame_bytes"], port["timestamps"]) == (1514, name == "h0")
        assert 0 < port["held_long_bps"] < 1.1e9 and 0 < port["held_short_bps"] < 1.1e9
    assert found["longest_poll_gap_s"] > 0
    assert {"roce-incast", "rfc2544-latency"} <= runnable(outcome.json)
    assert not any(re.match("pfc|watchdog|ecn", name) for name in runnable(outcome.json))
    assert re.search(r"^h0 +hardware +no +yes +no +yes +yes +yes +-$", outcome.stdout, re.M)
    assert xml.etree.ElementTree.parse(tmp_path / "probe.xml").find("testsuite") is not None
    rows = [["".join(cell.itertext()) for cell in row]
            for row in xml.etree.ElementTree.parse(tmp_path / "probe.html").iter("tr")]
    assert ["h0", "hardware", "no", "yes", "no", "yes", "yes", "yes", "not observed"] in rows

    named = manual.names("docs/reference/nic-ports.md")
    assert {*found, *found["ports"]["h0"], *found["qualify"]["roce-incast"]} <= named


def test_software_pfc_is_tried_in_each_direction(probe, tmp_path):
    lab = looped(tmp_path, TRANSPARENT, TRANSPARENT, "sends_pfc=1", "", pfc="software")
    result = probe(lab, code=1).json
    ports = result["probe"]["ports"]
    assert pauses_of(ports["h0"]) == pauses_of(ports["h1"]) == (True, None, True, True, True)
    assert pauses_of(ports["h2"]) == (True, None, None, None, None)
    assert pauses_of(ports["h3"]) == (False, None, False, False, None)
    assert 'h3 does not obey pauses; try pfc = "hardware"' in result["reasons"]
    assert any("h0 in the lab: nic = { sends_pfc = true; receives_pfc = true; }" in note
               for note in result["probe"]["notes"])
    assert "roce-incast" not in runnable(result)


def test_each_fault_of_a_bench_is_named(probe, tmp_path):
    lab = looped(tmp_path, "takes_roce=1,one_class=1", "longest=1517,obeys_pfc=0", "")
    result = probe(lab, *sets("defaults.mtu=1600"), code=1).json
    assert len(result["reasons"]) == 5
    for reason, words in zip(result["reasons"], [
            "UDP port 4791 do not reach h0", "stops others too on h0",
            "h1 receives frames of up to 1517 bytes", "h1 does not obey", "h2 has no cable"]):
        assert words in reason
    assert runnable(result) == set()


def test_probe_needs_devices(weir):
    assert "needs two ports with a device" in weir("probe", ROOT / "config/star.cfg", code=2).stderr


def test_qualify_skips_what_the_nics_hide_and_counts_pauses_by_them(
        weir, tmp_path, with_nics):  # noqa: F811
    result = weir("qualify", star(tmp_path, 3), "pfc", "watchdog", "roce-incast", "--with-switch",
                  "--json", "-", *with_nics).json
    incast = result["tests"].pop("roce-incast")
    assert incast["verdict"] != "fail"
    assert incast["verdict"] == "invalid" or incast["measured"]["pfc_frames"] > 0
    for test in result["tests"].values():
        assert test["verdict"] == "skip"
        assert "h0 leaves pause frames to its NIC" in test["reasons"][0]


@pytest.mark.parametrize("traits, claims, skipped", [
    ("", [], {"pfc-lossless-stops", "pfc-not-forwarded", "roce-allreduce"}),
    ("sends_pfc=1", ["defaults.nic.sends_pfc=true"], {"pfc-not-forwarded", "roce-allreduce"}),
])
def test_qualify_takes_a_nic_for_what_the_lab_says(
        weir, tmp_path, with_nics, traits, claims, skipped):  # noqa: F811
    tests = weir("qualify", star(tmp_path, 2, host=("software", traits)), "pfc-lossless-stops",
                 "pfc-not-forwarded", "roce-allreduce", "--with-switch", *sets(*claims),
                 "--json", "-", *with_nics).json["tests"]
    assert {name for name, test in tests.items() if test["verdict"] == "skip"} == skipped
    assert not any(test["verdict"] == "fail" for test in tests.values())


@pytest.mark.rig
def test_qualify_blames_no_switch_for_a_tester_that_obeys_pauses_in_software(
        weir, tmp_path, with_nics):  # noqa: F811
    lab = star(tmp_path, 3, host=("software", TRANSPARENT))
    test = weir("qualify", lab, "roce-incast", "--with-switch",
                *sets("defaults.nic.receives_pfc=true", "classes.roce.limit=20KB",
                      "defaults.buffer.size=512KiB"),
                "--fault", 'defaults.impair={loss="1%"}', "--json", "-", *with_nics,
                code=3).json["tests"]["roce-incast"]
    assert 'give its NICs pfc = "hardware"' in test["reasons"][0]


def test_qualify_does_not_start_on_a_nic_that_keeps_roce(weir, tmp_path, with_nics):  # noqa: F811
    lab = star(tmp_path, 2, host=("hardware", "takes_roce=1"))
    assert "UDP port 4791" in weir("qualify", lab, "--with-switch", *with_nics, code=2).stderr
