# SPDX-License-Identifier: BSD-3-Clause
"""A live router between Linux namespaces, and events in a live run."""

import json
import os
import pathlib
import select
import socket

import pytest
import test_wire
from conftest import PASS_UNLESS_LATE, PATIENCE_S
from live_support import wait_until
from namespaces import veth

namespace = test_wire.namespace

WEST_MAC = "02:00:00:00:00:01"
LAB = f"""format = 1;
defaults = {{ speed = "1G"; mtu = 1500; buffer = {{ size = "4MiB"; }}; }};
switches = {{ r = {{
  mode = "router";
  ports = {{
    west = {{ device = "iface:west"; ip = ["198.18.0.1/24", "2001:2:0:0::1/64"];
             mac = "{WEST_MAC}"; }};
    e1   = {{ device = "iface:e1";   ip = ["198.18.1.1/24", "2001:2:0:1::1/64"]; }};
    e2   = {{ device = "iface:e2";   ip = ["198.18.2.1/24", "2001:2:0:2::1/64"]; }};
  }};
  routes = ( {{ to = ["198.19.0.0/16", "2001:2:0:19::/64"];
               via = ["198.18.1.2", "198.18.2.2", "2001:2:0:1::2", "2001:2:0:2::2"]; }} );
}}; }};
"""
FAR = {4: "198.19.0.1", 6: "2001:2:0:19::1"}
FAMILY = {4: socket.AF_INET, 6: socket.AF_INET6}
FLOWS = 32
UDP_PORT = 5001
KEEP_ADDRESS = pathlib.Path("/proc/sys/net/ipv6/conf/eth0/keep_addr_on_down")


def address(version, subnet, host):
    return f"198.18.{subnet}.{host}" if version == 4 else f"2001:2:0:{subnet}::{host}"


class Network:
    """west -- weir -- east1 and east2, which both have the far address."""

    def __init__(self, weir, namespace, version):
        self.version = version
        self.west, self.middle, *self.easts = (namespace() for _ in range(4))
        bits, flags = (24, "") if version == 4 else (64, "nodad")
        for subnet, (side, port) in enumerate(zip([self.west, *self.easts], ["west", "e1", "e2"])):
            veth(side, "eth0", self.middle, port)
            side.run(f"ip address add {address(version, subnet, 2)}/{bits} dev eth0 {flags}")
            side.run(f"ip route add default via {address(version, subnet, 1)}")
        for east in self.easts:
            east.run("ip link set lo up")
            east.run(f"ip address add {FAR[version]} dev lo {flags}")
        self.router = weir.start("switch", "lab.cfg", "--json", "-", "--duration", f"{PATIENCE_S}s",
                                 prefix=self.middle.prefix)
        self.router.wait_for("^forwarding")

    def ping(self, target, options=""):
        return self.west.run(f"ping -n -c 2 -i 0.01 -w {PATIENCE_S} {options} {target}")


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def network(request, namespace, weir, tmp_path):
    (tmp_path / "lab.cfg").write_text(LAB)
    return Network(weir, namespace, request.param)


def test_linux_pings_it_and_through_it(network):
    version = network.version
    assert "ttl=64" in network.ping(address(version, 0, 1))
    assert "ttl=64" in network.ping(address(version, 2, 1), "-s 1001")
    assert "ttl=63" in network.ping(FAR[version], "-s 1452 -M do")
    [gateway] = json.loads(network.west.run(f"ip -json neighbour show {address(version, 0, 1)}"))
    assert gateway["lladdr"] == WEST_MAC
    assert ("router" in gateway) == (version == 6)

    # Linux hands the error to the socket only if its checksums and what it quotes are right.
    probe = network.west.socket(FAMILY[version], socket.SOCK_DGRAM)
    level, recverr, hops = ((socket.IPPROTO_IP, 11, socket.IP_TTL) if version == 4 else
                            (socket.IPPROTO_IPV6, 25, socket.IPV6_UNICAST_HOPS))
    probe.setsockopt(level, recverr, 1)
    probe.setsockopt(level, hops, 1)
    probe.sendto(b"probe", (FAR[version], UDP_PORT))
    _, [(_, _, error)], _, _ = probe.recvmsg(100, 1000, socket.MSG_ERRQUEUE)
    assert (error[5], error[6]) == (11 if version == 4 else 3, 0)
    assert socket.inet_pton(FAMILY[version], address(version, 0, 1)) in error

    result = network.router.stop().json
    reasons = result["nodes"]["r"]["ports"]["west"]["drop_reasons"]
    assert result["totals"]["drops"] == reasons["ttl"] == 1


