# SPDX-License-Identifier: BSD-3-Clause
"""The RoCEv2 frames that every forwarder is given."""
import struct
import zlib
from pathlib import Path

FLOWS = 1024
HOSTS_A_SIDE = 16
DSCP = 3
ECT_0 = 0b10
RC_SEND_ONLY = 4
# Ethernet, IPv4, UDP, BTH and ICRC.
OVERHEAD_BYTES = 14 + 20 + 8 + 12 + 4


def mac(side: int, host: int) -> bytes:
    return bytes([2, 0, 0, 0, side + 1, host + 1])


def ip(side: int, host: int) -> bytes:
    return bytes([198, 18, side, host + 1])


def ip_checksum(header: bytes) -> int:
    return -sum(struct.unpack("!10H", header)) % 0xFFFF


def icrc(packet: bytes) -> bytes:
    masked = bytearray(packet)
    for offset in (1, 8, 10, 11, 26, 27, 32):  # TOS, TTL, both checksums, and BTH's fifth byte
        masked[offset] = 0xFF
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def frame(side: int, flow: int, frame_bytes: int) -> bytes:
    """A frame of one flow, from a host on `side` (0 or 1) to a host on the other."""
    source, target = flow % HOSTS_A_SIDE, flow // HOSTS_A_SIDE % HOSTS_A_SIDE
    ip_bytes = frame_bytes - 14
    header = bytearray(
        struct.pack("!BBHHHBBH", 0x45, DSCP << 2 | ECT_0, ip_bytes, 0, 0x4000, 64, 17, 0)
        + ip(side, source)
        + ip(1 - side, target)
    )
    header[10:12] = struct.pack("!H", ip_checksum(header))
    packet = (
        bytes(header)
        + struct.pack("!4H", 0xC000 + flow, 4791, ip_bytes - 20, 0)
        + struct.pack("!BBHII", RC_SEND_ONLY, 0x40, 0xFFFF, 0x100 + flow, 0)
        + bytes(frame_bytes - OVERHEAD_BYTES)
    )
    return mac(1 - side, target) + mac(side, source) + b"\x08\x00" + packet + icrc(packet)


def write_pcap(path: Path, side: int, frame_bytes: int) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for flow in range(FLOWS):
            file.write(struct.pack("<4I", 0, flow, frame_bytes, frame_bytes))
            file.write(frame(side, flow, frame_bytes))
