# SPDX-License-Identifier: BSD-3-Clause
"""Each limit of docs/limits.md is refused by its number, and large labs are within them."""

import os
import re
import subprocess

import pytest
from conftest import ROOT, is_sanitized
from live_support import sets
from shipped import INCAST, PROFILES, STAR
from test_traces import COMPUTE, CSV_HEADER, chakra, node, varint

BACKGROUND = PROFILES / "background.cfg"
TABLE = {what: most.replace(",", "") for what, most in re.findall(
    r"^\| (.+) \| ([\d,]+(?: MiB)?) \|$", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)}
INFERENCE = PROFILES / "models/inference-70b.cfg"
TRACE = PROFILES / "models/trace.cfg"
# ASan reserves terabytes of addresses, so it cannot run under a cap.
IS_SANITIZED = is_sanitized()
JOB = '{ pattern = "incast"; from = "h1"; to = "h0"; size = 1; }'


def check(*overrides, profile=INCAST):
    return ["check", STAR, profile, *sets(*overrides)]


def cap(mb, kind="data"):
    """A prefix that caps the memory, and the CPU time at far more than a refusal takes."""
    return [] if IS_SANITIZED else ["prlimit", f"--{kind}={mb * 10**6}", "--cpu=20"]


def waiting_nodes(count):
    """A Chakra trace whose nodes all depend on one that never comes."""
    first = 1 << 21
    head, tail = node(first, COMPUTE, after=[0]).split(varint(first))
    return chakra(head + varint(first + i) + tail for i in range(count))


def members(count, value):
    return "{" + "".join(f"m{i} = {value};" for i in range(count)) + "}"


