# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, and what is expected of it. A new benchmark is one more entry here."""
from dataclasses import dataclass
from functools import partial
from typing import Callable, Optional

from . import (congestion, generating, macsec, ovs, scrape, serving, sharding, simulating,
               subscribe, switching, testpmd, timing, weir)
from .rig import Rig
from .switching import Setup

FRAME_SIZES = (62, 1082)
STREAM_SIZES = (78, 1082, 4170)

FORWARDING = (
    "forward: CPU cost on virtual ports, not a NIC's throughput. One core; two net_pcap ports,\n"
    "  each replaying 1,024 RoCEv2 flows between 16 + 16 MACs; both ports' frames together.\n"
    "  testpmd swaps MACs; Open vSwitch and weir are learning bridges, weir with PFC, ECN, pacing."
)
FOUR_PORTS = (
    "four-ports: the same with 62-byte frames on four ports, each sending to two others in random\n"
    "  order. The router chooses between those two by flowlet, by hash (ecmp), or by spraying.\n"
    "  A flow's frames are so far apart that nearly every one begins a flowlet.\n"
    "  classes is the bridge with frames of a lossless, a lossy and a strict class, mixed.\n"
    "  lag is the bridge with two of its ports in a LAG. vxlan-l2 and vxlan-l3 are VTEPs, which\n"
    "  encapsulate what two ports receive, and decapsulate what the other two do."
)
MANY_PORTS = (
    "many-ports: the same on a bridge of 16 ports, any to any among 1,024 stations; and on\n"
    "  routers of 16 and 32 ports, each half of which is one group of next hops for the other."
)
TABLES = (
    "tables: four ports again, with 100,000 flows. stations is a bridge of 100,000 stations.\n"
    "  routes is ECMP with IPv6, VLANs, mixed sizes and 100,000 routes, all in use. The driver\n"
    "  takes longer over such files, so each has a twin with the small tables of four-ports."
)
WORKERS = (
    "workers: the same on four ports in two pairs. With two workers, a pair is one worker's, or\n"
    "  crosses between them."
)
STAR = (
    "star: weir run on one core, a switch and sixteen hosts, eight of which stream 1,082-byte\n"
    "  frames as fast as they go: to eight others, or to one, with its queue standing and marks\n"
    "  and pauses flowing. Frames in a second of the worker's CPU time; they pass by pointer.\n"
    "  mostly-idle is the first with 64 hosts."
)
EGRESS = (
    "egress: the star's incast at 100G with 1,082-byte frames, and at 400G with 4,170: the share\n"
    "  of the time for which the congested port sends."
)
STREAM = (
    "stream: CPU cost of making frames for net_null, on one core. testpmd's are UDP from many\n"
    "  addresses; weir's are RoCE from many ports, with a rising PSN, a time stamp and the ICRC."
)
TRANSPORT = (
    "transport: RC WRITEs with DCQCN and a PMTU of 4096 between two hosts on one core; the frames\n"
    "  with data that arrive. They pass by pointer. uet is the same over UET and NSCC."
)
SPRAYED = (
    "sprayed: 1,024 hosts of trimming.cfg each write 2 MB to one other, in virtual time. uet has\n"
    "  NSCC. rc is sprayed by the switches, with out_of_order and about as many ACKs. Its queues\n"
    "  are deep, so that it loses nothing."
)
SIMULATION = (
    "simulation: each host writes to one other; frames with data in a second of the wall clock,\n"
    "  from the start of weir sim to its exit, and its peak resident memory. leaf-spine is 128\n"
    "  hosts at 400G, 20 MB each, with an ACK for every frame. fat-tree is 1,024 hosts at 100G,\n"
    "  2 MB each, sprayed."
)
RAIL = "rail: a simulation of 16,384 GPUs on rails with 512 MiB buffers; each writes 1 MB."
TRAINING = (
    "training: how long weir sim takes over one step on rails, on two threads, and its peak\n"
    "  memory. 8b is 8 billion parameters on 64 GPUs, and 70b is 70 billion on 512."
)
SHARDS = (
    "shards: one port on one worker, and with nic.queues = 2 on two. stream is of 78-byte frames\n"
    "  into net_null. transport is RC WRITEs with DCQCN on 64 QPs and a PMTU of 256, between two\n"
    "  hosts that share the workers; it includes memif's two copies, and each frame arrives at\n"
    "  its own shard, which a NIC's hash would not do. receive is a bridge's port whose net_pcap\n"
    "  queues never run dry, with 62-byte frames for two other ports, one on each worker. So half\n"
    "  of them cross, and the figure depends on whether the two CPUs share a cache."
)
INCAST = (
    "incast: weir run, 8 hosts writing 16 MB each to one at 100G, 100 times, on one core.\n"
    "  Frames pass between the nodes by pointer: no payload is copied and no NIC is involved."
)
MACSEC = (
    "macsec: AES-256-GCM on frames with 4,096 bytes of payload, on one core. ipsec-mb is a loop\n"
    "  over one frame. weir is weir run, one host writing to another through a switch, so each\n"
    "  frame is encrypted twice and decrypted twice: the figure is four times the goodput."
)
SCRAPE = (
    "scrape: weir's forwarding of 62-byte frames without a control socket, and with one whose\n"
    "  /metrics is read every 100 ms. Only the second keeps histograms of the queues' depths.\n"
    "  gnmi: a client samples every leaf of both origins each 100 ms, as JSON over TLS."
)
SERVE = (
    "serve: the median time to start the incast on the star under weir serve, until its job runs:\n"
    "  over the control socket, and as a whole weir ctl process."
)
LATENCY = (
    "latency: one way from host to host, of a 1 Gb/s stream through weir switch on another core.\n"
    "  It includes two memif links and the generator's own time, so the switch adds less."
)
PAUSE = (
    "pause: on the same links, from when a host sends the frame that crosses XOFF until it\n"
    "  receives the pause; the median."
)
STALLS = (
    "machine: no weir at all; the share of the time that the forwarding CPU is away, beyond the\n"
    "  first 20 us of each stall. No port can stay busier than what is left."
)
RATE = "rate: by how much the frames of a 10 Gb/s stream into net_null miss that rate."
BURSTS = (
    "bursts: weir run on one core; eight hosts send a frame every 250 us, and capture it as it\n"
    "  leaves. Medians of how late a burst begins, beside the most punctual one, and of the\n"
    "  time from its first sender to its last."
)


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[Rig], float]  # takes one sample, or raises Failure
    unit: str  # "pps", "bps", "s", "share" or "bytes"
    note: str
    runs_weir: bool = True  # so --before measures the other build too
    is_slow: bool = False  # so it runs only when it is named, from the start of its name


