# SPDX-License-Identifier: BSD-3-Clause
"""A switch is not blamed for frames that weir may have sent too long after a pause on a device."""

import pytest
from live_support import sets, shortfalls
from namespaces import Namespace, veth
from shipped import INCAST

# The egress is so slow that the sender is paused however slow the CPU is, and the headroom holds no
# frame. weir gen cannot know that, since it sees only the pauses and the loss.
LAB = """format = 1;
defaults = { speed = "1G"; mtu = 1500; };
classes = { roce = { priority = 3; dscp = 26; lossless = true; limit = "8KB";
                     headroom = "1KB"; }; };
switches = { s0 = { ports = { p0 = { device = "iface:s0"; speed = "25M"; };
                              p1 = { device = "iface:s1"; }; }; }; };
hosts = { h0 = { link = "s0.p0"; device = "iface:h0"; speed = "25M"; };
          h1 = { link = "s0.p1"; device = "iface:h1"; }; };
"""
JOB = sets("jobs.incast.size=200KB", 'transport={pmtu=1024; timeout="20ms"; retries=1000}')


@pytest.fixture
def gen(weir, tmp_path):
    """Runs weir gen against a weir switch, over veth pairs."""
    namespace = Namespace()
    for n in range(2):
        veth(namespace, f"s{n}", namespace, f"h{n}")
    (tmp_path / "lab.cfg").write_text(LAB)
    switch = weir.start("switch", "lab.cfg", prefix=namespace.prefix)
    switch.wait_for("^forwarding")
    yield lambda *args, code: weir("gen", "lab.cfg", INCAST, *JOB, "--json", "-", *args,
                                   prefix=namespace.prefix, code=code).json
    # Invalid if it was itself too late to refresh a pause.
    assert switch.stop().code in (0, 3)
    namespace.close()


def test_loss_after_a_pause_that_was_obeyed_in_software_is_invalid(gen):
    result = gen(code=3)
    assert result["totals"]["lossless_drops"] > 0 and result["totals"]["pfc_rx_frames"] > 0
    assert "pause_lapse" in shortfalls(result)


def test_loss_by_a_host_that_ignores_pauses_is_a_failure(gen):
    result = gen(*sets("hosts.h1.obey_pfc=false"), code=1)
    assert result["totals"]["lossless_drops"] > 0 and result["totals"]["pfc_rx_frames"] > 0
    assert "pause_lapse" not in shortfalls(result)
