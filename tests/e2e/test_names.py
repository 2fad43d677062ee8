# SPDX-License-Identifier: BSD-3-Clause
"""Labs and profiles by name, from a folder that is not the checkout."""

import re
import shutil

import pytest
from conftest import BINARY, ROOT

OWN_LAB = 'format = 1; fabric = { topology = "star"; hosts = 3; }; defaults = { speed = "1G"; };'


def hosts_of(weir, lab):
    return weir("check", lab, "--json", "-", code=0).json["size"]["hosts"]


@pytest.mark.parametrize("kind, folder", [("labs", "config"), ("profiles", "traffic-profiles")])
def test_list_shows_every_shipped_file(weir, kind, folder):
    heading, *names = weir("list", kind, code=0).stdout.splitlines()
    assert heading == f"{kind.title()} in {ROOT / folder}:"
    assert {ROOT / folder / f"{name.strip()}.cfg" for name in names} == set(
        (ROOT / folder).rglob("*.cfg"))
    assert heading in weir("list", code=0).stdout


@pytest.mark.parametrize("name", ["star", "star.cfg", "config/star.cfg"])
def test_a_name_stands_for_the_shipped_lab(weir, name):
    outcome = weir("check", name, code=0)
    assert outcome.stdout == weir("check", ROOT / "config/star.cfg", code=0).stdout
    assert (f"using {ROOT}/config/star.cfg\n" in outcome.stderr) == name.endswith(".cfg")


def test_a_lab_and_a_profile_may_share_a_name(weir):
    assert weir("check", *["failures/victim-flow"] * 2, "--json", "-", code=0).json["jobs"]


def test_a_file_here_wins_and_a_folder_does_not(weir, tmp_path):
    (tmp_path / "star").mkdir()
    assert hosts_of(weir, "star") == 9
    (tmp_path / "star.cfg").write_text(OWN_LAB)
    assert hosts_of(weir, "star") == hosts_of(weir, "star.cfg") == 3
    assert "it is the input file" in weir("check", "star", "--json", "star.cfg", code=2).stderr


def test_a_broken_link_is_not_passed_over(weir, tmp_path):
    (tmp_path / "star.cfg").symlink_to("gone")
    assert "star.cfg: No such file" in weir("check", "star", code=2).stderr


@pytest.mark.parametrize("args, message", [
    (["sim", "leaf-spnie", "incast"], 'no such file or lab; did you mean "leaf-spine"?'),
    (["sim", "star", "incats.cfg"], 'no such file or profile; did you mean "incast"?'),
    (["qualify", "nothing-like-it"], "no such file or lab; see weir list"),
    (["sim", "incast", "star"], "incast is the name of a profile, and a lab belongs here"),
    (["check", "./star.cfg"], "./star.cfg: No such file"),
    (["check", ""], "no such file or lab"),
    (["check", "x" * 5000], "xxx"),
    (["list", "tests"], 'list takes labs or profiles, not "tests"'),
], ids=lambda value: str(value)[:40])
def test_an_unknown_name_is_exit_2(weir, args, message):
    assert re.fullmatch(rf"weir: .*{re.escape(message)}.*\n", weir(*args, code=2).stderr)


def test_a_program_without_its_files_says_where_it_looked(weir, tmp_path):
    alone = shutil.copy(BINARY, tmp_path)
    for args in (["check", "star"], ["list"]):
        assert f"own labs are not in {tmp_path}/" in weir(*args, code=2, executable=alone).stderr
