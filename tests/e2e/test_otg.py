# SPDX-License-Identifier: BSD-3-Clause
"""The OTG API: who is admitted, what is refused, and ports, devices, LLDP and captures."""

import json
import socket

import pytest
from conftest import sets
from live_support import wait_until
from otg_support import Otg, choice, device, flow, header, ports, udp
from otg_support import otg  # noqa: F401
from shipped import STAR

# flake8 takes each use of the fixture for a redefinition.
# flake8: noqa: F811


def test_a_web_page_cannot_drive_it(otg):
    config = {"ports": ports()}
    for headers, status in [({"Origin": "https://example.com"}, 403), ({"Origin": "null"}, 403),
                            ({"Host": f"rebound.example.com:{otg.port}"}, 403),
                            ({"Host": "localhost.example.com"}, 403),
                            ({"Content-Type": "text/plain"}, 415),
                            ({"Content-Type": "text/plain; application/json"}, 415),
                            ({"Content-Type": "application/x-www-form-urlencoded"}, 415)]:
        otg.ask("POST", "/config", config, status, headers)
    otg.ask("OPTIONS", "/config", None, 403, {"Origin": "https://example.com"})
    otg.ask("GET", "/config", None, 403, {"Host": "rebound.example.com"})
    assert otg.ask("GET", "/config") == {}
    otg.ask("POST", "/config", config,
            headers={"Host": "LOCALHOST:1", "Content-Type": "Application/JSON; charset=utf-8"})
    assert otg.ask("GET", "/config", headers={"Host": "[::1]:8443"}) == config


def test_a_password_is_needed_if_one_is_set(weir, tmp_path):
    (tmp_path / "password").write_text("a long enough password\n")
    (tmp_path / "password").chmod(0o600)
    served = Otg(weir, tmp_path, "--password-file", "password")
    served.ask("GET", "/capabilities/version", status=401)
    served.ask("GET", "/config", status=401, headers={"Authorization": "Bearer wrong"})
    version = served.ask("GET", "/capabilities/version",
                         headers={"Authorization": "Bearer a long enough password"})
    assert version["api_spec_version"] == ">=1.0.0,<2.0.0"


def test_bad_requests_get_the_cause(otg):
    assert "no such path" in otg.ask("GET", "/v1/status", status=404)
    assert "takes only POST" in otg.ask("GET", "/monitor/metrics", status=405)
    assert "not JSON" in otg.ask("POST", "/config", "{", 400)
    assert "must be an object" in otg.ask("POST", "/config", "[]", 400)
    assert "no action" in otg.ask("POST", "/control/action", choice("protocol", {}), 400)
    assert '"isis" is not supported' in otg.ask("POST", "/monitor/metrics", choice("isis", {}),
                                                400)
    for kind, keys, name in [("port", "column_names", "frame_rx"), ("flow", "metric_names", "link"),
                             ("lldp", "column_names", "tlvs_discard")]:
        assert f'{kind}.{keys}[1]: "{name}" is not supported' in otg.ask(
            "POST", "/monitor/metrics", choice(kind, {keys: ["frames_tx", name]}), 400)
    assert 'no flow named "f"' in otg.transmit("start", "f", status=400)
    otg.ask("POST", "/config", " " * (4 << 20) + "{}", 413)


def test_a_config_may_be_a_file_as_windows_saves_it(otg):
    for encoding in "utf-8-sig", "utf-16":
        config = {"ports": ports(), "flows": [flow(encoding)]}
        otg.ask("POST", "/config",
                json.dumps(config, indent=2).replace("\n", "\r\n").encode(encoding))
        assert otg.ask("GET", "/config") == config


