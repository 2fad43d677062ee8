/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/pdc.h"

#include <stdlib.h>
#include <sys/param.h>

#include "flow/flow.h"
#include "wire/uet.h"

/* Without UDP, four bytes stand in its place: the entropy value, and zeros. */
#define IP_PROTOCOL_UET 253
#define ENTROPY_HEADER_BYTES 4
/* Control packets that a target sends, beside credits. */
#define CONTROL_CLEAR_REQUEST 3
#define CONTROL_CLOSE_REQUEST 5
/* A PSN that is further from the highest than any window reaches belongs to a new PDC. */
#define UNRELATED_PSNS (1 << 16)

WEIR_COUNTER_LIST(weir_pdc_counter_list, WEIR_PDC_COUNTERS);

/* Where the PDS header would be, or 0. */
static uint32_t find_pds(const struct weir_observed_frame *observed, enum weir_frame_kind kind)
{
	const struct weir_headers *h = observed->headers;
	const uint8_t *l4 = observed->frame + h->l4_at;

	if (kind == WEIR_FRAME_UDP || kind == WEIR_FRAME_TRIMMED)
		return WEIR_GET(l4, udp, dst_port) == WEIR_UET_UDP_PORT ? h->payload_at : 0;
	if (kind != WEIR_FRAME_IP || h->protocol != IP_PROTOCOL_UET ||
	    h->l4_at + (uint32_t)ENTROPY_HEADER_BYTES > observed->held_bytes ||
	    (h->ether_type == WEIR_ETHER_IPV4 && weir_ipv4_is_fragment(observed->frame + h->l3_at)))
		return 0;
	return weir_get16(l4 + sizeof(uint16_t)) == 0 ? h->l4_at + ENTROPY_HEADER_BYTES : 0;
}

static bool is_trimmed(const struct weir_observed_frame *observed)
{
	const struct weir_headers *h = observed->headers;

	return h->protocol == WEIR_IP_UDP &&
	       WEIR_GET(observed->frame + h->l4_at, udp, length) > h->end_at - h->l4_at;
}

bool weir_observed_holds_uet_crc(const struct weir_observed_frame *observed)
{
	return !is_trimmed(observed) && observed->headers->end_at <= observed->held_bytes;
}

bool weir_observed_validate_uet(struct weir_observed_frame *observed, enum weir_frame_kind kind,
				bool verify_crc)
{
	const struct weir_headers *h = observed->headers;
	const uint32_t pds_at = find_pds(observed, kind);
	const uint32_t held_bytes = MIN(observed->held_bytes, (uint32_t)h->end_at);

	if (pds_at == 0 || pds_at + WEIR_PDS_BYTES > held_bytes)
		return false;

	const uint32_t pds_bytes = weir_pds_bytes(weir_pds_type(observed->frame + pds_at));

	if (pds_bytes == 0 ||
	    (!is_trimmed(observed) && pds_at + pds_bytes + WEIR_UET_CRC_BYTES > h->end_at))
		return false;
	observed->pds_at = (uint16_t)pds_at;
	observed->held_bytes = held_bytes;
	if (verify_crc && weir_observed_holds_uet_crc(observed)) {
		const uint32_t from = h->l3_at + weir_uet_crc_from(observed->frame + h->l3_at);
		const uint32_t crc_at = h->end_at - WEIR_UET_CRC_BYTES;

		observed->damaged = weir_uet_crc(observed->frame + from, crc_at - from) !=
				    weir_get32(observed->frame + crc_at);
	}
	return true;
}

bool weir_observed_is_from_target(const struct weir_observed_frame *observed)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	const unsigned int control = weir_pds_next_header(pds);

	if (weir_pds_type(pds) != WEIR_PDS_CONTROL)
		return !weir_pds_is_request(weir_pds_type(pds));
	return control == WEIR_PDS_CREDIT || control == CONTROL_CLEAR_REQUEST ||
	       control == CONTROL_CLOSE_REQUEST;
}

/* What a whole request carries behind its PDS and SES headers. */
static uint32_t payload_bytes_of(const struct weir_observed_frame *observed)
{
	/* By next header: none, the three sizes of request, and the three of response. */
	static const uint8_t ses_bytes[16] = {0, 20, 32, WEIR_SES_BYTES, 12, 20, 12};
	const uint8_t *pds = observed->frame + observed->pds_at;
	const uint32_t other_bytes = observed->pds_at + weir_pds_bytes(weir_pds_type(pds)) +
				     ses_bytes[weir_pds_next_header(pds)] + WEIR_UET_CRC_BYTES;

	if (!weir_pds_is_request(weir_pds_type(pds)) || is_trimmed(observed))
		return 0;
	return MAX(other_bytes, (uint32_t)observed->headers->end_at) - other_bytes;
}

static bool ends_message(const struct weir_observed_frame *observed)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	const uint32_t ses_at = observed->pds_at + weir_pds_bytes(weir_pds_type(pds));

	return weir_pds_next_header(pds) == WEIR_PDS_NEXT_REQUEST &&
	       ses_at + WEIR_OFFSET(ses, flags) < observed->held_bytes &&
	       (WEIR_GET(observed->frame + ses_at, ses, flags) & WEIR_SES_LAST) != 0;
}

