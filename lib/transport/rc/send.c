/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair's sender of data: its pacing, and its turns on the port, singly and in bursts. */
#include "host/repeat.h"
#include "transport/rc/meter.h"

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

	if (host->flow_end_count <= WEIR_CACHED_FLOW_ENDS)
		return;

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

static __rte_always_inline uint64_t send_data(struct weir_sender *sender, struct rte_mbuf **frame,
					      bool has_meter, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	uint64_t wake_ps = work_due_ps(qp);
	uint64_t due_ps = 0;

	prefetch_later_turn(qp);
	if (wake_ps <= now_ps && qp->is_paced)
		due_ps = paced_ps(qp, &wake_ps, now_ps);
	if (wake_ps > now_ps)
		return wake_ps;
	*frame = weir_pool_get(qp->end.host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	sender->repeat_mode = WEIR_REPEAT_NOT_NOW;
	if (qp->responder.read_count > 0)
		weir_responder_send_read(qp, *frame, now_ps);
	else if (has_meter)
		weir_meter_send_request(qp, *frame, now_ps);
	else
		weir_requester_send(qp, *frame, now_ps);
	if (has_meter)
		weir_meter_leave_room(qp, *frame);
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

uint64_t weir_qp_send_data(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	return send_data(sender, frame, false, now_ps);
}

uint64_t weir_qp_send_metered_data(struct weir_sender *sender, struct rte_mbuf **frame,
				   uint64_t now_ps)
{
	return send_data(sender, frame, true, now_ps);
}

void weir_qp_follow_rate(struct weir_qp *qp, uint64_t now_ps)
{
	uint64_t wake_ps;

	paced_ps(qp, &wake_ps, now_ps);
	if (work_due_ps(qp) <= now_ps)
		weir_sender_wake(qp->end.host, &qp->data, wake_ps, now_ps);
}

/* Moves the QP past `count` MIDDLE frames that the caller makes. Returns those with AckReq set. */
static inline uint32_t sent_middle(struct weir_qp *qp, uint32_t count, uint64_t now_ps)
{
	if (qp->middle_opcode != WEIR_OP_READ_MIDDLE)
		return weir_requester_sent_middle(qp, count, now_ps);
	weir_responder_sent_middle(qp, count);
	return 0;
}

/* How many more MIDDLE frames can follow the one that the QP sent last, ignoring pacing. */
static inline uint32_t middle_frames(const struct weir_qp *qp, uint64_t now_ps)
{
	return qp->middle_opcode == WEIR_OP_READ_MIDDLE ? weir_responder_middle_frames(qp)
							: weir_requester_middle_frames(qp, now_ps);
}

/* Whether a sender is a QP that can send a MIDDLE frame of that length, and is then still due. */
static inline bool can_join_round(struct weir_sender *sender, uint32_t frame_bytes,
				  uint64_t oldest_ps, uint64_t now_ps)
{
	if (sender->repeat != weir_qp_send_more || sender->repeat_mode != WEIR_REPEAT_SHARED)
		return false;

	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	const uint32_t header_bytes = qp->path.l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES;
	uint64_t wake_ps;

	if (middle_frames(qp, now_ps) == 0 ||
	    header_bytes + qp->spec->pmtu_bytes + WEIR_ICRC_BYTES != frame_bytes)
		return false;
	if (!qp->is_paced)
		return true;

	const uint64_t due_ps = paced_ps(qp, &wake_ps, now_ps);

	return RTE_MAX(due_ps, oldest_ps) + qp->gap_ps <= now_ps;
}

/*
 * Gives the senders behind repeat->last a turn each, as long as they can join. Returns whether all
 * did, so that another round may follow.
 */
static bool send_round(struct weir_host *host, struct weir_repeat *repeat, uint64_t now_ps)
{
	const uint64_t oldest_ps = weir_time_before(now_ps, weir_host_leeway_ps(host));
	const uint32_t frame_bytes = weir_frame_bytes(repeat->model);
	struct rte_mbuf **frames = repeat->frames + repeat->count;
	struct weir_sender *last = repeat->last;
	struct weir_qp *qps[WEIR_BURST];
	unsigned int count = 0;

	while (count < repeat->max - repeat->count &&
	       can_join_round(last->next, frame_bytes, oldest_ps, now_ps)) {
		last = last->next;
		qps[count++] = WEIR_CONTAINER(last, struct weir_qp, data);
		if (last == repeat->last)
			break;
	}
	if (count == 0 || !weir_pool_get_burst(host->node.pool, frames, count))
		return false;
	for (unsigned int i = 0; i < count; i++)
		weir_repeat_prefetch(frames[i], weir_frame_meta(repeat->model)->icrc_at);
	for (unsigned int i = 0; i < count; i++) {
		struct weir_qp *qp = qps[i];
		const uint64_t seq = qp->middle_opcode == WEIR_OP_READ_MIDDLE
					     ? weir_read_at(&qp->responder, 0)->next_seq
					     : qp->requester.next_seq;
		uint64_t due_ps = qp->paced_ps + qp->gap_ps;

		prefetch_later_turn(qp);
		if (qp->is_paced)
			pace(qp, &due_ps, oldest_ps, now_ps);
		host->stamp_ps += repeat->stamp_step_ps;
		weir_qp_make_middle(qp, frames[i], qp->middle_opcode,
				    sent_middle(qp, 1, now_ps) != 0, seq, host->stamp_ps);
		weir_frame_meta(frames[i])->priority = qp->data.class;
	}

	const bool is_whole = last == repeat->last;

	repeat->count += count;
	repeat->last = last;
	return is_whole;
}

uint64_t weir_qp_send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, data);
	struct weir_pool *pool = qp->end.host->node.pool;
	uint64_t wake_ps = now_ps;

	if (sender->next != sender) {
		while (send_round(qp->end.host, repeat, now_ps))
			continue;
		return now_ps;
	}

	const unsigned int most = RTE_MIN(repeat->max, middle_frames(qp, now_ps));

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
	repeat->ack_requests = sent_middle(qp, repeat->count, now_ps);
	weir_repeat_fill(repeat, qp->end.host, &qp->path, NULL);
	qp->traffic->counters.tx_frames += repeat->count;
	qp->traffic->counters.data_tx_frames += repeat->count;
	return wake_ps;
}
