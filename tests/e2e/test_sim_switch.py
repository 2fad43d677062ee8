# SPDX-License-Identifier: BSD-3-Clause
"""The switch in virtual time, held against formulas."""

import pytest
from shipped import INCAST, STAR, STORM

# FCS, preamble and gap.
OVERHEAD = 24
# The payload's share of the wire, with Ethernet, IPv4, UDP, BTH and ICRC around 4,096 bytes.
EFFICIENCY = 4096 / (4096 + 14 + 20 + 8 + 12 + 4 + OVERHEAD)
# IEEE 802.3 annex 31B: the quanta for which a peer may go on sending, by Gb/s.
REACTION_QUANTA = {1: 2, 10: 67, 25: 80, 40: 118, 100: 394, 400: 905}
ROCE = {"priority": 3, "dscp": 26, "lossless": True}


def star(hosts, classes, **defaults):
    return {"fabric": {"topology": "star", "hosts": hosts}, "classes": classes,
            "defaults": defaults}


def stream(senders, targets, class_name, frame, duration, **keys):
    return {"pattern": "stream", "protocol": "udp", "from": senders, "to": targets,
            "class": class_name, "frame": frame, "duration": duration} | keys


def port(result, number):
    return result["nodes"]["s0"]["ports"][f"p{number}"]


def buffer(result):
    return result["nodes"]["s0"]["buffer"]


def wire_bytes(result, number, priority):
    sent = port(result, number)["priorities"][str(priority)]
    return sent["tx_bytes"] + OVERHEAD * sent["tx_frames"]


def test_incast_is_lossless_at_line_rate(sim):
    result = sim(STAR, INCAST).json
    totals, job = result["totals"], result["jobs"]["incast"]
    assert totals["drops"] == totals["retransmitted_frames"] == 0
    assert totals["pfc_tx_frames"] == totals["pfc_rx_frames"] > 0
    assert job["delivered_bytes"] == 8 * 16_000_000
    assert 97e9 <= job["goodput_bps"] <= 100e9 * EFFICIENCY
    assert job["fairness"] > 0.999
    # Each of the 8 ingresses pauses at alpha B / (1 + 8 alpha), with alpha = 1/8.
    for sender in range(1, 9):
        roce = port(result, sender)["priorities"]["3"]
        assert roce["xoff_tx_frames"] > 0
        assert roce["peak_ingress_bytes"] == pytest.approx(buffer(result)["shared_bytes"] / 16,
                                                           rel=0.02)


def test_lossy_incast_drops_and_recovers(sim):
    result = sim(STAR, INCAST, "classes.roce.lossless=false", "defaults.buffer.size=4MiB",
                 code=1).json
    totals, job = result["totals"], result["jobs"]["incast"]
    assert totals["retransmitted_frames"] >= totals["drops"] > 0
    assert totals["drops"] == port(result, 0)["drop_reasons"]["queue_limit"]
    assert totals["pfc_tx_frames"] == totals["lossless_drops"] == 0
    assert job["finished"] and job["delivered_bytes"] == 8 * 16_000_000


def test_the_seed_decides_the_result(sim):
    def run(seed):
        result = sim(STAR, INCAST, "jobs.incast.size=2MB", options=("--seed", seed)).json
        del result["wall_s"], result["seed"]
        return result

    first = run(7)
    assert run(7) == first
    assert run(8) != first


@pytest.mark.parametrize("queues, alpha", [(1, 1 / 8), (1, 1), (1, 8), (2, 1 / 2), (3, 2),
                                           (4, 1 / 16), (8, 1 / 8), (8, 1)])
def test_saturated_queues_settle_at_the_dynamic_threshold(sim, queues, alpha):
    lab = star(3 * queues, {"bulk": {"priority": 0}}, buffer={"size": "4MiB", "alpha": alpha})
    job = stream(f"h{queues}-h{3 * queues - 1}", f"h0-h{queues - 1}", "bulk", 1024, "1ms")
    result = sim(lab, {"jobs": {"load": job}}).json
    expected = pytest.approx(alpha * 4 * 2**20 / (1 + queues * alpha), rel=0.02)
    for target in range(queues):
        assert port(result, target)["queue"]["p50_bytes"] == expected
        assert port(result, target)["peak_queue_bytes"] == expected


