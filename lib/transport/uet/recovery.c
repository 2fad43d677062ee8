/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an initiator does with ACKs and NACKs, and how it finds losses.
 *
 * A NACK tells of a trimmed request at once. A request that vanished is lost once it is overdue and
 * something that was sent after it has arrived, as in TCP's RACK (RFC 8985). If nothing has, a
 * probe supplies that proof. So a long queue or a stalled peer causes probes, and no
 * retransmissions. Only the profile's `timeout` of silence sends requests again without proof, and
 * uses up a retry.
 */
#include "transport/uet/pdc.h"

#define MAX_DOUBLINGS 20
/* The longest round trip loses this share of itself with each sample. */
#define RTT_DECAY_BITS 8
/* The requests are looked through at most this often in the time that makes one overdue. */
#define SCANS 8

/* How long a request may go unanswered. It cannot be late by much more than others have been. */
static uint64_t overdue_ps(const struct weir_initiator *initiator)
{
	const struct weir_transport_spec *spec = initiator->pdc.spec;

	if (spec->reorder_ps != WEIR_REORDER_AUTO)
		return spec->reorder_ps;
	return RTE_MAX(spec->uet.least_overdue_ps, 2 * initiator->recovery.longest_rtt_ps);
}

static uint64_t doubled_ps(uint64_t time_ps, unsigned int times)
{
	return time_ps < WEIR_MAX_TIME_PS >> times ? time_ps << times : WEIR_MAX_TIME_PS;
}

/* A timer that is set for an earlier time stays, so that an ACK costs no work on the timer heap. */
static void look_again_by(struct weir_initiator *initiator, uint64_t due_ps)
{
	struct weir_host *host = initiator->pdc.end.host;
	struct weir_recovery *recovery = &initiator->recovery;

	due_ps = RTE_MIN(due_ps, recovery->timeout_ps);
	if (due_ps < weir_timer_due(&host->primary->timers, &recovery->timer.node))
		weir_host_timer_set(host, &recovery->timer, due_ps);
}

void weir_recovery_watch(struct weir_initiator *initiator, uint64_t now_ps)
{
	initiator->recovery.is_watching = true;
	look_again_by(initiator, now_ps + overdue_ps(initiator));
}

void weir_recovery_await_answer(struct weir_initiator *initiator, uint64_t now_ps)
{
	struct weir_recovery *recovery = &initiator->recovery;

	recovery->timeout_ps =
		RTE_MIN(recovery->timeout_ps, now_ps + initiator->pdc.spec->timeout_ps);
	weir_recovery_watch(initiator, now_ps);
}

static inline void leave_flight(struct weir_initiator *initiator,
				const struct weir_sent_request *request)
{
	initiator->flight_bytes -= request->wire_bytes;
	initiator->flight_frames--;
}

/* Marks a request to be sent again. With ordered delivery, so are all those after it. */
static void lose(struct weir_initiator *initiator, uint64_t first_seq, struct weir_cc_loss loss)
{
	const uint64_t end_seq =
		initiator->pdc.spec->uet.is_ordered ? initiator->next_seq : first_seq + 1;

	loss.bytes = weir_request_at(initiator, first_seq)->wire_bytes;
	loss.flight_bytes = (uint32_t)initiator->flight_bytes;
	loss.flight_frames = initiator->flight_frames;
	if (initiator->cc != NULL && initiator->cc->algorithm->on_loss != NULL)
		initiator->cc->algorithm->on_loss(initiator->cc, &loss);
	initiator->resend_seq =
		initiator->lost_frames > 0 ? RTE_MIN(initiator->resend_seq, first_seq) : first_seq;
	for (uint64_t seq = first_seq; seq < end_seq; seq++) {
		struct weir_sent_request *request = weir_request_at(initiator, seq);

		if (request->state != WEIR_REQUEST_IN_FLIGHT)
			continue;
		leave_flight(initiator, request);
		request->state = WEIR_REQUEST_LOST;
		initiator->lost_frames++;
	}
}

