# SPDX-License-Identifier: BSD-3-Clause
"""perftest's TCP exchange without a guest: a script plays the program, and scapy its NIC.

test_perftest_soft_roce.py has the real one, and -R.
"""

import pathlib
import socket
import struct
import time

import pytest
from conftest import PATIENCE_S, ROOT, sets
from namespaces import Namespace, Tap, veth
from scapy.contrib.roce import AETH, BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether

LAB = ROOT / "config/perftest.cfg"
NIC, NIC_MAC, HOST = "198.18.0.1", "02:00:00:00:99:01", "198.18.0.11"
PORT, FIRST_QPN, PSN, KEY, ADDRESS = 18515, 0x51, 0xfffffe, 0xbeef, 0x7f0012345000
MESSAGE, MESSAGES = 1000, 5
SEND_ONLY, WRITE_ONLY, READ_REQUEST, READ_ONLY, ACK = 4, 10, 12, 16, 17
OPCODES = {"send": SEND_ONLY, "write": WRITE_ONLY, "read": READ_REQUEST}
RNR_NAK, ACCESS_NAK = 0x21, 0x62


def job(role="client", verb="write", qps=1, keys=""):
    """The role is perftest's."""
    ends = ("h0", "h1") if (role == "client") != (verb == "read") else ("h1", "h0")
    return (f'format = 1; transport = {{ timeout = "100s"; }}; jobs = {{ j = {{ pattern = "incast";'
            f'from = "{ends[0]}"; to = "{ends[1]}"; verb = "{verb}"; qps = {qps};'
            f"message = {MESSAGE}; size = {MESSAGE * MESSAGES * qps}; {keys} }}; }};")


def record(index=0, reads=1, ip=NIC):
    gid = "".join(f"{byte:02x}:" for byte in bytes(10) + b"\xff\xff" + socket.inet_aton(ip))
    return (f"0000:{reads:04x}:{FIRST_QPN + index:06x}:{PSN:06x}:{KEY:08x}:{ADDRESS:016x}:{gid}"
            "00000000:\0").encode()


def greeting(version=b"6.06", pmtu=b"3\0"):
    return [version.ljust(16, b"\0"), struct.pack(">I", 4096), struct.pack(">I", 64), pmtu]


def steps(verb="write", qps=1):
    """All that comes before the traffic."""
    records = [record(index, 16 if verb == "read" else 1) for index in range(qps)]
    return greeting() + records + records[:verb == "send"] + records + records[:1]


