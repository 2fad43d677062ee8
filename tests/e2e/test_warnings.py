# SPDX-License-Identifier: BSD-3-Clause
"""The warnings of a run, which leave its verdict alone."""

import pytest
from live_support import sets
from shipped import INCAST, STAR


def incast(weir, *overrides, options=("--json", "-")):
    return weir("sim", STAR, INCAST, *sets("jobs.incast.size=1MB", "expect=[]", *overrides),
                *options, code=0)


def test_marks_that_nothing_reacts_to_are_named_in_every_output(weir, tmp_path):
    result = incast(weir).json
    [warning] = result["warnings"]
    assert f"the {result['totals']['ecn_marked_frames']} ECN marks of job incast;" in warning
    assert f"Warning  {warning}" in incast(weir, options=("--html", "run.html")).stdout
    assert warning.partition(";")[0] in (tmp_path / "run.html").read_text()


@pytest.mark.parametrize("override", ["transport.congestion=dcqcn", "transport.congestion=none",
                                      "classes.roce.ecn.enabled=false"])
def test_no_warning_if_marks_are_heeded_ignored_on_purpose_or_absent(weir, override):
    assert incast(weir, override).json["warnings"] == []


def test_an_event_that_comes_too_late_is_named(weir):
    events = ('events={soon={kind="link-speed"; link="h1"; speed="50G"; at="10us"};'
              'late={kind="link-down"; link="h1"; at="1s"}}')
    [warning] = incast(weir, "transport.congestion=none", events).json["warnings"]
    assert "before event late" in warning
