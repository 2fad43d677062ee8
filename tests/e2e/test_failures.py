# SPDX-License-Identifier: BSD-3-Clause
"""The classic failures, each with and without the cure that its profile names."""

import re
import shlex

import pytest
from pytest import approx

from conftest import ROOT
from live_support import port_of

NAMES = sorted(path.stem for path in ROOT.glob("config/failures/*.cfg"))
LINE_BPS = 100e9
# 4,096 bytes of payload, with their headers, ICRC, FCS, preamble and gap.
FRAME_BITS = (4096 + 82) * 8
GOODPUT_BPS = LINE_BPS * 4096 * 8 / FRAME_BITS
# What 16 MB take on a link of their own.
ALONE_S = 16e6 * 8 / GOODPUT_BPS
RING = ["s0.next", "s1.next", "s2.next"]


def files(name):
    return ROOT / f"config/failures/{name}.cfg", ROOT / f"traffic-profiles/failures/{name}.cfg"


def cure(name):
    return re.search(r"^# Cure: (.*)", files(name)[1].read_text(), re.MULTILINE)[1]


def cure_options(name):
    return shlex.split(cure(name))


@pytest.fixture
def both(sim):
    """The failure, which meets its expectations, and its cure, which finishes and does not."""

    def run(name):
        cured = sim(*files(name), options=cure_options(name), code=1).json
        assert all(job["finished"] for job in cured["jobs"].values())
        return sim(*files(name)).json, cured

    return run


def origins(result):
    return [(origin["port"], origin["kind"]) for origin in result["bottleneck"]["pause_origins"]]


def used(result, *labels):
    return [label for label in labels if port_of(result, label)["balanced_bytes"] > 0]


def storms(result, *labels):
    return [port_of(result, label)["priorities"]["3"]["storms_detected"] for label in labels]


@pytest.mark.parametrize("name", NAMES)
def test_the_manual_gives_the_same_cure(name):
    rows = (ROOT / "docs/reference/fabrics.md").read_text().splitlines()
    assert any(f"`{name}`" in row and f"`{cure(name)}`" in row for row in rows)


@pytest.mark.parametrize("name", NAMES)
def test_the_failure_needs_no_lucky_seed(sim, name):
    sim(*files(name), options=("--seed", 2))


def test_two_flows_on_one_uplink_take_twice_as_long(both):
    sick, cured = both("hash-collision")
    [uplink] = used(sick, "leaf0.p2", "leaf0.p3")
    assert sick["jobs"]["pairs"]["completion_s"] == approx(2 * ALONE_S, rel=0.01)
    assert sick["bottleneck"]["hottest_links"][0]["port"] == uplink
    assert origins(sick) == [(uplink, "congestion")]

    assert len(used(cured, "leaf0.p2", "leaf0.p3")) == 2
    assert cured["jobs"]["pairs"]["completion_s"] == approx(ALONE_S, rel=0.01)
    assert cured["jobs"]["pairs"]["reordered_frames"] == cured["totals"]["pfc_tx_frames"] == 0


def test_one_hash_on_two_tiers_idles_half_the_uplinks(both):
    sick, cured = both("polarization")
    uplinks = ["spine0.p2", "spine0.p3", "spine1.p2", "spine1.p3"]
    # A spine repeats the choice that led to it: the first takes its first, the second its second.
    assert used(sick, *uplinks) == ["spine0.p2", "spine1.p3"]
    assert sorted(origins(sick)) == [("spine0.p2", "congestion"), ("spine1.p3", "congestion")]
    assert sick["jobs"]["pods"]["completion_s"] == approx(2 * ALONE_S, rel=0.05)

    assert used(cured, *uplinks) == uplinks
    # A link gets 128 of the QPs, give or take 10, and the fullest of 16 links sets the time.
    assert ALONE_S < cured["jobs"]["pods"]["completion_s"] < 1.25 * ALONE_S


