# SPDX-License-Identifier: BSD-3-Clause
"""Routed fabrics in virtual time: balancing, DCTCP and events."""

import math
import statistics
import subprocess

import pytest
from test_sim_switch import EFFICIENCY, OVERHEAD, ROCE, star

SEEDS = range(1, 11)
ANY_ORDER = "transport.out_of_order=true"
# A full frame of a WRITE on the wire.
FRAME_BITS = 8 * 4096 / EFFICIENCY


def leaf_spine(leaves, spines, hosts_per_leaf, **defaults):
    return {"fabric": {"topology": "leaf-spine", "leaves": leaves, "spines": spines,
                       "hosts_per_leaf": hosts_per_leaf},
            "classes": {"roce": ROCE}, "defaults": defaults}


def profile(job, transport=None, **events):
    return {"jobs": {"j": job}, "transport": {"pmtu": 4096} | (transport or {}), "events": events}


def write(size, source="h0", target="h1", **keys):
    return {"pattern": "incast", "from": source, "to": target, "size": size, **keys}


def stream(duration, source="h0", target="h1", **keys):
    """Two million frames a second."""
    return {"pattern": "stream", "from": source, "to": target, "protocol": "udp", "rate": "16G",
            "frame": 1000 - OVERHEAD, "duration": duration, "class": "roce", **keys}


def event(kind, at, link="leaf0-spine0", **keys):
    return {"kind": kind, "at": at, "link": link, **keys}


def balance(**keys):
    return [f"defaults.balance.{key}={value}" for key, value in keys.items()]


def balanced(result, node):
    """The bytes of each port that got any by a choice."""
    return [port["balanced_bytes"] for port in result["nodes"][node]["ports"].values()
            if port["balanced_bytes"]]


def drops(result, reason):
    return sum(port["drop_reasons"][reason] for node in result["nodes"].values()
               for port in node["ports"].values())


@pytest.mark.parametrize("spray", ["quality", "round-robin"])
def test_spraying_brings_a_permutation_near_its_ideal(sim, spray):
    lab = leaf_spine(4, 4, 4, speed="400G")
    shuffle = profile({"pattern": "permutation", "ranks": "all", "size": "10MB"}, {"ack_every": 1})
    hashed = sim(lab, shuffle).json
    sprayed = sim(lab, shuffle, ANY_ORDER, *balance(mode="spray", spray=spray)).json
    ideal_s = 8 * 10e6 / 400e9 / EFFICIENCY

    assert ideal_s < sprayed["jobs"]["j"]["completion_s"] < 1.15 * ideal_s
    assert hashed["jobs"]["j"]["completion_s"] > 1.95 * ideal_s
    assert hashed["jobs"]["j"]["reordered_frames"] == 0 < sprayed["jobs"]["j"]["reordered_frames"]
    assert sprayed["totals"]["retransmitted_frames"] == sprayed["totals"]["drops"] == 0
    assert sprayed["nodes"]["leaf0"]["balance"]["max_over_mean"] < 1.01


def test_evenness_is_max_over_mean_and_jains_index(sim):
    result = sim(leaf_spine(2, 4, 1), profile(stream("200us", flows=20))).json
    sent, figures = balanced(result, "leaf0"), result["nodes"]["leaf0"]["balance"]
    assert (figures["ports"], figures["balanced_bytes"]) == (4, 400 * (1000 - OVERHEAD))
    assert figures["max_over_mean"] == pytest.approx(4 * max(sent) / sum(sent))
    assert figures["fairness"] == pytest.approx(sum(sent) ** 2 / 4 / sum(n * n for n in sent))


def test_equal_hash_seeds_polarize_the_second_tier(sim):
    lab = {"fabric": {"topology": "fat-tree", "k": 4}, "classes": {"roce": ROCE}}
    flows = profile(stream("200us", target="h15", flows=400))

    def cores_used(result):
        return sum(any(port["rx_frames"] > 10 for port in node["ports"].values())
                   for name, node in result["nodes"].items() if name.startswith("core"))

    assert cores_used(sim(lab, flows).json) == 4
    assert cores_used(sim(lab, flows, *balance(seed=7)).json) == 2


