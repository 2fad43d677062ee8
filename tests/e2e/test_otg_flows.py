# SPDX-License-Identifier: BSD-3-Clause
"""OTG's flows: their frames as tshark reads them, their metrics, PFC, and snappi's own requests."""

import collections
import itertools
import json

import pytest
from conftest import is_sanitized
from control_support import switch
from live_support import wait_until
from otg_support import MACS, Otg, choice, flow, header, ports, udp
from otg_support import otg  # noqa: F401
from shipped import STAR

# flake8: noqa: F811

SLOW = ["--slowdown", 10]
PCAP_HEADER_BYTES = 24
COUNTED = udp(src_port=choice("increment", {"count": 65536}))


def cycle(values, count):
    return [str(value) for value in itertools.islice(itertools.cycle(values), count)]


def test_every_header_and_pattern_is_on_the_wire(otg):
    packet = [
        header("ethernet", dst=MACS[1],
               src=choice("increment", {"start": "02:00:00:00:00:ff", "count": 2})),
        header("vlan", tpid=0x88a8, id=10),
        header("vlan", priority=5, id=choice("values", [20, 21, 22])),
        header("ipv4", src=choice("decrement", {"start": "10.0.1.0", "step": "0.0.0.2",
                                                "count": 3}),
               dst="10.0.0.2", dont_fragment=1, time_to_live=9,
               priority=choice("dscp", {"phb": {"values": [26, 48]}, "ecn": {"value": 2}})),
        header("udp", dst_port=4789,
               src_port=choice("random", {"min": 1000, "max": 1999, "count": 3, "seed": 5})),
        header("vxlan", vni=choice("increment", {"start": 0xffffff, "count": 2})),
        header("ethernet", src=MACS[0], dst=MACS[1]),
        header("ipv6", src="2001:db8::1", flow_label=0xabcde,
               dst=choice("increment", {"start": "2001:db8::ffff", "step": "0:0:1::", "count": 2})),
        header("tcp", src_port=1234, dst_port=4321, seq_num=7, ctl_syn=1, ecn_echo=1, window=99),
        choice("custom", {"bytes": "c0ffee"})]
    expected = {
        "frame.len": [200], "ieee8021ad.id": [10], "vlan.id": [20, 21, 22], "vlan.priority": [5],
        "eth.src": [f"02:00:00:00:{end},{MACS[0]}" for end in ("00:ff", "01:00")],
        "ip.src": ["10.0.1.0", "10.0.0.254", "10.0.0.252"], "ip.len": [174], "ip.ttl": [9],
        "ip.flags.df": [1], "ip.dsfield.dscp": [26, 48], "ip.dsfield.ecn": [2],
        "udp.length": [154], "vxlan.vni": [0xffffff, 0], "ipv6.flow": ["0x0abcde"],
        "ipv6.dst": ["2001:db8::ffff", "2001:db8:1::ffff"], "ipv6.plen": [80],
        "tcp.flags": ["0x0042"], "tcp.seq_raw": [7], "tcp.window_size_value": [99]}
    sent = flow(packet=packet, packets=6, size=choice("fixed", 200))
    *columns, drawn, payloads = zip(*otg.play(sent, *expected, "udp.srcport", "tcp.payload"))
    assert dict(zip(expected, map(list, columns))) == {
        name: cycle(values, 6) for name, values in expected.items()}
    assert drawn[:3] == drawn[3:] and len(set(drawn)) == 3
    assert all(1000 <= int(port) <= 1999 for port in drawn)
    assert all(payload.startswith("c0ffee") for payload in payloads) and otg.bad_frames == []


def test_lengths_and_checksums_that_are_given_stay(otg):
    sent = flow(packet=udp(checksum=choice("custom", 0), length=20), packets=1)
    sent["packet"][1]["ipv4"]["header_checksum"] = choice("custom", 0xbad)
    assert otg.play(sent, "udp.checksum", "udp.length", "ip.checksum") == [
        ("0x0000", "20", "0x0bad")]


def test_each_kind_of_size(otg):
    def sizes(count, kind, keys):
        sent = flow(packets=count, size=choice(kind, keys))
        lengths = [int(length) for length, in otg.play(sent, "frame.len")]
        assert otg.metrics()["f"]["bytes_rx"] == sum(lengths) and otg.bad_frames == []
        return lengths

    assert sizes(4, "increment", {"start": 64, "end": 90, "step": 10}) == [64, 74, 84, 64]
    assert set(sizes(200, "random", {"min": 100, "max": 103})) == {100, 101, 102, 103}
    assert collections.Counter(sizes(24, "weight_pairs", {})) == {64: 14, 570: 8, 1518: 2}
    pairs = choice("custom", [{"size": 100, "weight": 3}, {"size": 200}])
    assert collections.Counter(sizes(8, "weight_pairs", pairs)) == {100: 6, 200: 2}


