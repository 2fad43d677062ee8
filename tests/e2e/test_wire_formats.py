# SPDX-License-Identifier: BSD-3-Clause
"""What the generator and the switch put on the wire, as tshark, scapy and zlib read it."""

import collections
import dataclasses
import pathlib
import subprocess
import zlib
from contextlib import closing

import pytest
from conftest import Weir
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

# h1 is the only sender of each job, so that its link sees every frame. h0 is slower, and the buffer
# is small: that brings marks and pauses for the lossless class, and drops for the lossy one.
LAB = """format = 1;
fabric = { topology = "star"; hosts = 2; };
defaults = { mtu = 4300; buffer = { size = "1MB"; alpha = "1/16"; }; };
hosts = { h0 = { speed = "10G"; }; };
classes = {
  bulk = { priority = 0; };
  lossy = { priority = 1; dscp = 10; limit = "20KB"; };
  roce = { priority = 3; dscp = 26; lossless = true;
           ecn = { kmin = "5KB"; kmax = "20KB"; pmax = 1; }; };
  cnp = { priority = 6; dscp = 48; strict = true; };
};"""
STREAM_SIZES = [125, 126, 127, 128, 129, 1023, 4201]
JOBS = {
    "write": 'size = 2051; message = 2050;',
    "write_imm": 'size = 2051; message = 2050; immediate = true;',
    "send": 'size = 2059; message = 2049; verb = "send";',
    "send_imm": 'size = 2059; message = 2049; verb = "send"; immediate = true;',
    "read": 'size = 2151; message = 2051; verb = "read";',
    "marked": 'size = "200KB"; start = "100us"; transport = { congestion = "dcqcn"; };',
    "lossy": 'size = "60KB"; start = "1ms"; class = "lossy"; transport = { timeout = "200us"; };',
}
STREAMS = {f"{protocol}{size}": f'protocol = "{protocol}"; frame = {size}; frames = 3; flows = 2;'
                                f'rate = "100M"; class = "bulk";'
           for protocol in ("roce", "udp") for size in STREAM_SIZES}
PROFILE = "format = 1; transport = { pmtu = 1024; first_psn = 16777215; }; jobs = {" + "".join(
    f'{name} = {{ pattern = "{pattern}"; from = "h1"; to = "h0"; {keys} }};'
    for pattern, jobs in (("incast", JOBS), ("stream", STREAMS)) for name, keys in jobs.items()
) + "};"
FIELDS = """frame.len frame.protocols _ws.malformed _ws.expert.severity _ws.expert.message
    eth.src eth.dst vlan.id vlan.priority ip.checksum.status ip.flags.df ip.dsfield ipv6.tclass
    ipv6.hlim udp.srcport udp.dstport udp.checksum udp.checksum.status
    infiniband.bth.opcode infiniband.bth.padcnt infiniband.bth.p_key infiniband.bth.tver
    infiniband.bth.destqp infiniband.bth.a infiniband.bth.psn infiniband.reth.dmalen
    infiniband.aeth.syndrome infiniband.aeth.msn infiniband.immdt
    macc.opcode macc.cbfc.enbv macc.cbfc.pause_time.c3
    arp.opcode arp.src.hw_mac icmpv6.type icmpv6.checksum.status icmpv6.opt.linkaddr""".split()
# RoCEv2 has no UDP checksum over IPv6 either. The guess at RPC fails on any SEND under 16 bytes.
TSHARK = ["tshark", "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE",
          "-o", "udp.ignore_ipv6_zero_checksum:TRUE", "--disable-protocol", "rpcordma",
          "-T", "fields", "-E", "occurrence=f", *(f"-e{field}" for field in FIELDS)]
GOOD, WARNING = 1, 0x600000
ACK, CNP, FIRST_QP = 0x11, 0x81, 0x100


@dataclasses.dataclass
class Run:
    version: int
    vlan: int | None
    result: dict
    folder: pathlib.Path
    frames: dict  # by host: what tshark says of each frame on its link

    def roce(self, host, job=None):
        """The QPs of each host are numbered in the order of the jobs."""
        qp = job and FIRST_QP + list(JOBS | STREAMS).index(job)
        return [frame for frame in self.frames[host]
                if frame["udp.dstport"] == 4791 and qp in (None, frame["destqp"])]

    def total(self, counter):
        return sum(job[counter] for job in self.result["jobs"].values())


def number(text):
    try:
        return int(text, 0)
    except ValueError:
        return text or None


def dissect(path):
    """A dictionary for each frame. InfiniBand's fields go by their last word."""
    names = [field.split(".")[-1] if field.startswith("infiniband") else field for field in FIELDS]
    text = subprocess.run([*TSHARK, "-r", path], check=True, capture_output=True, text=True).stdout
    return [dict(zip(names, map(number, line.split("\t")))) for line in text.splitlines()]


