/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Results come in the order in which chunks were sent, so one that is overtaken may be lost. The
 * rank cannot tell where, and probes. It sends the chunk again only if its own switch lacks it.
 */
#include "host/steady.h"
#include "transport/reduce/state.h"

static struct chunk *chunk_at(struct rank *rank, uint64_t number)
{
	return &rank->chunks[number % rank->model.window];
}

static uint16_t payload_bytes(const struct chunk *chunk)
{
	return RTE_MAX(chunk->bytes, (uint16_t)WEIR_REDUCTION_LEAST_BYTES);
}

static void set_state(struct rank *rank, struct chunk *chunk, enum chunk_state state)
{
	if (chunk->state != CHUNK_DONE)
		g_queue_unlink(chunk->state == CHUNK_IN_FLIGHT ? &rank->in_flight : &rank->repairs,
			       &chunk->link);
	chunk->state = state;
	chunk->link.data = chunk;
	if (state == CHUNK_IN_FLIGHT)
		chunk->turn = ++rank->turns;
	if (state != CHUNK_DONE)
		g_queue_push_tail_link(state == CHUNK_IN_FLIGHT ? &rank->in_flight : &rank->repairs,
				       &chunk->link);
}

static void fail(struct rank *rank, const char *why, uint64_t now_ps)
{
	rank->has_failed = true;
	weir_host_timer_stop(rank->end.host, &rank->timer);
	rank->observer->failed(rank->context, why, now_ps);
}

/* Sending. */

static void make(struct rank *rank, struct rte_mbuf *frame,
		 const struct weir_reduction_message *message)
{
	weir_reduction_make(&rank->path, frame, rank->end.host->node.pool, false, message);
	rank->traffic->counters.tx_frames++;
	rank->traffic->reduction.tx_frames++;
}

static struct weir_reduction_message about(const struct rank *rank, const struct chunk *chunk,
					   enum weir_reduction_opcode opcode, uint8_t flags)
{
	struct weir_reduction_message message = rank->model;

	message.opcode = opcode;
	message.flags = flags;
	message.psn = (uint32_t)chunk->number;
	message.distance = (uint16_t)(chunk->number - rank->oldest);
	return message;
}

static void contribute(struct rank *rank, struct rte_mbuf *frame, const struct chunk *chunk,
		       uint8_t flags, uint64_t now_ps)
{
	struct weir_reduction_message message =
		about(rank, chunk, WEIR_REDUCTION_CONTRIBUTION, flags);

	message.payload_bytes = payload_bytes(chunk);
	message.stamp_ps = weir_host_stamp(rank->end.host, now_ps);
	message.sum = rank->own_factor * odd_hash(chunk->number);
	make(rank, frame, &message);
	rank->traffic->counters.data_tx_frames++;
}

static void repair(struct rank *rank, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct chunk *chunk = g_queue_peek_head(&rank->repairs);

	if (chunk->state == CHUNK_TO_RESEND) {
		contribute(rank, frame, chunk, WEIR_REDUCTION_RESENT, now_ps);
		rank->traffic->counters.retransmitted_frames++;
	} else {
		const struct weir_reduction_message probe =
			about(rank, chunk, WEIR_REDUCTION_PROBE, chunk->probe_flags);

		make(rank, frame, &probe);
	}
	set_state(rank, chunk, CHUNK_IN_FLIGHT);
	chunk->has_grace = true;
	if (chunk->first_probe_turn == 0 || chunk->probe_flags != 0)
		chunk->first_probe_turn = chunk->turn;
}

static void send_new_chunk(struct rank *rank, struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint32_t left_bytes =
		rank->messages[rank->sent % rank->depth].bytes - rank->sent_bytes;
	struct chunk *chunk = chunk_at(rank, rank->next);

	if (rank->oldest == rank->next) {
		rank->deadline_ps = now_ps + rank->spec->timeout_ps;
		weir_host_timer_set(rank->end.host, &rank->timer, rank->deadline_ps);
		/* By now a switch may have forgotten the tree, and the slots that it promised. */
		if (now_ps - rank->heard_ps > UINT64_C(1) << (rank->model.lifetime - 1))
			rank->limit = 0;
	}
	*chunk = (struct chunk){
		.number = rank->next++,
		.bytes = (uint16_t)RTE_MIN(left_bytes, rank->spec->pmtu_bytes),
		.ends_message = left_bytes <= rank->spec->pmtu_bytes,
	};
	rank->sent += chunk->ends_message;
	rank->sent_bytes = chunk->ends_message ? 0 : rank->sent_bytes + chunk->bytes;
	rank->has_joined = true;
	set_state(rank, chunk, CHUNK_IN_FLIGHT);
	contribute(rank, frame, chunk, 0, now_ps);
}

