# SPDX-License-Identifier: BSD-3-Clause
"""weir qualify against a Linux bridge and a Linux router on veth: they forward, and no more."""

import pathlib

import pytest
from live_support import sets
from namespaces import Namespace, veth

pytestmark = pytest.mark.alone

PORTS = range(4)
LAB = """
format = 1;
classes = {
  roce = { priority = 3; dscp = [26]; lossless = true;
           ecn = { kmin = "20KB"; kmax = "80KB"; pmax = 0.2; }; };
  cnp  = { priority = 6; dscp = [48]; strict = true; };
};
defaults = { speed = "100M"; mtu = 1500; };
switches = { s0 = { external = true; mode = "%s"; buffer = { size = "512KiB"; alpha = 0.5; };
                    watchdog = { detect = "200ms"; restore = "50ms"; poll = "10ms"; };
                    ports = { %s }; }; };
hosts = { %s };
"""
FORWARDING = ["rfc2544", "rfc8239-microburst", "roce-allreduce"]
# What each says of a device that has no PFC, no ECN and no queue.
MISSING = {
    "pfc-lossless-stops": "p0: 16 of 16 frames reached h0",
    "ecn-curve": "no queue can be built",
    "rfc8239-buffer": "never filled its queue",
    "roce-incast": "no sender was paused",
}


class Linux:
    """Four veth pairs, from weir's namespace to one that bridges or routes them."""

    def __init__(self, weir, folder, tester, device, mode):
        self._weir, self._tester, self.device = weir, tester, device
        self._lab = folder / "linux.cfg"
        routes = mode == "router"
        ports = hosts = ""
        if routes:
            device.forward(4)
        else:
            device.run("ip link add br0 type bridge mcast_snooping 0")
            device.run("ip link set br0 addrgenmode none up")
        for n in PORTS:
            veth(tester, f"t{n}", device, f"p{n}")
            device.run(f"ip address add 198.18.{n}.1/24 dev p{n}" if routes
                       else f"ip link set p{n} master br0")
            ports += f'p{n} = {{ ip = "198.18.{n}.1/24"; }};' if routes else f"p{n} = {{}};"
            address = f'ip = "198.18.{n}.10/24"; gateway = "198.18.{n}.1";' if routes else ""
            hosts += f'h{n} = {{ link = "s0.p{n}"; device = "iface:t{n}"; {address} }};'
        self._lab.write_text(LAB % (mode, ports, hosts))

    def qualify(self, *names, options=(), **keywords):
        """The results of these tests, with another try for each that a stall made invalid."""
        tests = {}
        for _ in range(3):
            outcome = self._weir("qualify", self._lab, *names, *options, "--json", "-",
                                 prefix=self._tester.prefix, **keywords)
            assert outcome.code in (0, 1, 3) and outcome.stdout, outcome.stderr
            tests |= outcome.json["tests"]
            if not (names := [name for name in tests if tests[name]["verdict"] == "invalid"]):
                return tests
        pytest.skip(f"this machine is too busy for {names}")


@pytest.fixture
def linux(weir, tmp_path):
    made = []

    def make(mode):
        made.append(Namespace())
        made.append(Namespace())
        return Linux(weir, tmp_path, *made, mode)

    yield make
    for namespace in made:
        namespace.close()


@pytest.mark.parametrize("mode", ["bridge", "router"])
def test_linux_forwards_but_neither_pauses_nor_marks(linux, mode):
    tests = linux(mode).qualify(*FORWARDING, *MISSING)
    latency = tests.pop("rfc2544-latency")
    assert latency["verdict"] == "skip" and "no `latency`" in latency["reasons"][0]
    assert latency["measured"]["idle_latency_64_s"] > 0
    for name, test in tests.items():
        # On a busy machine the tester may never reach line rate.
        if test["verdict"] == "skip" and "limited by the tester" in test["reasons"][0]:
            continue
        assert test["verdict"] == ("fail" if name in MISSING else "pass"), (name, test["reasons"])
    for name, reason in MISSING.items():
        assert reason in tests[name]["reasons"][0]
    assert tests["rfc8239-buffer"]["measured"]["buffer_1518_bytes"] is None


def test_a_latency_that_may_be_the_testers_own_is_no_pass(linux):
    """Two system calls and a bridge take longer than this lab allows, and less than 20 us more."""
    lab = ("defaults.speed=1G", "defaults.delay=0", "switches.s0.latency=10ns",
           "switches.s0.cut_through=true")
    test = linux("bridge").qualify("rfc2544-latency", options=sets(*lab))["rfc2544-latency"]
    assert test["measured"]["idle_latency_64_s"] > 1.1 * test["expected"]["idle_latency_64_s"]
    assert test["verdict"] != "pass"
    assert test["verdict"] == "fail" or "may be the tester's own" in test["reasons"][0]


def test_a_device_without_a_queue_does_not_pass_the_test_of_blocking(linux):
    test = linux("bridge").qualify("rfc8239-head-of-line")["rfc8239-head-of-line"]
    assert test["verdict"] == "skip" and "never overflowed" in test["reasons"][0]


def test_the_printed_route_makes_linux_use_every_next_hop(linux):
    router = linux("router")
    test = router.qualify("roce-next-hops")["roce-next-hops"]
    assert test["verdict"] == "skip" and "no frame for the test's prefix" in test["reasons"][0]

    note = next(note for note in test["notes"] if note.startswith("on Linux: "))
    route, sysctl = note.removeprefix("on Linux: ").split("; sysctl ")
    key, value = sysctl.split("=")
    path = pathlib.Path("/proc/sys", *key.split("."))
    if not router.device.call(path.exists):
        pytest.skip("this kernel has no multipath routing")
    router.device.run(route)
    test = router.qualify("roce-next-hops")["roce-next-hops"]
    assert test["verdict"] == "fail" and test["measured"]["max_over_mean"] == 3

    router.device.call(lambda: path.write_text(value))
    test = router.qualify("roce-next-hops")["roce-next-hops"]
    assert test["verdict"] == "pass", test["reasons"]
    assert test["measured"]["reordered_frames"] == 0
