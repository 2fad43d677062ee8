# SPDX-License-Identifier: BSD-3-Clause
"""BGP by FRR: weir's routers and hosts among themselves, and against Linux routers."""

import json
import os
import pathlib
import shutil
import signal
import subprocess
import time

import frr_support
import pytest
from conftest import sets
from frr_support import (LEAVES, PATIENT, SCRIPT, Announcer, Spines, advertising, next_hops,
                         speaker, unnumbered_peers)
from jobs_support import profile_of
from live_support import SMALL, port_of, wait_until
from namespaces import Tap
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

rig = frr_support.rig

FABRIC = """format = 1;
fabric = { topology = "leaf-spine"; leaves = 2; spines = 2; hosts_per_leaf = 1; };
defaults = { speed = "100M"; bgp = {}; };
"""
PAIR = """format = 1;
defaults = { speed = "100M"; };
switches = { r = { mode = "router"; bgp = {};
                   ports = { p0 = { link = "h0"; }; p1 = { link = "h1"; }; }; }; };
hosts = { h0 = { bgp = {}; }; h1 = {}; };
"""
H1 = "198.18.1.0/24"
# Sixteen QPs, so that both spines carry some. No stall of the machine makes one repeat itself.
WRITES = {"pattern": "incast", "from": "h0", "to": "h1", "qps": 16, "size": "1MB",
          "transport": {"timeout": "1h", "pmtu": 1024}}
STREAMS = {f"{source}{number}": {"pattern": "stream", "from": source, "to": target, "rate": "100K",
                                 "duration": "1h"}
           for source, target in [("h0", "h1"), ("h1", "h0")] for number in range(12)}


def write(folder, lab, **jobs):
    (folder / "lab.cfg").write_text(lab)
    (folder / "profile.cfg").write_text(profile_of(**jobs))


def stream_between_leaves(rig, weir, tmp_path, *args):
    write(tmp_path, LEAVES, **STREAMS)
    rig.start_frr()
    running = rig.start(weir, tmp_path, "run", "lab.cfg", "profile.cfg", *args)
    wait_until(lambda: running.port("h1")["rx_frames"] > 50)
    return running


def stream_beside_announcer(rig, weir, tmp_path):
    announcer = Announcer(rig)
    write(tmp_path, Announcer.LAB, **STREAMS)
    rig.start_frr()
    running = rig.start(weir, tmp_path, "run", "lab.cfg", "profile.cfg")
    announcer.accept()
    wait_until(lambda: running.port("h1")["rx_frames"] > 50)
    return running, announcer


def lost_frames(result):
    assert all(job["rx_frames"] > 0 for job in result["jobs"].values())
    return sum(job["lost_frames"] for job in result["jobs"].values())


@pytest.mark.parametrize("override, cause", [
    ("switches.r.bgp.asn=0", "from 1 to 4294967294"),
    ("defaults.bgp.asn=23456", "reserved as AS_TRANS"),
    ('switches.r.bgp.router_id="1.1.1.1 neighbor x"', "a unicast IPv4 address"),
    ("switches.r.bgp.hold=4s", "at least three times keepalive"),
    ("defaults.bgp.keepalive=1500ms", "whole seconds"),
    ('defaults.bgp.announce=["10.0.0.0/8"]', "each node needs its own"),
    ('switches.r.bgp.neighbours=["p9"]', "the name of a port or a LAG of r"),
    ('switches.r.bgp.neighbours=["p0", "p0"]', "listed twice"),
    ('switches.r.bgp.neighbours=["10.9.9.9"]', "on none of the subnets of r"),
    ('hosts.h0.bgp.announce=["10.0.0.1/8"]', "its subnet is 10.0.0.0/8"),
    ('hosts.h0.bgp.announce={prefix="255.255.255.0/24"; count=2;}', "past the last address"),
    ("hosts.h0.bgp.router_id=100.127.0.1", "has the same router_id"),
    ("hosts.h0.bgp.enabled=false", "r has no BGP neighbour"),
    ("switches.r.mode=bridge", "only a router has this key"),
])
def test_bad_settings_are_refused(weir, tmp_path, override, cause):
    write(tmp_path, PAIR)
    assert cause in weir("check", "lab.cfg", "--set", override, code=2).stderr


def test_virtual_time_runs_on_computed_routes(sim):
    profile = profile_of(writes=WRITES)
    with_bgp, without = (sim(FABRIC, profile, f"defaults.bgp.enabled={enabled}").json
                         for enabled in ("true", "false"))
    assert with_bgp["jobs"] == without["jobs"] and "bgp" not in with_bgp["nodes"]["leaf0"]


