# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of JUnit, hooks, sweeps and comparisons share."""

from xml.etree import ElementTree

from conftest import ROOT
from live_support import sets

FILES = (ROOT / "config/star.cfg", ROOT / "traffic-profiles/incast.cfg")
SIM = ("sim", *FILES, *sets("jobs.incast.size=200KB"))
# No stall makes a sender repeat itself, and little memory is touched.
RUN = ("run", *FILES, *sets("jobs.incast.size=200KB", 'transport={timeout="1h"}',
                            "defaults.buffer.size=4MiB", "tester.ring_slots=64",
                            "tester.memory=16MiB"))
ENDLESS = sets("jobs.incast.iterations=100000000")


def junit_cases(text):
    """Each case's outcome by (class, name), once the suite's counts have been checked."""
    suite = ElementTree.fromstring(text).find("testsuite")
    cases = {}
    for case in suite.iter("testcase"):
        tags = [child.tag for child in case if child.tag != "system-out"]
        assert len(tags) <= 1
        cases[case.get("classname").removeprefix("weir."), case.get("name")] = (*tags, "pass")[0]
    assert int(suite.get("tests")) == len(cases)
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        assert int(suite.get(count)) == list(cases.values()).count(tag)
    return cases
