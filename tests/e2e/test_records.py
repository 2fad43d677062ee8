# SPDX-License-Identifier: BSD-3-Clause
"""A result is a true record: it agrees with the exit status, and says what the run was given."""

import hashlib
import json
import os
import shutil
import subprocess

import control_support as control
import pytest
from conftest import ROOT
from live_support import port_of, sets
from nightly_support import SIM, junit_cases
from shipped import STAR

OUTPUTS = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html")


@pytest.fixture
def broken_fifo(tmp_path):
    """The FIFO `broken` fails during a run: its reader leaves after the first bytes."""
    os.mkfifo(tmp_path / "broken")
    with subprocess.Popen(["head", "-c", "100", tmp_path / "broken"],
                          stdout=subprocess.DEVNULL) as reader:
        yield
        reader.kill()


def assert_invalid_everywhere(folder, cause):
    result = json.loads((folder / "r.json").read_text())
    assert result["verdict"] == "invalid"
    assert sum(cause in reason for reason in result["reasons"]) == 1
    assert junit_cases((folder / "r.xml").read_text())["run", "verdict"] == "error"
    assert 'data-verdict="invalid"><h1>' in (folder / "r.html").read_text()


@pytest.mark.parametrize("args, cause", [
    (("--capture", "h0=broken"), "Broken pipe"),
    (("--events", "/dev/full", *sets("watch.microbursts.threshold=10KB")), "No space left"),
    (("--sweep", "classes.roce.weight=1,2", "--csv", "/dev/full"), "No space left"),
    (("--after", "exit 7"), "7"),
])
def test_every_output_agrees_with_exit_2(weir, tmp_path, broken_fifo, args, cause):
    outcome = weir(*SIM, *OUTPUTS, *args, code=2)
    assert_invalid_everywhere(tmp_path, cause)
    assert "Verdict  pass" not in outcome.stdout


@pytest.mark.parametrize("command", [SIM, ("compare", "a.json", "a.json"), ("analyze", "a.pcap")],
                         ids=lambda command: command[0])
def test_files_are_corrected_when_the_summary_cannot_be_written(weir, tmp_path, command):
    weir(*SIM, "--json", "a.json", "--capture", "h0=a.pcap", code=0)
    with open("/dev/full", "wb") as full:
        weir(*command, *OUTPUTS, stdout=full, code=2)
    assert_invalid_everywhere(tmp_path, "cannot write to standard output")


def test_standard_output_knows_of_an_output_that_failed(weir):
    assert weir(*SIM, "--json", "-", "--html", "/dev/full", code=2).json["verdict"] == "invalid"


def test_an_error_does_not_hide_a_failure(weir, broken_fifo):
    result = weir(*SIM, *sets('expect=["totals.drops > 0"]'), "--capture", "h0=broken",
                  "--json", "-", code=2).json
    assert result["verdict"] == "fail" and len(result["reasons"]) == 2


def test_a_change_that_a_reload_undid_is_in_the_result(weir, tmp_path):
    running = control.incast(weir, tmp_path)
    running.set("hosts.h0.impair.loss=1%")
    control.wait_until(lambda: running.port("h0")["drops"])
    running.ctl("reload")
    assert "hosts.h0.impair.loss" in running.ctl("show", "events").stdout
    assert running.metrics()("weir_events_total", kind="lab_changed") == 2
    result = running.stop()

    assert port_of(result, "h0.p0")["drop_reasons"]["impair_loss"] > 0
    assert [(entry["detail"], entry["changes"]) for entry in result["log"]["entries"]] == [
        ("set", {"hosts.h0.impair.loss": {"was": None, "value": "1%"}}),
        ("reload", {"hosts.h0.impair.loss": {"was": "1%", "value": None}})]


def test_a_port_that_was_shut_is_in_the_result_and_its_drops_are_planned(weir, tmp_path):
    running = control.incast(weir, tmp_path)
    running.ctl("link", "down", "h0")
    control.wait_until(lambda: running.get("/v1/status")["totals"]["drops"], timeout=20)
    result = running.stop()
    assert [(entry["node"], entry["detail"]) for entry in result["log"]["entries"]
            if entry["kind"] == "link_set"] == [("h0", "down")]
    assert result["totals"]["lossless_drops"] > 0 == result["totals"]["unplanned_drops"]


def test_no_change_is_left_out_and_compare_tells_of_them(weir, tmp_path):
    for name, changes in ("plain.json", 0), ("changed.json", 300):
        running = control.switch(weir, tmp_path)
        for number in range(changes):
            running.set(f"classes.roce.ecn.kmin={1000 + number}")
        result = running.stop(0)
        assert len(result["log"]["entries"]) == changes
        (tmp_path / name).write_text(json.dumps(result))
    compared = weir("compare", "plain.json", "changed.json", "--json", "-", code=0).json
    assert compared["comparison"]["differences"]["log.counts.lab_changed"]["value"] == 300


def test_each_data_file_has_its_digest_and_compare_shows_an_edit(weir, tmp_path):
    weir(*SIM, "--capture", "h1=data.pcap", code=0)
    shutil.copy(ROOT / "traffic-profiles/data/pipeline.cm", tmp_path / "data.cm")
    (tmp_path / "data.cdf").write_bytes(b"\xef\xbb\xbf1000 0\r\n20000 1\r\n")
    (tmp_path / "p.cfg").write_text("""format = 1; expect = []; jobs = {
        cdf = { pattern = "background"; cdf = "data.cdf"; load = "10%"; duration = "100us"; };
        cm = { pattern = "matrix"; ranks = "all"; file = "data.cm"; };
        pcap = { pattern = "replay"; file = "data.pcap"; from = "h2"; to = "h3"; };
        none = { pattern = "incast"; from = "h1"; to = "h0"; size = "1KB"; }; };""")

    before = weir("sim", STAR, "p.cfg", "--json", "before.json", code=0).json["data_files"]
    assert before == {
        kind: {"sha256": hashlib.sha256((tmp_path / f"data.{kind}").read_bytes()).hexdigest()}
        for kind in ("cdf", "cm", "pcap")}

    (tmp_path / "data.cdf").write_text("1000 0\n90000 1\n")
    weir("sim", STAR, "p.cfg", "--json", "after.json", code=0)
    compared = weir("compare", "before.json", "after.json", "--json", "c.json")
    assert list(compared.json["comparison"]["differences"]) == ["data_files.cdf.sha256"]
    assert before["cdf"]["sha256"] in compared.stdout
