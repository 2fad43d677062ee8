# SPDX-License-Identifier: BSD-3-Clause
"""--dut: reading a device by gNMI around a run."""

import contextlib
import json
import select
import signal
import socket
import subprocess

import grpc
import pytest
from conftest import BINARY, PASS_UNLESS_LATE, PATIENCE_S, ROOT
from dut_support import OpenConfig, Sonic, make_certificate, path_text
from gnmi_support import address_of, pb
from live_support import SMALL, sets, wait_until
from nightly_support import ENDLESS, SIM, junit_cases
from shipped import INCAST, STAR

MARKS = "SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS"
FRAMES = "SAI_PORT_STAT_IF_IN_UCAST_PKTS"
PASSWORD = "c0rrect: horse"
AT_ONCE = ",refresh=0"


@pytest.fixture
def sonic():
    with Sonic() as device:
        yield device


@pytest.fixture
def around(weir):
    """Calls `change` in the middle of a run, and returns the outcome."""
    def run(option, change, *options, code=0):
        process = weir.start("switch", STAR, *SMALL, "--link-socket", "link", option, *options,
                             "--json", "-")
        process.wait_for("forwarding")
        change()
        return process.stop(code)
    return run


def add(counters, name, amount):
    counters[name] += amount


def figures_of(weir, option):
    return weir(*SIM, option, "--json", "-", code=0).json["dut"]["leaf"]


def test_a_weir_switch_gives_its_own_counts(weir, tmp_path, monkeypatch):
    monkeypatch.setenv("WEIR_STATE_DIR", str(tmp_path))
    login = write_login(tmp_path)
    (tmp_path / "password").touch(0o600)
    (tmp_path / "password").write_text(PASSWORD)
    lab = (STAR, *SMALL, "--link-socket", "link", "--json", "-",
           *sets("defaults.speed=1G", "classes.roce.ecn.kmin=10KB"))
    switch = weir.start("switch", *lab, "--gnmi", "0", "--password-file", "password")
    option = f"--dut=leaf={address_of(switch)},ca=tls/certificate.pem{login}"
    traffic = sets("jobs.incast.size=500KB", 'transport={timeout="1h"}',
                   'expect=["dut.leaf.ports.p0.rx_frames > 0"]')
    runs = [weir("gen", *lab, INCAST, *traffic, option, code=PASS_UNLESS_LATE).json["dut"]["leaf"]
            for _ in range(2)]
    for name, port in switch.stop().json["nodes"]["s0"]["ports"].items():
        read = [run["ports"][name] for run in runs]
        own = port["priorities"]["3"]
        assert sum(one["queues"]["3"]["tx_frames"] for one in read) == own["tx_frames"] > 0
        assert sum(one["queues"]["3"]["ecn_marked_frames"] for one in read) \
            == own["ecn_marked_frames"]
        assert sum(one["priorities"]["3"]["pfc_tx_frames"] for one in read) == own["xoff_tx_frames"]
    assert runs[1]["dialect"] == "weir" and runs[1]["watermark_shared_bytes"] > 0


def test_one_of_a_weirs_switches_is_chosen_by_name(weir):
    switch = weir.start("switch", ROOT / "config/leaf-spine.cfg", *SMALL, "--link-socket", "link",
                        *sets("defaults.speed=1G"), "--gnmi", "0", "--no-tls")
    address = switch.wait_for(r"^gNMI at ([\d.:]+)")[1]
    found = weir(*SIM, *(f"--dut={name}={address},tls=off" for name in ("spine0", "all")),
                 "--json", "-", code=0).json["dut"]
    assert [f"spine0_{port}" for port in found["spine0"]["ports"]] \
        == [port for port in found["all"]["ports"] if port.startswith("spine0")] != []