/* When it may send a new chunk. A tree's oldest always has a slot. */
static uint64_t new_chunk_ps(const struct rank *rank)
{
	const uint64_t limit = RTE_MIN(rank->limit, rank->oldest + rank->model.window);

	if (rank->sent == rank->posted || (rank->next > rank->oldest && rank->next >= limit))
		return WEIR_NEVER;
	return rank->messages[rank->sent % rank->depth].start_ps;
}

static uint64_t due_ps(const struct rank *rank)
{
	if (rank->has_failed)
		return WEIR_NEVER;
	return rank->repairs.length > 0 ? 0 : new_chunk_ps(rank);
}

uint64_t weir_rank_end_send_data(struct weir_sender *sender, struct rte_mbuf **frame,
				 uint64_t now_ps)
{
	struct rank *rank = WEIR_CONTAINER(sender, struct rank, data);

	if (due_ps(rank) > now_ps)
		return due_ps(rank);
	*frame = weir_pool_get(rank->end.host->node.pool);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	if (rank->repairs.length > 0)
		repair(rank, *frame, now_ps);
	else
		send_new_chunk(rank, *frame, now_ps);
	return due_ps(rank);
}

/* It is sent once. If it is lost, the switches forget the tree after its lifetime. */
uint64_t weir_rank_end_send_leave(struct weir_sender *sender, struct rte_mbuf **frame,
				  __rte_unused uint64_t now_ps)
{
	struct rank *rank = WEIR_CONTAINER(sender, struct rank, leave);
	struct weir_reduction_message message = rank->model;

	message.opcode = WEIR_REDUCTION_LEAVE;
	*frame = weir_pool_get(rank->end.host->node.pool);
	if (*frame != NULL)
		make(rank, *frame, &message);
	return WEIR_NEVER;
}

void weir_rank_end_wake(struct rank *rank, uint64_t now_ps)
{
	if (due_ps(rank) != WEIR_NEVER)
		weir_sender_wake(rank->end.host, &rank->data, due_ps(rank), now_ps);
}

/* Recovery. */

static void suspect(struct rank *rank, struct chunk *chunk, uint8_t flags, uint64_t now_ps)
{
	rank->noticed_ps = RTE_MIN(rank->noticed_ps, now_ps);
	chunk->probe_flags = flags;
	if (chunk->state == CHUNK_IN_FLIGHT)
		set_state(rank, chunk, CHUNK_TO_PROBE);
}

/* Probes for the chunks that a result has overtaken. */
static void find_gaps(struct rank *rank, const struct chunk *chunk, bool was_resent,
		      uint64_t now_ps)
{
	/* Once a chunk has been probed for, only a repair shows that later frames have passed. */
	const uint64_t turn = chunk->first_probe_turn == 0 ? chunk->turn
			      : was_resent		   ? chunk->first_probe_turn
							   : 0;

	for (struct chunk *late;
	     (late = g_queue_peek_head(&rank->in_flight)) != NULL && late->turn < turn;) {
		if (late->has_grace && chunk->probe_flags == 0)
			set_state(rank, late, CHUNK_IN_FLIGHT);
		else
			suspect(rank, late, 0, now_ps);
		late->has_grace = false;
	}
}

void weir_rank_end_expire(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct rank *rank = WEIR_CONTAINER(timer, struct rank, timer);

	if (now_ps >= rank->deadline_ps) {
		rank->traffic->counters.timeouts++;
		/* The first probe is no retry: the tree may only be waiting for another rank. */
		if (rank->unanswered++ > rank->spec->retries) {
			fail(rank, "it got no answer from its tree, and used up its retries",
			     now_ps);
			return;
		}
		rank->deadline_ps = now_ps + rank->spec->timeout_ps;
		suspect(rank, chunk_at(rank, rank->oldest), WEIR_REDUCTION_TIMED_OUT, now_ps);
		weir_rank_end_wake(rank, now_ps);
	}
	weir_host_timer_set(rank->end.host, timer, rank->deadline_ps);
}

/* Receiving. */

