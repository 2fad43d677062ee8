# SPDX-License-Identifier: BSD-3-Clause
"""weir import nccl: logs of each age, as launchers and people leave them, and real ones."""

import json
import re

import pytest

from shipped import STAR

SIZES = [4096, 65536, 1000000]
# By program: weir's pattern, redop, root, and busbw over algbw on four ranks.
PROGRAMS = {
    "all_reduce": ("allreduce", "sum", -1, 1.5),
    "all_gather": ("all-gather", "none", -1, 0.75),
    "reduce_scatter": ("reduce-scatter", "sum", -1, 0.75),
    "alltoall": ("all-to-all", "none", -1, 0.75),
    "broadcast": ("broadcast", "none", 2, 1),
    "sendrecv": ("send-receive", "sum", -1, 1),
    "reduce": ("reduce", "sum", 3, 1),
    "gather": ("gather", "none", 1, 0.75),
    "scatter": ("scatter", "none", 0, 0.75),
}


def rank_line(rank, group=0, gpus=1):
    return f"#  Rank  {rank} Group  {group} Pid 7{rank} on node{rank // gpus} device  0 [0x06] GPU"


def row_line(program, size, gb_s, ranks=4):
    _, redop, root, factor = PROGRAMS[program]
    factor *= 1 if factor == 1 else (1 - 1 / ranks) / 0.75
    in_place = "N/A" if program in ("alltoall", "sendrecv") else "0"
    algbw = gb_s if size else 0
    figures = f"{size / gb_s / 1e3 or 9:9.3f} {algbw:6.2f} {algbw * factor:6.2f}"
    return f"{size:12} {size // 4:12}  float {redop:>6} {root:6} {figures}  0 {figures}  {in_place}"


def log(program="all_reduce", named=True, gb_s=2.0, sizes=SIZES, ranks=4, listed=None, rows=None):
    """A run in today's columns, by default on four machines."""
    lines = [f"# Collective test starting: {program}_perf"] * named + [
        "# nThread 1 nGpus 1 minBytes 8 maxBytes 1000000 step: 2(factor) warmup iters: 5 iters: 3"
        " agg iters: 1 validation: 1 graph: 0",
        *(map(rank_line, range(ranks)) if listed is None else listed),
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong",
        *(rows or (row_line(program, size, gb_s, ranks) for size in sizes)),
        "# Out of bounds values : 0 OK",
        f"# Avg bus bandwidth    : {gb_s * PROGRAMS[program][3]:g} "]
    return "\n".join(lines) + "\n"


def report(program="all_reduce", gpus=1, time_key="time", **keys):
    """The same run as log(), as -J writes it: with a line in `devices` for each process."""
    _, redop, root, factor = PROGRAMS[program]

    def figures(size, nwrong):
        return {time_key: size / 2e3 if time_key == "time" else 1.5, "alg_bw": 2.0,
                "bus_bw": 2.0 * factor, "nwrong": nwrong}

    return json.dumps({
        "version": 2, "args": [f"./build/{program}_perf", "-b", "8"], "env": ["TOKEN=hush"],
        "config": {"nthreads": 1, "ngpus": gpus, "iterations": 3, "devices": [
            {"rank": rank, "group": 0, "hostname": f"node{rank}"} for rank in range(0, 4, gpus)]},
        "results": [{
            "size": size, "count": size // 4, "type": "float", "redop": redop, "root": f"{root:6}",
            "out_of_place": figures(size, 0.0),
            "in_place": figures(size, None if program in ("alltoall", "sendrecv") else 0.0),
        } for size in SIZES],
        "average_bus_bandwidth": {"bandwidth": 2.0 * factor, "okay": "unchecked"}} | keys)


