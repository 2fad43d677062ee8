# SPDX-License-Identifier: BSD-3-Clause
"""The commands of scripts/scaling.py. Each function writes its inputs in the working folder, and
returns weir's arguments."""
import json
from ipaddress import IPv4Address
from pathlib import Path
from typing import Callable, Iterable

from .rig import TOP
from .weir import sets

Arguments = list[str]
# A command to time, or several of which the last is timed.
Commands = Arguments | tuple[Arguments, ...]

CLASSES = 'classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };'
PAIR = 'pattern = "incast"; from = "h1"; to = "h0"; size = "4KB";'


def file(name: str, text: str) -> str:
    Path(name).write_text(text)
    return f"./{name}"


def group(members: Iterable[str], prefix: str = "m") -> str:
    return "{" + " ".join(f"{prefix}{i} = {{ {keys} }};" for i, keys in enumerate(members)) + "}"


def leaf_spine(hosts: int) -> Arguments:
    """Its ports grow as its hosts do."""
    return sets(f'fabric={{topology="leaf-spine"; leaves={hosts // 32}; hosts_per_leaf=32; '
                'spines=4}', "defaults.buffer.size=1GB")


def sim(lab: str, *jobs: str, transport: str = "", more: str = "") -> Arguments:
    profile = f"format = 1; jobs = {group(jobs)}; transport = {{ {transport} }}; {more}"
    return ["sim", lab, file("profile.cfg", profile), "--threads=1"]


def among_hosts(keys: str, lab: str = "leaf-spine", transport: str = ""
                ) -> Callable[[int], Arguments]:
    return lambda hosts: [*sim(lab, keys, transport=transport), *leaf_spine(hosts)]


def pairs(lab: str, *overrides: str, transport: str = "") -> Arguments:
    return [*sim(lab, PERMUTATION, transport=transport), *sets(*overrides)]


def as_check(arguments: Arguments) -> Arguments:
    return ["check", *(word for word in arguments[1:] if word != "--threads=1")]


def written_out(hosts: int) -> str:
    """A leaf-spine with each node and link written out."""
    leaves = hosts // 32
    text = "".join(f'leaf{i} = {{ ports = {group([""] * 36, "p")}; }};\n' for i in range(leaves))
    for spine in range(4):
        links = (f'link = "leaf{i}.p{32 + spine}";' for i in range(leaves))
        text += f'spine{spine} = {{ ports = {group(links, "p")}; }};\n'
    links = (f'link = "leaf{i // 32}.p{i % 32}";' for i in range(hosts))
    return file("lab.cfg", f"format = 1; {CLASSES} switches = {{ {text} }};"
                f'hosts = {group(links, "h")};'
                'defaults = { mode = "router"; buffer = { size = "1GB"; }; };')


def tenants(count: int) -> Arguments:
    members = (f'vni = {i + 1}; hosts = "h{i},h{i + count}"; layer = {2 + i % 2};'
               for i in range(count))
    jobs = f'pattern = "incast"; from = "h{count}"; to = "h0"; size = "4KB";'
    return [*sim(file("lab.cfg", f"format = 1; {CLASSES} defaults = {{ vxlan = {{ tenants = "
                      f"{group(members)}; }}; }};"), jobs), *leaf_spine(2 * count)]


def shared_leaves(count: int) -> Arguments:
    """Each tenant has a host on each of 64 leaves."""
    members = (f'vni = {i + 1}; hosts = "h{i}-h2047/32";' for i in range(count))
    return ["check", "leaf-spine", *leaf_spine(2048),
            *sets(f"defaults.vxlan.tenants={group(members)}")]


def routes(count: int) -> Arguments:
    members = ",".join(f'{{ to = "{IPv4Address(0x0A000000 + 4 * i)}/30"; via = "p8"; }}'
                       for i in range(count))
    lab = (TOP / "config/leaf-spine.cfg").read_text()
    lab += f"switches = {{ leaf0 = {{ routes = ({members}); }}; }};"
    return sim(file("lab.cfg", lab), PAIR)


def events(count: int) -> Arguments:
    cuts = (f'kind = "link-down"; link = "leaf{i % 32}-spine{i // 32 % 4}"; at = "{i}us"; '
            'duration = "500ns";' for i in range(count))
    return [*sim("leaf-spine", PAIR + 'start = "300us";', more=f"events = {group(cuts)};"),
            *leaf_spine(1024)]


