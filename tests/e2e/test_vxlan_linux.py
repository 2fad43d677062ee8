# SPDX-License-Identifier: BSD-3-Clause
"""weir's VXLAN, router advertisements and ICMP against Linux's, in network namespaces."""

import itertools
import os
import socket
import subprocess

import pytest
import test_wire
from conftest import PATIENCE_S
from live_support import wait_until
from namespaces import TOOLS, Tap, veth
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN

namespace = test_wire.namespace

WEIR_MAC, LINUX_MAC, UP_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:03"
CLASSES = 'classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };'
NOT_ECT, ECT1, ECT0, CE = range(4)
UDP_PORT = 5001


class Network:
    """inside -- weir's VTEP (10.1.0.1) -- Linux's VTEP (10.1.0.2), which has the address `far`."""

    def __init__(self, weir, namespace, tmp_path, layer):
        self.layer, self.weir, self.tmp_path = layer, weir, tmp_path
        self.inside, self.middle, self.linux = (namespace() for _ in range(3))
        self.far = "192.168.2.1" if layer == 3 else "192.168.1.3"
        veth(self.inside, "eth0", self.middle, "lan")
        veth(self.linux, "eth0", self.middle, "wan")
        self.inside.run("ip link set eth0 mtu 1450")
        self.inside.run("ip address add 192.168.1.2/24 dev eth0")
        self.linux.run("ip address add 10.1.0.2/24 dev eth0")
        self.linux.run(f"ip link add vx address {LINUX_MAC} type vxlan id 77 dstport 4789 "
                       "local 10.1.0.2 remote 10.1.0.1 tos inherit")
        self.linux.run("ethtool -K vx tx off")
        self.linux.run(f"ip address add {self.far}/24 dev vx")
        self.linux.run("ip link set vx up")
        if layer == 3:
            self.inside.run("ip route add default via 192.168.1.1")
            self.linux.run("ip route add 192.168.1.0/24 via 10.1.0.1 dev vx onlink")
            self.linux.run(f"ip neighbour add 10.1.0.1 lladdr {WEIR_MAC} dev vx")
        address = 'ip = "192.168.1.1/24";' if layer == 3 else ""
        routes = f'router_mac = "{LINUX_MAC}"; to = "192.168.2.0/24";' if layer == 3 else ""
        (tmp_path / "lab.cfg").write_text(f"""format = 1; {CLASSES}
            defaults = {{ speed = "1G"; mtu = 1500; buffer = {{ size = "4MiB"; }}; }};
            switches = {{ r = {{ mode = "router";
              ports = {{ lan = {{ device = "iface:lan"; {address} }};
                         wan = {{ device = "iface:wan"; ip = "10.1.0.1/24";
                                 mac = "{UP_MAC}"; }}; }};
              vxlan = {{ source = "10.1.0.1"; router_mac = "{WEIR_MAC}"; tenants = {{ t = {{
                vni = 77; layer = {layer}; ports = "lan";
                remotes = {{ vtep = "10.1.0.2"; {routes} }}; }}; }}; }}; }}; }};""")
        self.router = start_switch(weir, self.middle)

    def ping(self, target, options=""):
        return self.inside.run(f"ping -n -c 2 -i 0.01 -w {PATIENCE_S} {options} {target}")

    def drops(self):
        return self.router.stop().json["nodes"]["r"]["ports"]["wan"]["drop_reasons"]


def start_switch(weir, middle):
    router = weir.start("switch", "lab.cfg", "--json", "-", "--duration", f"{PATIENCE_S}s",
                        prefix=middle.prefix)
    router.wait_for("^forwarding")
    return router


@pytest.fixture(params=[2, 3], ids=["layer2", "layer3"])
def network(request, namespace, weir, tmp_path):
    return Network(weir, namespace, tmp_path, request.param)


def listener(side):
    receiver = side.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
    receiver.bind(("0.0.0.0", UDP_PORT))
    return receiver


def arrivals(receiver):
    """The TOS of each datagram by its text, up to the one that says "end"."""
    seen = {}
    while True:
        text, ((_, _, tos),), _, _ = receiver.recvmsg(100, socket.CMSG_SPACE(4))
        if text == b"end":
            return seen
        seen[text] = tos[0]


def test_ping_crosses_both_ways_at_the_full_mtu(network):
    assert "ttl=" + {2: "64", 3: "63"}[network.layer] in network.ping(network.far, "-s 1422 -M do")
    network.linux.run(f"ping -n -c 2 -i 0.01 -w {PATIENCE_S} 192.168.1.2")
    if network.layer == 3:
        network.linux.run(f"ping -n -c 1 -w {PATIENCE_S} 192.168.1.1")
    assert not any(network.drops().values())


def test_all_16_pairs_of_ecn_end_as_they_do_in_linux(network):
    """The same packets go into weir's VTEP and into Linux's."""
    network.ping(network.far)
    inside_mac = network.inside.run("cat /sys/class/net/eth0/address").strip()
    linux_mac = network.linux.run("cat /sys/class/net/eth0/address").strip()

    def decapsulated(side, tap, outer_mac, outer_ip, inner_mac, inner_ip):
        def packet(text, inner, outer):
            return (Ether(dst=outer_mac) / outer_ip / UDP(sport=50000, dport=4789)
                    / VXLAN(flags=8, vni=77) / Ether(src="02:00:00:00:00:77", dst=inner_mac)
                    / IP(src="192.168.1.9", dst=inner_ip, tos=26 << 2 | inner)
                    / UDP(dport=UDP_PORT) / text)

        receiver = listener(side)
        for inner, outer in [*itertools.product(range(4), repeat=2), (None, 0)]:
            frame = packet(b"end" if inner is None else bytes([inner, outer]), inner or 0, outer)
            frame[IP].tos = 26 << 2 | outer
            tap.send(frame)
        return arrivals(receiver)

    ours = decapsulated(network.inside, Tap(network.linux, "eth0"), UP_MAC,
                        IP(src="10.1.0.2", dst="10.1.0.1"),
                        WEIR_MAC if network.layer == 3 else inside_mac, "192.168.1.2")
    linux = decapsulated(network.linux, Tap(network.middle, "wan"), linux_mac,
                         IP(src="10.1.0.1", dst="10.1.0.2"), LINUX_MAC, network.far)
    assert len(ours) == 15 and bytes([NOT_ECT, CE]) not in ours
    assert ours[bytes([ECT0, CE])] == 26 << 2 | CE and ours[bytes([ECT0, ECT1])] & 3 == ECT1
    assert ours == linux
    assert network.drops()["tunnel_ecn"] == 1


