# SPDX-License-Identifier: BSD-3-Clause
"""scripts/nightly.sh, in virtual time."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from live_support import wait_until
from nightly_support import junit_cases

LAB = ROOT / "config/star.cfg"
SCRIPT = (ROOT / "scripts/nightly.sh", "--sim", "--output", "out dir", LAB, "base lines")
QUICK = ("--tests", "none", "--profiles", "profiles")
RECORD = ("--record", "--runs", "2")
ENVIRONMENT = os.environ | {"WEIR_BINARY": str(BINARY)}


@pytest.fixture
def nightly(tmp_path):
    (tmp_path / "profiles").mkdir()
    for name in ("a", "b"):
        shutil.copy(ROOT / "traffic-profiles/rpc.cfg", tmp_path / f"profiles/{name}.cfg")

    def run(*args, code):
        done = subprocess.run([*SCRIPT, *args], cwd=tmp_path, env=ENVIRONMENT, text=True,
                              capture_output=True, timeout=PATIENCE_S)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr
    return run


def summary_of(tmp_path):
    return (tmp_path / "out dir/summary.txt").read_text()


def test_one_recording_passes_nights_with_other_seeds(nightly, tmp_path):
    args = ("--tests", "pfc-lossless-stops,pfc-lossy-flows", "--", "--set", "fabric.hosts=4")
    nightly("--record", *args, code=0)
    recorded = [json.loads(path.read_text()) for path in tmp_path.glob("base lines/rpc-storm/*")]
    assert sorted(result["seed"] for result in recorded) == list(range(1, 21))
    for seed in "100", "200", "300":
        nightly(*args, "--seed", seed, code=0)
    for step in ("rpc-storm", "allreduce-surge", "storage-mix", "qualify"):
        for name in (step, f"{step}-compare"):
            cases = junit_cases((tmp_path / f"out dir/{name}.xml").read_text())
            assert set(cases.values()) == {"pass"}


def test_a_regression_blocks_unless_a_band_allows_it(nightly, tmp_path):
    slower = (*QUICK, "--", "--set", "defaults.speed=90G")
    nightly(*QUICK, *RECORD, code=0)
    nightly(*slower, code=1)
    summary = summary_of(tmp_path)
    assert "goodput_bps fell from" in summary and "use --record: lab.defaults.speed" in summary
    assert sorted(os.listdir(tmp_path / "out dir/repeated")) == ["a-1", "a-2", "b-1", "b-2"]
    for name in ("a", "b"):
        (tmp_path / f"base lines/{name}/bands").write_text("# slower optics\n\njobs=50%")
    nightly(*slower, code=0)


def test_a_fault_fails_every_step_and_the_summary_says_why(nightly, tmp_path):
    args = ("--tests", "ecn-before-pfc", "--", "--set", "fabric.hosts=4")
    fault = ("--fault", "classes.roce.ecn.enabled=false")
    assert "needs a good switch" in nightly(*RECORD, *args, *fault, code=2)
    nightly(*RECORD, *args, code=0)
    nightly(*args, *fault, code=1)
    summary = summary_of(tmp_path)
    assert summary.count("fail\n  - expected totals.ecn_marked_frames > 0, but it is 0\n") == 3
    assert "fail\n  - ecn-before-pfc: " in summary
    assert "The switch had the fault classes.roce.ecn.enabled=false" in summary
    assert "other settings" not in summary


def test_a_fault_needs_weirs_own_switch(tmp_path):
    done = subprocess.run([SCRIPT[0], LAB, "baselines", "--", "--fault=defaults.mtu=1500"],
                          cwd=tmp_path, env=ENVIRONMENT, text=True, capture_output=True)
    assert done.returncode == 2 and "needs --sim or --with-switch" in done.stderr


def test_a_lab_without_ecn_can_replace_the_expectations(nightly):
    args = (*RECORD, "--tests", "pfc-lossy-flows", "--", "--set", "fabric.hosts=3",
            "--set", "classes.roce.ecn.enabled=false")
    nightly(*args, code=1)
    nightly(*args, "--set", 'expect=["totals.drops == 0"]', code=0)


def test_one_slow_run_is_chance_but_one_error_is_not(nightly, tmp_path):
    (tmp_path / "profiles/b.cfg").unlink()
    profile = tmp_path / "profiles/a.cfg"
    good = ('format = 1; jobs = { w = { pattern = "incast"; from = "h1"; to = "h0"; '
            'size = "100KB"; }; };')
    (tmp_path / "good.cfg").write_text(good)
    (tmp_path / "errors").write_text("0")
    # The first run of a night mends what was broken for it.
    hooks = (*QUICK, "--", "--collect", "errors=cat errors",
             "--after", "cp good.cfg profiles/a.cfg; echo 0 > errors")
    profile.write_text(good)
    nightly(*RECORD, *hooks, code=0)

    profile.write_text(good.replace('"100KB";', '"100KB"; transport = { window = 4; };'))
    nightly(*hooks, code=0)
    assert "run 1, kept in repeated/a-1: jobs.w." in summary_of(tmp_path)

    (tmp_path / "errors").write_text("1")
    nightly(*hooks, code=1)
    assert "dut.errors rose from 0 to 1" in summary_of(tmp_path)
    assert not list((tmp_path / "out dir/repeated").iterdir())


def test_a_recording_supersedes_the_baselines_of_a_released_weir(nightly, tmp_path):
    (tmp_path / "profiles/b.cfg").unlink()
    folder = tmp_path / "base lines/a"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "tests/format-1/results/messages.json", folder)
    nightly(*QUICK, code=1)
    assert "if that is intended, use --record" in summary_of(tmp_path)
    for _ in range(2):
        nightly(*QUICK, *RECORD, code=0)
    assert os.listdir(folder / "superseded") == ["messages.json"]
    assert len({json.loads(path.read_text())["seed"] for path in folder.glob("*.json")}) == 4
    nightly(*QUICK, code=0)


def test_nothing_passes_by_default(nightly, tmp_path):
    nightly(*QUICK, *RECORD, "--", "--duration", "20us", code=1)
    assert "holds no baseline" in nightly(*QUICK, code=2)
    nightly(*QUICK, *RECORD, code=0)
    nightly(*QUICK, code=0)
    assert "--require needs the suite" in nightly(*QUICK, "--require", "pfc", code=2)
    for option in "--tests", "--require":
        assert 'nightly: there is no test or group "enc"' in nightly(option, "pfc,enc", code=2)
    nightly(*QUICK, "--", "--before", "false", code=2)
    assert "error\n  - " in summary_of(tmp_path) and "--before" in summary_of(tmp_path)
    assert not list((tmp_path / "out dir").glob("*.xml"))
    assert "--runs needs a whole number" in nightly(*QUICK, "--record", "--runs", "0", code=2)
    assert "--seed needs a whole number" in nightly(*QUICK, "--", "--seed", "9" * 19, code=2)
    (tmp_path / "profiles/b.cfg").unlink()
    nightly(*QUICK, code=2)
    assert "has no profile" in summary_of(tmp_path)


@pytest.mark.usefixtures("nightly")
def test_a_signal_reaches_the_run(tmp_path):
    hooks = ("--before", "touch begun; sleep 100", "--after", "sleep 0.2; echo x >> after")
    with subprocess.Popen([*SCRIPT, *QUICK, *RECORD, "--", *hooks], cwd=tmp_path,
                          env=ENVIRONMENT) as script:
        wait_until((tmp_path / "begun").exists)
        script.terminate()
        assert script.wait(PATIENCE_S) == 3
    assert (tmp_path / "after").read_text() == "x\n"
    assert not (tmp_path / "base lines").exists()
