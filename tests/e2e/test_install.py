# SPDX-License-Identifier: BSD-3-Clause
"""meson install and scripts/package.sh, from the build folder of the binary under test.

Both go into a temporary folder, where an ordinary user runs them. The system is left as it was.
"""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest
from conftest import BINARY, PATIENCE_S, ROOT
from test_live import NOBODY
from test_mpi import MODULE, OPEN_MPI

pytestmark = pytest.mark.rig

BUILD = BINARY.parents[1]
ORDINARY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


def run(*command, code=0, **keywords):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}: scripts/install-deps.sh test")
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **keywords)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def public():
    """A folder that anyone may enter, which pytest's own are not."""
    if not (BUILD / "build.ninja").exists():
        pytest.skip("WEIR_BINARY is not in a build folder")
    with tempfile.TemporaryDirectory(prefix="weir install ") as name:
        os.chmod(name, 0o755)
        yield pathlib.Path(name)


@pytest.fixture(scope="module")
def installed(public):
    """The prefix."""
    run("ninja", "-C", BUILD, "packaging/weir.1")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", public / "installed",
        umask=0o022)
    return next((public / "installed").rglob("bin/weir")).parents[1]


@pytest.fixture(scope="module")
def package(public):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs Debian")
    environment = os.environ | {"WEIR_BINARY": str(BINARY)}
    return run(ROOT / "scripts/package.sh", public, env=environment, umask=0o077).stdout.strip()


@pytest.fixture(scope="module")
def unpacked(public, package):
    run("dpkg-deb", "--extract", package, public / "unpacked")
    return public / "unpacked/usr"


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def user(public):
    """Keywords that run a program without privileges, in an empty folder."""
    home = tempfile.mkdtemp(dir=public)
    if ORDINARY:
        os.chown(home, NOBODY, NOBODY)
    return ORDINARY | {"cwd": pathlib.Path(home), "env": {"PATH": "/usr/bin:/bin", "HOME": home}}


def test_an_ordinary_user_runs_the_demos_job(weir, prefix, user):
    keywords = user | {"executable": prefix / "bin/weir"}
    both = ["--slowdown", 100, "--link-socket", "link"]
    switch = weir.start("switch", "demo", *both, **keywords)
    switch.wait_for("^forwarding")
    assert os.stat(user["cwd"] / "link").st_uid != 0
    result = weir("gen", "demo", "demo", *both, "--json", "-", code=0, **keywords).json
    switch.stop(0)
    assert result["jobs"]["incast"]["delivered_bytes"] == 8 * 4_000_000
    assert result["totals"]["pfc_rx_frames"] > 0 and result["totals"]["drops"] == 0


def test_every_lab_and_profile_is_there_with_its_data(weir, prefix, user):
    listed = run(prefix / "bin/weir", "list", **user).stdout
    assert listed == weir("list").stdout.replace(str(ROOT), str(prefix / "share/weir"))
    for profile in ("background", "matrix"):
        run(prefix / "bin/weir", "check", "star", profile, **user)


def test_the_manual_and_contrib_are_whole(prefix):
    for folder, copy in (("docs", "share/doc/weir/docs"), ("contrib", "share/weir/contrib")):
        run("diff", "-r", ROOT / folder, prefix / copy)
    assert (prefix / "share/doc/weir/README.md").is_file()


def test_the_scripts_find_what_they_need(prefix, user):
    output = run(prefix / "bin/weir-nightly", "--sim", "--record", "--tests", "none", "star",
                 "baselines", "--", "--set", "fabric.hosts=3", **user).stdout
    assert re.search(r"^rpc-storm +pass$", output, re.MULTILINE)
    assert "--huge-pages" in run(prefix / "bin/weir-setup-nic", "--help", **user).stdout


def test_mpi_is_loaded_from_the_prefix(unpacked, user):
    if not MODULE.exists():
        pytest.skip("weir was built without MPI")
    user["env"] |= OPEN_MPI
    # Operands are read only once the processes have joined.
    done = run("mpirun.openmpi", "--oversubscribe", "-np", "2", unpacked / "bin/weir", "gen",
               "demo", "dmeo", code=2, **user)
    assert 'did you mean "demo"?' in done.stderr


