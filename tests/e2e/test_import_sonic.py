# SPDX-License-Identifier: BSD-3-Clause
"""weir import sonic: what the lab then does, files as people save them, and real configurations."""

import copy
import json
import re

import pytest

PORTS = [f"Ethernet{4 * i}" for i in range(6)]
CELL = 256
POOL = 4000 * CELL
LOOKUP = """\
# speed cable size  xon  xoff  threshold xon_offset
  25000   5m  31744 2048 30720 -2        2560
  25000  40m  41984 2048 40960 -1        2560
"""
PORT_TABLES = {
    "PORT": {name: {"speed": "25000", "mtu": "4200", "admin_status": "up", "alias": f"etp{i}"}
             for i, name in enumerate(PORTS)},
    "VLAN": {"Vlan10": {"vlanid": "10"}},
    "VLAN_MEMBER": {f"Vlan10|{name}": {"tagging_mode": "untagged"} for name in PORTS[:4]},
    "VLAN_INTERFACE": {"Vlan10|192.0.2.1/24": {}},
    "INTERFACE": {"Ethernet16|198.51.100.0/31": {}},
    "PORTCHANNEL": {"PortChannel1": {"mtu": "1500"}},
    "PORTCHANNEL_MEMBER": {"PortChannel1|Ethernet20": {}},
    "PORTCHANNEL_INTERFACE": {"PortChannel1|203.0.113.1/30": {}},
    "PFC_WD": {"GLOBAL": {"POLL_INTERVAL": "100"}} | {
        name: {"action": "forward", "detection_time": "300", "restoration_time": "400"}
        for name in PORTS},
}
QOS_TABLES = {
    "DSCP_TO_TC_MAP": {"M": {"26": "2", "27": "2", "48": "6", "10": "1"}},
    "TC_TO_QUEUE_MAP": {"M": {"0": "0", "1": "1", "2": "3", "6": "6"}},
    "TC_TO_PRIORITY_GROUP_MAP": {"M": {"0": "0", "1": "0", "2": "3", "6": "0"}},
    "PORT_QOS_MAP": {name: {"dscp_to_tc_map": "M", "tc_to_queue_map": "M", "tc_to_pg_map": "M",
                            "pfc_enable": "3"} for name in PORTS},
    "SCHEDULER": {"low": {"type": "DWRR", "weight": "10"}, "high": {"type": "DWRR", "weight": "30"},
                  "first": {"type": "STRICT"}},
    "WRED_PROFILE": {"W": {"ecn": "ecn_all", "wred_green_enable": "true",
                           "green_min_threshold": "40000", "green_max_threshold": "120000",
                           "green_drop_probability": "50"}},
    "QUEUE": {f"{name}|{queues}": fields for name in PORTS for queues, fields in {
        "0-1": {"scheduler": "low"}, "3": {"scheduler": "high", "wred_profile": "W"},
        "6": {"scheduler": "first"}}.items()},
}
BUFFER_TABLES = {
    "CABLE_LENGTH": {"C": {name: "5m" for name in PORTS[:4]} | {"Ethernet16": "40m"}},
    "BUFFER_POOL": {
        "ingress_lossless_pool": {"type": "ingress", "mode": "dynamic", "size": str(POOL)},
        "egress_lossless_pool": {"type": "egress", "mode": "static", "size": str(2 * POOL)}},
    "BUFFER_PROFILE": {"lossy": {"pool": "ingress_lossless_pool", "size": "512",
                                 "dynamic_th": "1"}},
    "BUFFER_QUEUE": {f"{name}|0-1": {"profile": "lossy"} for name in PORTS},
}
DB = PORT_TABLES | QOS_TABLES | BUFFER_TABLES


def changed(*edits):
    """DB with each (table, key, field, value) set."""
    db = copy.deepcopy(DB)
    for table, key, field, value in edits:
        db.setdefault(table, {}).setdefault(key, {})[field] = value
    return db


def wiring(*ports):
    return "hosts = {%s};" % " ".join(f'h{i} = {{ link = "{port}"; }};'
                                      for i, port in enumerate(ports))


def without_comments(lab):
    return re.sub(r"^#.*\n", "", lab, flags=re.MULTILINE)


