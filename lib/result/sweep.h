/* SPDX-License-Identifier: BSD-3-Clause */
/* The result of a sweep: one point for each run. docs/reference/automation.md lists its keys. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* A sweep of the array `paths` that has no point yet. */
json_t *weir_sweep_create(json_t *paths);

/*
 * The little that a sweep keeps of a judged result, which may be NULL. What all points share, such
 * as the lab, is kept only of the first.
 */
json_t *weir_sweep_summarize(json_t *result, bool is_first);

/*
 * Adds the point at which the paths had the array `values`, and judges the sweep anew. `summary` is
 * NULL if the run gave none. `error` is NULL, or what went wrong with the run.
 */
void weir_sweep_add(json_t *sweep, json_t *values, json_t *summary, const char *error);

/* Notes that points were left out, which keeps the sweep from passing. */
void weir_sweep_cut_short(json_t *sweep, unsigned int planned);

/* The readable rendering. */
void weir_sweep_write(json_t *sweep, FILE *out);

/* Quoted as in RFC 4180, a row for each point. No last newline is written. */
void weir_sweep_csv(json_t *sweep, FILE *out);