def test_a_victim_goes_at_the_pace_of_one_sender_of_the_incast(both):
    sick, cured = both("victim-flow")
    assert sick["jobs"]["victim"]["goodput_bps"] == approx(GOODPUT_BPS / 4, rel=0.1)
    assert origins(sick) == [("leaf1.p0", "congestion")]
    for trunk in "leaf0.p5", "spine0.p1":
        assert port_of(sick, trunk)["pauses_relayed"] > 0
        assert port_of(sick, trunk)["utilization"] < 0.2

    assert cured["jobs"]["victim"]["completion_s"] == approx(ALONE_S, rel=0.01)
    assert cured["jobs"]["incast"]["cnp_rx_frames"] > 0
    assert cured["jobs"]["victim"]["cnp_rx_frames"] == cured["totals"]["pfc_tx_frames"] == 0


def test_a_pause_storm_stops_a_bystander_until_it_ends_or_the_watchdog_acts(both):
    sick, cured = both("pause-storm")
    start_s, detect_s, storm_s = 1e-3, 2e-3, 50e-3
    chain = ["leaf1.p0", "spine0.p1", "leaf0.p2"]
    assert origins(sick)[0] == ("h2.p0", "host")
    for label in chain:
        assert port_of(sick, label)["paused_s"] == approx(storm_s, rel=0.05)
    stalled_s = sick["jobs"]["bystander"]["completion_s"] - ALONE_S
    assert stalled_s == approx(storm_s - start_s, rel=0.03)

    bystander = cured["jobs"]["bystander"]
    assert storms(cured, *chain) == [1, 0, 0]
    assert bystander["completion_s"] == approx(detect_s - start_s + ALONE_S, rel=0.15)
    assert bystander["lost_frames"] == 0
    assert cured["totals"]["drops"] == port_of(cured, "leaf1.p0")["drop_reasons"]["watchdog_egress"]


def test_a_slow_poll_trips_watchdogs_upstream_too(sim):
    result = sim(*files("pause-storm"), "defaults.watchdog.poll=1ms", "expect=[]",
                 options=cure_options("pause-storm")).json
    assert storms(result, "leaf1.p0", "spine0.p1") == [1, 1]
    assert result["jobs"]["bystander"]["lost_frames"] > 0


def test_the_watchdog_breaks_a_deadlock_and_a_shorter_route_prevents_it(both):
    sick, cured = both("pfc-deadlock")
    assert min(storms(sick, *RING)) > 1
    assert sick["jobs"]["ring"]["delivered_bytes"] == 6 * 16e6
    assert sick["totals"]["drops"] == sum(
        port_of(sick, label)["drop_reasons"]["watchdog_egress"] for label in RING)

    assert cured["totals"]["watchdog_storms"] == cured["totals"]["drops"] == 0
    # Four flows still share the link from s2 to s0.
    assert cured["bottleneck"]["hottest_links"][0]["port"] == "s2.next"
    assert cured["jobs"]["ring"]["completion_s"] == approx(4 * ALONE_S, rel=0.01)


def test_without_the_watchdog_a_deadlock_fails_the_job_and_the_simulation_ends(sim):
    result = sim(*files("pfc-deadlock"), "defaults.watchdog.enabled=false", "expect=[]",
                 code=1).json
    assert not result["jobs"]["ring"]["finished"]
    assert result["elapsed_s"] < 2
    for label in RING:
        assert port_of(result, label)["paused_s"] == approx(result["elapsed_s"], abs=1e-3)
        assert port_of(result, label)["drops"] == 0


def test_check_warns_of_the_cycle_until_it_is_cured(weir):
    lab, _ = files("pfc-deadlock")
    assert " -> ".join(RING) in weir("check", lab, code=0).stdout
    assert "deadlock on" not in weir("check", lab, *cure_options("pfc-deadlock"), code=0).stdout


