/* SPDX-License-Identifier: BSD-3-Clause */
/* How far each metric may move from its baseline. docs/reference/automation.md has the bands. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The directions in which a change is bad. */
enum weir_worse {
	WEIR_WORSE_HIGHER = 1 << 0,
	WEIR_WORSE_LOWER = 1 << 1,
	WEIR_WORSE_EITHER = WEIR_WORSE_HIGHER | WEIR_WORSE_LOWER,
};

/* The wider of the two tolerances holds. */
struct weir_band {
	enum weir_worse worse;
	double share; /* of the baseline */
	double amount; /* in the metric's unit */
};

/* A --band. */
struct weir_band_rule {
	const char *pattern; /* a path or a group, with the wildcards of fnmatch() */
	const char *unit; /* the ending of the paths that it fits, or "" */
	bool ignore;
	struct weir_band band; /* `worse` is 0 to keep the metric's own */
	bool used;
};

struct weir_bands {
	struct weir_band_rule *rules; /* the last that fits decides */
	unsigned int count;
};

/* Adds a rule, for which there must be room. The pattern is borrowed. */
int weir_bands_add(struct weir_bands *bands, const char *pattern, const char *tolerance,
		   struct weir_error *err);

/* No metric of `nodes` counts unless a rule names it. False if no rule can. */
bool weir_bands_may_name_nodes(const struct weir_bands *bands);

/* Whether a metric counts, and if so its band. Marks the rules that fit it as used. */
bool weir_bands_find(struct weir_bands *bands, const char *path, bool live, struct weir_band *band);
