# SPDX-License-Identifier: BSD-3-Clause
"""The live page: its figures against the result's, and how it behaves in Chromium."""

import os
import shutil
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from control_support import ENDLESS, LISTEN, Running, incast, switch
from live_support import SMALL, sets, wait_until
from shipped import INCAST, STAR

PLOTS = ["Queue depth", "ECN marks", "Ports paused", "Time paused", "Throughput",
         "Throughput by port", "Goodput by job", "Latency", "Link load"]


def figures(page):
    """The text beneath each figure's title."""
    return {figure.findtext("figcaption/h3"): " ".join(" ".join(part.itertext())
                                                       for part in figure[1:])
            for figure in ElementTree.fromstring(page).iter("figure")}


def peak(page, title, line):
    [figure] = (figure for figure in ElementTree.fromstring(page).iter("figure")
                if figure.findtext("figcaption/h3") == title)
    return next((item.findtext("small") for item in figure.iter("li")
                 if item.find("i").tail.strip() == line), None)


def test_it_has_the_plots_of_the_report(weir, tmp_path):
    running = incast(weir, tmp_path, "--html", "report.html")
    wait_until(lambda: list(figures(running.get("/"))) == PLOTS)
    plots = figures(running.get("/"))
    running.stop()
    assert list(figures((tmp_path / "report.html").read_text())) == PLOTS
    assert "incast" in plots["Goodput by job"] and "p99" in plots["Latency"]
    assert "s0.p0" in plots["Queue depth"] and "s0.p0" in plots["Link load"]


def test_a_burst_shows_at_its_full_height_here_and_in_the_report(weir, tmp_path):
    """It is over before anyone looks, and both tables read the port's one peak."""
    sw = switch(weir, tmp_path, "--slowdown", 100, "--html", "report.html")
    assert wait_until(lambda: figures(sw.get("/")))["Queue depth"] == "Nothing was queued."
    weir("gen", STAR, INCAST, *SMALL, *ENDLESS, *sets("jobs.incast.size=100KB"), "--slowdown", 100,
         "--link-socket", "link")
    ended_s = sw.get("/v1/status")["elapsed_s"]
    wait_until(lambda: sw.get("/v1/status")["elapsed_s"] > ended_s + 0.005)
    page = sw.get("/")
    result = sw.stop()

    deepest = result["nodes"]["s0"]["ports"]["p0"]["peak_queue_bytes"]
    assert deepest == max(result["series"]["lab"]["peak_queue_bytes"]) > 0
    report = (tmp_path / "report.html").read_text()
    assert peak(page, "Queue depth", "s0.p0") == peak(report, "Queue depth", "s0.p0") is not None
    assert "Goodput by job" not in figures(page)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs the packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "window-size=1200,800",
                 f"user-data-dir={tmp_path / 'chromium'}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver),
                          options=options) as made:
        yield made


@pytest.mark.rig
def test_chromium_follows_a_run(weir, tmp_path, browser):
    def js(expression):
        return browser.execute_script(f"return {expression}")

    def shown():
        return js("document.body.innerText")

    lab = tmp_path / "<img src=x onerror=alert(1)>&.cfg"
    shutil.copy(STAR, lab)
    # At this speed a pause outlasts any stall.
    running = Running(weir, tmp_path, "run", lab, ROOT / "traffic-profiles/pause-storm.cfg", *SMALL,
                      *LISTEN, *sets("defaults.speed=10M", "defaults.watchdog.enabled=false",
                                     "jobs.storm.duration=600s", "jobs.stuck.duration=600s"))
    address = running.address
    browser.get(f"http://{address}/")
    assert lab.name in browser.title and lab.name in shown() and js("document.images.length") == 0

    # It changes by itself, and stays where it was scrolled to.
    queue = "document.querySelector('[aria-label=\"Queue depth\"] path')"
    wait_until(lambda: js(f"{queue}?.getBoundingClientRect().height > 50"))
    assert js(f"{queue}.getBoundingClientRect().width") > 100
    js("scrollTo(0, 300)")
    before = js(f"{queue}.getAttribute('d')")
    wait_until(lambda: js(f"{queue}.getAttribute('d')") != before)
    assert js("scrollY") > 0

    assert "pause storm" not in shown()
    running.set("defaults.watchdog.enabled=true")
    wait_until(lambda: "A pause storm holds s0.p0, priority 3." in shown())
    assert set(js("performance.getEntriesByType('resource').map(entry => entry.name)")) == {
        f"http://{address}/"}
    assert browser.get_log("browser") == []

    # It outlives weir, and takes up with the next.
    assert "does not answer" not in shown()
    running.stop()
    wait_until(lambda: "does not answer" in shown())
    assert js(f"{queue} !== null")
    switch(weir, tmp_path, "--listen", address)
    wait_until(lambda: "weir switch" in shown() and "does not answer" not in shown())
