# SPDX-License-Identifier: BSD-3-Clause
"""BFD on veth pairs, with FRR's bfdd at the other end."""

import json
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

import pytest
from conftest import PATIENCE_S
from control_support import Running
from live_support import SMALL, port_of, shortfalls, wait_until
from liveness_support import log_of
from namespaces import command, veth
from test_wire import namespace  # noqa: F401

pytestmark = pytest.mark.rig

FRR = pathlib.Path("/usr/lib/frr")
LAB = """format = 1;
defaults = { speed = "1G"; mtu = 1500; bfd = { interval = "100ms"; multiplier = 10; }; };
switches = { r = { mode = "router"; ports = {
  learned = { device = "iface:learned"; ip = "198.18.0.1/24"; };
  byarp   = { device = "iface:byarp"; ip = "198.18.1.1/24"; bfd = { neighbour = "198.18.1.2"; }; };
  bynd    = { device = "iface:bynd"; ip = "2001:2::1/64"; bfd = { neighbour = "2001:2::2"; }; };
  byra    = { device = "iface:byra"; ip = "198.18.3.1/24"; mac = "02:00:00:00:00:01"; };
}; }; };
"""
# By port: FRR's address, and weir's. FRR speaks first only on the first of them.
LINKS = {"learned": ("198.18.0.2/24", "198.18.0.1"), "byarp": ("198.18.1.2/24", "198.18.1.1"),
         "bynd": ("2001:2::2/64", "2001:2::1"), "byra": ("fe80::2/64", "fe80::ff:fe00:1")}
ZEBRA = "interface byra\n no ipv6 nd suppress-ra\n ipv6 nd ra-interval 1\n"


def peer(port):
    theirs, ours = LINKS[port]
    return f"peer {ours} local-address {theirs.split('/')[0]} interface {port}"


class Frr:
    """zebra and bfdd in a namespace, with a folder of their own."""

    def __init__(self, far):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="weir-frr-"))
        self.daemons = {}
        self._far = far
        shutil.chown(self.folder, "frr", "frr")

    def start(self, name, config, *args):
        stem = self.folder / name
        stem.with_suffix(".conf").write_text(config)
        self.daemons[name] = subprocess.Popen(
            [*self._far.prefix, FRR / name, "-f", f"{stem}.conf", "-i", f"{stem}.pid", "-P", "0",
             "-z", self.folder / "zserv", "--vty_socket", self.folder, *args],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(stem.with_suffix(".vty").exists)

    def ask(self, *lines):
        return command("vtysh", "--vty_socket", str(self.folder), "-d", "bfdd",
                       *(word for line in lines for word in ("-c", line)))

    def peers(self):
        return {each["interface"]: each for each in json.loads(self.ask("show bfd peers json"))}

    def close(self):
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait(PATIENCE_S)
        shutil.rmtree(self.folder)


@pytest.fixture
def rig(weir, namespace, tmp_path):  # noqa: F811
    """weir and FRR, once all their sessions are up."""
    if not (FRR / "bfdd").exists() or os.geteuid() != 0:
        pytest.skip("needs root, and FRR: run scripts/install-deps.sh test")
    near, far = namespace(), namespace()
    far.forward(6)
    for port, (address, _) in LINKS.items():
        veth(near, port, far, port)
        far.run(f"ip address add {address} dev {port} {'nodad' if ':' in address else ''}")
    (tmp_path / "lab.cfg").write_text(LAB)
    router = Running(weir, tmp_path, "switch", "lab.cfg", *SMALL, prefix=near.prefix)
    frr = Frr(far)
    try:
        frr.start("zebra", ZEBRA)
        frr.start("bfdd", "bfd\n" + "".join(
            f" {peer(port)}\n  detect-multiplier 12\n  receive-interval 150\n"
            f"  transmit-interval 50\n{'' if port == 'learned' else '  passive-mode'}\n exit\n"
            for port in LINKS), "--bfdctl", frr.folder / "bfdd.sock")
        wait_until(lambda: is_up(router, frr))
        yield router, frr
    finally:
        frr.close()


def sessions(router):
    return {each["port"]: each for each in router.get("/v1/bfd")["sessions"]}


def is_up(router, frr):
    """At both ends, and at the real intervals."""
    ours, theirs = sessions(router), frr.peers()
    return all(ours[port]["state"] == theirs.get(port, {}).get("status") == "up"
               and ours[port]["detection_s"] < 2 and theirs[port]["remote-transmit-interval"] == 100
               for port in LINKS)


def test_sessions_come_up_and_notice_that_bfdd_has_stopped(rig):
    router, frr = rig
    for port, session in sessions(router).items():
        assert (session["neighbour"], session["address"]) == (LINKS[port][0].split("/")[0],
                                                              LINKS[port][1])
        assert (session["tx_interval_s"], session["detection_s"]) == pytest.approx((0.15, 1.2))
    assert {each["remote-detect-multiplier"] for each in frr.peers().values()} == {10}

    frr.daemons["bfdd"].send_signal(signal.SIGSTOP)
    wait_until(lambda: {each["diagnostic"] for each in sessions(router).values()}
               == {"detection-time-expired"})
    frr.daemons["bfdd"].send_signal(signal.SIGCONT)
    wait_until(lambda: is_up(router, frr))

    frr.ask("configure", "bfd", peer("byarp"), "shutdown")
    wait_until(lambda: sessions(router)["byarp"]["neighbour_state"] == "admin-down")
    result = router.stop()
    detail = log_of(result, "bfd_down")["r.byarp"][-1]["detail"]
    assert detail == "the neighbour shut the session down"
    assert not any(port_of(result, f"r.{port}")["drop_reasons"]["bfd_invalid"] for port in LINKS)


def test_a_stall_of_weirs_is_not_blamed_on_frr(rig):
    router, frr = rig
    router.process.popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: {each["status"] for each in frr.peers().values()} == {"down"})
    router.process.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: is_up(router, frr))
    result = router.stop(3)
    assert "keepalive_lapse" in shortfalls(result)
    assert log_of(result, "bfd_down")["r.learned"][-1]["detail"].startswith("weir was late")
