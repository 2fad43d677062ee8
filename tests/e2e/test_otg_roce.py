# SPDX-License-Identifier: BSD-3-Clause
"""OTG's RoCEv2 model. The clock is slowed, so that no stall outlasts its timeout of 1 ms."""

import pytest
from control_support import switch
from otg_support import Otg, address, choice, flows_to, options, ports, roce_device
from shipped import STAR

SLOW = ["--slowdown", 20]


def test_an_incast_shows_marks_and_cnps_for_each_qp(weir, tmp_path):
    marking = ["--set", 'classes.roce.ecn={kmin="10KB"; kmax="40KB"; pmax="100%";}']
    other = switch(weir, tmp_path, *SLOW, *marking)
    served = Otg(weir, tmp_path, "--link-socket", "link", *SLOW, lab=STAR)
    senders = 1, 2, 3
    served.configure(
        ports=ports(4),
        stateful_flows=flows_to(0, senders, message_size=64, message_size_unit="kb"),
        layer1=[{"name": "l", "port_names": [f"p{i}" for i in range(4)], "flow_control": {}}],
        devices=[roce_device(0, senders), *(roce_device(number, [0]) for number in senders)],
        options=options(senders, dcqcn_settings={"initial_rate_after_first_cnp": 40}))
    for number in senders:
        client = served.wait_for(f"peer{number}-0", lambda row: row["qp_up"] == 1, "rocev2_ipv4")
        server = served.wait_for(f"peer0-{number}", lambda row: row["ready_rx"], "rocev2_ipv4")
        assert {key for key, value in client.items() if value == 1} == {
            "qp_configured", "qp_up", "connect_request_tx", "connect_reply_rx", "ready_tx"}
        assert {key for key, value in server.items() if value == 1} == {
            "qp_configured", "qp_up", "connect_request_rx", "connect_reply_tx", "ready_rx"}
    served.transmit("start")
    for number in senders:
        served.wait_for(f"f{number}", lambda row: row["message_complete_rx"] > 20, "rocev2_flow")
    served.transmit("stop")
    served.control("protocol", "all", state="stop")
    for number, row in zip(senders, served.metrics("rocev2_flow").values()):
        assert (row["port_tx"], row["src_ipv4"]) == (f"p{number}", address(number, "ipv4"))
        assert row["ecn_ce_rx"] >= row["cnp_tx"] == row["cnp_rx"] > 0
        assert row["frame_delta"] == row["data_frames_retransmitted"] == row["message_fail"] == 0
        assert row["tx_bytes"] == row["rx_bytes"] == 1024 * row["data_frames_rx"]
        assert row["message_tx"] == row["data_frames_rx"] // 64 <= row["ack_tx"] == row["ack_rx"]
        assert 2000 < row["min_latency"] < row["avg_latency"] < row["max_latency"]
    assert served.metrics("rocev2_ipv4")["peer1-0"].items() >= {
        "qp_up": 0, "qp_down": 1, "disconnect_request_tx": 1, "disconnect_reply_rx": 1}.items()
    served.process.stop()
    other.stop(0)


@pytest.mark.parametrize("family, verb, request_opcode", [
    ("ipv4", "write", 10), ("ipv6", "send_with_immediate", 5), ("ipv4", "read", 12)])
def test_frames_have_the_fields_of_their_qp(weir, tmp_path, family, verb, request_opcode):
    served = Otg(weir, tmp_path, *SLOW)
    ack = {"ip_dscp": {"value": 40}, "ecn_value": "non_ect"}
    served.configure(
        devices=[roce_device(0, [1], family, ecn="ect_0", udp_source_port=50000, initial_psn="77"),
                 roce_device(1, [0], family, dscp=10, udp_source_port=50001)],
        stateful_flows=flows_to(1, [0], "1", message_size=1, message_size_unit="kb",
                                rocev2_verb={"choice": verb}),
        captures=[{"name": "c", "port_names": ["p0", "p1"], "overwrite": False}],
        options=options([1], connection_type=choice("reliable_connection", {"ack": ack})))
    served.control("port", "capture", state="start")
    served.transmit("start")
    row = served.wait_for("f0", lambda row: row["message_complete_rx"] > 3, "rocev2_flow")
    served.transmit("stop")
    fields = ("infiniband.bth.opcode", "infiniband.bth.destqp", "infiniband.bth.psn",
              "udp.srcport", "ip.dsfield" if family == "ipv4" else "ipv6.tclass")
    part = choice("slice", {})
    request, answer = (
        tuple(int(value, 0) for value in
              served.capture(port, *fields, display="infiniband.bth.destqp > 1", packets=part)[0])
        for port in ("p1", "p0"))
    assert request == (request_opcode, row["dest_qp"], 77, 50000, 26 << 2 | 2)
    assert answer[:2] + answer[3:] == ((16, row["src_qp"], 50001, 10 << 2 | 1) if verb == "read"
                                       else (17, row["src_qp"], 50001, 40 << 2))


def test_a_flow_keeps_to_its_target_rate_and_can_start_again(weir, tmp_path):
    served = Otg(weir, tmp_path, *SLOW)
    config = {"devices": [roce_device(0, [1]), roce_device(1, [0])],
              "stateful_flows": flows_to(1, [0], "10")}
    served.configure(**config)
    for connections in (1, 2):
        served.transmit("start")
        # 1,024 bytes of payload take 1,106 on the wire.
        served.wait_for("f0", lambda row: row["data_rx_rate"]
                        == pytest.approx(10 * 1024 / 1106, rel=0.01), "rocev2_flow")
        assert served.metrics("rocev2_ipv4")["peer0-1"]["connect_request_tx"] == connections
    assert "pausing a RoCEv2 flow" in served.transmit("pause", status=400)
    served.control("port", "link", state="down", port_names=["p1"])
    row = served.wait_for("f0", lambda row: row["message_fail"] == 1, "rocev2_flow")
    assert row["data_frames_retransmitted"] > 0 and row["frame_delta"] > 0
    served.configure(**config)
    served.wait_for("peer0-1", lambda row: row["qp_up"] == 1, "rocev2_ipv4")


def test_what_the_model_has_and_weir_lacks_is_named(weir, tmp_path):
    served = Otg(weir, tmp_path)
    for qp, other, cause in [({"remote_key": "00000001"}, 1, "remote_key: is not supported"),
                             ({"initial_psn": 1 << 24}, 1, "initial_psn: must be"),
                             ({}, 7, "destination 10.9.0.8 is neither a RoCEv2 interface")]:
        assert cause in served.configure(
            400, devices=[roce_device(0, [other], **qp), roce_device(1, [0])],
            stateful_flows=flows_to(other, [0]))
    warning, = served.configure(devices=[roce_device(0, [1], source_qp_number=9)])["warnings"]
    assert "source_qp_number: is not applied" in warning