def test_both_readings_wait_out_the_slowest_poller(around):
    with Sonic(queue_ms=1000) as sonic:
        def change():
            add(sonic.chip["Ethernet4:3"], MARKS, 7)
            add(sonic.chip["Ethernet4"], FRAMES, 50)
            add(sonic.chip["Ethernet4"], "SAI_PORT_STAT_IF_IN_NON_UCAST_PKTS", 2)
            add(sonic.chip["Ethernet0"], "SAI_PORT_STAT_PFC_3_TX_PKTS", 4)

        add(sonic.chip["Ethernet4:3"], MARKS, 500)  # by an earlier run, and not yet polled
        leaf = around(sonic.option, change).json["dut"]["leaf"]
    assert (leaf["dialect"], leaf["doubts"]) == ("sonic", [])
    assert list(leaf["ports"]) == ["Ethernet0", "Ethernet4"]
    assert leaf["ports"]["Ethernet4"]["queues"]["3"]["ecn_marked_frames"] == 7
    assert leaf["ports"]["Ethernet4"]["rx_frames"] == 52 and leaf["ports"]["Ethernet4"]["up"]
    assert leaf["ports"]["Ethernet0"]["priorities"]["3"]["pfc_tx_frames"] == 4
    assert leaf["totals"]["ecn_marked_frames"] == 7 and leaf["totals"]["queue_drops"] == 0
    assert leaf["totals"]["fec_corrected_blocks"] is None


def test_a_disabled_poller_gives_null_and_a_very_slow_one_is_refused(weir, sonic):
    sonic.pollers["WRED_ECN_QUEUE"]["FLEX_COUNTER_STATUS"] = "disable"
    totals = figures_of(weir, sonic.option + AT_ONCE)["totals"]
    assert (totals["ecn_marked_frames"], totals["queue_drops"]) == (None, 0)
    sonic.pollers["QUEUE"]["POLL_INTERVAL"] = 3600000
    assert "only every 3600 s" in weir(*SIM, sonic.option, code=2).stderr


def test_without_a_setting_sonics_default_refresh_is_awaited(weir, sonic):
    del sonic.tables["CONFIG_DB", "FLEX_COUNTER_TABLE"]
    process = weir.start(*SIM, sonic.option)
    assert 2 <= int(process.wait_for(r"waiting (\d+) s for leaf")[1]) <= 12
    assert "interrupted" in process.stop(3).stderr


def test_sonics_own_test_data(weir, test_data):
    files = {name: json.loads((test_data / f"ecosystem/gnmi/sonic/{name}.json").read_text())
             for name in ("port", "queues", "pfcwd")}
    with Sonic(ports=["Ethernet68"], port_ms=10**6, queue_ms=10**6) as sonic:
        sonic.tables |= {("COUNTERS_DB", "COUNTERS/Ethernet*"): {"Ethernet68": files["port"]},
                         ("COUNTERS_DB", "COUNTERS/Ethernet*/Queues"): files["queues"],
                         ("COUNTERS_DB", "COUNTERS/Ethernet*/Pfcwd"): files["pfcwd"]}
        port = figures_of(weir, sonic.option + AT_ONCE)["ports"]["Ethernet68"]
    assert port["queues"]["1"] == {"tx_frames": 0, "tx_bytes": 0, "drops": 0,
                                   "trimmed_frames": None, "trimmed_tx_frames": None,
                                   "trimmed_drops": None,
                                   "ecn_marked_frames": None, "watermark_bytes": 192}
    assert port["priorities"]["7"]["pfc_rx_frames"] == port["rx_frames"] == 0
    assert (port["priorities"]["3"]["stormed"], port["priorities"]["2"]["stormed"]) == (False, None)


def openconfig_tree():
    counters = {"in-unicast-pkts": 10, "in-multicast-pkts": 1, "in-broadcast-pkts": 1,
                "out-pkts": 2**64 - 100, "last-clear": 5}
    light = {"input-power": {"instant": -2.5}, "output-power": {"instant": -40.0},
             "laser-bias-current": {"instant": 7.25}}
    return {
        "interfaces": {"interface": [{
            "name": "Ethernet1/1",
            "state": {"oper-status": "UP", "transceiver": "module 1", "counters": counters},
            "ethernet": {"state": {"counters": {"fec-uncorrectable-blocks": 3},
                                   "pre-fec-ber": {"instant": 2e-9}}}}]},
        "qos": {"interfaces": {"interface": [{"interface-id": "Ethernet1/1", "output": {"queues": {
            "queue": [{"name": "3", "state": {"ecn-marked-pkts": 100}}]}}}]}},
        "components": {"component": [{
            "name": "module 1", "state": {"temperature": {"instant": 41.5}},
            "transceiver": {"physical-channels": {"channel": [{"index": 0, "state": light}]}}}]},
        "bfd": {"interfaces": {"interface": [{"id": "Ethernet1/1", "peers": {"peer": [{
            "local-discriminator": "9",
            "state": {"remote-address": "10.0.0.1", "session-state": "UP"}}]}}]}},
        "system": {"state": {"boot-time": 10**18}},
    }


