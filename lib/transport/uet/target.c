/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A PDC's target: accepts requests, and answers them. Each request is shown in some ACK, by the
 * cumulative PSN or by the bitmap, so the initiator knows exactly what is in flight.
 */
#include "host/steady.h"
#include "host/train.h"
#include "transport/uet/pdc.h"

#define NOTE_ENDS_MESSAGE 0x8000

bool weir_target_take_syn(struct weir_target *target, const uint8_t *pds)
{
	const uint32_t first_psn = WEIR_GET(pds, pds, psn) -
				   (WEIR_GET(pds, pds, destination_pdc) & WEIR_UET_SYN_OFFSET_MASK);

	if (!target->pdc.is_open) {
		target->pdc.is_open = true;
		target->first_psn = first_psn;
		target->expected_seq = weir_pdc_first_seq(first_psn);
	}
	return first_psn == target->first_psn;
}

static inline uint64_t *early_word(const struct weir_target *target, uint64_t seq)
{
	return &target->early[(seq & (target->pdc.slots - 1)) / 64];
}

static inline bool has_arrived(const struct weir_target *target, uint64_t seq)
{
	return seq < target->expected_seq || (seq - target->expected_seq < target->pdc.slots &&
					      (*early_word(target, seq) >> seq % 64 & 1) != 0);
}

static inline struct weir_answer answer_to(const struct weir_packet *packet, uint8_t kind)
{
	const uint8_t *udp = packet->data + packet->headers.l4_at, *pds = udp + WEIR_UDP_BYTES;

	return (struct weir_answer){
		.psn = WEIR_GET(pds, pds, psn),
		.arrival_ps = packet->arrival_ps,
		.entropy = WEIR_GET(udp, udp, src_port),
		.kind = kind,
		.flags = (weir_pds_flags(pds) & WEIR_PDS_RETRANSMITTED) |
			 (weir_packet_is_marked(packet) ? WEIR_PDS_MARKED : 0),
	};
}

static inline struct weir_answer *answer_at(const struct weir_target *target, unsigned int index)
{
	return &target->answers[(target->first_answer + index) & target->answer_mask];
}

/*
 * An ACK takes the place of a waiting one that has nothing of its own to tell. If the ring is full,
 * the newest answer is lost as it might be on the wire, and the initiator's probe makes up for it.
 */
static void queue_answer(struct weir_target *target, struct weir_answer answer, uint64_t now_ps)
{
	const struct weir_answer *last = answer_at(target, target->answer_count - 1U);
	const bool replaces = target->answer_count > target->answer_mask ||
			      (target->answer_count > 0 && answer.kind == WEIR_ANSWER_ACK &&
			       last->kind == WEIR_ANSWER_ACK && !last->has_sack &&
			       (last->flags | answer.flags) == 0);

	target->answer_count += !replaces;
	*answer_at(target, target->answer_count - 1U) = answer;
	weir_sender_wake(target->pdc.end.host, &target->sender, now_ps, now_ps);
}

static inline void acknowledge(struct weir_target *target, uint64_t now_ps)
{
	queue_answer(target, target->latest, now_ps);
	target->latest.has_sack = false;
	target->unacked_frames = 0;
}

/*
 * Shows the requests that no ACK has shown yet, in an answer to the packet that has just arrived.
 * An answer to one of them would be late, and would make the round trip seem longer than it is.
 */
static void show_unacked(struct weir_target *target, struct weir_answer answer, uint64_t now_ps)
{
	answer.has_sack = target->latest.has_sack;
	answer.sack_psn = target->latest.sack_psn;
	target->latest = answer;
	acknowledge(target, now_ps);
}

/* Makes a request the one that the next ACK answers, and has that ACK's bitmap show it. */
static __rte_noinline void note_among_early(struct weir_target *target, uint64_t seq,
					    struct weir_answer answer, uint64_t now_ps)
{
	uint64_t low_seq = seq, high_seq = seq;

	if (target->latest.has_sack) {
		low_seq = RTE_MIN(RTE_MAX(target->unacked_low_seq, target->expected_seq),
				  seq > target->expected_seq ? seq : UINT64_MAX);
		high_seq = RTE_MAX(seq, weir_pdc_seq_of(target->latest.sack_psn, seq));
	}
	if (high_seq >= low_seq + WEIR_UET_SACK_BITS) {
		show_unacked(target, answer, now_ps);
		low_seq = high_seq = seq;
	}
	target->latest = answer;
	target->latest.has_sack = high_seq > target->expected_seq;
	target->latest.sack_psn = (uint32_t)high_seq;
	target->unacked_low_seq = low_seq;
}

