# SPDX-License-Identifier: BSD-3-Clause
"""Credit-based flow control: it loses nothing, follows its formula, and repairs itself."""

import math
import signal
import struct

import macsec_support
import pytest
from conftest import ROOT
from control_support import ENDLESS, Running
from live_support import port_of, sets, shortfalls, wait_until
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader
from shipped import INCAST, STAR

LAB = ROOT / "config/credits.cfg"
CREDIT = "classes.roce.flow_control=credit"
# The longest frame of an MTU of 4200, and what that takes in cells of 256 bytes.
LONGEST, ONE_FRAME = 4218, 17 * 256
SMALL_INCAST = "jobs.incast.size=400KB"
CABLES = [("10G", 0), ("25G", 0.3), ("100G", 1), ("400G", 5), ("100G", 100)]


def stream(frames=2000, frame=4096, to="h0", **more):
    job = {"pattern": "stream", "from": "h1", "to": to, "frames": frames, "frame": frame}
    return {"jobs": {"s": job}, **more}


def incast(size="2MB", **event):
    job = {"pattern": "incast", "from": "h1-h4", "to": "h0", "size": size}
    return {"transport": {"timeout": "1ms", "retries": 100}, "jobs": {"incast": job},
            "events": {"e": {"at": "50us", **event}} if event else {}}


def cable(speed, delay_us):
    return [f"defaults.speed={speed}", f"defaults.delay={delay_us}us", "defaults.buffer.size=1GB"]


def drops(result):
    return {reason for node in result["nodes"].values() for port in node["ports"].values()
            for reason, count in port["drop_reasons"].items() if count}


def causes(result):
    return {cause["kind"]: cause["text"] for cause in result["causes"]}


def described(weir, *overrides, lab=LAB):
    return weir("check", lab, *sets(*overrides), "--json", "-", code=0).json


def offered(weir, *overrides):
    return described(weir, *overrides)["ports"]["s0.p1"]["credits"]["roce"]


def wire_share(sim, frames, frame, speed, *overrides):
    """Of a stream into the switch: from two runs, so that the first round trip cancels out."""
    short, long = (sim(LAB, stream(count, frame), "fabric.hosts=2", *overrides).json
                   for count in (frames, 2 * frames))
    assert long["totals"]["drops"] == 0
    time_s = long["jobs"]["s"]["completion_s"] - short["jobs"]["s"]["completion_s"]
    return frames * (frame + 24) * 8 / time_s / (float(speed[:-1]) * 1e9), long


@pytest.mark.parametrize("speed, delay_us", CABLES)
@pytest.mark.parametrize("credit", [ONE_FRAME, 3 * ONE_FRAME + 1000, 200_000, "auto"])
def test_nothing_is_lost_on_any_cable_with_any_credit(sim, speed, delay_us, credit):
    profile = incast("500KB")
    profile["transport"]["timeout"] = "10s"
    profile["jobs"]["short"] = {"pattern": "stream", "from": "h5", "to": "h0", "frame": 257,
                                "frames": 300}
    result = sim(LAB, profile, *cable(speed, delay_us), f"classes.roce.credit={credit}").json
    totals = result["totals"]
    assert (totals["drops"], totals["retransmitted_frames"], totals["pfc_tx_frames"]) == (0, 0, 0)
    assert result["jobs"]["incast"]["delivered_bytes"] == 2_000_000
    if credit != "auto":
        assert 0 < port_of(result, "s0.p1")["priorities"]["3"]["peak_ingress_bytes"] <= credit


def test_pfc_loses_frames_in_the_same_buffer(sim):
    tight = [*cable("100G", 100), "jobs.incast.size=4MB", "transport.timeout=10s"]
    assert sim(LAB, INCAST, *tight, "classes.roce.credit=200KB").json["totals"]["drops"] == 0
    paused = sim(LAB, stream(to="h0"), *cable("100G", 100), "classes.roce.flow_control=pfc",
                 "hosts.h0.speed=10G", "classes.roce.limit=100KB", "classes.roce.headroom=100KB",
                 code=1).json
    assert drops(paused) == {"headroom_full"}


