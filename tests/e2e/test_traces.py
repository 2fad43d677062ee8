# SPDX-License-Identifier: BSD-3-Clause
"""pattern = "trace": other people's traces beside their totals, and made ones beside arithmetic."""

import gzip
import json
import os
import random

import program_support
import pytest

METADATA, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 4, 5, 6, 7
ALLREDUCE, REDUCE, ALL_GATHER, GATHER, SCATTER, BROADCAST, ALL_TO_ALL, REDUCE_SCATTER = range(8)
BARRIER = 9
CSV_HEADER = "comm_type,comm_group,comm_group_size,msg_size,stage,dst,src,additional,count\n"


def star(hosts, endpoints=1):
    return program_support.star(hosts, endpoints=endpoints, buffer={"size": "128MiB"})


def trace(file, **keys):
    return {"jobs": {"t": {"pattern": "trace", "file": str(file)} | keys}}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def node(number, kind, after=(), us=0, name="", inputs="", **attributes):
    message = (field(1, number) + field(2, name) + field(3, kind) + field(7, us)
               + field(5, b"".join(map(varint, after))) + field(8, field(1, inputs)))
    for key, value in attributes.items():
        value_field = {str: 29, bool: 27, int: 9}[type(value)]
        message += field(10, field(1, key) + field(value_field, value))
    return varint(len(message)) + message


def collective(number, kind=ALLREDUCE, size=1000, after=(), **attributes):
    return node(number, COLLECTIVE, after, comm_type=kind, comm_size=size, **attributes)


def send(number, peer, after=(), size=1000, **attributes):
    return node(number, SEND, after, comm_dst=peer, comm_size=size, **attributes)


def receive(number, peer, after=(), size=1000, **attributes):
    return node(number, RECEIVE, after, comm_src=peer, comm_size=size, **attributes)


def chakra(nodes):
    return b"\x07" + field(1, "0.0.4") + b"".join(nodes)


def write_ranks(folder, *ranks):
    for rank, nodes in enumerate(ranks):
        (folder / f"t.{rank}.et").write_bytes(chakra(nodes))
    return "t"


def moved(figures):
    return figures["offered_bytes"] + figures["local_bytes"]


def calls(job, group, kind):
    total = job["trace"]["groups"][group][kind]
    return total["calls"], total["size_bytes"]


@pytest.fixture
def describe(weir, tmp_path):
    """What `weir check` finds in a trace, which is not run."""
    def check(file, hosts=16, endpoints=8):
        lab = weir._file("lab.cfg", star(hosts, endpoints))
        profile = weir._file("profile.cfg", trace(file))
        return weir("check", lab, profile, "--json", "-", code=0).json["jobs"]["t"]
    return check


@pytest.mark.parametrize("prefix, ranks, total", [
    ("all_reduce_4/all_reduce", 4, 6_291_456),
    ("all_gather_4/all_gather", 4, 12_582_912),
    ("ring_8/custom_allreduce", 8, 14_680_064),
])
def test_astra_sims_examples_move_their_bytes(sim, test_data, prefix, ranks, total):
    job = sim(star(8), trace(test_data / "workloads/chakra" / prefix)).json["jobs"]["t"]
    assert (job["ranks"], job["delivered_bytes"]) == (ranks, total)
    if ranks == 8:
        assert calls(job, "pairs", "send") == calls(job, "pairs", "receive") == (8 * 14, total)
        assert (job["trace"]["nodes"], job["compute_s"]) == (8 * 35, pytest.approx(7 * 7e-6))


def test_one_rank_of_a_real_pytorch_run_stands_for_all(sim, test_data):
    job = sim(star(2), trace(test_data / "workloads/chakra/chakra.0.et.gz")).json["jobs"]["t"]
    assert (job["trace"]["nodes"], job["trace"]["dependencies"]) == (3664, 181_878)
    assert calls(job, "all", "allreduce") == (5, 102_228_128)
    assert calls(job, "all", "broadcast") == (2, 212_904)
    assert job["delivered_bytes"] == 2 * 102_228_128 + 212_904
    assert job["compute_s"] == pytest.approx(0.292828)
    assert 0.292828 < job["step_s"] < 0.292828 + 0.050941  # its GPU's time, and its CPU's


