# SPDX-License-Identifier: BSD-3-Clause
"""Impairments, and what a wire passes on, in virtual time and held against formulas."""

import math

import pytest
from conftest import ROOT
from live_support import sets, shortfalls
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

CABLE = ROOT / "config/long-cable.cfg"
FRAMES, FRAME_BYTES, WIRE_BITS = 20_000, 1000, 8 * (1000 + 24)
PLAIN = """format = 1;
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
switches = { s0 = { mode = "wire"; ports = { west = { link = "h0"; }; east = { link = "h1"; }; }; };
};
hosts = { h0 = {}; h1 = {}; };
"""
STREAM = f"""format = 1;
jobs = {{ j = {{ pattern = "stream"; from = "h0"; to = "h1"; rate = "50%"; frame = {FRAME_BYTES};
                duration = "{FRAMES * WIRE_BITS / 50e3}us"; }}; }};
"""
WRITE = """format = 1;
transport = { timeout = "200us"; pmtu = 1024; };
jobs = { j = { pattern = "incast"; from = "h0"; to = "h1"; size = "2MB"; }; };
"""
STORM = """format = 1;
jobs = { j = { pattern = "incast"; from = "h0"; to = "h1"; size = "2MB"; start = "10us"; };
         storm = { pattern = "pause-storm"; from = "h1"; duration = "1ms"; }; };
"""


def impair(settings):
    return f"switches.s0.ports.west.impair={{{settings}}}"


def port(result, name):
    return result["nodes"]["s0"]["ports"][name]


def binomial(result, probability):
    """The frames that a draw for each should choose, within four standard deviations."""
    frames = result["jobs"]["j"]["tx_frames"]
    assert frames == pytest.approx(FRAMES, rel=0.01)
    return pytest.approx(frames * probability,
                         abs=4 * math.sqrt(frames * probability * (1 - probability)))


def test_delay_and_jitter_add_to_latency_and_keep_the_order(sim):
    base_s = sim(PLAIN, STREAM).json["jobs"]["j"]["latency"]["min_s"]
    delayed = sim(PLAIN, STREAM, impair('delay="50us"')).json["jobs"]["j"]["latency"]
    assert delayed["min_s"] == pytest.approx(base_s + 50e-6, rel=1e-3)
    assert delayed["max_s"] == pytest.approx(base_s + 50e-6, rel=1e-3)

    job = sim(PLAIN, STREAM, impair('delay="50us"; jitter="10us"')).json["jobs"]["j"]
    assert base_s + 50e-6 <= job["latency"]["min_s"] < job["latency"]["max_s"]
    assert base_s + 59e-6 < job["latency"]["max_s"] < base_s + 65e-6
    assert job["reordered_frames"] == job["lost_frames"] == 0


def test_loss(sim):
    result = sim(PLAIN, STREAM, impair("loss=0.05")).json
    assert result["jobs"]["j"]["lost_frames"] == binomial(result, 0.05)
    assert port(result, "west")["drop_reasons"]["impair_loss"] == result["totals"]["drops"]


def test_bit_errors_fail_the_fcs(sim):
    result = sim(PLAIN, STREAM, impair("bit_error_rate=1e-5")).json
    assert port(result, "west")["drop_reasons"]["fcs"] == binomial(
        result, 1 - (1 - 1e-5) ** (8 * (FRAME_BYTES + 4)))


def test_corruption_is_caught_by_the_icrc(sim):
    result = sim(PLAIN, STREAM, impair("corrupt=0.02")).json
    assert result["totals"]["icrc_errors"] == binomial(result, 0.02)
    assert result["totals"]["icrc_errors"] == port(result, "west")["corrupted_frames"]


def test_a_live_host_catches_every_corrupted_frame(run):
    """The verdict is not looked at, since a busy machine may send the stream late."""
    result = run(PLAIN, STREAM, impair("corrupt=0.02"), options=["--slowdown", 100], code=None).json
    assert result["totals"]["icrc_errors"] == port(result, "west")["corrupted_frames"] > 0
    assert result["totals"]["icrc_checked_frames"] < result["totals"]["data_rx_frames"] / 10


