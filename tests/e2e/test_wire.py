# SPDX-License-Identifier: BSD-3-Clause
"""weir on kernel interfaces, with Linux and scapy at the other end of each veth pair."""

import concurrent.futures
import ipaddress
import json
import random
import socket
import time

import pytest
from conftest import PASS_UNLESS_LATE, PATIENCE_S
from live_support import sets, wait_until
from namespaces import Namespace, Tap, veth
from scapy.contrib.mac_control import MACControlClassBasedFlowControl as PFC
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from shipped import WIRE

PFC_GROUP = "01:80:c2:00:00:01"
LONGEST = 0xFFFF
NOT_ECT, ECT, CE = 0, 2, 3
LOSSLESS_DSCP = 26
SMALL = ('switches.s0.buffer={size="4MiB"; alpha=1}', "classes.roce.headroom=512KB")
# At this speed the longest pause is 34 s, so a test need not be quick to refresh one.
SLOW_BPS = 1_000_000
SLOW = (f"switches.s0.speed={SLOW_BPS}bps", "switches.s0.watchdog={enabled=false}")


@pytest.fixture
def namespace():
    """Makes namespaces."""
    made = []

    def make():
        made.append(Namespace())
        return made[-1]

    yield make
    for each in made:
        each.close()


class Bump:
    """west:eth0 -- weir switch -- east:eth0, each in a namespace of its own."""

    def __init__(self, weir, namespace):
        self._weir = weir
        self.west, self.middle, self.east = namespace(), namespace(), namespace()
        veth(self.west, "eth0", self.middle, "weir-west")
        veth(self.east, "eth0", self.middle, "weir-east")

    def start(self, *overrides):
        self.switch = self._weir.start(
            "switch", WIRE, "--json", "-", "--duration", f"{PATIENCE_S}s",
            *sets(*SMALL, *overrides), prefix=self.middle.prefix)
        self.switch.wait_for("^forwarding")

    def taps(self):
        return Tap(self.west, "eth0"), Tap(self.east, "eth0")

    def stop(self):
        """Returns the switch's ports, having checked that it lost nothing."""
        result = self.switch.stop(0).json
        assert result["tester"]["links"] == "device" and result["totals"]["drops"] == 0
        return result["nodes"]["s0"]["ports"]


@pytest.fixture
def bump(namespace, weir):
    return Bump(weir, namespace)


def ip(dscp, ecn):
    return (Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
            / IP(src="198.18.0.1", dst="198.18.0.2", tos=dscp << 2 | ecn))


def lossless(count, ecn=ECT):
    """RoCE frames that take two cells each."""
    return [ip(LOSSLESS_DSCP, ecn) / UDP(sport=50000, dport=4791, chksum=0)
            / BTH(opcode=4, dqpn=7, psn=psn) / bytes(256) for psn in range(count)]


def lossy():
    return ip(0, NOT_ECT) / UDP(sport=50000, dport=9) / bytes(256)


def pause(quanta, priorities=(3,)):
    fields = {f"c{priority}_enabled": 1 for priority in priorities}
    fields |= {f"c{priority}_pause_time": quanta for priority in priorities}
    return Ether(src="02:00:00:00:00:02", dst=PFC_GROUP, type=0x8808) / PFC(**fields)


def assert_carried(frames, expected):
    assert [bytes(frame) for frame in frames] == [bytes(frame) for frame in expected]


def impose(frame, sender, other):
    """Sends a pause. What follows it shows that the switch has seen it and has not passed it on."""
    sender.send(frame, lossy())
    assert_carried(other.receive(1), [lossy()])


def test_offloads_are_off_only_while_it_runs(bump):
    """The far end of weir-west is in another namespace, and that of weir-east in the same."""
    bump.east.run(f"ip link set eth0 netns {bump.middle.name} up")
    offloads = [(bump.west, "eth0", "tx", "tx-checksumming"),
                (bump.middle, "eth0", "tx", "tx-checksumming"),
                (bump.middle, "weir-west", "gro", "generic-receive-offload")]

    def states():
        return [f"{shown}: on" in where.run(f"ethtool -k {name}")
                for where, name, _, shown in offloads]

    for where, name, feature, _ in offloads:
        where.run(f"ethtool -K {name} {feature} on")
    bump.start()
    assert states() == [False] * 3
    bump.stop()
    assert states() == [True] * 3
    assert "generic-receive-offload: off" in bump.middle.run("ethtool -k weir-east")


