# SPDX-License-Identifier: BSD-3-Clause
"""ping between two Linux stacks: a guest's, with its own MACsec, and the host's, behind weir's."""

import dataclasses
import random

import pytest
from conftest import PATIENCE_S
from guests import Nic, guests  # noqa: F401
from macsec_support import drops, macsec, write_keys  # noqa: F401
from namespaces import veth
from test_wire import namespace  # noqa: F401

pytestmark = pytest.mark.rig

# The guest's MTU of 1500, less the SecTAG and the ICV.
MTU = 1468


@dataclasses.dataclass
class Link:
    """The guest's ethN, a wire of weir's, and the host's plainN."""

    index: int
    cipher: str
    encrypt: bool
    send_sci: bool

    def __post_init__(self):
        n = self.index
        secrets = random.Random(n)
        self.key, self.guest_key = (secrets.randbytes(int(self.cipher[-3:]) // 8).hex()
                                    for _ in range(2))
        self.salt = secrets.randbytes(12).hex() if "xpn" in self.cipher else None
        # Extended numbers pass a multiple of 2^32 during the pings.
        self.pn = 3 * 2**32 - 2 if self.salt else 1
        # Without an SCI in the frame, Linux takes the source MAC for it.
        self.mac, self.guest_mac = f"02:00:00:00:0a:{n:02x}", f"02:00:00:00:0b:{n:02x}"

    def switch(self, folder):
        n = self.index
        salt = f"salt={self.salt}" if self.salt else ""
        write_keys(folder / f"keys{n}", f"an={n % 4} key={self.key} peer_key={self.guest_key} "
                                        f"pn={self.pn} peer_pn={self.pn} {salt}")
        return f"""s{n} = {{ mode = "wire"; ports = {{
            plain = {{ device = "iface:weir{n}"; }};
            secure = {{ device = "iface:tap{n}"; macsec = {{
                cipher = "{self.cipher}"; key_file = "keys{n}"; encrypt = {self.encrypt};
                send_sci = {self.send_sci}; sci = "{self.mac}"; peer_sci = "{self.guest_mac}";
                ssci = 1; peer_ssci = 2; }}; }}; }}; }};"""

    def guest_commands(self):
        def association(ssci, key):
            numbers = f"xpn {self.pn} salt {self.salt} ssci {ssci}" if self.salt else "pn 1"
            return f"sa {self.index % 4} {numbers} on key {ssci:032x} {key}"

        n, on = self.index, {True: "on", False: "off"}
        return f"""link set eth{n} up
            link add link eth{n} macsec{n} type macsec port 1 cipher {self.cipher} \
                encrypt {on[self.encrypt]} send_sci {on[self.send_sci]} \
                replay on window 0 encodingsa {n % 4}
            macsec add macsec{n} tx {association(2, self.guest_key)}
            macsec add macsec{n} rx port 1 address {self.mac}
            macsec add macsec{n} rx port 1 address {self.mac} {association(1, self.key)}
            address add 10.0.{n}.2/24 dev macsec{n}
            link set macsec{n} up
            """


LINKS = [Link(index, *row) for index, row in enumerate([
    ("gcm-aes-128", True, True), ("gcm-aes-256", True, False), ("gcm-aes-128", False, True),
    ("gcm-aes-xpn-128", False, False), ("gcm-aes-xpn-256", True, True)])]


def test_ping_crosses_both_ways(weir, guests, namespace, tmp_path):  # noqa: F811
    guest = guests.boot(*(Nic(f"tap{link.index}", mac=link.guest_mac) for link in LINKS),
                        modules=["macsec", "gcm", "ctr", "ghash-generic"],
                        kernel=["ipv6.disable=1"])
    host = namespace()
    for link in LINKS:
        veth(host, f"plain{link.index}", guest.namespace, f"weir{link.index}")
        host.run(f"ip link set plain{link.index} address {link.mac} mtu {MTU}")
        host.run(f"ip address add 10.0.{link.index}.1/24 dev plain{link.index}")
    (tmp_path / "lab.cfg").write_text(f"""format = 1;
        defaults = {{ speed = "1G"; mtu = {MTU}; buffer = {{ size = "1MiB"; }}; }};
        switches = {{ {"".join(link.switch(tmp_path) for link in LINKS)} }};""")
    (guest.folder / "batch").write_text("".join(link.guest_commands() for link in LINKS))
    guest.run("ip -batch batch")

    switch = weir.start("switch", "lab.cfg", "--json", "-", "--duration", f"{PATIENCE_S}s",
                        prefix=guest.namespace.prefix)
    switch.wait_for("^forwarding")
    for link in LINKS:
        for size in (0, 56, MTU - 28):
            host.run(f"ping -c 1 -W {PATIENCE_S // 4} -s {size} 10.0.{link.index}.2")
    guest.run("\n".join(f"busybox ping -c 1 -W {PATIENCE_S // 4} -s {size} 10.0.{link.index}.1"
                        for link in LINKS for size in (8, MTU - 28)))

    nodes = switch.stop(0).json["nodes"]
    for link in LINKS:
        port = nodes[f"s{link.index}"]["ports"]["secure"]
        assert drops(port) == {} and port["macsec_rx_frames"] == port["rx_frames"] >= 6
        assert port["macsec_tx_frames"] == port["tx_frames"] >= 6
