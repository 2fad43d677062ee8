# SPDX-License-Identifier: BSD-3-Clause
"""weir tune finds settings that a plain run bears out, and says so when there are none."""

import fractions
import json
import math
import pathlib

import pytest
from conftest import BINARY, ROOT, sets
from shipped import INCAST, PROFILES, STAR

DCQCN = PROFILES / "incast-dcqcn.cfg"
SMALL = sets("jobs.incast.size=200KB", "expect=[]")
GOODPUT = ["--maximize", "jobs.incast.goodput_bps"]
ECN = ["--vary", "classes.roce.ecn.kmin=10KB..1MB", "--vary", "classes.roce.ecn.kmax=20KB..1MB"]
# Eight streams share a 100G port. What they send beyond it is dropped or queued.
STREAMS = """format = 1;
jobs = { load = { pattern = "stream"; from = "h1-h8"; to = "h0"; rate = "1G"; class = "bulk";
                  duration = "100us"; }; };
expect = [ "jobs.load.latency.max_s < 10us" ];
"""


@pytest.fixture
def tune(weir):
    def run(*args, code=0, lab=STAR, **keywords):
        return weir("tune", lab, *args, "--json", "tuning.json", code=code, **keywords)

    return run


@pytest.fixture
def streams(tmp_path):
    (tmp_path / "streams.cfg").write_text(STREAMS)
    return "streams.cfg"


def test_it_finds_the_highest_rate_that_a_port_can_carry(tune, sim, streams):
    outcome = tune(streams, "--vary", "jobs.load.rate=1.0G..100G", "--vary",
                   "classes.roce.ecn.pmax=1%..50%", "--maximize", "jobs.load.tx_frames")
    tuning = outcome.json["tuning"]
    best = tuning["best"]
    rate, unused = tuning["trials"][best["trial"] - 1]["numbers"]
    # 100G / 8, and the 8 us of queue that may build up in 100 us.
    assert 12.5e9 <= rate <= 12.5e9 * 1.08 and best["confirmed"]
    assert len(tuning["trials"]) == 40
    assert [key["importance"] > 0.95 for key in tuning["keys"]] == [True, False]
    assert tuning["keys"][0]["constraint_importance"] > 0.95
    assert sim(STAR, streams, *best["set"]).json["jobs"]["load"]["tx_frames"] == best["objective"]
    assert " ".join(sets(*best["set"])) in outcome.stdout
    assert "trial 40 of 40: rate=" in outcome.stderr
    for trial in tuning["trials"]:
        latency, = trial["constraints"]
        assert trial["feasible"] == (latency < 10e-6)
        assert trial["violation"] == pytest.approx(math.log(max(latency / 10e-6, 1)))


def test_it_finds_a_narrow_feasible_band_from_the_violations(tune, streams):
    band = 'expect=["jobs.load.tx_frames == 200 within 2%"]'
    trials = tune(streams, *sets(band), "--vary", "jobs.load.rate=10M..12G", "--minimize",
                  "peak_queue_bytes", "--trials", 24).json["tuning"]["trials"]
    assert not any(trial["feasible"] for trial in trials[:4])


def test_every_profile_constrains_and_the_worst_or_the_mean_counts(tune, streams, tmp_path):
    (tmp_path / "half.cfg").write_text(STREAMS.replace("h1-h8", "h1-h4").replace("load", "half"))
    args = ["half.cfg", streams, "--vary", "jobs.*.rate=4G,8G,12G,16G,24G", "--maximize"]
    worst = tune(*args, "jobs.*.tx_frames").json["tuning"]
    assert worst["best"]["set"] == ["jobs.*.rate=12G"] and len(worst["trials"]) == 5
    half, whole = (run["objective"] for run in worst["trials"][worst["best"]["trial"] - 1]["runs"])
    assert worst["best"]["objective"] == half < whole
    mean = tune(*args, "jobs.*.tx_frames", "--combine", "mean").json["tuning"]
    assert mean["best"]["objective"] == (half + whole) / 2
    assert tune(*args, "jobs.load.tx_frames").json["tuning"]["best"]["objective"] == whole


