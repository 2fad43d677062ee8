#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Builds the targets in tests/fuzz with libFuzzer, ASan and UBSan, and runs them.
# Usage: scripts/fuzz.sh [--seconds N] [--jobs N] [TARGET...]     (by default all in turn, 300 s each)
# A target's corpus, log and findings stay in build-fuzz/runs/TARGET.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

mapfile -t known < <(basename -a -s .c tests/fuzz/fuzz_*.c | sed 's/^fuzz_//')

usage() {
	echo "usage: $0 [--seconds N] [--jobs N] [TARGET...], of: ${known[*]}" >&2
	exit 2
}

seconds=300
jobs=1
while [[ ${1-} == --seconds || ${1-} == --jobs ]]; do
	[[ ${2-} =~ ^[1-9][0-9]*$ ]] || usage
	declare "${1#--}=$2"
	shift 2
done
targets=("${@:-${known[@]}}")
for target in "${targets[@]}"; do
	[[ -f tests/fuzz/fuzz_$target.c ]] || usage
done

# The manual's keys and values, by themselves and as settings.
dictionary() {
	# shellcheck disable=SC2016
	grep -rohE '`"?[a-z][a-z0-9_.-]{1,30}"?`' docs | tr -d '`' | tr . '\n' | sort -u |
		sed -E 's/"/\\"/g; s/^[a-z0-9_]+$/&"\n" & = 1;/; s/^.*$/"&"/'
	printf '"%s"\n' '\x0a====\x0a' '{};'
}

fuzz() {
	local program=$PWD/build-fuzz/tests/fuzz/fuzz_$1 folder=$PWD/build-fuzz/runs/$1

	mkdir -p "$folder/corpus"
	if WEIR_FUZZ_SEEDS=$folder/corpus "$program" -max_total_time="$seconds" -timeout=60 \
		-rss_limit_mb=4096 -entropic=0 -purge_allocator_interval=-1 \
		-max_len=32768 -dict="$PWD/build-fuzz/dictionary" \
		-artifact_prefix="$folder/" "$folder/corpus" 2>"$folder/log"; then
		sed -nE "s/^#([0-9]+)\s+DONE\s+cov: ([0-9]+).*/$1: \1 inputs, \2 edges, no finding/p" \
			"$folder/log"
		return
	fi
	tail -n 60 "$folder/log" | cut -c 1-200
	echo "$1: a finding. To repeat it: $program $(grep -oP 'written to \K.*' "$folder/log")"
	return 1
}

scripts/install-deps.sh fuzz
# By default, most of the time goes on page faults.
export ASAN_OPTIONS=${ASAN_OPTIONS:-quarantine_size_mb=32:allocator_release_to_os_interval_ms=-1}
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
CC=clang
! command -v ccache >/dev/null || CC="ccache $CC"
CC=$CC configure build-fuzz -Dtests=enabled -Db_sanitize=address,undefined -Db_lundef=false \
	-Doptimization=1 -Ddebug=false -Dmpi=disabled \
	-Dc_args='-gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer'
ninja --quiet -C build-fuzz "${targets[@]/#/tests/fuzz/fuzz_}"
dictionary >build-fuzz/dictionary

export seconds
export -f fuzz
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$jobs" bash -c 'fuzz "$1"' - || exit 1
