/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a run of RoCE frames as copies of one, which costs a fraction of making each. */
#pragma once

#include "host/state.h"

/* What a sender is offered once it has made a frame, if it is due again and nobody else is. */
struct weir_repeat {
	struct rte_mbuf *model; /* that frame */
	struct rte_mbuf **frames;
	unsigned int max; /* at least 1 */
	uint32_t stamp_step_ps; /* from one frame's stamp to the next's */
	unsigned int count; /* the sender sets it */
};

/*
 * Fills the first `count` of the frames, which are fresh from the pool. Each has the next PSN, the
 * next stamp if the model has one, and its entry of `src_ports` unless that is NULL.
 */
void weir_repeat_fill(const struct weir_repeat *repeat, struct weir_host *host,
		      const struct weir_path *path, const uint16_t *src_ports);