class Perftest:
    def __init__(self, weir, folder, namespace):
        self._weir, self._folder, self.namespace = weir, folder, namespace
        self._tap = Tap(namespace, "nic")
        self._sent = 0
        self._qpn = 0x100

    def start_weir(self, profile, *overrides, peer=""):
        (self._folder / "profile.cfg").write_text(profile)
        self.weir = self._weir.start(
            "run", LAB, "profile.cfg", "--json", "result.json",
            *sets("hosts.h0.peer=none", f'hosts.h0.peer={{program="perftest"; timeout="100s";'
                  f'address="127.0.0.1"; {peer}}}', *overrides), prefix=self.namespace.prefix)
        self.weir.wait_for("waiting for h0")

    def _answer_arp(self):
        asker = self._tap.receive(1)[0]
        while ARP not in asker:
            asker = self._tap.receive(1)[0]
        self._host_mac = asker.src
        self._tap.send(Ether(src=NIC_MAC, dst=asker.src)
                       / ARP(op=2, hwsrc=NIC_MAC, psrc=NIC, hwdst=asker.src, pdst=HOST))

    def start(self, role, verb="write", qps=1, *overrides, peer="", hang_ups=0):
        self.start_weir(job(role, verb, qps), *overrides, peer=peer)
        self._answer_arp()
        self._is_client = role == "client"
        self.line = self.namespace.socket()
        if self._is_client:
            for _ in range(hang_ups):
                with self.namespace.socket() as stray:
                    stray.connect(("127.0.0.1", PORT))
            self.line.connect(("127.0.0.1", PORT))
            return
        self.line.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.line.bind(("127.0.0.1", PORT))
        self.line.listen()
        with self.line as listener:
            for _ in range(hang_ups):
                listener.accept()[0].close()
            self.line = listener.accept()[0]
        self.line.settimeout(PATIENCE_S)

    def swap(self, all_steps):
        """Returns weir's side of the steps, as far as it goes along."""
        heard = []
        try:
            for step in all_steps:
                if self._is_client:
                    self.line.sendall(step)
                heard.append(self.line.makefile("rb", 0).read(len(step)))
                if not self._is_client:
                    self.line.sendall(step)
        except ConnectionError:
            pass
        return heard

    def connect(self, verb):
        fields = self.swap(steps(verb))[-1].split(b":")
        self._qpn, self.weir_psn, self._key, self._address = (int(f, 16) for f in fields[2:6])

    def send(self, opcode, psn, rest):
        self._tap.send(Ether(src=NIC_MAC, dst=self._host_mac) / IP(src=NIC, dst=HOST, tos=106)
                       / UDP(sport=50000, dport=4791, chksum=0)
                       / BTH(opcode=opcode, dqpn=self._qpn, psn=psn % 2**24, ackreq=1) / rest)

    def await_host(self):
        """Until it answers ARP, which is after it has had the frames before."""
        self._tap.send(Ether(src=NIC_MAC, dst=self._host_mac)
                       / ARP(op=1, hwsrc=NIC_MAC, psrc=NIC, pdst=HOST))
        while ARP not in (frame := self._tap.receive(1)[0]) or frame[ARP].op != 2:
            pass

    def receive(self):
        while BTH not in (frame := self._tap.receive(1)[0]):
            pass
        return frame[BTH]

    def request(self, verb, count, size=MESSAGE):
        reth = struct.pack(">QII", self._address, self._key, size)
        for _ in range(count):
            self.send(OPCODES[verb], PSN + self._sent,
                      reth * (verb != "send") + b"x" * size * (verb != "read"))
            self._sent += 1

    def await_ack(self):
        while self.receive().psn != (PSN + self._sent - 1) % 2**24:
            pass

    def finish(self, figures=bytes(40)):
        """Returns weir's figures."""
        heard = self.swap([record(), *(figures[at:at + 8] for at in range(0, 40, 8)), record()])
        return struct.unpack(">QQddd", b"".join(heard[1:6]))

    def result(self):
        done = self.weir.wait()
        assert done.code != 2, done.stderr
        return done.json

    def error(self):
        done = self.weir.wait(2)
        assert not done.json["jobs"]["j"]["finished"]
        return done.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def namespace():
    made = Namespace()
    made.run("ip link set lo up")
    veth(made, "weir-peer", made, "nic")
    yield made
    made.close()


@pytest.fixture
def perftest(weir, tmp_path, namespace):
    return Perftest(weir, tmp_path, namespace)


def test_a_clients_figures_are_those_of_the_wire(perftest):
    """Neither its report counts, nor the time before its first frame and after its last."""
    perftest.start("client")
    perftest.connect("write")
    time.sleep(0.2)
    began = time.monotonic()
    perftest.request("write", MESSAGES)
    perftest.await_ack()
    took = time.monotonic() - began
    time.sleep(0.2)
    assert perftest.finish(struct.pack(">QQddd", 65536, 5000, 9e9, 9e9, 9e9)) == (0,) * 5
    result = perftest.result()
    figures = result["jobs"]["j"]
    assert (figures["delivered_bytes"], figures["checked_bytes"]) == (MESSAGE * MESSAGES, 0)
    assert 0 < figures["completion_s"] <= took + 1e-3
    assert figures["goodput_bps"] * figures["completion_s"] == pytest.approx(8 * MESSAGE * MESSAGES)
    assert figures["slowest_ranks"][0]["time_s"] == pytest.approx(figures["completion_s"])
    assert figures["data_errors"] is figures["message_time"]["max_s"] is None
    assert result["peers"] == {"h0": {"perftest_version": "6.06", "qps": 1, "commands": [
        "ib_write_bw -s 1000 -n 5 -q 1 -p 18515 --tclass=106 127.0.0.1"]}}


def test_the_wait_for_perftest_dilutes_no_share_of_the_run(perftest):
    perftest.start("client")
    time.sleep(0.3)
    began = time.monotonic()
    perftest.connect("write")
    perftest.request("write", MESSAGES)
    perftest.await_ack()
    took = time.monotonic() - began
    perftest.finish()
    result = perftest.result()
    port = result["nodes"]["s0"]["ports"]["p1"]
    assert port["utilization"] >= 8 * MESSAGE * MESSAGES / 1e9 / took
    assert result["tester"]["distortion"] >= min(result["tester"]["lateness_s"] / took, 1)


