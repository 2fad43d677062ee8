/* SPDX-License-Identifier: BSD-3-Clause */
/* weir top: a running weir's ports and queues, live in a terminal. */
#include <math.h>
#include <stdlib.h>

#include "base/wall_clock.h"
#include "command.h"
#include "control/cli/client.h"
#include "control/cli/screen.h"
#include "ctl.h"
#include "engine/network.h"
#include "terminal.h"
#include "text/json_text.h"

/* Rates need two readings, so the second comes soon. */
#define FIRST_INTERVAL_S 0.2

static uint64_t interval_ps = WEIR_S;

struct top {
	const char *socket;
	const char *only;
	double interval_s;
	double due_s;
	struct weir_screen screen;
};

static int renew(const struct top *top, const char *route, const char *only, json_t **answer,
		 struct weir_error *err)
{
	json_t *latest;
	const int status = weir_client_get(top->socket, route, only, &latest, err);

	if (status != 0)
		return status;
	weir_rows_add_rates(latest, *answer, weir_screen_list(&top->screen));
	json_decref(*answer);
	*answer = latest;
	return 0;
}

static int fetch(struct top *top, struct weir_error *err)
{
	struct weir_screen *screen = &top->screen;
	const bool is_first = screen->rows == NULL;
	int status = renew(top, screen->by_priority ? "/v1/queues" : "/v1/ports", top->only,
			   &screen->rows, err);

	status = status ?: renew(top, "/v1/status", NULL, &screen->status, err);
	status = status ?: renew(top, "/v1/log", NULL, &screen->log, err);
	if (status == 0)
		top->due_s = weir_wall_s() +
			     (is_first ? fmin(FIRST_INTERVAL_S, top->interval_s) : top->interval_s);
	return status;
}

static int draw(struct weir_screen *screen, struct weir_error *err)
{
	char *text = NULL;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	if (out == NULL)
		return WEIR_NO_MEMORY(err);
	weir_screen_write(screen, weir_terminal_height(), out);
	text = weir_text_close(out, &text);
	if (text == NULL)
		return WEIR_NO_MEMORY(err);
	weir_terminal_draw(text);
	free(text);
	return 0;
}

static void obey(struct top *top, int key)
{
	struct weir_screen *screen = &top->screen;

	if (key == 'v') {
		json_decref(screen->rows);
		screen->rows = NULL;
		screen->by_priority = !screen->by_priority;
		screen->frozen = false;
		screen->first_row = 0;
		top->due_s = 0;
	} else if (key == 's') {
		screen->order = (screen->order + 1) % WEIR_SCREEN_ORDERS;
	} else if (key == ' ') {
		screen->frozen = !screen->frozen;
	} else if (key == 'j' || key == WEIR_TERMINAL_DOWN) {
		screen->first_row++;
	} else if (key == 'k' || key == WEIR_TERMINAL_UP) {
		screen->first_row -= screen->first_row > 0;
	}
}

static int watch(struct top *top, struct weir_error *err)
{
	for (;;) {
		const bool frozen = top->screen.frozen;
		int status = !frozen && weir_wall_s() >= top->due_s ? fetch(top, err) : 0;

		/* A signal, such as that of a new size, cuts a request short. It stays due. */
		if (status != -EINTR && (status != 0 || (status = draw(&top->screen, err)) != 0))
			return status;

		const int key = weir_terminal_wait(frozen ? top->interval_s
							  : fmax(top->due_s - weir_wall_s(), 0));

		if (key == 'q' || key == WEIR_TERMINAL_END)
			return 0;
		obey(top, key);
	}
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct top top = {.only = options->operands[0], .interval_s = weir_seconds(interval_ps)};
	int status = weir_ctl_socket(options, &top.socket, err);

	status = status ?: fetch(&top, err);
	status = status ?: weir_terminal_open(err);
	if (status == 0) {
		status = watch(&top, err);
		weir_terminal_close();
		if (status == -ENOENT || status == -ECONNREFUSED || status == -ECONNRESET) {
			fputs("The run has ended.\n", stderr);
			status = 0;
		}
	}
	json_decref(top.screen.status);
	json_decref(top.screen.rows);
	json_decref(top.screen.log);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SOCKET,
	WEIR_OPTION("interval", "TIME", weir_option_time, interval_ps,
		    "the time between refreshes (default 1s)"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_top_command = {
	.name = "top",
	.operands = "[NAME]",
	.summary = "Watch a running weir's ports and queues in a terminal",
	.max_operands = 1,
	.options = option_table,
	.run = run,
};
