/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The credit frame, whose format is weir's own. InfiniBand and Ultra Ethernet carry credits below
 * the MAC, where no DPDK port can send or see them. This is a MAC control frame with the opcode
 * that 802.3 leaves to organizations, and a locally administered identifier.
 */
#pragma once

#include "wire/ether.h"

/* The counters of one class, in cells. `consumed` and `freed` are totals, and wrap. */
struct weir_credit_counts {
	uint32_t consumed; /* by all that the frame's sender has sent, in its neighbour's cells */
	uint32_t freed; /* of all that its neighbour has consumed */
	uint32_t limit; /* the buffer that it offers */
};

struct weir_credit_frame {
	bool asks; /* for a frame in return */
	bool is_drained; /* no buffer of its sender's holds more than one frame */
	uint8_t classes; /* the mask of the priorities that have `counts` */
	uint16_t session; /* never 0. A port that restarts has another */
	uint16_t peer_session; /* that `freed` refers to; 0 until the neighbour is heard */
	uint16_t sequence;
	uint16_t cell_bytes; /* of `freed` and `limit` */
	uint64_t late_ps; /* how late weir was with the data since the last frame; at most 16 ms */
	struct weir_credit_counts counts[WEIR_PRIORITIES];
};

/* Whether the frame begins as a credit frame does. */
bool weir_is_credit_frame(const uint8_t *frame, uint32_t bytes);
/* Reads such a frame. Returns false if it is too short, or of another version. */
bool weir_credit_frame_read(const uint8_t *frame, uint32_t bytes, struct weir_credit_frame *credit);

/* The length of a frame for that mask of priorities: from 60 to 128 bytes. */
uint32_t weir_credit_frame_bytes(unsigned int classes);
/* Writes a whole frame, and returns its length. */
uint32_t weir_credit_frame_write(uint8_t *frame, uint64_t src_mac,
				 const struct weir_credit_frame *credit);
