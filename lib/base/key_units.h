/* SPDX-License-Identifier: BSD-3-Clause */
/* The units that a result's keys end in, and how text becomes a value of each. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define WEIR_KEY_UNITS 3

struct weir_key_unit {
	const char *ending;
	int (*parse)(const char *text, uint64_t *value, struct weir_error *err);
	double divisor; /* from the unit that `parse` gives to the result's */
};

extern const struct weir_key_unit weir_key_units[WEIR_KEY_UNITS];
