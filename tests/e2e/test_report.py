# SPDX-License-Identifier: BSD-3-Clause
"""--html, read as XML and so without its scripts. test_report_browser.py has what those draw."""

import base64
import json
import re
from xml.etree import ElementTree

import pytest
from conftest import ROOT, sets
from live_support import port_of
from shipped import INCAST, STAR

MIXED = ROOT / "traffic-profiles/mixed.cfg"
NASTY = "</pre></title><script>alert(1)</script>\"'&amp;é"


def text(element):
    return "".join(element.itertext())


class Page:
    """A report, which must need nothing from anywhere."""

    def __init__(self, source):
        self.root = ElementTree.fromstring(source)
        for element in self.root.iter():
            assert element.tag not in {"img", "iframe", "a", "object"}
            for name, value in element.attrib.items():
                assert not re.match("on|src|href", name) or value == "data:,"
                assert name in ("title", "content") or not re.search(r"nan\b|inf\b", value)
        assert not re.search(r"url\(|@import", text(self.root.find("head/style")))
        assert len(self.root.findall(".//script")) in (0, 2)
        self.data = json.loads(self.root.findtext(".//script[@id='data']", "null"))
        self.findings = [(item.findtext("b"), item.findtext("span"))
                         for item in self.root.iterfind(".//li[@data-topic]")]
        self.header = text(self.root.find("body")[0])
        self.figures = {text(figure.find("figcaption/h3")): figure
                        for figure in self.root.iter("figure")}

    def section(self, title):
        [found] = [section for section in self.root.iter("section")
                   if section.find("h2").text.strip() == title]
        return found

    def table(self, title):
        head, *rows = [[text(cell) for cell in row]
                       for row in self.section(title).find(".//table").iter("tr")]
        return [dict(zip(head, row, strict=True)) for row in rows]

    def facts(self, title):
        return {text(pair[0]): text(pair[1]) for pair in self.section(title).findall("div/dl/div")}


@pytest.fixture
def report(weir, tmp_path):
    def make(*args, code=0):
        result = weir(*args, "--json", "-", "--html", "page.html", code=code).json
        return result, Page((tmp_path / "page.html").read_text())
    return make


def decode(line):
    """The values of a line of the page's history."""
    step, _, digits = line.partition(" ")
    return [float(step) * int.from_bytes(base64.b64decode("AA" + digits[at:at + 2]))
            for at in range(0, len(digits), 2)]


def port_names(wiring):
    nodes = [name for name, _, ports in wiring["nodes"] for _ in range(ports)]
    return [f"{node}.{port}" for node, port in zip(nodes, wiring["ports"], strict=True)]


def test_a_run_has_its_verdict_and_its_tables_without_a_script(report):
    result, page = report("sim", STAR, INCAST)

    assert page.header.startswith("pass weir simulation")
    assert "Virtual time" in page.header
    assert list(page.figures) == ["Latency", "Link load"]
    assert "page" not in result
    assert [row["job"] for row in page.table("Jobs")] == list(result["jobs"])
    assert page.table("Where pauses began")[0]["port"] == "s0.p0"
    assert page.facts("Totals")["data_rx_frames"] == f"{result['totals']['data_rx_frames']:,}"
    assert [json.loads(text(folded.find("pre"))) for folded in page.root.findall("body/details")
            ] == [result["lab"], result["profile"]]


@pytest.mark.parametrize("lab, profile, setting, topics", [
    (STAR, INCAST, "transport={}", {"Cause", "Hottest", "Pauses", "Warning"}),
    (ROOT / "config/leaf-spine.cfg", ROOT / "traffic-profiles/permutation.cfg",
     "jobs.pairs.size=1MB", {"Slowest", "Balance"}),
])
def test_every_rendering_has_the_same_findings(weir, tmp_path, lab, profile, setting, topics):
    summary = weir("sim", lab, profile, "--set", setting, "--html", "page",
                   "--junit", "junit").stdout
    findings = Page((tmp_path / "page").read_text()).findings
    junit = ElementTree.parse(tmp_path / "junit").find("testsuite/system-out").text

    assert {topic for topic, _ in findings} >= topics
    assert junit.splitlines() == [f"{topic}: {finding}" for topic, finding in findings]
    printed = summary.partition("\n\nFrames ")[0].rpartition("\n\n")[2]
    assert [line[9:] for line in printed.splitlines()] == [finding for _, finding in findings]


def test_the_history_of_every_port_adds_up_to_its_counters(report):
    result, page = report("sim", STAR, MIXED,
                          *sets("defaults.buffer.size=4MiB", "jobs.background.rate=60%"), code=None)
    interval_s = result["series"]["interval_s"]

    assert result["totals"]["drops"] > 0 and result["totals"]["pfc_rx_frames"] > 0
    for index, name in enumerate(port_names(page.data["wiring"])):
        port = port_of(result, name)
        lines = {key: decode(lines[index] or "")
                 for key, lines in page.data["history"]["ports"].items()}
        assert sum(lines["drops"]) == port["drops"]
        assert sum(lines["ecn_marked_frames"]) == port["ecn_marked_frames"]
        assert max(lines["peak_queue_bytes"], default=0) == pytest.approx(
            port["peak_queue_bytes"], rel=1e-5)
        assert sum(lines["paused_share"]) * interval_s == pytest.approx(
            port["paused_s"], abs=interval_s)
        assert sum(lines["tx_bps"]) * interval_s / 8 == pytest.approx(
            port["tx_bytes"] + 24 * port["tx_frames"], rel=0.01)


