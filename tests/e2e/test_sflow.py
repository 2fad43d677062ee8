# SPDX-License-Identifier: BSD-3-Clause
"""sFlow, as a collector on loopback receives it and tshark decodes it."""

import collections
import contextlib
import socket
import struct
import subprocess
import threading
import xml.etree.ElementTree

import pytest
from control_support import incast
from live_support import sets, wait_until
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, wrpcap
from shipped import INCAST, STAR

SO_RCVBUFFORCE = 33


class Collector:
    def __init__(self, address, folder):
        self._folder = folder
        self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                                     socket.SOCK_DGRAM)
        self._socket.bind((address, 0))
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 23)
        except PermissionError:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 23)
        self.datagrams = []
        self.overrides = (f"watch.sflow.collector={address}",
                          f"watch.sflow.udp_port={self._socket.getsockname()[1]}")
        self._thread = threading.Thread(target=self._receive)
        self._thread.start()

    def _receive(self):
        while datagram := self._socket.recv(2000):
            self.datagrams.append(datagram)

    def close(self):
        while self._thread.is_alive():
            self._socket.sendto(b"", self._socket.getsockname())
            self._thread.join(0.1)
        self._socket.close()

    def decode(self):
        """The datagrams' headers and their samples, each a dict by tshark's last word."""
        self.close()
        path = self._folder / "sflow.pcap"
        carrier = Ether(dst="02:00:00:00:00:02") / IP() / UDP(sport=6343, dport=6343)
        wrpcap(str(path), [carrier / datagram for datagram in self.datagrams])
        text = subprocess.run(
            ["tshark", "-r", path, "-o", "sflow.enable_dissection:FALSE", "-T", "pdml"],
            capture_output=True, text=True, check=True).stdout
        assert "_ws.malformed" not in text and "_ws.expert" not in text

        def fields(elements):
            return {field.get("name").split(".")[-1].removeprefix("sflow_"): field.get("show")
                    for field in elements}

        protos = xml.etree.ElementTree.fromstring(text).findall("packet/proto[@name='sflow']")
        return ([fields(proto) for proto in protos],
                [fields(sample.iter()) for proto in protos
                 for sample in proto.findall("field[@name='']")])


@pytest.fixture
def collector(request, tmp_path):
    try:
        made = Collector(getattr(request, "param", "127.0.0.1"), tmp_path)
    except OSError as error:
        pytest.skip(f"cannot listen on that loopback address: {error}")
    yield made
    made.close()


def numbers(samples, key):
    return [int(sample[key], 0) for sample in samples]


def by_interface(samples, sample_type):
    groups = collections.defaultdict(list)
    for sample in samples:
        if sample["sampletype"] == str(sample_type):
            groups[int(sample.get("index") or sample["source_id_index"])].append(sample)
    for group in groups.values():
        assert numbers(group, "sequence_number") == list(range(1, len(group) + 1))
    return groups


def export(sim, collector, *overrides, options=()):
    """Simulates a small incast whose switch exports to the collector."""
    return sim(STAR, INCAST, "jobs.incast.size=1MB", "jobs.incast.from=h1-h4", "expect=[]",
               *collector.overrides, *overrides, options=options).json