def expectations(count: int) -> Arguments:
    expect = json.dumps([f"nodes.h{i}.ports.p0.drops == 0" for i in range(count)])
    return [*sim("leaf-spine", PERMUTATION, more=f"expect = {expect};"), *leaf_spine(count)]


def matrix(flows: int) -> Arguments:
    lines = "".join(f"{i % 32}->{(i % 32 + 1 + i % 31) % 32} id {i + 1} start {i} size 4000\n"
                    for i in range(flows))
    file("flows.cm", f"Nodes 32\nConnections {flows}\n{lines}")
    return sim("leaf-spine", 'pattern = "matrix"; file = "flows.cm"; time_unit = "us";')


def training(layers: int = 4, micro_batches: int = 4) -> Arguments:
    return sim("rail", 'pattern = "training"; parallel = { tp = 8; pp = 2; }; gpu_flops = 4e14;'
               f"model = {{ layers = {layers}; hidden = 64; parameters = {layers}e5; }};"
               f"batch = {{ sequence = 64; micro_batch = 1; micro_batches = {micro_batches}; }};")


def inference(requests: str, gpus: int = 64, decode: str = "tp = 8;", experts: str = ""
              ) -> Arguments:
    return [*sim("rail", f'pattern = "inference"; requests = {{ {requests} }};'
                 f"model = {{ layers = 2; kv_heads = 8; head_size = 8; {experts} }};"
                 'prefill = { ranks = "h0-h7"; tp = 8; step_time = "5us"; };'
                 f'decode = {{ ranks = "h8-h{gpus - 1}"; {decode} step_time = "12us"; }};'),
            *sets(f"fabric.servers={gpus // 8}")]


def requests(count: int, rate: float = 1e5) -> str:
    return f"rate = {rate}; count = {count}; prompt = 8; output = 16;"


def request_file(count: int) -> Arguments:
    file("requests.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n" + "".join(
        f"2023-11-16 18:17:03.{i * 7919 % count:06},8,16\n" for i in range(count)))
    return as_check(inference('file = "requests.csv";'))


def aicb(rows: int) -> Arguments:
    file("step.txt", f"HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 8\n{rows}\n"
         + "".join(f"layer{i} -1{' 3000 ALLREDUCE 4096' * 3} 100\n" for i in range(rows)))
    return sim("rail", 'pattern = "trace"; file = "step.txt";')


def aicb_csv(rows: int) -> Arguments:
    file("step.csv", "comm_type,comm_group,comm_group_size,msg_size,stage\n" + "".join(
        f"CommType.all_reduce,CommGroup.tp_group,8,{4096 + i},s{i}\n" for i in range(rows)))
    return sim("rail", 'pattern = "trace"; file = "step.csv";')


def comparison(arguments: Arguments) -> Commands:
    return [*arguments, "--json=result.json"], ["compare", "result.json", "result.json"]


def analysis(flows: int) -> Commands:
    job = f'pattern = "incast"; from = "all"; to = "h0"; size = {flows * 512}; qps = {flows // 8};'
    return ([*sim("star", job), "--capture=s0.p0=capture.pcap"],
            ["analyze", "capture.pcap", "--speed=100G", "--json=out.json"])


def sonic(ports: int) -> Arguments:
    names = [f"Ethernet{4 * i}" for i in range(ports)]
    return ["import", "sonic", "--output=imported.cfg", file("config_db.json", json.dumps({
        "PORT": {name: {"speed": "100000", "mtu": "9100", "admin_status": "up"} for name in names},
        "PORT_QOS_MAP": {name: {"pfc_enable": "3"} for name in names},
        "SCHEDULER": {"s": {"type": "DWRR", "weight": "14"}},
        "QUEUE": {f"{name}|{i}": {"scheduler": "s"} for name in names for i in range(8)}}))]


def tuning(trials: int, keys: int) -> Arguments:
    return ["tune", *sim("star", *[PAIR] * keys)[1:], f"--trials={trials}",
            "--minimize=jobs.m0.completion_s",
            *(f"--vary=jobs.m{i}.size=1KB..100KB" for i in range(keys))]


def qualification(hosts: int, *options: str) -> Arguments:
    return ["qualify", "qualify-1g", "--sim", *sets(f"fabric.hosts={hosts}"), *options]