def test_a_clients_reads_last_until_their_responses_have_arrived(perftest):
    perftest.start("client", "read")
    perftest.connect("read")
    perftest.request("read", MESSAGES)
    frames = [perftest.receive() for _ in range(MESSAGES + 1)]
    assert [frame.opcode for frame in frames] == [READ_ONLY] * MESSAGES + [READ_REQUEST]
    assert bytes(frames[-1].payload)[:16] == struct.pack(">QII", ADDRESS, KEY, 0)
    time.sleep(0.2)
    perftest.send(READ_ONLY, perftest.weir_psn, bytes(4))
    perftest.finish()
    figures = perftest.result()["jobs"]["j"]
    assert figures["delivered_bytes"] == MESSAGE * MESSAGES and figures["completion_s"] >= 0.2
    assert (figures["data_tx_frames"], figures["data_rx_frames"]) == (MESSAGES, 0)


def test_a_client_that_waits_for_a_long_read_is_not_silent(perftest):
    """The READ takes over twice the timeout."""
    frames = 550
    size = frames * 1024
    perftest.start("client", "read", 1, "hosts.h0.peer.timeout=2s", "defaults.speed=1M",
                   f"jobs.j.message={size}", f"jobs.j.size={size * MESSAGES}")
    perftest.connect("read")
    perftest.request("read", 1, size)
    for _ in range(frames):
        perftest.receive()
    perftest.line.close()
    assert "after 1 of 5 messages" in perftest.error()


@pytest.mark.parametrize("gbits, unit_bits", [("false", 8 * 2**20), ("true", 1e9)])
def test_a_server_is_told_what_weir_measured(perftest, gbits, unit_bits):
    perftest.start("server", peer=f"report_gbits={gbits};")
    perftest.connect("write")
    frames = [perftest.receive() for _ in range(MESSAGES)]
    assert [(frame.dqpn, frame.psn, bytes(frame.payload)[:16]) for frame in frames] == [
        (FIRST_QPN, (perftest.weir_psn + n) % 2**24, struct.pack(">QII", ADDRESS, KEY, MESSAGE))
        for n in range(MESSAGES)]
    perftest.send(ACK, frames[-1].psn, AETH(syndrome=0x1f, msn=MESSAGES))
    told = perftest.finish()
    figures = perftest.result()["jobs"]["j"]
    assert told == pytest.approx((MESSAGE, MESSAGES, 0, figures["goodput_bps"] / unit_bits,
                                  MESSAGES / figures["completion_s"] / 1e6))


