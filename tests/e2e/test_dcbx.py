# SPDX-License-Identifier: BSD-3-Clause
"""LLDP and DCBX in virtual time and between two processes, and their frames against tshark."""

import re
import subprocess

import manual
import pytest
from conftest import ROOT
from control_support import incast
from jobs_support import profile_of
from live_support import port_of, sets, wait_until
from scapy.layers.inet import IP, UDP
from scapy.utils import rdpcap
from test_analyze import pcap

LAB = ROOT / "config/dcbx.cfg"
INCAST = 'j = { pattern = "incast"; from = "%s"; to = "h0"; size = "4MB"; };'
STREAM = ('%s = { pattern = "stream"; from = "h1"; to = "h0"; duration = "2ms"; class = "%s";'
          ' protocol = "udp"; };')
STORAGE = "classes.storage={priority=4; dscp=34; lossless=true}"
ALGORITHMS = {"strict": 0, "credit-shaper": 1, "ets": 2, "vendor": 255}
SELECTORS = {"ethertype": 1, "tcp": 2, "udp": 3, "port": 4, "dscp": 5}
HEADER = bytes.fromhex("0180c200000e 020000000001 88cc 0202 0778 0402 0779 0602 0078")


def events(result, name):
    return [(entry["kind"], entry.get("detail")) for entry in result["log"]["entries"]
            if f"{entry['node']}.{entry['port']}" == name]


def test_willing_hosts_learn_pfc_and_lose_nothing(sim):
    outcome = sim(LAB, profile_of(INCAST % "h1-h7"))
    result = outcome.json
    host = port_of(result, "h1.p0")
    neighbour, = host["lldp"]["neighbours"]
    assert result["totals"]["drops"] == 0 and host["paused_s"] > 0
    assert (neighbour["system_name"], neighbour["port_id"]) == ("s0", "p1")
    assert host["lldp"]["dcbx"]["pfc"] == {"state": "adopted", "reason": None, "priorities": [3]}
    assert port_of(result, "s0.p1")["lldp"]["dcbx"]["pfc"]["state"] == "agreed"
    assert events(result, "h1.p0") == [("lldp_neighbour_found", None), ("dcbx_adopted", "pfc")]
    assert {f"{entry['node']}.{entry['port']}" for entry in result["log"]["entries"]
            if entry["kind"] == "dcbx_mismatch"} == {"s0.p8", "h8.p0"}
    assert re.search(r"^h1\.p0 +s0 +p1 +3 adopted +agreed +3 agreed$", outcome.stdout, re.M)
    assert re.search(r"^h8\.p0 +pfc +the neighbour has PFC on other", outcome.stdout, re.M)


def test_the_host_that_is_not_willing_ignores_pauses(sim):
    result = sim(LAB, profile_of(INCAST % "h5-h8"), "jobs.j.size=16MB", code=None).json
    assert port_of(result, "h8.p0")["paused_s"] == 0 < port_of(result, "h8.p0")["pfc_rx_frames"]
    assert port_of(result, "s0.p8")["drops"] == result["totals"]["drops"] > 0


def test_a_willing_switch_port_stops_pausing_when_told(sim):
    result = sim(LAB, profile_of(INCAST % "h5-h8"), "switches.s0.ports.p8.dcbx={willing=true}",
                 code=None).json
    assert port_of(result, "s0.p8")["lldp"]["dcbx"]["pfc"]["priorities"] == []
    assert port_of(result, "s0.p8")["pfc_tx_frames"] == 0
    assert port_of(result, "s0.p7")["pfc_tx_frames"] > 0
    assert result["log"]["counts"]["dcbx_mismatch"] == 0


@pytest.mark.parametrize("willing, share", [("true", 15 / 95), ("false", 64 / 80)])
def test_recommended_weights_divide_the_hosts_link(sim, willing, share):
    jobs = sim(LAB, profile_of(STREAM % ("a", "roce") + STREAM % ("b", "storage")), STORAGE,
               "switches.s0.dcbx.weights=[1, 1, 1, 15, 80, 1, strict, 1]",
               f"hosts.h1.dcbx={{willing={willing}}}").json["jobs"]
    frames = jobs["a"]["tx_frames"], jobs["b"]["tx_frames"]
    assert frames[0] / sum(frames) == pytest.approx(share, abs=0.015)


