# SPDX-License-Identifier: BSD-3-Clause
"""Labs on the test NIC of tests/nic, whose nic.h lists what one can be told to do."""

import atexit
import collections
import functools
import os
import pathlib
import re
import shutil
import stat
import tempfile

import pytest
from conftest import BINARY, sets

DRIVER = BINARY.parents[1] / "tests/nic/libtestnic.so"
TRANSPARENT = "sends_pfc=1,receives_pfc=1"
CLASSES = """classes = {
  bulk = { priority = 0; };
  roce = { priority = 3; dscp = 26; lossless = true; };
};"""


def is_private(path):
    return not any(part.stat().st_mode & stat.S_IWOTH for part in (path, *path.parents))


@functools.cache
def private_copy():
    """A copy of the driver in the home folder, which lasts until the tests end."""
    folder = tempfile.TemporaryDirectory(prefix=".weir-test-", dir=pathlib.Path.home())
    atexit.register(folder.cleanup)
    return shutil.copy(DRIVER, folder.name)


@pytest.fixture
def with_nics(weir):
    """The EAL options that load the driver. DPDK takes none from below a folder such as /tmp."""
    if not DRIVER.is_file():
        pytest.skip(f"needs {DRIVER}, which is built with the tests for DPDK 22.11 and 24.11")
    if not is_private(DRIVER) and not is_private(pathlib.Path.home()):
        pytest.skip("needs a build folder or a home that not everybody can write to")
    driver = DRIVER if is_private(DRIVER) else private_copy()
    # The driver also answers for the kernel, to a weir that has it preloaded.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    weir.start = functools.partial(
        weir.start, env=os.environ | {"LD_PRELOAD": str(driver), "ASAN_OPTIONS": asan})
    return ["--", "-d", driver]


def device(number, cable, traits, megabits):
    return ",".join(filter(None, [f"net_testnic{number},cable={cable},speed={megabits}", traits]))


def write_lab(path, megabits, nodes):
    path.write_text(f"""format = 1;
defaults = {{ speed = "{megabits}M"; mtu = 1500; nic = {{ settle = 0; }}; }};
{nodes}
{CLASSES}
""")
    return path


def looped(folder, *traits, pfc="hardware", megabits=1000):
    """Hosts h0, h1 and so on, each with a NIC of those traits, cabled in pairs."""
    hosts = [f'h{i} = {{ device = "{device(i, i // 2, trait, megabits)}"; pfc = "{pfc}"; }};'
             for i, trait in enumerate(traits)]
    return write_lab(folder / "looped.cfg", megabits, f"hosts = {{ {' '.join(hosts)} }};")


def looped_switch(folder, *traits, megabits=1000):
    """The same for the ports p0, p1 and so on of s0, with software PFC."""
    ports = " ".join(f'p{i} = {{ device = "{device(i, i // 2, trait, megabits)}"; }};'
                     for i, trait in enumerate(traits))
    return write_lab(folder / "switch.cfg", megabits,
                     f"switches = {{ s0 = {{ ports = {{ {ports} }}; }}; }};")


def star(folder, count, host=("hardware", ""), switch=("software", TRANSPARENT), megabits=100):
    """Hosts around s0. Each side has a `pfc`, and its NICs' traits."""
    ports = [f'p{i} = {{ device = "{device(count + i, i, switch[1], megabits)}";'
             f' pfc = "{switch[0]}"; }};' for i in range(count)]
    hosts = [f'h{i} = {{ link = "s0.p{i}"; device = "{device(i, i, host[1], megabits)}";'
             f' pfc = "{host[0]}"; }};' for i in range(count)]
    return write_lab(folder / "star.cfg", megabits, f"""
switches = {{ s0 = {{ buffer = {{ size = "1MiB"; }}; ports = {{ {' '.join(ports)} }}; }}; }};
hosts = {{ {' '.join(hosts)} }};""")


@pytest.fixture
def play(weir, tmp_path, with_nics):
    """Runs `weir gen` or `weir run` on a lab of test NICs."""
    def play_jobs(command, lab, jobs, *overrides, options=(), code=None):
        (tmp_path / "jobs.cfg").write_text(f"format = 1; jobs = {{ {jobs} }};")
        return weir(command, lab, "jobs.cfg", "--json", "result.json", *sets(*overrides), *options,
                    *with_nics, code=code)

    return play_jobs


def journal(outcome, number=0):
    """Of a NIC with journal=1: the values that each of its settings has had, in order."""
    values = collections.defaultdict(list)
    for key, value in re.findall(rf"^net_testnic{number}: (\w+) ?(.*)$", outcome.stderr, re.M):
        values[key].append(value)
    return values