def test_what_is_not_supported_is_refused_by_name_and_changes_nothing(otg):
    otg.configure(flows=[flow()])
    before = otg.ask("GET", "/config")
    otg.transmit("start")
    layer1 = {"name": "l", "port_names": ["p0"]}
    random = choice("random", {"count": 65536})
    for config, cause in [
        ({"ports": [{"name": "p", "location": "iface:lo"}]}, 'ports[0].location: "iface:lo"'),
        ({"ports": [{"name": name, "location": "h0"} for name in "ab"]}, "port a is that host"),
        ({"lags": [{"name": "l"}]}, "lags: is not supported"),
        ({"devices": [{"name": "d", "isis": {}}]}, "devices[0].isis: is not supported"),
        ({"layer1": [{**layer1, "speed": "speed_400_gbps"}]}, "above the 100 Gb/s"),
        ({"layer1": [{**layer1, "promiscuous": False}]}, "promiscuous: only true"),
        ({"layer1": [{**layer1, "flow_control": choice("ieee_802_3x", {})}]}, '"ieee_802_3x"'),
        ({"layer1": [layer1], "flows": [flow(size=choice("fixed", 1519))]}, "allows 1518"),
        ({"flows": [flow(packet=[header("gre")])]}, 'flows[0].packet[0].choice: "gre"'),
        ({"flows": [flow(packet=udp(src_port=65536))]}, "src_port.value: must be a whole"),
        ({"flows": [flow(packet=udp(src_port={"value": 1, "metric_tags": [{"name": "t"}]}))]},
         "udp.src_port.metric_tags: is not supported"),
        ({"flows": [flow(egress_packet=udp())]}, "egress_packet: is not supported"),
        ({"flows": [flow(packet=udp() + [header("ipv6")] * 3)]}, "128 bytes are too few"),
        ({"flows": [flow(rate=choice("gbps", 101))]}, "needs 101 Gb/s"),
        ({"flows": [flow(), flow()]}, 'also named "f"'),
        ({"flows": [flow(str(i)) for i in range(1025)]}, "at most 1024"),
        ({"flows": [flow(str(i), packet=udp(src_port=random)) for i in range(5)]},
         "at most 262144 values"),
    ]:
        assert cause in otg.configure(400, **config)
    assert otg.ask("GET", "/config") == before and otg.metrics()["f"]["transmit"] == "started"


def test_what_the_lab_decides_is_a_warning(otg):
    answer = otg.configure(layer1=[{"name": "l", "port_names": ["p0"], "mtu": 9000,
                                    "speed": "speed_1_gbps", "auto_negotiate": True}])
    assert [warning.split(":")[0] for warning in answer["warnings"]] == [
        "layer1[0].auto_negotiate", "layer1[0].mtu", "layer1[0].speed"]
    assert otg.metrics("port")["p0"]["speed"] == 125000


def test_a_location_may_be_a_hosts_device(weir, tmp_path):
    served = Otg(weir, tmp_path,
                 lab='format = 1; hosts = { h0 = { device = "net_null0,no-rx=1"; }; };')
    for location in ("h0", "net_null0", "net_null0,no-rx=1"):
        served.configure(ports=[{"name": "p", "location": location}])
    served.configure(400, ports=[{"name": "p", "location": "net_null1"}])


def test_clients_that_say_nothing_hold_up_nobody(otg):
    otg.configure(flows=[flow()])
    otg.transmit("start")
    idle = [socket.create_connection(("127.0.0.1", otg.port)) for _ in range(40)]
    otg.connection = otg.connect()
    before = otg.metrics()["f"]["frames_rx"]
    otg.wait_for("f", lambda row: row["frames_rx"] > before)
    for link in idle:
        link.close()


def test_a_link_that_is_down_loses_frames_until_the_next_config(otg):
    otg.configure(flows=[flow(packets=10)])
    up_ns = otg.metrics("port")["p1"]["last_change"]
    otg.control("port", "link", state="down", port_names=["p1"])
    port = otg.metrics("port", port_names=["p1"], column_names=["link", "last_change"])["p1"]
    assert port.keys() == {"name", "link", "last_change"}
    assert port["link"] == "down" and port["last_change"] > up_ns
    otg.transmit("start")
    row = otg.wait_for("f", lambda row: row["transmit"] == "stopped")
    assert (row["frames_tx"], row["frames_rx"], row["loss"]) == (10, 0, 100)
    otg.configure(flows=[flow(packets=10)])
    otg.transmit("start")
    assert otg.wait_for_end()["loss"] == 0
    sent, received = otg.metrics("port").values()
    assert (sent["frames_tx"], sent["bytes_tx"], received["bytes_rx"]) == (10, 1280, 1280)


def between_devices(senders, receivers, packet, **keys):
    return flow(tx_rx=choice("device", {"tx_names": senders, "rx_names": receivers}),
                packet=packet, **keys)


