# SPDX-License-Identifier: BSD-3-Clause
"""A capture or an event file whose reader has stopped holds up neither traffic nor the end."""

import os
import signal
import struct

import control_support as control
import pytest
from conftest import ROOT
from live_support import SMALL, port_of, sets, wait_until
from nightly_support import ENDLESS, SIM
from shipped import INCAST, STAR

SPOOL_BYTES = 64 << 20
# More than the spool holds. With this timeout, no stall makes a sender repeat itself.
LONG_INCAST = sets("jobs.incast.size=10MB", 'transport={timeout="1h"}', "expect=[]")


@pytest.fixture
def fifo(tmp_path):
    """The reading end of `fifo`, which nothing reads unless the test does."""
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        os.set_blocking(reader.fileno(), True)
        yield reader


def whole_frames(pcap):
    at, frames = 24, 0
    while at + 16 <= len(pcap):
        at += 16 + struct.unpack_from("I", pcap, at + 8)[0]
        frames += at <= len(pcap)
    return frames


def catches_sigterm(process):
    with open(f"/proc/{process.popen.pid}/status") as status:
        mask = next(line.split()[1] for line in status if line.startswith("SigCgt"))
    return int(mask, 16) >> (signal.SIGTERM - 1) & 1


def is_asleep(process):
    with open(f"/proc/{process.popen.pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "S"


def test_a_switch_goes_on_and_counts_what_its_capture_missed(weir, tmp_path, fifo):
    switch = control.switch(weir, tmp_path, "--slowdown", 100, "--capture", "s0.p0=fifo")
    weir("gen", STAR, INCAST, *SMALL, *LONG_INCAST, "--slowdown", 100, "--link-socket", "link",
         code=0)
    switch.ctl("set", "classes.roce.weight=2")
    assert switch.metrics()("weir_port_tx_bytes_total", port="p0") > SPOOL_BYTES
    assert switch.get("/v1/captures")["captures"][0]["missed_frames"] > 0
    outcome = switch.process.stop(0, signal.SIGTERM)

    port = port_of(outcome.json, "s0.p0")
    frames, missed = port["capture"]["frames"], port["capture"]["missed_frames"]
    assert frames == whole_frames(fifo.read()) > 0
    assert frames + missed == port["rx_frames"] + port["tx_frames"]
    assert f"the capture fifo lacks {missed} frames" in outcome.stderr


def test_a_simulation_waits_for_its_reader_and_misses_nothing(weir, fifo):
    process = weir.start("sim", STAR, INCAST, *LONG_INCAST, "--capture", "h0=fifo", "--json", "-",
                         *sets('expect=["nodes.h0.ports.p0.capture.missed_frames == 0"]'))
    pcap = wait_until(fifo.read)
    port = port_of(process.wait(0).json, "h0.p0")
    assert len(pcap) > SPOOL_BYTES
    assert whole_frames(pcap) == port["capture"]["frames"] == port["rx_frames"] + port["tx_frames"]


def test_sigterm_ends_a_simulation_that_waits_for_its_reader(weir, fifo):
    process = weir.start(*SIM, *ENDLESS, "--capture", "h0=fifo", "--json", "-")
    wait_until(lambda: len(fifo.read(100_000)) == 100_000)
    assert port_of(process.stop(3, signal.SIGTERM).json, "h0.p0")["capture"]["missed_frames"] > 0


def test_events_that_are_never_read_are_an_error_and_no_hang(weir, fifo):
    process = weir.start("sim", STAR, ROOT / "traffic-profiles/microburst.cfg", "--events", "fifo",
                         *sets("watch.microbursts.threshold=10KB",
                               "jobs.bursts.iterations=10000000"))
    wait_until(lambda: len(fifo.read(1000)) == 1000)
    # A simulation waits for a slow reader, and sleeps for no other reason.
    wait_until(lambda: is_asleep(process))
    assert "it had stalled" in process.stop(2, signal.SIGTERM).stderr


@pytest.mark.parametrize("args", [("--capture", "h0=fifo"), ("--events", "fifo")])
def test_sigterm_ends_the_wait_for_a_first_reader(weir, tmp_path, args):
    os.mkfifo(tmp_path / "fifo")
    process = weir.start(*SIM, *args)
    wait_until(lambda: catches_sigterm(process))
    assert "before anything read the FIFO" in process.stop(3, signal.SIGTERM).stderr


def test_a_recording_that_stalls_holds_up_neither_ctl_nor_sigterm(weir, tmp_path):
    running = control.incast(weir, tmp_path, *sets('watch.recorder={ports="h0"; after=1}'))
    # Its temporary file is a FIFO without a reader, which stands in for a disk that hangs.
    os.mkfifo(tmp_path / f".weir-{running.process.popen.pid}.pcap.tmp")
    running.set("hosts.h0.impair.loss=10%")
    for _ in range(20):
        running.wait_for_more("h0", "drops")
    outcome = running.process.stop(2, signal.SIGTERM)
    assert "the recorder's folder had stalled" in outcome.stderr
    assert port_of(outcome.json, "h0.p0")["recorder"]["missed_triggers"] > 0
