/* SPDX-License-Identifier: BSD-3-Clause */
/* An initiator's sender: cuts messages into requests, as far as its windows and credit allow. */
#include "host/repeat.h"
#include "transport/uet/pdc.h"

/* Which request to send, and where it lies in its message. */
struct request {
	uint64_t seq;
	uint32_t message; /* its number */
	uint32_t offset;
	uint32_t payload_bytes;
};

static inline struct request describe(const struct weir_initiator *initiator, uint64_t seq,
				      uint32_t message)
{
	const struct weir_work *work = weir_initiator_work(initiator, message);
	const uint32_t pmtu_bytes = initiator->pdc.spec->pmtu_bytes;
	const uint32_t offset = (uint32_t)(seq - work->first_seq) * pmtu_bytes;

	return (struct request){seq, message, offset,
				RTE_MIN(work->message.bytes - offset, pmtu_bytes)};
}

static __rte_noinline struct request take_lost(struct weir_initiator *initiator)
{
	uint64_t seq = RTE_MAX(initiator->resend_seq, initiator->acked_seq);
	uint32_t message = initiator->completed;

	while (weir_request_at(initiator, seq)->state != WEIR_REQUEST_LOST)
		seq++;
	WEIR_DEBUG_ASSERT(seq < initiator->next_seq);
	while (weir_initiator_work(initiator, message)->end_seq <= seq)
		message++;
	initiator->resend_seq = seq + 1;
	initiator->lost_frames--;
	initiator->pdc.traffic->counters.retransmitted_frames++;
	return describe(initiator, seq, message);
}

static inline struct request take_new(struct weir_initiator *initiator)
{
	const struct request request = describe(initiator, initiator->next_seq++, initiator->sent);

	initiator->sent +=
		initiator->next_seq == weir_initiator_work(initiator, initiator->sent)->end_seq;
	weir_request_at(initiator, request.seq)->silent_losses = 0;
	return request;
}

static inline uint64_t window_bytes(const struct weir_initiator *initiator)
{
	return initiator->cc != NULL && initiator->cc->window_bytes != 0
		       ? initiator->cc->window_bytes
		       : UINT64_MAX;
}

/* Whether it must hear from the target before it sends another full request. */
static inline bool is_blocked(const struct weir_initiator *initiator)
{
	return initiator->flight_bytes + initiator->pdc.full_wire_bytes > window_bytes(initiator) ||
	       initiator->flight_frames >= initiator->window_frames ||
	       initiator->credit.bytes <= 0 ||
	       (initiator->next_seq >= initiator->end_seq && initiator->lost_frames == 0);
}

static inline uint64_t due_ps(const struct weir_initiator *initiator)
{
	if (unlikely(initiator->recovery.wants_probe))
		return 0;
	if (weir_backlog_frames(initiator) == 0 || is_blocked(initiator))
		return WEIR_NEVER;
	return initiator->lost_frames > 0
		       ? 0
		       : weir_initiator_work(initiator, initiator->sent)->message.start_ps;
}

/* Until the target has answered, any packet may be the one that opens the PDC. */
static inline uint8_t *begin(const struct weir_initiator *initiator, struct rte_mbuf *frame,
			     uint16_t entropy, uint16_t prologue, uint64_t seq)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	uint8_t *pds = weir_pdc_begin(pdc, frame, entropy,
				      prologue | (pdc->is_open ? 0 : WEIR_PDS_SYN), seq);

	if (unlikely(!pdc->is_open))
		WEIR_PUT(pds, pds, destination_pdc, (uint16_t)(seq - initiator->first_seq));
	return pds;
}

/* The header starts as zeros. A host has one memory region, at offset 0, whose key is 0. */
static inline void write_ses(const struct weir_initiator *initiator, uint8_t *ses,
			     struct request request, bool is_last)
{
	const struct weir_message *message =
		&weir_initiator_work(initiator, request.message)->message;
	uint8_t flags = WEIR_SES_RELATIVE_ADDRESS | (is_last ? WEIR_SES_LAST : 0);

