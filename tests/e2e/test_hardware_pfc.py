# SPDX-License-Identifier: BSD-3-Clause
"""Live runs on a test NIC that obeys pauses, keeps them from software, and will not send weir's."""

import os

import pytest
from conftest import PASS_UNLESS_LATE
from jobs_support import profile_of
from live_support import sets
from nic_support import TRANSPARENT, looped, star, with_nics  # noqa: F401
from scapy.utils import RawPcapReader

INCAST = 'incast = { pattern = "incast"; from = "h1,h2"; to = "h0"; size = "3MB"; };'
HARDWARE = ("hardware", "")


@pytest.fixture
def run_on_nics(run, with_nics):  # noqa: F811
    def run_jobs(lab, jobs, *overrides, options=(), code=PASS_UNLESS_LATE):
        return run(lab, profile_of(jobs), "transport.timeout=5s", *overrides,
                   options=(*options, *with_nics), code=code)

    return run_jobs


def ports_of(result):
    nodes = result["nodes"]
    return {name: node["ports"]["p0"] for name, node in nodes.items()} | nodes["s0"]["ports"]


def assert_lossless_with_pauses(result):
    ports = ports_of(result)
    assert result["totals"]["drops"] == result["totals"]["retransmitted_frames"] == 0
    assert result["jobs"]["incast"]["delivered_bytes"] == 6_000_000
    for host, port in ("h1", "p1"), ("h2", "p2"):
        heard, told = ports[host]["priorities"]["3"], ports[port]["priorities"]["3"]
        assert heard["xoff_rx_frames"] == told["xoff_tx_frames"] == ports[host]["pfc_rx_frames"] > 0
        assert heard["paused_s"] > 0


def test_an_incast_is_lossless_though_the_hosts_never_see_a_pause(run_on_nics, tmp_path):
    capture = tmp_path / "h1.pcap"
    result = run_on_nics(star(tmp_path, 3), INCAST, options=("--capture", f"h1.p0={capture}")).json
    assert_lossless_with_pauses(result)
    assert not any(frame[12:14] == b"\x88\x08" for frame, _ in RawPcapReader(str(capture)))


def test_the_same_nics_lose_frames_without_hardware_pfc(run_on_nics, tmp_path):
    jobs = ('s = { pattern = "stream"; from = "h1,h2"; to = "h0"; frame = 1502; frames = 5000; };')
    ports = ports_of(run_on_nics(star(tmp_path, 3, host=("software", "")), jobs, code=None).json)
    assert ports["p1"]["pfc_tx_frames"] > 0 == ports["h1"]["pfc_rx_frames"]
    assert sum(ports[name]["drop_reasons"]["headroom_full"] for name in ("p1", "p2")) > 0


def test_a_switch_has_its_nics_make_the_pauses(run_on_nics, tmp_path):
    """The hosts' NICs hand pauses up too, and an XON must not lift the pause of a full queue."""
    lab = star(tmp_path, 3, host=("hardware", TRANSPARENT), switch=HARDWARE)
    assert_lossless_with_pauses(run_on_nics(lab, INCAST).json)


def test_a_stopped_queue_holds_up_no_other_class_and_trips_the_watchdog(run_on_nics, tmp_path):
    jobs = """
      storm = { pattern = "pause-storm"; from = "h0"; duration = "900ms"; };
      held = { pattern = "stream"; from = "h1"; to = "h0"; frame = 202; frames = 1000; };
      free = { pattern = "stream"; from = "h1"; to = "h0"; class = "bulk"; rate = "1%";
               frame = 202; start = "100ms"; frames = 50; };"""
    lab = star(tmp_path, 2, switch=HARDWARE)
    result = run_on_nics(lab, jobs, "switches.s0.watchdog.action=alert",
                         "switches.s0.watchdog.detect=50ms", code=None).json
    stopped = ports_of(result)["p0"]["priorities"]
    assert result["totals"]["drops"] == 0
    assert stopped["3"]["storms_detected"] >= 1 and stopped["0"]["paused_s"] == 0
    free, held = (result["jobs"][name]["latency"] for name in ("free", "held"))
    assert free["p50_s"] < held["max_s"] / 4


