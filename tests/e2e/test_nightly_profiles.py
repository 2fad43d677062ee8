# SPDX-License-Identifier: BSD-3-Clause
"""The nightly profiles congest any lab that they fit, and `fill`, by which they do."""

import pytest
from conftest import ROOT
from live_support import sets

PROFILES = sorted((ROOT / "traffic-profiles/nightly").glob("*.cfg"))
EARLY_ECN = ("classes.roce.ecn.kmin=20KB", "classes.roce.ecn.kmax=200KB")


def star(hosts, speed, buffer, *more):
    return ["star", *sets(f"fabric.hosts={hosts}", f"defaults.speed={speed}",
                          f"defaults.buffer.size={buffer}", *more)]


LABS = {
    "four-400G": star(4, "400G", "32MiB"),
    "three-25G-small": star(3, "25G", "4MiB", *EARLY_ECN),
    "three-800G-large": star(3, "800G", "256MiB"),
    "many-25G-small": star(32, "25G", "4MiB", *EARLY_ECN),
    "fast-target": star(6, "100G", "32MiB", "hosts.h0.speed=400G"),
    "static-limit": ["demo"],
    "endpoints": ["nic-bench"],
    "two-tiers": ["leaf-spine"],
}


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.stem)
@pytest.mark.parametrize("lab", LABS)
def test_each_passes_a_good_switch_and_fails_a_broken_one(weir, lab, profile):
    command = ("sim", *LABS[lab], profile, "--json", "-")
    good = weir(*command, code=0).json
    assert min(good["totals"][key] for key in ("pfc_tx_frames", "cnp_tx_frames")) > 0
    unmarked = weir(*command, "--fault", "classes.roce.ecn.enabled=false", code=1).json
    assert unmarked["reasons"] == ["expected totals.ecn_marked_frames > 0, but it is 0"]
    # Recovering from the losses would take long, and they come within a good run's time.
    cut = ("--duration", f"{good['elapsed_s'] * 1e6:.0f}us")
    for fault in "classes.roce.lossless=false", "classes.roce.headroom=1KB":
        assert weir(*command, *cut, "--fault", fault, code=1).json["totals"]["drops"] > 0


def incast(tmp_path, keys):
    path = tmp_path / "fill.cfg"
    path.write_text(f'format = 1; jobs = {{ j = {{ from = "all"; to = "h0"; {keys} }}; }}; '
                    "expect = [];")
    return path


@pytest.mark.parametrize("lossless", ["true", "false"])
@pytest.mark.parametrize("keys", ['pattern = "incast";', 'pattern = "checkpoint";',
                                  'pattern = "rpc"; response = 0; calls = 8; outstanding = 8;'])
def test_a_fill_of_one_is_where_the_buffer_overflows(weir, tmp_path, keys, lossless):
    def drops(fill):
        return weir("sim", "star", incast(tmp_path, f"{keys} fill = {fill};"), "--json", "-",
                    *sets("defaults.obey_pfc=false", f"classes.roce.lossless={lossless}",
                          "classes.roce.ecn.enabled=false"), "--duration", "5ms"
                    ).json["totals"]["drops"]

    # Headers and half-used cells take a further 6%.
    assert drops(0.9) == 0 < drops(1)


def test_a_fault_does_not_resize_the_traffic(weir, tmp_path):
    def delivered(*options):
        return weir("sim", "demo", incast(tmp_path, 'pattern = "incast"; fill = 2;'), *options,
                    "--json", "-", code=0).json["jobs"]["j"]["delivered_bytes"]

    smaller = "classes.roce.limit=64KB"
    assert delivered("--set", smaller) < delivered() == delivered("--fault", smaller)
    assert delivered("--set", "jobs.j.size=1KB") == 8000


@pytest.mark.parametrize("keys, overrides, cause", [
    ("fill = 1;", ["fabric.hosts=2"], "together they are no faster than h0"),
    ("fill = 1;", ["jobs.j.to=h0-h1"], "every target to be on one host"),
    ("fill = 0;", [], "a number from"),
    ("fill = 1; size = 1;", [], "give size or fill, not both"),
    ("", [], 'the key "size" or "fill" is missing'),
])
def test_a_fill_that_cannot_be_is_refused(weir, tmp_path, keys, overrides, cause):
    profile = incast(tmp_path, f'pattern = "incast"; {keys}')
    assert cause in weir("sim", "star", profile, *sets(*overrides), code=2).stderr