@pytest.mark.parametrize("version, size, packets", [(4, 1400, 1), (6, 1400, 1), (6, 3000, 2)])
def test_linux_learns_the_path_mtu(namespace, weir, tmp_path, version, size, packets):
    (tmp_path / "lab.cfg").write_text(LAB.replace('"iface:e1";', '"iface:e1"; mtu = 1300;'))
    network, far = Network(weir, namespace, version), address(version, 1, 2)
    network.west.socket(FAMILY[version], socket.SOCK_DGRAM).sendto(bytes(size), (far, UDP_PORT))
    wait_until(lambda: " mtu 1300" in network.west.run(f"ip route get {far}"))
    assert "ttl=63" in network.ping(far, "-s 1200 -M do")
    west = network.router.stop().json["nodes"]["r"]["ports"]["west"]
    assert west["drop_reasons"]["egress_mtu"] == packets


def test_it_balances_over_two_interfaces_and_survives_losing_one(network):
    family, far = FAMILY[network.version], (FAR[network.version], UDP_PORT)
    clients = [network.west.socket(family, socket.SOCK_DGRAM) for _ in range(FLOWS)]
    servers = [east.socket(family, socket.SOCK_DGRAM) for east in network.easts]
    for n, client in enumerate(clients):
        client.bind(("", 20000 + n))
    for server in servers:
        server.bind(far)
    rounds = iter(range(256))

    def paths():
        """Which server each flow reaches now. What is lost is sent again."""
        mark, reached = next(rounds), {}

        def all_reached():
            for n in set(range(FLOWS)) - set(reached):
                clients[n].sendto(bytes([mark, n]), far)
            while ready := select.select(servers, [], [], 0.05)[0]:
                data = ready[0].recv(2)
                if data[0] == mark:
                    reached[data[1]] = servers.index(ready[0])
            return len(reached) == FLOWS

        wait_until(all_reached)
        return [reached[n] for n in range(FLOWS)]

    before = paths()
    assert FLOWS / 4 <= sum(before) <= 3 * FLOWS / 4 and paths() == before

    # One loses its carrier, and then the other is shut down under the router.
    for lost, (side, interface) in enumerate([(network.easts[0], "eth0"), (network.middle, "e2")]):
        if lost == 0 and network.version == 6:
            side.call(lambda: KEEP_ADDRESS.write_text("1"))
        side.run(f"ip link set {interface} down")
        network.router.wait_for(f"link of r.e{lost + 1} is down")
        assert paths() == [1 - lost] * FLOWS
        side.run(f"ip link set {interface} up")
        if lost == 0:
            side.run(f"ip route add default via {address(network.version, 1, 1)}")
        network.router.wait_for(f"link of r.e{lost + 1} is up")
        wait_until(lambda: paths() == before)

    ports = network.router.stop().json["nodes"]["r"]["ports"]
    assert ports["e1"]["balanced_bytes"] > 0 < ports["e2"]["balanced_bytes"]


FABRIC = """format = 1;
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
defaults = { speed = "200M"; buffer = { size = "2MiB"; }; failover = "20ms";
             balance = { mode = "spray"; spray = "round-robin"; }; };
fabric = { topology = "leaf-spine"; leaves = 2; spines = 2; hosts_per_leaf = 1; };
"""
EVENTS = """format = 1;
transport = { out_of_order = true; reorder_timeout = "5ms"; timeout = "2s"; };
jobs = { j = { pattern = "incast"; from = "h0"; to = "h1"; size = "8MB"; }; };
events = {
  cut   = { kind = "link-down"; link = "spine0-leaf1"; at = "0ms"; };
  optic = { kind = "bit-errors"; link = "leaf0-spine1"; at = "0ms"; bit_error_rate = 1e-6; };
  slow  = { kind = "link-speed"; link = "h0"; at = "0ms"; speed = "160M"; };
  nic   = { kind = "stuck-pause"; host = "h1"; class = "roce"; at = "50ms"; duration = "0.3s"; };
};
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_events_happen_in_a_live_run(weir, tmp_path, workers):
    cpus = sorted(os.sched_getaffinity(0))[:workers]
    if len(cpus) < workers:
        pytest.skip(f"needs {workers} CPUs")
    (tmp_path / "lab.cfg").write_text(FABRIC)
    (tmp_path / "profile.cfg").write_text(EVENTS)
    result = weir("run", "lab.cfg", "profile.cfg", "--lcores", ",".join(map(str, cpus)),
                  "--json", "-", code=PASS_UNLESS_LATE).json
    job, events = result["jobs"]["j"], result["events"]

    assert job["delivered_bytes"] == 8_000_000 and job["completion_s"] > 8 * 8e6 / 160e6
    assert all(event["happened"] for event in events.values())
    assert result["totals"]["drops"] >= events["optic"]["lost_frames"] > 0
    assert result["nodes"]["spine0"]["ports"]["p1"]["tx_frames"] < job["data_tx_frames"] / 4
    assert result["nodes"]["h1"]["ports"]["p0"]["pfc_tx_frames"] > 0
