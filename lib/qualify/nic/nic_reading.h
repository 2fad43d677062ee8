/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a trial's records show. Each NIC is read at its own port, so no time includes weir's
 * forwarding. PSNs are relative to the target's, times are in seconds, and what was not seen is
 * NAN.
 */
#pragma once

#include "qualify/nic/nic_injector.h"

#define WEIR_NIC_TIMEOUTS 3

/* A sender that went back without a NAK. The wire does not show just when its timer started. */
struct weir_nic_timeout {
	double length_s; /* since it asked for the ACK that never came, or had an earlier one */
	double least_s; /* since the last frame either way */
	double most_s; /* since it last went back; NAN the first time */
};

struct weir_sender_reading {
	unsigned int rewinds; /* how often it went back to an earlier PSN, after the fault */
	int32_t resumed_psn; /* the PSN that it first went back to */
	double resend_delay_s; /* from a NAK, if that is why it first went back */
	unsigned int timeout_count;
	struct weir_nic_timeout timeouts[WEIR_NIC_TIMEOUTS];
	uint32_t resent_frames;
	bool resent_target;
	bool changed_target; /* it resent the target with another opcode or length */
	bool went_back_n; /* it resent every frame that had followed the target */
	double recovery_s; /* from the target until all that was outstanding is acknowledged */
};

struct weir_receiver_reading {
	unsigned int naks; /* sequence error NAKs, sent before it got the target */
	int32_t nak_psn; /* of the first */
	double nak_delay_s; /* from the first frame beyond the gap */
	bool not_ready;
	uint8_t fatal_syndrome; /* or 0 */
	bool acked_missing; /* it acknowledged a frame that it had not been sent intact */
	bool acks_went_back;
};

struct weir_cnp_reading {
	uint32_t marked_frames;
	double marked_s; /* from the first mark to the last */
	uint32_t cnps;
	double delay_s; /* from the first mark to the first CNP */
	/* Medians: between the CNPs of one QP, and between any two if several QPs had some. */
	double interval_s;
	double shared_interval_s;
	double mark_gap_s; /* the median of each CNP interval's longest gap between marks */
};

struct weir_sender_reading weir_read_sender(const struct weir_nic_view *view,
					    struct weir_nic_plan plan);
struct weir_receiver_reading weir_read_receiver(const struct weir_nic_view *view,
						struct weir_nic_plan plan);
/* Takes the receiver's records. */
struct weir_cnp_reading weir_read_cnps(const struct weir_nic_view *view);