def contend(sim, classes, frames, rates):
    """Each class has a sender of its own for h0. Returns their shares of its wire for 10 ms."""
    classes = {f"c{p}": {"priority": p, "dscp": 8 * p, "limit": "20KB"} | keys
               for p, keys in enumerate(classes)}
    jobs = {name: stream(f"h{p + 1}", "h0", name, frames[p], "10ms", rate=rates[p])
            for p, name in enumerate(classes)}
    result = sim(star(len(classes) + 1, classes, mtu=9202, speed="40G"), {"jobs": jobs}).json
    return [wire_bytes(result, 0, p) / (40e9 / 8 * 10e-3) for p in range(len(classes))]


@pytest.mark.parametrize("weights, frames", [
    ([50, 50], [1024, 1024]),
    ([20, 30, 50], [1024, 1024, 1024]),
    ([20, 30, 50], [60, 9216, 1500]),
    ([1, 2, 4], [9216, 4096, 300]),
])
def test_dwrr_shares_wire_time_by_weight(sim, weights, frames):
    shares = contend(sim, [{"weight": w} for w in weights], frames, ["100%"] * 3)
    assert shares == pytest.approx([w / sum(weights) for w in weights], rel=0.01)


def test_dwrr_passes_on_what_a_class_leaves(sim):
    shares = contend(sim, [{"weight": w} for w in (10, 20, 70)], [1024] * 3,
                     ["100%", "100%", "10%"])
    assert shares == pytest.approx([0.3, 0.6, 0.1], rel=0.01)


def test_strict_classes_are_served_first(sim):
    classes = [{"weight": 100}, {"strict": True}, {"strict": True}]
    assert contend(sim, classes, [1024] * 3, ["100%", "30%", "40%"]) == pytest.approx(
        [0.3, 0.3, 0.4], rel=0.01)
    assert contend(sim, classes, [1024] * 3, ["100%", "100%", "70%"]) == pytest.approx(
        [0, 0.3, 0.7], abs=0.003)


def frame_sizes(cell):
    edges = [n * cell + extra for n in (1, 2, 3) for extra in (-3, 0, 1)]
    return sorted({60, 61, 1514, 4154, 9215, 9216} | {size for size in edges if size < 9216})


def overrun(sim, gbps, delay_us, cell, *overrides):
    """The worst case for headroom, at a port for each frame size. Returns those ports.

    h0 takes nothing, its senders react as late as the standard allows, and their pauses wait
    behind the longest frames.
    """
    sizes = frame_sizes(cell)
    reaction_ns = REACTION_QUANTA[gbps] * 512 / gbps
    limit = 30_000
    start_ns = round(2000 * delay_us + reaction_ns + 1000)
    busy_ns = 2 * start_ns + round((limit + 4 * 9216) * 8 / gbps)
    lab = star(1 + 2 * len(sizes), {"bulk": {"priority": 0}, "roce": ROCE | {"limit": limit}},
               speed=f"{gbps}G", delay=f"{delay_us}us", reaction=f"{reaction_ns}ns", mtu=9202,
               buffer={"size": "2GiB", "cell": cell})
    jobs = {"stop": {"pattern": "pause-storm", "from": "h0",
                     "duration": f"{start_ns + busy_ns}ns"}}
    for i, size in enumerate(sizes, 1):
        jobs[f"load{i}"] = stream(f"h{i}", "h0", "roce", size, f"{busy_ns}ns",
                                  start=f"{start_ns}ns")
        jobs[f"back{i}"] = stream(f"h{i + len(sizes)}", f"h{i}", "bulk", 9216,
                                  f"{start_ns + busy_ns}ns")
    result = sim(lab, {"jobs": jobs}, *overrides).json
    headroom = buffer(result)["headroom_bytes"] // (1 + 2 * len(sizes))
    return headroom, [port(result, i + 1) for i in range(len(sizes))]


