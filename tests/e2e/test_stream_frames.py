# SPDX-License-Identifier: BSD-3-Clause
"""Streams with size mixes, varying fields, bursts and raw headers, as tshark reads them."""

import collections
import subprocess

import pytest
from jobs_support import profile_of
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

ETHERNET = "ethernet:020000000002 020000000001 0800"
IPV4_UDP = "ipv4:4500 0000 0000 0000 4011 0000 0a000001 0a000002"
IPV6_TCP = "ipv6:60000000 0000 06 40 20010db8{0}01 20010db8{0}02".format("00" * 11)
UDP = "udp:1388 1770 0000 0000"
TCP = "tcp:1388 1770 00000001 00000002 5010 ffff 0000 0000"
PLAIN = [ETHERNET, IPV4_UDP, UDP]
TUNNEL = [ETHERNET, IPV4_UDP, "udp:c000 12b5 0000 0000", "vxlan:08000000 00000a00",
          "ethernet:020000000004 020000000003 86dd", IPV6_TCP, TCP]
PAIR = """format = 1;
defaults = { speed = "10G"; mtu = 1500; };
classes = { bulk = { priority = 0; }; roce = { priority = 3; dscp = 26; lossless = true; }; };
hosts = { h0 = { link = "h1.p0"; }; h1 = { }; };
"""
STAR = "config/star.cfg"


def raw(headers, keys, to='to = "h1";'):
    listed = ", ".join(f'"{header}"' for header in headers)
    return (f's = {{ pattern = "stream"; protocol = "raw"; from = "h0"; {to} '
            f'headers = [{listed}]; {keys} }};')


def stream(keys):
    return f's = {{ pattern = "stream"; from = "h0"; to = "h1"; {keys} }};'


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "h1.pcap"


@pytest.fixture
def send(sim, capture):
    def send_jobs(jobs, *overrides, lab=PAIR, code=0):
        return sim(lab, profile_of(jobs), *overrides, options=("--capture", f"h1.p0={capture}"),
                   code=code)

    return send_jobs


