/* SPDX-License-Identifier: BSD-3-Clause */
/* Holding a result to its baselines. docs/reference/automation.md gives the rules and the keys. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compare/bands.h"

/*
 * Reads two files or more, of which the last is the result and the others are baselines, and sets
 * *comparison to a judged result of its own. Fails for files that cannot be compared.
 */
int weir_compare(const char *const *paths, unsigned int count, struct weir_bands *bands,
		 json_t **comparison, struct weir_error *err);

/* The readable rendering. */
void weir_comparison_write(json_t *comparison, FILE *out);
