# SPDX-License-Identifier: BSD-3-Clause
"""Exact events, held against what scapy reads in captures on the two sides of the wire."""

import pytest
from live_support import sets
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

LAB = """format = 1;
switches = { s0 = { mode = "wire"; ports = { west = { link = "h0"; }; east = { link = "h1"; }; };
                    buffer = { size = "4MiB"; }; }; };
hosts = { h0 = {}; h1 = {}; };
defaults = { speed = "1G"; verify_icrc = "all"; };
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
"""
# The PSN wraps within the first message.
FIRST_PSN = (1 << 24) - 3
PROFILE = f"""format = 1;
transport = {{ pmtu = 256; first_psn = {FIRST_PSN}; timeout = "1ms"; }};
jobs = {{ a = {{ pattern = "incast"; from = "h0"; to = "h1"; size = 4096; message = 2048; }}; }};
"""
READ_REQUEST, ACK, CE = 0x0c, 0x11, 3
SEQUENCE_NAK = 0x60
# At the first, data comes in and answers go out. At the others it is the other way round.
PORTS = pytest.mark.parametrize("port", ["s0.west", "s0.east", "h0"])


def rule(name, **keys):
    text = " ".join(f'{key} = "{value}";' for key, value in ({"port": "s0.west"} | keys).items())
    return f"exact.{name}={{ {text} }}"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "lab.cfg").write_text(LAB)
    (tmp_path / "profile.cfg").write_text(PROFILE)
    return "lab.cfg", "profile.cfg"


class Run:
    def __init__(self, result, folder):
        self.result = result
        self.at = {host: [frame for frame in rdpcap(str(folder / f"{host}.pcap")) if BTH in frame]
                   for host in ("h0", "h1")}

    def data(self, host):
        return [frame for frame in self.at[host] if frame[BTH].opcode not in (ACK, READ_REQUEST)]

    def answers(self, host, nak):
        return [frame for frame in self.at[host] if frame[BTH].opcode == ACK
                and (bytes(frame[BTH].payload)[0] == SEQUENCE_NAK) == nak]

    def fired(self, name):
        entries = [(entry["frame"], entry["transmission"])
                   for entry in self.result["log"]["entries"]
                   if entry["kind"] == "exact" and entry["detail"] == name]
        assert len(entries) == self.result["exact"]["fired_frames"][name]
        return entries


@pytest.fixture
def captured(sim, tmp_path):
    """Runs the job to its end, with a capture at each host."""
    def simulate(*overrides):
        result = sim(LAB, PROFILE, *overrides, code=None,
                     options=("--capture", "h0=h0.pcap", "--capture", "h1=h1.pcap")).json
        assert result["jobs"]["a"]["delivered_bytes"] == 4096
        return Run(result, tmp_path)

    return simulate


def numbers(frames):
    return [(frame[BTH].psn - FIRST_PSN) % (1 << 24) + 1 for frame in frames]


@PORTS
def test_a_frame_is_dropped_on_the_transmissions_that_are_named(captured, port):
    run = captured(rule("twice", port=port, frame=5, transmission="1-2", action="drop"))
    assert run.fired("twice") == [(5, 1), (5, 2)]
    assert numbers(run.data("h1"))[:6] == [1, 2, 3, 4, 6, 7]
    assert numbers(run.data("h1")).count(5) == 1
    assert numbers(run.answers("h0", nak=True)) == [5]
    node, _, name = port.partition(".")
    assert run.result["nodes"][node]["ports"][name or "p0"]["drop_reasons"]["exact"] == 2


def test_a_later_transmission_alone(captured):
    run = captured(rule("gap", frame=3, action="drop"),
                   rule("again", frame=4, transmission=2, action="mark"))
    assert [frame[IP].tos & 3 == CE for frame in run.data("h1") if numbers([frame]) == [4]
            ] == [False, True]


@PORTS
def test_marks_and_corruption_touch_only_their_frames(captured, port):
    run = captured(rule("marks", port=port, frame="2-4", action="mark"),
                   rule("flip", port=port, frame=16, action="corrupt"))
    arrived = run.data("h1")

    def is_damaged(frame):
        mended = frame.copy()
        del mended[BTH].icrc
        return Ether(bytes(mended))[BTH].icrc != frame[BTH].icrc

    assert numbers(frame for frame in arrived if frame[IP].tos & 3 == CE) == [2, 3, 4]
    assert numbers(filter(is_damaged, arrived)) == [16]
    assert run.result["totals"]["icrc_errors"] == 1


