/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/impair.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "port/cable.h"
#include "port/impair/mangle.h"

/* Even for a short delay: a virtual device can deliver a burst faster than its port's speed. */
#define MIN_PLANNED_FRAMES 16384

/* The delay lines. Frames keep their order within one, so reordered frames have their own. */
enum delay_queue {
	PAUSES,
	IN_ORDER,
	OVERTAKEN,
	DELAY_QUEUES,
};

struct impair {
	struct weir_shim shim;
	struct weir_impair_spec spec;
	struct weir_rng rng;
	struct weir_pacer bottleneck;
	uint64_t queue_ps; /* the rate limiter's queue, as a time */
	struct weir_fifo queues[DELAY_QUEUES];
};

static struct impair *impair_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct impair, shim);
}

static bool happens(struct impair *impair, double probability)
{
	return probability != 0 &&
	       (double)(weir_rng_next(&impair->rng) >> 11) < probability * 0x1p53;
}

static void hold(struct impair *impair, enum delay_queue queue, struct rte_mbuf *frame,
		 uint64_t until_ps)
{
	struct weir_fifo *fifo = &impair->queues[queue];

	if (!weir_fifo_is_empty(fifo))
		until_ps = RTE_MAX(until_ps, weir_frame_meta(fifo->tail)->arrival_ps);
	weir_frame_meta(frame)->arrival_ps = until_ps;
	weir_fifo_push(fifo, frame);
	impair->shim.held_frames++;
}

static uint64_t delay_ps(struct impair *impair)
{
	const struct weir_impair_spec *spec = &impair->spec;

	return spec->delay_ps +
	       (spec->jitter_ps != 0 ? weir_rng_below(&impair->rng, spec->jitter_ps + 1) : 0);
}

/* When the frame leaves the rate limiter, or WEIR_NEVER if the limiter's queue is full. */
static uint64_t cross_bottleneck(struct impair *impair, uint32_t bytes, uint64_t now_ps)
{
	if (impair->spec.rate_bps == WEIR_NO_LIMIT)
		return now_ps;
	weir_pacer_limit_credit(&impair->bottleneck, now_ps, 0);
	if (impair->bottleneck.free_ps > now_ps + impair->queue_ps)
		return WEIR_NEVER;
	weir_pacer_charge(&impair->bottleneck, weir_wire_bytes(bytes));
	return impair->bottleneck.free_ps;
}

static void duplicate(struct impair *impair, enum delay_queue queue, struct rte_mbuf *frame)
{
	struct weir_port *port = impair->shim.port;
	struct rte_mbuf *copy = weir_pool_copy(port->attachment.whole_pool, frame);

	if (copy == NULL)
		return;
	port->counters.duplicated_frames++;
	hold(impair, queue, copy, 0);
}

static void receive_data(struct impair *impair, struct rte_mbuf *frame, uint64_t now_ps)
{
	const struct weir_impair_spec *spec = &impair->spec;
	struct weir_port *port = impair->shim.port;

	if (happens(impair, spec->loss)) {
		weir_port_drop_rx(port, frame, WEIR_DROP_impair_loss);
		return;
	}

	uint64_t until_ps = cross_bottleneck(impair, weir_frame_bytes(frame), now_ps);
	enum delay_queue queue = IN_ORDER;

	if (until_ps == WEIR_NEVER) {
		weir_port_drop_rx(port, frame, WEIR_DROP_impair_rate);
		return;
	}
	if (happens(impair, spec->mark))
		weir_port_mark(port, frame);
	if (happens(impair, spec->corrupt))
		frame = weir_port_corrupt(port, frame, weir_rng_next(&impair->rng));
	if (happens(impair, spec->reorder)) {
		port->counters.delayed_frames++;
		queue = OVERTAKEN;
		until_ps += spec->reorder_delay_ps;
	}
	hold(impair, queue, frame, until_ps + delay_ps(impair));
	if (happens(impair, spec->duplicate))
		duplicate(impair, queue, frame);
}

