#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs clang-tidy on C files, on all CPUs, but not again on a file that has passed as it is.

Usage: scripts/tidy.py BUILD-FOLDER CACHE-FOLDER FILE...

A pass holds while these stay the same: the file, every header that it read, its compiler's
arguments, each .clang-tidy above it, clang-tidy and this script. Findings are never kept.
"""

import concurrent.futures
import functools
import hashlib
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[1]
PROGRAM = "clang-tidy"
KEPT_S = 30 * 24 * 3600


def portable(text: str) -> str:
    """Without the checkout's own path, so that all checkouts share their passes."""
    return text.replace(str(ROOT), "<root>")


@functools.cache
def digest_of(portable_path: str) -> str | None:
    path = pathlib.Path(portable_path.replace("<root>", str(ROOT)))
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


class Tidy:
    def __init__(self, build: pathlib.Path, cache: pathlib.Path) -> None:
        self.build = build
        self.cache = cache
        self.started_s = time.time()
        self.commands: dict[pathlib.Path, list[str]] = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            command = portable(entry["command"]).removeprefix("ccache ")
            self.commands.setdefault((build / entry["file"]).resolve(), []).append(command)

    def record_of(self, source: pathlib.Path, command: str) -> pathlib.Path:
        """The file that lists, after a pass, each file that was read and its digest."""
        inputs = [source, __file__, shutil.which(PROGRAM),
                  *(folder / ".clang-tidy" for folder in source.parents
                    if folder.is_relative_to(ROOT))]
        key = [command, *(digest_of(str(path)) for path in inputs)]
        return self.cache / hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def findings(self, source: pathlib.Path) -> str | None:
        """What is wrong with the file, which may be nothing. None if it has passed before."""
        commands = self.commands.get(source, [])
        # Clang tells what one compilation read, and guesses the arguments of a file without any.
        record = self.record_of(source, commands[0]) if len(commands) == 1 else None
        if record and record.exists() and all(
                digest_of(path) == digest
                for path, digest in json.loads(record.read_text()).items()):
            record.touch()
            return None
        with tempfile.NamedTemporaryFile("r") as rule:
            done = subprocess.run(
                [PROGRAM, "--quiet", "-p", self.build, f"--extra-arg=-Wp,-MD,{rule.name}", source],
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            names = shlex.split(rule.read().replace("\\\n", " ").partition(": ")[2])
        if done.returncode != 0:
            output = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout)
            return output or f"{source}: {PROGRAM} ended with status {done.returncode}\n"
        if record:
            self.keep_pass(record, [os.path.realpath(self.build / name) for name in names])
        return ""

    def keep_pass(self, record: pathlib.Path, paths: list[str]) -> None:
        digests = {portable(path): digest_of(portable(path)) for path in paths}
        # A file that was edited meanwhile may not be the one that passed.
        if not paths or any(os.stat(path).st_ctime >= self.started_s for path in paths):
            return
        with tempfile.NamedTemporaryFile("w", dir=self.cache, delete=False) as file:
            json.dump(digests, file)
        os.replace(file.name, record)

    def forget_unused(self) -> None:
        for record in self.cache.iterdir():
            if re.fullmatch("[0-9a-f]{64}", record.name) and (
                    record.stat().st_mtime < self.started_s - KEPT_S):
                record.unlink(missing_ok=True)


def main() -> int:
    if len(sys.argv) < 4:
        print(__doc__, file=sys.stderr)
        return 2
    build, cache, *sources = (pathlib.Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    tidy = Tidy(build, cache)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        results = list(threads.map(tidy.findings, sources))
    tidy.forget_unused()
    print(*filter(None, results), sep="", end="")
    print(f"{len(results)} files, of which {results.count(None)} had passed before as they are")
    return 1 if any(results) else 0


if __name__ == "__main__":
    sys.exit(main())