def test_aicbs_files_have_their_totals(describe, test_data):
    def read(pattern, **lab):
        file, = (test_data / "workloads/aicb").glob(pattern)
        return describe(file, **lab)

    gpt = read("G13B*.csv")
    assert (gpt["senders"], gpt["trace"]["nodes"]) == (128, 181)
    assert calls(gpt, "tp", "allreduce") == (167, 3_397_410_820)
    assert calls(gpt, "dp", "reduce-scatter") == (1, 6_422_958_080)
    llama = read("L7B*.csv")
    assert llama["trace"]["nodes"] == 1243
    assert calls(llama, "dp", "all-gather") == (938, 40_431_026_176)
    assert calls(llama, "dp", "reduce-scatter") == (7, 13_476_831_232)
    assert calls(llama, "dp", "broadcast") == (291, 13_476_831_232)
    text = read("G13B*.txt")
    assert text["trace"]["nodes"] == 172
    assert calls(text, "tp", "reduce-scatter") == (2 * 80, 2 * 1_677_721_600)  # both passes
    assert calls(read("all_to_all.txt"), "dp", "all-to-all") == (19, 2_147_479_552)
    experts = read("workload_analytical.txt", hosts=144, endpoints=64)
    assert (experts["senders"], experts["trace"]["nodes"]) == (9216, 1789)
    assert calls(experts, "ep", "all-to-all") == (2 * 384, 2 * 38_654_705_664)


def test_aicbs_gpt_runs_on_128_ranks(sim, test_data):
    file, = (test_data / "workloads/aicb").glob("G13B*.csv")
    profile = trace(file, size_scale=1 / 4096, setup=False)
    job = sim("rail", profile, "fabric.servers=16").json["jobs"]["t"]
    assert job["groups"]["tp"]["offered_bytes"] == 0  # a TP group is a server
    assert moved(job["groups"]["tp"]) == pytest.approx(16 * 14 * 3_397_410_820 / 4096, rel=1e-4)
    assert moved(job["groups"]["dp"]) == pytest.approx(8 * 15 * 9_634_437_120 / 4096, rel=1e-4)


@pytest.mark.parametrize("kind, total", [
    (ALLREDUCE, 6), (REDUCE, 3), (ALL_GATHER, 12), (GATHER, 3), (SCATTER, 0.75), (BROADCAST, 3),
    (ALL_TO_ALL, 3), (REDUCE_SCATTER, 3), (BARRIER, 0)])
def test_comm_size_is_a_ranks_input(sim, tmp_path, kind, total):
    (tmp_path / "one.et").write_bytes(gzip.compress(chakra([collective(1, kind, 4000)])))
    job = sim(star(4), trace("one.et", iterations=2)).json["jobs"]["t"]
    assert job["delivered_bytes"] == 2 * total * 4000


@pytest.mark.parametrize("source", ["file", "node"])
def test_process_groups(sim, tmp_path, source):
    groups = {"1": [0, 2], "2": [1, 3]}
    listed = json.dumps([{"pg_name": name, "ranks": ranks} for name, ranks in groups.items()]
                        + [{"pg_name": "7", "ranks": []}])
    (tmp_path / "groups.json").write_text(json.dumps(groups | {"7": [0, 1, 2, 3]}))
    start = [node(0, METADATA, name="## process_group:init ##", inputs=str([listed]))]
    file = write_ranks(tmp_path, *(
        start * (source == "node")
        + [collective(1, size=1000 << rank % 2, pg_name=str(1 + rank % 2)),
           collective(2, BROADCAST, after=[1], pg_name="7", comm_src=3)] for rank in range(4)))
    keys = {"groups": "groups.json"} if source == "file" else {}
    result = sim(star(5), trace(file, **keys)).json
    assert {name: moved(group) for name, group in result["jobs"]["t"]["groups"].items()} == {
        "pg1": 2000, "pg2": 4000, "pg7": 3000}


@pytest.mark.parametrize("seed", range(5))
def test_a_graph_in_any_order_takes_its_critical_path(sim, tmp_path, seed):
    """A chain of kernels, each also after many earlier ones, beside a chain on the CPU."""
    draw = random.Random(seed)
    times = [draw.randrange(100) for _ in range(200)]
    nodes = [node(i, COMPUTE, [i - 1] * (i > 0) + draw.sample(range(i), min(i, 9)), us)
             for i, us in enumerate(times)]
    nodes += [node(1000 + i, COMPUTE, us=50, is_cpu_op=True) for i in range(100)]
    nodes.append(collective(5000, after=[199, 1000]))
    draw.shuffle(nodes)
    job = sim(star(2), trace(write_ranks(tmp_path, nodes, nodes))).json["jobs"]["t"]
    assert job["compute_s"] == pytest.approx(sum(times) * 1e-6)
    assert 0 < job["step_s"] - job["compute_s"] < 20e-6


