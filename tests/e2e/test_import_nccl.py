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
    "reduce": (None, "sum", 0, 1),
}


def log(program="all_reduce", named=True, gb_s=2.0, sizes=SIZES):
    """A run on four machines, in today's columns."""
    _, redop, root, factor = PROGRAMS[program]
    in_place = "N/A" if program in ("alltoall", "sendrecv") else "0"
    lines = [f"# Collective test starting: {program}_perf"] * named + [
        "# nThread 1 nGpus 1 minBytes 8 maxBytes 1000000 step: 2(factor) warmup iters: 5 iters: 3"
        " agg iters: 1 validation: 1 graph: 0",
        *(f"#  Rank  {i} Group  0 Pid 7{i} on node{i} device  0 [0x06] GPU" for i in range(4)),
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"]
    for size in sizes:
        algbw = gb_s if size else 0
        figures = f"{size / gb_s / 1e3 or 9:9.3f} {algbw:6.2f} {algbw * factor:6.2f}"
        lines.append(f"{size:12} {size // 4:12}  float {redop:>6} {root:6} {figures}  0"
                     f" {figures}  {in_place}")
    lines += ["# Out of bounds values : 0 OK", f"# Avg bus bandwidth    : {gb_s * factor:g} "]
    return "\n".join(lines) + "\n"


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


@pytest.mark.parametrize("program", [name for name, known in PROGRAMS.items() if known[0]])
def test_each_collective_is_known_and_runs(convert, weir, program):
    pattern, _, root, factor = PROGRAMS[program]
    profile, baseline, _ = convert(log(program))
    assert convert(log(program, named=False))[:2] == (profile, baseline)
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
    assert "size is 0 or comes again: 2\n" in notes and "above --max-size: 1\n" in notes

    _, baseline, notes = convert(log(sizes=range(4096, 4096 * 129, 4096)))
    assert len(column(baseline, "size_bytes")) == 64 and "64 of 128 sizes" in notes

    text = log()
    _, baseline, notes = convert(text[:text.rindex("3.00  0 ") + 1])
    assert column(baseline, "size_bytes") == SIZES[:2]
    assert baseline["imported"]["average_busbw_bps"] is None
    assert "garbled: 1, from line 10" in notes and "ends before its run does" in notes


def test_options_supply_what_the_log_lacks(convert):
    both = log() + log("all_gather")
    assert list(convert(both)[1]["jobs"]) == ["allreduce"]
    assert list(convert(both, "--collective", "all-gather")[1]["jobs"]) == ["all-gather"]
    bare = re.sub(r"#  Rank.*\n", "", log())
    assert "give --ranks" in convert(bare, code=2)
    assert convert(bare, "--ranks", "4")[:2] == convert(log())[:2]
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
    (log("reduce"), [], "no pattern for the collective reduce"),
    (log(), ["--ranks", "8"], "not that of allreduce on 8 ranks"),
    (log(), ["--ranks", "four"], '--ranks: "four"'),
    (log(), ["--collective", "broadcast"], "no run of broadcast"),
    (log(), ["--collective", "gossip"], "--collective is allreduce, "),
    (log(), ["--max-size", "1"], "within --max-size"),
    (log(), ["--wiring", "w"], "no --wiring"),
    (log(), ["--output", "baseline.json"], "would go to one place"),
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
