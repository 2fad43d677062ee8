# SPDX-License-Identifier: BSD-3-Clause
"""Stock perftest on Linux's Soft-RoCE, in two guests with weir as the wire between them.

The captures are QEMU's, taken at each guest's NIC, and tshark reads them.
"""

import collections
import itertools
import re
import subprocess

import pytest
from conftest import PATIENCE_S, ROOT
from guests import IPV4_GID, Nic, guests  # noqa: F401
from live_support import sets

pytestmark = pytest.mark.rig

CLIENT_IP, SERVER_IP = "10.0.0.1", "10.0.0.2"
TOOLS = ("ib_write_bw", "ib_send_bw", "ib_read_bw")
WIRE = sets('switches.s0.buffer={size="4MiB"; alpha=1}', "classes.roce.headroom=512KB")
PMTU = 1024
# 4.096 us x 2^17. An emulated guest on a busy machine stalls for longer than the usual 67 ms.
TIMEOUT_CODE, TIMEOUT_S = 17, 0.537
ROCE_TCLASS = 26 << 2 | 2
ACK, CNP, CE = 0x11, 0x81, 3
SEQUENCE_NAK = 0x60
PSNS = 1 << 24

Frame = collections.namedtuple("Frame", "time ecn opcode qpn psn syndrome")


class Pair:
    def __init__(self, guests):  # noqa: F811
        self.prefix = guests.namespace.prefix
        self._ports = itertools.count(18515)
        self.client = guests.boot(Nic("weir-west", f"{CLIENT_IP}/24", capture=True))
        self.server = guests.boot(Nic("weir-east", f"{SERVER_IP}/24", capture=True))
        for guest in self.client, self.server:
            guest.soft_roce()

    def start(self, tool, options):
        """Returns the client's job and the server's."""
        port = next(self._ports)
        line = f"exec {tool} -F -x {IPV4_GID} -p {port} --tclass={ROCE_TCLASS} {options}"
        server = self.server.start(line)
        self.server.wait_for_listener(port)
        return self.client.start(f"{line} {SERVER_IP}"), server

    def run(self, tool, size, count, options=""):
        """Returns the client's first PSN and the server's QP."""
        client, server = self.start(tool, f"-s {size} -n {count} {options}")
        report = client.wait().stdout
        server.wait()
        assert re.search(rf"^ *{size} +{count} +[\d.]+ +[\d.]+", report, re.MULTILINE), report
        return (int(re.search(r"local address.* PSN (\w+)", report)[1], 16),
                int(re.search(r"remote address.* QPN (\w+)", report)[1], 16))


@pytest.fixture(scope="module")
def pair(guests):  # noqa: F811
    return Pair(guests)


def dissect(guest):
    fields = ["frame.time_epoch", "ip.dsfield.ecn", "infiniband.bth.opcode",
              "infiniband.bth.destqp", "infiniband.bth.psn", "infiniband.aeth.syndrome"]
    # The file is still being written, so it may end within a frame.
    text = subprocess.run(["tshark", "-n", "-r", guest.capture(), "-Y", "infiniband.bth", "-T",
                           "fields", *(f"-e{field}" for field in fields)],
                          capture_output=True, text=True, timeout=PATIENCE_S).stdout
    rows = (line.split("\t") for line in text.splitlines())
    return [Frame(float(row[0]), *(int(cell, 0) if cell else None for cell in row[1:]))
            for row in rows]


def start_switch(weir, pair, *overrides):
    switch = weir.start("switch", ROOT / "config/wire.cfg", "--json", "-", "--duration", "600s",
                        *WIRE, *sets(*overrides), prefix=pair.prefix)
    switch.wait_for("^forwarding")
    return switch


def test_perftest_runs_through_the_switch(weir, pair):
    switch = start_switch(weir, pair)
    for tool in TOOLS:
        pair.run(tool, 64 * PMTU, 10, f"-u {TIMEOUT_CODE}")
    result = switch.stop(code=0).json
    west, east = (result["nodes"]["s0"]["ports"][name] for name in ("west", "east"))
    assert result["totals"]["drops"] == 0
    assert east["priorities"]["3"]["tx_frames"] >= 2 * 640
    assert west["priorities"]["3"]["tx_frames"] >= 640


def test_perftest_survives_one_percent_loss(weir, pair, record_property):
    for tool in TOOLS:
        switch = start_switch(weir, pair, "switches.s0.impair.loss=0.01")
        pair.run(tool, 16 * PMTU, 40, "-t 2 -u 16")
        ports = switch.stop(code=0).json["nodes"]["s0"]["ports"]
        carrier = ports["east" if tool == "ib_read_bw" else "west"]
        lost = carrier["drop_reasons"]["impair_loss"]
        record_property(tool, f"{lost} of {carrier['rx_frames']} frames lost")
        assert 0 < lost < 0.03 * carrier["rx_frames"]
        assert carrier["rx_frames"] >= 640 + lost