@pytest.fixture(scope="module", params=[(4, None), (4, 7), (6, None), (6, 7)],
                ids=["ipv4", "ipv4-vlan", "ipv6", "ipv6-vlan"])
def run(request, tmp_path_factory):
    version, vlan = request.param
    folder = tmp_path_factory.mktemp("wire")
    (folder / "lab.cfg").write_text(LAB)
    (folder / "profile.cfg").write_text(PROFILE)
    result = Weir(folder, folder)(
        "sim", "lab.cfg", "profile.cfg", "--json", "-", "--set", f"defaults.ip_version={version}",
        "--set", f"defaults.vlan={vlan or -1}", "--capture", "h0.p0=h0.pcap",
        "--capture", "h1.p0=h1.pcap", code=0).json
    frames = {host: dissect(folder / f"{host}.pcap") for host in ("h0", "h1")}
    return Run(version, vlan, result, folder, frames)


def pick(frames, *names):
    return [tuple(frame[name] for name in names) for frame in frames]


def traffic_class(frame):
    return frame["ip.dsfield"] if frame["ipv6.tclass"] is None else frame["ipv6.tclass"]


def test_tshark_finds_nothing_wrong(run):
    for frame in run.frames["h0"] + run.frames["h1"]:
        assert frame["_ws.malformed"] is None, frame
        assert (frame["_ws.expert.severity"] or 0) < WARNING, frame
        assert frame["frame.len"] >= 60
        assert frame["vlan.id"] == (None if frame["macc.opcode"] else run.vlan)
        if frame["udp.dstport"] and run.version == 4:
            assert (frame["ip.checksum.status"], frame["ip.flags.df"]) == (GOOD, 1)
    assert set(pick(run.roce("h0"), "p_key", "tver", "udp.checksum")) == {(0xFFFF, 0, 0)}


@pytest.mark.parametrize("job, opcodes, pads, lengths", [
    ("write", [0x06, 0x07, 0x08, 0x0A], [0, 0, 2, 3], [2050, None, None, 1]),
    ("write_imm", [0x06, 0x07, 0x09, 0x0B], [0, 0, 2, 3], [2050, None, None, 1]),
    ("send", [0x00, 0x01, 0x02, 0x04], [0, 0, 3, 2], [None] * 4),
    ("send_imm", [0x00, 0x01, 0x03, 0x05], [0, 0, 3, 2], [None] * 4),
])
def test_writes_and_sends(run, job, opcodes, pads, lengths):
    frames = run.roce("h0", job)
    data = [frame for frame in frames if frame["opcode"] != ACK]
    assert pick(data, "opcode", "padcnt", "dmalen", "psn", "a") == list(
        zip(opcodes, pads, lengths, [0xFFFFFF, 0, 1, 2], [0, 0, 1, 1]))
    assert [frame["immdt"] is not None for frame in data[2:]] == [job.endswith("imm")] * 2
    acks = [frame for frame in frames if frame["opcode"] == ACK]
    assert pick(acks, "psn", "syndrome", "msn") == [(1, 0x1F, 1), (2, 0x1F, 2)]
    # One source port both ways, by Linux's rule; DSCP 26 and ECT(0) on ACKs too.
    label = frames[0]["destqp"] ** 2
    assert {frame["udp.srcport"] for frame in frames} == {0xC000 | label & 0x3FFF ^ label >> 14}
    assert {traffic_class(frame) for frame in acks} == {26 << 2 | 2}
    assert {frame["vlan.priority"] for frame in frames} == {run.vlan and 3}


def test_reads(run):
    assert pick(run.roce("h0", "read"), "opcode", "psn", "dmalen", "syndrome", "padcnt") == [
        (0x0C, 0xFFFFFF, 2051, None, 0), (0x0C, 2, 100, None, 0),
        (0x0D, 0xFFFFFF, None, 0x1F, 0), (0x0E, 0, None, None, 0), (0x0F, 1, None, 0x1F, 1),
        (0x10, 2, None, 0x1F, 0)]


def test_a_nak_names_the_missing_psn(run):
    expected, naks = 0xFFFFFF, []
    for frame in run.roce("h0", "lossy"):
        if frame["opcode"] != ACK and frame["psn"] == expected:
            expected = (expected + 1) % 2**24
        elif frame["syndrome"] not in (None, 0x1F):
            naks.append((frame["syndrome"], frame["psn"] - expected))
    assert naks and naks == [(0x60, 0)] * run.result["jobs"]["lossy"]["nak_tx_frames"]


