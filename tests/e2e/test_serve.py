# SPDX-License-Identifier: BSD-3-Clause
"""weir serve: profiles are loaded, started, stopped and freed in a lab that stays up.

Most tests slow the clock down, so that it waits for weir and the figures are those of weir sim.
"""

import json
import random
import re
import subprocess

import pytest
from conftest import BINARY, ROOT, is_sanitized
from control_support import Running, UnixConnection, switch
from jobs_support import libconfig
from live_support import SMALL, port_of, sets, wait_until
from macsec_support import why_not, write_keys
from shipped import INCAST, STAR

SLOW = ["--slowdown", 2]
ENDLESS = {"pattern": "stream", "from": "h7", "to": "h8", "rate": "1G", "duration": "1d"}
BRIEF = {"pattern": "incast", "from": "h1-h3", "to": "h0", "size": "64KB"}
JOB_FIGURES = ("completion_s", "delivered_bytes", "latency", "paused_s", "ceiling_bps")


class Served(Running):
    def __init__(self, weir, folder, *args, lab=STAR):
        super().__init__(weir, folder, "serve", lab, *SMALL, *args)
        self.process.wait_for(r"^ready$")
        self._folder = folder

    def write(self, name="profile.cfg", **settings):
        (self._folder / name).write_text(libconfig({"format": 1, **settings}))
        return name

    def load(self, code=0, **jobs):
        return self.ctl("load", self.write(jobs=jobs), code=code)

    def start(self, **jobs):
        self.load(**jobs)
        self.ctl("start")

    def result(self, *job, code=0):
        return self.ctl("result", *job, "--json", "-", code=code).json

    def play(self, code=0, **settings):
        self.ctl("load", self.write(**settings))
        self.ctl("start")
        return self.result(code=code)

    def jobs(self):
        return {job["name"]: job for job in self.get("/v1/jobs")["jobs"]}

    def states(self):
        return {name: job["state"] for name, job in self.jobs().items()}

    def wait_for_frames(self, job, count=1):
        before = self.jobs()[job]["data_rx_frames"]
        wait_until(lambda: self.jobs()[job]["data_rx_frames"] >= before + count)

    def order(self, route, body):
        """As a script would give it: again, for as long as it is too early."""
        def post():
            connection = UnixConnection(self.path)
            connection.request("POST", f"/v1/jobs/{route}", json.dumps(body))
            with connection.getresponse() as response:
                answer = json.load(response)
            connection.close()
            assert response.status in (200, 503), answer
            return response.status == 200 and answer
        return wait_until(post)


@pytest.fixture
def served(weir, tmp_path):
    running = Served(weir, tmp_path, "--with-switch", *SLOW)
    yield running
    assert running.stop(0)["verdict"] == "pass"


def figures(result, job):
    return {key: result["jobs"][job][key] for key in JOB_FIGURES}


def test_each_profile_gets_the_figures_of_a_simulation_and_only_the_first_asks_for_neighbours(
        served, sim):
    overrides = sets("jobs.incast.size=1MB")
    simulated = sim(STAR, INCAST, options=[*SMALL, *overrides]).json
    served.ctl("load", "incast", *overrides)
    served.ctl("start")
    first = served.result()
    served.play(jobs={"other": {**BRIEF, "qps": 3}})
    served.ctl("load", INCAST, *overrides)
    served.ctl("start")
    third = served.result()

    assert figures(first, "incast") == figures(third, "incast") == figures(simulated, "incast")
    assert first["totals"]["pfc_tx_frames"] == third["totals"]["pfc_tx_frames"] > 0
    assert port_of(first, "s0.p0")["tx_bytes"] == port_of(simulated, "s0.p0")["tx_bytes"]
    assert port_of(first, "s0.p1")["flooded_frames"] > 0
    assert port_of(third, "s0.p1")["flooded_frames"] == 0
    assert port_of(third, "h0.p0")["rx_frames"] == third["jobs"]["incast"]["data_rx_frames"]
    assert third["elapsed_s"] == pytest.approx(third["jobs"]["incast"]["completion_s"], rel=0.01)
    assert max(third["series"]["jobs"][0]["goodput_bps"]) < 100e9 * 1.1


