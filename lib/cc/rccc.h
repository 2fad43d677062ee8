/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ultra Ethernet's receiver-credit congestion control. Its sender has no rate or window: it spends
 * the credits that transport/uet/credits.c grants. Here is what tells a receiver to grant less than
 * its own link could take, because the fabric before it is oversubscribed.
 */
#pragma once

#include <stdint.h>

struct weir_rccc_share {
	double oversubscription;
	double share; /* of line rate, at which the receiver grants */
	double marked_fraction; /* averaged over the rounds */
	double gain; /* of the next round without congestion */
	/* Frames that have arrived in this round. Trimmed ones count if it was not at the last hop.
	 */
	uint32_t frames, marked_frames, trimmed_frames;
};

void weir_rccc_share_init(struct weir_rccc_share *state);
/* Call about every one and a half round trips. */
void weir_rccc_end_round(struct weir_rccc_share *state);
