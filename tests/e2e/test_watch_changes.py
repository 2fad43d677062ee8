# SPDX-License-Identifier: BSD-3-Clause
"""Turning watchers and exact rules on and off while a lab runs. test_sflow.py has sFlow's."""

import os
import pathlib
import socket
import subprocess

import pytest
from control_support import ENDLESS, Running, incast, switch
from live_support import SMALL, port_of, sets, wait_until
from shipped import INCAST, STAR

ROCE = "3"


def entries(result, kind):
    return [entry for entry in result["log"]["entries"] if entry["kind"] == kind]


def rule(name, port, frame, action, more=""):
    return f'exact.{name}={{port="{port}"; frame="{frame}"; action="{action}"; {more}}}'


def events(running, kind):
    return running.metrics()("weir_events_total", kind=kind)


def tshark(path, *fields):
    text = subprocess.run(["tshark", "-r", path, "-T", "fields", *(f"-e{f}" for f in fields)],
                          capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in text.splitlines()]


def flows(running):
    """The frames of each flow that `watch.qps` lists, by port, source and QP."""
    return {(flow["port"], flow["src_ip"], flow["dst_qpn"]): flow["frames"]
            for flow in running.get("/v1/qps")["flows"]}


def test_qps_keep_their_counts_through_changes_and_see_no_false_gap(weir, tmp_path):
    running = incast(weir, tmp_path)
    running.ctl("set", 'watch.qps.ports="s0.p1"')
    wait_until(lambda: sum(flows(running).values()) > 1000)
    first = flows(running)
    running.set('watch.qps.ports=["s0.p1", "s0.p2"]')
    later = flows(running)
    assert all(later[flow] >= frames for flow, frames in first.items())

    running.ctl("reload")
    assert running.get("/v1/qps")["watched_ports"] == 0 and flows(running) == {}
    running.wait_for_more("s0.p1", "rx_frames")
    running.set('watch.qps.ports="s0.p1"')
    wait_until(lambda: len(flows(running)) == 2)
    running.set("watch.qps.enabled=false")
    crossed = running.port("s0.p1")
    running.wait_for_more("s0.p1", "rx_frames")

    result = running.stop()
    qps = port_of(result, "s0.p1")["qps"]
    listed = sum(flow["frames"] for flow in qps["flows"])
    assert (len(qps["flows"]), qps["aged_flows"]) == (2, 2)
    assert sum(first.values()) + listed <= qps["frames"] < (
        crossed["rx_frames"] + crossed["tx_frames"])
    assert (qps["psn_gaps"], qps["retransmitted_frames"], qps["icrc_errors"]) == (0, 0, 0)
    assert "qps" in port_of(result, "s0.p2") and "qps" not in port_of(result, "s0.p3")
    assert result["totals"]["drops"] == 0


def test_a_recorder_that_is_turned_off_saves_what_it_had_begun(weir, tmp_path):
    running = incast(weir, tmp_path)
    running.set('watch.recorder={ports="s0.p1"; triggers="nak"; folder="new"; snap=64;'
                ' after=50000; within="1h"; holdoff="1h"}', rule("lose", "s0.p1", 5, "drop"))
    wait_until(lambda: running.metrics()("weir_job_retransmitted_frames_total"))
    running.set("watch.recorder.enabled=false")
    wait_until(lambda: events(running, "capture_saved"))

    result = running.stop()
    [dropped], [saved] = entries(result, "exact"), entries(result, "capture_saved")
    assert port_of(result, "s0.p1")["recorder"] == {
        "triggers": 1, "missed_triggers": 0, "files": ["new/s0.p1-1.pcap"]}
    frames = tshark(tmp_path / saved["file"], "infiniband.bth.opcode", "infiniband.bth.psn",
                    "infiniband.aeth.syndrome")
    assert len(frames) == saved["frames"]
    assert frames[saved["trigger_frame"] - 1] == ["17", str(dropped["psn"]), "96"]
    data = [int(psn) for opcode, psn, _ in frames if opcode not in ("", "17", "129")]
    assert data[4] == dropped["psn"] and dropped["frame"] == 5


