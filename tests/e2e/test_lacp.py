# SPDX-License-Identifier: BSD-3-Clause
"""LACP and micro-BFD between weir's own switches, with scapy as a partner, and against tshark."""

import pytest
from control_support import Running
from jobs_support import profile_of
from live_support import SMALL, port_of, sets, wait_until
from liveness_support import log_of, tshark_fields
from namespaces import Tap, veth
from scapy.contrib.lacp import LACP, MarkerProtocol, SlowProtocol
from scapy.layers.l2 import Ether
from test_wire import namespace  # noqa: F401

BUNDLED = """
defaults = { lags = "auto"; lacp = {}; };
switches = {
  a = { ports = { p0 = {}; p1 = {}; p2 = {}; }; };
  b = { ports = { p0 = {}; p1 = { link = "a.p1"; }; p2 = { link = "a.p2"; }; }; }; };
hosts = { h0 = { link = "a.p0"; }; h1 = { link = "b.p0"; }; };
"""
ON_DEVICES = """format = 1;
defaults = { speed = "1G"; mtu = 1500; };
switches = { s = {
  ports = { m0 = { device = "iface:m0"; }; m1 = { device = "iface:m1"; }; };
  lags = { po0 = { ports = ["m0", "m1"]; lacp = { rate = "slow"; }; }; }; }; };
"""
ACTIVE, AGGREGATION, IN_SYNC, COLLECTING, DISTRIBUTING = 1, 4, 8, 16, 32
UP = ACTIVE | AGGREGATION | IN_SYNC | COLLECTING | DISTRIBUTING
PARTNER = "02:00:00:00:00:aa"


def stream(duration, rate="1M"):
    return profile_of(j={"pattern": "stream", "from": "h1", "to": "h0", "flows": 16, "rate": rate,
                         "frame": 125, "duration": duration})


def silence(at, more=""):
    return f'events={{cut={{kind="link-silent"; link="a.p1"; at="{at}"; {more}}}}}'


def test_own_members_start_converged_and_tshark_reads_their_frames(sim, tmp_path):
    result = sim(BUNDLED, stream("3.5s", "100K"), options=("--capture", "a.p2=lacp.pcap")).json
    assert not result["log"]["entries"] and result["totals"]["drops"] == 0
    assert "lacp" not in port_of(result, "a.p0")
    ours, theirs = (port_of(result, port)["lacp"] for port in ("a.p2", "b.p2"))
    assert ours["state"] == "up" and ours["partner"] == theirs["actor"]
    expected = {"eth.dst": "01:80:c2:00:00:02", "frame.len": "124", "lacp.actor.key": "2",
                "lacp.actor.port": "3", "lacp.actor.sys_priority": "32768",
                "lacp.actor.state": "0x3f", "lacp.partner.sysid": theirs["actor"]["system"],
                "lacp.partner.state": "0x3f", "_ws.expert": ""}
    assert tshark_fields(tmp_path / "lacp.pcap", f"lacp.actor.sysid == {ours['actor']['system']}",
                         *expected) == [list(expected.values())] * 4


def test_a_silent_member_leaves_after_three_seconds_and_returns(sim):
    result = sim(BUNDLED, stream("10s"), silence("0.5s", 'duration="8s"')).json
    downs, ups = log_of(result, "lacp_down"), log_of(result, "lacp_up")
    assert downs.keys() == ups.keys() == {"a.p1", "b.p1"}
    assert all(entry["time_s"] == pytest.approx(3, abs=1e-4) for entry, in downs.values())
    assert all(8.5 < entry["time_s"] < 9.6 for entry, in ups.values())
    assert result["events"]["cut"]["recovery_s"] == pytest.approx(2.5, abs=0.1)
    assert result["events"]["cut"]["lost_frames"] == result["totals"]["drops"] > 0


@pytest.mark.parametrize("overrides", [("defaults.lacp.passive=true",),
                                       ("switches.b.lacp.enabled=false",)])
def test_a_lag_without_an_active_partner_carries_nothing(weir, sim, overrides):
    outcome = sim(BUNDLED, stream("10ms"), "defaults.resolve=false", *overrides, code=1)
    assert outcome.json["jobs"]["j"]["rx_frames"] == 0
    assert port_of(outcome.json, "a.p1")["lacp"]["reason"] == "no partner is heard"
    assert "LACP keeps out" in outcome.stdout
    assert "never join its LAG" in weir("check", "lab.cfg", *sets(*overrides), code=0).stdout


def test_micro_bfd_takes_one_member_out(sim, tmp_path):
    result = sim(BUNDLED, stream("3ms", "1G"), "defaults.mode=router", "defaults.failover=20us",
                 'defaults.bfd={interval="100us"}', silence("500us"),
                 options=("--capture", "a.p2=bfd.pcap")).json
    assert log_of(result, "bfd_down").keys() == {"a.p1", "b.p1"}
    assert 200e-6 < result["events"]["cut"]["recovery_s"] < 330e-6
    rows = tshark_fields(tmp_path / "bfd.pcap", "bfd", "eth.dst", "udp.dstport", "bfd.sta")
    assert {tuple(row) for row in rows} == {("01:00:5e:90:00:01", "6784", "0x03")}


def next_frame(tap, layer):
    return wait_until(lambda: tap.receive(1)[0].getlayer(layer))


def slow(payload):
    return Ether(src=PARTNER, dst="01:80:c2:00:00:02") / SlowProtocol() / payload


def answer(tap, port, key):
    """Replies to weir's next LACPDU as a partner that is ready."""
    heard = next_frame(tap, LACP)
    fields = "system", "system_priority", "key", "port_priority", "port_number", "state"
    tap.send(slow(LACP(actor_system=PARTNER, actor_key=key, actor_port_number=port, actor_state=UP,
                       **{f"partner_{name}": getattr(heard, f"actor_{name}") for name in fields})))


def test_a_member_with_another_partner_stays_out(weir, namespace, tmp_path):  # noqa: F811
    near, far = namespace(), namespace()
    for name in "m0", "m1":
        veth(near, name, far, name)
    first, second = Tap(far, "m0"), Tap(far, "m1")
    (tmp_path / "lab.cfg").write_text(ON_DEVICES)
    switch = Running(weir, tmp_path, "switch", "lab.cfg", *SMALL, prefix=near.prefix)

    def member(name):
        return switch.get(f"/v1/lacp?only=s.{name}")["members"][0]

    assert member("m0")["state"] == "down"
    answer(first, 1, key=7)
    wait_until(lambda: member("m0")["state"] == "up")
    answer(second, 2, key=8)
    wait_until(lambda: "system or key" in member("m1")["reason"])
    second.send(Ether(src=PARTNER, dst="ff:ff:ff:ff:ff:ff", type=0x88B5) / bytes(46),
                bytes(slow(LACP()))[:100])
    answer(second, 2, key=7)
    wait_until(lambda: member("m1")["state"] == "up")
    assert [row["PartnerKey"] for row in switch.table("lacp")] == ["7", "7"]

    first.send(slow(MarkerProtocol(marker_type=1, requester_port=5, requester_system=PARTNER,
                                   requester_transaction_id=99)))
    response = next_frame(first, MarkerProtocol)
    assert (response.marker_type, response.requester_port, response.requester_system,
            response.requester_transaction_id) == (2, 5, PARTNER, 99)
    reasons = port_of(switch.stop(), "s.m1")["drop_reasons"]
    assert (reasons["not_collecting"], reasons["lacp_invalid"]) == (1, 1)