def test_carries_ping_and_tcp_with_the_offloads_that_a_veth_has_by_default(bump):
    for side in bump.west, bump.east:
        side.run("ethtool -K eth0 tx on tso on gso on")
    bump.start("switches.s0.speed=100M")
    bump.west.run("ip address add 198.18.0.1/24 dev eth0")
    bump.east.run("ip address add 198.18.0.2/24 dev eth0")
    bump.west.run(f"ping -c 3 -i 0.05 -w {PATIENCE_S} -s 1472 -M do 198.18.0.2")

    data = random.Random(1).randbytes(500_000)
    listener, client = bump.east.socket(), bump.west.socket()
    listener.bind(("198.18.0.2", 5001))
    listener.listen()
    client.connect(("198.18.0.2", 5001))
    client.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, LOSSLESS_DSCP << 2)
    started = time.monotonic()
    with listener.accept()[0] as server, concurrent.futures.ThreadPoolExecutor(1) as thread:
        server.settimeout(PATIENCE_S)
        thread.submit(client.sendall, data)
        with server.makefile("rb") as stream:
            assert stream.read(len(data)) == data
    assert time.monotonic() - started > 8 * len(data) / 100e6
    assert bump.stop()["east"]["priorities"]["3"]["tx_bytes"] > len(data)


def test_a_pause_stops_only_the_lossless_class_until_it_is_lifted(bump):
    bump.start(*SLOW)
    west, east = bump.taps()
    impose(pause(LONGEST, priorities=(0, 3)), east, west)

    west.send(*lossless(5))
    for _ in range(5):
        west.send(lossy())
        assert_carried(east.receive(1), [lossy()])
    east.send(pause(0))
    assert_carried(east.receive(5), lossless(5))

    port = bump.stop()["east"]
    assert port["pfc_rx_frames"] == 2
    assert port["priorities"]["3"]["paused_s"] > 0 == port["priorities"]["0"]["paused_s"]


def test_a_pause_runs_out_after_its_quanta(bump):
    quanta = 1000
    pause_s = quanta * 512 / SLOW_BPS
    bump.start(*SLOW)
    west, east = bump.taps()
    started = time.monotonic()
    impose(pause(quanta), east, west)
    west.send(*lossless(1))
    assert_carried(east.receive(1), lossless(1))
    assert time.monotonic() - started > 0.99 * pause_s
    assert bump.stop()["east"]["paused_s"] == pytest.approx(pause_s)


def quanta_of(frame):
    """The pause time of each priority that a PFC frame speaks of."""
    assert (frame.dst, frame.type, len(frame.original)) == (PFC_GROUP, 0x8808, 60)
    return {priority: getattr(frame[PFC], f"c{priority}_pause_time") for priority in range(8)
            if getattr(frame[PFC], f"c{priority}_enabled")}


def test_a_full_buffer_pauses_the_sender_and_loses_nothing(bump):
    bump.start(*SLOW, "classes.roce.limit=20KiB")
    west, east = bump.taps()
    impose(pause(LONGEST), east, west)

    # Under the limit, the next thing that the sender hears is not a pause.
    frames = lossless(60)
    west.send(*frames[:30], lossy())
    east.send(*east.receive(1))
    assert_carried(west.receive(1), [lossy()])

    west.send(*frames[30:])
    assert quanta_of(*west.receive(1)) == {3: LONGEST}
    east.send(pause(0))
    assert_carried(east.receive(len(frames)), frames)
    while (quanta := quanta_of(*west.receive(1))) != {3: 0}:
        assert quanta == {3: LONGEST}
    assert bump.stop()["west"]["pfc_tx_frames"] >= 2


@pytest.mark.parametrize("ecn, marked", [(ECT, CE), (NOT_ECT, NOT_ECT)], ids=["ect", "not-ect"])
def test_a_long_queue_marks_what_is_ecn_capable(bump, ecn, marked):
    bump.start(*SLOW, "classes.roce.ecn.kmin=10KiB", "classes.roce.ecn.kmax=15KiB")
    west, east = bump.taps()
    impose(pause(LONGEST), east, west)
    west.send(*lossless(60, ecn), lossy())
    assert_carried(east.receive(1), [lossy()])
    east.send(pause(0))

    # The queue falls from 30 KiB. scapy computes the checksum and ICRC of what is expected.
    frames = east.receive(60)
    assert_carried(frames[:28], lossless(60, marked)[:28])
    assert_carried(frames[42:], lossless(60, ecn)[42:])
    assert bump.stop()["east"]["ecn_marked_frames"] == sum(
        frame[IP].tos & 3 == CE for frame in frames)


