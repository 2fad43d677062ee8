# SPDX-License-Identifier: BSD-3-Clause
"""The result names the bottleneck, and the manual names every key of the result."""

import re

import manual
from jobs_support import profile_of

# h0 to h3 are on leaf0, and h4 to h7 on leaf1. Only the hosts' links can be congested.
LAB = """format = 1;
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
defaults = { speed = "100G"; mtu = 4200; buffer = { size = "8MiB"; alpha = "1/16"; }; };
fabric = { topology = "leaf-spine"; leaves = 2; spines = 1; hosts_per_leaf = 4;
           uplink_speed = "400G"; };
"""
INCAST = 'in = { pattern = "incast"; from = "h4-h7"; to = "h0"; size = "4MB"; };'
ONE_FLOW = 'one = { pattern = "incast"; from = "h4"; to = "h0"; size = "4MB"; };'
STORM = 'storm = { pattern = "pause-storm"; from = "h0"; duration = "1ms"; };'
STREAM = 'udp = { pattern = "stream"; from = "h1"; to = "h5"; rate = "1%"; duration = "100us"; };'
ALLREDUCE = 'ring = { pattern = "allreduce"; ranks = "all"; size = "64KB"; };'
EVENTS = """events = {
    optic = { kind = "bit-errors"; link = "h4"; at = "10us"; duration = "20us";
              bit_error_rate = 1e-5; };
    late = { kind = "link-down"; link = "h3"; at = "10s"; }; };"""
TWO_SPINES = "fabric.spines=2"


def test_an_incast_is_traced_to_its_port(sim):
    outcome = sim(LAB, profile_of(INCAST))
    result = outcome.json
    links = result["bottleneck"]["hottest_links"]
    assert (links[0]["port"], links[0]["to"]) == ("leaf0.p0", "h0.p0")
    assert links[0]["utilization"] > 0.95
    every = [port["utilization"] for node in result["nodes"].values()
             for port in node["ports"].values()]
    assert [link["utilization"] for link in links] == sorted(every, reverse=True)[:5]
    # The spine's port down and the other leaf's port up pass the pauses on.
    assert result["bottleneck"]["pause_origins"] == [{
        "port": "leaf0.p0", "priority": 3, "kind": "congestion", "relaying_ports": 2,
        "pauses": result["nodes"]["leaf0"]["ports"]["p0"]["pauses_caused"]}]
    assert result["bottleneck"]["relaying_ports"] == 2
    assert "Hottest  leaf0.p0 to h0.p0" in outcome.stdout
    assert "from congestion at leaf0.p0, priority 3, relayed by 2 ports" in outcome.stdout


def test_a_storm_is_traced_to_its_host(sim):
    outcome = sim(LAB, profile_of(ONE_FLOW + STORM))
    assert outcome.json["bottleneck"]["pause_origins"][0] == {
        "port": "h0.p0", "priority": 3, "kind": "host", "relaying_ports": 3,
        "pauses": outcome.json["jobs"]["storm"]["storm_frames"]}
    assert "sent by host h0.p0" in outcome.stdout


def test_an_easy_run_has_nothing_to_say(sim):
    outcome = sim(LAB, profile_of(STREAM))
    assert outcome.json["bottleneck"]["pause_origins"] == []
    assert outcome.json["totals"]["max_over_mean"] is None
    assert not re.search(r"^(Hottest|Pauses|Slowest|Balance|event)", outcome.stdout, re.M)


def test_one_flow_on_two_paths_is_twice_the_mean(sim):
    outcome = sim(LAB, profile_of(ONE_FLOW) + 'expect = ["totals.max_over_mean == 2"];', TWO_SPINES)
    assert re.search(r"least even at leaf\d: the busiest port carried 2 times its share, "
                     r"fairness 0.5", outcome.stdout)


def test_the_slow_sender_is_named(sim):
    text = sim(LAB, profile_of(INCAST), "hosts.h6.speed=10G").stdout
    assert re.search(r"Slowest  job in: flow h6 to h0 at 9\.\d+ Gb/s .*; rank h6 took 3\.\d+ ms",
                     text)


def test_events_are_listed(sim):
    outcome = sim(LAB, profile_of(ONE_FLOW) + EVENTS)
    lost = outcome.json["events"]["optic"]["lost_frames"]
    assert lost > 0 and re.search(rf"^optic +10 us +yes +{lost} ", outcome.stdout, re.M)
    assert re.search(r"^late +10 s +no +0 +-", outcome.stdout, re.M)


def keys_of(value, parent=None):
    """Every key but users' own names, and the copies of their files."""
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item)
    elif isinstance(value, dict) and parent not in ("lab", "profile"):
        named = parent in ("jobs", "events", "nodes", "ports", "priorities")
        for key, child in value.items():
            yield from [] if named else [key]
            yield from keys_of(child, None if named else key)


def test_the_manual_names_every_key(sim):
    profile = profile_of(INCAST, STORM, STREAM, ALLREDUCE) + EVENTS
    result = sim(LAB, profile + 'expect = ["totals.icrc_errors == 0"];', TWO_SPINES).json
    keys = set(keys_of(result))
    assert {"xoff_tx_frames", "wred", "recovery_s", "flowlets", "pauses", "rank"} <= keys
    assert keys - manual.names("docs/reference/results.md") == set()


def test_only_the_switch_process_sees_where_pauses_begin(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text('format = 1; fabric = { topology = "star"; hosts = 2; };'
                                      + re.search("^classes.*", LAB, re.M)[0])
    (tmp_path / "profile.cfg").write_text(f"format = 1; jobs = {{ {STORM} }};")
    both = ("--link-socket", tmp_path / "s", "--slowdown", "100", "--json", "-")
    switch = weir.start("switch", "lab.cfg", *both)
    outside = weir("gen", "lab.cfg", "profile.cfg", *both).json
    origin, = switch.stop().json["bottleneck"]["pause_origins"]
    assert outside["bottleneck"]["pause_origins"] is None
    assert (origin["port"], origin["kind"], origin["priority"]) == ("h0.p0", "host", 3)
