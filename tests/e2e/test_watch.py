# SPDX-License-Identifier: BSD-3-Clause
"""A lab's `watch`: QP statistics, the recorder, microbursts and depths."""

import contextlib
import os
import resource
import signal
import socket
import subprocess

import pytest
from control_support import incast
from jobs_support import profile_of
from live_support import port_of, sets, wait_until
from scapy.utils import RawPcapReader
from shipped import INCAST, STAR, STORM

SMALL_INCAST = ("jobs.incast.size=1MB", "jobs.incast.from=h1-h3", "expect=[]")
LOSSY = (*SMALL_INCAST, "switches.s0.ports.p1.impair.loss=0.02", 'transport={timeout="1ms"}')
SMALL_LIVE = ("defaults.buffer.size=4MiB", "tester.ring_slots=64", "tester.memory=16MiB")
# Of 1,024 bytes at 100G, with FCS, preamble and gap.
FRAME_S = (1024 + 24) * 8 / 100e9


def entries(result, kind):
    return [entry for entry in result["log"]["entries"] if entry["kind"] == kind]


def frames_of(path):
    """(nanoseconds, length on the wire, bytes)"""
    with contextlib.closing(RawPcapReader(str(path))) as reader:
        assert reader.nano
        return [(meta.sec * 10**9 + meta.usec, meta.wirelen, data) for data, meta in reader]


def stream(name, senders, frames, more=""):
    return (f'{name} = {{ pattern = "stream"; protocol = "udp"; from = "{senders}"; to = "h0"; '
            f"frame = 1024; frames = {frames}; {more} }};")


def assert_as_analyzed(weir, qps, capture):
    report = weir("analyze", capture, "--json", "-").json
    assert len(qps["flows"]) == len(report["flows"]) > 0
    offset_s = qps["flows"][0]["start_s"] - report["flows"][0]["start_s"]
    for ours, theirs in zip(qps["flows"], report["flows"]):
        assert ours == theirs | {"start_s": pytest.approx(theirs["start_s"] + offset_s, abs=1e-10)}
    totals = {key: value for key, value in qps.items() if key != "flows"}
    assert totals == {key: report["capture"][key] for key in totals} | {
        "frames": report["capture"]["roce_frames"]}


@pytest.mark.parametrize("more", [
    (), ("jobs.incast.verb=read",), ("defaults.ip_version=6", "defaults.vlan=7")])
def test_qps_are_what_analyze_finds_in_a_capture(weir, sim, more):
    outcome = sim(STAR, INCAST, *LOSSY, *more, "switches.s0.ports.p2.impair.corrupt=0.01",
                  "switches.s0.ports.p0.impair.corrupt=0.01", "transport.congestion=dcqcn",
                  "switches.s0.ports.p3.impair.mark=0.1", 'watch.qps.ports=["s0.p0", "h1"]',
                  options=("--capture", "s0.p0=p0.pcap", "--capture", "h1=h1.pcap"), code=None)
    sender = port_of(outcome.json, "h1.p0")["qps"]
    assert_as_analyzed(weir, sender, "h1.pcap")
    assert sender["retransmitted_frames"] + sender["icrc_errors"] > 0
    assert "qps" not in port_of(outcome.json, "s0.p1")
    assert "NAK in/out" in outcome.stdout or "resent" in outcome.stdout


def test_qps_show_where_frames_are_lost(weir, sim):
    result = sim(STAR, INCAST, *LOSSY, "switches.s0.ports.p2.impair.corrupt=0.01",
                 'watch.qps.ports=["s0.p0", "h1"]', 'expect=["nodes.s0.ports.p0.qps.naks > 0"]',
                 options=("--capture", "s0.p0=p0.pcap"), code=None).json
    after, before = port_of(result, "s0.p0")["qps"], port_of(result, "h1.p0")["qps"]
    assert_as_analyzed(weir, after, "p0.pcap")
    assert result["expectations"][0]["verdict"] == "pass"
    assert after["psn_gaps"] > 0 == before["psn_gaps"]
    assert after["icrc_errors"] == result["totals"]["icrc_errors"] > 0
    assert after["unique_payload_bytes"] == 3_000_000


def sums(qps):
    return {key: value for key, value in qps.items() if key not in ("flows", "aged_flows")}


def test_a_table_that_is_too_small_gives_the_same_sums(sim):
    def watch(limit):
        return sim(STAR, INCAST, *SMALL_INCAST, f"watch.qps={{limit={limit}; verify_icrc=false}}")

    outcome = watch(2)
    qps = port_of(outcome.json, "s0.p0")["qps"]
    whole = port_of(watch(1024).json, "s0.p0")["qps"]
    assert sums(qps) == sums(whole)
    assert len(qps["flows"]) <= 2 < qps["aged_flows"] and whole["aged_flows"] == 0
    assert qps["icrc_errors"] is None and qps["flows"][0]["icrc_errors"] is None
    assert "aged out" in outcome.stdout