def test_corruption_does_not_poison_arp(sim):
    result = sim(PLAIN, STREAM, impair('corrupt="100%"'), code=1).json
    assert result["totals"]["icrc_errors"] == result["jobs"]["j"]["tx_frames"]
    assert result["totals"]["icrc_errors"] == port(result, "west")["corrupted_frames"]


def test_marks(sim):
    result = sim(PLAIN, STREAM, impair("mark=0.3")).json
    assert result["jobs"]["j"]["ecn_marked_frames"] == binomial(result, 0.3)
    assert result["totals"]["icrc_errors"] == 0


def test_reordering(sim):
    result = sim(PLAIN, STREAM, impair('reorder=0.01; reorder_delay="5us"')).json
    assert port(result, "west")["delayed_frames"] == binomial(result, 0.01)
    assert result["jobs"]["j"]["reordered_frames"] == pytest.approx(
        port(result, "west")["delayed_frames"], abs=2)
    assert result["jobs"]["j"]["lost_frames"] == 0


def test_duplicates_are_on_the_wire_and_delivered_once(sim, tmp_path):
    result = sim(PLAIN, WRITE, impair("duplicate=0.1"), "jobs.j.size=200KB",
                 options=["--capture", "h1=h1.pcap"]).json
    psns = [frame[BTH].psn for frame in rdpcap(str(tmp_path / "h1.pcap"))
            if BTH in frame and frame[BTH].opcode != 0x11]
    assert len(psns) - len(set(psns)) == result["jobs"]["j"]["duplicate_frames"] > 0
    assert result["jobs"]["j"]["delivered_bytes"] == 200_000


def test_a_rate_limit_drops_the_excess(sim):
    result = sim(PLAIN, STREAM, impair('rate="10G"; queue="10KB"')).json
    assert result["jobs"]["j"]["rx_frames"] == pytest.approx(FRAMES / 5, rel=0.01)
    assert port(result, "west")["drop_reasons"]["impair_rate"] == result["totals"]["drops"]


@pytest.mark.parametrize("frame_bytes", [128, 1022])
def test_a_long_delay_loses_nothing_by_default(weir, frame_bytes):
    result = weir("sim", "star", "stream", "--set", "hosts.h0.impair.delay=2ms",
                  "--set", f"jobs.load.frame={frame_bytes}", "--set", "jobs.load.duration=3ms",
                  "--json", "-", code=0).json
    job = result["jobs"]["load"]
    assert job["rx_frames"] == job["tx_frames"] > 30_000
    assert 2e-3 < job["latency"]["min_s"] < 2.01e-3


def test_a_full_delay_line_says_so(sim):
    result = sim(PLAIN, STREAM, impair('delay="1ms"; limit=64'), 'expect=["totals.drops == 0"]',
                 code=3).json
    assert "raise impair.limit" in result["reasons"][0]
    assert port(result, "west")["drop_reasons"]["impair_limit"] == result["totals"]["drops"] > 0


@pytest.mark.parametrize("command", ["sim", "run"])
def test_rc_delivers_every_byte_through_all_at_once(weir, command):
    play = getattr(weir, command)
    result = play(PLAIN, WRITE,
                  impair('delay="5us"; jitter="2us"; loss=0.01; corrupt=0.01; mark=0.1; '
                         'reorder=0.01; duplicate=0.01; bit_error_rate=1e-7'),
                  "transport.retries=1000", "transport.timeout=2ms", "defaults.verify_icrc=all",
                  "tester.memory=16MiB", "jobs.j.size=500KB", code=None).json
    # Live, a stall may explain a timeout this short.
    assert result["verdict"] == "pass" or (command, shortfalls(result)) == ("run", {"load"})
    assert result["jobs"]["j"]["delivered_bytes"] == 500_000
    assert result["jobs"]["j"]["retransmitted_frames"] > 0