static void note_entropy(struct weir_flow *flow, uint16_t value)
{
	const unsigned int count = flow->pdc.entropy_count;
	unsigned int lower = 0;

	if (count == WEIR_PDC_ENTROPIES)
		return;
	for (unsigned int step = WEIR_PDC_ENTROPIES / 2; step > 0; step /= 2) {
		if (lower + step <= count && flow->entropies[lower + step - 1] < value)
			lower += step;
	}
	if (lower < count && flow->entropies[lower] == value)
		return;
	memmove(&flow->entropies[lower + 1], &flow->entropies[lower],
		(count - lower) * sizeof(value));
	flow->entropies[lower] = value;
	flow->pdc.entropy_count++;
}

/* Starts the sequence, or starts it again if the PDC's ID now belongs to another PDC. */
static void follow_opening(struct weir_flow *flow, const uint8_t *pds)
{
	struct weir_seen_pdc *pdc = &flow->pdc;
	const bool has_syn = (weir_pds_flags(pds) & WEIR_PDS_SYN) != 0;
	const uint32_t offset = WEIR_GET(pds, pds, destination_pdc) & WEIR_UET_SYN_OFFSET_MASK;
	const uint32_t first_psn = WEIR_GET(pds, pds, psn) - (has_syn ? offset : 0);
	const bool is_another =
		has_syn && pdc->has_first_psn
			? first_psn != pdc->first_psn
			: abs(weir_psn_diff(first_psn, flow->requests.next_psn)) > UNRELATED_PSNS;

	if (!flow->requests.started || is_another) {
		flow->counters.psn_restarts += flow->requests.started;
		weir_sequence_start(&flow->requests, first_psn & WEIR_PSN_MASK);
		pdc->has_first_psn = false;
	}
	if (has_syn) {
		pdc->has_first_psn = true;
		pdc->first_psn = first_psn;
	}
}

/* Records a whole request, and returns whether it is new. Only its PSN's low 24 bits are kept. */
static bool follow_psn(struct weir_flow *flow, uint32_t psn, bool is_retransmission)
{
	struct weir_sequence *requests = &flow->requests;
	const int32_t ahead = weir_psn_diff(psn, requests->next_psn);

	if (ahead >= 0) {
		if (ahead > 0)
			weir_sequence_advance(requests, (uint32_t)ahead, false);
		weir_sequence_advance(requests, 1, true);
		requests->last_psn = psn;
		flow->pdc.counters.unseen_requests += (uint32_t)ahead;
		return true;
	}
	/* One from before the first that was seen has left no gap, and is taken to be new. */
	if ((uint32_t)-ahead <= requests->length_psns) {
		const enum weir_filling filling = weir_sequence_fill(requests, psn);

		flow->untracked_frames += filling == WEIR_MAY_FILL_GAP;
		flow->pdc.counters.duplicate_requests += filling == WEIR_SEEN_BEFORE;
		if (filling != WEIR_FILLS_GAP)
			return false;
		flow->pdc.counters.unseen_requests--;
	}
	flow->counters.reordered_frames += !is_retransmission;
	return true;
}

static void count_request(struct weir_flow *flow, const struct weir_observed_frame *observed)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	const bool is_retransmission = (weir_pds_flags(pds) & WEIR_PDS_RETRANSMITTED) != 0;

	flow->pdc.request_type = (uint8_t)weir_pds_type(pds);
	flow->pdc.counters.requests++;
	flow->counters.retransmitted_frames += is_retransmission;
	note_entropy(flow, weir_get16(observed->frame + observed->headers->l4_at));
	follow_opening(flow, pds);
	if (is_trimmed(observed)) {
		flow->pdc.counters.trimmed_requests++;
	} else if (follow_psn(flow, WEIR_GET(pds, pds, psn) & WEIR_PSN_MASK, is_retransmission)) {
		flow->counters.unique_payload_bytes += payload_bytes_of(observed);
		flow->counters.messages += ends_message(observed);
	}
}

static void count_answer(struct weir_flow *flow, const uint8_t *pds)
{
	struct weir_pdc_counters *counters = &flow->pdc.counters;
	const unsigned int code = WEIR_GET(pds, pds, nack_code);

	counters->marked_answers += (weir_pds_flags(pds) & WEIR_PDS_MARKED) != 0;
	if (weir_pds_type(pds) != WEIR_PDS_NACK) {
		flow->feedback.acks++;
		return;
	}
	flow->feedback.naks++;
	if (code == WEIR_NACK_TRIMMED || code == WEIR_NACK_TRIMMED_AT_LAST_HOP)
		counters->trim_nacks++;
	else if (code == WEIR_NACK_OUT_OF_ORDER)
		flow->feedback.sequence_naks++;
	else
		flow->feedback.other_naks++;
	counters->last_hop_nacks += code == WEIR_NACK_TRIMMED_AT_LAST_HOP;
}

void weir_pdc_count(struct weir_flow *flow, const struct weir_observed_frame *observed)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	const bool is_from_target = weir_observed_is_from_target(observed);

	weir_flow_count_arrival(flow, observed, payload_bytes_of(observed));
	flow->pdc.counters.crc_errors += observed->damaged || observed->excused;
	if (observed->damaged)
		return;
	if (is_from_target || (weir_pds_flags(pds) & WEIR_PDS_SYN) == 0) {
		flow->pdc.has_target_id = true;
		flow->pdc.target_id = is_from_target ? WEIR_GET(pds, pds, source_pdc)
						     : WEIR_GET(pds, pds, destination_pdc);
	}
	if (weir_pds_type(pds) == WEIR_PDS_CONTROL)
		flow->pdc.counters.control_frames++;
	else if (is_from_target)
		count_answer(flow, pds);
	else
		count_request(flow, observed);
}