def test_gaps_are_found_among_thousands_of_flows(sim, tmp_path):
    (tmp_path / "sizes.cdf").write_text("8000 0\n40000 1\n")
    job = ('web = { pattern = "background"; ranks = "h0-h2"; cdf = "sizes.cdf"; '
           'load = "20%"; duration = "15ms"; };')
    # The errors begin only when the first flows have filled the table.
    settings = ('events.optic={kind="bit-errors"; link="h1"; at="8ms"; bit_error_rate=1e-6}',
                "transport.timeout=200us", "watch.qps.ports=s0.p0",
                'expect=["nodes.s0.ports.p0.qps.psn_gaps == 0"]')
    qps = port_of(sim(STAR, profile_of(job), *settings, code=1).json, "s0.p0")["qps"]
    whole = port_of(sim(STAR, profile_of(job), *settings, "watch.qps.limit=65536",
                        code=1).json, "s0.p0")["qps"]
    assert whole["aged_flows"] == 0 and whole["flows"][1024]["start_s"] < 8e-3
    assert sums(qps) == sums(whole) and qps["psn_gaps"] > 0 == qps["untracked_frames"]
    assert sum(flow["psn_gaps"] for flow in qps["flows"]) == qps["psn_gaps"]


def test_gaps_that_may_have_been_missed_pass_no_upper_bound(sim):
    job = 'j = { pattern = "incast"; from = "h1-h8"; to = "h0"; size = "1MB"; qps = 32; };'
    result = sim(STAR, profile_of(job), "watch.qps={ports=\"s0.p0\"; limit=1}",
                 'expect=["nodes.s0.ports.p0.qps.psn_gaps == 0",'
                 '"nodes.s0.ports.p0.qps.naks == 0"]', code=3).json
    assert [each["verdict"] for each in result["expectations"]] == ["invalid", "pass"]
    assert "raise watch.qps.limit" in result["reasons"][0]


def test_clearing_the_flows_keeps_their_sums(weir, tmp_path):
    running = incast(weir, tmp_path, *sets("watch.qps.ports=s0.p0"))
    running.ctl("clear", "qps")
    running.wait_for_more("s0.p0", "tx_frames")
    result = running.stop(3)
    qps = port_of(result, "s0.p0")["qps"]
    assert qps["aged_flows"] > 0 == qps["untracked_frames"] == qps["psn_gaps"]
    assert qps["unique_payload_bytes"] == result["jobs"]["incast"]["delivered_bytes"]


def test_qps_pair_up_across_workers(weir):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    result = weir("run", STAR, INCAST, "--lcores", f"{cpus[0]},{cpus[1]}", "--slowdown", 200,
                  *sets(*SMALL_LIVE, "jobs.incast.size=200KB", 'transport={timeout="1h"}',
                        "watch.qps.limit=16", "watch.microbursts.threshold=16KB"),
                  "--capture", "s0.p0=p0.pcap", "--json", "-", code=0).json
    assert result["tester"]["workers"] == 2
    assert_as_analyzed(weir, port_of(result, "s0.p0")["qps"], "p0.pcap")
    flows = [flow for n in range(9) for flow in port_of(result, f"s0.p{n}")["qps"]["flows"]]
    assert [flow["paired_by"] for flow in flows] == ["psn"] * 32
    # Frames that are flooded at the start may queue too, at priority 0.
    assert all(0 < entry["length_s"] <= result["elapsed_s"] and entry["port"] == "p0"
               for entry in entries(result, "microburst") if entry["priority"] == 3)


def without_watch(value):
    ours = ("qps", "recorder", "sflow", "microbursts", "depths", "log", "lab", "wall_s")
    if not isinstance(value, dict):
        return value
    return {key: without_watch(child) for key, child in value.items() if key not in ours}


def test_watching_changes_nothing_in_a_fabric_with_many_ties(weir):
    def simulate(*overrides):
        return weir("sim", "rail", "moe", *sets("jobs.dispatch.iterations=1", *overrides),
                    "--json", "-", code=0).json

    plain = simulate()
    assert plain["totals"]["ecn_marked_frames"] > 0 < plain["totals"]["pfc_tx_frames"]
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        for name, keys in (
                ("qps", "verify_icrc=false"), ("recorder", ""),
                ("sflow", f'collector="127.0.0.1"; udp_port={collector.getsockname()[1]}')):
            assert without_watch(simulate(f"watch.{name}={{{keys}}}")) == without_watch(plain), name


