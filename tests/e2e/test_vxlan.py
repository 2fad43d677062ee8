# SPDX-License-Identifier: BSD-3-Clause
"""Tenants and their tunnels."""

import subprocess
from ipaddress import ip_interface

import pytest
from control_support import Running
from jobs_support import write_profile
from live_support import wait_until
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

LAB = "vxlan"
# By layer: a tenant's hosts on the first, second, third and fourth leaf.
HOSTS = {3: ["h0", "h4", "h8", "h12"], 2: ["h2", "h6", "h10", "h14"]}
VNI = {3: "5001", 2: "5002"}
UPLINKS = ["p4", "p5", "p6", "p7"]
layers = pytest.mark.parametrize("layer", [2, 3])


def incast(layer, **more):
    to, *senders = HOSTS[layer]
    return {"jobs": {"i": {"pattern": "incast", "from": ",".join(senders), "to": to, "size": "4MB",
                           **more}}}


def stream(layer, **more):
    return {"jobs": {"s": {"pattern": "stream", "from": HOSTS[layer][0], "to": HOSTS[layer][1],
                           "rate": "50G", "frame": 1024, "duration": "200us", **more}}}


def port(result, name):
    node, _, name = name.partition(".")
    return result["nodes"][node]["ports"][name or "p0"]


def dissect(path, *fields):
    """Each field's values, outer first, in each RoCE frame, as tshark reads them."""
    lines = subprocess.run(
        ["tshark", "-r", path, "-o", "ip.check_checksum:TRUE", "-Y", "infiniband", "-T", "fields",
         *(f"-e{field}" for field in fields)], capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in lines.splitlines()]


@layers
@pytest.mark.parametrize("version", [4, 6])
def test_an_incast_crosses_the_tunnels_without_loss(sim, layer, version):
    result = sim(LAB, incast(layer, transport={"congestion": "none"}, size="8MB"),
                 f"defaults.ip_version={version}", "defaults.buffer.size=8MiB").json
    assert result["totals"]["drops"] == 0
    assert all(port(result, host)["pfc_rx_frames"] > 0 for host in HOSTS[layer][1:])
    assert sum(port(result, f"leaf0.{name}")["decapsulated_frames"] for name in UPLINKS) > 5800


@layers
def test_tshark_reads_the_outer_headers_that_the_manual_describes(sim, tmp_path, layer):
    sim(LAB, stream(layer, flows=32, duration="20us"), "fabric.spines=1",
        options=["--capture", "leaf0.p4=up.pcap"])
    frames = dissect(tmp_path / "up.pcap", "vxlan.vni", "ip.dsfield.dscp", "ip.dsfield.ecn",
                     "ip.checksum.status", "ip.ttl", "frame.len", "udp.srcport")
    assert len(frames) > 100
    assert {tuple(frame[:6]) for frame in frames} == {
        (VNI[layer], "26,26", "2,2", "1,1", "64,63" if layer == 3 else "64,64", "1074")}
    ports = {tuple(map(int, frame[6].split(","))) for frame in frames}
    assert len(ports) == len({inner for _, inner in ports}) == 32
    assert len({outer for outer, _ in ports}) > 28 and min(outer for outer, _ in ports) >= 49152


@layers
def test_the_underlay_balances_the_inner_flows(sim, layer):
    result = sim(LAB, stream(layer, flows=256)).json
    assert result["nodes"]["leaf0"]["balance"]["max_over_mean"] < 1.4
    assert result["jobs"]["s"]["reordered_frames"] == 0


@layers
def test_a_spines_mark_reaches_the_receiver_unless_ecn_is_off(sim, layer):
    def marks(*overrides):
        result = sim(LAB, incast(layer, transport={"congestion": "dcqcn"}), "fabric.spines=1",
                     "defaults.buffer.alpha=1", *overrides).json
        return port(result, "spine0.p0")["ecn_marked_frames"], result["jobs"]["i"]["cnp_tx_frames"]

    assert min(marks()) > 0
    assert marks("defaults.vxlan.ecn=false", "classes.roce.ecn.kmin=8MB",
                 "classes.roce.ecn.kmax=9MB") == (0, 0)


@layers
def test_a_tunnel_takes_the_underlays_detours(sim, layer):
    profile = stream(layer, flows=64, duration="1ms") | {
        "events": {"cut": {"kind": "link-down", "link": "leaf1-spine0", "at": "100us"}}}
    result = sim(LAB, profile, "defaults.failover=100us").json
    lost = result["jobs"]["s"]["lost_frames"]
    assert 0 < lost < 0.05 * result["jobs"]["s"]["tx_frames"]


