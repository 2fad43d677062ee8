/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds what a misspelt name was meant to be. Private to lib/spec. */
#pragma once

#include <stddef.h>

/* Set `wanted` and zero the rest, offer every name there is, then ask for the advice. */
struct weir_nearest {
	const char *wanted;
	const char *best;
	size_t distance;
	char offered[400]; /* as many of the names as fit */
	char advice[512];
};

void weir_nearest_offer(struct weir_nearest *nearest, const char *name);

/* A clause that names the nearest, and lists the others unless it is a likely slip. */
const char *weir_nearest_advice(struct weir_nearest *nearest);
