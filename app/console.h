/* SPDX-License-Identifier: BSD-3-Clause */
/* What weir tells its user on standard error. */
#pragma once

#include <stdbool.h>

#include "engine/options.h"

/* Starts as zeros. */
struct weir_console {
	double next_line_wall_s;
	bool line_open; /* the cursor stands after a progress line that will be rewritten */
};

/* Silent at first. Then one rewritten line on a terminal, and elsewhere a line now and then. */
void weir_console_progress(struct weir_console *console, const struct weir_progress *progress);
void weir_console_notice(struct weir_console *console, const char *text);
/* Call before anything else is printed. */
void weir_console_clear(struct weir_console *console);

void weir_print_error(const struct weir_error *err);
/*
 * The first error is the command's: it goes to *status and `err`. A later one is printed at once,
 * so that none goes unsaid.
 */
void weir_keep_error(int *status, int latest, const struct weir_error *cause,
		     struct weir_error *err);
