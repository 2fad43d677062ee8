# SPDX-License-Identifier: BSD-3-Clause
"""EVPN type-5 routes from FRR, between weir's VTEP and Linux's, and between weir's own."""

import json
import shlex
import socket

import frr_support
import guests as guest_support
import pytest
from conftest import BINARY, PATIENCE_S
from frr_support import PATIENT, SCRIPT, advertising, speaker, unnumbered_peers
from jobs_support import profile_of
from live_support import SMALL, port_of, wait_until
from namespaces import veth

guests = guest_support.guests
rig = frr_support.rig

# h0 and the Linux machine at `west` are behind weir's VTEP, and h1 is behind Linux's.
LAB = """format = 1;
defaults = { speed = "20M"; mtu = 1400; };
switches = { leaf = {
  mode = "router"; bgp = { asn = 65001; };
  ports = { down = { link = "h0"; ip = "192.168.0.1/24"; };
            west = { device = "iface:west"; ip = ["192.168.1.1/24", "2001:db8:1::1/64"]; };
            up = { device = "iface:uplink"; ip = "unnumbered"; mtu = 1500; }; };
  vxlan = { source = "10.0.0.1"; tenants = { red = { vni = 5001; ports = ["down", "west"]; }; }; };
}; };
hosts = { h0 = {};
          h1 = { device = "iface:h1"; ip = "192.168.2.2/24"; gateway = "192.168.2.1"; }; };
"""
# This Linux has its tenant in the default VRF, so its policy keeps the two kinds of route apart.
POLICY = """ip prefix-list VTEP permit 10.0.0.2/32
route-map UNDERLAY permit 1
 match ip address prefix-list VTEP
route-map TENANT deny 1
 match ip address prefix-list VTEP
route-map TENANT permit 2
"""
FAMILIES = """ address-family ipv4 unicast
  network 10.0.0.2/32
  network 192.168.2.0/24
  neighbor weir route-map UNDERLAY out
 address-family ipv6 unicast
  network 2001:db8:2::/64
 address-family l2vpn evpn
  neighbor weir activate
  advertise-all-vni
  advertise ipv4 unicast route-map TENANT
  advertise ipv6 unicast
"""


def write(source, target, size="200KB"):
    return {"pattern": "incast", "from": source, "to": target, "size": size,
            "transport": {"timeout": "1h", "pmtu": 1024}}


def linux_vtep(rig):
    vtep = rig.router()
    rig.connect("uplink", vtep, "toleaf")
    rig.connect("h1", vtep, "toh1")
    for line in ["address add 10.0.0.2/32 dev lo", "address add 192.168.2.1/24 dev toh1",
                 "address add 2001:db8:2::1/64 dev toh1", "link add br5001 type bridge",
                 "link add vni5001 type vxlan id 5001 local 10.0.0.2 dstport 4789 nolearning "
                 "tos inherit", "link set vni5001 master br5001 up", "link set br5001 up"]:
        vtep.run(f"ip {line}")
    vtep.start(zebra="vni 5001\n" + advertising("toleaf"),
               bgpd=POLICY + unnumbered_peers(65100, "toleaf", families=FAMILIES))
    return vtep


def test_ping_and_roce_cross_by_type_5_routes(rig, weir, tmp_path):
    vtep = linux_vtep(rig)
    west = rig.namespace()
    veth(rig.home, "west", west, "eth0")
    for line in ["address add 192.168.1.2/24 dev eth0", "route add default via 192.168.1.1",
                 "address add 2001:db8:1::2/64 dev eth0 nodad",
                 "route add default via 2001:db8:1::1"]:
        west.run(f"ip {line}")
    (tmp_path / "lab.cfg").write_text(LAB)
    (tmp_path / "profile.cfg").write_text(profile_of(out=write("h0", "h1"), back=write("h1", "h0")))
    rig.start_frr()
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch")

    # It learns the remote VTEP and two of the tenant's prefixes, and announces as much.
    wait_until(lambda: speaker(running, "leaf")["routes"] == 3)
    wait_until(lambda: {(route["dst"], route["dev"]) for route in vtep.routes("proto bgp")} == {
        ("10.0.0.1", "toleaf"), ("192.168.0.0/24", "br5001"), ("192.168.1.0/24", "br5001")})
    for target in "192.168.2.1", "2001:db8:2::1":
        west.run(f"ping -n -c 2 -i 0.05 -w {PATIENCE_S} {target}")

    running.ctl("load", "profile.cfg")
    running.ctl("start")
    wait_until(lambda: [job["delivered_bytes"] for job in running.get("/v1/jobs")["jobs"]]
               == [200000] * 2)
    assert running.port("leaf.down")["encapsulated_frames"] >= 196
    assert running.port("leaf.up")["decapsulated_frames"] >= 196

    # weir keeps its tunnel without FRR. Linux does not keep the way back.
    rig.stop_frr()
    wait_until(lambda: speaker(running, "leaf")["keeps_routes"])
    before = running.port("leaf.west")["encapsulated_frames"]
    west.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"", ("192.168.2.2", 9))
    wait_until(lambda: running.port("leaf.west")["encapsulated_frames"] > before)


# Without auto_routes, the tunnels can only be EVPN's. Both tenants have the same addresses.
TWO_TENANTS = """format = 1;
fabric = { topology = "leaf-spine"; leaves = 2; spines = 1; hosts_per_leaf = 2; };
defaults = { speed = "10M"; bgp = {}; vxlan = { tenants = {
  red = { vni = 5001; hosts = "h0,h2"; }; blue = { vni = 5002; hosts = "h1,h3"; }; }; }; };
switches = { leaf0 = { auto_routes = false; }; leaf1 = { auto_routes = false; }; };
hosts = { h0 = { ip = "192.168.0.2/24"; }; h1 = { ip = "192.168.0.2/24"; };
          h2 = { ip = "192.168.1.2/24"; }; h3 = { ip = "192.168.1.2/24"; }; };
"""


@pytest.mark.rig
def test_each_tenant_has_a_vrf(rig, guests):
    """In a guest, since not every kernel has VRF devices."""
    guest = guests.boot(memory_mb=1024, modules=["tun", "bridge", "vxlan", "vrf"])
    (guest.folder / "lab.cfg").write_text(TWO_TENANTS)
    (guest.folder / "profile.cfg").write_text(
        profile_of(red=write("h0", "h2", "10KB"), blue=write("h3", "h1", "10KB")))
    guest.start(f"exec {SCRIPT}")
    guest.run(shlex.join([str(BINARY), "run", "lab.cfg", "profile.cfg", *SMALL, *PATIENT,
                          "--slowdown", "10", "--json", "result.json"]))
    result = json.loads((guest.folder / "result.json").read_text())
    assert [job["delivered_bytes"] for job in result["jobs"].values()] == [10000] * 2
    assert port_of(result, "leaf1.p2")["decapsulated_frames"] >= 10
