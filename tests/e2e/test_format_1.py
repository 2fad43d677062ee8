# SPDX-License-Identifier: BSD-3-Clause
"""What was saved in format 1 still opens and gives the same verdicts, and no name has gone."""

import json
import re
import shutil

import pytest
from conftest import ROOT, dumped_tables
from control_support import ENDLESS, SMALL, Running
from live_support import sets
from shipped import INCAST, STAR

FROZEN = ROOT / "tests/format-1"
ADDITIONS = ROOT / "tests/format-1-additions"
# Which of these have figures depends on the way that the traffic took.
NAMED_BY_THE_LAB = ("nodes", "ports", "priorities")
# By result: the tests that passed without a figure to judge, which was wrong. They are skipped.
WRONGLY_PASSED = {
    "qualify": ["qos-mtu",  # tagged hosts cannot exceed the MTU
                "rfc2544-latency"],  # the lab gives its external switch no latency
    "nic-tests": ["nic-cnp"],  # the marks are too sparse to show the lab's interval
}


def runs(folder):
    return [line.split() for line in (folder / "runs.txt").read_text().splitlines()]


def each_command(folder, heavy=()):
    return [pytest.param(folder, command, id=f"{folder.name}-{command}",
                         marks=[pytest.mark.rig] if command in heavy else [])
            for command in sorted({run[2] for run in runs(folder)})]


def frozen_names(kind):
    files = list(ROOT.glob(f"tests/format-1*/names/{kind}.txt"))
    assert files, kind
    return {name for file in files for name in file.read_text().splitlines()}


def keys(value, path=""):
    """Each path, and each path again with its type unless it is null."""
    yield path
    if value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict):
        named = path.rpartition(".")[2] in NAMED_BY_THE_LAB
        for key, child in value.items():
            yield from keys(child, f"{path}.{'*' if named else key}")
    elif isinstance(value, list):
        for child in value:
            yield from keys(child, f"{path}[]")


def verdicts(result):
    return result.get("verdict"), {name: test["verdict"]
                                   for name, test in result.get("tests", {}).items()}


@pytest.mark.parametrize("folder, command",
                         [*each_command(FROZEN), *each_command(ADDITIONS, heavy=["qualify"])])
def test_old_files_give_the_same_verdicts_and_keys(weir, tmp_path, folder, command):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    old_keys, new_keys = set(), set()
    for name, code, *args in (run for run in runs(folder) if run[2] == command):
        baseline = f"results/{name}.json"
        old = json.loads((folder / baseline).read_text())
        if command == "analyze" and "--speed" not in args:
            # The frozen result guessed this speed. It must now be given.
            args += ["--speed", "100G"]
        for test in WRONGLY_PASSED.get(name, []):
            # What its notes said is now the reason.
            old["tests"][test] |= {"verdict": "skip", "notes": []}
        new = weir(*args, "--json", "new.json", code=int(code)).json
        assert verdicts(new)[0] == verdicts(old)[0], name
        assert verdicts(new)[1].items() >= verdicts(old)[1].items(), name
        old_keys.update(keys(old))
        new_keys.update(keys(new))
        if command in ("sim", "qualify") and "--sweep" not in args:
            # The figures may move, but they can still be held against the old ones.
            compared = weir("compare", baseline, "new.json", "--json", "-").json
            assert compared["comparison"]["metrics"], name
    assert old_keys - new_keys == set()


def names_of_the_command_line(weir):
    commands = re.findall(r"^  (\w+)  ", weir("--help", code=0).stdout, re.MULTILINE)
    helps = {command: weir(command, "--help", code=0).stdout for command in commands}
    actions, _, views = helps["ctl"].partition("\nActions")[2].partition("\nViews:")
    return {
        "commands": {*commands, *(f"{command} {option}" for command, text in helps.items()
                                  for option in re.findall(r"^  (--[\w-]+)", text, re.MULTILINE))},
        "actions": set(re.findall(r"^  ([a-z]+(?: [a-z]+)*) ", actions, re.MULTILINE)),
        "views": set(re.findall(r"^  (\S.*?)  ", views, re.MULTILINE)),
        "tests": set(re.findall(r"^ *([a-z\d]+-[a-z\d-]+)  ", weir("qualify", "--list").stdout,
                                re.MULTILINE)),
    }


def names_of_the_control_socket(weir, folder):
    running = Running(weir, folder, "run", STAR, INCAST, *SMALL, *ENDLESS, "--slowdown", 1000,
                      *sets("watch.depths.enabled=true"))
    names = {
        "metrics": set(re.findall(r"^# TYPE (.+)", running.get("/metrics"), re.MULTILINE)),
        "routes": {f"{route['method']} {route['path']}" for route in running.get("/v1")["routes"]},
    }
    running.stop()
    return names


def keys_of_labs_and_profiles():
    """Each key with its group, and each word that a key accepts with that key."""
    for key in dumped_tables()["keys"]:
        group, _, name = key["path"].rpartition(".")
        variant = f"[{key['variant']}]" if key["variant"] else ""
        yield f"{group or '.'}{variant}", name
        yield from ((f"{key['path']}{variant}=", word) for word in key["words"])


def test_no_key_of_a_lab_or_a_profile_has_gone():
    lines = (line.split() for line in frozen_names("keys"))
    frozen = {(place, name) for place, *names in lines for name in names}
    assert len(frozen) > 1000 and frozen - set(keys_of_labs_and_profiles()) == set()


def test_no_command_option_view_or_test_has_gone(weir):
    for kind, names in names_of_the_command_line(weir).items():
        assert frozen_names(kind) - names == set()


def test_no_metric_or_route_has_gone(weir, tmp_path):
    for kind, names in names_of_the_control_socket(weir, tmp_path).items():
        assert frozen_names(kind) - names == set()


def test_correction_rings_and_trees_use_both_nics_of_a_server(weir, tmp_path):
    """results/collectives.json is wrong: its ceilings are those of one of a server's two NICs."""
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    old = json.loads((FROZEN / "results/collectives.json").read_text())["jobs"]
    new = weir("sim", "rail.lab.cfg", "collectives.profile.cfg", "--json", "-", code=0).json["jobs"]
    nic_bps = 100e9
    for job in ("gather", "scatter", "weights"):
        assert old[job]["ceiling_bps"] < nic_bps, job
        assert 1.5 * nic_bps < new[job]["ceiling_bps"] < 2 * nic_bps, job
    # Its tree also ignored the servers. Between two, each buffer crosses the wire once each way.
    iteration_bytes = 2 * 64_000
    assert new["train"]["offered_bytes"] == 2 * iteration_bytes < old["train"]["offered_bytes"]


def test_correction_no_job_beats_its_ideal_time(weir, tmp_path):
    """results/imported.json is wrong: its ideal is that of a NIC, which the job does not use."""
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    old = json.loads((FROZEN / "results/imported.json").read_text())["jobs"]
    new = weir("sim", "rail.lab.cfg", "imported.profile.cfg", "--json", "-", code=0).json["jobs"]
    assert old["allreduce"]["completion_ratio"] < 1 < new["allreduce"]["completion_ratio"]