def test_the_package_depends_on_the_drivers_and_not_on_mpi(package):
    def field(name):
        return set(re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "-f", package, name).stdout))

    for driver in ("mempool_ring", "net_af_packet", "net_memif", "net_null", "net_pcap",
                   "net_ring"):
        owner = run("dpkg-query", "--search", f"*/pmds-*/librte_{driver}.so.*").stdout.split(":")[0]
        assert owner in field("Depends")
    assert not any("mpi" in name for name in field("Depends") | field("Recommends"))
    assert any(re.match("lib.*mpi", name) for name in field("Suggests")) == MODULE.exists()
    run("dpkg-checkbuilddeps", "-d", run("dpkg-deb", "-f", package, "Depends").stdout.strip(),
        ROOT / "packaging/deb/control")


def test_only_dpdks_stable_interface_is_used():
    versions = set(re.findall(r"\((\S+)\) +rte_", run("objdump", "-T", BINARY).stdout))
    assert versions and all(version.startswith("DPDK_") for version in versions)


def test_systemd_accepts_the_units(unpacked, tmp_path):
    """The programs are named without a path, so systemd looks for them in a root of our own."""
    shutil.copytree(unpacked / "bin", tmp_path / "usr/bin")
    units = sorted((unpacked / "lib/systemd/system").iterdir())
    assert "weir-switch.service" in [unit.name for unit in units]
    shutil.copytree(units[0].parent, tmp_path / "usr/lib/systemd/system")
    done = run("systemd-analyze", "verify", f"--root={tmp_path}", "--man=no",
               "--recursive-errors=no", *(unit.name for unit in units))
    assert done.stderr == ""


def options_of(weir):
    commands = re.findall(r"^  (\w+) ", weir("--help").stdout, re.MULTILINE)
    return {command: re.findall(r"^  (--\S+)", weir(command, "--help").stdout, re.MULTILINE)
            for command in commands}


def test_the_man_page_has_each_command_with_its_options(weir, installed):
    page = installed / "share/man/man1/weir.1"
    run("mandoc", "-T", "lint", "-W", "warning", page)
    text = re.sub(".\b", "", run("mandoc", "-T", "ascii", page).stdout)
    parts = re.split(r"^(?:   )?(\S.*)\n", text, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    for command, options in options_of(weir).items():
        assert re.findall(r"^ {7}(--[a-z-]+)", sections[f"weir {command}"], re.MULTILINE) == options
    assert "--tests A,B" in sections["weir-nightly"] and "--undo" in sections["weir-setup-nic"]
    assert str(ROOT) not in text


@pytest.fixture
def complete(installed, tmp_path):
    """What Tab offers at the end of a line."""
    if not os.path.exists(BASH_COMPLETION):
        pytest.skip("needs bash-completion: scripts/install-deps.sh test")
    script = f"""
        source {BASH_COMPLETION}; __load_completion weir; compopt() {{ :; }}
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=("${{@:2}}") COMP_CWORD=$(($# - 2))
        _weir weir; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    environment = {"PATH": f"{installed}/bin:/usr/bin:/bin", "XDG_DATA_DIRS": f"{installed}/share"}

    def offers(line):
        words = [word for part in line.split(" ") for word in re.split("(=)", part)]
        done = run("bash", "-c", script, "bash", line, *words, cwd=tmp_path, env=environment)
        assert done.stderr == ""
        return set(done.stdout.split())
    return offers


def test_completion_offers_each_command_with_its_options(weir, complete):
    known = options_of(weir)
    assert complete("weir ") == set(known)
    for command, options in known.items():
        assert complete(f"weir {command} --") == set(options)


@pytest.mark.parametrize("line, offers", [
    ("weir sim lea", "leaf-spine leak.cfg"),
    ("weir sim --set a=b --quiet star incas", "incast incast-dcqcn"),
    ("weir sim star incast ", ""),
    ("weir sim star --json lea", "leak.cfg leak.json"),
    ("weir sim star --seed ", ""),
    ("weir run star incast -- --", ""),
    ("weir compare a b leak.j", "leak.json"),
    ("weir qualify star ecn pfc-lossless-st", "pfc-lossless-stops"),
    ("weir ctl link ", "down up"),
    ("weir ctl sh", "show"),
    ("weir ctl show capt", "captures"),
    ("weir ctl capture start s0.p0 leak.j", "leak.json"),
    ("weir list ", "labs profiles"),
    ("weir import ", "nccl sonic"),
    ("weir import sonic a leak.j", "leak.json"),
    ("weir nonsense ", ""),
])
def test_completion_of_operands_and_values(complete, tmp_path, line, offers):
    (tmp_path / "leak.cfg").touch()
    (tmp_path / "leak.json").touch()
    assert complete(line) == set(offers.split())