def test_peaks_are_those_of_the_run(served):
    deep = served.play(jobs={"j": {**BRIEF, "size": "1MB"}})
    shallow = served.play(jobs={"j": {**BRIEF, "from": "h1"}})
    assert port_of(deep, "s0.p0")["peak_queue_bytes"] > 5e5
    assert port_of(shallow, "s0.p0")["peak_queue_bytes"] < 1e4
    assert max(shallow["series"]["lab"]["peak_queue_bytes"]) < 1e4


def test_a_run_beside_another_has_its_own_peaks_and_length(served):
    deep, shallow = {**BRIEF, "size": "1MB"}, {**BRIEF, "from": "h1", "size": "1MB"}
    served.play(jobs={"j": deep})
    alone = served.play(jobs={"j": deep})
    served.start(load={**ENDLESS, "rate": "10G"})
    beside = served.play(jobs={"j": deep})
    after = served.play(jobs={"j": shallow})
    served.ctl("stop")
    load = served.result("load")

    for key in ("peak_queue_bytes", "queue"):
        assert port_of(beside, "s0.p0")[key] == port_of(alone, "s0.p0")[key]
    assert port_of(load, "s0.p0")["peak_queue_bytes"] == port_of(alone, "s0.p0")["peak_queue_bytes"]
    assert port_of(load, "s0.p0")["queue"]["max_bytes"] > 5e5
    assert load["nodes"]["s0"]["buffer"]["peak_shared_bytes"] > 5e5
    assert port_of(after, "s0.p0")["peak_queue_bytes"] < 1e4

    assert beside["elapsed_s"] == pytest.approx(alone["elapsed_s"], rel=0.05)
    assert port_of(beside, "s0.p0")["tx_frames"] == beside["jobs"]["j"]["data_rx_frames"]
    assert port_of(beside, "s0.p8")["utilization"] == pytest.approx(0.1, rel=0.01)
    assert max(beside["series"]["lab"]["tx_bps"]) < 310e9 * 1.1
    assert any("another profile ran" in warning for warning in beside["warnings"])


def test_drops_that_another_order_planned_are_not_unplanned(served):
    stream = {**ENDLESS, "duration": "1ms"}
    served.start(load=ENDLESS)
    served.play(jobs={"j": {**stream, "from": "h1", "to": "h0"}},
                events={"cut": {"kind": "link-down", "link": "h8.p0", "at": "1us",
                                "duration": "100us"}})
    served.ctl("stop")
    load = served.result("load")
    assert load["jobs"]["load"]["lost_frames"] > 0 == load["totals"]["unplanned_drops"]

    served.ctl("link", "down", "s0.p8")
    totals = served.play(jobs={"j": stream}, expect=[])["totals"]
    assert totals["lossless_drops"] > 0 == totals["unplanned_drops"]


def test_frames_behind_another_profiles_storm_are_waited_for(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets("defaults.watchdog.enabled=false"))
    served.start(storm={"pattern": "pause-storm", "from": "h8", "duration": "1d"})
    wait_until(lambda: served.queue("s0.p8")["paused"])
    served.start(held={**ENDLESS, "duration": "100us"})
    wait_until(lambda: "pause storm" in (served.jobs()["held"]["error"] or ""))
    assert "pause storm" in served.ctl("start", "held", code=2).stderr
    assert served.play(jobs={"j": BRIEF})["jobs"]["j"]["finished"]
    served.ctl("stop", "storm")
    job = served.result("held")["jobs"]["held"]
    assert job["data_rx_frames"] == job["data_tx_frames"] > 0


def test_a_watchdog_that_one_run_set_off_drops_nothing_of_the_next(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets('defaults.watchdog={detect="1ms"; poll="1ms"; restore="200ms"}'))
    storm = served.play(jobs={"storm": {"pattern": "pause-storm", "from": "h0", "duration": "5ms"}})
    assert storm["totals"]["watchdog_storms"] == 1
    assert served.play(jobs={"j": BRIEF})["totals"]["drops"] == 0


