# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify on several switches: a sound fabric passes, and each fault is put in its place."""
import pytest
from conftest import BINARY, ROOT

CLASSES = {
    "bulk": {"priority": 0},
    "roce": {"priority": 3, "dscp": 26, "lossless": True,
             "ecn": {"kmin": "50KB", "kmax": "200KB", "pmax": "20%"}},
    "cnp": {"priority": 6, "dscp": 48, "strict": True},
}
PORTS_UNHASHED = 'balance.fields=["src_ip","dst_ip"]'


def fabric(shape, **defaults):
    return {"fabric": shape, "classes": CLASSES,
            "defaults": {"speed": "100G", "buffer": {"size": "8MiB"}, **defaults}}


def leaf_spine(leaves=3, hosts=3, spines=3, links=1, **defaults):
    return fabric({"topology": "leaf-spine", "leaves": leaves, "hosts_per_leaf": hosts,
                   "spines": spines, "links": links}, **defaults)


FAT_TREE = fabric({"topology": "fat-tree", "k": 4})
LAGS = leaf_spine(hosts=4, spines=2, links=2, lags="auto")
BFD = leaf_spine(spines=2, bfd={"interval": "100us"}, failover="100us")
BRIDGES = {
    "classes": CLASSES, "defaults": {"speed": "100G", "buffer": {"size": "8MiB"}, "lags": "auto"},
    "switches": {
        "a": {"ports": {"u0": {"link": "b.u0"}, "u1": {"link": "b.u1"},
                        **{f"p{n}": {"link": f"h{n}"} for n in range(4)}}},
        "b": {"ports": {"u0": {}, "u1": {}, **{f"p{n}": {"link": f"h{n}"} for n in range(4, 8)}}}},
    "hosts": {f"h{n}": {} for n in range(8)},
}


def with_verdict(result, verdict):
    return {name for name, test in result["tests"].items() if test["verdict"] == verdict}


def only_failure(result, name):
    assert with_verdict(result, "fail") == {name}
    return result["tests"][name]


def test_a_sound_fabric_passes_at_every_link(qualify):
    result = qualify(leaf_spine(leaves=3, hosts=2, spines=2), code=0).json
    tests = result["tests"]
    inner = {f"leaf{n}.p{p}" for n in range(3) for p in (2, 3)}
    inner |= {f"spine{n}.p{p}" for n in range(2) for p in range(3)}
    for name in "paths", "pfc-spread", "pfc-victims", "marking", "failover":
        assert inner <= set(tests[f"fabric-{name}"]["ports"]), name
    assert {"pfc-lossless-stops", "roce-incast", "roce-dcqcn", "roce-allreduce",
            "rfc2544-throughput", "fabric-balance"} <= with_verdict(result, "pass")
    assert "ecn-curve" not in tests
    spread = tests["fabric-pfc-spread"]
    assert spread["measured"]["switches"] == 3
    assert spread["measured"]["held_bytes"] == pytest.approx(spread["expected"]["held_bytes"], 0.1)
    assert tests["fabric-pfc-victims"]["measured"]["held_victims"] > 0
    assert tests["fabric-failover"]["measured"]["failover_s"] == pytest.approx(1e-3, 0.02)
    latency = tests["rfc2544-latency"]
    assert latency["measured"]["idle_latency_1518_s"] == pytest.approx(
        latency["expected"]["idle_latency_1518_s"], 0.02)


@pytest.mark.parametrize("lab, overrides, passed", [
    (FAT_TREE, [], {"balance", "marking", "failover"}),
    (LAGS, [], {"members", "marking", "failover"}),
    (BRIDGES, [], {"members", "pfc-spread", "failover"}),
    (BFD, [], {"silent-failover", "bfd-storms", "bfd-congestion"}),
    (leaf_spine(), ["defaults.ip_version=6"], {"balance"}),
    (leaf_spine(), ["defaults.balance.mode=spray"], {"members", "pfc-spread", "failover"}),
    (leaf_spine(), ["defaults.balance.mode=flowlet"], {"members", "pfc-spread", "failover"}),
    (leaf_spine(), ["switches.spine0.ports.p1.speed=25G"], {"balance", "marking"}),
    (leaf_spine(leaves=2, spines=2), ["fabric.planes=2"], {"balance", "pfc-spread"}),
], ids=["fat-tree", "lags", "bridges", "bfd", "ipv6", "spray", "flowlet", "slow-link", "planes"])
def test_other_sound_fabrics_pass(qualify, lab, overrides, passed):
    result = qualify(lab, "fabric", overrides=overrides, options=["--seed=5"], code=0).json
    assert {f"fabric-{name}" for name in passed} <= with_verdict(result, "pass")


