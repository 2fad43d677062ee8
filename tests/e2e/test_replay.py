# SPDX-License-Identifier: BSD-3-Clause
"""The pattern `replay`: what it puts on the wire is held against scapy and tshark."""

import json
import random
import struct
import subprocess
import zlib

import pytest
from conftest import ROOT
from live_support import sets
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, ICMPv6ND_NA, ICMPv6ND_NS, IPv6
from scapy.layers.l2 import ARP, CookedLinux, CookedLinuxV2, Dot1Q, Ether
from scapy.utils import rdpcap
from shipped import STAR
from test_analyze import (COOKED, COOKED_V2, FRAMES, RAW_IP, STORY, editcap, ether, pcap, pfc, roce,
                          write)

WRITES = [bytes(ether() / write(psn)) for psn in range(10)]
H1_MAC = bytes.fromhex("027700020000")
OVERHEAD = 24
MAC_CONTROL = 0x8808
OWN = {ARP, ICMPv6ND_NS, ICMPv6ND_NA}


class Replay:
    """Replays a capture from h1."""

    def __init__(self, weir, folder):
        self._weir, self.folder = weir, folder

    def __call__(self, capture, *overrides, command="sim", lab=STAR, more="", code=0, options=(),
                 **keys):
        keys = {"pattern": "replay", "file": "in.pcap", "from": "h1"} | keys
        job = " ".join(f"{key} = {json.dumps(value)};" for key, value in keys.items())
        (self.folder / "in.pcap").write_bytes(capture)
        (self.folder / "p.cfg").write_text(f"format = 1; jobs = {{ r = {{ {job} }}; {more} }};")
        self.outcome = self._weir(command, lab, "p.cfg", "--json", "r.json", *sets(*overrides),
                                  "--capture", "h1.p0=out.pcap", *options, code=code)
        if code == 2:
            return self.outcome.stderr
        self.result = self.outcome.json
        assert all(self.result.get("audit", {}).values())
        return self.result["jobs"]["r"]

    def wire(self):
        """The time in nanoseconds and the bytes of each frame on h1's link, but for its own."""
        return [(int(frame.time * 10**9), frame.original)
                for frame in rdpcap(str(self.folder / "out.pcap"))
                if frame.type != MAC_CONTROL and not OWN & set(frame.layers())]

    def frames(self):
        return [data for _, data in self.wire()]

    def times(self):
        times = [time for time, _ in self.wire()]
        return [time - times[0] for time in times]


@pytest.fixture
def replay(weir, tmp_path):
    return Replay(weir, tmp_path)


def made_anew(packet):
    """The packet with every checksum as scapy works it out."""
    packet = packet.copy()
    for layer in (IP, TCP, ICMP):
        if layer in packet:
            del packet[layer].chksum
    if UDP in packet and packet[UDP].chksum != 0:
        del packet[UDP].chksum
    if BTH in packet:
        del packet[BTH].icrc
    return bytes(packet)


