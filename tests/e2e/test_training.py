# SPDX-License-Identifier: BSD-3-Clause
"""pattern = "training": its bytes beside the formulas and AICB, and its times beside 1F1B's."""

import collections
import csv
import json
import os
import random
import re

import pytest
from conftest import sets
from program_support import star
from shipped import PROFILES

GROUPS = ("tp", "pp", "dp", "ep")


def training(tp=1, pp=1, dp=1, ep=1, layers=4, hidden=64, micro_batches=2, model=None, **keys):
    parallel = {"tp": tp, "pp": pp, "dp": dp, "ep": ep} | keys.pop("parallel", {})
    return {"jobs": {"llm": {
        "pattern": "training", "model": {"layers": layers, "hidden": hidden} | (model or {}),
        "parallel": parallel, "batch": {"sequence": 32, "micro_batches": micro_batches},
        "gpu_flops": 1e12} | keys}}


def moved(job, group):
    return job["groups"][group]["offered_bytes"] + job["groups"][group]["local_bytes"]


def events(path):
    return json.loads(path.read_text())["traceEvents"]


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_moves_the_bytes_of_its_formulas(sim, seed):
    draw = random.Random(seed).choice
    t, p, e, m = draw([1, 2, 4]), draw([1, 2, 3]), draw([1, 1, 2, 4]), draw([1, 2, 5])
    d = e * draw([2] if t * p * e == 1 else [1, 2, 3])
    layers, steps, k, sharded = p * draw([1, 2]), draw([1, 2]), draw([1, 2]), draw([True, False])
    dense, expert = 4800 * layers, 9600 * layers * (e > 1)
    model = {"parameters": dense + expert}
    if e > 1:
        model |= {"experts": 4, "experts_per_token": k, "expert_parameters": expert,
                  "skew": draw([0, 1])}
    profile = training(
        t, p, d, e, layers, micro_batches=m, model=model, iterations=steps,
        parallel={"sequence": draw([True, False]),
                  "order": draw(["tp-dp-pp", "tp-pp-dp", "pp-dp-tp", "dp-tp-pp"])},
        optimizer="sharded" if sharded else "plain", overlap=draw([True, False]),
        algorithm="ring" if sharded else draw(["ring", "tree", "halving-doubling"]),
        message=draw(["1GiB", 1024]), qps=draw([1, 2]), channels=draw([1, 2]),
        ranks=f"h0-h{t * p * d - 1}", transport={"connect": draw(["static", "cm"])})
    lab = draw([star(t * p * d), "rail", "dual-plane"] if t * p * d <= 16 else ["rail"])
    job = sim(lab, profile, *["fabric.servers=18"] * (lab == "rail")).json["jobs"]["llm"]

    activations, gradient = 32 * 64 * 2, 4 + 2 if sharded else 2 * 4
    assert {group: moved(job, group) / steps for group in GROUPS} == {
        "tp": 8 * activations * (t - 1) * layers * m * d,
        "pp": 2 * activations * (p - 1) * m * d,
        "dp": gradient * (dense * (d - 1) + expert * (d // e - 1)),
        "ep": 4 * activations * k * (e - 1) // e * layers * m * d,
    }
    assert job["delivered_bytes"] == job["offered_bytes"] == sum(
        job["groups"][group]["offered_bytes"] for group in GROUPS)
    assert job["step_s"] * steps >= job["ideal_s"]


def test_gpt_13b_has_the_collectives_of_aicb(sim, test_data, tmp_path):
    """The 128 ranks share one server, so that the full sizes take no frames."""
    sample, = (test_data / "workloads/aicb").glob("G13B-M1-C01_*.csv")
    theirs = collections.Counter()
    for row in csv.DictReader(sample.read_text().splitlines()[1:]):
        kind = row["comm_type"].removeprefix("CommType.").replace("all_reduce", "allreduce")
        group = row["comm_group"].removeprefix("CommGroup.").removesuffix("_group")
        if re.match("(forward|backward).Megatron(Row|Column)Linear|step$", row["stage"]):
            theirs[f"{group} {kind.replace('_', '-')}", int(row["msg_size"])] += 1

    profile = training(8, 1, 16, layers=40, hidden=5120, optimizer="sharded", overlap=False,
                       model={"parameters": 8 * 1605739520}, batch={"sequence": 2048},
                       ranks="h0-h7", channels=1, gpu_flops=4e14)
    sim("rail", profile, "hosts.*.endpoints=16", options=("--timeline", "t.json"))
    found = [event for event in events(tmp_path / "t.json") if event["pid"] == 1]
    tracks = {event["tid"]: event["args"]["name"] for event in found
              if event["name"] == "thread_name"}
    assert theirs == collections.Counter((tracks[event["tid"]], event["args"]["bytes"])
                                         for event in found if "bytes" in event["args"])


@pytest.mark.parametrize("stages, micro_batches", [(1, 3), (2, 4), (4, 2), (4, 9), (8, 1)])
def test_with_free_communication_a_step_is_compute_and_bubble(sim, stages, micro_batches):
    profile = training(2, stages, 2, layers=8, micro_batches=micro_batches, gpu_flops=1e5,
                       model={"parameters": 1e5})
    job = sim(star(4 * stages), profile).json["jobs"]["llm"]
    compute_s = 6 * 1e5 * 32 * micro_batches / (2 * stages * 1e5)
    assert job["compute_s"] == pytest.approx(compute_s)
    assert job["bubble_s"] == pytest.approx(compute_s * (stages - 1) / micro_batches, abs=1e-9)
    assert stages > 1 or job["bubble_s"] == 0
    assert job["step_s"] == pytest.approx(compute_s + job["bubble_s"], rel=1e-4)
    assert 0 < job["exposed_s"] < 1e-4 * job["step_s"]


@pytest.mark.parametrize("keys", [
    {"stragglers": "h5", "straggler_factor": 3}, {"compute_jitter": "100s"}, {"layers": 7},
    {"compute_jitter": "100s", "ep": 2, "model": {"experts": 4}}], ids=str)
def test_waiting_for_slow_gpus_is_not_blamed_on_the_network(sim, keys):
    even, job = (sim(star(12), training(2, 3, 2, micro_batches=4, gpu_flops=1e6, iterations=2,
                                        **{"layers": 6} | extra)).json["jobs"]["llm"]
                 for extra in ({}, keys))
    assert job["step_s"] > 1.1 * even["step_s"]
    assert job["completion_ratio"] == pytest.approx(1, rel=1e-4)
    if "stragglers" in keys:
        assert job["slowest_ranks"][0]["rank"] == "h5"


def test_gradients_hide_behind_the_backward_pass_but_for_the_last_layer(sim):
    hidden, shown = (sim(star(4), training(dp=4, layers=10, hidden=256, overlap=overlap,
                                           gpu_flops=5e11)).json["jobs"]["llm"]
                     for overlap in (True, False))
    wire_s = 8 * 4 * 12 * 10 * 256**2 * 2 * 3 / 4 / 400e9
    assert wire_s < shown["exposed_s"] < 1.1 * wire_s
    assert wire_s / 10 < hidden["exposed_s"] < 1.5 * wire_s / 10
    assert 360e9 < shown["groups"]["dp"]["busbw_bps"] < 400e9


def test_the_order_decides_what_crosses_the_fabric(sim):
    inside, across = (sim("rail", training(8, 1, 8, parallel={"order": order})).json["jobs"]["llm"]
                      for order in ("tp-dp-pp", "dp-tp-pp"))
    assert inside["groups"]["tp"]["offered_bytes"] == inside["groups"]["dp"]["local_bytes"] == 0
    assert across["groups"]["dp"]["offered_bytes"] == across["groups"]["tp"]["local_bytes"] == 0


def test_a_checkpoint_writes_each_parameter_once(sim):
    profile = training(2, 2, 2, 2, model={"parameters": 80000, "experts": 2,
                                          "expert_parameters": 48000},
                       ranks="h0-h7", iterations=5, checkpoint={"to": "h8-h10", "every": 2})
    job = sim(star(11), profile).json["jobs"]["llm"]
    assert job["ranks"] == 8
    assert job["groups"]["checkpoint"]["offered_bytes"] == 2 * 14 * 80000


def test_fp8_shortens_the_forward_dispatch(sim):
    plain, fp8 = (moved(sim(star(2), training(dp=2, ep=2, model={
        "experts": 2, "fp8_dispatch": flag})).json["jobs"]["llm"], "ep") for flag in (False, True))
    assert fp8 == plain * (3 + (1 + 4 / 128) / 2) / 4


def test_a_popular_gpu_returns_as_many_tokens_as_it_got(sim):
    profile = training(dp=4, ep=4, hidden=256, model={
        "experts": 4, "skew": 2, "parameters": 2, "expert_parameters": 1})
    ports = [node["ports"]["p0"] for node in sim(star(4), profile).json["nodes"].values()
             if node["kind"] == "host"]
    received = [port["rx_bytes"] for port in ports]
    assert max(received) > 1.5 * min(received)
    assert [port["tx_bytes"] for port in ports] == pytest.approx(received, rel=0.02)


def test_the_empty_message_after_a_whole_one_costs_no_round_trip(sim):
    activations = 32 * 64 * 2
    exact, shorter = (sim(star(2), training(pp=2, message=message)).json["jobs"]["llm"]
                      for message in (activations, activations + 1))
    assert exact["groups"]["pp"]["call_s"] == pytest.approx(shorter["groups"]["pp"]["call_s"],
                                                            rel=0.05)


def test_a_gap_between_steps_is_not_blamed_on_the_network(sim):
    close, apart = (sim(star(2), training(dp=2, iterations=2, gap=gap)).json["jobs"]["llm"]
                    for gap in (0, "1s"))
    assert apart["completion_ratio"] == pytest.approx(close["completion_ratio"], rel=0.01)


@pytest.mark.parametrize("overrides, kinds", [
    ([], []),
    (["fabric.servers_per_leaf=4"], ["sprayed_in_order"]),
    (["jobs.llm.parallel.order=pp-tp-dp"], ["sprayed_in_order"]),
    (["fabric.servers_per_leaf=4", "transport.out_of_order=true"], []),
    (["transport.congestion=dcqcn", "jobs.llm.class=bulk"], ["no_ecn"]),
], ids=str)
def test_check_warns_by_the_paths_and_the_class_of_a_step(weir, overrides, kinds):
    outcome = weir("check", "rail", PROFILES / "models/dense-8b.cfg", "--json", "-", code=0,
                   *sets("defaults.balance.mode=spray", *overrides))
    found = {warning["kind"] for warning in json.loads(outcome.stdout)["warnings"]}
    assert sorted(found - {"no_watchdog"}) == kinds


def test_sweeps_and_comparisons_show_the_step(weir, sim, tmp_path):
    arguments = star(2), training(dp=2, overlap=False)
    for speed in "400G", "1G":
        (tmp_path / speed).write_text(json.dumps(sim(*arguments, f"defaults.speed={speed}").json))
    moved_keys = weir("compare", "400G", "1G", code=1).stdout
    assert "jobs.llm.step_s" in moved_keys and "jobs.llm.tokens_per_second" in moved_keys
    table = weir("sim", "lab.cfg", "profile.cfg", "--sweep", "defaults.speed=1G,400G", code=0)
    assert "llm step" in table.stdout and "llm exposed" in table.stdout


def test_threads_change_neither_the_result_nor_the_timeline(sim, tmp_path):
    profile = training(4, 4, 4, 4, model={"experts": 8}, compute_jitter="20us", iterations=2)
    profile["jobs"]["next"] = profile["jobs"]["llm"] | {"after": "llm"}
    results = [sim("rail", profile, options=("--threads", n, "--timeline", f"{n}.json")).json
               for n in (1, 3)]
    assert results[0]["jobs"] == results[1]["jobs"] and results[0]["nodes"] == results[1]["nodes"]
    assert (tmp_path / "1.json").read_text() == (tmp_path / "3.json").read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_live_step_takes_as_long_as_a_simulated_one(sim, run, workers):
    cpus = sorted(os.sched_getaffinity(0))[:workers]
    arguments = star(8), training(2, 2, 2, 2, model={"experts": 2}, iterations=2)
    expected = sim(*arguments).json["jobs"]["llm"]
    options = "--slowdown", 10, "--lcores", ",".join(map(str, cpus))
    job = run(*arguments, options=options, code=0).json["jobs"]["llm"]
    assert job["step_s"] == pytest.approx(expected["step_s"], rel=0.02)
    assert [moved(job, group) for group in GROUPS] == [moved(expected, group) for group in GROUPS]


def test_a_step_that_is_cut_short_says_who_waited(sim):
    job = sim(star(2), training(pp=2, gpu_flops=1e6), options=("--duration", "1ms"),
              code=1).json["jobs"]["llm"]
    assert 'rank 1 was waiting for rank 0, in "receive activations" (micro_batch 0)' in job["error"]
    assert job["step_s"] is None


def test_the_timeline_shows_1f1b(sim, tmp_path):
    outcome = sim(star(3), training(pp=3, layers=3, micro_batches=4),
                  options=("--timeline", "t.json"))
    found = events(tmp_path / "t.json")
    names = {event["pid"]: event["args"]["name"] for event in found
             if event["name"] == "process_name"}
    passes, free_us = collections.defaultdict(str), collections.defaultdict(float)
    for event in (event for event in found if event["ph"] == "X"):
        assert event["ts"] >= free_us[event["pid"], event["tid"]] - 1e-6
        free_us[event["pid"], event["tid"]] = event["ts"] + event["dur"]
        if event["name"].startswith("MLP"):
            passes[names[event["pid"]]] += "FB"["back" in event["name"]]
    assert passes == {"llm rank 0 (h0:0)": "FFFBFBBB", "llm rank 1 (h1:0)": "FFBFBFBB",
                      "llm rank 2 (h2:0)": "FBFBFBFB"}
    assert max(free_us.values()) == pytest.approx(1e6 * outcome.json["jobs"]["llm"]["step_s"],
                                                  abs=0.002)
    assert "llm.pp" in outcome.stdout and "bubble" in outcome.stdout


def test_the_timeline_of_a_plain_collective_has_a_span_for_each_iteration(sim, tmp_path):
    sim(star(3), {"jobs": {"a": {"pattern": "all-to-all", "ranks": "all", "size": 30000, "qps": 2,
                                 "iterations": 2, "compute": "5us"}}},
        options=("--timeline", "t.json"))
    spans = [event for event in events(tmp_path / "t.json") if event["ph"] == "X"]
    assert collections.Counter(span["name"] for span in spans) == {"compute": 6, "all-to-all": 6}
    assert {span["dur"] for span in spans if span["name"] == "compute"} == {5}


@pytest.mark.parametrize("name", ["dense-8b", "dense-70b", "mixture-47b"])
def test_the_shipped_models_run_scaled_down(sim, name):
    smaller = ["model.hidden=8", "model.parameters=4e5", "batch.micro_batches=1", "model.layers=4"]
    smaller += ["model.expert_parameters=3e5"] * name.startswith("mixture")
    job = sim("rail", PROFILES / f"models/{name}.cfg",
              *(f"jobs.llm.{key}" for key in smaller)).json["jobs"]["llm"]
    assert job["finished"] and job["ranks"] == 64


@pytest.mark.parametrize("override, message", [
    ("parallel.dp=3", "tp 2 x pp 2 x dp 3 needs 12 ranks, and the job has 8"),
    ("model.layers=1", "2 pipeline stages need at least as many layers"),
    ("parallel.ep=2", "this key is for a mixture of experts"),
    ("model={layers=4; hidden=8; experts=2; experts_per_token=3}", "cannot go to 3 of 2 experts"),
    ("model={layers=4; hidden=8; experts=2; expert_parameters=1e9}", "must be a part of"),
    ("model.hiden=8", "hidden"),
    ("model=8", "model"),
    ("gpu_flops=0", "gpu_flops"),
    ("iterations=1000000000", "2^32 calls"),
    ("model.parameters=1e15", "2^62 bytes|30 days"),
    ("verb=read", '"write" or "send" for training'),
    ("checkpoint.every=2", "to"),
    ("stragglers=h8", "h8"),
    ("size=1MB", "the pattern training has no key"),
])
def test_a_shape_that_cannot_be_is_refused(sim, override, message):
    extra = ["jobs.llm.gpu_flops=1e9"] * ("1e15" in override)
    stderr = sim(star(8), training(2, 2, 2), f"jobs.llm.{override}", *extra, code=2).stderr
    assert any(part in stderr for part in message.split("|")), stderr
