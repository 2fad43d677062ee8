# SPDX-License-Identifier: BSD-3-Clause
"""The generator in virtual time, against formulas."""

import subprocess
import sys
from contextlib import closing

import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from jobs_support import profile_of
from pytest import approx
from scapy.utils import RawPcapReader
from shipped import STAR

LINE_BPS, DELAY_S = 100e9, 1e-6
# FCS, preamble and gap; and with Ethernet, IPv4, UDP, BTH and ICRC.
GAP_BYTES, OVERHEAD_BYTES = 24, 82
ONE_TO_ONE = 'pattern = "incast"; from = "h1"; to = "h0";'
STREAM = 'pattern = "stream"; from = "h1"; to = "h0";'


def wire_s(wire_bytes):
    return 8 * wire_bytes / LINE_BPS


def ceiling_bps(pmtu, extra_bytes=0):
    return LINE_BPS * pmtu / (pmtu + OVERHEAD_BYTES + extra_bytes)


@pytest.mark.parametrize("verb", ["write", "send", "read"])
@pytest.mark.parametrize("pmtu", [256, 512, 1024, 2048, 4096])
def test_goodput_reaches_the_ceiling(sim, pmtu, verb):
    job = sim(STAR, profile_of(j=f'{ONE_TO_ONE} size = "32MiB"; verb = "{verb}";'),
              f"transport.pmtu={pmtu}").json
    assert 0.998 < job["jobs"]["j"]["goodput_bps"] / ceiling_bps(pmtu) < 1


def test_ipv6_and_a_tag_lower_the_ceiling(sim):
    result = sim(STAR, profile_of(j=f'{ONE_TO_ONE} size = "32MiB";'), "defaults.ip_version=6",
                 "defaults.vlan=7", "transport.pmtu=1024").json
    assert 0.998 < result["jobs"]["j"]["goodput_bps"] / ceiling_bps(1024, 24) < 1


@pytest.mark.parametrize("size", [8, 1000, 4096])
def test_unloaded_latency_is_two_links(sim, size):
    profile = profile_of(
        j=f'{ONE_TO_ONE} size = {size}; verb = "send"; iterations = 5; start = "1us";')
    job = sim(STAR, profile).json
    job = job["jobs"]["j"]
    there_s = 2 * (wire_s(size + OVERHEAD_BYTES) + DELAY_S)
    back_s = 2 * (wire_s(4 + OVERHEAD_BYTES) + DELAY_S)
    assert job["latency"]["min_s"] == job["latency"]["max_s"] == approx(there_s, abs=2e-12)
    assert job["message_time"]["max_s"] == approx(there_s + back_s, abs=4e-12)
    assert job["completion_s"] == approx(5 * (there_s + back_s), abs=20e-12)


@pytest.mark.parametrize("ranks", [2, 5, 9])
def test_a_ring_takes_its_steps_in_turn(sim, ranks):
    piece_bytes, steps = 1000 * 4096, 2 * (ranks - 1)
    profile = profile_of(
        j=f'pattern = "allreduce"; ranks = "h0-h{ranks - 1}"; iterations = 2; gap = "1ms";'
        f"size = {ranks * piece_bytes};")
    job = sim(STAR, profile).json["jobs"]["j"]
    step_s = wire_s(1001 * (4096 + OVERHEAD_BYTES)) + 2 * DELAY_S
    assert job["delivered_bytes"] == 2 * ranks * steps * piece_bytes
    assert job["busbw_bps"] == approx(8 * piece_bytes / step_s, rel=0.005)
    assert job["busbw_bps"] < ceiling_bps(4096)
    assert job["algbw_bps"] == approx(job["busbw_bps"] * ranks / steps)


@pytest.mark.parametrize("protocol, frame, rate, bps, header_bytes", [
    ("roce", 1022, "45%", 45e9, 58),
    ("roce", 66, "100%", 100e9, 58),
    ("udp", 60, "10G", 10e9, 42),
    ("udp", 4001, "700M", 700e6, 42),
])
def test_a_stream_keeps_its_rate(sim, protocol, frame, rate, bps, header_bytes):
    profile = profile_of(j=f'{STREAM} protocol = "{protocol}"; frame = {frame}; rate = "{rate}";'
                         'duration = "2ms";')
    job = sim(STAR, profile).json["jobs"]["j"]
    assert job["data_rx_frames"] == approx(2e-3 * bps / 8 / (frame + GAP_BYTES), abs=1)
    assert job["delivered_bytes"] == job["data_rx_frames"] * (frame - header_bytes)
    assert job["offered_bps"] == approx(bps)
    assert job["lost_frames"] == job["reordered_frames"] == 0


def test_a_stream_ends_after_its_frames(sim):
    profile = profile_of(j=f'{STREAM} frame = 1226; rate = "1G"; frames = 100; duration = "1s";')
    job = sim(STAR, profile).json["jobs"]["j"]
    assert job["data_rx_frames"] == 100
    assert job["completion_s"] == approx(100 * 10e-6)
    assert job["sent_bps"] == approx(1e9)


def test_microbursts_have_their_period_and_length(sim, tmp_path):
    profile = profile_of(
        j='pattern = "microburst"; from = "h1"; to = "h0"; length = "20us"; period = "150us";'
        'start = "1us";')
    sim(STAR, profile, options=["--capture", "h1.p0=h1.pcap"])
    bursts = []
    with closing(RawPcapReader(str(tmp_path / "h1.pcap"))) as reader:
        for frame, meta in reader:
            time_s = meta.sec + meta.usec / 1e9
            if len(frame) <= 62:
                continue
            if not bursts or time_s > bursts[-1][1] + 1e-6:
                bursts.append([time_s, None])
            bursts[-1][1] = time_s + wire_s(len(frame) + GAP_BYTES)
    assert [start - bursts[0][0] for start, _ in bursts] == approx(
        [i * 150e-6 for i in range(10)], abs=2e-9)
    assert [end - start for start, end in bursts] == approx([20e-6] * 10, rel=0.002)


