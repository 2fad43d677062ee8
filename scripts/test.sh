#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and runs the unit and end-to-end tests: as shipped, under
# AddressSanitizer and UndefinedBehaviorSanitizer, and without the optional libraries.
# Tests that need other people's captures take their folder from WEIR_TEST_DATA, or skip.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

status=0
reports=()

# test_in FOLDER [PYTEST ARGUMENT]...
test_in() {
	local folder=$1
	local unit=$folder/meson-logs/testlog.json e2e=$folder/meson-logs/e2e.xml

	echo "== $folder"
	reports+=("$unit" "$e2e")
	rm -f "$unit" "$e2e"
	if ! ninja --quiet -C "$folder"; then
		status=1
		return
	fi
	meson test -C "$folder" --no-rebuild --print-errorlogs || status=1
	WEIR_BINARY=$folder/app/weir /usr/bin/python3 -m pytest -q -ra --junitxml="$e2e" \
		-o junit_family=xunit1 "${@:2}" || status=1
}

scripts/install-deps.sh test
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}

configure build -Dtests=enabled
configure build-asan -Dtests=enabled -Db_sanitize=address,undefined -Doptimization=1 \
	-Ddebug=false -Dc_args='-g1 -fno-sanitize-recover=all -fno-omit-frame-pointer'
configure build-bare -Dtests=enabled -Doptimization=0 -Ddebug=false -D{macsec,verbs,mpi}=disabled

# The rigs run one at a time, so the other builds take the CPUs that they leave idle. An error
# there shows when test_in builds again.
for folder in build-asan build-bare; do
	nice -n 19 ninja -C "$folder" -j "$(nproc)" >/dev/null || true
done &
test_in build tests/e2e
wait

at_once=(-n 2 --dist loadfile -m 'not rig')
test_in build-asan "${at_once[@]}" tests/e2e
test_in build-bare "${at_once[@]}" tests/e2e/test_{cli,demo,macsec,mpi,peer_*}.py

scripts/count-tests.py "${reports[@]}" || status=1
exit "$status"
