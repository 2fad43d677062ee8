# SPDX-License-Identifier: BSD-3-Clause
"""The benchmarks of the training draft, held to their formulas and to a run of weir sim."""
import pytest

CLASSES = {"roce": {"priority": 3, "dscp": 26, "lossless": True}}
STAR = {"fabric": {"topology": "star", "hosts": 10}, "classes": CLASSES}
# A leaf's one uplink carries one of its two hosts.
NARROW = {"fabric": {"topology": "leaf-spine", "leaves": 8, "hosts_per_leaf": 2, "spines": 1},
          "classes": CLASSES}
SMALL = ["--largest=2MB", "--iterations=4"]


def rows(outcome):
    return outcome.test["report"]["results"]


@pytest.mark.parametrize("pattern", ["allreduce", "all-to-all", "all-gather"])
def test_bus_bandwidth_is_that_of_the_same_job_in_sim(qualify, sim, pattern):
    outcome = qualify(STAR, f"training-{pattern}", options=SMALL, code=0)
    assert [(row["ranks"], row["size_bytes"]) for row in rows(outcome)] == [
        (8, 1e6), (8, 2e6), (10, 1e6), (10, 2e6)]
    assert list(outcome.test["report"]) == [
        "device", "topology", "settings", "hosts", "results", "anomalies", "repeatability"]
    assert "busbw_p99_bps" in outcome.stdout
    job = sim(STAR, {"jobs": {"j": {"pattern": pattern, "ranks": "all", "size": "2MB",
                                    "class": "roce"}}}).json["jobs"]["j"]
    last = rows(outcome)[-1]
    assert last["busbw_bps"] == pytest.approx(job["busbw_bps"], 0.02)
    assert last["busbw_p99_bps"] <= last["busbw_p50_bps"] < 100e9


def test_job_time_is_compute_and_the_bytes_at_line_rate(qualify):
    for row in rows(qualify(STAR, "training-job-time", options=SMALL, code=0)):
        assert row["roofline_s"] == pytest.approx(4 * (row["compute_s"] + 16e6 * 1.8 / 100e9))
        assert 1 < row["jct_ratio"] < 1.02


def test_jobs_slow_each_other_only_where_they_share_uplinks(qualify):
    found = rows(qualify(NARROW, "training-tenants", options=SMALL, code=0))
    assert [row["overlap"] for row in found] == [0, 0.25, 0.5, 0.75, 1]
    assert found[0]["contention_factor"] == pytest.approx(1, 0.001)
    assert 1.7 < found[-1]["contention_factor"] < 2.05


def test_the_web_page_has_every_result(qualify, tmp_path):
    page = tmp_path / "training.html"
    qualify(STAR, "training-job-time", options=[*SMALL, f"--html={page}"], code=0)
    assert all(text in page.read_text() for text in ("roofline_s", ">100 ms<", ">500 ms<"))


def test_lost_frames_fail_and_are_an_anomaly(qualify):
    test = qualify(STAR, "training-allreduce", options=SMALL,
                   faults=["switches.s0.ports.p1.impair.loss=0.2%"], code=1).test
    assert "sent again" in test["report"]["anomalies"][0]


@pytest.mark.parametrize("option", ["--largest=1", "--largest=17GiB", "--iterations=1"])
def test_a_scale_out_of_range_is_refused(qualify, option):
    assert option.split("=")[0] in qualify(STAR, "training", options=[option], code=2).stderr
