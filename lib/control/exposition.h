/* SPDX-License-Identifier: BSD-3-Clause */
/* Prometheus's text format, version 0.0.4. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/counters.h"

/* A family of metrics is begun, and then given its samples. The caller sets only `out`. */
struct weir_exposition {
	FILE *out;
	char name[128];
	bool counts_ps; /* of a family from a counter list */
};

/* Labels for a sample: WEIR_LABELS("node", name, "port", other). The values may be any UTF-8. */
#define WEIR_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `type` is "counter", "gauge" or "histogram". */
void weir_expose_family(struct weir_exposition *e, const char *name, const char *type,
			const char *help);
/* The family of one counter of a list: PREFIX_NAME_total, with picoseconds as seconds. */
void weir_expose_counter_family(struct weir_exposition *e, const char *prefix,
				const struct weir_counter_list *list, size_t index);

/* `suffix` follows the family's name. `labels` may be NULL. */
void weir_expose_count(struct weir_exposition *e, const char *suffix, const char *const *labels,
		       uint64_t value);
void weir_expose_real(struct weir_exposition *e, const char *suffix, const char *const *labels,
		      double value);
