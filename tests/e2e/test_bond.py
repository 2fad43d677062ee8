# SPDX-License-Identifier: BSD-3-Clause
"""Hosts whose ports are a LAG."""

import contextlib
import os

import pytest
from pytest import approx
from scapy.utils import RawPcapReader

import macsec_support
from conftest import ROOT, sets
from control_support import Running
from jobs_support import write_profile
from live_support import port_of, wait_until
from namespaces import Namespace, veth

STAR = """
fabric = { topology = "star"; hosts = 3; host_links = 2; };
defaults = { buffer = { size = "4MiB"; }; };
classes = { bulk = { priority = 0; }; roce = { priority = 3; dscp = 26; lossless = true; }; };
tester = { memory = "64MiB"; };
"""
IN_TURN = "hosts.*.lags.bond0.balance=round-robin"
SIZE = 8_000_000
GOODPUT_BPS = 100e9 * 4096 / (4096 + 82)
ONE_LINK_S = 8 * SIZE / GOODPUT_BPS
WRITE = {"pattern": "incast", "from": "h0", "to": "h1", "size": SIZE, "qps": 8}
RING = {"pattern": "allreduce", "ranks": "all", "size": SIZE, "channels": 4}


def profile(job, transport=None, **events):
    return {"jobs": {"j": job}, "events": events, "transport": transport or {"timeout": "300us"}}


def cut(link, kind="link-down", **keys):
    return {"kind": kind, "link": link, "at": "50us"} | keys


def data_frames(result, label):
    return port_of(result, label)["priorities"]["3"]["tx_frames"]


@pytest.mark.parametrize("mode", ["bridge", "router"])
@pytest.mark.parametrize("lacp", ["false", "true"])
def test_a_bond_is_as_fast_as_its_members_together(sim, mode, lacp):
    result = sim(STAR, profile(WRITE, {"out_of_order": True}), IN_TURN, f"defaults.mode={mode}",
                 "defaults.balance.mode=spray", f"defaults.lacp.enabled={lacp}").json
    job = result["jobs"]["j"]
    assert job["completion_s"] == approx(ONE_LINK_S / 2, rel=0.04)
    assert job["goodput_bps"] < job["ceiling_bps"] == approx(2 * GOODPUT_BPS, rel=0.001)
    assert data_frames(result, "h0.p0") == data_frames(result, "h0.p1")
    assert min(port_of(result, f"h1.p{n}")["rx_bytes"] for n in (0, 1)) > 0.45 * SIZE
    assert result["totals"]["drops"] == 0


def test_one_qp_uses_one_member_and_many_are_hashed_over_all(sim):
    result = sim(STAR, profile(WRITE | {"qps": 1})).json
    assert result["jobs"]["j"]["completion_s"] == approx(ONE_LINK_S, rel=0.02)
    assert min(data_frames(result, f"h0.p{n}") for n in (0, 1)) == 0
    result = sim(STAR, profile(WRITE | {"qps": 256}), "fabric.host_links=4").json
    frames = [data_frames(result, f"h0.p{n}") for n in range(4)]
    assert min(frames) > 0.17 * sum(frames)


def test_a_paused_member_holds_up_only_its_own_flows(sim):
    stream = {"pattern": "stream", "from": "h0", "rate": "80%", "duration": "1ms"}
    lab = STAR + """hosts = { h1 = { speed = "10G"; };
                              h0 = { lags = { bond0 = { balance = "round-robin"; }; }; }; };"""
    result = sim(lab, {"jobs": {"slow": stream | {"to": "h1"},
                                "fast": stream | {"to": "h2"}}}).json
    slow, fast = result["jobs"]["slow"], result["jobs"]["fast"]
    assert slow["paused_s"] > 0.3e-3 and slow["lost_frames"] == 0
    assert fast["paused_s"] == 0 and fast["sent_bps"] == approx(80e9, rel=0.01)
    assert [port_of(result, f"h0.p{n}")["pfc_rx_frames"] > 0 for n in (0, 1)] == [True, False]


@pytest.mark.parametrize("transport", [{}, {"out_of_order": True}, {"congestion": "dcqcn"},
                                       {"connect": "cm"}])
