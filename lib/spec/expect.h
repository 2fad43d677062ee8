/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `expect`: what must be true of its result. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum weir_comparison {
	WEIR_EQUAL,
	WEIR_NOT_EQUAL,
	WEIR_LESS,
	WEIR_LESS_OR_EQUAL,
	WEIR_GREATER,
	WEIR_GREATER_OR_EQUAL,
};

/* "PATH OP VALUE": a test of one number of the result. */
struct weir_expectation {
	char *text; /* as written */
	char *path;
	enum weir_comparison comparison;
	double value; /* in the unit that the path ends in: "97G" is 97e9, "2ms" 0.002 */
	bool is_override; /* it came from --set, and not from the file */
};