def test_asking_for_a_page_changes_no_result(sim):
    plain, paged = (sim(STAR, "training", options=options).json | {"wall_s": 0}
                    for options in ((), ("--html", "page.html")))
    assert plain == paged


def test_a_timeline_has_the_spans_that_perfetto_gets(report, tmp_path):
    _, page = report("sim", STAR, "training", "--timeline", "all.json")
    _, alone = report("sim", STAR, "training")
    [timeline] = page.data["timelines"]
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]

    assert alone.data["timelines"] == [timeline]
    assert sorted((row["rank"], timeline["names"][row["spans"][at + 1]], row["spans"][at + 2])
                  for row in timeline["rows"] for at in range(0, len(row["spans"]), 5)) == sorted(
        (event["pid"] - 1, event["name"], round(event["ts"] * 1000))
        for event in events if event["ph"] == "X")


def test_a_failure_gives_its_reasons_and_null_is_not_observed(report):
    result, page = report("sim", STAR, INCAST, "--duration", "100us", code=1)

    assert page.header.startswith("fail")
    assert result["reasons"] and all(reason in page.header for reason in result["reasons"])
    assert page.table("Jobs")[0]["time"] == "not observed"
    assert [(row["expect"], row["verdict"]) for row in page.table("Expectations")] == [
        (entry["expect"], entry["verdict"]) for entry in result["expectations"]]


def test_users_text_stays_text(weir):
    page = Page(weir("sim", STAR, INCAST, "--label", f"note={NASTY}\x1b", "--html", "-").stdout)

    assert f"Labels: note={NASTY}\\x1b" in page.header


def test_two_processes_each_show_only_what_they_saw(weir, report, tmp_path):
    link = ("--link-socket", tmp_path / "link", "--slowdown", "100")
    switch = weir.start("switch", STAR, *link, "--html", "switch.html")
    switch.wait_for("forwarding")
    _, hosts = report("gen", STAR, INCAST, *link, code=None)
    switch.stop()
    page = Page((tmp_path / "switch.html").read_text())

    assert "100 times slower" in hosts.header
    at = port_names(page.data["wiring"]).index("s0.p0")
    assert hosts.data["history"]["ports"]["peak_queue_bytes"][at] is None
    assert max(hosts.data["series"]["lab"]["ecn_marked_frames"]) > 0
    assert max(decode(page.data["history"]["ports"]["peak_queue_bytes"][at])) > 0
    assert page.data["history"]["jobs"] == {}
    assert page.facts("Totals")["data_rx_frames"] == "not observed"


def test_a_collective_of_several_sizes_has_a_dot_for_each(report):
    result, page = report("sim", STAR, ROOT / "traffic-profiles/sweep.cfg")
    name, job = next(iter(result["jobs"].items()))

    assert len(page.figures[name].findall(".//circle")) == len(job["sizes"]) > 1


def test_an_analysis_lists_its_flows_and_pauses(weir, report):
    weir("sim", STAR, INCAST, "--capture", "s0.p1=p1.pcap", code=0)
    result, page = report("analyze", "p1.pcap")

    assert page.header.startswith("pass weir capture analysis")
    assert [(row["from"], row["QP"], row["frames"]) for row in page.table("Flows")] == [
        (flow["src_ip"], hex(flow["dst_qpn"]), f"{flow['frames']:,}") for flow in result["flows"]]
    assert page.table("Pauses")[0]["priority"] == "3"


def test_a_qualification_lists_its_test(report):
    result, page = report("qualify", STAR, "pfc-lossless-stops", "--sim")
    [test] = page.section("Tests").iter("article")

    assert page.header.startswith("pass weir qualification")
    assert text(test.find("div/h3")).startswith("pass pfc-lossless-stops")
    assert {cell.text for cell in test.findall(".//tbody/tr/th")} >= set(
        result["tests"]["pfc-lossless-stops"]["measured"])


def test_a_comparison_shows_what_moved_and_how_the_labs_differ(weir, report):
    weir("sim", STAR, INCAST, "--json", "old.json")
    weir("sim", STAR, INCAST, "--set", "defaults.speed=50G", "--json", "new.json")
    result, page = report("compare", "old.json", "new.json", code=1)
    moved = {row["metric"]: row for row in page.table("What moved")}

    assert set(moved) == {row["path"] for row in result["comparison"]["metrics"]
                          if row["change"] != "same"}
    assert moved["jobs.incast.goodput_bps"]["change"] == "worse"
    assert float(moved["jobs.incast.goodput_bps"]["moved"][:-1]) == pytest.approx(-50, abs=1)
    assert page.table("How the runs differ") == [
        {"setting": "lab.defaults.speed", "baseline": "100G", "result": "50G"}]


def test_a_sweep_has_a_line_for_each_value_of_the_second_setting(report):
    _, page = report("sim", STAR, INCAST, "--sweep", "defaults.buffer.alpha=1/8,1/4",
                     "--sweep", "classes.roce.ecn.kmin=100KB,400KB,800KB")
    figure = page.figures["peak queue"]

    assert [label.text for label in figure.findall(".//text[@class='x']")] == [
        "100KB", "400KB", "800KB"]
    assert [text(item) for item in figure.findall("ul/li")] == ["1/8", "1/4"]
    assert sorted(text(dot) for dot in figure.iter("circle")) == sorted(
        f"{row['peak queue']} at {row['classes.roce.ecn.kmin']}" for row in page.table("Points"))
