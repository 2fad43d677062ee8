# SPDX-License-Identifier: BSD-3-Clause
"""Network namespaces and veth pairs, so that no test frame can reach a real network."""

import concurrent.futures
import ctypes
import os
import pathlib
import socket
import subprocess
import uuid

import pytest
from conftest import PATIENCE_S
from live_support import wait_until
from scapy.layers.l2 import Ether

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
# `ip` and `ethtool` are in folders that an ordinary user's PATH leaves out.
TOOLS = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}


def command(*words):
    done = subprocess.run(words, capture_output=True, text=True, env=TOOLS, timeout=PATIENCE_S)
    assert done.returncode == 0, f"{' '.join(words)}: {done.stdout}{done.stderr}"
    return done.stdout


class Namespace:
    def __init__(self):
        self.name = f"weir-test-{uuid.uuid4().hex[:12]}"
        self.prefix = ("ip", "netns", "exec", self.name)
        self._sockets = []
        try:
            command("ip", "netns", "add", self.name)
        except AssertionError as error:
            pytest.skip(f"needs the privilege to make network namespaces: {error}".strip())

    def close(self):
        for opened in self._sockets:
            opened.close()
        command("ip", "netns", "delete", self.name)

    def run(self, line):
        return command(*self.prefix, *line.split())

    def call(self, function):
        """Calls it on a thread that has entered the namespace."""
        def inside():
            with open(f"/run/netns/{self.name}") as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET) != 0:
                    raise OSError(ctypes.get_errno(), "setns")
            return function()

        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def socket(self, *args):
        self._sockets.append(self.call(lambda: socket.socket(*args)))
        self._sockets[-1].settimeout(PATIENCE_S)
        return self._sockets[-1]

    def forward(self, version):
        path = {4: "/proc/sys/net/ipv4/ip_forward", 6: "/proc/sys/net/ipv6/conf/all/forwarding"}
        try:
            self.call(lambda: pathlib.Path(path[version]).write_text("1"))
        except OSError as error:
            pytest.skip(f"cannot make Linux route IPv{version}: {error}")


def veth(near, near_name, far, far_name):
    """A pair that says nothing unasked, and carries only whole frames with finished checksums."""
    ends = (near, near_name), (far, far_name)
    near.run(f"ip link add {near_name} type veth peer name {far_name} netns {far.name}")
    for namespace, name in ends:
        namespace.run(f"ethtool -K {name} tx off tso off gso off gro off")
        if os.path.exists("/proc/net/if_inet6"):
            namespace.run(f"ip link set {name} addrgenmode none")
        namespace.run(f"ip link set {name} up")
    for namespace, name in ends:
        wait_until(lambda: "state UP" in namespace.run(f"ip link show {name}"))


class Tap:
    """Sends and receives whole frames on an interface."""

    def __init__(self, namespace, interface):
        self._socket = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22)
        self._socket.bind((interface, ETH_P_ALL))

    def send(self, *frames):
        for frame in frames:
            self._socket.send(bytes(frame))

    def receive(self, count):
        """The next frames to arrive."""
        frames = []
        while len(frames) < count:
            data, (_, _, direction, *_) = self._socket.recvfrom(0x10000)
            if direction != socket.PACKET_OUTGOING:
                frames.append(Ether(data))
        return frames
