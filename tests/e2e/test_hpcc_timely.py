# SPDX-License-Identifier: BSD-3-Clause
"""HPCC and TIMELY on RC, in virtual time."""

import pytest
from conftest import ROOT, sets
from shipped import INCAST, PROFILES, STAR
from test_telemetry import ENABLED, LAB, captures, decode, job

SIXTEEN = PROFILES / "telemetry/incast.cfg"
each_algorithm = pytest.mark.parametrize("algorithm", ["hpcc", "timely"])


def test_hpcc_holds_a_short_queue_at_16_to_1(sim):
    result = sim(STAR, SIXTEEN, *ENABLED, "fabric.hosts=17", "defaults.speed=100G",
                 "jobs.incast.size=20MB").json
    assert result["nodes"]["s0"]["ports"]["p0"]["queue"]["p95_bytes"] < 15_000
    assert result["jobs"]["incast"]["goodput_bps"] > 85e9
    assert result["jobs"]["incast"]["fairness"] > 0.95
    assert result["totals"]["pfc_tx_frames"] == 0


@pytest.mark.parametrize("speed, senders", [(10, 16), (25, 4), (100, 64)])
def test_hpcc_is_fair_where_a_round_trip_holds_few_frames(sim, speed, senders):
    figures = sim(STAR, SIXTEEN, *ENABLED, f"fabric.hosts={senders + 1}",
                  f"jobs.incast.from=h1-h{senders}", f"defaults.speed={speed}G",
                  f"jobs.incast.size={64 // senders}MB").json["jobs"]["incast"]
    assert figures["fairness"] > 0.95
    assert figures["goodput_bps"] > 0.85 * speed * 1e9


def test_short_flows_have_their_shortest_tail_under_hpcc(sim):
    tails = {algorithm: sim(LAB, PROFILES / "telemetry/mice-and-elephants.cfg",
                            f"transport.congestion={algorithm}",
                            f"transport.telemetry={algorithm == 'hpcc'}".lower())
             .json["jobs"]["mice"]["message_time"] for algorithm in ("hpcc", "dcqcn", "timely")}
    for key in ("p95_s", "p99_s"):
        assert tails["hpcc"][key] < 0.8 * min(tails["dcqcn"][key], tails["timely"][key])


@pytest.mark.parametrize("utilization", [0.5, 0.95])
def test_hpcc_fills_the_slowest_link_to_its_target(sim, utilization):
    figures = sim(LAB, job('size = "10MB";'), "transport.congestion=hpcc",
                  "fabric.uplink_speed=40G",
                  f"transport.hpcc.utilization={utilization}").json["jobs"]["a"]
    assert figures["goodput_bps"] == pytest.approx(utilization * 40e9 * 4096 / 4310, rel=0.02)


def test_hpccs_window_counts_bytes_so_small_messages_fill_the_link(sim):
    figures = sim(LAB, job('size = "1MB"; message = 512;'),
                  "transport.congestion=hpcc").json["jobs"]["a"]
    assert figures["goodput_bps"] > 0.85 * 100e9 * 512 / (512 + 230)


@each_algorithm
def test_the_automatic_base_rtt_allows_for_jitter(sim, algorithm):
    figures = sim(LAB, job('size = "20MB";'), f"transport.congestion={algorithm}",
                  "defaults.impair.jitter=5us").json["jobs"]["a"]
    assert figures["goodput_bps"] > 75e9


def test_acks_return_the_records_untouched(sim, tmp_path):
    sim(LAB, job('size = "100KB";'), "transport.congestion=hpcc",
        options=captures(tmp_path, "h0", "h8"))
    data = {frame["psn"][0]: frame for frame in decode(tmp_path / "h0") if frame["ns"] == [1]}
    acks = [frame for frame in decode(tmp_path / "h8") if frame["opcode"] == [0x11]]
    assert len(acks) == len(data) == 25
    for ack in acks:
        assert (ack["ns"], ack["overflow"], len(ack["id"])) == ([2], [0], 3)
        for field in ("id", "eif", "tsf", "qdepth", "nsdata_wide"):
            assert ack[field] == data[ack["psn"][0]][field]


