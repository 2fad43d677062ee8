/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The RC requester (IBTA 9.7): segments messages into frames, and goes back N on a NAK or timeout.
 * The timer runs only while an ACK is outstanding, so a slow sender does not time itself out.
 */
#include "host/steady.h"
#include "host/train.h"
#include "transport/rc/meter.h"

/* A message takes up to 2^22 PSNs, and all that are open must fit in half of the 2^24. */
#define MAX_WINDOW_FRAMES (UINT32_C(1) << 22)

bool weir_requester_has_room(const struct weir_flow_end *end)
{
	const struct weir_requester *requester = &weir_const_qp_of(end)->requester;

	return requester->posted - requester->completed < requester->queue_slots &&
	       !requester->failed;
}

bool weir_requester_post(struct weir_flow_end *end, const struct weir_message *message,
			 uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);
	struct weir_requester *requester = &qp->requester;

	if (!weir_requester_has_room(end))
		return false;
	if (requester->posted == requester->completed && unlikely(qp->standby != NULL))
		weir_qp_avoid_failed_port(qp, now_ps);
	requester->posted_seq =
		weir_work_init(weir_work_at(requester, requester->posted++), message,
			       requester->posted_seq, qp->spec->pmtu_bytes);
	if (requester->sent + 1 == requester->posted)
		weir_sender_wake(qp->end.host, &qp->data, message->start_ps, now_ps);
	return true;
}

/*
 * Restarts the retransmission timeout. A timer that is already set is not moved: when it expires
 * early it sets itself again, so that an ACK costs no work on the timer heap.
 */
static inline void start_timer(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	requester->timeout_ps = now_ps + qp->spec->timeout_ps;
	if (!weir_timer_is_set(&requester->timer.node))
		weir_host_timer_set(qp->end.host, &requester->timer, requester->timeout_ps);
}

/* Notes that an ACK was requested for the frames before `end_seq`. */
static inline void await_ack(struct weir_qp *qp, uint64_t end_seq, uint64_t now_ps)
{
	qp->requester.asked_seq = RTE_MAX(qp->requester.asked_seq, end_seq);
	if (qp->requester.timeout_ps == WEIR_NEVER)
		start_timer(qp, now_ps);
}

static inline uint8_t data_opcode(const struct weir_message *message, bool first, bool last)
{
	uint8_t opcode = first ? WEIR_OP_SEND_FIRST : WEIR_OP_SEND_MIDDLE;

	if (last)
		opcode = (first ? WEIR_OP_SEND_ONLY : WEIR_OP_SEND_LAST) + message->immediate;
	return opcode + (message->verb == WEIR_VERB_WRITE ? WEIR_OP_WRITE_FIRST : 0);
}

/* Makes a message's first or last frame, or a READ request. `count` is the message's number. */
static __rte_noinline void make_first_or_last(struct weir_qp *qp, struct rte_mbuf *frame,
					      uint32_t count, uint64_t seq, bool ask,
					      uint64_t now_ps)
{
	const struct weir_work *work = weir_work_at(&qp->requester, count);
	const uint32_t offset = (uint32_t)(seq - work->first_seq) * qp->spec->pmtu_bytes;
	const uint32_t left_bytes = work->message.bytes - offset;
	const bool read = work->message.verb == WEIR_VERB_READ;
	const uint8_t opcode =
		read ? WEIR_OP_READ_REQUEST
		     : data_opcode(&work->message, offset == 0, seq + 1 == work->end_seq);
	const uint32_t payload_bytes = read ? 0 : RTE_MIN(left_bytes, qp->spec->pmtu_bytes);
	uint8_t *extensions = weir_qp_begin(qp, frame, opcode, payload_bytes, ask, seq);
	const struct weir_opcode_info info = weir_opcodes[opcode];
	const struct weir_region *region = &qp->remote_region;

	if ((info.flags & WEIR_OPF_RETH) != 0)
		weir_reth_write(extensions,
				region->address + weir_region_offset(region, count) + offset,
				region->key, left_bytes);
	if ((info.flags & WEIR_OPF_IMMEDIATE) != 0)
		weir_put32(extensions + info.extension_bytes - WEIR_IMMEDIATE_BYTES, count);
	weir_qp_finish(qp, frame, opcode, payload_bytes, extensions, now_ps);
}