def test_pfc_shares_an_incast_evenly(sim):
    profile = profile_of(j='pattern = "incast"; from = "h1-h8"; to = "h0"; size = "16MB";')
    result = sim(STAR, profile).json
    job = result["jobs"]["j"]
    assert result["totals"]["drops"] == job["retransmitted_frames"] == 0
    assert job["fairness"] > 0.999
    assert job["slowest_flow_bps"] == approx(ceiling_bps(4096) / 8, rel=0.002)
    assert 0.6 < job["paused_s"] / job["completion_s"] < 7 / 8


def test_hosts_that_ignore_pfc_lose_frames_and_send_them_again(sim):
    result = sim(STAR, profile_of(j='pattern = "incast"; from = "h1-h8"; to = "h0"; size = "4MB";'),
                 "defaults.obey_pfc=false", "transport.timeout=1ms", "transport.retries=100",
                 code=1).json
    job = result["jobs"]["j"]
    assert result["totals"]["pfc_rx_frames"] > 0 and job["paused_s"] == 0
    assert result["totals"]["lossless_drops"] == job["lost_frames"] > 0
    assert job["retransmitted_frames"] >= job["lost_frames"]
    assert job["delivered_bytes"] == 32_000_000


def test_a_storm_pauses_for_its_duration_and_one_pause_more(sim):
    pause_s = 1000 * 512 / LINE_BPS
    profile = profile_of(
        storm='pattern = "pause-storm"; from = "h0"; duration = "1ms"; quanta = 1000;',
        j=f'{ONE_TO_ONE} size = 8; start = "10us";')
    result = sim(STAR, profile).json
    assert result["jobs"]["storm"]["storm_frames"] == approx(1e-3 / (pause_s / 4), abs=1)
    paused_s = result["nodes"]["s0"]["ports"]["p0"]["paused_s"]
    assert 1e-3 + 0.75 * pause_s <= paused_s <= 1e-3 + pause_s
    assert result["jobs"]["j"]["completion_s"] == approx(1e-3, rel=0.01)


def test_a_stream_is_paused_only_while_it_lasts(sim):
    profile = profile_of(storm='pattern = "pause-storm"; from = "h0"; duration = "5ms";',
                         j=f'{STREAM} duration = "1ms";')
    job = sim(STAR, profile).json["jobs"]["j"]
    assert 0.5e-3 < job["paused_s"] < 1e-3


def test_jobs_share_only_the_links_that_they_have_in_common(sim):
    size = 'size = "16MB";'
    profile = profile_of(
        a=f"{ONE_TO_ONE} {size}",
        b=f'pattern = "incast"; from = "h1"; to = "h2"; {size}',
        apart=f'pattern = "incast"; from = "h3"; to = "h4"; {size} start = "300us";')
    jobs = sim(STAR, profile).json["jobs"]
    assert [job["delivered_bytes"] for job in jobs.values()] == [16_000_000] * 3
    assert [job["goodput_bps"] / ceiling_bps(4096) for job in jobs.values()] == approx(
        [0.5, 0.5, 1], rel=0.005)


def test_a_job_that_the_duration_cuts_short_fails(sim):
    profile = profile_of(long=f'{ONE_TO_ONE} size = "1GB";',
                         short='pattern = "incast"; from = "h2"; to = "h3"; size = "1MB";')
    result = sim(STAR, profile, options=["--duration", "1ms"], code=1).json
    job = result["jobs"]["long"]
    assert result["verdict"] == "fail" and result["jobs"]["short"]["finished"]
    assert not job["finished"] and job["completion_s"] is None
    assert job["delivered_bytes"] == approx(ceiling_bps(4096) / 8 * 1e-3, rel=0.01)
    assert result["totals"]["drops"] == 0


@pytest.mark.parametrize("profile", sorted(ROOT.glob("traffic-profiles/*.cfg")),
                         ids=lambda path: path.stem)
def test_each_shipped_profile_passes_on_the_star(weir, profile):
    """Or on the lab of its own name, if there is one."""
    own_lab = ROOT / "config" / profile.name
    result = weir("sim", own_lab if own_lab.exists() else STAR, profile, "--json", "-", code=0)
    assert all(job["finished"] for job in result.json["jobs"].values())


def dcqcn_incast(*args):
    """The rows that the script prints."""
    table = subprocess.run([sys.executable, ROOT / "scripts/dcqcn-incast.py", "--weir", BINARY,
                            "--warm-up", "100", "--duration", "200", *args],
                           check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_S).stdout
    names, *rows = (line.split() for line in table.splitlines())
    return [{name: float(cell) for name, cell in zip(names, row)} for row in rows]


def test_dcqcn_settles_where_its_fluid_model_does():
    few, many = dcqcn_incast("3", "20")
    for row in few, many:
        assert row["pauses"] == row["drops"] == 0
        assert row["fairness"] > 0.97
    assert few["wire_Gb/s"] > 39 and few["p95_KB"] < 100
    assert few["marked_%"] == approx(few["fluid_%"], rel=0.25)
    # This needs more marks than Pmax gives, so the queue has to reach Kmax, and no further.
    assert many["fluid_%"] > 1
    assert many["wire_Gb/s"] > 38 and 200 < many["p95_KB"] < 250