def checksum_verdicts(path):
    """tshark's, for each frame but those of ARP and ND: 1 is good, and 3 is absent."""
    checked = ("ip", "udp", "tcp")
    return subprocess.run(
        ["tshark", "-r", path, "-Y", "not arp and not icmpv6.type >= 133", "-T", "fields",
         *(word for name in checked for word in ("-o", f"{name}.check_checksum:TRUE")),
         *(word for name in (*checked, "icmp", "icmpv6")
           for word in ("-e", f"{name}.checksum.status"))],
        capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
def test_frames_go_as_they_are_and_when_they_went(replay, form):
    times = [5 * 10**9 + 700 * i * i for i in range(len(FRAMES))]
    data = pcap(FRAMES, times_ns=times)
    job = replay(data if form == "pcap" else editcap(data, "-F", form))
    assert replay.frames() == [frame.ljust(60, b"\0") for frame in FRAMES]
    assert replay.times() == [time - times[0] for time in times]
    assert (job["tx_frames"], job["loops"], job["lateness"]["max_s"]) == (len(FRAMES), 1, 0)
    assert {job[key] for key in ("rx_frames", "lost_frames", "goodput_bps")} == {None}
    assert replay.result["totals"]["drops"] == 0


def test_loops_follow_each_other_after_a_mean_gap(replay):
    job = replay(pcap(WRITES[:3], times_ns=[0, 1000, 8000]), speedup=2, loops=2, to="h0")
    assert replay.times() == [0, 500, 4000, 6000, 6500, 10000]
    assert (job["loops"], job["rx_frames"], job["delivered_bytes"]) == (2, 6, 6 * 256)
    assert job["offered_bps"] == pytest.approx(
        8 * sum(len(frame) + OVERHEAD for frame in WRITES[:3]) / 6e-6)


def test_at_a_rate_it_loops_until_its_duration_is_over(replay):
    job = replay(pcap(WRITES[1:3]), rate="1G", duration="100us", to="h0")
    gap_ns = 8 * (len(WRITES[1]) + OVERHEAD)
    assert replay.times() == list(range(0, 100_000, gap_ns))
    assert job["offered_bps"] == 1e9 == pytest.approx(job["sent_bps"], rel=0.03)


def test_what_is_too_fast_for_the_link_is_late(replay):
    job = replay(pcap(WRITES, times_ns=[7, 0] * 5), to="h0")
    assert job["lateness"]["max_s"] == pytest.approx(
        8 * sum(len(frame) + OVERHEAD for frame in WRITES[:-1]) / 100e9)


def test_readdressed_ipv4_has_the_checksums_that_scapy_and_tshark_expect(replay, tmp_path):
    head = IP(src="1.1.1.1", dst="2.2.2.2")
    packets = [*STORY, head / UDP(dport=4791) / BTH(opcode=4) / bytes(range(200)),
               head / UDP(sport=7, dport=7) / b"odd", head / TCP() / b"data", head / ICMP()]
    skipped = [pfc(c3=9), ether() / ARP(), ether() / IP(flags="MF") / UDP()]
    job = replay(pcap([*(ether() / Dot1Q(vlan=7) / packet for packet in packets), *skipped]),
                 to="h0")
    sent = [Ether(frame) for frame in replay.frames()]
    assert {(frame.src, frame[IP].src, frame[IP].dst, frame.type) for frame in sent} == {
        (H1_MAC.hex(":"), "198.18.0.2", "198.18.0.1", 0x800)}
    for frame, packet in zip(sent, packets, strict=True):
        wanted = IP(bytes(packet))
        wanted.src, wanted.dst = frame[IP].src, frame[IP].dst
        assert bytes(frame)[14:14 + frame[IP].len] == made_anew(wanted)
    assert set(checksum_verdicts(tmp_path / "out.pcap")) == {"1", "3"}
    assert (job["rx_frames"], job["ecn_marked_frames"]) == (len(packets), 0)
    assert job["capture"]["skipped_frames"] == 3 and "3 skipped" in replay.outcome.stdout
    assert replay.result["totals"]["icrc_checked_frames"] == len(STORY) + 1


def test_readdressed_ipv6_crosses_routers_in_the_hosts_vlan(replay, tmp_path):
    head = IPv6(src="2001:db8::1", dst="2001:db8::2", fl=0x12345)
    packets = [head / UDP(dport=4791) / BTH(opcode=4, icrc=0) / bytes(range(200)),
               head / TCP(), head / ICMPv6EchoRequest()]
    job = replay(pcap(ether() / packet for packet in [*packets, head / ICMPv6ND_NS()]),
                 "defaults.ip_version=6", "defaults.vlan=9", lab=ROOT / "config/leaf-spine.cfg",
                 to="h7", **{"class": "roce"})
    assert {(frame.vlan, frame.prio, frame[IPv6].tc >> 2, frame[IPv6].fl)
            for frame in map(Ether, replay.frames())} == {(9, 3, 26, 0x12345)}
    assert checksum_verdicts(tmp_path / "out.pcap") == ["1"] * 3
    assert (job["rx_frames"], job["lost_frames"]) == (3, 0)
    totals = replay.result["totals"]
    assert (totals["icrc_checked_frames"], totals["icrc_errors"]) == (1, 0)


def test_real_nics_frames_keep_a_right_icrc(replay, weir, test_data):
    captures = [path for path in sorted(test_data.rglob("*.pcap*"))
                if weir("analyze", path, "--json", "-").stdout.count('"src_ip": "1') > 0]
    assert captures
    for path in captures:
        replay(path.read_bytes(), to="h0", rate="50%", filter="ip or (vlan and ip)",
               truncated="pad", oversize="skip")
        assert replay.result["totals"]["icrc_checked_frames"] > 0
        assert replay.result["totals"]["drops"] == 0


def test_a_paused_frame_waits_with_all_behind_it(replay):
    frames = [ether() / roce(BTH(opcode=4, psn=i), tos=tos) for i, tos in enumerate([0, 0x6A] * 2)]
    storm = 's = { pattern = "pause-storm"; from = "h0"; duration = "1us"; quanta = 20000; };'
    lab = 'format = 1; classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };' \
          'hosts = { h0 = { link = "h1"; }; h1 = {}; };'
    (replay.folder / "lab.cfg").write_text(lab)
    job = replay(pcap(frames), lab="lab.cfg", more=storm, to="h0", start="10us")
    assert [Ether(frame)[BTH].psn for frame in replay.frames()] == [0, 1, 2, 3]
    pause_s = 20000 * 512 / 100e9
    assert replay.times()[1] * 1e-9 == pytest.approx(pause_s - 9e-6, abs=0.2e-6)
    assert job["lost_frames"] == 0
    assert job["paused_s"] == pytest.approx(job["lateness"]["max_s"], rel=0.01)


def test_losses_count_once_and_other_jobs_are_left_alone(replay):
    """Its frames have the number of a queue pair of the other job, between the same hosts."""
    frames = [ether() / roce(BTH(opcode=4, dqpn=0x101, psn=psn) / bytes(512)) for psn in range(50)]
    incast = 'i = { pattern = "incast"; from = "h1"; to = "h0"; size = "1MB"; };'
    job = replay(pcap(frames), to="h0", loops=20, speedup=10, more=incast)
    assert (job["rx_frames"], replay.result["jobs"]["i"]["out_of_sequence_frames"]) == (1000, 0)

    job = replay(pcap(frames), "switches.s0.ports.p1.impair.loss=0.1", to="h0", loops=20)
    assert 50 < job["lost_frames"] < 150
    assert replay.result["totals"]["drops"] == (
        replay.result["nodes"]["s0"]["ports"]["p1"]["drops"]) >= job["lost_frames"]


def test_a_filter_keeps_the_files_clock(replay):
    job = replay(pcap(FRAMES), filter="src host 10.0.0.2")
    assert [time for time, _ in replay.wire()] == [3000, 4000, 12000]
    assert job["capture"]["filtered_frames"] == 10


def test_captures_as_people_save_them_give_the_same_frames(replay):
    replay(pcap(WRITES), to="h0")
    wanted = replay.frames()
    packets = [frame[14:] for frame in WRITES]
    with_fcs = pcap(frame + struct.pack("<I", zlib.crc32(frame)) for frame in WRITES)
    for data, keys, note in [
        (pcap(packets, RAW_IP), {}, {}),
        (pcap([bytes(CookedLinux(proto=0x800)) + packet for packet in packets], COOKED), {}, {}),
        (editcap(pcap([bytes(CookedLinuxV2(proto=0x800)) + packet for packet in packets],
                      COOKED_V2), "-F", "pcapng"), {}, {}),
        (with_fcs, {}, {"fcs_frames": 10}),
        (editcap(with_fcs, "-s", "96"), {"truncated": "pad"}, {"padded_frames": 10}),
        (pcap(WRITES + WRITES[:1])[:-9], {}, {"cut_off": True}),
        (pcap([*WRITES, ether() / IP() / bytes(5000)]), {"oversize": "skip"},
         {"skipped_frames": 1}),
    ]:
        assert note.items() <= replay(data, to="h0", **keys)["capture"].items()
        assert replay.frames() == wanted
    replay(with_fcs)
    assert replay.frames() == WRITES


@pytest.mark.parametrize("data, keys, cause", [
    (b"", {}, "in.pcap: it is empty"),
    (editcap(pcap(WRITES), "-s", "40"), {"to": "h0"}, "or cut short by the snap length"),
    (b"words, and more words, and yet more", {}, "not a readable pcap"),
    (pcap([]), {}, "nothing to replay"),
    (pcap(WRITES), {"file": "none.pcap"}, "none.pcap: No such file"),
    (pcap(WRITES, 105), {}, "link type is 802.11"),
    (pcap([WRITES[0][14:]], RAW_IP), {}, "no Ethernet header"),
    (pcap([ether() / bytes(5000)]), {}, "frame 1 has a packet of 5000 bytes"),
    (pcap([ether() / IPv6(src="::1") / UDP()]), {"to": "h0"}, "frame 1 is IPv6, but h1 has IPv4"),
    (pcap(WRITES)[:36] + struct.pack("<I", 999) + pcap(WRITES)[40:], {}, "snap length left"),
    (pcap(WRITES), {"memory": "1KB"}, "used up at frame 3"),
    (pcap(WRITES), {"filter": "and and"}, "filter \"and and\" cannot be used"),
    (pcap(WRITES), {"rate": "1G", "speedup": 2}, "not both"),
    (pcap(WRITES), {"rate": "101G"}, "h1 can send from"),
    (pcap(WRITES), {"readdress": True}, 'in "to"'),
    (pcap(WRITES), {"from": "h1-h2"}, "one sender and one receiver"),
    (pcap(WRITES[:2], times_ns=[0, 10**18]), {}, "more than 30 days"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_replayed_is_refused(replay, data, keys, cause):
    assert cause in replay(data, code=2, **keys)


def test_damaged_frames_are_sent_or_skipped_and_all_accounted_for(replay):
    rng = random.Random(1)
    seeds = [*FRAMES, bytes(ether() / Dot1Q() / IP(options=b"\1" * 8) / UDP(dport=4791) / BTH()),
             bytes(ether() / IP() / TCP())]
    frames = [bytearray(rng.choice(seeds)[:rng.choice([rng.randrange(80), 999])])
              for _ in range(3000)]
    for frame in filter(None, frames):
        frame[rng.randrange(min(len(frame), 60))] = rng.randrange(256)
    for keys in {}, {"to": "h0"}, {"to": "h0", "readdress": False, "class": "roce"}:
        job = replay(pcap(frames), "expect=[]", truncated="skip", **keys)
        left_out = job["capture"]["skipped_frames"] + job["capture"]["duplicate_frames"]
        assert 1000 < job["tx_frames"] == 3000 - left_out
        assert job["lost_frames"] == 0 or keys != {"to": "h0"}


def test_live_it_sends_the_same_frames_and_leaves_the_hosts_mbufs_clean(replay):
    frames = [ether() / roce(BTH(opcode=4, psn=size) / (b"\xff" * size)) for size in (4, 68, 2000)]
    incast = 'i = { pattern = "incast"; from = "h2"; to = "h0"; size = "1MB"; };'
    replay(pcap(frames), to="h0", loops=20)
    wanted = replay.frames()
    job = replay(pcap(frames), "switches.s0.buffer.size=4MiB", "defaults.verify_icrc=all",
                 command="run", options=("--slowdown", "100"), more=incast, to="h0", loops=20,
                 code=None)
    assert replay.frames() == wanted
    assert (job["rx_frames"], replay.result["totals"]["drops"]) == (60, 0)
    assert replay.times()[-1] >= 59_000 - job["lateness"]["max_s"] * 1e9 - 1
