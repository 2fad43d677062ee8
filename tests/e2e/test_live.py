# SPDX-License-Identifier: BSD-3-Clause
"""weir run, switch and gen, over rings and memif. Nothing here depends on the machine's speed."""

import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time

import pytest
from conftest import BINARY, PASS_UNLESS_LATE, ROOT
from live_support import SMALL, sets, shortfalls, wait_until
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader
from shipped import INCAST, STAR

STREAM = ROOT / "traffic-profiles/stream.cfg"
SENDERS = range(1, 9)
SIZE_BYTES = 4_000_000
SLOWDOWN = 20
NOBODY = 65534

# With this timeout, no stall makes a sender repeat itself.
PATIENT = sets(f"jobs.incast.size={SIZE_BYTES}", 'transport={timeout="1h"}')
PERSISTENT = sets(f"jobs.incast.size={SIZE_BYTES}", 'transport={timeout="2ms"; retries=1000000}')
ENDLESS = [*PATIENT, *sets("jobs.incast.size=100GB")]
RESULT = ["--json", "-"]


def run(weir, *args, profile=INCAST):
    return weir.start("run", STAR, profile, *SMALL, *RESULT, *args)


def apart(slowdown):
    return [*SMALL, *RESULT, "--link-socket", "link", "--slowdown", slowdown]


def switch(weir, *args, slowdown=SLOWDOWN):
    process = weir.start("switch", STAR, *apart(slowdown), *args)
    process.wait_for("^forwarding")
    return process


def gen(weir, *args, slowdown=SLOWDOWN, profile=INCAST):
    return weir.start("gen", STAR, profile, *apart(slowdown), *args)


class Traffic:
    """Tells when data is moving, from a capture of one sender's link."""

    def __init__(self, path):
        self._path = path

    def at(self, port):
        return ["--capture", f"{port}={self._path}"]

    def wait(self):
        wait_until(lambda: self._path.exists() and self._path.stat().st_size > 0x20000)


@pytest.fixture
def traffic(tmp_path):
    yield Traffic(tmp_path / "traffic.pcap")
    (tmp_path / "traffic.pcap").unlink(missing_ok=True)


@pytest.fixture
def simulated(weir):
    return weir("sim", STAR, INCAST, *SMALL, *PATIENT, *RESULT, code=0).json


@pytest.fixture
def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("two workers need two CPUs")
    return f"{cpus[0]},{cpus[1]}"


def assert_lossless(hosts, switches):
    """Of the incast. In `weir run`, both results are the same one."""
    job = hosts["jobs"]["incast"]
    assert job["delivered_bytes"] == len(SENDERS) * SIZE_BYTES
    assert hosts["totals"]["drops"] == switches["totals"]["drops"] == 0
    assert hosts["totals"]["retransmitted_frames"] == 0
    assert hosts["totals"]["icrc_checked_frames"] > 0
    assert switches["totals"]["pfc_tx_frames"] > 0 and hosts["totals"]["pfc_rx_frames"] > 0
    assert job["paused_s"] > 0


def assert_no_faster(live, simulated):
    """A stall can only make it later."""
    assert live["totals"]["data_rx_frames"] == simulated["totals"]["data_rx_frames"]
    completion_s = live["jobs"]["incast"]["completion_s"]
    assert completion_s >= 8 * len(SENDERS) * SIZE_BYTES / 100e9
    assert completion_s >= 0.99 * simulated["jobs"]["incast"]["completion_s"]


def test_run_is_lossless_in_real_time(weir, simulated):
    result = run(weir, *PATIENT).wait(PASS_UNLESS_LATE).json
    assert (result["clock"], result["tester"]["links"]) == ("wall", "ring")
    assert result["tester"]["slack_bytes"] > 0
    assert result["totals"]["ecn_marked_frames"] > 0
    assert_lossless(result, result)
    assert_no_faster(result, simulated)


def test_switch_and_gen_are_lossless_slowed_down(weir, simulated, tmp_path):
    forwarder = switch(weir)
    started = time.monotonic()
    hosts = gen(weir, *PATIENT).wait(0).json
    took_s = time.monotonic() - started
    switches = forwarder.stop(0).json

    assert (hosts["clock"], hosts["tester"]["links"]) == ("slowed", "memif")
    assert took_s > hosts["wall_s"] >= 0.999 * SLOWDOWN * hosts["jobs"]["incast"]["completion_s"]
    assert_lossless(hosts, switches)
    assert_no_faster(hosts, simulated)
    assert hosts["totals"]["ecn_marked_frames"] == switches["totals"]["ecn_marked_frames"] > 0
    for n in (0, *SENDERS):
        assert (hosts["nodes"][f"h{n}"]["ports"]["p0"]["tx_bytes"]
                == switches["nodes"]["s0"]["ports"][f"p{n}"]["rx_bytes"])
    assert "s0" not in hosts["nodes"] and switches["totals"]["data_rx_frames"] is None
    assert not list(tmp_path.glob("link*"))


