/* SPDX-License-Identifier: BSD-3-Clause */
/* How views make text of an answer. */
#pragma once

#include "control/cli/rows.h"

struct weir_view;

typedef void weir_view_writer(const struct weir_view *view, json_t *answer, FILE *out);

struct weir_view {
	const char *words;
	const char *summary; /* NULL for an alias, which the help leaves out */
	const char *route;
	const char *list; /* the key of the answer's rows; NULL if it has none to select among */
	const struct weir_column *columns;
	unsigned int column_count;
	bool has_rates; /* it wants weir_rows_add_rates() */
	bool (*keeps)(const json_t *row); /* NULL for all */
	weir_view_writer *write; /* NULL for a table of the rows as they are */
};

/* The rows as they are. */
weir_view_writer weir_write_table;
/* Each of these rearranges one route's answer first. */
weir_view_writer weir_write_status, weir_write_drops, weir_write_storms, weir_write_pfc,
	weir_write_qps, weir_write_log, weir_write_lab, weir_write_lldp, weir_write_dcbx,
	weir_write_bgp;
