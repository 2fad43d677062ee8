# SPDX-License-Identifier: BSD-3-Clause
"""The command line: arguments, files, outputs, signals and exit statuses."""

import json
import os
import re
import signal

import pytest

from conftest import ROOT

LAB = """
format = 1;
classes = { roce = { priority = 3; dscp = [26]; lossless = true; headroom = "auto"; }; };
defaults = { speed = "100G"; mtu = 4200; buffer = { size = "4MiB"; alpha = 0.125; }; };
fabric = { topology = "star"; hosts = 3; };
"""
PROFILE = """
format = 1;
transport = { pmtu = 4096; congestion = "none"; };
jobs = { in = { pattern = "incast"; from = "h1-h2"; to = "h0"; size = "1MB"; class = "roce"; }; };
expect = %s;
"""
SIM = ("sim", "lab.cfg", "profile.cfg")
ENDLESS = ("--set", "jobs.in.iterations=1000000")


def write_profile(folder, *expectations):
    (folder / "profile.cfg").write_text(PROFILE % json.dumps(expectations))


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "lab.cfg").write_text(LAB)
    write_profile(tmp_path, "totals.drops == 0")


def test_version_and_help(weir):
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", weir("--version", code=0).stdout)
    commands = re.findall(r"^  (\w+) ", weir("--help", code=0).stdout, re.MULTILINE)
    assert {"run", "switch", "gen", "sim", "check"} <= set(commands)
    assert "Usage" in weir(code=2).stderr
    for command in commands:
        assert weir(command, "--help", code=0).stdout.startswith(f"Usage: weir {command} ")


@pytest.mark.parametrize("args, message", [
    (["swtich"], 'did you mean "switch"?'),
    (["\033[2J"], r'unknown command "\x1b[2J"'),
    (["--quiet", *SIM], "a command must come before --quiet"),
    (["sim", "lab.cfg"], "sim needs LAB PROFILE"),
    ([*SIM, "more"], '"more" follows'),
    ([*SIM, "--jsno", "x"], "did you mean --json?"),
    ([*SIM, "-x"], "unknown option -x"),
    ([*SIM, "--json"], "--json needs FILE"),
    ([*SIM, "--json", "--quiet"], "--json needs FILE"),
    ([*SIM, "--json", "a", "--json", "b"], "only once"),
    ([*SIM, "--quiet=yes"], "--quiet takes no value"),
    ([*SIM, "--lcores", "1"], "sim does not take --lcores"),
    ([*SIM, "--seed", "-1"], "--seed"),
    ([*SIM, "--seed", 2**63], "from 0 to 9223372036854775807"),
    ([*SIM, "--duration", "5"], "--duration"),
    ([*SIM, "--duration", "0"], "more than zero"),
    (["switch", "lab.cfg", "--slowdown", "0.5"], "from 1 to"),
    (["switch", "lab.cfg", "--slowdown", "nan"], "from 1 to"),
    ([*SIM, "--capture", "s0.p0"], "is not NODE.PORT=FILE"),
    ([*SIM, "--capture", "s0.p9=x.pcap"], "p9"),
    ([*SIM, "--capture", "s0.p0=-"], "not standard output"),
    ([*SIM, "--capture", "s0.p0=lab.cfg"], "it is the input file"),
    ([*SIM, "--capture", "s0.p0=x", "--capture", "s0.p1=./x"], "two outputs"),
    ([*SIM, "--capture", "s0.p0=x", "--json", "x"], "two outputs"),
    ([*SIM, *ENDLESS, "--json", "missing/x.json"], "missing/x.json: No such file"),
    ([*SIM, *ENDLESS, "--json", "."], "Is a directory"),
    ([*SIM, "--json", "./profile.cfg"], "it is the input file"),
    ([*SIM, "--set", "defaults.sped=1G"], "speed"),
    (["sim", "missing.cfg", "profile.cfg"], "missing.cfg"),
    (["sim", "profile.cfg", "lab.cfg"], "profile.cfg"),
    (["check", "."], "directory"),
])
def test_bad_arguments_are_exit_2_with_the_cause(weir, tmp_path, args, message):
    outcome = weir(*args, code=2)
    assert outcome.stdout == ""
    assert re.fullmatch(r"weir: .*\n", outcome.stderr)
    assert message in outcome.stderr
    assert sorted(os.listdir(tmp_path)) == ["lab.cfg", "profile.cfg"]


