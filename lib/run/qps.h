/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs that a lab's `watch.qps` tracks. Each function that makes JSON gives NULL without memory.
 */
#pragma once

#include <jansson.h>

#include "flow/tracker.h"
#include "spec/watch.h"

struct weir_live;

/*
 * For the main thread, while it supervises: {"ports", "untracked_frames", "flows"}. `ports` counts
 * those that are watched. Each flow has its "node" and "port" beside the keys of weir analyze, and
 * weir_flow_table_write() prints them. A worker copies a few flows at a time between its bursts,
 * so each flow is of one instant, but two may differ.
 */
json_t *weir_live_qps(struct weir_live *live);
/* For the same: forgets every flow, which makes room for new ones. */
void weir_live_clear_qps(struct weir_live *live);

/* A port's `qps` in a result, from a settled tracker. */
json_t *weir_qps_json(const struct weir_tracker *tracker, const struct weir_qps_spec *spec);
