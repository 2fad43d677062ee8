# SPDX-License-Identifier: BSD-3-Clause
"""weir's hosts against Linux's Soft-RoCE, which `weir peer` drives in a guest."""

import signal
import socket
import struct

import pytest
from conftest import BINARY, ROOT
from guests import Nic, guests  # noqa: F401
from live_support import sets
from peer_support import Line, Type, need_agent, write_token
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.utils import rdpcap

pytestmark = pytest.mark.rig

LAB = ROOT / "config/peer.cfg"
VERBS = ROOT / "traffic-profiles/verbs.cfg"
AGENT = "192.0.2.10"
NIC = "198.18.0.1"
SECOND_NIC = "198.18.0.11"
PORTS = 18791, 18792
MEMORY = 4 << 20
QPS = 64


class Bench:
    """config/peer.cfg as it says it is. A second agent can play h1, on the same NIC."""

    def __init__(self, guests):  # noqa: F811
        self.namespace = guests.namespace
        self.guest = guests.boot(Nic("weir-peer", f"{NIC}/24"), Nic("manage", f"{AGENT}/24"))
        self.token = write_token(self.guest.folder / "token")
        self.namespace.run("ip link set manage arp on")
        self.namespace.run("ip address add 192.0.2.1/24 dev manage")
        self.guest.soft_roce()
        self.guest.run("busybox ip link set lo up\n"
                       "busybox ip address add 2001:2::1/64 dev eth0\n"
                       "busybox chmod 666 /dev/infiniband/*\n"
                       "install -o 65534 -m 600 token /dev/token\n"
                       f"install {BINARY} /dev/weir")
        self.agents = [self.start_agent(port) for port in PORTS]
        for agent in self.agents:
            agent.wait_for("listening on")

    def start_agent(self, port):
        return self.guest.start(
            f"exec setpriv --reuid 65534 --regid 65534 --clear-groups /dev/weir peer "
            f"{AGENT}:{port} --token-file /dev/token --max-memory {MEMORY} --max-qps {QPS}")

    def start(self, weir, profile, *overrides, options=()):
        return weir.start("run", LAB, profile, "--json", "result.json", *options,
                          *sets(f"hosts.h0.peer.token_file={self.token}",
                                "hosts.h0.peer.timeout=60s", "defaults.verify_icrc=all",
                                "transport.timeout=10s", *overrides), prefix=self.namespace.prefix)

    def run(self, weir, profile, *overrides, options=()):
        """On a busy machine weir may doubt its own timeouts, which no test here is about."""
        result = self.start(weir, profile, *overrides, options=options).wait().json
        doubts = [doubt["text"] for doubt in result["tester"]["shortfalls"]
                  if doubt["kind"] == "load"]
        assert result["reasons"] == doubts
        return result

    def call(self):
        return Line(self.namespace.call(lambda: socket.create_connection((AGENT, PORTS[0]))))


@pytest.fixture(scope="module")
def bench(guests):  # noqa: F811
    need_agent()
    return Bench(guests)


@pytest.fixture
def profile(tmp_path):
    def write(**jobs):
        groups = "".join(f"{name} = {{ {keys} }};" for name, keys in jobs.items())
        path = tmp_path / "profile.cfg"
        path.write_text(f"format = 1; jobs = {{ {groups} }};")
        return path
    return write


def assert_all_checked(result):
    for name, job in result["jobs"].items():
        assert job["finished"] and job["data_errors"] == 0, name
        assert job["delivered_bytes"] == job["offered_bytes"] == job["checked_bytes"], name
    assert result["totals"]["icrc_errors"] == 0 < result["totals"]["icrc_checked_frames"]


def test_every_verb_both_ways(weir, bench, tmp_path):
    result = bench.run(weir, VERBS, "transport.first_psn=16777200",
                       options=("--capture", "s0.p0=wire.pcap"))
    assert_all_checked(result)
    assert all(job["latency"]["p50_s"] is None for job in result["jobs"].values())
    assert result["totals"]["drops"] == 0

    peer = result["peers"]["h0"]
    assert (peer["device"], peer["qps"], peer["checked_bytes"]) == ("rxe0", 12, 520000)
    frames = [frame for frame in rdpcap(str(tmp_path / "wire.pcap")) if BTH in frame]
    sent = [frame for frame in frames if frame[IP].src == NIC]
    assert peer["counters"]["sent_pkts"] == len(sent)
    assert peer["counters"]["rcvd_pkts"] == len(frames) - len(sent)
    for side in sent, [frame for frame in frames if frame[IP].src != NIC]:
        assert {frame[BTH].opcode for frame in side} >= {0, 1, 2, 3, 5, 6, 7, 8, 9, 11, 12, 13,
                                                         14, 15, 16, 17}
        assert {frame[IP].tos >> 2 for frame in side} == {26}
        assert {0xffffff, 0} <= {frame[BTH].psn for frame in side}