@pytest.mark.parametrize("text, message", [
    (b"", "lab.cfg"),
    (b"\x00\xff\x7fELF", "lab.cfg"),
    (b"format = 1;\nfabric = = 3;\n", "lab.cfg:2"),
    (LAB.replace("hosts", "hots").encode(), "lab.cfg:5"),
])
def test_bad_files_are_exit_2_with_the_place(weir, tmp_path, text, message):
    (tmp_path / "lab.cfg").write_bytes(text)
    assert message in weir(*SIM, code=2).stderr


def test_a_pass_prints_the_summary_and_writes_the_result(weir):
    outcome = weir("sim", "--json", "out.json", "lab.cfg", "--seed", 2**63 - 1, "profile.cfg",
                   code=0)
    assert re.search(r"^in +incast +2 MB ", outcome.stdout, re.MULTILINE)
    assert "virtual time" in outcome.stdout
    assert outcome.stdout.endswith("Verdict  pass\n")
    assert (outcome.json["verdict"], outcome.json["reasons"]) == ("pass", [])
    assert outcome.json["seed"] == 2**63 - 1


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_json_has_standard_output_to_itself(weir, path):
    result = json.loads(weir(*SIM, "--json", path, code=0).stdout)
    assert (result["seed"], result["clock"]) == (1, "virtual")


def test_the_last_override_wins(weir):
    result = weir(*SIM, "--set", "jobs.in.size=5KB", "--set=jobs.in.size=7KB", "--json", "-",
                  code=0).json
    assert result["jobs"]["in"]["delivered_bytes"] == 2 * 7000


def test_an_unmet_expectation_is_exit_1(weir, tmp_path):
    write_profile(tmp_path, "totals.drops == 0", "jobs.in.goodput_bps > 100G")
    outcome = weir(*SIM, "--quiet", "--json", "out.json", code=1)
    assert outcome.stdout == ""
    assert "expected jobs.in.goodput_bps > 100G" in outcome.stderr
    assert [entry["verdict"] for entry in outcome.json["expectations"]] == ["pass", "fail"]


@pytest.mark.parametrize("args, blamed", [
    ((*SIM, "--set", 'expect="totals.dropz == 0"'), "--set: expect"),
    ((*SIM, "--set", 'expect="dut.fec.errors == 0"'), "--set: expect"),
    ((*SIM, "--sweep", "defaults.mtu=4200,1"), "--sweep defaults.mtu=1: found"),
    ((*SIM, "--sweep", "defaults.speed=1G,2G", "--set", "defaults.mtu=1"), "--set defaults.mtu=1"),
    (("qualify", SIM[1], "--sim", "--fault", "defaults.mtu=1"), "--fault defaults.mtu=1: found"),
])
def test_an_error_blames_the_option_that_caused_it(weir, args, blamed):
    assert weir(*args, code=2).stderr.startswith(f"weir: {blamed}")


def test_a_job_that_the_duration_cuts_short_fails(weir, tmp_path):
    write_profile(tmp_path, "jobs.in.completion_s < 1s")
    result = weir(*SIM, "--duration", "50us", "--json", "-", code=1).json
    # Frames on their way still arrive: at most what two 100G senders put out in that time.
    assert 0 < result["jobs"]["in"]["delivered_bytes"] <= 2 * 100e9 / 8 * 50e-6
    assert result["reasons"][0].startswith("job in did not finish")


@pytest.mark.parametrize("command", ["sim", "check"])
def test_an_unknown_path_is_refused_before_the_traffic(weir, tmp_path, command):
    write_profile(tmp_path, "totals.dorps == 0")
    outcome = weir(command, "lab.cfg", "profile.cfg", *ENDLESS, code=2)
    assert "the nearest key is totals.drops" in outcome.stderr