/* The same for a request that was not trimmed, but has vanished. */
static void lose_silently(struct weir_initiator *initiator, uint64_t seq, uint64_t now_ps)
{
	struct weir_sent_request *request = weir_request_at(initiator, seq);
	struct weir_recovery *recovery = &initiator->recovery;

	if (recovery->recover_seq == 0)
		recovery->noticed_ps = now_ps;
	recovery->recover_seq = RTE_MAX(recovery->recover_seq, seq + 1);
	request->silent_losses += request->silent_losses < 2 * MAX_DOUBLINGS;
	weir_entropy_learn(&initiator->entropy, request->entropy, WEIR_PATH_LOST, now_ps);
	lose(initiator, seq, (struct weir_cc_loss){.now_ps = now_ps});
}

static void fail(struct weir_initiator *initiator, uint64_t now_ps)
{
	initiator->recovery.has_failed = true;
	initiator->recovery.wants_probe = false;
	initiator->posted_seq = initiator->next_seq;
	initiator->lost_frames = 0;
	initiator->pdc.observer->failed(initiator->pdc.context,
					"it timed out and used up its retries", now_ps);
}

static void time_out(struct weir_initiator *initiator, uint64_t now_ps)
{
	struct weir_recovery *recovery = &initiator->recovery;

	initiator->pdc.traffic->counters.timeouts++;
	recovery->timeout_ps = now_ps + initiator->pdc.spec->timeout_ps;
	if (recovery->retries++ == initiator->pdc.spec->retries) {
		fail(initiator, now_ps);
		return;
	}
	for (uint64_t seq = initiator->acked_seq; seq < initiator->next_seq; seq++) {
		if (weir_request_at(initiator, seq)->state == WEIR_REQUEST_IN_FLIGHT)
			lose_silently(initiator, seq, now_ps);
	}
}

/* Loses the overdue requests for which there is proof. Returns when the next will be overdue. */
static uint64_t find_losses(struct weir_initiator *initiator, uint64_t now_ps)
{
	const uint64_t wait_ps = overdue_ps(initiator);
	/* Probes that are trimmed cannot open a PDC, so they may never bring proof. */
	const bool needs_proof = initiator->pdc.is_open || !initiator->pdc.spec->uet.is_trimmed;
	uint64_t next_ps = WEIR_NEVER;

	initiator->recovery.awaits_proof = false;
	for (uint64_t seq = initiator->acked_seq; seq < initiator->next_seq; seq++) {
		const struct weir_sent_request *request = weir_request_at(initiator, seq);

		if (request->state != WEIR_REQUEST_IN_FLIGHT)
			continue;

		/* Back off after repeated losses: the path may pass probes and drop requests. */
		const uint64_t due_ps =
			request->sent_ps + doubled_ps(wait_ps, request->silent_losses / 2);

		if (due_ps > now_ps)
			next_ps = RTE_MIN(next_ps, due_ps);
		else if (request->sent_ps < initiator->recovery.proof_ps || !needs_proof)
			lose_silently(initiator, seq, now_ps);
		else
			initiator->recovery.awaits_proof = true;
	}
	return next_ps;
}

/* Sends a probe, or asks again for credit, at ever longer intervals. Returns when it next may. */
static uint64_t prod_target(struct weir_initiator *initiator, uint64_t now_ps)
{
	struct weir_recovery *recovery = &initiator->recovery;

	if (now_ps < recovery->next_probe_ps)
		return recovery->next_probe_ps;
	if (recovery->awaits_proof)
		recovery->wants_probe = true;
	else
		weir_sender_wake(initiator->pdc.end.host, &initiator->credit.requests, now_ps,
				 now_ps);
	recovery->next_probe_ps =
		now_ps + RTE_MIN(doubled_ps(overdue_ps(initiator), recovery->probes / 2),
				 initiator->pdc.spec->timeout_ps / 2);
	recovery->probes += recovery->probes < 2 * MAX_DOUBLINGS;
	return recovery->next_probe_ps;
}

static void expire(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_initiator *initiator =
		WEIR_CONTAINER(timer, struct weir_initiator, recovery.timer);
	const struct weir_recovery *recovery = &initiator->recovery;

	if (now_ps >= recovery->timeout_ps)
		time_out(initiator, now_ps);
	if (recovery->has_failed)
		return;

	uint64_t next_ps = find_losses(initiator, now_ps);

	if (recovery->awaits_proof ||
	    (initiator->flight_frames == 0 && weir_initiator_lacks_credit(initiator)))
		next_ps = RTE_MIN(next_ps, prod_target(initiator, now_ps));
	look_again_by(initiator, RTE_MAX(next_ps, now_ps + overdue_ps(initiator) / SCANS + 1));
	initiator->recovery.is_watching = next_ps <= now_ps + overdue_ps(initiator);
	weir_initiator_wake(initiator, now_ps);
}

