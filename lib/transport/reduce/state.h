/* SPDX-License-Identifier: BSD-3-Clause */
/* The private state of a rank's end of a tree. */
#pragma once

#include "base/rng.h"
#include "host/reduction_frame.h"
#include "host/state.h"
#include "transport/reduce/rank.h"

enum chunk_state {
	CHUNK_DONE,
	CHUNK_IN_FLIGHT,
	CHUNK_TO_PROBE,
	CHUNK_TO_RESEND,
};

struct chunk {
	GList link; /* in `in_flight` or in `repairs` */
	uint64_t number;
	uint64_t turn; /* when it last joined `in_flight` */
	uint64_t first_probe_turn; /* or that of its latest probe after a timeout; 0 before any */
	uint16_t bytes;
	uint8_t state;
	uint8_t probe_flags;
	bool has_grace; /* a repair takes more than a round trip, so it may be overtaken once */
	bool ends_message;
};

struct rank {
	struct weir_flow_end end;
	struct weir_sender data;
	struct weir_sender leave;
	struct weir_host_timer timer;
	struct weir_path path;
	struct weir_reduction_message model; /* what all its frames have in common */
	const struct weir_transport_spec *spec;
	const struct weir_qp_observer *observer;
	void *context;
	struct weir_traffic *traffic;
	/* Its word in a chunk is `own_factor` times a number that differs for each chunk. */
	uint64_t own_factor;
	uint64_t all_factors;

	/* Messages, counted from the start. */
	uint64_t posted;
	uint64_t sent;
	uint64_t completed;
	uint32_t sent_bytes; /* of the one that is being sent */
	uint32_t depth;
	struct weir_message *messages;

	/* Chunks, counted from the first PSN. */
	uint64_t oldest; /* without a result */
	uint64_t next;
	uint64_t limit; /* the first for which the switches have promised no slot */
	uint64_t newest; /* whose result came without a repair */
	uint64_t turns;
	GQueue in_flight; /* in the order in which they were last sent or probed */
	GQueue repairs;

	uint64_t heard_ps;
	uint64_t deadline_ps;
	uint64_t noticed_ps; /* when it began to suspect a loss, or WEIR_NEVER */
	uint64_t delivered_bytes;
	uint32_t unanswered; /* probes after a timeout, in a row */
	bool has_joined;
	bool has_failed;
	struct chunk chunks[]; /* a window of them */
};

static inline struct rank *rank_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct rank, end);
}

static inline const struct rank *const_rank_of(const struct weir_flow_end *end)
{
	return (const struct rank *)end;
}

static inline uint64_t odd_hash(uint64_t number)
{
	return weir_mix64(number + 1) | 1;
}

/* chunks.c */
uint64_t weir_rank_end_send_data(struct weir_sender *sender, struct rte_mbuf **frame,
				 uint64_t now_ps);
uint64_t weir_rank_end_send_leave(struct weir_sender *sender, struct rte_mbuf **frame,
				  uint64_t now_ps);
void weir_rank_end_wake(struct rank *rank, uint64_t now_ps);
void weir_rank_end_expire(struct weir_host_timer *timer, uint64_t now_ps);
bool weir_rank_end_receive(struct weir_flow_end *end, const struct weir_packet *packet,
			   uint64_t now_ps);