def test_watching_changes_nothing_in_a_simulation(sim):
    plain = sim(STAR, INCAST, *LOSSY).json
    watched = sim(STAR, INCAST, *LOSSY,
                  "watch={qps={}; recorder={}; microbursts={}; depths={}}").json
    assert {"microburst", "capture_saved"} <= {entry["kind"] for entry in watched["log"]["entries"]}
    assert without_watch(watched) == without_watch(plain)


@pytest.mark.parametrize("snap", [60, 130, 4152, 9000])
def test_a_recording_is_the_slice_of_a_capture_around_a_nak(sim, tmp_path, snap):
    outcome = sim(STAR, INCAST, *LOSSY,
                  "watch.recorder={ports=\"s0.p0\"; triggers=\"nak\"; before=20; "
                  f'after=7; snap={snap}; folder="kept"}}', options=("--capture", "s0.p0=all.pcap"))
    entry, = entries(outcome.json, "capture_saved")
    whole = frames_of(tmp_path / "all.pcap")
    naks = [n for n, (_, _, data) in enumerate(whole) if data[42] == 17 and data[54] == 0x60]
    assert naks[0] > 20
    assert frames_of(tmp_path / entry["file"]) == [
        (time, length, data[:snap]) for time, length, data in whole[naks[0] - 19:naks[0] + 8]]
    assert entry == {"kind": "capture_saved", "node": "s0", "port": "p0", "detail": "nak",
                     "time_s": pytest.approx(whole[naks[0]][0] / 1e9, abs=1e-9), "frames": 27,
                     "trigger_frame": 20, "file": "kept/s0.p0-1.pcap"}
    assert port_of(outcome.json, "s0.p0")["recorder"] == {
        "triggers": len(naks), "missed_triggers": 0, "files": [entry["file"]]}
    assert os.listdir(tmp_path / "kept") == ["s0.p0-1.pcap"] and entry["file"] in outcome.stdout


def test_tshark_reads_the_recording_of_a_storm(sim, tmp_path):
    result = sim(STAR, STORM, 'watch.recorder={triggers="storm"; before=10; within="1ms"}').json
    entry, = entries(result, "capture_saved")
    storm, = entries(result, "storm_detected")
    rows = subprocess.run(
        ["tshark", "-r", tmp_path / entry["file"], "-T", "fields", "-e", "frame.time_epoch", "-e",
         "macc.cbfc.pause_time.c3"], capture_output=True, text=True, check=True).stdout.splitlines()
    times = [float(row.split()[0]) for row in rows]
    assert (entry["port"], entry["detail"], entry["frames"]) == ("p0", "storm", len(rows))
    assert all(row.endswith("\t65535") for row in rows)
    assert times[9] <= storm["time_s"] <= times[10]
    assert times[-1] - times[10] == pytest.approx(1e-3, abs=times[1] - times[0])


def test_drops_trigger_until_the_files_are_used_up(sim, tmp_path):
    (tmp_path / "s0.p0-2.pcap").write_text("an earlier run's")
    result = sim(STAR, profile_of(stream("j", "h1-h2", 40000, 'class = "bulk";')),
                 "classes.bulk.limit=64KB",
                 'watch.recorder={triggers="drop"; holdoff="1ms"; files=2}').json
    recorder = port_of(result, "s0.p0")["recorder"]
    first, second = entries(result, "capture_saved")
    assert recorder["files"] == ["./s0.p0-1.pcap", "./s0.p0-3.pcap"]
    assert (tmp_path / "s0.p0-2.pcap").read_text() == "an earlier run's"
    assert first["detail"] == "queue_limit" and second["frames"] == 1024 + 256
    assert second["time_s"] - first["time_s"] == pytest.approx(1e-3, abs=3 * FRAME_S)
    assert recorder["triggers"] == result["totals"]["drops"]
    assert recorder["missed_triggers"] == int(40000 * FRAME_S / 1e-3) + 1 - 2