@pytest.fixture
def convert(weir, tmp_path):
    """Imports tables, text or bytes, and leaves the lab in lab.cfg."""
    def run(*contents, lookup=LOOKUP, wires=None, code=0):
        files = {f"db{i}.json": content for i, content in enumerate(contents)}
        files |= {"lookup.ini": lookup} if lookup is not None else {}
        args = list(files)
        if wires is not None:
            files["wiring.cfg"] = wires
            args += ["--wiring", "wiring.cfg"]
        for name, content in files.items():
            content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        outcome = weir("import", "sonic", *args, code=code)
        assert (outcome.stdout == "") == (code != 0)
        (tmp_path / "lab.cfg").write_text(outcome.stdout)
        return outcome
    return run


@pytest.fixture
def describe(weir):
    return lambda: weir("check", "lab.cfg", "--json", "-", code=0).json


def test_the_lab_does_on_the_wire_what_the_tables_say(qualify, convert):
    convert(DB)
    tests = qualify("lab.cfg", "pfc-thresholds", "pfc-headroom", "ecn-curve", "qos",
                    "watchdog-timers", code=0).json["tests"]
    thresholds, curve = tests["pfc-thresholds"]["measured"], tests["ecn-curve"]["measured"]
    assert thresholds["xoff_bytes"] == pytest.approx(1024 + POOL / 5, abs=4400)
    assert thresholds["alpha"] == pytest.approx(1 / 4, rel=0.05)
    assert tests["pfc-headroom"]["measured"]["headroom_bytes"] == pytest.approx(30720, abs=4400)
    assert [curve["kmin_bytes"], curve["kmax_bytes"], curve["pmax"]] == pytest.approx(
        [40000, 120000, 0.5], rel=0.15)
    assert {row["dscp"]: row["priority"] for row in tests["qos-dscp-map"]["map"]
            if row["priority"] != 0} == {10: 1, 26: 3, 27: 3, 48: 6}
    assert tests["qos-dwrr"]["measured"]["p3_against_p0_share"] == pytest.approx(0.75, abs=0.02)
    assert tests["qos-strict"]["verdict"] == "pass"
    timers = tests["watchdog-timers"]["measured"]
    assert 0.3 <= timers["detect_s"] <= 0.41 and 0.4 <= timers["restore_s"] <= 0.51


def test_marking_that_starts_after_the_pause_fails(qualify, convert):
    convert(changed(("WRED_PROFILE", "W", "green_min_threshold", "500000"),
                    ("WRED_PROFILE", "W", "green_max_threshold", "600000")))
    assert qualify("lab.cfg", "ecn-before-pfc", code=1).test["verdict"] == "fail"


def test_four_hosts_are_bridged_in_their_vlan(convert, describe):
    notes = convert(DB | {"ACL_TABLE": {"A": {"type": "L3"}}}).stderr
    lab = describe()
    assert lab["switches"]["dut"]["mode"] == "bridge" and lab["switches"]["dut"]["external"]
    assert lab["switches"]["dut"]["buffer"]["shared_bytes"] == POOL
    assert [lab["ports"][f"dut.{name}"]["peer"] for name in PORTS[:4]] == [
        f"h{i}.p0" for i in range(4)]
    assert lab["hosts"]["h0"]["ip"].startswith("192.0.2.2")
    port = lab["ports"]["dut.Ethernet0"]
    assert (port["speed_bps"], port["delay_s"], port["mtu_bytes"]) == (25e9, 25e-9, 4200)
    assert "not carried over: the tables: ACL_TABLE\n" in notes
    assert all(re.match("assumed: |not carried over: |warning: ", line)
               for line in notes.splitlines())


def test_a_wiring_places_the_hosts_and_the_switch_routes_between_them(qualify, convert, describe):
    notes = convert(DB, wires="""hosts = {
        a = { link = "etp4"; device = "0000:17:00.0"; };
        b = { link = "Ethernet20"; };
        c = { link = "dut.Ethernet0"; endpoints = 2; };
    };""").stderr
    lab = describe()
    assert lab["switches"]["dut"]["mode"] == "router"
    assert [lab["hosts"][name]["ip"].split("/")[0] for name in "abc"] == [
        "198.51.100.1", "203.0.113.2", "192.0.2.2"]
    assert lab["ports"]["a.p0"]["device"] == "0000:17:00.0"
    assert lab["ports"]["b.p0"]["mtu_bytes"] == 1500
    assert lab["ports"]["dut.Ethernet16"]["headroom_bytes"] == 40960
    assert lab["ports"]["dut.Ethernet0"]["headroom_bytes"] == 30720
    assert lab["switches"]["dut"]["buffer"]["shared_bytes"] == POOL
    assert "LACP" not in notes
    assert qualify("lab.cfg", "pfc-lossless-stops", code=0).test["verdict"] == "pass"


