/* SPDX-License-Identifier: BSD-3-Clause */
/* Ctrl-C, SIGTERM and SIGHUP. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* From now on the first signal sets the flag that is returned, and a second ends the process. */
const volatile sig_atomic_t *weir_stop_on_signal(void);

/* From now on SIGHUP only asks for a reload. */
void weir_reload_on_signal(void);
/* Whether it has since the last call. */
bool weir_reload_is_asked(void);
