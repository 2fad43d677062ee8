/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair on the packet path: pacing its data, and dispatching the frames that arrive. */
#include "transport/rc/qp.h"
#include "host/repeat.h"
#include "host/train.h"

/*
 * Returns when congestion control's rate allows the next frame. Sets *wake_ps to that, or to the
 * next rate increase if that is sooner.
 */
static inline uint64_t paced_ps(struct weir_qp *qp, uint64_t *wake_ps, uint64_t now_ps)
{
	weir_cc_run_timer(qp->cc, now_ps);
	/* A division is slow, and the length and the rate seldom change. */
	if (unlikely(qp->gap_rate_bps != qp->cc->rate_bps)) {
		qp->gap_rate_bps = qp->cc->rate_bps;
		qp->gap_ps = qp->paced_bytes * (8 * WEIR_S) / qp->gap_rate_bps;
	}

	const uint64_t due_ps = qp->paced_ps + qp->gap_ps;

	*wake_ps = RTE_MIN(due_ps, qp->cc->rate_rises_ps);
	return due_ps;
}

/* When the QP next has data, ignoring pacing. READ responses are always due. */
static inline uint64_t work_due_ps(const struct weir_qp *qp)
{
	return qp->responder.read_count > 0 ? 0 : weir_requester_due_ps(qp);
}

/*
 * Charges one sent frame to the pacing and to congestion control. *due_ps is when that frame was
 * due, and becomes when the next is. Lateness from before `oldest_ps` is not made up. Returns when
 * to wake.
 */
static inline uint64_t pace(struct weir_qp *qp, uint64_t *due_ps, uint64_t oldest_ps,
			    uint64_t now_ps)
{
	uint64_t wake_ps;

	qp->paced_ps = RTE_MAX(*due_ps, oldest_ps);
	if (qp->cc->rate_rises_ps != WEIR_NEVER && qp->cc->algorithm->on_sent != NULL)
		qp->cc->algorithm->on_sent(qp->cc, qp->paced_bytes);
	*due_ps = paced_ps(qp, &wake_ps, now_ps);
	return wake_ps;
}

/*
 * Prefetches for the QP whose turn is likely to come WEIR_TURNS_AHEAD later. To follow the round
 * robin's list that far would miss the cache at each step, so each QP remembers which one that was
 * in the last round.
 */
static inline void prefetch_later_turn(struct weir_qp *qp)
{
	struct weir_host *host = qp->end.host;
	struct weir_turn **earlier = &host->recent_turns[host->turn_count++ % WEIR_TURNS_AHEAD];
	const char *later = qp->later_turn.flow_end;

	if (*earlier != NULL)
		**earlier =
			(struct weir_turn){qp, weir_work_at(&qp->requester, qp->requester.sent)};
	*earlier = &qp->later_turn;
	if (later == NULL)
		return;
	for (size_t at = 0; at < WEIR_QP_SENDING_BYTES; at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(later + at);
	rte_prefetch0(later + WEIR_QP_CC_OFFSET);
	rte_prefetch0(qp->later_turn.message);
}

uint64_t weir_qp_send_data(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	uint64_t wake_ps = work_due_ps(qp);
	uint64_t due_ps = 0;

	if (qp->end.host->flow_end_count > WEIR_CACHED_FLOW_ENDS)
		prefetch_later_turn(qp);
	if (wake_ps <= now_ps && qp->is_paced)
		due_ps = paced_ps(qp, &wake_ps, now_ps);
	if (wake_ps > now_ps)
		return wake_ps;
	*frame = weir_pool_get(qp->end.host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	if (qp->responder.read_count > 0)
		weir_responder_send_read(qp, *frame, now_ps);
	else
		weir_requester_send(qp, *frame, now_ps);
	if (qp->is_paced) {
		const uint32_t wire_bytes = weir_wire_bytes(weir_frame_bytes(*frame));

		if (wire_bytes != qp->paced_bytes)
			qp->gap_rate_bps = 0;
		qp->paced_bytes = wire_bytes;
		wake_ps = pace(qp, &due_ps,
			       weir_time_before(now_ps, weir_host_leeway_ps(qp->end.host)), now_ps);
	}
	return RTE_MAX(wake_ps, work_due_ps(qp));
}

static inline bool is_middle(uint8_t opcode)
{
	return opcode == WEIR_OP_WRITE_MIDDLE || opcode == WEIR_OP_SEND_MIDDLE ||
	       opcode == WEIR_OP_READ_MIDDLE;
}

uint64_t weir_qp_send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	struct weir_pool *pool = qp->end.host->node.pool;
	const uint8_t *bth = weir_frame_data(repeat->model) + qp->path.l4_at + WEIR_UDP_BYTES;
	const bool read = weir_bth_opcode(bth) == WEIR_OP_READ_MIDDLE;
	uint64_t wake_ps = now_ps;

	if (!is_middle(weir_bth_opcode(bth)))
		return now_ps;

	const unsigned int most =
		RTE_MIN(repeat->max, read ? weir_responder_middle_frames(qp)
					  : weir_requester_middle_frames(qp, bth));

	if (most == 0 || !weir_pool_get_burst(pool, repeat->frames, most))
		return now_ps;
	if (qp->is_paced) {
		const uint64_t oldest_ps =
			weir_time_before(now_ps, weir_host_leeway_ps(qp->end.host));

		for (uint64_t due_ps = paced_ps(qp, &wake_ps, now_ps);
		     repeat->count < most && wake_ps <= now_ps; repeat->count++)
			wake_ps = pace(qp, &due_ps, oldest_ps, now_ps);
		weir_pool_put_burst(pool, repeat->frames + repeat->count, most - repeat->count);
	} else {
		repeat->count = most;
	}
	if (read)
		weir_responder_sent_middle(qp, repeat->count);
	else
		repeat->ack_requests = weir_requester_sent_middle(qp, repeat->count, now_ps);
	weir_repeat_fill(repeat, qp->end.host, &qp->path, NULL);
	qp->traffic->counters.tx_frames += repeat->count;
	qp->traffic->counters.data_tx_frames += repeat->count;
	return wake_ps;
}

uint64_t weir_qp_send_cnp(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, cnps);

	if (qp->next_cnp_ps > now_ps)
		return qp->next_cnp_ps;

	*frame = weir_pool_get(qp->end.host->node.pool);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	weir_qp_finish(qp, *frame, WEIR_OP_CNP, 0,
		       weir_qp_begin(qp, *frame, WEIR_OP_CNP, 0, false, 0), now_ps);
	weir_path_reclass(&qp->path, *frame, qp->spec->cnp_priority,
			  (uint8_t)(qp->spec->cnp_dscp << 2 | WEIR_ECN_ECT0));
	qp->next_cnp_ps = now_ps + qp->spec->cc.feedback.cnp_interval_ps;
	qp->traffic->counters.cnp_tx_frames++;
	return WEIR_NEVER;
}