# As a target's `over`: the same case, run by the build that --before names.
BEFORE = "before"
# What counts as no slower than before, given the noise.
NO_SLOWER = 0.97


@dataclass(frozen=True)
class Target:
    """A limit for a case's median, or for its ratio to another's."""
    case: str
    limit: float
    over: Optional[str] = None
    bound: str = "at_least"  # or "at_most"


CASES = [
    *(
        Case(f"forward/{size}/{name}", partial(peer.forward, frame_bytes=size), "pps", FORWARDING,
             runs_weir=peer is weir)
        for size in FRAME_SIZES
        for name, peer in (("testpmd", testpmd), ("ovs", ovs), ("weir", weir))
    ),
    *(
        Case(name, partial(switching.forward, setup=setup), "pps", note)
        for name, setup, note in (
            ("four-ports/bridge", switching.BRIDGE, FOUR_PORTS),
            ("four-ports/classes", switching.CLASSES, FOUR_PORTS),
            ("four-ports/router", switching.router(4, "flowlet"), FOUR_PORTS),
            ("four-ports/ecmp", switching.router(4, "ecmp"), FOUR_PORTS),
            ("four-ports/spray", switching.router(4, "spray"), FOUR_PORTS),
            ("four-ports/lag", switching.LAG, FOUR_PORTS),
            *((f"four-ports/vxlan-l{layer}", setup, FOUR_PORTS)
              for layer, setup in switching.VTEPS.items()),
            ("many-ports/bridge", switching.SIXTEEN_PORTS, MANY_PORTS),
            *((f"many-ports/{hops}-hops/{mode}", switching.router(2 * hops, mode), MANY_PORTS)
              for hops in (8, 16) for mode in ("ecmp", "flowlet", "spray")),
            ("tables/stations", Setup(switching.MESH, switching.MANY_STATIONS), TABLES),
            ("tables/stations-twin", Setup(switching.MESH, switching.LONG_FILES), TABLES),
            ("tables/routes", switching.router(4, "ecmp", switching.MANY_ROUTES), TABLES),
            ("tables/routes-twin", switching.router(4, "ecmp", switching.MIXED_SIZES), TABLES),
            ("workers/one", Setup(switching.PAIRS), WORKERS),
            ("workers/paired", Setup(switching.PAIRS, workers=2), WORKERS),
            ("workers/crossing", Setup(switching.CROSSING, workers=2), WORKERS),
        )
    ),
    Case("star/uncongested", congestion.uncongested, "pps", STAR),
    Case("star/congested", congestion.congested, "pps", STAR),
    Case("star/mostly-idle", partial(congestion.uncongested, hosts=64), "pps", STAR),
    *(Case(f"egress/{speed}", partial(congestion.egress_busy, speed=speed, frame_bytes=size),
           "share", EGRESS) for speed, size in (("100G", 1082), ("400G", 4170))),
    *(
        Case(f"stream/{size}/{name}", partial(peer.stream, frame_bytes=size), "pps", STREAM,
             runs_weir=peer is generating)
        for size in STREAM_SIZES
        for name, peer in (("testpmd", testpmd), ("weir", generating))
    ),
    Case("stream/78/fields", generating.fields, "pps", STREAM),
    *(Case(f"transport/{qps}-qps", partial(generating.transport, qps=qps), "pps", TRANSPORT)
      for qps in (1, 65536)),
    Case("transport/uet", partial(generating.transport, qps=1, overrides=generating.UET), "pps",
         TRANSPORT),
    *(Case(f"sprayed/{name}", partial(simulating.speed, work=work, threads=1), "pps", SPRAYED)
      for name, work in (("rc", simulating.SPRAYED_RC), ("uet", simulating.SPRAYED_UET))),
    *(
        Case(f"simulation/{lab}/{name}", partial(figure, work=work, threads=threads), unit,
             SIMULATION)
        for lab, work in (("leaf-spine", simulating.LEAF_SPINE), ("fat-tree", simulating.FAT_TREE))
        for name, figure, threads, unit in (("1-thread", simulating.speed, 1, "pps"),
                                            ("memory", simulating.memory, 1, "bytes"),
                                            ("2-threads", simulating.speed, 2, "pps"))
    ),
    *(
        Case(f"rail/{name}", partial(figure, work=simulating.RAIL, threads=2), unit, RAIL,
             is_slow=True)
        for name, figure, unit in (("2-threads", simulating.speed, "pps"),
                                   ("memory", simulating.memory, "bytes"))
    ),
    *(
        Case(f"training/{model}/{name}", partial(figure, work=work, threads=2), unit, TRAINING,
             is_slow=True)
        for model, work in (("8b", simulating.STEP_8B), ("70b", simulating.STEP_70B))
        for name, figure, unit in (("time", simulating.wall_s, "s"),
                                   ("memory", simulating.memory, "bytes"))
    ),
    *(
        Case(f"shards/{name}/{count}", partial(measure, workers=workers), "pps", SHARDS)
        for name, measure in (("stream", sharding.stream), ("transport", sharding.transport),
                              ("receive", sharding.receive))
        for count, workers in (("one", 1), ("two", 2))
    ),
    Case("incast/weir", weir.incast, "bps", INCAST),
    Case("macsec/ipsec-mb", macsec.library, "bps", MACSEC, runs_weir=False),
    Case("macsec/weir", macsec.weir, "bps", MACSEC),
    Case("scrape/none", scrape.unscraped, "pps", SCRAPE),
    Case("scrape/100ms", scrape.scraped, "pps", SCRAPE),
    Case("scrape/gnmi", subscribe.subscribed, "pps", SCRAPE),
    Case("serve/start-api", serving.by_api, "s", SERVE),
    Case("serve/start-ctl", serving.by_ctl, "s", SERVE),
    *(Case(f"latency/{point}", partial(timing.latency, point=point), "s", LATENCY)
      for point in ("p50", "p99", "p9999")),
    Case("pause/delay", timing.pause, "s", PAUSE),
    Case("machine/stalls", timing.stalled_share, "share", STALLS, runs_weir=False),
    Case("rate/error", timing.rate_error, "share", RATE),
    Case("bursts/start", timing.burst_start, "s", BURSTS),
    Case("bursts/skew", timing.burst_skew, "s", BURSTS),
]

