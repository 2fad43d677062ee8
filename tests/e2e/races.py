# SPDX-License-Identifier: BSD-3-Clause
"""All that threads share, in one run with two workers. Only scripts/races.sh runs it."""

import os
import socket

import pytest
from control_support import SMALL, Running
from live_support import sets, wait_until

LAB = """
format = 1;
fabric = { %s };
defaults = { speed = "1G"; dcbx = {}; watchdog = { poll = "100us"; }; %s };
classes = { roce = { priority = 3; dscp = 26; lossless = true; limit = "32KB";
                     ecn = { kmin = "8KB"; kmax = "64KB"; pmax = "20%%"; }; }; };
watch = { qps = { limit = 64; }; microbursts = { threshold = "8KB"; }; depths = {};
          recorder = { before = 16; after = 16; };
          sflow = { collector = "127.0.0.1"; sample = 16; interval = "1ms"; }; };
"""
FABRICS = {
    "bridge": ('topology = "star"; hosts = 4;', 'mac_ageing = "2ms";'),
    "routers": ('topology = "leaf-spine"; leaves = 2; spines = 2; hosts_per_leaf = 2;',
                'balance = { mode = "flowlet"; };'),
}
PROFILE = """
format = 1;
transport = { timeout = "2ms"; retries = 1000000; };
jobs = {
  ring   = { pattern = "allreduce"; ranks = "all"; size = "64KB"; iterations = 1000000; };
  incast = { pattern = "incast"; from = "h1-h3"; to = "h0"; size = "100KB"; iterations = 1000000; };
  calls  = { pattern = "rpc"; from = "h0"; to = "h3"; request = 64; response = 64;
             calls = 1000000; };
  load   = { pattern = "stream"; from = "h1"; to = "h2"; rate = "5%"; duration = "1h"; };
};
events = { flap = { kind = "link-down"; link = "h3"; at = "2ms"; duration = "1ms"; }; };
"""


@pytest.mark.parametrize("fabric", FABRICS)
def test_traffic_goes_on_while_two_workers_are_watched_and_steered(weir, tmp_path, fabric):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("two workers need two CPUs")
    (tmp_path / "lab.cfg").write_text(LAB % FABRICS[fabric])
    (tmp_path / "profile.cfg").write_text(PROFILE)
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        running = Running(weir, tmp_path, "run", "lab.cfg", "profile.cfg", *SMALL, "--slowdown", 10,
                          "--lcores", ",".join(map(str, cpus)), "--events", "events",
                          *sets(f"watch.sflow.udp_port={collector.getsockname()[1]}"))
        port = next(row for row in running.get("/v1/ports")["ports"] if row["node"][0] != "h")
        name = f"{port['node']}.{port['port']}"
        wait_until(lambda: running.port("h0")["rx_frames"] > 100)

        running.post("/v1/captures/start", {"port": name, "file": "some.pcap"})
        running.set("classes.roce.ecn.kmin=4KB", "classes.roce.weight=3",
                    'defaults.impair={ loss = "1%"; delay = "10us"; limit = 64; }')
        running.wait_for_more("h0", "rx_frames")
        for route in running.get("/v1")["routes"]:
            if route["method"] == "GET" and route["path"] != "/v1/events":
                running.get(route["path"])
        for up in (False, True):
            running.post("/v1/link", {"port": name, "up": up})
        for path in ("/v1/counters/clear", "/v1/watermarks/clear", "/v1/qps/clear", "/v1/reload"):
            running.post(path)
        wait_until(lambda: running.port("h0")["rx_frames"] > 200)
        [capture] = running.post("/v1/captures/stop", {"port": name})["captures"]
        result = running.stop()

    assert result["tester"]["workers"] == 2 and capture["frames"] > 0
    assert all(job["data_rx_frames"] > 0 for job in result["jobs"].values())
