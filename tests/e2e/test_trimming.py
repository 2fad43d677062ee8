# SPDX-License-Identifier: BSD-3-Clause
"""Packet trimming in the switch. tshark and scapy read the frames."""

import collections
import os
import re
import subprocess

import pytest
from conftest import ROOT, sets
from control_support import Running, wait_until
from scapy.utils import RawPcapReader

LAB = ROOT / "config/trimming.cfg"
CLASSES = """classes = {
  data = { priority = 1; dscp = 8; limit = "40KB";
           ecn = { kmin = "10KB"; kmax = "30KB"; pmax = 1; };
           trim = { size = 128; class = "trimmed"; }; };
  trimmed = { priority = 5; dscp = [40, 41]; weight = 5; };
};
"""
STAR = 'fabric = { topology = "star"; hosts = 4; };' + CLASSES
LEAVES = CLASSES + \
    'fabric = { topology = "leaf-spine"; leaves = 3; hosts_per_leaf = 2; spines = 1; };'
TENANT = 'defaults = {vxlan = {tenants = {red = {vni = 7; hosts = "h0-h5"; layer = %d;};};};};'
IPV6_TAGGED = ("defaults.ip_version=6", "defaults.vlan=100", "defaults.trunk=[100]")
FRAMES = 200


def overload(senders="h1,h2", frame=4096, keys=""):
    return (f'jobs = {{ s = {{ pattern = "stream"; from = "{senders}"; to = "h0"; '
            f'frame = {frame}; frames = {FRAMES}; {keys} }}; }};')


def ports(result):
    return {f"{node}.{name}": port for node, body in result["nodes"].items()
            for name, port in body["ports"].items()}


def drops(result):
    found = collections.Counter()
    for port in ports(result).values():
        found.update(port["drop_reasons"])
    return +found


def fields(capture, *names):
    """Counts the stream's frames by these fields."""
    lines = subprocess.run(["tshark", "-r", capture, "-oip.check_checksum:TRUE", "-Y", "udp", "-T",
                            "fields", *(f"-e{name}" for name in names)],
                           capture_output=True, text=True, check=True).stdout.splitlines()
    return collections.Counter(tuple(line.split("\t")) for line in lines)


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "h0.pcap"


@pytest.fixture
def play(sim, capture):
    return lambda lab, profile, *overrides: sim(
        lab, profile, *overrides, options=("--capture", f"h0.p0={capture}")).json


def assert_every_loss_is_told(result):
    """Returns how many frames were trimmed."""
    trimmed = result["totals"]["trimmed_frames"]
    assert trimmed > 0
    assert drops(result) == {"trimmed": trimmed}
    assert result["jobs"]["s"]["lost_frames"] == result["totals"]["drops"] == trimmed
    for name in "trimmed_frames", "trimmed_tx_frames":
        assert sum(port[name] for port in ports(result).values()) == trimmed
    return trimmed


@pytest.mark.parametrize("size", [60, 121, 128, 256, 4090])
def test_a_refused_frame_is_cut_and_keeps_its_udp_length_and_ecn(play, capture, size):
    result = play(STAR, overload(), f"classes.data.trim.size={size}", "classes.trimmed.weight=50",
                  'classes.trimmed.ecn={ kmin = 0; kmax = 0; pmax = 1; }')
    trimmed = assert_every_loss_is_told(result)
    seen = fields(capture, "ip.dsfield.dscp", "frame.len", "ip.len", "udp.length",
                  "ip.checksum.status", "ip.dsfield.ecn")
    assert {key: count for key, count in seen.items() if key[0] != "8"} == {
        ("40", str(size), str(min(size - 14, 4080)), "4060", "1", "2"): trimmed}
    assert seen["8", "4096", "4080", "4060", "1", "3"] > 0


@pytest.mark.parametrize("size", [124, 300, 4091])
def test_what_is_left_is_the_start_of_the_frame_that_was_sent(sim, tmp_path, size):
    """Virtual time stores only a frame's two ends, and its ICRC is in the second."""
    sim(STAR, overload(frame=4094), f"classes.data.trim.size={size}",
        options=[f"--capture={host}.p0={host}" for host in ("h0", "h1", "h2")])
    sent, arrived = ({frame[26:size] for host in hosts
                      for frame, _ in RawPcapReader(str(tmp_path / host)) if len(frame) >= size}
                     for hosts in (("h1", "h2"), ("h0",)))
    assert len(sent) == 2 * FRAMES and arrived == sent


