/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/monitor/sampler.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/macros.h"
#include "port/monitor/snap.h"
#include "port/ring.h"

struct weir_sampler {
	struct weir_shim shim;
	struct weir_sflow_spec spec;
	struct weir_sample_queue samples;
	struct weir_rng rng;
	uint64_t pool_frames; /* sFlow's sample pool: all frames that could have been chosen */
	uint64_t chosen_frame; /* the next sample's place in the pool, from 1 */
	_Atomic uint64_t drops;
	uint64_t counters_ps; /* when the next sample of the counters is due */
	/* Only the kinds of destination are kept here; the port counts the rest. */
	struct weir_sflow_traffic in;
	struct weir_sflow_traffic out;
	struct weir_port_counters counted; /* the port's, when those two last stopped counting */
};

static struct weir_sampler *sampler_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_sampler, shim);
}

/*
 * The gap to the next sample is random, from 1 to twice its mean less 1, so that no pattern of
 * traffic keeps in step with the samples.
 */
static void choose_next(struct weir_sampler *sampler)
{
	sampler->chosen_frame +=
		1 + weir_rng_below(&sampler->rng, 2 * (uint64_t)sampler->spec.one_in - 1);
}

static bool has_room(const struct weir_sampler *sampler)
{
	return sampler->samples.ring == NULL || weir_ring_room(sampler->samples.ring) > 0;
}

static bool offer(struct weir_sampler *sampler, const struct weir_sflow_sample *sample)
{
	if (sampler->samples.ring == NULL)
		return g_array_append_vals(sampler->samples.array, sample, 1) != NULL;
	return rte_ring_sp_enqueue_bulk_elem(sampler->samples.ring, sample, sizeof(*sample), 1,
					     NULL) != 0;
}

static void take(struct weir_sampler *sampler, struct rte_mbuf *frame, bool sent, uint64_t now_ps)
{
	struct weir_sflow_sample sample = {
		.time_ps = now_ps,
		.port = sampler->shim.port->spec,
		.frame = {.one_in = sampler->spec.one_in,
			  .pool_frames = (uint32_t)sampler->chosen_frame,
			  .drops = (uint32_t)sampler->drops,
			  .bytes = weir_frame_bytes(frame),
			  .sent = sent},
	};

	sample.frame.held_bytes = weir_frame_snap(frame, sample.data, sampler->spec.snap_bytes);
	if (!offer(sampler, &sample))
		atomic_store_explicit(&sampler->drops, sampler->drops + 1, memory_order_relaxed);
}

static void count_destinations(struct weir_sflow_traffic *traffic, struct rte_mbuf **frames,
			       unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		const uint8_t *data = weir_frame_data(frames[i]);

		if (unlikely(frames[i]->data_len < WEIR_ETHER_BYTES))
			continue;
		if (likely((*WEIR_FIELD(data, ether, dst) & 1) == 0))
			traffic->unicast++;
		else if (weir_ether_dst(data) == WEIR_MAC_BROADCAST)
			traffic->broadcast++;
		else
			traffic->multicast++;
	}
}

static void watch(struct weir_sampler *sampler, struct rte_mbuf **frames, unsigned int count,
		  bool sent, uint64_t now_ps)
{
	const uint64_t before = sampler->pool_frames;

	if (sampler->spec.interval_ps != 0)
		count_destinations(sent ? &sampler->out : &sampler->in, frames, count);
	if (sampler->spec.direction == (sent ? WEIR_SFLOW_RX : WEIR_SFLOW_TX))
		return;
	sampler->pool_frames += count;
	for (; sampler->chosen_frame <= sampler->pool_frames; choose_next(sampler))
		take(sampler, frames[sampler->chosen_frame - before - 1], sent, now_ps);
}