@pytest.fixture
def convert(weir, tmp_path):
    """Returns the profile, the baseline and the notes; or, with code=2, the error."""
    def run(content, *args, code=0, name="out.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        outcome = weir("import", "nccl", name, "--baseline", "baseline.json", *args, code=code)
        if code != 0:
            assert outcome.stdout == ""
            return outcome.stderr
        (tmp_path / "profile.cfg").write_text(outcome.stdout)
        return outcome.stdout, json.loads((tmp_path / "baseline.json").read_text()), outcome.stderr
    return run


def column(baseline, key):
    (job,) = baseline["jobs"].values()
    return [row[key] for row in job["sizes"]]


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_collective_is_known_and_runs(convert, weir, program):
    pattern, _, root, factor = PROGRAMS[program]
    # Only a name tells a gather from a scatter.
    name = f"{program}.txt" if program in ("gather", "scatter") else "out.txt"
    profile, baseline, _ = convert(log(program), name=name)
    assert convert(log(program, named=False), name=name)[:2] == (profile, baseline)
    for text in report(program), report(program, args=[]):
        from_json = convert(text, name=name)
        assert from_json[0] == profile and list(from_json[1]["jobs"]) == [pattern]
        for key in "time_s", "algbw_bps", "busbw_bps":
            assert column(from_json[1], key) == pytest.approx(column(baseline, key))
    assert column(baseline, "busbw_bps") == [16e9 * factor] * 3
    result = weir("sim", STAR, "profile.cfg", "--json", "-", code=0).json
    job = result["jobs"][pattern]
    assert (job["ranks"], job["iterations"], job.get("root", -1)) == (4, 3 * 3, root)
    assert column(result, "size_bytes") == SIZES
    assert job["busbw_bps"] / job["algbw_bps"] == pytest.approx(factor)


def test_compare_holds_each_size_to_the_log(convert, weir):
    convert(log(gb_s=0.1))
    weir("sim", STAR, "profile.cfg", "--json", "result.json", code=0)
    weir("compare", "baseline.json", "result.json", code=0)
    convert(log(gb_s=2))  # latency keeps the small size from that
    verdict = weir("compare", "baseline.json", "result.json", "--json", "-", code=1).json
    failed = [row["path"] for row in verdict["comparison"]["metrics"] if row["verdict"] == "fail"]
    assert failed == ["jobs.allreduce.sizes.4096.busbw_bps"]


def test_logs_as_they_are_left_give_the_same(convert):
    text = log()
    clean = convert(text)
    debug = "node0:70:70 [0] NCCL INFO Launch mode Parallel\n"
    for variant in (
            text.encode("utf-8-sig"), text.encode("utf-16"), text.replace("\n", "\r\n"),
            text.rstrip(), re.sub(" +", "\t", text), text.replace("  ", " \u00a0"),
            text.replace("\n", "\n\n"), "$ mpirun -np 4 ./all_reduce_perf\n" + text + "$ \n",
            *(re.sub("(?m)^", prefix, text)
              for prefix in ("[1,0]<stdout>:", " 0: ", "2025-01-02T03:04:05Z ", "\x1b[0m")),
            text.replace("\n", "\n" + debug), text.replace("    -1 ", "    -1" + debug, 1)):
        assert convert(variant) == clean


def test_the_columns_of_older_programs(convert):
    old = re.sub(r" +(root|-1|Group  0)\b", "", log(named=False)).replace("#wrong", "error")
    assert convert(old.replace("  0", "  2e-07").replace("Rank  2e-07", "Rank  0"))[:2] == convert(
        log())[:2]


def test_what_is_left_out_is_said(convert):
    _, baseline, notes = convert(log(sizes=[0, 4096, 4096, 65536, 1 << 30]), "--max-size", "1MiB")
    assert column(baseline, "size_bytes") == [4096, 65536]
    assert "size is 0: 1\n" in notes and "above --max-size: 1\n" in notes

    _, baseline, notes = convert(log(sizes=range(4096, 4096 * 129, 4096)))
    assert len(column(baseline, "size_bytes")) == 64 and "64 of 128 sizes" in notes

    text = log()
    _, baseline, notes = convert(text[:text.rindex("3.00  0 ") + 1])
    assert column(baseline, "size_bytes") == SIZES[:2]
    assert baseline["imported"]["average_busbw_bps"] is None
    assert "garbled: 1, from line 10" in notes and "ends before its run does" in notes


@pytest.mark.parametrize("cycles, median", [([1, 8, 8, 8], 8), ([6, 2, 4], 4), ([2, 6], 4)])
def test_repeated_cycles_give_their_median(convert, cycles, median):
    rows = [row_line("reduce", size, gb_s) for gb_s in cycles for size in SIZES]
    others = [rows[0].replace("float", "half"), rows[0].replace("sum", "max"),
              rows[0].replace(" 3 ", " 2 ")]
    _, baseline, notes = convert(log("reduce", rows=rows + others))
    assert column(baseline, "busbw_bps") == [median * 8e9] * 3
    assert column(baseline, "time_s") == pytest.approx([size / median / 1e9 for size in SIZES],
                                                       rel=1e-3)
    assert f"up to {len(cycles)}\n" in notes and "or root than the first: 3\n" in notes


def test_a_paste_may_begin_within_a_cycle(convert):
    assert convert(log(sizes=SIZES[1:] + SIZES))[0] == convert(log())[0]


@pytest.mark.parametrize("groups, jobs", [
    ([0, 1, 0, 1], {"allreduce-0": "h0:0,h2:0", "allreduce-1": "h1:0,h3:0"}),
    ([3, 3, 3, 3, 7, 7, 7, 7], {"allreduce-3": "h0-h3:0", "allreduce-7": "h4-h7:0"}),
    ([7, 7, 7], {"allreduce": "h0-h2:0"}),
    ([0, 0, 0, 1, 1, 2], {"allreduce-0": "h0-h2:0", "allreduce-1": "h3-h4:0"}),
])
def test_groups_run_side_by_side(convert, weir, groups, jobs):
    ranks = groups.count(groups[0])
    listed = [rank_line(rank, group) for rank, group in enumerate(groups)]
    profile, baseline, _ = convert(log(gb_s=0.1, ranks=ranks, listed=listed))
    assert dict(re.findall(r'(\S+) = {\n.*\n +ranks += "(.*)"', profile)) == jobs
    result = weir("sim", STAR, "profile.cfg", "--json", "-", code=0)
    assert list(baseline["jobs"]) == [name for name, job in result.json["jobs"].items()
                                      if job["ranks"] == ranks]
    weir("sim", STAR, "profile.cfg", "--json", "result.json", code=0)
    weir("compare", "baseline.json", "result.json", code=0)


def test_groups_that_are_listed_in_part_draw_a_warning(convert):
    _, baseline, notes = convert(log(listed=[rank_line(30, 6), rank_line(31, 7)]))
    assert baseline["jobs"]["allreduce"]["ranks"] == 4
    assert "without the load of the others" in notes


@pytest.mark.parametrize("program, named, listed, evidence", [
    ("all_reduce", False, [15], "the ratio"),
    ("all_reduce", True, [0, 1, 2], "the ratio"),
    ("all_gather", False, [0], "the ratio"),
    ("scatter", True, [], "the ratio"),
    ("broadcast", False, [14, 15], "the highest number"),
    ("reduce", True, [0, 1, "...", 15, 15], "the highest number"),
    ("reduce", True, [0, 1, "[\u2026]", "a:1:1 [0] NCCL INFO comm rank 0 nranks 16"], "NCCL's"),
])
def test_a_partial_paste_has_all_its_ranks(convert, program, named, listed, evidence):
    lines = [line if isinstance(line, str) else rank_line(line) for line in listed]
    profile, baseline, notes = convert(log(program, named, 20, ranks=16, listed=lines))
    assert (profile, baseline) == convert(log(program, gb_s=20, ranks=16))[:2]
    assert f"assumed: 16 ranks, by {evidence}" in notes


def test_json_as_each_option_and_version_writes_it(convert):
    profile, baseline, _ = convert(report())
    assert baseline["imported"]["average_busbw_bps"] == 24e9
    early = report().replace("bandwidth", "bandwidith")
    for text in (early, report(time_key="cpu_time"), report().encode("utf-16"),
                 report().encode().replace(b"hush", b"caf\xe9")):
        other = convert(text)
        assert other[0] == profile and other[1]["imported"] == baseline["imported"]
        assert column(other[1], "time_s") == pytest.approx(column(baseline, "time_s"))
    shared = convert(report(gpus=2))
    assert shared[0] == profile and "fabric.gpus = 2" in shared[2]

    _, baseline, notes = convert(report().replace('"bus_bw": 3.0', '"bus_bw": "nan"', 1))
    assert column(baseline, "size_bytes") == SIZES[1:] and "lack a figure: 1" in notes
    assert "wrong data" in convert(report().replace('"nwrong": 0.0', '"nwrong": 7.0'))[2]
    assert "hush" not in convert(report().replace('["TOKEN', '["a" "TOKEN'), code=2)


def test_options_supply_what_the_log_lacks(convert):
    both = log() + log("all_gather")
    assert list(convert(both)[1]["jobs"]) == ["allreduce"]
    assert list(convert(both, "--collective", "all-gather")[1]["jobs"]) == ["all-gather"]
    bare = log("broadcast", listed=[])
    assert "give --ranks" in convert(bare, code=2)
    assert convert(bare, "--ranks", "4")[:2] == convert(log("broadcast"))[:2]
    unchecked = re.sub(r"  0\b(?! (Group|Pid|\[))", " N/A", log("all_gather", named=False))
    assert "fit several; give --collective" in convert(unchecked, code=2)
    assert list(convert(unchecked, name="alltoall.log")[1]["jobs"]) == ["all-to-all"]


def test_a_run_without_a_name_is_chosen_by_its_columns(convert):
    runs = log(named=False) + log("all_gather", named=False) + log("alltoall", False, gb_s=4)
    _, baseline, notes = convert(runs, "--collective", "all-to-all")
    assert column(baseline, "busbw_bps") == [32e9 * 0.75] * 3 and "columns are not" not in notes


def test_options_that_contradict_the_log_draw_a_warning(convert):
    notes = convert(log("all_gather", named=False), "--collective", "reduce-scatter")[2]
    assert "warning: its columns are not those of reduce-scatter" in notes
    assert "warning: it lists 4 ranks" in convert(log("broadcast"), "--ranks", "3")[2]


@pytest.mark.parametrize("content, args, cause", [
    ("", [], "out.txt: it holds no complete row"),
    (log(sizes=[]), [], "no complete row"),
    (b"\x1f\x8b\0\1", [], "not a text file"),
    (log("alltoall").replace("alltoall", "alltoallv"), [], "for the collective alltoallv"),
    (log("gather", named=False), [], "fit several; give --collective"),
    (log(ranks=1), [], "it ran on one rank"),
    (log(ranks=512, listed=[]), [], "figures do not tell how many there are; give --ranks"),
    (log("reduce", listed=[rank_line(0), rank_line(1), "# ..."]), [], "give --ranks"),
    (log(listed=[rank_line(1 << 17)]), [], "more than 131072 ranks"),
    (log(ranks=2, listed=[rank_line(i, i // 2) for i in range(2050)]), [], "more than 1024 groups"),
    (report()[:-200] + "\n", [], "its JSON is cut off"),
    (report().replace(', "config"', ' "config"') + "\n", [], "line 1, column "),
    (f"```json\n{report()}\n```\n", [], "line 1, column 1: this is not JSON"),
    ("{}\n", [], 'no list of "results"'),
    (report(results=[]) + "\n", [], "no complete row"),
    (report(config={"ngpus": 1e9, "devices": [{}]}) + "\n", [], "more than 131072 ranks"),
    ('{"a":' * 5000 + "\n", [], "maximum parsing depth"),
    (log(), ["--ranks", "8"], "not that of allreduce on 8 ranks"),
    (log(), ["--ranks", "four"], '--ranks: "four"'),
    (log(), ["--collective", "broadcast"], "no run of broadcast"),
    (log(), ["--collective", "gossip"], "--collective is allreduce, "),
    (log(), ["--max-size", "1"], "within --max-size"),
    (log(), ["--wiring", "w"], "no --wiring"),
    (log(), ["--output", "baseline.json"], "would be written to one place"),
], ids=lambda value: value if isinstance(value, str) and "\n" not in value else "")
def test_a_bad_log_is_refused_with_its_cause(convert, tmp_path, content, args, cause):
    assert cause in convert(content, *args, code=2)
    assert not (tmp_path / "baseline.json").exists()


@pytest.mark.parametrize("sizes, cause", [("[]", "1 to 64 sizes"), ("[8,8]", "must rise")])
def test_a_list_of_sizes_is_checked(convert, weir, sizes, cause):
    convert(log())
    assert cause in weir("check", STAR, "profile.cfg", "--set", f"jobs.allreduce.sizes={sizes}",
                         code=2).stderr


@pytest.mark.parametrize("name, pattern, ranks", [
    ("moc_all_reduce_roce_1gpu", "allreduce", 2),
    ("superbench_allgather", "all-gather", 8),
    ("superbench_allreduce", "allreduce", 8),
    ("superbench_alltoall", "all-to-all", 8),
    ("superbench_broadcast", "broadcast", 8),
    ("superbench_reducescatter", "reduce-scatter", 8),
])
def test_a_real_log_imports_with_its_printed_busbw(convert, weir, test_data, name, pattern, ranks):
    text = (test_data / f"nccl/{name}.log").read_text()
    rows = [line.split() for line in text.splitlines() if " float " in line]
    printed = {int(row[0]): float(row[-6]) * 8e9 for row in rows if row[0] != "0"}
    _, baseline, _ = convert(text)
    assert baseline["jobs"][pattern]["ranks"] == ranks
    assert column(baseline, "size_bytes") == list(printed)
    assert column(baseline, "busbw_bps") == pytest.approx(list(printed.values()))
    average = float(re.search(r"Avg bus bandwidth +: (\S+)", text)[1])
    assert baseline["imported"]["average_busbw_bps"] == pytest.approx(average * 8e9)
    weir("check", STAR, "profile.cfg", code=0)
    weir("compare", "baseline.json", "baseline.json", code=0)


@pytest.mark.parametrize("together", [1, 8])
def test_aggregated_operations_get_a_warning(weir, tmp_path, together):
    path = tmp_path / "nccl.log"
    path.write_text(log().replace("agg iters: 1", f"agg iters: {together}"))
    done = weir("import", "nccl", path, code=0)
    assert ("launched 8 operations together" in done.stdout + done.stderr) == (together == 8)
