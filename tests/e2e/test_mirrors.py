# SPDX-License-Identifier: BSD-3-Clause
"""Captures as mirror ports and capture cards give them, built with scapy and held to tshark."""

import gzip
import random
import struct
import subprocess
import zlib

import pytest
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III, ERSPAN_PlatformSpecific
from scapy.contrib.roce import AETH, BTH, cnp
from scapy.layers.inet import IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, CookedLinuxV2, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN
from shipped import INCAST, STAR
from test_analyze import (COOKED_V2, ETHERNET, FRAMES, QP_A, QP_B, RAW_IP, STORY_FLOW, ack, check,
                          editcap, ether, flipped, pcap, pfc, roce, write)
from test_replay import Replay

ERF, WIFI = 197, 105
S = 10**9
OUTER = ether() / IP(src="203.0.113.1", dst="203.0.113.2")
OUTER_V6 = ether() / Dot1Q(vlan=99) / IPv6(src="2001:db8::1", dst="2001:db8::2")


@pytest.fixture
def analyze(weir, tmp_path):
    def on(data, *options, code=0):
        (tmp_path / "in.pcap").write_bytes(data)
        outcome = weir("analyze", "in.pcap", "--json", "-", *options, code=code)
        return outcome.stderr if code == 2 else outcome.json
    return on


@pytest.fixture
def tshark(tmp_path):
    """The innermost value of each field, for each RoCE frame of the file that was last analysed."""
    def fields(*names):
        return [line.split() for line in subprocess.run(
            ["tshark", "-r", tmp_path / "in.pcap", "-d", "ethertype==0x8905,ttag", "-Y",
             "infiniband.bth", "-T", "fields", "-E", "occurrence=l",
             *(f"-e{name}" for name in names)],
            capture_output=True, text=True, check=True).stdout.splitlines()]
    return fields


def erspan2(frame, outer=OUTER, **fields):
    return outer / GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II(ver=1, **fields) / frame


def erspan3(frame, outer=OUTER, subheader=b"", **fields):
    header = ERSPAN_III(**{"gra": 0} | fields, o=int(bool(subheader)))
    return outer / GRE(proto=0x22EB, seqnum_present=1) / (bytes(header) + bytes(subheader) + frame)


def vxlan(frame, outer=OUTER, vni=5001, port=4789):
    return outer / UDP(sport=50001, dport=port) / VXLAN(flags=8, vni=vni) / frame


def arista(frame, time_ns=0, version=0x0010, at=12):
    stamp = struct.pack("!II", *divmod(time_ns, S))[0 if version & 0x10 else 2:]
    return frame[:at] + struct.pack("!HHH", 0xD28B, 1, version) + stamp + frame[at:]


def ttag(frame, time_ns=0):
    return frame[:12] + b"\x89\x05" + (time_ns % 2**48).to_bytes(6, "big") + frame[12:]


def erf(frame, time_ns=0, kind=2, extensions=0):
    frame = with_fcs(frame)
    body = b"".join(bytes([0x11 | 0x80 * (i > 1)]) + bytes(7) for i in range(extensions, 0, -1))
    body += bytes(2) + frame + bytes(-(len(frame) + 2) % 8)
    return struct.pack("<Q", (time_ns << 32) // S) + struct.pack(
        "!BBHHH", kind | 0x80 * (extensions > 0), 4, 16 + len(body), 0, len(frame)) + body


def with_fcs(frame):
    return frame + struct.pack("<I", zlib.crc32(frame))


def tagged(frame, vlan):
    return frame[:12] + struct.pack("!HH", 0x8100, vlan) + frame[12:]


def routed(frame, marked=False):
    """An IPv4 frame after a router: other MACs, a lower TTL, and perhaps a mark."""
    packet = Ether(frame)
    packet.src, packet.dst = "02:00:00:00:01:01", "02:00:00:00:01:02"
    packet[IP].ttl -= 1
    packet[IP].tos |= 3 * marked
    del packet[IP].chksum
    return bytes(packet)


