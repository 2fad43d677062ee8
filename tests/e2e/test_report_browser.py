# SPDX-License-Identifier: BSD-3-Clause
"""The report in Chromium, on a laptop and on a phone."""

import datetime
import json
import re
import shutil

import pytest
from browser_support import quantity
from conftest import ROOT, sets
from pytest import approx
from shipped import INCAST, STAR

pytestmark = pytest.mark.rig

SMALL_INCAST = (STAR, INCAST, *sets("jobs.incast.size=1MB", "expect=[]"))
HOSTILE = "</script><img src=x onerror=document.title='owned'><!--]]>\"&amp;"
# What a reader must learn of each shipped failure.
CAUSES = {
    "ecn-too-high": ["ECN threshold is too high", "s0.p0", "below its kmin of 4 MB"],
    "hash-collision": ["collided in the ECMP hash of leaf0", "leaf0.p2 was given nothing"],
    "link-failure": ["leaf0.p4 to spine0.p0 went down at 500 us", "failover time, 1 ms"],
    "pause-storm": ["Job bystander suffered", "Host h2 itself paused leaf1.p0 for 50 ms", "is off"],
    "pfc-deadlock": ["PFC deadlock", "s0.next, s1.next, s2.next form a cycle"],
    "polarization": ["polarized: spine0 has the same balance.seed as leaf0"],
    "shared-storage": ["Job training suffered", "shares class roce (priority 3) with job save"],
    "victim-flow": ["Job victim suffered from pauses that spread from the link to h5",
                    "with job incast",
                    "More was sent to leaf1.p0 than its link to h5 carries"],
}


def failure(name):
    return ROOT / f"config/failures/{name}.cfg", ROOT / f"traffic-profiles/failures/{name}.cfg"


@pytest.fixture
def report(weir, tmp_path, browser):
    """Runs a command, and gives its result with its page open at each width in turn."""
    def make(*args, code=None):
        outcome = weir(*args, "--json", "result.json", "--html", "page.html", code=code)
        assert outcome.code != 2, outcome.stderr
        result = outcome.json | {"printed": outcome.stdout}
        for _ in browser.at_each_width(tmp_path / "page.html"):
            yield result
    return make


def test_every_shipped_failure_is_listed_here():
    assert {path.stem for path in ROOT.glob("traffic-profiles/failures/*.cfg")} == set(CAUSES)


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_of_a_failure_is_on_the_first_screen(report, browser, name):
    for result in report("sim", *failure(name), code=0):
        for words in CAUSES[name]:
            assert words in browser.first_screen() and words in result["printed"]


def test_any_port_gives_its_values_under_the_pointer(report, browser):
    args = "sim", "leaf-spine", "permutation", "--duration", "700us"
    for result in report(*args):
        series = result["series"]
        at = int(500e-6 / series["interval_s"])
        middle_s = (at + 0.5) * series["interval_s"]
        hottest = [link["port"] for link in result["bottleneck"]["hottest_links"]]
        exact = series["ports"][0]
        assert set(hottest) - {line["port"] for line in series["ports"]}
        for name in *hottest, exact["port"]:
            browser.plot(name)
        browser.mouse("mouseMoved", browser.chart("Queue depth"),
                      browser.place_of("Queue depth", middle_s))

        start, end = map(quantity, browser.text("#history output").split("\n")[0].split(" to "))
        assert start == approx(500e-6, abs=2 * series["interval_s"])
        assert end - start == approx(series["interval_s"])
        at = round(start / series["interval_s"])
        loads, queues = browser.legend("Throughput by port"), browser.legend("Queue depth")
        assert all(quantity(loads[name]["value"]) > 350e9 for name in hottest)
        assert quantity(loads[exact["port"]]["value"]) == approx(exact["tx_bps"][at], rel=1e-3)
        assert quantity(queues[exact["port"]]["value"]) == approx(exact["peak_queue_bytes"][at],
                                                                  rel=1e-3)
        assert len({line["colour"] for line in loads.values()}) == len(loads)

        browser.plot("leaf9.p99")
        assert "no port or job named leaf9.p99" in browser.text("#history")