@layers
def test_tunnels_cross_lags_and_unnumbered_links(sim, layer):
    result = sim(LAB, stream(layer, flows=64), "fabric.spines=2", "fabric.links=2",
                 "defaults.lags=auto", "switches.leaf0.ports.p4.ip=unnumbered").json
    assert result["jobs"]["s"]["lost_frames"] == 0
    assert all(port(result, f"leaf0.{name}")["tx_frames"] > 100 for name in UPLINKS)


def test_a_job_between_tenants_is_refused(sim):
    for near, far in ("h0", "h6"), ("h6", "h0"), ("h0", "h2"):
        assert near in sim(LAB, stream(3, **{"from": near, "to": far}), code=2).stderr


def test_tenants_may_have_the_same_addresses_and_stay_apart(sim):
    same = [f"hosts.{host}.ip=10.0.{leaf}.2/24" for leaf in (0, 1)
            for host in (HOSTS[2][leaf], HOSTS[3][leaf])]
    profile = stream(3)
    profile["jobs"]["t"] = stream(2, rate="10G")["jobs"]["s"]
    result = sim(LAB, profile, "defaults.vxlan.tenants.blue.layer=3", *same).json
    assert [job["lost_frames"] for job in result["jobs"].values()] == [0, 0]
    assert port(result, "h4")["rx_frames"] > 4 * port(result, "h6")["rx_frames"] > 0


@layers
def test_a_tenant_reaches_neither_another_tenant_nor_a_vtep(weir, sim, tmp_path, layer):
    """It sends to every address that there is, and tries a tunnel of its own into each VNI."""
    lab = weir("check", LAB, "--json", "-", code=0).json["hosts"]
    sender, *mates = HOSTS[layer]
    strangers = HOSTS[5 - layer]
    address = {name: lab[name]["ip"].partition("/")[0] for name in (sender, *strangers)}
    inner = Ether(dst="ff:ff:ff:ff:ff:ff") / IP(dst=address[strangers[1]]) / UDP()
    packets = [IP(src=address[sender], dst=address[name]) / UDP() for name in strangers] + [
        IP(src=address[sender], dst=f"100.127.0.{leaf}") / UDP(dport=4789)
        / (b"\x08\0\0\0" + (int(VNI[5 - layer]) << 8).to_bytes(4, "big") + bytes(inner))
        for leaf in range(1, 5)]
    macs = ["ff:ff:ff:ff:ff:ff", "02:77:00:00:00:00", "02:77:00:00:00:02"]
    wrpcap(str(tmp_path / "in.pcap"),
           [Ether(src="02:00:00:00:00:99", dst=mac) / packet for mac in macs for packet in packets])
    result = sim(LAB, {"jobs": {"r": {"pattern": "replay", "from": sender, "file": "in.pcap"}}},
                 code=None).json
    assert port(result, sender)["tx_frames"] >= len(macs) * len(packets)
    assert [port(result, name)["rx_frames"] for name in strangers] == [0] * 4
    assert all((port(result, name)["rx_frames"] > 0) == (layer == 2) for name in mates)


@pytest.mark.parametrize("override, kind", [
    ("defaults.mtu=4200", "small_underlay_mtu"),
    ("defaults.vxlan.dscp=0", "lossy_tunnels"),
    ("defaults.vxlan.ecn=false", "tunnels_without_ecn"),
    ("defaults.vxlan.dscp=26", None),
    ("defaults.mtu=9000", None),
])
def test_check_warns_of_an_underlay_that_would_break_roce(weir, override, kind):
    warnings = weir("check", LAB, "--set", override, "--json", "-").json["warnings"]
    assert [warning["kind"] for warning in warnings] == ([kind] if kind else [])


def test_the_mtu_that_check_warns_of_does_break_roce(sim):
    result = sim(LAB, incast(3, size="64KB"), "defaults.mtu=4200", code=1).json
    assert port(result, "leaf1.p0")["drop_reasons"]["egress_mtu"] > 0


def remote(layer, keys):
    name = {2: "blue", 3: "red"}[layer]
    return f"switches.leaf0.vxlan={{tenants={{{name}={{remotes={{{keys}}};}};}};}}"


@pytest.mark.parametrize("override, cause", [
    ("defaults.vxlan.tenants.blue.vni=5001", "also the VNI of red"),
    ("defaults.vxlan.tenants.blue.vni=16777216", "16777215"),
    ("defaults.vxlan.tenants.blue.hosts=h0", "already in the tenant red"),
    ("defaults.vxlan.tenants.green={layer=2;}", "needs a vni"),
    ("defaults.vxlan.source=10.0.0.1", "source"),
    ("switches.leaf0.vxlan={tenants={red={vni=7;};};}", "elsewhere red has vni = 5001"),
    ("switches.leaf0.vxlan.source=fd00::1", "IPv4"),
    ("switches.*.vxlan.source=10.9.9.9", "also an address of leaf0"),
    ("switches.leaf0.ports.p2.ip=10.0.0.1/24", "so it has no address"),
    ('switches.leaf0.routes={to="10.0.0.0/8";via="p0";}', "is in a tenant"),
    (remote(3, 'vtep="10.0.0.1";'), "needs its router_mac"),
    (remote(2, 'vtep="10.0.0.1";to="10.1.0.0/16";'), "has no routes"),
    (remote(2, 'vtep="100.127.0.1";'), "the source of leaf0 itself"),
])
def test_a_bad_tenant_is_refused_with_its_cause(weir, override, cause):
    assert cause in weir("check", LAB, "--set", override, code=2).stderr