@pytest.mark.parametrize("family, near, far", [("ipv4", "10.1.1.1", "10.1.1.2"),
                                               ("ipv6", "2001:db8::1", "2001:db8::2")])
def test_devices_find_their_gateways_once_protocols_start(otg, family, near, far):
    otg.configure(
        devices=[device(0, near, far, vlans=[{"name": "v0", "id": 7}]),
                 device(1, far, near, vlans=[{"name": "v1", "id": 7}]),
                 device(2, far, near, "p1")],
        flows=[between_devices(["ip0"], ["ip1"],
                               [header("ethernet"), header("vlan", id=7), header(family)],
                               packets=3)],
        captures=[{"name": "c", "port_names": ["p1"]}],
        options={"protocol_options": {"auto_start_all": False}})
    assert "start the protocols first" in otg.transmit("start", status=400)
    otg.control("port", "capture", state="start")
    otg.control("protocol", "all", state="start")
    otg.transmit("start")
    assert otg.wait_for_end()["frames_rx"] == 3
    wait_until(lambda: [row.get("link_layer_address") for row in otg.states(f"{family}_neighbors")]
               == ["02:00:00:00:02:01", "02:00:00:00:02:00", None])
    ip = "ip" if family == "ipv4" else family
    assert otg.capture("p1", "eth.src", "eth.dst", "vlan.id", f"{ip}.src", f"{ip}.dst",
                       display="frame.len == 128") == [
        ("02:00:00:00:02:00", "02:00:00:00:02:01", "7", near, far)] * 3
    asked = otg.capture("p1", "arp.dst.proto_ipv4", "icmpv6.nd.ns.target_address",
                        display="arp.opcode == 1 || icmpv6.type == 135 "
                                "&& icmpv6.checksum.status == 1")
    assert {"".join(row) for row in asked} == {far}
    otg.control("protocol", "all", state="stop")
    assert otg.states(f"{family}_neighbors") == []


def test_many_devices_find_their_gateways_in_a_slowed_lab(weir, tmp_path):
    """With 10 us of the lab's clock between requests, the last would leave after 10 s."""
    served = Otg(weir, tmp_path, "--slowdown", 10000)
    devices = [device(i, f"10.0.0.{i + 2}", f"10.0.0.{(i ^ 1) + 2}", f"p{i % 2}")
               for i in range(200)]
    served.configure(devices=devices, flows=[
        between_devices(["ip198"], ["ip199"], [header("ethernet"), header("ipv4")], packets=1)])
    served.transmit("start")
    assert served.wait_for_end()["frames_rx"] == 1


def test_a_mesh_through_a_router_deals_its_frames_out_in_turn(weir, tmp_path):
    router = "".join(f'p{i} = {{ link = "h{i}"; ip = "10.0.{i}.1/24"; }};' for i in range(3))
    served = Otg(weir, tmp_path, "--with-switch", "--otg-accept-invalid",
                 *sets("tester.neighbour_timeout=2s"), lab=f"""
        format = 1; hosts = {{ h0 = {{}}; h1 = {{}}; h2 = {{}}; }};
        switches = {{ r = {{ mode = "router"; ports = {{ {router} }}; }}; }};""")
    devices = [device(i, f"10.0.{i}.77", f"10.0.{i}.1") for i in range(3)]
    packet = [header("ethernet"), header("ipv4"),
              header("udp", src_port=choice("increment", {"start": 100, "count": 6}))]
    mesh = between_devices(["ip0"], ["ip1", "ip2"], packet, packets=7)
    served.configure(ports=ports(3), devices=devices, flows=[mesh],
                     captures=[{"name": "c", "port_names": ["p1", "p2"]}])
    served.control("port", "capture", state="start")
    served.transmit("start")
    assert served.wait_for_end()["frames_rx"] == 7
    for number, source_ports in (1, (100, 102, 104, 100)), (2, (101, 103, 105)):
        assert served.capture(f"p{number}", "ip.dst", "ip.ttl", "udp.srcport", display="udp") == [
            (f"10.0.{number}.77", "63", str(port)) for port in source_ports]

    served.configure(ports=ports(3), flows=[mesh],
                     devices=[device(0, "10.0.0.77", "10.0.0.9"), *devices[1:]])
    leaver = served.connect()
    leaver.request("POST", "/control/state",
                   json.dumps(choice("traffic", choice("flow_transmit", {"state": "start"}))),
                   {"Content-Type": "application/json"})
    leaver.close()
    assert "eth0 has no MAC for its gateway 10.0.0.9" in served.transmit("start", status=400)


