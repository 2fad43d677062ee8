# SPDX-License-Identifier: BSD-3-Clause
"""Ultra Ethernet transport: its frames, its recovery, and its congestion controls beside htsim."""

import collections
import importlib.util
import re
import statistics
import struct

import pytest
from pytest import approx
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.layers.sctp import crc32c
from scapy.utils import RawPcapReader

from conftest import BINARY, ROOT
from shipped import STAR

LAB = ROOT / "config/trimming.cfg"
NO_TRIMMING = "classes.data.trim.enabled=false"
# Ethernet, IPv4, UDP, PDS, SES and CRC; FCS, preamble and gap.
GOODPUT_BPS = 100e9 * 4096 / (4096 + 14 + 20 + 8 + 12 + 44 + 4 + 24)
CONTROLS = {"nscc": {"congestion": "nscc"}, "rccc": {"congestion": "rccc"},
            "both": {"congestion": "nscc", "nscc": {"with_rccc": True}}}
ONE = {"pattern": "incast", "from": "h0", "to": "h15", "size": 2_000_000}
INCAST = {"pattern": "incast", "from": "h0-h14", "to": "h15", "size": 500_000}
PERMUTATION = {"pattern": "permutation", "ranks": "all", "size": 2_000_000}
RUD, ROD, ACK_CC, NACK, CONTROL, RUD_CC = 2, 3, 8, 10, 11, 13
RETRANSMITTED, ACK_REQUEST, SYN = 0x10, 0x08, 0x04

Packet = collections.namedtuple(
    "Packet", "entropy type next flags offset psn source destination rest is_whole")


def profile(job, transport=None, **events):
    return {"jobs": {"j": {"class": "data"} | job}, "events": events, "expect": [],
            "transport": {"protocol": "uet"} | (transport or {})}


@pytest.fixture
def play(sim):
    """Returns the job's result, in which every byte has been delivered once."""
    def run(job, transport=None, *overrides, options=(), **events):
        result = sim(LAB, profile(job, transport, **events), *overrides, options=options).json
        job = result["jobs"]["j"]
        assert job["finished"] and job["delivered_bytes"] == job["offered_bytes"]
        return job | {"totals": result["totals"]}

    return run


def read_packets(path):
    """Checks each whole packet's CRC with scapy's CRC-32C, which swaps its bytes."""
    packets = []
    for data, _ in RawPcapReader(str(path)):
        frame = Ether(data)
        if UDP not in frame or frame[UDP].dport != 4793:
            continue
        ip = bytes(frame[IP])[:frame[IP].len] if IP in frame else bytes(frame[IPv6])
        covered, udp = (ip[12:], ip[20:]) if IP in frame else (ip[8:], ip[40:])
        is_whole = frame[UDP].len == len(udp)
        assert not is_whole or struct.pack("<I", crc32c(covered[:-4])) == covered[-4:]
        prologue, *fields = struct.unpack(">HhIHH", udp[8:20])
        packets.append(Packet(frame[UDP].sport, prologue >> 11, prologue >> 7 & 15, prologue & 127,
                              *fields, udp[20:-4] if is_whole else udp[20:], is_whole))
    return packets


@pytest.fixture
def capture(play, tmp_path):
    def run(port, *args):
        job = play(*args, options=("--capture", f"{port}=uet.pcap"))
        return job, read_packets(tmp_path / "uet.pcap")

    return run


@pytest.mark.parametrize("overrides", [(), ("defaults.ip_version=6", "defaults.vlan=7",
                                            "defaults.mtu=9000")])
