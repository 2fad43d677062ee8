/* SPDX-License-Identifier: BSD-3-Clause */
/* The summary's table of ports. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "report/text/columns.h"

#define WEIR_PORT_FIGURES 8

/* A port's name, its figures, and its drop reasons; and the keys of the figures. */
extern const char *const weir_port_table_titles[WEIR_PORT_FIGURES + 2];
extern const char *const weir_port_table_keys[WEIR_PORT_FIGURES];

struct weir_port_row {
	const char *node;
	const char *name;
	json_t *port;
};

/* The ports that had most to tell, in the lab's order. */
struct weir_port_selection {
	struct weir_port_row rows[WEIR_MAX_ROWS];
	size_t count;
	size_t left_out;
};

struct weir_port_selection weir_port_select(json_t *nodes);

/* Lists the busy ports of a result's `nodes`; of too many, those that were most in trouble. */
int weir_port_table_write(json_t *nodes, FILE *out, struct weir_error *err);