@pytest.mark.parametrize("speed, delay_us, credit, frame", [
    ("100G", 1, ONE_FRAME, LONGEST - 4), ("100G", 1, 16384, LONGEST - 4),
    ("100G", 1, 25_000, 1500), ("100G", 1, 20_000, 64), ("10G", 20, 40_000, LONGEST - 4),
    ("400G", 5, 100_000, LONGEST - 4), ("400G", 5, 400_000, LONGEST - 4), ("25G", 50, 65536, 600)])
def test_too_little_credit_gives_the_rate_of_the_formula(weir, sim, speed, delay_us, credit, frame):
    lab = [*cable(speed, delay_us), f"switches.s0.classes.roce.credit={credit}"]
    spare, cost = credit // 256 - 17, math.ceil(frame / 256)
    window, batch = 1 + spare // cost, math.ceil((1 + spare // 8) / cost)
    ahead, wire = window % batch, frame + 24
    back = 2 * delay_us * float(speed[:-1]) * 125 + 84
    expected = (window - ahead) * wire / ((batch - ahead) * wire + back)
    share, result = wire_share(sim, 10 * (window - ahead), frame, speed, *lab)
    assert share == pytest.approx(expected, rel=0.01) and share < 1
    [wait, *_] = result["bottleneck"]["credit_waits"]
    assert (wait["port"], wait["to"], wait["priority"]) == ("h1.p0", "s0.p1", 3)
    if cost == 17:
        assert wait["allowed_bps"] == offered(weir, *lab)["allowed_bps"] == pytest.approx(
            share * float(speed[:-1]) * 1e9, rel=0.01)