	if (likely(request.offset != 0)) {
		WEIR_PUT(ses, ses, payload_length, request.payload_bytes);
		WEIR_PUT(ses, ses, message_offset, request.offset);
	} else {
		flags |= WEIR_SES_FIRST | (message->immediate ? WEIR_SES_HEADER_DATA : 0);
		WEIR_PUT(ses, ses, message_offset, message->immediate ? request.message : 0);
	}
	WEIR_PUT(ses, ses, opcode,
		 message->verb == WEIR_VERB_SEND ? WEIR_SES_SEND : WEIR_SES_WRITE);
	WEIR_PUT(ses, ses, flags, flags);
	WEIR_PUT(ses, ses, message_id, (uint16_t)(request.message + 1));
	WEIR_PUT(ses, ses, job_id, WEIR_UET_JOB_ID);
	WEIR_PUT(ses, ses, process, (uint16_t)(initiator->resource >> 12));
	WEIR_PUT(ses, ses, resource_index, initiator->resource & 0xfff);
	WEIR_PUT(ses, ses, message_length, message->bytes);
}

/* Puts a request in flight, and returns its PDS flags. */
static inline unsigned int note_sent(struct weir_initiator *initiator, struct request request,
				     bool is_retransmission, uint64_t stamp_ps)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	struct weir_sent_request *sent = weir_request_at(initiator, request.seq);
	/* The target waits for several requests before it answers, which a slow sender cannot. */
	const bool is_slow = stamp_ps - initiator->last_sent_ps > pdc->spec->base_rtt_ps / 2;

	sent->sent_ps = initiator->last_sent_ps = stamp_ps;
	sent->wire_bytes =
		(uint16_t)(pdc->full_wire_bytes - pdc->spec->pmtu_bytes + request.payload_bytes);
	sent->entropy = weir_entropy_next(&initiator->entropy);
	sent->state = WEIR_REQUEST_IN_FLIGHT;
	sent->retransmissions = is_retransmission ? 1 + (sent->retransmissions > 0) : 0;
	initiator->flight_bytes += sent->wire_bytes;
	initiator->flight_frames++;
	if (weir_pdc_has_credits(pdc))
		initiator->credit.bytes -= sent->wire_bytes;
	pdc->traffic->counters.data_tx_frames++;
	if (is_retransmission)
		return WEIR_PDS_RETRANSMITTED | WEIR_PDS_ACK_REQUEST;
	return is_slow || is_blocked(initiator) ? WEIR_PDS_ACK_REQUEST : 0;
}

/* Makes all of a request but its CRC. Returns how many bytes of it, from the PDS on, are not zero.
 */
static __rte_always_inline uint32_t make_request(struct weir_initiator *initiator,
						 struct rte_mbuf *frame, struct request request,
						 bool is_retransmission, uint64_t stamp_ps)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	const bool is_last =
		request.seq + 1 == weir_initiator_work(initiator, request.message)->end_seq;
	const unsigned int flags = note_sent(initiator, request, is_retransmission, stamp_ps) |
				   (is_last ? WEIR_PDS_ACK_REQUEST : 0);
	uint8_t *pds =
		begin(initiator, frame, weir_request_at(initiator, request.seq)->entropy,
		      weir_pds_prologue(weir_pdc_request_type(pdc), WEIR_PDS_NEXT_REQUEST, flags),
		      request.seq);
	uint32_t header_bytes = WEIR_PDS_BYTES + WEIR_SES_BYTES;

	WEIR_PUT(pds, pds, clear_offset, (uint16_t)(initiator->acked_seq - 1 - request.seq));
	if (weir_pdc_has_credits(pdc)) {
		WEIR_PUT(pds, pds, payload, weir_rccc_ask(initiator));
		header_bytes = WEIR_PDS_LONG_BYTES + WEIR_SES_BYTES;
	}
	write_ses(initiator, pds + header_bytes - WEIR_SES_BYTES, request, is_last);
	weir_pdc_finish(pdc, frame, header_bytes + request.payload_bytes);
	if (unlikely(request.payload_bytes < WEIR_STAMP_BYTES))
		return header_bytes;
	weir_put64(pds + header_bytes, stamp_ps);
	return header_bytes + WEIR_STAMP_BYTES;
}

void weir_initiator_make_control(struct weir_initiator *initiator, struct rte_mbuf *frame,
				 enum weir_pds_control type, uint32_t payload)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	const unsigned int flags =
		WEIR_PDS_ACK_REQUEST | (pdc->spec->uet.is_ordered ? WEIR_PDS_CONTROL_IS_ROD : 0);
	/* It takes no PSN of its own. */
	uint8_t *pds =
		begin(initiator, frame, weir_entropy_next(&initiator->entropy),
		      weir_pds_prologue(WEIR_PDS_CONTROL, type, flags), initiator->acked_seq);

	WEIR_PUT(pds, pds, probe_id, type == WEIR_PDS_PROBE ? initiator->recovery.probe_id : 0);
	WEIR_PUT(pds, pds, payload, payload);
	weir_pdc_finish(pdc, frame, WEIR_PDS_LONG_BYTES);
	weir_pdc_seal(pdc, frame, WEIR_PDS_LONG_BYTES);
}

