/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs that a lab's `watch.qps` tracks, while a live run goes on. */
#pragma once

#include <jansson.h>

#include "flow/tracker.h"

struct weir_live;

/* All of these are for the main thread, while it supervises. */

/*
 * Copies the ports' tables of QPs, including those that have been turned off, into an array by
 * index in the lab. A worker copies a few flows at a time between its bursts, so each flow is of
 * one instant, but two flows may be of different ones. Returns NULL without memory.
 */
struct weir_tracker *weir_live_copy_qps(struct weir_live *live);
/* Accepts NULL. */
void weir_live_free_qps(const struct weir_live *live, struct weir_tracker *copies);

/*
 * What `weir ctl show qps` shows: {"ports", "untracked_frames", "flows"}. The first two count all
 * ports that are watched now. The flows are those of the ports from `first` to before `end`, each
 * with its "node" and "port" beside the keys of weir analyze. Returns NULL without memory.
 */
json_t *weir_live_qps(struct weir_live *live, uint32_t first, uint32_t end);
/* Has every listed flow age out, which makes room for new ones. */
void weir_live_clear_qps(struct weir_live *live);
