/* SPDX-License-Identifier: BSD-3-Clause */
/* Prometheus's text format, version 0.0.4. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "stats/fields.h"

/* A family of metrics is begun, and then given its samples. The caller sets only `out`. */
struct weir_exposition {
	FILE *out;
	char name[128];
};

/* Labels for a sample: WEIR_LABELS("node", name, "port", other). The values may be any UTF-8. */
#define WEIR_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `type` is "counter", "gauge" or "histogram". */
void weir_expose_family(struct weir_exposition *e, const char *name, const char *type,
			const char *help);
/*
 * Begins the family of a field: PREFIX_NAME, and _total for a counter. As Prometheus asks, a name's
 * _s becomes _seconds, and its _bps becomes _bytes_per_second.
 */
void weir_expose_field_family(struct weir_exposition *e, const char *prefix,
			      const struct weir_field *field);
/* A sample of that family, from the struct of the field's owner. */
void weir_expose_field(struct weir_exposition *e, const char *const *labels,
		       const struct weir_field *field, const void *stats);

/* `suffix` follows the family's name. `labels` may be NULL. */
void weir_expose_count(struct weir_exposition *e, const char *suffix, const char *const *labels,
		       uint64_t value);
void weir_expose_real(struct weir_exposition *e, const char *suffix, const char *const *labels,
		      double value);
