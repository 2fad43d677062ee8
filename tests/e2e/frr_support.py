# SPDX-License-Identifier: BSD-3-Clause
"""FRR beside weir, by scripts/frr.sh, and Linux routers that run FRR in namespaces of their own."""

import json
import os
import pathlib
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile

import pytest
from conftest import PATIENCE_S, ROOT, sets
from control_support import Running
from live_support import SMALL, wait_until
from namespaces import Namespace, command, veth

DAEMONS = pathlib.Path("/usr/lib/frr")
SCRIPT = ROOT / "scripts/frr.sh"
# Only a hang should reach the first. With the second, no stall of the machine ends a session.
PATIENT = sets(f"defaults.bgp.wait={PATIENCE_S}s", "defaults.bgp.hold=120s")


class LinuxRouter:
    """A namespace that forwards, with zebra, bgpd and bfdd."""

    def __init__(self, namespace, folder):
        self.namespace = namespace
        self.run = namespace.run
        self._folder = folder
        self._daemons = []
        folder.mkdir()
        shutil.chown(folder, "frr", "frr")
        namespace.forward(4)
        namespace.forward(6)
        namespace.run("sysctl -qw net.ipv6.conf.default.accept_dad=0")
        namespace.run("ip link set lo up")

    def start(self, **configs):
        """Starts a daemon for each keyword, with that configuration."""
        for name, config in configs.items():
            path = self._folder / f"{name}.conf"
            path.write_text(f"frr defaults datacenter\n{config}\n")
            path.chmod(0o644)
            own = {"zebra": ["-s", "90000000"], "bfdd": ["--bfdctl", self._folder / "bfdd.sock"]}
            self._daemons.append((name, subprocess.Popen(
                [*self.namespace.prefix, DAEMONS / name, "-f", path, "-P", "0",
                 "-i", self._folder / f"{name}.pid", "-z", self._folder / "zserv.api",
                 "--vty_socket", self._folder, *own.get(name, [])])))
            wait_until((self._folder / f"{name}.vty").exists)

    def vtysh(self, *lines):
        return command("vtysh", "--vty_socket", str(self._folder), *(f"-c{line}" for line in lines))

    def show(self, what):
        return json.loads(self.vtysh(f"show {what} json"))

    def routes(self, *selectors):
        return json.loads(self.run(" ".join(["ip -json route show", *selectors])))

    def close(self):
        for name, daemon in self._daemons:
            daemon.kill()
            daemon.wait()
            shutil.rmtree(f"/var/tmp/frr/{name}.{daemon.pid}", ignore_errors=True)


class Rig:
    """Makes namespaces, routers and weir-frr, and removes them all."""

    def __init__(self):
        if os.geteuid() != 0 or not (DAEMONS / "bgpd").exists():
            pytest.skip("needs root and FRR: run scripts/install-deps.sh test")
        self._parts = []
        self.home = self.namespace()
        self.home.run("ip link set lo up")
        # The user frr cannot reach pytest's folders.
        self._top = pathlib.Path(tempfile.mkdtemp(prefix="weir-frr-", dir="/tmp"))
        self._top.chmod(0o755)
        self.folder = self._top / "speakers"
        self.options = ["--frr", self.folder]
        self.script = None
        # Where weir-frr and its daemons write.
        self.log = sys.stderr

    def namespace(self):
        self._parts.append(Namespace())
        return self._parts[-1]

    def router(self):
        self._parts.append(LinuxRouter(self.namespace(), self._top / str(len(self._parts))))
        return self._parts[-1]

    def connect(self, port, router, name, through=None):
        """Joins weir's `iface:PORT` to a router, by a bridge in `through` if that is given."""
        if through is None:
            veth(self.home, port, router.namespace, name)
        else:
            veth(self.home, port, through, f"{port}-near")
            veth(router.namespace, name, through, f"{port}-far")
            through.run(f"ip link add {port} type bridge mcast_snooping 0")
            through.run(f"ip link set {port} addrgenmode none")
            for end in "near", "far":
                through.run(f"ip link set {port}-{end} master {port}")
            through.run(f"ip link set {port} up")
        router.run(f"sysctl -qw net.ipv6.conf.{name}.addr_gen_mode=0")

    def start_frr(self, **popen):
        self.script = subprocess.Popen([SCRIPT, self.folder], stdout=self.log, stderr=self.log,
                                       **popen)

    def stop_frr(self):
        self.script.terminate()
        assert self.script.wait(PATIENCE_S) == 0

    def start(self, weir, folder, *args, **keywords):
        """A weir in the namespace `home`, with a control socket."""
        return Running(weir, folder, *args, *SMALL, *PATIENT, *self.options,
                       prefix=self.home.prefix, **keywords)

    def pid(self, node, daemon):
        path = self.folder / f"{node}.frr/{daemon}.pid"
        return int(wait_until(lambda: path.exists() and path.read_text()))

    def kill(self, node, daemon, signum=signal.SIGKILL):
        os.kill(self.pid(node, daemon), signum)

    def inside(self, node, *words, **keywords):
        """Runs a command in the namespace of one of weir's speakers."""
        return subprocess.run(["nsenter", f"--net={self.folder / node}/netns", *words], check=True,
                              text=True, stdout=subprocess.PIPE, **keywords).stdout

    def close(self):
        try:
            if self.script is not None:
                self.stop_frr()
        finally:
            for part in reversed(self._parts):
                part.close()
            shutil.rmtree(self._top)


