# SPDX-License-Identifier: BSD-3-Clause
"""The pfc and watchdog groups of weir qualify, against switches with hidden faults."""

import random

import pytest
from scapy.layers.inet import IP
from scapy.utils import rdpcap
from shipped import STAR, STAR_1G

# What a longest frame takes of the buffer, in cells of 256 bytes.
FRAME_BYTES = {STAR_1G: 1536, STAR: 4352}
# Every port is tested, so a test that is run many times takes no more than it needs.
THREE_PORTS = "fabric.hosts=3"
TWO_LOSSLESS = "classes.storage.lossless=true"


def buffer_of(weir, lab, sets=()):
    result = weir("check", lab, *(f"--set={text}" for text in sets), "--json", "-", code=0).json
    return result["switches"]["s0"]["buffer"]


@pytest.mark.parametrize("lab, sets", [
    (STAR, []),
    (STAR_1G, []),
    (STAR_1G, ["defaults.mode=router"]),
    (STAR_1G, ["defaults.ip_version=6", "defaults.trust=pcp"]),
    (STAR_1G, ["defaults.delay=200us", "defaults.reaction=50us"]),
    (STAR_1G, [TWO_LOSSLESS, "classes.roce.reserve=30KB"]),
    (STAR_1G, ["defaults.watchdog.action=forward"]),
    (STAR_1G, ["defaults.watchdog.poll=50ms", "defaults.buffer.cell=96"]),
    (STAR_1G, ["hosts.h1.speed=500M", "hosts.h0.speed=2.5G"]),
])
def test_a_switch_that_is_as_its_lab_says_passes(qualify, lab, sets):
    tests = qualify(lab, "pfc", "watchdog", overrides=sets, code=0).json["tests"]
    assert {test["verdict"] for test in tests.values()} == {"pass"}
    assert None not in tests["pfc-thresholds"]["measured"].values()


@pytest.mark.parametrize("name, fault, reason", [
    ("pfc-lossless-stops", "defaults.obey_pfc=false", "16 of 16 frames reached h1"),
    ("pfc-zero-source", "classes.roce.lossless=false", "16 of 16 frames reached h1"),
    ("pfc-lossy-flows", TWO_LOSSLESS, "only 0 of 16 frames of priority 1"),
    ("pfc-others-flow", "classes.roce.dscp=[26,0]", "only 0 of 16 frames of priority 0"),
    ("pfc-frames", "classes.roce.lossless=false", "does not hold its queue"),
    ("pfc-quanta", "defaults.obey_pfc=false", "the long pause is"),
    ("pfc-thresholds", "defaults.buffer.alpha=0.6", "the XOFF point is"),
    ("pfc-thresholds", "classes.roce.xon_offset=100KB", "the XON point is"),
    ("pfc-thresholds", "classes.roce.limit=686KB", "with several ports loaded"),
    ("pfc-thresholds", "defaults.buffer.size=64MiB", "sent no pause"),
    ("pfc-headroom", "classes.roce.headroom=4KB", "the headroom is"),
    ("watchdog-timers", "defaults.watchdog.detect=58ms", "to detect a storm"),
    ("watchdog-timers", "defaults.watchdog.detect=45ms", "to detect a storm"),
    ("watchdog-timers", "defaults.watchdog.restore=400ms", "to restore"),
    ("watchdog-timers", "defaults.watchdog.restore=1h", "does not restore"),
    ("watchdog-timers", "defaults.watchdog.enabled=false", "did not act"),
    ("watchdog-timers", "defaults.obey_pfc=false", "does not hold its queue"),
    ("watchdog-short-storms", "defaults.watchdog.detect=20ms", "were dropped"),
    ("watchdog-action", "defaults.watchdog.action=forward", "were forwarded"),
    ("watchdog-action", "defaults.watchdog.action=alert", "were held"),
    ("watchdog-action", "defaults.watchdog.restore=1s", "still dropped"),
    ("watchdog-action", "classes.roce.dscp=[26,0]", "which was in no storm"),
    ("watchdog-all-queues", "switches.s0.ports.p3.obey_pfc=false", "for h3 were never paused"),
    ("watchdog-no-leak", "defaults.watchdog.action=alert", "h0 got"),
])
def test_a_fault_fails_its_test(qualify, name, fault, reason):
    test = qualify(STAR_1G, name, faults=[fault], code=1).test
    assert test["verdict"] == "fail"
    assert any(reason in text for text in test["reasons"]), test["reasons"]


def test_every_lossless_priority_is_tested(qualify):
    tests = qualify(STAR_1G, "pfc-lossless-stops", "watchdog-all-queues", overrides=[TWO_LOSSLESS],
                    faults=["classes.roce.lossless=false"], code=1).json["tests"]
    passed = {priority: figures["measured"]["passed_frames"]
              for priority, figures in tests["pfc-lossless-stops"]["priorities"].items()}
    assert passed == {"1": 0, "3": 16}
    assert "priority 3 for h1 were never paused" in str(tests["watchdog-all-queues"]["reasons"])


@pytest.mark.parametrize("lab, buffer_bytes, poll_s", [(STAR, 32 << 20, 0.01),
                                                       (STAR_1G, 2 << 20, 0.005)])
