/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shim that samples a port's frames and counters for sFlow, and queues the samples for the main
 * thread. It sets no timer, so that a simulation goes exactly as it would without a sampler.
 */
#pragma once

#include "port/shim.h"
#include "wire/sflow.h"

struct weir_sflow_sample {
	uint64_t time_ps;
	const struct weir_port_spec *port;
	bool of_counters;
	union {
		struct weir_sflow_interface interface;
		struct {
			struct weir_sflow_frame frame;
			uint8_t data[WEIR_MAX_SAMPLED_BYTES];
		};
	};
};

/* Where a sampler leaves its samples for the main thread. */
struct weir_sample_queue {
	struct rte_ring *ring; /* which all of one worker's samplers share */
	GArray *array; /* or else its own, where writer and reader take turns */
};

struct weir_sampler;

/*
 * Makes a sampler that is not started, and that free() frees. `samples` holds elements of struct
 * weir_sflow_sample, and must outlive it.
 */
struct weir_sampler *weir_sampler_create(struct weir_sample_queue samples, struct weir_rng rng);

/* The next three allocate nothing. They are for the port's worker, or for while it stands still. */

/*
 * Puts the sampler into a port, which owns it until it is stopped. When it is started again, its
 * counts go on from where they were, since a collector takes their differences.
 */
void weir_sampler_start(struct weir_sampler *sampler, struct weir_port *port,
			const struct weir_sflow_spec *spec);
void weir_sampler_stop(struct weir_sampler *sampler);
struct weir_sflow_sample weir_sampler_counters(const struct weir_sampler *sampler, uint64_t now_ps);

/* For any thread: how many flow samples found the ring full. */
uint64_t weir_sampler_drops(const struct weir_sampler *sampler);
