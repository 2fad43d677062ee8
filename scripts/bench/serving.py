# SPDX-License-Identifier: BSD-3-Clause
"""How long weir serve takes to start a job."""
import http.client
import json
import socket
import statistics
import time
from pathlib import Path
from typing import Any, Callable

from .rig import PATIENCE_S, TOP, Failure, Rig, background, run

STARTS = 50
PROFILE = {"file": str(TOP / "traffic-profiles/incast.cfg"), "set": ["jobs.incast.size=4KB"]}


def request(path: Path, method: str, route: str, body: object = None) -> dict[str, Any]:
    """Asks again for as long as it is too early."""
    while True:
        connection = http.client.HTTPConnection("weir")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE_S)
        connection.sock.connect(str(path))
        connection.request(method, route, body and json.dumps(body))
        with connection.getresponse() as response:
            answer = json.load(response)
        connection.close()
        if response.status == http.HTTPStatus.OK:
            return answer
        if response.status != http.HTTPStatus.SERVICE_UNAVAILABLE:
            raise Failure(answer["error"])
        time.sleep(0.005)


def median_start_s(rig: Rig, start: Callable[[Path], object]) -> float:
    path = rig.folder / "serve.sock"
    command = [rig.weir, "serve", TOP / "config/star.cfg", "--with-switch", "--socket", path,
               "--lcores", rig.cpu, "--duration", f"{PATIENCE_S}s"]
    times_s = []
    with background(command, rig.folder / "serve.log") as server:
        server.wait_until(lambda: "ready" in server.output())
        for _ in range(STARTS):
            request(path, "POST", "/v1/jobs/load", PROFILE)
            before_s = time.perf_counter()
            start(path)
            times_s.append(time.perf_counter() - before_s)
            request(path, "POST", "/v1/jobs/result")
    return statistics.median(times_s)


def start_by_api(path: Path) -> None:
    answer = request(path, "POST", "/v1/jobs/start")
    while answer["jobs"][0]["state"] == "starting":
        answer = request(path, "GET", "/v1/jobs")


def by_api(rig: Rig) -> float:
    return median_start_s(rig, start_by_api)


def by_ctl(rig: Rig) -> float:
    return median_start_s(rig, lambda path: run([rig.weir, "ctl", "--socket", path, "start"]))
