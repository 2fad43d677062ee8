#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks that each folder of lib/ includes only those listed before it in lib/meson.build."""

import pathlib
import re
import sys

LIB = pathlib.Path(__file__).resolve().parents[1] / "lib"
# Pairs of folders that know nothing of each other, whatever their order.
STRANGERS = [{"switch", "host"}, {"switch", "qualify"}]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def read_layers():
    listing = re.search(r"^layers = \[(.*?)\]", (LIB / "meson.build").read_text(), re.M | re.S)
    return re.findall(r"'(\w+)'", listing[1])


def objection(layers, layer, bracket, header):
    """Why `layer` may not include `header`, or None."""
    parts = pathlib.PurePath(header).parts
    other = parts[0]
    if ".." in parts or (bracket == '"' and other not in layers):
        return 'name it from lib/, as in "base/time.h"'
    if other not in layers:
        return None
    if {layer, other} in STRANGERS:
        return f"{layer} and {other} know nothing of each other"
    if layers.index(other) > layers.index(layer):
        return f"{other} comes after {layer} in lib/meson.build"
    return None


def findings(layers):
    for path in sorted(LIB.rglob("*.[ch]")):
        layer = path.relative_to(LIB).parts[0]
        name = path.relative_to(LIB.parent)
        if layer not in layers:
            yield f"{name}: {layer} is not listed in lib/meson.build"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if include and (reason := objection(layers, layer, *include.groups())):
                yield f"{name}:{number}: includes {include[2]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(findings(read_layers())) or None)
