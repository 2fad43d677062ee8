#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The prerm.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	deb-systemd-invoke stop weir-nightly.timer weir-nightly.service weir-switch.service weir-frr.service >/dev/null || true
fi