def test_a_bridge_that_joins_two_ports_of_a_layer_2_tenant_is_a_loop(sim):
    lab = {"switches": {
        "r": {"mode": "router", "ports": {"a": {"link": "b.a"}, "b": {"link": "b.b"}},
              "vxlan": {"tenants": {"t": {"vni": 1, "layer": 2, "ports": ["a", "b"]}}}},
        "b": {"ports": {"a": {}, "b": {}}}}}
    assert "closes a loop" in sim(lab, "stream", code=2).stderr


@layers
def test_watchers_and_exact_rules_see_into_the_tunnels(sim, layer):
    job = incast(layer, size="100KB", **{"from": HOSTS[layer][1]})
    result = sim(LAB, job, "fabric.spines=1", 'watch.qps.ports=["leaf0.p4"]',
                 'watch.recorder={ports=["leaf0.p4"]; triggers=["nak"];}',
                 'exact.a={port="spine0.p1"; frame=3; action="drop";}').json
    uplink = port(result, "leaf0.p4")
    assert {flow["vni"] for flow in uplink["qps"]["flows"]} == {int(VNI[layer])}
    assert uplink["qps"]["naks"] == uplink["recorder"]["triggers"] == 1
    assert uplink["qps"]["icrc_errors"] == 0


@layers
def test_corruption_in_the_underlay_spares_the_headers(sim, layer):
    result = sim(LAB, stream(layer, frame=100, rate="1G"), "fabric.spines=1",
                 "switches.spine0.ports.p0.impair.corrupt=90%", "defaults.verify_icrc=all").json
    corrupted = port(result, "spine0.p0")["corrupted_frames"]
    assert port(result, HOSTS[layer][1])["drop_reasons"]["icrc"] == corrupted > 100


def test_a_vteps_bfd_leaves_out_its_layer_2_ports(sim):
    result = sim(LAB, stream(2), "switches.leaf0.bfd={}", "switches.spine0.bfd={}").json
    assert port(result, "leaf0.p4")["bfd"]["state"] == "up"
    assert not port(result, "leaf0.p2").get("bfd")
    assert "layer 2 tenant" in sim(LAB, stream(2), "switches.leaf0.ports.p2.bfd={}", code=2).stderr


def test_check_and_ctl_show_what_lies_behind_each_vtep(weir, tmp_path):
    lab = weir("check", LAB, "--json", "-", code=0).json
    assert lab["tenants"]["blue"] == {"vni": 5002, "layer": 2, "vteps": 4, "hosts": 8}
    write_profile(tmp_path / "both.cfg", {f"s{layer}": stream(layer, rate="10M", duration="1h")
                                          ["jobs"]["s"] for layer in (2, 3)})
    running = Running(weir, tmp_path, "run", LAB, "both.cfg", "--slowdown", 100)
    wait_until(lambda: running.port("h6")["rx_frames"] > 1)
    rows = {row["address"]: (row["tenant"], row["vtep"], row["port"])
            for row in running.get("/v1/vxlan?only=leaf0")["addresses"]}
    far = lab["vteps"]["leaf1"]["ip"]
    assert rows[str(ip_interface(lab["hosts"]["h4"]["ip"]).network)] == ("red", far, None)
    assert rows[lab["hosts"]["h6"]["mac"]] == ("blue", far, None)
    assert rows[lab["hosts"]["h2"]["mac"]] == ("blue", None, "p2")
    assert len(running.table("vxlan", "leaf0")) == len(rows)
    assert running.stop()["totals"]["drops"] == 0


@layers
def test_a_vtep_without_tunnels_reaches_no_other(weir, sim, layer):
    """It does have a route to them in the underlay."""
    overrides = ["switches.leaf0.auto_routes=false",
                 'switches.leaf0.routes=({to="default"; via="p4";})']
    assert "cannot reach" in sim(LAB, stream(layer), *overrides, code=2).stderr
    checked = weir("check", LAB, *(f"--set={override}" for override in overrides), code=0)
    assert "leaf0 has no route" in checked.stdout + checked.stderr
