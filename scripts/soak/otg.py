# SPDX-License-Identifier: BSD-3-Clause
"""The configs that an OTG client gives to `weir serve`, on the hosts h5 and h6."""

from otg_support import (MACS, OtgClient, choice, device, flow, flows_to, header, ports,
                         roce_device)

from .capture import count_frames
from .part import Part
from .process import Json, Process
from .waiting import require, wait_until

# Every config sends through this port.
FAULTY = "s0.p5"
PORTS = ports(7)[5:]
CM_MESSAGES = "connect_request", "connect_reply", "ready", "disconnect_request", "disconnect_reply"
# By kind of metrics, the counters of frames, without their _tx or _rx.
FRAME_COUNTERS = {"flow": ("frames",), "rocev2_flow": ("data_frames", "ack", "nak", "cnp"),
                  "rocev2_ipv4": CM_MESSAGES, "rocev2_ipv6": CM_MESSAGES}


class Configs:
    """Each kind is a method, which starts a config's flows. `finish` returns their frames."""

    def __init__(self, part: Part, serve: Process) -> None:
        self._random = part.random
        self._client = OtgClient(part.folder, int(serve.wait_for(r"^OTG at 127\.0\.0\.1:(\d+)")))
        self._rate = choice("pps", str(round(200 * part.options.slowdown)))
        self._metrics: tuple[str, ...] = ()
        self._captures = False

    def _flow(self, name: str, **keys: object) -> Json:
        return flow(name, "p5", "p6", rate=self._rate, **keys)

    def _start(self, *metrics: str, **config: object) -> None:
        """The first kind of `metrics` is that of the flows."""
        self._metrics, self._captures = metrics, "captures" in config
        self._client.configure(400, ports=PORTS, flows=[flow(tx="nowhere")])
        self._client.configure(ports=PORTS, **config)
        self._client.control("protocol", "all", state="start")
        if self._captures:
            self._client.control("port", "capture", state="start")
        self._client.transmit("start")
        wait_until(lambda: all(received for _, received in self._frames(metrics[0])),
                   "the flows to arrive")

    def _frames(self, kind: str) -> list[tuple[int, ...]]:
        """What each flow, or each RoCE peer, has sent and received."""
        return [tuple(sum(int(row[f"{stem}_{way}"]) for stem in FRAME_COUNTERS[kind])
                      for way in ("tx", "rx")) for row in self._client.metrics(kind).values()]

    def raw_configs(self) -> None:
        # The reply teaches the switch where the receiver is.
        reply = flow("reply", "p6", "p5", packets=1,
                     packet=[header("ethernet", src=MACS[1], dst=MACS[0])])
        flows = [self._flow(f"f{n}") for n in range(self._random.randint(1, 4))]
        self._start("flow", flows=[reply, *flows], captures=[{"name": "c", "port_names": ["p6"]}])
        larger = flows[0] | {"size": choice("fixed", self._random.randint(128, 1500))}
        self._client.ask("PATCH", "/config",
                         choice("flows", {"property_names": ["size"], "flows": [larger]}))

    def device_configs(self) -> None:
        subnet = self._random.randrange(256)
        near, far = f"10.9.{subnet}.5", f"10.9.{subnet}.6"
        between = self._flow("f", packet=[header("ethernet"), header("ipv4"), header("udp")],
                             tx_rx=choice("device", {"tx_names": ["ip5"], "rx_names": ["ip6"]}))
        self._start("flow", devices=[device(5, near, far), device(6, far, near)], flows=[between])

    def roce_configs(self) -> None:
        family = self._random.choice(("ipv4", "ipv6"))
        self._start("rocev2_flow", f"rocev2_{family}",
                    devices=[roce_device(5, [6], family), roce_device(6, [5], family)],
                    stateful_flows=flows_to(6, [5], "1", message_size=4, message_size_unit="kb"))

    def stop(self) -> None:
        self._client.transmit("stop")
        self._client.control("protocol", "all", state="stop")

    def finish(self) -> tuple[int, int]:
        """Call it once the frames have arrived. The client then drops its connection."""
        sent, received = map(sum, zip(*(row for kind in self._metrics
                                        for row in self._frames(kind))))
        if self._captures:
            require(count_frames(self._client.fetch("p6")) > 0, "a capture is empty")
        self._client.connection.close()
        return sent, received
