# SPDX-License-Identifier: BSD-3-Clause
"""pattern = "inference": its bytes beside the formulas, and its times beside queueing theory."""

import random

import pytest
from program_support import sim_with_peak, star
from shipped import PROFILES

PAYLOAD_BPS = 392e9
KV_BYTES = 2 * 2 * 2 * 16 * 2  # of a token of the small model
AZURE_HEADER = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
EXPERTS = {"hidden": 256, "experts": 8, "experts_per_token": 2, "fp8_dispatch": True}


def inference(ranks=(1, 1), prefill=None, decode=None, model=None, **requests):
    first, second = ranks
    if "file" not in requests:
        requests = {"rate": 1000, "count": 1, "prompt": 100, "output": 5} | requests
    return {"jobs": {"i": {
        "pattern": "inference",
        "model": {"layers": 2, "kv_heads": 2, "head_size": 16} | (model or {}),
        "prefill": {"ranks": f"h0-h{first - 1}", "token_time": "1us"} | (prefill or {}),
        "decode": {"ranks": f"h{first}-h{first + second - 1}", "step_time": "1ms"} | (decode or {}),
        "requests": requests}}}


def moved(job, group):
    figures = job["groups"].get(group, {"offered_bytes": 0, "local_bytes": 0})
    return figures["offered_bytes"] + figures["local_bytes"]


@pytest.mark.parametrize("tp", [(1, 1), (4, 4), (4, 2), (1, 4)])
def test_the_first_token_takes_prefill_transfer_and_a_step(sim, tp):
    profile = inference(tp, {"tp": tp[0]}, {"tp": tp[1]}, prompt=256,
                        model={"layers": 80, "kv_heads": 8, "head_size": 128})
    job = sim(star(8), profile).json["jobs"]["i"]
    transfer_s = 256 * 327_680 * 8 / PAYLOAD_BPS / min(tp)
    assert job["delivered_bytes"] == 256 * 327_680
    assert job["ttft"]["max_s"] == pytest.approx(256e-6 + transfer_s + 1e-3, abs=15e-6)
    assert job["ttft_network_share"] * job["ttft"]["max_s"] == pytest.approx(transfer_s, abs=15e-6)
    assert job["kv_transfer"]["max_s"] == pytest.approx(transfer_s, abs=15e-6)
    assert (job["itl"]["max_s"], job["itl_network_share"]) == (1e-3, 0)


def test_prefill_is_an_m_d_1_queue(sim):
    """At a load of a half, Pollaczek and Khinchine give a mean wait of half the service time."""
    profile = inference(prefill={"token_time": "1ms"}, decode={"step_time": 0},
                        rate=500, count=20_000, prompt=1, output=1)
    job = sim(star(2), profile).json["jobs"]["i"]
    assert job["ttft"]["mean_s"] == pytest.approx(1.5e-3, rel=0.04)
    assert job["requests_per_second"] == pytest.approx(500, rel=0.03)


