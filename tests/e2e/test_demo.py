# SPDX-License-Identifier: BSD-3-Clause
"""scripts/demo.sh, with the binary under test in place of a build."""

import os
import re
import signal
import subprocess

import pytest
from conftest import BINARY, PATIENCE_S, ROOT, SANITIZER_REPORT
from live_support import wait_until


@pytest.fixture
def scratch(tmp_path):
    """The demo's TMPDIR."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    return folder


@pytest.fixture
def demo(tmp_path, scratch):
    """Starts the demo in a process group of its own. `shell` is run before each weir."""
    started = []

    def start(shell=""):
        wrapper = tmp_path / "weir"
        wrapper.write_text(f'#!/bin/sh\n{shell}\nexec "$REAL_WEIR" "$@"\n')
        wrapper.chmod(0o755)
        settings = {"WEIR_BINARY": str(wrapper), "REAL_WEIR": str(BINARY), "TMPDIR": str(scratch)}
        started.append(subprocess.Popen(
            [ROOT / "scripts/demo.sh"], cwd=tmp_path, env=os.environ | settings, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def finish(process, scratch, code):
    """Returns its output, having checked that it left no process and no file."""
    output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == code, output
    assert not SANITIZER_REPORT.search(output), output
    assert not list(scratch.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    return output


def test_shows_pfc_ecn_cnps_and_no_loss(demo, scratch):
    output = finish(demo(), scratch, 0)
    for expectation in ("pfc_rx_frames > 0", "ecn_marked_frames > 0", "cnp_tx_frames > 0",
                        "drops == 0"):
        assert re.search(rf"^totals\.{expectation} +\d+ +pass$", output, re.MULTILINE)
    assert "\ns0.p0 " in output and "\nh0.p0 " in output
    assert output.count("memif between two processes") == 2
    assert 80 <= float(re.search(r" ms +([\d.]+) Gb/s", output)[1]) < 100
    assert float(re.search(r"latency p50.*\nincast +([\d.]+) us", output)[1]) >= 2.67
    assert "slowed down" in output and "The demo passed" in output


def test_fails_when_an_expectation_does(demo, scratch):
    output = finish(demo('set -- "$@" --set classes.roce.ecn.enabled=false'), scratch, 1)
    assert "expected totals.ecn_marked_frames > 0" in output
    assert "The demo failed" in output and "The demo passed" not in output


def test_says_why_the_switch_did_not_start(demo, scratch):
    output = finish(demo('set -- "$@" --set defaults.speed=fast'), scratch, 2)
    assert "fast" in output and "weir switch exited with status 2" in output


@pytest.mark.parametrize("send, signum", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
                         ids=["ctrl-c", "sigterm"])
def test_cleans_up_after_a_signal(demo, scratch, send, signum):
    process = demo('[ "$1" = gen ] && set -- "$@" --set jobs.incast.size=1GB')
    wait_until(lambda: any("joined" in log.read_text() for log in scratch.glob("*/switch.err")))
    send(process.pid, signum)
    assert "The demo passed" not in finish(process, scratch, 128 + signum)
