# SPDX-License-Identifier: BSD-3-Clause
"""scripts/nightly.sh, in virtual time."""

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


def test_the_shipped_steps_pass_against_their_own_baseline(nightly, tmp_path):
    args = ("--tests", "pfc-lossless-stops,pfc-lossy-flows", "--", "--set", "fabric.hosts=4")
    nightly("--record", *args, code=0)
    nightly(*args, code=0)
    for step in ("rpc-storm", "allreduce-surge", "storage-mix", "qualify"):
        for name in (step, f"{step}-compare"):
            cases = junit_cases((tmp_path / f"out dir/{name}.xml").read_text())
            assert set(cases.values()) == {"pass"}


def test_a_regression_blocks_unless_a_band_allows_it(nightly, tmp_path):
    slower = (*QUICK, "--", "--set", "defaults.speed=90G")
    nightly(*QUICK, "--record", code=0)
    assert "lab.defaults.speed" in nightly(*slower, code=1)
    for name in ("a", "b"):
        (tmp_path / f"base lines/{name}/bands").write_text("# slower optics\n\njobs=50%")
    nightly(*slower, code=0)


def test_nothing_passes_by_default(nightly, tmp_path):
    nightly(*QUICK, "--record", "--", "--duration", "20us", code=1)
    assert "holds no baseline" in nightly(*QUICK, code=2)
    nightly(*QUICK, "--record", code=0)
    nightly(*QUICK, code=0)
    assert "--require needs the suite" in nightly(*QUICK, "--require", "pfc", code=2)
    for option in "--tests", "--require":
        assert 'nightly: there is no test or group "enc"' in nightly(option, "pfc,enc", code=2)
    nightly(*QUICK, "--", "--before", "false", code=2)
    assert not list((tmp_path / "out dir").glob("*.xml"))
    (tmp_path / "profiles/b.cfg").unlink()
    assert "has no profile" in nightly(*QUICK, code=2)


@pytest.mark.usefixtures("nightly")
def test_a_signal_reaches_the_run(tmp_path):
    hooks = ("--before", "touch begun; sleep 100", "--after", "sleep 0.2; echo x >> after")
    with subprocess.Popen([*SCRIPT, *QUICK, "--record", "--", *hooks], cwd=tmp_path,
                          env=ENVIRONMENT) as script:
        wait_until((tmp_path / "begun").exists)
        script.terminate()
        assert script.wait(PATIENCE_S) == 3
    assert (tmp_path / "after").read_text() == "x\n"
    assert not (tmp_path / "base lines").exists()
