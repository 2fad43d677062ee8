# SPDX-License-Identifier: BSD-3-Clause
"""Where weir itself falls short, an OTG client gets an error and not the figures."""

import signal
import time

import pytest
from conftest import sets
from control_support import switch
from live_support import wait_until
from otg_support import MACS, Otg, choice, flow, flows_to, header, roce_device
from shipped import STAR

LINE_RATE = {"rate": choice("percentage", 100), "size": choice("fixed", 64),
             "duration": choice("fixed_seconds", {"seconds": 0.05})}


def refusal(served, kind="flow", **keys):
    """Waits for an answer of status 500, and returns its text."""
    def refused():
        status, answer = served.request("POST", "/monitor/metrics", choice(kind, keys))
        return status == 500 and answer["errors"][0]

    return wait_until(refused)


def stall(process, seconds):
    process.popen.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.popen.send_signal(signal.SIGCONT)


def test_a_rate_that_weir_does_not_reach_is_no_pass(weir, tmp_path):
    served = Otg(weir, tmp_path)
    served.configure(flows=[flow(**LINE_RATE), flow("slow", packets=3, rate=choice("pps", 1))])
    served.transmit("start", "f")
    assert "flow f are invalid: weir could not keep up" in refusal(served)
    assert "flow f are invalid" in refusal(served, "port", port_names=["p1"])
    assert served.metrics(flow_names=["slow"])["slow"]["frames_tx"] == 0
    warning, = served.transmit("stop")["warnings"]
    assert "could not keep up" in warning
    served.process.wait_for("OTG: .* could not keep up")

    served.ask("PATCH", "/config", choice("flows", {
        "property_names": ["rate"], "flows": [flow(rate=choice("pps", 1))]}))
    served.transmit("start", "f")
    assert served.wait_for_end()["loss"] == 0


def test_a_shortfall_can_be_accepted(weir, tmp_path):
    served = Otg(weir, tmp_path, "--otg-accept-invalid")
    served.configure(flows=[flow(**LINE_RATE)])
    served.transmit("start")
    assert served.wait_for_end()["loss"] == 0
    assert "could not keep up" in served.transmit("stop")["warnings"][0]


@pytest.mark.parametrize("pps, lapses", [(20000, True), (1, False)])
def test_a_pause_that_runs_out_spoils_the_flows_beside_it(weir, tmp_path, pps, lapses):
    """At one a second, the pauses are meant to run out."""
    served = Otg(weir, tmp_path)
    pause = header("pfcpause", src=MACS[1], class_enable_vector=8, pause_class_3=65535)
    served.configure(flows=[flow(rate=choice("pps", 1)),
                            flow("storm", "p1", "p0", packet=[pause], rate=choice("pps", pps))])
    served.transmit("start")
    for _ in range(3):
        time.sleep(0.05)
        stall(served.process, 0.02)
    if lapses:
        assert "a pause that it sent ran out" in refusal(served, flow_names=["f"])
    else:
        assert served.transmit("stop")["warnings"] == []


def test_frames_that_weir_drops_are_not_the_devices_loss(weir, tmp_path):
    served = Otg(weir, tmp_path, "--with-switch", "--slowdown", 10,
                 *sets('defaults.impair={delay="1ms"; limit=64;}'), lab=STAR)
    served.configure(flows=[flow(packets=200)])
    served.transmit("start")
    assert "weir itself lost" in refusal(served)


def test_a_wait_for_weirs_switch_is_not_the_devices_latency(weir, tmp_path):
    device = switch(weir, tmp_path)
    served = Otg(weir, tmp_path, "--link-socket", "link", lab=STAR)
    served.configure(flows=[flow(rate=choice("pps", 20),
                                 metrics={"enable": True, "latency": {"enable": True}})])
    served.transmit("start")
    stall(device.process, 0.5)
    assert "of the latency" in refusal(served)
    served.process.stop()
    device.stop(0)


def test_a_qp_that_times_out_in_a_stall_has_not_failed_the_device(weir, tmp_path):
    device = switch(weir, tmp_path)
    served = Otg(weir, tmp_path, "--link-socket", "link", lab=STAR)
    served.configure(devices=[roce_device(0, [1]), roce_device(1, [0])],
                     stateful_flows=flows_to(1, [0], "1"))
    served.wait_for("peer0-1", lambda row: row["qp_up"] == 1, "rocev2_ipv4")
    stall(served.process, 0.02)
    served.transmit("start")
    stall(device.process, 0.5)
    wait_until(lambda: "may be why it timed out" in refusal(served, "rocev2_flow"))
    served.process.stop()
    device.stop(0)


def test_flows_that_overload_their_port_get_a_warning(weir, tmp_path):
    served = Otg(weir, tmp_path, "--slowdown", 1000)
    served.configure(flows=[flow(name, rate=choice("percentage", 50)) for name in "abc"])
    assert served.transmit("start", "a", "b")["warnings"] == []
    faster = choice("flows", {"property_names": ["rate"],
                              "flows": [flow("a", rate=choice("gbps", 60))]})
    assert "p0 need 110 Gb/s" in served.ask("PATCH", "/config", faster)["warnings"][0]
    assert "p0 need 160 Gb/s" in served.transmit("start", "c")["warnings"][0]
