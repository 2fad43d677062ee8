# SPDX-License-Identifier: BSD-3-Clause
"""The pause frames that weir itself sends and obeys on a NIC: their length, order and spacing."""

import re

import pytest
from jobs_support import profile_of
from live_support import shortfalls
from nic_support import TRANSPARENT, looped, with_nics  # noqa: F401
from scapy.utils import RawPcapReader

LONGEST_PAUSE_AT_100G_US = 65535 * 512 / 100e3
STORM = 'storm = { pattern = "pause-storm"; from = "h0"; class = "roce"; duration = "8ms"; };'
TRIES = 20  # for what a stall of the machine itself can spoil


@pytest.fixture
def run_pair(run, with_nics, tmp_path):  # noqa: F811
    """Runs jobs from h0, whose NIC has the traits, to h1."""
    def run_jobs(jobs, traits, *overrides, options=(), code=None, pfc="software", megabits=100_000):
        lab = looped(tmp_path, traits, TRANSPARENT, pfc="software", megabits=megabits)
        return run(lab, profile_of(jobs), f"hosts.h0.pfc={pfc}", "defaults.nic.settle=0",
                   *overrides, options=(*options, *with_nics), code=code)

    return run_jobs


def pauses_on_the_wire(outcome):
    """By the NIC's own account: their count, and their span and longest gap in microseconds."""
    found = re.search(r"net_testnic0 sent (\d+) pauses in (\d+) us, at most (\d+)", outcome.stderr)
    return tuple(map(int, found.groups()))


def is_pause(frame):
    return frame[12:14] == b"\x88\x08"


def frames_before_the_pause(capture):
    return [is_pause(frame) for frame, _ in RawPcapReader(str(capture))].index(True)


def test_quanta_follow_the_link_and_not_the_pacing_rate(run_pair):
    """At 1G one pause lasts 33.6 ms. At the port's 100M it would be ten times as long."""
    jobs = """storm = { pattern = "pause-storm"; from = "h0"; class = "roce"; duration = "1ms"; };
      wait = { pattern = "stream"; from = "h1"; to = "h0"; class = "bulk"; rate = "1M";
               duration = "500ms"; };"""
    result = run_pair(jobs, TRANSPARENT, "defaults.speed=100M", megabits=1000).json
    heard = result["nodes"]["h1"]["ports"]["p0"]["priorities"]["3"]
    assert heard["xoff_rx_frames"] == 1
    assert heard["paused_s"] == pytest.approx(65535 * 512 / 1e9)


def test_a_storm_is_refreshed_by_the_links_speed(run_pair):
    """In 8 ms that is 95 times at 100G. By the port's 10G it would be 9."""
    assert any(pauses_on_the_wire(run_pair(STORM, TRANSPARENT, "defaults.speed=10G"))[0] > 48
               for _ in range(TRIES))


def test_a_speed_above_the_links_is_refused(run_pair):
    outcome = run_pair(STORM, TRANSPARENT, "defaults.speed=100G", megabits=25_000, code=2)
    assert "h0.p0: its link runs at 25 Gb/s, and its speed in the lab is 100" in outcome.stderr


@pytest.mark.parametrize("family", ["plain", "mlx5"])
def test_a_pause_overtakes_the_data_in_the_nic(run_pair, tmp_path, family):
    """The NIC takes frames at a tenth of the rate at which they are paced, so its ring is full."""
    jobs = """data = { pattern = "stream"; from = "h0"; to = "h1"; class = "bulk"; frame = 1500;
                       frames = 3000; };
      storm = { pattern = "pause-storm"; from = "h0"; class = "roce"; start = "150ms";
                duration = "1ms"; };"""
    sent, received = tmp_path / "h0.pcap", tmp_path / "h1.pcap"
    for _ in range(TRIES):  # a stall just before the pause lets the ring drain
        run_pair(jobs, f"{TRANSPARENT},family={family},bus=100,launch_times=0", megabits=1000,
                 options=("--capture", f"h0.p0={sent}", "--capture", f"h1.p0={received}"))
        overtaken = frames_before_the_pause(sent) - frames_before_the_pause(received)
        if overtaken > 100:
            break
    assert 100 < overtaken <= 256 + 32


def test_mlx5_holds_a_storm_through_a_stall(run_pair, tmp_path):
    capture = tmp_path / "h0.pcap"
    for _ in range(TRIES):
        outcome = run_pair(STORM, f"{TRANSPARENT},family=mlx5,stall_us=2000",
                           options=("--capture", f"h0.p0={capture}"))
        count, span_us, gap_us = pauses_on_the_wire(outcome)
        if gap_us < LONGEST_PAUSE_AT_100G_US and count == 96:
            break
    storm = outcome.json["jobs"]["storm"]
    assert outcome.json["tester"]["longest_poll_gap_s"] >= 2e-3
    assert (count, storm["pause_lapses"]) == (96, 0)
    assert gap_us < LONGEST_PAUSE_AT_100G_US
    assert span_us == pytest.approx(95 * LONGEST_PAUSE_AT_100G_US / 4, rel=0.02)

    times_ns = [meta.sec * 10**9 + meta.usec for frame, meta in RawPcapReader(str(capture))
                if is_pause(frame)]
    assert (times_ns[-1] - times_ns[0]) / 1e3 == pytest.approx(span_us, rel=0.02)