void weir_recovery_init(struct weir_initiator *initiator)
{
	initiator->recovery =
		(struct weir_recovery){.timer.expire = expire, .timeout_ps = WEIR_NEVER};
}

static inline uint16_t entropy_of(const struct weir_packet *packet)
{
	return WEIR_GET(packet->data + packet->headers.l4_at, udp, src_port);
}

/* Whether a packet answers the latest transmission of a request, as far as that can be told. */
static inline bool answers_latest(const struct weir_sent_request *request,
				  const struct weir_packet *packet)
{
	const uint8_t *pds = packet->data + packet->headers.payload_at;

	return request->retransmissions == 0 ||
	       ((weir_pds_flags(pds) & WEIR_PDS_RETRANSMITTED) != 0 &&
		entropy_of(packet) == request->entropy);
}

/* The round trip of that transmission. 0 after several, which the echoed flag cannot tell apart. */
static inline uint64_t sample_rtt(struct weir_recovery *recovery,
				  const struct weir_sent_request *request,
				  const struct weir_packet *packet, uint64_t service_ps)
{
	const uint64_t rtt_ps = weir_time_before(packet->arrival_ps, request->sent_ps);

	recovery->longest_rtt_ps = RTE_MAX(
		rtt_ps, recovery->longest_rtt_ps - (recovery->longest_rtt_ps >> RTT_DECAY_BITS));
	return request->retransmissions <= 1 ? weir_time_before(rtt_ps, service_ps) : 0;
}

static inline void acknowledge(struct weir_initiator *initiator, uint64_t seq,
			       struct weir_cc_ack *ack)
{
	struct weir_sent_request *request = weir_request_at(initiator, seq);

	if (request->state == WEIR_REQUEST_ACKED)
		return;
	if (likely(request->state == WEIR_REQUEST_IN_FLIGHT))
		leave_flight(initiator, request);
	else
		initiator->lost_frames--;
	request->state = WEIR_REQUEST_ACKED;
	ack->frames++;
	ack->bytes += request->wire_bytes;
}

static inline void acknowledge_before(struct weir_initiator *initiator, uint64_t end_seq,
				      struct weir_cc_ack *ack)
{
	for (; initiator->acked_seq < end_seq; initiator->acked_seq++)
		acknowledge(initiator, initiator->acked_seq, ack);
}

static inline void acknowledge_selectively(struct weir_initiator *initiator, uint64_t base_seq,
					   uint64_t bitmap, struct weir_cc_ack *ack)
{
	for (; bitmap != 0; bitmap &= bitmap - 1) {
		const uint64_t seq = base_seq + (uint64_t)__builtin_ctzll(bitmap);

		if (seq >= initiator->acked_seq && seq < initiator->next_seq)
			acknowledge(initiator, seq, ack);
	}
}

/* Moves the window on, and completes messages. Their observer may post more. */
static inline void note_progress(struct weir_initiator *initiator, uint64_t now_ps)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	struct weir_recovery *recovery = &initiator->recovery;

	recovery->retries = recovery->probes = 0;
	recovery->next_probe_ps = 0;
	recovery->timeout_ps =
		initiator->flight_frames > 0 ? now_ps + pdc->spec->timeout_ps : WEIR_NEVER;
	initiator->end_seq = initiator->acked_seq + pdc->slots;
	if (unlikely(recovery->recover_seq != 0) && initiator->acked_seq >= recovery->recover_seq) {
		recovery->recover_seq = 0;
		if (pdc->observer->recovered != NULL)
			pdc->observer->recovered(pdc->context, recovery->noticed_ps, now_ps);
	}
	while (initiator->completed != initiator->sent &&
	       weir_initiator_work(initiator, initiator->completed)->end_seq <=
		       initiator->acked_seq) {
		/* A copy, since the observer may post a new message into its slot. */
		const struct weir_message message =
			weir_initiator_work(initiator, initiator->completed++)->message;

		pdc->observer->completed(pdc->context, &message, now_ps);
	}
}

/* The first ACK brings the target's PDC ID, which ends the packets with SYN. */
static inline void learn_target(struct weir_initiator *initiator, const uint8_t *pds)
{
	initiator->pdc.is_open = true;
	initiator->pdc.remote_id = WEIR_GET(pds, pds, source_pdc);
}

