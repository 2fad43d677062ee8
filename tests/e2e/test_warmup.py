# SPDX-License-Identifier: BSD-3-Clause
"""A job's warm-up, and its goodput after that."""

import pytest
from jobs_support import profile_of, write_profile
from live_support import sets
from shipped import PROFILES, STAR

GOODPUT_BPS = 100e9 * 4096 / (4096 + 82)
ONE_FLOW = {"pattern": "incast", "from": "h1", "to": "h0", "size": "4MiB"}
STREAM = {"pattern": "stream", "from": "h1", "to": "h0", "frame": 4154, "duration": "300us"}
# The link is slow for the first 200 us of the job.
SLOW_START = 'events.slow={kind="link-speed"; link="h1"; speed="10G"; at="0"; duration="200us"}'


def figures(outcome):
    return outcome.json["jobs"]["j"]


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_a_slow_start_is_left_out(sim, verb):
    found = figures(sim(STAR, profile_of(j=ONE_FLOW | {"verb": verb, "warmup": "210us"}),
                        SLOW_START))
    assert found["goodput_bps"] < 0.7 * GOODPUT_BPS
    assert 0.99 * GOODPUT_BPS < found["steady_goodput_bps"] <= GOODPUT_BPS


def test_the_warm_up_counts_from_the_start_of_its_job(sim):
    found = figures(sim(STAR, profile_of(j=ONE_FLOW | {"start": "100us", "warmup": "110us"}),
                        SLOW_START))
    assert 0.99 * GOODPUT_BPS < found["steady_goodput_bps"] <= GOODPUT_BPS


def test_every_pattern_with_a_goodput_has_a_steady_one(weir, tmp_path):
    weir("sim", STAR, PROFILES / "incast.cfg", *sets("jobs.incast.size=100KB"),
         "--capture", "h1.p0=in.pcap", code=0)
    replay = write_profile(tmp_path / "replay.cfg", {"j": {
        "pattern": "replay", "file": "in.pcap", "from": "h1", "to": "h0", "filter": "udp"}})
    names = "allreduce background checkpoint matrix microburst moe permutation rpc stream".split()
    for profile in [replay, *(PROFILES / f"{name}.cfg" for name in names)]:
        for name, job in weir("sim", STAR, profile, "--json", "-", code=0).json["jobs"].items():
            assert job["steady_goodput_bps"] == job["goodput_bps"]
            # Nothing arrives in the first microsecond, so all bytes count, in less time.
            warmed = weir("sim", STAR, profile, *sets(f"jobs.{name}.warmup=1us"), "--json", "-",
                          code=0).json["jobs"][name]
            assert warmed["steady_goodput_bps"] == pytest.approx(
                8 * job["delivered_bytes"] / (job["completion_s"] - 1e-6), rel=1e-9), profile


@pytest.mark.parametrize("left_ns", [50, 400, 1000])
def test_a_frame_that_straddles_the_end_of_the_warm_up_counts_in_part(sim, left_ns):
    job = {key: value for key, value in STREAM.items() if key != "duration"} | {"frames": 100}
    end_ns = round(figures(sim(STAR, profile_of(j=job)))["completion_s"] * 1e9)
    warmed = job | {"warmup": f"{end_ns - left_ns}ns"}
    steady_bps = figures(sim(STAR, profile_of(j=warmed)))["steady_goodput_bps"]
    assert 0.99 * GOODPUT_BPS < steady_bps <= GOODPUT_BPS * (1 + 1e-4)


def test_frames_that_waited_behind_a_gap_count_when_they_arrived(sim):
    # The lost frame is sent again after the warm-up, and all that followed it are then accepted.
    loss = ("transport.out_of_order=true", "defaults.delay=20us",
            'exact.one={port="h0.p0"; frame=5; action="drop"}', "expect=[]")
    found = figures(sim(STAR, profile_of(j=ONE_FLOW | {"warmup": "100us"}), *loss))
    assert found["retransmitted_frames"] == 1
    assert 0.5 * GOODPUT_BPS < found["steady_goodput_bps"] <= GOODPUT_BPS


def test_a_job_that_ends_within_its_warm_up_has_no_steady_goodput(sim):
    job = ONE_FLOW | {"warmup": "1s"}
    assert figures(sim(STAR, profile_of(j=job)))["steady_goodput_bps"] is None
    assert sim(STAR, profile_of(j=job), 'expect=["jobs.j.steady_goodput_bps >= 1G"]',
               code=None).code != 0


@pytest.mark.parametrize("job, cause", [
    (STREAM | {"warmup": "300us"}, "the warm-up (300us) must be shorter than the job's duration"),
    ({"pattern": "pause-storm", "from": "h0", "duration": "1ms", "warmup": "1us"},
     'has no key "warmup"'),
])
def test_a_warm_up_that_can_measure_nothing_is_refused(sim, job, cause):
    assert cause in sim(STAR, profile_of(j=job), code=2).stderr


def test_the_summary_the_page_and_compare_have_it(weir, sim, tmp_path):
    assert "steady goodput" not in sim(STAR, profile_of(j=ONE_FLOW)).stdout
    warmed = ONE_FLOW | {"warmup": "10us"}
    before = sim(STAR, profile_of(j=warmed), options=("--html", "r.html"))
    assert "steady goodput" in before.stdout
    assert "steady goodput" in (tmp_path / "r.html").read_text()
    after = sim(STAR, profile_of(j=warmed), SLOW_START)
    comparison = weir("compare", before.json_path, after.json_path, code=1)
    assert "jobs.j.steady_goodput_bps" in comparison.stdout


def test_live_it_keeps_within_the_link_too(run):
    job = ONE_FLOW | {"warmup": "100us"}
    live = figures(run(STAR, profile_of(j=job), "fabric.hosts=2", "transport.timeout=10s",
                       options=("--slowdown", 1000), code=None))
    assert 0 < live["steady_goodput_bps"] <= GOODPUT_BPS
