# SPDX-License-Identifier: BSD-3-Clause
"""The labs and profiles that come with weir, and that many tests start from."""

from conftest import ROOT

PROFILES = ROOT / "traffic-profiles"

STAR = ROOT / "config/star.cfg"
STAR_1G = ROOT / "config/qualify-1g.cfg"
WIRE = ROOT / "config/wire.cfg"

INCAST = PROFILES / "incast.cfg"
STORM = PROFILES / "pause-storm.cfg"
