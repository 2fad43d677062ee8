/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A key that is tuned, and the values that it may take: "LOW..HIGH", "LOW..HIGH..STEP" or "A,B,C".
 * The search knows a value only by its position, which is 0 for the first and 1 for the last.
 */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdbool.h>

#include "base/error.h"

#define WEIR_TUNE_MAX_KEYS 16
#define WEIR_TUNE_UNIT_BYTES 16

struct weir_tune_unit {
	char name[WEIR_TUNE_UNIT_BYTES]; /* empty for a plain number */
	double scale; /* in bytes, seconds or bits a second; 0.01 for a percentage */
};

struct weir_tune_key {
	const char *path; /* these two are borrowed */
	const char *given;
	json_t *choices; /* an array of text; NULL for a range */
	bool is_ordered; /* a range, or choices that are numbers in rising or falling order */
	/* Of a range. Its numbers are in the `fine` unit, the smallest that the user wrote. */
	double low, high;
	double step; /* 0 unless it was given */
	bool is_whole;
	bool is_logarithmic;
	struct weir_tune_unit fine, coarse;
};

/* A position for each key. */
struct weir_tune_point {
	double at[WEIR_TUNE_MAX_KEYS];
};

struct weir_tune_keys {
	struct weir_tune_key at[WEIR_TUNE_MAX_KEYS];
	unsigned int count;
};

int weir_tune_keys_add(struct weir_tune_keys *keys, const char *path, const char *values,
		       struct weir_error *err);
void weir_tune_keys_free(struct weir_tune_keys *keys);

/* How far apart two positions are. Choices that have no order are all equally far apart. */
static inline double weir_tune_key_distance(const struct weir_tune_key *key, double a, double b)
{
	return key->is_ordered ? fabs(a - b) : a != b;
}

/* The position of the value that is nearest to any position. */
double weir_tune_key_snap(const struct weir_tune_key *key, double position);
/* The value at a position, as --set takes it. */
json_t *weir_tune_key_value(const struct weir_tune_key *key, double position);
/* A value's number, in bytes, seconds, bits a second or as a share. NAN if it has none. */
double weir_tune_value_number(const char *value);

/* New arrays, of each key's value at the point, and of each "PATH=VALUE". */
json_t *weir_tune_point_values(const struct weir_tune_keys *keys,
			       const struct weir_tune_point *point);
json_t *weir_tune_point_overrides(const struct weir_tune_keys *keys,
				  const struct weir_tune_point *point);
