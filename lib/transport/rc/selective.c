/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Out-of-order delivery with selective retransmission, which is not standard RC. The responder
 * keeps frames that are ahead of a gap. When a gap has outlasted the reorder time, it sends a
 * sequence NAK for each run of missing frames, with the run's length in the MSN field. Such a NAK
 * acknowledges nothing, and the requester resends only that run.
 */
#include "transport/rc/qp.h"

/* While a gap stays, the wait before the next NAKs doubles, up to this many reorder times. */
#define MAX_BACKOFF 64
/* The lower limit of an automatic reorder time. */
#define MIN_REORDER_PS (100 * WEIR_US)

static struct weir_arrival_note *note_at(const struct weir_selective *state, uint64_t seq)
{
	return &state->notes[seq & (state->slots - 1)];
}

void weir_selective_note_latency(struct weir_selective *state, const struct weir_packet *packet)
{
	if (packet->headers.payload_bytes < WEIR_STAMP_BYTES)
		return;

	const uint64_t sent_ps = weir_get64(packet->data + packet->headers.payload_at);

	state->longest_latency_ps =
		RTE_MAX(state->longest_latency_ps, weir_time_before(packet->arrival_ps, sent_ps));
}

/*
 * How long a gap may stay open before it counts as a loss. A frame cannot be late by more than its
 * own latency, which queues and pauses can make milliseconds. So the automatic time is twice the
 * longest latency seen, but short enough for a NAK to arrive before the requester times out.
 */
static uint64_t reorder_ps(const struct weir_qp *qp)
{
	if (qp->spec->reorder_ps != WEIR_REORDER_AUTO)
		return qp->spec->reorder_ps;

	const uint64_t wanted_ps = 2 * qp->selective->longest_latency_ps;
	const uint64_t allowed_ps = RTE_MIN(wanted_ps, qp->spec->timeout_ps / 4);

	return RTE_MAX(allowed_ps, MIN_REORDER_PS);
}

static uint64_t end_of_wait_ps(const struct weir_selective *state)
{
	return state->watched_ps + reorder_ps(state->qp) * state->backoff;
}

/* Starts the reorder timer for the gaps that there are now. */
static void start_reorder_timer(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_selective *state = qp->selective;

	state->watched_ps = now_ps;
	state->watched_seq = state->highest_seq;
	state->stuck_seq = qp->responder.expected_seq;
	weir_host_timer_set(qp->end.host, &state->timer, end_of_wait_ps(state));
}

/* The reorder timer: NAKs the gaps that were already open when it was started. */
static void expire(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_selective *state = WEIR_CONTAINER(timer, struct weir_selective, timer);
	struct weir_qp *qp = state->qp;
	const uint64_t expected_seq = qp->responder.expected_seq;
	const bool asked_before =
		expected_seq == state->stuck_seq && expected_seq < state->overdue_seq;

	/* The latency may have grown during the wait. */
	if (expected_seq < state->watched_seq && now_ps < end_of_wait_ps(state)) {
		weir_host_timer_set(qp->end.host, timer, end_of_wait_ps(state));
		return;
	}
	state->backoff = asked_before ? RTE_MIN(2 * state->backoff, (uint32_t)MAX_BACKOFF) : 1;
	if (expected_seq < state->watched_seq) {
		state->nak_seq = expected_seq;
		state->overdue_seq = state->watched_seq;
		weir_sender_wake(qp->end.host, &qp->acks, now_ps, now_ps);
	}
	if (expected_seq < state->highest_seq)
		start_reorder_timer(qp, now_ps);
}

void weir_selective_init(struct weir_qp *qp, struct weir_selective *state, uint32_t slots)
{
	WEIR_ASSERT(slots >= 64 && rte_is_power_of_2(slots));
	*state = (struct weir_selective){
		.qp = qp,
		.slots = slots,
		.wanted = (uint64_t *)(state + 1),
		.notes = (struct weir_arrival_note *)((uint64_t *)(state + 1) + slots / 64),
		.backoff = 1,
		.timer = {.expire = expire, .repeats = true},
	};
	qp->selective = state;
}

bool weir_selective_keep(struct weir_qp *qp, uint64_t seq, struct weir_arrival_note note,
			 uint64_t now_ps)
{
	struct weir_selective *state = qp->selective;

	WEIR_DEBUG_ASSERT(seq > qp->responder.expected_seq);
	if (seq - qp->responder.expected_seq >= state->slots) {
		qp->traffic->counters.out_of_sequence_frames++;
	} else if (note_at(state, seq)->present) {
		qp->traffic->counters.duplicate_frames++;
	} else {
		*note_at(state, seq) = note;
		state->highest_seq = RTE_MAX(state->highest_seq, seq + 1);
		/* A new gap does not wait out the backoff of one that has closed. */
		if (!weir_timer_is_set(&state->timer.node) ||
		    (state->backoff > 1 && state->stuck_seq != qp->responder.expected_seq)) {
			state->backoff = 1;
			start_reorder_timer(qp, now_ps);
		}
		return true;
	}
	return false;
}

bool weir_selective_take(struct weir_qp *qp, struct weir_arrival_note *note)
{
	struct weir_arrival_note *kept = note_at(qp->selective, qp->responder.expected_seq);

	*note = *kept;
	kept->present = false;
	return note->present;
}

uint32_t weir_selective_next_gap(struct weir_qp *qp)
{
	struct weir_selective *state = qp->selective;
	uint64_t seq = RTE_MAX(state->nak_seq, qp->responder.expected_seq);

	while (seq < state->overdue_seq && note_at(state, seq)->present)
		seq++;
	state->nak_seq = seq;
	while (seq < state->overdue_seq && !note_at(state, seq)->present)
		seq++;
	return (uint32_t)(seq - state->nak_seq);
}

/* Sets or clears a frame's bit. Returns whether that changed it. */
static bool set_wanted(struct weir_selective *state, uint64_t seq, bool wanted)
{
	uint64_t *word = &state->wanted[(seq & (state->slots - 1)) / 64];
	const uint64_t bit = UINT64_C(1) << seq % 64;

	if (((*word & bit) != 0) == wanted)
		return false;
	*word ^= bit;
	state->wanted_count += wanted ? 1 : -1;
	return true;
}

void weir_selective_want(struct weir_selective *state, uint64_t first_seq, uint64_t end_seq)
{
	WEIR_DEBUG_ASSERT(first_seq < end_seq && end_seq - first_seq <= state->slots);
	if (state->wanted_count == 0 || first_seq < state->resend_seq)
		state->resend_seq = first_seq;
	for (uint64_t seq = first_seq; seq < end_seq; seq++)
		set_wanted(state, seq, true);
}

void weir_selective_forget(struct weir_selective *state, uint64_t end_seq)
{
	for (; state->wanted_count > 0 && state->resend_seq < end_seq; state->resend_seq++)
		set_wanted(state, state->resend_seq, false);
}

uint64_t weir_selective_next_wanted(struct weir_selective *state)
{
	WEIR_DEBUG_ASSERT(state->wanted_count > 0);
	while (!set_wanted(state, state->resend_seq++, false))
		continue;
	return state->resend_seq - 1;
}