TWO_MEMBERS = {"PORTCHANNEL": {"PortChannel1": {"mtu": "4200", "min_links": "2",
                                                "fast_rate": "true"}},
               "PORTCHANNEL_MEMBER": {f"PortChannel1|{name}": {} for name in PORTS[4:]},
               "INTERFACE": {}}
IN_VLAN = {"VLAN_MEMBER": DB["VLAN_MEMBER"] | {"Vlan10|PortChannel1": {"tagging_mode": "tagged"}}}


@pytest.mark.parametrize("tables, keys", [({}, 'ip = "203.0.113.1/30"'), (IN_VLAN, "trunk = [10]")])
def test_a_port_channel_is_a_lag_that_carries_its_hosts_traffic(sim, convert, tables, keys):
    lab = convert(DB | TWO_MEMBERS | tables, wires=wiring("PortChannel1", "Ethernet0")).stdout
    assert ('PortChannel1 = { ports = ["Ethernet16", "Ethernet20"]; min_links = 2; '
            f'lacp = {{ rate = "fast"; }}; {keys}; }};') in lab
    result = sim("lab.cfg", {"jobs": {"j": {"pattern": "stream", "from": "h1", "to": "h0",
                                            "flows": 32, "frames": 64}}}).json
    members = [result["nodes"]["dut"]["ports"][name] for name in PORTS[4:]]
    assert all(port["lacp"]["state"] == "up" and port["tx_frames"] > 8 for port in members)


@pytest.mark.parametrize("ports, note", [
    (PORTS[4:], "is a port of its own, without LACP, as several hosts are cabled to it"),
    (PORTS[3:5], "the real PortChannel1 stays down")])
def test_a_port_channel_that_cannot_come_up_is_warned_of(convert, ports, note):
    assert note in convert(DB | TWO_MEMBERS, wires=wiring(*ports)).stderr


def classes_at(lab, port):
    """By priority, without what a lossy class does not use."""
    classes = lab["classes"] | lab["ports"][f"dut.{port}"].get("classes", {})
    unused = ("headroom_bytes", "xon_bytes", "xon_offset_bytes")
    default_alpha = lab["switches"]["dut"]["buffer"]["alpha"]
    return {keys["priority"]: {key: value for key, value in keys.items()
                               if keys["lossless"] or key not in unused}
            | {"alpha": keys["alpha"] or default_alpha} for keys in classes.values()}


@pytest.mark.parametrize("edit", [
    ("PORT_QOS_MAP", "Ethernet4", "pfc_enable", ""),
    ("QUEUE", "Ethernet4|3", "wred_profile", "NULL"),
    ("QUEUE", "Ethernet4|3", "scheduler", "first"),
    ("QUEUE", "Ethernet4|3", "scheduler", "NULL"),
    ("QUEUE", "Ethernet4|6", "scheduler", "low"),
    ("QUEUE", "Ethernet4|6", "wred_profile", "W"),
    ("CABLE_LENGTH", "C", "Ethernet4", "40m"),
    ("BUFFER_QUEUE", "Ethernet4|6", "profile", "lossy"),
], ids=str)
def test_each_wired_port_keeps_its_own_classes_whichever_comes_first(convert, describe, edit):
    found = []
    for ports in (["Ethernet0", "Ethernet4"], ["Ethernet4", "Ethernet0"]):
        outcome = convert(changed(edit), wires=wiring(*ports))
        assert 'detect = "300ms"' in outcome.stdout
        lab = describe()
        assert lab["switches"]["dut"]["buffer"]["shared_bytes"] == POOL
        found.append({port: classes_at(lab, port) for port in ports})
    assert found[0] == found[1]
    assert found[0]["Ethernet0"] != found[0]["Ethernet4"]


