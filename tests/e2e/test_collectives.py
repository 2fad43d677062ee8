# SPDX-License-Identifier: BSD-3-Clause
"""Collectives, training, checkpoints, RPCs and flows from files, against their formulas."""

import json
import os

import pytest

from conftest import PASS_UNLESS_LATE, ROOT
from jobs_support import write_profile
from shipped import PROFILES, STAR

RAIL = ROOT / "config/rail.cfg"
DUAL_PLANE = ROOT / "config/dual-plane.cfg"
LINE_BPS = 100e9
GOODPUT_BPS = LINE_BPS * 4096 / (4096 + 82)
# The keys, the bytes that n ranks move in all as a multiple of the size, and nccl-tests' factor.
ALLREDUCE = (lambda n: 2 * (n - 1), lambda n: 2 * (n - 1) / n)
PIECES = (lambda n: n - 1, lambda n: (n - 1) / n)
BROADCAST = (lambda n: n - 1, lambda n: 1)
COLLECTIVES = {
    "ring": ({"pattern": "allreduce", "chunk": 700}, *ALLREDUCE),
    "tree": ({"pattern": "allreduce", "algorithm": "tree", "chunk": 3000}, *ALLREDUCE),
    "halving": ({"pattern": "allreduce", "algorithm": "halving-doubling"}, *ALLREDUCE),
    "gather": ({"pattern": "all-gather"}, *PIECES),
    "scatter": ({"pattern": "reduce-scatter"}, *PIECES),
    "pairwise": ({"pattern": "all-to-all", "algorithm": "pairwise"}, *PIECES),
    "skewed": ({"pattern": "all-to-all", "skew": 1.2}, *PIECES),
    "chain": ({"pattern": "broadcast", "root": 1, "chunk": 3000}, *BROADCAST),
    "fan": ({"pattern": "broadcast", "algorithm": "tree"}, *BROADCAST),
    "reduce": ({"pattern": "reduce", "root": 1, "chunk": 3000}, *BROADCAST),
    "sendrecv": ({"pattern": "send-receive"}, lambda n: n, lambda n: 1),
}


@pytest.fixture
def play(weir, tmp_path):
    """Runs jobs, given as dictionaries, from a profile in a folder of its own."""
    (tmp_path / "profile").mkdir()

    def run(*sets, command=("sim",), lab=STAR, code=0, **jobs):
        path = write_profile(tmp_path / "profile/p.cfg", jobs)
        outcome = weir(*command, lab, path, "--json", "-", *(f"--set={s}" for s in sets), code=code)
        return outcome.json["jobs"] if code in (0, PASS_UNLESS_LATE) else outcome.stderr

    return run


def check_bytes(play, count, size, *sets, keys, **options):
    jobs = play(*sets, **options, **{name: entry[0] | keys | {"size": size, "iterations": 2}
                                     for name, entry in COLLECTIVES.items()})
    for name, (_, copies, factor) in COLLECTIVES.items():
        job = jobs[name]
        assert job["delivered_bytes"] + job["local_bytes"] == 2 * copies(count) * size, name
        assert job["busbw_bps"] == pytest.approx(job["algbw_bps"] * factor(count)), name
        assert job["busbw_bps"] <= job["ceiling_bps"], name


@pytest.mark.parametrize("count", range(2, 18))
def test_collectives_move_the_bytes_of_their_formulas(play, count):
    for size in (1, 20011):
        check_bytes(play, count, size, f"fabric.hosts={count}", keys={"ranks": "all"})


@pytest.mark.parametrize("placement", ["block", "round-robin"])
def test_so_do_ranks_that_share_ports_in_channels_and_qps(play, placement):
    check_bytes(play, 15, 50021, "fabric.hosts=5", "defaults.endpoints=3",
                keys={"ranks": "all", "placement": placement, "channels": 2, "qps": 3})


@pytest.mark.parametrize("lab", ["rail.cfg", "dual-plane.cfg"])
def test_so_do_the_gpus_of_servers(play, lab):
    lab = ROOT / "config" / lab
    count = play(lab=lab, j={"pattern": "allreduce", "ranks": "all", "size": 1})["j"]["ranks"]
    check_bytes(play, count, 50021, lab=lab, keys={"ranks": "all"})


