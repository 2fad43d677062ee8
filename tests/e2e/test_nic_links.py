# SPDX-License-Identifier: BSD-3-Clause
"""What weir sets on a NIC and its link, how it waits for the link, and what it puts back."""

import re
import signal
import time

import pytest
from conftest import BINARY, PASS_UNLESS_LATE
from live_support import sets
from nic_support import journal, looped, looped_switch, play, with_nics  # noqa: F401

STREAM = 's = { pattern = "stream"; from = "h0"; to = "h1"; frame = 202; frames = 200; };'
SETTINGS = "mtu", "pauses", "pfc", "speed", "fec", "promiscuous"
# A NIC that is set up for RoCE, and a lab that differs from it in everything.
ROCE_NIC = "family=mlx5,mtu=9000,pfc=8,journal=1"
LINK_KEYS = "defaults.nic.link_speed=25G", "defaults.nic.autoneg=false", "defaults.nic.fec=rs"


def pair(folder, traits, other="", pfc="software"):
    return looped(folder, traits, other, pfc=pfc)


def assert_put_back(outcome, *changed):
    """These settings were changed and no others, and all are as they were."""
    values = journal(outcome)
    assert "old settings" not in outcome.stderr
    assert {key for key in SETTINGS if len(set(values[key])) > 1} == set(changed)
    assert [values[key][-1:] for key in SETTINGS] == [values[key][:1] for key in SETTINGS]


@pytest.mark.parametrize("traits", ["family=mlx5,pfc=8", "family=i40e", "family=bnxt"])
def test_a_run_waits_out_a_bounce_that_the_driver_reports_late(
        play, tmp_path, traits):  # noqa: F811
    lab = pair(tmp_path, f"{traits},stale_ms=300,train_ms=600,journal=1")
    outcome = play("gen", lab, STREAM, "defaults.nic.settle=400ms", code=PASS_UNLESS_LATE)
    assert journal(outcome)["bounce"] and outcome.json["jobs"]["s"]["rx_frames"] == 200
    assert "is down" not in outcome.stderr


def test_a_switch_waits_too(weir, tmp_path, with_nics):  # noqa: F811
    lab = looped_switch(tmp_path, "family=bnxt,stale_ms=300,train_ms=900", "")
    outcome = weir("switch", lab, "--duration", "700ms", *sets("defaults.nic.settle=400ms"),
                   *with_nics, code=PASS_UNLESS_LATE)
    assert "is down" not in outcome.stderr


def test_a_switch_starts_without_a_link_that_it_never_had(weir, tmp_path, with_nics):  # noqa: F811
    outcome = weir("switch", looped_switch(tmp_path, "needs_force=1", ""), "--duration", "10ms",
                   *sets("defaults.nic.link_timeout=600s"), *with_nics, code=PASS_UNLESS_LATE)
    assert "the link of s0.p0 is down" in outcome.stderr


@pytest.mark.parametrize("traits", ["family=bnxt,pauses=0", "family=mlx5,pauses=0"])
def test_a_nic_that_needs_no_change_is_not_bounced(play, tmp_path, traits):  # noqa: F811
    outcome = play("gen", pair(tmp_path, f"{traits},journal=1"), STREAM, code=PASS_UNLESS_LATE)
    assert (journal(outcome)["bounce"], journal(outcome)["pauses"]) == ([], ["off"])


@pytest.mark.parametrize("traits, message", [
    ("needs_force=1", "port h0.p0: its link did not come up in 300 ms; check the cable, and that"),
    ("family=bnxt,stale_ms=1000,train_ms=600000", "its link did not stay up in 300 ms"),
])
def test_a_link_that_does_not_settle_is_named(play, tmp_path, traits, message):  # noqa: F811
    outcome = play("gen", pair(tmp_path, traits), STREAM, "defaults.nic.link_timeout=300ms",
                   "defaults.nic.settle=60s", code=2)
    assert message in outcome.stderr


