#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The postinst and the postrm. No unit is started, and an upgrade does not interrupt a switch.
set -e
if [ "$1" = purge ]; then
	# The links that `systemctl enable` made.
	for unit in weir-nightly.timer weir-switch.service weir-frr.service; do
		rm -f "${DPKG_ROOT-}"/etc/systemd/system/*.wants/"$unit"
	done
fi
if [ -d /run/systemd/system ]; then
	systemctl --system daemon-reload >/dev/null || true
fi
