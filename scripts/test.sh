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

# test_in FOLDER [MESON OPTION]...: `chosen` tells pytest which tests to run.
test_in() {
	local folder=$1
	local unit=$folder/meson-logs/testlog.json e2e=$folder/meson-logs/e2e.xml

	echo "== $folder"
	reports+=("$unit" "$e2e")
	rm -f "$unit" "$e2e"
	if ! configure "$@" -Dtests=enabled || ! ninja --quiet -C "$folder"; then
		status=1
		return
	fi
	meson test -C "$folder" --no-rebuild --print-errorlogs || status=1
	WEIR_BINARY=$folder/app/weir /usr/bin/python3 -m pytest -q -ra --junitxml="$e2e" \
		"${chosen[@]}" || status=1
}

scripts/install-deps.sh test
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}

chosen=(tests/e2e)
test_in build

chosen=(tests/e2e -m 'not rig')
test_in build-asan -Db_sanitize=address,undefined -Doptimization=1 -Ddebug=false \
	-Dc_args='-g1 -fno-sanitize-recover=all -fno-omit-frame-pointer'

chosen=(tests/e2e/test_{cli,demo,macsec,mpi,peer_*}.py -m 'not rig')
test_in build-bare -Doptimization=0 -Ddebug=false -D{macsec,verbs,mpi}=disabled

scripts/count-tests.py "${reports[@]}" || status=1
exit "$status"
