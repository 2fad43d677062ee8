# SPDX-License-Identifier: BSD-3-Clause
"""Labs on the test NIC of tests/nic, whose nic.h lists what one can be told to do."""

import pathlib
import shutil
import stat
import tempfile

import pytest
from conftest import BINARY

DRIVER = BINARY.parents[1] / "tests/nic/libtestnic.so"
TRANSPARENT = "sends_pfc=1,receives_pfc=1"
CLASSES = """classes = {
  bulk = { priority = 0; };
  roce = { priority = 3; dscp = 26; lossless = true; };
};"""


def is_private(path):
    return not any(part.stat().st_mode & stat.S_IWOTH for part in (path, *path.parents))


@pytest.fixture(scope="session")
def with_nics():
    """The EAL options that load the driver. DPDK takes none from below a folder such as /tmp."""
    if not DRIVER.is_file():
        pytest.skip(f"needs {DRIVER}, which is built with the tests, and only for DPDK 22.11")
    if is_private(DRIVER):
        yield ["--", "-d", DRIVER]
        return
    if not is_private(pathlib.Path.home()):
        pytest.skip("needs a build folder or a home that not everybody can write to")
    with tempfile.TemporaryDirectory(prefix=".weir-test-", dir=pathlib.Path.home()) as folder:
        yield ["--", "-d", shutil.copy(DRIVER, folder)]


def device(number, cable, traits, megabits):
    return ",".join(filter(None, [f"net_testnic{number},cable={cable},speed={megabits}", traits]))


def write_lab(path, megabits, nodes):
    path.write_text(f"""format = 1;
defaults = {{ speed = "{megabits}M"; mtu = 1500; }};
{nodes}
{CLASSES}
""")
    return path


def looped(folder, *traits, pfc="hardware", megabits=1000):
    """Hosts h0, h1 and so on, each with a NIC of those traits, cabled in pairs."""
    hosts = [f'h{i} = {{ device = "{device(i, i // 2, trait, megabits)}"; pfc = "{pfc}"; }};'
             for i, trait in enumerate(traits)]
    return write_lab(folder / "looped.cfg", megabits, f"hosts = {{ {' '.join(hosts)} }};")


def star(folder, count, host=("hardware", ""), switch=("software", TRANSPARENT), megabits=100):
    """Hosts around s0. Each side has a `pfc`, and its NICs' traits."""
    ports = [f'p{i} = {{ device = "{device(count + i, i, switch[1], megabits)}";'
             f' pfc = "{switch[0]}"; }};' for i in range(count)]
    hosts = [f'h{i} = {{ link = "s0.p{i}"; device = "{device(i, i, host[1], megabits)}";'
             f' pfc = "{host[0]}"; }};' for i in range(count)]
    return write_lab(folder / "star.cfg", megabits, f"""
switches = {{ s0 = {{ buffer = {{ size = "1MiB"; }}; ports = {{ {' '.join(ports)} }}; }}; }};
hosts = {{ {' '.join(hosts)} }};""")