static inline void note_for_ack(struct weir_target *target, uint64_t seq,
				const struct weir_packet *packet, uint64_t now_ps)
{
	if (seq <= target->expected_seq && !target->latest.has_sack)
		target->latest = answer_to(packet, WEIR_ANSWER_ACK);
	else
		note_among_early(target, seq, answer_to(packet, WEIR_ANSWER_ACK), now_ps);
	target->unacked_frames++;
}

/* Moves past the expected request. Messages are reported in order, however their parts arrived. */
static inline void advance(struct weir_target *target, uint16_t note, uint64_t now_ps)
{
	target->expected_seq++;
	target->message_bytes += note & ~NOTE_ENDS_MESSAGE;
	if (likely((note & NOTE_ENDS_MESSAGE) == 0))
		return;
	target->last_message_bytes = target->message_bytes;
	target->message_bytes = 0;
	target->messages++;
	target->owes_response = true;
	target->pdc.observer->received(target->pdc.context, target->last_message_bytes, now_ps);
}

/* Takes a new request. Returns whether it has closed a gap that an ACK was waiting for. */
static inline bool accept(struct weir_target *target, uint64_t seq, uint16_t note, uint64_t now_ps)
{
	const uint32_t mask = target->pdc.slots - 1;
	const uint16_t messages = target->messages;

	if (seq != target->expected_seq) {
		*early_word(target, seq) |= UINT64_C(1) << seq % 64;
		target->early_notes[seq & mask] = note;
		target->early_frames++;
		return false;
	}
	target->in_gap = false;
	advance(target, note, now_ps);
	while (target->early_frames > 0 && has_arrived(target, target->expected_seq)) {
		*early_word(target, target->expected_seq) ^= UINT64_C(1)
							     << target->expected_seq % 64;
		target->early_frames--;
		advance(target, target->early_notes[target->expected_seq & mask], now_ps);
	}
	return messages != target->messages ||
	       (seq < target->asked_seq && target->expected_seq >= target->asked_seq);
}

/* Handles a request that is not to be accepted. Returns false for any other. */
static __rte_noinline bool turn_away(struct weir_target *target, uint64_t seq,
				     const struct weir_packet *packet, uint64_t now_ps)
{
	struct weir_traffic_counters *counters = &target->pdc.traffic->counters;
	const bool is_ordered = target->pdc.spec->uet.is_ordered;

	if (has_arrived(target, seq)) {
		counters->duplicate_frames++;
		note_for_ack(target, seq, packet, now_ps);
		acknowledge(target, now_ps);
		return true;
	}
	if (!is_ordered && seq - target->expected_seq < target->pdc.slots)
		return false;
	counters->out_of_sequence_frames++;
	if (is_ordered && !target->in_gap)
		queue_answer(target, answer_to(packet, WEIR_NACK_OUT_OF_ORDER), now_ps);
	target->in_gap = true;
	return true;
}

/* A request as the job's counters see it. One that is too short gets a length beyond any pmtu. */
static inline struct weir_packet payload_of(const struct weir_packet *packet, uint32_t pds_bytes)
{
	struct weir_packet data = *packet;

	data.headers.payload_at += pds_bytes + WEIR_SES_BYTES;
	data.headers.payload_bytes -= pds_bytes + WEIR_SES_BYTES + WEIR_UET_CRC_BYTES;
	return data;
}

static inline void count_accepted(struct weir_target *target, const struct weir_packet *data,
				  uint64_t frames)
{
	target->received_wire_bytes += frames * weir_wire_bytes(data->headers.end_at);
	target->delivered_bytes += frames * data->headers.payload_bytes;
	target->pdc.traffic->counters.delivered_bytes += frames * data->headers.payload_bytes;
}

