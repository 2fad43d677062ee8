# SPDX-License-Identifier: BSD-3-Clause
"""What every measurement is given, and running programs for it."""
import contextlib
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional, Sequence

from . import frames

TOP = Path(__file__).resolve().parents[2]
# For a program to start, answer or stop, on a machine that may be busy.
PATIENCE_S = 60
# The peers are measured only after this, once they have learnt addresses and installed flows.
WARM_UP_S = 1

Command = Sequence[object]
Environment = Optional[Mapping[str, str]]


class Failure(Exception):
    """A measurement that could not be taken, or that does not count."""


@dataclass(frozen=True)
class Rig:
    weir: Path
    folder: Path  # temporary
    cpu: int  # the one that forwards
    seconds: float

    def device(self, feed: frames.Feed) -> str:
        """A DPDK device that receives its file for ever, and discards what is sent."""
        path = self.folder / f"{feed.name}.pcap"
        if not path.exists():
            frames.write_pcap(path, feed)
        return f"net_pcap{feed.side},rx_pcap={path},infinite_rx=1"

    def ports(self, frame_bytes: int) -> list[str]:
        """Two devices whose frames are for each other."""
        traffic = frames.Traffic((frame_bytes,))
        return [self.device(frames.Feed(side, (1 - side,), traffic)) for side in (0, 1)]

    @property
    def other_cpu(self) -> int:
        others = os.sched_getaffinity(0) - {self.cpu}
        if not others:
            raise Failure("it needs two CPUs")
        return max(others)


def last_lines(text: str) -> str:
    return " | ".join(text.strip().splitlines()[-3:])


def run(command: Command, env: Environment = None, timeout_s: float = PATIENCE_S,
        codes: Sequence[int] = (0,)) -> str:
    """Returns the command's standard output."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, env=env, timeout=timeout_s, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, capture_output=True)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    if done.returncode not in codes:
        raise Failure(f"{words[0]} exited with {done.returncode}: {last_lines(done.stderr)}")
    return done.stdout


@dataclass(frozen=True)
class Background:
    process: subprocess.Popen
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{self.log.stem} did not start: {last_lines(self.output())}")
            time.sleep(0.02)


@contextlib.contextmanager
def background(command: Command, log: Path, env: Environment = None) -> Iterator[Background]:
    """Runs the command for as long as the block lasts."""
    with log.open("wb") as file:
        process = subprocess.Popen([str(word) for word in command], env=env, bufsize=0,
                                   stdin=subprocess.PIPE, stdout=file, stderr=subprocess.STDOUT)
    with process:
        try:
            yield Background(process, log)
        finally:
            process.kill()
