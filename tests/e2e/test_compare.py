# SPDX-License-Identifier: BSD-3-Clause
"""weir compare, on real results and on made-up ones."""

import copy
import itertools
import json
import statistics

import pytest
from live_support import sets
from nightly_support import SIM, junit_cases
from shipped import STAR_1G

RESULT = {
    "format": 1, "clock": "virtual", "verdict": "pass", "wall_s": 1,
    "tester": {"lateness_s": 1},
    "totals": {"lossless_drops": 0, "ecn_marked_frames": 1000},
    "jobs": {"a": {"finished": True, "goodput_bps": 100e9, "latency": {"p99_s": 10e-6}}},
    "nodes": {"s0": {"ports": {"p0": {"peak_queue_bytes": 1000}}}},
    "tests": {"ecn": {"verdict": "pass", "wall_s": 1, "error_bounds": {"kmax_bytes": 100},
                      "measured": {"kmin_bytes": 1000, "kmax_bytes": 1000, "marks": True}},
              "hops": {"verdict": "skip"}},
    "dut": {"x": {"bfd": "up", "fec_errors": 10, "rx_dbm": [-2.0, -2.0]}},
}
GOODPUT = "jobs.a.goodput_bps"
P99 = "jobs.a.latency.p99_s"
PEAK = "nodes.s0.ports.p0.peak_queue_bytes"
ABSENT = object()


def changed(changes):
    result = copy.deepcopy(RESULT)
    for path, value in changes.items():
        *steps, key = path.split(".")
        parent = result
        for step in steps:
            parent = parent[step]
        if value is ABSENT:
            del parent[key]
        else:
            parent[key] = value
    return result


@pytest.fixture
def compare(weir, tmp_path):
    """Takes the changes of each file, the result's last."""
    def run(*files, bands=(), code=None):
        for index, changes in enumerate(files):
            (tmp_path / f"{index}.json").write_text(json.dumps(changed(changes)))
        return weir("compare", *(f"{index}.json" for index in range(len(files))), "--json", "-",
                    *(word for band in bands for word in ("--band", band)), code=code)
    return run


def moved(outcome):
    changes = {row["path"]: row["change"] for row in outcome.json["comparison"]["metrics"]
               if row["change"] != "same"}
    assert outcome.code == (1 if set(changes.values()) - {"better"} else 0)
    return changes


def test_a_slower_lab_fails_and_the_difference_is_shown(weir, tmp_path):
    weir(*SIM, "--json", "old.json", "--label", "firmware=1", code=0)
    weir(*SIM, "--json", "same.json", code=0)
    weir(*SIM, "--json", "new.json", "--label", "firmware=\033[2J", *sets("defaults.speed=50G"),
         code=0)
    weir("compare", "old.json", "same.json", "--band", "*=0", code=0)
    text = weir("compare", "old.json", "new.json", "--junit", "r.xml", code=1).stdout
    lines = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert lines["lab.defaults.speed"] == ["100G", "50G"]
    assert lines["labels.firmware"] == ["1", r"\x1b[2J"]
    assert lines["jobs.incast.goodput_bps"][-1] == "worse"
    cases = junit_cases((tmp_path / "r.xml").read_text())
    assert cases["compare", "jobs.incast.goodput_bps"] == "failure"
    assert cases["compare", "totals.drops"] == "pass"


@pytest.mark.parametrize("path, value, change", [
    (GOODPUT, 98e9, None), (GOODPUT, 97.9e9, "worse"), (GOODPUT, 103e9, "better"),
    (GOODPUT, None, "missing"), (GOODPUT, ABSENT, "missing"),
    (P99, 12e-6, "worse"), (P99, 8e-6, "better"),
    ("totals.lossless_drops", 1, "worse"),
    ("totals.ecn_marked_frames", 0, "worse"), ("totals.ecn_marked_frames", 2000, "worse"),
    ("verdict", "fail", "worse"), ("jobs.a.finished", False, "worse"),
    ("tests.ecn.verdict", "fail", "worse"), ("tests.ecn.verdict", "skip", "missing"),
    ("tests.ecn.verdict", "invalid", "missing"),
    ("tests.hops.verdict", "pass", "better"), ("tests.hops.verdict", "fail", "worse"),
    ("tests.ecn.measured.kmin_bytes", 900, "worse"), ("tests.ecn.measured.marks", False, "worse"),
    ("tests.ecn.measured.kmax_bytes", 1200, None), ("tests.ecn.measured.kmax_bytes", 1201, "worse"),
    ("dut.x.bfd", "down", "worse"), ("dut.x.fec_errors", 0, "better"),
    ("dut.x.fec_errors", "many", "worse"), (PEAK, 9999, None),
])
def test_a_band_knows_which_way_is_worse(compare, path, value, change):
    assert moved(compare({}, {path: value})) == ({path: change} if change else {})


