# SPDX-License-Identifier: BSD-3-Clause
"""The result's time series, held against the run's own counters and against arithmetic."""

import json

import pytest
from shipped import PROFILES, STAR

# The FCS, the preamble and the gap.
OVERHEAD_BYTES = 24


def total_bytes(result, rates_bps):
    interval_s = result["series"]["interval_s"]
    last_s = result["elapsed_s"] - (len(rates_bps) - 1) * interval_s
    assert last_s <= 1.5 * interval_s
    return (sum(rates_bps[:-1]) * interval_s + rates_bps[-1] * last_s) / 8


def wire_bytes(port):
    return port["tx_bytes"] + OVERHEAD_BYTES * port["tx_frames"]


@pytest.mark.parametrize("command, profile", [("sim", "mixed"), ("sim", "incast"),
                                              ("run", "incast")])
def test_the_intervals_add_up_to_the_counters(weir, command, profile):
    result = getattr(weir, command)(STAR, PROFILES / f"{profile}.cfg", code=None).json
    series = result["series"]
    ports = {f"{node}.{name}": port for node, about in result["nodes"].items()
             for name, port in about["ports"].items()}
    lab = series["lab"]

    assert 128 <= len(lab["tx_bps"]) <= 256
    assert max(lab["peak_queue_bytes"]) == max(p["peak_queue_bytes"] for p in ports.values())
    assert sum(lab["ecn_marked_frames"]) == result["totals"]["ecn_marked_frames"] > 0
    assert total_bytes(result, lab["tx_bps"]) == pytest.approx(
        sum(wire_bytes(port) for name, port in ports.items() if name.startswith("h")))
    assert series["ports"][0]["port"] == "s0.p0"
    for line in series["ports"]:
        port = ports[line["port"]]
        assert total_bytes(result, line["tx_bps"]) == pytest.approx(wire_bytes(port))
        assert sum(line["paused_s"]) == pytest.approx(port["paused_s"], abs=series["interval_s"])
        assert max(line["paused_s"][:-1]) <= series["interval_s"]
        assert (line["peak_queue_bytes"] is None) == line["port"].startswith("h")
    assert {line["job"]: total_bytes(result, line["goodput_bps"]) for line in series["jobs"]} == (
        pytest.approx({name: job["delivered_bytes"] for name, job in result["jobs"].items()}))


def test_a_saturated_port_shows_its_line_rate(sim):
    rates_bps = sim(STAR, PROFILES / "incast.cfg", code=None).json["series"]["ports"][0]["tx_bps"]

    assert sorted(rates_bps)[len(rates_bps) // 2] == pytest.approx(100e9, rel=0.05)


def test_a_burst_far_shorter_than_an_interval_shows_with_its_whole_depth(sim):
    series = sim(STAR, PROFILES / "microburst.cfg", "jobs.bursts.period=100ms",
                 "jobs.bursts.iterations=5", code=None).json["series"]
    peaks = [peak for peak in series["lab"]["peak_queue_bytes"] if peak > 100e3]

    assert series["interval_s"] > 50 * 20e-6
    # Eight links in and one out for 20 us. Whole frames and cells add a little.
    assert peaks == pytest.approx([7 * 100e9 / 8 * 20e-6] * 5, rel=0.08)


def test_a_large_lab_has_as_few_lines_as_a_small_one(sim):
    series = sim(STAR, PROFILES / "permutation.cfg", "fabric.hosts=256",
                 "defaults.buffer.size=128MiB", options=("--duration", "20us"),
                 code=None).json["series"]

    assert len(series["ports"]) <= 6
    assert len(json.dumps(series)) < 100e3


def test_equal_seeds_give_equal_series(sim):
    first, second = (sim(STAR, PROFILES / "microburst.cfg", code=None).json for _ in range(2))
    assert first["series"] == second["series"]
