# SPDX-License-Identifier: BSD-3-Clause
"""ping between a guest's 802.3ad bond and the host's own stack, through a bridge of weir's."""

import pytest
from conftest import PATIENCE_S
from control_support import Running
from guests import Nic, guests  # noqa: F401
from live_support import SMALL, wait_until
from liveness_support import log_of
from namespaces import veth
from test_wire import namespace  # noqa: F401

pytestmark = pytest.mark.rig

LAB = """format = 1;
defaults = { speed = "1G"; mtu = 1500; };
switches = { s = {
  ports = { m0 = { device = "iface:tap0"; }; m1 = { device = "iface:tap1"; };
            plain = { device = "iface:plain"; }; };
  lags = { po0 = { ports = ["m0", "m1"]; lacp = {}; }; }; }; };
"""
# Linux's 802.3ad leaves out a NIC that has no speed and duplex.
MODEL = "virtio-net-pci,speed=1000,duplex=full"
BOND = """ip link add lag0 type bond mode 802.3ad miimon 100 lacp_rate fast
ip link set eth0 master lag0
ip link set eth1 master lag0
ip address add 10.0.0.2/24 dev lag0
ip link set lag0 up"""


def test_a_bond_comes_up_and_survives_losing_either_member(weir, guests, namespace,  # noqa: F811
                                                           tmp_path):
    guest = guests.boot(Nic("tap0", model=MODEL), Nic("tap1", model=MODEL), modules=["bonding"])
    host = namespace()
    veth(host, "eth0", guest.namespace, "plain")
    host.run("ip address add 10.0.0.1/24 dev eth0")
    guest.run(BOND)
    (tmp_path / "lab.cfg").write_text(LAB)
    switch = Running(weir, tmp_path, "switch", "lab.cfg", *SMALL, prefix=guest.namespace.prefix)

    def wait_for_members(*states):
        wait_until(lambda: tuple(each["state"] for each in switch.get("/v1/lacp")["members"])
                   == states)
        host.run(f"ping -n -c 3 -i 0.05 -w {PATIENCE_S} 10.0.0.2")

    wait_for_members("up", "up")
    ours = switch.get("/v1/lacp")["members"][0]["actor"]["system"]
    guest.run(f"""until grep -q 'Number of ports: 2' /proc/net/bonding/lag0; do sleep 0.1; done
                  grep -q 'Partner Mac Address: {ours}' /proc/net/bonding/lag0""")
    # The tap keeps its carrier, so only LACP can tell weir.
    for index, states in enumerate([("down", "up"), ("up", "down")]):
        guest.run(f"ip link set eth{index} down")
        wait_for_members(*states)
        guest.run(f"ip link set eth{index} up")
        wait_for_members("up", "up")
    assert log_of(switch.stop(), "lacp_down").keys() == {"s.m0", "s.m1"}
