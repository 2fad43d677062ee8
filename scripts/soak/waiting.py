# SPDX-License-Identifier: BSD-3-Clause
"""Failing and waiting. Every wait ends early once the soak is stopping."""

import threading
import time
from collections.abc import Callable
from typing import Any

from conftest import PATIENCE_S

# A signal sets it, and so does the first part that fails.
stopping = threading.Event()


class Failure(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def sleep(length_s: float) -> None:
    require(not stopping.wait(length_s), "the soak is stopping")


def wait_until(condition: Callable[[], Any], what: str) -> Any:
    """Returns the first true value. The longer it has waited, the less often it asks."""
    start = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - start
        require(waited_s < PATIENCE_S, f"waited {PATIENCE_S} s for {what}")
        sleep(min(0.02 + waited_s / 10, 1))
    return value
