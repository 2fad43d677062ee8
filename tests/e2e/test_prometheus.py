# SPDX-License-Identifier: BSD-3-Clause
"""The alert rules and the dashboard's queries, in a real Prometheus that scrapes weir."""

import contextlib
import http.client
import json
import math
import re
import shutil
import string
import subprocess
import urllib.parse

import pytest
from conftest import PATIENCE_S, ROOT
from control_support import LISTEN, Running, switch
from live_support import SMALL, sets, wait_until
from shipped import STAR

RULES = ROOT / "contrib/prometheus/weir.rules.yml"
DASHBOARD = ROOT / "contrib/grafana/weir.json"
# What Grafana puts in.
BUILT_IN = {"__rate_interval": "1m", "__range": "30m"}

pytestmark = pytest.mark.skipif(not (shutil.which("prometheus") and shutil.which("promtool")),
                                reason="needs the package prometheus")


class Prometheus:
    def __init__(self, folder, targets):
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "weir", "static_configs": [{"targets": targets}]}],
        }))
        self._log = folder / "prometheus.log"
        with self._log.open("w") as log:
            self._popen = subprocess.Popen(
                ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                 "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=log)

    def close(self):
        self._popen.kill()
        self._popen.wait()

    def _logged(self, pattern):
        assert self._popen.poll() is None, self._log.read_text()
        return re.search(pattern, self._log.read_text())

    def ask(self, route, **parameters):
        wait_until(lambda: self._logged("Server is ready"))
        address = wait_until(lambda: self._logged(r'"Listening on" address=(\S+)'))[1]
        with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE_S)) as link:
            link.request("GET", f"/api/v1/{route}?{urllib.parse.urlencode(parameters)}")
            answer = json.load(link.getresponse())
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def values(self, query):
        values = (float(row["value"][1]) for row in self.ask("query", query=query)["result"])
        return [value for value in values if math.isfinite(value)]

    def alerts(self, name):
        return [alert for alert in self.ask("alerts")["alerts"]
                if alert["labels"]["alertname"] == name]

    def rules(self):
        return [rule for group in self.ask("rules")["groups"] for rule in group["rules"]]


@pytest.mark.parametrize("args", [["check", "rules", "--lint-fatal", RULES],
                                  ["test", "rules", ROOT / "tests/e2e/weir.rules.test.yml"]],
                         ids=["check", "test"])
def test_promtool_accepts_the_rules(args):
    done = subprocess.run(["promtool", *args], text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def check_dashboard(prometheus, chosen):
    """Every variable offers the value in `chosen`, and every query has data for All and for it."""
    dashboard = json.loads(DASHBOARD.read_text())
    variables = [item for item in dashboard["templating"]["list"] if item["type"] == "query"]
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) > 20

    def expand(query, values):
        return string.Template(query).substitute(BUILT_IN | values)

    every = {variable["name"]: variable["allValue"] for variable in variables}
    for variable in variables:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered = prometheus.ask(f"label/{label}/values", **{"match[]": expand(series, chosen)})
        assert chosen[variable["name"]] in offered
    for query in queries:
        wait_until(lambda: prometheus.values(expand(query, every)))
        # A switch has no jobs, and its stormed queue sends nothing.
        if not re.search("weir_job_|histogram_quantile", query):
            assert prometheus.values(expand(query, chosen)), query


@pytest.mark.rig
def test_a_storm_fires_the_alert_and_fills_the_dashboard(weir, tmp_path):
    (tmp_path / "storm.cfg").write_text("""format = 1; jobs = {
      storm = { pattern = "pause-storm"; from = "h0"; duration = "600s"; };
      stuck = { pattern = "stream"; from = "h1"; to = "h0"; rate = "50%"; duration = "600s"; };
      other = { pattern = "stream"; from = "h3"; to = "h2"; rate = "50%"; duration = "600s"; };
    };""")
    # At this speed a pause outlasts any stall.
    args = [*sets("defaults.speed=10M", "defaults.watchdog.enabled=false"), *LISTEN]
    sw = switch(weir, tmp_path, *args)
    gen = Running(weir, tmp_path, "gen", STAR, "storm.cfg", *SMALL, *args, "--link-socket", "link",
                  name="gen")
    port = {"job": "weir", "instance": sw.address, "node": "s0", "port": "p0"}
    queue = port | {"priority": "3"}

    with contextlib.closing(Prometheus(tmp_path, [sw.address, gen.address])) as prometheus:
        def alert(name, labels):
            return wait_until(lambda: [alert for alert in prometheus.alerts(name)
                                       if labels.items() <= alert["labels"].items()])[0]

        # It would fire after two minutes.
        assert alert("WeirSustainedPause", queue)["state"] == "pending"
        assert prometheus.alerts("WeirPauseStorm") == prometheus.alerts("WeirLosslessDrop") == []

        sw.set("defaults.watchdog.enabled=true")
        storm = alert("WeirPauseStorm", queue)
        assert storm["state"] == "firing" and len(prometheus.alerts("WeirPauseStorm")) == 1
        assert storm["annotations"]["summary"] == "Pause storm at s0.p0, priority 3"
        assert alert("WeirLosslessDrop", port)["state"] == "firing"
        assert [rule["health"] for rule in prometheus.rules()] == ["ok"] * 3

        check_dashboard(prometheus, queue)
    gen.stop()
    sw.stop()
