/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair as a whole: connecting it, pacing its data, and sorting what arrives. */
#include "base/compat.h"
#include "host/qp_state.h"
#include "host/repeat.h"

/* Where in a queue pair's allocation the state of its congestion control begins. */
#define CC_OFFSET RTE_CACHE_LINE_ROUNDUP(sizeof(struct weir_qp))

/*
 * When the present rate lets the next frame go. Sets *wake_ps to that, or to when the rate will
 * rise if that is sooner.
 */
static inline uint64_t paced_ps(struct weir_qp *qp, uint64_t *wake_ps, uint64_t now_ps)
{
	weir_cc_run_timer(qp->cc, now_ps);

	const uint64_t due_ps = qp->paced_ps + qp->paced_bytes * (8 * WEIR_S) / qp->cc->rate_bps;

	*wake_ps = RTE_MIN(due_ps, qp->cc->rate_rises_ps);
	return due_ps;
}

static inline uint64_t work_due_ps(const struct weir_qp *qp)
{
	return qp->responder.read_count > 0 ? 0 : weir_requester_due_ps(qp);
}

/*
 * Tells congestion control that the frame due at *due_ps, which paced_ps() has just given, is sent.
 * Sets *due_ps for the next frame, and returns when to wake for it.
 */
static inline uint64_t pace(struct weir_qp *qp, uint64_t *due_ps, uint64_t oldest_ps,
			    uint64_t now_ps)
{
	uint64_t wake_ps;

	qp->paced_ps = RTE_MAX(*due_ps, oldest_ps);
	if (qp->cc->algorithm->on_sent != NULL)
		qp->cc->algorithm->on_sent(qp->cc, qp->paced_bytes);
	*due_ps = paced_ps(qp, &wake_ps, now_ps);
	return wake_ps;
}

/*
 * Senders take turns. Prefetches the queue pair whose turn is after next, and the message and
 * congestion state of the next one, whose pointers the previous turn's prefetch brought in.
 */
static inline void prefetch_turns(const struct weir_sender *next)
{
	const char *later = (const char *)next->next - offsetof(struct weir_qp, data);

	if (next->poll != weir_qp_send_data)
		return;

	const struct weir_qp *next_qp =
		(const void *)((const char *)next - offsetof(struct weir_qp, data));

	rte_prefetch0(weir_work_at(&next_qp->requester, next_qp->requester.sent));
	for (size_t at = 0; at < offsetof(struct weir_qp, acks); at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(later + at);
	if (next_qp->cc != NULL) {
		rte_prefetch0(next_qp->cc);
		rte_prefetch0((const char *)next_qp->cc + RTE_CACHE_LINE_SIZE);
	}
}

uint64_t weir_qp_send_data(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	uint64_t wake_ps = work_due_ps(qp);
	uint64_t due_ps = 0;

	if (qp->host->part_count > WEIR_CACHED_PARTS)
		prefetch_turns(sender->next);
	if (wake_ps <= now_ps && qp->is_paced)
		due_ps = paced_ps(qp, &wake_ps, now_ps);
	if (wake_ps > now_ps)
		return wake_ps;
	*frame = weir_pool_get(qp->host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_starved_until(now_ps);
	if (qp->responder.read_count > 0)
		weir_responder_send_read(qp, *frame, now_ps);
	else
		weir_requester_send(qp, *frame, now_ps);
	if (qp->is_paced) {
		qp->paced_bytes = weir_wire_bytes(weir_frame_bytes(*frame));
		wake_ps = pace(qp, &due_ps, weir_time_before(now_ps, weir_host_leeway_ps(qp->host)),
			       now_ps);
	}
	return RTE_MAX(wake_ps, work_due_ps(qp));
}

static uint64_t send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	struct weir_pool *pool = qp->host->node.pool;
	const uint32_t plain = weir_requester_plain_frames(
		qp, weir_frame_data(repeat->model) + qp->path.l4_at + WEIR_UDP_BYTES);
	const unsigned int most = RTE_MIN(repeat->max, plain);
	uint64_t wake_ps = now_ps;

	if (most == 0 || !weir_pool_get_burst(pool, repeat->frames, most))
		return now_ps;
	if (qp->is_paced) {
		const uint64_t oldest_ps = weir_time_before(now_ps, weir_host_leeway_ps(qp->host));

		for (uint64_t due_ps = paced_ps(qp, &wake_ps, now_ps);
		     repeat->count < most && wake_ps <= now_ps; repeat->count++)
			wake_ps = pace(qp, &due_ps, oldest_ps, now_ps);
		weir_pool_put_burst(pool, repeat->frames + repeat->count, most - repeat->count);
	} else {
		repeat->count = most;
	}
	weir_repeat_fill(repeat, qp->host, &qp->path, NULL);
	weir_requester_sent_plain(qp, repeat->count);
	return wake_ps;
}

uint64_t weir_qp_send_cnp(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, cnps);

	if (qp->next_cnp_ps > now_ps)
		return qp->next_cnp_ps;

	*frame = weir_pool_get(qp->host->node.pool);
	if (*frame == NULL)
		return weir_starved_until(now_ps);
	weir_qp_finish(qp, *frame, WEIR_OP_CNP, 0,
		       weir_qp_begin(qp, *frame, WEIR_OP_CNP, 0, false, 0), now_ps);
	weir_path_reclass(&qp->path, *frame, qp->spec->cnp_priority,
			  (uint8_t)(qp->spec->cnp_dscp << 2 | WEIR_ECN_ECT0));
	qp->next_cnp_ps = now_ps + qp->spec->cc.feedback.cnp_interval_ps;
	qp->traffic->counters.cnp_tx_frames++;
	return WEIR_NEVER;
}