/* Probes that follow an unanswered one repeat its ID, so an answer to any proves what it would. */
static __rte_noinline void send_probe(struct weir_initiator *initiator, struct rte_mbuf *frame,
				      uint64_t now_ps)
{
	struct weir_recovery *recovery = &initiator->recovery;

	if (recovery->probed_ps <= recovery->proof_ps) {
		recovery->probed_ps = weir_host_stamp(initiator->pdc.end.host, now_ps);
		recovery->probe_id++;
	}
	recovery->wants_probe = false;
	weir_initiator_make_control(initiator, frame, WEIR_PDS_PROBE,
				    (uint32_t)initiator->acked_seq);
}

uint64_t weir_initiator_send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_initiator *initiator = WEIR_CONTAINER(sender, struct weir_initiator, data);
	struct weir_host *host = initiator->pdc.end.host;
	const uint64_t wake_ps = due_ps(initiator);

	if (wake_ps > now_ps)
		return wake_ps;
	*frame = weir_pool_get(host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	if (unlikely(initiator->recovery.wants_probe)) {
		send_probe(initiator, *frame, now_ps);
		return due_ps(initiator);
	}

	const bool is_retransmission = initiator->lost_frames > 0;
	const struct request request =
		unlikely(is_retransmission) ? take_lost(initiator) : take_new(initiator);

	weir_pdc_seal(&initiator->pdc, *frame,
		      make_request(initiator, *frame, request, is_retransmission,
				   weir_host_stamp(host, now_ps)));
	if (initiator->recovery.timeout_ps == WEIR_NEVER || !initiator->recovery.is_watching)
		weir_recovery_await_answer(initiator, now_ps);
	return due_ps(initiator);
}

/* How many new requests with a whole pmtu it can send in a row, up to `most`. It must be due. */
static uint32_t full_requests(const struct weir_initiator *initiator, uint32_t most)
{
	const struct weir_work *work = weir_initiator_work(initiator, initiator->sent);
	const uint32_t wire_bytes = initiator->pdc.full_wire_bytes;
	const uint64_t end_seq =
		work->first_seq + work->message.bytes / initiator->pdc.spec->pmtu_bytes;
	const uint64_t room_bytes = RTE_MIN(window_bytes(initiator) - initiator->flight_bytes,
					    (uint64_t)initiator->credit.bytes + wire_bytes - 1);
	uint64_t count = RTE_MIN(end_seq, initiator->end_seq) - initiator->next_seq;

	count = RTE_MIN(count, (uint64_t)RTE_MIN(most, initiator->window_frames -
							       initiator->flight_frames));
	return (uint32_t)(count * wire_bytes <= room_bytes ? count : room_bytes / wire_bytes);
}

/*
 * Makes the next `count` requests, but for their CRCs, in the frames after frames[0], as copies of
 * it. That is the last one sent, which has no flags and a short head. All lie in the middle of one
 * message, and none fills a window.
 */