void weir_target_take_request(struct weir_target *target, const struct weir_packet *packet,
			      uint64_t now_ps)
{
	const struct weir_pdc *pdc = &target->pdc;
	const uint8_t *pds = packet->data + packet->headers.payload_at;
	const uint32_t pds_bytes = weir_pds_bytes(weir_pds_type(pds));
	const uint64_t seq = weir_pdc_seq_of(WEIR_GET(pds, pds, psn), target->expected_seq);
	const bool wants_ack = (weir_pds_flags(pds) & WEIR_PDS_ACK_REQUEST) != 0;
	const struct weir_packet data = payload_of(packet, pds_bytes);
	const uint32_t payload_bytes = data.headers.payload_bytes;

	if (unlikely(weir_pds_type(pds) != weir_pdc_request_type(pdc) ||
		     weir_pds_next_header(pds) != WEIR_PDS_NEXT_REQUEST ||
		     payload_bytes > pdc->spec->pmtu_bytes)) {
		weir_pdc_refuse(pdc);
		return;
	}
	weir_traffic_count_data(pdc->traffic, &data, &target->newest_stamp_ps, now_ps);
	if (weir_pdc_has_credits(pdc))
		weir_rccc_note_request(target, packet, WEIR_NOT_TRIMMED, now_ps);
	if (seq != target->expected_seq && turn_away(target, seq, packet, now_ps))
		return;

	const bool is_first = target->received_wire_bytes == 0;
	const bool is_last = (WEIR_GET(pds + pds_bytes, ses, flags) & WEIR_SES_LAST) != 0;

	count_accepted(target, &data, 1);
	weir_host_count_steady(pdc->end.host, pdc->traffic, &data);
	if (wants_ack)
		target->asked_seq = RTE_MAX(target->asked_seq, seq + 1);
	note_for_ack(target, seq, packet, now_ps);
	if (accept(target, seq, (uint16_t)(payload_bytes | (is_last ? NOTE_ENDS_MESSAGE : 0)),
		   now_ps) ||
	    wants_ack || is_first || weir_packet_is_marked(packet) ||
	    target->unacked_frames >= pdc->spec->ack_every)
		acknowledge(target, now_ps);
}

bool weir_target_take_train(struct weir_target *target, const struct weir_train *train,
			    uint64_t now_ps)
{
	const struct weir_pdc *pdc = &target->pdc;
	const uint8_t *pds = train->first->data + train->first->headers.payload_at;
	const struct weir_packet data = payload_of(train->first, WEIR_PDS_BYTES);
	struct rte_mbuf *last_frame = train->frames[train->count - 1];
	struct weir_packet last = *train->first;
	struct weir_train payloads = *train;

	if (WEIR_GET(pds, pds, prologue) !=
		    weir_pds_prologue(weir_pdc_request_type(pdc), WEIR_PDS_NEXT_REQUEST, 0) ||
	    WEIR_GET(pds, pds, psn) != (uint32_t)target->expected_seq ||
	    (WEIR_GET(pds + WEIR_PDS_BYTES, ses, flags) & WEIR_SES_LAST) != 0 ||
	    data.headers.payload_bytes != pdc->spec->pmtu_bytes || weir_packet_is_marked(&data) ||
	    weir_pdc_has_credits(pdc) || target->received_wire_bytes == 0 ||
	    target->early_frames > 0 || target->latest.has_sack)
		return false;
	payloads.first = &data;
	weir_train_count_data(&payloads, pdc->traffic, &target->newest_stamp_ps, now_ps);
	pdc->traffic->counters.rx_frames += train->count;
	count_accepted(target, &data, train->count);
	target->expected_seq += train->count;
	target->message_bytes += train->count * data.headers.payload_bytes;
	target->in_gap = false;
	last.data = weir_frame_data(last_frame);
	last.arrival_ps = weir_port_arrival_ps(&train->host->port, last_frame, now_ps);
	target->latest = answer_to(&last, WEIR_ANSWER_ACK);
	target->unacked_frames += train->count;
	if (target->unacked_frames >= pdc->spec->ack_every)
		acknowledge(target, now_ps);
	return true;
}