@pytest.mark.parametrize("args", [SIM, (*SIM, "--json", "-")])
def test_a_full_disk_or_a_closed_pipe_is_exit_2(weir, args):
    with open("/dev/full", "wb") as full:
        assert "No space left" in weir(*args, stdout=full, code=2).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert "Broken pipe" in weir(*args, stdout=pipe, code=2).stderr


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_invalid_and_still_reported(weir, tmp_path, signum):
    write_profile(tmp_path, "totals.drops == 0", "jobs.in.completion_s < 1s")
    process = weir.start(*SIM, *ENDLESS, "--json", "out.json")
    process.wait_for(r"% done")
    outcome = process.stop(code=3, signum=signum)
    assert "Verdict  invalid" in outcome.stdout
    assert "\033" not in outcome.stderr
    assert outcome.json["jobs"]["in"]["delivered_bytes"] > 0
    assert [entry["kind"] for entry in outcome.json["tester"]["shortfalls"]] == ["interrupted"]


def test_check_divides_the_buffer_as_a_run_does(weir):
    described = weir("check", "lab.cfg", "profile.cfg", "--json", "-", code=0).json
    ran = weir(*SIM, "--json", "-", code=0).json["nodes"]["s0"]["buffer"]
    buffer = described["switches"]["s0"]["buffer"]
    parts = ("shared_bytes", "headroom_bytes", "reserved_bytes")
    assert sum(buffer[part] for part in parts) == 4 * 2**20
    assert all(buffer[part] == ran[part] for part in parts)
    assert 3 * described["ports"]["s0.p1"]["headroom_bytes"] == buffer["headroom_bytes"]
    assert described["ports"]["s0.p1"]["peer"] == "h1.p0"
    assert described["jobs"]["in"]["senders"] == 2


def test_check_opens_no_device(weir, tmp_path):
    (tmp_path / "wire.cfg").write_text("""
        format = 1;
        defaults = { speed = "1G"; };
        switches = { s0 = { mode = "wire"; ports = {
            a = { device = "net_pcap0,tx_pcap=a.pcap"; };
            b = { device = "net_pcap1,rx_pcap=missing.pcap"; }; }; }; };
    """)
    assert "rx_pcap=missing.pcap" in weir("check", "wire.cfg", code=0).stdout
    assert not (tmp_path / "a.pcap").exists()


def test_every_shipped_file_passes_check(weir):
    labs = sorted(ROOT.glob("config/*.cfg"))
    profiles = sorted(ROOT.glob("traffic-profiles/*.cfg"))
    assert labs and profiles
    for lab in labs:
        weir("check", lab, code=0)
    for profile in profiles:
        weir("check", ROOT / "config/star.cfg", profile, code=0)


@pytest.mark.parametrize("refused", [
    [*SIM, "--set", "defaults.sped=1G"], [*SIM, "--colour"], ["sim", "missing", "profile.cfg"],
    [*SIM, "--before", "false"],
], ids=["key", "option", "file", "hook"])
def test_a_refused_run_sets_an_earlier_verdict_aside(weir, tmp_path, refused):
    outputs = ["--json", "r.json", "--junit", "r.xml", "--html", "link"]
    (tmp_path / "link").symlink_to("r.html")
    for number in 1, 2:
        weir(*SIM, *outputs, code=0)
        earlier = {name: (tmp_path / name).read_text() for name in ("r.json", "r.xml", "r.html")}
        assert f"now in r.json.~{number}~" in weir(*refused, *outputs, code=2).stderr
        for name, text in earlier.items():
            assert not (tmp_path / name).exists()
            assert (tmp_path / f"{name}.~{number}~").read_text() == text


def test_a_refused_run_moves_no_input_and_no_other_file(weir, tmp_path):
    weir(*SIM, "--json", "base.json", code=0)
    weir("compare", "base.json", "missing.json", "--json", "base.json", code=2)
    weir("sim", "lab.cfg", "--json", "profile.cfg", code=2)
    weir(*SIM, "--json", "base.json", "--set", 'expect=["totals.drops > 0"]', code=1)
    assert sorted(os.listdir(tmp_path)) == ["base.json", "lab.cfg", "profile.cfg"]