/* Makes frame `seq` of message number `count`. `ask` sets its AckReq bit, and starts the timer. */
static __rte_always_inline void make_request(struct weir_qp *qp, struct rte_mbuf *frame,
					     uint32_t count, uint64_t seq, bool ask,
					     uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	const struct weir_work *work = weir_work_at(requester, count);
	const bool read = work->message.verb == WEIR_VERB_READ;

	WEIR_DEBUG_ASSERT(work->first_seq <= seq && seq < work->end_seq);
	if (likely(!read && work->first_seq < seq && seq + 1 < work->end_seq))
		weir_qp_make_middle(qp, frame, data_opcode(&work->message, false, false), ask, seq,
				    weir_host_stamp(qp->end.host, now_ps));
	else
		make_first_or_last(qp, frame, count, seq, ask, now_ps);
	qp->traffic->counters.retransmitted_frames += seq < requester->new_seq && !read;
	if (ask)
		await_ack(qp, read ? work->end_seq : seq + 1, now_ps);
}

/* Selective recovery: sends the first frame that a NAK or a probe has marked as wanted. */
static __rte_noinline void resend(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint64_t seq = weir_selective_next_wanted(qp->selective);
	uint32_t count = qp->requester.completed;

	while (weir_work_at(&qp->requester, count)->end_seq <= seq)
		count++;
	make_request(qp, frame, count, seq, true, now_ps);
	/* It is out of turn, so the next frame is no copy of it. */
	qp->data.repeat_mode = WEIR_REPEAT_NOT_NOW;
}

void weir_requester_send(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	const struct weir_work *work = weir_work_at(requester, requester->sent);
	const uint64_t seq = requester->next_seq;

	if (unlikely(weir_qp_is_resending(qp))) {
		resend(qp, frame, now_ps);
		return;
	}
	WEIR_DEBUG_ASSERT(requester->sent != requester->posted);
	WEIR_DEBUG_ASSERT(weir_flight_frames(requester) < requester->window_frames);
	requester->next_seq = work->message.verb == WEIR_VERB_READ ? work->end_seq : seq + 1;

	const bool last = requester->next_seq == work->end_seq;
	const bool ask = last || requester->unasked_frames + 1 >= requester->ask_every ||
			 weir_flight_frames(requester) >= requester->window_frames;

	make_request(qp, frame, requester->sent, seq, ask, now_ps);
	requester->new_seq = RTE_MAX(requester->new_seq, requester->next_seq);
	requester->unasked_frames = ask ? 0 : requester->unasked_frames + 1;
	requester->sent += last;
}

uint32_t weir_requester_sent_middle(struct weir_qp *qp, uint32_t count, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	uint32_t ack_requests = 0, asked_frames = 0;

	for (uint32_t i = requester->ask_every - requester->unasked_frames - 1; i < count;
	     i += requester->ask_every) {
		ack_requests |= 1U << i;
		asked_frames = i + 1;
	}
	if (ack_requests != 0) {
		await_ack(qp, requester->next_seq + asked_frames, now_ps);
		requester->unasked_frames = 0;
	}
	requester->unasked_frames += count - asked_frames;
	qp->traffic->counters.retransmitted_frames +=
		RTE_MIN((uint64_t)count, requester->new_seq - requester->next_seq);
	requester->next_seq += count;
	requester->new_seq = RTE_MAX(requester->new_seq, requester->next_seq);
	return ack_requests;
}

/* Starts or extends recovery up to `end_seq`, and tells congestion control of the loss. */
static void note_loss(struct weir_qp *qp, uint64_t end_seq, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	if (requester->recover_seq == 0)
		requester->noticed_ps = now_ps;
	requester->recover_seq = RTE_MAX(requester->recover_seq, end_seq);
	if (qp->cc != NULL && qp->cc->algorithm->on_loss != NULL) {
		weir_cc_run_timer(qp->cc, now_ps);
		qp->cc->algorithm->on_loss(
			qp->cc,
			&(struct weir_cc_loss){.flight_frames = weir_flight_frames(requester)});
		weir_requester_update_window(qp);
	}
}