/* Samples the counters if they are due. If the ring is full, they stay due. */
static void poll_counters(struct weir_sampler *sampler, uint64_t now_ps)
{
	const uint64_t interval_ps = sampler->spec.interval_ps;

	if (likely(now_ps < sampler->counters_ps) || !has_room(sampler))
		return;

	const struct weir_sflow_sample sample = weir_sampler_counters(sampler, now_ps);

	offer(sampler, &sample);
	sampler->counters_ps = (now_ps / interval_ps + 1) * interval_ps;
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	poll_counters(sampler_of(shim), now_ps);
	watch(sampler_of(shim), frames, count, false, now_ps);
	weir_shim_pass(shim, frames, count, now_ps);
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	poll_counters(sampler_of(shim), now_ps);

	const unsigned int count = weir_shim_pull(shim, frames, max, now_ps);

	watch(sampler_of(shim), frames, count, true, now_ps);
	return count;
}

static void destroy(struct weir_shim *shim)
{
	free(sampler_of(shim));
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_SAMPLER,
	.rx = rx,
	.tx = tx,
	.destroy = destroy,
};

struct weir_sampler *weir_sampler_create(struct weir_sample_queue samples, struct weir_rng rng)
{
	return g_memdup2(&(struct weir_sampler){.samples = samples, .rng = rng},
			 sizeof(struct weir_sampler));
}

/*
 * The port's octets count from its start, so its frames must too. Of those that crossed while the
 * sampler did not look, pauses, LLDP and LACP are multicast, and the rest count as unicast.
 */
static void count_unseen_frames(struct weir_sampler *sampler)
{
	const struct weir_port_counters *now = &sampler->shim.port->counters;
	const struct weir_port_counters *then = &sampler->counted;
	const uint64_t multicast_in = now->pfc_rx_frames - then->pfc_rx_frames +
				      now->link_pause_rx_frames - then->link_pause_rx_frames +
				      now->lldp_rx_frames - then->lldp_rx_frames +
				      now->lacp_rx_frames - then->lacp_rx_frames;
	const uint64_t multicast_out = now->pfc_tx_frames - then->pfc_tx_frames +
				       now->lldp_tx_frames - then->lldp_tx_frames +
				       now->lacp_tx_frames - then->lacp_tx_frames;

	sampler->in.multicast += multicast_in;
	sampler->in.unicast += now->rx_frames - then->rx_frames - multicast_in;
	sampler->out.multicast += multicast_out;
	sampler->out.unicast += now->tx_frames - then->tx_frames - multicast_out;
}

void weir_sampler_start(struct weir_sampler *sampler, struct weir_port *port,
			const struct weir_sflow_spec *spec)
{
	weir_shim_insert(&sampler->shim, &ops, port);
	sampler->spec = *spec;
	sampler->counters_ps = spec->interval_ps != 0 ? 0 : WEIR_NEVER;
	sampler->chosen_frame = spec->one_in != 0 ? sampler->pool_frames : UINT64_MAX;
	if (spec->one_in != 0)
		choose_next(sampler);
	if (spec->interval_ps != 0)
		count_unseen_frames(sampler);
}

void weir_sampler_stop(struct weir_sampler *sampler)
{
	if (sampler->spec.interval_ps != 0)
		sampler->counted = sampler->shim.port->counters;
	weir_shim_remove(&sampler->shim);
}

struct weir_sflow_sample weir_sampler_counters(const struct weir_sampler *sampler, uint64_t now_ps)
{
	const struct weir_port *port = sampler->shim.port;
	const struct weir_port_spec *spec = port->spec;
	const struct weir_port_counters *counters = &port->counters;
	struct weir_sflow_sample sample = {
		.time_ps = now_ps,
		.port = spec,
		.of_counters = true,
		.interface = {.speed_bps = port->speed_bps,
			      .in = sampler->in,
			      .out = sampler->out,
			      .up = !port->fault.down &&
				    (spec->peer != WEIR_NO_PORT || spec->device != NULL)},
	};

	sample.interface.in.octets = counters->rx_bytes + WEIR_FCS_BYTES * counters->rx_frames;
	sample.interface.out.octets = counters->tx_bytes + WEIR_FCS_BYTES * counters->tx_frames;
	sample.interface.in.errors = (uint32_t)weir_in_errors(port->drops);
	sample.interface.in.discards = (uint32_t)weir_in_discards(port->drops, counters->tx_drops);
	sample.interface.out.discards = (uint32_t)counters->tx_drops;
	return sample;
}

uint64_t weir_sampler_drops(const struct weir_sampler *sampler)
{
	return sampler->drops;
}
