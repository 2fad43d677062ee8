#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Runs the validation scenarios of htsim, Ultra Ethernet's simulator, and compares the times.

FOLDER holds htsim's connection matrices, and its stored validate_uec_{sender,rcv,both}.out.
WEIR_BINARY names another weir than build/app/weir.
"""

import argparse
import dataclasses
import json
import math
import os
import pathlib
import re
import statistics
import subprocess
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[1]
CONTROLS = {
    "sender": ("nscc", 'congestion = "nscc";'),
    "rcv": ("rccc", 'congestion = "rccc";'),
    "both": ("both", 'congestion = "nscc"; nscc = { with_rccc = true; };'),
}
# Bytes on the wire for each byte of payload. htsim's packets have no preamble or gap.
HTSIM_WIRE_RATIO = 4150 / 4086
WIRE_RATIO = {"nscc": 4222 / 4096, "rccc": 4226 / 4096, "both": 4226 / 4096}
# Its queues hold the round trip of the longest path. A packet of ours fills 66 cells of 64 bytes.
FAT_TREE_PACKETS, LEAF_SPINE_PACKETS, PACKET_BYTES = 43, 29, 66 * 64
# The preamble and gap of a trimmed packet, at 100 Gb/s.
TRIMMED_EXTRA_US = 20 * 8 / 100e3
# htsim's queues are FIFOs. It trims to 64 bytes, serves those first, and knows a trim at the last
# hop from others.
HTSIM_SWITCH = [
    "defaults.queueing=fifo", "defaults.buffer.cell=64",
    "classes.data.trim.size=60", "classes.data.trim.last_hop_dscp=41",
    "classes.trimmed.dscp=[40, 41]", "classes.trimmed.strict=true"]


@dataclasses.dataclass
class Scenario:
    title: str
    control: str
    transport: str
    options: dict[str, str]
    first_us: float
    last_us: float
    trims: int

    def expected_us(self) -> float:
        """htsim's time with weir's headers. An incast's trimmed packets all cross its one link."""
        trims_us = self.trims * TRIMMED_EXTRA_US if "incast" in self.title else 0
        return self.last_us * WIRE_RATIO[self.control] / HTSIM_WIRE_RATIO + trims_us


def entropy_scenarios() -> list[Scenario]:
    """htsim's times are from its validate_load_balancing_failed_snd.out."""
    options = {"tm": "perm_1024n_1024c_0u_2000000b.cm", "paths": "128", "failed": "8"}
    schemes = {"oblivious": ('entropy = "oblivious";', 280.8),
               "REPS": ('entropy = "reps";', 245.8),
               "bitmap": ('entropy = "bitmap";', 220.3),
               "REPS, an ACK a packet": ('entropy = "reps"; ack_every = 1;', 206.7)}
    return [Scenario(f"8 slow links, {name}", "nscc", transport, options, math.nan, last_us, 0)
            for name, (transport, last_us) in schemes.items()]


def read_scenarios(folder: pathlib.Path) -> list[Scenario]:
    """All but those with one entropy value, whose times are a matter of each simulator's hash."""
    pattern = (r"Experiment: (.*?) *\n=+\nRunning (.*)\n(?:\[.*\n)*"
               r"FCT Spread (\S+) -> (\S+).*\n.* NACKs: (\d+)")
    scenarios = []
    for name, (control, transport) in CONTROLS.items():
        text = (folder / f"validate_uec_{name}.out").read_text()
        for title, command, first, last, trims in re.findall(pattern, text):
            options = dict(re.findall(r" -(tm|cwnd|failed|paths|topo) (\S+)", command))
            if options.get("paths") != "1":
                scenarios.append(Scenario(title, control, transport, options, float(first),
                                          float(last), int(trims)))
    return scenarios + entropy_scenarios()


def queue_of(packets: float) -> list[str]:
    """htsim counts a queue in packets, and marks from a fifth of it to four fifths."""
    sizes = {"limit": packets, "ecn.kmin": math.ceil(0.2 * packets),
             "ecn.kmax": math.ceil(0.8 * packets)}
    return [f"classes.data.{key}={round(size * PACKET_BYTES)}" for key, size in sizes.items()]


