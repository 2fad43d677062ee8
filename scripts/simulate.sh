#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs random scenarios on all CPUs, with WEIR_DEBUG_ASSERT on, and fails if any breaks an invariant.
# Usage: scripts/simulate.sh [COUNT [FIRST SEED]]     (10000, from 1)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

count=${1:-10000}
seed=${2:-1}
if (($# > 2)) || ! [[ $count =~ ^[1-9][0-9]*$ && $seed =~ ^(0|[1-9][0-9]*)$ ]]; then
	echo "usage: $0 [COUNT [FIRST SEED]]" >&2
	exit 2
fi

scripts/install-deps.sh test
configure build-simulate -Dtests=enabled -Dc_args=-DWEIR_DEBUG_ASSERTS
ninja --quiet -C build-simulate tests/random/simulate

share=$(((count + $(nproc) - 1) / $(nproc)))
for ((at = 0; at < count; at += share)); do
	echo "--seed $((seed + at)) --count $((count - at < share ? count - at : share))"
done | xargs -L 1 -P 0 build-simulate/tests/random/simulate || exit 1
