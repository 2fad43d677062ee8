# SPDX-License-Identifier: BSD-3-Clause
"""Reading a pcap file."""

import struct

from .waiting import require


def count_frames(capture: bytes) -> int:
    at, frames = 24, 0
    while at + 16 <= len(capture):
        at += 16 + struct.unpack_from("I", capture, at + 8)[0]
        frames += 1
    require(at == len(capture), "a capture ends within a frame")
    return frames
