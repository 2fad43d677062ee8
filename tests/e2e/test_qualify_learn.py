# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify --learn finds the settings of a switch that it is told nothing of."""

import copy
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT, sets
from jobs_support import libconfig

WIRING = {"fabric": {"topology": "star", "hosts": 3}, "defaults": {"speed": "10G"}}
HIDDEN = WIRING | {
    "switches": {"s0": {
        "mtu": 2000, "latency": "700ns", "buffer": {"size": "1MB", "cell": 208, "alpha": "1/2"},
        "watchdog": {"detect": "10ms", "restore": "5ms", "poll": "1ms"}}},
    "classes": {
        "a": {"priority": 0, "weight": 10},
        "b": {"priority": 4, "dscp": [11, 35], "lossless": True, "weight": 30},
    },
}
ECN = 'classes.b.ecn={kmin="30KB"; kmax="120KB"; pmax=0.5}'


def learn(weir, *overrides, lab=HIDDEN, faults=(), code=0):
    return weir.qualify(lab, overrides=overrides, faults=faults, code=code,
                        options=["--learn", "twin.cfg"])


def assert_bounds(result, hidden):
    for path, value in hidden.items():
        figure = result["learned"]["settings"][path]
        assert figure["basis"] == "measured" and figure["low"] <= value <= figure["high"], path


def assert_found_hidden(result):
    classes = result["lab"]["classes"]
    assert classes["roce"]["priority"] == 4 and classes["roce"]["dscp"] == [11, 35]
    assert classes["bulk"]["dscp"] == ["0-10", "12-34", "36-63"]
    assert result["lab"]["switches"]["s0"]["queueing"] == "voq"
    assert (classes["bulk"]["weight"], classes["roce"]["weight"]) == (10, 30)
    assert_bounds(result, {
        "switches.s0.mtu": 2000, "switches.s0.latency": 700e-9, "switches.s0.buffer.cell": 208,
        "switches.s0.buffer.size": 1e6, "classes.roce.alpha": 0.5, "classes.bulk.alpha": 0.5,
        "switches.s0.watchdog.detect": 0.01, "switches.s0.watchdog.restore": 0.005})


def test_the_twin_has_the_hidden_settings_and_behaves_alike(weir, tmp_path):
    result = learn(weir, ECN).json
    assert_found_hidden(result)
    assert_bounds(result, {"classes.roce.ecn.kmin": 30e3, "classes.roce.ecn.kmax": 120e3,
                           "classes.roce.ecn.pmax": 0.5})
    assert [test["verdict"] for test in result["tests"].values()] == ["pass"] * 12
    assert all(test["summary"] for test in result["tests"].values())
    assert result["tests"]["learn-ecn"]["priorities"]["4"]["curve"]
    assert "NOT SEEN: no frame shows" in (tmp_path / "twin.cfg").read_text()
    weir("check", "twin.cfg", code=0)

    profile = {"transport": {"pmtu": 512},
               "jobs": {"x": {"pattern": "incast", "from": "h0-h1", "to": "h2", "size": "3MB"}}}
    real, twin = weir.sim(HIDDEN, profile, ECN).json, weir.sim("twin.cfg", profile).json
    assert twin["jobs"]["x"]["goodput_bps"] == pytest.approx(real["jobs"]["x"]["goodput_bps"], 0.01)
    for key in ("pfc_tx_frames", "ecn_marked_frames"):
        assert twin["totals"][key] == pytest.approx(real["totals"][key], rel=0.05)


def test_only_the_wire_tells_the_learner_anything(weir, tmp_path):
    """One switch is learned alike whether the lab describes it truly or falsely."""
    learn(weir)
    told_truth = (tmp_path / "twin.cfg").read_text()
    lies = ["switches.s0.buffer.cell=64", "switches.s0.mtu=4000", "switches.s0.latency=9us",
            "classes.b.priority=2", "classes.b.dscp=7", "switches.s0.watchdog.detect=1s"]
    truth = ["switches.s0.buffer.cell=208", "switches.s0.mtu=2000", "switches.s0.latency=700ns",
             "classes.b.priority=4", "classes.b.dscp=[11,35]", "switches.s0.watchdog.detect=10ms"]
    learn(weir, *lies, faults=truth)
    assert (tmp_path / "twin.cfg").read_text() == told_truth


