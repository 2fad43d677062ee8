# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of JUnit, hooks, sweeps and comparisons share."""

from xml.etree import ElementTree

from live_support import SMALL, sets
from shipped import INCAST, STAR

FILES = (STAR, INCAST)
SIM = ("sim", *FILES, *sets("jobs.incast.size=200KB"))
# No stall makes a sender repeat itself, and little memory is touched.
RUN = ("run", *FILES, *SMALL, *sets("jobs.incast.size=200KB", 'transport={timeout="1h"}'))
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
