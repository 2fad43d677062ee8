# SPDX-License-Identifier: BSD-3-Clause
"""The Debian package's units under systemd itself, in a guest, as an operator uses them."""

import json
import os
import shutil

import pytest
from conftest import PATIENCE_S
from frr_support import DAEMONS
from guests import Nic, guests  # noqa: F401
from jobs_support import profile_of
from namespaces import Tap
from scapy.layers.l2 import Ether
from test_install import package, public  # noqa: F401
from test_pci_guest import EAST, VIRTIO, WEST
from test_pci_guest import LAB as PCI_WIRE

pytestmark = [pytest.mark.rig, pytest.mark.slow]

UNITS = "weir-nightly.timer weir-nightly.service weir-switch.service weir-frr.service"
# The host's database of packages would take the guest a minute to read.
DPKG = "dpkg --admindir=/run/dpkg --force-depends"
CTL = "weir ctl --socket /run/weir-switch/control"
WIRE = PCI_WIRE.replace(WEST, "iface:eth0").replace(EAST, "iface:eth1")
SMALL = """format = 1;
defaults = { speed = "100M"; buffer = { size = "1MiB"; }; };
tester = { ring_slots = 64; memory = "8MiB"; };
"""
STAR = SMALL + 'fabric = { topology = "star"; hosts = 2; };'
ROUTERS = SMALL + """switches = {
  a = { mode = "router"; bgp = {}; ports = { p0 = { link = "b.p0"; }; }; };
  b = { mode = "router"; bgp = {}; ports = { p0 = {}; }; };
};"""


class Machine:
    """A guest with the package installed, and a NIC on each of the taps west and east."""

    def __init__(self, guest):
        self.guest = guest
        self.run = guest.run
        self._taps = Tap(guest.namespace, "west"), Tap(guest.namespace, "east")

    def write(self, path, text):
        self.run(f"mkdir -p {os.path.dirname(path)}; cat >{path} <<'END'\n{text}\nEND")

    def edit(self, unit, setting):
        """As `systemctl edit` does."""
        self.write(f"/etc/systemd/system/{unit}.service.d/override.conf", f"[Service]\n{setting}")
        self.run("systemctl daemon-reload")

    def start_switch(self, lab, options="", code=0):
        self.write("/etc/weir/lab.cfg", lab)
        self.write("/etc/default/weir-switch", f'WEIR_OPTIONS="{options}"')
        self.run("systemctl start weir-switch", code)

    def expect(self, unit, **properties):
        lines = self.run(f"systemctl show {unit}").stdout.splitlines()
        shown = dict(line.split("=", 1) for line in lines)
        assert {name: shown[name] for name in properties} == properties

    def wait_until(self, condition):
        """The condition is a shell command. Trying it more often would slow the guest down."""
        self.run(f"until {condition}; do sleep 2; done")

    def wait_for(self, unit, **properties):
        """Each value is a pattern of grep's."""
        patterns = " ".join(f"-e '{name}={value}'" for name, value in properties.items())
        self.wait_until(f"[ $(systemctl show {unit} | grep -cx {patterns}) = {len(properties)} ]")

    def journal(self, unit):
        return self.run(f"journalctl --sync; journalctl --output=cat --unit={unit}").stdout

    def result(self, path):
        return json.loads(self.run(f"cat {path}").stdout)

    def assert_forwards(self):
        frames = [bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", type=0x88B5)
                        / os.urandom(100)) for _ in range(10)]
        for sender, receiver in self._taps, self._taps[::-1]:
            sender.send(*frames)
            assert list(map(bytes, receiver.receive(len(frames)))) == frames