def test_compare_explains_an_update(weir):
    before = learn(weir).json_path
    again = weir.qualify(HIDDEN, options=["--learn=twin.cfg", "--seed=2"]).json_path
    weir("compare", before, again, code=0)
    after = learn(weir, "classes.b.headroom=60KB", "classes.b.dscp=[11]",
                  'classes.a.ecn={kmin="50KB"; kmax="99KB"; pmax=1}').json_path
    comparison = weir("compare", before, after, "--json", "-", code=1).json["comparison"]
    moved = {row["path"] for row in comparison["metrics"] if row["verdict"] == "fail"}
    assert "tests.learn-buffer.measured.roce_headroom_bytes" in moved
    assert "tests.learn-classes.measured.roce_dscps" in moved
    assert "tests.learn-ecn.priorities.0.measured.enabled" in moved
    assert not [path for path in moved if "watchdog" in path or "weight" in path]
    assert comparison["differences"]["lab.classes.roce.headroom"]["baseline"] == "auto"
    rows = weir("compare", before, after, code=1).stdout.splitlines()
    assert [row.split()[-1] for row in rows if row.startswith("tests.learn-ecn.priorities.0.meas")
            and ".enabled" in row] == ["changed"]


def test_less_usual_settings(weir):
    result = learn(weir, "fabric.hosts=5", "switches.s0.trust=pcp", "switches.s0.cut_through=true",
                   "switches.s0.buffer.headroom_pool=52KB", "classes.b.reserve=20800",
                   "classes.b.xon_offset=20800", "classes.a.limit=104KB",
                   "switches.s0.watchdog.action=forward", "switches.s0.ports.p4.mtu=1500").json
    switch = result["lab"]["switches"]["s0"]
    assert (switch["trust"], switch["cut_through"]) == ("pcp", True)
    assert switch["watchdog"]["action"] == "forward"
    assert_bounds(result, {
        "switches.s0.latency": 700e-9, "switches.s0.buffer.headroom_pool": 52e3,
        "classes.roce.reserve": 20800, "classes.roce.xon_offset": 20800,
        "classes.bulk.limit": 104e3, "switches.s0.ports.p4.mtu": 1500,
        "switches.s0.watchdog.restore": 0.005})


@pytest.mark.parametrize("overrides", [
    ["hosts.h0.speed=40G", "hosts.h2.speed=25G"],
    ["hosts.h0.speed=100G", "hosts.h1.speed=100G", "switches.s0.buffer.size=2MB"],
    ["classes.b.lossless=false"],
    ["classes.a.lossless=true"],
    ["classes.b.limit=700KB", "classes.a.limit=600KB", "fabric.hosts=4"],
    ["classes.a.weight=100", "classes.b.weight=1",
     'classes.c={priority=1; dscp="40-63"; weight=1}'],
], ids=["three-speeds", "one-slow-port", "lossy", "lossless", "limits", "light-classes"])
def test_other_switches_get_a_good_twin(weir, overrides):
    result = learn(weir, *overrides).json
    assert result["lab"]["switches"]["s0"]["buffer"]["cell"] == 208
    assert result["lab"]["switches"]["s0"]["queueing"] == "voq"
    assert result["tests"]["twin-mixed"]["verdict"] == "pass"


@pytest.mark.parametrize("overrides", [
    [], ["classes.b.lossless=false"], ["classes.a.limit=100KB", "hosts.h0.speed=40G"],
], ids=["usual", "lossy", "lossless-and-two-speeds"])
def test_a_switch_with_one_fifo(weir, overrides):
    result = learn(weir, "switches.s0.queueing=fifo", *overrides).json
    assert result["lab"]["switches"]["s0"]["queueing"] == "fifo"
    assert result["tests"]["learn-queueing"]["measured"] == {"fifo": True}
    assert result["tests"]["twin-mixed"]["verdict"] == "pass"


def test_short_queues_do_not_show_the_queueing(weir, tmp_path):
    result = learn(weir, "switches.s0.mtu=4200", "classes.a.limit=15KB", "classes.b.limit=15KB",
                   "switches.s0.queueing=fifo", code=1).json
    assert result["learned"]["settings"]["switches.s0.queueing"]["basis"] == "unseen"
    assert "INCOMPLETE: learn-queueing" not in (tmp_path / "twin.cfg").read_text()


def test_the_bounds_of_the_buffer_allow_for_a_pool_that_was_not_seen(weir):
    result = learn(weir, "switches.s0.buffer.headroom_pool=55KB", "classes.b.headroom=25KB").json
    assert result["learned"]["settings"]["switches.s0.buffer.headroom_pool"]["basis"] == "unseen"
    assert_bounds(result, {"switches.s0.buffer.size": 1e6})


def test_only_an_unedited_twin_is_replaced(weir, tmp_path):
    twin = tmp_path / "twin.cfg"
    learn(weir)
    written = twin.read_text()
    for text in ("format = 1;\n", written.replace("208", "256"), written + "# my note\n"):
        twin.write_text(text)
        assert "has not been edited" in learn(weir, code=2).stderr
        assert twin.read_text() == text
    # Git on Windows changes the line ends, which is no edit.
    twin.write_text(written, newline="\r\n")
    learn(weir)
    assert twin.read_bytes() == written.encode()


