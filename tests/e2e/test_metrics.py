# SPDX-License-Identifier: BSD-3-Clause
"""/metrics, held to promtool, to the result and to the manual."""

import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from control_support import ENDLESS, Running, incast, switch
from live_support import SMALL, sets, wait_until
from shipped import INCAST, STAR


def test_promtool_accepts_them(weir, tmp_path):
    if shutil.which("promtool") is None:
        pytest.skip("needs promtool, of the package prometheus")
    running = incast(weir, tmp_path)
    text = running.ctl("metrics").stdout
    running.stop()
    done = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                          capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_they_agree_with_the_result(weir, tmp_path):
    """Once the generator has left, the switch's counters stand still."""
    running = switch(weir, tmp_path, "--slowdown", 50, *sets("watch.depths.enabled=true"))
    gen = Running(weir, tmp_path, "gen", STAR, INCAST, *SMALL, *ENDLESS, "--slowdown", 50,
                  "--link-socket", "link", name="gen")
    wait_until(lambda: running.port("s0.p0")["ecn_marked_frames"])
    jobs = gen.metrics()
    running.set("switches.s0.ports.p1.impair.loss=100%")
    running.wait_for_more("s0.p1", "drops")
    gen.stop()
    running.process.wait_for("the generator has left")
    shown = {"port": running.port("s0.p0"),
             "priority": next(queue for queue in running.get("/v1/queues?only=s0.p0")["queues"]
                              if queue["priority"] == 3)}
    running.post("/v1/counters/clear")
    metrics = running.metrics()
    assert {port["rx_frames"] for port in running.get("/v1/ports")["ports"]} == {0}
    ports = running.stop()["nodes"]["s0"]["ports"]

    generated = set()
    for name in "p0", "p1":
        port, at = ports[name], {"node": "s0", "port": name}
        roce = port["priorities"]["3"]
        for prefix, counters, labels in [("port", port, at),
                                         ("priority", roce, at | {"priority": "3"})]:
            for key, value in counters.items():
                family = f"weir_{prefix}_{key}_total"
                if metrics.values(family):
                    assert metrics(family, **labels) == value, family
                    generated.add(family)
        for reason, count in port["drop_reasons"].items():
            assert metrics("weir_port_drops_total", **at, reason=reason) == count
        for key in "peak_queue_bytes", "peak_ingress_bytes", "peak_headroom_bytes":
            assert metrics(f"weir_priority_{key}", **at, priority="3") == roce[key]
    assert len(generated) > 20 and ports["p1"]["drop_reasons"]["impair_loss"] > 0

    # Every counter is in the result, in ctl and in the metrics, under one name.
    for prefix, counters in ("port", ports["p0"]), ("priority", ports["p0"]["priorities"]["3"]):
        keys = {key for key, value in counters.items()
                if type(value) is int and not key.startswith(("peak_", "speed_"))}
        assert keys | {"paused_seconds", "credit_wait_seconds"} == \
            set(re.findall(rf"^# TYPE weir_{prefix}_(\w+)_total", metrics.text, re.MULTILINE))
        assert {key: shown[prefix][key] for key in keys} == {key: counters[key] for key in keys}
    assert shown["port"]["drop_reasons"] == ports["p0"]["drop_reasons"]

    roce, frames = ports["p0"]["priorities"]["3"], 0
    depth, at = "weir_priority_queue_depth_bytes", {"port": "p0", "priority": "3"}
    for bucket in roce["depths"]:
        frames += bucket["frames"]
        assert metrics(f"{depth}_bucket", **at, le=str(bucket["max_bytes"])) == frames
    assert metrics(f"{depth}_bucket", **at, le="+Inf") == metrics(f"{depth}_count", **at) == \
        roce["tx_frames"] > 0

    families = set(re.findall(r"^# TYPE (\S+)", metrics.text + jobs.text, re.MULTILINE))
    manual = (ROOT / "docs/reference/control.md").read_text()
    documented = set(re.findall(r"`(weir_[a-z_]+)`", manual))
    assert documented <= families
    assert {name for name in families - generated if not name.startswith("weir_job_")} <= documented