class Pcapng:
    """One section."""

    def __init__(self, order="<"):
        self.order, self.data, self.ticks = order, b"", []
        self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)

    def block(self, kind, layout, *values, rest=b""):
        body = struct.pack(self.order + layout, *values) + rest + bytes(-len(rest) % 4)
        length = struct.pack(self.order + "I", len(body) + 12)
        self.data += struct.pack(self.order + "I", kind) + length + body + length
        return self

    def interface(self, link_type=ETHERNET, snap=0, resolution=9, offset_s=0):
        ticks = 2**(resolution - 128) if resolution >= 128 else 10**resolution
        self.ticks.append((ticks, offset_s, snap or None))
        return self.block(1, "HHIHHB3xHHq", link_type, 0, snap, 9, 1, resolution, 14, 8, offset_s)

    def frame(self, index, frame, time_ns=0):
        ticks, offset_s, snap = self.ticks[index]
        time = -((offset_s * S - time_ns) * ticks // S)
        return self.block(6, "5I", index, *divmod(time, 2**32), len(frame[:snap]), len(frame),
                          rest=frame[:snap])


def interfaces(sightings):
    """A pcapng of (interface, frame)."""
    file = Pcapng().interface().interface().interface()
    for i, (index, frame) in enumerate(sightings):
        file.frame(index, frame, 1000 * i)
    return file.data


WRAPPERS = {
    "erspan1": lambda f: OUTER / GRE(proto=0x88BE) / f,
    "erspan2-ipv6": lambda f: erspan2(f, OUTER_V6, vlan=7, session_id=3),
    "erspan2-fcs": lambda f: with_fcs(bytes(erspan2(with_fcs(f)))),
    "erspan3": erspan3,
    "erspan3-subheader-ipv6": lambda f: erspan3(f, OUTER_V6, ERSPAN_PlatformSpecific(platf_id=3)),
    "gre-bridging": lambda f: OUTER / GRE(proto=0x6558, chksum_present=1, key_present=1,
                                          seqnum_present=1) / f,
    "gre-ip": lambda f: OUTER_V6 / GRE(proto=0x800, key_present=1) / f[14:],
    "vxlan-ipv6": lambda f: vxlan(f, OUTER_V6),
    "vxlan-in-erspan": lambda f: erspan2(bytes(vxlan(f))),
    "arista-48-in-erspan": lambda f: erspan2(arista(f, version=0x0120)),
    "arista-after-a-tag": lambda f: arista(tagged(f, 0), at=16),
    "arista-before-a-tag": lambda f: arista(tagged(f, 0)),
    "ttag": ttag,
    "erf": erf,
    "erf-extensions": lambda f: erf(f, kind=16, extensions=2),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_a_wrapped_capture_reads_as_the_plain_one(analyze, tshark, kind):
    plain = analyze(pcap(FRAMES))["flows"]
    report = analyze(pcap(map(WRAPPERS[kind], FRAMES), ERF if "erf" in kind else ETHERNET))
    assert report["flows"] == [flow | {"vni": 5001 if "vxlan" in kind else None} for flow in plain]
    check(report, verdict="pass", warnings=[])
    assert tshark("ip.src", "infiniband.bth.psn") == [
        [frame[IP].src, str(frame[BTH].psn)] for frame in map(Ether, FRAMES)]


@pytest.mark.parametrize("wrap", [
    lambda f: erspan3(f[14:], ft=2), lambda f: vxlan(f, port=8472),
    lambda f: OUTER / GRE(proto=0x8949) / (bytes(22) + f),
], ids=["erspan3-of-ip", "linux-vxlan", "spectrum"])
def test_wrappers_that_tshark_does_not_open(analyze, wrap):
    check(analyze(pcap(map(wrap, FRAMES)))["flows"][0], **STORY_FLOW)


def test_tags_and_pauses_within_a_tunnel(analyze):
    report = analyze(pcap(erspan2(tagged(f, 7), OUTER_V6) for f in [*FRAMES, bytes(pfc(c3=9))]))
    check(report["flows"][0], **STORY_FLOW, vlan=7, outer_vlan=None)
    check(report["pauses"][0], priority=3, quanta=9)


@pytest.mark.parametrize("wrap", [tagged, lambda f, tenant: vxlan(f, vni=tenant)])
def test_tenants_with_the_same_addresses_stay_apart(analyze, wrap):
    report = analyze(pcap(wrap(frame, tenant) for frame in FRAMES for tenant in (7, 8)))
    for flow in report["flows"][:2]:
        check(flow, **STORY_FLOW)


@pytest.mark.parametrize("trim", [
    lambda f: f[:96], lambda f: with_fcs(f[:96]), lambda f: with_fcs(f[:max(len(f) - 3, 74)]),
    lambda f: erspan2(f[:96], t=len(f) > 96), lambda f: erspan3(f[:96], t=len(f) > 96),
    lambda f: bytes(vxlan(f))[:160], lambda f: fragment(Ether(bytes(erspan2(f))), 128)[0],
], ids=["cut", "new-fcs", "fcs-on-icrc", "erspan2", "erspan3", "outer", "first-fragment"])
def test_trimmed_frames(analyze, trim):
    report = analyze(pcap(map(trim, FRAMES)))
    check(report["flows"][0], **STORY_FLOW | {"icrc_errors": None})
    check(report["capture"], icrc_checked_frames=3, malformed_frames=0, naks=1)


def test_naks_that_the_snap_length_hides_are_unknown(analyze):
    report = analyze(editcap(pcap(FRAMES), "-s", "54"))
    check(report["capture"], cut_ack_frames=2, acks=None, naks=None, cnps=1, psn_gaps=1)
    check(report["flows"][0]["received"], sequence_naks=None, cnps=1)
    check(analyze(editcap(pcap(FRAMES), "-s", "58"))["capture"], naks=1, rnr_naks=0)


def test_zeros_after_the_last_frame_have_no_time(analyze):
    whole = pcap(FRAMES, times_ns=ARRIVALS_NS)
    report = analyze(whole + bytes(160))
    assert report["flows"] == analyze(whole)["flows"]
    check(report["capture"], malformed_frames=10, duration_s=pytest.approx(12 * 20e-6))


def test_nesting_has_a_limit(analyze):
    frame = FRAMES[0]
    for _ in range(8):
        frame = bytes(erspan2(frame))
    check(analyze(pcap([frame]))["capture"], roce_frames=1)
    report = analyze(pcap([erspan2(frame)]), code=3)
    check(report["capture"], overnested_frames=1)
    assert "more than 8 tunnel and mirror headers" in report["warnings"][-1]


STAMPS = {
    "arista-64": lambda f, ns: arista(f, 1_700_000_037 * S + ns),
    "arista-48-wrapping": lambda f, ns: arista(f, 65536 * S - 1500 + ns, 0x0020),
    "ttag-wrapping": lambda f, ns: ttag(f, 2**48 - 1500 + ns),
    "erspan3-100ns": lambda f, ns: erspan3(f, gra=1, timestamp=(ns // 100 - 9) % 2**32),
    "erspan3-1588": lambda f, ns: erspan3(
        f, gra=2, timestamp=(ns - 900) % S,
        subheader=ERSPAN_PlatformSpecific(platf_id=5, info2=77 + (ns - 900) // S)),
}
ARRIVALS_NS = [5 * S + 20_000 * i for i in range(len(FRAMES))]


@pytest.mark.parametrize("kind", STAMPS)
def test_a_switchs_stamps_give_the_spacing(analyze, kind):
    frames = [STAMPS[kind](frame, 300 * i) for i, frame in enumerate(FRAMES)]
    report = analyze(pcap(frames, times_ns=ARRIVALS_NS))
    assert report["capture"]["duration_s"] == pytest.approx(12 * 300e-9)
    assert report["flows"][0]["rate_bps"] == pytest.approx(9 * 256 * 8 / (11 * 300e-9))


@pytest.mark.parametrize("stamp", [
    lambda f, i: arista(f, 0), lambda f, i: arista(f, i), lambda f, i: arista(f, 9 * S * i),
    lambda f, i: erspan3(f, gra=0, timestamp=i), lambda f, i: erspan3(f, gra=3, timestamp=99 * i),
], ids=["still", "terabits", "racing", "coarse", "unknown-unit"])
def test_stamps_that_cannot_be_right_are_not_used(analyze, stamp):
    report = analyze(pcap((stamp(f, i) for i, f in enumerate(FRAMES)), times_ns=ARRIVALS_NS))
    check(report["capture"], mirror_timed_frames=0, duration_s=pytest.approx(12 * 20e-6))


def test_erf_has_its_own_time(analyze, tshark):
    report = analyze(pcap((erf(f, 5 * S + 37 * i) for i, f in enumerate(FRAMES)), ERF, [0] * 13))
    assert report["capture"]["duration_s"] == pytest.approx(
        float(tshark("frame.time_relative")[-1][0])) == pytest.approx(12 * 37e-9)


def test_unlike_interfaces_and_sections(analyze, tshark):
    sections = [Pcapng(order).interface(resolution=6).interface(RAW_IP, resolution=128 + 30)
                .interface(snap=128, resolution=12, offset_s=4).interface(WIFI) for order in "<>"]
    for i, frame in enumerate(FRAMES):
        sections[i // 7].frame(i % 3, frame[14 * (i % 3 == 1):], 5 * S + 1000 * i)
    sections[1].block(0x0BAD, "I", 32473).frame(3, bytes(40), 5 * S + 12_000)
    report = analyze(sections[0].data + sections[1].data)
    check(report["flows"][0], **STORY_FLOW | {"icrc_errors": None})
    check(report["capture"], roce_frames=13, other_frames=1, backward_time_frames=0)
    times = [float(time) for [time] in tshark("frame.time_relative")]
    assert len(times) == 13 and times[10] == pytest.approx(10e-6)
    assert report["flows"][0]["duration_s"] == pytest.approx(11e-6)
    assert report["flows"][1]["start_s"] == pytest.approx(times[3])


def test_simple_and_obsolete_packet_blocks(analyze, tshark):
    file = Pcapng(">").interface()
    for i, frame in enumerate(FRAMES):
        if i % 2:
            file.block(3, "I", len(frame), rest=frame)
        else:
            file.block(2, "HH4I", 0, 0, 0, i, len(frame), len(frame), rest=frame)
    check(analyze(file.data)["flows"][0], **STORY_FLOW)
    assert len(tshark("frame.number")) == 13


def test_other_kinds_of_pcap(analyze):
    swapped = struct.pack(">IHHQII", 0xA1B2C3D4, 2, 4, 0, 0, 0x24000001) + b"".join(
        struct.pack(">4I", 0, i, len(f), len(f)) + f for i, f in enumerate(map(with_fcs, FRAMES)))
    assert analyze(swapped) == analyze(editcap(pcap(FRAMES), "-F", "modpcap")) == analyze(
        pcap(FRAMES))


def test_gzip(weir, analyze):
    data = editcap(pcap(FRAMES), "-F", "pcapng")
    members = gzip.compress(data[:500]) + gzip.compress(data[500:]) + bytes(512)
    process = weir.start("analyze", "-", "--json", "-", stdin=subprocess.PIPE)
    process.popen.communicate(members)
    assert process.wait(0).json == analyze(members) == analyze(data)
    check(analyze(gzip.compress(data)[:-4])["capture"], frames=13, cut_off=True)
    assert "gzip data is damaged" in analyze(flipped(gzip.compress(data), -8 * 6), code=2)


@pytest.mark.parametrize("make, cause", [
    (lambda: gzip.compress(Pcapng().block(9, "", rest=bytes(15 << 20)).data) * 6, "1000 times"),
    (lambda: Pcapng().data + struct.pack("<3I", 6, 1 << 30, 0), "limit of 16777216"),
    (lambda: pcap([]) + struct.pack("<4I", 0, 0, 1 << 30, 1 << 30), "limit is 262144"),
    (lambda: Pcapng().data + Pcapng().interface().data[28:] * 65537, "limit of 65536"),
    (lambda: Pcapng().block(6, "5I", 1, 0, 0, 0, 0).data, "does not describe its interface"),
    (lambda: Pcapng().interface().block(6, "5I", 0, 0, 0, 9, 9).data, "too short"),
    (lambda: Pcapng().interface().data[:-1] + b"\1", "two lengths differ"),
    (lambda: Pcapng().interface(resolution=99).data, "too fine"),
    (lambda: Pcapng().interface(WIFI).frame(0, bytes(40)).data, "link type is 802.11"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_limits_and_damage_are_named(analyze, make, cause):
    assert cause in analyze(make(), code=2)


# In all of these the IP ID is constant, so a retransmission is its original bit for bit.
WRITES = [bytes(ether() / write(psn)) for psn in range(40)]
SENDS = [bytes(ether() / roce(BTH(opcode=4, dqpn=QP_B, psn=psn))) for psn in range(8)]


def answer(psn, syndrome=0x1F):
    return bytes(ether() / ack(psn, syndrome))


def lagging(frames, copy, lag):
    """Each frame, and its copy `lag` frames later."""
    order = [(i, 0, frame) for i, frame in enumerate(frames)]
    order += [(i + lag, 1, copy(frame)) for i, frame in enumerate(frames)]
    return [(side, frame) for _, side, frame in sorted(order)]


MIRRORS = {
    "bridge": lambda lag: pcap(f for _, f in lagging(FRAMES, bytes, lag)),
    "router": lambda lag: pcap(f for _, f in lagging(FRAMES, routed, lag)),
    "trunk": lambda lag: pcap(f for _, f in lagging(FRAMES, lambda f: tagged(f, 7), lag)),
    "interfaces": lambda lag: interfaces(lagging(FRAMES, bytes, lag)),
    "erspan": lambda lag: pcap(erspan3(f, d=side) for side, f in lagging(FRAMES, bytes, lag)),
    "any": lambda lag: pcap((bytes(CookedLinuxV2(proto=0x800, ifindex=side)) + f[14:]
                             for side, f in lagging(FRAMES, bytes, lag)), COOKED_V2),
}


@pytest.mark.parametrize("kind", MIRRORS)
def test_a_loss_that_is_mirrored_twice_is_told_once(analyze, tshark, kind):
    for lag in (0, 1) if kind == "bridge" else (0, 3, 99):
        report = analyze(MIRRORS[kind](lag))
        check(report["flows"][0], **STORY_FLOW)
        check(report["capture"], roce_frames=13, duplicate_frames=13, acks=1, naks=1, cnps=1)
    assert len(tshark("frame.number")) == 26


@pytest.mark.parametrize("copy", [routed, bytes], ids=["router", "bridge"])
@pytest.mark.parametrize("start", [0, 11], ids=["whole", "begun-amid-a-queue"])
def test_a_queue_between_the_two_sightings(analyze, copy, start):
    report = analyze(pcap([frame for _, frame in lagging(WRITES, copy, 5)][start:]))
    check(report["capture"], psn_gaps=0, retransmitted_frames=0)


@pytest.mark.parametrize("id_step", [0, 1], ids=["constant-id", "counting-id"])
def test_going_back_while_frames_are_in_a_bridges_queue(analyze, id_step):
    packets = [ether() / write(psn) for psn in [*range(30), *range(20, 40)]]
    for i, packet in enumerate(packets):
        packet[IP].id = i * id_step
    frames = [*map(bytes, packets[:30]), answer(20, 0x60), *map(bytes, packets[30:])]
    for lag in 2, 7, 8:  # the NAK follows the second sighting of PSN 21
        check(analyze(pcap(f for _, f in lagging(frames, bytes, lag)))["capture"],
              duplicate_frames=51, retransmitted_frames=10, rewinds=1, naks=1)


def test_a_mark_or_damage_between_the_two_sightings_counts(analyze):
    frames = [frame for _, frame in lagging(WRITES, lambda f: routed(f, marked=True), 2)]
    check(analyze(pcap(frames))["capture"], roce_frames=40, ecn_marked_frames=40)
    frames[-1] = flipped(frames[-1], 800)
    check(analyze(pcap(frames), code=1)["capture"], first_icrc_errors=[80], retransmitted_frames=0)


def test_the_two_directions_pair_across_a_routers_vlans(analyze):
    frames = [tagged(f, 7 if Ether(f)[BTH].dqpn == QP_B else 8) for f in FRAMES]
    both = lagging(frames, lambda f: tagged(routed(f[:12] + f[16:]), 15 - f[15]), 0)
    check(analyze(pcap(frame for _, frame in both))["flows"][0], **STORY_FLOW, vlan=7)


def test_a_port_whose_capture_ends_first_hides_nothing(analyze):
    both = [(side, f) for side, f in lagging(WRITES, bytes, 1) if side or f in WRITES[:20]]
    check(analyze(interfaces(both))["capture"], roce_frames=40, retransmitted_frames=0, psn_gaps=0)


def on(index, frames):
    return [(index, frame) for frame in frames]


@pytest.mark.parametrize("data, resent", [
    (pcap(WRITES[:8] * 2), 8),
    (pcap([*WRITES[:8], answer(0, 0x60), *WRITES[:8], answer(7)]), 8),
    (pcap(f for i in range(0, 36, 4) for f in WRITES[i:i + 4] * 2), 36),
    (pcap(SENDS[:1] * 8), 7),
    (pcap((f for f in SENDS for _ in "12"), times_ns=range(0, 10**6, 20_000)), 8),
    (pcap(f for i, s in enumerate(SENDS) for f in (s, answer(i, 0x21), s, answer(i))), 8),
    (pcap(f for i in range(0, 36, 4) for f in [*WRITES[i:i + 4], WRITES[i + 1]]), 9),
    (interfaces(on(0, WRITES[:12]) + on(1, WRITES[6:20])), 6),
    (interfaces(on(0, [*WRITES[:8], answer(0, 0x60)]) + on(1, WRITES[:8])), 8),
    (interfaces([*zip([0, 1] * 4, WRITES), (0, answer(2, 0x60)), *zip([1, 0] * 3, WRITES[2:])]), 6),
    (pcap(WRITES[:8] + [f[:11] + b"\7" + f[12:] for f in WRITES[:8]]), 8),
], ids=["timeout", "nak", "every-window", "retries", "every-ack-lost", "rnr", "selective",
        "failover", "nak-and-other-link", "sprayed", "other-router"])
def test_a_retransmission_is_no_duplicate(analyze, data, resent):
    check(analyze(data)["capture"], duplicate_frames=0, retransmitted_frames=resent)


def test_sprayed_retransmissions_that_reach_every_link_are_no_duplicates(analyze):
    frames = [FRAMES[1][:51] + psn.to_bytes(3, "big") + FRAMES[1][54:96] for psn in range(200)]
    rounds = [((i + turn) % 2, frame) for turn in range(3) for i, frame in enumerate(frames)]
    check(analyze(interfaces(rounds))["capture"], duplicate_frames=0, retransmitted_frames=400)


def test_both_ports_of_a_lossy_switch_give_the_figures_of_its_ingress(weir, sim, analyze, tmp_path):
    sim(STAR, INCAST, "jobs.incast.size=1MB", "hosts.h0.impair.loss=0.02", "expect=[]",
        options=("--capture", "s0.p1=p1.pcap", "--capture", "s0.p0=p0.pcap"), code=None)

    def of_h1(data):
        [flow] = [f for f in analyze(data)["flows"] if f["src_ip"] == "198.18.0.2"]
        return {key: flow[key] for key in STORY_FLOW if key != "ecn_marked_frames"}

    alone = of_h1((tmp_path / "p1.pcap").read_bytes())
    assert alone["retransmitted_frames"] > 0
    for options in ["-I", "none"], ["-I", "none", "-a"], ["-F", "nsecpcap"]:
        assert alone == of_h1(subprocess.check_output(
            ["mergecap", *options, "-w-", "p1.pcap", "p0.pcap"], cwd=tmp_path))


def header(psn, qpn=QP_B, opcode=7):
    """A frame in the middle of a long message, trimmed."""
    frame = FRAMES[1]
    return (frame[:42] + bytes([opcode]) + frame[43:47] + qpn.to_bytes(3, "big") + frame[50:51]
            + psn.to_bytes(3, "big") + frame[54:96])


# A flow whose twins prove that the capture has some.
TWICE = [header(psn, qpn=99) for psn in range(10) for _ in "12"]


@pytest.mark.parametrize("lost", ["before", "after"])
@pytest.mark.parametrize("verb", ["write", "read"])
def test_a_flow_that_is_mirrored_once_keeps_its_retransmissions(analyze, verb, lost):
    def sent(psns):
        return [header(psn, opcode=7 if verb == "write" else 0x0E) for psn in psns]

    read = roce(BTH(opcode=0x0C, dqpn=QP_A, psn=1) / struct.pack("!QII", 0, 0, 9984), back=True)
    demand = answer(1, 0x60) if verb == "write" else bytes(ether() / read)
    first = sent(psn for psn in range(40) if psn != 1 or lost == "after")
    report = analyze(pcap([*TWICE, *first, demand, *sent(range(1, 40))]))
    check(report["capture"], duplicate_frames=10, retransmitted_frames=39)


def test_cnps_are_alike_without_being_duplicates(analyze):
    cnps = [bytes(ether() / roce(cnp(QP_A), back=True))] * 20
    report = analyze(pcap([*TWICE, answer(0), *cnps, answer(1)]))
    check(report["capture"], duplicate_frames=10, cnps=20)


@pytest.mark.parametrize("lag", [0, 20])
@pytest.mark.parametrize("share", [0.05, 0.4])
def test_an_oversubscribed_mirror_of_both_sides_shows_no_retransmission(analyze, share, lag):
    drops = random.Random(1)
    both = [f for _, f in lagging([header(psn) for psn in range(1000)], bytes, lag)]
    report = analyze(pcap(f for i, f in enumerate(both) if i < 60 or drops.random() > share))
    check(report["capture"], retransmitted_frames=0, rewinds=0)
    assert report["capture"]["unrequested_frames"] == report["capture"]["missing_frames"] > 0


def test_each_port_that_pauses_has_its_own_timers(analyze):
    xoff, xon = bytes(pfc(c3=1000)), bytes(pfc(c3=0))
    report = analyze(interfaces([(0, xoff), (1, xoff), (1, xon), (0, xon)]), "--speed", "100G")
    assert [(row["first_frame"], row["frames"], row["paused_s"]) for row in report["pauses"]] == [
        (1, 2, pytest.approx(3e-6)), (2, 2, pytest.approx(1e-6))]


def test_when_every_icrc_is_wrong_the_capture_is_the_suspect(analyze):
    rewritten = [frame[:34] + struct.pack("!H", 4791) + frame[36:] for frame in FRAMES]
    report = analyze(pcap(rewritten), code=1)
    check(report["flows"][0], **STORY_FLOW | {"icrc_errors": 10})
    check(report["capture"], icrcs_suspect=True, icrc_errors=13, naks=1, acks=1)
    assert "suspect the capture" in report["warnings"][0]

    report = analyze(pcap(frame[:96] for frame in rewritten), code=1)
    check(report["flows"][0], **STORY_FLOW | {"icrc_errors": None})
    report = analyze(pcap([*rewritten, WRITES[8]]), code=1)
    check(report["capture"], icrcs_suspect=False, icrc_errors=13, naks=0)


def test_frames_that_nobody_asked_for_again_were_lost_by_the_capture(analyze):
    report = analyze(pcap([*FRAMES, *WRITES[8:10], *WRITES[13:16], answer(15)]))
    check(report["capture"], missing_frames=4, unrequested_frames=3)
    assert "suspect the capture" in report["warnings"][0]
    check(analyze(pcap(FRAMES[:5])), warnings=[])


@pytest.mark.parametrize("feedback, unrequested", [
    (answer(1), 0), (answer(2, 0x60), 0), (answer(5, 0x60), 1), (answer(5), 2), (answer(9), 3),
], ids=["before-the-nak", "first-nak", "second-nak", "acked-in-part", "acked"])
def test_loss_just_before_the_end_is_not_blamed_on_the_capture(analyze, feedback, unrequested):
    report = analyze(pcap([*(WRITES[psn] for psn in (0, 1, 3, 4, 6, 7, 9)), feedback]))
    check(report["capture"], missing_frames=3, unrequested_frames=unrequested)


@pytest.mark.parametrize("frames", [[], [ether() / IP() / TCP()]], ids=["empty", "tcp"])
def test_a_capture_of_nothing_known_is_no_pass(weir, analyze, tmp_path, frames):
    check(analyze(pcap(frames), "--junit", "out.xml", code=3), verdict="invalid")
    assert "no RoCE, UET, pause or LLDP frame" in (tmp_path / "out.xml").read_text()
    assert "- the capture has no RoCE" in weir("analyze", "in.pcap", code=3).stdout


def test_xrc(analyze, tshark):
    def request(opcode, psn, rest):
        return roce(BTH(opcode=0xA0 | opcode, dqpn=QP_B, psn=psn) / (bytes(4) + rest))

    def response(opcode, psn, rest):
        return roce(BTH(opcode=0xA0 | opcode, dqpn=QP_A, psn=psn) / rest, back=True)

    packets = [request(0, 0, bytes(256)), request(2, 1, bytes(8)),
               request(0x0C, 2, struct.pack("!QII", 0, 0, 512)), response(0x0D, 2, bytes(260)),
               response(0x0F, 3, bytes(260)), request(4, 5, bytes(8)),
               response(0x11, 4, AETH(syndrome=0x60)), roce(cnp(QP_A), back=True)]
    requests, responses = analyze(pcap(ether() / packet for packet in packets))["flows"]
    check(requests, transport="XRC", payload_bytes=272, messages=2, read_requests=1, psn_gaps=1,
          missing_frames=1, paired_by="psn", unknown_opcode_frames=0)
    check(responses, payload_bytes=512, messages=1, sequence_naks=1, cnps=1)
    assert [int(psn) for [psn] in tshark("infiniband.bth.psn")] == [0, 1, 2, 2, 3, 5, 4, 0]


def as_roce_v1(frame):
    packet, transport = Ether(frame), frame[42:-4]
    grh = IPv6(src=f"::ffff:{packet[IP].src}", dst=f"::ffff:{packet[IP].dst}", nh=0x1B,
               tc=packet[IP].tos, plen=len(transport) + 4)
    masked = grh.copy()
    masked.tc, masked.fl, masked.hlim = 0xFF, 0xFFFFF, 0xFF
    icrc = zlib.crc32(b"\xff" * 8 + bytes(masked) + transport[:4] + b"\xff" + transport[5:])
    return frame[:12] + b"\x89\x15" + bytes(grh) + transport + struct.pack("<I", icrc)


def test_roce_v1(analyze, tshark):
    frames = [as_roce_v1(frame) for frame in FRAMES]
    report = analyze(pcap(frames))
    check(report["capture"], roce_v1_frames=13, icrc_checked_frames=13, naks=1)
    check(report["flows"][0], roce_version=1,
          **STORY_FLOW | {"src_ip": "::ffff:10.0.0.1", "dst_ip": "::ffff:10.0.0.2"})
    assert tshark("infiniband.grh.sgid").count(["::ffff:10.0.0.1"]) == 10
    check(analyze(pcap([frames[0], flipped(frames[1], 900)]), code=1)["capture"], icrc_errors=1)


def test_a_replay_sends_what_was_mirrored(weir, tmp_path):
    replay, frames = Replay(weir, tmp_path), WRITES[:10]
    twice = pcap(erspan3(arista(f), d=side) for side, f in lagging(frames, bytes, 2))
    job = replay(gzip.compress(twice), filter="udp port 4791")
    assert replay.frames() == frames
    check(job["capture"], frames=20, loaded_frames=10, duplicate_frames=10, filtered_frames=0)

    replay(pcap(map(erf, frames), ERF))
    assert replay.frames() == frames
    replay(pcap(frames), to="h0")
    readdressed, overlay = replay.frames(), [bytes(vxlan(frame)) for frame in frames]
    replay(pcap(overlay), to="h0")
    assert replay.frames() == readdressed
    replay(pcap(overlay))
    assert replay.frames() == overlay
    replay(pcap(overlay), decapsulate=True)
    assert replay.frames() == frames

    trimmed = pcap(with_fcs(frame[:96]) for frame in frames)
    assert "trimming left 96 of the 330 bytes" in replay(trimmed, code=2)
    replay(trimmed, truncated="pad")
    assert replay.frames() == frames


@pytest.mark.parametrize("inner_ecn, outer_ecn, marks",
                         [(2, 3, 1), (2, 2, 0), (3, 3, 1), (0, 3, 0)])
def test_an_overlays_outer_mark_counts_as_rfc_6040_says(analyze, inner_ecn, outer_ecn, marks):
    inner = (ether() / IP(src="10.0.0.1", dst="10.0.0.2", tos=inner_ecn) / UDP(dport=4791, chksum=0)
             / BTH(opcode=4, dqpn=7) / bytes(8))
    outer = ether() / IP(src="203.0.113.1", dst="203.0.113.2", tos=outer_ecn)
    frame = bytes(vxlan(bytes(inner), outer=outer))
    head = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, ETHERNET)
    flow, = analyze(head + struct.pack("<4I", 1, 0, len(frame), len(frame)) + frame)["flows"]
    assert (flow["ecn_marked_frames"], flow["icrc_errors"]) == (marks, 0)
