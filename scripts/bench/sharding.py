# SPDX-License-Identifier: BSD-3-Clause
"""One port on one worker or on two: a host's streams and queue pairs, and a switch's receiving."""
from . import frames
from .rig import Failure, Rig
from .weir import BRIDGE_LAB, FOLDER, run_weir, sets, without_drops

QUEUE_PAIRS = 64
# So small that memif's copy of a frame costs less than what the transport does with it.
PMTU = 256


def run_divided(rig: Rig, workers: int, command: str, *arguments: object) -> dict:
    lcores = f"{rig.other_cpu},{rig.cpu}" if workers == 2 else rig.cpu
    return run_weir(rig, command, *arguments, lcores=lcores)


def stream(rig: Rig, workers: int) -> float:
    result = run_divided(rig, workers, "gen", FOLDER / "null.cfg", FOLDER / "streams.cfg",
                         *sets(f"hosts.h0.nic.queues={workers}", "jobs.load.from=h0",
                               "jobs.load.to=h1", "jobs.load.flows=256", "jobs.load.frame=78",
                               f"jobs.load.duration={rig.seconds:f}s"))
    return result["totals"]["data_tx_frames"] / rig.seconds


def transport(rig: Rig, workers: int) -> float:
    memif = f"socket={rig.folder / 'shards.sock'},socket-abstract=no"
    result = run_divided(rig, workers, "gen", FOLDER / "null.cfg", FOLDER / "writes.cfg",
                         "--duration", f"{rig.seconds:f}s",
                         *sets(f'hosts.h0.device="net_memif0,role=server,{memif}"',
                               f'hosts.h1.device="net_memif1,role=client,{memif}"',
                               f"defaults.nic.queues={workers}", f"transport.pmtu={PMTU}",
                               "transport.timeout=1s", f"jobs.load.qps={QUEUE_PAIRS}"))
    if without_drops(result)["totals"]["retransmitted_frames"]:
        raise Failure("weir sent some frames again")
    return result["totals"]["data_rx_frames"] / result["wall_s"]


def receive(rig: Rig, workers: int) -> float:
    """p0 receives for ever. The others receive their files once, which teaches their stations."""
    sides = (1, 2)
    flood = rig.device(frames.Feed(0, sides, frames.Traffic()))
    queue = next(word for word in flood.split(",") if word.startswith("rx_pcap="))
    ports = [f'p0={{device="{flood}{f",{queue}" * (workers - 1)}"; nic={{queues={workers}}}}}']
    for side in sides:
        device = rig.device(frames.Feed(side, (0,), frames.Traffic()))
        ports.append(f'p{side}={{device="{device.replace(",infinite_rx=1", "")}"}}')
    result = run_divided(rig, workers, "switch", BRIDGE_LAB, "--duration", f"{rig.seconds:f}s",
                         *sets(f"switches.s0.ports={{{'; '.join(ports)}}}"))
    counters = without_drops(result)["nodes"]["s0"]["ports"]
    if counters["p0"]["flooded_frames"] > counters["p0"]["rx_frames"] / 100:
        raise Failure(f"weir flooded {counters['p0']['flooded_frames']} frames")
    return sum(counters[f"p{side}"]["priorities"]["3"]["tx_frames"]
               for side in sides) / result["wall_s"]
