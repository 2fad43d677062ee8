# SPDX-License-Identifier: BSD-3-Clause
"""weir check: a lab's shape, its drawing, and the warnings."""

import itertools
import json
import random
import re
import subprocess

import pytest
from conftest import ROOT
from live_support import sets

HEAD = """format = 1; defaults = { speed = "100G"; };
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
"""
JOB = 'format = 1; jobs = { j = { pattern = "incast"; from = "h1"; to = "h0"; size = "4KB"; }; };'
LEAF_SPINE = HEAD + """
fabric = { topology = "leaf-spine"; leaves = 4; spines = 2; hosts_per_leaf = 4; };"""


def graph(links, hosts, routes=None, bridges=()):
    """Switch N is sN, with the port toM towards sM and, if it is in `hosts`, the host hN."""
    text = HEAD + "switches = {"
    for n in sorted({n for link in links for n in link}):
        ports = [f'to{b} = {{ link = "s{b}.to{a}"; }};'
                 for link in links for a, b in (link, link[::-1]) if a == n]
        ports += ["host = {};"] * (n in hosts)
        mode = "bridge" if n in bridges else "router"
        given = f"routes = ({routes[n]});" if n in (routes or {}) else ""
        text += f's{n} = {{ mode = "{mode}"; {given} ports = {{ {" ".join(ports)} }}; }};\n'
    text += "}; hosts = {"
    return text + "".join(f'h{n} = {{ link = "s{n}.host"; }};' for n in hosts) + "};"


def ring(count):
    return [(n, (n + 1) % count) for n in range(count)]


def route(to, *via):
    return f'{{ to = "{to}"; via = {json.dumps(via)}; }}'


def events(**each):
    return JOB + "events = {" + "".join(
        f'{name} = {{ kind = "link-down"; {keys}; }};' for name, keys in each.items()) + "};"


@pytest.fixture
def check(weir, tmp_path):
    def run(lab, *args, profile=None, code=0):
        files = {"lab.cfg": lab} | ({"profile.cfg": profile} if profile else {})
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return weir("check", *files, *args, code=code)
    return run


@pytest.fixture
def warnings(check):
    def run(lab, *args, **keywords):
        found = check(lab, "--json", "-", *args, **keywords).json["warnings"]
        by_kind = {warning["kind"]: warning["text"] for warning in found}
        assert len(by_kind) == len(found)
        return by_kind
    return run


def circle(text):
    ports = re.findall(r"s\d+\.to\d+", text)
    assert ports[0] == ports[-1]
    return ports[:-1]


def test_size_and_the_worst_switch(check):
    found = check(LEAF_SPINE, "--json", "-", "--set", "switches.leaf2.ports.p4.speed=25G").json
    assert found["size"] == {"hosts": 16, "ranks": 16, "switches": 6, "links": 24}
    assert found["tiers"] == {
        "1": {"switches": 4, "oversubscription": 400 / 125, "worst_switch": "leaf2"},
        "2": {"switches": 2, "oversubscription": None, "worst_switch": None}}
    assert found["bisection"] == {"bandwidth_bps": 325e9, "full_bps": 800e9}
    assert found["switches"]["spine0"]["mode"] == "router"


def test_a_second_plane_adds_hosts_but_no_ranks(check):
    size = check(LEAF_SPINE, "--json", "-", "--set", "fabric.planes=2",
                 "--set", "defaults.endpoints=3").json["size"]
    assert (size["hosts"], size["ranks"]) == (32, 48)


def test_a_large_lab_fits_a_screen(check):
    text = check(HEAD + 'fabric = { topology = "rail"; servers = 128; };').stdout
    assert len(text.splitlines()) < 40
    assert "hosts 1024" in text and "51.2 Tb/s" in text and "spine0" in text
    assert "Warning" not in text


def shortest_path_turns(links, hosts):
    """The triples of switches in a row on any shortest path between two hosts."""
    arcs = set(links) | {link[::-1] for link in links}
    turns = set()
    for start in hosts:
        paths, seen = [(start,)], {start}
        while paths:
            paths = [(*path, b) for path in paths for a, b in arcs
                     if a == path[-1] and b not in seen]
            seen |= {path[-1] for path in paths}
            turns |= {path[i:i + 3] for path in paths if path[-1] in hosts
                      for i in range(len(path) - 2)}
    return turns


def girth(turns):
    walks = {(turn[:2], turn[:2]) for turn in turns}
    for length in range(1, len(turns) + 1):
        walks = {(first, turn[1:]) for first, last in walks for turn in turns if turn[:2] == last}
        if any(first == last for first, last in walks):
            return length
    return 0


