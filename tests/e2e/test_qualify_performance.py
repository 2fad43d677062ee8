# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify's groups rfc2544, rfc8239 and roce, against a modelled switch."""

import pytest
from conftest import ROOT
from shipped import STAR, STAR_1G

ROUTER = ROOT / "config/nic-bench.cfg"
# A slow lab has few frames in a trial. Its 1518-byte frames take six cells each.
SMALL_BPS = 1e9
QUEUE_500 = "classes.bulk.limit=768000"
PREFIX = "198.19.255.0/24"


@pytest.fixture
def judged(qualify):
    """Runs one test, which must reach `verdict`. It is told of some settings, but of no fault."""
    def run_test(lab, test, *faults, told=(), verdict):
        found = qualify(lab, test, overrides=told, faults=faults).test
        assert found["verdict"] == verdict, found["reasons"]
        return found

    return run_test


@pytest.mark.parametrize("lab, skipped", [(STAR_1G, ["roce-next-hops"]), (ROUTER, [])])
def test_a_sound_switch_passes(weir, lab, skipped):
    tests = weir("qualify", lab, "--sim", "rfc2544", "rfc8239", "roce", "--json", "-", code=0)
    tests = tests.json["tests"]
    assert len(tests) == 12
    assert [name for name in tests if tests[name]["verdict"] != "pass"] == skipped


def test_throughput_finds_a_slow_port_that_its_buffer_hides(judged):
    found = judged(STAR_1G, "rfc2544-throughput", "defaults.speed=970M", verdict="fail")
    assert list(found["measured"]) == [f"throughput_{size}_bps" for size in (64, 512, 1518)]
    for key, bps in found["measured"].items():
        assert abs(bps - 970e6) <= found["error_bounds"][key] < 0.01 * SMALL_BPS
    found = judged(STAR_1G, "rfc2544-loss", "defaults.speed=970M", verdict="fail")["measured"]
    assert found["loss_1518_at_100"] == pytest.approx(0.03, abs=0.001)
    assert found["loss_1518_at_90"] == 0


@pytest.mark.parametrize("test", ["rfc2544-throughput", "rfc2544-loss", "rfc2544-back-to-back"])
def test_a_port_that_was_never_offered_its_line_rate_has_not_passed(judged, test):
    found = judged(STAR_1G, test, told=["hosts.h2.speed=10G"], verdict="pass")
    assert found["skipped_ports"] == ["p2"] and "only 1 Gb/s" in found["notes"][0]


def test_latency_is_two_frame_times_and_two_cables(judged):
    found = judged(STAR_1G, "rfc2544-latency", verdict="pass")["measured"]
    for size in 64, 512, 1518:
        truth = 2 * (size + 20) * 8 / SMALL_BPS + 2e-6
        assert found[f"latency_{size}_s"] == pytest.approx(truth, rel=0.01)
    found = judged(STAR_1G, "rfc2544-latency", "defaults.speed=800M", verdict="fail")
    assert "to cross" in found["reasons"][0]


@pytest.mark.parametrize("cut_through", [False, True])
def test_latency_is_held_to_the_labs(judged, cut_through):
    told = ["fabric.hosts=2", "defaults.speed=400G", "switches.s0.latency=600ns",
            f"switches.s0.cut_through={str(cut_through).lower()}"]
    found = judged(STAR, "rfc2544-latency", told=told, verdict="pass")
    truth = (1 if cut_through else 2) * (1518 + 20) * 8 / 400e9 + 600e-9 + 2e-6
    assert found["expected"]["idle_latency_1518_s"] == pytest.approx(truth, rel=0.001)
    assert found["measured"]["idle_latency_1518_s"] == pytest.approx(truth, rel=0.008)
    for fault in "switches.s0.latency=700ns", 'defaults.impair={delay="9us"}':
        judged(STAR, "rfc2544-latency", fault, told=told, verdict="fail")
    judged(STAR, "rfc2544-latency", "switches.s0.cut_through=false", told=told,
           verdict="fail" if cut_through else "pass")


def test_an_external_switch_without_a_latency_is_measured_but_not_passed(judged):
    told = ["switches.dut.latency=0"]
    found = judged(ROUTER, "rfc2544-latency", "switches.dut.latency=3us", told=told, verdict="skip")
    assert found["measured"]["idle_latency_64_s"] == pytest.approx(3.06e-6, rel=0.01)
    judged(ROUTER, "rfc2544-latency", "switches.dut.latency=11us", told=told, verdict="fail")


@pytest.mark.parametrize("test", ["rfc8239-head-of-line", "rfc8239-incast"])
def test_a_bystander_is_held_to_the_labs_latency(judged, test):
    told = ["fabric.hosts=4", "switches.s0.latency=20us"]
    judged(STAR, test, told=told, verdict="pass")
    found = judged(STAR, test, "switches.s0.latency=29us", told=told, verdict="fail")
    assert "to cross, and should take at most" in " ".join(found["reasons"])


def test_an_incast_that_needed_no_pause_has_not_passed(judged):
    found = judged(STAR_1G, "roce-incast", told=["hosts.h2.speed=10G"], verdict="pass")
    assert found["skipped_ports"] == ["p2"] and "no sender was paused" in found["notes"][0]


