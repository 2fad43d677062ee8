# SPDX-License-Identifier: BSD-3-Clause
"""The live page: its figures against the result's, and how it behaves in Chromium."""

import http.client
import json
import shutil
import signal
from xml.etree import ElementTree

import pytest
from browser_support import SCREENS, quantity
from conftest import PATIENCE_S, ROOT
from control_support import ENDLESS, LISTEN, Running, incast, switch
from live_support import SMALL, sets, wait_until
from shipped import INCAST, STAR

in_chromium = pytest.mark.parametrize(
    "width", [pytest.param(width, marks=pytest.mark.rig) for width in SCREENS])


def data(page):
    return json.loads(ElementTree.fromstring(page).findtext(".//script[@id='data']"))


def test_a_burst_shows_at_its_full_height_here_and_in_the_report(weir, tmp_path):
    """It is over before anyone looks, and both tables read the port's one peak."""
    sw = switch(weir, tmp_path, "--slowdown", 100, "--html", "report.html")
    assert not any(data(sw.get("/"))["series"]["lab"]["peak_queue_bytes"])
    weir("gen", STAR, INCAST, *SMALL, *ENDLESS, *sets("jobs.incast.size=100KB"), "--slowdown", 100,
         "--link-socket", "link")
    ended_s = sw.get("/v1/status")["elapsed_s"]
    wait_until(lambda: sw.get("/v1/status")["elapsed_s"] > ended_s + 0.005)
    live = data(sw.get("/"))
    result = sw.stop()

    deepest = result["nodes"]["s0"]["ports"]["p0"]["peak_queue_bytes"]
    report = data((tmp_path / "report.html").read_text())
    for shown in live, report:
        assert max(shown["series"]["ports"][0]["peak_queue_bytes"]) == deepest > 0
    assert live["wiring"] == report["wiring"] and live["history"]["jobs"] == {}


def test_the_outcome_waits_for_the_hooks_and_gives_no_settings_away(weir, tmp_path):
    running = incast(weir, tmp_path, *LISTEN, "--label", "owner=private", "--after",
                     "test ! -e ctl")
    reader = http.client.HTTPConnection(running.address, timeout=PATIENCE_S)
    reader.request("GET", "/?update")
    assert "Dygraph" not in reader.getresponse().read().decode()
    reader.request("GET", "/?outcome")
    running.set("classes.roce.ecn.kmin=123KB")
    running.get("/v1/status")
    result = running.stop()
    page = reader.getresponse().read().decode()
    reader.close()

    assert [hook["verdict"] for hook in result["hooks"]] == ["pass"]
    assert ElementTree.fromstring(page).findtext(".//h1/strong") == result["verdict"]
    assert "private" not in page and "123KB" not in page and "<pre" not in page


def storm(weir, tmp_path, lab=STAR):
    """At this speed a pause outlasts any stall. The job `late` never begins."""
    return Running(weir, tmp_path, "run", lab, ROOT / "traffic-profiles/pause-storm.cfg", *SMALL,
                   *LISTEN, *sets("defaults.speed=10M", "defaults.watchdog.enabled=false",
                                  "jobs.storm.duration=600s", "jobs.stuck.duration=600s",
                                  'jobs.late={pattern="incast"; from="h7"; to="h8"; size="1KB"; '
                                  'start="600s";}'))


def wait_for_update(browser):
    before = browser.text(".about")
    wait_until(lambda: browser.text(".about") != before)


@in_chromium
def test_it_is_updated_in_place(weir, tmp_path, browser, width):
    lab = tmp_path / "<img src=x onerror=alert(1)>&.cfg"
    shutil.copy(STAR, lab)
    running = storm(weir, tmp_path, lab)
    browser.open(f"http://{running.address}/", width)
    assert lab.name in browser.driver.title and lab.name in browser.text("header")
    assert browser("document.images.length") == 0
    wait_until(lambda: quantity(browser.legend("Queue depth").get("s0.p0", {}).get("value", "0")))
    assert browser.legend("Goodput by job")["late"]["value"] == "0 b/s"

    def state():
        return browser("[scrollY, all('.scrolls')[0].scrollLeft, document.activeElement.href, "
                       "String(getSelection())]")

    def colours():
        return {name: line["colour"] for name, line in browser.legend("Throughput by port").items()}

    browser.plot("h5.p0")
    browser("(all('a')[0].focus(), getSelection().selectAllChildren(all('.what')[0]), "
            "all('.scrolls')[0].scrollLeft = 60, scrollTo(0, 500))")
    before, coloured = state(), colours()
    assert before[0] == 500 and before[1] == (60 if width < 600 else 0) and before[2] and before[3]
    assert "h5.p0" in coloured and "pause storm" not in browser.text("header")
    wait_for_update(browser)
    assert state() == before
    running.set("defaults.watchdog.enabled=true")
    wait_until(lambda: "A pause storm holds s0.p0, priority 3." in browser.text("header"))
    assert state()[1:] == before[1:] and colours().items() >= coloured.items()
    assert all(name.startswith(f"http://{running.address}/?") for name in browser(
        "performance.getEntriesByType('resource').map(entry => entry.name)"))


@in_chromium
def test_it_tells_of_silence_of_the_verdict_and_of_a_new_run(weir, tmp_path, browser, width):
    running = storm(weir, tmp_path)
    address = running.address
    browser.open(f"http://{address}/", width)
    browser("getSelection().selectAllChildren(all('.what')[0])")
    assert browser.text("h1 strong") == "LIVE" and browser.text(".notices") == ""

    running.process.popen.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: "does not answer" in browser.text(".notices"))
        assert browser.text("h1 strong") == "NO ANSWER"
    finally:
        running.process.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: browser.text("h1 strong") == "LIVE")
    assert browser.text(".notices") == ""

    result = running.stop()
    wait_until(lambda: browser.text("h1 strong") == result["verdict"].upper())
    assert f"{result['totals']['pfc_rx_frames']:,}\nPFC frames received" in browser.text(".tiles")
    assert result["reasons"][0] in browser.text("header") and browser.text(".notices") == ""
    assert "s0.p0" in browser.legend("Queue depth")

    switch(weir, tmp_path, "--listen", address, *sets("fabric.hosts=3"))
    wait_until(lambda: browser.text("h1") == "LIVE weir switch")
    wait_for_update(browser)
    assert browser.driver.title.startswith("weir switch")
    assert "This is a new run" in browser.text(".notices")
    assert len(browser.table("Ports")) == 3 and browser.legend("Goodput by job") == {}


@in_chromium
def test_a_restart_between_two_updates_is_noticed(weir, tmp_path, browser, width):
    """The first weir is killed, so that nothing but the next one's answer tells of it."""
    first = switch(weir, tmp_path, *LISTEN)
    address = first.address
    browser.open(f"http://{address}/", width)
    first.process.stop(signum=signal.SIGKILL)
    switch(weir, tmp_path, "--listen", address)
    wait_until(lambda: "This is a new run" in browser.text(".notices"))
    assert browser.text("h1 strong") == "LIVE" and "does not answer" not in browser.text(".notices")