/* Go-back-N: rewinds to the oldest frame that is not acknowledged. */
static void go_back(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	note_loss(qp, requester->acked_seq + 1, now_ps);
	if (qp->selective != NULL)
		weir_selective_forget(qp->selective, UINT64_MAX);
	requester->next_seq = requester->acked_seq;
	requester->asked_seq = requester->acked_seq;
	requester->sent = requester->completed;
	requester->unasked_frames = 0;
	requester->timeout_ps = WEIR_NEVER;
	weir_sender_wake(qp->end.host, &qp->data, weir_requester_due_ps(qp), now_ps);
}

/*
 * The timeout with out_of_order, where it is not known what is missing. It resends the oldest
 * frame, which fills the gap or draws an ACK, and the newest, which shows the responder any gap
 * before it.
 */
static void probe(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	note_loss(qp, requester->next_seq, now_ps);
	weir_selective_want(qp->selective, requester->acked_seq, requester->acked_seq + 1);
	weir_selective_want(qp->selective, requester->next_seq - 1, requester->next_seq);
	requester->timeout_ps = WEIR_NEVER;
	weir_sender_wake(qp->end.host, &qp->data, now_ps, now_ps);
}

/*
 * A WRITE or a SEND begins again with its first frame. The responder takes what it already has for
 * duplicates, and its ACK lets us skip the rest of that. A READ asks only for what is missing.
 */
void weir_requester_repost(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	requester->retries = 0;
	requester->rereading = false;
	requester->not_ready_ps = 0;
	if (requester->acked_seq < requester->new_seq) {
		const struct weir_work *oldest = weir_work_at(requester, requester->completed);

		go_back(qp, now_ps);
		if (oldest->message.verb != WEIR_VERB_READ)
			requester->acked_seq = requester->asked_seq = requester->next_seq =
				oldest->first_seq;
	}
}

static void fail(struct weir_qp *qp, const char *why, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	requester->failed = true;
	if (qp->selective != NULL)
		weir_selective_forget(qp->selective, UINT64_MAX);
	requester->sent = requester->posted;
	requester->timeout_ps = WEIR_NEVER;
	qp->observer->failed(qp->context, why, now_ps);
}

/* The retransmission timer: retries, or once its retries are used up, fails over or fails. */
static void expire(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(timer, struct weir_qp, requester.timer);
	struct weir_requester *requester = &qp->requester;

	if (requester->timeout_ps > now_ps) {
		if (requester->timeout_ps != WEIR_NEVER)
			weir_host_timer_set(qp->end.host, timer, requester->timeout_ps);
		return;
	}
	qp->traffic->counters.timeouts++;
	if (requester->retries++ < qp->spec->retries)
		(qp->selective != NULL ? probe : go_back)(qp, now_ps);
	else if (qp->standby == NULL)
		fail(qp, "it timed out and used up its retries", now_ps);
	else if (!weir_qp_fail_over(qp, now_ps))
		fail(qp, "it timed out and used up its retries, and both planes have failed",
		     now_ps);
}

/* Tells congestion control and loss recovery that `frames` more are acknowledged. */
static inline void note_progress(struct weir_qp *qp, uint32_t frames, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;

	if (qp->cc_takes_acks) {
		const struct weir_cc_ack ack = {
			.frames = frames,
			.marked_frames = requester->echoed ? frames : 0,
			.flight_frames = weir_flight_frames(requester),
		};

		weir_cc_run_timer(qp->cc, now_ps);
		if (qp->meter != NULL)
			weir_meter_pass_ack(qp, &ack, now_ps);
		else
			qp->cc->algorithm->on_ack(qp->cc, &ack);
		weir_requester_update_window(qp);
	}
	if (likely(requester->recover_seq == 0))
		return;
	if (qp->selective != NULL)
		weir_selective_forget(qp->selective, requester->acked_seq);
	if (requester->acked_seq < requester->recover_seq)
		return;
	requester->recover_seq = 0;
	if (qp->observer->recovered != NULL)
		qp->observer->recovered(qp->context, requester->noticed_ps, now_ps);
}

