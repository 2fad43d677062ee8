# SPDX-License-Identifier: BSD-3-Clause
"""One port on two workers: hosts and switches with `nic.queues = 2`."""

import os
import signal

import pytest
from conftest import PASS_UNLESS_LATE
from jobs_support import profile_of
from nic_support import TRANSPARENT, looped, star, with_nics  # noqa: F401

CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="two workers need two CPUs")

SOFTWARE = ("software", TRANSPARENT)
UNDIVIDED = "spread only its driver's work over the workers, and not weir's own"
WRITES = 'w = { pattern = "incast"; from = "h1"; to = "h0"; qps = 8; size = "1MB"; };'


@pytest.fixture
def run_divided(run, with_nics):  # noqa: F811
    def run_jobs(lab, jobs, *overrides, options=(), code=PASS_UNLESS_LATE):
        return run(lab, profile_of(jobs), "transport.timeout=60s", "defaults.nic.queues=2",
                   *overrides, code=code,
                   options=("--lcores", ",".join(map(str, CPUS)), *options, *with_nics))

    return run_jobs


@pytest.fixture
def pair(tmp_path):
    return looped(tmp_path, TRANSPARENT, TRANSPARENT, pfc="software", megabits=100)


def host_port(result, name):
    return result["nodes"][name]["ports"]["p0"]


def assert_nothing_lost(outcome):
    assert UNDIVIDED not in outcome.stderr
    totals = outcome.json["totals"]
    assert totals["drops"] == totals["retransmitted_frames"] == 0
    job = outcome.json["jobs"]["w"]
    assert job["rx_frames"] == job["tx_frames"] and job["reordered_frames"] == 0


@pytest.mark.parametrize("job", [
    WRITES,
    WRITES.replace("qps", 'verb = "read"; qps'),
    'w = { pattern = "allreduce"; ranks = "all"; size = "500KB"; channels = 4; };',
    WRITES.replace("qps", 'transport = { connect = "cm"; }; qps'),
], ids=["writes", "reads", "allreduce", "cm"])
def test_a_host_on_two_workers_keeps_to_its_speed_and_counts_as_one(run_divided, pair, job):
    outcome = run_divided(pair, job)
    assert_nothing_lost(outcome)
    result = outcome.json
    assert result["jobs"]["w"]["delivered_bytes"] == 1_000_000
    for sender, receiver in ("h0", "h1"), ("h1", "h0"):
        sent, received = host_port(result, sender), host_port(result, receiver)
        assert sent["tx_frames"] == received["rx_frames"]
        assert sent["tx_bytes"] == received["rx_bytes"]
        assert sent["utilization"] <= 1.005
    line = next(port for port in result["series"]["ports"] if port["port"].startswith("h1"))
    assert sum(line["tx_bps"]) * result["series"]["interval_s"] / 8 == pytest.approx(
        host_port(result, "h1")["tx_bytes"], rel=0.1)


def test_a_stream_on_two_workers_is_one_flow_and_obeys_a_storm(run_divided, pair):
    jobs = """
      storm = { pattern = "pause-storm"; from = "h0"; duration = "1s"; };
      s = { pattern = "stream"; from = "h1"; to = "h0"; flows = 5; frame = 202; frames = 1001;
            start = "100ms"; };"""
    result = run_divided(pair, jobs, code=None).json
    job, port = result["jobs"]["s"], host_port(result, "h1")
    assert job["flows"] == 1 and job["data_tx_frames"] == job["data_rx_frames"] == 1001
    assert port["pfc_rx_frames"] == host_port(result, "h0")["pfc_tx_frames"] > 0
    assert 0 < job["paused_s"] <= 1.01 * port["paused_s"] <= result["elapsed_s"]
    assert job["completion_s"] > job["paused_s"] + 0.99 * 1001 * 226 * 8 / 100e6


def test_a_switch_port_on_two_workers_is_lossless(run_divided, tmp_path):
    jobs = 'w = { pattern = "incast"; from = "h1,h2"; to = "h0"; qps = 8; size = "1MB"; };'
    outcome = run_divided(star(tmp_path, 3, host=SOFTWARE), jobs, "classes.roce.limit=32KB",
                          "switches.s0.watchdog.enabled=false")
    assert_nothing_lost(outcome)
    result = outcome.json
    assert result["jobs"]["w"]["delivered_bytes"] == 2_000_000
    for i in range(3):
        host, port = host_port(result, f"h{i}"), result["nodes"]["s0"]["ports"][f"p{i}"]
        assert port["priorities"]["3"]["tx_frames"] <= host["rx_frames"] <= port["tx_frames"]
        assert port["rx_frames"] == host["tx_frames"]
    assert result["totals"]["pfc_tx_frames"] > 0