@pytest.mark.parametrize("member", ["h1.p0", "h1.p1"])
def test_a_ring_survives_the_loss_of_any_member(sim, member, transport):
    result = sim(STAR, profile(RING, transport | {"timeout": "300us"}, cut=cut(member)), IN_TURN,
                 "defaults.failover=20us").json
    job = result["jobs"]["j"]
    assert job["finished"] and job["delivered_bytes"] == 4 * SIZE
    assert job["ideal_s"] == approx(8 * SIZE * 4 / 3 / 200e9)
    assert port_of(result, member)["tx_bytes"] < 51e-6 * 100e9 / 8
    assert 0 < result["events"]["cut"]["recovery_s"] < 1e-3


def test_a_stream_moves_away_and_back(sim):
    stream = {"pattern": "stream", "from": "h0", "to": "h1", "rate": "50%", "duration": "400us"}
    result = sim(STAR, profile(stream, cut=cut("h0.p0", duration="100us")), IN_TURN).json
    job = result["jobs"]["j"]
    assert data_frames(result, "h0.p1") == approx(job["tx_frames"] / 4, rel=0.02)
    # Only the frames that were on the link are lost: those of 1 us, at 168 ns each.
    assert job["lost_frames"] <= 7 and job["sent_bps"] == approx(50e9, rel=0.01)


def test_lacp_takes_out_a_member_that_falls_silent(sim):
    result = sim(STAR, profile(WRITE, {"timeout": "1s"}, cut=cut("h0.p0", "link-silent")), IN_TURN,
                 "defaults.lacp.enabled=true", "defaults.lacp.rate=fast").json
    assert result["jobs"]["j"]["delivered_bytes"] == SIZE
    assert 2 < result["events"]["cut"]["recovery_s"] < 4.1


def test_a_bond_that_is_short_of_min_links_is_down(sim):
    job = sim(STAR, profile(WRITE, cut=cut("h0.p1")), "hosts.h0.lags.bond0.min_links=2",
              code=1).json["jobs"]["j"]
    assert "used up its retries" in job["error"] and job["delivered_bytes"] < 0.2 * SIZE


def test_threads_do_not_change_a_bonded_fabric(sim):
    mesh = profile({"pattern": "all-to-all", "ranks": "all", "size": "1MB"},
                   cut=cut("h9.p0", at="10us"))
    one, two = (sim(ROOT / "config/leaf-spine.cfg", mesh, "fabric.host_links=2",
                    options=("--threads", n)).json for n in (1, 2))
    assert one["jobs"] == two["jobs"] and one["events"]["cut"]["lost_frames"] > 0


def test_members_protect_their_frames_under_different_scis(sim, tmp_path):
    """They share a MAC and a key, so the same SCI would repeat their nonces."""
    if macsec_support.why_not():
        pytest.skip(macsec_support.why_not())
    sim(STAR, profile(WRITE | {"size": 8000}), IN_TURN, "defaults.macsec.enabled=true",
        options=[f"--capture=h0.p{n}={n}.pcap" for n in (0, 1)])
    scis = [{frame[20:28] for frame, _ in RawPcapReader(str(tmp_path / f"{n}.pcap"))}
            for n in (0, 1)]
    assert len(scis[0]) == len(scis[1]) == 2 and not scis[0] & scis[1]


@pytest.mark.parametrize("workers, slowdown", [(1, 1), (2, 1), (1, 1000)])
def test_live_workers_run_a_bond_that_loses_a_member(run, workers, slowdown):
    cpus = sorted(os.sched_getaffinity(0))[:workers]
    if len(cpus) < workers:
        pytest.skip("two workers need two CPUs")
    result = run(STAR, profile(RING, {"timeout": "300ms" if slowdown == 1 else "300us"},
                               cut=cut("h1.p0")), IN_TURN,
                 options=("--lcores", ",".join(map(str, cpus)), "--slowdown", slowdown)).json
    assert result["jobs"]["j"]["finished"] and result["jobs"]["j"]["delivered_bytes"] == 4 * SIZE
    assert min(port_of(result, f"h0.p{n}")["tx_bytes"] for n in (0, 1)) > SIZE / 2


ENDLESS = {"pattern": "stream", "from": "h0", "to": "h1", "rate": "1M", "duration": "1d"}


def wait_for_member(running, sending):
    """Until h1 gets frames that h0 sends by that member alone."""
    def look():
        return ([running.port(f"h0.p{n}")["tx_frames"] for n in (0, 1)],
                sum(running.port(f"h1.p{n}")["rx_frames"] for n in (0, 1)))

    def is_so():
        sent, received = look()
        wait_until(lambda: look()[1] > received + 5)
        return [now > then for now, then in zip(look()[0], sent)] == [sending == 0, sending == 1]

    wait_until(is_so)