@PORTS
def test_delayed_frames_come_when_they_are_due(captured, port):
    plain = captured().data("h1")
    run = captured(rule("long", port=port, frame=15, action="delay", delay="300us"),
                   rule("short", port=port, frame=16, action="delay", delay="10us"))
    for number, delay_s in (15, 300e-6), (16, 10e-6):
        times = [float(frame.time) for frame in run.data("h1") if numbers([frame]) == [number]]
        assert float(plain[number - 1].time) + delay_s in [
            pytest.approx(time, abs=200e-9) for time in times]
    assert numbers(run.data("h1"))[13:15] == [14, 16]


@PORTS
def test_acks_and_naks_are_counted_as_they_come(captured, port):
    run = captured(rule("gap", port=port, frame=2, action="drop"),
                   rule("nak", port=port, kind="nak", frame=1, action="drop"),
                   rule("ack", port=port, kind="ack", frame=3, transmission="1-2", action="drop"))
    assert run.fired("nak") == [(1, 1)] and run.fired("ack") == [(3, 1), (3, 2)]
    assert numbers(run.answers("h1", nak=True)) == [2]
    if port != "h0":
        assert run.answers("h0", nak=True) == []
        assert numbers(run.answers("h1", nak=False))[:5] == [1, 8, 16, 16, 16]
        assert numbers(run.answers("h0", nak=False))[:3] == [1, 8, 16]
        assert len(run.answers("h1", nak=False)) - len(run.answers("h0", nak=False)) == 2


def test_a_read_is_numbered_by_its_psns(captured):
    run = captured("jobs.a.verb=read", rule("second", kind="request", frame=9, action="drop"),
                   rule("response", frame=3, action="drop"),
                   rule("no_such", kind="request", frame=2, action="drop"))
    assert run.fired("second") == [(9, 1)] and run.fired("response") == [(3, 1)]
    assert numbers(run.data("h1"))[:4] == [1, 2, 4, 5]
    assert run.result["exact"]["never_fired"] == ["no_such"]


@pytest.mark.parametrize("first_psn", [FIRST_PSN, "random"])
def test_qps_go_by_their_order_of_appearance(captured, first_psn):
    run = captured("jobs.a.qps=4", f"transport.first_psn={first_psn}",
                   rule("data", qp=3, frame=2, action="mark"),
                   rule("ack", qp=2, kind="ack", frame=1, action="mark"))
    sent = run.data("h0")
    order = list(dict.fromkeys(frame[BTH].dqpn for frame in sent))
    marked, = [frame[BTH] for frame in run.data("h1") if frame[IP].tos & 3 == CE]
    third = [frame[BTH] for frame in sent if frame[BTH].dqpn == order[2]]
    assert (marked.dqpn, marked.psn) == (order[2], third[1].psn)
    ack, = [frame for frame in run.answers("h0", nak=False) if frame[IP].tos & 3 == CE]
    last = [frame for frame in sent if frame[BTH].dqpn == order[1]][-1]
    assert (ack.sport, ack[BTH].psn) == (last.sport, last[BTH].psn)


def test_the_summary_names_rules_that_never_fired(weir, files):
    outcome = weir("sim", *files, *sets(
        rule("far", frame=17, action="drop"), rule("near", frame=16, action="mark"),
        rule("other", qp=2, frame=1, action="drop"), "expect=[exact.fired_frames.near == 1]"),
        code=0)
    assert "never fired: far, other\n" in outcome.stdout


def test_rules_fire_live(weir, files):
    result = weir("run", *files, "--json", "-", *sets(
        "transport.timeout=200ms", "transport.retries=1000", rule("gap", frame=5, action="drop"),
        rule("flip", port="s0.east", frame=9, transmission=2, action="corrupt"),
        rule("late", frame=16, transmission=3, action="delay", delay="1ms"),
        rule("ack", kind="ack", frame=1, action="delay", delay="1ms"))).json
    assert result["jobs"]["a"]["delivered_bytes"] == 4096
    assert result["exact"]["fired_frames"]["gap"] == result["exact"]["fired_frames"]["ack"] == 1
    assert result["totals"]["icrc_errors"] == result["exact"]["fired_frames"]["flip"]


@pytest.mark.parametrize("keys, message", [
    ({"frame": 0}, "a number from 1"),
    ({"frame": "8-5"}, 'a range such as "5-8"'),
    ({"frame": "1-70000"}, "a range of at most 65536"),
    ({"transmission": 256}, "from 1 to 255"),
    ({"port": "s0.north"}, "north"),
    ({"action": "delay"}, "it needs a delay"),
    ({"delay": "1ms"}, 'only for action = "delay"'),
    ({"kind": "cnp"}, '"nak"'),
    ({"psn": 4}, "psn"),
])
def test_a_bad_rule_is_refused(weir, files, keys, message):
    bad = rule("bad", **({"frame": 1, "action": "drop"} | keys))
    assert message in weir("check", files[0], "--set", bad, code=2).stderr
