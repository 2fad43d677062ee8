/* SPDX-License-Identifier: BSD-3-Clause */
/* Ctrl-C, and SIGTERM. */
#pragma once

#include <signal.h>

/* From now on the first signal sets the flag that is returned, and a second ends the process. */
const volatile sig_atomic_t *weir_stop_on_signal(void);
