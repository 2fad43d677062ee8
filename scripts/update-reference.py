#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Rewrites the manual's generated tables from the program's own.

A comment on the line above a table says what the table lists:

    <!-- generated: commands -->
    <!-- generated: options -->             those that several commands take
    <!-- generated: options COMMAND -->     those that only this command takes
    <!-- generated: fields OWNER -->        a result's: of a port, priority, buffer or job; or drops
    <!-- generated: metrics OWNER... -->    those whose names are not simply a counter's
    <!-- generated: keys PATH -->           those in this group that no table above has listed
    <!-- generated: defaults PATH [VARIANT] -->

A last column that is headed "More" is written by hand, and stays with its row. A table of
`defaults` is all written by hand, but for the values with which the cells of "Default" begin. Its
keys are in the group at PATH, and VARIANT is a pattern, a topology or the like.
"""

import argparse
import collections
import dataclasses
import difflib
import json
import os
import pathlib
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
MARKED_TABLE = re.compile(r"^(<!-- generated: (.*) -->\n)((?:\|.*\n)*)", re.MULTILINE)
BY_HAND = "More"
LEADING_VALUE = re.compile(r'^(`"[^`]*"`|`?(true|false)`?|-?\d[\w./%]*)')
PROGRAMS = ["app/weir", "tests/reference/dump-tables"]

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


def some_of(names: list[str], every: list[str]) -> str:
    others = [name for name in every if name not in names]
    if not others:
        return "all"
    return f"all but {code(*others)}" if 2 * len(others) < len(names) else code(*names)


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


class Fields:
    """The table of fields, with the lists of counters that it takes in."""

    def __init__(self, by_owner: dict[str, list[dict[str, Any]]]) -> None:
        self.by_owner = by_owner

    @staticmethod
    def meaning(field: dict[str, Any]) -> str:
        return sentence(f"of a switch: {field['help']}" if field["switches_only"]
                        else field["help"])

    def result_table(self, owner: str) -> Table:
        return [["Reason", "Why the frame was dropped"] if owner == "drops" else ["Key", "Holds"],
                *([code(field["name"]), self.meaning(field)]
                  for field in self.by_owner[owner] if field["in_result"])]

    def metric_table(self, *owners: str) -> Table:
        return [["Family", "Holds"],
                *([code(field["metric"]), self.meaning(field)]
                  for owner in owners for field in self.by_owner[owner]
                  if field["metric"] not in ("", f"weir_{owner}_{field['name']}_total"))]


@dataclasses.dataclass
class Key:
    """One place where a key may stand. tests/reference/dump_tables.c says more."""

    path: str
    variant: str | None
    row: int
    accepts: str
    words: list[str]
    default: str | None
    required: bool
    changeable: bool

    def default_cell(self) -> str:
        """As a file would give it."""
        if self.default is None:
            return "required" if self.required else ""
        if re.fullmatch(r"-?[\d.]+", self.default):
            return self.default
        return code(self.default if self.default in ("true", "false") else f'"{self.default}"')


class Keys:
    """The tree of the keys of labs and profiles."""

    def __init__(self, keys: list[dict[str, Any]]) -> None:
        self.keys = [Key(**key) for key in keys]
        self.groups = {key.path.rpartition(".")[0].removesuffix(".NAME") for key in self.keys}
        self.listed_under: dict[int, str] = {}  # by Key.row

    def within(self, path: str) -> list[tuple[str, Key]]:
        """Each key with its name there. Where a variant has a name twice, the first counts."""
        found: dict[tuple[str, str | None], Key] = {}
        for key in self.keys:
            if key.path.startswith(f"{path}."):
                found.setdefault((key.path.removeprefix(f"{path}."), key.variant), key)
        if not found:
            sys.exit(f"there is no group of keys at {path}")
        return [(name, key) for (name, _), key in found.items()]

    def key_table(self, path: str) -> Table:
        keys = self.within(path)
        variants = list(dict.fromkeys(key.variant for _, key in keys if key.variant))
        rows: dict[tuple[str, ...], list[str]] = collections.defaultdict(list)
        elsewhere: dict[str, list[str]] = collections.defaultdict(list)
        for name, key in keys:
            if key.row in self.listed_under:
                elsewhere[self.listed_under[key.row]] += [name] * ("." not in name)
            elif key.path not in self.groups:
                accepts = re.sub(r'"[^"]*"', lambda word: code(word[0]), key.accepts)
                rows[code(name), accepts, key.default_cell(), "yes" * key.changeable] += \
                    [key.variant] * bool(key.variant)
        self.listed_under = {key.row: path for key in self.keys
                             if key.path.startswith(f"{path}.")} | self.listed_under

        table = [["Key", "Accepts", "Default", "Changes", "With"],
                 *([*row, some_of(its, variants) if its else ""]
                   for row, its in sorted(rows.items(), key=lambda item: item[0][0].strip("`"))),
                 *([code(*sorted(names)), f"as in {code(group)}", "", "", ""]
                   for group, names in elsewhere.items() if names)]
        used = [any(column[1:]) for column in zip(*table)]
        return [[cell for cell, is_used in zip(row, used) if is_used] for row in table]

    def unlisted(self) -> list[str]:
        """The top level and `defaults` need no table, as their keys lead to the others."""
        return [key.path for key in self.keys if key.row not in self.listed_under
                and key.path.rpartition(".")[0] not in ("", "defaults")]

    def set_defaults(self, table: Table, path: str, variant: str | None = None) -> Table:
        keys = self.within(path)
        column = table[0].index("Default")
        for row in table[1:]:
            names = re.findall(r"`(.*?)`", row[0])
            # Several keys in a row have a default each, or else one between them.
            parts = row[column].split(", ", len(names) - 1)
            for index, name in enumerate(names):
                own = [key for its_name, key in keys if its_name == name]
                if not own:
                    sys.exit(f"there is no key {path}.{name}")
                cells = {key.default_cell() for key in own
                         if key.default is not None and variant in (None, key.variant)}
                if len(cells) > 1:
                    sys.exit(f"{path}.{name} has several defaults; name a variant")
                if cells:
                    part = min(index, len(parts) - 1)
                    parts[part] = LEADING_VALUE.sub(cells.pop(), parts[part])
            row[column] = ", ".join(parts)
        return table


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
        weir, dump_tables = (build.resolve() / program for program in PROGRAMS)
        command_line, tables = CommandLine(weir), json.loads(output_of(dump_tables))
        fields, self.keys = Fields(tables["fields"]), Keys(tables["keys"])
        self.makers: dict[str, Callable[..., Table]] = {
            "commands": command_line.command_table, "options": command_line.option_table,
            "fields": fields.result_table, "metrics": fields.metric_table,
            "keys": self.keys.key_table}

    def update_table(self, marked: re.Match[str]) -> str:
        kind, *arguments = marked[2].split()
        old = parse(marked[3])
        if kind == "defaults":
            return marked[1] + render(self.keys.set_defaults(old, *arguments))
        new = self.makers[kind](*arguments)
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
        subprocess.run(["ninja", "--quiet", "-C", arguments.build, *PROGRAMS], check=True)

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
    if unlisted := reference.keys.unlisted():
        sys.exit(f"docs/reference/keys.md has no table for {', '.join(unlisted)}")
    return int(is_stale)


if __name__ == "__main__":
    sys.exit(main())