def test_a_full_batch_keeps_requests_waiting(sim):
    decode = {"batch": 4, "token_time": "100us"}
    job = sim(star(2), inference(decode=decode, rate=1e9, count=40, output=50)).json["jobs"]["i"]
    assert job["decode"]["step_tokens"] == pytest.approx(4, rel=0.01)
    assert job["itl"]["max_s"] == pytest.approx(1.4e-3)
    assert job["tokens_per_second"] == pytest.approx(4 / 1.4e-3, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_any_pools_serve_every_request(sim, seed):
    draw = random.Random(seed).choice
    pools = [{draw(["tp", "ep"]): draw([1, 2, 4]), "batch": draw([1, 3])} for _ in range(2)]
    count, prompt, output = draw([1, 7, 30]), draw([1, 50]), draw([1, 6])
    profile = inference((draw([4, 8]), draw([4, 12])), *pools, EXPERTS, count=count, prompt=prompt,
                        output=output, rate=draw([100, 1e4, 1e9]))
    profile["jobs"]["i"] |= {"qps": draw([1, 2]), "message": draw([280, "1GiB"])}
    job = sim(draw([star(20), "rail"]), profile).json["jobs"]["i"]
    assert (job["requests"], moved(job, "kv")) == (count, count * prompt * KV_BYTES)
    for name, pool, tokens in zip(("prefill", "decode"), pools, (count * prompt, count * output)):
        assert job[name]["tokens"] == tokens
        # What goes out in FP8 comes back in two bytes. Some experts are a rank's own.
        routed = moved(job, f"{name}_dispatch") / (256 + 8 + 16)
        assert routed == moved(job, f"{name}_combine") / 512
        mean = tokens * 2 * 2 * (1 - 1 / pool.get("ep", 1))
        assert abs(routed - mean) <= 3 * mean ** 0.5


def test_dispatch_and_combine_are_near_their_floors(sim):
    """DeepEP's case on 16 ranks: 128 tokens of DeepSeek-V3, of which a 16th stay on their rank."""
    model = {"layers": 1, "hidden": 7168, "experts": 256, "experts_per_token": 8,
             "fp8_dispatch": True}
    profile = inference((1, 16), {"token_time": 0}, {"ep": 16}, model,
                        rate=1e12, count=16 * 128, prompt=1, output=4)
    job = sim(star(17), profile).json["jobs"]["i"]
    for name, size in ("dispatch", 7_585_792), ("combine", 14_680_064):
        assert 1 < job["decode"][name]["p50_s"] / (size * 15 / 16 * 8 / PAYLOAD_BPS) < 1.25
    assert job["itl_network_share"] == pytest.approx(1 - 1e-3 / job["itl"]["mean_s"])


@pytest.mark.rig
def test_reorder_tables_are_no_larger_than_an_exchange_needs(weir):
    """At the default reorder_window, these 8,064 QPs would have 270 MB of tables."""
    profile = inference((1, 64), decode={"ep": 64}, model=EXPERTS | {"experts": 64}, output=1)
    plain, selective = (
        sim_with_peak(weir, star(65), profile, f"transport.out_of_order={flag}")[1]
        for flag in ("false", "true"))
    assert selective - plain < 40e6


def test_a_sweep_shows_the_times_of_tokens(weir):
    table = weir("sim", "rail", "models/inference-70b", "--set", "jobs.serve.requests.count=1",
                 "--sweep", "jobs.serve.requests.prompt=1,2", code=0).stdout
    assert "serve TTFT p99" in table and "serve ITL p99" in table


def test_threads_and_the_live_clock_give_the_same(sim, run):
    profile = inference((2, 4), {"tp": 2}, {"ep": 4, "step_time": "50us"}, EXPERTS,
                        count=12, rate=2e4)
    one, two = (sim("rail", profile, options=("--threads", n)).json["jobs"] for n in (1, 2))
    assert one == two
    simulated = sim(star(6), profile).json["jobs"]["i"]
    live = run(star(6), profile, options=("--slowdown", 200)).json["jobs"]["i"]
    assert live["requests"] == 12
    assert live["ttft"]["mean_s"] == pytest.approx(simulated["ttft"]["mean_s"], rel=0.1)


@pytest.mark.parametrize("name, totals", [
    ("AzureLLMInferenceTrace_code.csv", (8819, 18_059_974, 245_896)),
    ("mooncake_conversation_first1000.jsonl", (1000, 13_732_944, 349_357)),
])
def test_real_requests_are_all_served(sim, test_data, name, totals):
    file = str(test_data / "workloads/requests" / name)
    model = {"layers": 1, "kv_heads": 1, "head_size": 1}
    job = sim(star(4), inference((2, 2), model=model, file=file)).json["jobs"]["i"]
    assert (job["requests"], job["prefill"]["tokens"], job["decode"]["tokens"]) == totals
    assert job["delivered_bytes"] == 4 * totals[1]
    assert totals[0] != 1000 or 330 < job["completion_s"] < 333


@pytest.mark.parametrize("text", [
    AZURE_HEADER + "2023-11-16 23:59:59.5000000,10,2\n2023-11-17 00:00:01.5000000,20,3",
    '\ufeffMay\r\n"GeneratedTokens";"TIMESTAMP";"ContextTokens"\r\n'
    "3;2024-05-10T02:00:02+02:00;20\r\n;;\r\n2;2024-05-10 00:00:00+00:00;10\r\n",
    '{"timestamp": 500, "input_length": 10, "output_length": 2, "hash_ids": [0]}\n\n'
    '{"output_length": 3, "timestamp": 2500.0, "input_length": 20}\n',
])
def test_a_file_gives_the_times_and_lengths(sim, tmp_path, text):
    (tmp_path / "r").write_text(text, newline="")
    job = sim(star(2), inference(file="r", speedup=4)).json["jobs"]["i"]
    assert (job["prefill"]["tokens"], job["decode"]["tokens"]) == (30, 5)
    assert job["completion_s"] == pytest.approx(0.5 + 3e-3, abs=50e-6)
    assert sim(star(2), inference(file="r", count=1)).json["jobs"]["i"]["requests"] == 1


@pytest.mark.parametrize("profile, cause", [
    (inference(decode={"ranks": "h0-h1"}), "a rank of h0 is in both pools"),
    (inference((3, 1), {"tp": 2}), "a divisor of the pool's 3 ranks"),
    (inference((2, 3), {"tp": 2}, {"tp": 3}), "one pool's tp must divide the other's"),
    (inference((1, 2), decode={"ep": 2}), "the model has no experts"),
    (inference((1, 4), decode={"ep": 2, "tp": 2}, model=EXPERTS), "tp must be 1"),
    (inference(model={"experts": 4}), "needs hidden and experts_per_token"),
    (inference(file="r", rate=5), "this key is only for requests without a file"),
    (inference(file="r"), 'r:3: TIMESTAMP needs a time such as'),
    (inference(file="sheet"), 'sheet:3: TIMESTAMP needs a time such as'),
    (inference(file="short"), "short:1: the header has no column GeneratedTokens"),
    (inference(file="lab.cfg"), "the file has no requests"),
])
def test_bad_settings_get_their_cause(sim, tmp_path, profile, cause):
    (tmp_path / "r").write_text(AZURE_HEADER + "2023-11-16 18:17:03,1,1\n11/16/2023 18:17,1,1\n")
    (tmp_path / "sheet").write_text(AZURE_HEADER + "2023-11-16 18:17:03,1,1\n#N/A,1,1\n")
    (tmp_path / "short").write_text("TIMESTAMP,ContextTokens\n2023-11-16 18:17:03,1\n")
    assert cause in sim(star(5), profile, code=2).stderr


def test_the_shipped_experts_run_on_two_servers(sim):
    job = sim("rail", "models/inference-experts", *(f"jobs.serve.{key}" for key in (
        "prefill.ranks=h16", "decode.ranks=h0-h15", "decode.ep=16", "requests.count=64")))
    assert job.json["jobs"]["serve"]["decode"]["tokens"] == 4 * 64


def test_the_shipped_profile_passes(sim):
    outcome = sim("rail", PROFILES / "models/inference-70b.cfg", "jobs.serve.requests.count=4")
    assert outcome.json["jobs"]["serve"]["requests"] == 4
    assert "TTFT" in outcome.stdout
