/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the two directions of a connection. RC and UC frames do not name their source QP. */
#pragma once

#include "flow/tracker.h"

/* Makes a flow that has sent its first request a candidate. */
void weir_pairing_offer(struct weir_tracker *tracker, struct weir_flow *flow);

/* Makes sure that a flow which is about to age out is no candidate. */
void weir_pairing_withdraw(struct weir_tracker *tracker, const struct weir_flow *flow);

/* Looks for the flow that a response answers. `flow` carried it, and has no peer. */
void weir_pairing_try(struct weir_tracker *tracker, struct weir_flow *flow,
		      const struct weir_observed_frame *response);
