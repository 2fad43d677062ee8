/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sees every frame that a host sends or receives, and keeps books of its own. Of a queue pair it
 * reads only how it was connected, and it takes no counter's word.
 */
#pragma once

#include "engine/network.h"

/* Of the one class that may be trimmed. */
#define BULK_DSCP 8

struct testimony {
	uint64_t digest; /* of every frame, with its time and place */
	uint64_t sent_frames;
	uint64_t arrived_frames;
	uint64_t late_frames; /* that arrived again, or after one that their flow sent later */
	uint64_t early_frames; /* that arrived sooner than the quickest path allows */
	uint64_t unknown_frames; /* that arrived, but that no host had sent so */
	uint64_t stray_frames; /* that came from another tenant */
	uint64_t early_acks; /* of a request that had not arrived */
	uint64_t extra_tries; /* of a request, beyond its retries, with no answer in between */
	uint64_t trimmed_frames; /* that arrived so, and are not among `arrived_frames` */
	uint64_t resent_requests; /* of UET */
	uint64_t unruly_requests; /* of UET: out of turn, wrongly flagged, or beyond window or
				     credit */
	uint64_t arrived_bytes; /* of a transport's payload, each PSN once */
	/* Of in-network reductions. */
	uint64_t results;
	uint64_t wrong_sums; /* results that were not the sum of one chunk from every rank */
	uint64_t resent_chunks;
	uint64_t chunks_beyond_window;
	uint64_t padding_bytes; /* the most of `arrived_bytes` that only fills a short chunk */
};

/* One at a time, from before the first frame. It steps between each host and its port. */
void witness_begin(const struct weir_network *network, struct testimony *testimony);
void witness_end(void);
