/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of weir_compare() share. */
#pragma once

#include "base/units.h"
#include "compare/compare.h"

struct weir_compared_run {
	json_t *result;
	json_t *metrics; /* both flat */
	json_t *settings;
};

/* Appends to `rows` one for each verdict, job, test and metric that counts. */
int weir_compare_metrics(const struct weir_compared_run *baselines, unsigned int count,
			 const struct weir_compared_run *candidate, struct weir_bands *bands,
			 json_t *rows, struct weir_error *err);

/* Shows a string as it is, a number in its path's unit, and "-" for null or NULL. */
const char *weir_compare_format(const char *path, const json_t *value,
				char text[WEIR_QUANTITY_BYTES]);