def test_profiles_share_a_servers_scale_up_link(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets("fabric.scale_up.speed=10G", "defaults.buffer.size=12MiB"),
                    lab=ROOT / "config/rail.cfg")
    copy = {"pattern": "incast", "from": "h1", "to": "h0", "message": "64KB"}
    alone = served.play(jobs={"j": {**copy, "size": "6400KB"}})["jobs"]["j"]
    served.start(other={**copy, "size": "1TB"})
    beside = served.play(jobs={"j": {**copy, "size": "6400KB"}})["jobs"]["j"]
    assert alone["local_bytes"] == 6400000
    assert beside["completion_s"] == pytest.approx(2 * alone["completion_s"], rel=0.05)


def test_a_stream_starts_again_while_the_rest_of_its_profile_runs(served):
    counted = {"pattern": "stream", "from": "h1", "to": "h0", "rate": "1G", "frames": 100}
    served.start(steady={**ENDLESS, "from": "h5", "to": "h6"}, s=ENDLESS, counted=counted)
    served.wait_for_frames("s", 100)
    served.ctl("stop", "s")
    served.wait_for_frames("steady", 2000)
    assert served.states() == {"steady": "running", "s": "ended", "counted": "ended"}
    served.ctl("set", "jobs.counted.rate=4G")
    served.ctl("start", "s")
    served.wait_for_frames("s", 100)
    served.ctl("start")
    wait_until(lambda: served.jobs()["counted"]["data_rx_frames"] == 200)
    served.ctl("stop")

    jobs = served.result()["jobs"]
    assert jobs["s"]["sent_bps"] == pytest.approx(1e9, rel=0.01) and jobs["s"]["lost_frames"] == 0
    assert jobs["s"]["goodput_bps"] == pytest.approx(jobs["steady"]["goodput_bps"], rel=0.01)
    assert jobs["s"]["completion_s"] < jobs["steady"]["completion_s"] - 0.016
    # Equal numbers of frames at 1G and at 4G.
    for key in ("offered_bps", "sent_bps"):
        assert jobs["counted"][key] == pytest.approx(2 / (1 / 1e9 + 1 / 4e9), rel=0.001)


def test_the_live_page_plots_the_jobs_of_every_profile(served):
    served.start(steadyjob=ENDLESS)
    served.play(jobs={"briefjob": {**BRIEF, "size": "1MB"}})
    wait_until(lambda: all(word in served.get("/")
                           for word in ('"job":"steadyjob"', '"job":"briefjob"')))


def test_its_own_log_keeps_only_the_first_changes(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW)
    served.start(s={**ENDLESS, "rate": "1M"})
    for rate in range(1, 261):
        served.post("/v1/set", {"set": [f"jobs.s.rate={rate}M"]})
    served.ctl("stop")
    logs = [served.result()["log"], served.stop(0)["log"]]
    assert [log["counts"]["lab_changed"] for log in logs] == [260, 260]
    assert [len(log["entries"]) for log in logs] == [260, 256]


def test_result_writes_and_exits_as_a_run_does(served, tmp_path):
    served.ctl("load", served.write(jobs={"j": BRIEF}, expect=["jobs.j.completion_s < 1us"]))
    served.ctl("start")
    outcome = served.ctl("result", "--json", "r.json", "--junit", "r.xml", "--html", "r.html",
                         "--label", "firmware=1.2", code=1)
    result = json.loads((tmp_path / "r.json").read_text())
    assert re.search(r"^Verdict +fail", outcome.stdout, re.M)
    assert (result["verdict"], result["labels"]) == ("fail", {"firmware": "1.2"})
    assert "<failure" in (tmp_path / "r.xml").read_text()
    assert "<svg" in (tmp_path / "r.html").read_text()
    assert served.result(code=1)["jobs"] == result["jobs"]
    served.ctl("result", "--json", "profile.cfg", code=2)
    assert "verdict" not in (tmp_path / "profile.cfg").read_text()