def test_rates_and_durations_are_in_the_labs_time(weir, tmp_path):
    served = Otg(weir, tmp_path, *SLOW)
    millisecond = choice("fixed_seconds", {"seconds": 0.001})
    # A frame of 105 bytes is 1,000 bits on the wire, so each of these is 100,000 a second.
    rates = {"pps": "100000", "bps": "100000000", "kbps": "100000", "mbps": "100",
             "percentage": 10}
    flows = [flow(unit, rate=choice(unit, rate), size=choice("fixed", 105), duration=millisecond)
             for unit, rate in rates.items()]
    served.configure(flows=flows, layer1=[{"name": "l", "port_names": ["p0"],
                                           "speed": "speed_1_gbps"}])
    served.transmit("start")
    assert [served.wait_for_end(unit)["frames_rx"] for unit in rates] == [100] * len(rates)

    burst = choice("burst", {"bursts": 2, "packets": 3,
                             "inter_burst_gap": choice("microseconds", 500)})
    times = served.play(flow(duration=burst), "frame.time_relative")
    assert [round(1e6 * float(time)) for time, in times] == [0, 10, 20, 530, 540, 550]

    late = choice("fixed_packets", {"delay": choice("microseconds", 300)})
    stamped = {"enable": True, "timestamps": True}
    served.configure(flows=[flow("a", packets=1, metrics=stamped),
                            flow("b", duration=late, metrics=stamped)])
    served.transmit("start")
    first, second = (served.wait_for_end(name)["timestamps"]["first_timestamp_ns"] for name in "ab")
    assert second - first == pytest.approx(300e3, abs=1e3)

    served.configure(flows=[flow()])
    served.transmit("start")
    served.wait_for("f", lambda row: row["frames_rx_rate"] == pytest.approx(1e5, rel=0.02)
                    and row["tx_l1_rate_bps"] == pytest.approx(148 * 8e5, rel=0.02))


@pytest.mark.parametrize("mode, frame_times", [("store_forward", 0), ("cut_through", 1)])
def test_latency_is_as_rfc_1242_defines_it(weir, tmp_path, mode, frame_times):
    """The switch stores each frame, and takes no time of its own. Each link takes 1 us."""
    served = Otg(weir, tmp_path, "--with-switch", *SLOW, lab=STAR)
    served.configure(flows=[flow(
        packets=4, size=choice("increment", {"start": 480, "end": 1480, "step": 1000}),
        metrics={"enable": True, "latency": {"enable": True, "mode": mode}})])
    served.transmit("start")
    assert served.wait_for_end()["latency"] == pytest.approx({
        "minimum_ns": 2000 + 40 * frame_times, "average_ns": 2000 + 80 * frame_times,
        "maximum_ns": 2000 + 120 * frame_times}, abs=1)


def test_a_flow_resumes_where_it_was_paused(otg):
    otg.configure(flows=[flow(packet=COUNTED, packets=3000, rate=choice("pps", 10)),
                         flow("other", "p1", "p0")],
                  captures=[{"name": "c", "port_names": ["p1"]}])
    otg.control("port", "capture", state="start")
    otg.transmit("start")
    otg.wait_for("f", lambda row: row["frames_rx"] > 0)
    otg.transmit("pause", "f")
    paused, other = otg.metrics().values()
    otg.wait_for("other", lambda row: row["frames_tx"] > other["frames_tx"] + 20000)
    assert otg.metrics()["f"].items() >= {"transmit": "paused",
                                          "frames_tx": paused["frames_tx"]}.items()
    otg.ask("PATCH", "/config", choice("flows", {"property_names": ["rate"], "flows": [flow()]}))
    otg.transmit("resume", "f")
    assert otg.wait_for_end()["frames_rx"] == 3000
    assert otg.capture("p1", "udp.srcport") == [(str(number),) for number in range(3000)]
    otg.transmit("resume", "f")
    assert otg.wait_for_end()["frames_rx"] == 6000
    otg.transmit("start", "f")
    assert otg.wait_for_end()["frames_rx"] == 3000


