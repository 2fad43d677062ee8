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

/*
 * "PATH OP BOUND [within TOLERANCE]": a test of one number of the result. The bound is a value, or
 * another path with an optional factor.
 */
struct weir_expectation {
	char *text; /* as written */
	char *path;
	enum weir_comparison comparison;
	char *other_path; /* NULL if the bound is a value */
	/* The factor of `other_path`, or else the bound in the path's unit: "2ms" is 0.002. */
	double value;
	double tolerance; /* in the path's unit, or a share of the bound */
	bool tolerance_is_share;
	bool is_override; /* it came from --set, and not from the file */
};