static inline void schedule_cnp_if_marked(struct weir_qp *qp, const struct weir_packet *packet,
					  uint64_t now_ps)
{
	if (weir_packet_is_marked(packet) && qp->spec->cc.feedback.sends_cnps)
		weir_sender_wake(qp->end.host, &qp->cnps, qp->next_cnp_ps, now_ps);
}

static inline void receive_data(struct weir_qp *qp, const struct weir_packet *packet, bool stamped,
				uint64_t now_ps)
{
	weir_traffic_count_data(qp->traffic, packet, stamped ? &qp->newest_stamp_ps : NULL, now_ps);
	if (unlikely(qp->selective != NULL) && stamped)
		weir_selective_note_latency(qp->selective, packet);
	schedule_cnp_if_marked(qp, packet, now_ps);
}

/* Passes a packet to congestion control, the requester or the responder. False if not ours. */
static __rte_always_inline bool dispatch(struct weir_qp *qp, const struct weir_packet *packet,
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

bool weir_qp_receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	return dispatch(WEIR_CONTAINER(end, struct weir_qp, end), packet, true, now_ps);
}

bool weir_qp_receive_train(struct weir_flow_end *end, const struct weir_train *train,
			   uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);
	const struct weir_packet *first = train->first;
	const uint8_t opcode = weir_bth_opcode(first->data + first->headers.bth_at);
	const bool read = opcode == WEIR_OP_READ_MIDDLE;

	/* A real NIC's frames have another `receive`, which checks the payload of each. */
	if (!is_middle(opcode) || end->receive != weir_qp_receive ||
	    !weir_path_is_reversed_in(&qp->path, first->data + first->headers.l3_at) ||
	    !(read ? weir_requester_expects(qp, train) : weir_responder_expects(qp, train)))
		return false;

	const uint64_t latency_ps =
		weir_train_count_data(train, end->host, qp->traffic, &qp->newest_stamp_ps, now_ps);

	qp->traffic->counters.rx_frames += train->count;
	if (qp->selective != NULL)
		qp->selective->longest_latency_ps =
			RTE_MAX(qp->selective->longest_latency_ps, latency_ps);
	schedule_cnp_if_marked(qp, first, now_ps);
	if (read)
		weir_requester_accept_train(qp, train, now_ps);
	else
		weir_responder_execute_train(qp, train, now_ps);
	return true;
}

bool weir_qp_receive_unstamped(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps)
{
	return dispatch(qp, packet, false, now_ps);
}