@pytest.fixture
def rig():
    made = Rig()
    yield made
    made.close()


def speaker(running, node):
    [found] = running.get(f"/v1/bgp?only={node}")["speakers"]
    return found


def next_hops(running, node, prefix):
    """By port, the next hop of a route that weir forwards by."""
    return {route["port"]: route["via"]
            for route in running.get(f"/v1/routes?only={node}")["routes"]
            if route["prefix"] == prefix and route["weight"] > 0}


def unnumbered_peers(asn, *interfaces, options="", families=""):
    """bgpd's configuration for a Linux router."""
    return "\n".join([
        f"router bgp {asn}", f" bgp router-id 10.255.0.{asn % 256}", " timers bgp 3 120",
        " coalesce-time 100", " neighbor weir peer-group", " neighbor weir remote-as external",
        " neighbor weir timers connect 1", options,
        *(f" neighbor {name} interface peer-group weir" for name in interfaces), families])


def advertising(*interfaces):
    """zebra's configuration, by which a neighbour that restarts need not wait ten seconds."""
    return "".join(f"interface {name}\n ipv6 nd ra-interval 1\nexit\n" for name in interfaces)


LEAVES = """format = 1;
defaults = { speed = "100M"; mtu = 1500; mode = "router"; };
switches = {
  a = { bgp = { asn = 65001; }; ports = {
    down = { link = "h0"; };
    up0 = { device = "iface:a0"; ip = "unnumbered"; };
    up1 = { device = "iface:a1"; ip = "unnumbered"; }; }; };
  b = { bgp = { asn = 65002; }; ports = {
    down = { link = "h1"; };
    up0 = { device = "iface:b0"; ip = "unnumbered"; };
    up1 = { device = "iface:b1"; ip = "unnumbered"; }; }; };
};
hosts = { h0 = { ip = "198.18.0.2/24"; }; h1 = { ip = "198.18.1.2/24"; }; };
"""


class Spines:
    """Two Linux spines, each joined to both of LEAVES through a bridge that can be cut."""

    def __init__(self, rig, bfd=False):
        self._cables = rig.namespace()
        self.routers = [rig.router() for _ in range(2)]
        for number, spine in enumerate(self.routers):
            for leaf in "ab":
                rig.connect(f"{leaf}{number}", spine, f"to{leaf}", self._cables)
            spine.start(zebra=advertising("toa", "tob"), **({"bfdd": ""} if bfd else {}),
                        bgpd=unnumbered_peers(
                            65100, "toa", "tob", options=" neighbor weir bfd" * bfd))

    def set_silent(self, number, silent):
        """The spine's links keep their carriers."""
        for port in f"a{number}", f"b{number}":
            self._cables.run(f"ip link set {port}-far {'nomaster' if silent else f'master {port}'}")


class Announcer:
    """A BGP neighbour of the router `a` that announces routes as fast as TCP takes them."""

    LAB = """format = 1;
    defaults = { speed = "100M"; mtu = 1500; mode = "router"; };
    switches = {
      a = { bgp = { neighbours = ["east", "198.18.9.2"]; }; ports = {
        down = { link = "h0"; };
        east = { link = "b.west"; ip = "unnumbered"; };
        up = { device = "iface:a0"; ip = "198.18.9.1/24"; }; }; };
      b = { bgp = {}; ports = { down = { link = "h1"; }; west = { ip = "unnumbered"; }; }; };
    };
    hosts = { h0 = {}; h1 = {}; };
    """
    ADDRESS = bytes([198, 18, 9, 2])
    ASN = (65100).to_bytes(2, "big")

    def __init__(self, rig):
        namespace = rig.namespace()
        veth(rig.home, "a0", namespace, "eth0")
        namespace.run("ip address add 198.18.9.2/24 dev eth0")
        self._listener = namespace.socket(socket.AF_INET, socket.SOCK_STREAM)
        self._listener.bind(("198.18.9.2", 179))
        self._listener.listen()
        self._session = None

    def _send(self, kind, body):
        self._session.sendall(b"\xff" * 16 + struct.pack(">HB", 19 + len(body), kind) + body)

    def accept(self):
        """Sends OPEN with no hold time, KEEPALIVE and End-of-RIB."""
        self._session, _ = self._listener.accept()
        self._send(1, b"\4" + self.ASN + bytes(2) + self.ADDRESS + b"\0")
        self._send(4, b"")
        self._send(2, bytes(4))

    def announce(self, count):
        """The routes have the community NO_ADVERTISE, so that only `a` takes them in."""
        attributes = (b"\x40\1\1\0" + b"\x40\2\4\2\1" + self.ASN + b"\x40\3\4" + self.ADDRESS
                      + b"\xc0\x08\4\xff\xff\xff\2")
        for first in range(0, count, 1000):
            self._send(2, struct.pack(">HH", 0, len(attributes)) + attributes + b"".join(
                b"\x18" + (0x0b0000 + i).to_bytes(3, "big")
                for i in range(first, min(first + 1000, count))))
