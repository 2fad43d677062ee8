#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs the tests in a build that counts lines, and fails if they reach under 90% of those in lib/.
# Tests that boot a guest are left out, since what runs there cannot write its counts.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=build-coverage
status=0

scripts/install-deps.sh test coverage
configure $folder -Dtests=enabled -Db_coverage=true -Doptimization=1 -Ddebug=false
ninja --quiet -C $folder
find $folder -name '*.gcda' -delete
meson test -C $folder --no-rebuild --print-errorlogs || status=1
WEIR_BINARY=$folder/app/weir /usr/bin/python3 -m pytest -q -n 2 --dist loadfile -m 'not rig' \
	tests/e2e || status=1
gcovr --filter lib/ --sort-uncovered --fail-under-line 90 --gcov-ignore-parse-errors $folder ||
	status=1
exit "$status"
