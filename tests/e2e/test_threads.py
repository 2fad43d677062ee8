# SPDX-License-Identifier: BSD-3-Clause
"""Virtual time on several threads. Each lab here is large enough to be divided into regions."""

import socket

import pytest
from test_fabric import event, leaf_spine, stream, write

LEAF_SPINE = leaf_spine(8, 4, 6, buffer={"size": "4MB"})
RING = {"pattern": "allreduce", "ranks": "all", "size": "400KB", "iterations": 3}
SHUFFLE = {"pattern": "permutation", "ranks": "all", "size": "200KB", "iterations": 2}
WATCHED = {"watch": {"qps": {}, "microbursts": {"threshold": "20KB"}, "depths": {}}}

CASES = {
    "iterations": (LEAF_SPINE, {"jobs": {"ring": RING}}),
    "jobs that share hosts": (LEAF_SPINE, {"jobs": {
        "ring": RING, "shuffle": SHUFFLE, "incast": write("100KB", "h1-h20", "h40", iterations=4),
        "probe": stream("50us", "h3", "h47")}}),
    "reads": (LEAF_SPINE, {"jobs": {"shuffle": SHUFFLE | {"verb": "read"}}}),
    "events, watchers and LLDP": (
        leaf_spine(8, 4, 6, lldp={}) | WATCHED,
        {"jobs": {"shuffle": SHUFFLE}, "transport": {"timeout": "100us"},
         "events": {"flap": event("link-down", "5us", duration="20us")}}),
    "servers": ("rail", {"jobs": {"ring": RING, "shuffle": SHUFFLE}}),
    "a failure": (LEAF_SPINE, {
        "jobs": {"shuffle": SHUFFLE}, "transport": {"timeout": "30us", "retries": 1},
        "events": {"cut": event("link-down", "3us", link="leaf0-h0")}}),
}


def without_wall_clock(result):
    return {key: value for key, value in result.items() if key not in ("wall_s", "started")}


@pytest.mark.parametrize("case", CASES)
def test_threads_change_nothing(sim, case):
    alone, *others = (
        without_wall_clock(sim(*CASES[case], options=("--threads", threads), code=None).json)
        for threads in ("1", "2", "5"))
    assert all(job["finished"] for job in alone["jobs"].values()) == (case != "a failure")
    assert others == [alone, alone]


@pytest.mark.parametrize("case", ["iterations", "jobs that share hosts", "a failure"])
def test_threads_and_watchers_change_no_job(sim, case):
    """A capture also has hosts compute their ICRCs, which they otherwise leave out."""
    lab, profile = CASES[case]
    plain = sim(lab, profile, options=("--threads", "1"), code=None).json
    watched = sim(lab | WATCHED, profile, code=None,
                  options=("--threads", "2", "--capture", "h1.p0=h1.pcap")).json
    assert watched["jobs"] == plain["jobs"]
    assert watched["totals"]["icrc_checked_frames"] == plain["totals"]["icrc_checked_frames"] > 0


def test_sflow_loses_no_sample_among_threads(sim):
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        sflow = {"collector": "127.0.0.1", "udp_port": collector.getsockname()[1], "sample": 1}
        alone, together = (
            without_wall_clock(sim(LEAF_SPINE | {"watch": {"sflow": sflow}},
                                   {"jobs": {"shuffle": SHUFFLE}},
                                   options=("--threads", threads)).json)
            for threads in ("1", "4"))
    assert together == alone
    assert alone["sflow"]["flow_samples"] == sum(
        port["rx_frames"] for name, node in alone["nodes"].items() if not name.startswith("h")
        for port in node["ports"].values())


@pytest.mark.parametrize("start_ns", [0, 500])
def test_a_job_is_ended_by_its_first_failure(sim, start_ns):
    """Within one window h1 times out, then h6, and then h0, whose region is that of h1."""
    def job(senders, start_ns):
        return write("4KiB", senders, "h40", start=f"{start_ns}ns")

    # The last sender of each job has a slow link, so all barriers are held meanwhile.
    slow = {"hosts": {name: {"speed": "1G"} for name in ("h30", "h31", "h32")}}
    result = sim(LEAF_SPINE | slow, {
        "jobs": {"early": job("h1,h30", start_ns), "delays_h0": job("h0,h31", start_ns),
                 "late": job("h0,h6,h32", start_ns + 10)},
        "transport": {"timeout": "30us", "retries": 0, "pmtu": 1024, "ack_every": 1},
        "events": {name: event("link-down", 0, link=name) for name in ("h0", "h1", "h6")},
    }, code=None).json
    assert "from h6 " in result["jobs"]["late"]["error"]
