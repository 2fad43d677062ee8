/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs that a lab's `watch.qps` tracks, while a live run goes on. */
#pragma once

#include <jansson.h>

struct weir_live;

/*
 * For the main thread, while it supervises: {"ports", "untracked_frames", "flows"}. `ports` counts
 * those that are watched. Each flow has its "node" and "port" beside the keys of weir analyze, and
 * weir_flow_table_write() prints them. A worker copies a few flows at a time between its bursts,
 * so each flow is of one instant, but two may differ. NULL without memory.
 */
json_t *weir_live_qps(struct weir_live *live);
/* For the same: forgets every flow, which makes room for new ones. */
void weir_live_clear_qps(struct weir_live *live);
