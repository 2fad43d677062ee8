# SPDX-License-Identifier: BSD-3-Clause
"""weir top, on a pseudo-terminal."""

import fcntl
import os
import re
import select
import signal
import struct
import termios

import pytest
from control_support import incast, switch
from live_support import wait_until

ENTER = "\033[?1049h\033[?25l"
LEAVE = "\033[?25h\033[?1049l"


class Terminal:
    def __init__(self, weir):
        self._weir = weir
        self.ours, self.theirs = os.openpty()
        self.modes = termios.tcgetattr(self.theirs)
        self.output = ""
        self.resize(24)

    def start(self, running, *args):
        self.output = ""
        # In a group of its own, so that it can be stopped whatever ours is.
        self.process = self._weir.start(
            "top", "--socket", running.path, "--interval", "50ms", *args, stdin=self.theirs,
            stdout=self.theirs, env=os.environ | {"TERM": "xterm"}, process_group=0)
        self.wait_for("q quit")

    def resize(self, height):
        self.height = height
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", height, 80, 0, 0))

    def read(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.output += os.read(self.ours, 65536).decode()
        return self.output

    def screen(self):
        """The last that was drawn whole."""
        *screens, _ = self.read().split("\033[1;1H\033[K")
        return re.sub(r"\033\[\d+;1H\033\[K", "\n", screens[-1]) if screens else ""

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE | re.DOTALL))

    def press(self, keys):
        os.write(self.ours, keys.encode())

    def is_restored(self):
        return self.read().endswith(LEAVE) and termios.tcgetattr(self.theirs) == self.modes


@pytest.fixture
def terminal(weir):
    made = Terminal(weir)
    yield made
    os.close(made.ours)
    os.close(made.theirs)


def test_it_shows_rates_and_obeys_keys(weir, tmp_path, terminal):
    running = incast(weir, tmp_path)
    terminal.start(running)
    terminal.wait_for(r"^s0\.p0 +up +[\d.]+ \w?b/s +[\d.]+ [MG]b/s +[\d.]+ [KM]i?B")
    assert terminal.output.startswith(ENTER) and not terminal.is_restored()
    assert max(map(len, terminal.screen().splitlines())) <= 80

    terminal.resize(10)
    terminal.process.popen.send_signal(signal.SIGWINCH)
    terminal.wait_for("^1-4 of 18")
    terminal.press("j\033[B")
    terminal.wait_for(r"DROPS\ns0\.p2 .*^3-6 of 18")
    terminal.press("vss")
    terminal.wait_for(r"STORM\ns0\.p0:3 +roce .*order \(queue\)")
    running.ctl("link", "down", "s0.p8")
    terminal.wait_for(r"link_down  (s0\.p8|h8\.p0)")
    terminal.press(" ")
    terminal.wait_for("frozen")
    terminal.press("q")
    wait_until(terminal.is_restored)
    terminal.process.wait(code=0)


def test_it_gives_the_terminal_back(weir, tmp_path, terminal):
    running = switch(weir, tmp_path)
    assert "needs a terminal" in weir("top", "--socket", running.path, code=2).stderr
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        terminal.start(running, "s0.p1")
        terminal.process.popen.send_signal(number)
        wait_until(terminal.is_restored)
        terminal.process.wait(code=0)

    terminal.start(running)
    pid = terminal.process.popen.pid
    os.kill(pid, signal.SIGTSTP)
    wait_until(lambda: terminal.read() and os.waitpid(pid, os.WUNTRACED | os.WNOHANG)[0])
    assert terminal.is_restored()
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: terminal.read().count(ENTER) == 2)

    running.stop()
    wait_until(terminal.is_restored)
    assert "The run has ended" in terminal.process.wait(code=0).stderr
