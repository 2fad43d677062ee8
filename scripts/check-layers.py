#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks the layers of lib/: what each folder includes, directly or not, and how large it is."""

import functools
import pathlib
import re
import sys
from collections.abc import Iterator

LIB = pathlib.Path(__file__).resolve().parents[1] / "lib"
# What a folder may not reach even through other headers, though its place in the order allows it.
FORBIDDEN = {
    "host": {"switch"},
    "transport/rc": {"switch"},
    "transport/reduce": {"switch"},
    "qualify/switch": {"switch"},  # these tests know a switch only from its ports
    "qualify/learn": {"switch", "runtime"},
}
# What a folder may not name: the ways from a testbed to the switch that is in it, or to its lab.
UNNAMED = {
    "qualify/learn": re.compile(r"weir_testbed_model_port|weir_counts_\w+|weir_dut_span\w*|"
                                r"weir_qualify_options|->actual\b"),
}
# The options that a switch is made with say nothing of its insides.
HARMLESS = {"switch/options.h"}
MOST_FILES = 50
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def read_layers() -> list[str]:
    listing = re.search(r"^layers = \[(.*?)\]", (LIB / "meson.build").read_text(), re.M | re.S)
    return re.findall(r"'([\w/]+)'", listing[1])


def layer_of(name: str) -> str:
    return pathlib.PurePath(name).parent.as_posix()


@functools.cache
def includes(name: str) -> list[str]:
    """A header that the build generates has no file here, and includes nothing."""
    path = LIB / name
    return INCLUDE.findall(path.read_text()) if path.exists() else []


def reach(name: str) -> dict[str, list[str]]:
    """Each header that a file includes, directly or not, with a shortest chain that leads to it."""
    chains = {header: [header] for header in includes(name)}
    for header in (queue := list(chains)):
        for further in includes(header):
            if further not in chains:
                chains[further] = [*chains[header], further]
                queue.append(further)
    return chains


def objections(layers: list[str], name: str) -> Iterator[str]:
    layer = layer_of(name)
    for header in includes(name):
        if layer_of(header) not in layers:
            yield f'includes {header}: name it from lib/, as in "base/time.h"'
        elif layers.index(layer_of(header)) > layers.index(layer):
            yield f"includes {header}, whose folder comes after {layer} in lib/meson.build"
    if layer in UNNAMED:
        for word in UNNAMED[layer].findall((LIB / name).read_text()):
            yield f"may know a switch only from its ports, and has {word.strip()}"
    for header, chain in reach(name).items():
        if header == name:
            yield f"includes itself: {' > '.join(chain)}"
        elif layer_of(header) in FORBIDDEN.get(layer, ()) and header not in HARMLESS:
            yield f"may know nothing of {layer_of(header)}: {' > '.join(chain)}"


def findings(layers: list[str]) -> Iterator[str]:
    for layer in layers:
        if len(list((LIB / layer).glob("*.[ch]"))) > MOST_FILES:
            yield f"lib/{layer}: has more than {MOST_FILES} files, so divide it by job"
    for path in sorted(LIB.rglob("*.[ch]")):
        name = path.relative_to(LIB).as_posix()
        if layer_of(name) not in layers:
            yield f"lib/{name}: its folder is not listed in lib/meson.build"
        else:
            yield from (f"lib/{name}: {objection}" for objection in objections(layers, name))


if __name__ == "__main__":
    sys.exit("\n".join(findings(read_layers())) or None)
