/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Results come in the order in which chunks were sent, so one that is overtaken may be lost. The
 * rank cannot tell where, and probes. It sends the chunk again only if its own switch lacks it.
 */
#include "transport/reduce/rank.h"

#include <math.h>

#include "base/rng.h"
#include "host/reduction_frame.h"
#include "host/state.h"
#include "host/steady.h"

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

static struct rank *rank_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct rank, end);
}

static const struct rank *const_rank_of(const struct weir_flow_end *end)
{
	return (const struct rank *)end;
}

static uint64_t odd_hash(uint64_t number)
{
	return weir_mix64(number + 1) | 1;
}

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

static uint64_t send_data(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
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
static uint64_t send_leave(struct weir_sender *sender, struct rte_mbuf **frame,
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

static void wake(struct rank *rank, uint64_t now_ps)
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

static void expire(struct weir_host_timer *timer, uint64_t now_ps)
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
		wake(rank, now_ps);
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

static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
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
		fail(rank, "other jobs had all the reduction.trees of a switch", now_ps);
	} else if (message.opcode == WEIR_REDUCTION_CONFLICT) {
		fail(rank, "a switch refused its frames; that switch may have another lab", now_ps);
	}
	wake(rank, now_ps);
	return true;
}

/* The transport's and the flow end's operations. */

static bool has_room(const struct weir_flow_end *end)
{
	const struct rank *rank = const_rank_of(end);

	return !rank->has_failed && rank->posted - rank->completed < rank->depth;
}

static bool post(struct weir_flow_end *end, const struct weir_message *message, uint64_t now_ps)
{
	struct rank *rank = rank_of(end);

	if (!has_room(end))
		return false;
	rank->messages[rank->posted++ % rank->depth] = *message;
	wake(rank, now_ps);
	return true;
}

static uint64_t delivered_bytes(const struct weir_flow_end *end)
{
	return const_rank_of(end)->delivered_bytes;
}

static uint64_t paused_ps(const struct weir_flow_end *end, uint64_t now_ps)
{
	return weir_sender_paused_ps(end->host, &const_rank_of(end)->data, now_ps);
}

const struct weir_transport_ops weir_reduction_transport = {
	.has_room = has_room,
	.post = post,
	.delivered_bytes = delivered_bytes,
	.paused_ps = paused_ps,
};

static void stop(struct weir_flow_end *end)
{
	struct rank *rank = rank_of(end);

	weir_sender_stop(end->host, &rank->data);
	weir_host_timer_stop(end->host, &rank->timer);
	/* The present is not known here, but it is past the first picosecond. */
	if (rank->has_joined)
		weir_sender_wake(end->host, &rank->leave, 1, 0);
	rank->has_joined = false;
}

static void detach(struct weir_flow_end *end)
{
	weir_sender_stop(end->host, &rank_of(end)->leave);
}

static void set_class(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
		      uint64_t now_ps)
{
	struct rank *rank = rank_of(end);

	rank->model.priority = (uint8_t)priority;
	rank->model.dscp = (uint8_t)dscp;
	weir_sender_set_class(end->host, &rank->data, priority, now_ps);
	weir_sender_set_class(end->host, &rank->leave, priority, now_ps);
}

static const struct weir_flow_end_ops flow_end_ops = {
	.stop = stop,
	.detach = detach,
	.set_class = set_class,
};

/* The power of two of picoseconds that is at least twice as long as a rank goes on probing. */
static uint8_t lifetime_of(const struct weir_transport_spec *spec)
{
	return (uint8_t)fmin(ceil(log2(2.0 * (spec->retries + 2) * (double)spec->timeout_ps)), 60);
}

static void init_frames(struct rank *rank, const struct weir_reduction_options *options)
{
	const struct weir_host *host = rank->end.host;
	const uint32_t endpoint = options->end->rank.endpoint;
	const struct weir_ip ip = weir_ip_add(&host->spec->ip, endpoint);

	weir_reduction_path_init(&rank->path, host->port.spec->mac + endpoint, &ip,
				 host->port.spec->vlan);
	rank->model = (struct weir_reduction_message){
		.lifetime = lifetime_of(rank->spec),
		.dscp = options->connection->dscp,
		.priority = options->connection->priority,
		.tree = options->job_id << WEIR_REDUCTION_TREE_BITS | options->end->tree,
		.qpn = rank->end.qpn,
		.window = (uint16_t)options->end->window,
	};
	memcpy(rank->model.route, options->end->route, sizeof(rank->model.route));
}

struct weir_flow_end *weir_reduction_open(const struct weir_reduction_options *options)
{
	const struct weir_connection *connection = options->connection;
	const struct weir_connection_side *side = &connection->sides[0];
	const uint32_t first_psn = connection->transport->first_psn;
	struct rank *rank =
		weir_host_add_flow_end(side->host, &flow_end_ops,
				       sizeof(*rank) + options->end->window * sizeof(struct chunk) +
					       side->depth * sizeof(struct weir_message));

	if (rank == NULL)
		return NULL;
	rank->end.receive = receive;
	rank->end.follows_dcbx = weir_host_follows_dcbx(side->host, connection->priority);
	rank->data = (struct weir_sender){
		.poll = send_data, .class = connection->priority, .subqueue = WEIR_SUBQUEUE_DATA};
	rank->leave = (struct weir_sender){.poll = send_leave, .class = connection->priority};
	rank->timer.expire = expire;
	rank->spec = connection->transport;
	rank->observer = connection->observer;
	rank->context = connection->context;
	rank->traffic = side->traffic;
	rank->depth = side->depth;
	rank->messages = (struct weir_message *)(rank->chunks + options->end->window);
	/* The ranks must agree on it, so it is never random. */
	rank->oldest = rank->next = first_psn != WEIR_PSN_RANDOM ? first_psn : 0;
	rank->noticed_ps = WEIR_NEVER;
	rank->own_factor = odd_hash(options->place);
	for (uint32_t place = 0; place < options->rank_count; place++)
		rank->all_factors += odd_hash(place);
	init_frames(rank, options);
	return &rank->end;
}
