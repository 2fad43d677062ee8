/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/pfc.h"

#define OPCODE_LINK 0x0001
#define OPCODE_PFC 0x0101

/* A whole MAC control frame, up to its padding. */
struct weir_pause_header {
	struct weir_ether_header ether;
	uint16_t opcode;
	union {
		uint16_t link_quanta; /* 802.3x */
		uint16_t enabled; /* PFC: a bit for each priority */
	};
	uint16_t quanta[WEIR_PRIORITIES];
};

enum weir_pause_kind weir_pfc_read(const uint8_t *frame, uint32_t bytes, struct weir_pfc *pfc)
{
	*pfc = (struct weir_pfc){0};
	if (bytes < WEIR_OFFSET(pause, quanta) || weir_ether_dst(frame) != WEIR_MAC_CONTROL_MAC)
		return WEIR_PAUSE_INVALID;
	if (WEIR_GET(frame, pause, opcode) == OPCODE_LINK) {
		pfc->quanta[0] = WEIR_GET(frame, pause, link_quanta);
		return WEIR_PAUSE_LINK;
	}
	if (WEIR_GET(frame, pause, opcode) != OPCODE_PFC ||
	    bytes < sizeof(struct weir_pause_header))
		return WEIR_PAUSE_INVALID;
	pfc->enabled = (uint8_t)WEIR_GET(frame, pause, enabled);
	for (size_t p = 0; p < WEIR_PRIORITIES; p++)
		pfc->quanta[p] = WEIR_GET(frame, pause, quanta[p]);
	return WEIR_PAUSE_PFC;
}

void weir_pfc_write(uint8_t *frame, uint64_t src_mac, const struct weir_pfc *pfc)
{
	memset(frame, 0, WEIR_PFC_FRAME_BYTES);
	weir_ether_write(frame, WEIR_MAC_CONTROL_MAC, src_mac, -1, WEIR_ETHER_MAC_CONTROL);
	WEIR_PUT(frame, pause, opcode, OPCODE_PFC);
	WEIR_PUT(frame, pause, enabled, pfc->enabled);
	for (size_t p = 0; p < WEIR_PRIORITIES; p++)
		WEIR_PUT(frame, pause, quanta[p], pfc->quanta[p]);
}

void weir_pfc_make_link_pause(uint8_t *frame, uint16_t quanta)
{
	memset(frame + WEIR_ETHER_BYTES, 0, WEIR_PFC_FRAME_BYTES - WEIR_ETHER_BYTES);
	WEIR_PUT(frame, pause, opcode, OPCODE_LINK);
	WEIR_PUT(frame, pause, link_quanta, quanta);
}

void weir_pfc_clear_vector(uint8_t *frame)
{
	WEIR_PUT(frame, pause, enabled, 0);
}
