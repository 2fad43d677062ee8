/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rings between the workers of one switch. They carry frames to the egress port's worker,
 * released cells back to the ingress port's worker, and learned addresses to all.
 */
#pragma once

#include "switch/state.h"

/* Gives each worker its rings to the others. */
void weir_handoff_create(struct weir_switch *sw);
/* Also frees the frames in the rings. */
void weir_handoff_destroy(struct weir_switch *sw);

/* Takes over admitted frames. If the ring is full they wait, and this worker stops receiving. */
void weir_handoff_send(struct weir_handoff *handoff, unsigned int to_worker,
		       struct weir_fifo frames);

/* Records freed cells of a priority group. The next step reports them to the ingress's worker. */
void weir_handoff_release(struct weir_handoff *handoff, unsigned int ingress, unsigned int priority,
			  uint32_t cells);

/* Sends a learned address to every other worker. Returns false if one's ring is full. */
bool weir_handoff_announce(struct weir_handoff *handoff,
			   const struct weir_learn_event *learn_event);

/* Refunds the cells that other workers have reported. Each step does this too. */
void weir_handoff_take_releases(struct weir_switch_worker *worker);

/* Publishes what this worker has for the others, and takes what they have for it. */
void weir_handoff_step(struct weir_switch_worker *worker, uint64_t now_ps);
