# SPDX-License-Identifier: BSD-3-Clause
"""The largest MTU, alone and with what makes its frames longer."""

import pytest
from conftest import ROOT
from live_support import sets
from shipped import STAR

STREAM = ROOT / "traffic-profiles/stream.cfg"
MTU_BYTES = 9216


@pytest.mark.parametrize("command", [["sim"], ["run", "--slowdown", 100]], ids=["sim", "live"])
@pytest.mark.parametrize("header_bytes, overrides", [
    (14, []),
    (18, ["defaults.vlan=7"]),
], ids=["untagged", "tagged"])
def test_packets_of_the_largest_mtu_arrive_whole(weir, command, header_bytes, overrides):
    job = (f'{{pattern="stream"; from="h1"; to="h0"; frame={MTU_BYTES + header_bytes}; '
           'frames=50; rate="10%"}')
    settings = sets(f"defaults.mtu={MTU_BYTES}", f"jobs.load={job}", "defaults.verify_icrc=all",
                    *overrides)
    totals = weir(command[0], STAR, STREAM, *command[1:], *settings, "--json", "-").json["totals"]
    assert totals["data_rx_frames"] == totals["icrc_checked_frames"] == 50
    assert totals["drops"] == 0