@pytest.mark.parametrize("gbps, delay_us, cell", [
    (1, 1, 256), (10, 0, 64), (25, 5, 128), (40, 1, 208), (100, 0.01, 256), (100, 1, 64),
    (100, 1, 256), (100, 1, 4096), (100, 20, 80), (400, 1, 256), (400, 5, 512),
])
def test_computed_headroom_is_enough_and_a_tenth_is_not(sim, gbps, delay_us, cell):
    headroom, ports = overrun(sim, gbps, delay_us, cell)
    peaks = [p["priorities"]["3"]["peak_headroom_bytes"] for p in ports]
    assert [p["drops"] for p in ports] == [0] * len(ports)
    assert min(peaks) > 0

    # What the round trip and the reaction alone must bring, for the frames that waste the most.
    in_flight = delay_us * gbps * 250 + REACTION_QUANTA[gbps] * 64
    certain = [in_flight // (size + OVERHEAD) * -(-size // cell) * cell
               for size in frame_sizes(cell)]
    assert all(peak >= least for peak, least in zip(peaks, certain))

    _, ports = overrun(sim, gbps, delay_us, cell, f"classes.roce.headroom={headroom // 10}",
                       "expect=[]")
    lost = [p["drop_reasons"]["headroom_full"] > 0 for p in ports]
    assert lost == [peak > -(-(headroom // 10) // cell) * cell for peak in peaks]
    assert any(lost)


def test_the_watchdog_frees_the_victims_of_a_stuck_receiver(sim):
    result = sim(STAR, STORM).json
    stuck = port(result, 0)
    assert stuck["priorities"]["3"]["storms_detected"] == result["totals"]["watchdog_storms"] == 1
    assert stuck["drop_reasons"]["watchdog_egress"] == result["totals"]["drops"] > 0
    victim = result["jobs"]["victim"]
    assert victim["lost_frames"] == 0
    # It starts at 8 ms, waits for the first poll after 200 ms, and then needs 1.3 ms.
    assert 0.200 - 0.008 < victim["completion_s"] < 0.210 - 0.008 + 0.002


@pytest.mark.parametrize("override", ["enabled=false", "action=alert"])
def test_without_it_they_wait_for_the_whole_storm(sim, override):
    result = sim(STAR, STORM, f"defaults.watchdog.{override}", code=1).json
    assert result["totals"]["drops"] == 0
    assert result["jobs"]["victim"]["completion_s"] > 0.500 - 0.008


@pytest.mark.parametrize("target_gbps, sender_gbps", [(25, [400]), (10, [100, 25, 40]),
                                                      (400, [10]), (100, [400, 100, 200])])
def test_ports_of_mixed_speeds(sim, target_gbps, sender_gbps):
    speeds = [f"hosts.h{i}.speed={g}G" for i, g in enumerate([target_gbps, *sender_gbps])]
    result = sim(STAR, INCAST, *speeds, f"jobs.incast.from=h1-h{len(sender_gbps)}",
                 "jobs.incast.size=8MB").json
    job = result["jobs"]["incast"]
    narrowest_bps = min(target_gbps, sum(sender_gbps)) * 1e9
    assert 0.99 < job["goodput_bps"] / (narrowest_bps * EFFICIENCY) <= 1
    assert (result["totals"]["pfc_tx_frames"] > 0) == (sum(sender_gbps) > target_gbps)
    # A faster sender gains nothing, because each has a queue of its own.
    assert job["slowest_flow_bps"] > 0.99 * job["fastest_flow_bps"]


@pytest.mark.parametrize("fabric, endpoints", [
    ({"topology": "star", "hosts": 18}, 4096),
    ({"topology": "leaf-spine", "leaves": 2, "hosts_per_leaf": 8}, 4000),
], ids=["bridge", "router"])
def test_the_default_table_holds_every_address_of_the_lab(sim, fabric, endpoints):
    """A bridge floods to an address that it has no room for, and a router drops."""
    lab = {"fabric": fabric, "classes": {"roce": ROCE}, "defaults": {"endpoints": endpoints}}
    result = sim(lab, {"jobs": {"j": {"pattern": "permutation", "ranks": "all", "size": 8}}}).json
    assert result["totals"]["drops"] == result["totals"]["retransmitted_frames"] == 0


@pytest.mark.parametrize("queueing, least_s, most_s", [("voq", 0, 3e-6), ("fifo", 15e-6, 25e-6)])
def test_only_in_a_fifo_does_a_quiet_port_wait_for_the_others(sim, queueing, least_s, most_s):
    """At 400G a full queue of 1 MB takes 20 us."""
    lab = {"fabric": {"topology": "star", "hosts": 4},
           "defaults": {"speed": "400G", "delay": "100ns", "queueing": queueing},
           "classes": {"bulk": {"priority": 0, "limit": "1MB"}}}
    stream = {"pattern": "stream", "to": "h0", "class": "bulk", "frame": 1024}
    jobs = {"load": stream | {"from": "h1-h2", "rate": "100%", "duration": "300us"},
            "quiet": stream | {"from": "h3", "rate": "5%", "start": "100us", "duration": "100us"}}
    latency = sim(lab, {"jobs": jobs}).json["jobs"]["quiet"]["latency"]
    assert least_s < latency["p50_s"] < most_s
