# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of MACsec share."""

import functools
import os
import subprocess

import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from shipped import INCAST

LAB = ROOT / "config/macsec.cfg"


@functools.cache
def why_not():
    done = subprocess.run([BINARY, "sim", LAB, INCAST, "--set", "jobs.incast.size=1"],
                          capture_output=True, text=True, timeout=PATIENCE_S)
    if "built without MACsec" not in done.stderr:
        return None
    assert done.returncode == 2 and "libipsec-mb-dev" in done.stderr
    return done.stderr.strip()


@pytest.fixture(autouse=True)
def macsec(weir, tmp_path, monkeypatch):
    """Skips in a build without MACsec, and keeps the test's packet numbers in its own folder."""
    if why_not():
        pytest.skip(why_not())
    monkeypatch.setenv("WEIR_STATE_DIR", str(tmp_path / "state"))


def write_keys(path, text):
    """Replaces the file in one step."""
    new = path.with_suffix(".new")
    with open(os.open(new, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(text)
    return new.replace(path)


def drops(port):
    return {reason: count for reason, count in port["drop_reasons"].items() if count}