def test_so_do_they_live(play):
    check_bytes(play, 5, 20011, "fabric.hosts=5", "transport.timeout=10s", command=("run",),
                keys={"ranks": "all"}, code=PASS_UNLESS_LATE)


@pytest.mark.parametrize("command, code", [("sim", 0), ("run", PASS_UNLESS_LATE)])
def test_gather_and_scatter_move_all_pieces_but_the_roots(play, command, code):
    keys = {"ranks": "h0-h4", "size": 5 * 4000 + 2, "channels": 2, "iterations": 2}
    jobs = play("transport.timeout=10s", command=(command,), code=code, **{
        f"{pattern}{root}": keys | {"pattern": pattern, "root": root}
        for pattern in ("gather", "scatter") for root in (1, 4)})
    for job in jobs.values():
        assert job["delivered_bytes"] == 2 * (4 * 4000 + (1 if job["root"] == 1 else 2))
        assert job["busbw_bps"] == pytest.approx(job["algbw_bps"] * 4 / 5)


@pytest.mark.parametrize("pattern, row, sent_mb, received_mb", [
    ("reduce", "4000000 1000000 float sum 2", [4, 4, 0, 4], [4, 4, 4, 0]),
    ("gather", "4000000 250000 float none 2", [1, 1, 0, 1], [0, 0, 3, 0]),
    ("scatter", "4000000 250000 float none 2", [0, 0, 3, 0], [1, 1, 0, 1]),
])
def test_data_goes_to_or_from_the_root(weir, tmp_path, pattern, row, sent_mb, received_mb):
    job = {"pattern": pattern, "ranks": "h0-h3", "root": "h2", "sizes": [4_000_000]}
    outcome = weir("sim", STAR, write_profile(tmp_path / "p.cfg", {"j": job}), "--json", "out.json",
                   code=0)
    nodes = json.loads((tmp_path / "out.json").read_text())["nodes"]
    ports = [nodes[f"h{i}"]["ports"]["p0"] for i in range(4)]
    assert [round(port["tx_bytes"] / 1e6) for port in ports] == sent_mb
    assert [round(port["rx_bytes"] / 1e6) for port in ports] == received_mb
    assert row in " ".join(outcome.stdout.split())


@pytest.mark.parametrize("pattern, receiver", [
    ("reduce", "h0"), ("gather", "h0"), ("scatter", "h3"),
])
def test_a_rank_that_only_receives_is_waited_for(play, pattern, receiver):
    job = play(j={"pattern": pattern, "ranks": "h0-h3", "size": 64, "compute": "1ms",
                  "stragglers": receiver})["j"]
    assert job["completion_s"] == pytest.approx(2e-3, abs=10e-6)


@pytest.mark.parametrize("keys", [
    {"pattern": "allreduce", "chunk": "64KiB"},
    {"pattern": "allreduce", "algorithm": "halving-doubling"},
    {"pattern": "allreduce", "algorithm": "tree"},
    {"pattern": "all-gather"},
    {"pattern": "all-to-all"},
    {"pattern": "broadcast"},
    {"pattern": "broadcast", "algorithm": "tree"},
    {"pattern": "reduce", "root": 3},
    {"pattern": "gather"},
    {"pattern": "scatter", "root": 7},
    {"pattern": "send-receive"},
], ids=str)
def test_large_collectives_come_near_their_ceiling(play, keys):
    job = play(j=keys | {"ranks": "h0-h7", "size": "16MiB"})["j"]
    assert 0.9 * job["ceiling_bps"] < job["busbw_bps"] < job["ceiling_bps"] < 1.001 * GOODPUT_BPS


def test_small_allreduces_take_fewer_hops_without_a_ring(play):
    def hops(algorithm):
        job = {"pattern": "allreduce", "algorithm": algorithm, "ranks": "all", "size": 64}
        return play("fabric.hosts=32", j=job)["j"]["completion_s"] // 2e-6

    assert hops("ring") >= 62
    assert hops("tree") == 11  # five up, five down and the last ACK
    assert 10 <= hops("halving-doubling") <= 20