def test_combinations_that_do_not_load_cost_no_trial(tune):
    outcome = tune(DCQCN, *SMALL, *ECN, "--vary", "transport.congestion=dcqcn,dctcp,none",
                   *GOODPUT, "--trials", 12)
    tuning = outcome.json["tuning"]
    assert len({tuple(trial["values"]) for trial in tuning["trials"]}) == 12
    assert all(trial["numbers"][0] <= trial["numbers"][1] for trial in tuning["trials"])
    assert tuning["refused"] > 0 and "is below kmin" in outcome.stdout


def test_the_result_does_not_depend_on_the_threads(tune):
    one, three = (tune(DCQCN, INCAST, *SMALL, *ECN, *GOODPUT, "--trials", 12, "--threads",
                       threads).json for threads in (1, 3))
    assert one["tuning"] == three["tuning"]


def test_it_says_so_if_nothing_meets_the_goal(tune, streams, tmp_path):
    outcome = tune(streams, "--vary", "jobs.load.rate=20G..80G", "--maximize",
                   "jobs.load.tx_frames", "--trials", 10, "--sonic", "sonic.json", code=1)
    best = outcome.json["tuning"]["best"]
    assert (best["feasible"], best["set"]) == (False, ["jobs.load.rate=20G"])
    assert "none of 10 trials meets the goal" in outcome.stdout
    assert "came closest: expected jobs.load.latency.max_s < 10us, but it is" in outcome.stdout
    assert json.loads((tmp_path / "sonic.json").read_text()) == {}


def test_the_end_of_a_range_is_pointed_out_unless_it_is_the_keys_limit(tune):
    args = [DCQCN, *SMALL, *sets("classes.roce.ecn.kmin=1KB"), "--maximize",
            "totals.ecn_marked_frames", "--trials", 8, "--vary"]
    for high, notes in ("50%", 1), ("100%", 0):
        tuning = tune(*args, f"classes.roce.ecn.pmax=0..{high}").json["tuning"]
        assert tuning["best"]["set"] == [f"classes.roce.ecn.pmax={high}"]
        assert sum("at the high end" in note for note in tuning["notes"]) == notes


def test_keys_that_change_nothing_are_pointed_out(tune):
    outcome = tune(INCAST, *SMALL, *ECN, *GOODPUT, "--trials", 6)
    assert "every trial had the same" in outcome.stdout
    assert [key["importance"] for key in outcome.json["tuning"]["keys"]] == [None, None]


def test_a_winner_that_fails_on_fresh_seeds_gives_way(tune, streams):
    args = [streams, "--vary", "jobs.load.rate=1G,2G,3G", "--maximize", "jobs.load.tx_frames"]
    outcome = tune(*args, *sets('expect=["seed == 1"]'), code=1)
    tuning = outcome.json["tuning"]
    assert tuning["best"]["feasible"] and not tuning["best"]["confirmed"]
    assert [[repeat["seed"] for repeat in finalist["repeats"]]
            for finalist in tuning["confirmations"]] == [[2, 3, 4], [5, 6, 7], [8, 9, 10]]
    assert "no trial was confirmed on fresh seeds" in outcome.stdout
    assert "\nClosest " in outcome.stdout and "\nBest " not in outcome.stdout

    tuning = tune(*args, *sets('expect=["seed != 3"]')).json["tuning"]
    assert [finalist["verdict"] for finalist in tuning["confirmations"]] == ["fail", "pass"]
    assert tuning["best"]["set"] == ["jobs.load.rate=2G"] and tuning["best"]["confirmed"]


def test_settings_that_fail_on_fresh_seeds_are_not_offered_to_a_device(tune, streams, tmp_path):
    tune(streams, "--vary", "classes.roce.ecn.kmin=10KB,20KB", "--maximize", "jobs.load.tx_frames",
         *sets('expect=["seed == 1"]'), "--sonic", "ecn.json", code=1)
    assert (tmp_path / "ecn.json").read_text().strip() == "{}"


