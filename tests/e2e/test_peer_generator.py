# SPDX-License-Identifier: BSD-3-Clause
"""A generator whose hosts are all peers, with scripted agents in place of NICs."""

import json
import socket
import struct

import pytest
from conftest import PASS_UNLESS_LATE, ROOT
from live_support import sets, wait_until
from peer_support import TOKEN, ScriptedAgent, Type, text, write_token

INCAST = 'j = { pattern = "incast"; from = "h0"; to = "h1"; size = 10000; message = 3000; };'


class Lab:
    """Its agents are h0 and on."""

    def __init__(self, weir, folder):
        self._weir, self._folder = weir, folder
        self.agents = []
        write_token(folder / "token")

    def add(self, **script):
        self.agents.append(ScriptedAgent(**script))
        return self.agents[-1]

    def start(self, jobs=INCAST, *overrides, command="gen", options=()):
        while len(self.agents) < 2:
            self.add()
        hosts = "".join(f'h{n} = {{ peer = {{ address = "127.0.0.1:{agent.port}";'
                        'token_file = "token"; timeout = "100s"; }; };'
                        for n, agent in enumerate(self.agents))
        (self._folder / "lab.cfg").write_text(
            f'format = 1; fabric = {{ topology = "star"; hosts = {len(self.agents)}; }};'
            f"hosts = {{ {hosts} }};"
            "classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };")
        (self._folder / "profile.cfg").write_text(f"format = 1; jobs = {{ {jobs} }};")
        return self._weir.start(command, "lab.cfg", "profile.cfg", "--json", "result.json",
                                *sets(*overrides), *options)


@pytest.fixture
def lab(weir, tmp_path):
    made = Lab(weir, tmp_path)
    yield made
    weir.close()
    for agent in made.agents:
        agent.close()


def test_what_crosses_the_protocol(lab, tmp_path):
    done = lab.start(INCAST, "transport.first_psn=77", "transport.pmtu=2048",
                     "transport.retries=100", 'expect=["peers.h1.counters.np_cnp_sent == 42"]',
                     options=("--slowdown", 2, "--html", "page")).wait(0)
    sender, receiver = lab.agents
    assert [struct.unpack(">III", body) for body in sender.bodies(Type.POST)] == [
        (0, 3, 3000), (0, 1, 1000)]
    assert struct.unpack(">IIQIIIB16sIIIBBBBB", *sender.bodies(Type.CONNECT)) == (
        0, receiver.port, 1 << 40, receiver.port, 8, 0, 4,
        socket.inet_aton("198.18.0.2").ljust(16, b"\0"), 77, 77, 2048, 26 << 2 | 2, 3, 15, 7, 16)
    assert done.json["peers"]["h1"] == {
        "device": "mock_0", "port": 1, "gid_index": 3, "firmware": "1", "qps": 1,
        "registered_bytes": 4 * 4096, "checked_bytes": 10000, "data_errors": 0,
        "counters": {"np_cnp_sent": 42}}
    assert "np_cnp_sent" in done.stdout and "np_cnp_sent" in (tmp_path / "page").read_text()
    job = done.json["jobs"]["j"]
    assert job["delivered_bytes"] == job["checked_bytes"] == 10000
    assert job["lost_frames"] is job["latency"]["max_s"] is done.json["totals"]["drops"] is None
    assert TOKEN not in sender.line.heard + (json.dumps(done.json) + done.stderr).encode()


def test_every_pattern_moves_what_it_does_in_virtual_time(lab):
    for _ in range(4):
        lab.add()
    group, pairs = 'ranks = "all"; size = 100001;', 'from = "h1-h3"; to = "h0";'
    patterns = [f'"{name}"; {group} iterations = 2; channels = 2;' for name in (
        "allreduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-receive",
        "reduce", "gather", "scatter", "permutation")] + [
        f'"allreduce"; {group} algorithm = "tree"; qps = 2; compute = "1ms";',
        f'"allreduce"; {group} algorithm = "halving-doubling"; message = 999;',
        f'"all-to-all"; {group} skew = 1.0; iterations = 3;',
        f'"incast"; {pairs} size = 3000; message = 1; verb = "read";',
        f'"microburst"; {pairs} size = 5000; period = "1ms";',
        f'"checkpoint"; {pairs} size = 50000;',
        f'"rpc"; {pairs} request = 0; response = 7000; calls = 10; service = "10us";',
        f'"background"; cdf = "{min(ROOT.glob("traffic-profiles/data/*.cdf"))}"; load = 0.5;'
        'duration = "1ms";']
    jobs = "".join(f"j{n} = {{ pattern = {keys} }};" for n, keys in enumerate(patterns))
    simulated, live = (lab.start(jobs, command=name).wait(0).json for name in ("sim", "gen"))
    assert "peers" not in simulated
    for name, job in live["jobs"].items():
        assert (job["delivered_bytes"] == job["checked_bytes"]
                == simulated["jobs"][name]["delivered_bytes"] > 0), name