@pytest.mark.parametrize("placement, share", [("block", 1 / 8), ("round-robin", 1)])
def test_placement_decides_what_crosses_a_wire(play, placement, share):
    job = play("fabric.hosts=4", "defaults.endpoints=8", j={
        "pattern": "allreduce", "ranks": "all", "size": "2MiB", "placement": placement})["j"]
    assert job["wire_share"] == share
    # The ceiling is the ports', so it shows how much a bad placement wastes.
    assert job["ceiling_bps"] == pytest.approx(GOODPUT_BPS)
    assert 0.6 * GOODPUT_BPS < job["busbw_bps"] * 8 * share < GOODPUT_BPS


def test_an_incast_has_a_ratio_in_ranks_and_one_in_ports(play):
    job = play("fabric.hosts=4", "defaults.endpoints=8",
               j={"pattern": "incast", "from": "all", "to": "h0:0", "size": "64KiB"})["j"]
    assert (job["ranks_ratio"], job["ports_ratio"]) == (24, 3)
    assert job["ceiling_bps"] == pytest.approx(GOODPUT_BPS)


@pytest.mark.parametrize("pattern", ["allreduce", "all-to-all", "broadcast"])
def test_every_iteration_waits_for_the_straggler(play, pattern):
    keys = {"pattern": pattern, "ranks": "h0-h3", "size": "1MB", "iterations": 3, "compute": "1ms"}
    even = play(j=keys)["j"]
    late = play(j=keys | {"stragglers": "h3", "straggler_factor": 3})["j"]
    factor = even["busbw_bps"] / even["algbw_bps"]
    assert even["ideal_s"] == late["ideal_s"] == pytest.approx(3 * (1e-3 + 8e6 * factor / LINE_BPS))
    assert even["completion_s"] == pytest.approx(3 * (1e-3 + 8e6 / even["algbw_bps"]))
    assert late["completion_s"] == pytest.approx(3 * (3e-3 + 8e6 / late["algbw_bps"]))
    assert late["completion_ratio"] == pytest.approx(late["completion_s"] / late["ideal_s"])
    assert late["gpu_idle_share"] == pytest.approx(1 - 3 * 1.5e-3 / late["completion_s"])
    assert 0.5 * LINE_BPS < late["busbw_bps"] < GOODPUT_BPS


def test_jitter_costs_the_longest_of_the_ranks_draws(play):
    job = play(j={"pattern": "allreduce", "ranks": "all", "size": 9, "iterations": 200,
                  "compute_jitter": "10ms"})["j"]
    assert job["completion_s"] == pytest.approx(200 * 10e-3 * 9 / 10, rel=0.03)


