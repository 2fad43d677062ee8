# SPDX-License-Identifier: BSD-3-Clause
"""Slowed down, every shipped lab that needs no device gives the answers of `weir sim`."""

import os

import macsec_support
import pytest
from conftest import ROOT
from live_support import sets

LABS = ROOT / "config"
PROFILES = ROOT / "traffic-profiles"
# Any slowdown will do, because the lab's clock waits for weir. This one takes the least time.
SLOWDOWN = 2
# One worker repeats the simulation exactly. Several do so within these.
TOLERANCES = {"completion_s": 0.1, "p50_s": 0.1, "p99_s": 0.1, "marks": 0.1, "pauses": 0.25}

PROFILES_OF_LAB = {
    "credits": ["incast", "allreduce"],
    "dcbx": ["incast"],
    "dcqcn-paper": ["incast-dcqcn"],
    "demo": ["demo"],
    "dragonfly": ["direct/group-shift"],
    "dragonfly-plus": ["direct/uniform"],
    "dual-plane": ["permutation", "allreduce"],
    "fat-tree": ["permutation"],
    "in-network": ["in-network/allreduce"],
    "ipv6-vlan": ["incast"],
    "leaf-spine": ["permutation", "allreduce"],
    "long-cable": ["long-cable"],
    "lossy": ["incast-dcqcn"],
    "macsec": ["incast"],
    "qualify-1g": ["rpc"],
    "rail": ["allreduce", "moe"],
    "star": [path.relative_to(PROFILES).with_suffix("").as_posix()
             for path in sorted([*PROFILES.glob("*.cfg"), *PROFILES.glob("nightly/*.cfg")])
             if path.stem != "long-cable"],
    "star-400g": ["tuning/incast-8"],
    "telemetry": ["telemetry/hops", "telemetry/incast"],
    "torus": ["direct/tornado"],
    "transports": ["transports/all-to-all"],
    "trimming": ["trimming/overload", "transports/uet"],
    "vxlan": ["tenants/allreduce"],
    **{f"failures/{path.stem}": [f"failures/{path.stem}"]
       for path in sorted(LABS.glob("failures/*.cfg"))},
}
PAIRS = [(lab, profile) for lab, profiles in PROFILES_OF_LAB.items() for profile in profiles]
PAIRS_IN_TWO_PROCESSES = [(lab, profile) for lab, profile in PAIRS if lab in ("star", "demo")]


def figures(*results):
    """Of one process, or of a generator and its switch."""
    found = {("totals", "marks"): results[-1]["totals"]["ecn_marked_frames"],
             ("totals", "pauses"): sum(result["totals"]["pfc_rx_frames"] for result in results)}
    for name, job in results[0]["jobs"].items():
        found[name, "completion_s"] = job["completion_s"]
        for key in ("p50_s", "p99_s"):
            found[name, key] = job.get("latency", {}).get(key)
    return found


def assert_agrees(weir, files, live, *switch, exactly=True):
    simulated = weir("sim", *files, "--json", "-").json
    assert live["verdict"] == simulated["verdict"], live["reasons"]
    assert live["tester"]["shortfalls"] == []
    assert figures(live, *switch) == {
        key: value if exactly else pytest.approx(value, rel=TOLERANCES[key[1]])
        for key, value in figures(simulated).items()}


@pytest.fixture
def files(lab, profile, tmp_path, monkeypatch):
    paths = [LABS / f"{lab}.cfg", PROFILES / f"{profile}.cfg"]
    if lab != "macsec":
        return paths
    if macsec_support.why_not():
        pytest.skip(macsec_support.why_not())
    monkeypatch.setenv("WEIR_STATE_DIR", str(tmp_path / "state"))
    keys = macsec_support.write_keys(tmp_path / "macsec.keys", f"an=0 key={'5a' * 32}\n")
    return [*paths, *sets(f"defaults.macsec.key_file={keys}")]


def test_every_lab_without_a_device_is_listed():
    needs_none = {path.relative_to(LABS).with_suffix("").as_posix()
                  for path in LABS.glob("**/*.cfg") if "device" not in path.read_text()}
    assert needs_none == set(PROFILES_OF_LAB)


@pytest.mark.rig
@pytest.mark.parametrize("lab, profile", PAIRS)
def test_run(weir, files):
    assert_agrees(weir, files, weir("run", *files, "--slowdown", SLOWDOWN, "--json", "-").json)


@pytest.mark.rig
@pytest.mark.parametrize("lab, profile", PAIRS_IN_TWO_PROCESSES)
def test_switch_and_gen(weir, files, profile):
    options = ["--slowdown", SLOWDOWN, "--link-socket", "link", "--json", "-"]
    switch = weir.start("switch", files[0], *options)
    hosts = weir("gen", *files, *options).json
    # A watchdog polls by its switch's clock, which began some time before the generator's.
    assert_agrees(weir, files, hosts, switch.stop(0).json, exactly=profile != "pause-storm")


@pytest.mark.parametrize("lab, profile",
                         [("star", "incast"), ("star", "allreduce"), ("rail", "moe"),
                          ("credits", "incast")])
def test_two_workers(weir, files):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("two workers need two CPUs")
    live = weir("run", *files, "--slowdown", SLOWDOWN, "--lcores", f"{cpus[0]},{cpus[1]}",
                "--json", "-", code=0).json
    assert_agrees(weir, files, live, exactly=False)