static inline void receive_data(struct weir_qp *qp, const struct weir_packet *packet, bool stamped,
				uint64_t now_ps)
{
	weir_traffic_count_data(qp->traffic, packet, stamped ? &qp->newest_stamp_ps : NULL, now_ps);
	if (unlikely(qp->selective != NULL) && stamped)
		weir_selective_note_latency(qp->selective, packet);
	if (weir_packet_is_marked(packet) && qp->spec->cc.feedback.sends_cnps)
		weir_sender_wake(qp->host, &qp->cnps, qp->next_cnp_ps, now_ps);
}

static __rte_always_inline bool sort(struct weir_qp *qp, const struct weir_packet *packet,
				     bool stamped, uint64_t now_ps)
{
	if (packet->headers.bth_at == 0 ||
	    !weir_path_is_reversed_in(&qp->path, packet->data + packet->headers.l3_at))
		return false;

	uint8_t opcode = weir_bth_opcode(packet->data + packet->headers.bth_at);
	uint8_t flags = weir_opcodes[opcode].flags;

	if (opcode != WEIR_OP_CNP && (opcode & WEIR_TRANSPORT_MASK) != WEIR_TRANSPORT_RC)
		return false;
	qp->traffic->counters.rx_frames++;
	if ((flags & WEIR_OPF_DATA) != 0)
		receive_data(qp, packet, stamped, now_ps);
	if (opcode == WEIR_OP_CNP) {
		qp->traffic->counters.cnp_rx_frames++;
		if (qp->cc != NULL && qp->cc->algorithm->on_cnp != NULL) {
			weir_cc_run_timer(qp->cc, now_ps);
			qp->cc->algorithm->on_cnp(qp->cc, now_ps);
		}
	} else if ((flags & WEIR_OPF_RESPONSE) != 0) {
		weir_requester_receive(qp, packet, now_ps);
	} else {
		weir_responder_receive(qp, packet, now_ps);
	}
	return true;
}

static bool receive(struct weir_part *part, const struct weir_packet *packet, uint64_t now_ps)
{
	return sort(WEIR_CONTAINER(part, struct weir_qp, part), packet, true, now_ps);
}

bool weir_qp_receive_unstamped(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps)
{
	return sort(qp, packet, false, now_ps);
}

static uint32_t reorder_slots(const struct weir_connection *connection)
{
	uint64_t frames = connection->transport->reorder_frames;

	if (connection->most_frames != 0)
		frames = RTE_MIN(frames, connection->most_frames);
	return rte_align32pow2((uint32_t)RTE_MAX(frames, UINT64_C(64)));
}