@pytest.fixture(scope="module")
def booted(guests, package):  # noqa: F811
    if not os.path.exists("/usr/lib/systemd/systemd"):
        pytest.skip("needs systemd: run scripts/install-deps.sh test")
    guest = guests.boot(Nic("west", model=f"{VIRTIO},addr=10"),
                        Nic("east", model=f"{VIRTIO},addr=11"), memory_mb=1024,
                        qemu=["-machine", "q35", "-device", "intel-iommu"],
                        kernel=["intel_iommu=on", "with_systemd=yes",
                                f"systemd.default_timeout_start_sec={PATIENCE_S}"],
                        modules=["tun"], lifetime_s=1800)
    shutil.copy(package, guest.folder / "weir.deb")
    guest.run(f"""until [ -S /run/systemd/private ]; do sleep 1; done
                  systemctl start basic.target
                  rm -rf /etc/weir /etc/default/weir-* /var/lib/weir /usr/local/bin/weir*
                  for nic in eth0 eth1; do
                      echo 1 >/proc/sys/net/ipv6/conf/$nic/disable_ipv6; ip link set $nic up
                  done
                  mkdir /run/dpkg; {DPKG} --install weir.deb
                  # The switch polls, and would leave the other services little of the one CPU.
                  systemctl set-property --runtime weir-switch CPUWeight=5""")
    assert guest.run("cat /proc/1/comm").stdout == "systemd\n"
    assert guest.run(f"systemctl is-active {UNITS}", code=3).stdout.split() == ["inactive"] * 4
    return Machine(guest)


@pytest.fixture
def machine(booted):
    yield booted
    # pytest shows this if the test has failed.
    print(booted.journal("weir-*"))
    booted.run("""systemctl stop 'weir-*'
                   rm -rf /etc/weir /etc/default/weir-* /etc/systemd/system/* /var/lib/weir
                   systemctl daemon-reload; systemctl reset-failed
                   journalctl --rotate --vacuum-time=1us""")


def test_the_switch_starts_reloads_survives_a_kill_and_stops(machine):
    machine.start_switch(WIRE, "--listen 127.0.0.1:9100 --gnmi 9339 --json /var/log/weir.json "
                               "--after 'sleep 1; echo the hook has ended'")
    machine.assert_forwards()
    machine.expect("weir-switch", ActiveState="active", StatusText="forwarding")
    assert "weir_" in machine.run("busybox wget -qO- http://127.0.0.1:9100/metrics").stdout

    machine.write("/etc/weir/lab.cfg", WIRE.replace("alpha = 1", "alpha = 4"))
    machine.run("systemctl reload weir-switch")
    reloaded = machine.run(f"{CTL} show runningconfiguration").stdout
    assert json.loads(reloaded)["switches"]["s0"]["buffer"]["alpha"] == 4
    machine.write("/etc/weir/lab.cfg", "nonsense")
    machine.run("systemctl reload weir-switch", code=1)
    assert "/etc/weir/lab.cfg:" in machine.journal("weir-switch")
    assert machine.run(f"{CTL} show runningconfiguration").stdout == reloaded
    machine.run("systemctl kill --signal=HUP weir-switch")
    machine.wait_for("weir-switch", ActiveState="active", NRestarts="0",
                     StatusText="forwarding; the lab was not reloaded")
    machine.assert_forwards()

    machine.write("/etc/weir/lab.cfg", WIRE)
    machine.run("systemctl kill --signal=KILL weir-switch")
    machine.wait_for("weir-switch", ActiveState="active", NRestarts="1")
    machine.assert_forwards()

    machine.run("systemctl stop weir-switch; test ! -e /run/weir-switch")
    machine.expect("weir-switch", ActiveState="inactive", Result="success")
    assert "the hook has ended\n" in machine.journal("weir-switch")
    ports = machine.result("/var/log/weir.json")["nodes"]["s0"]["ports"]
    assert [port["tx_frames"] for port in ports.values()] == [10, 10]


def test_a_switch_with_a_bad_lab_is_not_restarted(machine):
    machine.start_switch(WIRE.replace("eth1", "eth9"), code=1)
    machine.expect("weir-switch", ActiveState="failed", ExecMainStatus="2", NRestarts="0")
    assert "eth9" in machine.journal("weir-switch")


def test_the_switch_is_confined_and_restarted_before_its_clock_runs_out(machine):
    machine.expect("weir-switch", RuntimeMaxUSec="6month 2w 3d 9h")
    machine.edit("weir-switch", "RuntimeMaxSec=3s")
    machine.start_switch(WIRE, "--before 'touch /etc/x /usr/x; grep NoNewPrivs /proc/self/status'")
    machine.wait_for("weir-switch", NRestarts="[1-9].*")
    journal = machine.journal("weir-switch")
    assert "NoNewPrivs:\t1" in journal
    for path in "/etc/x", "/usr/x":
        assert f"'{path}': Read-only file system" in journal