def test_a_profile_that_waits_in_vain_says_why(rig, weir, tmp_path):
    write(tmp_path, PAIR, writes=WRITES)
    outcome = weir("run", "lab.cfg", "profile.cfg", *SMALL, *rig.options,
                   "--set", "defaults.bgp.wait=100ms", code=2)
    assert "its FRR is not running; start weir-frr" in outcome.stderr
    assert list(rig.folder.iterdir()) == []


def test_a_folder_that_others_can_use_is_refused(rig, weir, tmp_path):
    write(tmp_path, PAIR)
    first = rig.start(weir, tmp_path, "switch", "lab.cfg", "--link-socket", "first")
    again = ["switch", "lab.cfg", *SMALL, *rig.options, "--link-socket", "second"]
    assert "another weir is using" in weir(*again, code=2).stderr
    assert (rig.folder / "r/netns").exists()
    first.stop()
    for folder in rig.folder, rig.folder.parent:
        folder.chmod(0o777)
        script = subprocess.run([SCRIPT, rig.folder], stderr=subprocess.PIPE, text=True)
        assert script.returncode == 2
        for said in script.stderr, weir(*again, code=2).stderr:
            assert f"other users can write to {folder}" in said
        folder.chmod(0o755)


def test_a_folder_too_long_for_frrs_sockets_is_refused(rig, weir, tmp_path):
    write(tmp_path, PAIR)
    rig.folder.mkdir()
    assert "at most 93 characters" in weir("switch", "lab.cfg", *SMALL, "--frr",
                                           rig.folder / ("x" * 90), code=2).stderr


