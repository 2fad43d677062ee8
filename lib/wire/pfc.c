/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/pfc.h"

#define DESTINATION UINT64_C(0x0180c2000001)
#define OPCODE_LINK 0x0001
#define OPCODE_PFC 0x0101
#define OPCODE_AT 14
#define VECTOR_AT 16
#define QUANTA_AT 18

enum weir_pause_kind weir_pfc_read(const uint8_t *frame, uint32_t bytes, struct weir_pfc *pfc)
{
	*pfc = (struct weir_pfc){0};
	if (bytes < QUANTA_AT || weir_ether_dst(frame) != DESTINATION)
		return WEIR_PAUSE_INVALID;
	if (weir_get16(frame + OPCODE_AT) == OPCODE_LINK) {
		pfc->quanta[0] = weir_get16(frame + VECTOR_AT);
		return WEIR_PAUSE_LINK;
	}
	if (weir_get16(frame + OPCODE_AT) != OPCODE_PFC || bytes < QUANTA_AT + 2 * WEIR_PRIORITIES)
		return WEIR_PAUSE_INVALID;
	pfc->enabled = frame[VECTOR_AT + 1];
	for (size_t p = 0; p < WEIR_PRIORITIES; p++)
		pfc->quanta[p] = weir_get16(frame + QUANTA_AT + 2 * p);
	return WEIR_PAUSE_PFC;
}

void weir_pfc_write(uint8_t *frame, uint64_t src_mac, const struct weir_pfc *pfc)
{
	memset(frame, 0, WEIR_PFC_FRAME_BYTES);
	weir_ether_write(frame, DESTINATION, src_mac, -1, WEIR_ETHER_MAC_CONTROL);
	weir_put16(frame + OPCODE_AT, OPCODE_PFC);
	weir_put16(frame + VECTOR_AT, pfc->enabled);
	for (size_t p = 0; p < WEIR_PRIORITIES; p++)
		weir_put16(frame + QUANTA_AT + 2 * p, pfc->quanta[p]);
}

void weir_pfc_make_link_pause(uint8_t *frame, uint16_t quanta)
{
	memset(frame + OPCODE_AT, 0, WEIR_PFC_FRAME_BYTES - OPCODE_AT);
	weir_put16(frame + OPCODE_AT, OPCODE_LINK);
	weir_put16(frame + VECTOR_AT, quanta);
}

void weir_pfc_clear_vector(uint8_t *frame)
{
	weir_put16(frame + VECTOR_AT, 0);
}
