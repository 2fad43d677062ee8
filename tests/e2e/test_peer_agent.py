# SPDX-License-Identifier: BSD-3-Clause
"""Who `weir peer` lets in, on a machine that need have no RDMA device."""

import contextlib
import socket
import struct

import pytest
from conftest import ROOT
from live_support import sets
from peer_support import TOKEN, Line, Type, need_agent, write_token


@pytest.fixture(scope="module", autouse=True)
def built():
    need_agent()


class Agent:
    def __init__(self, weir, token, *options):
        self.process = weir.start("peer", "127.0.0.1:0", "--token-file", token, *options)
        self.port = int(self.process.wait_for(r"listening on 127\.0\.0\.1:(\d+)")[1])

    def call(self):
        return Line(socket.create_connection(("127.0.0.1", self.port)))


@pytest.fixture
def agent(weir, tmp_path):
    started = Agent(weir, write_token(tmp_path / "token"), "--max-memory", "32KiB", "--max-qps", 7)
    yield started
    assert TOKEN.decode() not in started.process.stop(code=0).stderr


def test_it_listens_only_where_it_is_told(agent):
    with open("/proc/net/tcp") as table:
        listeners = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert [at for at in listeners if at.endswith(f":{agent.port:04X}")] == [
        f"0100007F:{agent.port:04X}"]


def test_only_the_token_opens_it(agent):
    with agent.call() as line:
        line.prove(token=b"another token, as long")
        assert line.error() == "the token is not the agent's"
    with agent.call() as line:
        line.expect(Type.HELLO)
        line.open("198.18.0.1")
        assert line.error() == "the agent wants the token first"
    with agent.call() as line:
        line.prove(version=2)
        assert "version 1 of the protocol, not 2" in line.error()
    with agent.call() as first:
        assert first.log_in() == (32768, 7)
    with agent.call() as line:
        line.expect(Type.HELLO)
        line.send(Type.PROOF, first.proof)
        assert line.error() == "the token is not the agent's"


@pytest.mark.parametrize("junk", [b"GET / HTTP/1.1\r\n\r\n", b"\2\xff\xff", b"\2\0\1x"])
def test_junk_ends_only_its_own_connection(agent, junk):
    with agent.call() as served, agent.call() as line:
        served.log_in()
        line.expect(Type.HELLO)
        line.socket.sendall(junk)
        assert "the generator does not speak the protocol" in line.error()
        served.create(0, 1)
        assert "broke the protocol" in served.error()


def test_idle_callers_keep_nobody_out(agent):
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(agent.call()).expect(Type.HELLO)
        stack.enter_context(agent.call()).log_in()


def test_it_serves_one_at_a_time(agent):
    with agent.call() as first:
        first.log_in()
        with agent.call() as second:
            second.prove()
            assert f"busy with 127.0.0.1:{first.socket.getsockname()[1]}" in second.error()
        first.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with agent.call() as third:
        third.log_in()


def test_its_memory_is_bounded_before_any_device_is_touched(agent):
    with agent.call() as line:
        line.log_in()
        line.open("198.18.0.1", longest_sent=32768)
        assert line.error() == "it registers at most 32 KiB of memory"


def test_a_generator_hears_why_it_cannot_be_served(weir, agent, tmp_path):
    def complaint(token):
        return weir("gen", ROOT / "config/peer.cfg", ROOT / "traffic-profiles/incast.cfg", *sets(
            f"hosts.h0.peer.address=127.0.0.1:{agent.port}", f"hosts.h0.peer.token_file={token}",
            "hosts.h0.peer.device=absent_0", "jobs.incast.from=h1", "jobs.incast.size=100",
            "switches.s0.external=true", *(f"hosts.h{n}.device=net_null{n}" for n in (1, 2, 3))),
            code=2).stderr

    where = f"peer h0 at 127.0.0.1:{agent.port}: "
    saved = write_token(tmp_path / "saved", b"\xef\xbb\xbf " + TOKEN + b"\r")
    assert where + "its machine has no RDMA device named absent_0" in complaint(saved)
    assert where + "the token is not" in complaint(write_token(tmp_path / "wrong", TOKEN[1:]))


def test_bad_arguments(weir, agent, tmp_path):
    def complaint(*args):
        return weir("peer", *args, code=2).stderr

    good = "--token-file", tmp_path / "token"
    assert "needs --token-file" in complaint("127.0.0.1:0")
    assert "not an address to listen on" in complaint("127.0.0.1:70000", *good)
    assert "not an IP address" in complaint("localhost:0", *good)
    assert "not an IP address" in complaint("127.1:0", *good)
    assert "Address already in use" in complaint(f"127.0.0.1:{agent.port}", *good)
    assert "--max-qps" in complaint("127.0.0.1:0", *good, "--max-qps", "0")
    assert "--max-memory" in complaint("127.0.0.1:0", *good, "--max-memory", "4Mb")
    assert "No such file" in complaint("127.0.0.1:0", "--token-file", "absent")
    for token, mode, why in ((b"hunter2", 0o600, "at least 16"), (TOKEN, 0o604, "chmod 600"),
                             (TOKEN, 0o640, "chmod 600"), (TOKEN * 50, 0o600, "longer than 1024")):
        write_token(tmp_path / "bad", token).chmod(mode)
        said = complaint("127.0.0.1:0", "--token-file", "bad")
        assert why in said and token[:7].decode() not in said.replace("a token has", "")