def test_flowlets_beat_ecmp_on_bursty_collectives(sim):
    # Every edge of the ring goes from one leaf to another.
    ring = [f"h{4 * leaf + host}" for host in range(4) for leaf in range(4)]
    bursts = profile({"pattern": "allreduce", "ranks": ring, "size": "1MB", "iterations": 2,
                      "gap": "200us"})
    jobs = {mode: [sim(leaf_spine(4, 4, 4), bursts, *balance(mode=mode),
                       options=("--seed", seed)).json["jobs"]["j"]
                   for seed in SEEDS] for mode in ("ecmp", "flowlet")}
    busbw = {mode: [job["busbw_bps"] for job in jobs[mode]] for mode in jobs}

    assert statistics.mean(busbw["flowlet"]) > 1.1 * statistics.mean(busbw["ecmp"])
    assert all(job["reordered_frames"] == job["retransmitted_frames"] == 0
               for job in jobs["flowlet"])


def diamond():
    """h0 - a - (near or far) - b - h1. The way through `far` takes 30 us longer."""
    def router(**ports):
        return {"mode": "router", "ports": ports}

    return {"classes": {"roce": ROCE}, "hosts": {"h0": {"link": "a.h"}, "h1": {"link": "b.h"}},
            "switches": {"a": router(h={}, near={}, far={}), "b": router(h={}, near={}, far={}),
                         "near": router(a={"link": "a.near"}, b={"link": "b.near"}),
                         "far": router(a={"link": "a.far", "delay": "31us"}, b={"link": "b.far"})}}


@pytest.mark.parametrize("gap_us, idle_us, moves, reorders", [
    (32, 31, True, False), (20, 31, False, False), (20, 19, True, True)])
def test_flowlets_reorder_only_with_too_short_an_idle_time(sim, gap_us, idle_us, moves, reorders):
    frames = profile(stream("4ms", rate=f"{8000 // gap_us}M"))
    result = sim(diamond(), frames, *balance(mode="flowlet", idle=f"{idle_us}us")).json
    assert len(balanced(result, "a")) == (2 if moves else 1)
    assert (result["jobs"]["j"]["reordered_frames"] > 0) == reorders


def test_spraying_needs_a_receiver_that_waits_long_enough(sim):
    def resent(*overrides):
        result = sim(diamond(), profile(write("200KB"), {"timeout": "1ms"}), *balance(mode="spray"),
                     *overrides).json
        assert result["totals"]["drops"] == 0
        return result["totals"]["retransmitted_frames"]

    assert resent(ANY_ORDER, "transport.reorder_timeout=31us") == 0
    assert 0 < resent(ANY_ORDER, "transport.reorder_timeout=20us") < resent()


@pytest.mark.parametrize("job, overrides", [
    (write("16MB", "h1-h31", "h0"), []),
    ({"pattern": "permutation", "ranks": "all", "size": "16MB"}, ["fabric.spines=2"]),
    ({"pattern": "permutation", "ranks": "all", "size": "16MB"},
     ["switches.spine0.ports.p2.speed=100G"])], ids=["incast", "oversubscribed", "slow link"])
def test_by_default_frames_that_wait_in_queues_are_not_sent_again(sim, job, overrides):
    def resent(*more):
        result = sim(leaf_spine(4, 8, 8, speed="400G", buffer={"size": "64MiB"}), profile(job),
                     *balance(mode="spray"), ANY_ORDER, *overrides, *more).json
        assert result["totals"]["drops"] == 0
        return result["totals"]["retransmitted_frames"]

    assert resent("transport.reorder_timeout=100us") > 0
    assert resent() == 0


def test_spines_and_leaves_mark_by_their_own_curves(sim):
    """Three leaves send to a fourth through one spine, whose port to that leaf fills."""
    def marks(*overrides):
        result = sim(leaf_spine(4, 1, 1), profile(write("2MB", "h1-h3", "h0")),
                     'classes.roce.ecn={kmin="10KB"; kmax="10KB"; pmax=1}', *overrides).json
        return result["nodes"]["spine0"]["ports"]["p0"]["ecn_marked_frames"]

    late = '.classes.roce.ecn={kmin="9MB"; kmax="9MB"}'
    assert marks(f"switches.leaf*{late}") == marks() > 1000
    assert marks(f"switches.spine*{late}") == 0


