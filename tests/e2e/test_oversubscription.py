# SPDX-License-Identifier: BSD-3-Clause
"""fabric.oversubscription takes uplinks away, unless the lab fixes their number."""

import pytest
from conftest import ROOT
from live_support import sets
from shipped import INCAST

LEAF_SPINE = ROOT / "config/leaf-spine.cfg"
ONE_FLOW = ["jobs.incast.from=h9", "jobs.incast.size=100MB"]


@pytest.mark.parametrize("fixed, goodput_bps, line", [
    ([], 390e9, "oversubscription 2:1 set their number to 4 per leaf, each of 400 Gb/s\n"),
    (["fabric.spines=8"], 195e9,
     "oversubscription 2:1 set their speed to 200 Gb/s, since the lab fixes their number at 8"),
])
def test_one_flow_is_slowed_only_if_the_number_is_fixed(weir, tmp_path, fixed, goodput_bps, line):
    lab = [LEAF_SPINE, *sets("fabric.oversubscription=2", *fixed)]
    outcome = weir("sim", *lab, INCAST, *sets(*ONE_FLOW), "--json", "r.json", "--html", "r.html",
                   code=0)
    assert outcome.json["jobs"]["incast"]["goodput_bps"] == pytest.approx(goodput_bps, rel=0.01)
    assert line in outcome.stdout and line in weir("check", *lab, code=0).stdout
    assert "Uplinks" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("lab", ["leaf-spine", "dual-plane", "rail"])
@pytest.mark.parametrize("asked, more, uplinks, ratio", [
    (1, [], 8, 1),
    (2, [], 4, 2),
    (0.5, [], 16, 0.5),
    (1.333, [], 6, 8 / 6),
    (3, [], 3, 8 / 3),
    (16, [], 1, 8),
    (2, ["fabric.links=2"], 4, 2),
    (3, ["fabric.links=2"], 4, 2),
    (2, ["fabric.uplink_speed=800G"], 2, 2),
])
def test_a_leaf_gets_the_fewest_whole_links_that_keep_to_the_ratio(weir, lab, asked, more, uplinks,
                                                                   ratio):
    outcome = weir("check", ROOT / f"config/{lab}.cfg", "--json", "r.json", *sets(
        "defaults.speed=400G", f"fabric.oversubscription={asked}", *more), code=0)
    found = outcome.json
    assert found["switches"]["leaf0"]["ports"] == 8 + uplinks
    assert found["tiers"]["1"]["oversubscription"] == pytest.approx(ratio)
    assert found["uplinks"] == {
        "changed": "number", "per_leaf": uplinks,
        "speed_bps": found["ports"]["leaf0.p8"]["speed_bps"],
        "oversubscription": pytest.approx(ratio), "asked_oversubscription": asked}
    assert ("rounded to whole links, the ratio is" in outcome.stdout) == (asked in (3, 16))


@pytest.mark.parametrize("ratio, uplinks", [("2:1", 4), ("4 : 3", 6), ("1:1", 8), ("1:2", 16)])
def test_a_ratio_may_be_written_as_the_summary_writes_it(weir, ratio, uplinks):
    outcome = weir("check", LEAF_SPINE, "--json", "r.json",
                   *sets(f"fabric.oversubscription={ratio}"), code=0)
    assert outcome.json["uplinks"]["per_leaf"] == uplinks


def test_a_lab_without_the_key_has_no_such_line(weir):
    assert "Uplinks" not in weir("check", LEAF_SPINE, code=0).stdout
