# SPDX-License-Identifier: BSD-3-Clause
"""LAGs of bridges and routers, in virtual time."""

import pytest

import macsec_support

MEMBERS = ["p0", "p1", "p2", "p3"]
RATE_FPS = 10e9 / 8 / (1000 + 24)


def lab(mode="bridge", hosts=2, **lag):
    """Two switches with a LAG of four links between them, and that many hosts on each."""
    def switch(name, first_host):
        ports = {port: {"link": f"b.{port}"} if name == "a" else {} for port in MEMBERS}
        ports |= {f"e{i}": {"link": f"h{first_host + i}"} for i in range(hosts)}
        return {"mode": mode, "ports": ports, "lags": {"po0": {"ports": MEMBERS, **lag}}}

    return {"classes": {"roce": {"priority": 3, "dscp": 26, "lossless": True}},
            "switches": {"a": switch("a", 0), "b": switch("b", hosts)},
            "hosts": {f"h{i}": {} for i in range(2 * hosts)}}


def stream(**more):
    return {"jobs": {"s": {"pattern": "stream", "from": "h0", "to": "h2", "rate": "10G",
                           "frame": 1004, "flows": 256, "duration": "3ms"}}, **more}


def dropped(result, reason):
    return sum(port["drop_reasons"].get(reason, 0) for node in result["nodes"].values()
               for port in node["ports"].values())


def member_frames(result, switch="a"):
    return [result["nodes"][switch]["ports"][port]["tx_frames"] for port in MEMBERS]


@pytest.mark.parametrize("mode", ["bridge", "router"])
@pytest.mark.parametrize("balance", ["ecmp", "flowlet", "spray"])
def test_every_balancer_uses_every_member(sim, mode, balance):
    result = sim(lab(mode), stream(), f"defaults.balance.mode={balance}").json
    frames = member_frames(result)
    assert result["jobs"]["s"]["lost_frames"] == 0
    assert max(frames) < 1.4 * sum(frames) / len(frames)
    assert result["nodes"]["a"]["balance"]["max_over_mean"] < 1.4
    assert balance == "spray" or result["jobs"]["s"]["reordered_frames"] == 0


def test_a_flooded_frame_crosses_a_lag_once_and_does_not_come_back(sim):
    ports = sim(lab(), stream()).json["nodes"]["a"]["ports"]
    assert ports["e0"]["flooded_frames"] > 0
    assert sum(ports[port]["tx_frames"] for port in MEMBERS) == ports["e0"]["rx_frames"]
    assert ports["e0"]["tx_frames"] == sum(ports[port]["rx_frames"] for port in MEMBERS)


@pytest.mark.parametrize("mode", ["bridge", "router"])
@pytest.mark.parametrize("member", ["p0", "p2"])
def test_a_lost_member_costs_its_share_of_the_failover_time(sim, mode, member):
    cut = {"cut": {"kind": "link-down", "link": f"a.{member}", "at": "1ms"}}
    whole = member_frames(sim(lab(mode), stream()).json)
    result = sim(lab(mode), stream(events=cut), "defaults.failover=500us").json
    share = whole[MEMBERS.index(member)] / sum(whole)
    assert result["jobs"]["s"]["lost_frames"] == result["events"]["cut"]["lost_frames"]
    assert result["jobs"]["s"]["lost_frames"] == pytest.approx(share * RATE_FPS * 500e-6, rel=0.15)


@pytest.mark.parametrize("mode, drop", [("bridge", "no_link"), ("router", "no_route")])
def test_a_lag_below_min_links_is_down(sim, mode, drop):
    cut = {"cut": {"kind": "link-down", "link": "a.p1", "at": "1ms", "duration": "1ms"}}
    result = sim(lab(mode, min_links=4), stream(events=cut), "defaults.failover=0").json
    assert dropped(result, drop) == pytest.approx(RATE_FPS * 1e-3, rel=0.02)


@pytest.mark.parametrize("mode", ["bridge", "router"])
def test_each_member_pauses_for_itself_and_an_incast_loses_nothing(sim, mode):
    incast = {"jobs": {"i": {"pattern": "incast", "from": "h0-h7", "to": "h8", "size": "4MB",
                             "qps": 4, "transport": {"congestion": "none"}}}}
    result = sim(lab(mode, hosts=8), incast, "defaults.buffer.size=4MiB").json
    assert result["totals"]["drops"] == 0
    assert all(result["nodes"]["b"]["ports"][port]["pfc_tx_frames"] > 0 for port in MEMBERS)


