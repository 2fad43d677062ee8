# SPDX-License-Identifier: BSD-3-Clause
"""The warnings of a run, which leave its verdict alone."""

import pytest
from shipped import INCAST, STAR

SHORT = "jobs.incast.size=1MB", "expect=[]"


def test_marks_that_nothing_reacts_to_are_named_in_every_output(sim, tmp_path):
    result = sim(STAR, INCAST, *SHORT).json
    [warning] = result["warnings"]
    assert f"the {result['totals']['ecn_marked_frames']} ECN marks of job incast;" in warning
    assert f"Warning  {warning}" in sim(STAR, INCAST, *SHORT, options=("--html", "run.html")).stdout
    assert warning.partition(";")[0] in (tmp_path / "run.html").read_text()


@pytest.mark.parametrize("override", ["transport.congestion=dcqcn", "transport.congestion=none",
                                      "classes.roce.ecn.enabled=false"])
def test_no_warning_if_marks_are_heeded_ignored_on_purpose_or_absent(sim, override):
    assert sim(STAR, INCAST, *SHORT, override).json["warnings"] == []


def test_an_event_that_comes_too_late_is_named(sim):
    events = ('events={soon={kind="link-speed"; link="h1"; speed="50G"; at="10us"};'
              'late={kind="link-down"; link="h1"; at="1s"}}')
    [warning] = sim(STAR, INCAST, *SHORT, "transport.congestion=none", events).json["warnings"]
    assert "before event late" in warning
