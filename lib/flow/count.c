/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/flow.h"

#define SYNDROME_CODE_MASK 0x1f

WEIR_COUNTER_LIST(weir_flow_counter_list, WEIR_FLOW_COUNTERS);
WEIR_COUNTER_LIST(weir_feedback_counter_list, WEIR_FEEDBACK_COUNTERS);

static uint64_t *nak_counter(struct weir_feedback_counters *feedback, unsigned int code)
{
	switch (code) {
	case 0:
		return &feedback->sequence_naks;
	case 1:
		return &feedback->invalid_request_naks;
	case 2:
		return &feedback->remote_access_naks;
	case 3:
		return &feedback->remote_operation_naks;
	default:
		return &feedback->other_naks;
	}
}

static void count_syndrome(struct weir_feedback_counters *feedback, unsigned int syndrome)
{
	unsigned int kind = syndrome & WEIR_SYNDROME_KIND_MASK;

	if (kind == WEIR_SYNDROME_KIND_ACK) {
		feedback->acks++;
	} else if (kind == WEIR_SYNDROME_KIND_RNR) {
		feedback->rnr_naks++;
	} else if (kind == WEIR_SYNDROME_KIND_NAK) {
		feedback->naks++;
		++*nak_counter(feedback, syndrome & SYNDROME_CODE_MASK);
	}
}

void weir_flow_count(struct weir_flow *flow, const struct weir_observed_frame *observed)
{
	uint8_t opcode = weir_bth_opcode(weir_observed_bth(observed));
	int syndrome = weir_observed_syndrome(observed);

	weir_flow_count_arrival(flow, observed, observed->headers->payload_bytes);
	flow->counters.icrc_errors += observed->excused;
	if (observed->damaged) {
		flow->counters.icrc_errors++;
	} else if (opcode == WEIR_OP_CNP) {
		flow->feedback.cnps++;
	} else if (weir_opcodes[opcode].flags == 0) {
		flow->counters.unknown_opcode_frames++;
	} else {
		flow->transport = (int16_t)(opcode & WEIR_TRANSPORT_MASK);
		if (observed->headers->ether_type != WEIR_ETHER_ROCE_V1)
			flow->source_port =
				WEIR_GET(observed->frame + observed->headers->l4_at, udp, src_port);
		if (syndrome >= 0)
			count_syndrome(&flow->feedback, syndrome);
	}
}
