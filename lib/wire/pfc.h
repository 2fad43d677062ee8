/* SPDX-License-Identifier: BSD-3-Clause */
/* Priority flow control (802.1Qbb) and link pause (802.3 annex 31B) frames. */
#pragma once

#include "base/time.h"
#include "wire/ether.h"

#define WEIR_MAC_CONTROL_MAC UINT64_C(0x0180c2000001)
#define WEIR_PFC_FRAME_BYTES WEIR_MIN_FRAME_BYTES
#define WEIR_PFC_MAX_QUANTA 0xffff
#define WEIR_PFC_QUANTUM_BYTES 64 /* 512 bit times */

enum weir_pause_kind {
	WEIR_PAUSE_INVALID, /* another MAC control opcode, another destination, or too short */
	WEIR_PAUSE_LINK, /* 802.3x: `enabled` is zero, and the time is in quanta[0] */
	WEIR_PAUSE_PFC,
};

struct weir_pfc {
	uint8_t enabled; /* the class-enable vector: quanta[p] is valid if bit p is set */
	uint16_t quanta[WEIR_PRIORITIES];
};

static inline uint64_t weir_pfc_quanta_to_ps(uint32_t quanta, uint64_t rate_bps)
{
	return weir_bytes_to_ps((uint64_t)quanta * WEIR_PFC_QUANTUM_BYTES, rate_bps);
}

/* Reads an untagged frame whose EtherType is WEIR_ETHER_MAC_CONTROL. */
enum weir_pause_kind weir_pfc_read(const uint8_t *frame, uint32_t bytes, struct weir_pfc *pfc);

/* Turn a PFC frame into an 802.3x frame, or into one that enables no priority. */
void weir_pfc_make_link_pause(uint8_t *frame, uint16_t quanta);
void weir_pfc_clear_vector(uint8_t *frame);

/* Writes a whole frame of WEIR_PFC_FRAME_BYTES. */
void weir_pfc_write(uint8_t *frame, uint64_t src_mac, const struct weir_pfc *pfc);