def test_a_result_outlasts_later_loads_until_it_has_been_read(served):
    for name in ("first", "second"):
        served.start(**{name: BRIEF})
        wait_until(lambda name=name: served.states()[name] == "ended")
    assert served.result("first")["jobs"]["first"]["finished"]
    served.load(third=BRIEF)
    assert served.states() == {"second": "ended", "third": "loaded"}
    served.load(second=BRIEF)
    assert served.states() == {"second": "loaded"}


@pytest.mark.parametrize("settings, cause", [
    ({"jobs": {"j": {**BRIEF, "to": "h99"}}}, "h99"),
    ({"jobs": {"j": {**BRIEF, "sise": 1}}}, "did you mean"),
    ({"jobs": {"j": BRIEF}, "expect": ["jobs.j.godput_bps > 1"]}, "godput_bps"),
    ({"jobs": {"load": BRIEF}}, "also has a job named load"),
    ({"fabric": {"topology": "star"}}, "fabric"),
])
def test_a_bad_profile_is_refused_and_the_running_one_goes_on(served, settings, cause):
    served.start(load=ENDLESS)
    served.load(kept=BRIEF)
    assert cause in served.ctl("load", served.write("bad.cfg", **settings), code=2).stderr
    served.wait_for_frames("load")
    assert served.states() == {"load": "running", "kept": "loaded"}
    served.ctl("start")
    assert served.result()["jobs"]["kept"]["finished"]


def random_job(rng):
    senders = f"h1-h{rng.randint(2, 7)}"
    return rng.choice([
        {**BRIEF, "from": senders, "size": rng.randint(1, 30000), "qps": rng.randint(1, 8)},
        {**BRIEF, "from": senders, "size": "1TB", "message": "4KB", "gap": "1us",
         "transport": {"congestion": "dcqcn", "window": 1}},
        {**ENDLESS, "from": senders, "to": "h0", "frame": rng.randint(100, 4000)},
        {"pattern": "all-reduce", "ranks": senders, "size": "16KB"},
    ])


def test_many_profiles_come_and_go_beside_lossless_traffic_with_flat_memory(served):
    rng = random.Random(1)
    served.start(steady={**ENDLESS, "to": "h0"})
    resident = []
    for turn in range(120):
        name = f"j{turn}"
        text = libconfig({"format": 1, "jobs": {name: random_job(rng)}})
        served.order("load", {"file": "made-up.cfg", "text": text})
        served.order("start", {})
        served.order("stop", {"job": name})
        resident.append(served.process.resident_bytes())
    assert set(served.jobs()) == {"steady", *(f"j{turn}" for turn in range(111, 120))}
    served.ctl("stop")
    result = served.result("steady")
    steady = result["jobs"]["steady"]
    assert steady["data_rx_frames"] == steady["data_tx_frames"] > 0
    assert result["totals"]["drops"] == 0 and port_of(result, "s0.p0")["utilization"] <= 1
    assert served.get("/v1/qps")["qps"] == []
    # A sanitizer holds on to what is freed, and reports leaks itself.
    if not is_sanitized():
        assert resident[-1] - resident[40] < 1 << 20


def test_a_streams_rate_changes_while_it_runs(served):
    served.start(s={**ENDLESS, "rate": "100kbps"})
    served.wait_for_frames("s")
    served.ctl("set", "jobs.s.rate=2G")
    served.wait_for_frames("s", 500)
    before = served.port("h7")
    served.wait_for_frames("s", 2000)
    after = served.port("h7")
    wire_bits = 8 * sum((after[key] - before[key]) * size
                        for key, size in (("tx_bytes", 1), ("tx_frames", 24)))
    assert wire_bits / (after["time_s"] - before["time_s"]) == pytest.approx(2e9, rel=0.002)

    assert "only the rate of a stream" in served.ctl("set", "jobs.s.frame=64", code=2).stderr
    assert "100 Gb/s" in served.ctl("set", "jobs.s.rate=200G", code=2).stderr
    assert "not both" in served.ctl("set", "jobs.s.rate=1G", "classes.roce.weight=2", code=2).stderr
    served.ctl("stop")
    result = served.result()
    job = result["jobs"]["s"]
    assert job["finished"] and result["profile"]["jobs"]["s"]["rate"] == "2G"
    assert job["sent_bps"] == pytest.approx(job["offered_bps"], rel=0.002) and job["sent_bps"] < 2e9
    assert [entry["set"] for entry in result["log"]["entries"]
            if entry["kind"] == "lab_changed"] == [["jobs.s.rate=2G"]]