static void count_result(struct rank *rank, const struct weir_packet *packet,
			 const struct chunk *chunk, bool was_resent, uint64_t now_ps)
{
	struct weir_traffic *traffic = rank->traffic;
	struct weir_packet result = *packet;
	uint64_t any_order_ps = 0;

	result.headers.payload_at += WEIR_REDUCTION_HEADER_BYTES;
	weir_traffic_count_data(traffic, &result, was_resent ? NULL : &any_order_ps, now_ps);
	traffic->reduction.repairs += was_resent;
	if (chunk == NULL) {
		traffic->counters.duplicate_frames++;
		return;
	}
	if (!was_resent) {
		traffic->counters.reordered_frames += chunk->number < rank->newest;
		rank->newest = RTE_MAX(rank->newest, chunk->number);
	}
	result.headers.payload_bytes = chunk->bytes;
	weir_host_count_steady(rank->end.host, traffic, &result);
	traffic->counters.delivered_bytes += chunk->bytes;
	rank->delivered_bytes += chunk->bytes;
}

static void complete_messages(struct rank *rank, uint64_t now_ps)
{
	while (rank->oldest < rank->next && chunk_at(rank, rank->oldest)->state == CHUNK_DONE) {
		if (!chunk_at(rank, rank->oldest++)->ends_message)
			continue;

		const struct weir_message message = rank->messages[rank->completed++ % rank->depth];

		rank->observer->received(rank->context, message.bytes, now_ps);
		rank->observer->completed(rank->context, &message, now_ps);
	}
	if (rank->oldest == rank->next)
		weir_host_timer_cancel(rank->end.host, &rank->timer);
}

static void receive_result(struct rank *rank, const struct weir_packet *packet,
			   const struct weir_reduction_message *message, struct chunk *chunk,
			   uint64_t now_ps)
{
	const bool was_resent = (message->flags & WEIR_REDUCTION_RESENT) != 0;

	if (chunk != NULL && (message->sum != rank->all_factors * odd_hash(chunk->number) ||
			      message->payload_bytes != payload_bytes(chunk))) {
		fail(rank, "a result was not the sum of one chunk from every rank", now_ps);
		return;
	}
	count_result(rank, packet, chunk, was_resent, now_ps);
	if (chunk == NULL)
		return;
	find_gaps(rank, chunk, was_resent, now_ps);
	if (chunk->number == rank->oldest && rank->noticed_ps != WEIR_NEVER) {
		if (was_resent && rank->observer->recovered != NULL)
			rank->observer->recovered(rank->context, rank->noticed_ps, now_ps);
		rank->noticed_ps = WEIR_NEVER;
	}
	set_state(rank, chunk, CHUNK_DONE);
	rank->limit = RTE_MAX(rank->limit, chunk->number + message->distance);
	rank->heard_ps = now_ps;
	rank->deadline_ps = now_ps + rank->spec->timeout_ps;
	rank->unanswered = 0;
	complete_messages(rank, now_ps);
}

/* The chunk with that PSN, if it has been sent and has no result yet. */
static struct chunk *awaited_chunk(struct rank *rank, uint32_t psn)
{
	const uint64_t ahead = (psn - rank->oldest) & WEIR_PSN_MASK;
	struct chunk *chunk = chunk_at(rank, rank->oldest + ahead);

	return ahead < rank->next - rank->oldest && chunk->state != CHUNK_DONE ? chunk : NULL;
}

bool weir_rank_end_receive(struct weir_flow_end *end, const struct weir_packet *packet,
			   uint64_t now_ps)
{
	struct rank *rank = rank_of(end);
	struct weir_reduction_message message;

	if (!weir_mac_is_for_reduction(weir_ether_dst(packet->data)) ||
	    !weir_reduction_read(packet->data, WEIR_FRAME_HEAD_BYTES, &packet->headers, &message) ||
	    message.tree != rank->model.tree || weir_reduction_goes_up(&message))
		return false;

	struct chunk *chunk = awaited_chunk(rank, message.psn);

	rank->traffic->counters.rx_frames++;
	rank->traffic->reduction.rx_frames++;
	if (rank->has_failed || (rank->data.is_stopped && message.opcode != WEIR_REDUCTION_RESULT))
		return true;
	if (message.opcode == WEIR_REDUCTION_RESULT) {
		receive_result(rank, packet, &message, chunk, now_ps);
	} else if (message.opcode == WEIR_REDUCTION_MISSING && chunk != NULL) {
		set_state(rank, chunk, CHUNK_TO_RESEND);
	} else if (message.opcode == WEIR_REDUCTION_WAIT) {
		rank->unanswered = 0;
	} else if (message.opcode == WEIR_REDUCTION_FULL) {
		fail(rank, "a switch's reduction.trees were all in use by other jobs", now_ps);
	} else if (message.opcode == WEIR_REDUCTION_CONFLICT) {
		fail(rank,
		     "a switch refused its frames; that switch may be running a different lab",
		     now_ps);
	}
	weir_rank_end_wake(rank, now_ps);
	return true;
}