def columns(capture, *fields):
    """Each field's values in the stream's frames. A checksum's status is 1 if it is right."""
    command = ["tshark", "-r", capture, "-Y", "(udp or tcp) and not icmpv6", "-T", "fields",
               *(f"-o{name}.check_checksum:TRUE" for name in ("ip", "udp", "tcp")),
               *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [list(column) for column in zip(*(line.split("\t") for line in lines))]


def test_raw_frames_have_their_fields_lengths_and_checksums(send, capture):
    fields = """fields = (
        { byte = 34; bits = 16; start = 5000; step = -2; count = 3; },
        { name = "ip.dscp"; values = [1, "0x2e"]; },
        { name = "ip.dst"; start = "10.0.0.254"; count = 4; },
        { name = "ethernet.src"; values = ["02:00:00:00:01:ff"]; });"""
    job = send(raw(PLAIN, f"frames = 6; sizes = [60, 61, 1514]; {fields}")).json["jobs"]["s"]
    assert columns(capture, "udp.srcport", "ip.dsfield.dscp", "ip.dst", "eth.src", "ip.len",
                   "udp.length", "ip.checksum.status", "udp.checksum.status") == [
        ["5000", "4998", "4996"] * 2, ["1", "46"] * 3,
        ["10.0.0.254", "10.0.0.255", "10.0.1.0", "10.0.1.1", "10.0.0.254", "10.0.0.255"],
        ["02:00:00:00:01:ff"] * 6, ["46", "47", "1500"] * 2, ["26", "27", "1480"] * 2,
        ["1"] * 6, ["1"] * 6]
    assert (job["rx_frames"], job["lost_frames"]) == (6, 0)
    assert job["delivered_bytes"] == 2 * (18 + 19 + 1472)
    # The cable's delay, and the frame with its preamble, FCS and gap at most.
    assert 1e-6 + 1514 * 8 / 10e9 <= job["latency"]["max_s"] <= 1e-6 + 1538 * 8 / 10e9


def test_a_tunnels_checksums_cover_what_is_within(send, capture):
    fields = 'fields = ({ byte = 72; bits = 128; start = "2001:db8::ffff"; count = 2; });'
    job = send(raw(TUNNEL, f"frames = 2; frame = 301; {fields}")).json["jobs"]["s"]
    assert columns(capture, "ipv6.src", "ipv6.plen", "vxlan.vni", "udp.checksum.status",
                   "tcp.checksum.status") == [
        ["2001:db8::ffff", "2001:db8::1:0"], ["197"] * 2, ["10"] * 2, ["1"] * 2, ["1"] * 2]
    assert job["rx_frames"] == 2


def test_a_length_or_a_checksum_that_is_given_stays(send, capture):
    headers = [ETHERNET, "ipv4:4500 0000 0000 0000 4011 1234 0a000001 0a000002", UDP]
    send(raw(headers, "frames = 1; fields = ({ byte = 40; bits = 16; values = [0]; });"))
    assert columns(capture, "ip.checksum", "udp.checksum") == [["0x1234"], ["0x0000"]]


def test_a_frame_too_short_for_a_stamp_is_counted_without_a_latency(send):
    job = send(raw([ETHERNET, IPV4_UDP, TCP], "frames = 5; frame = 60;")).json["jobs"]["s"]
    assert (job["rx_frames"], job["latency"]["max_s"]) == (5, None)


def test_the_receiver_finds_frames_that_have_gained_a_tag(send, capture):
    lab = PAIR.replace('link = "h1.p0";', 'link = "s0.a";').replace(
        "h1 = { }", 'h1 = { link = "s0.b"; vlan = 7; }') + """
        switches = { s0 = { ports = { a = { vlan = 7; }; b = { trunk = [7]; }; }; }; };"""
    job = send(raw(PLAIN, "frames = 5;"), lab=lab).json["jobs"]["s"]
    assert columns(capture, "vlan.id") == [["7"] * 5]
    assert job["rx_frames"] == 5 and job["latency"]["min_s"] > 2e-6


@pytest.mark.parametrize("to", ["", 'to = "h2";'])
def test_a_run_lasts_while_a_port_sends_frames_that_nobody_awaits(sim, to):
    """The frames are flooded, and h3's link takes four times as long for them as the others."""
    jobs = raw(PLAIN, 'frames = 2000; frame = 200; class = "bulk";', to=to)
    result = sim(STAR, profile_of(jobs.replace("020000000002", "02000000beef")),
                 options=("--set", "hosts.h3.speed=25G")).json
    ports = result["nodes"]["s0"]["ports"]
    assert ports["p3"]["tx_frames"] >= 2000
    assert 0.95 < ports["p3"]["utilization"] <= 1
    assert ports["p2"]["utilization"] == pytest.approx(ports["p3"]["utilization"] / 4, rel=0.01)


def test_a_flooded_frame_counts_only_at_its_own_receiver(sim):
    jobs = (raw(PLAIN, 'frames = 5; class = "bulk";')
            + raw(PLAIN, 'frames = 3; class = "bulk";', 'to = "h2";').replace("s =", "t =", 1))
    jobs = jobs.replace("020000000002", "02000000beef")
    result = sim(STAR, profile_of(jobs)).json
    assert [job["rx_frames"] for job in result["jobs"].values()] == [5, 3]


@pytest.mark.parametrize("protocol", ["roce", "udp"])
def test_another_streams_frame_that_happens_to_hold_the_signature_stays_its_own(send, capture,
                                                                                protocol):
    def both(address):
        other = stream(f"""protocol = "{protocol}"; frames = 3; frame = 200;
            fields = ({{ name = "ip.dst"; values = ["{address}"]; }});""").replace("s =", "t =", 1)
        return send(raw([ETHERNET, IPV4_UDP], "frames = 5; frame = 100;") + other).json["jobs"]

    both("1")
    signature = next(frame[34:38] for frame, _ in RawPcapReader(str(capture)) if len(frame) == 100)
    jobs = both("0x" + signature.hex())
    assert (jobs["s"]["rx_frames"], jobs["t"]["rx_frames"]) == (5, 3)


@pytest.mark.parametrize("tos, priority", [("00", "0"), ("68", "3")])
def test_a_raw_streams_queue_follows_its_dscp(send, tos, priority):
    result = send(raw([ETHERNET, IPV4_UDP.replace("4500", "45" + tos), UDP], "frames = 5;")).json
    assert result["nodes"]["h0"]["ports"]["p0"]["priorities"][priority]["tx_frames"] == 5


@pytest.mark.parametrize("jobs, code", [
    (raw(PLAIN, 'class = "roce";'), 0),
    (raw([ETHERNET, IPV4_UDP.replace("4500", "4568"), UDP], 'class = "bulk";'), 1),
    (raw(PLAIN, 'fields = ({ name = "ip.dscp"; values = [26]; });'), 1),
    (stream('fields = ({ name = "ip.dscp"; values = [26, 0]; });'), 0),
    (stream('fields = ({ name = "ip.dscp"; min = 25; max = 26; });'), 0),
    (stream('fields = ({ name = "ip.dscp"; values = [26, 3]; });'), 1),
    (stream('fields = ({ name = "ip.ecn"; values = [0, 1]; });'), 1),
])
def test_a_loss_is_lossless_by_the_frames_own_dscp(sim, jobs, code):
    """The receiver's MTU loses every other frame, and no port counts that for a class."""
    jobs = jobs.replace('from = "h0";', 'from = "h0"; frames = 10; sizes = [100, 1400];')
    lab = PAIR.replace("dscp = 26", "dscp = [26, 3]")
    result = sim(lab, profile_of(jobs), "hosts.h1.mtu=1000", code=code).json
    assert result["jobs"]["s"]["lost_frames"] == 5
    assert result["totals"]["lossless_drops"] == 5 * code


def test_raw_pause_frames_stop_the_peer_and_are_never_stopped(send):
    pause = ["ethernet:0180c2000001 020000000001 8808", "custom:0101 0008 0000 0000 0000 ffff"]
    jobs = raw(pause, 'frame = 60; pps = 1000; frames = 5; start = "1ms";', to="") + """
        back = { pattern = "pause-storm"; from = "h1"; class = "roce"; duration = "9ms"; };"""
    result = send(jobs).json
    sent, heard = (result["nodes"][host]["ports"]["p0"]["priorities"]["3"] for host in ("h0", "h1"))
    assert sent["xoff_tx_frames"] == heard["xoff_rx_frames"] == 5
    assert result["jobs"]["s"]["lost_frames"] is None


@pytest.mark.parametrize("lab", [STAR, "config/ipv6-vlan.cfg"])
@pytest.mark.parametrize("protocol", ["roce", "udp"])
def test_weirs_own_frames_take_a_mix_and_fields(send, capture, lab, protocol):
    job = send(stream(f"""protocol = "{protocol}"; frames = 24; rate = "10G";
        sizes = [99, 590, 1514]; weights = [7, 4, 1];
        fields = ({{ name = "ip.ttl"; start = 9; count = 2; }},
                  {{ name = "ip.src"; min = 1; max = 1000; }});"""), lab=lab).json["jobs"]["s"]
    sizes, ttls, hops, ip_sums, udp_sums = columns(
        capture, "frame.len", "ip.ttl", "ipv6.hlim", "ip.checksum.status", "udp.checksum.status")
    assert collections.Counter(sizes) == {"99": 14, "590": 8, "1514": 2}
    assert [ttl or hop for ttl, hop in zip(ttls, hops)] == ["9", "10"] * 12
    assert "0" not in ip_sums + udp_sums
    assert job["rx_frames"] == 24 and job["sent_bps"] == pytest.approx(10e9, rel=1e-3)


def test_the_icrc_covers_a_varying_field(send, capture):
    send(stream("""frames = 3; frame = 1022;
        fields = ({ name = "ip.dst"; start = "10.9.9.9"; count = 3; });"""))
    frames = [frame for frame, _ in RawPcapReader(str(capture)) if BTH in Ether(frame)]
    for frame in frames:
        packet = Ether(frame)
        packet[BTH].icrc = None
        assert bytes(packet) == frame
    assert len(frames) == 3


def test_ranges_of_sizes(send, capture):
    send(raw(PLAIN, "frames = 4; sizes = { min = 100; max = 125; step = 10; };"))
    assert columns(capture, "frame.len") == [["100", "110", "120", "100"]]
    send(raw(PLAIN, "frames = 200; sizes = { min = 100; max = 103; random = true; };"))
    assert set(columns(capture, "frame.len")[0]) == {"100", "101", "102", "103"}


def test_bursts_and_frame_rates(send, capture):
    keys = 'frames = 6; frame = 60; pps = 1; burst = 3; gap = "7s";'
    job = send(raw(PLAIN, keys)).json["jobs"]["s"]
    times_s = [float(time) for time in columns(capture, "frame.time_relative")[0]]
    assert [time - times_s[0] for time in times_s] == pytest.approx([0, 1, 2, 10, 11, 12], abs=1e-6)
    assert job["sent_bps"] == pytest.approx(job["offered_bps"], rel=0.01)


@pytest.mark.parametrize("keys, frames, seconds", [("frames = 10;", 10, 10e-6),
                                                   ('duration = "1.5ms";', 200, 1.5e-3),
                                                   ('duration = "1.15ms";', 150, 1.15e-3)])
def test_the_offer_of_bursts_covers_only_the_jobs_time(send, keys, frames, seconds):
    keys += ' frame = 101; pps = 1e6; burst = 100; gap = "1ms";'
    job = send(stream(keys)).json["jobs"]["s"]
    assert job["tx_frames"] == frames
    assert [job["offered_bps"], job["sent_bps"]] == pytest.approx([1000 * frames / seconds] * 2)


@pytest.mark.parametrize("headers", [PLAIN, TUNNEL], ids=["short", "long"])
def test_live_frames_are_those_of_virtual_time(run, capture, headers):
    """Live they are made a burst at a time, in mbufs that RoCE frames have used."""
    jobs = raw(headers, """frames = 3000; frame = 400; class = "roce";
        fields = ({ name = "udp.src_port"; start = 1; count = 1000; });""") + """
        other = { pattern = "stream"; from = "h0"; to = "h1"; frames = 500; frame = 300; };"""
    result = run(PAIR, profile_of(jobs), options=("--capture", f"h1.p0={capture}"), code=None).json
    rows = [row[1:] for row in zip(*columns(capture, "frame.len", "udp.srcport",
                                            "udp.checksum.status")) if row[0] == "400"]
    assert rows == [(str(1 + i % 1000), "1") for i in range(3000)]
    assert result["jobs"]["s"]["rx_frames"] == 3000 and result["jobs"]["s"]["reordered_frames"] == 0


@pytest.mark.parametrize("jobs, cause", [
    (raw(["ethernet:0200"], "frames = 1;"), "this has 2 bytes, and a header of ethernet has 14"),
    (raw([ETHERNET, "gre:00"], "frames = 1;"), "KIND:HEX"),
    (raw([ETHERNET, "custom:0g"], "frames = 1;"), "two hexadecimal digits"),
    (raw([ETHERNET, "custom:" + "00" * 499], "frames = 1;"), "at most 512 bytes"),
    (raw(TUNNEL, "frames = 1; frame = 127;"), "allow 128 to 1514 bytes"),
    (raw(PLAIN, "frames = 1; fields = ({ byte = 41; bits = 9; values = [1]; });"), "beyond"),
    (raw(PLAIN, "frames = 1; fields = ({ byte = 41; bits = 8; values = [256]; });"), "8 bits"),
    (raw(PLAIN, 'frames = 1; fields = ({ name = "ip.flow_label"; values = [1]; });'), "have no"),
    (stream("frames = 1; fields = ({ byte = 1; bits = 8; values = [1]; });"), "field's name"),
    (stream("frames = 1; sizes = [100, 200]; weights = [1];"), "one weight for each size"),
    (stream("frames = 1; sizes = [100, 9000];"), "found 9000"),
    (stream("frames = 1; burst = 2;"), "both burst and gap"),
    (stream('frames = 1; rate = "100 b/s";'), "from 500 b/s"),
    (stream("frames = 1; pps = 1e9;"), "to 10 Gb/s"),
])
def test_bad_settings_are_refused_with_the_cause(send, jobs, cause):
    assert cause in send(jobs, code=2).stderr
