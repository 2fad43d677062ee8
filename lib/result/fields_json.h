/* SPDX-License-Identifier: BSD-3-Clause */
/* The fields of a snapshot as JSON, for a result and for `weir ctl`. */
#pragma once

#include <jansson.h>

#include "stats/fields.h"
#include "stats/snapshot.h"

/*
 * Adds to `object` those fields of `stats` that are shown in `place`, which is WEIR_IN_RESULT or
 * WEIR_IN_CTL. Takes over the object, and returns it. NULL without memory.
 */
json_t *weir_json_with_fields(json_t *object, enum weir_field_owner owner, const void *stats,
			      unsigned int place, bool on_switch);

/* An object of "min_s", "p50_s" and so on, or of "min_bytes". All are null without samples. */
json_t *weir_quantiles_json(const struct weir_quantiles *quantiles, bool of_times);
