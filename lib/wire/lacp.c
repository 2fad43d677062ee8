/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/lacp.h"

#define SUBTYPE_LACP 1
#define SUBTYPE_MARKER 2
/* IEEE 802.3, annex 57A: 0 and those above this one are illegal. */
#define LAST_SUBTYPE 10
#define VERSION 1

#define TLV_ACTOR 1
#define TLV_PARTNER 2
#define TLV_COLLECTOR 3
#define TLV_MARKER 1
#define TLV_MARKER_RESPONSE 2

struct weir_lacp_info_header {
	uint8_t type, length;
	uint16_t system_priority;
	struct weir_mac_field system;
	uint16_t key, port_priority, port;
	uint8_t state, reserved[3];
};

struct weir_collector_header {
	uint8_t type, length;
	uint16_t max_delay;
	uint8_t reserved[12];
};

struct weir_marker_header {
	uint8_t type, length;
	uint16_t port;
	struct weir_mac_field system;
	uint32_t transaction;
	uint16_t pad;
} __attribute__((packed));

struct weir_slow_header {
	uint8_t subtype, version;
};

#define TLVS_AT (WEIR_ETHER_BYTES + sizeof(struct weir_slow_header))
#define INFO_BYTES sizeof(struct weir_lacp_info_header)

/* A receiver checks a TLV's length, but neither its type nor the version (802.1AX, 6.4.12). */
static bool read_info(const uint8_t *tlv, struct weir_lacp_info *info)
{
	*info = (struct weir_lacp_info){
		.system = WEIR_GET(tlv, lacp_info, system),
		.system_priority = WEIR_GET(tlv, lacp_info, system_priority),
		.key = WEIR_GET(tlv, lacp_info, key),
		.port_priority = WEIR_GET(tlv, lacp_info, port_priority),
		.port = WEIR_GET(tlv, lacp_info, port),
		.state = WEIR_GET(tlv, lacp_info, state),
	};
	return WEIR_GET(tlv, lacp_info, length) == INFO_BYTES;
}

static enum weir_slow_kind read_marker(const uint8_t *tlv, struct weir_marker *marker)
{
	*marker = (struct weir_marker){
		.system = WEIR_GET(tlv, marker, system),
		.port = WEIR_GET(tlv, marker, port),
		.transaction = WEIR_GET(tlv, marker, transaction),
	};
	if (WEIR_GET(tlv, marker, length) != sizeof(struct weir_marker_header))
		return WEIR_SLOW_INVALID;
	return WEIR_GET(tlv, marker, type) == TLV_MARKER ? WEIR_SLOW_MARKER : WEIR_SLOW_OTHER;
}

enum weir_slow_kind weir_slow_read(const uint8_t *frame, uint32_t bytes, struct weir_lacpdu *pdu,
				   struct weir_marker *marker)
{
	const uint8_t subtype =
		bytes >= TLVS_AT ? WEIR_GET(frame + WEIR_ETHER_BYTES, slow, subtype) : 0;

	if (subtype > SUBTYPE_MARKER && subtype <= LAST_SUBTYPE)
		return WEIR_SLOW_OTHER;
	if (bytes < WEIR_LACP_FRAME_BYTES)
		return WEIR_SLOW_INVALID;
	if (subtype == SUBTYPE_MARKER)
		return read_marker(frame + TLVS_AT, marker);
	return subtype == SUBTYPE_LACP && read_info(frame + TLVS_AT, &pdu->actor) &&
			       read_info(frame + TLVS_AT + INFO_BYTES, &pdu->partner)
		       ? WEIR_SLOW_LACPDU
		       : WEIR_SLOW_INVALID;
}

/* Returns where the first TLV goes. The terminator and the reserved bytes are zeros. */
static uint8_t *begin_frame(uint8_t *frame, uint64_t src_mac, uint8_t subtype)
{
	memset(frame, 0, WEIR_LACP_FRAME_BYTES);
	weir_ether_write(frame, WEIR_SLOW_PROTOCOLS_MAC, src_mac, -1, WEIR_ETHER_SLOW_PROTOCOLS);
	WEIR_PUT(frame + WEIR_ETHER_BYTES, slow, subtype, subtype);
	WEIR_PUT(frame + WEIR_ETHER_BYTES, slow, version, VERSION);
	return frame + TLVS_AT;
}

static uint8_t *write_info(uint8_t *tlv, uint8_t type, const struct weir_lacp_info *info)
{
	WEIR_PUT(tlv, lacp_info, type, type);
	WEIR_PUT(tlv, lacp_info, length, INFO_BYTES);
	WEIR_PUT(tlv, lacp_info, system_priority, info->system_priority);
	WEIR_PUT(tlv, lacp_info, system, info->system);
	WEIR_PUT(tlv, lacp_info, key, info->key);
	WEIR_PUT(tlv, lacp_info, port_priority, info->port_priority);
	WEIR_PUT(tlv, lacp_info, port, info->port);
	WEIR_PUT(tlv, lacp_info, state, info->state);
	return tlv + INFO_BYTES;
}

void weir_lacpdu_write(uint8_t *frame, uint64_t src_mac, const struct weir_lacpdu *pdu)
{
	uint8_t *tlv = begin_frame(frame, src_mac, SUBTYPE_LACP);

	tlv = write_info(tlv, TLV_ACTOR, &pdu->actor);
	tlv = write_info(tlv, TLV_PARTNER, &pdu->partner);
	WEIR_PUT(tlv, collector, type, TLV_COLLECTOR);
	WEIR_PUT(tlv, collector, length, sizeof(struct weir_collector_header));
}

void weir_marker_write_response(uint8_t *frame, uint64_t src_mac, const struct weir_marker *marker)
{
	uint8_t *tlv = begin_frame(frame, src_mac, SUBTYPE_MARKER);

	WEIR_PUT(tlv, marker, type, TLV_MARKER_RESPONSE);
	WEIR_PUT(tlv, marker, length, sizeof(struct weir_marker_header));
	WEIR_PUT(tlv, marker, port, marker->port);
	WEIR_PUT(tlv, marker, system, marker->system);
	WEIR_PUT(tlv, marker, transaction, marker->transaction);
}