def test_a_generator_on_devices_follows_its_members_carriers(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text("""format = 1; defaults = { speed = "1G"; mtu = 1500; };
        hosts = { h0 = { lags = { bond0 = { devices = ["iface:a0", "iface:a1"];
                                            balance = "round-robin"; }; }; };
                  h1 = { lags = { bond0 = { devices = ["iface:b0", "iface:b1"]; }; }; }; };""")
    with contextlib.closing(Namespace()) as space:
        for n in (0, 1):
            veth(space, f"a{n}", space, f"b{n}")
        running = Running(weir, tmp_path, "gen", "lab.cfg",
                          write_profile(tmp_path / "p.cfg", {"j": ENDLESS}), prefix=space.prefix)
        wait_for_member(running, 0)
        space.run("ip link set b0 down")
        wait_for_member(running, 1)
        space.run("ip link set b0 up")
        wait_for_member(running, 0)
        running.stop()


def test_a_generator_reaches_its_switch_by_memif_and_lists_each_qp_once(weir, tmp_path):
    (tmp_path / "lab.cfg").write_text("format = 1;" + STAR)
    lab = ("lab.cfg", *sets(IN_TURN, "defaults.lacp.enabled=true"), "--slowdown", 100)
    weir.start("switch", *lab)
    jobs = write_profile(tmp_path / "p.cfg", {"j": WRITE | {"size": "1000GB", "qps": 2}})
    running = Running(weir, tmp_path, "gen", lab[0], jobs, *lab[1:])

    def members():
        return sorted(qp["port"] for qp in running.get("/v1/qps")["qps"] if qp["node"] == "h0")

    wait_until(lambda: min(running.port(f"h0.p{n}")["tx_frames"] for n in (0, 1)) > 100)
    assert members() == ["p0", "p1"]
    running.ctl("link", "down", "h0.p0")
    assert members() == ["p1", "p1"]
    assert running.stop()["jobs"]["j"]["delivered_bytes"] > 0


BY_HAND = """
switches = { s0 = { ports = { p0 = {}; p1 = {}; p2 = {}; }; }; s1 = { ports = { p0 = {}; }; }; };
hosts = { h0 = { lags = { bond0 = { links = ["s0.p0", "s0.p1"]; }; }; };
          h1 = { link = "s0.p2"; }; };
"""


@pytest.mark.parametrize("override, cause", [
    ("hosts.h0.link=s1.p0", "has a link of its own"),
    ("hosts.h0.lags=auto", "the host's one LAG"),
    ("hosts.h0.lags.bond1.links=s1.p0", "the host's one LAG"),
    ("hosts.h0.lags.bond0.links=[]", "needs 1 to 64 links"),
    ('hosts.h0.lags.bond0.links=["s0.p0", "s1.p0"]', "must end in one LAG"),
    ('hosts.h0.lags.bond0.links=["s0.p0", "s0.p0"]', "already linked"),
    ("hosts.h0.lags.bond0.devices=net_null0", "needs 2 devices"),
    ("hosts.h0.lags.bond0.min_links=3", "at most the 2 ports"),
    ("hosts.h0.lags.bond0.ports=p0", 'unknown key "ports"'),
    ("switches.s0.lags=none", "put parallel links in a LAG"),
    ("switches.s0.ports.p1.speed=25G", "need the same speed"),
])
def test_a_bad_bond_is_refused(sim, override, cause):
    assert cause in sim(BY_HAND, profile(WRITE), override, code=2).stderr


@pytest.mark.parametrize("bad, cause", [
    (profile(WRITE, cut=cut("h0")), "name one of its ports, as in h0.p0"),
    (profile(WRITE, hang={"kind": "stuck-pause", "host": "h1", "at": 0}), "as in h1.p0"),
    (profile({"pattern": "pause-storm", "from": "h0", "duration": "1ms"}), "a pause storm"),
    (profile({"pattern": "incast", "from": "h0,h2", "to": "h1", "fill": 1}), "with fill"),
])
def test_what_needs_one_port_is_refused(sim, bad, cause):
    assert cause in sim(STAR, bad, code=2).stderr


def test_qualify_and_two_planes_refuse_a_bond(weir, qualify):
    assert "h0 has a LAG" in qualify(STAR, code=2).stderr
    assert "not both" in weir("check", ROOT / "config/dual-plane.cfg",
                              *sets("fabric.host_links=2"), code=2).stderr
