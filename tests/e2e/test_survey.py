# SPDX-License-Identifier: BSD-3-Clause
"""weir probe without a lab, on made-up servers. test_pci_guest.py gives it a real kernel's."""

import json
import lzma
import os
import re
import shutil
import subprocess

import pytest
from namespaces import Namespace
from survey_support import DDP, Server


@pytest.fixture
def server(tmp_path_factory):
    return Server(tmp_path_factory.mktemp("server"))


class Survey:
    def __init__(self, weir, server, *args, code=None, **keywords):
        outcome = weir("probe", "--json", "survey.json", *args, code=code,
                       env=server.environment, **keywords)
        self.text = outcome.stdout
        self.json = outcome.json
        self.nics = self.json["survey"]["nics"]
        self.ports = [address for _, address in sorted(
            (nic["host"], address) for address, nic in self.nics.items() if nic["host"])]

    def checks(self, name):
        return [check for check in self.json["survey"]["checks"] if check["check"] == name]

    def only(self, name):
        check, = self.checks(name)
        return check

    def having(self, verdict):
        return {check["check"] for check in self.json["survey"]["checks"]
                if check["verdict"] == verdict}


@pytest.fixture
def survey(weir, server):
    return lambda *args, **keywords: Survey(weir, server, *args, **keywords)


def test_a_fresh_server_is_told_each_step_and_passes_once_they_are_taken(weir, server, survey):
    onboard = server.add_card("bcm5720", 4, gbps=1)
    east = server.add_card("e810", 0x17, node=1, gbps=100)
    west = server.add_card("e810", 0xB1, node=0)
    before = sorted((path, path.lstat().st_mtime_ns) for path in server.root.rglob("*"))
    fresh = survey(code=1)
    assert sorted((path, path.lstat().st_mtime_ns) for path in server.root.rglob("*")) == before
    assert fresh.ports == west + east
    assert "no installed DPDK driver" in fresh.nics[onboard[0]]["left_alone"]
    assert fresh.having("fail") == {"binding", "huge_pages"}
    assert fresh.only("binding")["command"] == (
        "sudo ip link set made23f0 down && sudo ip link set made23f1 down && "
        f"sudo weir-setup-nic {' '.join(east + west)}")
    assert {check["command"] for check in fresh.checks("huge_pages")} == {
        f"sudo weir-setup-nic --huge-pages 2G {west[0]} {east[0]}"}
    assert "isolcpus=1-2,8-9,17-18,24-25 " in fresh.only("cores")["command"]
    assert "sudo weir probe first-lab.cfg --lcores 1,2,8,9\n" in fresh.text
    for check in fresh.json["survey"]["checks"]:
        assert (check["command"] or "") in fresh.text
        subprocess.run(["sh", "-nc", check["command"] or ""], check=True)
    assert weir("check", "first-lab.cfg", code=0).stderr == ""

    server.bind(*east, *west)
    server.reserve(0, 1024)
    server.reserve(1, 2, size_kb=1048576)
    server.write("sys/devices/system/cpu", isolated="4-5,12-13,20-21,28-29")
    ready = survey(code=0)
    assert ready.ports == fresh.ports and ready.having("warn") == {"speed"}
    assert "sudo taskset -c 0-31 weir probe first-lab.cfg --lcores 4,5,12,13\n" in ready.text


@pytest.mark.parametrize("card, ports, driver, gbps", [
    ("cx6dx", 2, "mlx5_eth", 100), ("e810", 1, "net_ice", 100), ("x710", 4, "net_i40e", 10),
    ("bcm57414", 2, "net_bnxt", 25)])