def test_a_winner_that_does_worse_on_fresh_seeds_says_so(tune, streams):
    """The objective is the seed itself: 1 in the search, and then 2, 3 and 4."""
    args = [streams, "--vary", "jobs.load.rate=1G,2G", "--minimize", "seed"]
    assert "200.0% worse than in the search" in tune(*args).stdout
    assert "may be luck" in tune(*args, "--confirm", 0).stdout


def test_ctrl_c_keeps_the_best_so_far(weir):
    process = weir.start("tune", STAR, DCQCN, *SMALL, *ECN, *GOODPUT, "--trials", 1000, "--json",
                         "tuning.json")
    process.wait_for("^trial 3 of")
    result = process.stop(3).json
    trials, best = result["tuning"]["trials"], result["tuning"]["best"]
    assert 3 <= len(trials) < 1000 and all(trial["verdict"] == "pass" for trial in trials)
    assert best["objective"] == max(trial["objective"] for trial in trials)
    assert not best["confirmed"] and "interrupted" in result["reasons"][0]


def test_hooks_get_the_values_as_text(tune, tmp_path):
    label = "$(touch injected); `touch injected`"
    (tmp_path / f"{label}.cfg").write_text(DCQCN.read_text())
    hook = ('printf "%s|%s|%s|%s\n" "$WEIR_TUNE_1" "$WEIR_TUNE_PROFILE" "$WEIR_TUNE_MLX5" '
            '"$WEIR_TUNE_SONIC" >>seen; cp "$WEIR_TUNE_SONIC" last.json')
    tuning = tune(f"./{label}.cfg", *SMALL, "--vary", "classes.roce.ecn.kmin=10KB,20KB", "--vary",
                  "transport.dcqcn.additive=40M,2G", *GOODPUT, "--before", hook).json["tuning"]
    seen = [line.split("|") for line in (tmp_path / "seen").read_text().splitlines()]
    for trial, (kmin, profile, mlx5, path) in zip(tuning["trials"], seen[:4], strict=True):
        assert (kmin, profile) == (trial["values"][0], f"./{label}.cfg")
        assert mlx5 == f"rp_ai_rate={trial['numbers'][1] / 1e6:.0f}"
        assert not pathlib.Path(path).exists()
    assert json.loads((tmp_path / "last.json").read_text()) == tuning["best"]["sonic"]
    assert not (tmp_path / "injected").exists()


def test_a_device_may_refuse_some_settings_but_not_all(tune):
    args = [DCQCN, *SMALL, "--vary", "classes.roce.ecn.pmax=1%,2%,3%,4%,5%", *GOODPUT, "--before"]
    trials = tune(*args, '[ "$WEIR_TUNE_1" != 2% ]').json["tuning"]["trials"]
    assert {trial["values"][0]: trial["verdict"] for trial in trials} == {
        "1%": "pass", "2%": "error", "3%": "pass", "4%": "pass", "5%": "pass"}
    outcome = tune(*args, "exit 7", code=2)
    assert "--before: the command exited with status 7" in outcome.stderr
    assert len(outcome.json["tuning"]["trials"]) == 3


def test_it_tunes_a_live_switch_through_a_hook(weir, tune):
    demo, both = ROOT / "config/demo.cfg", ["--slowdown", 2, "--link-socket", "link"]
    weir.start("switch", demo, *both, "--socket", "control").wait_for("^forwarding")
    args = [INCAST, *SMALL, *sets("jobs.incast.size=1MB"), "--vary",
            "classes.roce.ecn.enabled=true,false", "--maximize", "totals.ecn_marked_frames",
            "--confirm", 1, "--live", *both]
    hook = f"'{BINARY}' ctl --socket control set \"classes.roce.ecn.enabled=$WEIR_TUNE_1\""
    result = tune(*args, "--before", hook, lab=demo).json
    marks = {trial["values"][0]: trial["objective"] for trial in result["tuning"]["trials"]}
    assert marks["true"] > marks["false"] == 0 and result["clock"] != "virtual"
    assert result["tuning"]["best"]["confirmed"] and result["tuning"]["notes"] == []
    assert "needs a --before" in tune(*args, lab=demo, code=2).stderr