@pytest.mark.parametrize("edits, what", [
    ([("PFC_WD", "Ethernet4", "action", "drop")], "watchdog"),
    ([("DSCP_TO_TC_MAP", "N", "24", "2"), ("PORT_QOS_MAP", "Ethernet4", "dscp_to_tc_map", "N")],
     "DSCP map"),
])
def test_wired_ports_that_one_lab_cannot_describe_are_refused(convert, edits, what):
    db = changed(*edits)
    error = convert(db, wires=wiring("Ethernet0", "Ethernet4", "Ethernet8"), code=2).stderr
    assert f"the wired ports differ in their {what}," in error
    assert error.endswith("its ports: (Ethernet0, Ethernet8), (Ethernet4)\n")
    one, other = (convert(db, wires=wiring(*ports)).stdout
                  for ports in (["Ethernet0", "Ethernet8"], ["Ethernet4"]))
    assert ('"drop"' in other and '"drop"' not in one) == (what == "watchdog")
    assert "of Ethernet0, in place of their own, on: Ethernet4" in convert(db).stderr


def test_hosts_are_numbered_round_the_addresses_that_the_wiring_gives(convert, describe):
    convert(DB, wires="""hosts = {
        a = { link = "Ethernet0"; endpoints = "4"; };
        b = { link = "Ethernet4"; ip = "192.0.2.3/24"; };
        c = { link = "Ethernet8"; };
    };""")
    assert [describe()["hosts"][name]["ip"].split("/")[0] for name in "abc"] == [
        "192.0.2.4", "192.0.2.3", "192.0.2.8"]


def test_a_forgotten_fragment_draws_a_warning(convert):
    notes = convert({table: DB[table] for table in DB if table != "WRED_PROFILE"}).stderr
    assert "warning: QUEUE names WRED_PROFILE|W, which no file holds" in notes


def test_tagged_members_and_pcp(qualify, convert):
    db = changed(*(("VLAN_MEMBER", f"Vlan10|{name}", "tagging_mode", "tagged")
                   for name in PORTS[:4]))
    db["DOT1P_TO_TC_MAP"] = {"M": {"3": "2", "1": "1", "6": "6"}}
    for fields in db["PORT_QOS_MAP"].values():
        fields["dot1p_to_tc_map"] = fields.pop("dscp_to_tc_map")
    lab = convert(db).stdout
    assert re.search(r'Ethernet0 += { trunk = \[10\]; trust = "pcp"; }', lab)
    found = qualify("lab.cfg", "qos-dscp-map", code=0).test
    assert {"pcp": 3, "priority": 3, "expected": 3} in found["map"]


def verdicts(outcome):
    return {name: test["verdict"] for name, test in outcome.json["tests"].items()}


def test_a_switch_that_remaps_a_pcp_is_not_blamed_for_it(convert, qualify):
    db = changed(*(("VLAN_MEMBER", f"Vlan10|{name}", "tagging_mode", "tagged")
                   for name in PORTS[:4]))
    db["DOT1P_TO_TC_MAP"] = {"M": {"3": "2", "5": "2", "1": "1", "6": "6"}}
    for fields in db["PORT_QOS_MAP"].values():
        fields["dot1p_to_tc_map"] = fields.pop("dscp_to_tc_map")
    convert(db)
    # Hosts send a DSCP of 8 times the PCP, so going by that makes PCP 5 lossless too.
    remapping = [f"switches.dut.ports.{name}.trust=dscp" for name in PORTS[:4]] + [
        "classes.roce.dscp=[24, 40]", "classes.lossy1.dscp=8", "classes.lossy6.dscp=48"]
    qualify("lab.cfg", "pfc-others-flow", "qos-dwrr", faults=remapping, code=0)
    qualify("lab.cfg", "pfc-others-flow", overrides=["classes.lossy5.pcp_remapped=false"],
            faults=remapping, code=1)
    rows = qualify("lab.cfg", "qos-dscp-map", code=0).test["map"]
    assert [row["expected"] for row in rows] == [0, 1, None, 3, None, None, 6, None]
    found = qualify("lab.cfg", "pfc-quanta", overrides=["classes.roce.pcp_remapped=true"]).test
    assert found["verdict"] == "skip" and "remaps its PCP" in found["reasons"][0]