def test_roce_moves_to_the_priority_that_the_switch_names_and_back(sim, tmp_path):
    """The switch falls silent at 1 s, and its last word lasts for 2 s."""
    jobs = ('a = { pattern = "stream"; from = "h1"; to = "h0"; duration = "4s"; rate = "100kbps";};'
            + INCAST % "h1-h3")
    silence = 'events = { e = { kind = "link-down"; link = "s0.p1"; at = "0.5s"; }; };'
    result = sim(LAB, profile_of(jobs) + silence, STORAGE,
                 'switches.s0.dcbx={roce_class="storage"; pfc=[3, 4]}', "defaults.vlan=5",
                 'switches.s0.lldp={interval="1s"; hold=1}', "jobs.j.size=64KB",
                 options=("--capture", "h1.p0=h1.pcap"), code=None).json
    frames = [frame for frame in rdpcap(str(tmp_path / "h1.pcap")) if UDP in frame]
    classes = {(frame.time > 2.001, frame.prio, frame[IP].tos >> 2) for frame in frames}
    assert classes == {(False, 4, 34), (True, 3, 26)}
    for frame in frames:
        header = frame[IP].copy()
        del header.chksum
        assert IP(bytes(header)).chksum == frame[IP].chksum
    assert result["jobs"]["j"]["finished"] and result["totals"]["icrc_errors"] == 0
    assert port_of(result, "s0.p0")["priorities"]["3"]["tx_frames"] == 0
    assert ("lldp_neighbour_lost", "its time to live ran out") in events(result, "h1.p0")


def test_a_link_that_comes_back_starts_afresh(sim):
    result = sim(LAB, profile_of(STREAM % ("a", "roce")) + """events = {
        e = { kind = "link-down"; link = "s0.p2"; at = "0.5ms"; duration = "0.5ms"; }; };""",
                 "jobs.a.rate=1G", code=None).json
    assert [kind for kind, _ in events(result, "h2.p0")][2:] == [
        "link_down", "link_up", "lldp_neighbour_lost", "dcbx_restored", "lldp_neighbour_found",
        "dcbx_adopted"]


def test_each_generator_that_joins_a_switch_learns_at_once(weir, tmp_path):
    (tmp_path / "p.cfg").write_text(f"format = 1; jobs = {{ {INCAST % 'h1-h2'} }};")
    both = ("--link-socket", tmp_path / "s", "--slowdown", "100", "--json", "-",
            *sets("switches.s0.buffer.size=4MiB"))
    switch = weir.start("switch", LAB, *both)
    for _ in range(2):
        result = weir("gen", LAB, "p.cfg", *both, *sets("jobs.j.size=64KB")).json
        assert port_of(result, "h1.p0")["lldp"]["dcbx"]["pfc"]["state"] == "adopted"
    assert events(switch.stop().json, "s0.p1").count(("lldp_neighbour_found", None)) == 2


def test_a_change_of_weights_is_recommended_and_undoes_no_adoption(weir, tmp_path):
    running = incast(weir, tmp_path, *sets("fabric.hosts=3", "defaults.dcbx={}", "hosts.h1.dcbx={"
                                           "willing=true; pfc=[]; weights=[1,1,1,1,1,1,1,1]}"),
                     pausing="h2")

    def ets(name):
        return running.get(f"/v1/lldp?only={name}")["ports"][0]["dcbx"]["ets"]

    wait_until(lambda: ets("h1")["state"] == "adopted")
    before = ets("h1")["percents"]
    running.set("classes.roce.weight=100")
    assert ets("s0.p1")["percents"][3] > before[3]
    wait_until(lambda: ets("h1")["percents"] == ets("s0.p1")["percents"])
    result = running.stop()
    assert port_of(result, "h1.p0")["lldp"]["dcbx"]["pfc"]["priorities"] == [3]
    assert result["log"]["counts"]["dcbx_restored"] == result["totals"]["drops"] == 0