def test_the_outer_header_has_the_inner_dscp_and_ecn(network):
    network.ping(network.far)
    tap, receiver = Tap(network.linux, "eth0"), listener(network.linux)
    sender = network.inside.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for text, ecn in [*((bytes([ecn]), ecn) for ecn in range(4)), (b"end", 0)]:
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 26 << 2 | ecn)
        sender.sendto(text, (network.far, UDP_PORT))
    assert arrivals(receiver) == {bytes([ecn]): 26 << 2 | ecn for ecn in range(4)}
    outer = []
    while len(outer) < 4:
        frame, = tap.receive(1)
        if VXLAN in frame and UDP in frame[VXLAN] and frame[VXLAN][UDP].dport == UDP_PORT:
            outer.append(frame[IP].tos)
    assert outer == [26 << 2 | ecn for ecn in range(4)]


@pytest.mark.parametrize("layer", [2, 3])
def test_roce_crosses_from_weirs_vtep_to_linuxs(weir, namespace, tmp_path, layer):
    """weir's two hosts are on either side: one behind its own VTEP, and one behind Linux's."""
    network = Network(weir, namespace, tmp_path, layer)
    network.inside.run("ip address flush dev eth0")
    veth(network.inside, "eth1", network.linux, "lan")
    if layer == 3:
        network.linux.run("ip address flush dev vx")
        network.linux.run("ip route replace 192.168.1.0/24 via 10.1.0.1 dev vx onlink")
        network.linux.run(f"ip neighbour replace 10.1.0.1 lladdr {WEIR_MAC} dev vx")
        network.linux.run("ip address add 192.168.2.1/24 dev lan")
        network.linux.forward(4)
        hosts = ('ip = "192.168.1.2/24"; gateway = "192.168.1.1";',
                 'ip = "192.168.2.2/24"; gateway = "192.168.2.1";')
    else:
        network.linux.run("ip link add name br0 up type bridge")
        network.linux.run("ip link set vx master br0")
        network.linux.run("ip link set lan master br0")
        hosts = 'ip = "192.168.1.2/24";', 'ip = "192.168.1.4/24";'
    (tmp_path / "hosts.cfg").write_text(f"""format = 1; {CLASSES}
        defaults = {{ speed = "20M"; mtu = 1450; }};
        hosts = {{ a = {{ device = "iface:eth0"; {hosts[0]} }};
                   b = {{ device = "iface:eth1"; {hosts[1]} }}; }};""")
    (tmp_path / "both.cfg").write_text(
        'format = 1; transport = { timeout = "2s"; };'
        'jobs = { j = { pattern = "all-to-all"; ranks = "a,b"; size = "200KB"; }; };')
    result = weir("gen", "hosts.cfg", "both.cfg", "--json", "-", prefix=network.inside.prefix).json
    job = result["jobs"]["j"]
    assert job["delivered_bytes"] == job["offered_bytes"] > 0
    assert all(node["ports"]["p0"]["icrc_checked_frames"] > 90 and node["ports"]["p0"]["drops"] == 0
               for node in result["nodes"].values())


@pytest.mark.skipif(not os.path.exists("/proc/net/if_inet6"), reason="needs IPv6")
def test_linux_configures_itself_from_a_router_advertisement(weir, namespace, tmp_path):
    inside, middle = namespace(), namespace()
    veth(inside, "eth0", middle, "lan")
    inside.run("ip address add fe80::2/64 dev eth0 nodad")
    inside.run("ip address add 10.0.0.2/24 dev eth0")
    inside.run("ip route add default via 10.0.0.1")
    (tmp_path / "lab.cfg").write_text(f"""format = 1;
        switches = {{ r = {{ mode = "router"; speed = "1G"; mtu = 1400; ports = {{ lan = {{
          device = "iface:lan"; ip = ["10.0.0.1/24", "2001:2:0:7::1/64"]; mac = "{UP_MAC}";
          router_advertisement = {{}}; }}; }}; }}; }};""")
    start_switch(weir, middle)
    wait_until(lambda: "2001:2:0:7:" in inside.run("ip -6 address show dev eth0 -tentative"))
    route = inside.run("ip -6 route show default")
    assert "via fe80::ff:fe00:3" in route and "mtu 1400" in route
    inside.run(f"ping -n -c 1 -w {PATIENCE_S} fe80::ff:fe00:3%eth0")
    for target, error in [("10.9.9.9", "Destination Net Unreachable"),
                          ("10.0.0.9", None),
                          ("2001:2:0:9::9", "Destination unreachable: No route")]:
        if error is None:
            inside.run(f"ip route add {target} via 10.0.0.1")
        said = subprocess.run([*inside.prefix, "ping", "-n", "-c1", f"-W{PATIENCE_S}", target],
                              capture_output=True, text=True, env=TOOLS).stdout
        assert (error or "Destination Host Unreachable") in said