def test_a_ring_allreduce_with_one_linux_rank(weir, bench, profile):
    result = bench.run(weir, profile(ring='pattern = "allreduce"; ranks = "all"; size = "256KiB";'
                                          'iterations = 2;'))
    job = result["jobs"]["ring"]
    assert job["iterations"] == 2 and job["busbw_bps"] > 0
    assert job["delivered_bytes"] == 2 * 4 * 6 * (64 << 10)
    assert (job["checked_bytes"], job["data_errors"]) == (job["delivered_bytes"] // 2, 0)
    assert result["totals"]["icrc_errors"] == 0


def test_both_ends_recover_from_loss(weir, bench):
    """The window keeps a slow guest's queue, and so its answers, well within the timeout."""
    result = bench.run(weir, VERBS, "transport.timeout=500ms", "transport.window=8",
                       "transport.retries=50",
                       *(f"switches.s0.ports.p{n}.impair.loss=1%" for n in range(4)))
    assert_all_checked(result)
    assert result["totals"]["drops"] > 0 and result["totals"]["retransmitted_frames"] > 0


def test_memory_that_is_short_is_used_again(weir, bench, profile):
    """Sixteen regions of 300 KB do not fit, so the first messages of each are overwritten."""
    result = bench.run(weir, profile(
        many='pattern = "incast"; from = "h1"; to = "h0"; qps = 16; size = 4800000;'
             'message = 100000; transport = { window = 16; };'))
    assert result["peers"]["h0"]["registered_bytes"] <= MEMORY
    job = result["jobs"]["many"]
    assert (job["delivered_bytes"], job["checked_bytes"]) == (4800000, 3200000)


def test_ipv6(weir, bench, profile):
    result = bench.run(
        weir, profile(rpc='pattern = "rpc"; from = "h1"; to = "h0"; request = 5; calls = 20;'
                          'response = 3000; verb = "send";'),
        "hosts.h0.ip=2001:2::1/64", "hosts.h1.ip=2001:2::11/64")
    assert_all_checked(result)


def test_peer_to_peer(weir, bench, profile):
    bench.guest.run(f"busybox ip address add {SECOND_NIC}/32 dev eth0")
    pair = 'pattern = "incast"; from = "h0"; to = "h1"; size = 20000; message = 3001;'
    jobs = {verb: f'{pair} verb = "{verb}";' for verb in ("write", "send", "read")}
    try:
        result = bench.run(
            weir, profile(**jobs),
            f'hosts.h1.peer={{address="{AGENT}:{PORTS[1]}"; token_file="{bench.token}";'
            'timeout="60s"}', "switches.s0.ports.p1.device=net_null0,no-rx=1")
    finally:
        bench.guest.run(f"busybox ip address del {SECOND_NIC}/32 dev eth0")
    assert [result["peers"][name]["checked_bytes"] for name in ("h0", "h1")] == [0, 60000]
    assert [job["delivered_bytes"] for job in result["jobs"].values()] == [20000] * 3


def test_the_agent_keeps_its_limits_whatever_it_is_asked(bench):
    def refusal(ask):
        with bench.call() as line:
            assert line.log_in() == (MEMORY, QPS)
            line.open(NIC)
            line.expect(Type.OPENED)
            ask(line)
            kind, body = line.receive({Type.BEAT, Type.CREATED})
            assert kind == Type.ERROR
            return body.decode("latin-1")

    assert "at most 4 MiB" in refusal(lambda line: [line.create(n, 1 << 20) for n in range(4)])
    assert "at most 64 queue pairs" in refusal(lambda line: [line.create(n, 1) for n in range(65)])
    assert "broke the protocol" in refusal(
        lambda line: line.send(Type.POST, struct.pack(">III", 0, 1, 1)))
    with bench.call() as line:
        line.log_in()
        line.open("198.18.0.99")
        assert "no RoCEv2 GID for 198.18.0.99" in line.error()


def test_either_side_may_die(weir, bench, profile):
    endless = profile(j='pattern = "incast"; from = "h0"; to = "h1"; size = 10000;'
                        'iterations = 1000000; gap = "10ms";')

    def start_and_see_traffic():
        count = "busybox cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"
        before = int(bench.guest.run(count).stdout)
        started = bench.start(weir, endless)
        bench.guest.run(f"until [ $({count}) -gt {before + 20} ]; do busybox sleep 0.1; done")
        return started

    generator = start_and_see_traffic()
    generator.stop(signum=signal.SIGKILL)
    bench.agents[0].wait_for("gave up on .*: the generator closed the connection")

    generator = start_and_see_traffic()
    bench.agents[0].stop(signal="KILL")
    assert f"peer h0 at {AGENT}:{PORTS[0]}: it closed the connection" in generator.wait(2).stderr
