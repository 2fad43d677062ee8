#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Prints the man page: a template, filled in with what the programs' own --help says.

Usage: man-page.py TEMPLATE WEIR SCRIPT...
"""

import os
import pathlib
import re
import subprocess
import sys
import time

ENTRY = re.compile(r"  (\S.*?)  +(\S.*)")


def output_of(*command):
    # A build may run under Slurm, where weir would refuse to start.
    environment = dict(os.environ, WEIR_NO_MPI="1")
    return subprocess.check_output(command, env=environment, text=True)


def escape(text):
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + text if text.startswith(".") else text


def style(syntax):
    """What is typed as it stands is bold, and what stands for something else italic."""
    return "".join(rf"\f{'I' if part.isupper() else 'B'}{escape(part)}\fR" if index % 2
                   else escape(part)
                   for index, part in enumerate(re.split(r"([A-Z]+|[a-z-][a-z0-9_-]*)", syntax)))


def section(title, help_text):
    """A help text is its usage, and then paragraphs of prose and of indented entries."""
    usage, *paragraphs = help_text.strip().split("\n\n")
    yield f".SS {escape(title)}"
    yield "\n.br\n".join(style(line.strip()) for line in usage[len("Usage:"):].splitlines())
    for paragraph in paragraphs:
        for number, line in enumerate(paragraph.splitlines()):
            if entry := ENTRY.fullmatch(line):
                yield from (".TP", style(entry[1]), escape(entry[2]))
            elif line != "Options:":
                yield from [".PP"] * (number == 0) + [escape(line.strip())]


def main(template, weir, *scripts):
    weir = os.path.abspath(weir)
    commands, tools = [], []
    for name in re.findall(r"^  (\w+) ", output_of(weir, "--help"), re.MULTILINE):
        commands += section(f"weir {name}", output_of(weir, name, "--help"))
    for script in scripts:
        name = f"weir-{pathlib.Path(script).stem}"
        tools += section(name, output_of(script, "--help").replace(script, name))
    made = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    parts = {
        "DATE": time.strftime("%Y-%m-%d", made),
        "VERSION": output_of(weir, "--version").strip(),
        "COMMANDS": "\n".join(commands),
        "SCRIPTS": "\n".join(tools),
    }
    print(re.sub(r"@(\w+)@", lambda key: parts[key[1]], pathlib.Path(template).read_text()), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
