# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's testpmd: the limit for anything that reads a frame, or makes one."""
import os
import re
import time

from .rig import PATIENCE_S, WARM_UP_S, Failure, Rig, background, last_lines, run


def version() -> str:
    return run(["pkg-config", "--modversion", "libdpdk"]).strip()


def sent_pps(rig: Rig, devices: list[str], *options: str) -> float:
    anywhere = ",".join(str(cpu) for cpu in sorted(os.sched_getaffinity(0)))
    command = [
        "dpdk-testpmd", f"--lcores=0@({anywhere}),1@{rig.cpu}",
        "--no-huge", "-m1024", "--no-pci", "--no-shconf", "--no-telemetry",
        *(f"--vdev={port}" for port in devices),
        "--", "--interactive", "--no-flush-rx", "--no-mlockall", "--total-num-mbufs=16384",
        *options,
    ]
    env = {**os.environ, "RUNTIME_DIRECTORY": str(rig.folder)}
    # Each "show" gives the rates since the last, by testpmd's own clock.
    script = [("start", WARM_UP_S), ("show port stats all", rig.seconds),
              ("show port stats all", 0), ("quit", 0)]
    with background(command, rig.folder / "testpmd.log", env) as testpmd:
        testpmd.wait_until(lambda: "testpmd>" in testpmd.output())
        for line, pause_s in script:
            testpmd.process.stdin.write(f"{line}\n".encode())
            time.sleep(pause_s)
        testpmd.process.wait(PATIENCE_S)
        rates = [int(rate) for rate in re.findall(r"Tx-pps:\s*(\d+)", testpmd.output())]
        if len(rates) != 2 * len(devices) or 0 in rates[len(devices):]:
            raise Failure(f"testpmd did not forward: {last_lines(testpmd.output())}")
    return sum(rates[len(devices):])


def forward(rig: Rig, frame_bytes: int) -> float:
    return sent_pps(rig, rig.ports(frame_bytes), "--forward-mode=macswap")


def stream(rig: Rig, frame_bytes: int) -> float:
    return sent_pps(rig, ["net_null0,no-rx=1"], "--forward-mode=txonly", "--txonly-multi-flow",
                    f"--txpkts={frame_bytes}", "--mbuf-size=4352")