def counters_in(tree):
    return tree["interfaces"]["interface"][0]["state"]["counters"]


@pytest.mark.parametrize("scalars", [False, True])
def test_openconfig_in_either_encoding(around, scalars):
    with OpenConfig(openconfig_tree(), scalars) as device:
        def change():
            add(counters_in(device.tree), "in-unicast-pkts", 30)
            add(counters_in(device.tree), "out-pkts", 99)
            del device.tree["bfd"]

        leaf = around(device.option + AT_ONCE, change).json["dut"]["leaf"]
    port = leaf["ports"]["Ethernet1_1"]
    assert (leaf["dialect"], port["rx_frames"], port["tx_frames"]) == ("openconfig", 30, 99)
    assert port["queues"]["3"]["ecn_marked_frames"] == port["fec_uncorrectable_blocks"] == 0
    assert port["priorities"]["3"]["pfc_rx_frames"] is None
    assert leaf["bfd"] == {"10_0_0_1": {"up": False, "flaps": None}}
    assert leaf["totals"]["bfd_down"] == 1


def test_the_dialects_give_the_same_names_and_values(weir, sonic):
    sonic.tables |= {
        ("COUNTERS_DB", "RATES/Ethernet*"): {"etp1": {"FEC_PRE_BER": "2e-09"}},
        ("STATE_DB", "TRANSCEIVER_DOM_SENSOR"): {"Ethernet0": {
            "temperature": "41.5", "voltage": "N/A", "rx1power": "-2.5", "tx1power": "-inf",
            "tx1bias": "7.25", "rx2power": "N/A"}},
        ("STATE_DB", "BFD_SESSION_TABLE"): {"default|default|10.0.0.1": {"state": "Up"}}}
    with OpenConfig(openconfig_tree()) as other:
        first, second = (figures_of(weir, device.option + AT_ONCE) for device in (sonic, other))
    ports = first["ports"]["Ethernet0"], second["ports"]["Ethernet1_1"]
    assert list(first) == list(second) and list(ports[0]) == list(ports[1])
    assert first["bfd"] == second["bfd"] == {"10_0_0_1": {"up": True, "flaps": None}}
    for port in ports:
        assert port["lanes"] == {"1": {"rx_power_dbm": -2.5, "tx_power_dbm": -40, "bias_ma": 7.25}}
        assert (port["temperature_c"], port["voltage_v"], port["pre_fec_ber"]) == (41.5, None, 2e-9)


@pytest.mark.parametrize("change, why", [
    (lambda tree: counters_in(tree).update({"out-pkts": 20}), "wrapped: tx_frames fell"),
    (lambda tree: counters_in(tree).update({"last-clear": 6}), "Ethernet1/1 were cleared"),
    (lambda tree: tree["system"]["state"].update({"boot-time": 2 * 10**18}), "device restarted"),
])
def test_counters_that_began_again_have_no_difference(around, change, why):
    with OpenConfig(openconfig_tree()) as device:
        leaf = around(device.option + AT_ONCE, lambda: change(device.tree)).json["dut"]["leaf"]
    port = leaf["ports"]["Ethernet1_1"]
    assert why in leaf["doubts"][0]
    assert port["rx_frames"] is port["queues"]["3"]["ecn_marked_frames"] is None
    assert leaf["totals"]["rx_frames"] is None and port["temperature_c"] == 41.5