def test_a_lag_shares_the_weight_that_a_static_route_gives_it(sim):
    network = lab("router")
    network["switches"]["a"]["ports"]["lone"] = {"link": "b.lone"}
    network["switches"]["b"]["ports"]["lone"] = {}
    network["switches"]["a"]["routes"] = {"to": "h2", "via": ["po0", "lone"]}
    result = sim(network, stream(), "defaults.balance.mode=spray",
                 "defaults.balance.spray=round-robin").json
    lone = result["nodes"]["a"]["ports"]["lone"]["tx_frames"]
    assert sum(member_frames(result)) == pytest.approx(lone, rel=0.1)


def test_a_router_reaches_the_hosts_of_a_subnet_behind_its_lag(sim):
    network = lab("router", ip="10.0.0.1/24")
    network["switches"]["b"] |= {"mode": "bridge", "lags": "auto"}
    profile = stream()
    profile["jobs"]["t"] = profile["jobs"]["s"] | {"from": "h1", "to": "h3"}
    result = sim(network, profile).json
    assert [job["lost_frames"] for job in result["jobs"].values()] == [0, 0]
    assert min(member_frames(result)) > 1000


def test_auto_bundles_a_fabrics_parallel_links(sim, weir):
    shape = ["fabric.spines=2", "fabric.links=4", "defaults.lags=auto"]
    result = sim("leaf-spine", "permutation", *shape, "defaults.balance.mode=flowlet").json
    uplinks = [f"p{i}" for i in range(8, 16)]
    assert sum(result["nodes"]["leaf0"]["ports"][port]["tx_frames"] > 0 for port in uplinks) > 4


@pytest.mark.parametrize("override, cause", [
    ("switches.a.lags=none", "must end in one LAG too|closes a loop"),
    ('switches.b.lags.po0.ports=["p0","p1","p2"]', "must end in one LAG too|closes a loop"),
    ("switches.a.ports.p1.mtu=1500", "need the same mtu"),
    ("switches.a.ports.p1.speed=25G", "need the same speed"),
    ("switches.a.ports.p1.vlan=7", "need the same vlan"),
    ("switches.a.ports.p1.mac=02:00:00:00:00:09", "set that LAG's mac"),
    ("switches.a.lags.po0.min_links=5", "at most the 4 ports"),
    ('switches.a.lags.po0.ports=["p0","p9"]', 'no port "p9"'),
    ('switches.a.lags.po0.ports=["p0","p1","p2","p2"]', "p2 is named twice"),
    ('switches.a.lags.po1={ports=["p3"];}', "already a member of po0"),
    ('switches.a.lags.e0={ports=["e1"];}', "has this name too"),
    ("switches.a.lags=7", "a group of LAGs"),
    ('defaults.lags.po0.ports=["p0"]', "name LAGs in their switch"),
])
def test_a_bad_lag_is_refused_with_its_cause(sim, override, cause):
    stderr = sim(lab(), stream(), override, code=2).stderr
    assert any(words in stderr for words in cause.split("|")), stderr


@pytest.mark.parametrize("key, value", [("sci", "02:00:00:00:00:09/1"), ("ssci", 77)])
def test_members_may_not_share_a_macsec_channel(sim, key, value):
    """They share a key, so their nonces would repeat."""
    if macsec_support.why_not():
        pytest.skip(macsec_support.why_not())
    xpn = "defaults.macsec.cipher=gcm-aes-xpn-128"
    stderr = sim(lab(), stream(), xpn, f"switches.a.lags.po0.macsec.{key}={value}", code=2).stderr
    assert f"at a.p1, another member of the LAG has the same {key.upper()}" in stderr
    sim(lab(), stream(), xpn, f"switches.a.ports.p1.macsec.{key}={value}")


def test_check_follows_an_event_on_the_lag_of_a_bridge(weir, tmp_path):
    (tmp_path / "cut.cfg").write_text(
        'format = 1; jobs = { s = { pattern = "stream"; from = "h0"; to = "h8"; frames = 1; }; };'
        'events = { cut = { kind = "link-down"; link = "leaf0.p8"; at = "1ms"; }; };')
    assert "No errors" in weir("check", "leaf-spine", "cut.cfg", "--set", "fabric.spines=1",
                               "--set", "fabric.links=2", "--set", "defaults.lags=auto",
                               *(f"--set=switches.{name}.mode=bridge"
                                 for name in ("leaf0", "leaf1", "leaf2", "leaf3", "spine0")),
                               code=0).stdout


def test_lacp_shows_a_member_without_a_link_as_down(sim):
    cut = {"cut": {"kind": "link-down", "link": "a.p1", "at": "1ms"}}
    ports = sim(lab(), stream(events=cut), "defaults.lacp={}").json["nodes"]["a"]["ports"]
    assert [ports[port]["lacp"]["state"] for port in MEMBERS] == ["up", "down", "up", "up"]
    assert ports["p1"]["lacp"]["reason"] == "its link is down"