def test_run_drops_only_from_the_host_that_ignores_pfc(weir):
    # Slowed, since no queue builds where the CPU is slower than the link.
    result = run(weir, *PERSISTENT, *sets("hosts.h1.obey_pfc=false"),
                 "--slowdown", SLOWDOWN).wait(1).json
    ports = result["nodes"]["s0"]["ports"]
    assert ports["p1"]["drop_reasons"]["headroom_full"] == result["totals"]["drops"] > 0
    assert result["totals"]["retransmitted_frames"] > 0
    assert result["jobs"]["incast"]["delivered_bytes"] == len(SENDERS) * SIZE_BYTES
    # A stall may explain a timeout this short, but never a drop.
    assert shortfalls(result) <= {"load"}


def test_gen_sees_the_drops_of_hosts_that_ignore_pfc(weir):
    forwarder = switch(weir)
    hosts = gen(weir, *PERSISTENT, *sets("defaults.obey_pfc=false")).wait(1).json
    switches = forwarder.stop(0).json
    assert hosts["totals"]["lossless_drops"] == switches["totals"]["lossless_drops"] > 0
    assert hosts["jobs"]["incast"]["delivered_bytes"] == len(SENDERS) * SIZE_BYTES
    assert hosts["totals"]["pfc_rx_frames"] > 0 and hosts["jobs"]["incast"]["paused_s"] == 0
    assert shortfalls(hosts) <= {"load"}


def test_gen_may_start_first(weir):
    generator = gen(weir, *PATIENT)
    generator.wait_for("waiting for weir switch")
    forwarder = switch(weir)
    assert_lossless(generator.wait(0).json, forwarder.stop(0).json)


def test_differing_slowdowns_are_refused_and_the_switch_goes_on(weir):
    forwarder = switch(weir, slowdown=20)
    error = gen(weir, *PATIENT, slowdown=30).wait(2).stderr
    assert "slowdown" in error and "20" in error and "30" in error
    forwarder.wait_for("refused")
    assert_lossless(gen(weir, *PATIENT, slowdown=20).wait(0).json, forwarder.stop(0).json)


def test_a_switch_serves_one_generator_after_another(weir):
    forwarder = switch(weir)
    results = [gen(weir, *PATIENT, "--seed", seed).wait(0).json for seed in (1, 2)]
    switches = forwarder.stop(0).json
    for hosts in results:
        assert_lossless(hosts, switches)
    assert switches["totals"]["ecn_marked_frames"] == sum(
        hosts["totals"]["ecn_marked_frames"] for hosts in results)


def test_a_switch_outlives_a_killed_generator(weir, traffic):
    forwarder = switch(weir)
    victim = gen(weir, *ENDLESS, *traffic.at("h1.p0"))
    traffic.wait()
    victim.stop(-signal.SIGKILL, signal.SIGKILL)
    forwarder.wait_for("vanished")

    hosts = gen(weir, *PATIENT).wait(0).json
    assert hosts["jobs"]["incast"]["delivered_bytes"] == len(SENDERS) * SIZE_BYTES
    assert hosts["totals"]["drops"] == 0
    for port in forwarder.stop(0).json["nodes"]["s0"]["ports"].values():
        assert port["drops"] == port["drop_reasons"]["no_link"]


def test_gen_reports_a_killed_switch_and_another_takes_its_socket(weir, traffic):
    victim = switch(weir)
    generator = gen(weir, *ENDLESS, *traffic.at("h1.p0"))
    traffic.wait()
    victim.stop(-signal.SIGKILL, signal.SIGKILL)
    outcome = generator.wait(2)
    assert "the switch went away" in outcome.stderr
    assert not outcome.json["jobs"]["incast"]["finished"]
    assert outcome.json["verdict"] == "invalid"

    forwarder = switch(weir)
    assert_lossless(gen(weir, *PATIENT).wait(0).json, forwarder.stop(0).json)


def test_a_stopped_switch_loses_nothing(weir, traffic):
    # At this slowdown the job takes 0.5 s, and the longest pause 67 ms.
    stop_s = 0.2
    forwarder = switch(weir, slowdown=200)
    generator = gen(weir, *PATIENT, *traffic.at("h1.p0"), slowdown=200)
    traffic.wait()
    for _ in range(5):
        forwarder.popen.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, forwarder.popen.pid, os.WSTOPPED)
        time.sleep(stop_s)
        forwarder.popen.send_signal(signal.SIGCONT)
        time.sleep(0.03)
    hosts, switches = generator.wait(0).json, forwarder.stop(0).json
    assert switches["tester"]["longest_poll_gap_s"] >= 0.99 * stop_s
    assert_lossless(hosts, switches)


def test_run_with_two_workers(weir, simulated, two_cpus):
    result = run(weir, *PATIENT, "--lcores", two_cpus, "--slowdown", 200).wait(0).json
    assert result["tester"]["workers"] == 2
    assert_lossless(result, result)
    assert_no_faster(result, simulated)


def test_switch_and_gen_with_two_workers_each(weir, two_cpus):
    forwarder = switch(weir, "--lcores", two_cpus, slowdown=200)
    hosts = gen(weir, *PATIENT, "--lcores", two_cpus, slowdown=200).wait(0).json
    switches = forwarder.stop(0).json
    assert hosts["tester"]["workers"] == switches["tester"]["workers"] == 2
    assert_lossless(hosts, switches)