void weir_target_take_trimmed(struct weir_target *target, const struct weir_packet *packet,
			      uint64_t now_ps)
{
	const struct weir_pdc *pdc = &target->pdc;
	const uint8_t *pds = packet->data + packet->headers.payload_at;
	const bool was_at_last_hop = packet->headers.traffic_class >> 2 == target->last_hop_dscp;
	const uint64_t seq = weir_pdc_seq_of(WEIR_GET(pds, pds, psn), target->expected_seq);

	pdc->traffic->counters.trimmed_rx_frames++;
	if (weir_pds_type(pds) == WEIR_PDS_CONTROL) {
		if (pdc->is_open)
			weir_target_take_probe(target, packet, now_ps);
		return;
	}
	if (weir_pdc_has_credits(pdc) && weir_pds_type(pds) == weir_pdc_request_type(pdc))
		weir_rccc_note_request(target, packet,
				       was_at_last_hop		    ? WEIR_TRIMMED_AT_LAST_HOP
				       : target->last_hop_dscp >= 0 ? WEIR_TRIMMED_IN_FABRIC
								    : WEIR_TRIMMED_SOMEWHERE,
				       now_ps);
	if (pdc->is_open && has_arrived(target, seq)) {
		note_for_ack(target, seq, packet, now_ps);
		acknowledge(target, now_ps);
		return;
	}
	queue_answer(target,
		     answer_to(packet,
			       was_at_last_hop ? WEIR_NACK_TRIMMED_AT_LAST_HOP : WEIR_NACK_TRIMMED),
		     now_ps);
}

void weir_target_take_probe(struct weir_target *target, const struct weir_packet *packet,
			    uint64_t now_ps)
{
	const uint8_t *pds = packet->data + packet->headers.payload_at;
	struct weir_answer answer = answer_to(packet, WEIR_ANSWER_PROBE);

	answer.psn = WEIR_GET(pds, pds, probe_id);
	answer.flags = WEIR_PDS_ANSWERS_PROBE;
	/* The answer proves the loss of what no ACK has shown, so nothing may be left unshown. */
	if (target->latest.has_sack)
		show_unacked(target, answer, now_ps);
	target->unacked_frames = 0;
	answer.has_sack = true;
	answer.sack_psn = WEIR_GET(pds, pds, payload) + WEIR_UET_SACK_BITS - 1;
	queue_answer(target, answer, now_ps);
}

/* Which of the 64 requests from `base_seq` on have arrived. It is not before `expected_seq`. */
static inline uint64_t read_bitmap(const struct weir_target *target, uint64_t base_seq)
{
	const unsigned int shift = base_seq % 64;
	const uint64_t low = *early_word(target, base_seq),
		       high = *early_word(target, base_seq + 64);

	return shift == 0 ? low : low >> shift | high << (64 - shift);
}

static inline void write_cc_state(const struct weir_target *target, uint8_t *more,
				  const struct weir_answer *answer, uint64_t now_ps)
{
	const struct weir_pdc *pdc = &target->pdc;
	const uint64_t early_frames = RTE_MIN(target->early_frames, (uint32_t)UINT16_MAX);
	const uint64_t service = weir_time_before(now_ps, answer->arrival_ps) /
				 (WEIR_UET_SERVICE_TIME_UNIT_NS * WEIR_NS);
	const uint64_t received = WEIR_DIV_CEIL(target->received_wire_bytes, WEIR_UET_UNIT_BYTES);
	uint64_t state = RTE_MIN(service, (uint64_t)UINT16_MAX) << 48 |
			 (received & WEIR_UET_COUNT_MASK) << 16;

	/* With RCCC alone, the state is the credit. */
	if (weir_pdc_has_credits(pdc) && !pdc->spec->cc.feedback.needs_rtt) {
		WEIR_PUT(more, ack_cc, cc_type, WEIR_ACK_CC_CREDIT);
		state = target->granted << 40;
	}
	WEIR_PUT(more, ack_cc, psn_range,
		 (uint8_t)WEIR_DIV_CEIL(pdc->slots, WEIR_UET_PSN_RANGE_UNIT));
	weir_put64(WEIR_FIELD(more, ack_cc, state), state | early_frames);
}