def test_loss_is_the_excess_over_a_slow_port(judged):
    found = judged(STAR_1G, "rfc2544-loss", "defaults.speed=750M", "classes.bulk.limit=8KB",
                   verdict="fail")["measured"]
    for load in 100, 90, 80, 70, 60:
        assert found[f"loss_64_at_{load}"] == pytest.approx(max(1 - 75 / load, 0), abs=0.01)
    assert "loss_64_at_50" not in found


def test_a_burst_into_half_the_speed_is_twice_the_queue(judged):
    found = judged(STAR_1G, "rfc2544-back-to-back", "defaults.speed=500M",
                   "classes.bulk.limit=153600", verdict="fail")["measured"]
    assert found["burst_1518_frames"] == pytest.approx(200, abs=4)
    assert found["burst_64_frames"] == pytest.approx(1200, abs=12)


@pytest.mark.parametrize("frames, verdict", [(50, "fail"), (500, "pass"), (1000, "fail")])
def test_the_buffer_is_found_whatever_the_lab_says(judged, frames, verdict):
    found = judged(STAR_1G, "rfc8239-buffer", f"classes.bulk.limit={frames * 1536}",
                   told=[QUEUE_500], verdict=verdict)
    assert found["expected"]["buffer_1518_bytes"] == 500 * 1518
    for key, truth in ("buffer_1518_bytes", frames * 1518), ("buffer_512_bytes", frames * 1536):
        assert abs(found["measured"][key] - truth) <= found["error_bounds"][key] <= 3 * 1518


@pytest.mark.parametrize("frames, verdict", [(200, "fail"), (500, "pass"), (1000, "pass")])
def test_a_microburst_from_three_ports_leaves_two_thirds_waiting(judged, frames, verdict):
    found = judged(STAR_1G, "rfc8239-microburst", f"classes.bulk.limit={frames * 1536}",
                   told=[QUEUE_500], verdict=verdict)
    bound = found["error_bounds"]["burst_frames"]
    assert abs(found["measured"]["burst_frames"] - 1.5 * frames) <= bound


def test_a_full_ingress_blocks_the_head_of_the_line(judged):
    found = judged(STAR_1G, "rfc8239-head-of-line", verdict="pass")["measured"]
    assert found["lost_frames"] == 0 < found["overflow_frames"]
    found = judged(STAR_1G, "rfc8239-head-of-line", "classes.bulk.lossless=true", verdict="fail")
    assert "the stream to an idle port" in found["reasons"][0]


def test_an_incast_must_not_starve_a_stream(judged):
    found = judged(STAR_1G, "rfc8239-incast", "classes.roce.strict=true", verdict="fail")
    assert "the stream beside the writes" in found["reasons"][0]
    judged(STAR_1G, "rfc8239-incast", told=["classes.roce.strict=true"], verdict="skip")


def test_an_incast_needs_headroom(judged):
    found = judged(STAR, "roce-incast", verdict="pass")["measured"]
    assert found["goodput_bps"] == pytest.approx(100e9 * 4096 / 4178, rel=0.005)
    assert found["pfc_frames"] > 0 and found["fairness"] > 0.99
    found = judged(STAR, "roce-incast", "classes.roce.headroom=1KB", verdict="fail")
    assert found["measured"]["retransmitted_frames"] > 0


def test_dcqcn_converges_only_with_marks(judged):
    found = judged(STAR, "roce-dcqcn", verdict="pass")["measured"]
    assert found["fairness"] > 0.98 and found["utilization"] == pytest.approx(1, abs=0.03)
    assert 0 < found["convergence_s"] < 0.045
    found = judged(STAR, "roce-dcqcn", "classes.roce.ecn.kmin=30MB", "classes.roce.ecn.kmax=31MB",
                   verdict="fail")
    assert "no CNP" in found["reasons"][0] and found["measured"]["convergence_s"] is None


def test_bus_bandwidth_follows_the_ports(judged):
    found = judged(STAR_1G, "roce-allreduce", "defaults.speed=500M", verdict="fail")["measured"]
    assert found["busbw_bps"] == pytest.approx(500e6 * 1024 / 1106, rel=0.03)
    assert found["busbw_bps"] == pytest.approx(found["algbw_bps"] * 2 * 3 / 4)


@pytest.mark.parametrize("weights", [(2, 1, 1), (1, 1), (1,)])
def test_uneven_next_hops_fail(judged, weights):
    hops = ",".join(f'{{via="swp{n}"; weight={weight};}}'
                    for n, weight in enumerate(weights, 2))
    found = judged(ROUTER, "roce-next-hops",
                   f'switches.dut.routes=({{to="{PREFIX}"; via=({hops});}})', verdict="fail")
    truth = 3 * max(weights) / sum(weights)
    assert abs(found["measured"]["max_over_mean"] - truth) <= found["error_bounds"]["max_over_mean"]


def test_spraying_passes_only_where_the_lab_says_so(judged):
    spray = "switches.dut.balance.mode=spray"
    found = judged(ROUTER, "roce-next-hops", spray, verdict="fail")
    assert found["measured"]["hops_of_one_flow"] == 3
    judged(ROUTER, "roce-next-hops", told=[spray], verdict="pass")


def test_spraying_over_unequal_paths_reorders(judged):
    found = judged(ROUTER, "roce-next-hops",
                   told=['switches.dut.balance={mode="spray"; spray="round-robin";}',
                         "hosts.h1.delay=5us"], verdict="pass")
    assert found["measured"]["reordered_frames"] == pytest.approx(1024 / 3, abs=2)