@pytest.mark.parametrize("key, rise, fall", [
    ("retransmitted_frames", "worse", "better"), ("leaked_pfc_frames", "worse", "better"),
    ("paused_share", "worse", "better"), ("utilization", "better", "worse"),
    ("burst_64_frames", "better", "worse"), ("headroom_bytes", "better", "worse"),
    ("xoff_bytes", "worse", "worse"), ("frames", None, None), ("convergence_s", None, None),
])
def test_a_figure_of_qualify_knows_which_way_is_worse(compare, key, rise, fall):
    path = f"tests.ecn.measured.{key}"
    for value, change in (200, rise), (50, fall):
        assert moved(compare({path: 100}, {path: value})).get(path) == change


@pytest.mark.parametrize("key", ["frames", "overflow_frames", "pfc_frames", "cnp_frames"])
def test_the_traffic_that_a_test_made_is_not_compared(compare, key):
    path = f"tests.ecn.measured.{key}"
    assert moved(compare({path: 100}, {path: 200})) == {}


def test_another_seed_is_no_regression(qualify, weir):
    files = [qualify(STAR_1G, "ecn", options=("--seed", seed)).json_path for seed in (1, 2, 3)]
    for pair in itertools.permutations(files, 2):
        weir("compare", *pair, code=0)


def test_every_lossless_priority_is_compared(qualify, weir):
    old, new = (qualify(STAR_1G, "pfc-thresholds", overrides=[
        "classes.storage.lossless=true", f"classes.roce.limit={limit}"]).json_path
        for limit in ("300KB", "200KB"))
    changes = moved(weir("compare", old, new, "--json", "-", code=1))
    assert changes["tests.pfc-thresholds.priorities.3.measured.xoff_bytes"] == "worse"
    assert "tests.pfc-thresholds.measured.xoff_bytes" not in changes


def test_every_port_is_compared(qualify, weir):
    old = qualify(STAR_1G, "pfc-thresholds")
    new = qualify(STAR_1G, "pfc-thresholds",
                  overrides=["switches.s0.ports.p2.classes.roce.limit=300KB"])
    files = old.json_path, new.json_path, "--json", "-"
    changes = moved(weir("compare", *files, code=1))
    assert changes["tests.pfc-thresholds.by_port.p2.measured.xoff_bytes"] == "worse"
    assert "tests.pfc-thresholds.by_port.p1.measured.xoff_bytes" not in changes


def with_ports(p1_verdict, p1_kmin=1000):
    p1 = {"verdict": p1_verdict, "measured": {"kmin_bytes": p1_kmin},
          "error_bounds": {"kmin_bytes": 100}}
    return {"verdict": "fail", "tests.ecn.verdict": "fail",
            "tests.ecn.by_port": {"p0": {"verdict": "fail"}, "p1": p1}}


@pytest.mark.parametrize("verdict, kmin, change", [("fail", 1000, "worse"),
                                                   ("skip", None, "missing")])
def test_a_known_failure_at_one_port_hides_none_at_another(compare, verdict, kmin, change):
    assert moved(compare(with_ports("pass"), with_ports(verdict, kmin))) == {
        "tests.ecn.by_port.p1.verdict": change}


@pytest.mark.parametrize("kmin, bands, code", [
    (1200, [], 0),
    (1201, [], 1),
    (1500, ["tests.ecn.measured.kmin_bytes=50%"], 0),
    (1500, ["tests.ecn.by_port.p1=ignore"], 0),
])
def test_a_port_has_its_own_error_bounds_and_the_tests_band(compare, kmin, bands, code):
    compare(with_ports("pass"), with_ports("pass", kmin), bands=bands, code=code)


@pytest.mark.parametrize("value, code", [(1200, 0), (1201, 1)])
def test_a_priority_has_its_own_error_bounds(compare, value, code):
    def with_kmin(kmin):
        figures = {"measured": {"kmin_bytes": kmin}, "error_bounds": {"kmin_bytes": 100}}
        return {"tests.ecn.priorities": {"3": {}, "4": figures}}

    compare(with_kmin(1000), with_kmin(value), code=code)


def test_what_is_missing_fails_once(compare):
    gone = {"jobs.a": ABSENT, "tests.ecn": ABSENT, "dut.x.rx_dbm": [-2.1]}
    assert moved(compare({}, gone)) == dict.fromkeys(
        ["jobs.a.finished", "tests.ecn.verdict", "dut.x.rx_dbm.1"], "missing")
    assert moved(compare(gone, {})) == {}
    assert moved(compare({}, {P99: None}, {P99: None})) == {}


@pytest.mark.parametrize("pattern", [PEAK, "*.peak_queue_bytes", "n?des.*_bytes", "[n]odes.*s",
                                     "*.peak_*", "nodes.*byte[a-z]", "*_byte?"])
def test_any_pattern_can_name_a_metric_of_the_nodes(compare, pattern):
    assert moved(compare({}, {PEAK: 2000}, bands=[f"{pattern}=1%"])) == {PEAK: "worse"}


@pytest.mark.parametrize("path", ["totals.pfc_tx_frames", "totals.pfc_rx_frames"])
def test_more_pauses_are_worse_by_default(compare, path):
    assert moved(compare({path: 100}, {path: 200})) == {path: "worse"}


