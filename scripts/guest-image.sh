#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Makes what the tests' QEMU guests boot, Debian's kernel and an initramfs, and prints their folder.
# It needs no root and installs nothing. The image is kept in ~/.cache/weir/guest, or in
# WEIR_GUEST_CACHE.
# Usage: scripts/guest-image.sh
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
PATH=$PATH:/usr/sbin:/sbin

# With all that they depend on. The kernel loads most of them itself, when it first needs them.
modules=(
	virtio_pci 9pnet_virtio 9p overlay
	virtio_net e1000 e1000e vmxnet3 veth 8021q bonding tun bridge vxlan vrf
	rdma_rxe ib_uverbs rdma_ucm crc32_generic
	macsec gcm ctr ghash-generic aesni-intel
	uio_pci_generic vfio-pci vfio_iommu_type1
)
init=scripts/guest-init.sh

cache=$(realpath -m "${WEIR_GUEST_CACHE:-$user_cache/guest}")
image=$cache/$(cat scripts/guest-image.sh "$init" | sha256sum | cut -c 1-12)
mkdir -p "$cache"
exec {lock}>"$cache/lock"
flock "$lock"

download() {
	local kernel
	kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
	if [[ -z $kernel ]]; then
		echo "$0: apt knows no linux-image-amd64: run apt-get update" >&2
		exit 2
	fi
	mkdir "$work/packages"
	(cd "$work/packages" && apt-get -qq -o Acquire::Retries=3 download "$kernel" busybox-static)
	for package in "$work"/packages/*.deb; do
		dpkg-deb -x "$package" "$work/debian"
	done
	depmod -b "$work/debian" "$(basename "$work"/debian/lib/modules/*)"
	mv "$work/debian" "$cache/debian"
}

# The x86 boot protocol's header says how many sectors set-up takes, and where the payload is then.
unpack_kernel() {
	local sectors offset
	sectors=$(od -A n -t u1 -j $((0x1f1)) -N 1 "$1")
	offset=$(od -A n -t u4 -j $((0x248)) -N 4 "$1")
	xz --decompress --single-stream < <(tail -c +$(((sectors + 1) * 512 + offset + 1)) "$1")
}

assemble() {
	local debian=$cache/debian root=$work/root version
	version=$(basename "$debian"/lib/modules/*)

	install -D "$init" "$root/init"
	install -D "$debian/bin/busybox" "$root/bin/busybox"
	mkdir "$root/sbin" "$work/image"
	ln -s ../bin/busybox "$root/sbin/modprobe"
	{
		modprobe -C /dev/null -d "$debian" -S "$version" --show-depends -a "${modules[@]}" |
			awk '$1 == "insmod" { sub(/ +$/, ""); print substr($0, 8) }'
		printf '%s\n' "$debian/lib/modules/$version"/modules.{order,builtin,builtin.modinfo}
	} | sort -u | while read -r file; do
		install -D -m 644 "$file" "$root${file#"$debian"}"
	done
	depmod -b "$root" "$version"

	# Neither is compressed: an emulated processor would take seconds to unpack them.
	(cd "$root" && find . | "$debian/bin/busybox" cpio -o -H newc -R 0:0) >"$work/image/initramfs"
	unpack_kernel "$debian/boot/vmlinuz-$version" >"$work/image/kernel"
	mv "$work/image" "$image"
}

if [[ ! -d $image ]]; then
	work=$(mktemp -d "$cache/work.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	[[ -d $cache/debian ]] || download >&2
	assemble >&2
fi
echo "$image"
