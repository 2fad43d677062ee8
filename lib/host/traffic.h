/* SPDX-License-Identifier: BSD-3-Clause */
/* What hosts measure of one job. The job has one of these for each worker. */
#pragma once

#include "base/counters.h"
#include "base/histogram.h"
#include "wire/mad.h"

#define WEIR_TRAFFIC_COUNTERS(X) \
	X(delivered_bytes, "payload that receivers accepted, each byte once") \
	X(tx_frames, "frames sent, ACKs and CNPs included") \
	X(rx_frames, "frames that arrived intact, likewise") \
	X(data_tx_frames, "frames with payload sent, retransmissions included") \
	X(data_rx_frames, "frames with payload that arrived intact") \
	X(retransmitted_frames, "frames with payload sent again") \
	X(out_of_sequence_frames, "frames that arrived after a gap, which RC discards") \
	X(duplicate_frames, "frames that arrived again") \
	X(reordered_frames, "frames that arrived after one that was sent later") \
	X(ecn_marked_frames, "frames with payload that arrived marked CE") \
	X(trimmed_rx_frames, "frames with payload that arrived trimmed") \
	X(nak_tx_frames, "NAKs sent") \
	X(cnp_tx_frames, "CNPs sent") \
	X(cnp_rx_frames, "CNPs received") \
	X(timeouts, "times that a retransmission timer ran out") \
	X(failovers, "times that a queue pair moved to its GPU's other plane")

struct weir_traffic_counters {
	WEIR_TRAFFIC_COUNTERS(WEIR_COUNTER_FIELD)
};

extern const struct weir_counter_list weir_traffic_counter_list;

/* Of the queue pairs whose other end is a real NIC. */
struct weir_remote_traffic {
	/* Their part of the job's counters. weir sees only its own end of these frames. */
	uint64_t tx_frames;
	uint64_t rx_frames;
	uint64_t gaps; /* times that either end found a frame missing */
	uint64_t checked_bytes;
	uint64_t data_errors; /* frames with a wrong payload or immediate */
};

/* Of in-network reductions. Switches end and make these frames, so they do not match up. */
struct weir_reduction_traffic {
	uint64_t tx_frames; /* their part of the job's counters */
	uint64_t rx_frames;
	uint64_t repairs; /* results that came only after something was sent again */
};

/* Of RDMA CM. Its frames count in the job's tx_frames and rx_frames too. */
struct weir_cm_counters {
	uint64_t tx_frames[WEIR_CM_KINDS]; /* repeats included */
	uint64_t rx_frames[WEIR_CM_KINDS];
	uint64_t timeouts; /* times that a REQ, a REP or a DREQ got no answer in time */
	uint64_t connections; /* that were made */
	uint64_t longest_connect_ps; /* from a client's first REQ to its REP */
	uint64_t last_rx_ps;
};

void weir_cm_counters_add(struct weir_cm_counters *sum, const struct weir_cm_counters *more);

/* What `counters` lacks of RC's answers. Only OTG's metrics show these. */
struct weir_answer_counters {
	uint64_t ack_tx_frames;
	uint64_t ack_rx_frames;
	uint64_t nak_rx_frames;
};

void weir_answer_counters_add(struct weir_answer_counters *sum,
			      const struct weir_answer_counters *more);

/* Of the frames with payload that arrived with in-band telemetry. */
struct weir_trace_sums {
	unsigned __int128 latency_ps;
	uint64_t frames;
	uint64_t overflowed_frames;
};

/* What one switch port wrote in those frames. */
struct weir_hop_sums {
	uint64_t frames;
	uint64_t transit_ns;
	uint64_t queue_bytes;
	uint32_t longest_transit_ns;
	uint32_t peak_queue_bytes;
};

void weir_hop_sums_add(struct weir_hop_sums *sum, const struct weir_hop_sums *more);

struct weir_traffic {
	struct weir_traffic_counters counters;
	struct weir_remote_traffic remote;
	uint64_t last_data_ps; /* when the latest frame with payload arrived */
	/* When the job's warm-up ends: 0 if it has none, and WEIR_NEVER until it has started. */
	uint64_t steady_from_ps;
	uint64_t steady_bytes; /* of the delivered bytes, those that arrived after that */
	struct weir_histogram latency_ps; /* from a frame's first bit out to its last bit in */
	struct weir_cm_counters cm;
	struct weir_answer_counters answers;
	struct weir_reduction_traffic reduction;
	struct weir_trace_sums traces;
	struct weir_hop_sums *hops; /* by the lab's port; NULL without telemetry. Not summed */
	uint64_t
		first_data_ps; /* when the first frame with payload arrived; 0 before. Not summed */
};

void weir_traffic_add(struct weir_traffic *sum, const struct weir_traffic *more);

/*
 * Counts payload that was arriving from `begin_ps` to `end_ps`. If the warm-up ended in between,
 * only the later part counts, as the whole would make the link seem faster than it is.
 */
void weir_traffic_add_steady(struct weir_traffic *traffic, uint64_t bytes, uint64_t begin_ps,
			     uint64_t end_ps);
