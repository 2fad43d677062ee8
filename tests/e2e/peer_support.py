# SPDX-License-Identifier: BSD-3-Clause
"""The protocol of weir peer, written from docs/reference/peer.md and apart from the C."""

import collections
import contextlib
import enum
import hmac
import math
import socket
import struct
import subprocess
import threading

import pytest
from conftest import BINARY, PATIENCE_S

TOKEN = b"a token for tests only"
MAGIC = b"weirpeer"
Type = enum.IntEnum("Type", "HELLO PROOF ERROR WELCOME BEAT OPEN OPENED CREATE CREATED CONNECT "
                            "CONNECTED POST COMPLETED FAILED STOP CHECK FINISH CHECKED COUNTER "
                            "FINISHED")


def need_agent():
    """Without a token it gets no further than to say why."""
    said = subprocess.run([BINARY, "peer", "127.0.0.1", "--token-file", "/dev/null"],
                          capture_output=True, text=True, timeout=PATIENCE_S).stderr
    if "without libibverbs" in said:
        pytest.skip("weir was built without libibverbs")


def write_token(path, token=TOKEN):
    path.write_bytes(token + b"\n")
    path.chmod(0o600)
    return path


def text(words):
    return bytes([len(words)]) + words.encode()


def prove(prover, agent_nonce, generator_nonce, token=TOKEN):
    return hmac.digest(token, prover + agent_nonce + generator_nonce, "sha256")


class Line:
    """One end of a connection."""

    def __init__(self, connection):
        connection.settimeout(PATIENCE_S)
        self.socket = connection
        self.heard = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, kind, *parts):
        body = b"".join(parts)
        self.socket.sendall(struct.pack(">BH", kind, len(body)) + body)

    def _read(self, count):
        data = b""
        while len(data) < count:
            if not (more := self.socket.recv(count - len(data))):
                raise EOFError
            data += more
        self.heard += data
        return data

    def receive(self, skip=(Type.BEAT,)):
        while True:
            kind, length = struct.unpack(">BH", self._read(3))
            body = self._read(length)
            if kind not in skip:
                return Type(kind), body

    def expect(self, wanted):
        kind, body = self.receive({Type.BEAT, Type.COUNTER} - {wanted})
        assert kind == wanted, body
        return body

    def error(self):
        """Why the agent hangs up, which it then must."""
        why = self.expect(Type.ERROR)[1:].decode()
        assert self.socket.recv(1) == b""
        return why

    def prove(self, token=TOKEN, version=1):
        """Answers an agent's challenge, and returns the proof that it should answer with."""
        hello = self.expect(Type.HELLO)
        assert hello[:10] == MAGIC + b"\0\1"
        nonces = hello[10:], bytes(range(32))
        self.proof = MAGIC + struct.pack(">H", version) + nonces[1] + prove(b"G", *nonces, token)
        self.send(Type.PROOF, self.proof)
        return prove(b"A", *nonces)

    def log_in(self):
        """Returns the agent's limits: its memory and its queue pairs."""
        proof = self.prove()
        welcome = self.expect(Type.WELCOME)
        assert welcome[:32] == proof
        return struct.unpack(">QI", welcome[32:])

    def open(self, ip, longest_sent=0, timeout_ms=60000, device=""):
        self.send(Type.OPEN, struct.pack(">IIIB16s", timeout_ms, longest_sent, 0xffffffff, 4,
                                         socket.inet_aton(ip)), text(device))

    def create(self, qp, longest, receives=True, places=1):
        """For WRITEs."""
        self.send(Type.CREATE, struct.pack(">IBBBIIIQ", qp, 0, 0, receives, 1, places, longest,
                                           places))


class ScriptedAgent:
    """Plays a NIC that completes every message at once, for one generator.

    `instead` has, by type of request, a function to call with the line in place of the answer.
    """

    def __init__(self, *, token=TOKEN, version=1, memory=1 << 40, qps=1024, pmtu=4096,
                 max_message=1 << 30, data_errors=0, **instead):
        self.requests = []
        self.line = None
        self._token, self._version, self._instead = token, version, instead
        self._limits = struct.pack(">QI", memory, qps)
        self._nic = struct.pack(">IIIBB", 3, pmtu, max_message, 16, 1) + text("mock_0") + text("1")
        self._data_errors = data_errors
        self._completed = []
        self._checked = collections.Counter()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def bodies(self, kind):
        return [body for each, body in self.requests if each == kind]

    def _serve(self):
        with contextlib.suppress(EOFError, OSError), Line(self._listener.accept()[0]) as line:
            self.line = line
            line.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.send(Type.HELLO, MAGIC, struct.pack(">H", self._version), bytes(32))
            while True:
                kind, body = line.receive(skip=())
                self.requests.append((kind, body))
                if kind.name in self._instead:
                    self._instead[kind.name](line)
                else:
                    self._answer(kind, body)

    def _answer(self, kind, body):
        send, qp = self.line.send, int.from_bytes(body[:4], "big")
        if kind == Type.PROOF:
            send(Type.WELCOME, prove(b"A", bytes(32), body[10:42], self._token), self._limits)
        elif kind == Type.BEAT:
            send(Type.BEAT)
        elif kind == Type.OPEN:
            send(Type.COUNTER, bytes(8), text("np_cnp_sent"))
            send(Type.OPENED, self._nic)
        elif kind == Type.CREATE:
            self._completed.append(0)
            send(Type.CREATED, struct.pack(">IIQIII", qp, self.port + qp, 1 << 40, self.port, 8, 0))
        elif kind == Type.CONNECT:
            send(Type.CONNECTED, body[:4])
        elif kind == Type.POST:
            self._completed[qp] += int.from_bytes(body[4:8], "big")
            send(Type.COMPLETED, struct.pack(">IQ", qp, self._completed[qp]))
        elif kind == Type.CHECK:
            self._checked[qp] += math.prod(struct.unpack(">II", body[12:20]))
        elif kind == Type.FINISH:
            for qp in range(len(self._completed)):
                send(Type.CHECKED,
                     struct.pack(">IQQQ", qp, self._checked[qp], self._data_errors, 0))
            send(Type.COUNTER, struct.pack(">q", 42), text("np_cnp_sent"))
            send(Type.FINISHED)
