# SPDX-License-Identifier: BSD-3-Clause
"""`latency` and `cut_through`, against the arithmetic of one frame on an idle star."""

import pytest
from live_support import sets
from shipped import INCAST, STAR

DELAY_S = 1e-6
WRITE_OVERHEAD_BYTES = 14 + 20 + 8 + 12 + 16 + 4
# The FCS, the preamble and the gap between frames.
WIRE_OVERHEAD_BYTES = 24


def serialization_s(payload_bytes, speed_bps=100e9):
    return 8 * (payload_bytes + WRITE_OVERHEAD_BYTES + WIRE_OVERHEAD_BYTES) / speed_bps


@pytest.fixture(params=[["sim"], ["run", "--slowdown", 10]], ids=["sim", "live"])
def one_way_s(weir, request):
    """Of one WRITE from h1 to h0."""
    command, *options = request.param

    def measure(payload_bytes, *overrides):
        result = weir(command, STAR, INCAST, *options, "--json", "-",
                      *sets("jobs.incast.from=h1", f"jobs.incast.size={payload_bytes}",
                            "expect=[]", *overrides), code=0).json
        return result["jobs"]["incast"]["latency"]["max_s"]

    return measure


@pytest.mark.parametrize("payload_bytes", [8, 4096])
def test_store_and_forward_adds_the_frames_time_twice(one_way_s, payload_bytes):
    expected_s = 2 * DELAY_S + 2 * serialization_s(payload_bytes) + 600e-9
    assert one_way_s(payload_bytes, "switches.s0.latency=600ns") == pytest.approx(expected_s)


@pytest.mark.parametrize("payload_bytes", [8, 4096])
def test_cut_through_adds_it_once(one_way_s, payload_bytes):
    expected_s = 2 * DELAY_S + serialization_s(payload_bytes) + 600e-9
    assert one_way_s(payload_bytes, "switches.s0.latency=600ns",
                     "switches.s0.cut_through=true") == pytest.approx(expected_s)


def test_a_faster_port_does_not_finish_a_frame_before_it_has_arrived(one_way_s):
    measured_s = one_way_s(4096, "switches.s0.cut_through=true", "hosts.h1.speed=25G")
    assert measured_s == pytest.approx(2 * DELAY_S + serialization_s(4096, 25e9))


def test_each_host_adds_its_own(one_way_s):
    expected_s = 2 * DELAY_S + 2 * serialization_s(8) + 300e-9 + 450e-9
    assert one_way_s(8, "hosts.h1.latency=300ns",
                     "hosts.h0.latency=450ns") == pytest.approx(expected_s)


def test_automatic_headroom_covers_the_nodes_latency(weir):
    result = weir("sim", STAR, INCAST, "--json", "-",
                  *sets("defaults.latency=30us", "jobs.incast.size=8MB", "expect=[]"), code=0).json
    assert result["totals"]["pfc_tx_frames"] > 0 and result["totals"]["drops"] == 0