def test_each_family_gets_a_lab_that_loads(weir, server, survey, tmp_path, card, ports, driver,
                                           gbps):
    addresses = server.add_card(card, 0x3B, ports)
    found = survey(code=1)
    assert [found.nics[address]["dpdk_driver"] for address in found.ports] == [driver] * ports
    assert ("binding" in found.having("fail")) == (card != "cx6dx")
    assert found.only("pcie")["verdict"] == "ok"
    lab = (tmp_path / "first-lab.cfg").read_text()
    assert re.findall(r'device = "(.*?)"; speed = "(\d+)G"', lab) == [
        (address, str(gbps)) for address in addresses]
    weir("check", "first-lab.cfg", code=0)
    if ports > 1:
        job = {"pattern": "incast", "from": "all", "to": "h0", "size": "1MB"}
        result = weir.sim("first-lab.cfg", {"jobs": {"incast": job}}).json
        assert result["jobs"]["incast"]["delivered_bytes"] == (ports - 1) * 1_000_000


def test_a_port_runs_at_its_links_speed_or_its_neighbours(server, survey, tmp_path):
    first, second = server.add_card("cx6dx", 0x3B, gbps=25)
    server.write(server.interface(second), carrier=0, speed=-1)
    assert survey().only("speed")["nics"] == [second]
    assert (tmp_path / "first-lab.cfg").read_text().count('"25G"') == 4


def test_it_takes_the_fastest_ports_unless_the_user_has_chosen(weir, server, survey):
    slow, fast = server.add_card("x710", 0x17, 4), server.add_card("e810", 0x3B)
    assert survey().ports == fast
    assert survey("--nics", "made23f1, 17:00.0,0000:3B:00.0,made23f1").ports == slow[:2] + fast[:1]
    server.bind(*slow[2:])
    assert survey().ports == slow[2:]
    assert "neither the PCI address" in weir("probe", "--nics", "eth9", code=2,
                                             env=server.environment).stderr


@pytest.mark.parametrize("change, why", [
    (lambda s, nic: s.link(s.interface(nic) / "master", "bond0"), "bond"),
    (lambda s, nic: s.link(s.interface(nic) / "upper_vlan5", "vlan5"), "VLAN"),
    (lambda s, nic: s.write(s.device(nic), sriov_numvfs=2), "virtual functions"),
    (lambda s, nic: shutil.rmtree(s.interface(nic)), "namespace"),
    (lambda s, nic: s.write(s.device(nic), **{"class": "0x020700"}), "InfiniBand"),
    (lambda s, nic: (s.bind(nic), s.write(s.device(nic), enable=1)), "has it open"),
    (lambda s, nic: s.write("proc/net", route="Iface\tDestination\nmade59f0\t00000000"), "routes"),
])
def test_a_nic_in_use_is_never_offered(weir, server, survey, change, why):
    used, free = server.add_card("cx6dx", 0x3B)
    change(server, used)
    found = survey()
    assert found.ports == [free] and why in found.nics[used]["left_alone"]
    assert why in weir("probe", "--nics", used, code=2, env=server.environment).stderr


@pytest.mark.parametrize("line, why", [
    ("address add 198.18.7.1/32 dev made59f0", "IP address"),
    ("address add 198.18.7.1/24 dev made59f0 label made59f0:web", "IP address"),
    ("address add 2001:db8::7/64 dev made59f0", "IP address"),
    ("-6 route add default via fe80::1 dev made59f0", "routes"),
    ("route add default via inet6 fe80::1 dev made59f0", "routes"),
])
def test_the_nic_with_the_machines_address_or_routes_is_never_offered(server, survey, line, why):
    if not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("needs IPv6")
    used, free = server.add_card("e810", 0x3B, gbps=100)
    (server.root / "proc/net").symlink_to("/proc/self/net")
    namespace = Namespace()
    try:
        for words in ("link add made59f0 type veth peer name made59f1", "link set made59f0 up",
                      "link set made59f1 up", "address add fe80::2/64 dev made59f1 nodad", line):
            namespace.run(f"ip {words}")
        found = survey(prefix=namespace.prefix)
    finally:
        namespace.close()
    assert found.ports == [free] and why in found.nics[used]["left_alone"]
    assert used not in found.only("binding")["command"]
    assert not re.search("198.18.7|2001:db8|fe80", json.dumps(found.json) + found.text)


