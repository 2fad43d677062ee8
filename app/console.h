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

/* After the first 2 s, shows one rewritten line on a terminal, and elsewhere one every 10 s. */
void weir_console_progress(struct weir_console *console, const struct weir_progress *progress);
void weir_console_notice(struct weir_console *console, const char *text);
/* Erases the progress line. Call it before anything else is printed. */
void weir_console_clear(struct weir_console *console);

void weir_print_error(const struct weir_error *err);
/*
 * For steps that go on after a failure. If `latest` is the first error, it and its `cause` are kept
 * in *status and `err`. A later error is printed at once, so that none is lost.
 */
void weir_keep_error(int *status, int latest, const struct weir_error *cause,
		     struct weir_error *err);
