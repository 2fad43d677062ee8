/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers that use no NIC: over a server's scale-up link, or between endpoints of one host. */
#include <stdlib.h>

#include "workload/state.h"

/* The most messages of one flow that are in flight on a scale-up link. */
#define MAX_DEPTH 64

uint64_t weir_flow_cross_server(const struct weir_job_flow *flow, uint32_t to_node, uint32_t bytes,
				uint64_t now_ps)
{
	const struct weir_workload *workload = flow->job->workload;
	const struct weir_scale_up_spec *spec = &workload->lab->scale_up;
	const uint64_t length_ps = weir_bytes_to_ps(bytes, spec->speed_bps);
	uint64_t *out_ps =
		&workload->options.scale_up[flow->job->graph.edges[flow->edge].from.node].out_ps;
	uint64_t *in_ps = &workload->options.scale_up[to_node].in_ps;

	*out_ps = RTE_MAX(*out_ps, now_ps) + length_ps;
	*in_ps = RTE_MAX(*in_ps, now_ps) + length_ps;
	return RTE_MAX(*out_ps, *in_ps) + spec->delay_ps;
}

int weir_copies_init(struct weir_job_flow *flow, uint64_t most_messages)
{
	const uint32_t depth =
		flow->crosses_server ? (uint32_t)RTE_MIN(most_messages, (uint64_t)MAX_DEPTH) : 1;

	flow->copies = calloc(1, sizeof(*flow->copies) + depth * sizeof(flow->copies->ring[0]));
	if (flow->copies == NULL)
		return -ENOMEM;
	flow->copies->depth = depth;
	return 0;
}

static uint64_t next_arrival_ps(const struct weir_copies *copies)
{
	return copies->count > 0 ? copies->ring[copies->first].arrival_ps : WEIR_NEVER;
}

/*
 * A message reserves the link only once the flow's previous one has been sent, so that a GPU's
 * flows take turns. It does not wait for the previous one to arrive.
 */
bool weir_copies_post(struct weir_job_flow *flow, const struct weir_message *message,
		      uint64_t now_ps)
{
	struct weir_copies *copies = flow->copies;
	const uint64_t start_ps = RTE_MAX(message->start_ps, copies->sent_ps);
	uint64_t arrival_ps = now_ps;

	if (copies->count == copies->depth)
		return false;
	if (start_ps > now_ps) {
		weir_flow_set_timer(flow, RTE_MIN(start_ps, next_arrival_ps(copies)));
		return false;
	}
	if (flow->crosses_server) {
		arrival_ps = weir_flow_cross_server(
			flow, flow->job->graph.edges[flow->edge].to.node, message->bytes, now_ps);
		copies->sent_ps = arrival_ps - flow->job->workload->lab->scale_up.delay_ps;
	}
	copies->ring[(copies->first + copies->count++) % copies->depth] =
		(struct weir_copy){arrival_ps, message->bytes};
	weir_flow_set_timer(flow, next_arrival_ps(copies));
	return true;
}

bool weir_copies_take(struct weir_job_flow *flow, uint32_t *bytes, uint64_t now_ps)
{
	struct weir_copies *copies = flow->copies;
	const bool arrived = next_arrival_ps(copies) <= now_ps;

	if (arrived) {
		*bytes = copies->ring[copies->first].bytes;
		copies->first = (copies->first + 1) % copies->depth;
		copies->count--;
	}
	if (copies->count > 0)
		weir_flow_set_timer(flow, next_arrival_ps(copies));
	return arrived;
}
