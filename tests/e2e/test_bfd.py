# SPDX-License-Identifier: BSD-3-Clause
"""BFD between weir's own nodes, and its packets against tshark."""

import itertools
import signal
import time

import pytest
from control_support import Running
from jobs_support import profile_of
from live_support import SMALL, port_of, sets, wait_until
from liveness_support import log_of, tshark_fields
from namespaces import Tap, veth
from scapy.contrib.bfd import BFD
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from shipped import STAR
from test_wire import namespace  # noqa: F401

# Port p1 of each leaf leads to spine0, and p2 to spine1.
FABRIC = ('fabric={topology="leaf-spine"; leaves=2; spines=2; hosts_per_leaf=1}',
          'defaults.bfd={interval="100us"}', "defaults.failover=20us")
BY_HAND = """
defaults = { bfd = { interval = "100us"; }; };
classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };
switches = {
  r = { mode = "router"; ports = { p0 = { ip = "198.18.0.1/24"; link = "b.p0"; }; }; };
  b = { ports = { p0 = {}; p1 = {}; p2 = {}; }; }; };
hosts = { h0 = { link = "b.p1"; ip = "198.18.0.2/24"; bfd = {}; };
          h1 = { link = "b.p2"; ip = "198.18.0.3/24"; }; };
"""


def stream(duration="2ms", rate="1G", **more):
    return profile_of(j={"pattern": "stream", "from": "h1", "to": "h0", "flows": 32, "rate": rate,
                         "duration": duration, **more})


def silence(link="leaf0.p1", more=""):
    return f'events={{cut={{kind="link-silent"; link="{link}"; at="500us"; {more}}}}}'


def sessions(result):
    return {f"{node}.{name}": port["bfd"] for node, keys in result["nodes"].items()
            for name, port in keys["ports"].items() if "bfd" in port}


