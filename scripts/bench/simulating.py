# SPDX-License-Identifier: BSD-3-Clause
"""Virtual time: how fast weir sim is as a whole process, and its peak memory."""
import math
import time
from dataclasses import dataclass

from .rig import TOP, Rig, run
from .weir import sets

PMTU_BYTES = 4096
TIMEOUT_S = 3600


@dataclass(frozen=True)
class Permutation:
    """Each host of a lab writes one message to another."""
    lab: str  # in config/
    hosts: int
    message_bytes: int
    overrides: tuple[str, ...]

    def arguments(self) -> list[str]:
        return [str(TOP / "config" / self.lab), str(TOP / "traffic-profiles/permutation.cfg"),
                *sets(f"jobs.pairs.size={self.message_bytes}", f"transport.pmtu={PMTU_BYTES}",
                      *self.overrides)]


@dataclass(frozen=True)
class Step:
    """A step of training on rails."""
    model: str  # in traffic-profiles/models/
    overrides: tuple[str, ...]

    def arguments(self) -> list[str]:
        return [str(TOP / "config/rail.cfg"), str(TOP / "traffic-profiles/models" / self.model),
                *sets(*self.overrides)]


Work = Permutation | Step

LEAF_SPINE = Permutation("leaf-spine.cfg", 128, 20_000_000, (
    "fabric.leaves=16", "fabric.spines=8", "transport.ack_every=1"))
FAT_TREE = Permutation("fat-tree.cfg", 1024, 2_000_000, (
    "fabric.k=16", "defaults.speed=100G", "defaults.balance.mode=spray",
    "transport.out_of_order=true"))
SPRAYED_UET = Permutation("trimming.cfg", 1024, 2_000_000, (
    "fabric.k=16", "jobs.pairs.class=data", "transport.protocol=uet"))
SPRAYED_RC = Permutation("trimming.cfg", 1024, 2_000_000, (
    "fabric.k=16", "jobs.pairs.class=data", "defaults.balance.mode=spray",
    "transport.out_of_order=true", "transport.ack_every=2", "classes.data.limit=4MB"))
RAIL = Permutation("rail.cfg", 16384, 1_000_000, (
    "fabric.servers=2048", "defaults.buffer.size=512MiB"))
STEP_8B = Step("dense-8b.cfg", (
    "jobs.llm.parallel.sequence=false", "jobs.llm.batch.sequence=4096",
    "jobs.llm.batch.micro_batches=4"))
STEP_70B = Step("dense-70b.cfg", ("fabric.servers=64",))

# The peak of each run that wall_s() made, until memory() takes it. So one run serves both.
unread_peaks: dict[tuple[Rig, Work, int], int] = {}


def wall_s(rig: Rig, work: Work, threads: int) -> float:
    """weir takes as many threads as it is given CPUs."""
    cpus = f"{rig.other_cpu},{rig.cpu}" if threads == 2 else rig.cpu
    peak_file = rig.folder / "peak"
    start_s = time.perf_counter()
    # GNU time, because the peak that Linux gives for a child of ours is at least our own size.
    run(["time", "--format=%M", f"--output={peak_file}", "taskset", "-c", cpus,
         rig.weir, "sim", *work.arguments()], timeout_s=TIMEOUT_S)
    elapsed_s = time.perf_counter() - start_s
    unread_peaks[rig, work, threads] = 1024 * int(peak_file.read_text())
    return elapsed_s


def speed(rig: Rig, work: Permutation, threads: int) -> float:
    """Frames with data in a second."""
    return work.hosts * math.ceil(work.message_bytes / PMTU_BYTES) / wall_s(rig, work, threads)


def memory(rig: Rig, work: Work, threads: int) -> float:
    if (rig, work, threads) not in unread_peaks:
        wall_s(rig, work, threads)
    return unread_peaks.pop((rig, work, threads))
