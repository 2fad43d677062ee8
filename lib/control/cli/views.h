/* SPDX-License-Identifier: BSD-3-Clause */
/* What `weir ctl show` offers. The words and the titles are SONiC's, where it has them. */
#pragma once

#include "control/cli/rows.h"

struct weir_view;

typedef int weir_view_writer(const struct weir_view *view, json_t *answer, FILE *out,
			     struct weir_error *err);

struct weir_view {
	const char *words;
	const char *summary; /* NULL for other words for the view before it */
	const char *route;
	const char *list; /* the key of the answer's rows; NULL if it has none to select among */
	const struct weir_column *columns;
	unsigned int column_count;
	bool has_rates; /* it wants weir_rows_add_rates() */
	bool (*keeps)(const json_t *row); /* NULL for all */
	weir_view_writer *write; /* NULL for a table of the rows as they are */
};

/* Ends with one whose words are NULL. */
extern const struct weir_view weir_views[];

/* Takes from the answer the rows that the view is not about. */
void weir_view_filter(const struct weir_view *view, json_t *answer);
int weir_view_write(const struct weir_view *view, json_t *answer, FILE *out,
		    struct weir_error *err);
