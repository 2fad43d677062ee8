/* SPDX-License-Identifier: BSD-3-Clause */
#include "console.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/time.h"
#include "base/units.h"
#include "text/escape.h"

#define SILENCE_S 2
#define LOG_PERIOD_S 10
#define ERASE_LINE "\r\033[K"

/* A process in the background must leave the line to the one in front. */
static bool owns_terminal(void)
{
	const char *kind = getenv("TERM");

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && (kind == NULL || strcmp(kind, "dumb") != 0);
}

void weir_console_progress(struct weir_console *console, const struct weir_progress *progress)
{
	char elapsed[WEIR_QUANTITY_BYTES];
	char done[WEIR_QUANTITY_BYTES] = "";

	if (progress->wall_s < SILENCE_S || progress->wall_s < console->next_line_wall_s)
		return;
	console->line_open = owns_terminal();
	if (!console->line_open)
		console->next_line_wall_s = progress->wall_s + LOG_PERIOD_S;
	if (progress->done >= 0)
		snprintf(done, sizeof(done), "%d%% done, ", (int)(100 * progress->done));
	fprintf(stderr, "%s[%.0f s] %slab clock %s, %" PRIu64 " frames received%s",
		console->line_open ? ERASE_LINE : "", progress->wall_s, done,
		weir_format_time(weir_seconds(progress->elapsed_ps), elapsed), progress->rx_frames,
		console->line_open ? "" : "\n");
	fflush(stderr);
}

void weir_console_notice(struct weir_console *console, const char *text)
{
	weir_console_clear(console);
	weir_put_text(text, stderr);
	fputc('\n', stderr);
}

void weir_console_clear(struct weir_console *console)
{
	if (console->line_open) {
		fputs(ERASE_LINE, stderr);
		fflush(stderr);
	}
	console->line_open = false;
}

void weir_print_error(const struct weir_error *err)
{
	fputs("weir: ", stderr);
	weir_put_text(err->text, stderr);
	fputc('\n', stderr);
}

void weir_keep_error(int *status, int latest, const struct weir_error *cause,
		     struct weir_error *err)
{
	if (latest >= 0)
		return;
	if (*status < 0) {
		weir_print_error(cause);
		return;
	}
	*status = latest;
	*err = *cause;
}
