# SPDX-License-Identifier: BSD-3-Clause
"""In-band telemetry. tshark decodes the traces, and Linux reads and writes them too."""

import collections
import os
import socket
import subprocess
from contextlib import closing

import pytest
import test_wire
from conftest import PATIENCE_S, ROOT, sets
from namespaces import Tap, veth
from scapy.utils import RawPcapReader
from shipped import INCAST, STAR
from test_wire_formats import ipv6_icrc

namespace = test_wire.namespace

LAB = ROOT / "config/telemetry.cfg"
ENABLED = ("defaults.ip_version=6", "defaults.telemetry.enabled=true", "defaults.mtu=4400")
TRACE = "ipv6.opt.ioam.trace"
TRACED = f"{TRACE}.ns"
CELL_BYTES = 256


def job(keys, sender="h8", transport=""):
    return (f'transport = {{ congestion = "none"; {transport} }}; jobs = {{ a = {{ '
            f'pattern = "incast"; from = "{sender}"; to = "h0"; {keys} }}; }};')


def decode(capture, shown="infiniband"):
    """What tshark makes of each frame. A field of the records is a list, from the first hop on."""
    names = {"ns": "ns", "overflow": "flag.o", "room": "remlen"} | {
        name: f"node.{name}" for name in
        ("hlim", "id", "iif", "eif", "tss", "tsf", "trdelay", "qdepth", "nsdata_wide")}
    fields = {name: f"{TRACE}.{field}" for name, field in names.items()} | {
        "bytes": "frame.len", "opcode": "infiniband.bth.opcode", "psn": "infiniband.bth.psn",
        "qp": "infiniband.bth.destqp", "expert": "_ws.expert.severity"}
    lines = subprocess.run(
        ["tshark", "-r", capture, "-oudp.ignore_ipv6_zero_checksum:TRUE", "-Y", shown, "-Tfields",
         "-eframe.time_epoch", *(f"-e{field}" for field in fields.values())],
        capture_output=True, text=True, check=True).stdout.splitlines()
    frames = []
    for time, *values in (line.split("\t") for line in lines):
        frame = {name: [int(item, 0) for item in reversed(value.split(",")) if item]
                 for name, value in zip(fields, values)}
        frames.append(frame | {"ns_time": round(float(time) * 1e9)})
    return frames


def raw(capture):
    with closing(RawPcapReader(str(capture))) as reader:
        return [data for data, _ in reader]


def without_trace(ip):
    """An IPv6 packet as it would be if its hop-by-hop header were taken out."""
    length = 8 * (ip[41] + 1)
    payload_length = int.from_bytes(ip[4:6], "big") - length
    return ip[:4] + payload_length.to_bytes(2, "big") + ip[40:41] + ip[7:40] + ip[40 + length:]


def captures(tmp_path, *ports):
    return [word for port in ports for word in ("--capture", f"{port}={tmp_path / port}")]