def test_a_driver_that_is_missing_is_told_from_one_that_is_too_old(server, survey):
    server.add_card("cx6dx", 0x3B)
    new, = server.add_card("e830", 0x5E, 1)
    abi = [*server.drivers.glob("*mlx5*")][0].name.split(".")[2]
    for library in server.drivers.glob("*mlx5*"):
        library.unlink()
    found = survey(code=1)
    assert found.checks("driver")[0]["command"] == f"sudo apt install librte-net-mlx5-{abi}"
    if int(abi) < 24:
        assert "newer release" in found.nics[new]["left_alone"]


def test_the_ddp_package_must_be_one_that_dpdk_can_load(server, survey):
    server.add_card("e810", 0x3B)
    assert "ice-1.3.30.0.pkg" in survey().only("firmware")["finding"]
    (server.root / DDP / "ice-1.3.30.0.pkg").unlink()
    missing = survey(code=1).only("firmware")
    assert missing["verdict"] == "fail" and "apt install firmware-" in missing["command"]

    (server.root / DDP / "ice.pkg").unlink()
    (server.root / DDP / "ice.pkg.xz").write_bytes(lzma.compress(b"package"))
    packed = survey().only("firmware")
    if packed["verdict"] == "fail":  # as in Debian 12, whose DPDK has no libarchive
        command = packed["command"].replace("sudo ", "").replace("/lib/", f"{server.root}/lib/")
        subprocess.run(command, shell=True, check=True)
        assert (server.root / DDP / "ice.pkg").read_bytes() == b"package"
    assert survey().only("firmware")["verdict"] == "ok"


def test_a_connectx_needs_its_kernel_driver_and_verbs_and_no_iommu(server, survey):
    bound, bare = server.add_card("cx6dx", 0x3B)
    server.bind(bound)
    shutil.rmtree(server.device(bare) / "infiniband_verbs")
    (server.device(bare) / "iommu_group").unlink()
    found = survey(code=1)
    back, load = (check["command"] for check in found.checks("binding"))
    assert "echo mlx5_core" in back and "/drivers/vfio-pci/unbind" in back
    assert load == "sudo modprobe -a ib_uverbs mlx5_ib" and found.checks("iommu") == []


def test_an_iommu_that_is_off_in_the_kernel_is_told_from_one_off_in_the_firmware(server, survey):
    for address in server.add_card("x710", 0x3B):
        (server.device(address) / "iommu_group").unlink()
    assert "intel_iommu=on" in survey(code=1).only("iommu")["command"]
    (server.root / "sys/firmware/acpi/tables/DMAR").unlink()
    assert "VT-d" in survey(code=1).only("iommu")["finding"]


def test_an_iommu_group_is_bound_whole_or_not_at_all(server, survey):
    ports = server.add_card("bcm57414", 0x3B, group=900)
    assert survey("--nics", ports[0]).checks("binding")[0]["command"].endswith(" ".join(ports))
    server.link(server.interface(ports[1]) / "master", "bond0")
    found = survey(code=1)
    assert found.only("iommu")["verdict"] == "fail" and ports[1] in found.only("iommu")["finding"]
    assert found.checks("binding") == []


def test_huge_pages_count_only_if_free_and_on_the_nics_node(server, survey):
    server.add_card("cx6dx", 0xB1, node=1)
    server.reserve(0, 4096)
    server.reserve(1, 2048, free=8)
    short = survey(code=1).only("huge_pages")
    assert "node 1 has 16 MiB free" in short["finding"] and "--huge-pages 5G" in short["command"]


# 8 GT/s x16 is 126.0 Gb/s after its line code, and 256 of each 280 bytes are payload.
@pytest.mark.parametrize("slot, ports, verdict, words", [
    ((8, 16), 1, "ok", "115 Gb/s for ports of 100"),
    ((8, 16), 2, "warn", "115 Gb/s for ports of 200 Gb/s; move the card to a slot of 16 GT/s x16"),
    ((16, 4), 1, "warn", "57 Gb/s for ports of 100"),
    ((5, 16), 1, "warn", "58 Gb/s for ports of 100"),
    ((16, 16), 2, "ok", "230 Gb/s for ports of 200"),
])
def test_a_slot_must_carry_all_of_its_ports(server, survey, slot, ports, verdict, words):
    addresses = server.add_card("cx6dx", 0x3B, slot=slot)[:ports]
    check = survey("--nics", ",".join(addresses)).only("pcie")
    assert (check["verdict"], check["nics"]) == (verdict, addresses) and words in check["finding"]