/* Records that every frame before `seq` is acknowledged, and completes the finished messages. */
static void advance(struct weir_qp *qp, uint64_t seq, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	const bool was_blocked = weir_requester_due_ps(qp) == WEIR_NEVER;
	const uint32_t frames = (uint32_t)(seq - requester->acked_seq);

	WEIR_DEBUG_ASSERT(requester->acked_seq < seq && seq <= requester->new_seq);
	requester->acked_seq = seq;
	requester->next_seq = RTE_MAX(requester->next_seq, seq);
	note_progress(qp, frames, now_ps);
	requester->retries = 0;
	requester->rereading = false;
	requester->timeout_ps = WEIR_NEVER;
	if (seq < requester->asked_seq)
		start_timer(qp, now_ps);
	while (requester->completed != requester->posted &&
	       weir_work_at(requester, requester->completed)->end_seq <= seq) {
		/* A copy, since the observer may post a new message into its slot. */
		const struct weir_message message =
			weir_work_at(requester, requester->completed)->message;

		requester->sent += requester->sent == requester->completed;
		requester->completed++;
		qp->observer->completed(qp->context, &message, now_ps);
	}
	if (was_blocked && requester->sent != requester->posted)
		weir_sender_wake(qp->end.host, &qp->data, weir_requester_due_ps(qp), now_ps);
}

/*
 * A response acknowledges all frames before `seq`, but a READ is complete only when its own
 * responses have arrived. If some of those are missing, asks for them again and returns false.
 */
static bool acknowledge(struct weir_qp *qp, uint64_t seq, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	uint64_t done_seq = requester->acked_seq;

	for (uint32_t i = requester->completed;
	     done_seq < seq && weir_work_at(requester, i)->message.verb != WEIR_VERB_READ; i++)
		done_seq = RTE_MIN(seq, weir_work_at(requester, i)->end_seq);
	if (done_seq > requester->acked_seq)
		advance(qp, done_seq, now_ps);
	if (done_seq >= seq)
		return true;
	if (!requester->rereading)
		go_back(qp, now_ps);
	requester->rereading = true;
	return false;
}

static void receive_read_response(struct weir_qp *qp, uint64_t seq,
				  const struct weir_packet *packet, uint64_t now_ps)
{
	const struct weir_requester *requester = &qp->requester;
	const uint32_t payload_bytes = packet->headers.payload_bytes;

	if (!acknowledge(qp, seq, now_ps)) {
		qp->traffic->counters.out_of_sequence_frames++;
		return;
	}

	const struct weir_work *work = weir_work_at(requester, requester->completed);
	uint32_t left_bytes =
		work->message.bytes - (uint32_t)(seq - work->first_seq) * qp->spec->pmtu_bytes;

	if (work->message.verb != WEIR_VERB_READ ||
	    payload_bytes != RTE_MIN(left_bytes, qp->spec->pmtu_bytes)) {
		weir_port_count_drop(&qp->end.host->port, WEIR_DROP_bad_request, qp->data.class);
		return;
	}
	weir_qp_accept(qp, payload_bytes);
	weir_host_count_steady(qp->end.host, qp->traffic, packet);
	advance(qp, seq + 1, now_ps);
}

/* A congestion control that takes ACKs must hear of each frame by itself. */
bool weir_requester_expects(const struct weir_qp *qp, const struct weir_train *train)
{
	const struct weir_requester *requester = &qp->requester;
	const struct weir_headers *headers = &train->first->headers;
	const uint64_t seq = weir_seq_of(weir_bth_psn(train->first->data + headers->bth_at),
					 requester->acked_seq);

	if (seq != requester->acked_seq || seq + train->count > requester->new_seq ||
	    requester->failed || qp->cc_takes_acks)
		return false;

	const struct weir_work *work = weir_work_at(requester, requester->completed);

	return work->message.verb == WEIR_VERB_READ && seq + train->count < work->end_seq &&
	       headers->payload_bytes == qp->spec->pmtu_bytes;
}

void weir_requester_accept_train(struct weir_qp *qp, const struct weir_train *train,
				 uint64_t now_ps)
{
	weir_qp_accept(qp, train->count * qp->spec->pmtu_bytes);
	advance(qp, qp->requester.acked_seq + train->count, now_ps);
}

/* Decodes an RNR timer (IBTA table 45): 10, 20, 30, 40, 60, 80 us and so on. 0 means 32. */
static uint64_t not_ready_wait_ps(unsigned int code)
{
	code = code == 0 ? 32 : code;
	return (code % 2 != 0 && code > 1 ? 15 * WEIR_US : 10 * WEIR_US) << code / 2;
}

