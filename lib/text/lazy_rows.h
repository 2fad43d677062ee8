/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A JSON array that is too large to hold: jansson takes 7 KB for an object of 46 numbers. The array
 * has an integer in the place of a row, and whoever writes it out makes one row at a time.
 */
#pragma once

#include <jansson.h>

struct weir_lazy_rows {
	const json_t *array;
	/* Optional. Returns a new row for that integer. */
	json_t *(*make)(const void *context, json_int_t number);
	const void *context;
};

/* A new reference to the row that an item of the array is, or stands for. */
static inline json_t *weir_lazy_row(const struct weir_lazy_rows *rows, size_t index)
{
	json_t *item = json_array_get(rows->array, index);

	if (rows->make == NULL || !json_is_integer(item))
		return json_incref(item);
	return rows->make(rows->context, json_integer_value(item));
}
