/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pipeline.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "port/cable.h"

struct pipeline {
	struct weir_shim shim;
	uint64_t latency_ps;
	struct weir_fifo frames; /* each until its arrival_ps */
};

static struct pipeline *pipeline_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct pipeline, shim);
}

static void receive(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	struct pipeline *pipeline = pipeline_of(shim);
	struct rte_mbuf *pauses[WEIR_BURST];
	unsigned int pause_count = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (unlikely(weir_frame_is_pause(frames[i]))) {
			pauses[pause_count++] = frames[i];
			continue;
		}
		weir_frame_meta(frames[i])->arrival_ps =
			weir_port_arrival_ps(shim->port, frames[i], now_ps) + pipeline->latency_ps;
		weir_fifo_push(&pipeline->frames, frames[i]);
		shim->held_frames++;
	}
	shim->step_ps = weir_fifo_next_arrival_ps(&pipeline->frames);
	weir_shim_pass(shim, pauses, pause_count, now_ps);
}

static void step(struct weir_shim *shim, uint64_t now_ps)
{
	struct pipeline *pipeline = pipeline_of(shim);
	struct rte_mbuf *frames[WEIR_BURST];
	const unsigned int count = weir_fifo_pop_arrived(&pipeline->frames, frames, now_ps);

	shim->held_frames -= count;
	shim->step_ps = weir_fifo_next_arrival_ps(&pipeline->frames);
	weir_shim_pass(shim, frames, count, now_ps);
}

static void destroy(struct weir_shim *shim)
{
	weir_pool_put_fifo(shim->port->node->pool, &pipeline_of(shim)->frames);
	free(pipeline_of(shim));
}

void weir_pipeline_attach(struct weir_port *port, const struct weir_node_spec *node)
{
	static const struct weir_shim_ops ops = {
		.kind = WEIR_SHIM_PIPELINE, .rx = receive, .step = step, .destroy = destroy};
	uint64_t latency_ps = node->latency_ps;

	/* Cut-through latency counts from the first bit, so the header's time is part of it. */
	if (node->kind == WEIR_NODE_SWITCH && node->sw.cut_through)
		latency_ps = weir_time_before(latency_ps, weir_shortest_frame_ps(port->speed_bps));
	if (latency_ps == 0)
		return;

	struct pipeline *pipeline = g_new0(struct pipeline, 1);

	pipeline->latency_ps = latency_ps;
	weir_shim_insert(&pipeline->shim, &ops, port);
}