def test_qualify_does_not_talk_a_willing_switch_out_of_its_pauses(weir):
    weir("qualify", ROOT / "config/qualify-1g.cfg", "--sim", "pfc-headroom",
         *sets("defaults.dcbx.willing=true"), code=0)


def test_a_wire_that_passes_pauses_neither_claims_nor_sends_any(weir, tmp_path):
    (tmp_path / "p.cfg").write_text(f"format = 1; jobs = {{ {INCAST % 'h1'} }};")
    (tmp_path / "lab.cfg").write_text("""format = 1;
        classes = { roce = { priority = 3; dscp = 26; lossless = true; limit = "100KB"; }; };
        hosts = { h0 = {}; h1 = {}; };
        switches = { s0 = { mode = "wire"; pass = { pfc = true; }; dcbx = {};
            ports = { a = { link = "h0"; speed = "10G"; }; b = { link = "h1"; }; }; }; };""")
    result = weir("sim", "lab.cfg", "p.cfg", "--json", "-", "--duration", "1ms").json
    assert port_of(result, "s0.b")["lldp"]["dcbx"]["pfc"]["priorities"] == []
    assert result["totals"]["pfc_tx_frames"] == 0 < result["totals"]["drops"]


@pytest.mark.parametrize("override, cause", [
    ("switches.s0.dcbx.pfc=[2]", "no headroom for priority 2"),
    ("defaults.dcbx.weights=[1, 2]", "each of the 8 priorities"),
    ("defaults.dcbx.roce_class=rocee", "roce"),
    ("defaults.lldp.interval=10ms", "1 s"),
    ("defaults.mtu=200", "mtu of at least 576"),
])
def test_bad_settings_are_refused(weir, override, cause):
    assert cause in weir("check", LAB, *sets(override), code=2).stderr


def as_tshark_fields(said):
    """Each field's values in a frame, in the order in which weir and the captures send TLVs."""
    ets, pfc = said["ets"], said["pfc"]
    tables = [table for table in (ets, said["ets_recommendation"]) if table]
    applications = said["applications"] or []
    fields = {
        "eth.src": [said["mac"]],
        "lldp.chassis.subtype": [said["chassis_id_subtype"]],
        "lldp.chassis.id.mac": [said["chassis_id"]],
        "lldp.port.subtype": [said["port_id_subtype"]],
        "lldp.port.id.mac": [said["port_id"]] * (said["port_id_subtype"] == 3),
        "lldp.port.id": [said["port_id"]] * (said["port_id_subtype"] != 3),
        "lldp.time_to_live": [said["ttl_s"]],
        "lldp.port.desc": [said["port_description"]],
        "lldp.tlv.system.name": [said["system_name"]],
        "lldp.tlv.system.desc": [said["system_description"]],
        "lldp.mgn.addr.ip4": [said["management_ip"]],
        "lldp.dcbx.ieee.willing": [part["willing"] for part in (ets, pfc) if part],
        "lldp.dcbx.ieee.ets.cbs": [ets and ets["credit_shaper"]],
        "lldp.dcbx.ieee.ets.maxtcs": [ets and ets["max_traffic_classes"] % 8],
        "lldp.dcbx.ieee.pfc.mbc": [pfc and pfc["macsec_bypass"]],
        "lldp.dcbx.ieee.pfc.numtcs": [pfc and pfc["max_traffic_classes"]],
        "lldp.dcbx.ieee.app.prio": [entry["priority"] for entry in applications],
        "lldp.dcbx.iee.app.sf": [SELECTORS[entry["selector"]] for entry in applications],
        "lldp.dcbx.feature.app.proto": [entry["protocol"] for entry in applications],
    }
    for name in ("bridge", "router", "station_only"):
        fields[f"lldp.tlv.enable_system_cap.{name}"] = (
            [name.removesuffix("_only") in said["capabilities"]] * bool(said["capabilities"]))
    for i in range(8):
        fields[f"lldp.dcbx.feature.pg.pgid_prio{i}"] = [t["traffic_classes"][i] for t in tables]
        fields[f"lldp.dcbx.feature.pg.per{i}"] = [t["percents"][i] for t in tables]
        fields[f"lldp.dcbx.ieee.ets.tsa{i}"] = [ALGORITHMS[t["algorithms"][i]] for t in tables]
        fields[f"lldp.dcbx.feature.pfc.prio{i}"] = [pfc and i in pfc["priorities"]]
    return {name: [value for value in values if value is not None]
            for name, values in fields.items()}