# The arguments that go past a limit of n. A function among them gives the content of a file, or
# its size in MiB.
PAST = {
    "Hosts and switches in a lab": check('fabric={topology="fat-tree"; k=64}'),
    "Links of a `fabric`": check('fabric={topology="fat-tree"; k=82; hosts_per_leaf=1}'),
    "Ports of a switch": check("fabric.hosts=100000"),
    "Routers of a [dragonfly or a torus](reference/dragonfly.md#limits)": [
        "check", "torus", *sets("fabric.shape=[17,16,16]")],
    "Ports of a LAG": check('fabric={topology="leaf-spine"; leaves=2; spines=1; hosts_per_leaf=8; '
                            'links=65}', "defaults.lags=auto"),
    "Tenants of a lab": check("defaults.vxlan.tenants=" + members(5000, "{}")),
    "Endpoints of a host": check("defaults.endpoints=100000"),
    "Jobs in a profile": ["check", STAR, lambda n: f"format = 1; jobs = {members(n + 1, JOB)};"],
    "Events in a profile": check("events=" + members(1000, "{}")),
    "Ranks in a set": check("fabric.hosts=40", "defaults={endpoints=4096; ip_version=6}",
                            "jobs.incast.from=h1-h39"),
    "QPs of a job": check("jobs.incast.qps=1000000"),
    "QPs of a host": check("jobs.incast.qps=200000"),
    "PDCs of a host, with the QPs and streams that it had before them": check(
        "transport.protocol=uet", "jobs.incast.qps=8161"),
    "Flows of a `background` job": check("jobs.web.duration=1h", profile=BACKGROUND),
    "Groups and pairs of ranks in a `training`, `inference` or `trace` job": check(
        "defaults.endpoints=400", 'jobs.serve.prefill.ranks=h0', 'jobs.serve.decode.ranks=h1',
        "jobs.serve.prefill.tp=1", "jobs.serve.decode.tp=1",
        profile=INFERENCE),
    "Requests of an `inference` job": [
        "check", "rail", INFERENCE, *sets("jobs.serve.requests.count=10000001")],
    "A file of requests": [
        "check", "rail", INFERENCE, *sets('jobs.serve.requests={file="{file}"}'), lambda n: n],
    "Nodes of a Chakra file that wait for a later node. The file itself may have any length": [
        *check("jobs.step.file={file}", profile=TRACE), lambda n: waiting_nodes(n + 1)],
    "A file of Chakra's process groups": [
        *check("jobs.step.file={file}.et", "jobs.step.groups={file}", profile=TRACE), lambda n: n],
    "Rows of AICB's text": [*check("jobs.step.file={file}", profile=TRACE),
                            lambda n: f"MICRO\n{n + 1}\n"],
    "Rows of AICB's CSV, each taken `count` times": [
        *check("jobs.step.file={file}", profile=TRACE),
        lambda n: CSV_HEADER + "computation,,,1,,,,,50000\n" * (n // 50000 + 1)],
    "An AICB file": [*check("jobs.step.file={file}", profile=TRACE), lambda n: n],
    "Points of a sweep": ["sim", STAR, INCAST, "--sweep",
                          "jobs.incast.size=" + ",".join(map(str, range(1, 1100)))],
    "Keys that are tuned": ["tune", STAR, INCAST, *(f"--vary=key{i}=1..2" for i in range(17))],
    "Choices for a key that is tuned": [
        "tune", STAR, INCAST, "--vary", "jobs.incast.size=" + ",".join(map(str, range(1, 1002)))],
    "Trials of a tuning": ["tune", STAR, INCAST, "--trials", 1001],
    "Brackets within each other": ["check", lambda n: "x = " + "(" * (n + 1)],
    "Keys in a group": ["check", lambda n: "x = " + members(n + 1, 1)],
    "Values in a lab or a profile": ["check", lambda n: "x = [" + '"",' * (n + 1) + "]"],
    "A lab or a profile": ["check", lambda n: n],
    "A CDF or a matrix": [*check(profile=BACKGROUND), "--set", "jobs.web.cdf={file}", lambda n: n],
    "Points of a CDF": [*check("jobs.web.cdf={file}", profile=BACKGROUND),
                        lambda n: "1 0\n" * (n + 1)],
    "The JSON of nccl-tests": ["import", "nccl", lambda n: "{" + " " * (n << 20)],
    "A file to import": ["import", "nccl", lambda n: n],
    "A result to compare": ["compare", "{file}", lambda n: n],
}


def test_every_limit_is_tried():
    assert TABLE.keys() == PAST.keys()


@pytest.mark.parametrize("what", PAST)
def test_a_limit_is_named_when_it_is_passed(weir, tmp_path, what):
    path = tmp_path / "file"
    (tmp_path / "file.et").write_bytes(chakra([]))
    args = [str(arg).replace("{file}", str(path)) for arg in PAST[what] if not callable(arg)]
    for make in filter(callable, PAST[what]):
        content = make(int(TABLE[what].removesuffix(" MiB")))
        with path.open("wb") as file:
            if isinstance(content, int):
                file.write(b" " * 100)  # so that it begins as text
                file.truncate((content << 20) + 1)
            else:
                file.write(content if isinstance(content, bytes) else content.encode())
        if "--set" not in args:
            args.append(path)
    cause = weir(*args, prefix=cap(400), code=2).stderr.split(": ")[-1]
    assert re.search(rf"\b{TABLE[what]}\b", re.sub(r"(?<=\d),(?=\d)", "", cause))


def test_a_lab_of_over_16384_ports_is_checked_without_a_rehearsal(weir):
    outcome = weir("check", STAR, INCAST, "--json", "-", code=0, *sets(
        'fabric={topology="leaf-spine"; leaves=40; spines=2; hosts_per_leaf=500}',
        "defaults.buffer.size=1GB",
        'events={cut={kind="link-down"; link="h7"; at="1us"}}'))
    assert outcome.json["size"]["hosts"] == 20000
    assert "will check the paths in expect only when the run starts" in outcome.stderr
    [lost] = [warning for warning in outcome.json["warnings"] if warning["kind"] == "unreachable"]
    assert f"{2 * 19999} of {20000 * 19999}" in lost["text"].replace(",", "")


def test_a_run_that_the_memory_cannot_hold_is_refused(weir, tmp_path):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") > 900e9:
        pytest.skip("this machine might hold it")
    job = '{ pattern = "allreduce"; ranks = "all"; size = "1GB"; qps = 4096; }'
    (tmp_path / "profile").write_text(f"format = 1; jobs = {members(128, job)};")
    outcome = weir("sim", STAR, "./profile", code=2, *sets(
        'fabric={topology="leaf-spine"; leaves=16; spines=1; hosts_per_leaf=64}'))
    assert re.search(rf"{1 << 29} QPs: the run needs 97\d{{4}} MiB of memory", outcome.stderr)


@pytest.mark.skipif(IS_SANITIZED, reason="ASan cannot run under a cap on memory")
@pytest.mark.parametrize("kind, option", [("as", "-v"), ("data", "-d")])
def test_a_run_that_a_ulimit_cannot_hold_is_refused(weir, kind, option):
    outcome = weir("sim", STAR, INCAST, *sets("jobs.incast.qps=30000"), prefix=cap(300, kind),
                   code=2)
    assert f"ulimit {option} allows only" in outcome.stderr


@pytest.mark.skipif(IS_SANITIZED, reason="ASan cannot run under a cap on memory")
@pytest.mark.parametrize("text", [" " * 40, "[{}],"], ids=["text", "json"])
def test_an_allocation_that_fails_leaves_no_pass_behind(weir, tmp_path, text):
    weir("sim", STAR, INCAST, *sets("jobs.incast.size=4KB"), "--json", "out", code=0)
    (tmp_path / "large").write_text("[" + text * 1_000_000)
    outcome = weir("compare", "large", "large", "--json", "out", prefix=cap(40), code=2)
    assert "weir: out of memory" in outcome.stderr and not (tmp_path / "out").exists()


def test_the_ranks_of_an_inference_job_share_its_requests(weir):
    """A copy for each rank would take 256 MB."""
    weir("check", "rail", INFERENCE, *sets("jobs.serve.requests.count=1000000"), prefix=cap(150),
         code=0)


@pytest.fixture
def little_memory(tmp_path):
    """A prefix with which weir, in a namespace of its own, is told that 100 MB are left."""
    (tmp_path / "meminfo").write_text("MemAvailable: 100000 kB\n")
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c",
              'mount --bind meminfo /proc/meminfo && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("needs the right to make mount namespaces")
    return prefix


@pytest.mark.parametrize("transport, mib", [("protocol=uet", 288), ("out_of_order=true", 128)])
def test_the_memory_for_frames_that_are_out_of_order_counts(weir, little_memory, transport, mib):
    args = check(f"transport.{transport}", "transport.reorder_window=16384", "jobs.incast.qps=128")
    outcome = weir(*args, *sets("jobs.incast.size=100GB"), prefix=little_memory, code=2)
    assert f"1024 connections with a reorder_window of 16384: the run needs {mib} MiB" in (
        outcome.stderr)
    weir(*args, *sets("jobs.incast.size=1MB"), prefix=little_memory, code=0)


def test_a_simulation_whose_queues_outgrow_the_memory_stops(weir, tmp_path, little_memory):
    flood = '{ pattern = "stream"; from = "h1-h8"; to = "h0"; frame = 128; duration = "1s"; }'
    (tmp_path / "profile").write_text(f"format = 1; jobs = {{ flood = {flood}; }};")
    outcome = weir("sim", STAR, "./profile", *sets("defaults.buffer.size=4GB"), "--json", "out",
                   prefix=little_memory, code=2)
    assert "out of memory for the frames" in outcome.stderr and not (tmp_path / "out").exists()