PERMUTATION = 'pattern = "permutation"; ranks = "all"; size = "16KB";'
SMALL = 'ranks = "all"; size = "16KB";'
INCAST = 'pattern = "incast"; from = "all"; to = "h0"; size = "16KB";'
UET = 'protocol = "uet";'
EXPERTS = "hidden = 64; experts = 8; experts_per_token = 2;"
permutation = among_hosts(PERMUTATION)

# By name: the smaller size, and what gives weir's arguments for a size.
CASES: dict[str, tuple[int, Callable[[int], Commands]]] = {
    "hosts/sim": (640, permutation),
    "hosts/check": (640, lambda n: as_check(permutation(n))),
    "hosts/check-json": (640, lambda n: [*as_check(permutation(n)), "--json=out", "--dot=dot"]),
    "hosts/json": (320, lambda n: [*permutation(n), "--json=out"]),
    "hosts/html": (320, lambda n: [*permutation(n), "--html=out"]),
    "hosts/junit": (320, lambda n: [*permutation(n), "--junit=out"]),
    "hosts/compare": (320, lambda n: comparison(permutation(n))),
    "hosts/written-out": (640, lambda n: sim(written_out(n), PERMUTATION)),
    "hosts/written-out-check": (640, lambda n: ["check", written_out(n)]),
    "hosts/wildcard": (640, lambda n: [*permutation(n), *sets("hosts.h*.latency=1us")]),
    "hosts/endpoints": (400, lambda n: pairs("star", f"defaults.endpoints={n}")),
    "hosts/connect": (320, among_hosts(PERMUTATION, transport='connect = "cm";')),
    "hosts/bfd": (320, lambda n: [*permutation(n), *sets("switches.*.bfd.enabled=true")]),
    "hosts/lldp": (320, lambda n: [*permutation(n), *sets("defaults.lldp.enabled=true")]),
    "hosts/lag": (320, lambda n: [*permutation(n), *sets("fabric.host_links=2")]),
    "hosts/credits": (320, among_hosts(PERMUTATION, "credits")),
    "hosts/hpcc": (320, among_hosts(PERMUTATION, "telemetry", 'congestion = "hpcc";')),
    "hosts/uet": (320, among_hosts(PERMUTATION + 'class = "data";', "trimming", UET)),
    "hosts/in-network": (320, among_hosts(
        f'pattern = "allreduce"; algorithm = "in-network"; {SMALL}', "in-network")),
    "topology/star": (50, lambda n: pairs("star", f"fabric.hosts={n}", "defaults.buffer.size=1GB")),
    "topology/fat-tree": (4, lambda n: pairs("fat-tree", "fabric.k=16",
                                             f"fabric.hosts_per_leaf={n}")),
    "topology/rail": (40, lambda n: pairs("rail", f"fabric.servers={n}")),
    "topology/dual-plane": (20, lambda n: pairs("dual-plane", f"fabric.leaves={n}")),
    "topology/torus": (2, lambda n: pairs("torus", f"fabric.shape=[{n},8,8]")),
    "topology/dragonfly": (6, lambda n: pairs("dragonfly", "fabric.routers_per_group=16",
                                              "fabric.global_links=4", f"fabric.groups={n}")),
    "topology/dragonfly-plus": (6, lambda n: pairs("dragonfly-plus", "fabric.global_links=16",
                                                   f"fabric.groups={n}")),
    "pattern/incast": (320, among_hosts(INCAST)),
    "pattern/incast-uet": (320, among_hosts(INCAST + 'class = "data";', "trimming",
                                            UET + 'congestion = "rccc";')),
    "pattern/tree": (320, among_hosts(f'pattern = "allreduce"; algorithm = "tree"; {SMALL}')),
    "pattern/broadcast": (320, among_hosts(f'pattern = "broadcast"; {SMALL}')),
    "pattern/gather": (320, among_hosts(f'pattern = "gather"; {SMALL}')),
    "pattern/stream": (320, among_hosts(
        'pattern = "stream"; from = "all"; to = "h0-h31"; frames = 4;')),
    "pattern/rpc": (320, among_hosts(
        'pattern = "rpc"; from = "all"; to = "h0-h2"; request = 200; response = 200; calls = 2;')),
    # The size of these two is the square of the number of ranks.
    "pattern/all-to-all": (3000, lambda n: [*sim("star", f'pattern = "all-to-all"; {SMALL}'), *sets(
        f"defaults.endpoints={round(n ** 0.5 / 9)}")]),
    "pattern/ring": (10000, lambda n: [*sim("star", f'pattern = "allreduce"; {SMALL}'), *sets(
        f"fabric.hosts={round(n ** 0.5)}", "defaults.buffer.size=1GB")]),
    "pattern/background": (2, lambda n: sim(
        "star", f'pattern = "background"; cdf = "{TOP}/traffic-profiles/data/mice.cdf";'
        f'load = "40%"; duration = "{n}ms";')),
    "pattern/matrix": (5000, matrix),
    "qps/rc": (1000, lambda n: sim("star", INCAST + f"qps = {n};")),
    "qps/cm": (500, lambda n: sim("star", INCAST + f"qps = {n};", transport='connect = "cm";')),
    "qps/dcqcn": (400, lambda n: sim("star", INCAST.replace('"16KB"', f"{n * 8000}")
                                     + f"qps = {n};", transport='congestion = "dcqcn";')),
    "qps/uet": (400, lambda n: sim("star", INCAST + f"qps = {n};", transport=UET)),
    "qps/rccc": (400, lambda n: sim("star", INCAST + f"qps = {n};",
                                    transport=UET + 'congestion = "rccc";')),
    "qps/json": (500, lambda n: [*sim("star", INCAST + f"qps = {n};"), "--json=out"]),
    "jobs/together": (100, lambda n: sim("star", *[PERMUTATION + "iterations = 10;"] * n)),
    "jobs/in-turn": (100, lambda n: sim("star", PAIR, *(
        f'{PERMUTATION} iterations = 10; after = "m{i}";' for i in range(n)))),
    "jobs/with-hosts": (12, lambda n: [*sim("leaf-spine", *(
        f'pattern = "allreduce"; ranks = "h{32 * i}-h{32 * i + 31}"; size = "4KB";'
        for i in range(n))), *leaf_spine(32 * n)]),
    "jobs/html": (100, lambda n: [*sim("star", *[PAIR] * n), "--html=page", "--junit=junit"]),
    "jobs/compare": (100, lambda n: comparison(sim("star", *[PAIR] * n))),
    "jobs/in-network": (6, lambda n: sim("in-network", *[
        f'pattern = "allreduce"; algorithm = "in-network"; {SMALL}'] * n)),
    "events/sim": (12, events),
    "events/check": (12, lambda n: as_check(events(n))),
    "expectations": (320, expectations),
    "tenants/sim": (160, tenants),
    "tenants/check": (160, lambda n: as_check(tenants(n))),
    "tenants/tunnels": (3, shared_leaves),
    "routes/sim": (5000, routes),
    "routes/check": (5000, lambda n: as_check(routes(n))),
    "training/gpus": (160, lambda n: [*training(n // 16, 1), *sets(
        f"fabric.servers={n // 8}", f"jobs.m0.parallel.pp={n // 16}")]),
    "training/layers": (8, lambda n: training(layers=n)),
    "training/micro-batches": (8, lambda n: training(micro_batches=n)),
    "training/timeline": (4, lambda n: [*training(layers=n), "--timeline=out", "--html=page"]),
    "inference/requests": (1000, lambda n: inference(requests(n))),
    "inference/backlog": (1000, lambda n: inference(requests(n, 1e12))),
    "inference/gpus": (320, lambda n: inference(requests(2 * n), n)),
    "inference/experts": (100, lambda n: inference(requests(n), 64, "ep = 8;", EXPERTS)),
    "inference/file": (90000, request_file),
    "trace/aicb": (20, aicb),
    "trace/gpus": (160, lambda n: [*aicb(2), *sets(f"fabric.servers={n // 8}",
                                                   "jobs.m0.algorithm=tree")]),
    "trace/aicb-check": (2000, lambda n: as_check(aicb(n))),
    "trace/aicb-csv": (60, aicb_csv),
    "sweep": (20, lambda n: [*sim("star", PAIR), "--csv=out", "--json=json", "--html=page",
                             "--sweep=jobs.m0.size=" + ",".join(map(str, range(1, n + 1)))]),
    "analyze": (400, analysis),
    "import": (50, sonic),
    "tune/trials": (10, lambda n: tuning(n, 2)),
    "tune/keys": (1, lambda n: tuning(30, n)),
    "qualify/ports": (4, lambda n: qualification(n, "pfc-thresholds")),
    "qualify/learn": (3, lambda n: qualification(n, "--learn=twin.cfg")),
}