@pytest.mark.parametrize("collector", ["127.0.0.1", "::1"], indirect=True)
def test_each_sample_is_the_frame_that_its_pool_names(sim, collector, tmp_path):
    result = export(sim, collector, "watch.sflow.sample=10", "watch.sflow.direction=both",
                    "watch.sflow.ports=s0.p0", "watch.sflow.snap=131",
                    options=("--capture", "s0.p0=p0.pcap"))
    headers, samples = collector.decode()
    with contextlib.closing(RawPcapReader(str(tmp_path / "p0.pcap"))) as reader:
        frames = [data for data, _ in reader]
    taken, = by_interface(samples, 1).values()
    assert numbers(headers, "sequence_number") == list(range(1, result["sflow"]["datagrams"] + 1))
    assert {header.get("agent") or header["v6"] for header in headers} <= {"127.0.0.1", "::1"}
    assert max(map(len, collector.datagrams)) <= 1400
    assert len(taken) == result["sflow"]["flow_samples"] == pytest.approx(len(frames) / 10, rel=0.2)
    pools = numbers(taken, "sample_pool")
    assert len({b - a for a, b in zip(pools, pools[1:])}) > 10
    for sample, pool in zip(taken, pools):
        frame = frames[pool - 1]
        received = frame[6:12] == frames[-1][6:12]  # the last is h0's ACK
        held = bytes.fromhex(sample["header"].replace(":", ""))
        assert held[:int(sample["sampled_header_length"])] == frame[:131]
        assert [int(sample[key], 0) for key in (
            "frame_length", "payload_stripped", "sampling_rate", "dropped_packets",
            "input_interface", "output_interface")] == [
                len(frame) + 4, 4, 10, 0, received, not received]


def test_counters_agree_with_the_result(sim, collector):
    result = export(sim, collector, "watch.sflow.sample=0", "watch.sflow.interval=100us",
                    "watch.sflow.agent=192.0.2.1", "jobs.incast.class=bulk",
                    "classes.bulk.limit=1MB", 'transport={timeout="50us"; retries=1000}',
                    "switches.s0.ports.p1.impair.loss=0.01",
                    "switches.s0.ports.p2.impair.bit_error_rate=1e-6")
    headers, samples = collector.decode()
    groups = by_interface(samples, 2)
    received = b"".join(collector.datagrams)
    assert {header["agent"] for header in headers} == {"192.0.2.1"}
    assert len(samples) == result["sflow"]["counter_samples"]
    assert int(result["elapsed_s"] / 100e-6) + 2 >= len(groups[1]) > 4
    assert numbers(groups[1], "ifoutoct") == sorted(numbers(groups[1], "ifoutoct"))
    for index, (name, port) in enumerate(result["nodes"]["s0"]["ports"].items(), 1):
        last = {key: int(value, 0) for key, value in groups[index][-1].items()
                if key.startswith("if") and value.isdigit()}
        reasons = port["drop_reasons"]
        # tshark 4.0 does not know the port name, record 1005.
        assert struct.pack("!III8s", 1005, 12, 5, f"s0.{name}".encode()) in received
        assert (last["ifindex"], last["ifspeed"], last["iftype"]) == (index, 100e9, 6)
        assert last["ifinoct"] == port["rx_bytes"] + 4 * port["rx_frames"]
        assert last["ifoutoct"] == port["tx_bytes"] + 4 * port["tx_frames"]
        assert last["ifoutpkt"] + last["ifoutmcast"] + last["ifoutbcast"] == port["tx_frames"]
        assert (last["ifinpkt"] + last["ifinmcast"] + last["ifinbcast"] + last["ifindisc"]
                + last["ifinerr"]) == port["rx_frames"]
        assert last["ifoutbcast"] > 0
        assert (last["ifindisc"], last["ifinerr"], last["ifoutdisc"]) == (
            reasons["impair_loss"], reasons["fcs"], reasons["queue_limit"])
    assert all(int(groups[index][-1][key]) > 0
               for index, key in [(1, "ifoutdisc"), (2, "ifindisc"), (3, "ifinerr")])


def test_a_port_whose_link_is_down_says_so(sim, collector):
    export(sim, collector, "watch.sflow.sample=0", "switches.s0.ports.idle={}",
           'events={cut={kind="link-down"; link="h8-s0"; at="10us"}}')
    groups = by_interface(collector.decode()[1], 2)
    assert [groups[index][-1]["ifoper_status"] for index in (8, 9, 10)] == ["1", "0", "0"]