def test_the_script_serves_only_folders_of_roots_and_can_be_killed(rig):
    """A shell stands in for weir. Folder a is not root's, and b is a killed weir's."""
    with subprocess.Popen([*rig.namespace().prefix, "sh", "-c", "echo; read _"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        link = f"/proc/{holder.pid}/ns/net"
        for name in "a", "b", "c":
            (rig.folder / name).mkdir(parents=True)
            for file in "zebra.conf", "bgpd.conf":
                (rig.folder / name / file).touch()
            (rig.folder / name / "netns").symlink_to(link)
            (rig.folder / name / "netns.id").write_text(os.readlink(link) if name != "b" else "")
        shutil.chown(rig.folder / "a", "frr")
        rig.start_frr()
        daemon = pathlib.Path(f"/proc/{rig.pid('c', 'bgpd')}")
        assert [path.name for path in rig.folder.glob("*.frr")] == ["c.frr"]
        rig.script.kill()
        rig.script.wait()
        rig.script = None
        wait_until(lambda: not daemon.exists() and not list(rig.folder.glob("*.frr")))


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_scripts_process_group_leaves_no_daemon(rig, weir, tmp_path, signum):
    """That is how a terminal sends Ctrl-C."""
    write(tmp_path, PAIR)
    rig.start_frr(start_new_session=True)
    rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch", "--slowdown", 2)
    daemons = [rig.pid(node, name) for node in ("r", "h0") for name in ("zebra", "bgpd")]
    os.killpg(rig.script.pid, signum)
    assert rig.script.wait() == 0
    left = [pid for pid in daemons if pathlib.Path(f"/proc/{pid}").exists()]
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert left == []


def test_a_stall_while_bgp_converges_is_not_the_jobs(rig, weir, tmp_path):
    write(tmp_path, PAIR, writes=WRITES | {"size": "16KB"})
    running = rig.start(weir, tmp_path, "run", "lab.cfg", "profile.cfg")
    running.process.popen.send_signal(signal.SIGSTOP)
    rig.start_frr()
    time.sleep(3)
    running.process.popen.send_signal(signal.SIGCONT)
    assert running.process.wait().json["tester"]["longest_poll_gap_s"] < 2.9


@pytest.mark.parametrize("overrides", [[], ["defaults.bgp.unnumbered=true", "defaults.vlan=7"]],
                         ids=["numbered", "unnumbered-tagged"])
def test_a_generated_fabric_converges_before_its_jobs(rig, weir, tmp_path, overrides):
    rig.start_frr()
    result = weir.run(FABRIC, profile_of(writes=WRITES), *overrides,
                      options=[*SMALL, *PATIENT, *rig.options, "--slowdown", 2]).json
    assert result["jobs"]["writes"]["lost_frames"] == 0
    speakers = [node["bgp"] for node in result["nodes"].values() if "bgp" in node]
    assert len({each["asn"] for each in speakers}) == 4
    assert [each["established_sessions"] for each in speakers] == [2] * 4
    for uplink in "leaf0.p1", "leaf0.p2":
        port = port_of(result, uplink)
        assert port["tx_frames"] - port["injected_frames"] > 0 < port["punted_frames"]
    assert result["totals"]["drops"] == 0


def test_an_event_that_takes_a_link_down_ends_its_sessions(rig, weir, tmp_path):
    """Only BGP can tell leaf0 that spine0 has lost its way to h1."""
    write(tmp_path, FABRIC)
    (tmp_path / "profile.cfg").write_text(profile_of(**STREAMS) + """
        events = { cut = { kind = "link-down"; link = "leaf1.p1"; at = "1ms"; }; };""")
    rig.start_frr()
    running = rig.start(weir, tmp_path, "run", "lab.cfg", "profile.cfg",
                        "--set", "hosts.h1.ip=198.19.1.2/24")
    wait_until(lambda: running.port("h1")["rx_frames"] > 12)
    wait_until(lambda: list(next_hops(running, "leaf0", "198.19.1.0/24")) == ["p2"], timeout=100)
    wait_until(lambda: speaker(running, "leaf1")["established_sessions"] == 1)


def test_a_session_on_a_lag_lasts_as_long_as_one_member(rig, weir, tmp_path):
    write(tmp_path, """format = 1; defaults = { speed = "100M"; mode = "router"; bgp = {}; };
        switches = {
          a = { lags = { po = { ports = ["p1", "p2"]; }; };
                ports = { p0 = { link = "h0"; }; p1 = { link = "b.p1"; };
                          p2 = { link = "b.p2"; }; }; };
          b = { lags = { po = { ports = ["p1", "p2"]; }; };
                ports = { p0 = { link = "h1"; }; p1 = {}; p2 = {}; }; }; };
        hosts = { h0 = {}; h1 = { ip = "198.18.1.2/24"; }; };""")
    rig.start_frr()
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch")
    wait_until(lambda: next_hops(running, "a", H1))
    running.ctl("link", "down", "a.p1")
    running.wait_for_more("a.p2", "punted_frames")
    assert speaker(running, "a")["sessions"][0]["flaps"] == 0 and next_hops(running, "a", H1)
    running.ctl("link", "down", "a.p2")
    wait_until(lambda: speaker(running, "a")["routes"] == 0, timeout=100)
    running.ctl("link", "up", "a.p2")
    wait_until(lambda: next_hops(running, "a", H1))


def test_a_host_announces_to_a_switch_in_another_process(rig, weir, tmp_path):
    write(tmp_path, PAIR)
    rig.start_frr()
    meet = ["--link-socket", "link", *sets(
        'hosts.h0.bgp.announce=({prefix="10.0.0.0/24"; count=3; step=2;}, "2001:db8::/32")',
        "hosts.h0.bgp.unnumbered=true")]
    switch = rig.start(weir, tmp_path, "switch", "lab.cfg", *meet)
    rig.start(weir, tmp_path, "serve", "lab.cfg", *meet, name="hosts")
    wait_until(lambda: next_hops(switch, "r", "10.0.4.0/24") and next_hops(switch, "r",
                                                                           "2001:db8::/32"))
    assert speaker(switch, "r")["routes"] == 4
    assert next_hops(switch, "r", "10.0.2.0/24")["p0"].startswith("fe80::")
    assert wait_until(lambda: [(row["Port"], row["State"]) for row in switch.table("bgp", "summary")
                               if row["PfxRcd"] == "4"]) == [("r.p0", "established")]


def test_roce_crosses_two_frr_spines(rig, weir, tmp_path):
    spines = Spines(rig)
    rig.start_frr()
    outcome = weir.run(LEAVES, profile_of(writes=WRITES), "defaults.speed=20M",
                       options=[*SMALL, *PATIENT, *rig.options], prefix=rig.home.prefix)
    result = outcome.json
    job = result["jobs"]["writes"]
    assert (job["delivered_bytes"], job["lost_frames"]) == (10**6, 0)
    assert result["totals"]["lossless_drops"] == 0
    assert [(each["asn"], each["state"]) for each in result["nodes"]["a"]["bgp"]["sessions"]] \
        == [(65100, "established")] * 2
    for spine in spines.routers:
        [link] = json.loads(spine.run("ip -json -stats link show tob"))
        assert link["stats64"]["tx"]["bytes"] > 50000
        # weir has ended its sessions, long before the hold time.
        wait_until(lambda: not spine.routes("proto bgp"), timeout=100)


def test_a_silent_spine_is_left_and_taken_back(rig, weir, tmp_path):
    spines = Spines(rig, bfd=True)
    running = stream_between_leaves(rig, weir, tmp_path, "--set", "defaults.bfd.enabled=true")

    def states():
        ours = {row["state"] for row in running.get("/v1/bfd")["sessions"] if row["port"] == "up1"}
        return ours | {peer["status"] for peer in spines.routers[1].show("bfd peers")}

    wait_until(lambda: states() == {"up"} and len(next_hops(running, "a", H1)) == 2)
    spines.set_silent(1, True)
    wait_until(lambda: states() == {"down"})
    # Long before the hold time, both FRRs have ended their sessions.
    wait_until(lambda: speaker(running, "a")["established_sessions"] == 1, timeout=100)
    wait_until(lambda: not spines.routers[1].routes(H1), timeout=100)
    assert list(next_hops(running, "a", H1)) == ["up0"]
    spines.set_silent(1, False)
    wait_until(lambda: states() == {"up"} and len(next_hops(running, "a", H1)) == 2)
    result = running.stop()
    assert result["totals"]["drops"] >= lost_frames(result) > 0
    assert port_of(result, "a.up1")["bfd_downs"] >= 1
    assert result["log"]["counts"]["bgp_down"] >= 2


def test_frr_killed_and_restarted_loses_no_frame(rig, weir, tmp_path):
    Spines(rig)
    running = stream_between_leaves(rig, weir, tmp_path)

    def is_back(exits):
        now = speaker(running, "a")
        return now["frr_exits"] == exits and now["converged"] and not now["keeps_routes"]

    rig.kill("a", "bgpd")
    wait_until(lambda: is_back(1))
    rig.kill("a", "zebra", signal.SIGTERM)
    wait_until(lambda: is_back(2))
    rig.stop_frr()
    wait_until(lambda: speaker(running, "a")["keeps_routes"])
    rig.inside("a", "ip", "nexthop", "flush")
    wait_until(lambda: not rig.inside("a", "ip", "route", "show", H1))
    running.wait_for_more("h1", "rx_frames")
    assert len(next_hops(running, "a", H1)) == 2
    assert lost_frames(running.stop()) == 0


def test_routes_are_kept_until_the_last_speaker_has_restarted(rig, weir, tmp_path):
    write(tmp_path, """format = 1;
          fabric = { topology = "leaf-spine"; leaves = 2; spines = 1; hosts_per_leaf = 1; };
          defaults = { bgp = { unnumbered = true; }; };
          switches = { leaf0 = { bgp = { announce = ({ prefix = "10.0.0.0/24"; }); }; }; };""")
    rig.start_frr()
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch", "--slowdown", 100)
    wait_until(lambda: next_hops(running, "leaf1", "10.0.0.0/24"))

    # weir-frr starts no FRR for a speaker whose folder lacks this file.
    present, hidden = rig.folder / "leaf0/netns.id", tmp_path / "netns.id"
    rig.stop_frr()
    shutil.move(present, hidden)
    wait_until(lambda: speaker(running, "leaf1")["keeps_routes"])
    rig.start_frr()
    wait_until(lambda: speaker(running, "leaf1")["converged"]
               or not speaker(running, "leaf1")["keeps_routes"])
    assert speaker(running, "leaf1")["keeps_routes"] and next_hops(running, "leaf1", "10.0.0.0/24")

    shutil.move(hidden, present)
    wait_until(lambda: not speaker(running, "leaf1")["keeps_routes"])
    assert next_hops(running, "leaf1", "10.0.0.0/24")


@pytest.mark.rig
def test_100000_routes_cost_other_traffic_nothing(rig, weir, tmp_path):
    running, announcer = stream_beside_announcer(rig, weir, tmp_path)
    before = speaker(running, "a")["routes"]
    announcer.announce(100000)
    wait_until(lambda: speaker(running, "a")["routes"] == before + 100000)
    running.wait_for_more("h1", "rx_frames")
    result = running.stop()
    assert result["nodes"]["a"]["bgp"]["table_updates"] < 1000
    assert lost_frames(result) == 0


def test_weir_follows_any_route_of_linux(rig, weir, tmp_path):
    """Without FRR: `ip` makes each kind of route, and then more than the socket can hold."""
    write(tmp_path, PAIR.replace("p1 = {", 'p1 = { ip = ["198.18.1.1/24", "2001:2::1/64"];')
          .replace("p0 = {", 'p0 = { ip = "198.18.0.1/24";'))
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch")

    def step(lines, prefix, expected):
        rig.inside("r", "ip", "-batch", "-", input=lines)
        wait_until(lambda: sorted((row["via"], row["weight"])
                                  for row in running.get("/v1/routes")["routes"]
                                  if row["prefix"] == prefix) == expected)

    step("route add 10.0.0.0/8 metric 9 nexthop via 198.18.0.7 weight 3 "
         "nexthop via inet6 fe80::9 dev p1\n", "10.0.0.0/8", [("198.18.0.7", 3), ("fe80::9", 1)])
    step("nexthop add id 1 via 198.18.0.5 dev p0\nnexthop add id 2 via 198.18.1.5 dev p1\n"
         "nexthop add id 3 group 1,2/2\nroute add 10.0.0.0/8 metric 1 nhid 3\n",
         "10.0.0.0/8", [("198.18.0.5", 2), ("198.18.1.5", 1)])
    step("nexthop del id 1\n", "10.0.0.0/8", [("198.18.1.5", 1)])
    step("nexthop del id 2\n", "10.0.0.0/8", [("198.18.0.7", 3), ("fe80::9", 1)])
    step("route add 2001:db8::/32 nexthop via 2001:2::5 nexthop via 2001:2::6\n"
         "route del 2001:db8::/32 via 2001:2::5\n", "2001:db8::/32", [("2001:2::6", 1)])
    many = "".join(f"route replace 11.0.{i >> 8}.{i & 255} via 198.18.0.{gateway}\n"
                   for gateway in range(10, 40) for i in range(2000))
    running.process.popen.send_signal(signal.SIGSTOP)
    rig.inside("r", "ip", "-batch", "-",
               input=many + "route del 10.0.0.0/8\nroute add blackhole 12.0.0.0/8\n")
    running.process.popen.send_signal(signal.SIGCONT)
    found = wait_until(lambda: (now := speaker(running, "r"))["routes"] == 2001 and now)
    assert next_hops(running, "r", "11.0.7.207/32") == {"p0": "198.18.0.39"}
    assert found["netlink_overruns"] > 0 and found["ignored_routes"] == 1


def test_a_flood_for_the_router_is_limited(rig, weir, tmp_path):
    spine = rig.router()
    rig.connect("a0", spine, "toa")
    write(tmp_path, """format = 1; switches = { a = { mode = "router"; bgp = {}; ports = {
        up = { device = "iface:a0"; ip = "unnumbered"; mac = "02:00:00:00:00:01"; mtu = 1500; };
        down = { link = "h0"; ip = "198.18.0.1/24"; }; }; }; }; hosts = { h0 = {}; };""")
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch")
    flood = [bytes(Ether(dst="02:00:00:00:00:01") / ip / UDP(dport=9) / bytes(1000))
             for ip in (IP(src="198.18.9.9", dst="198.18.0.1"), IPv6(src="fe80::9", dst="ff02::1"))]
    tap = Tap(spine.namespace, "toa")

    def is_limited():
        tap.send(*flood * 100)
        return running.port("a.up")["drop_reasons"].get("punt_limit")

    wait_until(is_limited)
    spine.start(zebra=advertising("toa"), bgpd=unnumbered_peers(65100, "toa"))
    rig.start_frr()
    wait_until(lambda: is_limited() and spine.routes("198.18.0.0/24"))


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_behind(rig, weir, tmp_path, signum):
    """The port's name is too long for Linux, so its TAP gets another."""
    write(tmp_path, PAIR.replace("p0", "a-name-that-is-too-long"))
    rig.start_frr()
    running = rig.start(weir, tmp_path, "serve", "lab.cfg", "--with-switch",
                        "--set", "defaults.bgp.unnumbered=true")
    wait_until(lambda: speaker(running, "r")["established_sessions"])
    assert "port.0" in rig.inside("r", "ip", "link")
    daemons = [rig.pid(node, name) for node in ("r", "h0") for name in ("zebra", "bgpd")]
    assert len({os.readlink(f"/proc/{pid}/ns/net") for pid in daemons}) == 2
    running.process.stop(signum=signum)
    wait_until(lambda: not any(pathlib.Path(f"/proc/{pid}").exists() for pid in daemons))
    # The script's own subshells are the last to hold the namespaces.
    children = pathlib.Path(f"/proc/{rig.script.pid}/task/{rig.script.pid}/children")
    wait_until(lambda: not children.exists() or len(children.read_text().split()) <= 1)
    # Each of them removes its folder as it ends, and the one child that is left may be one.
    left = set() if signum == signal.SIGTERM else {"r", "h0"}
    wait_until(lambda: {path.name for path in rig.folder.iterdir()} == left)
    assert [link["ifname"] for link in json.loads(rig.home.run("ip -json link"))
            if link["ifname"].startswith("p")] == []
