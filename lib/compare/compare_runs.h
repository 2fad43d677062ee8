/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of weir_compare() share. */
#pragma once

#include "base/units.h"
#include "compare/compare.h"

struct weir_compared_run {
	json_t *result;
	json_t *metrics; /* flat, as in result/flat.h */
	json_t *settings; /* likewise */
};

/* Empties the `nodes` in the text of a result. Returns those of its values that a band names, flat.
 */
json_t *weir_pick_nodes(char *text, const struct weir_bands *bands);

/* Appends to `rows` one for each verdict, job, test and metric that counts. */
void weir_compare_metrics(const struct weir_compared_run *baselines, unsigned int count,
			  const struct weir_compared_run *candidate, struct weir_bands *bands,
			  json_t *rows);

/* Shows a string as it is, a number in its path's unit, and "-" for null or NULL. */
const char *weir_compare_format(const char *path, const json_t *value,
				char text[WEIR_QUANTITY_BYTES]);
