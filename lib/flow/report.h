/* SPDX-License-Identifier: BSD-3-Clause */
/* A tracker's flows and totals as JSON. */
#pragma once

#include <jansson.h>

#include "flow/tracker.h"

/* One flow, or all of a tracker's, once pairing is finished. Start times count from `origin_ns`. */
json_t *weir_flow_json(const struct weir_flow *flow, uint64_t origin_ns);
json_t *weir_flows_json(const struct weir_tracker *tracker, uint64_t origin_ns);

/* Each adds the keys that `object` does not have yet, and returns it. */
json_t *weir_json_with_flow_totals(json_t *object, const struct weir_tracker *tracker);
json_t *weir_json_with_counters(json_t *object, const struct weir_counter_list *list,
				const void *counters);

static inline json_t *weir_json_joined(json_t *object, json_t *more)
{
	json_object_update_new(object, more);
	return object;
}

static inline json_t *weir_json_integer_if(bool known, json_int_t value)
{
	return known ? json_integer(value) : json_null();
}

static inline double weir_ns_seconds(uint64_t span_ns)
{
	return (double)span_ns / 1e9;
}