def dctcp(sim, flows, k_frames, delay):
    """The share of full goodput after the start, and the queue's 95th percentile in frames."""
    charged = 17 * 256
    ecn = {"kmin": k_frames * charged, "kmax": k_frames * charged, "pmax": 1}
    short, long = (
        sim(star(flows + 1, {"roce": ROCE | {"ecn": ecn}}, speed="10G", delay=delay),
            profile(write(size // flows, f"h1-h{flows}", "h0"),
            {"congestion": "dctcp", "dctcp": {"initial_window": 2}})).json
        for size in (100_000_000, 200_000_000))
    assert long["totals"]["pfc_tx_frames"] == long["totals"]["cnp_tx_frames"] == 0
    assert long["jobs"]["j"]["fairness"] > 0.99
    [switch] = [node for node in long["nodes"].values() if "buffer" in node]
    time_s = long["jobs"]["j"]["completion_s"] - short["jobs"]["j"]["completion_s"]
    return 8e8 / time_s / 10e9 / EFFICIENCY, switch["ports"]["p0"]["queue"]["p95_bytes"] / charged


@pytest.mark.parametrize("flows", [2, 5, 10, 20])
def test_dctcp_fills_the_link_with_a_queue_of_at_most_k_plus_n(sim, flows):
    """The paper's K + N is for flows that are all in step, and marks that wait in the queue."""
    share, queue_frames = dctcp(sim, flows, 65, "25us")
    assert share > 0.999
    assert 65 < queue_frames < 65 + flows + 0.5


def test_dctcp_needs_a_threshold_of_a_seventh_of_the_pipe(sim):
    pipe_frames = 10e9 * 400e-6 / FRAME_BITS
    assert dctcp(sim, 2, math.ceil(pipe_frames / 7), "100us")[0] > 0.99
    assert dctcp(sim, 2, 2, "100us")[0] < 0.99


# With round robin, exactly every other frame takes spine0.
HALVES = leaf_spine(2, 2, 1, balance={"mode": "spray", "spray": "round-robin"}, failover="200us")


@pytest.mark.parametrize("link", ["leaf0-spine0", "spine0-leaf1"])
@pytest.mark.parametrize("failover_us", [50, 400])
def test_a_failure_loses_what_is_sent_until_the_failover(sim, link, failover_us):
    result = sim(HALVES, profile(stream("1ms"), cut=event("link-down", "100us", link)),
                 f"defaults.failover={failover_us}us").json
    cut = result["events"]["cut"]
    assert cut["lost_frames"] == pytest.approx(failover_us, abs=2)
    assert cut["recovery_s"] == pytest.approx(failover_us * 1e-6, abs=2e-6)
    assert cut["lost_frames"] == drops(result, "link_down") == result["jobs"]["j"]["lost_frames"]


@pytest.mark.parametrize("events, lost, missed", [
    ({"cut": event("link-down", "100us", duration="300us")}, 200, 500),
    ({"cut": event("link-down", "100us"), "mend": event("link-up", "400us")}, 200, 500),
    ({"flap": event("link-down", "100us", duration="50us")}, 50, 100),
    ({"late": event("link-down", "250us", duration="150us"),
      "early": event("link-down", "100us", duration="150us")}, 200, 500),
    ({"long": event("link-down", "100us", duration="300us"),
      "short": event("link-down", "150us", "spine0-leaf0", duration="10us")}, 200, 500),
], ids=["duration", "link-up", "flap", "adjoining", "nested"])
def test_a_link_that_comes_back_is_used_again(sim, events, lost, missed):
    result = sim(HALVES, profile(stream("1ms"), **events)).json
    assert sum(each["lost_frames"] for each in result["events"].values()) == pytest.approx(
        lost, abs=2)
    assert result["nodes"]["spine0"]["ports"]["p1"]["tx_frames"] == pytest.approx(
        1000 - missed, abs=4)


@pytest.mark.parametrize("kind, keys", [
    ("link-down", {}), ("link-silent", {}), ("bit-errors", {"bit_error_rate": 0.01})])
def test_an_event_ends_on_time_after_the_last_frame_has_been_sent(sim, kind, keys):
    """The stream's 20 us of frames reach the far leaf after 300 us, when the event is over."""
    lab = leaf_spine(2, 1, 1, delay="100us", failover="1us")
    fault = event(kind, "10us", "spine0-leaf1", duration="50us", **keys)
    result = sim(lab, profile(stream("20us"), fault=fault)).json
    assert result["events"]["fault"]["happened"]
    assert (result["jobs"]["j"]["data_rx_frames"], result["totals"]["drops"]) == (40, 0)


def test_a_run_does_not_wait_for_an_event_to_end(sim):
    cut = event("link-down", "100us", duration="1s")
    result = sim(HALVES, profile(stream("1ms"), cut=cut)).json
    assert result["elapsed_s"] < 2e-3 and result["log"]["counts"]["link_up"] == 0


def test_a_detour_serves_when_no_shortest_path_is_left(sim):
    result = sim(leaf_spine(3, 2, 1, failover="100us"),
                 profile(stream("1ms", flows=16), a=event("link-down", "0us"),
                 b=event("link-down", "0us", "leaf1-spine1"))).json
    assert result["jobs"]["j"]["lost_frames"] == pytest.approx(200, abs=5)
    assert sum(port["tx_frames"] for port in result["nodes"]["leaf2"]["ports"].values()) > 1790


def test_rc_recovers_with_naks_and_the_result_times_it(sim):
    lab = leaf_spine(2, 2, 1, failover="200us")
    result = sim(lab,
                 profile(write("10MB", qps=16), {"timeout": "1ms", "ack_every": 1},
                         cut=event("link-down", "100us"), later=event("link-up", "1s"))).json
    job, cut = result["jobs"]["j"], result["events"]["cut"]
    assert job["delivered_bytes"] == 10_000_000 and job["nak_tx_frames"] > 0 == job["timeouts"]
    assert job["retransmitted_frames"] >= job["data_tx_frames"] - job["data_rx_frames"] > 0
    assert 200e-6 < cut["recovery_s"] < 250e-6
    assert not result["events"]["later"]["happened"] and result["elapsed_s"] < 0.1


def test_naks_after_a_link_comes_up_are_put_down_to_that(sim):
    """When the flows move back to the short way, they overtake themselves."""
    lab = diamond() | {"defaults": {"failover": "10us"}}
    result = sim(lab,
                 profile(write("5MB", qps=16), {"ack_every": 1},
                         cut=event("link-down", "0us", "a-near"),
                         mend=event("link-up", "250us", "a-near"))).json
    cut, mend = result["events"]["cut"], result["events"]["mend"]
    assert cut["recovery_s"] < 250e-6
    assert mend["lost_frames"] == 0 and 10e-6 < mend["recovery_s"] < 250e-6


def test_a_host_that_is_cut_off_fails_its_job(sim):
    result = sim(HALVES,
                 profile(write("10MB"), {"timeout": "1ms", "out_of_order": True},
                         cut=event("link-down", "100us", "h1")), code=1).json
    assert "retries" in result["jobs"]["j"]["error"]
    assert result["events"]["cut"]["recovery_s"] is None


@pytest.mark.parametrize("rate", [1e-5, 1e-4])
def test_bit_errors_lose_frames_by_their_length(sim, rate):
    optic = event("bit-errors", "1ms", "h1", bit_error_rate=rate, duration="10ms")
    result = sim(HALVES, profile(stream("12ms"), optic=optic)).json
    chance = 1 - (1 - rate) ** (8 * (1000 - OVERHEAD + 4))
    lost = result["events"]["optic"]["lost_frames"]
    assert lost == pytest.approx(20000 * chance, abs=4 * math.sqrt(20000 * chance * (1 - chance)))
    assert lost == drops(result, "fcs") == result["jobs"]["j"]["lost_frames"]


def test_a_bad_optic_costs_selective_recovery_only_what_it_loses(sim):
    lossy = profile(write("20MB"), {"timeout": "200us"},
                    optic=event("bit-errors", "0us", "h1", bit_error_rate=3e-7))
    going_back = sim(leaf_spine(2, 2, 1), lossy).json
    selective = sim(leaf_spine(2, 2, 1), lossy, ANY_ORDER).json
    job, lost = selective["jobs"]["j"], selective["events"]["optic"]["lost_frames"]
    assert 20 < lost <= job["retransmitted_frames"] <= lost + 2 * job["timeouts"]
    assert going_back["jobs"]["j"]["retransmitted_frames"] > 10 * lost


def test_a_slow_link_holds_traffic_back_for_as_long_as_it_is_slow(sim):
    def completion_s(**events):
        result = sim(leaf_spine(2, 1, 1), profile(write("20MB"), **events)).json
        assert result["totals"]["drops"] == 0
        return result["jobs"]["j"]["completion_s"]

    slow = event("link-speed", "100us", speed="25G", duration="1ms")
    slower = event("link-speed", "200us", speed="10G", duration="500us")
    assert completion_s(a=slow) - completion_s() == pytest.approx(750e-6, abs=3e-6)
    assert completion_s(a=slow, b=slower) - completion_s() == pytest.approx(825e-6, abs=5e-6)


def test_spraying_by_quality_spares_a_slow_link(sim):
    def goodput_bps(spray):
        return sim(HALVES, profile(write("20MB"), slow=event("link-speed", "0us", speed="10G")),
                   ANY_ORDER, "transport.reorder_timeout=10ms",
                   *balance(spray=spray)).json["jobs"]["j"]["goodput_bps"]

    assert goodput_bps("round-robin") == pytest.approx(20e9 * EFFICIENCY, rel=0.01)
    assert goodput_bps("quality") > 0.97 * 100e9 * EFFICIENCY


def stuck(at, duration):
    return {"kind": "stuck-pause", "host": "h1", "class": "roce", "at": at, "duration": duration}


def test_a_stuck_host_stops_its_traffic_and_loses_nothing(sim):
    free = sim(leaf_spine(2, 1, 1), profile(write("10MB"))).json
    held = sim(leaf_spine(2, 1, 1),
               profile(write("10MB"), a=stuck("100us", "2ms"),
               b=stuck("200us", "100us"))).json
    assert held["jobs"]["j"]["completion_s"] - free["jobs"]["j"]["completion_s"] == pytest.approx(
        2e-3, abs=2e-6)
    assert held["totals"]["drops"] == held["totals"]["watchdog_storms"] == 0


def test_a_stuck_host_trips_the_watchdog(sim):
    lab = leaf_spine(2, 1, 1, watchdog={"detect": "1ms", "restore": "1ms", "poll": "100us"})
    result = sim(lab, profile(write("10MB"), {"timeout": "2ms"}, nic=stuck("100us", "3ms"))).json
    queue = result["nodes"]["leaf1"]["ports"]["p0"]["priorities"]["3"]
    assert queue["storms_detected"] == 1 and drops(result, "watchdog_egress") > 0
    assert 3e-3 < result["events"]["nic"]["recovery_s"] < result["jobs"]["j"]["completion_s"]


@pytest.mark.parametrize("mode", ["ecmp", "flowlet", "spray"])
def test_a_run_with_every_event_repeats_from_its_seed(sim, mode):
    chaos = profile({"pattern": "permutation", "ranks": "all", "size": "3MB", "qps": 2},
                    {"timeout": "300us", "out_of_order": True, "congestion": "dctcp"},
                    cut=event("link-down", "20us", duration="150us"),
                    optic=event("bit-errors", "0us", "leaf1-spine1", bit_error_rate=1e-6),
                    slow=event("link-speed", "50us", "leaf2-spine0", speed="25G"),
                    nic=stuck("30us", "100us"))
    lab = leaf_spine(3, 2, 2, failover="50us", balance={"mode": mode}, ip_version=6)
    first, again, other = (sim(lab, chaos,
                               options=("--seed", seed)).json | {"wall_s": 0} for seed in (1, 1, 2))
    assert first == again and first["jobs"] != other["jobs"]
    assert first["jobs"]["j"]["delivered_bytes"] == 18_000_000 and first["totals"]["drops"] > 0


@pytest.mark.parametrize("version, hops", [(4, "ip.ttl"), (6, "ipv6.hlim")])
def test_tshark_accepts_routed_frames(weir, sim, tmp_path, version, hops):
    sim(leaf_spine(2, 2, 1, ip_version=version),
        profile(write("20KB"), {"congestion": "dctcp"}))
    weir("sim", "lab.cfg", "profile.cfg", "--capture", "h1=h1.pcap", code=0)

    def show(where):
        return subprocess.run(
            ["tshark", "-r", tmp_path / "h1.pcap", "-o", "ip.check_checksum:TRUE", "-o",
             "udp.ignore_ipv6_zero_checksum:TRUE", "-Y", where, "-T", "fields", "-e", hops],
            capture_output=True, text=True, check=True).stdout.split()

    assert show("infiniband.bth.opcode < 17 && !(_ws.expert.severity >= warning)") == ["61"] * 5
    assert weir("analyze", "h1.pcap", "--json", "-", code=0).json["capture"]["roce_frames"] == 10
