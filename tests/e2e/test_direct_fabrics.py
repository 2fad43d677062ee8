# SPDX-License-Identifier: BSD-3-Clause
"""Dragonfly, Dragonfly+ and torus: wiring, routes, virtual channels and throughput."""

import collections
import itertools
import json
import math
import re
import subprocess

import pytest
from conftest import ROOT, sets
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import rdpcap
from shipped import PROFILES, STAR

DRAGONFLY = ROOT / "config/dragonfly.cfg"
PLUS = ROOT / "config/dragonfly-plus.cfg"
TORUS = ROOT / "config/torus.cfg"
UNIFORM = PROFILES / "direct/uniform.cfg"
SHIFT = PROFILES / "direct/group-shift.cfg"
TORNADO = PROFILES / "direct/tornado.cfg"

ROUTINGS = ("minimal", "valiant", "ugal")
SMALL_BUFFERS = ("classes.roce.limit=40KB", "defaults.watchdog.enabled=false")


def shift(hosts, places):
    return (f"jobs.load.from=h0-h{hosts - 1}",
            f'jobs.load.to="h{places}-h{hosts - 1},h0-h{places - 1}"')


def channels(count):
    """For a class at priority 2."""
    return f"classes.roce.virtual_channels={list(range(2, 2 + count))}"


def write(source, target, **events):
    return {"transport": {"out_of_order": True, "timeout": "200us"}, "events": events,
            "jobs": {"load": {"pattern": "incast", "from": source, "to": target, "size": "400KB"}}}


@pytest.fixture
def check(weir):
    def run(lab, *overrides, profile=()):
        return weir("check", lab, *profile, *sets(*overrides), "--json", "-", code=0).json
    return run


def cycles(description):
    return [w["text"] for w in description["warnings"] if w["kind"] == "buffer_cycle"]


def router_links(description):
    """How many links join each pair of routers."""
    ends = [(name.split(".")[0], port["peer"].split(".")[0])
            for name, port in description["ports"].items()]
    return collections.Counter((a, b) for a, b in ends if a[0] != "h" and b[0] != "h")


def data_links(result):
    """The ports between routers that sent data, with their frames."""
    return {(node, name): port["tx_frames"] for node, each in result["nodes"].items()
            for name, port in each["ports"].items()
            if node[0] != "h" and port["tx_bytes"] > 1000 * port["tx_frames"] > 0}


def test_a_dragonfly_is_wired_as_booksim_wires_it(check):
    expected = {(f"r{4 * g + a}", f"r{4 * g + b}")
                for g in range(9) for a, b in itertools.permutations(range(4), 2)}
    expected |= {(f"r{4 * i + (j - (j > i)) // 2}", f"r{4 * j + (i - (i > j)) // 2}")
                 for i, j in itertools.permutations(range(9), 2)}
    assert router_links(check(DRAGONFLY)) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize("lab, groups, stem, each", [
    (DRAGONFLY, 3, "r", 4), (DRAGONFLY, 4, "r", 2), (DRAGONFLY, 6, "r", 1),
    (PLUS, 5, "spine", 4), (PLUS, 6, "spine", 3), (PLUS, 17, "spine", 1)])
