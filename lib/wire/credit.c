/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/credit.h"

#include <sys/param.h>

#include "base/macros.h"
#include "wire/pfc.h"

#define OPCODE_ORGANIZATION 0xfffe
/* The identifier 02-77-72, and then the format's version. */
#define IDENTIFIER 0x02777200
#define VERSION_MASK 0xff
#define VERSION 1
#define FLAG_ASKS 0x01
#define FLAG_DRAINED 0x02
#define LATE_UNIT_PS (250 * WEIR_NS)

struct weir_credit_header {
	struct weir_ether_header ether;
	uint16_t opcode;
	uint32_t identifier;
	uint16_t session;
	uint16_t peer_session;
	uint16_t sequence;
	uint16_t cell_bytes;
	uint8_t flags;
	uint8_t classes;
	uint16_t late;
};

/* One follows the header for each class, in rising order of priority. */
struct weir_credit_class_header {
	uint32_t consumed;
	uint32_t freed;
	uint32_t limit;
};

bool weir_is_credit_frame(const uint8_t *frame, uint32_t bytes)
{
	return bytes >= WEIR_OFFSET(credit, session) &&
	       weir_ether_type(frame) == WEIR_ETHER_MAC_CONTROL &&
	       WEIR_GET(frame, credit, opcode) == OPCODE_ORGANIZATION &&
	       (WEIR_GET(frame, credit, identifier) & ~VERSION_MASK) == IDENTIFIER;
}

uint32_t weir_credit_frame_bytes(unsigned int classes)
{
	const uint32_t bytes =
		sizeof(struct weir_credit_header) +
		__builtin_popcount(classes) * sizeof(struct weir_credit_class_header);

	return bytes < WEIR_MIN_FRAME_BYTES ? WEIR_MIN_FRAME_BYTES : bytes;
}

bool weir_credit_frame_read(const uint8_t *frame, uint32_t bytes, struct weir_credit_frame *credit)
{
	if (bytes < WEIR_MIN_FRAME_BYTES || weir_ether_dst(frame) != WEIR_MAC_CONTROL_MAC ||
	    WEIR_GET(frame, credit, identifier) != (IDENTIFIER | VERSION) ||
	    bytes < weir_credit_frame_bytes(WEIR_GET(frame, credit, classes)))
		return false;
	*credit = (struct weir_credit_frame){
		.asks = (WEIR_GET(frame, credit, flags) & FLAG_ASKS) != 0,
		.is_drained = (WEIR_GET(frame, credit, flags) & FLAG_DRAINED) != 0,
		.late_ps = WEIR_GET(frame, credit, late) * LATE_UNIT_PS,
		.classes = WEIR_GET(frame, credit, classes),
		.session = WEIR_GET(frame, credit, session),
		.peer_session = WEIR_GET(frame, credit, peer_session),
		.sequence = WEIR_GET(frame, credit, sequence),
		.cell_bytes = WEIR_GET(frame, credit, cell_bytes),
	};

	const uint8_t *at = frame + sizeof(struct weir_credit_header);

	WEIR_FOR_EACH_BIT(p, credit->classes) {
		credit->counts[p] = (struct weir_credit_counts){
			.consumed = WEIR_GET(at, credit_class, consumed),
			.freed = WEIR_GET(at, credit_class, freed),
			.limit = WEIR_GET(at, credit_class, limit),
		};
		at += sizeof(struct weir_credit_class_header);
	}
	return true;
}

uint32_t weir_credit_frame_write(uint8_t *frame, uint64_t src_mac,
				 const struct weir_credit_frame *credit)
{
	uint8_t *at = frame + sizeof(struct weir_credit_header);

	memset(frame, 0, WEIR_MIN_FRAME_BYTES);
	weir_ether_write(frame, WEIR_MAC_CONTROL_MAC, src_mac, -1, WEIR_ETHER_MAC_CONTROL);
	WEIR_PUT(frame, credit, opcode, OPCODE_ORGANIZATION);
	WEIR_PUT(frame, credit, identifier, IDENTIFIER | VERSION);
	WEIR_PUT(frame, credit, session, credit->session);
	WEIR_PUT(frame, credit, peer_session, credit->peer_session);
	WEIR_PUT(frame, credit, sequence, credit->sequence);
	WEIR_PUT(frame, credit, cell_bytes, credit->cell_bytes);
	WEIR_PUT(frame, credit, flags,
		 (credit->asks ? FLAG_ASKS : 0) | (credit->is_drained ? FLAG_DRAINED : 0));
	WEIR_PUT(frame, credit, late, MIN(credit->late_ps / LATE_UNIT_PS, UINT16_MAX));
	WEIR_PUT(frame, credit, classes, credit->classes);
	WEIR_FOR_EACH_BIT(p, credit->classes) {
		WEIR_PUT(at, credit_class, consumed, credit->counts[p].consumed);
		WEIR_PUT(at, credit_class, freed, credit->counts[p].freed);
		WEIR_PUT(at, credit_class, limit, credit->counts[p].limit);
		at += sizeof(struct weir_credit_class_header);
	}
	return weir_credit_frame_bytes(credit->classes);
}
