#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Checks the format, the layering and the static analysis of all code.
# Usage: scripts/lint.sh [--fix]     (--fix formats the C files first)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

case $* in
"") format=(--dry-run --Werror) ;;
--fix) format=(-i) ;;
*)
	echo "usage: $0 [--fix]" >&2
	exit 2
	;;
esac

failed=()

# check NAME COMMAND...: carries on after a failure, so that one run shows every finding.
check() {
	echo "== $1"
	"${@:2}" || failed+=("$1")
}

scripts/install-deps.sh lint
configure build-lint -Dtests=enabled
ninja --quiet -C build-lint schema-headers # clang-tidy reads them
mapfile -t c_files < <(find app lib tests -name '*.[ch]')
mapfile -t sources < <(find app lib tests -name '*.c')
mapfile -t shell_files < <(find packaging scripts tests -name '*.sh' -o -name '*.bash')

check clang-format clang-format "${format[@]}" "${c_files[@]}"
check layers scripts/check-layers.py
check shellcheck shellcheck .ci/run "${shell_files[@]}"
check flake8 /usr/bin/python3 -m flake8 packaging scripts tests
# Headers are checked through the files that include them.
check clang-tidy scripts/tidy.py build-lint "$user_cache/clang-tidy" "${sources[@]}"

if ((${#failed[@]} > 0)); then
	echo "lint failed: ${failed[*]}" >&2
	exit 1
fi
