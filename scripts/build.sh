#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, and builds build/app/weir.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh build
configure build
# On a terminal ninja keeps its progress to one line. Elsewhere it would print a line for each file.
if [[ -t 1 ]]; then
	ninja -C build app/weir
else
	echo "Building build/app/weir. The first time takes a few minutes."
	ninja --quiet -C build app/weir
fi
