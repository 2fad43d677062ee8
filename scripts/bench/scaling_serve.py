# SPDX-License-Identifier: BSD-3-Clause
"""The cases of scripts/scaling.py that use weir serve. A worker polls all the time, so only the
main thread is timed, which answers every request."""
import contextlib
import http.client
import json
import os
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import grpc

from .rig import PATIENCE_S, Background, Failure, background, run
from .scaling_files import PAIR, Arguments, file, group, leaf_spine
from .weir import sets

CERTIFICATE = Path("tls/certificate.pem")
# A GetRequest for /interfaces, and a SubscribeRequest for the roots of both origins, ONCE.
GET = b"\x12\x0e\x1a\x0c\x0a\x0ainterfaces"
SUBSCRIBE = b"\x0a\x0e" b"\x12\x00" b"\x12\x08\x0a\x06\x12\x04weir" b"\x28\x01"


@dataclass(frozen=True)
class Server:
    weir: Path
    running: Background

    def usage(self) -> tuple[float, float]:
        """The main thread's CPU time so far, and the peak memory in bytes."""
        pid = self.running.process.pid
        time_ns = Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]
        peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        return int(time_ns) / 1e9, int(peak_kib) * 1024

    def port(self, api: str) -> int:
        return int(re.findall(rf"{api} at 127.0.0.1:(\d+)", self.running.output())[0])

    def ctl(self, *orders: str) -> None:
        for order in orders:
            run([self.weir, "ctl", "--socket=weir.sock", *order.split()])

    def get(self, route: str) -> None:
        connection = http.client.HTTPConnection("weir")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE_S)
        connection.sock.connect("weir.sock")
        exchange(connection, "GET", route)

    def otg(self, route: str, body: object) -> None:
        trust = ssl.create_default_context(cafile=CERTIFICATE)
        exchange(http.client.HTTPSConnection("127.0.0.1", self.port("OTG"), timeout=PATIENCE_S,
                                             context=trust), "POST", route, json.dumps(body))


def exchange(connection: http.client.HTTPConnection, method: str, route: str,
             body: str | None = None) -> None:
    with contextlib.closing(connection):
        connection.request(method, route, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
    if response.status != http.HTTPStatus.OK:
        raise Failure(f"{route}: {answer[:200]!r}")


@contextlib.contextmanager
def serve(weir: Path, hosts: int) -> Iterator[Server]:
    lab: Arguments = ["leaf-spine", *leaf_spine(hosts),
                      *sets("tester.memory=64MB", "tester.ring_slots=32")]
    command = [weir, "serve", *lab, "--with-switch", "--slowdown=1000", "--duration=100ms",
               "--socket=weir.sock", "--gnmi=0", "--otg=0"]
    with background(command, Path("serve.log"), os.environ | {"WEIR_STATE_DIR": os.getcwd()}
                    ) as running:
        running.wait_until(lambda: "ready" in running.output())
        yield Server(weir, running)


def play(server: Server, profile: str) -> None:
    server.ctl(f"load {profile}", "start", "show jobs", "result --json=result.json --html=page")


def show(server: Server, _: int) -> None:
    server.ctl("show interfaces counters", "show queue counters", "show pfc counters", "show arp")


def read_by_gnmi(server: Server, _: int) -> None:
    trust = grpc.ssl_channel_credentials(CERTIFICATE.read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{server.port('gNMI')}", trust,
                             [("grpc.enable_http_proxy", 0)]) as link:
        try:
            link.unary_unary("/gnmi.gNMI/Get")(GET, timeout=PATIENCE_S)
            list(link.stream_stream("/gnmi.gNMI/Subscribe")(iter([SUBSCRIBE]), timeout=PATIENCE_S))
        except grpc.RpcError as error:
            raise Failure(str(error)) from error


def run_flows(server: Server, count: int) -> None:
    flow = {"tx_rx": {"choice": "port", "port": {"tx_name": "h0", "rx_names": ["h1"]}},
            "packet": [{"choice": "ethernet"}, {"choice": "ipv4"}, {"choice": "udp"}],
            "size": {"choice": "fixed", "fixed": 128}, "metrics": {"enable": True}}
    server.otg("/config", {"ports": [{"name": name, "location": name} for name in ("h0", "h1")],
                           "flows": [flow | {"name": f"f{i}"} for i in range(count)]})
    for state in "start", "stop":
        server.otg("/control/state", {"choice": "traffic", "traffic": {
            "choice": "flow_transmit", "flow_transmit": {"state": state}}})
        server.otg("/monitor/metrics", {"choice": "flow"})


# By name: the smaller size, whether that is the lab's hosts, and the requests for a size.
CASES: dict[str, tuple[int, bool, Callable[[Server, int], None]]] = {
    "serve/run": (64, True, lambda server, _: play(server, "permutation --set=jobs.pairs.size=1")),
    "serve/show": (64, True, show),
    "serve/metrics": (64, True, lambda server, _: server.get("/metrics")),
    "serve/page": (64, True, lambda server, _: server.get("/")),
    "serve/gnmi": (32, True, read_by_gnmi),
    "serve/jobs": (100, False, lambda server, n: play(
        server, file("profile.cfg", f"format = 1; jobs = {group([PAIR] * n)};"))),
    "serve/otg": (100, False, run_flows),
}


def measure(weir: Path, name: str, size: int) -> tuple[float, float]:
    _, is_hosts, ask = CASES[name]
    with serve(weir, size if is_hosts else 64) as server:
        before_s, _ = server.usage()
        ask(server, size)
        after_s, peak_bytes = server.usage()
    return after_s - before_s, peak_bytes