@pytest.mark.parametrize("fault, name, ports, reason", [
    ("spine1.ports.p2.obey_pfc=false", "pfc-spread", ["spine1.p2"], "spine1.p2, to leaf2.p4: "),
    ("leaf0.ports.p5.obey_pfc=false", "pfc-spread", ["leaf0.p5"], "leaf0.p5, to spine2.p0: "),
    ("spine2.classes.roce.ecn.enabled=false", "marking", [f"spine2.p{n}" for n in range(3)],
     "spine2, at spine2.p0-spine2.p2: 0 of "),
    ("leaf1.ports.p3.classes.roce.ecn.kmax=80KB", "marking", ["leaf1.p3"], "leaf1.p3, to spine0"),
    ("leaf2.failover=20ms", "failover", ["leaf2.p3", "leaf2.p4", "leaf2.p5"], "leaf2: "),
])
def test_a_fault_fails_one_test_and_is_placed(qualify, fault, name, ports, reason):
    result = qualify(leaf_spine(), "fabric", faults=[f"switches.{fault}"], code=1).json
    test = only_failure(result, f"fabric-{name}")
    assert test["failed_ports"] == ports
    assert len(test["reasons"]) == 1 and test["reasons"][0].startswith(reason)
    if name == "failover":
        assert test["measured"]["failover_s"] == pytest.approx(20e-3, 0.02)


@pytest.mark.parametrize("lab, fault, name", [
    (leaf_spine(), "spine1.classes.roce.lossless=false", "pfc-spread"),
    (FAT_TREE, "spine2.classes.roce.lossless=false", "pfc-spread"),
    (FAT_TREE, "core1.classes.roce.lossless=false", "pfc-spread"),
    (leaf_spine(), "leaf1.classes.roce.lossless=false", "pfc-spread"),
    (BFD, "spine0.bfd.dscp=26", "bfd-storms"),
    (leaf_spine(), "spine1.mtu=1500", "paths"),
])
def test_a_fault_of_a_whole_switch_is_not_put_on_its_neighbours(qualify, lab, fault, name):
    result = qualify(lab, f"fabric-{name}", faults=[f"switches.{fault}"], code=1).json
    test = result["tests"][f"fabric-{name}"]
    assert {port.split(".")[0] for port in test["failed_ports"]} == {fault.split(".")[0]}


def test_a_spine_is_timed_only_if_it_has_to_move_flows(qualify):
    faults = ["switches.spine1.failover=20ms"]
    test = qualify(leaf_spine(), "fabric-failover", faults=faults, code=0).test
    assert test["notes"][0].startswith("the failover of spine0-spine2 was not timed")
    test = qualify(leaf_spine(links=2), "fabric-failover", faults=faults, code=1).test
    assert test["reasons"][0].startswith("spine1: ") and not test.get("notes")


def test_equal_seeds_polarize_the_second_tier(qualify):
    result = qualify(FAT_TREE, "fabric-paths", "fabric-balance",
                     faults=["defaults.balance.seed=1"], code=1).json
    test = only_failure(result, "fabric-balance")
    assert [port.split(".")[0] for port in test["failed_ports"]] == [f"spine{n}" for n in range(8)]
    assert test["measured"]["max_over_mean"] == pytest.approx(2)


def test_a_small_mtu_between_switches_is_placed(qualify):
    result = qualify(leaf_spine(), "fabric-paths", faults=["switches.spine1.ports.p0.mtu=1500"],
                     code=1).json
    assert set(result["tests"]["fabric-paths"]["failed_ports"]) == {"spine1.p0", "leaf0.p4"}


