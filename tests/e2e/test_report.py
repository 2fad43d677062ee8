# SPDX-License-Identifier: BSD-3-Clause
"""--html, read as XML: a page that is not well formed fails every test here."""

import json
import re
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from shipped import INCAST, STAR

MIXED = ROOT / "traffic-profiles/mixed.cfg"
NASTY = "</pre></title><script>alert(1)</script>\"'&amp;é"
UNITS = {"B": 1, "KB": 1e3, "MB": 1e6, "us": 1e-6, "ms": 1e-3}


def text(element):
    return "".join(element.itertext())


class Page:
    """A report, which must need nothing from anywhere."""

    def __init__(self, source):
        self.root = ElementTree.fromstring(source)
        for element in self.root.iter():
            assert element.tag not in {"script", "link", "img", "iframe", "a", "object"}
            for name, value in element.attrib.items():
                assert not re.match("on|src|href", name)
                assert not re.search(r"nan\b|inf\b", value)
        assert not re.search(r"url\(|@import", text(self.root.find("head/style")))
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


def scale(figure, axis):
    """Turns a place on the plot into a value, as a reader does: by the last label of the axis."""
    label = figure.findall(f".//text[@class='{axis}']")[-1]
    number, unit = label.text.split()
    place = float(label.get(axis).rstrip("%"))
    zero = 0 if axis == "x" else 100
    return lambda at: float(number) * UNITS[unit] * (float(at) - zero) / (place - zero)


def test_a_run_has_its_verdict_first_then_every_plot(report):
    result, page = report("sim", STAR, INCAST)

    assert page.header.startswith("pass weir simulation")
    assert "Virtual time" in page.header
    assert list(page.figures) == ["Queue depth", "ECN marks", "Ports paused", "Time paused",
                                  "Throughput", "Throughput by port", "Goodput by job", "Latency",
                                  "Link load"]
    assert [row["job"] for row in page.table("Jobs")] == list(result["jobs"])
    assert page.table("Where pauses began")[0]["port"] == "s0.p0"
    assert page.facts("Totals")["data_rx_frames"] == f"{result['totals']['data_rx_frames']:,}"
    assert [json.loads(text(folded.find("pre"))) for folded in page.root.findall("body/details")
            ] == [result["lab"], result["profile"]]


@pytest.mark.parametrize("lab, profile, setting, topics", [
    (STAR, INCAST, "transport={}", {"Hottest", "Pauses", "Warning"}),
    (ROOT / "config/leaf-spine.cfg", ROOT / "traffic-profiles/permutation.cfg",
     "jobs.pairs.size=1MB", {"Slowest", "Balance"}),
])
def test_every_rendering_has_the_same_findings(weir, tmp_path, lab, profile, setting, topics):
    summary = weir("sim", lab, profile, "--set", setting, "--html", "page",
                   "--junit", "junit").stdout
    findings = Page((tmp_path / "page").read_text()).table("Findings")
    junit = ElementTree.parse(tmp_path / "junit").find("testsuite/system-out").text

    assert {row["about"] for row in findings} >= topics
    assert junit.splitlines() == [f"{row['about']}: {row['finding']}" for row in findings]
    printed = summary.partition("\n\nFrames ")[0].rpartition("\n\n")[2]
    assert [line[9:] for line in printed.splitlines()] == [row["finding"] for row in findings]


def test_the_queue_read_off_the_axes_is_that_of_the_result(report):
    result, page = report("sim", STAR, MIXED)
    figure = page.figures["Queue depth"]
    path = figure.find(".//path[title='s0.p0']").get("d")
    steps = re.findall(r"[MH]([\d.]+)[ V]([\d.]+)", path)
    seconds, depth = scale(figure, "x"), scale(figure, "y")

    assert [depth(y) for _, y in steps[:-1]] == pytest.approx(
        result["series"]["ports"][0]["peak_queue_bytes"], abs=depth(0) / 500)
    assert seconds(steps[-1][0]) == pytest.approx(result["elapsed_s"], rel=0.005)
    assert "No port was paused." in text(page.figures["Ports paused"])


def test_a_failure_gives_its_reasons_and_null_is_not_observed(report):
    result, page = report("sim", STAR, INCAST, "--duration", "100us", code=1)

    assert page.header.startswith("fail")
    assert result["reasons"] and all(reason in page.header for reason in result["reasons"])
    assert page.table("Jobs")[0]["time"] == "not observed"
    assert [(row["expect"], row["verdict"]) for row in page.table("Expectations")] == [
        (entry["expect"], entry["verdict"]) for entry in result["expectations"]]


def test_users_text_stays_text(weir):
    page = Page(weir("sim", STAR, INCAST, "--label", f"note={NASTY}\x1b", "--html", "-").stdout)

    assert page.facts("Labels") == {"note": NASTY + "\\x1b"}


def test_two_processes_each_show_only_what_they_saw(weir, report, tmp_path):
    link = ("--link-socket", tmp_path / "link", "--slowdown", "100")
    switch = weir.start("switch", STAR, *link, "--html", "switch.html")
    switch.wait_for("forwarding")
    _, hosts = report("gen", STAR, INCAST, *link, code=None)
    switch.stop()
    page = Page((tmp_path / "switch.html").read_text())

    assert "100 times slower" in hosts.header
    assert "not observed" in text(hosts.figures["Queue depth"])
    assert hosts.figures["ECN marks"].find(".//path") is not None
    assert "s0.p0" in text(page.figures["Queue depth"])
    assert "Goodput by job" not in page.figures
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
        (flow["src_ip"], str(flow["dst_qpn"]), f"{flow['frames']:,}") for flow in result["flows"]]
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