def test_passing_over_the_nodes_loses_nothing_else(compare):
    awkward = {"nodes.s0.note": '}]"{\\', "jobs.a.nodes": {"p99_s": 1}, "tester": "nodes"}
    outcome = compare(awkward, awkward | {"jobs.a.nodes": {"p99_s": 2}, "dut.x.bfd": "down"})
    assert moved(outcome) == {"jobs.a.nodes.p99_s": "worse", "dut.x.bfd": "worse"}


@pytest.mark.parametrize("last_word", ["peak_queue_bytes", "fec_errors"])
def test_a_result_cut_off_in_or_after_its_nodes_is_refused_by_line(weir, tmp_path, last_word):
    text = json.dumps(RESULT, indent=2).partition(last_word)[0]
    (tmp_path / "cut.json").write_text(text)
    assert f"line {len(text.splitlines())}:" in weir("compare", *["cut.json"] * 2, code=2).stderr


def test_wall_clock_fields_never_count(compare):
    slow = dict.fromkeys(["wall_s", "tester.lateness_s", "tests.ecn.wall_s"], 99)
    assert moved(compare({}, slow, bands=["*_s=0"])) == {}


def test_baselines_give_the_noise(compare):
    rates = [90e9, 100e9, 104e9]
    baselines = [{GOODPUT: rate} for rate in rates]
    low = statistics.mean(rates) - 3 * statistics.stdev(rates)
    assert moved(compare(*baselines, {GOODPUT: low * 1.001})) == {}
    assert moved(compare(*baselines, {GOODPUT: low * 0.999})) == {GOODPUT: "worse"}


def test_live_bands_are_wider(compare):
    assert moved(compare({"clock": "wall"}, {"clock": "wall", GOODPUT: 95e9})) == {}


@pytest.mark.parametrize("bands, changes, worse", [
    (["jobs.*.goodput_bps=10%"], {GOODPUT: 91e9}, False),
    (["*=10%", f"{GOODPUT}=1G"], {GOODPUT: 98.5e9}, True),
    (["jobs.a=5us"], {P99: 14e-6, GOODPUT: 99e9}, False),
    ([f"{GOODPUT}=+-1%"], {GOODPUT: 102e9}, True),
    (["totals.ecn_marked_frames=+5%"], {"totals.ecn_marked_frames": 0}, False),
    (["jobs.a=ignore", "dut=ignore"], {"jobs.a": ABSENT, "dut": ABSENT}, False),
    (["*=1%"], {PEAK: 2000}, False),
    (["*.peak_queue_bytes=1%"], {PEAK: 2000}, True),
    (["*.peak_queue_bytes=1%"], {PEAK: 500}, False),
])
def test_band_overrides(compare, bands, changes, worse):
    compare({}, changes, bands=bands, code=int(worse))


@pytest.mark.parametrize("files, bands, message", [
    (({}, {"verdict": "invalid"}), [], "1.json: an invalid run"),
    (({"verdict": "invalid"}, {}), [], "0.json: an invalid run"),
    (({}, {"clock": "slowed"}), [], "virtual clock and 1.json on a slowed"),
    (({}, {"format": 2}), [], "format is 2"),
    (({}, {"jobs": ABSENT, "tests": ABSENT}), [], "not the --json result"),
    (({},), [], "needs BASELINE... RESULT"),
    (({}, {}), ["jobs.a.godput_bps=1%"], "matches no metric"),
    (({}, {}), [f"{GOODPUT}=1ms"], "matches no metric"),
    (({}, {}), [f"{GOODPUT}=nan"], "not a tolerance"),
])
def test_what_cannot_be_compared_is_refused(compare, files, bands, message):
    assert message in compare(*files, bands=bands, code=2).stderr


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1', "[" * 100000], ids=range(4))
def test_a_file_that_is_no_result_is_refused(weir, tmp_path, text):
    (tmp_path / "x").write_text(text)
    assert weir("compare", "x", "x", code=2).stderr.startswith("weir: x: this is not")


@pytest.mark.parametrize("path", ["jobs.a", "tests.ecn", "tests", "totals", "dut", "lab", "labels"])
def test_parts_of_the_wrong_type_do_no_harm(compare, path):
    for value in (None, 3, "x", [[]]):
        assert compare({path: value}, {}).code in (0, 1)
        assert compare({}, {path: value}).code in (0, 1)


def test_a_count_that_may_be_too_low_is_not_within_its_band(weir, tmp_path):
    undercounts = [{"path": "totals", "keys": ["lossless_drops"], "text": "weir could not see"}]
    (tmp_path / "old.json").write_text(json.dumps(RESULT))
    (tmp_path / "new.json").write_text(json.dumps(RESULT | {"undercounts": undercounts}))
    assert weir("compare", "old.json", "new.json", "--json", "-", code=1).json["reasons"] == [
        "totals.lossless_drops is 0, but may be too low: weir could not see"]


def test_a_baseline_that_is_mistaken_for_the_output_stays(weir, tmp_path):
    weir("sim", "star", "incast", "--set", "jobs.incast.size=1KB", "--json", "base.json", code=0)
    weir("compare", "--json", "base.json", "new.json", code=2)
    assert (tmp_path / "base.json").exists()