def compare_with_tshark(weir, path):
    """Returns how many LLDP frames there were."""
    report = weir("analyze", path, "--json", "-", code=0).json
    names = ["frame.number", "_ws.malformed", *as_tshark_fields(report["lldp"][0])]
    lines = subprocess.run(
        ["tshark", "-r", path, "-Y", "lldp", "-T", "fields", "-E", "aggregator=|",
         *(word for name in names for word in ("-e", name))],
        capture_output=True, text=True, check=True).stdout.splitlines()
    for line in lines:
        number, malformed, *columns = line.split("\t")
        said, = [said for said in report["lldp"] if said["mac"] == columns[0]
                 and said["first_frame"] <= int(number) <= said["last_frame"]]
        assert not malformed
        for (name, ours), column in zip(as_tshark_fields(said).items(), columns, strict=True):
            theirs = column.replace("\\n", "\n").split("|") if column else []
            if ours and not isinstance(ours[0], str):
                theirs = [int({"True": "1", "False": "0"}.get(text, text), 0) for text in theirs]
            assert ours == theirs, f"frame {number}: {name}"
    assert len(lines) == report["capture"]["lldp_frames"] == sum(
        said["frames"] for said in report["lldp"])
    return len(lines)


def test_other_peoples_frames_decode_as_tshark_decodes_them(weir, test_data):
    counts = [compare_with_tshark(weir, path) for path in (test_data / "dcbx").glob("*.pcap")]
    assert counts and all(counts)


def test_our_frames_decode_as_tshark_decodes_them(sim, weir, tmp_path):
    result = sim(LAB, profile_of(INCAST % "h1"), "jobs.j.size=1KB",
                 options=("--capture", "s0.p1=p1.pcap")).json
    port = port_of(result, "s0.p1")
    assert compare_with_tshark(weir, tmp_path / "p1.pcap") == (
        port["lldp_rx_frames"] + port["lldp_tx_frames"]) >= 3
    assert re.search(r" s0 +p1 .* 3 +0:10% .* 3:40% .* 6:strict .* udp 4791:3, dscp 26:3",
                     weir("analyze", "p1.pcap").stdout)


def test_a_neighbours_text_stays_text(weir, tmp_path):
    name = b"<b>\x1b[2J\xff\"\n"
    cee = bytes.fromhex("fe04 001b2102")
    (tmp_path / "c.pcap").write_bytes(
        pcap([HEADER + bytes([0x0A, len(name)]) + name + cee, HEADER + b"\x0a\x50short"]))
    outcome = weir("analyze", "c.pcap", "--json", "r.json", code=0)
    said, = outcome.json["lldp"]
    assert said["system_name"] == "<b>\x1b[2J\ufffd\"\n" and said["cee"]
    assert r"<b>\x1b[2J" in outcome.stdout and "\x1b" not in outcome.stdout
    assert outcome.json["capture"]["first_malformed"] == [2]


def test_the_manual_names_every_key(sim):
    def keys_of(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys_of, value.values()))
        return set().union(*map(keys_of, value)) if isinstance(value, list) else set()

    result = sim(LAB, profile_of(INCAST % "h1"), "jobs.j.size=1KB").json
    keys = keys_of(port_of(result, "h1.p0")["lldp"])
    assert keys <= manual.names("docs/reference/dcbx.md")
