/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/reduction.h"

#define PORT_BITS 12

_Static_assert(sizeof(struct weir_reduction_header) == WEIR_REDUCTION_HEADER_BYTES, "no padding");
_Static_assert(WEIR_REDUCTION_HEADER_BYTES <= WEIR_RETH_BYTES + WEIR_IMMEDIATE_BYTES,
	       "a chunk fits wherever a WRITE's frame does");

struct weir_ip weir_reduction_group(unsigned int ip_version)
{
	if (ip_version == 4)
		return (struct weir_ip){4, {224, 0, 0, 254}};
	return (struct weir_ip){6, {0xff, 0x02, [14] = 0x01, 0x14}};
}

uint32_t weir_reduction_write(uint8_t *bth, const struct weir_reduction_message *message)
{
	uint8_t *header = bth + WEIR_BTH_BYTES, *payload = header + WEIR_REDUCTION_HEADER_BYTES;
	uint8_t *route = WEIR_FIELD(header, reduction, route);

	weir_bth_write(bth, message->opcode, -message->payload_bytes & 3, message->qpn, false,
		       message->psn);
	WEIR_PUT(header, reduction, tree, message->tree);
	WEIR_PUT(header, reduction, flags, message->flags);
	WEIR_PUT(header, reduction, lifetime, message->lifetime);
	WEIR_PUT(header, reduction, window, message->window);
	WEIR_PUT(header, reduction, distance, message->distance);
	for (unsigned int i = 0; i < WEIR_REDUCTION_LEVELS; i++, route += 3) {
		const uint32_t hop =
			message->route[i].children << PORT_BITS | message->route[i].port;

		weir_put8(route, (uint8_t)(hop >> 16));
		weir_put16(route + 1, (uint16_t)hop);
	}
	if (message->payload_bytes == 0)
		return (uint32_t)(payload - bth);
	WEIR_PUT(payload, reduction_payload, stamp_ps, message->stamp_ps);
	WEIR_PUT(payload, reduction_payload, sum, message->sum);
	return (uint32_t)(payload - bth) + WEIR_REDUCTION_LEAST_BYTES;
}

static bool suits_opcode(unsigned int opcode, uint32_t payload_bytes)
{
	if (opcode == WEIR_REDUCTION_CONTRIBUTION || opcode == WEIR_REDUCTION_RESULT)
		return payload_bytes >= WEIR_REDUCTION_LEAST_BYTES &&
		       payload_bytes <= WEIR_MAX_PMTU_BYTES;
	return payload_bytes == 0 &&
	       (opcode == WEIR_REDUCTION_PROBE || opcode == WEIR_REDUCTION_LEAVE ||
		(opcode >= WEIR_REDUCTION_MISSING && opcode <= WEIR_REDUCTION_CONFLICT));
}

bool weir_reduction_read(const uint8_t *frame, uint32_t held_bytes,
			 const struct weir_headers *headers, struct weir_reduction_message *message)
{
	const uint32_t payload_at = headers->payload_at + WEIR_REDUCTION_HEADER_BYTES;
	const uint32_t payload_bytes = headers->payload_bytes - WEIR_REDUCTION_HEADER_BYTES;
	const uint8_t *bth = frame + headers->bth_at;

	if (headers->bth_at == 0 || headers->payload_bytes < WEIR_REDUCTION_HEADER_BYTES ||
	    !suits_opcode(weir_bth_opcode(bth), payload_bytes) ||
	    payload_at + (payload_bytes > 0 ? WEIR_REDUCTION_LEAST_BYTES : 0) > held_bytes)
		return false;

	const uint8_t *header = bth + WEIR_BTH_BYTES, *payload = frame + payload_at;
	const uint8_t *route = WEIR_FIELD(header, reduction, route);

	*message = (struct weir_reduction_message){
		.opcode = weir_bth_opcode(bth),
		.flags = WEIR_GET(header, reduction, flags),
		.lifetime = WEIR_GET(header, reduction, lifetime),
		.ip_version = (uint8_t)weir_ip_version(frame + headers->l3_at),
		.dscp = headers->traffic_class >> 2,
		.payload_bytes = (uint16_t)payload_bytes,
		.tree = WEIR_GET(header, reduction, tree),
		.qpn = weir_bth_qpn(bth),
		.psn = weir_bth_psn(bth),
		.window = WEIR_GET(header, reduction, window),
		.distance = WEIR_GET(header, reduction, distance),
	};
	for (unsigned int i = 0; i < WEIR_REDUCTION_LEVELS; i++, route += 3) {
		const uint32_t hop = (uint32_t)weir_get8(route) << 16 | weir_get16(route + 1);

		message->route[i] = (struct weir_reduction_hop){(uint16_t)(hop >> PORT_BITS),
								hop & ((1U << PORT_BITS) - 1)};
	}
	if (payload_bytes > 0) {
		message->stamp_ps = WEIR_GET(payload, reduction_payload, stamp_ps);
		message->sum = WEIR_GET(payload, reduction_payload, sum);
	}
	return true;
}