def test_a_clearing_is_seen_though_the_counter_catches_up(around, sonic):
    def change():
        sonic.chip["Ethernet0"][FRAMES] = 0
        wait_until(lambda: sonic.tables["COUNTERS_DB", "COUNTERS/Ethernet*"]["etp1"][FRAMES] == 0)
        calls = len(sonic.heard)
        wait_until(lambda: len(sonic.heard) > calls + 12)
        sonic.chip["Ethernet0"][FRAMES] = 5000

    leaf = around(sonic.option, change).json["dut"]["leaf"]
    assert [port["rx_frames"] for port in leaf["ports"].values()] == [None, 0]
    assert leaf["totals"]["rx_frames"] is None


def test_queues_that_are_cleared_apart_from_their_port_are_seen(around):
    with OpenConfig(openconfig_tree()) as device:
        queue = device.tree["qos"]["interfaces"]["interface"][0]["output"]["queues"]["queue"][0]

        def change():
            queue["state"]["ecn-marked-pkts"] = 0
            calls = len(device.heard)
            wait_until(lambda: len(device.heard) > calls + 10)
            queue["state"]["ecn-marked-pkts"] = 100

        leaf = around(device.option + AT_ONCE, change).json["dut"]["leaf"]
    assert leaf["totals"]["ecn_marked_frames"] is None and "marked_frames fell" in leaf["doubts"][0]


@pytest.mark.parametrize("moving, why", [
    ({}, "no port of the device counted a frame"),
    ({"Ethernet0": "SAI_PORT_STAT_IF_OUT_UCAST_PKTS"}, "no queue of the device counted a frame"),
    ({"Ethernet0": "SAI_PORT_STAT_IF_OUT_UCAST_PKTS", "Ethernet0:3": "SAI_QUEUE_STAT_PACKETS"}, ""),
])
def test_a_poller_that_hangs_gives_no_pass(weir, sonic, moving, why):
    def count_on():
        for row, field in moving.items():
            add(sonic.chip[row], field, 2000)
        return sonic.chip

    sonic.read_chip = count_on
    lab = (STAR, *SMALL, "--link-socket", "link", *sets("defaults.speed=1G"))
    weir.start("switch", *lab).wait_for("forwarding")
    traffic = sets("jobs.incast.size=50KB", 'transport={timeout="1h"}',
                   'expect=["dut.leaf.totals.queue_drops == 0"]')
    result = weir("gen", *lab, INCAST, *traffic, sonic.option, "--json", "-",
                  code=3 if why else PASS_UNLESS_LATE).json
    assert result["dut"]["leaf"]["totals"]["queue_drops"] == (None if why else 0)
    assert not why or any(why in reason for reason in result["reasons"])


def test_expect_reads_the_figures_and_is_checked_before_traffic(weir, sonic, tmp_path):
    def run(expectation, *options, code):
        return weir(*SIM, sonic.option + AT_ONCE, *sets(f'expect=["dut.leaf.{expectation}"]'),
                    *options, code=code)

    assert "queue drops 0" in run("totals.queue_drops == 0", "--html", "r.html", code=0).stdout
    assert "Ethernet4" in (tmp_path / "r.html").read_text()
    run("ports.Ethernet4.queues.3.ecn_marked_frames > 0", code=1)
    assert "nearest key is dut.leaf.ports.Ethernet4" in run("ports.Ethernet44.up == 1", *ENDLESS,
                                                            code=2).stderr
    assert "does not give" in run("totals.fcs_errors == 0", *ENDLESS, code=2).stderr


def refuse(code):
    return lambda request, context: context.abort(code, "out of order")


def answer_with(value):
    update = {"val": {"json_ietf_val": value}}
    return lambda *call: pb().GetResponse(notification=[{"update": [update]}]).SerializeToString()


@pytest.mark.parametrize("meddle, message", [
    (refuse(grpc.StatusCode.INTERNAL), "INTERNAL: out of order"),
    (refuse(grpc.StatusCode.NOT_FOUND), "COUNTERS_DB:/COUNTERS/Ethernet*: it answered NOT_FOUND"),
    (lambda *call: b"\xff\xff", "not a valid gnmi.GetResponse"),
    (lambda *call: b"", "it names no port"),
    (lambda *call: bytes(17 << 20), "longer than 16 MiB"),
    (answer_with(b'{"etp1": '), "not JSON"),
    (answer_with(json.dumps({f"p{n}": {FRAMES: "1"} for n in range(5000)}).encode()), "over 4096"),
])
def test_a_device_that_cannot_be_read_stops_the_run(weir, sonic, tmp_path, meddle, message):
    sonic.meddle = meddle
    outcome = weir(*SIM, *ENDLESS, sonic.option, "--after", "touch after", code=2)
    assert "--dut leaf: " in outcome.stderr and message in outcome.stderr
    assert (tmp_path / "after").exists()


