# SPDX-License-Identifier: BSD-3-Clause
"""--before, --at, --collect and --after."""

import pathlib
import signal

import pytest
from live_support import sets, shortfalls, wait_until
from nightly_support import ENDLESS, FILES, RUN, SIM, junit_cases

FEC = """fec=echo '{"uncorrected": 2, "big": 18446744073709551615}'"""
# The child ignores SIGTERM, and ends by itself if the test fails.
STUBBORN = "(trap '' TERM; exec sleep 100) & echo $! > new; mv new pid; wait"


def is_gone(folder):
    try:
        stat = pathlib.Path(f"/proc/{int((folder / 'pid').read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return ") Z " in stat


def test_hooks_run_in_order_and_keep_off_standard_output(weir):
    outcome = weir(*SIM, "--after", "echo d", "--collect", "x=echo c >&2; echo 1",
                   "--before", "echo a", "--before", "echo b", "--json", "-", code=0)
    assert outcome.stderr.split() == list("abcd")
    assert outcome.json["dut"] == {"x": 1}
    assert [hook["verdict"] for hook in outcome.json["hooks"]] == ["pass"] * 4


def test_expect_reads_what_was_collected(weir):
    expect = sets('expect=["dut.fec.uncorrected == 0", "dut.fec.big > 1e19"]')
    result = weir(*SIM, *expect, "--collect", FEC, "--json", "-", code=1).json
    assert [entry["verdict"] for entry in result["expectations"]] == ["fail", "pass"]
    assert "needs --collect fec=" in weir(*SIM, *expect, *ENDLESS, code=2).stderr
    weir("check", *FILES, *expect, code=0)


def test_a_failed_before_stops_the_run_but_not_after(weir, tmp_path):
    outcome = weir(*SIM, *ENDLESS, "--before", "exit 7", "--before", "touch second",
                   "--collect", "x=touch collected", "--after", "touch after", code=2)
    assert "--before: the command exited with status 7" in outcome.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["after"]


@pytest.mark.parametrize("hook, message", [
    (["--after", "exit 1"], "exited with status 1"),
    (["--after", "kill -9 $$"], "signal 9"),
    (["--collect", "x=true"], "did not print JSON"),
    (["--collect", r"x=printf '{\377'"], "did not print JSON"),
    (["--collect", "x=echo 1; false"], "exited with status 1"),
    (["--collect", "x=head -c 17000000 /dev/zero"], "more than 16 MiB"),
])
def test_a_failed_hook_loses_no_result(weir, tmp_path, hook, message):
    outcome = weir(*SIM, *hook, "--after", "touch after", "--json", "-", "--junit", "r.xml", code=2)
    assert outcome.json["jobs"]["incast"]["finished"]
    assert outcome.json["verdict"] == "invalid"
    assert message in outcome.json["reasons"][0] and message in outcome.stderr
    cases = junit_cases((tmp_path / "r.xml").read_text())
    assert [cases[key] for key in cases if key[0] == "hook"] == ["error", "pass"]
    assert (tmp_path / "after").exists()


def test_a_timeout_ends_the_whole_group(weir, tmp_path):
    outcome = weir(*SIM, "--hook-timeout", "2s", "--after", STUBBORN, code=2)
    assert "did not end in 2 s" in outcome.stderr
    wait_until(lambda: is_gone(tmp_path), 20)


def test_ctrl_c_ends_before_and_runs_after(weir, tmp_path):
    process = weir.start(*SIM, "--before", STUBBORN, "--after", "touch after")
    wait_until((tmp_path / "pid").exists)
    process.stop(code=3)
    wait_until(lambda: is_gone(tmp_path), 20)
    assert (tmp_path / "after").exists()


def test_at_runs_during_traffic_and_the_rest_after_ctrl_c(weir, tmp_path):
    process = weir.start(*RUN, *ENDLESS, "--slowdown", 10, "--at", "30ms=echo flap",
                         "--at", "1h=touch late", "--collect", FEC, "--after", "touch after",
                         "--json", "-")
    process.wait_for("^flap")
    result = process.stop(code=3).json
    assert 0.03 <= result["hooks"][0]["started_s"]
    assert result["dut"]["fec"]["uncorrected"] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["after"]


@pytest.mark.parametrize("inherited, ends", [(signal.SIG_DFL, True), (signal.SIG_IGN, False)])
def test_a_lost_terminal_ends_the_run_in_order_unless_under_nohup(weir, tmp_path, inherited, ends):
    process = weir.start(*RUN, *ENDLESS, "--slowdown", 10, "--at", "1ms=kill -HUP $PPID",
                         "--duration", "1h" if ends else "100ms", "--after", "touch after",
                         "--json", "-", preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited))
    assert ("interrupted" in shortfalls(process.wait().json)) == ends
    assert (tmp_path / "after").exists()


def test_an_at_that_never_ran_is_an_error(weir):
    result = weir(*RUN, "--at", "1h=true", "--json", "-", code=2).json
    assert result["verdict"] == "invalid"
    assert "never ran" in result["hooks"][0]["reason"]


def test_a_hook_inherits_no_descriptor_and_no_ignored_signal(weir):
    probe = "ls /proc/$$/fd; grep SigIgn /proc/$$/status"
    words = weir(*RUN, "--quiet", "--after", probe).stderr.split()
    assert words[:4] == ["0", "1", "2", "SigIgn:"]
    # glibc keeps the signals from 32 on to itself.
    assert int(words[4], 16) % 2**31 == 0


@pytest.mark.parametrize("args, message", [
    ([*SIM, "--at", "1ms=true"], "--at needs a live run"),
    ([*RUN, "--at", "soon=true"], "--at"),
    ([*RUN, "--at", "1s"], "is not TIME=COMMAND"),
    ([*SIM, "--collect", "a.b=true"], "only letters"),
    ([*SIM, "--collect", "a=true", "--collect", "a=true"], "only once"),
    ([*SIM, "--hook-timeout", "0"], "more than zero"),
    ([*SIM, "--set", "before=true"], "before"),
    ([*SIM, "--json", "none/x"], "cannot write"),
])
def test_bad_input_runs_no_hook(weir, tmp_path, args, message):
    assert message in weir(*args, "--before", "touch a", "--after", "touch b", code=2).stderr
    assert not list(tmp_path.iterdir())