@pytest.mark.parametrize("verb, opcode", [("write", 1), ("send", 5)])
def test_requests_describe_their_messages(capture, verb, opcode, overrides):
    job = ONE | {"size": 20_000, "message": 10_000, "verb": verb}
    _, packets = capture("h0.p0", job, {"first_psn": 100}, *overrides)
    requests = [packet for packet in packets if packet.type == RUD]
    assert [(request.psn, request.next) for request in requests] == [
        (100 + i, 3) for i in range(6)]
    for i, request in enumerate(requests):
        ses, payload = request.rest[:44], request.rest[44:]
        assert len(payload) == (4096, 4096, 1808)[i % 3]
        assert struct.unpack(">BBH", ses[:4]) == (opcode, (0x09, 0x08, 0x0a)[i % 3], 1 + i // 3)
        assert struct.unpack(">HII", ses[34:]) == (
            len(payload) if i % 3 else 0, 4096 * (i % 3), 10_000)
    last = packets[-1]
    assert (last.type, last.next, last.psn) == (ACK_CC, 4, 105)
    assert struct.unpack(">BBH4xI", last.rest[20:]) == (0, 1, 2, 10_000)


def test_the_first_packets_open_the_pdc_and_an_ack_ends_that(capture):
    _, packets = capture("h0.p0", ONE | {"size": 400_000}, {"first_psn": 7})
    first_ack = next(i for i, packet in enumerate(packets) if packet.type == ACK_CC)
    assert first_ack > 30
    assert [(p.flags & SYN, p.destination) for p in packets[:first_ack]] == [
        (SYN, i) for i in range(first_ack)]
    later = [packet for packet in packets[first_ack + 2:] if packet.type == RUD]
    assert {(p.flags & SYN, p.destination) for p in later} == {(0, packets[first_ack].source)}


def test_acks_return_the_entropy_and_show_only_what_has_arrived(capture):
    _, packets = capture("h15.p0", ONE | {"size": 600_000}, {"first_psn": 1},
                         "hosts.h15.impair.reorder=20%", "hosts.h15.impair.reorder_delay=3us")
    entropies, selective = {}, 0
    for packet in packets:
        if packet.type == RUD:
            entropies[packet.psn] = packet.entropy
            continue
        offset, bitmap = struct.unpack(">hQ", packet.rest[2:12])
        shown = {packet.psn + offset + i for i in range(64) if bitmap >> i & 1}
        assert shown | set(range(1, packet.psn + 1)) <= entropies.keys()
        assert packet.entropy == entropies[packet.psn + packet.offset]
        selective += bool(shown)
    assert selective > 10 and len(set(entropies.values())) == 128


@pytest.mark.parametrize("last_hop_dscp, code", [(40, 1), (41, 2)])
def test_each_trimmed_request_gets_a_nack_and_is_sent_again(capture, last_hop_dscp, code):
    job, packets = capture("h15.p0", INCAST | {"from": "h12-h14", "size": 300_000}, None,
                           "classes.trimmed.dscp=[40,41]", "classes.data.limit=20KB",
                           "classes.data.ecn.kmin=5KB", "classes.data.ecn.kmax=15KB",
                           f"classes.data.trim.last_hop_dscp={last_hop_dscp}")
    trimmed = [packet.psn for packet in packets if not packet.is_whole]
    nacks = [packet for packet in packets if packet.type == NACK]
    assert trimmed and sorted(nack.psn for nack in nacks) == sorted(trimmed)
    assert code in {nack.offset >> 8 for nack in nacks} <= {1, code}
    assert job["retransmitted_frames"] == job["trimmed_rx_frames"] == len(trimmed)
    assert (job["lost_frames"], job["totals"]["drops"], job["duplicate_frames"]) == (0, 0, 0)
    again = [p for p in packets if p.type == RUD and p.flags & RETRANSMITTED]
    assert len(again) == len(trimmed) and all(p.flags & ACK_REQUEST for p in again)


def test_ordered_delivery_keeps_to_one_path_and_goes_back(capture):
    job, packets = capture("h15.p0", ONE, {"delivery": "ordered"}, "hosts.h15.impair.loss=1%")
    assert len({packet.entropy for packet in packets if packet.type == ROD}) == 1
    assert 0x0d in {packet.offset >> 8 for packet in packets if packet.type == NACK}
    assert job["retransmitted_frames"] > 5 * job["lost_frames"] > 0 == job["timeouts"]


@pytest.mark.parametrize("control", CONTROLS)
def test_one_flow_runs_at_line_rate(play, control):
    job = play(ONE, CONTROLS[control])
    assert job["completion_s"] == approx(8 * 2e6 / GOODPUT_BPS + 14e-6, rel=0.015)
    assert job["ceiling_bps"] == approx(GOODPUT_BPS, rel=0.002)


@pytest.mark.parametrize("trims", [True, False])
@pytest.mark.parametrize("control", CONTROLS)
def test_an_incast_fills_its_link_without_a_timeout(play, control, trims):
    job = play(INCAST, CONTROLS[control], *() if trims else (NO_TRIMMING,))
    assert job["goodput_bps"] > (0.88 if trims else 0.8) * GOODPUT_BPS
    assert job["timeouts"] == job["duplicate_frames"] == 0
    assert job["retransmitted_frames"] > 0 and (job["lost_frames"] == 0) == trims


def test_credits_follow_the_members_of_a_lag_that_are_up(play):
    job = play({"pattern": "incast", "from": "h1", "to": "h0", "size": 4_000_000, "qps": 4},
               CONTROLS["rccc"], "fabric.host_links=2", "defaults.failover=1us",
               cut={"kind": "link-down", "link": "h0.p0", "at": "0us"})
    # Only the senders' first credit, which nobody granted, may overflow the queue.
    assert job["totals"]["trimmed_frames"] < 50


@pytest.mark.parametrize("mtu, is_lost", [(4230, True), (4250, False)])
def test_check_warns_of_an_underlay_that_has_room_only_for_roce(weir, mtu, is_lost):
    outcome = weir("check", "vxlan", ROOT / "traffic-profiles/tenants/allreduce.cfg", "--set",
                   "transport.protocol=uet", "--set", f"switches.spine0.mtu={mtu}", code=0)
    assert ("its longest UET packets are lost" in outcome.stdout) == is_lost


def test_credits_share_a_link_evenly(play):
    times = play(INCAST | {"size": 2_000_000}, CONTROLS["rccc"])["message_time"]
    assert times["min_s"] > 0.95 * times["max_s"]


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("impairment", ["loss=3%", "corrupt=3%", "duplicate=5%"])
def test_faults_in_both_directions_are_mended_without_a_timeout(play, control, impairment):
    job = play(ONE | {"size": 1_000_000, "message": 30_000}, CONTROLS[control],
               f"hosts.h15.impair.{impairment}", f"hosts.h0.impair.{impairment}")
    assert job["timeouts"] == 0 and job["completion_s"] < 2e-3
    assert job["retransmitted_frames"] < 30
    assert job["retransmitted_frames"] + job["duplicate_frames"] > 0


def test_a_deep_queue_is_not_taken_for_loss(sim):
    job = {"pattern": "incast", "from": "h1-h15", "to": "h0", "size": 1_000_000, "class": "data"}
    job = sim(LAB, profile(job, {"congestion": "none"}), NO_TRIMMING, "classes.data.limit=25MB"
              ).json["jobs"]["j"]
    assert job["latency"]["max_s"] > 1e-3 and job["retransmitted_frames"] == 0


@pytest.mark.parametrize("entropy", ["oblivious", "bitmap", "reps"])
def test_spraying_goes_round_a_dead_link_that_no_router_notices(play, entropy):
    job = play(ONE | {"size": 20_000_000}, {"entropy": entropy},
               cut={"kind": "link-silent", "link": "spine0.p2", "at": "50us"})
    assert job["timeouts"] == 0
    share_lost = job["lost_frames"] / job["tx_frames"]
    assert share_lost > 0.15 if entropy == "oblivious" else 0 < share_lost < 0.15


@pytest.mark.parametrize("control", CONTROLS)
def test_a_target_that_is_gone_fails_the_job_after_its_retries(sim, control):
    cut = {"kind": "link-silent", "link": "h15.p0", "at": "50us"}
    result = sim(LAB, profile(ONE, CONTROLS[control] | {"timeout": "1ms", "retries": 2}, cut=cut),
                 code=1).json
    assert result["jobs"]["j"]["timeouts"] == 3
    assert result["jobs"]["j"]["error"] == (
        "a PDC from h0 to h15 failed: it timed out and used up its retries")


def exact(name, port, keys):
    return f'exact.{name}={{port="{port}"; {keys}}}'


@pytest.mark.parametrize("first_psn", [0, 2**24 - 3])
def test_an_exact_rule_drops_the_request_that_it_names(capture, first_psn):
    job, packets = capture("h15", ONE, {"first_psn": first_psn},
                           exact("fifth", "h0", 'frame=5; transmission="1-2"; action="drop"'))
    assert job["totals"]["drops"] == 2 and job["retransmitted_frames"] == 2
    assert [packet.psn for packet in packets
            if packet.type == RUD and packet.flags & RETRANSMITTED] == [first_psn + 4]


def test_exact_rules_name_acks_and_nacks(sim):
    result = sim(LAB, profile(INCAST),
                 exact("acks", "h0", 'kind="ack"; frame="2-4"; action="drop"'),
                 exact("nack", "h0", 'kind="nak"; frame=1; action="drop"')).json
    job = result["jobs"]["j"]
    assert result["exact"]["fired_frames"] == {"acks": 3, "nack": 1} and job["finished"]
    assert result["totals"]["drops"] == 4 and job["timeouts"] == 0


@pytest.mark.parametrize("default, other, heading, has_cnps", [
    ("uet", {}, "CRC", False),
    ("rc", {}, "ICRC", True),
    ("rc", {"transport": {"protocol": "UET"}}, "CRC", True),
    ("uet", {"transport": {"protocol": "rc"}}, "CRC", True),
    ("uet", {"pattern": "stream", "frames": 10}, "CRC", True),
])
def test_reports_speak_of_cnps_and_icrcs_only_for_roce(sim, tmp_path, default, other, heading,
                                                       has_cnps):
    jobs = {"j": ONE | {"size": 10_000},
            "k": {"from": "h1", "to": "h2"}
            | ({} if "pattern" in other else {"pattern": "incast", "size": 10_000}) | other}
    page = tmp_path / "report.html"
    outcome = sim(LAB, {"jobs": jobs, "transport": {"protocol": default}}, options=("--html", page))
    assert re.search(r"^(I?CRC) +checked", outcome.stdout, re.MULTILINE)[1] == heading
    assert ("CNPs" in outcome.stdout) == (b"CNPs" in page.read_bytes()) == has_cnps
    assert outcome.json["totals"]["cnp_tx_frames"] == 0
    assert outcome.json["jobs"]["j"]["cnp_rx_frames"] == 0


def test_a_wrong_crc_counts_among_the_icrc_errors(play):
    job = play(ONE, {}, exact("three", "h15", 'frame="7-9"; action="corrupt"'))
    assert job["totals"]["drops"] == job["totals"]["icrc_errors"] == 3


@pytest.mark.parametrize("job", [
    {"pattern": "allreduce", "ranks": "all", "size": "1MB"},
    {"pattern": "all-to-all", "ranks": "all", "size": "500KB", "qps": 2},
    {"pattern": "rpc", "from": "h0-h3", "to": "h15", "request": 100, "response": 9000, "calls": 9},
    {"pattern": "incast", "from": "h0", "to": "h1", "size": 70, "message": 7, "immediate": True},
], ids=lambda job: job["pattern"])
@pytest.mark.parametrize("control", CONTROLS)
def test_patterns_run_over_it(play, job, control):
    assert play(job, CONTROLS[control])["timeouts"] == 0


def test_it_loses_nothing_over_pfc(sim):
    job = {"pattern": "incast", "from": "h1-h3", "to": "h0", "size": "4MB"}
    result = sim(STAR, {"jobs": {"j": job}, "transport": {"protocol": "uet"}}).json
    assert result["totals"]["drops"] == result["jobs"]["j"]["retransmitted_frames"] == 0


def test_threads_do_not_change_the_result(play):
    job = PERMUTATION | {"size": 200_000}
    one, two = (play(job, CONTROLS["both"], "fabric.k=6", options=("--threads", threads))
                for threads in ("1", "2"))
    assert one == two


@pytest.mark.parametrize("control", CONTROLS)
def test_a_live_run_gives_the_times_of_virtual_time(run, play, control):
    live = run(LAB, profile(INCAST, CONTROLS[control]), options=("--slowdown", "1000"), code=0)
    assert live.json["jobs"]["j"]["completion_s"] == approx(
        play(INCAST, CONTROLS[control])["completion_s"], rel=0.02)


@pytest.mark.parametrize("job, transport, cause", [
    ({"verb": "read"}, {}, "has no READ"),
    ({}, {"connect": "cm"}, "has no RDMA CM"),
    ({}, {"failover": True}, "only RC fails over"),
    ({}, {"congestion": "dcqcn"}, "dcqcn is for RC"),
    ({}, {"protocol": "rc", "congestion": "nscc"}, "nscc is for Ultra Ethernet"),
    ({}, {"reorder_window": 32768}, "16384 at most"),
    ({}, {"ack_class": "contrl"}, "control"),
])
def test_what_cannot_work_is_refused(sim, job, transport, cause):
    assert cause in sim(LAB, profile(ONE | job, transport), code=2).stderr


def load_script(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / f"scripts/{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def htsim(test_data, monkeypatch):
    monkeypatch.setenv("WEIR_BINARY", str(BINARY))
    return load_script("htsim-scenarios"), test_data / "workloads/htsim"


@pytest.mark.parametrize("title", [
    "Single", "Bidirectional", "Small 16 node incast", "3 to 1", "outcast", "Small permutation ("])
def test_completion_times_are_those_of_htsim(htsim, title):
    script, folder = htsim
    scenarios = [each for each in script.read_scenarios(folder) if each.title.startswith(title)]
    assert len(scenarios) == 3
    for scenario in scenarios:
        assert script.run(scenario, folder)[1] == approx(scenario.expected_us(), rel=0.07)


def test_the_first_flow_of_an_incast_ends_when_it_does_in_htsim(htsim):
    """With NSCC it is a matter of luck: nine seeds of htsim gave 1,228 to 1,866 us."""
    script, folder = htsim
    for scenario in script.read_scenarios(folder):
        if scenario.title == "Small 16 node incast":
            first_us = statistics.median(script.run(scenario, folder, seed=i)[0] for i in range(5))
            assert (1228 < first_us < 1866 if scenario.control == "nscc"
                    else first_us == approx(scenario.first_us, rel=0.05))


def test_the_comparison_of_transports_runs_and_spraying_wins_its_permutation(monkeypatch):
    monkeypatch.setenv("WEIR_BINARY", str(BINARY))
    script = load_script("compare-transports")
    times = {name: script.simulate("permutation", [*overrides, "jobs.work.size=1MB"], 1)
             ["completion_s"] for name, overrides in script.TRANSPORTS.items()}
    sprayed = {name for name in times if "UET" in name or "spraying" in name}
    assert 1.5 * max(times[name] for name in sprayed) < min(
        times[name] for name in times.keys() - sprayed)
