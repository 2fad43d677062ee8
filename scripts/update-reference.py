#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Rewrites the manual's generated tables from the program's own.

A comment on the line above a table says what the table lists:

    <!-- generated: commands -->
    <!-- generated: options -->            those that several commands take
    <!-- generated: options COMMAND -->    those that only this command takes

A last column that is headed "More" is written by hand, and stays with its row.
"""

import argparse
import collections
import difflib
import os
import pathlib
import re
import subprocess
import sys
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parents[1]
MARKED_TABLE = re.compile(r"^(<!-- generated: (.*) -->\n)((?:\|.*\n)*)", re.MULTILINE)
BY_HAND = "More"

Row = list[str]
Table = list[Row]  # its first row has the headings


def output_of(*command: str | pathlib.Path) -> str:
    # Under Slurm, weir would refuse to start.
    return subprocess.check_output(command, env=os.environ | {"WEIR_NO_MPI": "1"}, text=True)


def code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


def sentence(phrase: str) -> str:
    """A phrase of the program's as a cell: with a capital, and with its options set as code."""
    phrase = re.sub(r"(?<![\w-])--[a-z-]+", lambda option: code(option[0]), phrase)
    phrase = re.sub(r"^(\w+):", r"`\1`:", phrase)  # the kind of import that an option is for
    return phrase if phrase.startswith("weir") else phrase[0].upper() + phrase[1:]


class CommandLine:
    """What `--help` says."""

    def __init__(self, weir: pathlib.Path) -> None:
        self.commands: dict[str, Row] = {}
        self.takers: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
        for command in re.findall(r"^  (\w+)  ", output_of(weir, "--help"), re.MULTILINE):
            text = output_of(weir, command, "--help")
            usage, summary = text.split("\n\n")[:2]
            self.commands[command] = [code(re.search(r"weir.*?(?= \[OPTIONS)", usage)[0]),
                                      sentence(summary.rstrip("."))]
            for option in re.findall(r"^  (--\S+(?: \S+)?)  +(.*)", text, re.MULTILINE):
                self.takers[option].append(command)
            if "[-- EAL OPTIONS]" in usage:
                self.takers["-- EAL OPTIONS", "pass the rest to DPDK"].append(command)

    def command_table(self) -> Table:
        return [["Command", "Does"], *self.commands.values()]

    def option_table(self, command: str = "") -> Table:
        if command:
            return [["Option", "Does"], *([code(option), sentence(does)] for (option, does), takers
                                          in self.takers.items() if takers == [command])]
        return [["Option", "Commands", "Does"],
                *([code(option), some_of(takers, list(self.commands)), sentence(does)]
                  for (option, does), takers in self.takers.items() if len(takers) > 1)]


def some_of(names: list[str], every: list[str]) -> str:
    others = [name for name in every if name not in names]
    if not others:
        return "all"
    return f"all but {code(*others)}" if 2 * len(others) < len(names) else code(*names)


def parse(markdown: str) -> Table:
    return [[cell.strip() for cell in line[1:-1].split("|")]
            for line in markdown.splitlines() if not line.startswith("|---")]


def render(table: Table) -> str:
    headings, *rows = ("|" + "".join(f" {cell} |" if cell else " |" for cell in row) + "\n"
                       for row in table)
    return headings + "|---" * len(table[0]) + "|\n" + "".join(rows)


def keep_what_is_by_hand(new: Table, old: Table) -> Iterator[Row]:
    """Rows are matched by their first word, so an option's value may be renamed."""
    def name_of(row: Row) -> str:
        return re.match(r"`?(?:weir )?([^ `]*)", row[0])[1]

    notes = {name_of(row): row[-1] for row in old[1:] if row[-1]}
    yield [*new[0], BY_HAND]
    for row in new[1:]:
        yield [*row, notes.pop(name_of(row), "")]
    if notes:
        sys.exit(f"these rows have gone from their table; move or delete their notes: {notes}")


class Reference:
    def __init__(self, build: pathlib.Path) -> None:
        command_line = CommandLine(build / "app/weir")
        self.makers = {"commands": command_line.command_table,
                       "options": command_line.option_table}

    def update_table(self, marked: re.Match[str]) -> str:
        kind, *arguments = marked[2].split()
        old, new = parse(marked[3]), self.makers[kind](*arguments)
        if old and old[0][-1] == BY_HAND:
            new = list(keep_what_is_by_hand(new, old))
        return marked[1] + render(new)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", nargs="?", type=pathlib.Path, default=ROOT / "build",
                        help="the build folder (default: build)")
    parser.add_argument("--check", action="store_true",
                        help="build and write nothing, but print what is stale and then exit 1")
    arguments = parser.parse_args()
    if not arguments.check:
        subprocess.run(["ninja", "--quiet", "-C", arguments.build, "app/weir"], check=True)

    reference, is_stale = Reference(arguments.build), False
    for page in sorted(ROOT.glob("docs/**/*.md")):
        old = page.read_text()
        new = MARKED_TABLE.sub(reference.update_table, old)
        if new != old and arguments.check:
            is_stale = True
            sys.stdout.writelines(difflib.unified_diff(
                old.splitlines(True), new.splitlines(True), str(page), "up to date", n=0))
        elif new != old:
            page.write_text(new)
    return int(is_stale)


if __name__ == "__main__":
    sys.exit(main())