def test_a_wire_may_pass_pauses_and_end_lldp(bump):
    lldp = Ether(src="02:00:00:00:00:01", dst="01:80:c2:00:00:0e", type=0x88CC) / bytes(46)
    bump.start("switches.s0.pass={pfc=true; lldp=false}")
    west, east = bump.taps()
    east.send(lldp, pause(LONGEST))
    assert_carried(west.receive(1), [pause(LONGEST)])
    west.send(*lossless(3))
    assert_carried(east.receive(3), lossless(3))
    port = bump.stop()["east"]
    assert (port["filtered_frames"], port["paused_s"]) == (1, 0)


def test_a_wire_passes_the_loss_of_a_link_and_gives_the_link_back(bump):
    def west_is(state):
        wait_until(lambda: ("state UP" in bump.west.run("ip link show eth0")) == (state == "up"))

    bump.start("switches.s0.pass.link=true")
    for state in ("down", "up"):
        bump.east.run(f"ip link set eth0 {state}")
        west_is(state)
    bump.switch.wait_for("the link of s0.west is up")
    west, east = bump.taps()
    west.send(lossy())
    assert_carried(east.receive(1), [lossy()])

    bump.east.run("ip link set eth0 down")
    west_is("down")
    bump.stop()
    west_is("up")


def test_a_delay_holds_frames_back(bump):
    bump.start("switches.s0.ports.west.impair.delay=50ms")
    west, east = bump.taps()
    started = time.monotonic()
    west.send(*lossless(3))
    assert_carried(east.receive(3), lossless(3))
    assert time.monotonic() - started > 0.05
    bump.stop()


ROUTED_LAB = """format = 1;
defaults = {{ speed = "100M"; mtu = 1500; }};
hosts = {{
  h0 = {{ device = "iface:weir0"; ip = "{0}"; gateway = "{1}"; }};
  h1 = {{ device = "iface:weir1"; ip = "{2}"; gateway = "{3}"; mac = "02:00:00:00:01:00";
         endpoints = 2; }};
}};
"""
# The second endpoint never asks for its gateway, so Linux can learn of it only by asking.
ROUTED_PROFILE = """format = 1;
transport = { retries = 1000; };
jobs = { write = { pattern = "incast"; from = "h0"; to = "h1:1"; size = "32KB"; }; };
"""


@pytest.mark.parametrize("subnets", [("198.18.0.0/24", "198.18.1.0/24"),
                                     ("2001:2::/64", "2001:2:0:1::/64")], ids=["arp", "nd"])
def test_hosts_and_a_linux_router_find_each_other(namespace, weir, tmp_path, subnets):
    subnets = [ipaddress.ip_network(subnet) for subnet in subnets]
    hosts, router = namespace(), namespace()
    router.forward(subnets[0].version)
    addresses = []
    for n, subnet in enumerate(subnets):
        veth(hosts, f"weir{n}", router, f"eth{n}")
        if subnet.version == 4:
            router.run(f"ip address add {subnet[1]}/24 dev eth{n}")
        else:
            router.run(f"ip address add {subnet[1]}/64 dev eth{n} nodad")
            # Linux solicits on behalf of others only from a link-local address.
            router.run(f"ip address add fe80::1/64 dev eth{n} nodad")
        addresses += [f"{subnet[10]}/{subnet.prefixlen}", subnet[1]]
    (tmp_path / "lab.cfg").write_text(ROUTED_LAB.format(*addresses))
    (tmp_path / "profile.cfg").write_text(ROUTED_PROFILE)

    result = weir("gen", "lab.cfg", "profile.cfg", "--json", "-", prefix=hosts.prefix,
                  code=PASS_UNLESS_LATE).json
    assert result["jobs"]["write"]["delivered_bytes"] == 32_000
    assert result["totals"]["icrc_errors"] == 0
    [neighbour] = json.loads(router.run(f"ip -json neighbour show {subnets[1][11]}"))
    assert neighbour["lladdr"] == "02:00:00:00:01:01"