def test_tshark_reads_the_depths_that_the_switch_had(sim, tmp_path):
    """The queue is worked out afresh, from when each frame came in and when it left."""
    senders = ["s0.p1", "s0.p2", "s0.p3"]
    # No two frames arrive or leave at one instant.
    delays = [f"hosts.h{i}.delay={1000 + 7 * i}ns" for i in (1, 2, 3)]
    result = sim(STAR, job('size = "200KB";', "h1-h3"), *ENABLED, *delays, "defaults.speed=10G",
                 "switches.s0.ports.p1.speed=10G", "hosts.h2.latency=3ns", "hosts.h3.latency=9ns",
                 options=captures(tmp_path, "s0.p0", *senders)).json
    came = {(frame["qp"][0], frame["psn"][0]): (port, frame)
            for port, name in enumerate(senders, 1) for frame in decode(tmp_path / name, TRACED)}
    left = decode(tmp_path / "s0.p0", TRACED)
    assert len(left) == len(came) == 3 * 49

    def cells(frame):
        return -(-(frame["bytes"][0] + 4) // CELL_BYTES)

    waiting = dict(came)
    for frame in left:
        port, arrival = waiting.pop((frame["qp"][0], frame["psn"][0]))
        now = frame["ns_time"]
        sure = sum(cells(other) for _, other in waiting.values() if other["ns_time"] < now)
        tied = sum(cells(other) for _, other in waiting.values() if other["ns_time"] == now)
        assert sure <= frame["qdepth"][0] / CELL_BYTES <= sure + tied
        assert (frame["id"], frame["iif"], frame["eif"]) == ([0], [port], [0])
        assert frame["tss"][0] * 10**9 + frame["tsf"][0] == now
        assert frame["trdelay"][0] == pytest.approx(now - arrival["ns_time"], abs=1)
        assert frame["nsdata_wide"][0] >> 32 == 10_000_000
        assert frame["expert"] == []
    for frame, following in zip(left, left[1:]):
        assert following["nsdata_wide"][0] - frame["nsdata_wide"][0] == frame["bytes"][0] + 24
    hop = result["jobs"]["a"]["telemetry"]["hops"]["s0"]["p0"]
    assert hop["peak_queue_bytes"] == max(frame["qdepth"][0] for frame in left) > 350_000


@pytest.mark.parametrize("clock", ["sim", "run"])
@pytest.mark.parametrize("keys", ["size = 9000;", 'size = 9000; verb = "read";',
                                  'size = 1500; message = 150; verb = "send";'])
def test_the_icrc_is_that_of_the_packet_without_its_trace(weir, tmp_path, clock, keys):
    options = captures(tmp_path, "h0") + (["--slowdown", 2] if clock == "run" else [])
    result = getattr(weir, clock)(LAB, job(keys), "defaults.verify_icrc=all",
                                  "fabric.leaves=2", options=options).json
    traced = [frame[14:] for frame in raw(tmp_path / "h0") if frame[20] == 0]
    assert len(traced) == result["jobs"]["a"]["telemetry"]["frames"] >= 3
    for packet in map(without_trace, traced):
        assert packet[-4:] == ipv6_icrc(packet[:-4])
    assert result["totals"]["drops"] == 0


def test_damage_behind_a_trace_is_still_caught(sim):
    result = sim(LAB, job('size = "400KB";', transport='timeout = "100us"; retries = 100;'),
                 "switches.leaf0.ports.p8.impair.corrupt=2%",
                 "switches.leaf0.ports.p9.impair.corrupt=2%", "expect=[]").json
    assert result["nodes"]["h0"]["ports"]["p0"]["drop_reasons"]["icrc"] > 0
    assert result["jobs"]["a"]["delivered_bytes"] == 400_000


def test_a_trace_without_room_is_flagged_and_counted(sim, tmp_path):
    outcome = sim(LAB, job("size = 9000;"), "defaults.telemetry.hops=2",
                  options=captures(tmp_path, "h0"))
    for frame in decode(tmp_path / "h0", TRACED):
        assert (frame["overflow"], frame["room"], frame["hlim"]) == ([1], [0], [63, 62])
    port = outcome.json["nodes"]["leaf0"]["ports"]["p0"]
    assert (port["telemetry_frames"], port["telemetry_overflows"]) == (0, 3)
    assert outcome.json["jobs"]["a"]["telemetry"]["overflowed_frames"] == 3
    assert "raise telemetry.hops" in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("setting", ["enabled=false", "namespace=9"])
def test_a_switch_outside_the_domain_leaves_a_trace_alone(sim, setting):
    result = sim(LAB, job("size = 9000;"), f"switches.leaf1.telemetry.{setting}").json
    hops = result["jobs"]["a"]["telemetry"]["hops"]
    assert len(hops) == 2 and "leaf1" not in hops


def test_the_shares_of_latency_add_up(sim):
    """A lone frame spends a known time on each link and in each switch."""
    outcome = sim(LAB, job("size = 4096;"), "switches.leaf1.latency=3us",
                  "switches.leaf0.latency=500ns")
    wire_bits = 8 * (14 + 40 + 112 + 8 + 12 + 16 + 4096 + 4 + 24)
    links_s = 4e-6 + 2 * wire_bits / 100e9 + 2 * wire_bits / 400e9
    telemetry = outcome.json["jobs"]["a"]["telemetry"]
    shares = {node: sum(hop["latency_share"] for hop in ports.values())
              for node, ports in telemetry["hops"].items() if node.startswith("leaf")}
    total_s = links_s + 3.5e-6
    assert telemetry["mean_latency_s"] == pytest.approx(total_s)
    assert telemetry["links_share"] == pytest.approx(links_s / total_s)
    assert shares == pytest.approx({"leaf1": 3e-6 / total_s, "leaf0": 0.5e-6 / total_s})
    assert "latency at" in outcome.stdout and " leaf0.p0 " in outcome.stdout


def test_regions_and_threads_do_not_change_the_hops(sim):
    profile = 'jobs = { a = { pattern = "permutation"; ranks = "all"; size = "100KB"; }; };'
    one, two = (sim(LAB, profile, "fabric.leaves=8", options=["--threads", threads])
                .json["jobs"]["a"] for threads in (1, 2))
    assert one["telemetry"] == two["telemetry"]
    assert one["telemetry"]["frames"] == one["data_rx_frames"]


@pytest.mark.parametrize("fields", ['["src_ip", "dst_ip", "protocol", "src_port"]', '["qp"]'])
def test_flows_take_the_same_paths_as_without_a_trace(sim, fields):
    def uplinks(traced):
        result = sim(LAB, job("size = 64000; qps = 64;"), "fabric.spines=4",
                     f"defaults.balance.fields={fields}", f"transport.telemetry={traced}").json
        assert ("telemetry" in result["jobs"]["a"]) == (traced == "true")
        return [result["nodes"]["leaf1"]["ports"][f"p{i}"]["tx_frames"] for i in range(8, 12)]

    assert uplinks("true") == uplinks("false") and min(uplinks("true")) > 4


def test_marks_watchers_exact_rules_and_analyze_see_through_a_trace(weir, sim, tmp_path):
    result = sim(LAB, job('size = "1MB";', "h1-h2"), "transport.congestion=dcqcn",
                 'classes.roce.ecn={kmin="10KB"; kmax="20KB"; pmax=1}', "watch.qps={limit=16}",
                 'exact={a={port="leaf0.p1"; frame=3; action="drop"}}',
                 options=captures(tmp_path, "h0")).json
    figures = result["jobs"]["a"]
    assert figures["ecn_marked_frames"] > 0 and figures["cnp_rx_frames"] > 0
    assert figures["lost_frames"] == figures["nak_tx_frames"] == 1
    watched = result["nodes"]["leaf0"]["ports"]["p2"]["qps"]["flows"]
    assert max(flow["frames"] for flow in watched) >= 245
    flows = weir("analyze", tmp_path / "h0", "--json", "-").json["flows"]
    assert sum(flow["psn_gaps"] for flow in flows) == 1
    assert sum(flow["icrc_errors"] for flow in flows) == 0
    assert sum(flow["frames"] for flow in flows) >= figures["data_rx_frames"]


@pytest.mark.parametrize("sender", ["h4", "h6"], ids=["routed", "bridged"])
def test_the_underlay_writes_within_a_tunnel(sim, sender):
    profile = job('size = "100KB";', sender).replace("h0", "h0" if sender == "h4" else "h2")
    result = sim(ROOT / "config/vxlan.cfg", profile, *ENABLED, "transport.congestion=hpcc",
                 "transport.pmtu=2048").json
    hops = result["jobs"]["a"]["telemetry"]["hops"]
    assert sorted(name.rstrip("0123") for name in hops) == ["leaf", "leaf", "spine"]


def test_a_frame_that_is_trimmed_within_its_trace_counts_as_trimmed(sim):
    result = sim(ROOT / "config/trimming.cfg",
                 job('size = "1MB"; class = "data";', "h1-h4", 'timeout = "100us"; retries = 999;'),
                 *ENABLED, "defaults.telemetry.hops=7", "expect=[]").json
    reasons = +collections.Counter(result["nodes"]["h0"]["ports"]["p0"]["drop_reasons"])
    assert list(reasons) == ["trimmed"]
    assert result["jobs"]["a"]["finished"]


def test_the_default_pmtu_and_the_ceiling_allow_for_the_trace(sim):
    figures = sim(LAB, job('size = "4MB";'), "defaults.mtu=4200").json["jobs"]["a"]
    assert figures["data_tx_frames"] == -(-4_000_000 // 2048)
    assert figures["ceiling_bps"] == pytest.approx(100e9 * 2048 / (2048 + 102 + 112), rel=1e-3)
    assert 0.95 < figures["goodput_bps"] / figures["ceiling_bps"] < 1


@pytest.mark.parametrize("lab, overrides, cause", [
    (STAR, ["defaults.telemetry.enabled=true"], "rides in an IPv6 header, and h0 has IPv4"),
    (LAB, ["defaults.telemetry.hops=8"], "1 to 7"),
    (LAB, ["switches.leaf0.telemetry.hops=2"], "only a host has this key"),
    (LAB, ["defaults.mtu=4200", "transport.pmtu=4096"], "needs an mtu of 4292"),
])
def test_bad_settings_are_refused(weir, lab, overrides, cause):
    assert cause in weir("check", lab, INCAST, *sets(*overrides), code=2).stderr


LINUX_LAB = """format = 1;
defaults = { speed = "1G"; mtu = 1500; buffer = { size = "4MiB"; }; };
switches = { r = {
  mode = "router";
  telemetry = { enabled = true; namespace = 123; };
  ports = { west = { device = "iface:west"; ip = "2001:2:0:0::1/64"; };
            east = { device = "iface:east"; ip = "2001:2:0:1::1/64"; }; };
}; };
"""


def test_linux_leaves_the_room_and_adds_its_own_record(weir, namespace, tmp_path):
    """Linux, weir and Linux write a record each, of a type that weir's hosts do not use."""
    if not os.path.exists("/proc/sys/net/ipv6/ioam6_id"):
        pytest.skip("this kernel has no IOAM")
    west, middle, east = namespace(), namespace(), namespace()
    for subnet, (side, port) in enumerate([(west, "west"), (east, "east")]):
        veth(side, "eth0", middle, port)
        side.run(f"ip address add 2001:2:0:{subnet}::2/64 dev eth0 nodad")
        side.run(f"ip route add default via 2001:2:0:{subnet}::1")
        side.run("ip ioam namespace add 123")
    east.run("sysctl -w net.ipv6.ioam6_id=77 net.ipv6.conf.eth0.ioam6_enabled=1")
    # Node, ports, namespace data, queue depth, wide node and opaque state: 28 bytes a record.
    option = bytes([0x31, 10 + 56, 0, 0, 0, 123, 6 << 3, 14, 0xC6, 0x80, 0x02, 0]) + bytes(56)
    sender, receiver = (side.socket(socket.AF_INET6, socket.SOCK_DGRAM) for side in (west, east))
    sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_HOPOPTS, bytes([0, 8, 1, 0]) + option)
    receiver.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVHOPOPTS, 1)
    receiver.bind(("::", 5001))
    (tmp_path / "lab.cfg").write_text(LINUX_LAB)
    router = weir.start("switch", "lab.cfg", "--json", "-", "--duration", f"{PATIENCE_S}s",
                        prefix=middle.prefix)
    router.wait_for("^forwarding")
    sender.sendto(b"x" * 200, ("2001:2:0:1::2", 5001))
    data, [(_, _, header)], *_ = receiver.recvmsg(999, 999)
    linux, ours = header[16:44], header[44:]
    assert data == b"x" * 200 and header[11] == 0
    assert ours.hex(" ", 4) == "3f000000 00000001 ffffffff 00000000 3f000000 00000000 00ffffff"
    assert linux[1:4] == bytes([0, 0, 77]) and linux[-4:] == ours[-4:]
    assert router.stop().json["nodes"]["r"]["ports"]["east"]["telemetry_frames"] == 1