def test_a_device_that_hangs_or_is_gone(weir):
    with Sonic() as sonic:
        sonic.meddle = lambda *call: sonic.closed.wait() and b""
        outcome = weir(*SIM, sonic.option + ",timeout=300ms", code=2)
        assert "did not answer in 0.3 s" in outcome.stderr or "DEADLINE" in outcome.stderr
        calls = len(sonic.heard)
        process = weir.start(*SIM, sonic.option + ",timeout=600s")
        wait_until(lambda: len(sonic.heard) > calls + 1)
        process.stop(3, signal.SIGTERM)


@pytest.mark.parametrize("code", [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.NOT_FOUND])
def test_a_device_that_fails_afterwards_makes_the_run_invalid(weir, sonic, tmp_path, code):
    asked = []

    def meddle(request, context):
        if path_text(request.path[0]).endswith("Queues"):
            asked.append(request)
            if len(asked) > 1:
                context.abort(code, "gone")

    sonic.meddle = meddle
    result = weir(*SIM, sonic.option + AT_ONCE, *sets('expect=["dut.leaf.totals.rx_drops == 0"]'),
                  "--json", "-", "--junit", "r.xml", code=3).json
    assert (result["verdict"], result["dut"]) == ("invalid", {"leaf": None})
    assert f"{code.name}: gone" in result["reasons"][-1]
    assert junit_cases((tmp_path / "r.xml").read_text())["hook", "1: dut leaf"] == "error"


def test_the_settings_are_not_blamed_once_a_device_has_answered(weir, sonic):
    with socket.create_server(("127.0.0.1", 0)) as gate:
        gate.settimeout(PATIENCE_S)
        process = weir.start(*SIM, f"--dut=leaf={gate.getsockname()[1]},tls=off")
        with gate.accept()[0] as near, socket.create_connection(("127.0.0.1", sonic.port)) as far:
            other = {near: far, far: near}
            with contextlib.suppress(ConnectionError):
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)
        gate.accept()[0].close()
        error = process.wait(2).stderr
    assert "the connection failed" in error and "TLS" not in error


def write_login(folder, text=f"\ufeffoperator:{PASSWORD}\r\n"):
    (folder / "login").write_text(text)
    (folder / "login").chmod(0o600)
    return ",login=login"


def test_a_password_goes_only_to_a_verified_device(weir, tmp_path):
    certificate = make_certificate(tmp_path, "leaf", "DNS:leaf.example")
    other, _ = make_certificate(tmp_path, "other", "DNS:leaf.example")
    with Sonic(certificate=certificate) as sonic:
        sonic.login = ("operator", PASSWORD)
        plain = f"--dut=leaf={sonic.address}{write_login(tmp_path)}{AT_ONCE}"
        named = plain + ",server-name=leaf.example"
        for option in (named, f"{named},ca={other}", f"{plain},ca={certificate[0]}"):
            assert "certificate is not trusted" in weir(*SIM, option, code=2).stderr
        assert "does it want TLS?" in weir(*SIM, plain + ",tls=off", code=2).stderr
        assert sonic.heard == []

        trusting = f"{named},ca={certificate[0]}"
        said = weir(*SIM, trusting, "--json", "r.json", "--html", "r.html", "--junit", "r.xml",
                    code=0).stdout + "".join(path.read_text() for path in tmp_path.glob("r.*"))
        sonic.meddle = lambda _, context: context.abort(grpc.StatusCode.INTERNAL, PASSWORD)
        said += weir(*SIM, trusting, code=2).stderr
        sonic.meddle = lambda _, context: context.abort(grpc.StatusCode.PERMISSION_DENIED,
                                                        PASSWORD.replace(" ", "\\x20"))
        said += weir(*SIM, trusting, code=2).stderr
        sonic.login = ("operator", "another")
        said += weir(*SIM, trusting, code=2).stderr
    assert "refused the login" in said and "horse" not in said and "operator:" not in said