@pytest.mark.parametrize("side", ["switches.s0.ports.west", "hosts.h0"])
def test_auto_headroom_covers_a_delay(sim, side):
    settings = [f'{side}.impair.delay="40us"', "classes.roce.limit=100KB"]
    assert sim(PLAIN, STORM, *settings).json["totals"]["drops"] == 0
    assert sim(PLAIN, STORM, *settings, "classes.roce.headroom=150KB",
               code=1).json["totals"]["drops"] > 0


def test_a_wire_ends_pauses_or_passes_them(sim):
    ended, passed = sim(PLAIN, STORM).json, sim(PLAIN, STORM, "switches.s0.pass.pfc=true").json
    assert port(ended, "east")["paused_s"] > 0 == ended["nodes"]["h0"]["ports"]["p0"]["paused_s"]

    hosts = {name: passed["nodes"][name]["ports"]["p0"] for name in ("h0", "h1")}
    assert hosts["h0"]["pfc_rx_frames"] == hosts["h1"]["pfc_tx_frames"] > 0
    assert hosts["h0"]["paused_s"] == pytest.approx(port(ended, "east")["paused_s"], rel=0.01)
    assert port(passed, "east")["paused_s"] == port(passed, "west")["pfc_tx_frames"] == 0


@pytest.mark.parametrize("far", ['impair.delay="100us"', 'delay="50us"'])
def test_auto_headroom_reaches_through_a_wire_that_passes_pauses(sim, far):
    flood = """jobs = { j = { pattern = "stream"; from = "h1"; to = "h0"; frame = 128;
                              duration = "1ms"; }; };
               events = { slow = { kind = "link-speed"; link = "h0"; speed = "1G"; at = 0; }; };"""
    result = sim(CABLE, flood, "classes.roce.headroom=auto",
                 "classes.roce.limit=100KB", "switches.fibre.impair.delay=0",
                 f"switches.fibre.ports.far.{far}").json
    assert result["totals"]["drops"] == 0 < result["totals"]["pfc_tx_frames"]


def test_a_long_cable_needs_the_headroom_of_its_round_trip(sim):
    incast = (ROOT / "traffic-profiles/long-cable.cfg").read_text().split("expect")[0]
    assert sim(CABLE, incast).json["totals"]["drops"] == 0
    short = sim(CABLE, incast, "classes.roce.headroom=1MB", code=1).json
    assert short["totals"]["lossless_drops"] > 0


@pytest.mark.parametrize("passes, down", [
    ("false", {"h1.p0", "s0.east"}), ("true", {"h0.p0", "s0.west", "s0.east", "h1.p0"})])
def test_a_wire_passes_the_loss_of_a_link(sim, passes, down):
    log = sim(PLAIN, WRITE, f"switches.s0.pass.link={passes}",
              'events.cut={kind="link-down"; link="h1"; at="20us"; duration="50us"}').json["log"]
    for kind in ("link_down", "link_up"):
        assert {f"{entry['node']}.{entry['port']}" for entry in log["entries"]
                if entry["kind"] == kind} == down


def test_only_a_wire_passes(weir):
    outcome = weir("check", ROOT / "config/star.cfg", *sets("switches.s0.pass.pfc=true"), code=2)
    assert 'only a switch with mode = "wire"' in outcome.stderr


def test_a_copied_frame_leaves_no_icrc_in_a_later_payload(sim):
    """Over IPv6, virtual time holds frames of up to 192 bytes whole, and reuses their buffers."""
    lab = {"fabric": {"topology": "star", "hosts": 3},
           "defaults": {"ip_version": 6, "impair": {"duplicate": "30%"}},
           "classes": {"roce": {"priority": 3, "dscp": 26, "lossless": True}}}
    jobs = {f"j{size}": {"pattern": "incast", "from": "h1-h2", "to": "h0", "size": 200 * size,
                         "message": size} for size in (48, 64, 88)}
    result = sim(lab, {"jobs": jobs, "transport": {"window": 4}}, options=("--capture", "h0.p0=x"))
    assert result.json["totals"]["icrc_errors"] == 0 < result.json["totals"]["icrc_checked_frames"]
