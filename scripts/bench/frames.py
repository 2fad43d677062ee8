# SPDX-License-Identifier: BSD-3-Clause
"""The RoCEv2 frames that every forwarder is given."""
import random
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

FLOWS = 1024
HOSTS_A_SIDE = 16
DSCP = 3
ECT_0 = 0b10
RC_SEND_ONLY = 4
# Ethernet, IPv4, UDP, BTH and ICRC.
OVERHEAD_BYTES = 14 + 20 + 8 + 12 + 4


@dataclass(frozen=True)
class Feed:
    """What one port receives. Each port has hosts of its own behind it, and they are its side."""
    side: int
    to_sides: tuple[int, ...]
    frame_bytes: int
    routed: bool = False  # through a gateway, 10.0.SIDE.2, to a router at 10.0.SIDE.1

    @property
    def name(self) -> str:
        return f"{self.side}-{''.join(map(str, self.to_sides))}-{self.frame_bytes}-{self.routed}"


def mac(side: int, host: int) -> bytes:
    return bytes([2, 0, 0, 0, side + 1, host + 1])


def router_mac(side: int) -> bytes:
    return bytes([2, 0, 0, 1, side + 1, 1])


def ip(side: int, host: int) -> bytes:
    return bytes([198, 18, side, host + 1])


def ip_checksum(header: bytes) -> int:
    return -sum(struct.unpack("!10H", header)) % 0xFFFF


def icrc(packet: bytes) -> bytes:
    masked = bytearray(packet)
    for offset in (1, 8, 10, 11, 26, 27, 32):  # TOS, TTL, both checksums, and BTH's fifth byte
        masked[offset] = 0xFF
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def frame(side: int, to_side: int, flow: int, frame_bytes: int) -> bytes:
    """A frame of one flow, from a host on one side to a host on another."""
    source, target = flow % HOSTS_A_SIDE, flow // HOSTS_A_SIDE % HOSTS_A_SIDE
    ip_bytes = frame_bytes - 14
    header = bytearray(
        struct.pack("!BBHHHBBH", 0x45, DSCP << 2 | ECT_0, ip_bytes, 0, 0x4000, 64, 17, 0)
        + ip(side, source)
        + ip(to_side, target)
    )
    header[10:12] = struct.pack("!H", ip_checksum(header))
    packet = (
        bytes(header)
        + struct.pack("!4H", 0xC000 + flow, 4791, ip_bytes - 20, 0)
        + struct.pack("!BBHII", RC_SEND_ONLY, 0x40, 0xFFFF, 0x100 + flow, 0)
        + bytes(frame_bytes - OVERHEAD_BYTES)
    )
    return mac(to_side, target) + mac(side, source) + b"\x08\x00" + packet + icrc(packet)


def greeting(side: int) -> bytes:
    """An ARP request, from which the router learns its gateway."""
    return (b"\xff" * 6 + mac(side, 0) + struct.pack("!HHHBBH", 0x0806, 1, 0x0800, 6, 4, 1)
            + mac(side, 0) + bytes([10, 0, side, 2]) + bytes(6) + bytes([10, 0, side, 1])
            + bytes(18))


def write_pcap(path: Path, feed: Feed) -> None:
    choose = random.Random(feed.side).choice
    frames = [frame(feed.side, choose(feed.to_sides), flow, feed.frame_bytes)
              for flow in range(FLOWS)]
    if feed.routed:
        frames = [greeting(feed.side), *(router_mac(feed.side) + each[6:] for each in frames)]
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for each in frames:
            file.write(struct.pack("<4I", 0, 0, len(each), len(each)) + each)