def test_a_recording_that_does_not_fit_leaves_no_file(weir, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    outcome = weir("sim", STAR, INCAST, "--quiet", *sets(
        *LOSSY, 'watch.recorder={ports="s0.p0"; snap=9000; folder="kept"}'),
        preexec_fn=limit_files, code=2)
    assert "File too large" in outcome.stderr
    assert os.listdir(tmp_path / "kept") == []


def test_a_live_recording_is_saved_while_traffic_runs(weir, tmp_path):
    process = weir.start("run", STAR, INCAST, "--slowdown", 100, "--json", "-", *sets(
        *SMALL_LIVE, *LOSSY, "jobs.incast.size=100GB", "transport.retries=1000000",
        'watch.recorder={ports="s0.p1"; triggers="drop"; after=5; within="1h"; files=1}'))
    wait_until((tmp_path / "s0.p1-1.pcap").exists)
    frames = frames_of(tmp_path / "s0.p1-1.pcap")
    entry, = entries(process.stop().json, "capture_saved")
    assert entry["detail"] == "impair_loss"
    assert len(frames) == entry["frames"] == entry["trigger_frame"] + 5
    assert frames[0][0] / 1e9 == pytest.approx((tmp_path / entry["file"]).stat().st_mtime, abs=300)


@pytest.mark.parametrize("senders, threshold, clear", [(4, 300, 100), (2, 50, 0), (8, 3000, 2999)])
def test_a_microburst_is_as_the_formula_says(sim, tmp_path, senders, threshold, clear):
    """In each frame time the senders add a frame each, and one leaves."""
    frames = 500
    outcome = sim(STAR, profile_of(stream("j", f"h1-h{senders}", frames)),
                  "watch.depths.ports=s0.p0",
                  f"watch.microbursts={{threshold={threshold * 1024}; clear={clear * 1024}}}",
                  options=("--capture", "s0.p0=p0.pcap"))
    first_s = next(time for time, length, _ in frames_of(tmp_path / "p0.pcap")
                   if length == 1024) / 1e9
    entry, = entries(outcome.json, "microburst")
    start_s = first_s + threshold / (senders - 1) * FRAME_S
    end_s = first_s + (senders * frames - clear - 1) * FRAME_S
    assert entry["time_s"] == pytest.approx(start_s, abs=2 * FRAME_S)
    assert entry["time_s"] + entry["length_s"] == pytest.approx(end_s, abs=1e-9)
    assert entry["peak_queue_bytes"] == pytest.approx((senders - 1) * frames * 1024, abs=1024)
    assert sorted(entry["ports"]) == [f"p{n + 1}" for n in range(senders)]
    assert (entry["port"], entry["priority"], entry["drops"]) == ("p0", 3, 0)
    egress = port_of(outcome.json, "s0.p0")
    assert entry["peak_queue_bytes"] == egress["priorities"]["3"]["peak_queue_bytes"]
    assert egress["microbursts"] == {
        "count": 1, "total_s": entry["length_s"], "longest_s": entry["length_s"]}
    assert "microburst at" in outcome.stdout

    # The queue passes each depth once on its way down, and senders - 1 times faster going up.
    below = 0
    for bucket in egress["priorities"]["3"]["depths"]:
        below += bucket["frames"]
        expected = bucket["max_bytes"] / 1024 * senders / (senders - 1)
        assert below == pytest.approx(min(expected, senders * frames), abs=3)
    assert below == senders * frames


def test_the_ports_that_added_most_come_first(sim):
    jobs = "".join(stream(f"j{n}", f"h{n}", 100 + 10 * n) for n in range(1, 12))
    late = stream("late", "h1-h2", 200, 'start = "1ms";')
    result = sim(STAR, profile_of(jobs + late), "fabric.hosts=12",
                 "watch.microbursts.threshold=64KiB").json
    first, second = entries(result, "microburst")
    assert first["ports"] == [f"p{n}" for n in range(11, 3, -1)]
    assert (first["ingress_ports"], second["ingress_ports"]) == (11, 2)
    assert sorted(second["ports"]) == ["p1", "p2"]


def test_the_watchdog_ends_a_microburst_with_its_drops(sim):
    result = sim(STAR, STORM, "watch.microbursts.ports=s0.p0").json
    entry, = entries(result, "microburst")
    storm, = entries(result, "storm_detected")
    assert entry["time_s"] + entry["length_s"] == pytest.approx(storm["time_s"])
    assert entry["drops"] == entry["peak_queue_bytes"] // 1024


@pytest.mark.parametrize("override, cause", [
    ("watch.qp.enabled=true", '"qps"'),
    ("watch.qps.ports=s0.p9", 'there is no port "p9"'),
    ("watch.qps.ports=[]", "there is no port to watch"),
    ("watch.microbursts.ports=h0", "only a switch has queues"),
    ("watch.microbursts.clear=1MB", "less than the threshold"),
    ("watch.recorder.triggers=loss", '"drop", "nak" or "storm"'),
    ("watch.recorder={before=1000000; snap=9000}", "raise tester.memory"),
    ("watch.recorder.folder=no/such", "cannot make the recorder's folder no/such"),
    ("watch.recorder.folder=/dev/null", "cannot write in the recorder's folder"),
    ("watch.sflow.sample=10", '"collector" is missing'),
    ("watch.sflow.collector=127.0.0.1:6343", "without a port"),
])
def test_bad_settings_are_refused(sim, override, cause):
    assert cause in sim(STAR, INCAST, override, code=2).stderr