def test_hosts_on_two_workers_obey_and_make_pauses_through_their_nics(run_divided, tmp_path):
    jobs = """
      storm = { pattern = "pause-storm"; from = "h0"; duration = "1s"; };
      w = { pattern = "incast"; from = "h1"; to = "h0"; qps = 8; size = "4MB"; };"""
    outcome = run_divided(looped(tmp_path, "", ""), jobs, code=None)
    assert_nothing_lost(outcome)
    result = outcome.json
    assert result["jobs"]["w"]["delivered_bytes"] == 4_000_000
    assert result["jobs"]["w"]["completion_s"] > 0.9
    port = host_port(result, "h1")
    assert port["pfc_rx_frames"] == host_port(result, "h0")["pfc_tx_frames"]
    assert port["paused_s"] <= result["elapsed_s"]


@pytest.mark.parametrize("overrides, options, reason", [
    ([], ["--socket", "ctl"], "weir ctl may"),
    ([], ["--capture", "h0.p0=h0.pcap"], "it is captured"),
    (['hosts.h0.impair={ delay = "1us"; }'], [], "it has an impairment"),
    (["defaults.nic.queues=4"], [], "there are fewer workers"),
])
def test_two_workers_share_only_the_driver_if_one_must_see_every_frame(
        run_divided, pair, overrides, options, reason):
    outcome = run_divided(pair, WRITES, *overrides, options=options)
    assert f"the queues of h0.p0 {UNDIVIDED}, since {reason}" in outcome.stderr
    assert outcome.json["jobs"]["w"]["delivered_bytes"] == 1_000_000


def test_a_virtual_device_has_queues_for_two_workers(run):
    lab = """defaults = { speed = "10G"; resolve = false; nic = { queues = 2; }; };
      hosts = { h0 = { device = "net_null0,no-rx=1"; };
                h1 = { device = "net_null1,no-rx=1"; }; };"""
    jobs = 's = { pattern = "stream"; from = "h0"; to = "h1"; flows = 2; frames = 100; };'
    outcome = run(lab, profile_of(jobs), options=("--lcores", ",".join(map(str, CPUS))), code=None)
    assert UNDIVIDED not in outcome.stderr
    assert host_port(outcome.json, "h0")["tx_frames"] == 100


def test_weir_says_when_a_device_lacks_the_queues(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text("""format = 1; defaults = { nic = { queues = 2; }; };
      switches = { s0 = { ports = { a = { device = "net_pcap0,tx_pcap=out.pcap"; }; }; }; };""")
    switch = weir.start("switch", "lab.cfg")
    switch.wait_for("s0.a uses one queue, since its device does not have 2")
    switch.wait_for("^forwarding")
    switch.stop(0)


def test_a_headroom_that_is_too_small_never_passes_on_two_workers(run_divided, tmp_path):
    jobs = """
      storm = { pattern = "pause-storm"; from = "h0"; duration = "1s"; };
      s = { pattern = "stream"; from = "h1"; to = "h0"; flows = 8; frames = 26; frame = 1024;
            start = "100ms"; };"""
    result = run_divided(star(tmp_path, 2, host=SOFTWARE, megabits=10000), jobs,
                         "classes.roce.limit=16KiB", "classes.roce.headroom=8KiB",
                         "hosts.h1.obey_pfc=false", "switches.s0.watchdog.enabled=false",
                         code=None).json
    # Whether the last frames are dropped or kept depends on which worker is quicker.
    if result["nodes"]["s0"]["ports"]["p0"]["peak_queue_bytes"] >= 26 * 1024:
        assert any("would not have fitted in its headroom" in reason
                   for reason in result["reasons"])
        assert result["verdict"] == "invalid"
    elif result["totals"]["lossless_drops"] > 0:
        assert result["verdict"] != "pass"


def test_a_reload_cannot_impair_a_switch_port_on_two_workers(weir, tmp_path):
    lab = """format = 1; defaults = { nic = { queues = 2; }; %s };
      switches = { s0 = { ports = { a = { device = "net_null0,no-rx=1"; }; }; }; };"""
    (tmp_path / "lab.cfg").write_text(lab % "")
    switch = weir.start("switch", "lab.cfg", "--lcores", ",".join(map(str, CPUS)))
    switch.wait_for("^forwarding")
    (tmp_path / "lab.cfg").write_text(lab % 'impair = { loss = "1%"; };')
    switch.popen.send_signal(signal.SIGHUP)
    switch.wait_for("s0.a runs on several workers, which is not possible if it has an impairment")
    switch.stop(0)
