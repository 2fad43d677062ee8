# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for the tests that drive the weir binary from outside."""

import dataclasses
import itertools
import json
import os
import pathlib
import re
import signal
import subprocess
import time

import pytest
from browser_support import Browser, start_chromium
from jobs_support import libconfig

ROOT = pathlib.Path(__file__).resolve().parents[2]
BINARY = pathlib.Path(os.environ.get("WEIR_BINARY", ROOT / "build/app/weir")).resolve()
# Only a hang should reach this, even under sanitizers on a busy machine.
PATIENCE_S = 300
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
# As an exit status: a run in real time passes, or is invalid only because weir could not keep up.
PASS_UNLESS_LATE = "0, or 3 for lateness"
LATENESS = re.compile("; try (--slowdown|a lower speed)")


def pytest_configure(config):
    # If a service runs the tests, their switches are not to report to its manager.
    os.environ.pop("NOTIFY_SOCKET", None)
    config.addinivalue_line("markers", "rig: too heavy to repeat under sanitizers, as a guest is")
    config.addinivalue_line("markers", "slow: only `scripts/test.sh full` runs it")
    config.addinivalue_line("markers", "alone: shows less on a busy machine, so no other test runs "
                                       "beside it in scripts/test.sh")


def pytest_itemcollected(item):
    """QEMU may have to emulate a guest's CPU, which takes minutes."""
    if "guests" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(items):
    """Files with a rig take longest. They go first, so that no worker is left with one at last."""
    with_rigs = {item.path for item in items if item.get_closest_marker("rig")}
    items.sort(key=lambda item: item.path not in with_rigs)


def dumped_tables():
    """weir's tables of keys and of fields."""
    return json.loads(subprocess.check_output([BINARY.parents[1] / "tests/reference/dump-tables"],
                                              timeout=PATIENCE_S))


def is_sanitized():
    return b"__asan_init" in BINARY.read_bytes()


def sets(*overrides):
    """--set before each."""
    return [word for override in overrides for word in ("--set", override)]


@dataclasses.dataclass
class Outcome:
    """How a weir process ended."""

    code: int
    stdout: str
    stderr: str
    json_path: pathlib.Path | None

    @property
    def json(self):
        """What it wrote to the file of --json, or to standard output."""
        text = self.json_path.read_text() if self.json_path else self.stdout
        return json.loads(text)

    @property
    def test(self):
        """The result of the one test that `weir qualify` ran."""
        only, = self.json["tests"].values()
        return only