@pytest.mark.parametrize("speed, delay_us", CABLES)
def test_a_round_trip_of_credit_gives_line_rate(weir, sim, speed, delay_us):
    lab = cable(speed, delay_us)
    needed = offered(weir, *lab)["needed_bytes"]
    round_trip_bytes = 2 * delay_us * float(speed[:-1]) * 125
    assert round_trip_bytes < needed < 1.18 * round_trip_bytes + 5 * ONE_FRAME
    frames = max(300, 2 * needed // ONE_FRAME)
    share, result = wire_share(sim, frames, LONGEST - 4, speed, *lab,
                               f"classes.roce.credit={needed}")
    assert share > 0.999 and port_of(result, "h1.p0")["credit_wait_s"] == 0


@pytest.mark.parametrize("frame", [60, 257, 1500])
def test_auto_gives_line_rate_at_any_frame_size(sim, frame):
    share, result = wire_share(sim, 3000, frame, "100G")
    assert share > 0.999 and result["bottleneck"]["credit_waits"] == []


def test_a_slow_job_is_explained(weir, sim):
    congested = sim(LAB, INCAST, "jobs.incast.size=2MB")
    job, [origin] = congested.json["jobs"]["incast"], congested.json["bottleneck"]["pause_origins"]
    # Eight senders share one link, so each waits for most of seven eighths of the time.
    assert 0.8 < job["paused_s"] / job["completion_s"] < 7 / 8
    assert port_of(congested.json, "h1.p0")["credit_wait_s"] == pytest.approx(job["paused_s"], 0.05)
    assert (origin["port"], origin["kind"], origin["priority"]) == ("s0.p0", "congestion", 3)
    assert "for credit from s0.p" in congested.stdout and "allows only" not in congested.stdout
    short = "switches.s0.classes.roce.credit=16KiB"
    assert "flow control paused 8 ports" in causes(congested.json)["congestion"]
    for starved in (short, "hosts.h0.classes.roce.credit=16KiB"):
        outcome = sim(LAB, stream(), starved)
        assert "that amount of credit allows only 43.39 Gb/s" in outcome.stdout
        assert "small_credit" in causes(outcome.json) and "congestion" not in causes(outcome.json)
    kinds = {warning["kind"]: warning["text"] for warning in described(weir, short)["warnings"]}
    assert "only 43.39 Gb/s into s0.p0" in kinds["small_credit"]
    assert "after credit runs out" in kinds["late_ecn"]
    assert described(weir)["warnings"] == []


@pytest.mark.parametrize("senders, window, waits", [(2, 1000, True), (8, 20, False)])
def test_a_queue_is_blamed_only_if_it_makes_a_sender_wait(sim, senders, window, waits):
    result = sim(LAB, INCAST, f"fabric.hosts={senders + 1}", "jobs.incast.size=1MB",
                 f"transport.window={window}", "transport.ack_every=1").json
    assert port_of(result, "s0.p1")["priorities"]["3"]["peak_ingress_bytes"] > 77_500
    assert bool(result["bottleneck"]["credit_waits"]) == waits
    assert [origin["port"] for origin in result["bottleneck"]["pause_origins"]] == waits * ["s0.p0"]


def test_a_frame_keeps_its_credit_while_a_router_looks_for_its_next_hop(sim):
    lab = """
        classes = { roce = { priority = 3; dscp = 26; flow_control = "credit"; credit = 32768; }; };
        switches = { b = { ports = { up = {}; p0 = {}; }; }; r = { mode = "router";
          ports = { p0 = {}; down = { link = "b.up"; delay = "50us"; }; }; }; };
        hosts = { h1 = { link = "r.p0"; }; h0 = { link = "b.p0"; }; };
        defaults = { resolve = false; };"""
    result = sim(lab, stream(100)).json
    assert result["totals"]["drops"] == 0 and result["jobs"]["s"]["latency"]["max_s"] > 150e-6


def test_the_frames_on_the_wire(sim, tmp_path):
    """They are as the manual says, their totals wrap, and an idle link falls silent."""
    sim(LAB, stream(202), options=["--capture", "s0.p1=link.pcap"])
    frames = [data for data, _ in RawPcapReader(str(tmp_path / "link.pcap"))]
    credits = [data for data in frames if Ether(data).type == 0x8808]
    assert {(len(data), data[:6].hex(), data[14:20].hex()) for data in credits} == {
        (60, "0180c2000001", "fffe02777201")}
    *reports, question, answer = (struct.unpack(">4H2BH3I", data[20:44]) for data in credits)
    freed = [report[8] for report in reports]
    assert {(b - a) % 2**32 for a, b in zip(freed, freed[1:])} == {64} and freed[-1] < freed[0]
    assert (question[3:6], answer[3:6]) == ((128, 3, 1 << 3), (256, 2, 1 << 3))
    assert answer[8] == question[7] == (freed[0] - 64 + 202 * 16) % 2**32
    assert frames[-2:] == credits[-2:]


@pytest.mark.parametrize("credit", [ONE_FRAME, "auto"])
@pytest.mark.parametrize("event, reasons", [
    ({"kind": "link-down", "link": "h1", "duration": "300us"}, {"link_down"}),
    ({"kind": "link-down", "link": "h0", "duration": "1us"}, {"link_down"}),
    ({"kind": "link-silent", "link": "h0", "duration": "20ms"}, {"link_down"}),
    ({"kind": "bit-errors", "link": "h1", "bit_error_rate": 1e-3, "duration": "2ms"}, {"fcs"}),
    ({"kind": "stuck-pause", "host": "h0", "duration": "20ms"}, set())])
def test_credit_comes_back_after_a_fault(sim, credit, event, reasons):
    profile = incast("500KB", **event)
    # A stream that follows can only reach its rate if none of the credit has leaked.
    profile["jobs"]["s"] = stream(200)["jobs"]["s"] | {"start": "40ms"}
    lab = [f"classes.roce.credit={credit}", "defaults.watchdog.enabled=false"]
    result, healthy = sim(LAB, profile, *lab).json, sim(LAB, stream(200), *lab).json
    assert drops(result) - {"no_link"} <= reasons
    assert result["jobs"]["incast"]["delivered_bytes"] == 2_000_000
    assert result["jobs"]["s"]["completion_s"] == pytest.approx(
        healthy["jobs"]["s"]["completion_s"], rel=1e-3)


def test_each_lost_frame_is_repaired(sim):
    """With credit for one frame, each loss stops the link until the next repair."""
    result = sim(LAB, stream(300), f"classes.roce.credit={ONE_FRAME}",
                 "switches.s0.ports.p1.impair.loss=10%").json
    lost = port_of(result, "s0.p1")["drop_reasons"]["impair_loss"]
    assert drops(result) == {"impair_loss"} and lost == result["jobs"]["s"]["lost_frames"] > 10
    assert result["jobs"]["s"]["completion_s"] == pytest.approx(lost * 256e-6 + 300 * 2.3e-6, 0.1)


@pytest.mark.parametrize("slow", ["latency=300us", "ports.p1.impair.delay=300us"])
def test_a_repair_does_not_overtake_the_data_that_it_counts(sim, slow):
    result = sim(LAB, stream(400), f"switches.s0.{slow}", "classes.roce.credit=64KiB",
                 "hosts.h0.speed=100M").json
    assert result["totals"]["drops"] == 0


@pytest.mark.parametrize("action, dropped", [
    ("drop", {"watchdog_egress"}), ("forward", set()), ("alert", set())])
def test_the_watchdog_finds_a_host_that_keeps_its_credit(sim, action, dropped):
    watchdog = f'{{ detect = "1ms"; restore = "1ms"; poll = "100us"; action = "{action}"; }}'
    result = sim(LAB, incast(kind="stuck-pause", host="h0", duration="5ms"),
                 f"defaults.watchdog={watchdog}").json
    assert port_of(result, "s0.p0")["priorities"]["3"]["storms_detected"] == 1
    assert drops(result) == dropped and "Host h0 itself" in causes(result)["host_pause"]
    assert (result["jobs"]["incast"]["completion_s"] < 5e-3) == (action == "forward")


def test_a_cycle_deadlocks_and_the_run_says_so(weir, sim):
    lab, profile = (ROOT / folder / "failures/pfc-deadlock.cfg"
                    for folder in ("config", "traffic-profiles"))
    [warning] = described(weir, CREDIT, lab=lab)["warnings"]
    assert warning["kind"] == "buffer_cycle" and warning["text"].startswith("credits can deadlock")
    result = sim(lab, profile, CREDIT, "defaults.watchdog.enabled=false",
                 "transport.timeout=10ms", code=1).json
    assert result["totals"]["lossless_drops"] > 0 and drops(result) == set()
    assert not result["jobs"]["ring"]["finished"]
    assert causes(result)["deadlock"].startswith("Credit deadlock")


@pytest.mark.parametrize("lab, profile, overrides", [
    ("dragonfly", "direct/group-shift", ["jobs.*.size=200KB"]),
    ("vxlan", "tenants/allreduce", ["jobs.*.size=400KB"]),
    ("in-network", "in-network/allreduce", ["jobs.*.size=400KB"]),
    ("star", "incast", [SMALL_INCAST, "transport.protocol=uet"]),
    ("ipv6-vlan", "incast", [SMALL_INCAST]),
    ("star", "incast", [SMALL_INCAST, "fabric.host_links=2", "defaults.lacp.enabled=true"]),
    ("star", "incast", [SMALL_INCAST, "defaults.macsec.enabled=true"]),
    ("star", "incast", [SMALL_INCAST, "defaults.macsec={enabled=true;pfc=\"strict\";}"]),
    ("star", "incast", [SMALL_INCAST, "switches.s0.ports.p1.classes.roce.flow_control=pfc",
                        "hosts.h1.classes.roce.flow_control=pfc"])])
def test_other_features_stay_lossless(sim, lab, profile, overrides):
    if "macsec" in overrides[-1] and macsec_support.why_not():
        pytest.skip(macsec_support.why_not())
    result = sim(ROOT / f"config/{lab}.cfg", ROOT / f"traffic-profiles/{profile}.cfg", CREDIT,
                 "classes.roce.credit=12KiB", *overrides, code=None).json
    assert result["totals"]["drops"] == 0 and result["bottleneck"]["credit_waits"]
    assert all(job["finished"] for job in result["jobs"].values())


def test_threads_give_the_same_result(sim):
    lab, profile = ROOT / "config/leaf-spine.cfg", ROOT / "traffic-profiles/permutation.cfg"
    one, two = (sim(lab, profile, CREDIT, "fabric.leaves=8", "fabric.hosts_per_leaf=8",
                    "jobs.*.size=200KB", "classes.roce.credit=16KiB", code=None,
                    options=["--threads", threads]).json
                for threads in (1, 2))
    assert one["bottleneck"]["credit_waits"]
    assert (one["jobs"], one["nodes"]) == (two["jobs"], two["nodes"])


@pytest.mark.parametrize("override, cause", [
    (f"classes.roce.credit={ONE_FRAME - 1}", "too small for one frame, so h0 could never send"),
    ("classes.roce.credit=1MB", "of reserves and credit"),
    ("classes.roce.flow_control=credits", '"credit"'),
    ("hosts.h1.classes.roce.flow_control=pfc", "credits at s0.p1, but PFC at its peer h1;"),
    ("hosts.h1.classes.roce.lossless=false", "but is lossy at its peer h1;"),
    ("hosts.h1.classes.bulk.flow_control=credit", "class bulk is lossy in the lab"),
    ("hosts.h1.device=net_null0", "h1 cannot have credits: it is on a device"),
    ("switches.s0.external=true", "its switch is external"),
    ("defaults.dcbx.willing=true", "it has DCBX")])
def test_what_cannot_work_is_refused(weir, override, cause):
    assert cause in weir("check", LAB, "--set", override, code=2).stderr


def test_what_needs_pfc_is_refused(weir):
    storm = ROOT / "traffic-profiles/pause-storm.cfg"
    assert "a stuck-pause event" in weir("sim", LAB, storm, code=2).stderr
    assert "has credits" in weir("qualify", LAB, "--sim", "pfc", code=2).stderr


def test_without_credits_no_credit_frame_is_sent(sim):
    result = sim(STAR, INCAST, SMALL_INCAST).json
    assert port_of(result, "s0.p1")["credit_tx_frames"] == 0
    assert result["bottleneck"]["credit_waits"] == []


def test_ctl_and_the_metrics_show_the_wait(weir, tmp_path):
    running = Running(weir, tmp_path, "run", LAB, INCAST, *ENDLESS, "--slowdown", 1000)
    wait_until(lambda: running.queue("h1")["credit_wait_s"] > 0)
    [row] = running.table("credits", "h1")
    assert (row["QUEUE"], row["CLASS"], row["CREDIT"]) == ("h1.p0:3", "roce", "121.6 KB")
    metrics, queue = running.metrics(), {"node": "h1", "port": "p0", "priority": "3"}
    assert metrics("weir_priority_credit_wait_seconds_total", **queue) > 0
    assert metrics("weir_priority_available_credit_bytes", **queue) <= 121_600
    refusal = weir("ctl", "--socket", "ctl", "set", "hosts.h1.impair.delay=1us", code=2).stderr
    assert 'would change the "auto" credit of s0.p1' in refusal


def test_a_wait_that_weir_causes_makes_a_live_run_invalid(weir, run):
    """At 400G over no cable, no poll is as quick as the round trip that the credit allows for."""
    lab = ["fabric.hosts=2", "defaults.speed=400G", "defaults.delay=0"]
    credit = f"classes.roce.credit={offered(weir, *lab)['needed_bytes']}"
    result = run(LAB, stream(20_000), *lab, credit, "tester.catch_up=1s", code=3).json
    assert result["totals"]["drops"] == 0 and shortfalls(result) == {"load"}
    assert result["tester"]["lateness_s"] > port_of(result, "h1.p0")["credit_wait_s"] / 10


def test_a_generator_that_is_killed_leaves_no_debt(weir, tmp_path):
    """The next one begins with other totals, while the switch holds the last one's frames."""
    lab = [LAB, "--link-socket", "link", *sets("defaults.speed=1G", "classes.roce.credit=64KiB")]
    switch = Running(weir, tmp_path, "switch", *lab)
    for _ in range(2):
        before = switch.port("s0.p0")["tx_frames"]
        hosts = weir.start("gen", lab[0], INCAST, *lab[1:], *ENDLESS)
        wait_until(lambda: switch.port("s0.p0")["tx_frames"] > before + 200)
        hosts.stop(signum=signal.SIGKILL)
        wait_until(lambda: switch.port("s0.p0")["queue_bytes"] == 0)
    result = weir("gen", lab[0], INCAST, *lab[1:], *sets(SMALL_INCAST, "transport.timeout=1h"),
                  "--json", "-").json
    assert result["jobs"]["incast"]["delivered_bytes"] == 8 * 400_000
    assert shortfalls(result) <= {"load"}
    wait_until(lambda: switch.queue("s0.p0")["available_credit_bytes"] == 65536)
    assert drops(switch.process.stop().json) <= {"no_link"}
