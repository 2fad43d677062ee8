# SPDX-License-Identifier: BSD-3-Clause
"""DCBX on a veth pair, with Debian's lldpad and lldpd at the other end."""

import pathlib
import re
import shutil
import subprocess

import pytest
from conftest import PATIENCE_S
from live_support import sets, wait_until
from namespaces import TOOLS, Tap, veth
from shipped import WIRE
from test_wire import SMALL, namespace  # noqa: F401

pytestmark = pytest.mark.rig

IEEE = "00,80,c2"


class Link:
    """far:eth0 -- port west of a weir switch. The daemon gets a /run and a /dev/shm of its own."""

    def __init__(self, weir, make_namespace):
        self._weir = weir
        self._daemon = None
        self.far, self._near, self.east = make_namespace(), make_namespace(), make_namespace()
        veth(self.far, "eth0", self._near, "weir-west")
        veth(self.east, "eth0", self._near, "weir-east")

    def start_daemon(self, name, *args):
        if shutil.which(name, path=TOOLS["PATH"]) is None:
            pytest.skip(f"needs {name}: run scripts/install-deps.sh test")
        private = 'mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && exec "$@"'
        self._daemon = subprocess.Popen([*self.far.prefix, "sh", "-c", private, "sh", name, *args],
                                        env=TOOLS)
        wait_until(lambda: pathlib.Path(f"/proc/{self._daemon.pid}/comm").read_text().strip()
                   == name or self._daemon.poll() is not None)
        assert self._daemon.poll() is None

    def ask(self, line):
        """What a client of the daemon prints; None if it fails."""
        done = subprocess.run(["nsenter", "-t", str(self._daemon.pid), "-n", "-m", *line.split()],
                              capture_output=True, text=True, env=TOOLS, timeout=PATIENCE_S)
        return done.stdout if done.returncode == 0 else None

    def start_switch(self, *overrides):
        switch = self._weir.start("switch", WIRE, "--json", "-", "--duration", f"{PATIENCE_S}s",
                                  *sets(*SMALL, *overrides), prefix=self._near.prefix)
        switch.wait_for("^forwarding")
        return switch

    def close(self):
        if self._daemon is not None:
            self._daemon.terminate()
            self._daemon.wait(PATIENCE_S)


@pytest.fixture
def link(weir, namespace):  # noqa: F811
    made = Link(weir, namespace)
    yield made
    made.close()


def test_lldpad_reads_our_dcbx(link):
    link.start_daemon("lldpad", "-p", "-f", "/run/lldpad.conf")
    wait_until(lambda: link.ask("lldptool set-lldp -i eth0 adminStatus=rxtx") is not None)
    switch = link.start_switch(
        'switches.s0.ports.west.dcbx={weights=(20, 1, 1, 70, 5, 1, "strict", 2)}',
        'switches.s0.ports.west.lldp={interval="1s"; hold=100}')
    told = wait_until(lambda: re.search("End of LLDPDU", link.ask("lldptool -tni eth0") or ""))
    text = " ".join(told.string.split())
    tables = ("PRIO_MAP: 0:0 1:1 2:2 3:3 4:4 5:5 6:6 7:7 TC Bandwidth: 20% 1% 1% 70% 5% 1% 0% 2% "
              "TSA_MAP: 0:ets 1:ets 2:ets 3:ets 4:ets 5:ets 6:strict 7:ets")
    for part in ("Ifname: west", "Time to Live TLV 101", "System Name TLV s0",
                 f"ETS Configuration TLV Willing: no CBS: not supported MAX_TCS: 8 {tables}",
                 f"ETS Recommendation TLV {tables}", "PFC TLV Willing: no", "PFC enabled: 3",
                 "Prio 3 Sel 3 P-ID UDP or DCCP Port: 4791", "Prio:3 dscp: 03, 26,"):
        assert part in text, told.string
    switch.stop(0)


def test_a_willing_port_adopts_what_lldpd_sends(link):
    """lldpd knows nothing of DCBX, and is given these TLVs as bytes."""
    link.start_daemon("lldpd", "-d", "-I", "eth0", "-O", "/dev/null", "-u", "/run/l.socket")
    lldpcli = "lldpcli -u /run/l.socket"
    # lldpd starts paused, and a change that is made before it has resumed can write that back.
    wait_until(lambda: re.search(r"Transmitted: +[1-9]",
                                 link.ask(f"{lldpcli} show statistics") or ""))
    recommendation = "00,00,01,00,20,28,3c,00,00,00,00,00,00,02,02,00,00,00,00,00,00"
    for line in ("configure system hostname their-switch",
                 f"configure lldp custom-tlv oui {IEEE} subtype 10 oui-info {recommendation}",
                 f"configure lldp custom-tlv oui {IEEE} subtype 11 oui-info 08,08",
                 f"configure lldp custom-tlv oui {IEEE} subtype 12 oui-info 00,63,12,b7",
                 "configure lldp tx-interval 1", "configure lldp tx-hold 100"):
        wait_until(lambda line=line: link.ask(f"{lldpcli} {line}") is not None)
    beyond = Tap(link.east, "eth0")
    switch = link.start_switch("switches.s0.ports.west.dcbx={willing=true; pfc=[]}")

    def lldpd_hears(pfc):
        return f"unknown-tlv={pfc}\n" in link.ask(f"{lldpcli} -f keyvalue show neighbors details")

    wait_until(lambda: lldpd_hears("81,08"))
    Tap(link.far, "eth0").send(b"\x02" * 12 + b"\x88\xb5".ljust(48, b"\0"))
    assert beyond.receive(1)[0].type == 0x88B5, "LLDP went through the wire"
    lldp = switch.stop(0).json["nodes"]["s0"]["ports"]["west"]["lldp"]
    assert lldp["neighbours"][0]["system_name"] == "their-switch"
    assert lldp["dcbx"] == {
        "willing": True, "mismatch": False,
        "pfc": {"state": "adopted", "reason": None, "priorities": [3]},
        "ets": {"state": "adopted", "reason": None, "traffic_classes": [0, 0, 0, 1, 0, 0, 2, 0],
                "percents": [40, 60, 0, 0, 0, 0, 0, 0], "algorithms": ["ets"] * 2 + ["strict"] * 6},
        "application": {"state": "agreed", "reason": None, "roce_priority": 3, "roce_dscp": 26}}
