/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that passes between the workers of one switch, but for the leases: frames on their way to
 * their egress, the cells that were released for them there, and learned addresses.
 */
#pragma once

#include "switch/state.h"

/* Gives each worker its rings to the others. */
void weir_handoff_create(struct weir_switch *sw);
/* Gives back the frames that are on their way. */
void weir_handoff_destroy(struct weir_switch *sw);

/* Takes over admitted frames. They are never dropped: the worker stops receiving instead. */
void weir_handoff_send(struct weir_handoff *handoff, unsigned int to_worker,
		       struct weir_fifo frames);

/* Tells the owner of `ingress`, at the next step, that cells of one of its groups are free. */
void weir_handoff_release(struct weir_handoff *handoff, unsigned int ingress, unsigned int priority,
			  uint32_t cells);

/* Tells every other worker of an address, or returns false if one has no room to hear it. */
bool weir_handoff_announce(struct weir_handoff *handoff, const union weir_learn_event *learn_event);

/* Publishes what this worker has for the others, and takes what they have for it. */
void weir_handoff_step(struct weir_switch_worker *worker, uint64_t now_ps);