SWITCH_KEYS = {
    "classes.roce.ecn.kmin": "51KB,52KB", "classes.roce.ecn.kmax": "701KB,702KB",
    "classes.roce.ecn.pmax": "7%,8%", "classes.roce.weight": "41,42",
    "classes.roce.alpha": "1/32,1/16", "switches.dut.watchdog.detect": "300ms,500ms"}
CONFIG_DB = {
    "PORT": {f"Ethernet{4 * i}": {"speed": "100000"} for i in range(4)},
    "PORT_QOS_MAP": {f"Ethernet{4 * i}": {"pfc_enable": "3"} for i in range(4)},
    "PFC_WD": {f"Ethernet{4 * i}": {"detection_time": "200"} for i in range(4)},
    "WRED_PROFILE": {"OLD": {"ecn": "ecn_all", "wred_green_enable": "true",
                             "green_min_threshold": "1", "green_max_threshold": "2"}},
    "QUEUE": {f"Ethernet{4 * i}|3": {"wred_profile": "OLD"} for i in range(4)}}


def round_trip(weir, tune, folder, config_db):
    """The switch's file and the fragment import as a lab that has the winner's values."""
    weir("import", "sonic", config_db, "--output", "lab.cfg", code=0)
    tuning = tune(DCQCN, *SMALL, *(f"--vary={path}={both}" for path, both in SWITCH_KEYS.items()),
                  *GOODPUT, "--trials", 1, "--sonic", "tuned.json", lab="lab.cfg").json["tuning"]
    queues = tuning["best"]["sonic"]["QUEUE"]
    (folder / "wiring").write_text("hosts = {" + "".join(
        f'h{i} = {{ link = "{key.split("|")[0]}"; }};' for i, key in enumerate(queues)) + "};")
    weir("import", "sonic", config_db, "tuned.json", "--wiring", "wiring", "--output", "tuned.cfg",
         code=0)
    result = weir.sim("tuned.cfg", DCQCN, *SMALL[1::2]).json
    roce = result["lab"]["classes"]["roce"]
    kmin, kmax, pmax, weight, alpha, _ = tuning["trials"][0]["numbers"]
    assert roce["ecn"] == {"kmin": kmin, "kmax": kmax, "pmax": f"{100 * pmax:.0f}%"}
    assert (roce["weight"], float(fractions.Fraction(roce["alpha"]))) == (weight, alpha)
    detect = result["lab"]["switches"]["dut"]["watchdog"]["detect"]
    assert detect == tuning["trials"][0]["values"][-1]
    assert result["jobs"]["incast"]["goodput_bps"] == tuning["best"]["objective"]
    return tuning["best"]["sonic"]


def test_the_sonic_fragment_imports_as_the_winner(weir, tune, tmp_path):
    (tmp_path / "config_db.json").write_text(json.dumps(CONFIG_DB))
    round_trip(weir, tune, tmp_path, "config_db.json")


def test_the_fragment_has_the_fields_of_a_real_switch(weir, tune, tmp_path, test_data):
    path = test_data / "sonic/config_db_full.json"
    real, ours = json.loads(path.read_text()), round_trip(weir, tune, tmp_path, path)
    assert ours["WRED_PROFILE"]["WEIR_ROCE"].keys() == real["WRED_PROFILE"]["AZURE_LOSSLESS"].keys()
    assert ours["SCHEDULER"]["WEIR_ROCE"].keys() == real["SCHEDULER"]["scheduler.1"].keys()
    assert ours["BUFFER_PROFILE"]["WEIR_ROCE"]["pool"] in real["BUFFER_POOL"]
    for table in "QUEUE", "PFC_WD":
        for key, entry in ours[table].items():
            assert entry.keys() == real[table][key].keys()


