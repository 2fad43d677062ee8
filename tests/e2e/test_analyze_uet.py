# SPDX-License-Identifier: BSD-3-Clause
"""Ultra Ethernet in weir analyze and in watch.qps: frames built by hand, and weir's own."""

import struct

import pytest
from conftest import ROOT
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import PcapWriter

RUD, ROD, ACK, NACK, CONTROL = 2, 3, 7, 10, 11
RETRANSMITTED, SYN, MARKED = 0x10, 0x04, 0x20
INITIATOR, TARGET = 0x21, 0x42
START = 2 ** 32 - 3  # the PSN wraps
ADDRESSES = {IP: ("192.0.2.1", "192.0.2.2"), IPv6: ("2001:db8::1", "2001:db8::2")}


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc ^ 0xffffffff


def frame(body, back=False, entropy=50000, ip=IP, udp=True, **fields):
    src, dst = ADDRESSES[ip][::-1 if back else 1]
    packet = ip(src=src, dst=dst, **fields)
    if udp:
        packet /= UDP(sport=entropy, dport=4793, chksum=0) / (body + bytes(4))
    else:
        packet.proto = 253
        packet /= struct.pack("!HH", entropy, 0) + body + bytes(4)
    data = bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / packet)[:-4]
    return data + struct.pack("!I", crc32c(data[14 + (12 if ip is IP else 8):]))


def pds(kind, after, flags, second, psn, source, destination):
    return struct.pack("!HHIHH", kind << 11 | after << 7 | flags, second, psn % 2 ** 32, source,
                       destination)


def request(n, flags=0, last=False, kind=RUD, start=START, **keywords):
    ses = bytes([1, 2 if last else 0]) + bytes(42)
    return frame(pds(kind, 3, flags, 0, start + n, INITIATOR, n if flags & SYN else TARGET) + ses +
                 b"\xaa" * 200, **keywords)


def answer(kind, flags=0, code=0, after=0, **keywords):
    return frame(pds(kind, after, flags, code << 8, START, TARGET, INITIATOR) +
                 (b"" if kind == ACK else bytes(4)), back=True, **keywords)


def trimmed(data):
    packet = Ether(data[:128])
    packet[IP].len, packet[IP].chksum = 114, None
    return bytes(packet)


