/* SPDX-License-Identifier: BSD-3-Clause */
/* The fields of a snapshot as JSON, for a result and for `weir ctl`. */
#pragma once

#include <jansson.h>

#include "stats/fields.h"
#include "stats/snapshot.h"

/*
 * Adds to `object` those fields of `stats` that are shown in `place`, which is WEIR_IN_RESULT or
 * WEIR_IN_CTL. Returns the object.
 */
json_t *weir_json_with_fields(json_t *object, enum weir_field_owner owner, const void *stats,
			      unsigned int place, bool on_switch);

/* Adds an object of "min_s", "mean_s", "p50_s" and so on. All are null without samples. */
void weir_put_times(json_t *object, const char *key, const struct weir_histogram *times_ps);
