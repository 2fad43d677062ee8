# SPDX-License-Identifier: BSD-3-Clause
"""MACsec beside the library that it calls. Both count the payload of each call to GCM."""
import os
import secrets
from pathlib import Path
from unittest import mock

from .rig import PATIENCE_S, TOP, Rig, run
from .weir import run_weir, without_drops

PAYLOAD_BITS = 8 * 4096
# A host encrypts a frame, the switch decrypts and encrypts it, and a host decrypts it.
CALLS_PER_FRAME = 4


def library(rig: Rig) -> float:
    program = rig.folder / "gcm"
    if not program.exists():
        run(["cc", "-O2", "-o", program, Path(__file__).with_name("gcm.c"), "-lIPSec_MB"])
    calls = run(["taskset", "-c", rig.cpu, program, rig.seconds],
                timeout_s=rig.seconds + PATIENCE_S)
    return float(calls) * PAYLOAD_BITS


def weir(rig: Rig) -> float:
    keys = rig.folder / "macsec.keys"
    keys.touch(0o600)
    keys.write_text(f"an=0 key={secrets.token_hex(32)}\n")
    # The links are faster than one core, and the job lasts about as long as a sample should.
    overrides = (f"defaults.macsec.key_file={keys}", "fabric.hosts=2", "defaults.speed=400G",
                 "jobs.incast.size=100MB", f"jobs.incast.iterations={1 + int(30 * rig.seconds)}")
    with mock.patch.dict(os.environ, WEIR_STATE_DIR=str(rig.folder)):
        result = run_weir(rig, "run", TOP / "config/macsec.cfg",
                          TOP / "traffic-profiles/incast.cfg",
                          *(word for override in overrides for word in ("--set", override)))
    return CALLS_PER_FRAME * without_drops(result)["jobs"]["incast"]["goodput_bps"]