def test_a_sweep_prints_the_columns_of_nccl_tests(weir):
    outcome = weir("sim", STAR, PROFILES / "sweep.cfg", "--json", "r.json", code=0)
    sweep = outcome.json["jobs"]["allreduce"]["sizes"]
    rows = [line.split() for line in outcome.stdout.splitlines() if " float " in line]
    assert [entry["size_bytes"] for entry in sweep] == [1024 * 4**i for i in range(8)]
    for entry, row in zip(sweep, rows, strict=True):
        size, algbw = entry["size_bytes"], entry["size_bytes"] / entry["time_s"] / 1e9
        assert row[:5] == [str(size), str(size // 4), "float", "sum", "-1"]
        assert [float(cell) for cell in row[5:]] == pytest.approx(
            [entry["time_s"] * 1e6, algbw, algbw * 16 / 9], abs=0.006)
    mean = sum(entry["busbw_bps"] for entry in sweep) / len(sweep) / 8e9
    assert f"# Avg bus bandwidth    : {mean:g}\n" in outcome.stdout


def test_checkpoints_are_striped_and_keep_their_period(play):
    job = play(j={"pattern": "checkpoint", "from": "h3-h4", "to": "h0-h2", "size": 1000001,
                  "period": "1ms", "iterations": 3})["j"]
    assert (job["delivered_bytes"], job["flows"], job["iterations"]) == (6000006, 6, 3)
    assert job["completion_s"] == pytest.approx(2e-3 + 8e6 / GOODPUT_BPS, abs=10e-6)


@pytest.mark.parametrize("fanout", [1, 4, 8])
@pytest.mark.parametrize("outstanding", [1, 5])
def test_rpcs_obey_littles_law_at_their_slowest_server(play, fanout, outstanding):
    job = play(f"hosts.h{fanout}.delay=21us", j={
        "pattern": "rpc", "from": "h0", "to": f"h1-h{fanout}", "fanout": fanout, "request": 10,
        "response": 100, "service": "56us", "outstanding": outstanding, "calls": 500})["j"]
    assert job["delivered_bytes"] == 500 * fanout * 110
    assert job["calls_per_second"] == pytest.approx(outstanding / 100e-6, rel=0.01)


def background(cdf, **keys):
    return {"pattern": "background", "cdf": str(cdf), "load": "10%", "duration": "2ms"} | keys


@pytest.mark.parametrize("text", [
    b"0 0\n1000 50\n9000 100\n",
    b'\xef\xbb\xbf"size","cdf"\r\n\r\n0,0\r\n1e3, 0.5 # half\r\n9000,1.0',
    b"// mice\r0\t0%\r1000\t50%\r9000\t100%\r",
])
def test_background_flows_follow_their_cdf_and_load(play, tmp_path, text):
    (tmp_path / "profile/sizes").write_bytes(text)
    job = play("hosts.h0.endpoints=4", j=background("sizes"))["j"]
    assert job["delivered_bytes"] == pytest.approx(9 * 0.1 * LINE_BPS / 8 * 2e-3, rel=0.04)
    assert job["delivered_bytes"] / job["flows"] == pytest.approx(2750, rel=0.04)
    assert job["local_bytes"] == 0
    assert job["completion_s"] == pytest.approx(2e-3, rel=0.01)


@pytest.mark.parametrize("text, keys, mean_bytes, is_discrete", [
    ("2750.0\n1000 0\n2000 0.5\n6000 1.0\n", {}, 2750, False),
    ("4000\n1000 0\n2000 0.5\n6000 1.0\n", {}, 4000, True),
    ("W5\r\n3000,5;\r\n1001;0,5\r\n5000;1,0\r\n", {}, 3000.5, True),
    ("1.5\n1 0.75\n3 1\n", {"size_unit": 1442}, 1.5 * 1442, True),
])
def test_a_cdf_of_homas_has_the_mean_that_it_states(play, tmp_path, text, keys, mean_bytes,
                                                    is_discrete):
    (tmp_path / "profile/sizes").write_text(text, newline="")
    job = play(j=background("sizes", **keys))["j"]
    assert job["delivered_bytes"] / job["flows"] == pytest.approx(mean_bytes, rel=0.03)
    assert job["delivered_bytes"] == pytest.approx(9 * 0.1 * LINE_BPS / 8 * 2e-3, rel=0.05)
    if "6000" in text:
        assert (job["delivered_bytes"] % 2000 == 0) == is_discrete


def test_homas_workload_in_packets_needs_its_unit(play, tmp_path):
    (tmp_path / "profile/DCTCP_MsgSizeDist.txt").write_text("1.5\n1 0.75\n3 1\n")
    assert "size_unit = 1442" in play(j=background("DCTCP_MsgSizeDist.txt"), code=2)
    job = play(j=background("DCTCP_MsgSizeDist.txt", size_unit=1442))["j"]
    assert job["delivered_bytes"] % 1442 == 0


@pytest.mark.parametrize("name", ["GoogleRPC2008.txt", "WebSearch_distribution.txt"])
def test_background_flows_take_the_files_of_hpcc(play, test_data, name):
    job = play(j=background(test_data / "flowsize" / name, load=0.3))["j"]
    assert job["delivered_bytes"] == job["offered_bytes"] > 0


@pytest.mark.parametrize("text, cause", [
    (b"", "sizes:1: there is no line"),
    (b"0 0\n\n10 50\n", "sizes:3: the last share is 50"),
    (b"10 5\r\n5 100\r\n", "sizes:2: the size falls"),
    (b"10 50\n20 40\n", "sizes:2: the share falls"),
    (b"0 0\nten 100\n", "sizes:2: a line has two numbers"),
    (b"0 0\n\0", "sizes: this is not a text file"),
    (b'0,0\n"1,000",100', "sizes:2: the size 1,000 is ambiguous, as its separator could mark"),
    (b"0;0\n20.000;1,0", "sizes:2: the size 20.000 is ambiguous, as its separator could mark"),
    (b"900\n1000 0\n6000 1\n", "sizes:1: a number alone on the first line is the mean size"),
    (b"1000 0\n3500\n6000 1\n", "sizes:2: a line has two numbers"),
    (b"3500\n", "there is no line with a size"),
    (b"2 100\n", "the limit is 500000"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_cdf_is_refused(play, tmp_path, text, cause):
    (tmp_path / "profile/sizes").write_bytes(text)
    assert cause in play(j=background("sizes"), code=2)


def matrix(play, tmp_path, text, *sets, **options):
    (tmp_path / "profile/m.cm").write_text(text, newline="")
    return play(*sets, j={"pattern": "matrix", "file": "m.cm"}, **options)


# A hop takes 2 us, and so does an ACK.
@pytest.mark.parametrize("text, time_us", [
    ("\ufeffNodes 2\r\nConnections 1\r\n\r\n# late\r\n0 -> 1, start 5e7, size 8", 54),
    ("0->1 start 0 size 8 recv_done_trigger 9\n2->3 trigger 9 size 8\ntrigger id 9 oneshot", 6),
    ("0->1 start 0 size 8 send_done_trigger 9\n2->3 trigger 9 size 8\ntrigger id 9 oneshot", 8),
    ("0->1 start 0 size 8 recv_done_trigger 1\n4->5 start 20000000 size 8 recv_done_trigger 1\n"
     "2->3 trigger 1 size 8\ntrigger id 1 barrier count 2", 26),
    ("trigger id 1 multishot\n0->1 start 0 size 8 send_done_trigger 1\n"
     + 3 * "2->3 trigger 1 size 8 send_done_trigger 1\n", 16),
])
def test_a_matrix_starts_flows_by_time_and_by_trigger(play, tmp_path, text, time_us):
    job = matrix(play, tmp_path, text)["j"]
    assert job["delivered_bytes"] == 8 * text.count("->")
    assert job["completion_s"] == pytest.approx(time_us * 1e-6, abs=0.5e-6)


@pytest.mark.parametrize("words, unit, start_us, warns", [
    ("start 500", None, 500, True),
    ("start 12.5", None, 12.5, True),
    ("start 0", None, 0, False),
    ("start 500000000", None, 500, False),
    ("start 500000000 addon", None, 500, False),
    ("msg start 2000", None, 2000, False),
    ("start 500", "us", 500, False),
    ("start 500", "ps", 0, False),
    ("start 40000", "ns", 40, False),
    ("start 0.25", "ms", 250, False),
    ("start 2e-4", "s", 200, False),
])
def test_a_matrix_has_a_unit_of_time(weir, tmp_path, words, unit, start_us, warns):
    (tmp_path / "m.cm").write_text(f"1->0 id 1 start 0 size 8\n2->0 id 2 {words} size 8\n")
    job = {"pattern": "matrix", "file": "m.cm"} | ({"time_unit": unit} if unit else {})
    profile = write_profile(tmp_path / "p.cfg", {"j": job})
    result = weir("sim", STAR, profile, "--json", "-", code=0).json
    assert result["jobs"]["j"]["completion_s"] == pytest.approx((start_us + 4) * 1e-6, abs=0.2e-6)
    assert ["time_unit" in text for text in result["warnings"]] == [True] * warns
    checked = weir("check", STAR, profile, "--json", "-", code=0).json
    assert [warning["kind"] for warning in checked["warnings"]] == ["time_unit"] * warns


def test_a_unit_of_time_is_checked(play, tmp_path):
    text = "0->1 start 3000000 size 8"
    assert "m.cm:1: start 3000000 is after more than 30 days" in matrix(
        play, tmp_path, text, "jobs.j.time_unit=s", code=2)
    assert "jobs.j.time_unit" in matrix(play, tmp_path, text, "jobs.j.time_unit=days", code=2)


def test_the_ultra_ethernet_editions_own_matrix_counts_microseconds(play, test_data):
    path = test_data / "workloads/htsim/incast_3-1_overlapped.tm"
    jobs = [play("fabric.hosts=128", j={"pattern": "matrix", "file": str(path)} | keys)["j"]
            for keys in ({}, {"time_unit": "us"}, {"time_unit": "ps"})]
    assert jobs[0] == jobs[1] != jobs[2]


@pytest.mark.parametrize("command, code", [("sim", 0), ("run", PASS_UNLESS_LATE)])
def test_messages_share_their_connection(play, tmp_path, command, code):
    text = ("0->1 id 1 msg start 0 size 5000\n2->1 id 2 msg 1 start 0 size 300\n"
            "0->1 id 1 msg start 0 size 7000\n2->1 id 2 start 0 size 40 msg 2\n"
            "0->1 id 1 start 0 size 1\n")
    job = matrix(play, tmp_path, text, "transport.timeout=10s", command=(command,), code=code)["j"]
    assert (job["flows"], job["delivered_bytes"]) == (3, 12341)


@pytest.mark.parametrize("sets", [[], ["jobs.j.qps=2", "jobs.j.channels=2"]], ids=["one", "four"])
@pytest.mark.parametrize("lines, time_us", [
    # A late message holds up no earlier one, and each signals its own trigger.
    (["0->1 id 1 msg start 50 size 8", "0->1 id 1 msg start 0 size 8 recv_done_trigger 1",
      "2->3 trigger 1 size 8 recv_done_trigger 2", "3->4 trigger 2 size 8"], 54),
    (["0->1 id 1 msg start 50 size 8 recv_done_trigger 1", "0->1 id 1 msg start 0 size 8",
      "2->3 trigger 1 size 8 recv_done_trigger 2", "3->4 trigger 2 size 8"], 58),
    # Nor does one that waits for those below it.
    (["0->1 id 1 msg trigger 2 size 8", "0->1 id 1 msg trigger 1 size 8 send_done_trigger 2",
      "0->1 id 1 msg start 0 size 8 send_done_trigger 1"], 12),
])
def test_a_message_starts_when_it_is_ready(play, tmp_path, lines, time_us, sets):
    text = "\n".join(lines + ["trigger id 1 oneshot", "trigger id 2 oneshot"])
    job = matrix(play, tmp_path, text, *sets)["j"]
    assert job["delivered_bytes"] == 8 * len(lines)
    assert job["completion_s"] == pytest.approx(time_us * 1e-6, abs=0.5e-6)


@pytest.mark.parametrize("text, cause", [
    ("0->1 start 0 size 8\n0->1 start 1000 size 8", "m.cm:2: start 1000 could be in picoseconds"),
    ("0->1 start 999999 size 8", 'time_unit = "ps" or "us"'),
    ("0->1 id 1 msg start 5000000 size 8", 'time_unit = "ps" or "us"'),
    ("0->1 msg start 0 size 8", "m.cm:1: a msg needs the id"),
    ("0->1 id 4 start 0 size 8\n0->2 id 4 msg start 0 size 8",
     "m.cm:2: line 1 already defines connection 4 as 0->1"),
    ("Nodes 2\n", "m.cm:1: the matrix has no flows"),
    ("Connections 2\n0->1 start 0 size 8\n", "m.cm:2: the header has Connections 2"),
    ("Nodes 2\n0->2 start 0 size 8", "m.cm:2: there is no node 2"),
    ("0->9 start 0 size 8", "m.cm:1: there is no rank for node 9"),
    ("0->1 start 0 size -1", "m.cm:1: size needs a whole number"),
    ("0->1 size 8", "m.cm:1: a flow needs a start or a trigger"),
    ("0->1 begin 0 size 8", 'm.cm:1: unknown word "begin"'),
    ("0->1 trigger 4 size 8", "m.cm:1: no line defines trigger 4"),
    ("trigger id 4 oneshot\n0->1 trigger 4 size 8 send_done_trigger 4",
     "m.cm:2: trigger 4 can never fire"),
    ("0->1 start 0 size 8 send_done_trigger 1\n1->0 trigger 1 size 8\ntrigger id 1 barrier count 2",
     "it gets 1 of the 2 signals"),
    ("failure switch_type TOR switch_id 0 link_id 0", "use the profile's events"),
])
def test_a_bad_matrix_is_refused(play, tmp_path, text, cause):
    assert cause in matrix(play, tmp_path, text, code=2)


def test_a_file_that_cannot_be_read_is_named(play):
    assert "profile/nowhere: No such file" in play(j=background("nowhere"), code=2)
    assert "Is a directory" in play(j=background("."), code=2)


@pytest.mark.parametrize("name", ["training", "moe", "checkpoint", "rpc", "background", "matrix"])
def test_shipped_profiles_deliver_what_they_offer(weir, name):
    result = weir("sim", STAR, PROFILES / f"{name}.cfg", "--json", "-", code=0).json
    for job in result["jobs"].values():
        assert job["delivered_bytes"] == job["offered_bytes"] > 0


def test_pxn_leaves_by_a_gpu_with_fewer_endpoints(play):
    job = play("fabric.pxn=true", "hosts.h9.endpoints=4", lab=RAIL,
               j={"pattern": "incast", "from": "h9", "to": "h0", "size": 50000})["j"]
    assert job["delivered_bytes"] == 4 * 50000


@pytest.mark.parametrize("fault, cause", [
    ("switches.leaf0b.auto_routes=false", "h0b cannot reach h8b"),
    ("hosts.h0b.ip_version=6", "h0b has IPv6, but h8b has IPv4"),
])
def test_the_second_plane_needs_a_path_too(play, fault, cause):
    job = {"pattern": "incast", "from": "h0", "to": "h8", "size": 50000}
    assert cause in play(fault, lab=DUAL_PLANE, code=2, j=job)


def test_gpus_use_both_planes_whichever_rank_comes_first(play):
    store = ["switches.leaf0.ports.store={}", 'hosts.store={link="leaf0.store"}']
    jobs = [play(*store, lab=DUAL_PLANE,
                 j={"pattern": "incast", "from": senders, "to": "h0", "size": 1_000_000})["j"]
            for senders in ("store,h1-h7", "h1-h7,store")]
    assert all(job["goodput_bps"] > 300e9 for job in jobs)


@pytest.mark.parametrize("lab, sets", [
    (DUAL_PLANE, ["hosts.h0b.mtu=1500"]),
    (RAIL, ["fabric.pxn=true", "hosts.h8.mtu=1500"]),
], ids=["twin", "pxn"])
def test_the_pmtu_fits_every_port_that_carries_a_rank(play, lab, sets):
    job = {"pattern": "incast", "from": "h9", "to": "h0", "size": 50000}
    assert play(*sets, lab=lab, j=job)["j"]["delivered_bytes"] == 50000
    assert "needs an mtu of 4160" in play(*sets, "transport.pmtu=4096", lab=lab, code=2, j=job)


@pytest.mark.parametrize("version", [4, 6])
def test_hosts_that_do_not_resolve_still_use_their_gateway(play, version):
    job = play("defaults.resolve=false", f"defaults.ip_version={version}", lab=DUAL_PLANE,
               j={"pattern": "incast", "from": "h0", "to": "h8", "size": 50000})["j"]
    assert job["delivered_bytes"] == 50000


def test_two_workers_move_the_same_bytes_with_pxn_on_two_planes(play):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("two workers need two CPUs")
    check_bytes(play, 8, 50021, "fabric.servers=4", "fabric.gpus=2", "fabric.servers_per_leaf=2",
                "fabric.pxn=true", "fabric.planes=2", "transport.timeout=1h",
                "tester.ring_slots=32", "tester.memory=64MiB", "defaults.buffer.size=4MiB",
                lab=RAIL, command=("run", "--lcores", ",".join(map(str, cpus))),
                keys={"ranks": "all"}, code=PASS_UNLESS_LATE)
