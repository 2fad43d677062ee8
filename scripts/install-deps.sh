#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs the Debian 12 packages that are missing. Does nothing, quietly, if none is.
# Usage: scripts/install-deps.sh [build|test|lint|fuzz|coverage|bench]...     (each includes build)
set -euo pipefail

packages=(
	build-essential meson ninja-build pkg-config
	libdpdk-dev libpcap-dev libconfig-dev libjansson-dev libisal-dev libevent-dev libssl-dev
	libglib2.0-dev libmnl-dev libnlopt-dev libcurl4-openssl-dev zlib1g-dev
	libnghttp2-dev libprotobuf-c-dev protobuf-c-compiler
	libjs-dygraphs
)
# MACsec's library is for x86-64 only.
[[ $(uname -m) != x86_64 ]] || packages+=(libipsec-mb-dev)
# The drivers' names end in DPDK's ABI version, which is 23 in Debian 12.
drivers=(librte-net-{memif,pcap,null,ring,af-packet} librte-mempool-ring)

for group in "$@"; do
	case $group in
	build) ;;
	test)
		packages+=(ccache libcmocka-dev python3-pytest python3-pytest-xdist python3-scapy tshark)
		packages+=(python3-cryptography) # for scapy's MACsec
		packages+=(iproute2 ethtool iputils-ping graphviz)
		packages+=(qemu-system-x86 kmod xz-utils perftest ibverbs-providers ibverbs-utils) # for guests
		packages+=(lldpad lldpd frr)
		packages+=(bash-completion mandoc systemd) # they judge what is installed
		packages+=(prometheus python3-jsonschema python3-yaml) # the alerts, and OpenAPI
		packages+=(python3-grpcio python3-protobuf protobuf-compiler openssl) # gNMI's other end
		packages+=(chromium chromium-driver python3-selenium) # the report and the live page
		packages+=(libopenmpi-dev openmpi-bin) # optional for users
		drivers+=(librte-net-{virtio,e1000,af-xdp,bnxt,i40e,ice,mlx5})
		;;
	lint) packages+=(libcmocka-dev clang-format clang-tidy shellcheck flake8) ;;
	fuzz) packages+=(libcmocka-dev clang libclang-rt-dev llvm) ;;
	coverage) packages+=(gcovr) ;;
	bench) packages+=(dpdk dpdk-dev openvswitch-switch-dpdk time python3-grpcio) ;;
	*)
		echo "usage: $0 [build|test|lint|fuzz|coverage|bench]..." >&2
		exit 2
		;;
	esac
done

if ! command -v dpkg-query >/dev/null; then
	echo "$0: no apt here, so see to your system's equivalents of: ${packages[*]}" >&2
	exit 0
fi

installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
missing=()
for package in "${packages[@]}"; do
	grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
for driver in "${drivers[@]}"; do
	grep -qxE "installed $driver-?[0-9]+" <<<"$installed" || missing+=("^$driver-?[0-9]+\$")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
	if ! command -v sudo >/dev/null; then
		echo "$0: packages are missing and there is no sudo; run this as root: $0 $*" >&2
		exit 2
	fi
	as_root=(sudo)
fi

apt_get() {
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 "$@"
}

# The benchmark and the tests start daemons of their own, so keep apt from starting the system's.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
	trap '"${as_root[@]}" rm -f "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
fi

names=${missing[*]//^/}
echo "Installing, which takes a few minutes: ${names//'-?[0-9]+$'/}" >&2
# One unreachable source must not stop us: the install says if a package is really out of reach.
apt_get update >&2 || true
# dpkg says a thousand lines, which matter only if it fails.
if ! log=$(apt_get install --yes --no-install-recommends "${missing[@]}" 2>&1); then
	echo "$log" >&2
	exit 2
fi

# Nor are daemons that only the tests need to speak on this machine's network after a reboot.
for package in "${missing[@]}"; do
	[[ $package =~ ^(lldp|prometheus|frr) && -x $(command -v systemctl) ]] || continue
	"${as_root[@]}" systemctl --quiet disable "$package.service"
	[[ $package != lldpad ]] || "${as_root[@]}" systemctl --quiet disable lldpad.socket
done
