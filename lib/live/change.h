/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a live run's lab while traffic flows. For the main thread, while it supervises. */
#pragma once

#include "live/live.h"

/*
 * Makes `running`, which is the run's own spec, say what the lab of `wanted` says, and applies that
 * between two bursts. It is all or nothing: a key that cannot change without a restart is an error
 * that names it. Afterwards `wanted` is good only to be freed.
 */
int weir_live_change(struct weir_live *live, struct weir_spec *running, struct weir_spec *wanted,
		     struct weir_error *err);

/* Shuts a port of ours, by its index in the lab, or opens it again. A shut port loses frames. */
int weir_live_set_link(struct weir_live *live, uint32_t port, bool up, struct weir_error *err);
/* Whether such a port has a link, and is not shut. */
bool weir_live_link_is_up(const struct weir_live *live, uint32_t port);