def test_a_bursts_gap_outlasts_a_new_frame_rate_but_not_a_stop(served):
    endless = {key: value for key, value in ENDLESS.items() if key != "rate"}
    served.start(s={**endless, "pps": 100000, "burst": 5, "gap": "1h"},
                 other={**ENDLESS, "from": "h1", "to": "h2", "rate": "1M"})
    wait_until(lambda: served.jobs()["s"]["data_rx_frames"] == 5)
    served.ctl("set", "jobs.s.pps=200000")
    served.ctl("stop", "s")
    served.ctl("start", "s")
    wait_until(lambda: served.jobs()["s"]["data_rx_frames"] >= 10)
    served.ctl("stop")
    job = served.result()["jobs"]["s"]
    assert job["tx_frames"] == 10
    assert job["sent_bps"] == pytest.approx(job["offered_bps"], rel=0.002)


def test_any_key_of_a_profile_changes_between_runs_and_the_last_result_stays(served):
    served.play(jobs={"j": BRIEF})
    served.ctl("set", "jobs.j.size=1KB")
    assert served.result()["jobs"]["j"]["delivered_bytes"] == 3 * 64000
    served.ctl("start")
    assert served.result()["jobs"]["j"]["delivered_bytes"] == 3 * 1000


def test_jobs_start_and_stop_one_by_one(served):
    served.ctl("load", served.write(
        jobs={"a": ENDLESS, "b": {**BRIEF, "size": "1TB", "transport": {"window": 1}}, "c": BRIEF},
        expect=["jobs.a.lost_frames == 0", "jobs.c.completion_s < 1ns"]))
    assert "has not been started" in served.ctl("result", code=2).stderr
    served.ctl("start", "a")
    assert "running already" in served.ctl("start", "a", code=2).stderr
    served.ctl("start", "b")
    served.wait_for_frames("b")
    served.ctl("stop", "b")
    assert served.states() == {"a": "running", "b": "ended", "c": "loaded"}
    assert "can start again only once" in served.ctl("start", "b", code=2).stderr
    served.wait_for_frames("a")
    served.ctl("stop", "a")

    result = served.result(code=1)
    assert result["reasons"] == ["job b did not finish: it was stopped"]
    assert list(result["jobs"]) == ["a", "b"] and len(result["expectations"]) == 1
    assert result["jobs"]["b"]["lost_frames"] == 0
    assert served.table("jobs")[1]["ERROR"] == "it was stopped"
    assert served.metrics()("weir_job_delivered_bytes_total", name="a") \
        == result["jobs"]["a"]["delivered_bytes"]

    served.ctl("start", "c")
    wait_until(lambda: served.states()["c"] == "ended")
    result = served.result(code=1)
    assert list(result["jobs"]) == ["c"]
    assert result["elapsed_s"] == pytest.approx(result["jobs"]["c"]["completion_s"], rel=0.5)


def test_a_storm_that_is_stopped_lets_go_and_a_replay_leaves_no_receiver_behind(
        served, sim, tmp_path):
    sim(STAR, {"jobs": {"j": BRIEF}}, options=["--capture", "h1.p0=h1.pcap"])
    served.start(storm={"pattern": "pause-storm", "from": "h4", "duration": "1d"},
                 again={"pattern": "replay", "file": "h1.pcap", "filter": "udp and greater 100",
                        "from": "h1", "to": "h0", "rate": "1G", "loops": 1000000000})
    served.wait_for_frames("again")
    wait_until(lambda: served.queue("s0.p4")["paused"])
    served.ctl("stop")
    assert all(job["finished"] for job in served.result()["jobs"].values())
    wait_until(lambda: not served.queue("s0.p4")["paused"])
    assert served.play(jobs={"j": BRIEF})["totals"]["retransmitted_frames"] == 0