def test_zooming_one_plot_zooms_all(report, browser):
    def axis(title):
        return browser("all('.dygraph-axis-label-x', titled(a)).map(label => label.innerText)",
                       title)

    for result in report("sim", *SMALL_INCAST):
        whole, chart = axis("Queue depth"), browser.chart("Queue depth")
        browser.mouse("mousePressed", chart, 0.5, button="left", clickCount=1)
        browser.mouse("mouseMoved", chart, 0.7, button="left", buttons=1)
        browser.mouse("mouseReleased", chart, 0.7, button="left", clickCount=1)
        for title in "Queue depth", "Goodput by job":
            assert all(0.3 < quantity(label) / result["elapsed_s"] < 0.75 for label in axis(title))
        browser.press("Show all")
        assert axis("Queue depth") == whole
        browser.press("Zoom in")
        assert axis("Queue depth") != whole


def test_a_pause_is_seen_to_spread_on_the_map(report, browser):
    chain = ["leaf1.p0", "spine0.p1", "leaf0.p2", "h0.p0"]
    for _ in report("sim", *failure("pause-storm"), "--duration", "3ms"):
        assert browser.text("#map [aria-pressed=true]") == "Pauses"
        seen, reds = [], []
        for interval in range(2, 110, 9):
            browser.slide_to(interval)
            if fresh := [port for port in browser.listed_ports() if port not in seen]:
                seen += fresh
                reds.append(browser.hot_pixels())
        assert [port for port in seen if port in chain] == chain
        assert len(reds) >= len(chain) and reds[-1] > 2 * reds[0] > 0

        # The one spine is at the top, in the middle.
        browser.click(browser("all('#map canvas')[0]"), 0.5, 0.07)
        assert list(browser.listed_ports()) == ["spine0.p1", "spine0.p0"]
        browser.press("Queue")
        assert quantity(browser.listed_ports()["spine0.p1"]) > 1e6
        browser.press("spine0.p0", "#map")
        assert "spine0.p0" in browser.legend("Queue depth")


def test_the_map_shows_where_and_when_a_link_dropped(report, browser):
    for _ in report("sim", *failure("link-failure")):
        assert browser.text("#map [aria-pressed=true]") == "Drops"
        assert 500e-6 <= quantity(browser.text("#map output").split(" to ")[0]) < 1.5e-3
        assert set() < set(browser.listed_ports()) <= {"leaf0.p4", "spine0.p0"}
        assert browser.hot_pixels() > 0
        browser.slide_to(5)
        assert browser.listed_ports() == {} and browser.hot_pixels() == 0


def test_4096_gpus_fit_in_10_mb_and_on_the_map(report, browser, tmp_path):
    """The job is thin but long, so that every port has more history than the page has room for."""
    for result in report("sim", "rail", "permutation",
                         *sets("fabric.servers=512", "jobs.pairs.size=4KB", "jobs.pairs.gap=240us",
                               "jobs.pairs.iterations=5")):
        assert (tmp_path / "page.html").stat().st_size < 10e6
        assert "keep every interval. The others have one value for each" in browser.text("#history")
        assert "4,096 hosts" in browser.first_screen()
        assert browser("box(all('#map canvas')[0]).height < innerHeight")
        browser.press("Load")
        browser.click(browser("all('#map canvas')[0]"), 0.5, 0.9)
        [host] = browser.listed_ports()
        browser.press(host, "#map")
        browser.slide_to(0)
        first_bps = quantity(browser.legend("Throughput by port")[host]["value"])
        merged_s = quantity(re.search(r"for each (.*?s)\.", browser.text("#history"))[1])
        frame_bytes = 4000 + 82
        assert merged_s > result["series"]["interval_s"]
        assert first_bps * merged_s / 8 == approx(frame_bytes, rel=0.1)


