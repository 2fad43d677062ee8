/* SPDX-License-Identifier: BSD-3-Clause */
/* Single values of a result: finding one by its path, and showing it in its key's unit. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/units.h"

/*
 * Finds the number, boolean or null at a path such as "jobs.incast.goodput_bps". All that lies
 * under a null is null. The error for an unknown path names the nearest known key.
 */
int weir_result_find(const json_t *result, const char *path, const json_t **value,
		     struct weir_error *err);

/* A boolean is 1 or 0. Null and NULL are 0. */
double weir_result_number(const json_t *value);

/* Shows the value in the unit that `key` ends in; null as "-", and NULL as nothing. */
const char *weir_result_format(const char *key, const json_t *value,
			       char text[WEIR_QUANTITY_BYTES]);

/* The same, except that a whole number of bytes is not rounded: for setting beside a bound. */
const char *weir_result_format_exact(const char *key, const json_t *value,
				     char text[WEIR_QUANTITY_BYTES]);

#define WEIR_COMPARED_BYTES (2 * WEIR_QUANTITY_BYTES + sizeof(" against "))

/*
 * Shows the value that an expectation tested and, unless `other` is NULL, what it was held against.
 */
const char *weir_result_format_compared(const char *path, const json_t *value,
					const char *other_path, const json_t *other,
					char text[WEIR_COMPARED_BYTES]);
/* The same for an entry of a result's `expectations`. */
const char *weir_result_format_expectation(const json_t *entry, char text[WEIR_COMPARED_BYTES]);

/* The string at `key`, or "" if there is none. */
const char *weir_result_text(const json_t *object, const char *key);

/* The number, or the integer, at `key`; 0 if there is none. */
double weir_result_real(const json_t *object, const char *key);
json_int_t weir_result_count(const json_t *object, const char *key);