@pytest.mark.parametrize("traits", ["family=mlx5,launch_times=0,stall_us=2000",
                                    "family=mlx5,stall_us=30000", "stall_us=2000"])
def test_a_storm_that_the_nic_cannot_hold_makes_the_run_invalid(run_pair, traits):
    outcome = run_pair(STORM, f"{TRANSPARENT},{traits}", "jobs.storm.duration=200ms", code=3)
    assert pauses_on_the_wire(outcome)[2] > LONGEST_PAUSE_AT_100G_US
    assert "pause_lapse" in shortfalls(outcome.json)


def test_so_does_a_raw_stream_of_pauses_that_lapses(run_pair):
    jobs = """s = { pattern = "stream"; protocol = "raw"; from = "h0"; frame = 60; pps = 10000;
        headers = ["ethernet:0180c2000001 020000000001 8808",
                   "custom:0101 0008 0000 0000 0000 ffff"]; duration = "500ms"; };"""
    assert "pause_lapse" in shortfalls(run_pair(jobs, f"{TRANSPARENT},stall_us=2000", code=3).json)


def test_two_storms_of_one_host_each_keep_their_times(run_pair):
    """The second begins when the NIC already has the first one's later frames."""
    jobs = """long = { pattern = "pause-storm"; from = "h0"; priorities = [3]; duration = "60ms";
                       interval = "1ms"; };
      short = { pattern = "pause-storm"; from = "h0"; priorities = [4]; start = "20ms";
                duration = "5ms"; interval = "700us"; };"""
    for _ in range(TRIES):
        outcome = run_pair(jobs, f"{TRANSPARENT},family=mlx5", megabits=1000)
        count, span_us, gap_us = pauses_on_the_wire(outcome)
        if count == 60 + 8 and gap_us < 1100:
            break
    heard = outcome.json["nodes"]["h1"]["ports"]["p0"]["priorities"]
    assert (heard["3"]["xoff_rx_frames"], heard["4"]["xoff_rx_frames"]) == (60, 8)
    assert span_us == pytest.approx(59_000, rel=0.02) and gap_us < 1100


def test_a_storm_that_software_renews_does_not_wait_behind_another(run_pair, tmp_path):
    """The NIC has 10 ms of the long storm. Frames of the short one fall due within each pass."""
    jobs = """long = { pattern = "pause-storm"; from = "h0"; priorities = [3]; duration = "60ms";
                       interval = "1ms"; };
      short = { pattern = "pause-storm"; from = "h0"; priorities = [4]; start = "500us";
                duration = "5ms"; interval = "1us"; };"""
    sent, received = tmp_path / "h0.pcap", tmp_path / "h1.pcap"
    for _ in range(TRIES):
        run_pair(jobs, f"{TRANSPARENT},family=mlx5", megabits=1000,
                 options=("--capture", f"h0.p0={sent}", "--capture", f"h1.p0={received}"))
        vectors = [frame[17] for frame, _ in RawPcapReader(str(received)) if is_pause(frame)]
        short = [i for i, vector in enumerate(vectors) if vector == 1 << 4]
        if len(short) > 100:
            break
    # Its first frame may overtake those that a stall of the test NIC has held up.
    assert vectors[short[1]:short[-1]].count(1 << 3) <= 6


STORM_AND_DATA = """
  storm = { pattern = "pause-storm"; from = "h0"; class = "roce"; duration = "300ms"; };
  data = { pattern = "stream"; from = "h1"; to = "h0"; class = "roce"; frames = 600; };"""


def unsent_storms(result):
    return [reason for reason in result["reasons"] if "sent no pause for job storm" in reason]


@pytest.mark.parametrize("family", ["plain", "i40e"])
def test_hardware_pfc_holds_a_storm_through_a_stall(run_pair, family):
    """The NIC pauses by itself while weir leaves the priority's receive queue unread."""
    result = run_pair(STORM_AND_DATA, f"family={family},stall_us=2000", "hosts.h1.pfc=hardware",
                      "defaults.vlan=10", pfc="hardware").json
    assert result["tester"]["longest_poll_gap_s"] >= 2e-3
    assert result["jobs"]["storm"]["pause_lapses"] == 0 and not unsent_storms(result)
    assert result["nodes"]["h1"]["ports"]["p0"]["pfc_rx_frames"] > 0
    assert result["jobs"]["data"]["latency"]["max_s"] > 0.1
    assert result["jobs"]["data"]["lost_frames"] == 0


@pytest.mark.parametrize("pfc, overrides, cause", [
    ("software", [], "the NIC drops weir's pause frames"),
    ("hardware", [], "VLAN tag"),
    ("hardware", ["defaults.vlan=10", "jobs.data.frames=10"], "receive queue is full"),
])
def test_a_storm_that_pauses_nobody_is_invalid(run_pair, pfc, overrides, cause):
    result = run_pair(STORM_AND_DATA, "family=i40e", "hosts.h1.pfc=hardware", *overrides,
                      pfc=pfc, megabits=100, code=3).json
    assert result["nodes"]["h1"]["ports"]["p0"]["pfc_rx_frames"] == 0
    assert cause in unsent_storms(result)[0]