static inline void take_proof(struct weir_initiator *initiator, uint64_t sent_ps, bool is_urgent,
			      uint64_t now_ps)
{
	struct weir_recovery *recovery = &initiator->recovery;

	recovery->proof_ps = RTE_MAX(recovery->proof_ps, sent_ps);
	recovery->probes = 0;
	recovery->next_probe_ps = 0;
	if (unlikely(recovery->awaits_proof))
		look_again_by(initiator, now_ps + (is_urgent ? 0 : overdue_ps(initiator) / SCANS));
}

/* Reads what an ACK_CC has beyond a plain ACK. Returns how long the target held the request. */
static inline uint64_t read_cc_state(struct weir_initiator *initiator, const uint8_t *pds,
				     uint64_t *sack_seq, uint64_t *bitmap)
{
	const uint8_t *more = pds + WEIR_PDS_BYTES;
	const bool is_long = weir_pds_type(pds) == WEIR_PDS_ACK_CC;
	const bool has_credit = is_long && WEIR_GET(more, ack_cc, cc_type) >= WEIR_ACK_CC_CREDIT;
	const uint32_t state = is_long ? weir_get32(WEIR_FIELD(more, ack_cc, state)) : 0;

	if (weir_pdc_has_credits(&initiator->pdc))
		weir_rccc_take(initiator, has_credit, state >> 8);
	if (!is_long)
		return 0;
	*sack_seq += (uint64_t)(int16_t)WEIR_GET(more, ack_cc, sack_offset);
	*bitmap = weir_get64(WEIR_FIELD(more, ack_cc, bitmap));
	return has_credit ? 0 : (uint64_t)(state >> 16) * WEIR_UET_SERVICE_TIME_UNIT_NS * WEIR_NS;
}

/* Learns what it can from the time that the request which an ACK answers has taken. */
static inline void time_request(struct weir_initiator *initiator,
				const struct weir_sent_request *request,
				const struct weir_packet *packet, uint64_t service_ps,
				struct weir_cc_ack *ack)
{
	struct weir_recovery *recovery = &initiator->recovery;

	if (request->state == WEIR_REQUEST_ACKED)
		return;
	if (likely(answers_latest(request, packet))) {
		ack->rtt_ps = sample_rtt(recovery, request, packet, service_ps);
		ack->is_for_short_frame = request->wire_bytes < initiator->pdc.full_wire_bytes;
		take_proof(initiator, request->sent_ps, false, ack->now_ps);
	} else if (request->silent_losses > 0) {
		/* It was late, and not lost. It took at least this long. */
		recovery->longest_rtt_ps = RTE_MAX(
			recovery->longest_rtt_ps,
			RTE_MIN(overdue_ps(initiator), initiator->pdc.spec->timeout_ps / 4));
	}
}

void weir_initiator_take_ack(struct weir_initiator *initiator, const struct weir_packet *packet,
			     uint64_t now_ps)
{
	const uint8_t *pds = packet->data + packet->headers.payload_at;
	const bool is_for_probe = (weir_pds_flags(pds) & WEIR_PDS_ANSWERS_PROBE) != 0;
	const bool is_marked = (weir_pds_flags(pds) & WEIR_PDS_MARKED) != 0;
	const uint64_t cumulative_seq =
		weir_pdc_seq_of(WEIR_GET(pds, pds, psn), initiator->acked_seq);
	const uint64_t seq = cumulative_seq + (uint64_t)(int16_t)WEIR_GET(pds, pds, acked_offset);
	struct weir_cc_ack ack = {.marked_frames = is_marked, .now_ps = now_ps};
	uint64_t sack_seq = cumulative_seq, bitmap = 0;

	initiator->pdc.traffic->answers.ack_rx_frames++;
	if (unlikely(cumulative_seq >= initiator->next_seq ||
		     (!is_for_probe && seq >= initiator->next_seq))) {
		weir_pdc_refuse(&initiator->pdc);
		return;
	}
	learn_target(initiator, pds);

	const uint64_t service_ps = read_cc_state(initiator, pds, &sack_seq, &bitmap);

	if (likely(!is_for_probe)) {
		if (seq >= initiator->acked_seq)
			time_request(initiator, weir_request_at(initiator, seq), packet, service_ps,
				     &ack);
		weir_entropy_learn(&initiator->entropy, entropy_of(packet),
				   is_marked ? WEIR_PATH_MARKED : WEIR_PATH_CLEAR, now_ps);
	} else if (WEIR_GET(pds, pds, probe_id) == initiator->recovery.probe_id) {
		take_proof(initiator, initiator->recovery.probed_ps, true, now_ps);
	}
	acknowledge_before(initiator, cumulative_seq + 1, &ack);
	acknowledge_selectively(initiator, sack_seq, bitmap, &ack);
	if (initiator->cc != NULL && initiator->cc->algorithm->on_ack != NULL &&
	    (!is_for_probe || ack.frames > 0)) {
		ack.flight_frames = initiator->flight_frames;
		ack.flight_bytes = (uint32_t)initiator->flight_bytes;
		initiator->cc->algorithm->on_ack(initiator->cc, &ack);
	}
	if (ack.frames > 0)
		note_progress(initiator, now_ps);
}