static void receive_nak(struct weir_qp *qp, uint64_t seq, uint8_t syndrome, uint64_t now_ps)
{
	bool not_ready = (syndrome & WEIR_SYNDROME_KIND_MASK) == WEIR_SYNDROME_KIND_RNR;

	if (!acknowledge(qp, seq, now_ps))
		return;
	if (not_ready)
		qp->requester.not_ready_ps = now_ps + not_ready_wait_ps(syndrome & 0x1f);
	if (not_ready || syndrome == WEIR_SYNDROME_NAK_SEQUENCE)
		go_back(qp, now_ps);
	else
		fail(qp, "its peer refused a request", now_ps);
}

/* Marks the NAK's range of frames to be resent, less any that are acknowledged by now. */
static void receive_selective_nak(struct weir_qp *qp, uint64_t seq, const uint8_t *aeth,
				  uint64_t now_ps)
{
	const uint64_t first_seq = RTE_MAX(seq, qp->requester.acked_seq);
	const uint64_t end_seq =
		RTE_MIN(seq + (WEIR_GET(aeth, aeth, msn) & WEIR_PSN_MASK), qp->requester.next_seq);

	if (first_seq >= end_seq || qp->requester.failed)
		return;
	note_loss(qp, end_seq, now_ps);
	weir_selective_want(qp->selective, first_seq, end_seq);
	weir_sender_wake(qp->end.host, &qp->data, now_ps, now_ps);
}

void weir_requester_receive(struct weir_qp *qp, const struct weir_packet *packet, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	const uint8_t *bth = packet->data + packet->headers.bth_at;
	const uint64_t seq = weir_seq_of(weir_bth_psn(bth), requester->acked_seq);
	const bool data = (weir_opcodes[weir_bth_opcode(bth)].flags & WEIR_OPF_DATA) != 0;
	const bool is_ack = !data && (WEIR_GET(bth + WEIR_BTH_BYTES, aeth, syndrome) &
				      WEIR_SYNDROME_KIND_MASK) == WEIR_SYNDROME_KIND_ACK;

	qp->traffic->answers.ack_rx_frames += is_ack;
	qp->traffic->answers.nak_rx_frames += !data && !is_ack;
	requester->echoed = weir_bth_becn(bth);
	if (qp->selective != NULL && !data &&
	    WEIR_GET(bth + WEIR_BTH_BYTES, aeth, syndrome) == WEIR_SYNDROME_NAK_SEQUENCE)
		receive_selective_nak(qp, seq, bth + WEIR_BTH_BYTES, now_ps);
	else if (seq < requester->acked_seq || requester->failed)
		qp->traffic->counters.duplicate_frames += data;
	else if (seq >= requester->new_seq)
		weir_port_count_drop(&qp->end.host->port, WEIR_DROP_bad_request, qp->data.class);
	else if (data)
		receive_read_response(qp, seq, packet, now_ps);
	else if (is_ack)
		acknowledge(qp, seq + 1, now_ps);
	else
		receive_nak(qp, seq, WEIR_GET(bth + WEIR_BTH_BYTES, aeth, syndrome), now_ps);
}

void weir_requester_init(struct weir_qp *qp, uint32_t first_psn)
{
	struct weir_requester *requester = &qp->requester;
	uint32_t window_frames =
		RTE_MIN(qp->spec->window_frames != 0 ? qp->spec->window_frames : UINT32_MAX,
			qp->selective != NULL ? qp->spec->reorder_frames : MAX_WINDOW_FRAMES);

	requester->acked_seq = weir_first_seq(first_psn);
	requester->next_seq = requester->acked_seq;
	requester->new_seq = requester->acked_seq;
	requester->posted_seq = requester->acked_seq;
	requester->timeout_ps = WEIR_NEVER;
	requester->timer.expire = expire;
	/* Asking only when the window is full would stop the sender for a round trip each time. */
	requester->ask_every = qp->spec->cc.feedback.echoes_marks ||
					       qp->spec->cc.feedback.needs_telemetry ||
					       window_frames < 4
				       ? 1
				       : RTE_MIN(qp->spec->ack_every, window_frames / 4);
	requester->max_window_frames = qp->selective != NULL
					       ? RTE_MIN(window_frames, qp->selective->slots)
					       : window_frames;
	requester->window_frames = requester->max_window_frames;
	if (qp->cc != NULL)
		weir_requester_update_window(qp);
	WEIR_ASSERT(requester->window_frames > 0);
}