def test_linux_writes_into_the_room_that_a_host_leaves(sim, namespace, tmp_path):
    if not os.path.exists("/proc/sys/net/ipv6/ioam6_id"):
        pytest.skip("this kernel has no IOAM")
    sim(LAB, job("size = 1000;"), options=captures(tmp_path, "h8"))
    frame, = (frame for frame in raw(tmp_path / "h8") if frame[20] == 0)
    west, router, east = namespace(), namespace(), namespace()
    veth(west, "eth0", router, "west")
    veth(east, "eth0", router, "east")
    router.forward(6)
    to = socket.inet_ntop(socket.AF_INET6, frame[38:54])
    for line in ("ip ioam namespace add 1", "ip address add 2001:2::1/64 dev west nodad",
                 "sysctl -w net.ipv6.ioam6_id=77 net.ipv6.conf.west.ioam6_enabled=1",
                 f"ip route add {to} dev east", f"ip link set west address {frame[:6].hex(':')}",
                 f"ip neighbour add {to} lladdr 02:00:00:00:00:01 dev east"):
        router.run(line)
    tap = Tap(east, "eth0")
    Tap(west, "eth0").send(frame)
    while len(routed := bytes(tap.receive(1)[0])) != len(frame):
        continue
    assert routed[65] == 16 and routed[134:138] == bytes([63, 0, 0, 77])
    packet = without_trace(routed[14:])
    assert packet[-4:] == ipv6_icrc(packet[:-4])
