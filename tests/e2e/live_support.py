# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of live runs share."""

import time

import pytest
from conftest import PATIENCE_S


def wait_until(condition, timeout=PATIENCE_S):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"the condition did not come true in {timeout} s")
        time.sleep(0.01)
    return value


def sets(*overrides):
    """--set before each."""
    return [word for override in overrides for word in ("--set", override)]


def shortfalls(result):
    return {shortfall["kind"] for shortfall in result["tester"]["shortfalls"]}