def test_depths_and_microbursts_count_only_while_they_are_on(weir, tmp_path):
    running = incast(weir, tmp_path)

    def sent():
        return running.queue("s0.p0")["tx_frames"]

    before = sent()
    running.set('watch.depths.ports="s0.p0"', 'watch.microbursts={ports="s0.p0"; threshold="8KB"}')
    on = sent()
    wait_until(lambda: sent() > on + 100)
    still_on = sent()
    running.ctl("reload")
    off = sent()
    wait_until(lambda: sent() > off + (off - before))
    assert running.metrics()("weir_priority_queue_depth_bytes_count", port="p0",
                             priority=ROCE) > off

    result = running.stop()
    port = port_of(result, "s0.p0")
    frames = sum(bucket["frames"] for bucket in port["priorities"][ROCE]["depths"])
    assert still_on - on <= frames <= off - before
    _, turned_off = (entry["time_s"] for entry in entries(result, "lab_changed"))
    bursts = entries(result, "microburst")
    assert port["microbursts"]["count"] == result["log"]["counts"]["microburst"] > 0
    # One that turning off cut short ends at that very time, so compare whole picoseconds.
    assert round((bursts[-1]["time_s"] + bursts[-1]["length_s"]) * 1e12) <= round(turned_off * 1e12)
    assert "microbursts" not in port_of(result, "s0.p1")


def test_a_new_rule_counts_from_its_start_and_leaves_the_others_alone(weir, tmp_path):
    running = incast(weir, tmp_path)
    running.ctl("set", rule("first", "s0.p1", "5-7", "mark"))
    wait_until(lambda: events(running, "exact") == 3)
    running.set(rule("second", "s0.p1", 1, "corrupt"),
                rule("ack", "s0.p1", 2, "drop", 'kind="ack"'))
    wait_until(lambda: events(running, "exact") == 5)
    running.set("exact.second.frame=2000")
    wait_until(lambda: events(running, "exact") == 6)

    result = running.stop()
    assert result["exact"] == {"fired_frames": {"first": 3, "second": 1, "ack": 1},
                               "never_fired": []}
    assert sorted((entry["detail"], entry["frame"]) for entry in entries(result, "exact")) == [
        ("ack", 2), ("first", 5), ("first", 6), ("first", 7), ("second", 1), ("second", 2000)]
    assert (result["totals"]["icrc_errors"], port_of(result, "s0.p1")["drops"]) == (2, 1)


def test_a_removed_rule_lets_go_of_the_frames_that_it_delays(weir, tmp_path):
    """h1 stands still once a window of its ACKs is held. The delay is 1,000 s of wall time."""
    running = incast(weir, tmp_path, *sets("transport.window=64"))
    running.set(rule("hold", "s0.p1", "1-1000", "delay", 'kind="ack"; delay="10s"'))

    def stands_still():
        before = running.port("s0.p1")["rx_frames"]
        enough = running.port("s0.p2")["rx_frames"] + 500
        wait_until(lambda: running.port("s0.p2")["rx_frames"] > enough)
        return running.port("s0.p1")["rx_frames"] == before

    wait_until(stands_still)
    running.ctl("set", "exact={}")
    running.wait_for_more("s0.p1", "rx_frames")
    result = running.stop()
    assert port_of(result, "s0.p1")["delayed_frames"] == len(entries(result, "exact")) > 0
    assert (result["totals"]["drops"], result["totals"]["retransmitted_frames"]) == (0, 0)
    assert "exact" not in result


def test_a_change_that_fails_turns_nothing_on(weir, tmp_path):
    running = incast(weir, tmp_path)
    refusal = running.ctl("set", 'watch.qps.ports="s0.p0"', rule("lose", "s0.p0", 1, "drop"),
                          "watch.depths.enabled=true",
                          'watch.recorder={ports="s0.p1"; folder="no/such"}', code=2)
    assert "cannot make the recorder's folder no/such" in refusal.stderr
    running.wait_for_more("s0.p0", "tx_frames")
    result = running.stop()
    assert result["totals"]["drops"] == 0 and "exact" not in result
    assert "qps" not in port_of(result, "s0.p0") and "recorder" not in port_of(result, "s0.p1")
    assert "depths" not in port_of(result, "s0.p0")["priorities"][ROCE]


