# SPDX-License-Identifier: BSD-3-Clause
"""--sweep and --csv."""

import csv
import io
import itertools
import json
import os
import signal
from pathlib import Path

import pytest
from live_support import sets
from nightly_support import ENDLESS, RUN, SIM, junit_cases

GOODPUT = "jobs.incast.goodput_bps"


def test_each_point_is_the_run_that_set_would_give(weir, tmp_path):
    outcome = weir(*SIM, "--sweep", "defaults.speed=25G,100G", "--csv", "r.csv", "--json", "r.json",
                   "--sweep", "jobs.incast.from=[h1,h2],h1-h3,\"h1,h4\"", code=0)
    sweep = outcome.json["sweep"]
    assert [tuple(point["values"]) for point in sweep["points"]] == list(
        itertools.product(["25G", "100G"], ["[h1,h2]", "h1-h3", '"h1,h4"']))
    with (tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for point, row in zip(sweep["points"], rows, strict=True):
        overrides = [f"{path}={value}" for path, value in zip(sweep["paths"], point["values"])]
        alone = weir(*SIM, *sets(*overrides), "--json", "-", code=0).json
        assert point["metrics"][GOODPUT] == alone["jobs"]["incast"]["goodput_bps"]
        assert point["metrics"]["peak_queue_bytes"] == alone["nodes"]["s0"]["ports"]["p0"][
            "peak_queue_bytes"]
        assert [row[path] for path in sweep["paths"]] == point["values"]
        assert float(row[GOODPUT]) == point["metrics"][GOODPUT]
    assert "incast goodput" in outcome.stdout


def test_a_point_that_fails_fails_the_sweep_but_does_not_end_it(weir):
    text = weir(*SIM, *sets(f'expect=["{GOODPUT} > 50G"]'), "--sweep", "defaults.speed=25G,100G",
                "--junit", "-", code=1).stdout
    assert junit_cases(text) == {("run", "verdict"): "failure",
                                 ("sweep", "defaults.speed=25G"): "failure",
                                 ("sweep", "defaults.speed=100G"): "pass"}


def test_csv_text_is_never_a_formula(weir, tmp_path):
    (tmp_path / "dut.json").write_text(json.dumps({"a": "=1+1", "b": 'x,"y"\nz', "c": -3}))
    text = weir(*SIM, "--sweep", "defaults.speed=25G", "--collect", "x=cat dut.json", "--csv", "-",
                code=0).stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert [row[f"dut.x.{key}"] for key in "abc"] == ["'=1+1", 'x,"y"\nz', "-3"]


def test_live_points_each_start_dpdk_and_run_the_hooks(weir):
    result = weir(*RUN, "--sweep", "jobs.incast.size=100000,300000", "--json", "-",
                  "--collect", "size=echo $WEIR_SWEEP_1").json
    assert result["clock"] == "wall"
    assert [(point["metrics"]["dut.size"], point["metrics"]["jobs.incast.delivered_bytes"])
            for point in result["sweep"]["points"]] == [(100000, 800000), (300000, 2400000)]


def test_a_signal_keeps_the_points_so_far(weir):
    process = weir.start(*SIM, "--sweep", "jobs.incast.iterations=1,100000000,2", "--json", "-",
                         "--before", "echo at $WEIR_SWEEP_1")
    process.wait_for("^at 100000000")
    result = process.stop(code=3).json
    assert [point["verdict"] for point in result["sweep"]["points"]] == ["pass", "invalid"]
    assert "2 of 3 points" in result["reasons"][-1]


def test_an_error_keeps_the_points_so_far(weir):
    result = weir(*SIM, "--sweep", "jobs.incast.qps=1,2,3", "--json", "-", "--csv", "r.csv",
                  "--before", "test $WEIR_SWEEP_1 = 1", code=2).json
    assert [point["verdict"] for point in result["sweep"]["points"]] == ["pass", "invalid"]


def without_wall_time(result):
    return {key: value for key, value in result.items() if key != "wall_s"}


def test_the_result_does_not_depend_on_the_number_of_threads(weir):
    # The first points take longest, so that later ones end before them. Those at 25G fail.
    sweep = (*SIM, *sets(f'expect=["{GOODPUT} > 50G"]'), "--sweep", "jobs.incast.size=20MB,2MB,9KB",
             "--sweep", "defaults.speed=25G,100G", "--json", "-")
    alone = without_wall_time(weir(*sweep, "--threads", "1", code=1).json)
    assert len(alone["sweep"]["points"]) == 6
    for threads in ([], ["--threads", "2"], ["--threads", "64"]):
        assert without_wall_time(weir(*sweep, *threads, code=1).json) == alone


def test_a_signal_stops_every_point_that_is_running(weir):
    process = weir.start(*SIM, *ENDLESS, "--sweep", "jobs.incast.qps=1,2,3,4", "--threads", "3",
                         "--json", "-")
    process.wait_for("^point 3 of 4")
    result = process.stop(code=3).json
    assert [point["verdict"] for point in result["sweep"]["points"]] == ["invalid"] * 3
    assert "3 of 4 points" in result["reasons"][-1]


def test_a_point_that_is_killed_beside_others_runs_again_alone(weir):
    process = weir.start(*SIM, *ENDLESS, "--sweep", "jobs.incast.qps=1,2,3", "--threads", "2",
                         "--json", "-")
    process.wait_for("^point 2 of 3")
    pid = process.popen.pid
    child = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]
    os.kill(int(child), signal.SIGKILL)  # as Linux does when memory runs out
    process.wait_for("^point 2 of 3\npoint 1 of 3")
    result = process.stop(code=3).json
    assert [point["values"] for point in result["sweep"]["points"]] == [["1"]]


def test_points_with_hooks_run_one_at_a_time(weir, tmp_path):
    weir(*SIM, "--sweep", "jobs.incast.qps=1,2,3", "--threads", "3", "--before",
         "echo $WEIR_SWEEP_1 >> order", "--after", "echo $WEIR_SWEEP_1 >> order", code=0)
    assert (tmp_path / "order").read_text().split() == list("112233")


@pytest.mark.parametrize("args, message", [
    (["--sweep", "defaults.speed=1G", "--threads", "0"], "from 1 to 1024"),
    (["--sweep", "defaults.speed=100G,fast"], "fast"),
    (["--sweep", "defaults.sped=100G"], "speed"),
    (["--sweep", "defaults.speed=1G,,2G"], "empty value"),
    (["--sweep", "a=1", "--sweep", "a=2"], "only once"),
    ([word for key in "abcd" for word in ("--sweep", f"{key}=1,2,3,4,5,6")], "1296 points"),
    ([word for key in "abcdefghi" for word in ("--sweep", f"{key}=1")], "at most 8"),
    (["--sweep", "defaults.speed=1G", "--capture", "s0.p0=x"], "--capture cannot"),
    (["--csv", "x"], "--csv needs --sweep"),
])
def test_a_bad_sweep_is_refused_before_its_first_point(weir, args, message):
    assert message in weir(*SIM, *ENDLESS, *args, code=2).stderr