@pytest.mark.parametrize("start", [run, gen])
def test_ctrl_c_writes_an_invalid_result(weir, traffic, start):
    if start is gen:
        switch(weir)
    process = start(weir, *ENDLESS, *traffic.at("h1.p0"), "--slowdown", SLOWDOWN)
    traffic.wait()
    result = process.stop(3).json
    assert result["verdict"] == "invalid" and shortfalls(result) == {"interrupted"}
    assert result["totals"]["data_rx_frames"] > 0
    assert result["jobs"]["incast"]["completion_s"] is None


def test_duration_cuts_a_job_short_and_loses_nothing(weir):
    result = run(weir, *ENDLESS, "--duration", "50ms", "--slowdown", 10).wait(1).json
    assert result["elapsed_s"] >= 0.05
    assert not result["jobs"]["incast"]["finished"]
    assert result["totals"]["data_rx_frames"] == result["totals"]["data_tx_frames"]
    assert result["totals"]["drops"] == 0


def test_duration_ends_a_switch(weir):
    result = switch(weir, "--duration", "5ms").wait(0).json
    assert result["elapsed_s"] >= 0.005 and result["wall_s"] >= 0.005 * SLOWDOWN


@pytest.mark.parametrize("start", [run, gen])
def test_a_capture_has_true_icrcs_and_wall_clock_times(weir, tmp_path, start):
    if start is gen:
        switch(weir)
    began_s = time.time()
    # Each message ends in a short frame, so that mbufs are used again at other lengths.
    result = start(weir, *PATIENT, *sets("jobs.incast.size=150KB", "jobs.incast.message=10001"),
                   "--capture", "h0.p0=h0.pcap").wait(PASS_UNLESS_LATE).json
    with contextlib.closing(RawPcapReader(str(tmp_path / "h0.pcap"))) as reader:
        frames = list(reader)

    port = result["nodes"]["h0"]["ports"]["p0"]
    assert len(frames) == port["rx_frames"] + port["tx_frames"]
    assert all(began_s - 1 <= meta.sec <= time.time() for _, meta in frames)
    roce = [(data, packet) for data, _ in frames if BTH in (packet := Ether(data))]
    assert len(roce) > result["totals"]["data_rx_frames"] > 0
    for data, packet in roce:
        packet[BTH].icrc = None
        assert bytes(packet) == data


def test_a_stream_at_an_impossible_rate_is_invalid_and_not_a_failure(weir):
    # 200 million frames a second from each sender.
    result = run(weir, *sets("defaults.speed=400G", "defaults.delay=0", "jobs.load.frame=88",
                             'expect=["jobs.load.sent_bps >= 350G", "totals.drops == 0"]'),
                 profile=STREAM).wait(3).json
    assert shortfalls(result) == {"load"}
    assert result["tester"]["achieved_load"] < 0.5
    assert [entry["verdict"] for entry in result["expectations"]] == ["invalid", "pass"]


@pytest.mark.parametrize("device, causes", [
    ("iface:weir-absent", ["s0.west", 'no interface "weir-absent"']),
    ("ffff:ff:1f.7", ["ffff:ff:1f.7", "no PCI device"]),
    ("net_absent0", ["s0.west", "net_absent0", "driver"]),
    ("net_pcap0,rx_pcap=absent.pcap", ["s0.west", "absent.pcap", "No such file"]),
])
def test_a_missing_device_is_named(weir, device, causes):
    outcome = weir("switch", ROOT / "config/wire.cfg", "--duration", "1ms",
                   *sets("tester.memory=1MiB", f"switches.s0.ports.west.device={device}",
                         "switches.s0.ports.east.device=net_null0"), code=2)
    assert outcome.stdout == ""
    for cause in causes:
        assert cause in outcome.stderr


@pytest.fixture
def ordinary_user():
    """Keywords that run a copy of weir without privileges, beside copies of the two files."""
    keywords = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        for path in (BINARY, STAR, INCAST):
            pathlib.Path(shutil.copy(path, folder)).chmod(0o755)
        try:
            subprocess.run([folder / BINARY.name, "--version"], capture_output=True, **keywords)
        except OSError as error:
            pytest.skip(f"cannot run a program in {folder} as an ordinary user: {error}")
        yield keywords | {"cwd": folder, "executable": folder / BINARY.name}


def test_an_ordinary_user_needs_no_set_up(weir, ordinary_user):
    options = [*SMALL, *RESULT, "--slowdown", SLOWDOWN]
    result = weir("run", STAR.name, INCAST.name, *options, *PATIENT, code=0, **ordinary_user).json
    assert_lossless(result, result)

    # They meet at the default socket, however the lab's path is spelled.
    forwarder = weir.start("switch", ordinary_user["cwd"] / STAR.name, *options, **ordinary_user)
    forwarder.wait_for("^forwarding")
    hosts = weir("gen", STAR.name, INCAST.name, *options, *PATIENT, code=0, **ordinary_user).json
    assert_lossless(hosts, forwarder.stop(0).json)
