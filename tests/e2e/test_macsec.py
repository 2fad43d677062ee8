# SPDX-License-Identifier: BSD-3-Clause
"""MACsec in virtual time and live, with scapy and tshark reading and writing the frames."""

import os
import signal
import subprocess

import pytest
from conftest import PATIENCE_S, ROOT
from live_support import sets, wait_until
from macsec_support import LAB, drops, macsec, write_keys  # noqa: F401
from namespaces import Tap, veth
from scapy.contrib.macsec import MACsec, MACsecSA
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader
from shipped import INCAST, WIRE
from test_wire import SMALL, namespace  # noqa: F401

# scapy's MACsec uses names that scapy itself has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:scapy")

KEYS = [bytes(range(first, first + 32)) for first in (0x40, 0x80)]
OURS, THEIRS = 0x02000000000A0001, 0x02000000000B0001
TWO_HOSTS = ("fabric.hosts=2", "jobs.incast.size=10KB")


def association(sci, key, an=0, pn=1, encrypt=True, send_sci=True, **xpn):
    return MACsecSA(sci, an, pn, key, 16, encrypt, send_sci, **xpn)


def protect(frame, *args, **keywords):
    sa = association(*args, **keywords)
    return bytes(sa.encrypt(sa.encap(frame)))


def unprotect(frame, *args, **keywords):
    sa = association(*args, **keywords)
    return sa.decap(sa.decrypt(frame))


def captures(*specs):
    return [f"--capture={spec}" for spec in specs]


def frames_in(path):
    with path.open("rb") as file:
        return [data for data, _ in RawPcapReader(file)]


@pytest.mark.parametrize("cipher, encrypt, send_sci", [
    ("gcm-aes-128", True, False), ("gcm-aes-256", False, True),
    ("gcm-aes-xpn-128", False, False), ("gcm-aes-xpn-256", True, True)])
