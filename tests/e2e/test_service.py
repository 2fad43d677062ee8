# SPDX-License-Identifier: BSD-3-Clause
"""weir switch as a service. The test stands in for systemd, with a socket of its own."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
import uuid

import pytest
from conftest import PATIENCE_S, ROOT

UNIT = ROOT / "contrib/systemd/weir-switch.service"
SMALL = ["--set", "tester.memory=8MiB", "--link-socket", "link"]


class Manager:
    def __init__(self, listener, name):
        self.listener = listener
        self.environment = os.environ | {"NOTIFY_SOCKET": name}

    def hear(self):
        self.listener.settimeout(PATIENCE_S)
        return dict(line.split("=", 1) for line in self.listener.recv(4096).decode().splitlines())

    def assert_silence(self):
        self.listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            self.listener.recv(4096)


@pytest.fixture
def manager(request, tmp_path_factory):
    abstract = getattr(request, "param", None) == "abstract"
    name = f"@weir-test-{uuid.uuid4()}" if abstract else str(tmp_path_factory.mktemp("n") / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{name[1:]}" if abstract else name)
        yield Manager(listener, name)


@pytest.fixture
def lab(tmp_path):
    shutil.copy(ROOT / "config/demo.cfg", tmp_path / "lab.cfg")
    return tmp_path / "lab.cfg"


def unit_command(key):
    """The unit's own arguments, with its files moved into the test's folder."""
    line = next(line for line in UNIT.read_text().splitlines() if line.startswith(f"{key}=weir "))
    for folder in ("/etc/weir/", "/run/weir-switch/"):
        line = line.replace(folder, "")
    return shlex.split(line.replace("$WEIR_OPTIONS", shlex.join(SMALL)))[1:]


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
def test_says_ready_reloading_and_stopping(weir, manager, lab):
    switch = weir.start(*unit_command("ExecStart"), env=manager.environment)
    assert manager.hear() == {"READY": "1", "STATUS": "forwarding"}
    weir(*unit_command("ExecReload"), code=0)

    for text, status in ((lab.read_text(), "forwarding"),
                         ("nonsense", "forwarding; the lab was not reloaded")):
        lab.write_text(text)
        before_us = time.monotonic_ns() // 1000
        switch.popen.send_signal(signal.SIGHUP)
        reloading = manager.hear()
        assert reloading["RELOADING"] == "1"
        assert before_us <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
        assert manager.hear() == {"READY": "1", "STATUS": status}
    assert "lab.cfg:1" in weir(*unit_command("ExecReload"), code=2).stderr

    manager.assert_silence()
    switch.stop(0, signal.SIGTERM)
    assert manager.hear()["STOPPING"] == "1"
    manager.assert_silence()


def test_a_switch_that_cannot_start_is_never_ready(weir, manager, lab):
    weir("switch", lab, *SMALL, "--set", "switches.s0.ports.p0.device=pcap:missing.pcap", code=2,
         env=manager.environment)
    assert "READY" not in manager.hear()
    manager.assert_silence()


def test_other_commands_say_nothing(weir, manager):
    weir("sim", "star", "incast", "--set", "jobs.incast.size=10KB", code=0, env=manager.environment)
    manager.assert_silence()


def test_a_manager_that_is_gone_does_not_stop_the_switch(weir, manager, lab):
    manager.listener.close()
    outcome = weir("switch", lab, *SMALL, "--duration", "1ms", code=0, env=manager.environment)
    assert "cannot notify the service manager" in outcome.stderr


def test_the_cleaning_of_old_files_spares_a_running_switchs_sockets(weir, lab, tmp_path):
    """Debian 13, for one, removes what has lain in /tmp for ten days. Here any age is too old."""
    if not shutil.which("systemd-tmpfiles"):
        pytest.skip("needs systemd-tmpfiles: scripts/install-deps.sh test")
    cleaned = tmp_path / "tmp"
    (cleaned / "weir").mkdir(parents=True)
    (cleaned / "old").touch()
    switch = weir.start("switch", lab, *SMALL, "--link-socket", cleaned / "weir/link")
    switch.wait_for("^forwarding")
    subprocess.run(["systemd-tmpfiles", "--clean", "-"], input=f"e {cleaned} - - - 0", text=True,
                   check=True)
    assert sorted(path.name for path in cleaned.rglob("*")) == ["link", "link.memif", "weir"]
    switch.stop(0)