def test_samples_without_room_are_reported_as_drops(sim, collector):
    result = export(sim, collector, "watch.sflow.sample=1", "watch.sflow.interval=0",
                    "watch.sflow.ports=s0.p0", "watch.sflow.direction=tx", "watch.sflow.snap=14",
                    "jobs.incast.size=4500KB", "transport.pmtu=1024")
    del collector.datagrams[1:-2]
    _, samples = collector.decode()
    sflow = result["sflow"]
    assert sflow["dropped_samples"] >= int(samples[-1]["dropped_packets"]) > 0
    assert sflow["flow_samples"] + sflow["dropped_samples"] == (
        result["nodes"]["s0"]["ports"]["p0"]["tx_frames"])
    assert all(int(sample["sequence_number"]) + int(sample["dropped_packets"])
               == int(sample["sample_pool"]) for sample in samples)


def test_a_live_run_exports_as_it_goes_and_outlives_its_collector(weir, collector):
    process = weir.start("run", STAR, INCAST, "--slowdown", 100, "--json", "-",
                         *sets(*collector.overrides),
                         *sets("defaults.buffer.size=4MiB", "tester.ring_slots=64",
                               "tester.memory=16MiB", "jobs.incast.size=100GB",
                               'transport={timeout="1h"}', "watch.sflow.sample=50",
                               "watch.sflow.interval=1ms"))
    wait_until(lambda: len(collector.datagrams) > 20)
    collector.close()
    result = process.stop().json
    del collector.datagrams[20:]
    headers, samples = collector.decode()
    assert numbers(headers, "sequence_number") == list(range(1, 21))
    assert numbers(headers, "sysuptime") == sorted(numbers(headers, "sysuptime"))
    assert by_interface(samples, 1) and sorted(by_interface(samples, 2)) == list(range(1, 10))
    assert result["sflow"]["datagrams"] > 20 and result["totals"]["drops"] == 0


def test_sflow_is_turned_on_and_off_and_moved_while_the_lab_runs(weir, collector, tmp_path):
    running = incast(weir, tmp_path)

    def wait_for_datagrams(at):
        count = len(at.datagrams)
        wait_until(lambda: len(at.datagrams) > count + 3)

    with contextlib.closing(Collector("127.0.0.1", tmp_path)) as second:
        running.ctl("set", *collector.overrides, "watch.sflow.ports=s0.p1", "watch.sflow.sample=10")
        wait_for_datagrams(collector)
        running.set("watch.sflow.enabled=false")
        running.wait_for_more("s0.p1", "rx_frames")
        running.set("watch.sflow.enabled=true")
        wait_for_datagrams(collector)
        running.set(*second.overrides, "watch.sflow.sample=20")
        wait_for_datagrams(second)
        before = running.port("s0.p1")
        running.ctl("reload")
        after = running.port("s0.p1")
        result = running.stop()
        wait_until(lambda: len(collector.datagrams + second.datagrams)
                   == result["sflow"]["datagrams"])
        (headers, samples), (more_headers, more_samples) = collector.decode(), second.decode()

    # Each collector has the samples of its own time, and every sequence goes on without a gap.
    assert {sample.get("sampling_rate") for sample in samples} == {"10", None}
    assert {sample.get("sampling_rate") for sample in more_samples} == {"20", None}
    assert numbers(headers + more_headers, "sequence_number") == list(
        range(1, result["sflow"]["datagrams"] + 1))
    [taken] = by_interface(samples + more_samples, 1).values()
    [counters] = by_interface(samples + more_samples, 2).values()
    assert len(taken) == result["sflow"]["flow_samples"]
    assert numbers(taken, "sample_pool") == sorted(set(numbers(taken, "sample_pool")))
    # Counters are sent at each start and stop, and include the time when sFlow was off.
    assert len(counters) == result["sflow"]["counter_samples"] == 6
    assert before["rx_frames"] <= int(counters[-1]["ifinpkt"]) <= after["rx_frames"]
    assert before["pfc_tx_frames"] <= int(counters[-1]["ifoutmcast"]) <= after["pfc_tx_frames"]
    assert result["totals"]["drops"] == 0