def test_what_sonic_cannot_hold_is_rounded_and_noted(tune):
    tuning = tune(DCQCN, *SMALL, "--vary", "classes.roce.ecn.pmax=0.2%,0.3%", "--vary",
                  "defaults.buffer.alpha=0.24,0.26", "--vary", "defaults.watchdog.poll=5ms,6ms",
                  *GOODPUT, "--trials", 1).json["tuning"]
    sonic = tuning["best"]["sonic"]
    assert sonic["WRED_PROFILE"]["WEIR_ROCE"]["green_drop_probability"] == "1"
    assert sonic["PFC_WD"]["GLOBAL"] == {"POLL_INTERVAL": "100"}
    assert {name: profile["dynamic_th"] for name, profile in sonic["BUFFER_PROFILE"].items()} == {
        "WEIR_BULK": "-2", "WEIR_ROCE": "-2", "WEIR_CNP": "-2"}
    assert sum(note.startswith("SONiC takes") for note in tuning["notes"]) == 3


def test_mlx5_has_what_was_varied_or_is_not_its_default(tune):
    fixed = {"g": "1/256", "increase_bytes": "64KB", "min_cut_factor": "0.7",
             "first_cnp_rate": "50%"}
    outcome = tune(DCQCN, *SMALL, *sets(*(f"transport.dcqcn.{k}={v}" for k, v in fixed.items())),
                   "--vary", "transport.dcqcn.increase_period=55.4us,55.3us", "--vary",
                   "transport.dcqcn.hyper=50M,50000K", "--vary", "transport.ack_every=4,8",
                   *GOODPUT, "--trials", 1)
    assert outcome.json["tuning"]["best"]["mlx5"]["cc_params"] == {
        "rp_rate_to_set_on_first_cnp": 50000, "rp_dce_tcp_g": 1020, "rp_min_dec_fac": 70,
        "rp_time_reset": 55, "rp_byte_reset": 1000, "rp_hai_rate": 50}
    assert "RPG_TIME_RESET_P1" in outcome.stdout
    assert "so rp_time_reset is 55 in place of 55." in outcome.stdout
    assert "transport.ack_every is in neither" in outcome.stdout


KMIN = "classes.roce.ecn.kmin"


@pytest.mark.parametrize("args, message", [
    (GOODPUT, "tune needs --vary"),
    (ECN, "either --maximize or --minimize"),
    ([*ECN, *GOODPUT, "--minimize", "totals.drops"], "either --maximize or --minimize"),
    ([*ECN, "--maximize", "jobs.incast.goodput"], "the nearest key is jobs.incast.goodput_bps"),
    ([*GOODPUT, "--vary", f"{KMIN}=5KB"], "one value belongs in --set"),
    ([*GOODPUT, "--vary", f"{KMIN}=5MB..1KB"], "must rise"),
    ([*GOODPUT, "--vary", f"{KMIN}=10..100KB"], "all need units"),
    ([*GOODPUT, "--vary", f"{KMIN}=2MB..3MB"], f"--vary {KMIN}=2.5MB: kmax (1600KB) is below"),
    ([*GOODPUT, "--vary", f"{KMIN}=1us..2us"], f"--vary {KMIN}=1.5us"),
    ([*GOODPUT, "--vary", "classes.roce.ecn.kmni=1KB..2KB"], "kmin"),
    ([*GOODPUT, "--vary", "transport.congestion=dcqnc,dctcp,none"], "transport.congestion=dcqnc"),
    ([*GOODPUT, *ECN, *ECN[:2]], "only once"),
    ([*GOODPUT, *ECN, "--slowdown", 5], "--slowdown needs --live"),
    ([*GOODPUT, *ECN, "--sonic", "tuning.json"], "two outputs name it"),
    (["incats", *GOODPUT, *ECN], 'did you mean "incast"'),
])
def test_bad_input_is_refused_with_its_cause(tune, args, message):
    outcome = tune(DCQCN, *args, *SMALL, code=2)
    assert message in outcome.stderr and "trial 2" not in outcome.stderr


def test_a_whole_sonic_configuration_is_not_overwritten(tune, tmp_path):
    config = tmp_path / "config_db.json"
    config.write_text('{"PORT": {}}')
    outcome = tune(DCQCN, *GOODPUT, *ECN, *SMALL, "--sonic", config, code=2)
    assert "whole configuration" in outcome.stderr and config.read_text() == '{"PORT": {}}'