def test_wrong_data_fails_the_run(lab):
    lab.add()
    lab.add(data_errors=2)
    result = lab.start().wait(1).json
    assert result["reasons"] == ["job j delivered wrong data"]
    assert result["jobs"]["j"]["data_errors"] == result["peers"]["h1"]["data_errors"] == 2


def test_a_queue_pair_that_fails_at_the_nic_fails_its_job(lab):
    lab.add(POST=lambda line: line.send(Type.FAILED, bytes(4), text("retry counter exceeded")))
    assert lab.start().wait(1).json["jobs"]["j"]["error"] == (
        "a queue pair from h0 to h1 failed: h0 says: retry counter exceeded")


def test_a_run_that_is_cut_short_stops_the_nic(lab):
    agent = lab.add(POST=lambda line: None)
    generator = lab.start()
    wait_until(lambda: agent.bodies(Type.POST))
    assert generator.stop(3).json["peers"]["h1"]["checked_bytes"] == 0
    assert [kind for kind, _ in agent.requests if kind != Type.BEAT][-2:] == [Type.STOP,
                                                                              Type.FINISH]


@pytest.mark.parametrize("script, why", [
    ({"version": 2}, "it speaks version 2 of the protocol, and this weir version 1"),
    ({"token": b"not the token at all"}, "it does not have the token"),
    ({"qps": 0}, "the profile needs 1 queue pairs there, and its --max-qps is 0"),
    ({"memory": 4096}, "the profile needs 8 KiB of memory there, and it registers at most 4 KiB"),
    ({"pmtu": 1024}, "job j has a pmtu of 4096, and mock_0 takes 1024"),
    ({"max_message": 2000}, "mock_0 takes messages of at most 2 KB"),
    ({"OPEN": lambda line: line.send(Type.ERROR, text("\x1b[2J"))}, "it does not speak"),
    ({"CREATE": lambda line: line.send(Type.CONNECTED, bytes(4))}, "a message of type 11"),
    ({"CONNECT": lambda line: line.send(Type.ERROR, text("no route"))}, "no route"),
    ({"POST": lambda line: line.send(Type.COMPLETED, struct.pack(">IQ", 0, 5))}, "a message of"),
    ({"POST": lambda line: line.send(Type.COMPLETED, struct.pack(">IQ", 1, 1))}, "a message of"),
    ({"POST": lambda line: line.socket.close()}, "it closed the connection"),
    ({"FINISH": lambda line: line.socket.close()}, "it closed the connection"),
])
def test_an_agent_that_will_not_do_ends_the_run(lab, script, why):
    agent = lab.add(**script)
    assert f"peer h0 at 127.0.0.1:{agent.port}: {why}" in lab.start().wait(2).stderr


def test_a_silent_agent_ends_the_run(lab):
    lab.add(POST=lambda line: None, BEAT=lambda line: None)
    done = lab.start(INCAST, "hosts.h0.peer.timeout=1s").wait(2)
    assert "it has been silent for 1 s" in done.stderr
    assert done.json["verdict"] == "invalid" and done.json["peers"]["h1"]["data_errors"] is None


def test_an_absent_agent(lab):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = lab.start(INCAST, f"hosts.h0.peer.address=127.0.0.1:{deaf.getsockname()[1]}").wait(2)
    assert "Connection refused; is weir peer running there?" in done.stderr


@pytest.mark.parametrize("jobs, override, why", [
    ('j = { pattern = "stream"; from = "h1"; to = "h0"; duration = "1ms"; };', "format=1",
     "job j: h1 is a peer, and a real NIC cannot take part in a stream"),
    ('j = { pattern = "pause-storm"; from = "h0"; duration = "1ms"; };', "format=1",
     "cannot send a pause-storm"),
    (INCAST, "transport.out_of_order=true", "cannot do weir's out_of_order"),
    (INCAST, "transport.congestion=dctcp", "cannot do weir's dctcp"),
    (INCAST, "transport.congestion=timely", "cannot do weir's timely"),
    (INCAST, 'events={e={kind="stuck-pause"; host="h0"; at="1ms";}}', "event e: h0 is a peer"),
    (INCAST, "hosts.h0.endpoints=2", "a peer has one endpoint"),
    (INCAST, "hosts.h0.device=net_null0", "a peer or a device, not both"),
    (INCAST, "hosts.h0.peer.address=a b", "a name or an address"),
    (INCAST, "hosts.h0.peer.token=x", "unknown key"),
    (INCAST, "hosts.h0.peer.token_file=absent", "token file absent: No such file"),
])
def test_refusals(lab, jobs, override, why):
    assert why in lab.start(jobs, override).wait(2).stderr
    assert not any(agent.requests for agent in lab.agents)


def test_other_commands_and_a_peer(weir, lab):
    assert "it needs a device, since h0 is a peer" in lab.start(command="run").wait(2).stderr
    assert "only weir run and weir gen" in weir("qualify", ROOT / "config/peer.cfg", code=2).stderr
    weir("run", ROOT / "config/peer.cfg", ROOT / "traffic-profiles/verbs.cfg",
         *sets("hosts.h0.peer=none", "switches.s0.ports.p0.device=none"), code=PASS_UNLESS_LATE)
