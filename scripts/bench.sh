#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and measures weir beside testpmd and Open vSwitch.
# Usage: scripts/bench.sh [--repeats N] [--seconds S] [--before PATH] [CASE]...     (or --help)
set -euo pipefail
caller=$PWD
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh bench
scripts/build.sh >&2
top=$PWD
cd "$caller"
PYTHONPATH=$top/scripts exec /usr/bin/python3 -B -m bench "$@"
