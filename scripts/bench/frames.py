# SPDX-License-Identifier: BSD-3-Clause
"""The RoCEv2 frames that every forwarder is given."""
import functools
import random
import struct
import zlib
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, IPv6Network
from pathlib import Path
from typing import Callable, Sequence

ECT_0 = 0b10
RC_SEND_ONLY = 4
UDP, ICMPV6 = 17, 58
# UDP, BTH and ICRC.
ROCE_BYTES = 8 + 12 + 4
# The usual mix of sizes, 7:4:1. The smallest has room for a tag, IPv6 and RoCE.
MIXED_BYTES = (86,) * 7 + (594,) * 4 + (1514,)
ROUTES = 100_000
FIRST_UPLINK = 2  # of four ports
VNI = 5001
VTEP, FAR_VTEP = "10.255.0.1", "10.255.0.2"
VTEP_MAC, FAR_VTEP_MAC = bytes([2, 0, 0, 2, 0, 1]), bytes([2, 0, 0, 2, 0, 2])


@dataclass(frozen=True)
class Traffic:
    """What all the ports of one case receive. Each flow is one frame of a port's file."""
    frame_bytes: tuple[int, ...] = (62,)  # each flow has one of these
    dscps: tuple[int, ...] = (3,)  # likewise
    flows: int = 1024  # at each port
    hosts: int = 16  # behind each port
    routed: bool = False  # through a gateway, 10.0.SIDE.2, to a router at 10.0.SIDE.1
    # Routed too: IPv6 in VLAN 100 + SIDE, from fd00:SIDE::2 by fd00:SIDE::1 to all prefixes().
    ipv6: bool = False
    # Routed too. The first half of the ports is a tenant of this layer, and the rest its underlay.
    vxlan: int = 0
    lag: bool = False  # the second half of a bridge's ports is a LAG, with one side behind it


@dataclass(frozen=True)
class Feed:
    """What one port receives. Each port has hosts of its own behind it, and they are its side."""
    side: int
    to_sides: tuple[int, ...]
    traffic: Traffic

    @property
    def name(self) -> str:
        return f"{self.side}-{zlib.crc32(repr(self).encode()):08x}"


def mac(side: int, host: int) -> bytes:
    return bytes([2, host >> 8, 0, 0, side + 1, (host + 1) & 0xFF])


def router_mac(side: int) -> bytes:
    return bytes([2, 0, 0, 1, side + 1, 1])


def ip(side: int, host: int) -> bytes:
    return bytes([198, 18, side, (host + 1) & 0xFF])


def vlan(side: int) -> int:
    return 100 + side


def link_ipv6(side: int, host: int) -> IPv6Address:
    return IPv6Address(f"fd00:{side:x}::{host}")


@functools.cache
def prefixes() -> list[list[IPv6Network]]:
    """The routes to each half of the ports: /48s, /56s and /64s, scattered over a /33 each."""
    draw = random.Random(0)
    halves = []
    for half in (0, 1):
        found: dict[IPv6Network, None] = {}
        while len(found) < ROUTES // 2:
            address = (0x20010DB8 << 32 | half << 31 | draw.getrandbits(31)) << 64
            found[IPv6Network((address, draw.choice((48, 56, 64))), strict=False)] = None
        halves.append(list(found))
    return halves


def checksum(data: bytes) -> bytes:
    return struct.pack("!H", -sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xFFFF)


def ipv4_header(source: bytes, target: bytes, traffic_class: int, payload_bytes: int) -> bytes:
    start = struct.pack("!BBHHHBB", 0x45, traffic_class, 20 + payload_bytes, 0, 0x4000, 64, UDP)
    return start + checksum(start + source + target) + source + target


def ipv6_header(source: bytes, target: bytes, traffic_class: int, payload_bytes: int,
                protocol: int = UDP) -> bytes:
    return (struct.pack("!IHBB", 6 << 28 | traffic_class << 20, payload_bytes, protocol, 255)
            + source + target)


def icrc(header: bytes, rest: bytes) -> bytes:
    """It leaves out the class, flow label, hop limit, checksums, and BTH's fifth byte."""
    masked = bytearray(header + rest)
    is_ipv4 = header[0] >> 4 == 4
    masked[0] |= 0 if is_ipv4 else 0x0F
    for offset in (*((1, 8, 10, 11) if is_ipv4 else (1, 2, 3, 7)),
                   *(len(header) + at for at in (6, 7, 12))):
        masked[offset] = 0xFF
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def ethernet(target: bytes, source: bytes, side: int, traffic: Traffic) -> bytes:
    kind = struct.pack("!3H", 0x8100, vlan(side), 0x86DD) if traffic.ipv6 else b"\x08\x00"
    return target + source + kind