def test_ipv6_with_a_tag_gets_its_length_and_pcp(play, capture):
    trimmed = assert_every_loss_is_told(play(STAR, overload(), *IPV6_TAGGED))
    assert fields(capture, "ipv6.tclass.dscp", "vlan.priority", "vlan.id", "frame.len",
                  "ipv6.plen")["40", "5", "100", "128", "70"] == trimmed


def test_a_short_frame_changes_its_class_and_arrives_whole(play, capture):
    result = play(STAR, overload(frame=126), "classes.data.limit=2KB")
    assert drops(result) == {}
    assert fields(capture, "ip.dsfield.dscp", "frame.len")["40", "126"] == \
        result["totals"]["trimmed_frames"] > 0


def test_a_full_trimmed_queue_drops_and_the_refusing_queue_counts_it(play):
    result = play(STAR, overload("h1-h3", frame=256), "classes.data.limit=2KB",
                  "classes.trimmed.limit=2KB", "classes.trimmed.weight=1")
    port = ports(result)["s0.p0"]
    assert port["trimmed_drops"] == port["drop_reasons"]["queue_limit"] > 0
    assert port["trimmed_frames"] == port["trimmed_tx_frames"] + port["trimmed_drops"]
    assert port["trimmed_tx_frames"] == drops(result)["trimmed"]
    for name in "trimmed_frames", "trimmed_tx_frames", "trimmed_drops":
        assert port["priorities"]["1"][name] == port[name]


@pytest.mark.parametrize("lab", [LEAVES, LEAVES + TENANT % 3, LEAVES + TENANT % 2],
                         ids=["routed", "routed tenant", "bridged tenant"])
def test_later_switches_forward_it_and_the_last_hop_has_its_own_dscp(play, capture, lab):
    result = play(lab, overload("h1-h4"), "classes.data.trim.last_hop_dscp=41")
    trimmed = assert_every_loss_is_told(result)
    last = ports(result)["leaf0.p0"]["trimmed_frames"]
    seen = fields(capture, "ip.dsfield.dscp", "frame.len", "ip.len", "ip.checksum.status")
    size = 78 if "vxlan" in lab else 128
    assert 0 < last < trimmed
    assert seen["41", "128", "114", "1"] == last
    assert seen["40", str(size), str(size - 14), "1"] == trimmed - last


def test_a_port_has_its_own_trim(play, capture):
    result = play(STAR, overload(),
                  "switches.s0.ports.p0.classes.data.trim={ dscp = 41; size = 200; }")
    assert fields(capture, "ip.dsfield.dscp", "frame.len")["41", "200"] == \
        assert_every_loss_is_told(result)


def test_a_trimmed_frame_is_not_trimmed_again(play):
    result = play(STAR, overload(keys='class = "trimmed";'), "classes.trimmed.limit=40KB",
                  'classes.other={ priority = 2; dscp = 16; }',
                  'classes.trimmed.trim.class="other"')
    assert set(drops(result)) == {"queue_limit"} and result["totals"]["trimmed_frames"] == 0


def test_only_a_trimmed_dscp_excuses_a_long_udp_length(sim):
    lab = 'hosts = { h0 = { mac = "02:00:00:00:00:01"; link = "h1.p0"; }; h1 = { }; };' + CLASSES
    for tos, reason in ("a0", "trimmed"), ("20", "malformed"):
        headers = ('"ethernet:020000000001 020000000002 0800", '
                   f'"ipv4:45{tos} 0000 0000 0000 4011 0000 0a000001 0a000002", '
                   '"custom:1388 1770 1000 0000"')
        profile = (f'jobs = {{ s = {{ pattern = "stream"; protocol = "raw"; from = "h1"; '
                   f'frame = 128; frames = 3; headers = [{headers}]; }}; }};')
        assert drops(sim(lab, profile).json) == {reason: 3}