def test_the_timeline_shows_the_straggler(report, browser):
    for result in report("sim", STAR, "training"):
        assert "straggler: rank h1" in browser.first_screen()
        plot = browser("all('.timeline [role=img]')[0]")
        rows = len(browser.text(".ranks small").split())
        # Near the end of the first of five iterations, only the straggler still computes.
        across = 1.3e-3 / result["elapsed_s"] * browser("1 - 18 / box(a).width", plot)
        told = []
        for row in 1, 2:
            down = (row + 0.2) / rows * browser("1 - 20 / box(a).height", plot)
            browser.mouse("mouseMoved", plot, across, down)
            told.append(browser.text(".timeline .readout"))
        assert re.match(r"Rank 1 on h1: compute, 1\.5\d* ms", told[0])
        assert told[1].startswith("Rank 2 on h2: allreduce")


def test_every_finding_and_table_of_the_terminal_is_there(report, browser):
    watch = sets("watch.qps.enabled=true", 'watch.microbursts.threshold="100KB"',
                 "jobs.incast.size=1MB")
    for result in report("sim", "dcbx", "incast", *watch):
        assert "s0.p8 has a mismatch in pfc" in browser.first_screen()
        assert "dcbx_mismatch" in {row["what"] for row in browser.table("Event log")}
        assert browser.table("Slowest flows")[0]["from"] == (
            result["jobs"]["incast"]["slowest_flows"][0]["from"])
        assert browser.table("Microbursts")[0]["microburst at"] == "s0.p0"
        for row in browser.table("Watched flows"):
            assert row["QP"].startswith("0x") and f" {row['QP']} " in result["printed"]
    for _ in report("sim", *failure("hash-collision")):
        assert browser.table("Balance")[0]["router"] == "leaf0"


def test_the_only_paused_port_is_among_the_busy_ones(report, browser):
    hang = 'events={hang={kind="stuck-pause"; host="h7"; at="2us"; duration="2us";};}'
    for result in report("sim", "rail", "allreduce", "--duration", "30us", "--set", hang):
        [paused] = [f"{node}.{name}" for node, about in result["nodes"].items()
                    for name, port in about["ports"].items() if port["paused_s"] > 0]
        assert [row["port"] for row in browser.table("Busy ports")
                if row["paused"] != "0 s"] == [paused]
        assert re.search(rf"^{paused} ", result["printed"], re.MULTILINE)


def test_the_heading_says_what_was_run(report, browser):
    for _ in report("sim", *SMALL_INCAST, "--label", "firmware=1.2", "--fault",
                    "classes.roce.ecn.pmax=2%"):
        top = browser.first_screen()
        for words in ("9 hosts and 1 switch", "star.cfg", "incast.cfg", "jobs.incast.size=1MB",
                      "firmware=1.2", "classes.roce.ecn.pmax=2%"):
            assert words in top
        date = datetime.datetime.strptime(re.search(r"\S+ \S+ UTC", top)[0], "%Y-%m-%d %H:%M %Z")
        assert abs(datetime.datetime.utcnow() - date) < datetime.timedelta(hours=1)
        assert browser.driver.title == "pass: weir simulation of incast.cfg"


