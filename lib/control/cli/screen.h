/* SPDX-License-Identifier: BSD-3-Clause */
/* What `weir top` shows, as plain lines. */
#pragma once

#include "control/cli/rows.h"

enum weir_screen_order {
	WEIR_SCREEN_BY_LAB,
	WEIR_SCREEN_BY_RATE,
	WEIR_SCREEN_BY_QUEUE,
	WEIR_SCREEN_BY_PAUSE,
	WEIR_SCREEN_BY_DROPS,
	WEIR_SCREEN_ORDERS,
};

struct weir_screen {
	/* The latest answers, with rates. */
	json_t *status;
	json_t *rows; /* about ports, or with `by_priority` queues */
	json_t *log;
	bool by_priority;
	bool frozen;
	enum weir_screen_order order;
	size_t first_row; /* weir_screen_write() brings it within the rows */
};

/* The key of the rows in their answer, which is also the last part of its route. */
static inline const char *weir_screen_list(const struct weir_screen *screen)
{
	return screen->by_priority ? "queues" : "ports";
}

/* Writes at most `height` lines, if that leaves room for one row. */
void weir_screen_write(struct weir_screen *screen, unsigned int height, FILE *out);