def least_cut(links, hosts, count):
    """Tries every cut of the switches. A host on the wrong side costs its own link."""
    return min(sum((a in side) != (b in side) for a, b in links)
               + abs(len(side & set(hosts)) - len(hosts) // 2)
               for size in range(count + 1)
               for side in map(set, itertools.combinations(range(count), size)))


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_agree_with_brute_force(check, seed):
    rng = random.Random(seed)
    count = rng.randint(4, 9)
    links = {(rng.randrange(n), n) for n in range(1, count)}
    links = sorted(links | {tuple(sorted(rng.sample(range(count), 2))) for _ in range(4)})
    hosts = sorted(rng.sample(range(count), count - rng.randrange(3)))
    found = check(graph(links, hosts), "--json", "-").json

    bisection = found["bisection"]
    assert least_cut(links, hosts, count) * 100e9 <= bisection["bandwidth_bps"]
    assert bisection["bandwidth_bps"] <= bisection["full_bps"] == len(hosts) // 2 * 100e9
    turns = shortest_path_turns(links, hosts)
    kinds = [warning["kind"] for warning in found["warnings"]]
    assert kinds == ["buffer_cycle"] * (girth(turns) > 0)
    for warning in found["warnings"]:
        path = [int(re.search(r"\d+", port)[0]) for port in circle(warning["text"])]
        assert len(path) == girth(turns)
        assert all(tuple((path * 2)[i:i + 3]) in turns for i in range(len(path)))


CLOCKWISE = {n: route(f"h{(n + 2) % 3}", f"to{(n + 1) % 3}") for n in range(3)}


def test_three_switches_deadlock_only_by_the_long_way_round(warnings):
    assert warnings(graph(ring(3), range(3))) == {}
    found = warnings(graph(ring(3), range(3), CLOCKWISE))
    assert list(found) == ["buffer_cycle"]
    assert sorted(circle(found["buffer_cycle"])) == ["s0.to1", "s1.to2", "s2.to0"]


@pytest.mark.parametrize("cure", ["classes.roce.lossless=false",
                                  "switches.s1.ports.to2.obey_pfc=false"])
def test_a_cycle_needs_pfc_all_the_way(warnings, cure):
    assert "buffer_cycle" not in warnings(graph(ring(3), range(3), CLOCKWISE), "--set", cure)


def test_a_cycle_runs_through_bridges(warnings):
    links = [(0, 1), (1, 2), (2, 4), (4, 3), (3, 5), (5, 0)]
    routes = CLOCKWISE | {2: route("h1", "to4")}
    found = warnings(graph(links, range(3), routes, bridges=(3, 4, 5)))
    assert sorted(circle(found["buffer_cycle"])) == sorted(f"s{a}.to{b}" for a, b in links)


def test_routes_that_no_traffic_takes_are_harmless(warnings):
    routes = {n: route("default", f"to{(n + 1) % 3}") for n in range(3)}
    assert warnings(graph(ring(3), range(3), routes)) == {}


def test_a_loop_on_one_next_hop_of_two(warnings):
    found = warnings(graph([(0, 1), (1, 2)], (0, 2), {1: route("h2", "to0", "to2")}))
    assert sorted(found) == ["buffer_cycle", "routing_loop"]
    assert "routes to h2" in found["routing_loop"]
    assert circle(found["routing_loop"]) == ["s0.to1", "s1.to0"]


def test_hosts_that_cannot_reach_each_other(warnings):
    text = warnings(graph([(0, 1), (2, 3)], range(4)))["unreachable"]
    assert "from h2 to h0" in text and "s2 has no route" in text and "8 of 12" in text
    star = HEAD + 'fabric = { topology = "star"; hosts = 3; };'
    assert "4 of 6" in warnings(star, "--set", "switches.s0.ports.p2.vlan=7")["unreachable"]


def test_detours_after_link_failures(warnings):
    """A leaf-spine deadlocks once traffic has to bounce off two leaves (Hu et al., Tagger)."""
    first, second = 'link = "leaf0.p4"; at = "1ms"', 'link = "leaf1.p5"; at = "3ms"'
    assert warnings(LEAF_SPINE, profile=events(a=first)) == {}
    assert warnings(LEAF_SPINE, profile=events(a=first + '; duration = "1ms"', b=second)) == {}
    found = warnings(LEAF_SPINE, profile=events(b=second, a=first))
    assert list(found) == ["buffer_cycle"]
    assert found["buffer_cycle"].startswith("after event b, ")
    assert found["buffer_cycle"].count("->") == 4
    silent = events(b=second, a=first).replace("link-down", "link-silent")
    assert warnings(LEAF_SPINE, profile=silent) == {}
    assert warnings(LEAF_SPINE, "--set", "defaults.bfd={}", profile=silent) == found


def test_an_event_is_blamed_only_for_what_is_new(warnings):
    found = warnings(graph(ring(3) + [(0, 3)], range(4), CLOCKWISE),
                     profile=events(cut='link = "h3"; at = "1ms"'))
    assert not found["buffer_cycle"].startswith("after")
    assert found["unreachable"].startswith("after event cut") and "6 of 12" in found["unreachable"]


STAR = """format = 1; fabric = { topology = "star"; hosts = 3; };
defaults = { speed = "100G"; mtu = 4200; buffer = { size = "32MiB"; }; };
classes = { roce = { priority = 3; dscp = 26; lossless = true;
                     ecn = { kmin = "400KB"; kmax = "1600KB"; pmax = 0.2; }; };
            cnp = { priority = 6; dscp = 48; strict = true; }; };"""


def options(settings):
    return sets(*settings.split())


@pytest.mark.parametrize("kind, fault, words, cure", [
    ("late_ecn", "classes.roce.limit=200KB", "with 400 KB in the queue",
     "classes.roce.ecn.kmin=399KB"),
    ("small_headroom", "classes.roce.headroom=1MB hosts.h1.delay=50us", "at s0.p1",
     "classes.roce.headroom=auto"),
    ("small_headroom", "defaults.buffer.headroom_pool=20KB", "and 2 more like it",
     "defaults.buffer.headroom_pool=1MB"),
    ("mtu_mismatch", "hosts.h1.mtu=1500", "1500 and its peer s0.p1",
     "switches.s0.ports.p1.mtu=1500"),
    ("small_ipv6_mtu", "defaults.ip_version=6 defaults.mtu=1279", "h0 has",
     "defaults.mtu=1280"),
    ("idle_port", "switches.s0.ports.P1={mtu=1500;}", "s0.P1",
     "switches.s0.ports.P1.device=net_null"),
    ("pfc_mismatch", "hosts.h2.obey_pfc=false", "of its peer s0.p2", "classes.roce.lossless=false"),
    ("dscp_untrusted", "defaults.trust=pcp hosts.h0.vlan=-1", "s0.p0 trusts PCP",
     "switches.s0.ports.p0.trust=dscp"),
    ("pausable_cnps", "classes.cnp.lossless=true", "class cnp", "classes.roce.ecn.enabled=false"),
    ("no_watchdog", "defaults.watchdog.enabled=false", "s0 has no", "classes.roce.lossless=false"),
])
def test_a_bad_setting_is_named_until_it_is_cured(warnings, kind, fault, words, cure):
    found = warnings(STAR, *options(fault))
    assert list(found) == [kind] and words in found[kind]
    assert warnings(STAR, *options(f"{fault} {cure}")) == {}


def test_a_class_needs_a_dscp_where_that_is_trusted(warnings):
    lab = STAR.replace("dscp = 26;", "")
    assert "set classes.roce.dscp" in warnings(lab)["dscp_unmapped"]
    assert warnings(lab, *options("defaults.trust=pcp")) == {}


def test_congestion_control_needs_marks(warnings):
    unmarked = options("transport.congestion=dcqcn classes.roce.ecn.enabled=false")
    job = JOB.replace("size", 'class = "roce"; size')
    assert list(warnings(STAR, *unmarked, profile=job)) == ["no_ecn"]
    assert warnings(STAR, *unmarked, *options("hosts.h0.impair.mark=5%"), profile=job) == {}


def test_ports_with_classes_of_their_own_are_listed_and_checked(check, warnings):
    own = sets("switches.spine*.classes.roce.weight=9")
    ports = check(LEAF_SPINE, *own, "--json", "-").json["ports"]
    assert {name for name, port in ports.items() if "classes" in port} == {
        f"spine{spine}.p{leaf}" for spine in range(2) for leaf in range(4)}
    assert ports["spine1.p3"]["classes"]["roce"]["weight"] == 9
    assert "roce at spine1.p3" in check(LEAF_SPINE, *own).stdout
    lossy = warnings(LEAF_SPINE, *sets("hosts.h0.classes.roce.lossless=false"))
    assert "class roce is lossless at leaf0.p0 but not at its peer h0" in lossy["pfc_mismatch"]


def test_spraying_needs_out_of_order(warnings):
    spray = sets("defaults.balance.mode=spray")
    across = JOB.replace('"h1"', '"h4"')
    text = warnings(LEAF_SPINE, *spray, profile=across)["sprayed_in_order"]
    assert "leaf0 sprays packets, and job j" in text and "READ" not in text
    assert "READ" in warnings(LEAF_SPINE, *spray, *sets("jobs.j.verb=read"),
                              profile=across)["sprayed_in_order"]
    for cure in ("transport.out_of_order=true", "jobs.j.from=h1", "fabric.spines=1",
                 "defaults.balance.mode=flowlet"):
        assert warnings(LEAF_SPINE, *spray, *sets(cure), profile=across) == {}, cure


def test_a_ring_that_keeps_to_its_rails_is_not_sprayed(weir):
    def warns(*overrides):
        return "sprays packets" in weir("check", "rail", "allreduce", code=0, *sets(
            "defaults.balance.mode=spray", *overrides)).stdout

    assert not warns()
    assert warns("fabric.servers_per_leaf=4")


def test_a_job_may_put_its_cnps_in_a_lossless_class(warnings):
    job = JOB.replace('size', 'class = "roce"; transport = { congestion = "dcqcn"; }; size')
    assert warnings(STAR, profile=job) == {}
    found = warnings(STAR, profile=job.replace("congestion", 'cnp_class = "roce"; congestion'))
    assert list(found) == ["pausable_cnps"]


def test_pcp_is_lost_between_bridges_unless_they_tag(warnings):
    lab = graph([(0, 1)], (0, 1), bridges=(0, 1))
    untrusted = warnings(lab, *options("defaults.trust=pcp"))["dscp_untrusted"]
    assert "s1.to0 sends it untagged" in untrusted
    assert warnings(lab, *options("defaults.trust=pcp defaults.vlan=7 defaults.trunk=[7]")) == {}


@pytest.mark.parametrize("lab", sorted(ROOT.glob("config/*.cfg")), ids=lambda lab: lab.name)
def test_the_shipped_labs_raise_no_alarm(weir, lab):
    assert weir("check", lab, "--json", "-", code=0).json["warnings"] == []


def test_warnings_are_printed(check):
    lab = graph(ring(5), range(5))
    assert "Warning: PFC can deadlock" in check(lab).stdout
    assert "Warning: PFC can deadlock" in check(lab, "--dot", "-").stderr


def lay_out(text):
    done = subprocess.run(["dot", "-Tjson0"], input=text, text=True, capture_output=True,
                          check=True)
    assert done.stderr == ""
    drawing = json.loads(done.stdout)
    heights = {node["name"]: float(node["pos"].split(",")[1])
               for node in drawing["objects"] if "pos" in node}
    return heights, drawing["edges"]


def test_graphviz_ranks_the_tiers(check):
    lab = HEAD + 'fabric = { topology = "fat-tree"; k = 4; uplink_speed = "400G"; };'
    heights, edges = lay_out(check(lab, "--dot", "-").stdout)
    rows = [{y for name, y in heights.items() if name.startswith(stem)}
            for stem in ("h", "leaf", "spine", "core")]
    assert [y for row in rows for y in row] == sorted(set(heights.values()))
    assert len(heights) == 36
    assert sorted(edge["label"] for edge in edges) == ["100 Gb/s"] * 16 + ["400 Gb/s"] * 32


def test_names_that_graphviz_reserves(check, tmp_path):
    lab = HEAD + """switches = { graph = { ports = { edge = {}; a-1 = {}; }; }; };
        hosts = { node = { link = "graph.edge"; }; x--y = { link = "graph.a-1"; }; };"""
    assert "No errors" in check(lab, "--dot", "lab.dot").stdout
    heights, edges = lay_out((tmp_path / "lab.dot").read_text())
    assert set(heights) == {"graph", "node", "x--y"}
    assert {edge["taillabel"] for edge in edges} == {"edge", "a-1"}


@pytest.mark.parametrize("args, cause", [
    (("--dot", "-", "--json", "-"), "two outputs"),
    (("--dot", "out", "--json", "out"), "two outputs"),
    (("--dot", "lab.cfg"), "it is the input file"),
    (("--dot", "missing/lab.dot"), "No such file"),
    (("--dot", "/dev/full"), "No space left"),
])
def test_a_drawing_that_cannot_be_written(check, args, cause):
    assert cause in check(LEAF_SPINE, *args, code=2).stderr
