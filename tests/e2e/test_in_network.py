# SPDX-License-Identifier: BSD-3-Clause
"""An all-reduce that the switches add up: its gain, its trees and slots, and its recovery."""

import os
import signal

import pytest
from conftest import sets
from live_support import wait_until
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap
from test_serve import SLOW, Served

LAB = "in-network"
REDUCES = "defaults.reduction.enabled=true"
CHUNK = 4096
# A chunk on the wire: Ethernet with its gap, IPv4, UDP, the BTH, weir's header and the ICRC.
WIRE_BYTES = CHUNK + 38 + 20 + 8 + 12 + 20 + 4
CHUNK_S = WIRE_BYTES * 8 / 100e9
STAR_ROUND_TRIP_S = 2 * (1e-6 + CHUNK_S)


def job(**keys):
    return {"pattern": "allreduce", "algorithm": "in-network", "ranks": "all", "size": "1MiB",
            **keys}


def profile(events=None, **keys):
    return {"jobs": {"a": job(**keys)}, **({"events": events} if events else {})}


def ports_of(result):
    return {f"{name}.{port}": counters for name, node in result["nodes"].items()
            for port, counters in node["ports"].items()}


def reducing_switches(result):
    return {name.split(".")[0] for name, port in ports_of(result).items() if port["reduced_frames"]}


def assert_whole(figures):
    assert figures["finished"], figures["error"]
    assert figures["delivered_bytes"] == figures["offered_bytes"] > 0


@pytest.mark.parametrize("ranks", [2, 4, 8, 32, 128])
def test_it_gains_what_a_ring_sends_twice(sim, ranks):
    """Short cables keep the ring's 2(n - 1) steps of latency out of the comparison."""
    lab = [REDUCES, f"fabric.hosts={ranks}", "defaults.delay=100ns"]
    ring, switches = (
        sim("star", profile(algorithm=algorithm, size="16MiB"), *lab).json["jobs"]["a"]
        for algorithm in ("ring", "in-network"))
    assert ring["completion_s"] / switches["completion_s"] == pytest.approx(
        2 * (ranks - 1) / ranks, rel=0.1)
    assert switches["offered_bytes"] == switches["delivered_bytes"] == ranks << 24
    assert switches["ceiling_bps"] == pytest.approx(
        100e9 * CHUNK / WIRE_BYTES * 2 * (ranks - 1) / ranks)
    assert 0.99 < switches["busbw_bps"] / switches["ceiling_bps"] <= 1
    assert switches["completion_ratio"] > 1


def test_a_sweep_begins_at_one_round_trip(sim):
    outcome = sim(LAB, {"jobs": {"a": {"pattern": "allreduce", "algorithm": "in-network",
                                       "ranks": "all", "iterations": 2,
                                       "sizes": {"from": 4, "to": "4MiB", "factor": 16}}}})
    rows = outcome.json["jobs"]["a"]["sizes"]
    shortest_s = (WIRE_BYTES - CHUNK + 16) * 8 / 100e9
    assert rows[0]["time_s"] == pytest.approx(4 * (1e-6 + shortest_s), rel=1e-3)
    assert rows[-1]["algbw_bps"] < 100e9 < rows[-1]["busbw_bps"]
    assert "busbw" in outcome.stdout


@pytest.mark.parametrize("lab, keys, switches", [
    ("star", {}, 1),
    ("ipv6-vlan", {}, 1),
    ("leaf-spine", {"ranks": "h0-h7"}, 1),
    ("leaf-spine", {}, 4 + 1),
    ("leaf-spine", {"channels": 4, "qps": 2}, 4 + 8),
    ("fat-tree", {}, 32 + 8 + 1),
    ("dual-plane", {}, 2 * (4 + 1)),
    ("rail", {}, 8),
])
def test_the_tree_suits_the_fabric(sim, lab, keys, switches):
    result = sim(lab, profile(size="256KiB", iterations=2, **keys), REDUCES).json
    assert_whole(result["jobs"]["a"])
    assert len(reducing_switches(result)) == switches
    assert result["totals"]["drops"] == result["jobs"]["a"]["lost_frames"] == 0
    assert result["jobs"]["a"]["busbw_bps"] <= result["jobs"]["a"]["ceiling_bps"]