def test_a_raw_stream_does_not_take_a_trimmed_frame_for_a_whole_one(sim):
    headers = ('"ethernet:020000000001 020000000002 0800", '
               '"ipv4:4522 0000 0000 0000 4006 0000 0a000001 0a000002", '
               '"tcp:1388 1770 00000001 00000002 5010 ffff 0000 0000"')
    profile = overload("h1", keys=f'protocol = "raw"; headers = [{headers}];')
    assert_every_loss_is_told(
        sim(STAR, profile, "fabric.hosts=2", 'hosts.h0.speed="25G"').json)


def test_rc_recovers_from_trimming_as_from_loss(sim):
    result = sim(LAB, """jobs = {
      s = { pattern = "incast"; from = "h1-h4"; to = "h0"; size = "400KB"; }; };""").json
    assert assert_every_loss_is_told(result) <= result["jobs"]["s"]["retransmitted_frames"]
    assert result["jobs"]["s"]["delivered_bytes"] == 1600000


@pytest.mark.parametrize("workers", [1, 2])
def test_live_mbufs_are_fit_for_reuse_after_trimming(run, workers):
    """Frames of other lengths take over the trimmed ones' mbufs, and each ICRC is checked."""
    cpus = sorted(os.sched_getaffinity(0))[:workers]
    if len(cpus) < workers:
        pytest.skip("two workers need two CPUs")
    profile = ('jobs = { s = { pattern = "stream"; from = "h1-h4"; to = "h0"; frames = 2000; '
               'sizes = { min = 200; max = 4000; random = true; }; }; };')
    result = run(LEAVES, profile, 'defaults.verify_icrc="all"',
                 options=("--slowdown", 2, "--lcores", ",".join(map(str, cpus)))).json
    assert assert_every_loss_is_told(result) > 1000


@pytest.mark.parametrize("overrides, cause", [
    (["classes.data.lossless=true"], "class data is lossless, so it pauses"),
    (["classes.trimmed.lossless=true"], "class trimmed is lossless, and a trimmed frame may be"),
    (['classes.data.trim.class="data"'], "name a class other than data"),
    (['classes.data.trim.class="trimed"'], "trimed"),
    (["classes.trimmed.trim.size=100"], "trimming needs a class"),
    (["classes.data.trim.dscp=8"], "a trimmed frame needs a different DSCP"),
    (["classes.data.trim.size=59"], "classes.data.trim.size"),
    (["classes.data.trim.size=81", *IPV6_TAGGED], "a size of at least 82"),
])
def test_bad_settings_are_refused(sim, overrides, cause):
    assert cause in sim(STAR, overload(), *overrides, code=2).stderr


@pytest.mark.parametrize("overrides, kinds", [
    ([], []),
    (["classes.data.limit=30KB"], ["trims_before_ecn"]),
    (["classes.trimmed.strict=true"], ["strict_trimmed_class"]),
    (["classes.data.trim.dscp=44"], ["trimmed_dscp_elsewhere"]),
    (["classes.data.trim.last_hop_dscp=44"], []),
])
def test_check_warns(weir, overrides, kinds):
    warnings = weir("check", LAB, *sets(*overrides), "--json", "-").json["warnings"]
    assert [warning["kind"] for warning in warnings] == kinds


def test_the_summary_names_the_port_that_trims_most(sim):
    outcome = sim(STAR, overload())
    trimmed = outcome.json["totals"]["trimmed_frames"]
    assert f"Trimmed  {trimmed} frames, {trimmed} of them at s0.p0" in outcome.stdout


def test_a_running_switch_shows_its_trims_and_can_stop_trimming(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text("format = 1;" + STAR)
    (tmp_path / "profile.cfg").write_text("""format = 1; jobs = {
      s = { pattern = "stream"; from = "h1,h2"; to = "h0"; frame = 4096; duration = "10s"; }; };""")
    running = Running(weir, tmp_path, "run", "lab.cfg", "profile.cfg", "--slowdown", 1000)

    def row(*view, start):
        lines = running.ctl("show", *view).stdout.splitlines()
        return next((line.split() for line in lines if re.match(start, line)), None)

    wait_until(lambda: row("queue", "counters", "trim", start=r"s0.p0 +1 +data +[1-9]"))
    running.set("classes.data.trim.enabled=false")
    wait_until(lambda: row("dropcounters", "counts", start=r"s0.p0 +queue_limit"))
    wait_until(lambda: len(set(row("interfaces", "counters", "trim", start="s0.p0")[2:4])) == 1)
