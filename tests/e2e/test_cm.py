# SPDX-License-Identifier: BSD-3-Clause
"""Connections by RDMA CM, held against what tshark reads on the wire."""

import json
import re
import subprocess

import manual
import pytest
from conftest import ROOT, sets
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap, wrpcap

LAB = """
fabric = { topology = "star"; hosts = 3; };
defaults = { speed = "1G"; verify_icrc = "all"; };
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
"""
PROFILE = """
transport = { connect = "cm"; pmtu = 1024; };
jobs = { a = { pattern = "incast"; from = "h1-h2"; to = "h0"; size = 8192; qps = 2; }; };
"""
KINDS = {0x10: "req", 0x13: "rep", 0x14: "rtu", 0x15: "dreq", 0x16: "drep"}


def flatten(tree):
    for key, value in tree.items():
        yield from flatten(value) if isinstance(value, dict) else [(key, value)]


def dissect(path):
    """Each RoCE frame's fields, without the prefix that most of them have."""
    output = subprocess.run(["tshark", "-r", path, "-Y", "infiniband", "-T", "json", "-o",
                             "udp.ignore_ipv6_zero_checksum:TRUE", "--disable-protocol",
                             "rpcordma"], check=True, capture_output=True).stdout
    return [{key.removeprefix("infiniband."): value for key, value in flatten(frame["_source"])}
            for frame in json.loads(output)]


def number(frame, field):
    return int(frame[field], 0)


def kind(frame):
    return KINDS[number(frame, "mad.attributeid")] if "mad.attributeid" in frame else None


def assert_clean_exchange(job, connections):
    assert job["finished"]
    assert job["lost_frames"] == 0
    assert job["cm"]["connections"] == connections
    for name in KINDS.values():
        assert job["cm"][f"{name}_tx_frames"] == job["cm"][f"{name}_rx_frames"] >= connections
    assert job["cm"]["rej_tx_frames"] == 0


@pytest.mark.parametrize("verb, overrides", [
    ("write", []), ("read", []), ("send", ["defaults.ip_version=6", "defaults.vlan=7"])])
def test_the_queue_pairs_use_what_the_messages_say(sim, tmp_path, verb, overrides):
    result = sim(LAB, PROFILE, f"jobs.a.verb={verb}", *overrides,
                 options=("--capture", "h1=h1.pcap")).json
    assert_clean_exchange(result["jobs"]["a"], 4)
    frames = dissect(tmp_path / "h1.pcap")
    assert not [frame for frame in frames if "_ws.expert.message" in frame]
    src = "ipv6.src" if overrides else "ip.src"
    reqs = [frame for frame in frames if kind(frame) == "req"]
    assert len(reqs) == 2
    for req in reqs:
        own = [frame for frame in frames if frame["udp.srcport"] == req["udp.srcport"]]
        _, rep, rtu, dreq, drep = mads = [frame for frame in own if kind(frame)]
        assert [kind(frame) for frame in mads] == list(KINDS.values())
        assert own[:3] + own[-2:] == mads
        assert req["mad.transactionid"] == rep["mad.transactionid"] == rtu["mad.transactionid"]
        assert dreq["mad.transactionid"] == drep["mad.transactionid"]
        assert rep["cm.rep.remotecommid"] == req["cm.req"]
        assert rtu["cm.rtu.remotecommid"] == rep["cm.rep"]
        assert number(req, "cm.req.pppmtu") == 3
        assert number(req, "cm.req.prim_tfcclass") >> 2 == 26
        assert req["cm.req.ip_cm.sip6" if overrides else "cm.req.ip_cm.sip4"] == req[src]
        request, response = own[3], own[-3]
        assert request[src] == req[src] == dreq[src]
        assert number(request, "bth.destqp") == number(rep, "cm.rep.localqpn")
        assert number(request, "bth.psn") == number(rep, "cm.rep.startpsn")
        assert response[src] == rep[src]
        assert number(response, "bth.destqp") == number(req, "cm.req.localqpn")


def test_a_job_is_not_charged_for_connecting(sim):
    static, cm = (sim(LAB, PROFILE, f"transport.connect={how}", "jobs.a.start=1ms").json
                  for how in ("static", "cm"))
    assert "cm" not in static["jobs"]["a"]
    for key in "completion_s", "latency", "data_tx_frames":
        assert cm["jobs"]["a"][key] == static["jobs"]["a"][key]
    assert cm["elapsed_s"] > static["elapsed_s"] + cm["jobs"]["a"]["cm"]["longest_connect_s"]


def test_loss_duplicates_and_disorder_on_a_link(sim):
    job = sim(LAB, PROFILE, "jobs.a.qps=32", "jobs.a.size=32", "transport.retries=100",
              'hosts.h0.impair={ loss = "20%"; duplicate = "20%"; reorder = "20%"; }',
              'hosts.h1.impair={ loss = "20%"; duplicate = "20%"; }', code=None).json["jobs"]["a"]
    assert job["finished"]
    assert job["cm"]["connections"] == 64
    assert job["cm"]["timeouts"] > 0
    assert job["cm"]["req_tx_frames"] > 64


@pytest.mark.parametrize("clock", ["sim", "run"])
def test_a_dead_peer_fails_the_job_with_the_cause(weir, clock):
    outcome = getattr(weir, clock)(LAB, PROFILE, "defaults.resolve=false", "jobs.a.from=h1",
                                   'hosts.h0.impair={ loss = "100%"; }',
                                   "transport.cm_timeout=1ms", code=None)
    assert outcome.code != 0
    job = outcome.json["jobs"]["a"]
    assert "from h1 to h0 failed: its connection timed out" in job["error"]
    assert job["error"] in outcome.stdout
    assert (job["cm"]["connections"], job["cm"]["timeouts"], job["data_tx_frames"]) == (0, 32, 0)