def test_flows_change_come_and_go_while_others_run(otg):
    otg.configure(flows=[flow(packet=COUNTED, rate=choice("pps", 1))],
                  captures=[{"name": "c", "port_names": ["p1"], "overwrite": False}])
    otg.control("port", "capture", state="start")
    otg.transmit("start")
    otg.wait_for("f", lambda row: row["frames_rx"] > 0)
    changed = flow(rate=choice("pps", 1000), size=choice("increment", {"start": 200, "end": 201}))
    otg.ask("PATCH", "/config", choice("flows", {"property_names": ["size", "rate"],
                                                 "flows": [changed]}))
    otg.wait_for("f", lambda row: row["frames_rx"] > 400)
    numbers, lengths = zip(*otg.capture("p1", "udp.srcport", "frame.len"))
    assert list(numbers) == [str(number) for number in range(len(numbers))]
    assert lengths[0] == "128" and set(lengths[-2:]) == {"200", "201"}

    assert "twice" in otg.ask("PATCH", "/config", choice("flows", {
        "property_names": ["rate"], "flows": [changed, changed]}), 400)

    added = flow("added", packets=5)
    assert "named" in otg.ask("PATCH", "/config/append", [choice("flows", [added, flow()])], 400)
    otg.ask("PATCH", "/config/append", {"config_append_list": [choice("flows", [added])]})
    assert otg.ask("GET", "/config")["flows"] == [{**changed, "packet": COUNTED}, added]
    otg.transmit("start", "added")
    assert otg.wait_for_end("added")["frames_rx"] == 5
    otg.ask("PATCH", "/config/delete", {"config_delete_list": [choice("flows", ["f"])]})
    assert list(otg.metrics()) == ["added"]
    assert otg.metrics("port")["p0"]["transmit"] == "stopped"


def test_the_memory_of_past_configs_goes_back_to_linux(otg):
    """A capture takes 16 MiB."""
    if is_sanitized():
        pytest.skip("a sanitizer holds on to what is freed")
    before = otg.process.resident_bytes()
    for _ in range(3):
        otg.configure(flows=[flow(packets=1)], captures=[{"name": "c", "port_names": ["p1"]}])
        otg.control("port", "capture", state="start")
        otg.transmit("start")
        otg.wait_for_end()
    otg.configure()
    wait_until(lambda: otg.process.resident_bytes() < before + (8 << 20))


def storm(tx, priority):
    return flow("storm", tx, "p0", size=choice("fixed", 64), rate=choice("pps", 20000), packet=[
        header("pfcpause", src=MACS[1], class_enable_vector=1 << priority,
               **{f"pause_class_{priority}": 65535})])


def test_a_pause_storm_stops_a_lossless_flow_and_not_a_lossy_one(weir, tmp_path):
    device = switch(weir, tmp_path, *SLOW, "--set", "defaults.watchdog.enabled=false")
    served = Otg(weir, tmp_path, "--link-socket", "link", *SLOW, lab=STAR)
    size = choice("fixed", 1500)
    served.configure(
        layer1=[{"name": "l", "port_names": ["p0", "p1"], "flow_control": {}}],
        flows=[flow("teach", "p1", "p0", packets=1, packet=[header("ethernet", src=MACS[1])]),
               flow("lossless", packet=udp(dscp=26, queue=3), size=size),
               flow("lossy", size=size), storm("p1", 3)])
    served.transmit("start", "teach", "storm")
    served.wait_for_end("teach")
    served.wait_for("storm", lambda row: row["frames_tx"] > 10)
    served.transmit("start", "lossless", "lossy")
    served.wait_for("lossy", lambda row: row["frames_rx"] > 2000)
    held = served.metrics()["lossless"]
    served.wait_for("lossy", lambda row: row["frames_rx"] > 4000)
    assert 0 < served.metrics()["lossless"]["frames_tx"] == held["frames_tx"] < 2000
    assert served.metrics()["lossless"]["frames_rx"] == 0
    served.transmit("stop", "storm")
    served.wait_for("lossless", lambda row: row["frames_rx"] > held["frames_tx"])
    served.transmit("stop")
    assert served.wait_for_end("lossless")["loss"] == served.wait_for_end("lossy")["loss"] == 0
    served.process.stop()
    device.stop(0)


@pytest.mark.parametrize("flow_control, stopped", [
    (None, set()), ({}, {"5"}),
    (choice("ieee_802_1qbb", {"pfc_class_5": 2, "pfc_class_2": 5}), {"2"})])
