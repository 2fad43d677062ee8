/* SPDX-License-Identifier: BSD-3-Clause */
/* A result's `undercounts`: the counts that may be too low, because weir could not see it all. */
#pragma once

#include <jansson.h>

/*
 * Lists the keys of the object at `path` whose counts may be too low, and the cause. `keys` ends
 * with NULL; if it is NULL itself, every key is meant.
 */
void weir_undercount_add(json_t *result, const char *path, const char *const *keys,
			 const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Why the count at `path` may be too low, or NULL if it is exact. */
const char *weir_undercount_cause(const json_t *result, const char *path);