def test_cards_behind_a_pcie_switch_share_its_uplink(server, survey):
    upstream = server.add_bridge("0000:11:00.0", (16, 16),
                                 server.add_bridge("0000:10:01.0", (16, 16)))
    for bus in 0x14, 0x18:
        server.add_card("cx6dx", bus, below=upstream)
    check = survey().only("pcie")
    assert check["verdict"] == "warn" and len(check["nics"]) == 4
    assert "below 0000:10:01.0" in check["finding"] and "ports of 400" in check["finding"]


def test_too_few_cores_and_an_unknown_node_are_warned_of(server, survey):
    for bus in 0x17, 0x3B:
        server.add_card("x710", bus, 4)
    assert "no core left" in survey().checks("numa")[-1]["finding"]
    server.write(server.device("0000:17:00.0"), numa_node=-1)
    assert "does not say" in survey().checks("numa")[0]["finding"]
    for bus in 0x5E, 0x86:
        server.add_card("x710", bus, 4, node=1)
    assert "that makes 17 cores, and there are 16" in survey().checks("cores")[0]["finding"]


def test_the_report_has_versions_and_nothing_that_names_the_machine(server, survey):
    first, second = server.add_card("e810", 0x3B, gbps=100)
    for address, name in (first, "enxb49691a1b2c3"), (second, "a;reboot\x1b"):
        server.interface(address).rename(server.device(address) / "net" / name)
    server.write("proc", cmdline="root=UUID=5ec2e7 ip=198.18.9.9 intel_iommu=on rd.pw=5ec2e7")
    server.write("sys/class/dmi/id", product_name="PowerEdge R750", product_serial="5ec2e7")
    (server.root / DDP / "ice.pkg").rename(server.root / DDP / "ice-b49691ffffa1b2c3.pkg")
    found = survey()
    machine = found.json["survey"]["machine"]
    assert (machine["kernel"], machine["product"]) == ("6.1.0-28-amd64", "PowerEdge R750")
    assert machine["dpdk"].startswith("DPDK 2") and found.json["version"]
    assert machine["boot_parameters"] == ["intel_iommu=on"]
    assert not re.search(f"5ec2e7|198.18|a1b2c3|;reboot|{server.root}", json.dumps(found.json))


def test_it_never_writes_over_a_file(weir, server, survey, tmp_path):
    server.add_card("cx6dx", 0x3B)
    (tmp_path / "first-lab.cfg").write_text("mine")
    (tmp_path / "link.cfg").symlink_to("nothing.cfg")
    assert "already exists, and was not changed" in survey(code=1).text
    for option, path in ("--output", "first-lab.cfg"), ("--output", "link.cfg"), (
            "--json", "first-lab.cfg"):
        assert path in weir("probe", option, path, code=2, env=server.environment).stderr
    assert (tmp_path / "first-lab.cfg").read_text() == "mine"
    assert not (tmp_path / "nothing.cfg").exists()
    assert "probe 'my lab.cfg' --lcores" in survey("--output", "my lab.cfg").text


def test_a_machine_without_nics_fails_and_gets_no_lab(survey, tmp_path):
    assert "no PCI NIC" in survey(code=1).json["reasons"][0]
    assert not (tmp_path / "first-lab.cfg").exists()


@pytest.mark.parametrize("args", [("--lcores", "1"), ("--set", "a=1"), ("--output", "-"),
                                  ("nic-bench", "--nics", "eth0")])
def test_options_of_the_other_form_are_refused(weir, args):
    assert re.search("without a LAB|needs a file", weir("probe", *args, code=2).stderr)
