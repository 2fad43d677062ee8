#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The postinst and the postrm. No unit is started, and an upgrade does not interrupt a switch.
set -e
if [ -d /run/systemd/system ]; then
	systemctl --system daemon-reload >/dev/null || true
fi
