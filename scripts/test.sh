#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and runs the unit and end-to-end tests, in three builds at once:
#   shipped   as it is shipped
#   asan      under AddressSanitizer and UndefinedBehaviorSanitizer
#   bare      without the optional libraries
# `full` takes much longer. It adds the tests marked `slow`, such as those that boot a guest, and
# repeats under the sanitizers every end-to-end test that is not marked `rig`.
# Tests that need other people's captures take their folder from WEIR_TEST_DATA, or skip.
# Usage: scripts/test.sh [full] [shipped|asan|bare]...     (by default all three builds)
# shellcheck disable=SC2317 # at_once calls the functions
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

declare -A folders=([shipped]=build [asan]=build-asan [bare]=build-bare)
# Each build has a hundred programs, which gold links in a third of the time.
quick_linker=()
! command -v ld.gold >/dev/null || quick_linker=(-Dc_link_args=-fuse-ld=gold)

# Without `full`, the sanitizers repeat only these files: weir's readers of files, frames and requests,
# and a few runs of each kind.
sanitized=(tests/e2e/test_{access,analyze,analyze_uet,causes,check,cli,cm,control_server}.py
	tests/e2e/test_{demo,failures,files,gnmi,junit,latency,many_jobs,metrics,records,report}.py
	tests/e2e/test_{reroute,series,sweep,threads,traces,verdicts,vxlan}.py)
chosen='not slow'
full=false
if [[ ${1-} == full ]]; then
	sanitized=(tests/e2e)
	chosen='slow or not slow'
	full=true
	shift
fi

# build_and_test_units FOLDER NICENESS [MESON OPTION]...
build_and_test_units() {
	local folder=$1 nice=(nice -n "$2")

	configure "$folder" -Dtests=enabled "${@:3}" || return
	timed "$folder: compiling" "${nice[@]}" ninja --quiet -C "$folder" -j "$(nproc)" || return
	touch "$work/$folder"
	timed "$folder: unit tests" \
		"${nice[@]}" meson test -C "$folder" --no-rebuild --print-errorlogs --quiet
}

# test_end_to_end FOLDER KIND MARKS [PYTEST ARGUMENT]...: fails at once if the folder did not compile.
test_end_to_end() {
	[[ -e $work/$1 ]] || return
	WEIR_BINARY=$1/app/weir timed "$1: end-to-end tests, $2" /usr/bin/python3 -m pytest -q -ra \
		--durations=10 --junitxml="$1/meson-logs/e2e-$2.xml" -o junit_family=xunit1 \
		-m "($chosen) and $3" "${@:4}"
}

# test_alone FOLDER MARKS: the builds take turns at this.
test_alone() {
	(flock 9 && test_end_to_end "$1" alone "$2" tests/e2e) 9>"$work/lock"
}

# First come the builds and the tests marked `alone`. Only the lowest priority competes with those.
first() {
	local status=0
	case $1 in
	shipped)
		build_and_test_units build 0 || status=1
		test_alone build alone || status=1
		;;
	asan)
		build_and_test_units build-asan 19 -Db_sanitize=address,undefined -Doptimization=1 \
			-Ddebug=false -Dc_args='-g1 -fno-sanitize-recover=all -fno-omit-frame-pointer' \
			"${quick_linker[@]}" || status=1
		! $full || test_alone build-asan 'alone and not rig' || status=1
		;;
	bare)
		build_and_test_units build-bare 19 -Doptimization=0 -Ddebug=false \
			-D{macsec,verbs,mpi}=disabled "${quick_linker[@]}" || status=1
		;;
	esac
	return "$status"
}

# Then come all other tests. Many of them wait, so more run at once than there are CPUs. A file's
# tests stay together, since some share a guest or a run.
second() {
	local spread=(-n "$(($(nproc) < 8 ? $(nproc) + 1 : 8))" --dist loadfile)
	case $1 in
	shipped) test_end_to_end build together 'not alone' "${spread[@]}" tests/e2e ;;
	asan)
		test_end_to_end build-asan together 'not alone and not rig' "${spread[@]}" "${sanitized[@]}"
		;;
	bare)
		test_end_to_end build-bare together 'not rig' tests/e2e/test_{cli,demo,macsec,mpi,peer_*}.py
		;;
	esac
}

(($# > 0)) || set -- shipped asan bare
reports=()
for name in "$@"; do
	if [[ -z $name || -z ${folders[$name]:-} ]]; then
		echo "usage: $0 [full] [shipped|asan|bare]..." >&2
		exit 2
	fi
	reports+=("${folders[$name]}"/meson-logs/{testlog.json,e2e-together.xml})
	if [[ $name == shipped ]] || { [[ $name == asan ]] && $full; }; then
		reports+=("${folders[$name]}/meson-logs/e2e-alone.xml")
	fi
done

scripts/install-deps.sh test
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -f "${reports[@]}"

status=0
echo "Building and testing. Each part prints its output when it ends, which takes minutes."
at_once first "$@" || status=1
at_once second "$@" || status=1
scripts/count-tests.py "${reports[@]}" || status=1
exit "$status"
