# SPDX-License-Identifier: BSD-3-Clause
"""Waiting, overrides and reading results: what most tests share."""

import time

import pytest
from conftest import PATIENCE_S, sets


def wait_until(condition, timeout=PATIENCE_S):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"the condition did not come true in {timeout} s")
        time.sleep(0.01)
    return value


# Touching memory is most of what a short run costs.
SMALL = sets("defaults.buffer.size=4MiB", "tester.ring_slots=64", "tester.memory=16MiB")


def port_of(result, label):
    node, name = label.split(".")
    return result["nodes"][node]["ports"][name]


def shortfalls(result):
    return {shortfall["kind"] for shortfall in result["tester"]["shortfalls"]}