class Process:
    """A running weir. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, stem, args, prefix=(), **popen):
        self.args = [str(arg) for arg in args]
        self._stdout = stem.with_suffix(".stdout")
        self._stderr = stem.with_suffix(".stderr")
        self._json_path = None
        if "--json" in self.args[:-1]:
            path = self.args[self.args.index("--json") + 1]
            self._json_path = None if path == "-" else popen["cwd"] / pathlib.Path(path)
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen([*prefix, BINARY, *self.args], **(streams | popen))

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def resident_bytes(self):
        status = pathlib.Path(f"/proc/{self.popen.pid}/status").read_text()
        return 1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    def wait_for(self, pattern, timeout=PATIENCE_S):
        """Waits until standard error matches a regular expression, and returns the match."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self.popen.poll() is not None
            if match := re.search(pattern, self.stderr, re.MULTILINE):
                return match
            if ended or time.monotonic() > deadline:
                pytest.fail(f"{self} never said {pattern!r}:\n{self.stderr}")
            time.sleep(0.02)

    def wait(self, code=None, timeout=PATIENCE_S):
        """Waits for the end. With `code`, any other exit status fails the test."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f"{self} did not end in {timeout} s:\n{self.stderr}")
        self.check_sanitizers()
        stdout = self._stdout.read_text(errors="replace")
        if code == PASS_UNLESS_LATE:
            reasons = re.findall("^  - (.*)", stdout + self.stderr, re.MULTILINE)
            late = reasons and all(LATENESS.search(reason) for reason in reasons)
            code = 3 if late else 0
        if code is not None and self.popen.returncode != code:
            pytest.fail(f"{self} exited {self.popen.returncode}, not {code}:\n"
                        f"{stdout[-2000:]}{self.stderr}")
        return Outcome(self.popen.returncode, stdout, self.stderr, self._json_path)

    def stop(self, code=None, signum=signal.SIGINT):
        """Sends a signal, Ctrl-C by default, and waits for the end."""
        self.popen.send_signal(signum)
        return self.wait(code)

    def check_sanitizers(self):
        if SANITIZER_REPORT.search(self.stderr):
            pytest.fail(f"{self} tripped a sanitizer:\n{self.stderr}")

    def __str__(self):
        return f"`weir {' '.join(self.args)}`"


class Weir:
    """Runs weir in the test's own folder.

    `prefix` goes before the binary and must exec it, as ("ip", "netns", "exec", NAME) does. Other
    keywords go to subprocess.Popen.
    """

    def __init__(self, cwd, logs):
        self._cwd = cwd
        self._logs = logs
        self._processes = []
        self._result_numbers = itertools.count()

    def __call__(self, *args, code=None, timeout=PATIENCE_S, **keywords):
        """Runs it to the end: weir("sim", lab, profile, "--json", "-", code=0).json"""
        return self.start(*args, **keywords).wait(code, timeout)

    def start(self, *args, **keywords):
        """Starts it in the background. It does not outlive the test."""
        stem = self._logs / str(len(self._processes))
        self._processes.append(Process(stem, args, **({"cwd": self._cwd} | keywords)))
        return self._processes[-1]

    def sim(self, lab, profile, *overrides, options=(), code=0, **keywords):
        """Runs a profile in virtual time: sim(STAR, INCAST, "fabric.hosts=4").json

        The lab and the profile are each a path, a shipped name, a file's text or a dictionary.
        Each override goes to --set. The summary is in the outcome's stdout.
        """
        outcome = self._play("sim", lab, profile, overrides, options, code, keywords)
        if outcome.code != 2:
            assert outcome.json["audit"] == {"frames": True, "cells": True, "mbufs": True}
        return outcome

    def run(self, lab, profile, *overrides, options=(), code=PASS_UNLESS_LATE, **keywords):
        """Like sim(), but in real time."""
        return self._play("run", lab, profile, overrides, options, code, keywords)

    def qualify(self, lab, *tests, overrides=(), faults=(), options=(), code=None):
        """Runs tests of the suite in virtual time. They know of the overrides, not the faults."""
        return self("qualify", self._file("lab.cfg", lab), "--sim", *tests, *sets(*overrides),
                    *(f"--fault={fault}" for fault in faults), *self._json_option(), *options,
                    code=code)

    def _play(self, command, lab, profile, overrides, options, code, keywords):
        return self(command, self._file("lab.cfg", lab), self._file("profile.cfg", profile),
                    *sets(*overrides), *self._json_option(), *options, code=code, **keywords)

    def _file(self, name, source):
        """What to give weir for a lab or a profile. Settings are first written to `name`."""
        text = libconfig(source) if isinstance(source, dict) else source
        if not isinstance(text, str) or "=" not in text:
            return source
        (self._cwd / name).write_text(text if "format = " in text else f"format = 1;\n{text}")
        return name

    def _json_option(self):
        """Each result has a file of its own, so that a later run does not replace it."""
        return "--json", self._logs / f"result-{next(self._result_numbers)}.json"

    def close(self):
        running = [process for process in self._processes if process.popen.poll() is None]
        for process in running:
            process.popen.terminate()
        for process in running:
            try:
                process.popen.wait(5)
            except subprocess.TimeoutExpired:
                process.popen.kill()
                process.popen.wait()
        for process in self._processes:
            process.check_sanitizers()


@pytest.fixture
def weir(tmp_path, tmp_path_factory):
    if not BINARY.is_file():
        pytest.fail(f"{BINARY} is missing: run scripts/build.sh, or set WEIR_BINARY")
    runner = Weir(tmp_path, tmp_path_factory.mktemp("logs"))
    yield runner
    runner.close()


@pytest.fixture
def sim(weir):
    return weir.sim


@pytest.fixture
def run(weir):
    return weir.run


@pytest.fixture
def qualify(weir):
    return weir.qualify


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """One for all tests, since starting it costs more than most of them do."""
    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    made = Browser(chromium)
    yield made
    made.close()


@pytest.fixture(scope="session")
def test_data():
    """The folder of other people's captures and vectors, which is not in this repository."""
    folder = os.environ.get("WEIR_TEST_DATA")
    if not folder:
        pytest.skip("needs outside data: set WEIR_TEST_DATA to its folder")
    if not os.path.isdir(folder):
        pytest.fail(f"WEIR_TEST_DATA is {folder}, which is not a folder")
    return pathlib.Path(folder).resolve()