/* Returns its length from the PDS header on. */
static inline uint32_t write_ack(struct weir_target *target, struct rte_mbuf *frame,
				 const struct weir_answer *answer, uint64_t now_ps)
{
	const uint64_t expected_seq = target->expected_seq;
	const unsigned int next =
		target->owes_response ? WEIR_PDS_NEXT_RESPONSE : WEIR_PDS_NEXT_NONE;
	uint8_t *pds = weir_pdc_begin(&target->pdc, frame, answer->entropy,
				      weir_pds_prologue(WEIR_PDS_ACK_CC, next, answer->flags),
				      expected_seq - 1);
	uint8_t *more = pds + WEIR_PDS_BYTES, *response = pds + WEIR_PDS_ACK_CC_BYTES;
	const int32_t acked_offset = (int32_t)(answer->psn - (uint32_t)(expected_seq - 1));
	uint64_t base_seq = expected_seq;

	/* A duplicate may be older than the field can say, and is then as good as any old one. */
	WEIR_PUT(pds, pds, acked_offset,
		 (uint16_t)(answer->kind == WEIR_ANSWER_PROBE
				    ? answer->psn
				    : (uint32_t)RTE_MAX(acked_offset, INT16_MIN)));
	if (answer->has_sack) {
		const uint64_t high_seq = RTE_MIN(weir_pdc_seq_of(answer->sack_psn, expected_seq),
						  expected_seq + target->pdc.slots - 1);

		base_seq = RTE_MAX(base_seq, high_seq - (WEIR_UET_SACK_BITS - 1));
	}
	WEIR_PUT(more, ack_cc, sack_offset, (uint16_t)(base_seq - (expected_seq - 1)));
	if (target->early_frames > 0)
		weir_put64(WEIR_FIELD(more, ack_cc, bitmap), read_bitmap(target, base_seq));
	write_cc_state(target, more, answer, now_ps);
	target->pdc.traffic->answers.ack_tx_frames++;
	if (likely(!target->owes_response))
		return WEIR_PDS_ACK_CC_BYTES;
	target->owes_response = false;
	WEIR_PUT(response, ses_response, return_code, WEIR_SES_SUCCESS);
	WEIR_PUT(response, ses_response, message_id, target->messages);
	WEIR_PUT(response, ses_response, job_id, WEIR_UET_JOB_ID);
	WEIR_PUT(response, ses_response, modified_length, target->last_message_bytes);
	return WEIR_PDS_ACK_CC_BYTES + WEIR_SES_RESPONSE_BYTES;
}

static uint32_t write_nack(struct weir_target *target, struct rte_mbuf *frame,
			   const struct weir_answer *answer)
{
	uint8_t *pds = weir_pdc_begin(
		&target->pdc, frame, answer->entropy,
		weir_pds_prologue(WEIR_PDS_NACK, WEIR_PDS_NEXT_NONE, answer->flags), answer->psn);

	WEIR_PUT(pds, pds, nack_code, answer->kind);
	if (answer->kind == WEIR_NACK_OUT_OF_ORDER)
		WEIR_PUT(pds, pds, payload, (uint32_t)target->expected_seq);
	target->pdc.traffic->counters.nak_tx_frames++;
	return WEIR_PDS_LONG_BYTES;
}

/* Credits take one path after another, so that a dead one does not stop them all. */
static uint32_t write_credit(struct weir_target *target, struct rte_mbuf *frame)
{
	uint8_t *pds =
		weir_pdc_begin(&target->pdc, frame, WEIR_FIRST_ENTROPY | target->credit_entropy++,
			       weir_pds_prologue(WEIR_PDS_CONTROL, WEIR_PDS_CREDIT, 0), 0);

	WEIR_PUT(pds, pds, payload, (uint32_t)(target->granted << 8));
	target->owes_credit = false;
	return WEIR_PDS_LONG_BYTES;
}

uint64_t weir_target_send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_target *target = WEIR_CONTAINER(sender, struct weir_target, sender);
	uint32_t bytes;

	*frame = weir_pool_get(target->pdc.end.host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	if (target->answer_count > 0) {
		const struct weir_answer *answer = answer_at(target, 0);

		bytes = answer->kind >= WEIR_ANSWER_ACK ? write_ack(target, *frame, answer, now_ps)
							: write_nack(target, *frame, answer);
		target->first_answer++;
		target->answer_count--;
	} else {
		WEIR_DEBUG_ASSERT(target->owes_credit);
		bytes = write_credit(target, *frame);
	}
	weir_pdc_finish(&target->pdc, *frame, bytes);
	weir_pdc_seal(&target->pdc, *frame, bytes);
	return target->answer_count > 0 || target->owes_credit ? now_ps : WEIR_NEVER;
}