def test_pfc_holds_the_queue_below_a_kmin_that_is_too_high(both):
    sick, cured = both("ecn-too-high")
    senders, alpha = 4, 1 / 8
    shared = sick["nodes"]["s0"]["buffer"]["shared_bytes"]
    paused_at = senders * alpha * shared / (1 + senders * alpha)
    assert port_of(sick, "s0.p0")["queue"]["p50_bytes"] == approx(paused_at, rel=0.05)
    assert origins(sick) == [("s0.p0", "congestion")]
    assert sick["totals"]["cnp_tx_frames"] == 0
    assert sick["jobs"]["incast"]["latency"]["p50_s"] == approx(paused_at * 8 / LINE_BPS, rel=0.05)

    assert cured["totals"]["cnp_tx_frames"] > 0
    assert cured["totals"]["pfc_tx_frames"] == 0
    assert port_of(cured, "s0.p0")["peak_queue_bytes"] < paused_at / 2


def test_each_qp_on_a_failed_link_loses_one_failover_time_and_gets_one_nak(sim, both):
    healthy = sim(*files("link-failure"), "events.cut.at=1s", "expect=[]").json
    doomed, other = (port_of(healthy, f"leaf0.{name}")["balanced_bytes"] for name in ("p4", "p5"))
    qps = round(16 * doomed / (doomed + other))
    frames_per_s = qps * LINE_BPS / 4 / FRAME_BITS

    for result, failover_s in zip(both("link-failure"), (1e-3, 10e-6)):
        job, cut = result["jobs"]["pairs"], result["events"]["cut"]
        assert job["nak_tx_frames"] == qps > 0
        assert job["timeouts"] == 0
        assert cut["lost_frames"] == job["lost_frames"]
        assert cut["lost_frames"] == approx(frames_per_s * failover_s, rel=0.02, abs=2 * qps)
        # Going back also repeats what was sent in the NAK's round trip, of about 10 us.
        assert job["retransmitted_frames"] == approx(frames_per_s * (failover_s + 10e-6), rel=0.1)
        # A QP has recovered at its next ACK, which takes 64 frames at a quarter of line rate.
        assert failover_s < cut["recovery_s"] < failover_s + 1.5 * 64 * 4 * FRAME_BITS / LINE_BPS


def test_a_checkpoint_in_the_same_class_holds_training_to_its_own_pace(both):
    sick, cured = both("shared-storage")
    assert sick["jobs"]["training"]["busbw_bps"] == approx(GOODPUT_BPS / 4, rel=0.02)
    assert cured["jobs"]["training"]["busbw_bps"] == approx(GOODPUT_BPS * 3 / 4, rel=0.02)
    assert cured["jobs"]["training"]["paused_s"] == 0
    for result, priority in (sick, 3), (cured, 4):
        [origin] = result["bottleneck"]["pause_origins"]
        assert (origin["port"], origin["priority"]) == ("s0.p0", priority)
        assert result["jobs"]["save"]["goodput_bps"] == approx(GOODPUT_BPS, rel=0.01)


@pytest.mark.parametrize("override, cause", [
    ("switches.leaf0.auto_routes=false", "h0 cannot reach h2"),
    ("switches.leaf1.auto_routes=false", "h2 cannot reach h0"),
    ("jobs.pairs.to=h9", 'there is no host "h9"'),
    ("jobs.pairs.to=h2:5", "h2 has the endpoints 0-0"),
    ("jobs.pairs.to=leaf0", "leaf0 is a switch"),
    ("fabric.hosts_per_leaf=511", "each leaf would have 513 ports"),
    ('fabric={topology="fat-tree"; k=5}', "k must be even"),
    ('fabric={topology="rail"; servers=2; spines=0}', "nothing joins the rails"),
    ('events={cut={kind="link-down"; link="leaf0-leaf1"; at=0}}', "no link joins leaf0 and leaf1"),
])
@pytest.mark.parametrize("command", ["check", "sim"])
def test_what_cannot_run_is_refused_with_its_cause(weir, command, override, cause):
    assert cause in weir(command, *files("hash-collision"), "--set", override, code=2).stderr
