#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and runs the unit and end-to-end tests: once as shipped, and
# once under AddressSanitizer and UndefinedBehaviorSanitizer.
# Tests that need other people's captures take their folder from WEIR_TEST_DATA, or skip.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

status=0
reports=()

# test_in FOLDER [MESON OPTION]...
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
	WEIR_BINARY=$folder/app/weir /usr/bin/python3 -m pytest -q -ra --junitxml="$e2e" tests/e2e ||
		status=1
}

scripts/install-deps.sh test
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}

test_in build
test_in build-asan -Db_sanitize=address,undefined -Doptimization=1 \
	-Dc_args='-fno-sanitize-recover=all -fno-omit-frame-pointer'

scripts/count-tests.py "${reports[@]}" || status=1
exit "$status"
