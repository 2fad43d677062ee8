/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy of a tracker's figures, taken a little at a time while it goes on watching. */
#include "flow/pairing.h"

/* The bits of a sequence are most of a flow, and only following PSNs needs them. */
#define FIGURES_BYTES offsetof(struct weir_flow, requests.unseen)

uint32_t weir_tracker_copy(struct weir_tracker *copy, const struct weir_tracker *tracker,
			   uint32_t most)
{
	const uint32_t wanted =
		copy->max_flows < tracker->flow_count ? copy->max_flows : tracker->flow_count;
	uint32_t count = 0;

	for (; count < most && copy->flow_count < wanted; count++) {
		const struct weir_flow *from = &tracker->flows[copy->flow_count];
		struct weir_flow *to = &copy->flows[copy->flow_count++];
		const size_t peer =
			from->peer != NULL ? (size_t)(from->peer - tracker->flows) : wanted;

		memcpy(to, from, FIGURES_BYTES);
		to->peer = peer < wanted ? &copy->flows[peer] : NULL;
	}
	memcpy(&copy->untracked, &tracker->untracked, FIGURES_BYTES);
	return count;
}

void weir_tracker_settle_copy(struct weir_tracker *copy)
{
	for (struct weir_flow *flow = copy->flows; flow < copy->flows + copy->flow_count; flow++) {
		/* They may have been paired after the first of them was copied. */
		if (flow->peer != NULL) {
			flow->peer->peer = flow;
			flow->peer->pairing = flow->pairing;
		} else if (flow->requests.started) {
			weir_pairing_offer(copy, flow);
		}
	}
	weir_tracker_settle(copy);
}