@pytest.mark.parametrize("role, verb, qps, said, cause", [
    ("client", "write", 1, [b"GET / HTTP/1.1\r\n"], "it is not perftest"),
    ("server", "write", 1, greeting(version=b"5.60"), "its version is 5.60"),
    ("client", "write", 1, greeting(pmtu=b"2\0"), "a pmtu of 1024, and it takes 512"),
    ("server", "write", 1, greeting() + [b"\x1b" * 108], "where a QP's record belongs"),
    ("client", "write", 1, greeting() + [record(ip="10.0.0.1")], "its GID is 10.0.0.1"),
    ("client", "write", 3, steps(qps=2), "it has -q 2, and the job needs -q 3"),
    ("server", "send", 2, steps("send", 3), "more QPs than the job, which needs -q 2"),
    ("server", "write", 1, steps("read"), "seems to be ib_read_bw"),
    ("server", "write", 2, steps("send", 2), "seems to be ib_send_bw"),
    ("client", "send", 2, steps("write", 2), "seems to be ib_write_bw"),
    ("client", "write", 1, steps("send"), "after 0 of 5 messages; it may be ib_send_bw"),
    ("server", "read", 1, greeting(), "it closed the connection"),
    ("server", "write", 1, steps(), "it left after 0 of 5 messages"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_mismatch_in_the_exchange_is_named(perftest, role, verb, qps, said, cause):
    perftest.start(role, verb, qps)
    perftest.swap(said)
    perftest.line.close()
    error = perftest.error()
    assert cause in error and f"Job j needs: ib_{verb}_bw -s 1000 " in error


@pytest.mark.parametrize("verb, sent, cause", [
    ("write", ("read", 1), "its requests are those of ib_read_bw"),
    ("send", ("send", 1, 64), "its messages have 64 bytes, not 1000"),
    ("read", ("read", 1, 64), "its messages have 64 bytes, not 1000"),
    ("write", ("write", 6), "more than 5 messages on a QP"),
])
def test_a_mismatch_on_the_wire_is_named(perftest, verb, sent, cause):
    perftest.start("client", verb)
    perftest.connect(verb)
    perftest.request(*sent)
    assert cause in perftest.error()


def test_a_frame_left_over_from_an_earlier_run_is_ignored(perftest):
    perftest.start("client")
    perftest.send(SEND_ONLY, 77, b"left")
    perftest.await_host()
    perftest.connect("write")
    perftest.request("write", MESSAGES)
    perftest.await_ack()
    perftest.finish()
    assert perftest.result()["jobs"]["j"]["rx_frames"] == MESSAGES


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_connection_that_ends_without_a_word_is_not_perftest(perftest, role):
    """`ssh -L` does that until the server is started, and so does a check of the port."""
    perftest.start(role, hang_ups=2)
    assert perftest.swap(greeting()) == greeting()
    perftest.line.close()
    assert "it closed the connection" in perftest.error()


def test_a_client_that_ends_early_is_not_believed(perftest):
    perftest.start("client")
    perftest.connect("write")
    perftest.request("write", 3)
    perftest.await_ack()
    perftest.swap([record()])
    assert "after 3 of 5 messages; check its -n" in perftest.error()


def test_a_server_refuses_a_request(perftest):
    perftest.start("server")
    perftest.connect("write")
    perftest.send(ACK, perftest.receive().psn, AETH(syndrome=ACCESS_NAK))
    assert "another of the three programs, or have a smaller -s" in perftest.error()


def test_a_server_whose_job_fails_is_told_nothing(perftest):
    perftest.start("server", "write", 1, "transport.timeout=10ms", "jobs.j.iterations=2")
    perftest.connect("write")
    assert perftest.line.recv(1) == b""
    assert "used up its retries" in perftest.result()["jobs"]["j"]["error"]


def test_a_server_that_is_never_ready(perftest):
    """The timeout is for the exchange too, so it is no shorter than a busy machine allows."""
    perftest.start("server", "send", 1, "hosts.h0.peer.timeout=3s")
    perftest.connect("send")
    perftest.send(ACK, perftest.receive().psn, AETH(syndrome=RNR_NAK))
    assert "no receive posted after 0 of 5 messages; it may be ib_write_bw" in perftest.error()


def test_silence_ends_the_run(perftest):
    perftest.start("client", "write", 1, "hosts.h0.peer.timeout=100ms")
    assert "it did not answer in time" in perftest.error()


@pytest.mark.parametrize("role, connect, cause", [
    ("client", "static", "no client came to 127.0.0.1:18515"),
    ("server", "static", "no server listened at 127.0.0.1:18515"),
    ("client", "cm", "no client came on port 18515 of RDMA CM"),
    ("server", "cm", "no server listened on port 18515 of RDMA CM"),
])
def test_nobody_comes(perftest, role, connect, cause):
    perftest.start_weir(job(role), f"transport.connect={connect}", peer='wait="100ms";')
    assert cause in perftest.error()


def test_it_listens_only_on_the_loopback_and_can_be_interrupted(perftest):
    perftest.start_weir(job())
    sockets = pathlib.Path(f"/proc/{perftest.weir.popen.pid}/net/tcp").read_text().splitlines()
    assert [row.split()[1] for row in sockets if row.split()[3] == "0A"] == [f"0100007F:{PORT:04X}"]
    assert not perftest.weir.stop(code=3).json["jobs"]["j"]["finished"]


@pytest.mark.parametrize("overrides, cause", [
    (["jobs.j.size=5001"], "h0 runs perftest, which has messages of one size only"),
    (["jobs.j.size=4000"], "takes 5 to 100000000 messages a QP, not 4"),
    (["jobs.j.immediate=true"], "takes no immediate"),
    (["jobs.j.channels=5"], "has no channels"),
    (["jobs.j.iterations=2"], "as a client cannot wait between iterations"),
    (["jobs.j.pattern=checkpoint"], "can take part only in an incast"),
    (['hosts.h1.peer={program="perftest"}'], "h0 and h1 are both peers"),
    (["hosts.h0.peer.listen=0"], "an IP address of this machine"),
    (["hosts.h0.peer.token_file=x"], "token_file"),
    (["hosts.h0.peer.program=ib_write_bw"], "perftest"),
    (["hosts.h0.peer=none", 'hosts.h0.peer={program="perftest"}', "jobs.j.verb=read"],
     "h0 needs peer.address, since job j makes it perftest's server"),
    ([], "peer h0: cannot listen at 192.0.2.1:18515"),
])
def test_what_cannot_work_is_refused(weir, tmp_path, namespace, overrides, cause):
    (tmp_path / "profile.cfg").write_text(job())
    assert cause in weir("run", LAB, "profile.cfg", *sets(*overrides), code=2,
                         prefix=namespace.prefix).stderr
