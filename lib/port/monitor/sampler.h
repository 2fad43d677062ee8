/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shim that samples a port's frames and counters for sFlow, into its worker's ring. It sets no
 * timer, so that a simulation goes exactly as it would without.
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

struct weir_sampler;

/*
 * `spec` and `samples`, a ring of struct weir_sflow_sample, outlive the shim. NULL without memory.
 */
struct weir_sampler *weir_sampler_attach(struct weir_port *port, const struct weir_sflow_spec *spec,
					 struct rte_ring *samples, struct weir_rng rng);

/* These two are for the port's worker, or for when none runs. */
struct weir_sflow_sample weir_sampler_counters(const struct weir_sampler *sampler, uint64_t now_ps);
/* The flow samples for which the ring had no room. */
uint64_t weir_sampler_drops(const struct weir_sampler *sampler);
