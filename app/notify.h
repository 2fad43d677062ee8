/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Telling a service manager how the switch is doing, by the protocol of sd_notify(3). Without
 * NOTIFY_SOCKET these do nothing. A failure is printed, and the switch carries on.
 */
#pragma once

/* Also ends a reload, whatever came of it. `status` is one line, for systemctl status. */
void weir_notify_ready(const char *status);
void weir_notify_reloading(void);
void weir_notify_stopping(void);