def test_layer1_says_which_queue_a_pause_stops(weir, tmp_path, flow_control, stopped):
    served = Otg(weir, tmp_path, *SLOW)
    served.configure(
        layer1=[{"name": "l", "port_names": ["p0"], "flow_control": flow_control}],
        captures=[{"name": "c", "port_names": ["p0"]}],
        flows=[*(flow(queue, packet=udp(queue=int(queue))) for queue in "025"), storm("p1", 5)])
    served.control("port", "capture", state="start")
    served.transmit("start", "storm")
    served.wait_for("p0", lambda row: row["frames_rx"] > 0, "port")
    served.transmit("start", *"025")
    served.wait_for("0", lambda row: row["frames_rx"] > 100)
    assert {name for name, row in served.metrics().items() if row["frames_tx"] == 0} == stopped
    assert set(served.capture("p0", "eth.dst", "macc.cbfc.enbv", "macc.cbfc.pause_time.c5")) == {
        ("01:80:c2:00:00:01", "0x0020", "65535")}


TSHARK_FIELDS = {
    ("ethernet", "src"): "eth.src", ("ethernet", "dst"): "eth.dst", ("vxlan", "vni"): "vxlan.vni",
    **{(kind, end): f"{name}.{end}" for kind, name in [("ipv4", "ip"), ("ipv6", "ipv6")]
       for end in ("src", "dst")},
    **{(kind, f"{end}_port"): f"{kind}.{end}port" for kind in ("udp", "tcp")
       for end in ("src", "dst")}}


def expected_columns(packet, count):
    """By tshark's field, its text in each frame. A field of two headers has both values."""
    columns = collections.defaultdict(list)
    for kind, fields in ((item["choice"], item[item["choice"]]) for item in packet):
        for key, pattern in fields.items():
            given = pattern[pattern["choice"]]
            if isinstance(given, dict):
                step = given["step"] * (1 if pattern["choice"] == "increment" else -1)
                given = [given["start"] + i * step for i in range(given["count"])]
            columns[TSHARK_FIELDS[kind, key]].append(
                cycle(given if isinstance(given, list) else [given], count))
    return {name: tuple(map(",".join, zip(*headers))) for name, headers in columns.items()}


def replay(served, path, status=200):
    config = json.loads(path.read_text())
    for port, own in zip(config["ports"], ports()):
        port["location"] = own["location"]
    return config, served.ask("POST", "/config", config, status)


def test_snappis_recorded_flows(otg, test_data):
    paths = sorted((test_data / "ecosystem/otg/requests").glob("*.json"))
    paths = [path for path in paths if "port" in path.stem or "vxlan" in path.stem]
    assert len(paths) == 9
    names, files, expected = [*TSHARK_FIELDS.values(), "frame.len"], [], []
    for path in paths:
        config, _ = replay(otg, path)
        assert otg.ask("GET", "/config") == config
        sent, = config["flows"]
        count = sent["duration"]["fixed_packets"]["packets"]
        otg.control("port", "capture", state="start")
        otg.transmit("start")
        # As recorded, each would take two seconds.
        otg.ask("PATCH", "/config", choice("flows", {
            "property_names": ["rate"], "flows": [{**sent, "rate": choice("pps", "10000")}]}))
        assert otg.wait_for_end(sent["name"])["bytes_rx"] == count * sent["size"]["fixed"]
        columns = expected_columns(sent["packet"], count)
        columns["frame.len"] = cycle([sent["size"]["fixed"]], count)
        expected += zip(*(columns.get(name, [""] * count) for name in names))
        files.append(otg.fetch(config["ports"][1]["name"]))
    joined = files[0] + b"".join(file[PCAP_HEADER_BYTES:] for file in files[1:])
    assert otg.dissect(joined, *names) == expected and otg.bad_frames == []


def test_snappis_recorded_protocols(weir, tmp_path, test_data):
    served = Otg(weir, tmp_path, "--set", "hosts.h1.ip=198.18.0.2/24",
                 "--set", "hosts.h0.ip=198.18.0.9/24", "--slowdown", 2)
    requests = test_data / "ecosystem/otg/requests"
    replay(served, requests / "ip_neighbors.json")
    wait_until(lambda: [row.get("link_layer_address") for row in served.states("ipv4_neighbors")]
               == ["00:00:01:01:01:02", "00:00:01:01:01:01"])
    served.transmit("start")
    served.wait_for("ftx_v4", lambda row: row["frames_rx"] > 0)
    replay(served, requests / "lldp_neighbors.json")
    wait_until(lambda: [(row["chassis_id"], row["ttl"]) for row in served.states("lldp_neighbors")]
               == [("00:00:01:01:01:02", 120), ("00:00:01:01:01:01", 120)])
    assert served.metrics("lldp").keys() == {"lldp_tx", "lldp_rx"}
    replay(served, requests / "rocev2.json")
    served.wait_for("peer", lambda row: row["qp_up"] == 1, "rocev2_ipv4")
    served.transmit("start")
    served.wait_for("f", lambda row: row["message_complete_rx"] > 0, "rocev2_flow")