def test_a_fault_in_a_lag_is_placed_among_its_members(qualify):
    result = qualify(LAGS, "fabric-pfc-spread", faults=["switches.leaf1.ports.p7.obey_pfc=false"],
                     code=1).json
    test = result["tests"]["fabric-pfc-spread"]
    assert test["failed_ports"] == ["leaf1.p6", "leaf1.p7"]
    assert test["reasons"][0].startswith("one of ")


def test_a_member_that_ignores_pfc_is_found_behind_a_large_headroom(qualify):
    lab = leaf_spine(hosts=2, spines=1, links=4, lags="auto", speed="400G",
                     buffer={"size": "16MiB", "alpha": "1/32"})
    test = qualify(lab, "fabric-pfc-spread", faults=["switches.leaf1.ports.p4.obey_pfc=false"],
                   code=1).test
    assert test["failed_ports"] == [f"leaf1.p{n}" for n in range(2, 6)]


@pytest.mark.parametrize("mode", ["ecmp", "spray"])
def test_marks_are_right_where_a_near_flow_meets_a_far_one(qualify, mode):
    overrides = ["defaults.speed=400G", "defaults.latency=500ns", "classes.roce.ecn.kmax=400KB",
                 "defaults.buffer.size=32MiB", f"defaults.balance.mode={mode}"]
    test = qualify(FAT_TREE, "fabric-marking", overrides=overrides, code=0).test
    assert {f"leaf{n}.p{p}" for n in range(8) for p in (0, 1)} <= set(test["ports"])
    assert test["measured"]["marked_frames"] == pytest.approx(
        test["expected"]["marked_frames"], 0.05)


def test_members_that_do_not_share_a_load_fail(qualify):
    result = qualify(BRIDGES, "fabric-members", faults=['switches.b.balance.fields=["protocol"]'],
                     code=1).json
    assert result["tests"]["fabric-members"]["failed_ports"] == ["b.u0", "b.u1"]


def test_a_hash_without_ports_is_placed(qualify):
    result = qualify(leaf_spine(spines=4), "fabric-balance",
                     faults=[f"switches.leaf1.{PORTS_UNHASHED}"], code=1).json
    ports = result["tests"]["fabric-balance"]["failed_ports"]
    assert {port.split(".")[0] for port in ports} == {"leaf1"}


def test_bfd_in_a_lossless_class_goes_down_in_a_storm(qualify):
    result = qualify(BFD, "fabric-bfd-storms", faults=["switches.spine1.ports.p2.bfd.dscp=26"],
                     code=1).json
    assert result["tests"]["fabric-bfd-storms"]["failed_ports"] == ["spine1.p2"]


def test_slow_bfd_fails_only_the_silent_failover(qualify):
    result = qualify(BFD, "fabric-failover", "fabric-silent-failover",
                     faults=["switches.leaf1.ports.p3.bfd.interval=2ms"], code=1).json
    assert only_failure(result, "fabric-silent-failover")["failed_ports"] == [
        "leaf1.p3", "spine0.p1"]


def test_a_switch_test_that_is_named_runs_on_each_edge_switch(qualify):
    result = qualify(leaf_spine(leaves=2), "pfc-thresholds", "roce-next-hops",
                     faults=["switches.leaf1.buffer.alpha=1/2"], code=1).json
    assert only_failure(result, "pfc-thresholds")["failed_ports"] == [
        f"leaf1.p{n}" for n in range(3)]
    assert with_verdict(result, "skip") == {"roce-next-hops"}


def test_one_switch_is_no_fabric(qualify):
    result = qualify(fabric({"topology": "star", "hosts": 3}), "fabric-paths", code=1).json
    assert result["tests"]["fabric-paths"]["reasons"] == [
        "it tests a fabric, and the lab has one switch"]


def tenants(layer=3):
    return leaf_spine(hosts=4, spines=2, vxlan={"tenants": {
        "red": {"vni": 5001, "hosts": "h0-h1,h4-h5,h8-h9"},
        "blue": {"vni": 5002, "hosts": "h2-h3,h6-h7,h10-h11", "layer": layer}}})


def test_sound_tenants_pass(qualify):
    result = qualify(tenants(layer=2), "fabric", code=0).json
    assert {"fabric-vxlan-ecn", "fabric-isolation", "fabric-tenants", "fabric-members",
            "fabric-failover"} <= with_verdict(result, "pass")
    figures = result["tests"]["fabric-tenants"]["measured"]
    assert figures["slowdown"] > 1.2 > figures["lossy_slowdown"]