def test_marks_and_cnps(run):
    frames, job = run.roce("h0", "marked"), run.result["jobs"]["marked"]
    marked = sum(traffic_class(frame) == 26 << 2 | 3 for frame in frames)
    assert marked == job["ecn_marked_frames"] > 0
    cnps = [frame for frame in frames if frame["opcode"] == CNP]
    assert len(cnps) == job["cnp_tx_frames"] > 0
    length = 74 + (20 if run.version == 6 else 0) + (4 if run.vlan else 0)
    assert set(pick(cnps, "frame.len", "psn", "vlan.priority")) == {(length, 0, run.vlan and 6)}
    assert {traffic_class(frame) for frame in cnps} == {0xC2}


def test_pfc(run):
    pauses = [frame for frame in run.frames["h1"] if frame["macc.opcode"]]
    assert len(pauses) == run.result["totals"]["pfc_tx_frames"]
    assert set(pick(pauses, "eth.dst", "frame.len", "macc.opcode", "macc.cbfc.enbv")) == {
        ("01:80:c2:00:00:01", 60, 0x0101, 1 << 3)}
    quanta = [frame["macc.cbfc.pause_time.c3"] for frame in pauses]
    assert (quanta[0], quanta[-1]) == (0xFFFF, 0)


def test_each_host_asks_for_the_other_and_answers(run):
    if run.version == 4:
        kind, address, kinds = "arp.opcode", "arp.src.hw_mac", [1, 1, 2, 2]
    else:
        kind, address, kinds = "icmpv6.type", "icmpv6.opt.linkaddr", [135, 135, 136, 136]
    frames = [frame for frame in run.frames["h0"] if frame[kind]]
    assert [frame[kind] for frame in frames] == kinds
    assert pick(frames, address) == pick(frames, "eth.src")
    if run.version == 6:
        assert set(pick(frames, "icmpv6.checksum.status", "ipv6.hlim")) == {(GOOD, 255)}


def test_streams_have_their_sizes_and_source_ports(run):
    udp = [frame for frame in run.frames["h0"] if frame["udp.dstport"] == 9]
    assert {frame["udp.checksum.status"] for frame in udp} == {GOOD}
    roce = [frame for frame in run.roce("h0") if frame["opcode"] in (0x24, 0x2A)]
    for frames in udp, roce:
        by_size = collections.defaultdict(list)
        for frame in frames:
            by_size[frame["frame.len"]].append(frame["udp.srcport"])
        assert sorted(by_size) == STREAM_SIZES
        assert all(a == c != b for a, b, c in by_size.values())
    assert [frame["psn"] for frame in run.roce("h0", "roce127")] == [0, 1, 2]


def ipv6_icrc(packet):
    """IBTA A17.3.3: traffic class, flow label, hop limit, UDP checksum and BTH byte 4 are ones."""
    masked = bytearray(packet)
    masked[0] |= 0x0F
    for at in (1, 2, 3, 7, 46, 47, 52):
        masked[at] = 0xFF
    return zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")


def test_every_icrc_is_true(run):
    ip_at, checked = 18 if run.vlan else 14, 0
    with closing(RawPcapReader(str(run.folder / "h0.pcap"))) as reader:
        for (data, _), frame in zip(reader, run.frames["h0"]):
            if frame["udp.dstport"] != 4791:
                continue
            if run.version == 4:
                data = data[:ip_at + int.from_bytes(data[ip_at + 2:ip_at + 4], "big")]
                packet = Ether(data)
                packet[BTH].icrc = None
                assert bytes(packet) == data
            else:
                end = ip_at + 40 + int.from_bytes(data[ip_at + 4:ip_at + 6], "big")
                assert data[end - 4:end] == ipv6_icrc(data[ip_at:end - 4])
            checked += 1
    assert checked > 250


def test_analyze_agrees_with_the_result(run, weir):
    near, far = (weir("analyze", run.folder / f"{host}.pcap", "--json", "-", code=0).json["capture"]
                 for host in ("h1", "h0"))
    udp_frames = 3 * len(STREAM_SIZES)
    assert near["roce_frames"] == run.total("tx_frames") - udp_frames
    assert far["roce_frames"] == far["icrc_checked_frames"] == run.total("rx_frames") - udp_frames
    assert near["retransmitted_frames"] == run.total("retransmitted_frames") > 0
    assert near["pfc_frames"] == run.result["totals"]["pfc_tx_frames"]
    assert far["naks"] == run.total("nak_tx_frames")
    assert far["cnps"] == run.total("cnp_tx_frames")
    assert far["ecn_marked_frames"] == run.result["totals"]["ecn_marked_frames"]
    assert near["malformed_frames"] == far["malformed_frames"] == 0
