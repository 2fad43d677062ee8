# SPDX-License-Identifier: BSD-3-Clause
"""weir ctl and the routes behind it, on live runs."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from ipaddress import ip_address, ip_network

import pytest
from conftest import PATIENCE_S, ROOT
from control_support import ENDLESS, Running, incast, openapi, switch, validate
from live_support import SMALL, sets, wait_until
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader
from shipped import INCAST, STAR, STORM

ROCE = "classes.roce"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def addresses(weir, *args):
    hosts = weir("check", STAR, *args, "--json", "-", code=0).json["hosts"]
    return {name: host | {"ip": host["ip"].split("/")[0]} for name, host in hosts.items()}


def test_openapi_describes_every_route_and_answer(weir, tmp_path):
    running = incast(weir, tmp_path, *sets("watch.qps.enabled=true", "watch.qps.limit=32"))
    routes = {(route["method"], route["path"]) for route in running.get("/v1")["routes"]}
    assert routes == {(method.upper(), path) for path, item in openapi()["paths"].items()
                      for method in item}
    bodies = {
        "/v1/captures/start": {"port": "h0", "file": "a.pcap", "limit_bytes": 1000},
        "/v1/captures/stop": {"port": "h0"},
        "/v1/counters/clear": {"only": "s0"},
        "/v1/link": {"port": "s0.p1", "up": True},
        "/v1/set": {"set": [f"{ROCE}.weight=2"]},
    }
    for method, path in sorted(routes - {("GET", "/v1/events")}):
        # Only weir serve takes these orders, and test_serve.py holds its answers to their schemas.
        is_order = path.startswith("/v1/jobs/")
        running.request(method, path, bodies.get(path), status=400 if is_order else 200)
        running.request("GET" if method == "POST" else "POST", path, status=405)
        if path.startswith("/v1"):
            selects = "parameters" in openapi()["paths"][path][method.lower()]
            running.request(method, f"{path}?only=s0", status=200 if selects else 400)
    assert "/v1/ports" in running.get("/v1/prots", status=404)["error"]

    # The manual and the help name the same views, and each of them works.
    views = re.findall(r"^  (\S+(?: \S+)*)  ", weir("ctl", "--help").stdout.split("Views:")[1],
                       re.MULTILINE)
    manual = (ROOT / "docs/reference/control.md").read_text()
    assert len(views) > 20 and [view for view in views if f"`{view}`" not in manual] == []
    for view in views:
        assert running.ctl("show", *view.split()).stdout.strip()


def test_views_show_an_incast(weir, tmp_path):
    running = incast(weir, tmp_path, *sets("watch.qps={ports=[\"s0.p0\"]; limit=32;}"))
    hosts = addresses(weir)

    [port] = running.table("int", "count", "s0.p0")
    assert (port["IFACE"], port["STATE"], port["DRP"]) == ("s0.p0", "up", "0")
    assert int(port["TX_OK"]) > 0 and 0 <= float(port["TX_UTIL"].rstrip("%")) < 1000
    [pauses] = running.table("pfc", "counters", "h8")
    assert [title for title, count in pauses.items() if count != "0"] == ["Port Rx", "PFC3"]
    [group] = running.table("priority-group", "watermark", "headroom", "s0.p8")
    assert group["PG"] == "3" and int(group["HeadroomWatermark/bytes"]) > 0
    assert [row["TxQ"] for row in running.table("queue", "counters", "s0.p0")] == ["0", "3", "6"]
    assert running.table("pfcwd", "config")[0]["DETECTION TIME"] == "200 ms"
    assert {(row["Port"], row["MacAddress"]) for row in running.table("mac")} == {
        (f"s0.p{i}", hosts[f"h{i}"]["mac"]) for i in range(9)}
    [neighbour] = running.table("arp", "h1")
    assert (neighbour["Address"], neighbour["MacAddress"]) == (hosts["h0"]["ip"],
                                                               hosts["h0"]["mac"])

    qps = running.ctl("show", "qps", "--json", "-").json
    [sender] = (qp for qp in qps["qps"] if qp["node"] == "h1")
    [receiver] = (qp for qp in qps["qps"] if qp["remote_ip"] == hosts["h1"]["ip"])
    assert (sender["state"], sender["remote_qpn"]) == ("sending", receiver["qpn"])
    assert (sender["ip"], receiver["qpn"]) in {(flow["src_ip"], flow["dst_qpn"])
                                               for flow in qps["flows"]}
    assert running.get("/v1/qps?only=s0.p1")["flows"] == []

    [buffer] = running.get("/v1/buffers")["buffers"]
    watermark = running.queue("s0.p0")["peak_queue_bytes"]
    s0 = running.stop()["nodes"]["s0"]
    assert 0 < buffer["used_shared_bytes"] <= s0["buffer"]["peak_shared_bytes"]
    assert buffer["shared_bytes"] == s0["buffer"]["shared_bytes"]
    assert 0 < watermark <= s0["ports"]["p0"]["priorities"]["3"]["peak_queue_bytes"]
    assert not running.path.exists()


def test_views_show_routes_and_neighbours(weir, tmp_path):
    fabric = 'fabric={topology="leaf-spine"; leaves=2; spines=2; hosts_per_leaf=2;}'
    running = incast(weir, tmp_path, *sets(fabric), pausing="h3")
    hosts = addresses(weir, *sets(fabric))
    leaf = running.port("h0")["peer"].split(".")[0]
    uplinks = [port for port in running.get(f"/v1/ports?only={leaf}")["ports"]
               if not port["peer"].startswith("h")]
    routes = running.get(f"/v1/routes?only={leaf}")["routes"]
    far = [route["prefix"] for route in routes if route["via"]
           and ip_address(hosts["h3"]["ip"]) in ip_network(route["prefix"])]
    assert len(far) == len(uplinks) == 2

    shut = f"{leaf}.{uplinks[0]['port']}"
    running.ctl("link", "down", shut)
    assert {(row["Iface"] == shut, row["Oper"]) for row in running.table("ip", "route", leaf)
            if row["Prefix"] == far[0]} == {(True, "down"), (False, "up")}
    assert (hosts["h0"]["ip"], hosts["h0"]["mac"]) in {
        (row["Address"], row["MacAddress"]) for row in running.table("arp", leaf)}
    assert running.ctl("show", "ipv6", "route").stdout == "There are none.\n"


def test_views_show_lldp_neighbours(weir, tmp_path):
    running = incast(weir, tmp_path,
                     *sets("defaults.lldp.enabled=true", "defaults.dcbx.enabled=true"))
    [port] = wait_until(lambda: [port for port in running.get("/v1/lldp?only=s0.p2")["ports"]
                                 if port["neighbours"]])
    assert port["neighbour_count"] == 1
    [row] = running.table("lldp", "table", "s0.p2")
    assert (row["LocalPort"], row["RemoteDevice"]) == ("s0.p2", "h2")
    assert {"Port": "s0.p2", "Feature": "pfc", "State": "agreed"} in running.table("dcbx", "s0")


def test_the_views_tell_what_is_switched_off(weir, tmp_path):
    running = incast(weir, tmp_path)
    running.ctl("link", "down", "s0.p2")
    [shut], [far] = (running.table("interfaces", "status", name) for name in ("s0.p2", "h2"))
    assert (shut["Oper"], shut["Admin"], far["Admin"]) == ("down", "down", "up")
    for enabled, status in (("true", "operational"), ("false", "disabled")):
        running.set(f"defaults.watchdog.enabled={enabled}")
        assert {row["STATUS"] for row in running.table("pfcwd", "stats", "s0.p3")} == {status}


def test_a_class_that_the_watchdog_leaves_out_shows_as_disabled(weir, tmp_path):
    running = incast(weir, tmp_path, "--set=classes.roce.watchdog=false")
    assert {row["STATUS"] for row in running.table("pfcwd", "stats", "s0.p3")} == {"disabled"}


def test_clearing_is_only_a_baseline(weir, tmp_path):
    running = incast(weir, tmp_path)
    wait_until(lambda: running.port("h1")["pfc_rx_frames"])
    running.ctl("link", "down", "h1")
    before = running.port("h1")["pfc_rx_frames"]
    running.ctl("clear", "counters", "h1")

    # No more pauses reach a port that is shut.
    cleared, other = running.port("h1"), running.port("h8")
    assert (cleared["link"], cleared["pfc_rx_frames"]) == ("down", 0) and cleared["cleared_s"] > 0
    assert running.queue("h1")["xoff_rx_frames"] == 0
    assert other["pfc_rx_frames"] > 0 and other["cleared_s"] == 0
    assert running.metrics()("weir_port_pfc_rx_frames_total", node="h1") == before > 0
    assert running.stop()["nodes"]["h1"]["ports"]["p0"]["pfc_rx_frames"] == before


def test_watermarks_clear_and_peaks_stay(weir, tmp_path):
    def marks(kind):
        [pool] = sw.table("buffer_pool", kind)
        [group] = sw.table("priority-group", kind, "headroom", "s0.p1")
        [queue] = (row for row in sw.table("queue", kind, "unicast", "s0.p0") if row["TxQ"] == "3")
        return [int(count) for count in (queue["Watermark/bytes"], group["SharedWatermark/bytes"],
                                         group["HeadroomWatermark/bytes"], pool["Watermark/bytes"])]

    def send(size):
        weir("gen", STAR, INCAST, *SMALL, *sets(f"jobs.incast.size={size}", "expect=[]"),
             "--slowdown", 100, "--link-socket", "link")
        wait_until(lambda: sw.get("/v1/buffers")["buffers"][0]["used_shared_bytes"] == 0)

    sw = switch(weir, tmp_path, "--slowdown", 100)
    send("1MB")
    peaks = marks("persistent-watermark")
    assert marks("watermark") == peaks and min(peaks) > 0
    sw.ctl("clear", "watermarks", "s0.p0")
    assert marks("watermark") == [0, *peaks[1:]]
    sw.ctl("clear", "watermarks")
    assert marks("watermark") == [0, 0, 0, 0]

    send("8KB")
    assert 0 < marks("watermark")[0] < peaks[0] and marks("persistent-watermark") == peaks
    assert sw.metrics()("weir_buffer_peak_shared_bytes") == peaks[3]
    s0 = sw.stop()["nodes"]["s0"]
    assert s0["ports"]["p0"]["priorities"]["3"]["peak_queue_bytes"] == peaks[0]
    assert s0["buffer"]["peak_shared_bytes"] == peaks[3]


def test_100_reloads_and_changes_lose_no_frame(weir, tmp_path):
    running = incast(weir, tmp_path)
    lab = tmp_path / "lab.cfg"
    original = lab.read_text()
    before = running.port("s0.p0")["tx_frames"]
    for i in range(100):
        lab.write_text(original.replace('"1/8"', f'"1/{2 ** (i % 7)}"')
                       .replace('"400KB"', f'"{10 + i}KB"'))
        running.post("/v1/reload")
        running.set(f"{ROCE}.limit={(20, 300, 60)[i % 3]}KB", f"{ROCE}.weight={1 + i}")
        # Each setting meets traffic.
        before = wait_until(lambda: (sent := running.port("s0.p0")["tx_frames"]) > before and sent)
    assert running.get("/v1/status")["changes"] == 200

    result = running.stop(code=3)
    totals = result["totals"]
    assert totals["drops"] == totals["retransmitted_frames"] == result["tester"]["drops"] == 0
    assert totals["pfc_tx_frames"] > 100 and totals["data_rx_frames"] > 100
    assert [shortfall["kind"] for shortfall in result["tester"]["shortfalls"]] == ["interrupted"]


def test_changes_act_on_the_traffic(weir, tmp_path):
    running = incast(weir, tmp_path, *sets(f"{ROCE}.ecn.kmin=100MB", f"{ROCE}.ecn.kmax=200MB"))
    assert running.port("s0.p0")["ecn_marked_frames"] == 0
    running.ctl("set", f"{ROCE}.ecn.kmin=1KB", f"{ROCE}.ecn.kmax=2KB")
    running.wait_for_more("s0.p0", "ecn_marked_frames")

    running.ctl("set", f"{ROCE}.limit=16KB")
    wait_until(lambda: running.queue("s0.p1")["ingress_bytes"] <= 16_384 + 4352)

    running.ctl("set", "switches.s0.ports.p2.impair.loss=100%")
    running.wait_for_more("s0.p2", "drops")
    [drops] = running.table("dropcounters", "counts")
    assert (drops["IFACE"], drops["REASON"]) == ("s0.p2", "impair_loss")

    running.set(f"{ROCE}.limit=17KB")
    assert len(running.get("/v1/lab")["set"]) == 4
    running.ctl("reload")
    lab = running.get("/v1/lab")
    assert lab["set"] == [] and lab["settings"]["classes"]["roce"]["ecn"]["kmin"] == "100MB"


def test_a_refused_change_changes_nothing(weir, tmp_path):
    running = incast(weir, tmp_path)
    lab = tmp_path / "lab.cfg"
    settings = running.get("/v1/lab")["settings"]
    good = f"{ROCE}.weight=9"
    for bad, cause in [(f"{ROCE}.ecn.kmn=1KB", "kmin"), (f"{ROCE}.ecn.kmin=9MB", "kmax"),
                       ("defaults.mtu=9000", "defaults.mtu cannot change"),
                       ("jobs.incast.size=1MB", "profile cannot change"), ("x", "PATH=VALUE")]:
        refusal = running.ctl("set", good, bad, code=2).stderr
        assert cause in refusal and "--set" not in refusal
    assert "only a switch" in running.ctl("clear", "watermarks", "h1", code=2).stderr

    edit(lab, '"400KB"', '"100KB"')
    edit(lab, "hosts = 9", "hosts = 10")
    assert "fabric.hosts cannot change" in running.ctl("reload", code=2).stderr
    lab.write_text("format = 1;\nfabric = {")
    assert "lab.cfg:2" in running.ctl("reload", code=2).stderr
    lab.unlink()
    assert "No such file" in running.ctl("reload", code=2).stderr
    os.mkfifo(lab)
    assert "not a regular file" in running.ctl("reload", code=2).stderr
    assert running.get("/v1/lab")["settings"] == settings

    # What was last loaded is what a change builds on, whatever has become of the file.
    running.set(good)
    assert running.metrics()("weir_refused_changes_total") == 9
    running.wait_for_more("s0.p0", "tx_frames")
    assert running.stop()["totals"]["drops"] == 0


def test_sighup_reloads_a_switch(weir, tmp_path):
    lab = tmp_path / "lab.cfg"
    shutil.copy(STAR, lab)
    process = weir.start("switch", lab, *SMALL, "--link-socket", "link", "--json", "-")
    process.wait_for("^forwarding")
    edit(lab, '"400KB"', '"123KB"')
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("^the lab was reloaded")
    edit(lab, "kmax", "kmux")
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("not reloaded: .*kmux")
    assert '"123KB"' in process.stop(code=0).stdout


def test_events_reach_a_file_and_a_follower(weir, tmp_path):
    running = switch(weir, tmp_path, "--events", "events.jsonl")
    running.ctl("link", "down", "s0.p4")
    follower = weir.start("ctl", "events", "--socket", running.path, stdout=subprocess.PIPE)
    lines = [follower.popen.stdout.readline()]
    running.ctl("link", "up", "s0.p4")
    lines.append(follower.popen.stdout.readline())
    running.set(f"{ROCE}.weight=2")
    running.ctl("set", "format=2", code=2)
    assert "link_down  s0.p4" in running.ctl("show", "events").stdout
    logged = running.stop(code=0)["log"]["entries"]
    with follower.popen.stdout as rest:
        lines += rest.readlines()
    follower.wait(code=0)

    assert b"".join(lines) == (tmp_path / "events.jsonl").read_bytes()
    events = [json.loads(line) for line in lines]
    for event in events:
        validate(event, {"$ref": "#/components/schemas/Event"})
        assert abs(event.pop("unix_time_s") - time.time()) < 600
    assert [event["kind"] for event in events] == ["link_set", "link_down", "link_set", "link_up",
                                                   "lab_changed", "change_refused"]
    assert events == logged


def test_a_follower_says_when_its_weir_was_killed(weir, tmp_path):
    running = switch(weir, tmp_path)
    running.ctl("link", "down", "s0.p4")
    follower = weir.start("ctl", "events", "--socket", running.path, stdout=subprocess.PIPE)
    with follower.popen.stdout as lines:
        assert json.loads(lines.readline())["kind"] == "link_set"
        running.process.stop(signum=signal.SIGKILL)
        assert "broke off" in follower.wait(code=2).stderr


def test_metrics_that_are_cut_off_are_an_error(weir, tmp_path):
    with socket.create_server(str(tmp_path / "ctl"), family=socket.AF_UNIX) as server:
        server.settimeout(PATIENCE_S)
        reader = weir.start("ctl", "metrics", "--socket", "ctl")
        with server.accept()[0] as link:
            link.recv(4096)
            link.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\na 1\nb 2")
    outcome = reader.wait(code=2)
    assert outcome.stdout == "a 1\n" and "ended before" in outcome.stderr


def test_a_simulation_writes_its_events(weir):
    outcome = weir("sim", STAR, STORM, "--events", "-", code=0)
    events = [json.loads(line) for line in outcome.stdout.splitlines()]
    assert [(event["kind"], event["port"], event["priority"]) for event in events] == [
        ("storm_detected", "p0", 3), ("storm_restored", "p0", 3)]
    assert "No space" in weir("sim", STAR, STORM, "--events", "/dev/full", code=2).stderr


def test_a_storm_shows_in_the_views_and_the_metrics(weir, tmp_path):
    # At this speed a pause outlasts any stall.
    running = Running(weir, tmp_path, "run", STAR, STORM, *SMALL, *sets(
        "defaults.speed=10M", "jobs.storm.duration=1000s", "defaults.watchdog.detect=10ms"))
    wait_until(lambda: running.queue("s0.p0")["stormed"])
    [row] = running.table("pfcwd", "stats", "s0.p0")
    assert (row["QUEUE"], row["STATUS"], row["STORM DETECTED"]) == ("s0.p0:3", "stormed", "1")
    metrics, queue = running.metrics(), {"node": "s0", "port": "p0", "priority": "3"}
    assert metrics("weir_priority_stormed") == metrics("weir_priority_stormed", **queue) == 1
    assert metrics("weir_priority_storms_detected_total", **queue) == 1
    assert metrics("weir_priority_paused_seconds_total", **queue) >= 0.01
    wait_until(lambda: running.metrics()("weir_events_total", kind="storm_detected") == 1)


def test_captures_start_and_stop(weir, tmp_path):
    running = incast(weir, tmp_path, "--capture", "h1=/dev/null")
    running.ctl("capture", "start", "s0.p0", "a.pcap", "1MB")
    running.ctl("capture", "start", "h0", "left.pcap", "100KB")
    for args, cause in [(("start", "s0.p0", "b.pcap"), "already captured"),
                        (("start", "s0.p1", "lab.cfg"), "File exists"),
                        (("start", "s0.p1", "none/b.pcap"), "No such file"),
                        (("start", "s0.p99", "b.pcap"), 'no port "p99"'),
                        (("stop", "s0.p1"), "not being captured"), (("stop", "h1"), "--capture")]:
        assert cause in running.ctl("capture", *args, code=2).stderr
    wait_until(lambda: running.get("/v1/captures?only=h0")["captures"][0]["missed_frames"])
    [tally] = running.ctl("capture", "stop", "s0.p0", "--json", "-").json["captures"]
    assert [row["Port"] for row in running.table("captures")] == ["h0.p0", "h1.p0"]
    assert running.stop(code=3)["totals"]["drops"] == 0

    assert (tmp_path / "lab.cfg").read_text() == STAR.read_text()
    assert (tmp_path / "a.pcap").stat().st_size == tally["file_bytes"]
    report = weir("analyze", "a.pcap", "--json", "-", code=0).json["capture"]
    assert report["frames"] == tally["frames"] > 0 and report["icrc_errors"] == 0
    assert 95_000 < (tmp_path / "left.pcap").stat().st_size <= 100_000
    with contextlib.closing(RawPcapReader(str(tmp_path / "left.pcap"))) as reader:
        assert all(BTH in Ether(frame) for frame, _ in reader)


def test_switch_and_gen_each_show_their_own(weir, tmp_path):
    sw = switch(weir, tmp_path, "--slowdown", 100)
    assert sw.port("s0.p0")["link"] == "down"
    gen = Running(weir, tmp_path, "gen", STAR, INCAST, *SMALL, *ENDLESS, "--slowdown", 100,
                  "--link-socket", "link", name="gen")
    sw.wait_for_more("s0.p0", "tx_frames")
    assert {(port["node"], port["link"]) for port in sw.get("/v1/ports")["ports"]} == {("s0", "up")}
    assert "does not run s0" in gen.ctl("show", "interfaces", "status", "s0", code=2).stderr
    wait_until(lambda: gen.metrics()("weir_job_delivered_bytes_total", name="incast"))
    assert gen.metrics().values("weir_priority_queue_bytes") == []
    assert gen.stop()["totals"]["drops"] == 0


@pytest.mark.parametrize("args, cause", [
    (["show", "status"], "WEIR_SOCKET"),
    (["show", "status", "--socket", "none"], "no weir listens at none"),
    (["shwo", "status"], 'did you mean "show"'),
    (["show", "pfc", "countres", "s0", "--socket", "none"], 'did you mean "show pfc counters"'),
    (["show", "queue", "--socket", "none"], '"show queue counters"'),
    (["show", "buf", "x", "--socket", "none"], '"show buffer configuration"'),
    (["capture", "st", "h0"], '"capture start" or "capture stop"'),
    (["show", "mac", "s0", "s1", "--socket", "none"], '"s1" follows'),
    (["link", "down"], "takes NODE.PORT"),
    (["capture", "start", "h0", "a.pcap", "4Mb", "--socket", "none"], "4Mb"),
])
def test_ctl_names_what_is_wrong(weir, monkeypatch, args, cause):
    monkeypatch.delenv("WEIR_SOCKET", raising=False)
    assert cause in weir("ctl", *args, code=2).stderr
