# SPDX-License-Identifier: BSD-3-Clause
"""Open vSwitch with DPDK as a learning bridge, apart from any that the system runs."""
import contextlib
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Iterator

from .rig import PATIENCE_S, WARM_UP_S, Failure, Rig, background, run

VSWITCHD = "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk"
OVSDB_SERVER = "/usr/sbin/ovsdb-server"
SCHEMA = "/usr/share/openvswitch/vswitch.ovsschema"
EAL_OPTIONS = "--legacy-mem --no-huge -m 3072 --no-pci --no-shconf --no-telemetry"
FOLDER_VARIABLES = ("OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR", "OVS_SYSCONFDIR", "RUNTIME_DIRECTORY")


def version() -> str:
    return run([VSWITCHD, "--version"]).splitlines()[0].split()[-1]


@contextlib.contextmanager
def bridge(rig: Rig, ports: list[str], folder: Path) -> Iterator[None]:
    env = {**os.environ, **dict.fromkeys(FOLDER_VARIABLES, str(folder))}
    database, socket = folder / "conf.db", folder / "db.sock"
    vsctl = ["ovs-vsctl", f"--db=unix:{socket}", f"--timeout={PATIENCE_S // 2}"]
    # The bridge makes a tap, which must not appear on the machine's own network.
    isolated = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])

    run(["ovsdb-tool", "create", database, SCHEMA], env)
    server = [OVSDB_SERVER, database, f"--remote=punix:{socket}"]
    with background(server, folder / "ovsdb-server.log", env) as ovsdb:
        ovsdb.wait_until(socket.exists)
        run([*vsctl, "--retry", "--no-wait", "init", "--", "set", "Open_vSwitch", ".",
             "other_config:dpdk-init=true", f'other_config:dpdk-extra="{EAL_OPTIONS}"',
             f"other_config:pmd-cpu-mask={1 << rig.cpu:#x}"], env)
        daemon = [*isolated, VSWITCHD, f"unix:{socket}"]
        with background(daemon, folder / "ovs-vswitchd.log", env) as vswitchd:
            vswitchd.wait_until(lambda: "DPDK Enabled - initialized" in vswitchd.output())
            setup = ["add-br", "br0", "--", "set", "Bridge", "br0", "datapath_type=netdev"]
            for number, port in enumerate(ports, 1):
                setup += ["--", "add-port", "br0", f"p{number}",
                          "--", "set", "Interface", f"p{number}", "type=dpdk",
                          f"ofport_request={number}", f'options:dpdk-devargs="{port}"']
            run(vsctl + setup, env)
            yield


def sample(folder: Path) -> tuple[float, list[int]]:
    """The time, and the frames that each DPDK port has sent."""
    before = time.monotonic()
    text = run(["ovs-ofctl", "--no-names", "dump-ports", f"unix:{folder}/br0.mgmt"])
    sent = dict(re.findall(r"port +(\d+):.*\n\s*tx pkts=(\d+)", text))
    return (before + time.monotonic()) / 2, [int(sent.get(port, 0)) for port in ("1", "2")]


def forward(rig: Rig, frame_bytes: int) -> float:
    folder = Path(tempfile.mkdtemp(prefix="ovs-", dir=rig.folder))
    with bridge(rig, rig.ports(frame_bytes), folder):
        time.sleep(WARM_UP_S)
        start_s, first = sample(folder)
        time.sleep(rig.seconds)
        end_s, last = sample(folder)
    sent = [after - before for before, after in zip(first, last)]
    if 0 in sent:
        raise Failure("Open vSwitch did not forward both ways")
    return sum(sent) / (end_s - start_s)