def test_a_tunnel_that_hides_the_underlays_marks_fails(qualify):
    result = qualify(tenants(), "fabric-vxlan-ecn", faults=["defaults.vxlan.ecn=false"],
                     code=1).json
    assert ": 0 of " in result["tests"]["fabric-vxlan-ecn"]["reasons"][0]


def test_a_tunnels_wrong_dscp_is_put_on_its_vtep(qualify):
    test = qualify(tenants(), "fabric-pfc-spread", faults=["switches.leaf2.vxlan.dscp=0"],
                   code=1).test
    assert test["failed_ports"] == ["leaf2.p4", "leaf2.p5"] and not test.get("notes")
    test = qualify(tenants(), "fabric-pfc-spread", faults=["defaults.vxlan.dscp=0"], code=1).test
    assert test["notes"][0].startswith("no path between switches passed")


def test_tenants_that_are_one_fail_isolation(qualify):
    faults = ['defaults.vxlan.tenants={red={vni=5001;hosts="h0-h11";};}']
    test = qualify(tenants(), "fabric-isolation", faults=faults, code=1).json["tests"][
        "fabric-isolation"]
    assert len(test["failed_ports"]) == 12


def test_a_tunnel_that_makes_one_class_of_all_fails_its_tenants(qualify):
    result = qualify(tenants(), "fabric-tenants", faults=["defaults.vxlan.dscp=26"], code=1).json
    assert "a lossy stream" in result["tests"]["fabric-tenants"]["reasons"][0]


def test_virtual_channels_are_not_taken_for_classes(qualify):
    result = qualify(ROOT / "config/torus.cfg", "pfc-others-flow", "fabric-pfc-spread",
                     overrides=["fabric.shape=[3,3]", "fabric.hosts_per_router=2",
                                "fabric.routing=minimal", "defaults.buffer.size=8MiB"], code=0).json
    assert with_verdict(result, "pass") == {"pfc-others-flow", "fabric-pfc-spread"}


LIVE = ["--set=fabric.leaves=2", "--set=fabric.hosts_per_leaf=1", "--set=fabric.spines=2",
        "--set=defaults.speed=1G", "--set=defaults.buffer.size=2MiB", "--set=defaults.failover=5ms"]


def test_links_of_our_own_come_back_after_each_live_trial(weir):
    outcome = weir("qualify", ROOT / "config/leaf-spine.cfg", *LIVE, "--with-switch",
                   "fabric-failover", "--json", "-")
    assert outcome.code in (0, 3), outcome.test["reasons"]
    assert outcome.code == 3 or outcome.test["measured"]["links"] == 4


def test_the_users_command_takes_external_links_down(weir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("link")
    lab = [ROOT / "config/leaf-spine.cfg", *LIVE, "--link-socket", folder / "link"]
    weir.start("switch", *lab, "--socket", folder / "ctl").wait_for("forwarding")
    test = weir("qualify", *lab, "fabric-failover", "--json", "-", code=1).test
    assert test["verdict"] == "skip" and "--link-command" in test["reasons"][0]

    # The command fails at the second link, which ends the run with the first link's figures.
    command = (f'echo $WEIR_SWITCH.$WEIR_PORT $WEIR_LINK >> {folder}/log; '
               f'[ $WEIR_PORT = p1 ] || exit 7; '
               f'{BINARY} ctl --socket {folder}/ctl link $WEIR_LINK $WEIR_SWITCH.$WEIR_PORT')
    # The switch is another process, whose stalls the tester cannot see, so it is allowed long.
    outcome = weir("qualify", *lab, "--set=defaults.failover=100ms", "fabric-failover",
                   "--link-command", command, "--json", "-")
    assert (folder / "log").read_text().startswith("leaf0.p1 down\nleaf0.p1 up\n")
    if outcome.code != 3:
        assert outcome.code == 2
        assert ("--link-command, to set leaf0.p2 down: exited with status 7; "
                "setting it up again failed too") in outcome.stderr
        assert outcome.test["measured"]["lost_frames"] > 0