def test_a_collective_overlaps_the_work_that_does_not_need_it(sim, tmp_path):
    nodes = [collective(1, size=10**7), node(2, COMPUTE, num_ops=10**9), node(3, COMPUTE, [1], 100)]
    profile = trace(write_ranks(tmp_path, nodes, nodes), gpu_flops=1e12)
    assert sim(star(2), profile).json["jobs"]["t"]["step_s"] == pytest.approx(1.1e-3)
    bare = sim(star(2), profile, "jobs.t.compute_scale=0").json["jobs"]["t"]
    assert bare["step_s"] == pytest.approx(1e7 * 8 / 392e9, rel=0.05)


def test_tags_pair_messages_that_cross(sim, tmp_path):
    """Rank 1 needs the second message to answer, and rank 0 that answer to send the first."""
    file = write_ranks(
        tmp_path,
        [receive(1, 1), send(2, 1, [1], comm_tag=1), send(3, 1, comm_tag=2)],
        [receive(1, 0, comm_tag=1), receive(2, 0, comm_tag=2), send(3, 0, [2])])
    assert sim(star(2), trace(file)).json["jobs"]["t"]["delivered_bytes"] == 3000
    assert "raise the job's window" in sim(star(2), trace(file, window=1), code=2).stderr


MANY = range(1, 20)


@pytest.mark.parametrize("ranks, cause", [
    ([[collective(1)], [node(7, SEND, comm_size=9)]], "t.1.et, node 7: this send names no peer"),
    ([[send(3, 2)], []], "t.0.et, node 3: its comm_dst is 2, but the trace's ranks are 0 to 1"),
    ([[send(3, 1), send(4, 1)], [receive(1, 0)]], "t.0.et, node 4: rank 1 has no receive"),
    ([[send(3, 1)], [receive(1, 0), receive(2, 0)]], "t.1.et, node 2: rank 0 has no send"),
    ([[collective(1), collective(2)], [collective(1)]], "t.0.et, node 2: rank 1 has no allreduce"),
    ([[collective(1)], [collective(5, size=8)]],
     "t.1.et, node 5: this allreduce has 8 bytes, but the matching call (t.0.et, node 1) has"),
    ([[node(1, COMPUTE, [2]), node(2, COMPUTE, [3]), node(3, COMPUTE, [2])], []],
     "t.0.et, node 3: it depends on node 2, which depends on it in turn"),
    ([[node(1, COMPUTE, [9])], []], "node 1: it depends on node 9, which is not in the file"),
    ([[node(1, COMPUTE), node(1, COMPUTE)], []], "node 1: an earlier node has the same id"),
    ([[receive(1, 1), send(2, 1, [1])], [receive(5, 0), send(6, 0, [5])]],
     "t.0.et, node 1: the ranks wait for one another in a cycle: this receive waits for rank 1, "
     "which is held at t.1.et, node 5"),
    ([[collective(1), collective(2, BROADCAST)], [collective(1, BROADCAST), collective(2)]],
     "in a cycle"),
    ([[send(i, 1, comm_tag=i) for i in MANY], [receive(i, 0, comm_tag=20 - i) for i in MANY]],
     "t.1.et, node 1: past its first 16 tags"),
    ([[collective(1, pg_name="4")], []], 'nothing says which ranks are in its process group "4"'),
    ([[node(1, COLLECTIVE, comm_type=0)], []], "node 1: it needs a comm_size"),
    ([[node(1, COMPUTE, num_ops=5)], []], "node 1: it has num_ops but no duration"),
    ([[collective(1), collective(2)[:-3]], []], "t.0.et: after 1 nodes: the file is cut short"),
    ([[node(1, COMPUTE)], []], "no rank of this trace sends anything"),
    ([[]] * 3, "the trace has 3 ranks, but the job has only 2"),
])
def test_a_trace_that_cannot_be_replayed_gets_its_cause(sim, tmp_path, ranks, cause):
    assert cause in sim(star(2), trace(write_ranks(tmp_path, *ranks)), code=2).stderr


@pytest.mark.parametrize("file, cause", [
    ("t", "t.2.et is missing"), (".", "is a folder"), ("w.txt.gz", "must not be compressed")])
