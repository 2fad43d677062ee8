# SPDX-License-Identifier: BSD-3-Clause
"""--junit and --label, read by expat."""

import os
from xml.etree import ElementTree

import pytest
from live_support import sets
from nightly_support import ENDLESS, FILES, SIM, junit_cases


def test_each_job_and_expectation_is_a_case(weir):
    expect = sets('expect=["totals.drops == 0", "jobs.incast.goodput_bps < 1G"]')
    assert junit_cases(weir(*SIM, *expect, "--junit", "-", code=1).stdout) == {
        ("run", "verdict"): "failure",
        ("job", "incast"): "pass",
        ("expect", "totals.drops == 0"): "pass",
        ("expect", "jobs.incast.goodput_bps < 1G"): "failure",
    }


def test_an_unfinished_job_is_a_failure(weir):
    cases = junit_cases(weir(*SIM, "--duration", "20us", "--junit", "-", code=1).stdout)
    assert cases["job", "incast"] == "failure"


def test_an_invalid_run_is_an_error_and_no_failure(weir):
    process = weir.start(*SIM, *ENDLESS, "--junit", "-")
    process.wait_for("lab clock")
    cases = junit_cases(process.stop(code=3).stdout)
    assert cases["run", "verdict"] == cases["job", "incast"] == "error"
    assert "failure" not in cases.values()


@pytest.mark.parametrize("args, code, outcome", [
    ([], 0, "pass"),
    (["--fault", "classes.roce.lossless=false"], 1, "failure"),
    (["--set", "classes.roce.lossless=false"], 1, "skipped"),
])
def test_each_test_of_the_suite_is_a_case(weir, args, code, outcome):
    text = weir("qualify", FILES[0], "pfc-lossless-stops", "--sim", *args, "--junit", "-",
                code=code).stdout
    assert junit_cases(text)["qualify", "pfc-lossless-stops"] == outcome


def test_text_stays_text(weir, tmp_path):
    markup = "]]><a b='\"'>&amp;\t\r\né😀"
    awkward = os.fsdecode(b"\x1b[2J\xff\xed\xa0\x80\xef\xbf\xbf\xc2\x85\xe2\x82")
    result = weir(*SIM, "--label", f"<\">={markup}", "--label", f"raw={awkward}",
                  "--junit", "r.xml", "--json", "r.json", code=0).json
    properties = {node.get("name"): node.get("value")
                  for node in ElementTree.parse(tmp_path / "r.xml").iter("property")}
    assert properties['label.<">'] == result["labels"]['<">'] == markup
    assert properties["label.raw"] == "\\x1b[2J" + "\ufffd" * 5 + "\\x85" + "\ufffd" * 2
    assert result["labels"]["raw"].startswith("\x1b[2J\ufffd")


def test_one_output_that_fails_does_not_cost_the_others(weir, tmp_path):
    outcome = weir(*SIM, "--json", "/dev/full", "--junit", "r.xml", code=2)
    assert "cannot write /dev/full" in outcome.stderr
    cases = junit_cases((tmp_path / "r.xml").read_text())
    assert (cases["run", "verdict"], cases["job", "incast"]) == ("error", "pass")


@pytest.mark.parametrize("args, message", [
    (["--junit", "-", "--json", "-"], "two outputs"),
    (["--junit", "x", "--json", "./x"], "two outputs"),
    (["--junit", "none/x"], "cannot write none/x"),
    (["--label", "a"], "is not KEY=VALUE"),
    (["--label", "a=1", "--label", "a=2"], "only once"),
    (["--label", os.fsdecode(b"\xff=1")], "UTF-8"),
])
def test_bad_options_are_refused_before_the_run(weir, args, message):
    assert message in weir(*SIM, *ENDLESS, *args, code=2).stderr
