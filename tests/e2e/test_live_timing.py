# SPDX-License-Identifier: BSD-3-Clause
"""Live links take time, slack covers only weir's lateness, and lateness blames no lab."""

import os
import pathlib
import re

import pytest
from conftest import PATIENCE_S, ROOT
from live_support import SMALL, port_of, sets, shortfalls, wait_until
from shipped import INCAST, STAR

LABS = ROOT / "config"
PROFILES = ROOT / "traffic-profiles"
RESULT = ["--json", "-"]
# A frame with 4,096 bytes of RoCE payload, with its preamble and gap, at 100G.
FRAME_S = 8 * (4096 + 58 + 24) / 100e9
ONE_FLOW = sets("jobs.incast.from=h1", "jobs.incast.size=200KB")
# No CPU sends and receives 200 million frames a second for each of nine hosts.
IMPOSSIBLE = sets("defaults.speed=800G", "transport.pmtu=256", "jobs.pairs.size=2MB")


@pytest.mark.parametrize("slowdown", [1, 1000])
def test_no_frame_is_quicker_than_its_cables(weir, slowdown):
    result = weir("run", STAR, INCAST, *ONE_FLOW, "--slowdown", slowdown, *RESULT,
                  *sets("defaults.delay=20us", "jobs.incast.size=204800",
                        'expect=["jobs.incast.latency.p99_s < 20us"]')).json
    job = result["jobs"]["incast"]
    assert job["latency"]["min_s"] >= 2 * (20e-6 + FRAME_S) - 1e-11
    # The last frame crosses two links, and so does its acknowledgement.
    assert job["completion_s"] >= 51 * FRAME_S + 4 * 20e-6
    assert result["verdict"] == "fail" or (slowdown == 1 and result["verdict"] == "invalid")


def test_a_small_all_reduce_takes_a_hop_for_each_step(weir):
    result = weir("run", STAR, PROFILES / "sweep.cfg", "--slowdown", 2, *RESULT, code=0).json
    (job,) = result["jobs"].values()
    assert job["sizes"][0]["time_s"] > 2 * (job["ranks"] - 1) * 2e-6


@pytest.mark.parametrize("lab, profile, headroom", [
    ("long-cable", "long-cable", "1MB"), ("star", "incast", "5KB")])
def test_slack_does_not_stand_in_for_headroom(weir, lab, profile, headroom):
    files = [LABS / f"{lab}.cfg", PROFILES / f"{profile}.cfg",
             *sets(f"classes.roce.headroom={headroom}"), *RESULT]
    live = weir("run", *files, "--slowdown", 2, code=1).json
    assert live["totals"]["drops"] == weir("sim", *files, code=1).json["totals"]["drops"] > 0


def test_short_headroom_does_not_pass_in_real_time_either(weir):
    # Any CPU keeps up with 100M, and the 5 ms of a pause's round trip are 62 KB.
    result = weir("run", STAR, INCAST, *RESULT,
                  *sets("defaults.speed=100M", "defaults.delay=2.5ms", "classes.roce.limit=50KB",
                        "classes.roce.headroom=10KB", "jobs.incast.from=h1-h3",
                        "jobs.incast.size=300KB", "transport.retries=1000"), code=1).json
    assert result["tester"]["slack_bytes"] > 0
    assert port_of(result, "s0.p1")["drop_reasons"]["headroom_full"] > 0


def test_a_sender_that_ignores_pauses_gets_no_slack(weir):
    lab = [STAR, "--link-socket", "link", *RESULT,
           *sets("defaults.speed=100M", "classes.roce.limit=50KB", "classes.roce.headroom=20KB")]
    switch = weir.start("switch", *lab)
    weir("gen", lab[0], INCAST, *lab[1:], code=1,
         *sets("defaults.obey_pfc=false", "jobs.incast.from=h1-h3", "jobs.incast.size=200KB",
               "transport.retries=1000"))
    # The threshold, the frame that crosses it and the headroom, of three senders.
    assert port_of(switch.stop(0).json, "s0.p0")["peak_queue_bytes"] <= 3 * (50e3 + 4352 + 20.3e3)


def peak_memory_bytes(process):
    _, status, usage = os.wait4(process.popen.pid, 0)
    process.popen.returncode = os.waitstatus_to_exitcode(status)
    return 1024 * usage.ru_maxrss


@pytest.mark.rig
def test_a_fabric_needs_memory_only_for_its_frames_and_charges_them_their_own_cells(weir):
    files = [LABS / "fat-tree.cfg", INCAST,
             *sets("jobs.incast.from=h1-h3", "jobs.incast.size=6MB"), *RESULT]
    process = weir.start("run", *files, "--slowdown", 2, "--duration", f"{PATIENCE_S}s")
    assert peak_memory_bytes(process) < 500e6
    assert process.wait(0).json["totals"]["pfc_tx_frames"] == 0


@pytest.mark.rig
def test_memory_does_not_grow_with_buffers_that_stay_empty(weir):
    process = weir.start("run", LABS / "rail.cfg", PROFILES / "permutation.cfg", "--slowdown", 2,
                         *sets("fabric.servers=80", "jobs.pairs.size=100KB"))
    assert peak_memory_bytes(process) < 1e9
    process.wait(0)


def test_a_rate_that_weir_could_not_reach_is_no_failure_of_the_lab(weir, tmp_path):
    files = [STAR, PROFILES / "permutation.cfg", *IMPOSSIBLE,
             *sets('expect=["jobs.pairs.slowest_flow_bps >= 400G"]')]
    weir("sim", *files, code=0)
    weir("run", *files, "--slowdown", 2, code=0)

    outcome = weir("run", *files, "--json", tmp_path / "late.json", code=3)
    assert shortfalls(outcome.json) == {"load"} and outcome.json["tester"]["distortion"] > 0.1
    assert re.search(r"^Tester .* lateness [\d.]+ [mu]?s", outcome.stdout, re.MULTILINE)


def test_a_run_that_lateness_has_distorted_does_not_pass(weir):
    result = weir("run", STAR, PROFILES / "permutation.cfg", *IMPOSSIBLE, *sets("expect=[]"),
                  *RESULT, code=3).json
    assert "could not keep up" in result["reasons"][0]


def test_a_hook_goes_by_the_lab_clock_that_waits(weir):
    # This takes far longer than twice its lab time, so by the wall clock the hook would be early.
    result = weir("run", STAR, PROFILES / "permutation.cfg", *IMPOSSIBLE, "--slowdown", 2, *RESULT,
                  *sets("jobs.pairs.size=40MB"), "--at", "10ms=true", code=2).json
    assert result["elapsed_s"] < 1e-3 and result["wall_s"] > 2 * 10e-3
    assert "never ran" in result["hooks"][0]["reason"]


def test_a_lone_worker_in_lockstep_sleeps_while_it_has_nothing_to_do(weir):
    served = weir.start("serve", STAR, *SMALL, "--with-switch", "--slowdown", 2, "--socket", "ctl")
    served.wait_for("^ready$")
    [worker] = (thread for thread in pathlib.Path(f"/proc/{served.popen.pid}/task").iterdir()
                if "worker" in (thread / "comm").read_text())
    wait_until(lambda: int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)",
                                     (worker / "status").read_text(), re.MULTILINE)[1]) > 100)
