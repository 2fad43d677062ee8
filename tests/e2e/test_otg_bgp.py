# SPDX-License-Identifier: BSD-3-Clause
"""OTG's BGP devices, against a Linux router and against each other."""

import copy
import json

import frr_support
import otg_support
import pytest
from live_support import wait_until
from otg_support import Otg, choice, device, flow, header

otg = otg_support.otg
rig = frr_support.rig

ON_DEVICES = """format = 1;
defaults = { speed = "100M"; mtu = 1500; };
hosts = { h0 = { device = "iface:t0"; }; h1 = { device = "iface:t1"; }; };
"""


def bgp_device(number, **routes):
    gateway = f"198.18.{number}.1"
    peer = {"name": f"peer{number}", "peer_address": gateway, "as_type": "ebgp",
            "as_number": 65001 + number,
            "v4_routes": [{"name": f"routes{number}", **routes, "addresses": [
                {"address": f"10.{number}.0.9", "prefix": 24, "count": 5, "step": 2}]}]}
    return {**device(number, f"198.18.{number}.2", gateway), "bgp": {
        "router_id": f"198.18.{number}.2",
        "ipv4_interfaces": [{"ipv4_name": f"ip{number}", "peers": [peer]}]}}


@pytest.mark.parametrize("keys, cause", [
    ({"peer_address": "10.9.9.9"}, "peer_address: must be another address in the interface's"),
    ({"v6_routes": [{"name": "six"}]}, "next_hop_mode: must be manual"),
    ({"v4_routes": [{"name": "r", "addresses": [{"address": "255.255.255.0", "count": 2}]}]},
     "run past the last address"),
    ({"v4_routes": [{"name": "r", "as_path": {"segments": [{"as_numbers": [1] * 20}] * 2}}]},
     "segments[1].as_numbers"),
    ({"advanced": {"md5_key": "x"}}, "md5_key: is not supported"),
])
def test_bad_peers_are_refused(otg, keys, cause):
    given = copy.deepcopy(bgp_device(0))
    given["bgp"]["ipv4_interfaces"][0]["peers"][0].update(keys)
    assert cause in otg.configure(400, devices=[given])


def test_peers_announce_to_a_linux_router(rig, weir, tmp_path):
    router = rig.router()
    for number in range(2):
        rig.connect(f"t{number}", router, f"eth{number}")
        router.run(f"ip address add 198.18.{number}.1/24 dev eth{number}")
    router.start(zebra="", bgpd="router bgp 65100\n neighbor 198.18.0.2 remote-as 65001\n"
                                " neighbor 198.18.1.2 remote-as 65002\n timers bgp 60 180")
    rig.start_frr()
    served = Otg(weir, tmp_path, "--otg-accept-invalid", *rig.options, lab=ON_DEVICES,
                 prefix=rig.home.prefix)
    rig.home.call(served.connection.connect)
    between = flow(packets=50, rate=choice("pps", "1000"),
                   tx_rx=choice("device", {"tx_names": ["routes0"], "rx_names": ["routes1"]}),
                   packet=[header("ethernet"), header("ipv4"), header("udp")])
    served.configure(flows=[between], devices=[
        bgp_device(0, advanced={"origin": "egp", "multi_exit_discriminator": 50},
                   as_path={"segments": [{"as_numbers": [7, 8]}]},
                   communities=[{"type": "manual_as_number", "as_number": 1, "as_custom": 2}]),
        bgp_device(1)])
    served.control("protocol", "all", state="start")
    wait_until(lambda: len(router.routes("proto bgp")) == 10)
    [path] = router.show("bgp ipv4 unicast 10.0.8.0/24")["paths"]
    assert (path["aspath"]["string"], path["origin"], path["metric"], path["community"]["string"]) \
        == ("65001 7 8", "EGP", 50, "1:2")
    row = served.wait_for("peer1", lambda row: row["routes_received"] >= 5, "bgpv4")
    assert (row["session_state"], row["routes_advertised"]) == ("up", 5)
    served.transmit("start")
    assert served.wait_for_end()["frames_rx"] == 50
    served.control("protocol", "all", state="stop")
    wait_until(lambda: router.routes("proto bgp") == [], timeout=60)
    assert served.metrics("bgpv4")["peer0"]["session_state"] == "down"
    wait_until(lambda: list(rig.folder.iterdir()) == [])


def test_snappis_recorded_peers(rig, weir, tmp_path, test_data):
    rig.start_frr()
    served = Otg(weir, tmp_path, "--otg-accept-invalid", *rig.options)
    config = json.loads((test_data / "ecosystem/otg/requests/ebgp_route_prefix.json").read_text())
    for number, port in enumerate(config["ports"]):
        port["location"] = f"h{number}"
    served.ask("POST", "/config", config)
    served.control("protocol", "all", state="start")
    wait_until(lambda: [(row["session_state"], row["routes_advertised"], row["routes_received"])
                        for row in served.metrics("bgpv4").values()] == [("up", 2, 2)] * 2)
    served.transmit("start")
    for sent in config["flows"]:
        served.wait_for(sent["name"], lambda row: row["frames_rx"] > 0)
    served.process.stop()