def test_live(run):
    assert_clean_exchange(run(LAB, PROFILE, options=("--slowdown", "20")).json["jobs"]["a"], 4)


def test_threads_change_nothing(sim):
    one, many = (sim(LAB, PROFILE, "fabric.hosts=70", "jobs.a.from=h1-h69",
                     options=("--threads", threads)).json for threads in (1, 2))
    assert_clean_exchange(one["jobs"]["a"], 138)
    assert (one["jobs"], one["nodes"]) == (many["jobs"], many["nodes"])


def test_a_host_with_an_agent_is_refused(weir):
    outcome = weir("check", ROOT / "config/peer.cfg", ROOT / "traffic-profiles/incast.cfg",
                   *sets("transport.connect=cm", "jobs.incast.from=all"), code=2)
    assert "has an agent, which connects without RDMA CM" in outcome.stderr


@pytest.fixture
def frames(sim, tmp_path):
    """Of four QPs between two hosts, whose PSNs do not tell them apart."""
    sim(LAB, PROFILE, "jobs.a.from=h1", "jobs.a.qps=4", "transport.first_psn=5",
        options=("--capture", "h1=h1.pcap"))
    return [bytes(frame) for frame in rdpcap(str(tmp_path / "h1.pcap"))]


@pytest.fixture
def analyze(weir, tmp_path):
    def on(frames, *editcap, code=0):
        wrpcap(str(tmp_path / "in.pcap"), [Ether(data) for data in frames])
        subprocess.run(["editcap", *editcap, "in.pcap", "cut.pcap"], check=True, cwd=tmp_path)
        return weir("analyze", "cut.pcap", "--json", "-", code=code).json

    return on


def pairs(report):
    return {(flow["src_qpn"], flow["dst_qpn"], flow["paired_by"])
            for flow in report["flows"] if flow["transport"] == "RC"}


def is_mad(data):
    return len(data) == 322


BY_CM = {(qpn, qpn, "cm") for qpn in range(0x100, 0x104)}


def test_analyze_pairs_queue_pairs_by_their_messages(frames, analyze):
    report = analyze(frames)
    assert pairs(report) == BY_CM
    assert all(flow["received"] for flow in report["flows"] if flow["transport"] == "RC")
    assert [(row["client_qpn"], row["state"]) for row in report["connections"]] == [
        (qpn, "disconnected") for qpn in range(0x100, 0x104)]
    assert set(report["connections"][0]) <= manual.names("docs/reference/analyze.md")
    assert pairs(analyze([data for data in frames if len(data) >= 322])) == BY_CM
    assert "cm" not in {how for *_, how in pairs(analyze([d for d in frames if not is_mad(d)]))}


@pytest.mark.parametrize("verb, second_psn", [("write", 5), ("read", 5), ("write", 900)])
def test_analyze_begins_anew_when_a_queue_pair_is_connected_again(sim, analyze, tmp_path, verb,
                                                                  second_psn):
    frames = []
    for psn in 5, second_psn:
        sim(LAB, PROFILE, "jobs.a.from=h1", f"jobs.a.verb={verb}", f"transport.first_psn={psn}",
            options=("--capture", "h1=h1.pcap"))
        frames += [bytes(frame) for frame in rdpcap(str(tmp_path / "h1.pcap"))]
    flows = [flow for flow in analyze(frames)["flows"] if flow["transport"] == "RC"]
    assert [sum(flow[key] for flow in flows)
            for key in ("psn_restarts", "psn_gaps", "retransmitted_frames")] == [2, 0, 0]


def test_analyze_follows_messages_that_are_cut_or_rewritten(frames, analyze):
    assert pairs(analyze(frames, "-s", "122")) == BY_CM
    short = analyze(frames, "-s", "121")
    assert (short["capture"]["cm_req_frames"], short["connections"]) == (4, [])
    assert any("too short to decode" in warning for warning in short["warnings"])
    new_ports = [data[:34] + b"\x01" + data[35:] if len(data) > 60 else data for data in frames]
    assert pairs(analyze(new_ports, code=1)) == BY_CM


def test_analyze_names_the_messages_of_linux(weir, test_data):
    path = test_data / "ecosystem/captures/rdma-cm-perftest.pcap"
    report = weir("analyze", path, "--json", "-", code=0).json
    mads = [frame for frame in dissect(path) if "mad.attributeid" in frame]
    for attribute, name in (KINDS | {0x12: "rej"}).items():
        count = sum(number(frame, "mad.attributeid") == attribute for frame in mads)
        assert report["capture"][f"cm_{name}_frames"] == count > 0
        assert sum(row[f"{name}_frames"] for row in report["connections"]) == count
    assert [row["client_qpn"] for row in report["connections"]] == [
        number(frame, "cm.req.localqpn") for frame in mads if "cm.req" in frame]
    assert [row["server_qpn"] for row in report["connections"] if row["rep_frames"]] == [
        number(frame, "cm.rep.localqpn") for frame in mads if "cm.rep" in frame]
    assert {(src, dst) for src, dst, how in pairs(report) if how == "cm"} == {
        (0x11, 0x11), (0x14, 0x13), (0x13, 0x14), (0x15, 0x14), (0x14, 0x15)}
    assert re.search(r"^198.18.0.2 +0x12 +198.18.0.1 +\d+ +rejected +8 +1 +1$",
                     weir("analyze", path, code=0).stdout, re.MULTILINE)