static void step(struct weir_shim *shim, uint64_t now_ps)
{
	struct impair *impair = impair_of(shim);
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count = 0;

	for (;;) {
		struct weir_fifo *fifo = impair->queues;

		for (unsigned int queue = 1; queue < DELAY_QUEUES; queue++) {
			if (weir_fifo_next_arrival_ps(&impair->queues[queue]) <
			    weir_fifo_next_arrival_ps(fifo))
				fifo = &impair->queues[queue];
		}
		shim->step_ps = weir_fifo_next_arrival_ps(fifo);
		if (shim->step_ps > now_ps || count == WEIR_BURST)
			break;
		frames[count++] = weir_fifo_pop(fifo);
	}
	shim->held_frames -= count;
	weir_shim_pass(shim, frames, count, now_ps);
}

/* Pauses and credits suffer only delay, jitter and bit errors, so a link stays lossless. */
static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct impair *impair = impair_of(shim);
	const uint64_t error_rate = (uint64_t)(impair->spec.bit_error_rate * 0x1p64);

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];

		if (error_rate != 0 &&
		    weir_fault_damages(error_rate, weir_frame_bytes(frame), &impair->rng))
			weir_port_drop_rx(shim->port, frame, WEIR_DROP_fcs);
		else if (shim->held_frames >= impair->spec.limit_frames)
			weir_port_drop_rx(shim->port, frame, WEIR_DROP_impair_limit);
		else if (weir_frame_is_mac_control(frame))
			hold(impair, weir_frame_is_pause(frame) ? PAUSES : IN_ORDER, frame,
			     now_ps + delay_ps(impair));
		else
			receive_data(impair, frame, now_ps);
	}
	step(shim, now_ps);
}

static void destroy(struct weir_shim *shim)
{
	struct impair *impair = impair_of(shim);

	for (unsigned int queue = 0; queue < DELAY_QUEUES; queue++)
		weir_pool_put_fifo(shim->port->node->pool, &impair->queues[queue]);
	free(impair);
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_IMPAIR,
	.rx = rx,
	.step = step,
	.destroy = destroy,
};

struct weir_shim *weir_impair_create(struct weir_rng rng)
{
	struct impair *impair = g_new0(struct impair, 1);

	impair->shim.ops = &ops;
	impair->rng = rng;
	return &impair->shim;
}

void weir_impair_set(struct weir_port *port, const struct weir_impair_spec *spec,
		     struct weir_shim **spare, uint64_t now_ps)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_IMPAIR);

	if (shim == NULL) {
		shim = *spare;
		*spare = NULL;
		weir_shim_insert(shim, &ops, port);
	}

	struct impair *impair = impair_of(shim);

	impair->spec = *spec;
	if (spec->rate_bps != WEIR_NO_LIMIT) {
		weir_pacer_set_rate(&impair->bottleneck, spec->rate_bps);
		impair->queue_ps = weir_bytes_to_ps(spec->queue_bytes, spec->rate_bps);
	}
	if (spec->bit_error_rate != 0)
		weir_fault_stop_holding(port, now_ps);
}

/* How many minimum-size frames are in the impairment at once, if they arrive at line rate. */
static uint64_t most_held_frames(const struct weir_port_spec *port)
{
	const uint64_t frame_ps = weir_shortest_frame_ps(port->speed_bps);
	const uint64_t frames = weir_impair_longest_ps(&port->impair) / frame_ps + WEIR_BURST;

	return port->impair.duplicate != 0 ? 2 * frames : frames;
}

/*
 * Without a `limit`, plans for line rate with minimum-size frames, up to half of the port's share
 * of tester.memory. Any further frames use mbufs that were meant for the switches' buffers.
 */
uint32_t weir_impair_planned_frames(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	if (port->impair.limit_frames != UINT32_MAX)
		return port->impair.limit_frames;

	const uint64_t frame_cost_bytes =
		weir_pool_frame_cost_bytes(weir_port_max_link_bytes(port));
	const uint64_t share_frames =
		lab->tester.memory_bytes / lab->port_count / frame_cost_bytes / 2;
	const uint64_t frames = RTE_MIN(most_held_frames(port), share_frames);

	return (uint32_t)RTE_MAX(frames, (uint64_t)MIN_PLANNED_FRAMES);
}
