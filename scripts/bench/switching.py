# SPDX-License-Identifier: BSD-3-Clause
"""weir's switch on more than two ports: as a bridge or a router, and on two workers."""
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterable, Optional

from . import frames
from .frames import Traffic
from .rig import Failure, Rig
from .weir import BRIDGE_LAB, forwarded_pps, run_weir

# The sides that each port sends to. A second worker gets the second half of the ports.
Layout = tuple[tuple[int, ...], ...]
PAIRS = ((1,), (0,), (3,), (2,))
CROSSING = ((2,), (3,), (0,), (1,))
STATIONS = 100_000


def any_to_any(ports: int) -> Layout:
    return tuple(tuple(to for to in range(ports) if to != side) for side in range(ports))


def halves(ports: int) -> Layout:
    """Each half of the ports sends to the other. To a router, a half is one group of next hops."""
    low, high = tuple(range(ports // 2)), tuple(range(ports // 2, ports))
    return (high,) * len(low) + (low,) * len(high)


@dataclass(frozen=True)
class Setup:
    layout: Layout
    traffic: Traffic = Traffic()
    balance: Optional[str] = None  # a router's mode; None for a bridge
    workers: int = 1


def router(ports: int, balance: str, traffic: Traffic = Traffic()) -> Setup:
    return Setup(halves(ports), replace(traffic, routed=True), balance)


MESH = halves(4)
BRIDGE = Setup(MESH)
CLASSES = Setup(MESH, Traffic(dscps=(3, 0, 48)))
SIXTEEN_PORTS = Setup(any_to_any(16), Traffic(hosts=64))
# Each large case has a twin with small tables, whose files cost the driver as much to replay.
LONG_FILES = Traffic(flows=STATIONS // 4)
MANY_STATIONS = replace(LONG_FILES, hosts=STATIONS // 4)
MIXED_SIZES = Traffic(frames.MIXED_BYTES, flows=frames.ROUTES // 4)
VTEPS = {layer: Setup(MESH, Traffic(routed=True, vxlan=layer)) for layer in (2, 3)}
LAG = Setup(MESH, Traffic(lag=True))
MANY_ROUTES = replace(MIXED_SIZES, ipv6=True)


def listed(values: Iterable[object]) -> str:
    return "[" + ", ".join(f'"{value}"' for value in values) + "]"


def port_text(rig: Rig, setup: Setup, side: int) -> str:
    keys = f'device = "{rig.device(frames.Feed(side, setup.layout[side], setup.traffic))}";'
    if setup.traffic.routed and not (setup.traffic.vxlan == 2 and side < frames.FIRST_UPLINK):
        keys += f' mac = "{frames.router_mac(side).hex(":")}";'
        keys += (f' ip = "{frames.link_ipv6(side, 1)}/64"; vlan = {frames.vlan(side)};'
                 if setup.traffic.ipv6 else f' ip = "10.0.{side}.1/24";')
    return f"p{side} = {{ {keys} }};"


def route_text(sides: tuple[int, ...], traffic: Traffic) -> str:
    """Any of those sides' gateways leads to all of their hosts."""
    if traffic.ipv6:
        to = listed(frames.prefixes()[sides[0] // 2])
        via = listed(frames.link_ipv6(side, 2) for side in sides)
    else:
        to = listed(f"198.18.{side}.0/24" for side in sides)
        via = listed(f"10.0.{side}.2" for side in sides)
    return f"{{ to = {to}; via = {via}; }}"


def vtep_text(layer: int) -> str:
    """Ports 0 and 1 are a tenant, and ports 2 and 3 lead to its one other VTEP."""
    routes = (f'router_mac = "{frames.FAR_VTEP_MAC.hex(":")}"; to = "198.18.0.0/16";'
              if layer == 3 else "")
    return f"""mode = "router";
        routes = ({{ to = "{frames.FAR_VTEP}/32"; via = ["10.0.2.2", "10.0.3.2"]; }});
        vxlan = {{ source = "{frames.VTEP}"; router_mac = "{frames.VTEP_MAC.hex(":")}";
          tenants = {{ t = {{ vni = {frames.VNI}; layer = {layer}; ports = ["p0", "p1"];
                              remotes = ({{ vtep = "{frames.FAR_VTEP}"; {routes} }}); }}; }}; }};"""


def write_lab(rig: Rig, setup: Setup) -> Path:
    """bridge.cfg, with another switch."""
    ports = " ".join(port_text(rig, setup, side) for side in range(len(setup.layout)))
    keys = f"mac_entries = {STATIONS};" if setup.traffic == MANY_STATIONS else ""
    if setup.traffic.lag:
        keys = 'lags = { po0 = { ports = ["p2", "p3"]; }; };'
    elif setup.traffic.vxlan != 0:
        keys = vtep_text(setup.traffic.vxlan)
    elif setup.balance is not None:
        routes = ", ".join(route_text(sides, setup.traffic) for sides in sorted(set(setup.layout)))
        keys = f'mode = "router"; balance = {{ mode = "{setup.balance}"; }}; routes = ({routes});'
    # Each port's headroom takes about 2 MiB.
    keys += f' buffer = {{ size = "{max(32, 4 * len(setup.layout))}MiB"; }};'
    path = rig.folder / "switch.cfg"
    path.write_text(BRIDGE_LAB.read_text().partition("\nswitches")[0]
                    + f"\nswitches = {{ s0 = {{ ports = {{ {ports} }}; {keys} }}; }};\n")
    return path


def forward(rig: Rig, setup: Setup) -> float:
    lcores = f"{rig.other_cpu},{rig.cpu}" if setup.workers == 2 else rig.cpu
    result = run_weir(rig, "switch", write_lab(rig, setup), "--duration", f"{rig.seconds:f}s",
                      lcores=lcores)
    ports = result["nodes"]["s0"]["ports"].values()
    # A router holds only so many frames until each port's first one has brought its gateway.
    early = min(sum(port["drop_reasons"].get("no_neighbour", 0) for port in ports), 32 * len(ports))
    drops = result["totals"]["drops"] + result["tester"]["drops"] - early
    if result["verdict"] == "invalid" or drops != 0:
        raise Failure("; ".join(result["reasons"]) or f"weir dropped {drops} frames")
    if setup.balance is not None and not all(port["balanced_bytes"] for port in ports):
        raise Failure("weir did not balance over every port")
    if setup.traffic.vxlan != 0 and any(
            port["encapsulated_frames"] + port["decapsulated_frames"] < 0.99 * port["rx_frames"]
            for port in ports):
        raise Failure("not all of the frames entered or left a tunnel")
    return forwarded_pps(result)