def test_the_watchdog_covers_only_the_priorities_of_pfcwd_sw_enable(convert, qualify, describe):
    db = changed(("TC_TO_PRIORITY_GROUP_MAP", "M", "1", "1"),
                 *(("PORT_QOS_MAP", name, field, value) for name in PORTS
                   for field, value in (("pfc_enable", "1,3"), ("pfcwd_sw_enable", "3"))),
                 ("PORT_QOS_MAP", PORTS[2], "pfcwd_sw_enable", "1,3"))
    convert(db, wires=wiring(*PORTS[:3]))
    assert "no_watchdog" in [warning["kind"] for warning in describe()["warnings"]]
    outcome = qualify("lab.cfg", "watchdog", code=0)
    assert set(verdicts(outcome).values()) == {"pass"}
    ports = outcome.json["tests"]["watchdog-timers"]["priorities"]["1"]["by_port"]
    assert [port["verdict"] for port in ports.values()] == ["skip", "skip", "pass"]
    for fault, reason in [("classes.lossless1.watchdog=true", "should be held"),
                          ("classes.roce.watchdog=false", "were held")]:
        found = qualify("lab.cfg", "watchdog-all-queues", faults=[fault], code=1).test
        assert reason in found["reasons"][0]


@pytest.mark.parametrize("lookup, without, expected", [
    (LOOKUP, None, ["fail", "fail", "fail"]),
    (None, None, ["skip", "skip", "fail"]),
    (LOOKUP, "BUFFER_QUEUE", ["fail", "fail", "skip"]),
    (LOOKUP, "BUFFER_POOL", ["skip", "skip", "skip"]),
])
def test_a_switch_is_not_held_to_a_stand_in(convert, qualify, lookup, without, expected):
    convert({name: table for name, table in DB.items() if name != without}, lookup=lookup)
    other_buffer = "classes.roce.headroom=15KB", "classes.roce.alpha=0.1", "classes.lossy0.alpha=.5"
    outcome = qualify("lab.cfg", "pfc-thresholds", "pfc-headroom", "rfc8239-buffer",
                      faults=other_buffer)
    assert list(verdicts(outcome).values()) == expected


def test_a_given_lossless_profile_outranks_the_lookup_table(convert, describe):
    db = copy.deepcopy(DB)
    db["BUFFER_PROFILE"]["own"] = {"size": "1024", "xon": "0", "xoff": "51200", "static_th": "9000"}
    db["BUFFER_PG"] = {",".join(PORTS) + "|3": {"profile": "own"}}
    db["BUFFER_POOL"]["ingress_lossless_pool"]["xoff"] = "102400"
    assert re.search(r"reserve += 1024;\s+limit += 9000;\s+headroom += 51200;", convert(db).stdout)
    buffer = describe()["switches"]["dut"]["buffer"]
    assert (buffer["headroom_bytes"], buffer["shared_bytes"]) == (102400, POOL)


@pytest.mark.parametrize("lookup", [
    "# lossless profiles: none on this platform\n# speed cable size xon xoff threshold\n",
    "# PG lossless profiles.\r\n",
    "speed;cable;size;xon;xoff;threshold\n",
    "",
])
def test_an_empty_lookup_table_gives_an_estimate(convert, lookup):
    outcome = convert(DB, lookup=lookup)
    assert "lookup.ini, a lookup table that is empty" in outcome.stderr
    assert "import that too" not in outcome.stderr
    assert without_comments(outcome.stdout) == without_comments(convert(DB, lookup=None).stdout)


@pytest.mark.parametrize("enable, marks", [
    ("true", True), (True, True), ("false", False), (False, False), (None, False),
])
def test_wred_that_is_off_marks_nothing(convert, enable, marks):
    db = changed(("WRED_PROFILE", "W", "wred_green_enable", enable))
    if enable is None:
        del db["WRED_PROFILE"]["W"]["wred_green_enable"]
    outcome = convert(db)
    assert ("kmin" in outcome.stdout) == marks
    assert ("warning: WRED_PROFILE|W has ecn_all, but wred_green_enable" in outcome.stderr) != marks


def test_the_largest_mtu_is_kept(convert, describe):
    outcome = convert(changed(*(("PORT", port, "mtu", "9216") for port in PORTS)))
    assert describe()["ports"]["dut.Ethernet0"]["mtu_bytes"] == 9216
    assert "9216" not in outcome.stderr


