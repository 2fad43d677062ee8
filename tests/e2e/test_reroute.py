# SPDX-License-Identifier: BSD-3-Clause
"""A link that is shut in a live run: every router follows, as it does a profile's event."""

import pytest
from control_support import Running
from jobs_support import write_profile
from live_support import sets, wait_until
from shipped import STAR

# Endless, from leaf1 to leaf0. Port p1 of each leaf leads to spine0, p2 to spine1, and so on.
STREAM = {"pattern": "stream", "from": "h1", "to": "h0", "flows": 64, "rate": "1G",
          "duration": "1d"}
FRAMES = 256  # each flow has sent several of so many


def start(weir, folder, leaves, spines, *overrides):
    fabric = f'fabric={{topology="leaf-spine"; leaves={leaves}; spines={spines}; hosts_per_leaf=1}}'
    return Running(weir, folder, "run", STAR, write_profile(folder / "p.cfg", {"j": STREAM}),
                   *sets(fabric, "defaults.buffer.size=1MiB", *overrides), "--slowdown", 10)


def ports_in_use(running, node):
    """Those that sent while h0 received its next frames. Empty if any frame was lost meanwhile."""
    def look():
        return running.get("/v1/ports")["ports"]

    before = look()
    arrived = running.port("h0")["rx_frames"]
    wait_until(lambda: running.port("h0")["rx_frames"] > arrived + FRAMES)
    pairs = list(zip(before, look()))
    if any(new["drops"] != old["drops"] for old, new in pairs):
        return set()
    return {new["port"] for old, new in pairs
            if new["node"] == node and new["tx_frames"] > old["tx_frames"]}


def wait_for_paths(running, node, *ports):
    wait_until(lambda: ports_in_use(running, node) == set(ports))


@pytest.mark.parametrize("shut", ["leaf0.p1", "spine0.p0"])
def test_a_far_leaf_leaves_the_spine_that_lost_its_link_and_comes_back(weir, tmp_path, shut):
    running = start(weir, tmp_path, 2, 2)
    wait_for_paths(running, "leaf1", "p1", "p2")
    running.ctl("link", "down", shut)
    wait_for_paths(running, "leaf1", "p2")
    running.ctl("link", "up", shut)
    wait_for_paths(running, "leaf1", "p1", "p2")
    # The bytes that were balanced under the replaced routes still count towards each port's due.
    assert running.stop()["nodes"]["leaf1"]["balance"]["max_over_mean"] == pytest.approx(1, abs=0.4)


def test_traffic_takes_a_detour_when_no_spine_joins_two_leaves(weir, tmp_path):
    running = start(weir, tmp_path, 3, 2)
    running.ctl("link", "down", "leaf0.p1")
    running.ctl("link", "down", "leaf1.p2")
    wait_for_paths(running, "leaf2", "p2")
    running.stop()


def test_the_routes_avoid_both_a_shut_link_and_one_that_an_event_cut(weir, tmp_path):
    running = start(weir, tmp_path, 2, 3, 'events.cut={kind="link-down"; link="leaf0.p3"; at="0"}')
    wait_for_paths(running, "leaf1", "p1", "p2")
    running.ctl("link", "down", "leaf0.p1")
    wait_for_paths(running, "leaf1", "p2")
    running.ctl("link", "up", "leaf0.p1")
    wait_for_paths(running, "leaf1", "p1", "p2")
    running.stop()