def test_exact_rules_find_their_frames_in_stock_perftest(weir, pair):
    switch = start_switch(weir, pair, """exact={
        twice = { port = "s0.west"; frame = 5; transmission = "1-2"; action = "drop"; };
        nak   = { port = "s0.west"; kind = "nak"; frame = 1; action = "delay"; delay = "20ms"; };
        idle  = { port = "s0.west"; qp = 2; frame = 1; action = "drop"; }; }""".replace("\n", ""))
    first_psn, qpn = pair.run("ib_write_bw", 8 * PMTU, 5, f"-u {TIMEOUT_CODE}")
    result = switch.stop(code=0).json
    assert result["exact"] == {"fired_frames": {"twice": 2, "nak": 1, "idle": 0},
                               "never_fired": ["idle"]}
    fifth = (first_psn + 4) % PSNS
    assert [(entry["qpn"], entry["psn"], entry["transmission"])
            for entry in result["log"]["entries"] if entry.get("detail") == "twice"
            ] == [(qpn, fifth, 1), (qpn, fifth, 2)]
    sent, arrived = (len(copies(dissect(guest), {"qpn": qpn, "psn": fifth}))
                     for guest in (pair.client, pair.server))
    assert sent - arrived == 2 and arrived >= 1


def copies(frames, target):
    return [frame for frame in frames if frame.opcode != ACK
            and (frame.qpn, frame.psn) == (target["qpn"], target["psn"])]


def answers(frames, target, nak):
    return [frame for frame in frames if frame.opcode == ACK and frame.psn == target["psn"]
            and (frame.syndrome == SEQUENCE_NAK) == nak]


def test_the_nic_tests_agree_with_the_captures(weir, pair, record_property):
    qualify = weir.start(
        "qualify", ROOT / "config/nic-tests.cfg", "--json", "-", prefix=pair.prefix,
        *sets("defaults.speed=20M", "defaults.mtu=1500", 'switches.s0.buffer={size="4MiB"}',
              f"nics_under_test.timeout={TIMEOUT_S}s", "nics_under_test.congestion=none",
              f"nics_under_test.patience={PATIENCE_S}s"))
    qualify.wait_for("^forwarding")
    jobs = pair.start("ib_write_bw", f"-s {8 * PMTU} -t 2 -n 1000000 -u {TIMEOUT_CODE}")
    tests = qualify.wait(code=0, timeout=5 * PATIENCE_S).json["tests"]
    for job in jobs:
        job.stop()
    sent, arrived = dissect(pair.client), dissect(pair.server)
    for name, test in tests.items():
        record_property(name, test["measured"])
        assert test["verdict"] == ("skip" if name == "nic-cnp" else "pass")
        assert (test["target"]["port"], test["target"]["src_ip"]) == ("west", CLIENT_IP)

    # How many copies of the target were lost, and how many NAKs were sent and arrived.
    for name, expected in {"nic-middle-loss": (1, 1, 1), "nic-bad-icrc": (0, 1, 1),
                           "nic-last-loss": (1, 0, 0), "nic-ack-loss": (0, 0, 0),
                           "nic-nak-loss": (1, 1, 0), "nic-timeout": (3, 0, 0)}.items():
        target = tests[name]["target"]
        assert (len(copies(sent, target)) - len(copies(arrived, target)),
                len(answers(arrived, target, nak=True)),
                len(answers(sent, target, nak=True))) == expected, name
        assert len(copies(sent, target)) >= 2, name
    target = tests["nic-ack-loss"]["target"]
    assert len(answers(arrived, target, nak=False)) > len(answers(sent, target, nak=False))

    for name in "nic-middle-loss", "nic-bad-icrc":
        target, measured = tests[name]["target"], tests[name]["measured"]
        first, second = (sent.index(frame) for frame in copies(sent, target)[:2])
        before, after = ([frame.psn for frame in part if frame.opcode != ACK]
                         for part in (sent[first:second], sent[second:]))
        assert measured["go_back_n"] is True
        assert after[:len(before)] == before and measured["retransmitted_frames"] == len(before) > 1

    timeout = tests["nic-timeout"]
    times = [frame.time for frame in copies(sent, timeout["target"])]
    for key, start, end in zip(("timeout_s", "second_timeout_s", "third_timeout_s"),
                               times, times[1:]):
        # From one copy to the next also takes in sending the frames before it.
        assert timeout["measured"][key] == pytest.approx(
            end - start, abs=0.25 * TIMEOUT_S + timeout["error_bounds"][key])

    cnp = tests["nic-cnp"]
    assert sum(frame.ecn == CE for frame in arrived) >= cnp["measured"]["ecn_marked_frames"] > 0
    assert not any(frame.opcode == CNP for frame in arrived)
    assert cnp["measured"]["cnp_interval_s"] is None and "no CNP" in cnp["reasons"][0]