def test_a_profiles_events_are_undone_when_it_ends(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    lab=ROOT / "config/failures/link-failure.cfg")
    pairs = {"pattern": "incast", "from": "h0-h3", "to": "h4-h7", "size": "256KB", "qps": 8}
    events = {"cut": {"kind": "link-down", "link": "leaf0-spine0", "at": "1ns"},
              "slow": {"kind": "link-speed", "link": "h0.p0", "speed": "10G", "at": "1ns"}}
    served.play(jobs={"j": pairs})
    before = served.play(jobs={"j": pairs})
    for _ in range(3):
        during = served.play(jobs={"j": pairs}, events=events, expect=[])
        assert during["events"]["cut"]["happened"]
        assert during["jobs"]["j"]["completion_s"] > 2 * before["jobs"]["j"]["completion_s"]
    assert figures(served.play(jobs={"j": pairs}), "j") == figures(before, "j")

    served.ctl("load", served.write(jobs={"s": {**ENDLESS, "to": "h0"}}, events=events))
    served.ctl("start")
    refused = served.ctl("load", served.write(jobs={"j": pairs}, events=events), code=2)
    assert "only one profile with events" in refused.stderr


def test_a_neighbour_that_does_not_answer_fails_the_start_and_nothing_else(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", "--slowdown", 20)
    served.ctl("link", "down", "s0.p2")
    served.load(j=BRIEF)
    assert "got no answer to ARP" in served.ctl("start", code=2).stderr
    assert served.states() == {"j": "failed"}
    assert "got no answer to ARP" in served.ctl("result", code=2).stderr
    assert served.play(jobs={"k": {**BRIEF, "from": "h1", "size": 1}})["totals"]["drops"] == 0


def test_it_serves_the_hosts_of_a_switch_in_another_process(weir, tmp_path):
    device = switch(weir, tmp_path, *SLOW, name="switch")
    served = Served(weir, tmp_path, "--link-socket", "link", *SLOW)
    for size in (1000, 50000):
        result = served.play(jobs={"j": {**BRIEF, "size": size}})
        assert result["jobs"]["j"]["delivered_bytes"] == 3 * size and "s0" not in result["nodes"]
    assert device.process.stderr.count("a generator has joined") == 1
    assert "only weir serve" in device.ctl("start", code=2).stderr
    device.stop(0)
    assert "the switch went away" in served.process.wait(2).stderr


def test_later_profiles_use_the_class_that_dcbx_chose_earlier(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets("classes.storage={priority=4; dscp=34; lossless=true}",
                          'switches.s0.dcbx={roce_class="storage"; pfc=[3, 4]}'),
                    lab=ROOT / "config/dcbx.cfg")
    wait_until(lambda: served.get("/v1/status")["events"]["dcbx_adopted"] >= 8)
    priorities = port_of(served.play(jobs={"j": BRIEF}), "h1.p0")["priorities"]
    assert priorities["4"]["tx_frames"] > 0 == priorities["3"]["tx_frames"]


def test_macsec_stays_up_between_profiles(weir, tmp_path, monkeypatch):
    if why_not():
        pytest.skip(why_not())
    monkeypatch.setenv("WEIR_STATE_DIR", str(tmp_path / "state"))
    keys = write_keys(tmp_path / "keys", "an=0 key=" + "5a" * 32 + "\n")
    served = Served(weir, tmp_path, "--with-switch", *SLOW,
                    *sets(f'defaults.macsec.key_file="{keys}"'), lab=ROOT / "config/macsec.cfg")
    for _ in range(3):
        result = served.play(jobs={"j": BRIEF})
        assert result["totals"]["drops"] == 0 < result["jobs"]["j"]["delivered_bytes"]


def test_watchers_and_exact_rules_count_for_each_run(served):
    served.ctl("set", 'watch.qps={ports=["s0.p0"]}')
    for _ in range(2):
        result = served.play(jobs={"j": BRIEF}, expect=["nodes.s0.ports.p0.qps.frames > 0"])
        assert port_of(result, "s0.p0")["qps"]["frames"] == result["jobs"]["j"]["tx_frames"]


def test_exact_rules_can_be_added_while_runs_overlap(served):
    served.start(first=ENDLESS)
    served.start(second={**ENDLESS, "from": "h1", "to": "h2"})
    served.ctl("set", 'exact.mark={port="s0.p1"; frame="1-65536"; action="mark";}')
    served.ctl("stop")
    assert list(served.result("first")["exact"]["fired_frames"]) == ["mark"]


def test_orders_that_make_no_sense_are_refused(weir, served):
    assert "no profile is loaded" in served.ctl("start", code=2).stderr
    served.ctl("stop")
    served.load(incast=BRIEF)
    assert "did you mean incast?" in served.ctl("stop", "incats", code=2).stderr
    assert "missing.cfg" in served.ctl("load", "./missing.cfg", code=2).stderr
    assert "only with load" in served.ctl("start", "--set", "a=1", code=2).stderr
    served.post("/v1/jobs/load", {"file": "x.cfg", "set": "jobs.j.size=1"}, status=400)
    served.post("/v1/jobs/start", {"job": "incast"})
    served.post("/v1/jobs/stop", {"jobs": 1}, status=400)
    served.result()
    assert served.post("/v1/jobs/result", {})["failure"] is None
    assert "needs --socket" in weir("serve", STAR, code=2).stderr


def test_a_profile_may_come_through_a_pipe(served):
    text = libconfig({"format": 1, "jobs": {"piped": BRIEF}})
    subprocess.run([BINARY, "ctl", "--socket", served.path, "load", "/dev/stdin"],
                   input=text.encode(), check=True)
    assert served.states() == {"piped": "loaded"}


def test_profiles_connect_by_rdma_cm_one_after_another_and_at_once(served):
    cm = {"connect": "cm"}
    served.ctl("load", served.write("long.cfg", transport=cm,
                                    jobs={"long": {**BRIEF, "start": "1d"}}))
    served.ctl("start")
    for _ in range(2):
        job = served.play(transport=cm, jobs={"brief": {**BRIEF, "qps": 2}})["jobs"]["brief"]
        assert job["finished"] and job["lost_frames"] == 0
        assert job["cm"]["connections"] == job["cm"]["drep_rx_frames"] == 6
    served.ctl("stop", "long")
    job = served.result("long", code=1)["jobs"]["long"]
    assert job["cm"]["connections"] == job["cm"]["drep_rx_frames"] == 3


@pytest.mark.parametrize("fabric, link", [
    ('{topology="star"; hosts=2; host_links=2}', "h0.p1"),
    ('{topology="dual-plane"; leaves=1; spines=1; hosts_per_leaf=2}', "h0b")])
def test_queue_pairs_that_moved_to_another_port_leave_nothing_behind(weir, tmp_path, fabric, link):
    served = Served(weir, tmp_path, "--with-switch", *sets(f"fabric={fabric}"), *SLOW)
    write = {"pattern": "incast", "from": "h0", "to": "h1", "size": "400KB", "qps": 8}
    for _ in range(2):
        result = served.play(jobs={"j": write}, transport={"timeout": "400us"},
                             events={"cut": {"kind": "link-down", "link": link, "at": "5us"}})
        assert result["jobs"]["j"]["delivered_bytes"] == 400000
        assert result["events"]["cut"]["lost_frames"] > 0
    assert served.get("/v1/qps")["qps"] == []


def test_a_job_waits_until_the_one_that_it_is_after_has_been_stopped(weir, tmp_path):
    served = Served(weir, tmp_path, "--with-switch", *SLOW)
    served.start(load=ENDLESS, brief=BRIEF | {"after": "load"})
    served.wait_for_frames("load")
    assert served.states() == {"load": "running", "brief": "waiting"}
    served.ctl("stop", "load")
    jobs = served.result()["jobs"]
    assert jobs["brief"]["finished"] and jobs["brief"]["start_s"] > 0