@pytest.mark.parametrize("pfc", ["software", "hardware"])
def test_several_queues_on_several_workers_keep_each_flow_in_order(run_on_nics, tmp_path, pfc):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    jobs = 'w = { pattern = "incast"; from = "h1"; to = "h0"; qps = 8; size = "1MB"; };'
    result = run_on_nics(looped(tmp_path, "", "", pfc=pfc), jobs, "defaults.nic.queues=2",
                         options=("--lcores", cpus)).json
    assert result["totals"]["drops"] == result["totals"]["retransmitted_frames"] == 0
    assert result["jobs"]["w"]["delivered_bytes"] == 1_000_000


def test_a_capture_has_the_times_of_the_nic(run_on_nics, tmp_path):
    """The receiver leaves these frames in its NIC, for as long as its storm lasts."""
    jobs = """
      early = { pattern = "stream"; from = "h1"; to = "h0"; rate = "0.1%"; frame = 202;
                duration = "300ms"; };
      storm = { pattern = "pause-storm"; from = "h0"; start = "300ms"; duration = "300ms"; };
      late = { pattern = "stream"; from = "h1"; to = "h0"; start = "400ms"; frame = 302;
               frames = 1; };"""
    run_on_nics(looped(tmp_path, "timestamps=1", "", megabits=100), jobs,
                options=("--capture", "h0.p0=h0.pcap", "--capture", "h1.p0=h1.pcap"), code=None)
    received, sent = ([meta.sec + meta.usec / 1e9 for frame, meta in RawPcapReader(str(path))
                       if len(frame) == 302][0]
                      for path in (tmp_path / "h0.pcap", tmp_path / "h1.pcap"))
    assert received == pytest.approx(sent, abs=0.1)


@pytest.mark.parametrize("sides, override, message", [
    ({"host": ("hardware", "dcb=0")}, "defaults.mtu=1500", "net_testnic in this DPDK has none"),
    ({}, "hosts.h0.obey_pfc=false", "obey_pfc = false needs"),
    ({"switch": HARDWARE}, "switches.s0.watchdog.action=forward", 'action = "forward" needs'),
    ({}, "hosts.h0.device=net_null0", "net_null in this DPDK has none"),
])
def test_what_a_nic_cannot_do_is_refused(run_on_nics, tmp_path, sides, override, message):
    outcome = run_on_nics(star(tmp_path, 2, **sides), INCAST.replace(",h2", ""), override, code=2)
    assert message in outcome.stderr


def test_a_wire_cannot_pass_the_pauses_that_its_nics_keep(run_on_nics, tmp_path):
    outcome = run_on_nics(star(tmp_path, 2, switch=HARDWARE), INCAST.replace(",h2", ""),
                          "switches.s0.mode=wire", "switches.s0.pass.pfc=true", code=2)
    assert "pass.pfc needs" in outcome.stderr


def test_a_change_cannot_make_a_nic_ignore_pauses(weir, tmp_path, with_nics):  # noqa: F811
    switch = weir.start("switch", star(tmp_path, 2, switch=HARDWARE), "--socket", "ctl", *with_nics)
    switch.wait_for("^forwarding")
    for change, message in (("switches.s0.ports.p1.obey_pfc=false", "s0.p1 obeys pauses"),
                            ("switches.s0.watchdog.action=forward", 'action = "forward" needs')):
        assert message in weir("ctl", "--socket", "ctl", "set", change, code=2).stderr
    weir("ctl", "--socket", "ctl", "set", "switches.s0.watchdog.action=alert", code=0)
    switch.stop(0)


def test_hardware_pfc_means_nothing_on_a_ring(weir, tmp_path):
    (tmp_path / "profile.cfg").write_text(f"format = 1; jobs = {{ {INCAST} }};")
    lab = star(tmp_path, 3, switch=HARDWARE)
    names = [f"{where}{i}.device=none" for where in ("hosts.h", "switches.s0.ports.p")
             for i in range(3)]
    result = weir("run", lab, "profile.cfg", "--json", "-",
                  *sets(*names, "defaults.speed=1G", "transport.timeout=5s"),
                  code=PASS_UNLESS_LATE).json
    assert result["totals"]["drops"] == 0 < result["totals"]["pfc_rx_frames"]