def test_scapy_reads_a_simulation(sim, tmp_path, cipher, encrypt, send_sci):
    sim(LAB, INCAST, *TWO_HOSTS, f"defaults.macsec.cipher={cipher}",
        f"defaults.macsec.encrypt={encrypt}", f"defaults.macsec.send_sci={send_sci}",
        f"hosts.h1.macsec.sci=\"{OURS:016x}\"", "hosts.h1.macsec.ssci=77",
        "hosts.h1.mac=02:00:00:00:00:0a", options=captures("h1.p0=a.pcap")).json
    sent = [Ether(data) for data in frames_in(tmp_path / "a.pcap") if data[11] == 0x0A]
    xpn = {"xpn_en": True, "ssci": 77, "salt": bytes(12)} if "xpn" in cipher else {}
    key = b"\1" * (int(cipher[-3:]) // 8)
    plain = [unprotect(frame, OURS, key, encrypt=encrypt, send_sci=send_sci, **xpn)
             for frame in sent]
    assert [frame[MACsec].PN for frame in sent] == list(range(1, len(sent) + 1))
    assert {len(a) - len(b) for a, b in zip(sent, plain)} == {32 if send_sci else 24}
    data = [frame for frame in plain if BTH in frame]
    assert len(data) == 3
    for frame in data:
        assert bytes(frame)[-4:] == frame[BTH].compute_icrc(None)


def test_tshark_reads_the_tags_of_a_rekeying(sim, tmp_path):
    result = sim(LAB, INCAST, "fabric.hosts=2", "jobs.incast.size=200KB",
                 "defaults.macsec.rekey_after=10", "defaults.macsec.encrypt=false",
                 "hosts.h1.macsec.sci=02:00:00:00:00:0a/7", options=captures("h1.p0=a.pcap")).json
    fields = ["macsec.AN", "macsec.PN", "macsec.SCI.system_identifier", "macsec.TCI.E"]
    lines = subprocess.run(
        ["tshark", "-r", tmp_path / "a.pcap", "-Y", "macsec.SCI.port_identifier == 7", "-Tfields",
         *(f"-e{field}" for field in fields)],
        capture_output=True, text=True, check=True, timeout=PATIENCE_S).stdout.splitlines()
    port = result["nodes"]["h1"]["ports"]["p0"]
    assert len(lines) == port["macsec_tx_frames"] > 40 and port["macsec_rekeys"] == 3
    for index, (an, pn, mac, encrypted) in enumerate(line.split() for line in lines):
        turn = min(index // 10, 3)
        assert (int(an, 0), int(pn), mac) == (turn, index - 10 * turn + 1, "02:00:00:00:00:0a")
        assert encrypted in ("0", "False")


@pytest.mark.parametrize("pfc", ["clear", "strict"])
def test_an_incast_is_lossless_and_marked(sim, tmp_path, pfc):
    result = sim(LAB, INCAST, "jobs.incast.size=2MB", "defaults.buffer.size=8MiB",
                 f"defaults.macsec.pfc={pfc}", "defaults.macsec.rekey_after=200",
                 options=captures("h1.p0=a.pcap")).json
    totals = result["totals"]
    assert totals["drops"] == totals["retransmitted_frames"] == 0
    assert totals["pfc_rx_frames"] == totals["pfc_tx_frames"] > 0
    assert result["jobs"]["incast"]["ecn_marked_frames"] > 0
    assert totals["icrc_checked_frames"] >= totals["data_rx_frames"]
    # Ethernet, IP, UDP, BTH and ICRC; SecTAG and ICV; FCS, preamble and gap.
    line_bps = 100e9 * 4096 / (4096 + 58 + 32 + 24)
    assert 0.993 < result["jobs"]["incast"]["goodput_bps"] / line_bps < 1

    frames = frames_in(tmp_path / "a.pcap")
    types = {frame[12:14].hex() for frame in frames}
    assert types == ({"88e5", "8808"} if pfc == "clear" else {"88e5"})
    port = result["nodes"]["h1"]["ports"]["p0"]
    assert port["rx_bytes"] + port["tx_bytes"] == sum(map(len, frames))


def test_a_stream_counts_the_tag_in_its_rate(sim):
    result = sim(LAB, ROOT / "traffic-profiles/stream.cfg", "jobs.load.frame=62",
                 "jobs.load.duration=100us").json
    expected = 2 * 0.45 * 100e9 * 100e-6 / (8 * (62 + 32 + 24))
    assert result["totals"]["data_rx_frames"] == pytest.approx(expected, abs=2)


def test_the_largest_mtu_has_room_for_a_vlan_and_the_tag(sim):
    result = sim(LAB, ROOT / "traffic-profiles/stream.cfg", "defaults.mtu=9216", "defaults.vlan=7",
                 "jobs.load.frame=9234", "jobs.load.duration=100us").json
    assert result["totals"]["data_rx_frames"] == result["totals"]["data_tx_frames"] > 0


def test_auto_headroom_counts_the_tag(sim):
    def headroom(*overrides):
        result = sim(LAB, INCAST, *TWO_HOSTS, *overrides).json
        return result["nodes"]["s0"]["buffer"]["headroom_bytes"]

    # The port's own frame and its pause take 64 more bytes, in which another frame may begin.
    extra = [headroom(mtu, "defaults.macsec.pfc=strict")
             - headroom(mtu, "defaults.macsec.enabled=false")
             for mtu in ("defaults.mtu=4200", "defaults.mtu=4242")]
    assert set(extra) <= {0, 2 * 256} and max(extra) > 0


def test_a_simulation_repeats_and_touches_no_key(sim, tmp_path):
    for name in "ab":
        sim(LAB, INCAST, *TWO_HOSTS, "defaults.macsec.key_file=absent",
            options=captures(f"s0.p0={name}")).json
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert not (tmp_path / "state").exists()


def test_a_damaged_link_shows_as_forgeries_and_replays(sim):
    result = sim(LAB, INCAST, "fabric.hosts=2", "jobs.incast.size=400KB", "expect=[]",
                 "hosts.h0.impair={corrupt=0.05; duplicate=0.05}").json
    port = result["nodes"]["h0"]["ports"]["p0"]
    assert drops(port)["macsec_replayed"] > 0 and drops(port)["macsec_forged"] > 0
    assert "icrc" not in drops(port) and result["jobs"]["incast"]["finished"]


def test_lldp_is_protected_and_heard(sim, tmp_path):
    result = sim(LAB, INCAST, *TWO_HOSTS, "defaults.dcbx={}", options=captures("h1.p0=a.pcap")).json
    assert result["nodes"]["h1"]["ports"]["p0"]["lldp_rx_frames"] > 0
    assert {frame[12:14].hex() for frame in frames_in(tmp_path / "a.pcap")} == {"88e5"}


def test_qualify_does_not_blame_a_switch_for_the_tag(weir):
    assert "without MACsec" in weir("qualify", LAB, "--sim", code=2).stderr


def live(tmp_path, *overrides):
    return [*sets(f"defaults.macsec.key_file={tmp_path / 'keys'}", "fabric.hosts=3",
                  "defaults.buffer.size=2MiB", *overrides), "--slowdown", "100"]


def test_a_live_run_rekeys_and_shows_no_key(weir, tmp_path):
    write_keys(tmp_path / "keys", "".join(f"an={an} key={KEYS[an].hex()}\n" for an in (0, 1)))
    options = live(tmp_path, "defaults.macsec.rekey_after=100", "defaults.macsec.pfc=strict")
    both = [*options, "--link-socket", tmp_path / "socket"]
    switch = weir.start("switch", LAB, *both, "--json", "switch.json", "--html", "switch.html")
    gen = weir("gen", LAB, INCAST, *both, "--set", "jobs.incast.size=2MB", "--json", "gen.json",
               "--junit", "gen.xml", "--capture", "h0.p0=a.pcap", code=0)
    ended = switch.stop(0)
    assert gen.json["totals"]["drops"] == gen.json["totals"]["retransmitted_frames"] == 0
    assert gen.json["nodes"]["h1"]["ports"]["p0"]["macsec_rekeys"] == 1
    assert ended.json["nodes"]["s0"]["ports"]["p0"]["macsec_rekeys"] == 1

    written = [path.read_bytes() for path in tmp_path.rglob("*")
               if path.is_file() and path.name != "keys"]
    printed = gen.stdout + gen.stderr + ended.stdout + ended.stderr
    everything = b"".join(written) + printed.encode()
    assert len(written) == 7
    for key in KEYS:
        assert key[:8] not in everything and key[:8].hex().encode() not in everything.lower()


def test_a_run_that_uses_up_its_key_is_invalid(weir, tmp_path):
    write_keys(tmp_path / "keys", f"an=0 key={KEYS[0].hex()} pn={2**32 - 50}")
    options = live(tmp_path, "jobs.load.frames=100", "jobs.load.duration=10s")
    arguments = ("run", LAB, ROOT / "traffic-profiles/stream.cfg", *options, "--json", "-")
    result = weir(*arguments, code=3).json
    port = result["nodes"]["h1"]["ports"]["p0"]
    assert port["macsec_tx_frames"] == 50 and set(drops(port)) == {"macsec_no_number"}
    assert any("ran out of packet numbers" in reason for reason in result["reasons"])
    assert "no packet numbers left" in weir(*arguments, code=2).stderr


@pytest.mark.parametrize("spoil, cause", [
    (lambda path: path.chmod(0o640), "other users have access"),
    (lambda path: path.unlink(), "No such file"),
    (lambda path: (path.unlink(), os.mkfifo(path, 0o600)), "not a regular file"),
    (lambda path: path.write_text(f"an=0 key={KEYS[0].hex()}0"), "line 1: this cipher needs"),
])
def test_a_bad_key_file_is_refused(weir, tmp_path, spoil, cause):
    spoil(write_keys(tmp_path / "keys", f"an=0 key={KEYS[0].hex()}"))
    stderr = weir("run", LAB, INCAST, *live(tmp_path), code=2).stderr
    assert cause in stderr and KEYS[0][:8].hex() not in stderr


def test_a_key_file_in_place_of_a_lab_is_not_quoted(weir, tmp_path):
    write_keys(tmp_path / "keys", f"an=0 key={KEYS[0].hex()}")
    assert KEYS[0][4:8].hex() not in weir("check", "keys", code=2).stderr


def test_a_key_that_is_given_as_a_setting_is_not_repeated(weir, tmp_path):
    key = KEYS[0].hex()
    write_keys(tmp_path / "keys", f"an=0 key={key}")
    switch = weir.start("switch", LAB, *live(tmp_path), "--link-socket", "link", "--socket", "ctl",
                        "--events", "events")
    switch.wait_for("^forwarding")
    for setting in f"macsec.key={key}", f"macsec={{key={key}}}", f"macsec.key_file=an=0 key={key}":
        for command in ("sim", LAB, INCAST, "--set"), ("ctl", "--socket", "ctl", "set"):
            stderr = weir(*command, f"defaults.{setting}", code=2).stderr
            assert "macsec.key_file" in stderr and key[:16] not in stderr
    logged = switch.stop(0).stderr + (tmp_path / "events").read_text()
    assert "change_refused" in logged and key[:16] not in logged


class Encryptor:
    """A wire whose west side has MACsec, with scapy on both sides."""

    def __init__(self, weir, namespace, tmp_path):  # noqa: F811
        self._weir, self.middle, outside = weir, namespace(), namespace()
        for side in ("west", "east"):
            veth(outside, side, self.middle, f"weir-{side}")
        self.secure, self.plain = Tap(outside, "west"), Tap(outside, "east")
        self.keys = write_keys(tmp_path / "keys", f"an=0 key={KEYS[0].hex()}")

    def start(self, more=""):
        settings = (f'cipher="gcm-aes-256"; key_file="{self.keys}"; sci="{OURS:016x}"; '
                    f'peer_sci="{THEIRS:016x}"; {more}')
        switch = self._weir.start(
            "switch", WIRE, "--json", "-", "--duration", f"{PATIENCE_S}s",
            *sets(*SMALL, "switches.s0.mtu=1400", f"switches.s0.ports.west.macsec={{{settings}}}"),
            prefix=self.middle.prefix)
        switch.wait_for("^forwarding")
        return switch

    def send(self):
        """Has weir protect a frame, checks it, and returns its tag."""
        self.plain.send(datagram(0))
        frame, = self.secure.receive(1)
        assert bytes(unprotect(frame, OURS, KEYS[frame[MACsec].AN])) == bytes(datagram(0))
        return frame[MACsec]


@pytest.fixture
def encryptor(weir, namespace, tmp_path):  # noqa: F811
    return Encryptor(weir, namespace, tmp_path)


def datagram(number):
    return (Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
            / IP(src="198.18.0.1", dst="198.18.0.2", id=number) / UDP(dport=9) / bytes(100))


def test_bad_frames_are_counted_and_dropped(encryptor):
    switch = encryptor.start("replay_window=2;")
    good = {pn: protect(datagram(pn), THEIRS, KEYS[0], pn=pn) for pn in (7, 9, 10, 11)}
    encryptor.secure.send(
        good[10], good[9], good[7], datagram(1),
        protect(datagram(2), THEIRS, KEYS[1], pn=50),
        protect(datagram(3), THEIRS + 1, KEYS[0], pn=51),
        protect(datagram(4), THEIRS, KEYS[0], pn=52, an=2),
        good[11][:30], good[11])
    assert [bytes(frame) for frame in encryptor.plain.receive(3)] == [
        bytes(datagram(pn)) for pn in (10, 9, 11)]
    port = switch.stop().json["nodes"]["s0"]["ports"]["west"]
    assert port["macsec_rx_frames"] == 3
    assert drops(port) == {f"macsec_{reason}": 1 for reason in (
        "replayed", "untagged", "forged", "unknown_sci", "no_key", "bad_tag")}


def test_no_number_is_used_again_after_a_kill_or_a_restart(encryptor):
    numbers = []
    for signum in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        switch = encryptor.start("reserve=1000;")
        numbers += [encryptor.send().PN for _ in range(2)]
        switch.stop(signum=signum)
    assert numbers == [1, 2, 1001, 1002, 1003, 1004]


def test_a_key_that_is_added_takes_over(encryptor):
    switch = encryptor.start('rekey_delay="100ms";')
    assert encryptor.send().AN == 0
    write_keys(encryptor.keys, f"an=1 key={KEYS[1].hex()}")
    wait_until(lambda: encryptor.send().AN == 1)
    switch.wait_for("key 0, which has left .*, is wiped")
    encryptor.secure.send(protect(datagram(5), THEIRS, KEYS[1], an=1))
    assert encryptor.plain.receive(1)[0][IP].id == 5
    result = switch.stop(0).json
    assert result["totals"]["drops"] == 0
    assert result["nodes"]["s0"]["ports"]["west"]["macsec_rekeys"] == 1


def test_a_switch_says_that_it_cannot_tell_the_class_of_what_a_link_lost(weir, tmp_path):
    write_keys(tmp_path / "keys", f"an=0 key={KEYS[0].hex()}\n")
    both = [*live(tmp_path, "switches.s0.ports.p1.impair.loss=5%"), "--link-socket", "link"]
    switch = weir.start("switch", LAB, *both, "--json", "-")
    weir("gen", LAB, INCAST, *both, *sets("jobs.incast.size=400KB", "transport.timeout=100us"),
         code=1)
    [undercount] = switch.stop(0).json["undercounts"]
    assert (undercount["path"], undercount["keys"]) == ("totals", ["lossless_drops"])
