/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a live run's lab while traffic flows. For the main thread, while it supervises. */
#pragma once

#include "live/live.h"

/*
 * Applies the lab of `wanted` to `running`, which is the run's own spec, while the workers wait
 * between two bursts. It is all or nothing: a key that cannot change without a restart is an error
 * that names it. Afterwards `wanted` may only be freed. On success, *applied_ps is the latest time
 * at which any worker still ran the old lab.
 */
int weir_live_change(struct weir_live *live, struct weir_spec *running, struct weir_spec *wanted,
		     uint64_t *applied_ps, struct weir_error *err);

/* Sets the admin state of one of our ports, by its index in the lab. A shut port drops frames. */
int weir_live_set_link(struct weir_live *live, uint32_t port, bool up, struct weir_error *err);
/* Whether one of our ports has a link that is operationally up. */
bool weir_live_link_is_up(const struct weir_live *live, uint32_t port);