def test_a_client_certificate(weir, tmp_path):
    own, key = make_certificate(tmp_path, "tester")
    with Sonic(certificate=make_certificate(tmp_path, "leaf"), client_ca=own) as sonic:
        assert "cert=FILE" in weir(*SIM, sonic.option, code=2).stderr
        for option in (sonic.option, f"--dut=leaf={sonic.port},tls=unverified"):
            assert figures_of(weir, f"{option},cert={own},key={key}{AT_ONCE}")["ports"]


@pytest.mark.parametrize("argument, message", [
    ("leaf=admin:hunter2@localhost:1", "come from a file"),
    ("admin:hunter2@localhost:1", "NAME=ADDRESS"),
    ("leaf=localhost:1,password=hunter2", "come from a file"),
    ("leaf=localhost:1,login=admin:hunter2", "login must name a file"),
    ("leaf=localhost:1,hunter2", "KEY=VALUE"),
    ("leaf=localhost:70000", "the address must be like"),
    ("leaf=::1", "the address must be like"),
    ("le.af=localhost:1", "may hold only letters"),
    ("leaf=localhost:1,refresh=soon", "refresh: "),
    ("leaf=localhost:1,dialect=eos", "openconfig or sonic"),
    ("leaf=localhost:1,ca=missing.pem", "cannot read missing.pem"),
    ("leaf=localhost:1,login=login", "must hold one line, USER:PASSWORD"),
])
def test_bad_settings(weir, tmp_path, argument, message):
    write_login(tmp_path, "hunter2\n")
    outcome = weir(*SIM, "--dut", argument, code=2)
    assert message in outcome.stderr and "hunter2" not in outcome.stderr


def test_compare_holds_what_matters_and_not_the_rest(weir, tmp_path):
    with OpenConfig(openconfig_tree()) as device:
        result = weir(*SIM, device.option + AT_ONCE, "--json", "old.json", code=0).json
    leaf = result["dut"]["leaf"]
    port = leaf["ports"]["Ethernet1_1"]

    def compare(*options, code):
        (tmp_path / "new.json").write_text(json.dumps(result))
        return weir("compare", "old.json", "new.json", *options, "--json", "-", code=code).json

    port |= {"rx_frames": 12, "temperature_c": 50.0, "pre_fec_ber": 5e-9}
    port["lanes"]["1"]["rx_power_dbm"] = -3.5
    compare(code=0)
    compare("--band", "dut.*.temperature_c=5", code=1)
    port |= {"fec_uncorrectable_blocks": 1, "up": False}
    port["lanes"]["1"]["rx_power_dbm"] = -6.0
    leaf["totals"]["ecn_marked_frames"] = None
    assert {reason.split()[0].rpartition(".")[2] for reason in compare(code=1)["reasons"]} == {
        "fec_uncorrectable_blocks", "up", "rx_power_dbm", "ecn_marked_frames"}


def test_the_nightly_job_notices_a_link_that_is_down(sonic, tmp_path):
    def nightly(*options):
        return subprocess.run(
            [ROOT / "scripts/nightly.sh", "--sim", "--profiles", "profiles", "--tests",
             "counters-frames", *options, ROOT / "config/star.cfg", "baselines", "--",
             *(sonic.option + AT_ONCE).split("=", 1)], cwd=tmp_path, text=True, timeout=PATIENCE_S,
            env={"WEIR_BINARY": str(BINARY), "PATH": "/usr/bin:/bin"}, capture_output=True)

    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/rpc.cfg").write_text((ROOT / "traffic-profiles/rpc.cfg").read_text())
    assert nightly("--record", "--runs", "1").returncode == 0
    sonic.tables["APPL_DB", "PORT_TABLE"]["Ethernet4"]["oper_status"] = "down"
    night = nightly()
    assert night.returncode == 1
    assert "dut.leaf.ports.Ethernet4.up went from true to false" in night.stdout
