/* SPDX-License-Identifier: BSD-3-Clause */
/* How a live run is laid out: what each port is attached to, its worker, and the memory needed. */
#pragma once

#include "engine/network.h"
#include "live/lockstep.h"
#include "memif/session.h"

enum weir_link_kind {
	WEIR_LINK_NONE, /* not ours, or not linked */
	WEIR_LINK_RING, /* to another node of this process */
	WEIR_LINK_MEMIF, /* to a node of the other weir process */
	WEIR_LINK_DEVICE,
};

struct weir_plan {
	/* By port. */
	enum weir_link_kind *kinds;
	struct weir_placement *placements;
	bool *is_memif; /* its link is memif, in this process or in another of its communicator */
	const char **devices; /* the names of the devices to open */
	unsigned int device_count;
	unsigned int workers;
	struct weir_session_parameters parameters; /* if this process has memif links */
	struct weir_pool_plan host_pool; /* what hosts send */
	struct weir_pool_plan device_pool; /* what devices receive, and what switches make */
	struct weir_lockstep_plan lockstep;
	uint64_t memory_bytes; /* of both pools, at the start */
	const char *links; /* their kind, for the result */
};

/* Call weir_plan_free() even if it fails. */
int weir_plan_make(struct weir_plan *plan, const struct weir_spec *spec,
		   const struct weir_run_options *options, struct weir_error *err);
void weir_plan_free(struct weir_plan *plan);

/* Sizes the mbuf pools, once the links are planned. With `awaits_profiles`, for any profile. */
void weir_plan_memory(struct weir_plan *plan, const struct weir_spec *spec, bool awaits_profiles);

/*
 * Gives a switch port slack: extra PFC headroom for the frames that can wait in a software link of
 * `slots` descriptors each way. Returns its bytes, summed over the lossless classes.
 */
uint64_t weir_plan_slack(struct weir_plan *plan, const struct weir_lab *lab, uint32_t index,
			 uint32_t slots, bool back_pressured);