def test_ice_is_refused_a_speed_that_its_driver_would_ignore(play, tmp_path):  # noqa: F811
    if b"librte_eal.so.23" in BINARY.read_bytes():  # DPDK 22.11
        keys, message = LINK_KEYS[:1], "net_ice in this DPDK cannot set a link's speed"
    else:
        keys, message = LINK_KEYS[:2], "net_ice takes nic.link_speed only with nic.autoneg = true"
    assert message in play("gen", pair(tmp_path, "family=ice"), STREAM, *keys, code=2).stderr


def test_the_wait_for_a_neighbour_is_a_key(play, tmp_path):  # noqa: F811
    """The NIC loses every ARP request, and so counts them."""
    def requests(timeout):
        outcome = play("gen", pair(tmp_path, "tx_drops=1"), STREAM, "defaults.resolve=true",
                       f"tester.neighbour_timeout={timeout}")
        return int(re.search(r"the NIC of h0.p0 lost (\d+)", outcome.stderr)[1])

    assert requests("1ms") < requests("500ms")


@pytest.mark.parametrize("traits, keys, speed", [
    ("family=mlx5,needs_force=1,needs_rs=1", LINK_KEYS, "25000 forced"),
    ("family=mlx5", LINK_KEYS[:1], "25000"),
    ("family=i40e,needs_force=1", LINK_KEYS[:2], "25000 forced"),
    ("family=bnxt", LINK_KEYS[:2], "25000 forced"),
    ("family=bnxt", LINK_KEYS[:1], "25000"),
    ("needs_force=1,needs_rs=1", LINK_KEYS, "25000 forced"),
    ("family=plain", LINK_KEYS[2:], "0"),
])
def test_the_links_keys_are_set_and_put_back(play, tmp_path, traits, keys, speed):  # noqa: F811
    outcome = play("gen", pair(tmp_path, f"{traits},journal=1"), STREAM, *keys,
                   code=PASS_UNLESS_LATE)
    values = journal(outcome)
    assert outcome.json["jobs"]["s"]["rx_frames"] == 200
    assert speed in values["speed"] and values["speed"][-1] == "0"
    assert values["fec"] == (["auto", "rs", "auto"] if LINK_KEYS[2] in keys else ["auto"])


@pytest.mark.parametrize("family, keys, message", [
    ("i40e", LINK_KEYS[:1], "net_i40e takes nic.link_speed only with nic.autoneg = false"),
    ("bnxt", LINK_KEYS[2:], "net_bnxt would not take this nic.fec"),
    ("bnxt", ["defaults.nic.link_speed=30G"], "DPDK knows no nic.link_speed of 30 Gb/s"),
    ("bnxt", ["defaults.nic.link_speed=50G"], "came up at 1 Gb/s, and nic.link_speed is 50"),
    ("mlx5", ["defaults.nic.link_speed=40G"], "net_testnic0 would not take this nic.link_speed"),
    ("mlx5", LINK_KEYS[1:2], "nic.autoneg = false needs a nic.link_speed"),
])
def test_a_link_key_that_cannot_hold_is_refused(
        play, tmp_path, family, keys, message):  # noqa: F811
    outcome = play("gen", pair(tmp_path, f"family={family}"), STREAM, *keys, code=2)
    assert message in outcome.stderr


@pytest.mark.parametrize("traits, message", [
    ("family=mlx5,locked=1", "sudo ethtool -A net_testnic0 autoneg off rx off tx off"),
    ("family=bnxt,locked=1", "its link pauses are on, and net_bnxt would not turn them off"),
    ("family=mlx5,locked=1,pauses=0,pfc=8", "cannot turn PFC off for net_testnic0"),
    ("family=mlx5,pfc=8,dcbx=1", "sudo dcb dcbx set dev net_testnic0 host ieee"),
])
def test_a_nic_that_goes_on_obeying_pauses_is_refused(
        play, tmp_path, traits, message):  # noqa: F811
    assert message in play("gen", pair(tmp_path, traits), STREAM, code=2).stderr


def test_a_locked_nic_with_pauses_off_will_do(play, tmp_path):  # noqa: F811
    lab = pair(tmp_path, "family=mlx5,locked=1,pauses=0", "family=i40e,locked=1,pauses=0")
    assert play("gen", lab, STREAM, code=PASS_UNLESS_LATE).json["jobs"]["s"]["rx_frames"] == 200