def test_a_qualification_is_fit_for_a_vendor_and_shows_a_small_fault(report, browser):
    for result in report("qualify", STAR, "--sim", "ecn-curve", "pfc-lossless-stops",
                         *sets("fabric.hosts=2", "classes.roce.ecn.pmax=1%"),
                         "--fault", "classes.roce.ecn.pmax=2%", code=1):
        assert "Of 2 tests, 1 passed, 1 failed." in browser.first_screen()
        assert [(row["port"], row["wired to"], row["tests that covered it"], row["failed"])
                for row in browser.table("Wiring and coverage")] == [
            (f"s0.p{n}", f"h{n}.p0", "2", "ecn-curve") for n in range(2)]
        assert all(test["summary"][1:] in browser.text(".summary")
                   for test in result["tests"].values())
        fitted, expected = browser("all('path').map(ramp => box(ramp).height)")
        assert fitted == approx(2 * expected, rel=0.2) and expected > 80

    # On paper it is dark on white, and nothing is cut off or folded away.
    browser.resize(1280)
    browser.emulate("dark", "print")
    assert contrast(browser("getComputedStyle(document.body).color"), "rgb(255, 255, 255)") > 7
    assert browser("all('.card').every(card => card.scrollHeight <= card.clientHeight + 1)")
    assert '"pmax": "1%"' in browser.text()


def labels_overprint(browser):
    """Level labels must not touch, and slanted ones need a line's height between their ends."""
    return browser("""all('.plot').some(plot => all('text.x', plot).some((label, i, labels) => {
        if (i === 0) return false;
        const [left, right] = [box(labels[i - 1]), box(label)];
        return getComputedStyle(label).rotate === 'none' ? right.left < left.right + 2
          : right.right - left.right < 18 || right.bottom > box(plot).bottom;
    }))""")


def test_a_sweep_has_every_job_and_its_labels_can_be_read(report, browser):
    values = [f"{size}KB" for size in (50, 100, 200, 400, 600, 800, 1000, 1200)]
    jobs = ["training", "checkpoint", "background"]
    for _ in report("sim", STAR, "mixed", "--duration", "1100us", "--sweep",
                    f"classes.roce.ecn.kmin={','.join(values)}"):
        assert browser("all('text.x', titled('peak queue')).map(x => x.textContent)") == values
        assert not labels_overprint(browser)
        assert all(browser("Boolean(titled(a))", f"{job} goodput") for job in jobs)
        assert [row["job"] for row in browser.table("Every job at each point")] == jobs * 8
        assert browser.text("details").startswith("Lab of the first point")
        assert f"set classes.roce.ecn.kmin to {', '.join(values)}." in browser.text()


def test_a_tuning_shows_its_trade_off(report, browser):
    expect = "jobs.incast.latency.p99_s < 200us"
    for result in report("tune", STAR, "incast-dcqcn", "--trials", 8, "--confirm", 1,
                         *sets("jobs.incast.size=500KB", f'expect=["{expect}"]'),
                         "--vary", "classes.roce.ecn.kmin=10KB..400KB",
                         "--vary", "transport.dcqcn.clamp_target=true,false",
                         "--vary", "jobs.incast.qps=1..8", "--maximize", "jobs.incast.goodput_bps"):
        tuning = result["tuning"]
        assert " ".join(f"--set {override}" for override in tuning["best"]["set"]) in (
            browser.first_screen())
        dots = {int(match[1]): (quantity(match[3]), quantity(match[2]), x)
                for title, x in browser("all('circle', titled(a)).map(dot => [dot.textContent, "
                                        "box(dot).x + box(dot).width / 2])", expect)
                if (match := re.fullmatch(r"Trial (\d+): (.*) at (.*)", title))}
        assert {number: dot[:2] for number, dot in dots.items()} == {
            trial["trial"]: approx((trial["constraints"][0], trial["objective"]), rel=1e-3)
            for trial in tuning["trials"]}
        assert min(dots.values())[2] < max(dots.values())[2]
        assert not labels_overprint(browser)
        assert [row["best"] if "best" in row else row["closest"] for row in browser.table("Keys")
                ] == [override.partition("=")[2] for override in tuning["best"]["set"]]
        assert len(browser.table("Trials")) == 1 + len(tuning["trials"])


def test_a_narrow_page_keeps_its_labels_and_the_names_of_ports(report, browser):
    for _ in report("sim", *SMALL_INCAST):
        assert browser("all('text.x', titled('Latency')).length") == 7
        assert not labels_overprint(browser)
        assert browser("""all('.scrolls', titled('Busy ports')).every(card => {
            card.scrollLeft = 1000;
            return box(card.querySelector('tbody th')).left >= box(card).left;
        })""")


