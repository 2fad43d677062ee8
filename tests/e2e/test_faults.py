# SPDX-License-Identifier: BSD-3-Clause
"""What goes wrong around weir: disks, streams, interfaces, the other process, and the soak."""

import json
import os
import resource
import signal
import struct
import subprocess

import control_support as control
import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from control_support import ENDLESS, INCAST, SMALL, STAR, Running
from live_support import sets, shortfalls, wait_until
from namespaces import Tap, veth
from test_wire import SMALL as SMALL_WIRE
from test_wire import WIRE, assert_carried, bump, lossy, namespace  # noqa: F401

SIM = ("sim", STAR, INCAST, "--quiet", *sets("jobs.incast.size=100KB"))
MICROBURSTS = ("sim", STAR, ROOT / "traffic-profiles/microburst.cfg", "--quiet",
               *sets("watch.microbursts.threshold=10KB"))


def files_of_at_most(size):
    """As keywords for `weir`. It is a disk that fills up, and needs no privilege."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def count_whole_frames(path):
    data, at, frames = path.read_bytes(), 24, 0
    while at < len(data):
        at += 16 + struct.unpack_from("I", data, at + 8)[0]
        frames += 1
    assert at == len(data)
    return frames


@pytest.mark.parametrize("args", [(*SIM, "--json"), (*SIM, "--junit"), (*SIM, "--html"),
                                  ("check", STAR, "--dot")], ids=lambda args: args[-1])
def test_a_full_disk_leaves_the_old_output(weir, tmp_path, args):
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("old")
    (tmp_path / "dangling").symlink_to("absent")
    for name in ("old", "link", "dangling", "new"):
        outcome = weir(*args, name, code=2, **files_of_at_most(200))
        assert f"cannot write {name}: File too large" in outcome.stderr
    assert names(tmp_path) == ["dangling", "link", "old"]
    assert (tmp_path / "old").read_text() == "old"

    weir(*args, "link", code=0)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "old").stat().st_size > 200


def test_an_output_may_be_a_file_that_the_caller_holds_open(weir, tmp_path):
    with (tmp_path / "held").open("w+") as held:
        weir(*SIM, "--json", f"/dev/fd/{held.fileno()}", pass_fds=[held.fileno()], code=0)
        assert json.load(held)["verdict"] == "pass"


def test_a_full_disk_leaves_whole_frames_and_whole_events(weir, tmp_path):
    outcome = weir(*SIM, "--capture", "h1.p0=a.pcap", code=2, **files_of_at_most(20_000))
    assert "a.pcap: File too large" in outcome.stderr
    assert count_whole_frames(tmp_path / "a.pcap") >= 4

    outcome = weir(*MICROBURSTS, "--events", "events", code=2, **files_of_at_most(500))
    assert "events: File too large" in outcome.stderr
    text = (tmp_path / "events").read_text()
    assert text.endswith("\n") and all(json.loads(line)["kind"] for line in text.splitlines())


def test_a_live_run_outlasts_a_full_disk_and_tells_what_its_captures_lack(weir, tmp_path):
    running = control.incast(weir, tmp_path)

    def limit_files(size):
        resource.prlimit(running.process.popen.pid, resource.RLIMIT_FSIZE,
                         (size, resource.RLIM_INFINITY))

    def misses_frames():
        return running.get("/v1/captures")["captures"][0]["missed_frames"]

    start = {"port": "s0.p0", "file": "a.pcap"}
    limit_files(10)
    assert "File too large" in running.post("/v1/captures/start", start, 400)["error"]
    limit_files(20_000)
    running.post("/v1/captures/start", start)
    wait_until(misses_frames)
    assert "File too large" in running.post("/v1/captures/stop", {"port": "s0.p0"}, 400)["error"]
    assert count_whole_frames(tmp_path / "a.pcap") >= 4

    limit_files(resource.RLIM_INFINITY)
    running.post("/v1/captures/start", start | {"file": "b.pcap", "limit_bytes": 10_000})
    wait_until(misses_frames)
    assert running.stop(3)["totals"]["drops"] == 0
    assert "the capture b.pcap lacks" in running.process.stderr


def test_a_closed_stream_is_not_taken_by_another_file(weir, tmp_path):
    outcome = weir(*SIM, "--events", "events", "--json", "-", code=2,
                   preexec_fn=lambda: os.close(1))
    assert "standard output: Bad file descriptor" in outcome.stderr
    weir("switch", STAR, *SMALL, "--link-socket", "link", "--duration", "1ms", "--events", "events",
         code=0, preexec_fn=lambda: os.close(2))
    assert (tmp_path / "events").read_text() == ""


def test_a_second_instance_is_refused_and_spoils_nothing(weir, tmp_path):
    first = control.switch(weir, tmp_path, "--events", "events", "--capture", "s0.p0=a.pcap")
    first.post("/v1/reload")
    wait_until((tmp_path / "events").read_text)
    switch = ("switch", STAR, *SMALL, "--link-socket", "link")
    for args, cause in ((switch, "another switch is already running"),
                        ((*switch, "--socket", "ctl"), "a running program listens"),
                        ((*switch, "--events", "events"), "another process is writing"),
                        ((*SIM, "--capture", "s0.p0=a.pcap"), "another process is writing")):
        assert cause in weir(*args, code=2).stderr
    first.get("/v1/status")
    assert json.loads((tmp_path / "events").read_text())["kind"] == "lab_changed"

    first.process.stop(-signal.SIGKILL, signal.SIGKILL)
    control.switch(weir, tmp_path, "--events", "events", "--capture", "s0.p0=a.pcap").stop(0)
    assert names(tmp_path) == ["a.pcap", "events"]


def test_set_tells_of_keys_that_outrank_it(weir, tmp_path):
    running = control.switch(weir, tmp_path, *sets("switches.s0.ports.p1.impair.loss=1%"))
    assert running.ctl("set", "defaults.impair.mark=1%").stderr == ""
    assert running.ctl("set", "switches.s0.impair.loss=2%").stderr == \
        "warning: switches.s0.impair.loss is overridden by the same key of s0.p1\n"
    assert running.post("/v1/set", {"set": ["defaults.impair.loss=0"]})["warnings"] == \
        ["defaults.impair.loss is overridden by the same key of s0 and 1 more"]


def pair(weir, folder, *args):
    """A switch and a generator whose incast is under way."""
    switch = control.switch(weir, folder, "--slowdown", 20)
    gen = Running(weir, folder, "gen", STAR, INCAST, *SMALL, *ENDLESS, "--slowdown", 20,
                  "--link-socket", "link", *args, name="gen")
    wait_until(lambda: min(gen.port(f"h{n}")["tx_bytes"] for n in range(1, 9)) > 10_000
               and gen.metrics()("weir_job_delivered_bytes_total"))
    return switch, gen


def test_a_stopped_switch_is_not_taken_for_one_that_drops(weir, tmp_path):
    switch, gen = pair(weir, tmp_path)
    switch.process.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, switch.process.popen.pid, os.WSTOPPED)

    def frames_are_held():
        metrics = gen.metrics()
        return metrics("weir_job_tx_frames_total") > metrics("weir_job_rx_frames_total")

    wait_until(lambda: frames_are_held() and frames_are_held())
    result = gen.stop(3)
    assert "abandoned" in shortfalls(result) and result["tester"]["longest_poll_gap_s"] > 1
    switch.process.popen.send_signal(signal.SIGCONT)
    switch.process.wait_for("the generator has left")
    switch.stop(0)


def test_running_out_of_mbufs_is_invalid(weir, tmp_path):
    switch, gen = pair(weir, tmp_path)
    gen.set('hosts.h0.impair={delay="10s"; limit=1000000}')
    gen.process.wait_for(r"the mbufs \(packet buffers\) have run out")
    metrics = gen.metrics()
    assert metrics("weir_tester_free_mbufs") < metrics("weir_tester_mbufs") / 2
    switch.stop(0)
    assert {"load", "pause_lapse"} <= shortfalls(gen.process.wait(2).json)


def test_a_switch_takes_up_with_an_interface_that_comes_back(bump, weir):  # noqa: F811
    bump.start()
    middle, west = bump.middle, Tap(bump.west, "eth0")
    second = weir("switch", WIRE, *sets(*SMALL_WIRE), prefix=middle.prefix, code=2)
    assert "another weir process uses it" in second.stderr

    def east_is(state, times):
        wait_until(lambda: bump.switch.stderr.count(f"the link of s0.east is {state}") == times)

    def assert_carries():
        east = Tap(bump.east, "eth0")
        west.send(lossy())
        assert_carried(east.receive(1), [lossy()])
        east.send(lossy())
        assert_carried(west.receive(1), [lossy()])

    middle.run("ip link set weir-east down")
    east_is("down", 1)
    middle.run("ip link set weir-east up")
    east_is("up", 1)
    wait_until(lambda: "state UP" in bump.east.run("ip link show eth0"))
    assert_carries()

    middle.run("ip link delete weir-east")
    east_is("down", 2)
    veth(bump.east, "eth0", middle, "weir-east")
    east_is("up", 2)
    assert_carries()
    bump.stop()


HOSTS = """format = 1;
defaults = { speed = "10M"; mtu = 1500; };
hosts = { h0 = { device = "iface:weir0"; }; h1 = { device = "iface:weir1"; }; };
"""


def test_a_host_tells_of_an_interface_that_vanishes(namespace, weir, tmp_path):  # noqa: F811
    inside = namespace()
    veth(inside, "weir0", inside, "weir1")
    (tmp_path / "lab.cfg").write_text(HOSTS)
    gen = weir.start("gen", "lab.cfg", INCAST, "--json", "-", prefix=inside.prefix,
                     *sets("jobs.incast.size=1GB", 'transport={timeout="20ms"; retries=1000000}'))
    wait_until(lambda: int(inside.run("cat /sys/class/net/weir1/statistics/tx_packets")) > 20)
    inside.run("ip link delete weir1")
    gen.wait_for("the link of h1.p0 is down")
    result = gen.stop().json
    assert result["verdict"] != "pass" and result["tester"]["drops"] == 0
    assert ("link_down", "h1") in [(entry["kind"], entry["node"])
                                   for entry in result["log"]["entries"]]


def test_the_soak_passes():
    done = subprocess.run([ROOT / "scripts/soak.py", "--minutes", "0", "--slowdown", "1000",
                           "--nice", "0", "--weir", BINARY],
                          capture_output=True, text=True, timeout=2 * PATIENCE_S)
    assert done.returncode == 0 and done.stdout.endswith("pass\n"), done.stdout + done.stderr
    for line in "kills: 1", "drops for watchdog_egress", "uet jobs: 1", "roce configs: 1", \
            "gNMI subscriptions: 8":
        assert f"\n  {line}" in done.stdout
    assert "bgpd kills: 1" in done.stdout or "skipped: it needs" in done.stdout
