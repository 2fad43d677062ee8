#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, makes a Debian package for this system, and prints its path.
# With WEIR_BINARY set, it packages the build folder of that in place of build.
# Usage: scripts/package.sh [FOLDER]     (for the package; by default the build folder)
set -euo pipefail

die() {
	echo "package: $*" >&2
	exit 2
}

[[ $# -le 1 && ${1-} != -* ]] || die "usage: $0 [FOLDER]"
out=${1:+$(realpath -m "$1")}
build=${WEIR_BINARY:+$(realpath -m "$WEIR_BINARY/../..")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# The EAL loads its drivers as plug-ins, so the program's own libraries do not show them.
needed_drivers=(mempool-ring net-{af-packet,memif,null,pcap,ring})
usual_drivers=(net-{af-xdp,tap} net-{bnxt,i40e,ice,ixgbe,mlx5})

# driver_packages NAME...: their names end in DPDK's ABI version, as in librte-net-mlx5-23.
driver_packages() {
	printf 'librte-%s\n' "$@" | sed -E "s/[0-9]$/&-/; s/$/$abi/" | paste -sd ,
}

command -v dpkg-deb >/dev/null || die "there is no dpkg here; use meson install, as docs/reference/install.md says"
if [[ -z $build ]]; then
	scripts/build.sh >&2
	build=$PWD/build
fi
[[ -f $build/build.ninja ]] || die "$build is not a build folder; WEIR_BINARY must be FOLDER/app/weir"
ninja --quiet -C "$build" app/weir packaging/weir.1 >&2
out=${out:-$build}
mkdir -p "$out" || exit 2

umask 022
work=$(mktemp -d -t weir-package.XXXXXX)
trap 'rm -rf "$work"' EXIT
root=$work/debian/weir
doc=$root/usr/share/doc/weir
mkdir -p "$root/DEBIAN"

# An installed tree may be moved, so a build for any prefix will do.
meson install -C "$build" --no-rebuild --quiet --destdir "$work/installed" >&2
program=$(find "$work/installed" -path '*/bin/weir')
[[ -f $program && -d ${program%/bin/weir}/share/weir ]] ||
	die "$build must have meson's usual bindir and datadir"
mv "${program%/bin/weir}" "$root/usr"
program=$root/usr/bin/weir
mapfile -t modules < <(find "$root" -name '*.so')

version=$(WEIR_NO_MPI=1 "$program" --version | cut -d ' ' -f 2)
abi=$(objdump -p "$program" | sed -n 's/.*NEEDED *librte_eal\.so\.//p')
[[ -n $abi ]] || die "$build is not linked to the system's shared DPDK"
maintainer="${DEBFULLNAME:-The weir authors} <${DEBEMAIL:-weir@example.org}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date +%s)}

strip --remove-section=.comment --remove-section=.note --strip-unneeded "$program" "${modules[@]}"
((${#modules[@]} == 0)) || chmod 644 "${modules[@]}"
cat >"$work/debian/changelog" <<END
weir ($version) unstable; urgency=medium

  * Built from source by scripts/package.sh.

 -- $maintainer  $(date -R -u -d "@$SOURCE_DATE_EPOCH")
END
cp "$work/debian/changelog" "$doc"
cat LICENSE <(echo) packaging/LICENSE.dygraphs >"$doc/copyright"
gzip -9n "$doc/changelog" "$root"/usr/share/man/man1/*
install packaging/deb/reload-units.sh "$root/DEBIAN/postinst"
install packaging/deb/reload-units.sh "$root/DEBIAN/postrm"
install packaging/deb/stop-units.sh "$root/DEBIAN/prerm"
control=$(<packaging/deb/control)
echo "${control/@MAINTAINER@/"$maintainer"}" >"$work/debian/control"

cd "$work"
# Only a launcher makes weir load MPI's module, so what that needs is a suggestion.
dpkg-shlibdeps --warnings=0 -dDepends "$program" -dSuggests "${modules[@]}"
cat >>debian/substvars <<END
drivers:Depends=$(driver_packages "${needed_drivers[@]}")
drivers:Recommends=$(driver_packages "${usual_drivers[@]}")
mpi:Suggests=${modules[*]:+mpi-default-bin}
dygraphs:Built-Using=$(dpkg-query --show --showformat='${source:Package} (= ${source:Version})' libjs-dygraphs 2>/dev/null)
END
((${#modules[@]} > 0)) || echo shlibs:Suggests= >>debian/substvars
dpkg-gencontrol -P"$root"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
package=$out/weir_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