def test_a_comparison_shows_its_result_and_fewer_marks_are_only_changed(report, browser, tmp_path):
    stored = ROOT / "tests/format-1/results/events.json"
    for name, marks in ("old", 1000), ("new", 700):
        result = json.loads(stored.read_text())
        result["totals"]["ecn_marked_frames"] = marks
        (tmp_path / f"{name}.json").write_text(json.dumps(result))
    for result in report("compare", "old.json", "new.json", code=1):
        [row] = browser.table("What moved")
        assert (row["result"], row["moved"], row["change"]) == ("700", "-30.0%", "changed")
        assert "0 worse or missing, 0 better, 1 changed" in result["printed"]
        assert browser("box(all('td', titled('What moved'))[2]).right <= innerWidth")


def contrast(*colours):
    """WCAG's ratio of two colours that are written as rgb(...)."""
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        return sum(weight * (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4)
                   for weight, part in zip((0.2126, 0.7152, 0.0722), parts, strict=True))
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def test_it_has_one_kind_of_unit_and_zeros_that_can_be_read(report, browser):
    second = sets("classes.more={priority=4; dscp=32; lossless=true;}",
                  "defaults.buffer.cell=1024", "jobs.incast.from=h1-h4",
                  'jobs.more={pattern="incast"; from="h5-h8"; to="h0"; size="8MB"; class="more";}',
                  "jobs.incast.size=8MB")
    for result in report("sim", *SMALL_INCAST, *second):
        assert result["nodes"]["s0"]["ports"]["p1"]["peak_queue_bytes"] % 1024 == 0
        assert not re.search(r"\d [KM]iB", browser.text() + result["printed"])
        assert browser.table("Where pauses began")[0]["priority"] == "several"
        for scheme in "dark", "light":
            browser.emulate(scheme)
            ink, opacity, paper = browser(
                "all('.zero').map(zero => [getComputedStyle(zero).color, getComputedStyle(zero)"
                ".opacity, getComputedStyle(zero.closest('.card')).backgroundColor])[0]")
            assert opacity == "1" and contrast(ink, paper) >= 4.5


def test_hostile_names_stay_text(report, browser, tmp_path):
    lab = tmp_path / HOSTILE.replace("/", "")
    shutil.copy(STAR, lab)
    layer = "</script><img/src=x><!--"
    trace = (ROOT / "traffic-profiles/data/two-layers.txt").read_text()
    (tmp_path / "trace.txt").write_text(re.sub(r"\d{7}", "4096", trace).replace("attention", layer))
    for _ in report("sim", lab, "models/trace", "--label", f"note={HOSTILE}",
                    *sets("fabric.hosts=8", f'jobs.step.file="{tmp_path}/trace.txt"')):
        browser.mouse("mouseMoved", browser("all('.timeline [role=img]')[0]"), 0.02, 0.01)
        assert layer in browser.text(".timeline .readout")
        assert lab.name in browser.text("header") and f"note={HOSTILE}" in browser.text("header")
        browser.plot(HOSTILE)
        assert f"named {HOSTILE}." in browser.text("#history")
        assert browser("[all('img').length, all('script').length]") == [0, 2]
        assert browser("performance.getEntriesByType('resource').length") == 0
        assert "owned" not in browser.driver.title.split(" of ")[0]


def test_without_javascript_the_verdict_and_the_tables_are_there(report, browser):
    browser.command("Emulation.setScriptExecutionDisabled", value=True)
    for _ in report("sim", *failure("victim-flow")):
        assert browser("all('canvas').length") == 0
        assert "PASS" in browser.first_screen() and "Job victim" in browser.first_screen()
        assert [row["job"] for row in browser.table("Jobs")] == ["incast", "victim"]