def test_a_switch_and_its_generator_each_watch_their_own_ports(weir, tmp_path):
    forwarder = switch(weir, tmp_path, "--slowdown", 100)
    generator = Running(weir, tmp_path, "gen", STAR, INCAST, *SMALL, *ENDLESS, "--slowdown", 100,
                        "--link-socket", "link", name="gen")
    for running in (forwarder, generator):
        running.set('watch.qps.ports=["s0.p1", "h1"]', rule("there", "s0.p1", 3, "mark"),
                    rule("here", "h1", 3, "mark"))
        wait_until(lambda: len(flows(running)) == 2 and events(running, "exact"))
    hosts, switches = generator.stop(), forwarder.stop(0)
    assert hosts["exact"]["fired_frames"] == {"there": None, "here": 1}
    assert switches["exact"]["fired_frames"] == {"there": 1, "here": None}
    assert port_of(hosts, "h1.p0")["qps"]["frames"] > 0
    assert port_of(switches, "s0.p1")["qps"]["frames"] > 0
    assert switches["totals"]["drops"] == 0


def test_a_thousand_times_on_and_off_lose_no_frame_and_no_memory(weir, tmp_path):
    running = incast(weir, tmp_path)
    process = pathlib.Path(f"/proc/{running.process.popen.pid}")

    def growth(rounds, there, back):
        """How much more memory is resident after so many pairs of changes, for each pair."""
        before = int((process / "statm").read_text().split()[1])
        for _ in range(rounds):
            running.set(*there)
            running.set(*back)
        pages = int((process / "statm").read_text().split()[1]) - before
        return pages * os.sysconf("SC_PAGE_SIZE") / rounds

    def enable(value):
        return [f"watch.{name}.enabled={value}"
                for name in ("qps", "recorder", "sflow", "microbursts", "depths")]

    on = [*enable("true"), rule("mark", "s0.p1", "1-100", "mark")]
    off = [*enable("false"), "exact={}"]
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        udp_port = collector.getsockname()[1]
        running.set("watch.qps.limit=16", "watch.recorder={before=16; after=16}",
                    f'watch.sflow={{collector="127.0.0.1"; udp_port={udp_port}}}', *off)
        growth(200, on, off)
        grown_bytes = growth(800, on, off)
    assert f":{udp_port:04X} " not in (process / "net/udp").read_text()
    # The result's log keeps each change, and that is all that may grow. A sanitizer holds freed
    # memory back, and finds leaks by itself.
    assert grown_bytes < 16000 or "libasan" in (process / "maps").read_text()
    result = running.stop()
    assert (result["totals"]["drops"], result["totals"]["retransmitted_frames"]) == (0, 0)
    qps = port_of(result, "s0.p0")["qps"]
    assert qps["frames"] > 0 and qps["psn_gaps"] == 0


def test_the_ports_of_two_workers_change_together(weir, tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    running = incast(weir, tmp_path, "--lcores", f"{cpus[0]},{cpus[1]}")
    ports = [f"s0.p{n}" for n in range(1, 9)]
    for turn in range(1, 4):
        running.set("watch={qps={limit=32}; microbursts={}}",
                    *(rule(f"r{n}", port, 1, "mark") for n, port in enumerate(ports)))
        wait_until(lambda: events(running, "exact") == turn * len(ports))
        running.ctl("reload")
    result = running.stop()
    assert result["tester"]["workers"] == 2
    assert (result["totals"]["drops"], result["totals"]["retransmitted_frames"]) == (0, 0)
    for port in ports:
        qps = port_of(result, port)["qps"]
        assert qps["frames"] >= 3 and qps["psn_gaps"] == 0