def test_the_formula_stands_in_for_the_lookup_table(convert):
    """(9100 + 631 + 819 + 394 * 64) * 3 + 1024, in whole KiB."""
    db = changed(("DEVICE_METADATA", "localhost", "platform", "x86_64-mlnx_msn4600c-r0"),
                 *(("PORT", name, field, value) for name in PORTS
                   for field, value in (("speed", "100000"), ("mtu", "9100"))))
    outcome = convert(db, lookup=None)
    assert re.search(r"headroom += 108544;\s+xon += 19456;", outcome.stdout)
    assert "cell = 144;" in outcome.stdout
    assert "pg_profile_lookup.ini: import that too" in outcome.stderr
    assert "has no row for 100G and 5 m" in convert(db).stderr


def test_a_pool_of_the_whole_chip_pays_for_the_ports(convert, describe):
    convert(changed(("BUFFER_POOL", "egress_lossless_pool", "size", str(POOL))))
    taken = 5 * 31744 + 41984 + 6 * 2 * 512
    assert describe()["switches"]["dut"]["buffer"]["shared_bytes"] == POOL - taken


def with_values(change):
    return {table: {key: {field: change(table, field, value) for field, value in fields.items()}
                    for key, fields in entries.items()} for table, entries in DB.items()}


def old_reference(table, field, value):
    target = {"scheduler": "SCHEDULER", "wred_profile": "WRED_PROFILE", "pool": "BUFFER_POOL",
              "profile": "BUFFER_PROFILE", "dscp_to_tc_map": "DSCP_TO_TC_MAP"}.get(field)
    return f"[{target}|{value}]" if target else value


def test_files_as_people_save_them_give_the_same_lab(convert):
    clean = without_comments(convert(DB).stdout)
    text = json.dumps(DB, indent=4) + "\n"
    for encode in (lambda t: t.encode("utf-8-sig"), lambda t: t.encode("utf-16"),
                   lambda t: t.replace("\n", "\r\n"), lambda t: t.replace("\n", "\r"),
                   lambda t: t.rstrip(), lambda t: t.replace("  ", "\t"),
                   lambda t: t.replace("  ", "\u00a0")):
        outcome = convert(encode(text), lookup=encode(LOOKUP), wires=encode(wiring(*PORTS[:4])))
        assert without_comments(outcome.stdout) == clean
    for contents in (
            [with_values(lambda t, f, v: json.loads(v) if v.isdigit() or v == "true" else v)],
            [with_values(old_reference)],
            [json.dumps(DB, sort_keys=True)],
            [{f"{table}|{key}": {"type": "hash", "value": fields or {"NULL": "NULL"}}
              for table, entries in DB.items() for key, fields in entries.items()}],
            [BUFFER_TABLES, QOS_TABLES, PORT_TABLES]):
        assert without_comments(convert(*contents).stdout) == clean


@pytest.mark.parametrize("tables", [QOS_TABLES, BUFFER_TABLES, PORT_TABLES])
def test_a_fragment_alone_makes_a_lab(convert, describe, tables):
    assert "assumed: " in convert(tables, lookup=None).stderr
    lab = describe()
    assert len(lab["hosts"]) == 4 and lab["classes"]["roce"]["lossless"]


def test_names_stay_text(convert, describe):
    db = changed(("DEVICE_METADATA", "localhost", "hostname", 'a\nformat = 2; "\x1b'),
                 ("PORT", "Eth 1/1\n", "alias", "*/\n};"), ("X\x1b[2J", "k", "f", "v"))
    outcome = convert(db)
    assert "\x1b" not in outcome.stdout + outcome.stderr
    assert describe()["switches"]["dut"]["ports"] == len(PORTS) + 1