@pytest.mark.parametrize("traits, changed", [
    (ROCE_NIC, ["mtu", "pauses", "pfc", "promiscuous"]),
    ("family=ice,journal=1", ["promiscuous"]),
    ("family=i40e,journal=1", ["pauses", "promiscuous"]),
    ("family=bnxt,journal=1", ["pauses", "promiscuous"]),
])
def test_a_nic_is_left_as_it_was_found(play, tmp_path, traits, changed):  # noqa: F811
    assert_put_back(play("gen", pair(tmp_path, traits), STREAM, code=PASS_UNLESS_LATE), *changed)


@pytest.mark.parametrize("traits, changed", [("family=mlx5", ["mtu"]), ("family=plain", [])])
def test_hardware_pfc_is_turned_off_again(play, tmp_path, traits, changed):  # noqa: F811
    lab = pair(tmp_path, f"{traits},pauses=0,journal=1", pfc="hardware")
    assert_put_back(play("gen", lab, STREAM, code=PASS_UNLESS_LATE), "pfc", "promiscuous", *changed)


def test_a_setting_that_cannot_be_put_back_is_told(play, tmp_path):  # noqa: F811
    outcome = play("gen", pair(tmp_path, f"{ROCE_NIC},one_way=1"), STREAM, code=PASS_UNLESS_LATE)
    assert "could not restore all the old settings of the NIC of h0.p0" in outcome.stderr
    assert (journal(outcome)["mtu"][-1], journal(outcome)["pfc"][-1]) == ("9000", "8")


@pytest.mark.parametrize("traits, other, pfc, key, changed", [
    (",fails_start=1", "", "software", "defaults.mtu=1500", ["mtu"]),
    ("", "fails_start=1", "software", "defaults.mtu=1500", SETTINGS),
    (",pauses=1", "", "hardware", "classes.roce.priority=4", SETTINGS[:-1]),
], ids=["its own start", "another NIC's", "the DSCP map"])
def test_a_failed_start_puts_all_back(
        play, tmp_path, traits, other, pfc, key, changed):  # noqa: F811
    lab = pair(tmp_path, ROCE_NIC + traits, other, pfc)
    assert_put_back(play("gen", lab, STREAM, *LINK_KEYS, key, code=2), *changed)


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_the_wait_for_links_puts_all_back(
        weir, tmp_path, with_nics, signum):  # noqa: F811
    (tmp_path / "jobs.cfg").write_text(f"format = 1; jobs = {{ {STREAM} }};")
    gen = weir.start("gen", pair(tmp_path, ROCE_NIC), "jobs.cfg",
                     *sets(*LINK_KEYS, "defaults.nic.settle=600s"), *with_nics)
    gen.wait_for("promiscuous 1")
    assert_put_back(gen.stop(3, signum), *SETTINGS)


def test_a_second_signal_puts_all_back_before_it_kills(weir, tmp_path, with_nics):  # noqa: F811
    """The worker is stuck in its NIC, so the first signal cannot end the run."""
    (tmp_path / "jobs.cfg").write_text("""format = 1; jobs = {
      storm = { pattern = "pause-storm"; from = "h0"; class = "roce"; duration = "600s"; }; };""")
    gen = weir.start("gen", pair(tmp_path, f"{ROCE_NIC},stall_us=600000000"), "jobs.cfg",
                     *sets(*LINK_KEYS), *with_nics)
    gen.wait_for("^net_testnic0: stall")
    gen.popen.send_signal(signal.SIGINT)
    time.sleep(0.5)  # weir takes two signals in quick succession for one
    assert_put_back(gen.stop(-signal.SIGINT), *SETTINGS)


@pytest.mark.parametrize("address", [0, 1])
def test_an_interface_with_an_address_gets_a_warning(play, tmp_path, address):  # noqa: F811
    outcome = play("gen", pair(tmp_path, f"family=mlx5,address={address}"), STREAM,
                   code=PASS_UNLESS_LATE)
    assert ("net_testnic0 has an IP address" in outcome.stderr) == bool(address)