def test_defaults_give_sessions_to_routers_and_to_the_hosts_that_ask(sim):
    between_routers = {"leaf0.p1", "leaf0.p2", "leaf1.p1", "leaf1.p2",
                       "spine0.p0", "spine0.p1", "spine1.p0", "spine1.p1"}
    assert sessions(sim(STAR, stream(), *FABRIC).json).keys() == between_routers
    result = sim(STAR, stream(), *FABRIC, 'hosts.h0.bfd={interval="200us"; multiplier=5}').json
    found = sessions(result)
    assert found.keys() == between_routers | {"h0.p0", "leaf0.p0"}
    assert {session["state"] for session in found.values()} == {"up"}
    assert found["h0.p0"]["neighbour"] == found["leaf0.p0"]["address"]
    # Each end goes by the slower interval, and by the other's multiplier.
    assert found["leaf0.p0"]["detection_s"] == pytest.approx(5 * 200e-6)
    assert found["h0.p0"]["detection_s"] == pytest.approx(3 * 200e-6)
    assert not result["log"]["entries"] and result["totals"]["drops"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_silent_link_is_noticed_in_the_detection_time(sim, seed):
    outcome = sim(STAR, stream(), *FABRIC, silence(), options=("--seed", seed))
    downs = log_of(outcome.json, "bfd_down")
    assert downs.keys() == {"leaf0.p1", "spine0.p0"}
    # The last packet came up to one interval before the silence.
    assert all(700e-6 <= entry["time_s"] <= 800e-6 for entry, in downs.values())
    assert sessions(outcome.json)["leaf0.p1"]["diagnostic"] == "detection-time-expired"
    assert "BFD not up" in outcome.stdout
    result = outcome.json
    assert result["events"]["cut"]["lost_frames"] == result["jobs"]["j"]["lost_frames"] \
        == result["totals"]["drops"] > 0
    # Routes leave the link after `failover`. Frames come 34 us apart, and half use that link.
    assert 100e-6 < result["events"]["cut"]["recovery_s"] < 330e-6


def test_a_silent_link_without_traffic_loses_nothing(sim):
    result = sim(STAR, stream(), *FABRIC, "fabric.leaves=3", silence("leaf2.p1")).json
    assert port_of(result, "leaf2.p1")["bfd_downs"] == 1
    assert result["events"]["cut"]["lost_frames"] == result["totals"]["drops"] == 0
    assert result["events"]["cut"]["recovery_s"] == 0


def test_a_silence_shorter_than_the_detection_time_goes_unnoticed(sim):
    assert not log_of(sim(STAR, stream(), *FABRIC, silence(more='duration="90us"')).json,
                      "bfd_down")


@pytest.mark.parametrize("lab, overrides", [(STAR, FABRIC), (BY_HAND, ())])
def test_a_link_that_is_longer_than_the_detection_time_stays_up(sim, lab, overrides):
    assert not log_of(sim(lab, stream(), *overrides, "defaults.delay=500us",
                          "defaults.buffer.size=1GiB").json, "bfd_down")


def test_a_session_returns_at_its_next_slow_packet(sim):
    result = sim(STAR, stream("1.1s", "10M"), *FABRIC, "defaults.bfd.interval=1ms",
                 silence(more='duration="10ms"')).json
    ups = log_of(result, "bfd_up")
    assert ups.keys() == {"leaf0.p1", "spine0.p0"}
    assert all(0.75 < entry["time_s"] < 1.004 for entry, in ups.values())
    assert sessions(result)["leaf0.p1"]["detection_s"] == pytest.approx(3e-3)
    assert port_of(result, "leaf0.p1")["bfd_downs"] == 1


def test_a_session_returns_at_once_with_its_carrier(sim):
    result = sim(STAR, stream(), *FABRIC,
                 silence(more='duration="1ms"').replace("silent", "down")).json
    [up] = log_of(result, "bfd_up")["leaf0.p1"]
    assert 1500e-6 < up["time_s"] < 1505e-6


@pytest.mark.parametrize("dscp, downs", [(48, 0), (26, 1)])
def test_a_pause_storm_takes_down_only_bfd_in_its_class(sim, dscp, downs):
    result = sim(STAR, stream(), *FABRIC, "hosts.h1.bfd={}", f"defaults.bfd.dscp={dscp}",
                 'events={storm={kind="stuck-pause"; host="h1"; at="100us"; duration="600us"}}',
                 "expect=[]").json
    assert [port_of(result, port)["bfd_downs"] for port in ("h1.p0", "leaf1.p0")] == [downs] * 2
    assert sessions(result)["h1.p0"]["state"] == "up"


def test_check_warns_of_bfd_in_a_lossless_class(weir):
    for dscp in 26, 48:
        said = weir("check", STAR, *sets(*FABRIC, f"defaults.bfd.dscp={dscp}"), code=0).stdout
        assert ("sends BFD in a lossless class" in said) == (dscp == 26)


def test_a_session_crosses_a_bridge(sim):
    result = sim(BY_HAND, stream(), silence("r.p0")).json
    assert sessions(result).keys() == log_of(result, "bfd_down").keys() == {"r.p0", "h0.p0"}


def test_bfd_through_a_bridge_does_not_hide_that_traffic_is_stuck(sim):
    result = sim(BY_HAND, profile_of(j={"pattern": "stream", "from": "h1", "to": "h0",
                                        "frames": 1000000}),
                 'events={storm={kind="stuck-pause"; host="h0"; at="100us"}}',
                 "defaults.watchdog.enabled=false", code=1, timeout=20).json
    assert result["elapsed_s"] < 0.01 and not log_of(result, "bfd_down")


@pytest.mark.parametrize("overrides, ip", [
    ((), "ip"), (("defaults.ip_version=6",), "ipv6"),
    (('switches.leaf0.ports.p1.mac="02:00:00:00:00:01"',
      'switches.spine0.ports.p0.bfd.neighbour="fe80::ff:fe00:1"'), "ipv6")])
def test_tshark_reads_our_packets(sim, tmp_path, overrides, ip):
    result = sim(STAR, stream("5ms", "10M"), *FABRIC, *overrides,
                 options=("--capture", "leaf0.p1=bfd.pcap")).json
    ours = sessions(result)["leaf0.p1"]
    expected = {
        f"{ip}.dst": ours["neighbour"], "ip.ttl" if ip == "ip" else "ipv6.hlim": "255",
        "ip.dsfield.dscp" if ip == "ip" else "ipv6.tclass.dscp": "48", "udp.dstport": "3784",
        "udp.checksum.status": "1", "bfd.version": "1", "bfd.sta": "0x03",
        "bfd.detect_time_multiplier": "3", "bfd.desired_min_tx_interval": "100",
        "bfd.required_min_rx_interval": "100", "_ws.malformed": ""}
    rows = tshark_fields(tmp_path / "bfd.pcap", f"bfd && {ip}.src == {ours['address']}",
                         "frame.time_epoch", *expected)
    assert len(rows) == port_of(result, "leaf0.p1")["bfd_tx_frames"] >= 50
    assert {tuple(row[1:]) for row in rows} == {tuple(expected.values())}
    gaps = [(float(b[0]) - float(a[0])) * 1e6 for a, b in itertools.pairwise(rows)]
    assert 74.9 < min(gaps) < 80 and 95 < max(gaps) < 100.5


@pytest.mark.parametrize("override, cause", [
    ("defaults.bfd.interval=1us", "defaults.bfd.interval"),
    ("defaults.bfd.interval=10500ns", "a whole number of microseconds"),
    ("defaults.bfd.multiplier=0", "defaults.bfd.multiplier"),
    ("hosts.h0.bfd.neighbour=router", "an IPv4 or IPv6 address"),
    ("hosts.h0.bfd.neighbour=198.19.0.1", "is not another address in a subnet of h0"),
    ("hosts.h1.bfd={}", "2 neighbours that run BFD"),
    ("switches.r.bfd.enabled=false", "no neighbour of h0"),
    ("switches.b.bfd={}", "BFD needs an IP address"),
])
def test_bad_settings_are_refused(sim, override, cause):
    assert cause in sim(BY_HAND, stream(), override, code=2).stderr


@pytest.mark.parametrize("slowdown", [1, 10])
def test_live_a_stall_of_either_process_takes_no_session_down(weir, tmp_path, slowdown):
    lab = (STAR, *SMALL, *sets(*FABRIC, "hosts.h0.bfd={}", "defaults.bfd.interval=2ms"),
           "--link-socket", "link", "--slowdown", slowdown)
    (tmp_path / "p.cfg").write_text(stream("1d", "10M"))
    switch = Running(weir, tmp_path, "switch", *lab)
    switch.wait_for_more("leaf0.p1", "bfd_rx_frames")
    gen = Running(weir, tmp_path, "gen", lab[0], "p.cfg", *lab[1:], name="gen")
    for stalled in switch, gen:
        switch.wait_for_more("leaf0.p0", "bfd_rx_frames")
        stalled.process.popen.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        stalled.process.popen.send_signal(signal.SIGCONT)
    gen.wait_for_more("h0", "bfd_rx_frames")
    assert [row["State"] for row in switch.table("bfd", "leaf0")] == ["up"] * 3
    assert not any(port["bfd_downs"] for running in (switch, gen)
                   for port in running.get("/v1/ports")["ports"])

    switch.set("switches.leaf0.ports.p1.impair.loss=100%")
    wait_until(lambda: switch.get("/v1/bfd?only=spine0.p0")["sessions"][0]["state"] != "up")
    gen.stop()
    assert log_of(switch.stop(), "bfd_down").keys() == {"leaf0.p1", "spine0.p0"}


def test_packets_that_the_rfcs_say_to_discard_are_dropped(weir, namespace, tmp_path):  # noqa: F811
    near, far = namespace(), namespace()
    veth(near, "p0", far, "eth0")
    tap = Tap(far, "eth0")
    (tmp_path / "lab.cfg").write_text("""format = 1; switches = { r = { mode = "router"; ports = {
        p0 = { device = "iface:p0"; speed = "1G"; mtu = 1500; ip = "198.18.0.1/24";
               mac = "02:00:00:00:00:01"; bfd = {}; }; }; }; };""")
    router = Running(weir, tmp_path, "switch", "lab.cfg", *SMALL, prefix=near.prefix)

    def packet(ttl=255, **fields):
        down = {"sta": 1, "flags": 0, "my_discriminator": 7, "your_discriminator": 0}
        return (Ether(src="02:00:00:00:00:02", dst="02:00:00:00:00:01")
                / IP(src="198.18.0.2", dst="198.18.0.1", ttl=ttl) / UDP(sport=49152, dport=3784)
                / BFD(**down | fields))

    bad = [packet(ttl=254), packet(version=2), packet(len=23), packet(len=25), packet(flags="A"),
           packet(flags="M"), packet(detect_mult=0), packet(my_discriminator=0), packet(sta=3),
           packet(your_discriminator=99)]
    tap.send(*bad, packet(flags="P"))
    reply = wait_until(lambda: tap.receive(1)[0].getlayer(BFD))
    assert (reply.sta, reply.flags, reply.your_discriminator) == (2, "F", 7)
    port = port_of(router.stop(), "r.p0")
    assert (port["drop_reasons"]["bfd_invalid"], port["bfd_rx_frames"]) == (len(bad), 1)
