# SPDX-License-Identifier: BSD-3-Clause
"""gNMI clients that Get, subscribe, and vanish in the middle of a call."""

import contextlib
import socket
import struct
from collections.abc import Iterator

from conftest import PATIENCE_S
from gnmi_support import MS, Client, refusal

from .counts import Counts
from .part import Part
from .process import Process
from .waiting import require, wait_until

PATHS = ("weir:/jobs", "weir:/switches", "/interfaces/interface[name=s0.p1]/state")
MODES = ({"mode": "POLL"}, {"each": {"mode": "ON_CHANGE"}},
         {"each": {"mode": "SAMPLE", "sample_interval": 100 * MS}},
         {"each": {"mode": "SAMPLE", "sample_interval": 100 * MS, "suppress_redundant": True}})


class Collectors:
    def __init__(self, part: Part, serve: Process) -> None:
        self._part, self._serve = part, serve
        self._address = serve.wait_for(r"^gNMI at (\S+),")

    @contextlib.contextmanager
    def _client(self) -> Iterator[Client]:
        client = Client(self._address, self._part.folder / "state/tls/certificate.pem")
        with client.channel:
            yield client

    @contextlib.contextmanager
    def subscribed(self) -> Iterator[None]:
        """The client stops reading after the first values, and at last drops its connection."""
        with self._client() as client:
            subscription = client.subscribe(*PATHS, **self._part.random.choice(MODES))
            try:
                require(subscription.until_sync(), "a subscription had no values")
                yield
            finally:
                client.channel.close()
                subscription.send(None)
        self._part.done["gNMI subscriptions"] += 1

    def vanish_in_handshake(self) -> None:
        """Sends the first bytes of a TLS record, and then a reset."""
        host, port = self._address.split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as link:
            link.sendall(b"\x16\x03\x01")
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def get(self) -> None:
        """Once the lab is at rest, gNMI must agree with the metrics."""
        path = "/interfaces/interface[name={}]/state/counters/in-pkts"
        with self._client() as client:
            wait_until(lambda: client.get(path.format("*")) == {
                path.format(port): frames
                for port, frames in Counts.read(self._serve).rx_frames.items()
            }, "gNMI to agree with the metrics")
            require(refusal(client.get, path.format("none")).startswith("NOT_FOUND"),
                    "gNMI found a port that does not exist")
        self._part.done["gNMI Gets"] += 1
