# SPDX-License-Identifier: BSD-3-Clause
"""The protocol of weir peer, written from docs/peer.md and apart from the C."""

import enum
import hmac
import socket
import struct
import subprocess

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