static void take_trim(struct weir_initiator *initiator, uint64_t seq, const uint8_t *pds,
		      uint64_t rtt_ps, uint64_t now_ps)
{
	const struct weir_sent_request *request = weir_request_at(initiator, seq);
	const bool was_at_last_hop = WEIR_GET(pds, pds, nack_code) == WEIR_NACK_TRIMMED_AT_LAST_HOP;
	/* Every path ends in the last hop, so a trim there says nothing against this one. */
	const enum weir_path_news news = !was_at_last_hop ? WEIR_PATH_TRIMMED
					 : (weir_pds_flags(pds) & WEIR_PDS_MARKED) != 0
						 ? WEIR_PATH_MARKED
						 : WEIR_PATH_CLEAR;

	weir_entropy_learn(&initiator->entropy, request->entropy, news, now_ps);
	lose(initiator, seq,
	     (struct weir_cc_loss){
		     .was_trimmed = true,
		     .was_at_last_hop = was_at_last_hop,
		     .rtt_ps = request->wire_bytes == initiator->pdc.full_wire_bytes ? rtt_ps : 0,
		     .now_ps = now_ps});
}

/* Go-back-N. The NACK's payload is the PSN that the target expects. */
static void take_gap(struct weir_initiator *initiator, uint64_t seq, const uint8_t *pds,
		     uint64_t now_ps)
{
	const uint64_t expected_seq = weir_pdc_seq_of(WEIR_GET(pds, pds, payload), seq);

	if (expected_seq >= initiator->acked_seq && expected_seq < seq &&
	    weir_request_at(initiator, expected_seq)->state == WEIR_REQUEST_IN_FLIGHT &&
	    weir_request_at(initiator, expected_seq)->sent_ps <
		    weir_request_at(initiator, seq)->sent_ps)
		lose_silently(initiator, expected_seq, now_ps);
}

void weir_initiator_take_nack(struct weir_initiator *initiator, const struct weir_packet *packet,
			      uint64_t now_ps)
{
	const uint8_t *pds = packet->data + packet->headers.payload_at;
	const uint64_t seq = weir_pdc_seq_of(WEIR_GET(pds, pds, psn), initiator->acked_seq);
	const struct weir_sent_request *request = weir_request_at(initiator, seq);
	const uint8_t code = WEIR_GET(pds, pds, nack_code);
	const bool is_trim = code == WEIR_NACK_TRIMMED || code == WEIR_NACK_TRIMMED_AT_LAST_HOP;

	initiator->pdc.traffic->answers.nak_rx_frames++;
	if (weir_pdc_has_credits(&initiator->pdc))
		weir_rccc_take(initiator, false, 0);
	if (!is_trim && (code != WEIR_NACK_OUT_OF_ORDER || !initiator->pdc.spec->uet.is_ordered)) {
		weir_pdc_refuse(&initiator->pdc);
		return;
	}
	/* No CRC has covered a trimmed request's PSN, so it may be any. */
	if (seq < initiator->acked_seq || seq >= initiator->next_seq ||
	    request->state != WEIR_REQUEST_IN_FLIGHT || !answers_latest(request, packet))
		return;
	take_proof(initiator, request->sent_ps, false, now_ps);
	if (is_trim)
		take_trim(initiator, seq, pds, sample_rtt(&initiator->recovery, request, packet, 0),
			  now_ps);
	else
		take_gap(initiator, seq, pds, now_ps);
}