/* One allocation holds the queue pair, congestion state, send queue, READs and selective state. */
static struct weir_qp *allocate(const struct weir_connection *connection,
				const struct weir_qp_end *end)
{
	const uint32_t slots = end->depth > 0 ? rte_align32pow2(end->depth) : 0;
	const size_t reads = connection->reads ? WEIR_MAX_READS : 0;
	const bool selective = connection->transport->out_of_order;
	const struct weir_cc_algorithm *cc = connection->transport->cc.algorithm;
	const size_t queue_offset =
		cc != NULL ? CC_OFFSET + cc->state_bytes : sizeof(struct weir_qp);
	struct weir_qp *qp = weir_host_add_part(
		end->host,
		queue_offset + slots * sizeof(struct weir_work) + reads * sizeof(struct weir_read) +
			(selective ? weir_selective_bytes(reorder_slots(connection)) : 0));

	if (qp == NULL)
		return NULL;
	qp->requester.queue = (void *)((char *)qp + queue_offset);
	qp->requester.queue_slots = slots;

	struct weir_read *after_queue = (struct weir_read *)(qp->requester.queue + slots);

	qp->responder.reads = reads > 0 ? after_queue : NULL;
	if (selective)
		weir_selective_init(qp, (struct weir_selective *)(after_queue + reads),
				    reorder_slots(connection));
	return qp;
}

static void init_congestion(struct weir_qp *qp)
{
	if (qp->spec->cc.algorithm == NULL)
		return;
	qp->cc =
		weir_cc_init((char *)qp + CC_OFFSET, &qp->spec->cc, qp->host->port.spec->speed_bps);
	qp->is_paced = qp->cc->rate_bps != 0;
	qp->cc_takes_acks = qp->cc->algorithm->on_ack != NULL;
	WEIR_ASSERT(qp->is_paced || qp->cc->algorithm->on_sent == NULL);
}

static void move(struct weir_part *part, unsigned int priority, unsigned int dscp, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(part, struct weir_qp, part);

	weir_path_set_class(&qp->path, priority, dscp);
	weir_sender_set_class(qp->host, &qp->data, priority, now_ps);
	weir_sender_set_class(qp->host, &qp->acks, priority, now_ps);
}

int weir_qp_create(const struct weir_connection *connection, unsigned int side,
		   uint32_t remote_node, uint32_t remote_qpn, struct weir_qp **created)
{
	const struct weir_transport_spec *spec = connection->transport;
	const struct weir_qp_end *end = &connection->ends[side];
	const struct weir_qp_end *peer = &connection->ends[!side];
	const uint32_t qpn = weir_host_next_qpn(end->host);
	const struct weir_path_spec path = {
		.from = {end->host->index, end->endpoint},
		.to = {remote_node, peer->endpoint},
		.priority = connection->priority,
		.traffic_class = (uint8_t)(connection->dscp << 2 | WEIR_ECN_ECT0),
		.src_port = weir_roce_source_port(qpn, remote_qpn),
		.dst_port = WEIR_ROCE_UDP_PORT,
	};
	struct weir_qp *qp = allocate(connection, end);

	*created = qp;
	if (qp == NULL)
		return -ENOMEM;
	qp->part.receive = receive;
	qp->part.move = weir_host_may_move(end->host, connection->priority) ? move : NULL;
	qp->part.is_qp = true;
	qp->host = end->host;
	qp->traffic = end->traffic;
	qp->spec = spec;
	qp->qpn = qpn;
	qp->remote_qpn = remote_qpn;
	/* A host of weir's has one region, at address 0, whose key is its QP number. */
	qp->remote_region.key = remote_qpn;
	qp->observer = connection->observer;
	qp->context = connection->context;
	qp->data = (struct weir_sender){.poll = weir_qp_send_data,
					.repeat = send_more,
					.class = path.priority,
					.subqueue = WEIR_SUBQUEUE_DATA};
	qp->acks = (struct weir_sender){.poll = weir_responder_send_ack, .class = path.priority};
	qp->cnps = (struct weir_sender){.poll = weir_qp_send_cnp, .class = spec->cnp_priority};
	init_congestion(qp);
	qp->responder.expected_seq = weir_first_seq(peer->first_psn);
	qp->echo.answered_seq = qp->responder.expected_seq;
	weir_requester_init(qp, end->first_psn);
	return weir_host_route(end->host, &qp->part, &qp->path, &path);
}

int weir_qp_connect(const struct weir_connection *connection, struct weir_qp *qps[2])
{
	const struct weir_host *near = connection->ends[0].host, *far = connection->ends[1].host;
	int rc = weir_qp_create(connection, 0, far->index, weir_host_next_qpn(far), &qps[0]);

	return rc != 0 ? rc : weir_qp_create(connection, 1, near->index, qps[0]->qpn, &qps[1]);
}

uint64_t weir_qp_delivered_bytes(const struct weir_qp *qp)
{
	return qp->delivered_bytes;
}

uint64_t weir_qp_paused_ps(const struct weir_qp *qp, uint64_t now_ps)
{
	return weir_sender_paused_ps(qp->host, &qp->data, now_ps);
}