@pytest.mark.parametrize("seed", range(20))
def test_hidden_settings_are_recovered(
        qualify, weir, record_property, lab, buffer_bytes, poll_s, seed):
    draw = random.Random(seed)
    alpha = {0: 1 / 16, 1: 1}.get(seed, 2 ** draw.uniform(-4, 0))
    detect_s, restore_s = (round(draw.uniform(6, 60) * poll_s, 4) for _ in range(2))
    faults = [f"defaults.buffer.alpha={alpha:.6f}",
              f"defaults.buffer.size={int(buffer_bytes * draw.uniform(0.75, 1.5))}",
              f"defaults.watchdog.detect={detect_s}s", f"defaults.watchdog.restore={restore_s}s",
              f"defaults.watchdog.action={draw.choice(['drop', 'forward'])}"]
    tests = qualify(lab, "pfc-thresholds", "watchdog-timers", overrides=[THREE_PORTS],
                    faults=faults).json["tests"]
    found = tests["pfc-thresholds"]["measured"] | tests["watchdog-timers"]["measured"]

    shared_bytes = buffer_of(weir, lab, [THREE_PORTS, *faults])["shared_bytes"]
    truth = {"alpha": alpha, "shared_bytes": shared_bytes,
             "xoff_bytes": shared_bytes * alpha / (1 + alpha)}
    for key, value in truth.items():
        record_property(key, abs(found[key] / value - 1))
        assert found[key] == pytest.approx(value, rel=0.05)
        assert abs(found[key] - value) <= 1.01 * tests["pfc-thresholds"]["error_bounds"][key]
    for key, value in {"detect_s": detect_s, "restore_s": restore_s}.items():
        record_property(key, abs(found[key] - value) / poll_s)
        assert found[key] == pytest.approx(value, abs=poll_s)


@pytest.mark.parametrize("lab", [STAR, STAR_1G])
def test_xon_and_headroom_are_recovered(qualify, lab):
    faults = ["classes.roce.limit=500KB", "classes.roce.xon_offset=120KB",
              "classes.roce.headroom=300KB"]
    tests = qualify(lab, "pfc-thresholds", "pfc-headroom", faults=faults, code=1).json["tests"]
    found = tests["pfc-thresholds"]["measured"] | tests["pfc-headroom"]["measured"]
    truth = {"xoff_bytes": 500_000, "xon_bytes": 380_000, "headroom_bytes": 300_000}
    assert {key: found[key] for key in truth} == pytest.approx(truth, abs=FRAME_BYTES[lab])


@pytest.mark.parametrize("name, setting, keys, why", [
    ("pfc-thresholds", "classes.roce.limit=300KB", ["alpha", "shared_bytes"], "free space"),
    ("pfc-thresholds", "fabric.hosts=2", ["alpha", "shared_bytes", "xon_bytes"], "three ports"),
])
def test_what_the_wire_cannot_show_is_null_with_the_reason(qualify, name, setting, keys, why):
    test = qualify(STAR_1G, name, overrides=setting.split(), code=0).test
    assert [test["measured"][key] for key in keys] == [None] * len(keys)
    assert any(why in note for note in test["notes"])


@pytest.mark.parametrize("name, setting, why", [
    ("watchdog-timers", "defaults.watchdog.action=alert", "only alerts"),
    ("pfc-headroom", "classes.roce.headroom=4MB defaults.buffer.size=18MB", "at least"),
])
def test_a_test_that_could_measure_nothing_is_skipped(qualify, name, setting, why):
    test = qualify(STAR_1G, name, overrides=setting.split(), code=1).test
    assert test["verdict"] == "skip" and set(test["measured"].values()) == {None}
    assert why in test["reasons"][0]


def test_a_buffer_that_would_trip_the_watchdog_is_not_filled(qualify):
    tests = qualify(STAR_1G, "pfc", overrides=["defaults.buffer.size=32MiB"], code=0).json["tests"]
    skipped = {name for name, test in tests.items() if test["verdict"] == "skip"}
    assert skipped == {"pfc-frames", "pfc-thresholds", "pfc-headroom"}


def test_the_table_shows_every_lossless_priority(weir):
    table = weir("qualify", STAR_1G, "--sim", "pfc-lossless-stops", "--set", TWO_LOSSLESS,
                 "--fault", "classes.roce.lossless=false", code=1).stdout
    rows = [line.split() for line in table.splitlines()]
    assert ["priority", "1", "passed_frames", "0", "0"] in rows
    assert ["priority", "3", "passed_frames", "16", "0"] in rows


def test_the_capture_is_of_the_priority_that_failed(qualify, tmp_path):
    test = qualify(STAR_1G, "pfc-lossless-stops", overrides=[TWO_LOSSLESS],
                   faults=["classes.storage.lossless=false"],
                   code=1).json["tests"]["pfc-lossless-stops"]
    frames = rdpcap(str(tmp_path / test["capture"]))
    assert {frame[IP].tos >> 2 for frame in frames if IP in frame} == {10}


def test_the_command_that_repeats_a_test_keeps_the_eal_options(weir):
    tests = weir("qualify", STAR_1G, "--sim", "pfc-quanta", "--json", "-", "--",
                 "--log-level", "lib.*:error", code=0).json["tests"]
    assert tests["pfc-quanta"]["repeat"].endswith(" pfc-quanta -- --log-level 'lib.*:error'")