def slow_links(count: int, k: int) -> list[str]:
    """The first uplinks of the first spine run at a quarter, with a quarter of the queue."""
    return [f"switches.{port}.{setting}" for i in range(count)
            for port in (f"spine0.ports.p{k // 2 + i}", f"core{i}.ports.p0")
            for setting in ("speed=25G", *queue_of(FAT_TREE_PACKETS / 4))]


def write_lab(scenario: Scenario, hosts: int, path: pathlib.Path) -> list[str]:
    """Returns the overrides that go with it."""
    k = round((4 * hosts) ** (1 / 3))
    fabric, overrides = f'topology = "fat-tree"; k = {k};', queue_of(FAT_TREE_PACKETS)
    if "topo" in scenario.options:
        spines = 4 if "8-1" in scenario.options["topo"] else 8
        fabric = f'topology = "leaf-spine"; leaves = 32; hosts_per_leaf = 32; spines = {spines};'
        overrides = queue_of(LEAF_SPINE_PACKETS)
    lab = (ROOT / "config/trimming.cfg").read_text()
    path.write_text(re.sub(r"(?m)^fabric = .*", f"fabric = {{ {fabric} }};", lab))
    if scenario.control != "nscc":
        # With RCCC, htsim marks nothing on the way to a host.
        per_leaf = 32 if "topo" in scenario.options else k // 2
        unmarked = "{ classes = { data = { ecn = { enabled = false; }; }; }; }"
        ports = " ".join(f"p{i} = {unmarked};" for i in range(per_leaf))
        leaves = " ".join(f"leaf{i} = {{ ports = {{ {ports} }}; }};"
                          for i in range(hosts // per_leaf))
        path.write_text(f"{path.read_text()}switches = {{ {leaves} }};\n")
    return HTSIM_SWITCH + overrides + slow_links(int(scenario.options.get("failed", 0)), k)


def run(scenario: Scenario, folder: pathlib.Path, *overrides: str,
        seed: int = 1) -> tuple[float, float]:
    """When weir's first flow and its last one end, in microseconds."""
    matrix = folder.resolve() / pathlib.Path(scenario.options["tm"]).name
    hosts = int(matrix.read_text().split()[1])
    with tempfile.TemporaryDirectory() as scratch:
        lab, profile = pathlib.Path(scratch, "lab.cfg"), pathlib.Path(scratch, "profile.cfg")
        settings = write_lab(scenario, hosts, lab) + list(overrides)
        settings.append(f"transport.entropy_values={scenario.options.get('paths', 64)}")
        if "cwnd" in scenario.options:
            settings.append(f"transport.nscc.initial_window={scenario.options['cwnd']}")
        profile.write_text(
            f'format = 1; transport = {{ protocol = "uet"; {scenario.transport} }};\n'
            f'jobs = {{ flows = {{ pattern = "matrix"; file = {json.dumps(str(matrix))};\n'
            'time_unit = "us"; class = "data"; }; };\n')
        weir = os.environ.get("WEIR_BINARY", ROOT / "build/app/weir")
        command = [weir, "sim", lab, profile, "--json", "-", "--seed", str(seed)]
        done = subprocess.run(command + [f"--set={setting}" for setting in settings],
                              capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{scenario.title}: {done.stderr}")
    job = json.loads(done.stdout)["jobs"]["flows"]
    return job["message_time"]["min_s"] * 1e6, job["completion_s"] * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, metavar="FOLDER")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the control and the title")
    parser.add_argument("--set", action="append", default=[], metavar="PATH=VALUE")
    parser.add_argument("--seeds", type=int, default=1, help="take the median of so many runs")
    args = parser.parse_args()
    print(f"{'':56} {'last flow, us':>25} {'first flow, us':>18}")
    print(f"{'':56} {'htsim':>8} {'weir':>8} {'ratio':>7} {'htsim':>9} {'weir':>8}")
    for scenario in read_scenarios(args.folder):
        name = f"{scenario.control} {scenario.title}"
        if re.search(args.only, name):
            runs = [run(scenario, args.folder, *args.set, seed=1 + i) for i in range(args.seeds)]
            first_us, last_us = map(statistics.median, zip(*runs))
            ratio = last_us / scenario.expected_us()
            print(f"{name:56.56} {scenario.last_us:8.1f} {last_us:8.1f} {ratio:7.3f} "
                  f"{scenario.first_us:9.1f} {first_us:8.1f}", flush=True)


if __name__ == "__main__":
    main()