TARGETS = [
    Target("forward/62/weir", 2.5, over="forward/62/ovs"),
    Target("forward/62/weir", 0.65, over="forward/62/testpmd"),
    Target("forward/1082/weir", 1.5, over="forward/1082/ovs"),
    Target("forward/1082/weir", 0.8, over="forward/1082/testpmd"),
    *(Target(f"forward/{size}/weir", NO_SLOWER, over=BEFORE) for size in FRAME_SIZES),
    Target("four-ports/ecmp", 1.4, over=BEFORE),
    Target("four-ports/router", 1.5, over=BEFORE),
    Target("four-ports/lag", 0.9, over="four-ports/bridge"),
    *(Target(f"four-ports/vxlan-l{layer}", 0.7, over="four-ports/ecmp") for layer in (2, 3)),
    Target("many-ports/bridge", 1.25, over=BEFORE),
    Target("tables/stations", 0.7, over="four-ports/bridge"),
    Target("tables/stations", 0.7, over="tables/stations-twin"),
    Target("tables/routes", 0.7, over="four-ports/ecmp"),
    Target("tables/routes", 0.7, over="tables/routes-twin"),
    Target("workers/paired", 1.7, over="workers/one"),
    Target("workers/crossing", 1.2, over="workers/one"),
    Target("star/congested", 0.75, over="star/uncongested"),
    *(Target(f"egress/{speed}", 0.97) for speed in ("100G", "400G")),
    *(Target(f"stream/{size}/weir", 0.75, over=f"stream/{size}/testpmd") for size in STREAM_SIZES),
    *(Target(f"stream/{size}/weir", NO_SLOWER, over=BEFORE) for size in STREAM_SIZES),
    Target("stream/78/fields", 0.7, over="stream/78/testpmd"),
    Target("transport/1-qps", 0.4, over="stream/4170/testpmd"),
    Target("transport/65536-qps", 0.2, over="stream/4170/testpmd"),
    Target("transport/uet", 0.7, over="transport/1-qps"),
    Target("sprayed/uet", 1, over="sprayed/rc"),
    Target("simulation/leaf-spine/1-thread", 2.2, over=BEFORE),
    Target("simulation/leaf-spine/memory", 30e6, bound="at_most"),
    *(Target(f"simulation/{lab}/2-threads", 1.7, over=f"simulation/{lab}/1-thread")
      for lab in ("leaf-spine", "fat-tree")),
    Target("rail/2-threads", 4, over=BEFORE),
    Target("rail/memory", 1e9, bound="at_most"),
    Target("training/8b/time", 60, bound="at_most"),
    Target("training/8b/memory", 1e9, bound="at_most"),
    *(Target(f"shards/{name}/two", ratio, over=f"shards/{name}/one")
      for name, ratio in (("stream", 1.8), ("transport", 1.7), ("receive", 1.5))),
    Target("incast/weir", 90e9),
    Target("macsec/weir", 0.85, over="macsec/ipsec-mb"),
    Target("scrape/100ms", 0.98, over="scrape/none"),
    Target("scrape/gnmi", 0.98, over="scrape/none"),
    Target("serve/start-api", 10e-3, bound="at_most"),
    Target("serve/start-ctl", 10e-3, bound="at_most"),
    Target("rate/error", 0.001, bound="at_most"),
    Target("bursts/start", 1e-6, bound="at_most"),
    Target("bursts/skew", 1e-6, bound="at_most"),
]
