/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An Ultra Ethernet packet delivery context (PDC), as an observer sees it. Each frame names both
 * its ends, so one flow holds the initiator's requests and the target's answers.
 */
#pragma once

#include "base/counters.h"
#include "wire/parse.h"

/* A PDC's entropy values are counted up to this many. */
#define WEIR_PDC_ENTROPIES 256

/* What a PDC counts, beside those of a flow's counters that apply to it. */
#define WEIR_PDC_COUNTERS(X) \
	X(requests, "UET requests, whole or trimmed") \
	X(trimmed_requests, "those of them that a switch had trimmed") \
	X(duplicate_requests, "whole requests whose PSN had been seen whole before") \
	X(unseen_requests, "PSNs behind the highest that have not been seen whole") \
	X(trim_nacks, "NACKs for a trimmed request") \
	X(last_hop_nacks, "those of them that say it was trimmed at the last hop") \
	X(marked_answers, "ACKs and NACKs that say their request was marked CE") \
	X(control_frames, "UET control packets, such as probes and credits") \
	X(crc_errors, "UET frames with a wrong CRC")

struct weir_pdc_counters {
	WEIR_PDC_COUNTERS(WEIR_COUNTER_FIELD)
};

extern const struct weir_counter_list weir_pdc_counter_list;

struct weir_seen_pdc {
	struct weir_pdc_counters counters;
	uint32_t first_psn; /* if `has_first_psn`: a request with SYN tells it */
	uint16_t target_id; /* if `has_target_id` */
	uint16_t entropy_count;
	uint8_t request_type; /* an enum weir_pds_type; 0 until a good request shows it */
	bool has_first_psn;
	bool has_target_id;
};

struct weir_flow;
struct weir_observed_frame;

/*
 * Call after weir_parse_observed(), with its result. If the frame is UET of a type that has a PDC,
 * and its PDS header is held, this sets `pds_at` and `damaged` and returns true.
 */
bool weir_observed_validate_uet(struct weir_observed_frame *observed, enum weir_frame_kind kind,
				bool verify_crc);
/* Whether it has a CRC, and all that the CRC covers is held. */
bool weir_observed_holds_uet_crc(const struct weir_observed_frame *observed);
/* Whether the PDC's target sent it. */
bool weir_observed_is_from_target(const struct weir_observed_frame *observed);

void weir_pdc_count(struct weir_flow *flow, const struct weir_observed_frame *observed);