def test_a_switch_that_trims(weir):
    result = learn(weir, "classes.c={priority=5; dscp=40; weight=5}",
                   'classes.a.trim={class="c"; size=160}',
                   'classes.a.ecn={kmin="50KB"; kmax="99KB"; pmax=0.5}').json
    classes = result["lab"]["classes"]
    assert classes["bulk"]["trim"] == {"size": 160, "dscp": 40, "class": "lossy5"}
    assert [classes[name]["weight"] for name in ("bulk", "roce", "lossy5")] == [10, 30, 5]
    assert_bounds(result, {"classes.bulk.alpha": 0.5, "classes.bulk.ecn.kmax": 99e3})


def test_strict_classes_are_numbered_in_their_order(weir):
    """Their DSCPs suggest the opposite order, and a lossless class lies between them."""
    classes = learn(weir, "classes.b.strict=true", "classes.c={priority=1; dscp=60; strict=true}",
                    "classes.d={priority=7; dscp=2; strict=true}").json["lab"]["classes"]
    strict = sorted((c["priority"], c["dscp"]) for c in classes.values() if c.get("strict"))
    assert [dscps for _, dscps in strict] == [[60], [11, 35], [2]]


@pytest.mark.alone
def test_live_against_a_switch_whose_lab_it_has_not_seen(weir, tmp_path, tmp_path_factory):
    for name, lab in (("hidden.cfg", HIDDEN), ("wiring.cfg", WIRING)):
        (tmp_path / name).write_text(f"format = 1;\n{libconfig(lab)}")
    link = ["--link-socket", tmp_path_factory.mktemp("link") / "socket", "--slowdown", 30,
            *sets("defaults.speed=100G", "defaults.delay=5us")]
    hidden = sets("switches.s0.buffer.size=2MB",
                  'switches.s0.watchdog={detect="2ms"; restore="1ms"; poll="100us"}')
    weir.start("switch", "hidden.cfg", *link, *hidden).wait_for("forwarding")
    result = weir("qualify", "wiring.cfg", *link, "--learn", "twin.cfg", "--json", "-", code=0).json
    assert result["clock"] == "slowed" and result["lab"]["classes"]["roce"]["dscp"] == [11, 35]
    assert_bounds(result, {"switches.s0.mtu": 2000, "switches.s0.buffer.cell": 208,
                           "switches.s0.buffer.size": 2e6, "classes.roce.alpha": 0.5,
                           "classes.roce.weight": 30, "switches.s0.watchdog.detect": 0.002})


def test_what_the_wire_does_not_show_is_marked(weir, tmp_path):
    result = learn(weir, "switches.s0.watchdog.action=alert", "classes.a.limit=100KB",
                   "classes.b.limit=100KB",
                   'classes.a.ecn={kmin="20KB"; kmax="200KB"; pmax=1}').json
    bases = {path: figure["basis"] for path, figure in result["learned"]["settings"].items()}
    assert bases["switches.s0.watchdog.enabled"] == "unseen"
    assert bases["switches.s0.buffer.size"] == bases["classes.bulk.ecn.kmax"] == "at least"
    assert "# AT LEAST: every threshold is static" in (tmp_path / "twin.cfg").read_text()


def test_a_twin_that_misses_a_difference_fails(weir, tmp_path):
    """Only the last port marks, and learning looks at the first."""
    lab = copy.deepcopy(HIDDEN)
    lab["switches"]["s0"]["ports"] = {
        "p2": {"classes": {"b": {"ecn": {"kmin": "10KB", "kmax": "20KB", "pmax": 1}}}}}
    test = learn(weir, lab=lab, code=1).json["tests"]["twin-incast"]
    assert test["verdict"] == "fail" and "count of marks" in test["reasons"][0]
    assert test["deviations"]["marked_frames"] == pytest.approx(-1)
    assert (tmp_path / "twin.cfg").exists()


def test_no_lab_is_written_of_a_switch_that_obeys_no_pause(weir, tmp_path):
    result = learn(weir, "switches.s0.obey_pfc=false", code=1).json
    assert "obeys no PFC frame" in result["reasons"][0] and result["learned"]["file"] is None
    assert not (tmp_path / "twin.cfg").exists()


@pytest.mark.parametrize("arguments, cause", [
    (["--learn", "twin.cfg", "--set", "fabric.hosts=2"], "at least 3 hosts"),
    (["--learn", "twin.cfg", "pfc"], "runs no tests"),
    (["--learn", "lab.cfg"], "lab.cfg"),
    (["--learn", "-"], "needs a file"),
    (["--learn", "same", "--html", "same"], "two outputs"),
])
def test_refusals(weir, arguments, cause):
    assert cause in weir.qualify(HIDDEN, options=arguments, code=2).stderr


def test_a_drawn_switch():
    script = ROOT / "scripts/learn-switches.py"
    done = subprocess.run([sys.executable, script, "--weir", BINARY, "11"],
                          capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