def damaged(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.fixture
def analyze(weir, tmp_path):
    def run(frames, code=0, snap=None, cut=None):
        with PcapWriter(str(tmp_path / "in.pcap"), linktype=1) as out:
            out.write_header(None)
            for i, data in enumerate(frames):
                out.write_packet(data[:snap or cut], sec=1, usec=i, wirelen=len(data[:cut]))
        return weir("analyze", "in.pcap", "--json", "-", code=code).json
    return run


def check(found, **expected):
    assert {key: found[key] for key in expected} == expected


def test_the_crc_is_crc32c():
    assert crc32c(b"123456789") == 0xe3069283


def test_a_pdc_with_each_kind_of_trouble(analyze):
    report = analyze([
        request(1, SYN, entropy=1), request(0, SYN, entropy=65535), answer(ACK),
        trimmed(request(2, entropy=0)), answer(NACK, code=1),
        trimmed(request(3, entropy=1)), answer(NACK, MARKED, code=2),
        request(5, last=True, tos=3), answer(ACK, MARKED),
        request(2, RETRANSMITTED), request(2, RETRANSMITTED), answer(NACK, code=0x0b),
        damaged(request(4)), answer(CONTROL, after=7),
        frame(pds(CONTROL, 6, 0, 0, START, INITIATOR, TARGET) + bytes(4))], code=1)
    [flow] = report["flows"]
    counts = {"requests": 7, "trimmed_requests": 2, "retransmitted_frames": 2,
              "reordered_frames": 1, "duplicate_requests": 1, "unseen_requests": 2, "messages": 1,
              "unique_payload_bytes": 800, "ecn_marked_frames": 1, "marked_answers": 2, "acks": 2,
              "naks": 3, "trim_nacks": 2, "last_hop_nacks": 1, "other_naks": 1,
              "control_frames": 2, "crc_errors": 1, "frames": 15, "psn_restarts": 0}
    check(flow, transport="UET RUD", src_ip="192.0.2.1", src_pdc=INITIATOR, dst_pdc=TARGET,
          dst_qpn=None, entropy_values=4, **counts)
    check(report["capture"], uet_frames=15, crc_checked_frames=13, first_crc_errors=[13], **counts)
    assert report["reasons"] == ["frames have a wrong UET CRC"] and report["warnings"] == []


@pytest.mark.parametrize("form", [{"ip": IPv6}, {"udp": False}], ids=["IPv6", "protocol 253"])
def test_other_carriers(analyze, form):
    [flow] = analyze([request(0, kind=ROD, entropy=7, **form), answer(ACK, **form),
                      request(1, kind=ROD, entropy=8, **form)])["flows"]
    check(flow, transport="UET ROD", unique_payload_bytes=400, acks=1, entropy_values=2,
          crc_errors=0)


def test_an_id_that_is_used_again_is_a_restart_and_a_late_syn_is_not(analyze):
    [flow] = analyze([request(1), request(0, SYN), request(0, SYN, start=START + 100),
                      request(1, start=START + 100)])["flows"]
    check(flow, psn_restarts=1, unseen_requests=0, unique_payload_bytes=800, reordered_frames=1)


def test_entropy_values_are_counted_up_to_256(analyze):
    for count, counted in (255, 255), (300, 256):
        frames = [request(n, entropy=n % count * 7919 % 65536) for n in range(320)]
        check(analyze(frames)["flows"][0], entropy_values=counted)


@pytest.mark.parametrize("how", ["snap", "cut"])
def test_a_capture_that_cuts_frames_leaves_their_crcs_unknown(analyze, how):
    report = analyze([request(0), request(1, last=True)], **{how: 96})
    check(report["flows"][0], crc_errors=None, trimmed_requests=0, unique_payload_bytes=400,
          messages=1)
    assert "with the CRC unchecked" in report["warnings"][0]


def test_frames_that_name_no_pdc_are_left_out(analyze):
    datagram = frame(pds(6, 0, 0, 0, 0, 0, 0))
    check(analyze([datagram], code=3)["capture"], other_frames=1, uet_frames=0)
    check(analyze([request(0)], snap=50, code=3)["capture"], cut_header_frames=1)


def test_if_every_crc_is_wrong_the_headers_are_believed(analyze):
    report = analyze([damaged(request(n)) for n in range(3)], code=1)
    check(report["flows"][0], crc_errors=3, unique_payload_bytes=600)
    assert "every UET CRC is wrong" in report["warnings"][0]


def test_trimmed_roce_is_explained(analyze):
    roce = bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") /
                 IP(src="192.0.2.1", dst="192.0.2.2") / UDP(dport=4791) / bytes(400))
    report = analyze([request(0), trimmed(roce)])
    check(report["capture"], malformed_frames=1, long_udp_frames=1)
    assert "as when a switch has trimmed a frame" in report["warnings"][1]


PROFILE = """transport = { protocol = "uet"; congestion = "nscc"; ack_class = "control"; };
jobs = { s = { pattern = "incast"; from = "h1,h4,h8,h12"; to = "h0"; size = "400KB"; }; };"""


@pytest.fixture
def incast(sim):
    return lambda *overrides: sim(
        ROOT / "config/trimming.cfg", PROFILE, 'watch.qps.ports="h0.p0"', *overrides,
        options=("--capture", "h0.p0=h0.pcap"))


def test_the_wire_agrees_with_the_hosts_and_a_watcher_with_the_capture(incast, weir):
    outcome = incast("classes.data.trim.last_hop_dscp=41")
    job, ports = outcome.json["jobs"]["s"], outcome.json["nodes"]["leaf0"]["ports"]
    report = weir("analyze", "h0.pcap", "--json", "-", code=0).json
    assert job["trimmed_rx_frames"] > 0
    check(report["capture"], unique_payload_bytes=1600000, messages=4, unseen_requests=0,
          requests=job["data_tx_frames"], retransmitted_frames=job["retransmitted_frames"],
          trimmed_requests=job["trimmed_rx_frames"], trim_nacks=job["nak_tx_frames"],
          last_hop_nacks=ports["p0"]["trimmed_frames"], crc_errors=0)

    def timeless(flows):
        return [{key: value for key, value in flow.items() if not key.endswith(("_s", "_bps"))}
                for flow in flows]

    watched = outcome.json["nodes"]["h0"]["ports"]["p0"]["qps"]
    assert len(report["flows"]) == 4 and timeless(watched["flows"]) == timeless(report["flows"])
    assert outcome.stdout.count("UET RUD") == 4


def test_pdcs_that_age_out_stay_in_the_sums(incast):
    result = incast("watch.qps.limit=2").json
    watched = result["nodes"]["h0"]["ports"]["p0"]["qps"]
    assert watched["aged_flows"] > 0
    check(watched, requests=result["jobs"]["s"]["data_tx_frames"],
          trimmed_requests=result["jobs"]["s"]["trimmed_rx_frames"])
