#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Totals the test cases in meson's testlog.json and pytest's JUnit files, in one line."""

import collections
import json
import pathlib
import re
import sys
from xml.etree import ElementTree


def cmocka_outcomes(path):
    for line in path.read_text().splitlines():
        program = json.loads(line)
        output = program.get("stdout", "") + program.get("stderr", "")
        # cmocka names a failed or skipped case twice: as it ends, and in its summary.
        failed = set(re.findall(r"^\[  FAILED  \] (\w+)$", output, re.MULTILINE))
        skipped = set(re.findall(r"^\[  SKIPPED \] (\w+)$", output, re.MULTILINE))
        yield from ["passed"] * output.count("[       OK ]")
        yield from ["skipped"] * len(skipped)
        # A crash or a leak fails the program without failing a case.
        yield from ["failed"] * max(len(failed), program["result"] not in ("OK", "SKIP"))


def pytest_outcomes(path):
    for case in ElementTree.parse(path).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in marks else "passed"


def main():
    counts = collections.Counter()
    for path in map(pathlib.Path, sys.argv[1:]):
        if path.exists():
            counts.update(pytest_outcomes(path) if path.suffix == ".xml" else cmocka_outcomes(path))
        else:
            print(f"{path} is missing: those tests did not run")
            counts["failed"] += 1
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