def test_frr_serves_the_switch_from_boot_and_after_a_kill(machine):
    if not (DAEMONS / "bgpd").exists():
        pytest.skip("needs FRR: run scripts/install-deps.sh test")
    machine.write("/etc/weir/lab.cfg", ROUTERS)
    machine.run("systemctl enable weir-frr weir-switch; systemctl start multi-user.target")
    machine.wait_until("[ -s /run/weir-frr/a.frr/zebra.pid ]")
    daemon = machine.run("cat /run/weir-frr/a.frr/zebra.pid").stdout.strip()
    machine.run("systemctl kill --kill-whom=main --signal=KILL weir-frr")
    machine.wait_for("weir-frr", ActiveState="active", NRestarts="1")
    machine.run(f"test ! -e /proc/{daemon}")
    machine.wait_until(f"[ $({CTL} show bgp summary | grep -c established) = 2 ]")
    machine.run("systemctl stop weir-frr")
    machine.run("busybox pidof bgpd zebra", code=1)
    machine.expect("weir-frr", ActiveState="inactive", Result="success")
    machine.expect("weir-switch", ActiveState="active", NRestarts="0")


def test_the_timer_runs_the_nightly_job_against_the_switch(machine):
    machine.run("systemctl start weir-nightly", code=1)
    machine.expect("weir-nightly", ActiveState="failed", ExecMainStatus="2")
    assert "holds no baseline" in machine.journal("weir-nightly")

    machine.write("/etc/weir/profiles/small.cfg", profile_of(
        small={"pattern": "incast", "from": "h0", "to": "h1", "size": "100KB"}))
    machine.start_switch(STAR, "--slowdown 10")
    options = "--profiles /etc/weir/profiles --tests none -- --slowdown 10"
    machine.write("/etc/default/weir-nightly", f'WEIR_OPTIONS="{options}"')
    machine.run(f"""weir-nightly --record --runs 1 /etc/weir/lab.cfg /var/lib/weir/baselines \\
                        {options}
                    rm -r /var/lib/weir/nightly-results
                    systemctl reset-failed; date --set='tomorrow 01:00'
                    systemctl enable --now weir-nightly.timer""")
    machine.expect("weir-nightly", ActiveState="inactive")
    machine.run("date --set=01:59:59")
    night = "/var/lib/weir/nightly-results/*"
    machine.wait_until(f"[ -s {night}/summary.txt ]")
    machine.run("systemctl stop weir-switch")
    machine.wait_for("weir-nightly", ActiveState="inactive", Result="success")
    assert "Verdict: pass." in machine.run(f"cat {night}/summary.txt").stdout
    assert machine.result(f"{night}/small.json")["jobs"]["small"]["delivered_bytes"] == 100_000

    hooks = "--before 'touch /run/began; sleep 600' --after 'sleep 1; touch /run/ended'"
    machine.write("/etc/default/weir-nightly", f'WEIR_OPTIONS="{options} {hooks}"')
    machine.run("systemctl start --no-block weir-nightly")
    machine.wait_until("[ -e /run/began ]")
    machine.run("systemctl stop weir-nightly; test -e /run/ended")


def test_the_switch_sets_up_its_nics_and_runs_until_the_package_is_removed(machine):
    """This goes last, since it leaves the guest with neither its interfaces nor the package."""
    machine.run("ip link set eth0 down; ip link set eth1 down")
    machine.edit("weir-switch", f"ExecStartPre=weir-setup-nic --huge-pages 256M {WEST} {EAST}")
    machine.start_switch(PCI_WIRE)
    machine.assert_forwards()
    machine.run("systemctl kill --signal=KILL weir-switch")
    machine.wait_for("weir-switch", ActiveState="active", NRestarts="1")
    machine.assert_forwards()

    process = machine.run("systemctl show --property=MainPID --value weir-switch").stdout.strip()
    machine.run(f"systemctl enable weir-switch weir-nightly.timer; {DPKG} --install weir.deb")
    machine.expect("weir-switch", MainPID=process, NeedDaemonReload="no")
    machine.assert_forwards()
    machine.run(f"{DPKG} --purge weir; test ! -e /proc/{process}")
    assert machine.run("find /etc/systemd -name 'weir*' -type l").stdout == ""
