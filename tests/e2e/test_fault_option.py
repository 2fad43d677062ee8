# SPDX-License-Identifier: BSD-3-Clause
"""--fault: weir's switch departs from the lab, and the hosts and the profile do not."""

import pytest
from conftest import ROOT

LAB = ROOT / "config/star.cfg"
INCAST = (LAB, ROOT / "traffic-profiles/incast.cfg", "--set", "jobs.incast.size=1MB",
          "--set", 'expect=["totals.ecn_marked_frames > 0"]')
NO_ECN = ("--fault", "classes.roce.ecn.enabled=false")
RECORDED = {"classes.roce.ecn.enabled": "false"}


@pytest.mark.parametrize("command", [("sim",), ("run", "--slowdown", "200")], ids=lambda c: c[0])
def test_a_fault_reaches_the_switch_and_every_output(weir, tmp_path, command):
    done = weir(*command, *INCAST, *NO_ECN, "--json", "r.json", "--junit", "r.xml",
                "--html", "r.html")
    assert done.code != 0 and done.json["totals"]["ecn_marked_frames"] == 0
    assert done.json["faults"] == RECORDED
    assert "enabled" not in done.json["lab"]["classes"]["roce"]["ecn"]
    assert "Fault    classes.roce.ecn.enabled=false" in done.stdout
    assert 'name="fault.classes.roce.ecn.enabled" value="false"' in (tmp_path / "r.xml").read_text()
    assert "Faults given to the switch" in (tmp_path / "r.html").read_text()


def test_compare_shows_the_fault_and_no_other_lab(weir):
    assert "faults" not in weir("sim", *INCAST, "--json", "good.json", code=0).json
    weir("sim", *INCAST, *NO_ECN, "--json", "bad.json", code=1)
    compared = weir("compare", "good.json", "bad.json", "--json", "-", code=1).json
    assert compared["comparison"]["differences"] == {
        "faults.classes.roce.ecn.enabled": {"baseline": None, "value": "false"}}


def test_hosts_keep_their_defaults_but_share_the_link(weir):
    small = (*INCAST, "--set", "expect=[]", "--json", "-")
    weir("sim", *small, "--set", "defaults.mtu=1500", code=0)
    oversize = weir("sim", *small, "--fault", "defaults.mtu=1500", code=1).json
    assert oversize["jobs"]["incast"]["delivered_bytes"] < 100_000
    slower = weir("sim", *small, "--fault", "defaults.speed=50G", code=0).json
    assert 47e9 < slower["jobs"]["incast"]["goodput_bps"] < 50e9


def test_a_fault_outranks_each_point_of_a_sweep(weir):
    sweep = weir("sim", *INCAST, *NO_ECN, "--sweep", "classes.roce.ecn.enabled=true,false",
                 "--json", "-", code=1).json
    assert sweep["faults"] == RECORDED
    assert [p["metrics"]["totals.ecn_marked_frames"] for p in sweep["sweep"]["points"]] == [0, 0]


def test_qualify_records_its_faults(weir):
    result = weir("qualify", LAB, "--sim", "ecn", "--set", "fabric.hosts=4", *NO_ECN,
                  "--json", "-", code=1).json
    assert result["faults"] == RECORDED


def test_a_running_switch_keeps_its_fault_through_a_reload(weir, tmp_path):
    live = ("--slowdown", "200", "--link-socket", tmp_path / "link", "--set", "fabric.hosts=9")
    switch = weir.start("switch", LAB, *live, *NO_ECN, "--socket", "ctl", "--json", "switch.json")
    switch.wait_for("forwarding")
    weir("ctl", "reload", "--socket", "ctl", code=0)
    weir("gen", *INCAST, *live)
    result = switch.stop().json
    assert result["faults"] == RECORDED
    assert result["nodes"]["s0"]["ports"]["p0"]["peak_queue_bytes"] > 1_600_000
    assert result["totals"]["ecn_marked_frames"] == 0


EXTERNAL = ("--set", "switches.s0.external=true")


@pytest.mark.parametrize("command, options, cause", [
    ("gen", NO_ECN, "gen runs only the hosts"),
    ("run", (*EXTERNAL, *NO_ECN), "weir runs no switch of"),
    ("run", (*EXTERNAL, "--fault", "switches.s0.obey_pfc=false"), "s0 is external"),
    ("sim", ("--fault", "jobs.incast.size=1KB"), "a key of the profile"),
    ("sim", ("--fault", "hosts.h1.obey_pfc=false"), "a key of a host"),
    ("sim", ("--fault", "fabric.hosts=10"), "not the lab's nodes or ports"),
    ("sim", ("--fault", "defaults.mtuu=9000"), "--fault defaults.mtuu="),
    ("sim", ("--fault", "nonsense"), "--fault nonsense: write PATH=VALUE"),
])
def test_a_fault_that_cannot_apply_is_refused(weir, command, options, cause):
    assert cause in weir(command, *INCAST, *options, code=2).stderr


def test_a_lab_from_a_pipe_takes_a_fault(weir):
    piped = ["sh", "-c", 'cat "$0" | "$@"', LAB]
    result = weir("sim", "/dev/stdin", *INCAST[1:], *NO_ECN, "--json", "-", prefix=piped,
                  code=1).json
    assert result["faults"] == RECORDED and result["totals"]["ecn_marked_frames"] == 0