@pytest.mark.parametrize("overrides", [
    ["classes.roce.flow_control=credit"],
    ["defaults.ip_version=6", "defaults.telemetry.enabled=true"],
    ["defaults.trust=pcp", "defaults.vlan=10"]])
def test_other_features_leave_it_near_its_ceiling(sim, overrides):
    result = sim(LAB, profile(size="8MiB"), *overrides).json
    assert 0.97 < result["jobs"]["a"]["busbw_bps"] / result["jobs"]["a"]["ceiling_bps"] < 1
    assert result["totals"]["drops"] == 0


def test_channels_share_slow_uplinks(sim):
    one, four = (sim(LAB, profile(size="4MiB", channels=channels),
                     "fabric.uplink_speed=25G").json["jobs"]["a"]["algbw_bps"]
                 for channels in (1, 4))
    assert (one, four) == pytest.approx((24.3e9, 94e9), rel=0.04)


def test_a_server_sends_its_buffer_once(sim):
    for lab, overrides, servers in ("rail", [], 8), ("star", ["defaults.endpoints=3"], 9):
        figures = sim(lab, profile(), REDUCES, *overrides).json["jobs"]["a"]
        assert figures["delivered_bytes"] == servers << 20
        assert figures["local_bytes"] == 2 * (figures["ranks"] - servers) << 20


@pytest.mark.parametrize("slots", [0, 3])
def test_slots_bound_what_is_in_flight(sim, slots):
    figures = sim("star", profile(), REDUCES, f"defaults.reduction.slots={slots}").json["jobs"]["a"]
    assert figures["algbw_bps"] == pytest.approx(
        (1 + slots) * CHUNK * 8 / STAR_ROUND_TRIP_S, rel=0.02)