static void copy_requests(struct weir_initiator *initiator, struct rte_mbuf **frames,
			  uint32_t count, uint32_t stamp_step_ps)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	struct rte_mbuf *model = *frames++;
	const struct weir_frame_meta meta = *weir_frame_meta(model);
	const uint32_t udp_at = pdc->path.l4_at, pds_at = udp_at + WEIR_UDP_BYTES;
	const uint32_t ses_at = pds_at + WEIR_PDS_BYTES, held_bytes = model->data_len;
	const uint32_t pmtu_bytes = pdc->spec->pmtu_bytes;
	const uint16_t wire_bytes = (uint16_t)pdc->full_wire_bytes;
	const uint64_t clear_seq = initiator->acked_seq - 1;
	uint64_t seq = initiator->next_seq, stamp_ps = pdc->end.host->stamp_ps;
	struct weir_sent_request *requests = initiator->requests;
	const uint32_t slot_mask = pdc->slots - 1;
	uint8_t head[WEIR_FRAME_HEAD_BYTES];
	uint16_t entropies[WEIR_BURST];

	memcpy(head, weir_frame_data(model), sizeof(head));
	weir_entropy_fill(&initiator->entropy, entropies, count);

	uint32_t offset = WEIR_GET(head + ses_at, ses, message_offset);

	for (uint32_t i = 0; i < count; i++, seq++) {
		const uint16_t entropy = entropies[i];
		uint8_t *data = weir_repeat_copy(frames[i], head, &meta, held_bytes);

		stamp_ps += stamp_step_ps;
		offset += pmtu_bytes;
		WEIR_PUT(data + udp_at, udp, src_port, entropy);
		WEIR_PUT(data + pds_at, pds, clear_offset, (uint16_t)(clear_seq - seq));
		WEIR_PUT(data + pds_at, pds, psn, (uint32_t)seq);
		WEIR_PUT(data + ses_at, ses, message_offset, offset);
		weir_put64(data + ses_at + WEIR_SES_BYTES, stamp_ps);
		requests[seq & slot_mask] =
			(struct weir_sent_request){.sent_ps = stamp_ps,
						   .wire_bytes = wire_bytes,
						   .entropy = entropy,
						   .state = WEIR_REQUEST_IN_FLIGHT};
	}
	initiator->next_seq = seq;
	initiator->last_sent_ps = pdc->end.host->stamp_ps = stamp_ps;
	initiator->flight_bytes += (uint64_t)count * wire_bytes;
	initiator->flight_frames += count;
	pdc->traffic->counters.tx_frames += count;
	pdc->traffic->counters.data_tx_frames += count;
}

/* Whether the requests that follow this one in its message may be copies of it. */
static inline bool is_plain(const struct weir_pdc *pdc, struct rte_mbuf *request)
{
	const uint8_t *pds = weir_frame_data(request) + pdc->path.l4_at + WEIR_UDP_BYTES;

	return weir_pds_flags(pds) == 0 && !weir_pdc_has_credits(pdc) &&
	       weir_path_is_ipv4(&pdc->path) &&
	       WEIR_GET(pds + WEIR_PDS_BYTES, ses, flags) == WEIR_SES_RELATIVE_ADDRESS;
}

/* The CRCs are computed last, so that they do not wait for the stores that make the headers. */
uint64_t weir_initiator_send_more(struct weir_sender *sender, struct weir_repeat *repeat,
				  uint64_t now_ps)
{
	struct weir_initiator *initiator = WEIR_CONTAINER(sender, struct weir_initiator, data);
	struct weir_host *host = initiator->pdc.end.host;
	uint32_t head_bytes = 0;

	if (initiator->lost_frames > 0 ||
	    weir_wire_bytes(weir_frame_bytes(repeat->model)) != initiator->pdc.full_wire_bytes)
		return now_ps;

	const uint32_t count = full_requests(initiator, repeat->max);

	if (count == 0 || !weir_pool_get_burst(host->node.pool, repeat->frames, count))
		return now_ps;
	for (uint32_t i = 0; i < count; i++)
		weir_repeat_prefetch(repeat->frames[i], weir_frame_meta(repeat->model)->icrc_at);
	for (uint32_t i = 0; i < count; i++) {
		host->stamp_ps += repeat->stamp_step_ps;
		head_bytes = make_request(initiator, repeat->frames[i], take_new(initiator), false,
					  host->stamp_ps);
		weir_frame_meta(repeat->frames[i])->priority = sender->class;
		/* The last is no copy, as it may end the message or fill a window. */
		if (i + 2 < count && is_plain(&initiator->pdc, repeat->frames[i])) {
			copy_requests(initiator, repeat->frames + i, count - i - 2,
				      repeat->stamp_step_ps);
			i = count - 2;
		}
	}
	weir_pdc_seal_burst(&initiator->pdc, repeat->frames, count, head_bytes);
	repeat->count = count;
	return due_ps(initiator);
}

void weir_initiator_wake(struct weir_initiator *initiator, uint64_t now_ps)
{
	struct weir_host *host = initiator->pdc.end.host;
	struct weir_rccc_credit *credit = &initiator->credit;
	const uint64_t wake_ps = due_ps(initiator);

	if (wake_ps != WEIR_NEVER) {
		weir_sender_wake(host, &initiator->data, wake_ps, now_ps);
	} else if (weir_initiator_lacks_credit(initiator) && !credit->is_speculative) {
		if (credit->asked <= credit->granted)
			weir_sender_wake(host, &credit->requests, now_ps, now_ps);
		if (!weir_timer_is_set(&initiator->recovery.timer.node) ||
		    initiator->recovery.probes == 0)
			weir_recovery_watch(initiator, now_ps);
	}
}