@pytest.mark.parametrize("speed, most_bytes", [(10, 150_000), (100, 150_000), (400, 450_000)])
def test_timelys_defaults_suit_any_speed(sim, speed, most_bytes):
    result = sim(STAR, job('size = "20MB";', "h1-h2"), "transport.congestion=timely",
                 f"defaults.speed={speed}G").json
    assert result["nodes"]["s0"]["ports"]["p0"]["queue"]["p95_bytes"] < most_bytes
    assert result["jobs"]["a"]["goodput_bps"] > 0.8 * speed * 1e9
    assert result["totals"]["pfc_tx_frames"] == 0


def test_timely_does_not_slow_a_lone_sender(sim):
    timely, none = (sim(LAB, job('size = "4MB";'), f"transport.congestion={algorithm}")
                    .json["jobs"]["a"]["completion_s"] for algorithm in ("timely", "none"))
    assert timely == pytest.approx(none, rel=1e-3)


@each_algorithm
def test_every_pattern_finishes_despite_loss(sim, algorithm):
    patterns = {
        "allreduce": 'ranks = "h0-h11"; size = "400KB";',
        "all-to-all": 'ranks = "h4-h11"; size = "400KB";',
        "permutation": 'ranks = "all"; size = "100KB"; verb = "send";',
        "rpc": 'from = "h8-h9"; to = "h0"; request = 100; response = "20KB"; calls = 20;',
    }
    profile = "jobs = {" + "".join(f'{name} = {{ pattern = "{name}"; {keys} }};'
                                   for name, keys in patterns.items()) + "}; expect = [];"
    result = sim(LAB, profile, f"transport.congestion={algorithm}", "transport.timeout=200us",
                 "transport.retries=100", "switches.leaf0.impair.loss=1%").json
    for figures in result["jobs"].values():
        assert figures["delivered_bytes"] == figures["offered_bytes"]
    assert result["totals"]["retransmitted_frames"] > 0


@pytest.mark.parametrize("lab, overrides, cause", [
    (STAR, [], "hpcc needs telemetry, which rides in an IPv6 header, and h0 has IPv4"),
    (STAR, ["defaults.ip_version=6"], "hpcc needs telemetry, and h0 has none"),
    (LAB, ["switches.spine1.telemetry.enabled=false"], "and spine1 has none"),
    (LAB, ["transport.telemetry=false"], "transport.telemetry is false"),
    (LAB, ["hosts.h2.telemetry.namespace=5"], "h1 has 1 but h2 has 5"),
    (LAB, ["defaults.balance.mode=spray"], "leaf0 sprays"),
    (LAB, ["defaults.balance.mode=flowlet"], "leaf0 moves flowlets"),
    (LAB, ["transport.out_of_order=true"], "does not work with out_of_order"),
    (LAB, ["defaults.telemetry.hops=2"], "each of 3 switches on the longest path, and h0 leaves"),
    (LAB, ["jobs.incast.verb=read"], "hpcc does not work with READ"),
    (LAB, ["transport.protocol=uet"], "hpcc is for RC"),
    (ROOT / "config/dragonfly.cfg", [*ENABLED, "fabric.routing=ugal"], 'routing = "minimal"'),
    (ROOT / "config/torus.cfg", [*ENABLED, "fabric.shape=[8,8]", "fabric.routing=minimal"],
     "room for 7 at most"),
    (LAB, ["transport.congestion=timely", "jobs.incast.verb=read"], "timely does not work with"),
    (LAB, ['transport.timely={low_rtt="9us"; high_rtt="8us"}'], "at least low_rtt"),
])
def test_what_cannot_work_is_refused(weir, lab, overrides, cause):
    settings = sets("transport.congestion=hpcc", *overrides)
    assert cause in weir("check", lab, INCAST, *settings, code=2).stderr


@each_algorithm
def test_a_real_nic_is_refused(weir, algorithm):
    settings = sets(f"transport.congestion={algorithm}", 'jobs={a={pattern="incast"; from="h1"; '
                    'to="h0"; size=1}}', "expect=[]")
    assert "real NIC" in weir("check", ROOT / "config/peer.cfg", INCAST, *settings, code=2).stderr


@pytest.mark.parametrize("algorithm, needs_marks",
                         [("hpcc", False), ("timely", False), ("dctcp", True)])
def test_check_asks_for_marks_only_where_they_count(weir, algorithm, needs_marks):
    settings = sets(f"transport.congestion={algorithm}", "classes.roce.ecn.enabled=false")
    assert ("marks nothing" in weir("check", LAB, SIXTEEN, *settings, code=0).stdout) == needs_marks