def test_jobs_share_slots_equally_whatever_their_channels(sim):
    jobs = {"a": job(ranks="h0-h3"), "b": job(ranks="h4-h7", channels=2)}
    found = sim("star", {"jobs": jobs}, REDUCES, "defaults.reduction.slots=64",
                "defaults.delay=20us").json["jobs"]
    for name, window in ("a", 1 + 32), ("b", 2 * (1 + 16)):
        # One round trip for the first chunk, which brings the promise of the other slots.
        round_trips = 1 + -(-(256 - 2) // window)
        assert found[name]["completion_s"] == pytest.approx(round_trips * 40.67e-6, rel=0.03)


def test_results_wait_in_their_slots_for_a_paused_port(sim):
    jobs = {"a": job(size="4MiB"),
            "storm": {"pattern": "pause-storm", "from": "h0", "start": "20us", "duration": "1ms"},
            "incast": {"pattern": "incast", "from": "h2-h8", "to": "h1", "size": "1MiB"}}
    result = sim("star", {"jobs": jobs}, REDUCES, "classes.roce.limit=20KB").json
    assert_whole(result["jobs"]["a"])
    assert result["totals"]["drops"] == result["jobs"]["a"]["retransmitted_frames"] == 0
    assert result["jobs"]["a"]["completion_s"] > 1e-3
    assert 15_000 < ports_of(result)["s0.p0"]["peak_queue_bytes"] < 30_000


@pytest.mark.parametrize("impair", [
    "loss=0.01", "duplicate=0.05", "corrupt=0.01", 'reorder=0.05; reorder_delay="20us"'])
def test_it_recovers_on_every_link(sim, impair):
    result = sim(LAB, profile(transport={"timeout": "200us"}), "expect=[]",
                 f"defaults.impair={{{impair}}}").json
    figures = result["jobs"]["a"]
    assert_whole(figures)
    assert figures["duplicate_frames"] + figures["retransmitted_frames"] > 0
    if impair.startswith("loss"):
        lost = sum(port["drop_reasons"]["impair_loss"] for name, port in ports_of(result).items()
                   if name.startswith("leaf") and int(name[-1]) < 4)
        assert 0 < figures["retransmitted_frames"] <= lost
        # A third of the chunks meet a loss somewhere. Most ranks must not get those twice.
        assert figures["duplicate_frames"] < 0.17 * figures["data_rx_frames"]
        assert figures["lost_frames"] is None


def test_it_recovers_from_trimming(sim):
    jobs = {"a": job(transport={"timeout": "200us"}, **{"class": "data"}),
            "load": {"pattern": "stream", "from": "h2-h7", "to": "h0", "duration": "200us",
                     "class": "data"}}
    result = sim("trimming", {"jobs": jobs}, REDUCES, "expect=[]", "classes.data.limit=20KB").json
    assert_whole(result["jobs"]["a"])
    assert result["totals"]["trimmed_frames"] > 0
    assert result["jobs"]["a"]["lost_frames"] is None


def test_a_straggler_may_outlast_the_retries(sim):
    figures = sim(LAB, profile(compute="1ms", stragglers="h5", straggler_factor=10, iterations=2,
                               transport={"timeout": "100us", "retries": 1})).json["jobs"]["a"]
    assert_whole(figures)
    assert figures["completion_s"] == pytest.approx(2 * (10e-3 + 256 * CHUNK_S), rel=0.005)
    assert figures["timeouts"] > 0
    assert figures["retransmitted_frames"] == figures["duplicate_frames"] == 0


def test_a_trees_link_may_come_back_but_must(sim):
    cut = {"kind": "link-down", "link": "leaf2.p4", "at": "30us"}
    keys = {"transport": {"timeout": "100us"}}
    assert_whole(sim(LAB, profile({"cut": cut | {"duration": "300us"}}, **keys)).json["jobs"]["a"])
    error = sim(LAB, profile({"cut": cut}, **keys), code=1).json["jobs"]["a"]["error"]
    assert error.endswith("by way of leaf2, spine0 failed: it got no answer from its tree, and "
                          "used up its retries")


def test_training_halves_its_data_parallel_traffic(sim):
    training = {"pattern": "training", "gpu_flops": 1e15, "overlap": False, "iterations": 2,
                "model": {"layers": 2, "hidden": 256}, "parallel": {"tp": 2},
                "batch": {"sequence": 16}}
    ring, switches = (
        sim(LAB, {"jobs": {"a": training | {"algorithm": algorithm}}}).json["jobs"]["a"]
        for algorithm in ("ring", "in-network"))
    assert_whole(switches)
    assert (ring["groups"]["dp"]["offered_bytes"] / switches["groups"]["dp"]["offered_bytes"]
            == pytest.approx(2 * 7 / 8))
    assert ring["groups"]["tp"]["offered_bytes"] == switches["groups"]["tp"]["offered_bytes"]
    assert switches["step_s"] < 0.75 * ring["step_s"]


def test_threads_change_nothing(sim):
    one, two = (sim("leaf-spine", profile(size="256KiB", channels=2, iterations=2), REDUCES,
                    "defaults.impair.loss=0.002", "expect=[]",
                    options=("--threads", threads)).json for threads in (1, 2))
    assert (one["jobs"], one["nodes"]) == (two["jobs"], two["nodes"])


def test_scapy_agrees_with_the_icrcs_and_the_sum(sim, tmp_path):
    sim("star", profile(ranks="h0-h2", size=5001), REDUCES,
        options=[f"--capture=h{i}=h{i}.pcap" for i in range(3)])
    words = {}
    for frame in (frame for i in range(3) for frame in rdpcap(str(tmp_path / f"h{i}.pcap"))):
        if BTH not in frame:
            continue
        again = frame.copy()
        again[BTH].icrc = None
        assert bytes(again) == bytes(frame) and frame[Ether].dst == "01:00:5e:00:00:fe"
        words.setdefault((frame[BTH].opcode, frame[BTH].psn), []).append(
            int.from_bytes(bytes(frame[BTH].payload)[28:36], "big"))
    for psn in 0, 1:
        assert len(set(words[0xe0, psn])) == 3
        assert words[0xe8, psn] == [sum(words[0xe0, psn]) % 2**64] * 3


@pytest.mark.parametrize("lab, keys, overrides, cause", [
    ("star", {}, [], "s0, the switch of h0, does not reduce; set defaults.reduction.enabled"),
    ("star", {}, [REDUCES, "switches.s0.external=true"], "h0 is linked to the external switch s0"),
    ("peer", {}, [REDUCES], "is a real NIC"),
    ("vxlan", {"ranks": "h0-h1"}, [REDUCES], "h0 is in a tenant"),
    ("torus", {}, [REDUCES], "no tree of at most 3 levels joins the ranks"),
    (LAB, {}, ["switches.spine*.reduction.enabled=false"], "no tree of at most 3 levels"),
    (LAB, {"channels": 3}, ["defaults.reduction.trees=2"], "leaf0 would be in more than the 2 "),
    (LAB, {"qps": 4097}, [], "more than 4096 trees"),
    (LAB, {"pattern": "all-gather"}, [], "in-network"),
    (LAB, {}, ["transport.protocol=uet"], "does not run over UET"),
    (LAB, {"transport": {"congestion": "dcqcn"}}, [], "has no congestion control"),
    (LAB, {"transport": {"connect": "cm"}}, [], "no connections for RDMA CM"),
])
def test_what_cannot_work_is_refused(sim, lab, keys, overrides, cause):
    assert cause in sim(lab, profile(**keys), *overrides, code=2).stderr


def test_two_workers_share_a_switch(weir):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("two workers need two CPUs")
    files = LAB, profile(size="256KiB", channels=2)
    live = weir.run(*files, options=(*SLOW, "--lcores", f"{cpus[0]},{cpus[1]}"), code=0).json
    assert_whole(live["jobs"]["a"])
    assert live["jobs"]["a"]["completion_s"] == pytest.approx(
        weir.sim(*files).json["jobs"]["a"]["completion_s"], rel=0.25)


def test_a_switch_has_room_again_for_the_next_generator(weir):
    lab = sets(REDUCES, "defaults.reduction.trees=1", "fabric.hosts=3")
    options = [*SLOW, "--link-socket", "link"]
    simulated = weir.sim("star", profile(), options=lab).json["jobs"]["a"]
    switch = weir.start("switch", "star", *lab, *options)
    for _ in range(2):
        live = weir("gen", "star", "profile.cfg", *lab, *options, "--json", "-", code=0).json
        assert live["jobs"]["a"]["completion_s"] == simulated["completion_s"]
    switch.stop(0, signal.SIGINT)


def test_a_tree_whose_ranks_could_not_leave_is_forgotten(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets("defaults.reduction={enabled=true; trees=1}"))
    cuts = {host: {"kind": "link-down", "link": host, "at": "10us"} for host in ("h0", "h1")}
    lost = served.play(code=1, events=cuts, jobs={
        "lost": job(ranks="h0-h1", transport={"timeout": "20us", "retries": 0})})
    assert "used up its retries" in lost["jobs"]["lost"]["error"]
    assert_whole(served.play(jobs={"next": job(ranks="h2-h3", start="1ms")})["jobs"]["next"])
    served.stop()


def test_served_jobs_share_slots_as_they_come_and_go(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets("defaults.reduction={enabled=true; trees=2; slots=4}"))

    def window_of_a_brief_job():
        figures = served.play(jobs={"brief": job(ranks="h4-h5")})["jobs"]["brief"]
        return figures["algbw_bps"] * STAR_ROUND_TRIP_S / 8 / CHUNK

    served.start(endless=job(ranks="h0-h1", size="1TB"))
    served.wait_for_frames("endless", 100)
    assert window_of_a_brief_job() == pytest.approx(1 + 2, rel=0.05)

    served.start(second=job(ranks="h2-h3", size="1TB"))
    served.wait_for_frames("second")
    assert "reduction.trees" in served.play(
        code=1, jobs={"third": job(ranks="h4-h5")})["jobs"]["third"]["error"]

    served.ctl("stop")
    wait_until(lambda: "running" not in served.states().values())
    assert window_of_a_brief_job() == pytest.approx(1 + 4, rel=0.05)
    served.stop()