def test_lldp_advertises_what_the_config_says(otg):
    otg.configure(captures=[{"name": "c", "port_names": ["p1"]}], lldp=[
        {"name": "l0", "connection": choice("port_name", "p0"), "hold_time": 77,
         "chassis_id": choice("local_subtype", "rack 4"),
         "port_id": choice("mac_address_subtype", "02:00:00:00:00:99"),
         "system_name": choice("value", "tester")},
        {"name": "l1", "connection": choice("port_name", "p1")}],
        options={"protocol_options": {"auto_start_all": False}})
    otg.control("port", "capture", state="start")
    otg.control("protocol", "all", state="start")
    heard, = wait_until(lambda: otg.states("lldp_neighbors", lldp_names=["l1"]))
    assert heard.items() >= {
        "lldp_name": "l1", "chassis_id": "rack 4", "chassis_id_type": "local", "ttl": 77,
        "port_id": "02:00:00:00:00:99", "port_id_type": "mac_address",
        "system_name": "tester"}.items()
    assert otg.states("lldp_neighbors", neighbor_id_filters=[heard["neighbor_id"]])[0]["ttl"] == 77
    assert set(otg.capture("p1", "lldp.chassis.subtype", "lldp.port.id.mac", "lldp.time_to_live",
                           "lldp.tlv.system.name")) == {("7", "02:00:00:00:00:99", "77", "tester")}
    otg.wait_for("l0", lambda row: row["frames_tx"] > 0 and row["frames_rx"] > 0, "lldp")


def test_captures_filter_cut_and_slice(otg):
    counted = flow(packet=udp(src_port=choice("increment", {"start": 0x100, "count": 8})),
                   packets=8)
    filters = [choice("ipv4", {"dst": {"value": "0a000000", "mask": "ff"}}),
               choice("custom", {"offset": 8 * 35 + 7, "bit_length": 1, "value": "1",
                                 "negate": True})]
    assert otg.play(counted, "udp.srcport", "frame.cap_len", "frame.len", filters=filters,
                    packet_size=50, format="pcapng") == [
        (str(port), "50", "128") for port in range(0x100, 0x108, 2)]
    part = choice("slice", choice("initial", {"start": "2", "count": "2"}))
    assert otg.capture("p1", "udp.srcport", packets=part) == [("258",), ("260",)]
    assert "no capture" in otg.ask("POST", "/monitor/capture", {"port_name": "p0"}, 400)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_full_capture_keeps_the_first_frames_or_the_last(otg, overwrite):
    """The frames count in their IP header, since tshark takes some UDP ports for tunnels."""
    packet = udp()
    packet[1]["ipv4"]["identification"] = choice("increment", {"count": 65536})
    sent = flow(packet=packet, packets=12000,
                size=choice("random", {"min": 3000, "max": 4000}), rate=choice("gbps", 10))
    numbers = [int(number, 0) for number, in otg.play(sent, "ip.id", overwrite=overwrite)]
    assert 4000 < len(numbers) < 5600 and otg.bad_frames == []
    assert numbers == list(range(12000))[slice(-len(numbers), None) if overwrite
                                         else slice(len(numbers))]


def test_ctl_sees_its_jobs_and_runs_others_beside_them(weir, tmp_path):
    served = Otg(weir, tmp_path, "--with-switch", "--socket", "ctl", "--slowdown", 10, lab=STAR)
    served.configure(flows=[flow()])
    served.transmit("start")

    def ctl(*words, code=0):
        return weir("ctl", "--socket", "ctl", *words, code=code)

    assert "otg-1" in ctl("show", "jobs").stdout
    assert "no profile is loaded" in ctl("start", code=2).stderr
    ctl("load", "incast", *sets("jobs.incast.size=10KB", "jobs.incast.from=h5-h6",
                                "jobs.incast.to=h7", "expect=[]"))
    ctl("start")
    ctl("result")
    assert served.metrics()["f"]["transmit"] == "started"
    ctl("stop")
    assert served.wait_for_end()["frames_rx"] > 0