def test_a_file_that_is_not_the_whole_trace_is_refused(sim, tmp_path, file, cause):
    for rank in 0, 1, 5:
        (tmp_path / f"t.{rank}.et").write_bytes(chakra([collective(1)]))
    (tmp_path / "w.txt.gz").write_bytes(gzip.compress(b"MICRO\n1\n"))
    assert cause in sim(star(8), trace(file), code=2).stderr


def write_long_trace(folder, count):
    """Kernels in a chain, with an all-reduce after each thousandth. The last needs the first."""
    def nodes():
        yield collective(0, size=10**6)
        for i in range(1, count - 1):
            if i % 1000 == 0:
                yield collective(i, after=[i - 1])
                continue
            message = b"\x08" + varint(i) + b"\x18\x04\x38\x01\x28" + varint(i - 1)
            yield bytes([len(message)]) + message
        yield node(count, COMPUTE, [0, count - 2], 1)

    with open(folder / "long.0.et", "wb") as out:
        out.write(chakra([]))
        out.writelines(nodes())
    (folder / "long.1.et").symlink_to("long.0.et")


@pytest.mark.rig
def test_memory_does_not_grow_with_a_trace(weir, tmp_path):
    """WEIR_TRACE_NODES sets the nodes of both ranks together, as for the manual's figure."""
    peaks = []
    for nodes in 400_000, int(os.environ.get("WEIR_TRACE_NODES", 2_000_000)):
        folder = tmp_path / str(nodes)
        folder.mkdir()
        write_long_trace(folder, nodes // 2)
        outcome, peak = program_support.sim_with_peak(weir, star(2), trace(folder / "long"))
        job = outcome.json["jobs"]["t"]
        assert job["trace"]["nodes"] == nodes
        assert job["compute_s"] == pytest.approx(nodes / 2 * 0.999e-6, rel=1e-4)
        peaks.append(peak)
    print(f"peak memory: {peaks}")
    assert peaks[1] - peaks[0] < 16 * (nodes - 400_000)  # a node's record alone is 32 bytes


def test_a_trace_runs_live(sim, run, tmp_path):
    nodes = [node(1, COMPUTE, us=500), collective(2, size=10**5, after=[1])]
    profile = trace(write_ranks(tmp_path, nodes, nodes, nodes), iterations=3)
    job = run(star(3), profile, options=("--slowdown", 100)).json["jobs"]["t"]
    assert job["delivered_bytes"] == 3 * 4 * 10**5
    assert job["step_s"] == pytest.approx(sim(star(3), profile).json["jobs"]["t"]["step_s"], 0.02)


def text_form(rows, settings="model_parallel_NPU_group: 2"):
    return f"HYBRID_TRANSFORMER_FWD_IN_BCKWD {settings}\n{len(rows)}\n" + "\n".join(rows) + "\n"


def test_aicbs_text_has_groups_and_a_pipeline(sim, tmp_path):
    ms = 1_000_000
    micro_batch = [f"embedding_layer -1 {ms} ALLREDUCE 800 {ms} NONE 0 {ms} NONE 0 0",
                   "moe -1 0 ALLTOALL_EP 1600 0 NONE 0 0 NONE 0 0"]
    rows = ["grad -1 0 NONE 0 0 NONE 0 0 REDUCESCATTER 4000 100",
            "moe_grad -1 0 NONE 0 0 NONE 0 0 ALLGATHER_DP_EP 6000 100"] + micro_batch * 4
    text = text_form(rows, "model_parallel_NPU_group: 2 ep: 2 pp: 3 all_gpus: 24 pp_comm 500.0")
    (tmp_path / "w.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    job = sim(star(24), trace("w.txt")).json["jobs"]["t"]
    assert {name: moved(group) for name, group in job["groups"].items()} == {
        "tp": 12 * 4 * 2 * 800, "ep": 12 * 4 * 1600, "dp": 6 * 3 * 4000, "dp_ep": 12 * 6000,
        "pp": 16 * 4 * 2 * 500}
    assert job["step_s"] == pytest.approx((4 + 3 - 1) * 3e-3, rel=0.02)


def pipeline_of(tmp_path, pp, vpp):
    """Four micro-batches, each of four rows that take 1 ms forward and 2 ms back."""
    names = ["embedding_layer", "layer", "layer", "layer"] * 4
    rows = [f"{name} -1 1000000 NONE 0 1000000 NONE 0 1000000 NONE 0 0" for name in names]
    (tmp_path / "w.txt").write_text(
        text_form(rows, f"pp: {pp} vpp: {vpp} ga: 4 all_gpus: {pp} pp_comm 500"))
    return trace("w.txt")


@pytest.mark.parametrize("pp, vpp", [(4, 1), (4, 2), (4, 4), (2, 4)])
def test_aicbs_vpp_divides_the_bubble(sim, tmp_path, pp, vpp):
    job = sim(star(4), pipeline_of(tmp_path, pp, vpp)).json["jobs"]["t"]
    assert job["step_s"] == pytest.approx((4 + (pp - 1) / vpp) * 12e-3, rel=0.005)
    assert moved(job["groups"]["pp"]) == (pp * vpp - 1) * 4 * 2 * 500


def test_aicbs_vpp_needs_a_row_for_each_chunk(sim, tmp_path):
    assert "w.txt:3: this micro-batch has 4 rows" in sim(
        star(4), pipeline_of(tmp_path, 4, 5), code=2).stderr


def stages(*sections):
    return "".join(f"[ pp_stage{i}: [rank{2 * i}, rank{2 * i + 1}] ]\n{CSV_HEADER}" + "".join(rows)
                   for i, rows in enumerate(sections))


def row(kind, group="pp_group", ranks=1, size=1000, additional="", count=1):
    return f"CommType.{kind},CommGroup.{group},{ranks},{size},step,None,None,{additional},{count}\n"


def test_aicbs_csv_has_stages(sim, tmp_path):
    """Neighbouring sends and receives begin together, as in Megatron, or these would deadlock."""
    dp = row("all_reduce", "dp_group", 2, count=3)
    embedding = row("all_reduce", "embedding_group", 2, 70)
    (tmp_path / "w.csv").write_text(stages(
        [row("irecv", additional="recv_next"), row("isend", additional="send_next"), dp, embedding],
        [row("irecv", additional="recv_prev"), dp, row("isend", additional="send_prev")],
        [row("computation", size=5_000_000), dp, embedding]))
    job = sim(star(6), trace("w.csv")).json["jobs"]["t"]
    assert {name: moved(group) for name, group in job["groups"].items()} == {
        "pp": 4 * 1000, "dp": 3 * 3 * 2000, "embedding": 2 * 140}
    assert job["step_s"] == pytest.approx(5e-3, rel=0.02)


def test_an_embedding_row_of_the_last_stage_alone_sends_nothing(sim, tmp_path):
    """AICB's own pipelines have such rows."""
    pp = row("all_reduce", "pp_group", 2)
    (tmp_path / "w.csv").write_text(stages([pp], [row("all_reduce", "embedding_group", 2), pp]))
    assert sim(star(4), trace("w.csv")).json["jobs"]["t"]["delivered_bytes"] == 2 * 2000


ROW = "layer -1 1 ALLREDUCE 8 1 NONE 0 1 NONE 0 1"


@pytest.mark.parametrize("text, cause", [
    (text_form([ROW, ROW]).removesuffix(ROW + "\n"), "w:3: the file ends after 1 of its 2 rows"),
    (text_form([ROW.replace("ALLREDUCE", "ALLREDUCE_X")]),
     'w:3: "ALLREDUCE_X" is not a collective'),
    (text_form([ROW.replace(" 8 ", " -8 ")]), "w:3: a size needs a whole number"),
    (text_form([ROW.replace(" 8 ", " 8.000 ")]), "w:3: a size needs a whole number"),
    (text_form([ROW], "model_parallel_NPU_group: 3"), "w:1: 4 ranks cannot be divided among TP 3"),
    (text_form([ROW], "all_gpus: 8"), "the trace has 8 ranks, but the job has only 4"),
    (stages([row("isend")], []), "w:3: this row names no peer"),
    (stages([row("isend", additional="send_next")], []), "w:3: rank 2 has no receive"),
    (CSV_HEADER + row("all_reduce", "tp_group", 3), "w:2: 4 ranks cannot be divided into tp"),
    ('{"schema": "1.0.1", "nodes": []}', "must first go through chakra_converter"),
    ("num_ranks 32\n", 'w:1: found "num_ranks"'),
])
def test_bad_rows_get_their_line(sim, tmp_path, text, cause):
    (tmp_path / "w").write_text(text)
    assert cause in sim(star(4), trace("w"), code=2).stderr


def test_a_row_of_computation_runs_as_often_as_its_count(sim, tmp_path):
    (tmp_path / "w.csv").write_text(CSV_HEADER + "computation,,,5000,,,,,3\nbarrier,all,,,,,,,1\n")
    assert sim(star(2), trace("w.csv")).json["jobs"]["t"]["compute_s"] == pytest.approx(15e-6)
