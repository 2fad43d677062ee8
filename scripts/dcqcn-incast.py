#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Prints the steady state of K:1 incast under the DCQCN paper's settings.

docs/reference/transport.md sets the figures beside the paper's.
"""

import argparse
import json
import pathlib
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[1]
PROFILE = """format = 1;
transport = {{ congestion = "dcqcn"; dcqcn = {{ preset = "paper"; }}; }};
jobs = {{ incast = {{ pattern = "incast"; from = "h1-h{senders}"; to = "h0"; size = "1TB"; }}; }};
"""
# Column, and its decimals.
COLUMNS = {"K": 0, "wire_Gb/s": 2, "goodput_Gb/s": 2, "fairness": 3, "marked_%": 3, "fluid_%": 3,
           "p50_KB": 0, "fluid_KB": 0, "p95_KB": 0, "p99_KB": 0, "pauses": 0, "drops": 0}
# FCS, preamble and gap; and with the headers and the ICRC.
GAP_BYTES, OVERHEAD_BYTES = 24, 82


def fluid_marking(flow_fps, frame_bytes):
    """The marking probability at which DCQCN's fluid model holds a flow at `flow_fps`."""
    cnp_s, timer_s, steps = 50e-6, 55e-6, 5
    additive_fps = 40e6 / 8 / frame_bytes
    periods_frames = (10e6 / frame_bytes, timer_s * flow_fps)  # the byte counter, and the timer

    def surplus(p):
        alpha = 1 - (1 - p) ** (timer_s * flow_fps)
        cuts = (1 - (1 - p) ** (cnp_s * flow_fps)) / cnp_s
        events = [flow_fps * p * (1 - p) ** n / (1 - (1 - p) ** n) for n in periods_frames]
        additive = sum(rate * (1 - p) ** (steps * n) for rate, n in zip(events, periods_frames))
        # Rt - Rc at which Rc is steady, and then how fast Rt moves.
        gap_fps = flow_fps * alpha * cuts / sum(events)
        return additive_fps * additive - gap_fps * cuts

    low, high = 1e-9, 0.5
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if surplus(middle) > 0 else (low, middle)
    return low


def fluid_queue_bytes(marking):
    """Where the paper's marking curve has that probability. It jumps to 1 at Kmax."""
    kmin_bytes, kmax_bytes, pmax = 5e3, 200e3, 0.01
    return kmin_bytes + min(marking / pmax, 1) * (kmax_bytes - kmin_bytes)


def simulate(options, senders, duration_ms):
    command = [options.weir, "sim", ROOT / "config/dcqcn-paper.cfg", "/dev/stdin", "--json", "-",
               "--duration", f"{duration_ms}ms", "--seed", options.seed]
    command += [word for setting in options.set for word in ("--set", setting)]
    try:
        done = subprocess.run(command, input=PROFILE.format(senders=senders), text=True,
                              capture_output=True, check=False)
    except OSError as error:
        sys.exit(f"{options.weir}: {error.strerror}; run scripts/build.sh, or give --weir")
    # The job is meant to outlast the run, which therefore fails.
    if done.returncode != 1:
        sys.exit(done.stderr.strip() or f"weir exited with {done.returncode}")
    return json.loads(done.stdout)


def measure(options, senders):
    """A run repeats exactly, so a shorter one is its start, which can be subtracted."""
    start = simulate(options, senders, options.warm_up)
    whole = simulate(options, senders, options.duration)

    def since_start(path):
        before, after = start, whole
        for key in path.split("."):
            before, after = before[key], after[key]
        return after - before

    port = whole["nodes"]["s0"]["ports"]["p0"]
    span_s = since_start("elapsed_s")
    frames = since_start("jobs.incast.data_rx_frames")
    payload_bytes = since_start("jobs.incast.delivered_bytes")
    wire_bytes = (since_start("nodes.s0.ports.p0.tx_bytes")
                  + GAP_BYTES * since_start("nodes.s0.ports.p0.tx_frames"))
    frame_bytes = payload_bytes / frames + OVERHEAD_BYTES
    marking = fluid_marking(port["speed_bps"] / 8 / frame_bytes / senders, frame_bytes)
    # A lone sender cannot exceed the link, and the model's constants are the paper's.
    modelled = senders > 1 and not any(".ecn" in s or ".dcqcn" in s for s in options.set)
    return {
        "K": senders,
        "wire_Gb/s": 8 * wire_bytes / span_s / 1e9,
        "goodput_Gb/s": 8 * payload_bytes / span_s / 1e9,
        "fairness": whole["jobs"]["incast"]["fairness"],
        "marked_%": 100 * since_start("jobs.incast.ecn_marked_frames") / frames,
        "fluid_%": 100 * marking if modelled else None,
        "fluid_KB": fluid_queue_bytes(marking) / 1e3 if modelled else None,
        **{f"{p}_KB": port["queue"][f"{p}_bytes"] / 1e3 for p in ("p50", "p95", "p99")},
        "pauses": since_start("totals.pfc_tx_frames"),
        "drops": whole["totals"]["drops"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("senders", metavar="K", type=int, nargs="*", default=range(1, 21),
                        help="numbers of senders (default: 1 to 20)")
    parser.add_argument("--duration", metavar="MS", type=int, default=1000,
                        help="of each run (default: 1000)")
    parser.add_argument("--warm-up", metavar="MS", type=int, default=200,
                        help="left out of rates, marks and pauses (default: 200)")
    parser.add_argument("--set", metavar="PATH=VALUE", action="append", default=[],
                        help="passed to weir")
    parser.add_argument("--seed", default="1", help="passed to weir")
    parser.add_argument("--weir", default=ROOT / "build/app/weir", help="the binary")
    options = parser.parse_args()
    if not 0 < options.warm_up < options.duration:
        parser.error("--warm-up must be above 0 and below --duration")

    print("  ".join(f"{name:>2}" for name in COLUMNS))
    for senders in options.senders:
        row = measure(options, senders)
        print("  ".join(("-" if row[name] is None else f"{row[name]:.{decimals}f}")
                        .rjust(max(len(name), 2)) for name, decimals in COLUMNS.items()),
              flush=True)


if __name__ == "__main__":
    main()