def test_every_pair_of_groups_has_as_many_links(check, lab, groups, stem, each):
    between = collections.Counter()
    for ends, count in router_links(check(lab, f"fabric.groups={groups}")).items():
        if all(end.startswith(stem) for end in ends):
            between[tuple(int(end[len(stem):]) // 4 for end in ends)] += count
    assert [between[pair] for pair in itertools.permutations(range(groups), 2)] == \
        [each] * (groups * (groups - 1))


def test_a_torus_joins_its_neighbours_in_each_dimension(check):
    def name(x, y, z):
        return f"r{x % 4 + 4 * (y % 3) + 12 * (z % 2)}"

    steps = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
    assert router_links(check(TORUS, "fabric.shape=[4,3,2]")) == collections.Counter(
        (name(x, y, z), name(x + a, y + b, z + c)) for a, b, c in steps
        for x, y, z in itertools.product(range(4), range(3), range(2)))


@pytest.mark.parametrize("lab, hosts, mean_links", [(DRAGONFLY, 72, 166 / 71),
                                                    (TORUS, 64, 4 * 64 / 63)])
def test_minimal_routes_have_their_textbook_length(sim, lab, hosts, mean_links):
    result = sim(lab, UNIFORM, "fabric.routing=minimal", f"jobs.load.size={hosts * 4000}").json
    sent = sum(port["tx_bytes"] for node, each in result["nodes"].items() if node[0] == "r"
               for port in each["ports"].values())
    offered = sum(each["ports"]["p0"]["tx_bytes"] for node, each in result["nodes"].items()
                  if node[0] == "h")
    assert sent / offered - 1 == pytest.approx(mean_links, rel=0.002)


# The ceilings add up the load that each path puts on each link, as a share of a host's line rate.
@pytest.mark.parametrize("lab, profile, overrides, ceilings", [
    (DRAGONFLY, UNIFORM, (), (1, 0.538, 1)),
    (DRAGONFLY, SHIFT, (), (1 / 8, 7 / 16, 9 / 16)),
    (PLUS, SHIFT, shift(80, 16), (4 / 16, 6 / 16, 10 / 16)),
    (TORUS, UNIFORM, (), (63 / 64, 1 / 2, 63 / 64)),
    (TORUS, TORNADO, (), (1 / 3, 1 / 2, 8 / 15)),
], ids=["dragonfly-uniform", "dragonfly-shift", "plus-shift", "torus-uniform", "tornado"])
def test_throughput_is_near_its_ceiling(sim, lab, profile, overrides, ceilings):
    def share(routing):
        job = sim(lab, profile, *overrides, "jobs.load.size=4MB",
                  f"fabric.routing={routing}").json["jobs"]["load"]
        return job["busbw_bps"] / job["ceiling_bps"]

    minimal, valiant, ugal = map(share, ROUTINGS)
    assert 0.85 * ceilings[0] <= minimal <= ceilings[0]
    assert 0.85 * ceilings[1] <= valiant <= ceilings[1]
    assert 0.8 * max(minimal, valiant) <= ugal <= ceilings[2]


def test_dctcp_keeps_a_torus_near_its_ceiling_without_a_fixed_window(sim):
    job = sim(TORUS, TORNADO, "jobs.load.size=4MB", "fabric.routing=minimal", "transport.window=0",
              "transport.congestion=dctcp",
              'classes.roce.ecn={kmin="100KB";kmax="100KB";pmax="100%";}').json["jobs"]["load"]
    assert 0.85 / 3 <= job["busbw_bps"] / job["ceiling_bps"] <= 1 / 3


def test_a_detour_through_a_group_can_fill_a_local_link(sim):
    job = sim(DRAGONFLY, SHIFT, *shift(72, 16), "jobs.load.size=2MB", "fabric.routing=valiant",
              "fabric.waypoint=group", channels(3)).json["jobs"]["load"]
    assert 0.85 * 7 / 24 <= job["busbw_bps"] / job["ceiling_bps"] <= 7 / 24


@pytest.mark.parametrize("routing, mode, has_one_path", [
    ("valiant", "ecmp", True), ("valiant", "flowlet", True), ("valiant", "spray", False),
    ("ugal", "ecmp", True), ("ugal", "spray", True)])
def test_a_lone_flow_keeps_its_path_unless_valiant_sprays(sim, routing, mode, has_one_path):
    result = sim(DRAGONFLY, write("h0", "h70"), f"fabric.routing={routing}",
                 f"defaults.balance.mode={mode}").json
    assert (len(data_links(result)) <= (7 if routing == "valiant" else 4)) == has_one_path
    assert (result["jobs"]["load"]["reordered_frames"] == 0) == has_one_path


@pytest.mark.parametrize("lab, overrides, needed", [
    (DRAGONFLY, ("fabric.routing=minimal",), 2),
    (DRAGONFLY, ("fabric.routing=valiant", "fabric.waypoint=group"), 3),
    (DRAGONFLY, ("fabric.routing=valiant",), 4),
    (DRAGONFLY, ("fabric.routing=ugal",), 4),
    (PLUS, ("fabric.routing=ugal", "classes.roce.priority=2"), 2),
    (PLUS, ("fabric.routing=ugal", "fabric.groups=17", "classes.roce.priority=2"), 2),
    (TORUS, ("fabric.routing=minimal",), 2),
    (TORUS, ("fabric.routing=minimal", "fabric.shape=[4,5,4]"), 2),
    (TORUS, ("fabric.routing=valiant",), 4),
])
def test_check_says_how_many_priorities_a_routing_needs(check, lab, overrides, needed):
    enough = check(lab, *overrides, channels(needed))
    assert enough["routing"]["needed_priorities"] == needed and enough["warnings"] == []
    [text] = cycles(check(lab, *overrides, channels(needed - 1)))
    assert f"need {needed} priorities, and class roce has {needed - 1}" in text
    # Each link of the cycle leads to the router from which the next one leaves.
    ports = re.findall(r"\w+\.p\d+", text)
    assert ports[0] == ports[-1]
    for port, following in zip(ports, ports[1:]):
        assert enough["ports"][port]["peer"].split(".")[0] == following.split(".")[0]


@pytest.mark.parametrize("lab, profile, overrides, needed", [
    (DRAGONFLY, SHIFT, ("fabric.routing=valiant",), 4),
    (DRAGONFLY, UNIFORM, ("fabric.routing=minimal", "fabric.routers_per_group=2",
                          "fabric.global_links=1", "fabric.hosts_per_router=4"), 2),
    (PLUS, SHIFT, ("fabric.routing=valiant", "classes.roce.priority=2", *shift(80, 16)), 2),
    (TORUS, TORNADO, ("fabric.routing=minimal",), 2),
    (TORUS, TORNADO, ("fabric.routing=valiant",), 4),
])
def test_one_priority_deadlocks_and_the_prescribed_number_does_not(sim, lab, profile, overrides,
                                                                   needed):
    overrides = (*overrides, *SMALL_BUFFERS, "jobs.load.size=1MB", "transport.window=0")
    stuck = sim(lab, profile, *overrides, channels(1), code=1).json
    assert stuck["jobs"]["load"]["error"].startswith("deadlock")
    flowing = sim(lab, profile, *overrides, channels(needed)).json
    assert flowing["totals"]["pfc_tx_frames"] > 0 and flowing["totals"]["drops"] == 0


@pytest.mark.parametrize("overrides", [(), ("defaults.vlan=7", "defaults.trust=pcp")])
def test_frames_change_class_on_the_way_and_arrive_as_they_were_sent(sim, check, tmp_path,
                                                                     overrides):
    overrides = (*overrides, "fabric.routing=valiant", "classes.roce.dscp=[26,3]")
    # r35 has h70. Its p2 is a local link, and p5 a global one.
    ports = ("h70.p0", "r35.p2", "r35.p5")
    sim(DRAGONFLY, write("h0", "h70"), *overrides,
        options=[f"--capture={port}={port}.pcap" for port in ports])
    classes = check(DRAGONFLY, *overrides)["classes"].values()
    by_priority = {each["priority"]: each["dscp"] for each in classes}
    seen = set()
    for port in ports:
        frames = [Ether(bytes(f)) for f in rdpcap(str(tmp_path / f"{port}.pcap")) if len(f) > 1000]
        assert frames
        for frame in frames:
            label = bytes.fromhex(frame.src.replace(":", ""))
            assert (label[:3] == b"\x0e\x77\x1a") == (port != "h70.p0")
            priority = 2 if port == "h70.p0" else 2 + label[3]
            seen.add(priority)
            assert frame[IP].tos >> 2 == by_priority[priority]
            assert Dot1Q not in frame or frame[Dot1Q].prio == priority
            again = frame.copy()
            again[BTH].icrc = again[IP].chksum = None
            assert bytes(again) == bytes(frame)
    assert {2, 4, 5} <= seen


def test_a_port_s_own_class_settings_hold_in_each_channel(check):
    own = check(TORUS, "switches.r0.ports.p1.classes.roce.limit=50KB")["ports"]["r0.p1"]["classes"]
    assert {name: c["limit_bytes"] for name, c in own.items()} == dict.fromkeys(
        ["roce", "roce/vc1", "roce/vc2", "roce/vc3"], 50000)


def test_the_only_lossless_class_is_a_job_s_default_whatever_its_channels(sim):
    lab = {"fabric": {"topology": "torus", "shape": [4, 2]},
           "classes": {"rdma": {"priority": 4, "dscp": 26, "lossless": True,
                                "virtual_channels": [3, 4]}}}
    port = sim(lab, write("h0", "h2")).json["nodes"]["h0"]["ports"]["p0"]
    assert port["priorities"]["4"]["tx_frames"] == 98


def test_a_job_cannot_send_in_a_further_channel(weir):
    done = weir("check", TORUS, UNIFORM, "--set", 'jobs.load.class="roce/vc1"', code=2)
    assert "only routers use; name its class, roce" in done.stderr


def test_a_planned_storm_explains_watchdog_drops_in_all_of_its_class_s_channels(sim):
    profile = write("h5-h7", "h2", stuck={"kind": "stuck-pause", "host": "h2", "at": "10us",
                                          "duration": "5ms"})
    result = sim(TORUS, profile, "fabric.shape=[4,4]", "fabric.routing=valiant",
                 "jobs.load.size=4MB", "transport.timeout=1ms", "classes.roce.limit=40KB",
                 'defaults.watchdog={enabled=true;detect="1ms";poll="1ms";restore="1ms";}').json
    assert any(port["priorities"]["3"]["storms_detected"] for node in result["nodes"].values()
               for port in node["ports"].values())
    assert result["totals"]["lossless_drops"] > 0 and result["totals"]["unplanned_drops"] == 0


@pytest.mark.parametrize("overrides", [(), ("defaults.dcbx.willing=false",)])
def test_a_class_s_channels_share_its_weight(sim, overrides):
    """At r0.p2, h0's frames are in the first channel, and h15's, which wrapped, in the second."""
    def stream(source, target, name):
        return {"pattern": "stream", "from": source, "to": target, "class": name,
                "duration": "1ms"}

    profile = {"jobs": {"near": stream("h0", "h2", "roce"), "far": stream("h15", "h3", "roce"),
                        "bulk": stream("h1", "h4", "bulk")}}
    result = sim(TORUS, profile, "fabric.shape=[8,2]", "fabric.hosts_per_router=2",
                 "fabric.routing=minimal", 'classes.bulk={priority=1;dscp=10;limit="40KB";}',
                 "classes.roce.limit=40KB", *overrides).json
    sent = [result["nodes"]["r0"]["ports"]["p2"]["priorities"][p]["tx_frames"] for p in "123"]
    assert [each / sum(sent) for each in sent] == pytest.approx([0.5, 0.25, 0.25], abs=0.03)


def test_links_between_routers_may_be_unnumbered(sim):
    result = sim(TORUS, write("h0", "h2"), "fabric.routing=minimal",
                 "switches.r0.ports.p1.ip=unnumbered", "switches.r1.ports.p1.ip=unnumbered").json
    assert result["jobs"]["load"]["finished"] and ("r0", "p1") in data_links(result)


def cut(*links):
    return {f"cut{i}": {"kind": "link-down", "link": link, "at": "10us"}
            for i, link in enumerate(links)}


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize("lab, links", [
    (DRAGONFLY, ["r0.p5"]), (DRAGONFLY, ["r0-r1", "r0-r2", "r4-r5"]),
    (PLUS, ["spine0-spine4", "leaf0-spine1", "leaf4-spine6"]),
    (TORUS, ["r0-r1"]), (TORUS, ["r0-r1", "r4-r5", "r0-r8"])])
def test_every_host_is_still_reached_after_links_fail(sim, lab, links, routing):
    profile = write("all", "h0", **cut(*links)) | {"expect": []}
    profile["jobs"] = {"load": {"pattern": "all-to-all", "ranks": "all", "size": "80KB",
                                "start": "20us"}}
    result = sim(lab, profile, f"fabric.routing={routing}", "defaults.failover=1us").json
    assert result["jobs"]["load"]["finished"] and result["totals"]["drops"] == 0


@pytest.mark.parametrize("lab, links, needed", [
    (TORUS, ["r0-r1"], 2), (TORUS, ["r0-r1", "r4-r5"], None), (DRAGONFLY, ["r0-r1"], 2)])
def test_check_follows_the_routes_after_a_failure(check, tmp_path, lab, links, needed):
    events = "".join(f'cut{i} = {{ kind = "link-down"; link = "{link}"; at = "1us"; }};'
                     for i, link in enumerate(links))
    (tmp_path / "p.cfg").write_text(UNIFORM.read_text() + f"events = {{ {events} }};")

    def warnings(count):
        return check(lab, "fabric.routing=minimal", channels(count), profile=["p.cfg"])["warnings"]

    assert warnings(4) == []
    if needed is not None:
        assert warnings(needed) == []
    else:
        assert warnings(2) and all(w["text"].startswith("after event") for w in warnings(2))


@pytest.mark.parametrize("routing, ring, routers", [("minimal", 62, None), ("minimal", 63, 64),
                                                    ("ugal", 31, None), ("ugal", 32, 64)])
def test_check_warns_when_the_long_way_round_a_ring_outlasts_the_ttl(check, tmp_path, routing,
                                                                     ring, routers):
    (tmp_path / "p.cfg").write_text(
        UNIFORM.read_text()
        + 'events = { cut = { kind = "link-down"; link = "r0-r1"; at = "1us"; }; };')
    found = check(TORUS, f"fabric.routing={routing}", f"fabric.shape=[{ring},2]",
                  profile=["p.cfg"])["warnings"]
    assert [re.search(r"passes (\d+) routers", w["text"])[1] for w in found] == \
        ([str(routers)] if routers else [])


def test_qualify_takes_a_class_s_channels_as_one_class(qualify):
    outcome = qualify(TORUS, "fabric-pfc-spread", code=0, overrides=(
        "fabric.shape=[4,2]", "fabric.routing=minimal", "classes.roce.limit=40KB"))
    assert outcome.test["verdict"] == "pass" and "priorities" not in outcome.test


def test_qualify_does_not_blame_a_router_for_valiant_s_detours(qualify):
    outcome = qualify(TORUS, "fabric-paths", overrides=("fabric.routing=valiant",))
    assert outcome.test["verdict"] == "skip"


def test_it_runs_live_on_two_workers(run):
    result = run(TORUS, UNIFORM, "fabric.shape=[4,2]", "fabric.routing=valiant",
                 "defaults.speed=10G", "defaults.buffer.size=2MiB", "jobs.load.size=400KB",
                 options=["--slowdown", 100]).json
    assert result["jobs"]["load"]["finished"]
    assert result["totals"]["drops"] == result["totals"]["icrc_errors"] == 0


@pytest.mark.parametrize("lab, overrides", [(DRAGONFLY, ()), (PLUS, ()), (TORUS, ()),
                                            (TORUS, ("fabric.shape=[3,3,3]",
                                                     "fabric.hosts_per_router=3"))])
def test_the_drawing_has_no_node_on_another(weir, lab, overrides):
    text = weir("check", lab, *sets(*overrides), "--dot", "-", code=0).stdout
    done = subprocess.run(["dot", "-Tjson0"], input=text, text=True, capture_output=True,
                          check=True)
    places = [tuple(map(float, node["pos"].split(",")))
              for node in json.loads(done.stdout)["objects"]]
    assert done.stderr == "" and len(places) > 100
    assert min(math.dist(a, b) for a, b in itertools.combinations(places, 2)) >= 54


@pytest.mark.parametrize("lab, override, cause", [
    (DRAGONFLY, "fabric.groups=10", "join at most 9 groups"),
    (DRAGONFLY, "fabric.groups=2", "needs a third group"),
    (DRAGONFLY, "fabric.routers_per_group=64", "at most 4096"),
    (DRAGONFLY, "fabric.hosts_per_router=512", "would have 517 ports"),
    (DRAGONFLY, "classes.roce.virtual_channels=[3,4]", "class's own priority"),
    (DRAGONFLY, "classes.roce.virtual_channels=[2,6]", "claimed twice, by cnp and by roce"),
    (DRAGONFLY, "classes.roce.virtual_channels=[2,3,3]", "in the list twice"),
    (DRAGONFLY, "classes.roce.virtual_channels=[2,0]", "priority 0 carries ARP"),
    (DRAGONFLY, "classes.roce.virtual_channels=[2,8]", "found 8"),
    (DRAGONFLY, 'classes.roce.dscp=["0-47","49-63"]', "none is left"),
    (DRAGONFLY, "switches.r0.classes.roce.virtual_channels=[2]", "same virtual_channels"),
    (DRAGONFLY, "switches.r0.mode=bridge", "is a router"),
    (DRAGONFLY, "switches.r36={ports={p0={}}}", "cannot have other switches"),
    (DRAGONFLY, "defaults.auto_routes=false", "leave auto_routes out"),
    (TORUS, "fabric.shape=[8]", "two or three dimensions"),
    (TORUS, "fabric.shape=[8,1]", "found 1"),
    (TORUS, "fabric.shape=[32,32]", "a TTL of 64"),
    (TORUS, "fabric.waypoint=group", "waypoint"),
    (STAR, "classes.roce.virtual_channels=[3,4]", "only the routers of a dragonfly"),
])
def test_bad_settings_are_refused(weir, lab, override, cause):
    assert cause in weir("check", lab, "--set", override, code=2).stderr


def test_a_link_cannot_be_added_between_routers(weir):
    added = sets('switches.r0.ports.x={link="r9.x"}', "switches.r9.ports.x={mtu=4200}")
    assert "cannot be moved or added to" in weir("check", TORUS, *added, code=2).stderr