def frame(feed: Feed, flow: int, choose: Callable[[Sequence[int]], int]) -> bytes:
    """A frame of one flow, from a host on one side to a host on another."""
    traffic, side, to_side = feed.traffic, feed.side, choose(feed.to_sides)
    source, target = flow % traffic.hosts, choose(range(traffic.hosts))
    if traffic.lag:
        side, to_side = min(side, FIRST_UPLINK), min(to_side, FIRST_UPLINK)
    is_tunnelled = traffic.vxlan != 0 and side >= FIRST_UPLINK
    next_mac = (mac(to_side, target) if not traffic.routed or traffic.vxlan == 2
                else VTEP_MAC if is_tunnelled else router_mac(side))
    start = ethernet(next_mac, mac(side, source), side, traffic)
    udp_bytes = choose(traffic.frame_bytes) - len(start) - (40 if traffic.ipv6 else 20)
    traffic_class = choose(traffic.dscps) << 2 | ECT_0
    if traffic.ipv6:
        routes = prefixes()[to_side // 2]
        subnet = routes[(side * traffic.flows + flow) % len(routes)]
        header = ipv6_header(link_ipv6(side, 2 + source).packed, subnet[1].packed, traffic_class,
                             udp_bytes)
    elif is_tunnelled and traffic.vxlan == 3:
        header = ipv4_header(ip(side, source), bytes([10, 0, to_side, 2]), traffic_class, udp_bytes)
    else:
        header = ipv4_header(ip(side, source), ip(to_side, target), traffic_class, udp_bytes)
    rest = (struct.pack("!4H", 0xC000 + flow % 0x4000, 4791, udp_bytes, 0)
            + struct.pack("!BBHII", RC_SEND_ONLY, 0x40, 0xFFFF, 0x100 + flow, 0)
            + bytes(udp_bytes - ROCE_BYTES))
    whole = start + header + rest + icrc(header, rest)
    return encapsulated(whole, side, flow, traffic_class) if is_tunnelled else whole


def encapsulated(inner: bytes, side: int, flow: int, traffic_class: int) -> bytes:
    rest = struct.pack("!4H2I", 0xC000 + flow % 0x4000, 4789, 16 + len(inner), 0, 8 << 24, VNI << 8)
    return (router_mac(side) + mac(side, 0) + b"\x08\x00"
            + ipv4_header(IPv4Address(FAR_VTEP).packed, IPv4Address(VTEP).packed, traffic_class,
                          len(rest + inner)) + rest + inner)


def arp_request(side: int) -> bytes:
    return (b"\xff" * 6 + mac(side, 0) + struct.pack("!HHHBBH", 0x0806, 1, 0x0800, 6, 4, 1)
            + mac(side, 0) + bytes([10, 0, side, 2]) + bytes(6) + bytes([10, 0, side, 1])
            + bytes(18))


def neighbour_solicitation(side: int, traffic: Traffic) -> bytes:
    gateway, router = link_ipv6(side, 2).packed, link_ipv6(side, 1).packed
    kind, body = bytes([135, 0]), bytes(4) + router + bytes([1, 1]) + mac(side, 0)
    length = 4 + len(body)
    pseudo_header = gateway + router + struct.pack("!HH", length, ICMPV6)
    return (ethernet(router_mac(side), mac(side, 0), side, traffic)
            + ipv6_header(gateway, router, 0, length, ICMPV6)
            + kind + checksum(pseudo_header + kind + body) + body)


def write_pcap(path: Path, feed: Feed) -> None:
    choose = random.Random(feed.side).choice
    frames = [frame(feed, flow, choose) for flow in range(feed.traffic.flows)]
    # From this the router learns its gateway.
    if feed.traffic.routed and not (feed.traffic.vxlan == 2 and feed.side < FIRST_UPLINK):
        frames.insert(0, neighbour_solicitation(feed.side, feed.traffic) if feed.traffic.ipv6
                      else arp_request(feed.side))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for each in frames:
            file.write(struct.pack("<4I", 0, 0, len(each), len(each)) + each)