@pytest.mark.parametrize("content, cause", [
    ("", "db0.json: line 1: this is not JSON"),
    ('{"PORT": {\n"Ethernet0": {', "db0.json: line 2: this is not JSON"),
    ("{% set x = 1 %}", "render a template first"),
    ("[]", "a config_db is an object"),
    (b"\x7fELF\0\1", "not a text file"),
    ({"name": {"a": {}}}, "no table of ports, QoS or buffers"),
    (changed(("PORT", "Ethernet0", "speed", "fast")), 'PORT|Ethernet0: speed is "fast"'),
    (changed(("CABLE_LENGTH", "C", "Ethernet0", "5ft")), 'Ethernet0 is "5ft"'),
    (changed(("PORT_QOS_MAP", "Ethernet0", "pfc_enable", "3,9")), 'pfc_enable is "3,9"'),
    (changed(("QUEUE", "Ethernet0|4-3", "scheduler", "low")), 'the key "Ethernet0|4-3" of QUEUE'),
    (changed(("SCHEDULER", "low", "weight", "0")), 'SCHEDULER|low: weight is "0"'),
    (changed(("WRED_PROFILE", "W", "green_max_threshold", "9")), "is below green_min_threshold"),
    (changed(("BUFFER_PROFILE", "lossy", "dynamic_th", "0.5")), 'dynamic_th is "0.5"'),
    (changed(("PFC_WD", "Ethernet0", "action", "panic")), 'action is "panic"'),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_configuration_is_refused_with_its_cause(convert, content, cause):
    assert cause in convert(content, lookup=None, code=2).stderr


@pytest.mark.parametrize("keywords, cause", [
    ({"lookup": LOOKUP + "25000 300m 1 2\n"}, "lookup.ini: line 4 is not: speed, cable"),
    ({"lookup": "hello\n"}, "lookup.ini: this is neither JSON nor"),
    ({"wires": wiring("Ethernet0", "Ethernet99")}, 'wiring.cfg: hosts.h1.link: the switch has no'),
    ({"wires": wiring("Ethernet0", "etp0")}, "h0 and h1 are both cabled to Ethernet0"),
    ({"wires": 'hosts = { a = { device = "none"; }; };'}, "hosts.a needs a link"),
    ({"wires": 'hosts = { a = { link = "etp0"; devise = "x"; }; };'}, "wiring.cfg: hosts.a.dev"),
    ({"wires": "classes = {};"}, "a wiring has only"),
    ({"wires": "hosts = {"}, "wiring.cfg:1"),
])
def test_a_bad_lookup_table_or_wiring_is_refused(convert, keywords, cause):
    assert cause in convert(DB, code=2, **keywords).stderr


def test_output_is_replaced_only_by_a_whole_lab(convert, weir, tmp_path):
    lab = convert(DB).stdout
    weir("import", "sonic", "db0.json", "missing.json", "--output", "lab.cfg", code=2)
    weir("import", "sonic", "db0.json", "--output", "db0.json", code=2)
    assert (tmp_path / "lab.cfg").read_text() == lab
    outcome = weir("import", "sonic", "db0.json", "lookup.ini", "--output", "new.cfg", "--quiet",
                   code=0)
    assert (outcome.stdout, outcome.stderr, (tmp_path / "new.cfg").read_text()) == ("", "", lab)


def import_real(weir, test_data, *names):
    weir("import", "sonic", *(test_data / "sonic" / name for name in names), "--output", "lab.cfg",
         code=0)


def test_every_real_file_makes_a_lab(weir, describe, test_data):
    paths = sorted((test_data / "sonic").iterdir())
    assert paths
    for path in paths:
        import_real(weir, test_data, path.name)
        assert describe()["classes"]["roce"]["lossless"], path.name


def test_a_real_tomahawk_from_its_fragments(weir, describe, test_data):
    import_real(weir, test_data, "qos-arista7260-t0.json", "buffer-arista7260-t0.json",
                "pg_profile_lookup-tomahawk2.ini")
    lab = describe()
    buffer = lab["switches"]["dut"]["buffer"]
    assert (buffer["shared_bytes"], buffer["headroom_bytes"], buffer["cell_bytes"]) == (
        33329088, 7827456, 208)
    assert lab["classes"]["roce"]["ecn"] == {"kmin_bytes": 2e6, "kmax_bytes": 1e7, "pmax": 0.05}
    assert lab["ports"][lab["ports"]["h0.p0"]["peer"]]["headroom_bytes"] == 2 * 54080


def test_a_real_spectrum_from_its_fragments(weir, describe, test_data):
    import_real(weir, test_data, "qos-mellanox4600c-c64.json",
                "buffers-mellanox4600c-t1-dynamic.json")
    lab = describe()
    assert {c["priority"] for c in lab["classes"].values() if c["lossless"]} == {2, 3, 4, 6}
    assert lab["switches"]["dut"]["buffer"]["cell_bytes"] == 144


def test_a_real_trident_pauses_where_sonic_expects(qualify, weir, test_data, tmp_path):
    """sonic-mgmt's tests/qos/files/qos.yml has this chip pause at 4,898 cells of 208 bytes."""
    (tmp_path / "s6000.ini").write_text("40000 5m 55120 18432 56368 -3 2496\n"
                                        "40000 40m 55120 18432 56368 -3 2496\n")
    import_real(weir, test_data, "config_db_full.json", tmp_path / "s6000.ini")
    measured = qualify("lab.cfg", "pfc-thresholds", code=0).test["measured"]
    assert measured["xoff_bytes"] == pytest.approx(4898 * 208, rel=0.05)


def test_the_full_configuration_passes_pfc_and_ecn(qualify, weir, test_data):
    import_real(weir, test_data, "config_db_full.json")
    tests = qualify("lab.cfg", "pfc", "ecn", code=0).json["tests"]
    assert {name for name, test in tests.items() if test["verdict"] != "pass"} == {
        "pfc-thresholds", "pfc-headroom"}, "without a lookup table, those are only estimated"


def with_trimming(*edits, **fields):
    """Queue 1 trims, and so does not share the profile of queue 0."""
    db = changed(("BUFFER_PROFILE", "trims", "packet_discard_action", "trim"),
                 ("BUFFER_PROFILE", "trims", "static_th", "100000"),
                 *(("SWITCH_TRIMMING", "GLOBAL", *field) for field in fields.items()), *edits)
    db["BUFFER_QUEUE"] = {f"{name}|{queue}": {"profile": profile} for name in PORTS
                          for queue, profile in enumerate(("lossy", "trims"))}
    return db


@pytest.mark.parametrize("queue", ["6", "dynamic"])
def test_a_queue_trims_as_the_tables_say(qualify, convert, queue):
    notes = convert(with_trimming(size="256", dscp_value="48", queue_index=queue)).stderr
    tests = qualify("lab.cfg", "trimming", code=0).json["tests"]
    measured = {key: value for test in tests.values() for key, value in test["measured"].items()}
    assert measured["threshold_bytes"] == pytest.approx(100000, abs=4400)
    assert [measured[key] for key in ("trimmed_bytes", "dscp", "priority")] == [256, 48, 6]
    assert "TRIMMING" not in notes and "packet_discard_action" not in notes


def test_each_port_maps_the_trimmed_traffic_class_to_its_own_dscp(convert, describe):
    convert(with_trimming(("TC_TO_DSCP_MAP", "host", "5", "3"), ("TC_TO_DSCP_MAP", "up", "5", "7"),
                          *(("PORT_QOS_MAP", name, "tc_to_dscp_map", "up" if i == 1 else "host")
                            for i, name in enumerate(PORTS)),
                          dscp_value="from-tc", tc_value="5", queue_index="4"))
    lab = describe()
    assert lab["classes"]["lossy1"]["trim"] == {
        "size_bytes": 128, "priority": 4, "dscp": 3, "last_hop_dscp": 3}
    assert lab["ports"]["dut.Ethernet4"]["classes"]["lossy1"]["trim"]["dscp"] == 7


@pytest.mark.parametrize("db, note", [
    (with_trimming(), "assumed: without SWITCH_TRIMMING, SAI's defaults"),
    (with_trimming(queue_index="1"), "queue 1: its trimmed packets would join the same queue"),
    (with_trimming(queue_index="3"), "queue 1: its trimmed packets would join a lossless queue"),
    (with_trimming(queue_index="9"), "queue 1: no priority has the queue"),
    (with_trimming(dscp_value="10"), "queue 1: its trimmed packets would keep their DSCP"),
    (with_trimming(dscp_value="from-tc"), "DSCP 0 for trimmed packets at Ethernet0"),
    (with_trimming(("ACL_RULE", "T|R", "PACKET_ACTION", "DISABLE_TRIM")), "ACL_RULE|T|R exempts"),
])
def test_trimming_that_the_lab_cannot_have_is_noted(convert, db, note):
    assert note in convert(db).stderr


@pytest.mark.parametrize("db, cause", [
    (with_trimming(size="12"), "SWITCH_TRIMMING|GLOBAL: size is"),
    (with_trimming(("BUFFER_PROFILE", "trims", "packet_discard_action", "cut")), "not drop or"),
])
def test_bad_trimming_is_refused(convert, db, cause):
    assert cause in convert(db, code=2).stderr
