/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/ioam.h"

#include "wire/ip.h"

#define OPTION_PAD1 0
#define OPTION_PADN 1
#define OPTION_IOAM 0x31 /* skipped by a node that does not know it, and changes on its way */
#define PREALLOCATED_TRACE 0
#define OPTION_START_BYTES 2 /* its type and length, which that length does not count */
#define WORD_BYTES 4

/* The parts of `lengths`. Both lengths count words. */
#define NODE_LENGTH_SHIFT 11
#define OVERFLOW 0x0400
#define REMAINING_MASK 0x007f

struct weir_trace_option_header {
	uint8_t type, length, reserved, kind;
	uint16_t namespace_id, lengths;
	uint32_t fields; /* the trace type, and a reserved byte */
};

#define OPTION_BYTES ((uint32_t)sizeof(struct weir_trace_option_header))

/* The bits of the trace type, from the top. A record has its fields in this order. */
enum field {
	NODE,
	PORTS,
	SECONDS,
	FRACTION,
	TRANSIT_DELAY,
	NAMESPACE_DATA,
	QUEUE_DEPTH,
	CHECKSUM_COMPLEMENT,
	WIDE_NODE,
	WIDE_PORTS,
	WIDE_NAMESPACE_DATA,
	OPAQUE_STATE = 22,
};

#define BIT(field) (UINT32_C(0x80000000) >> (field))
#define FIXED_FIELDS (~(BIT(OPAQUE_STATE) | (BIT(OPAQUE_STATE) - 1)))
#define WIDE_FIELDS (BIT(WIDE_NODE) | BIT(WIDE_PORTS) | BIT(WIDE_NAMESPACE_DATA))
#define OWN_FIELDS \
	(BIT(NODE) | BIT(PORTS) | BIT(SECONDS) | BIT(FRACTION) | BIT(TRANSIT_DELAY) | \
	 BIT(QUEUE_DEPTH) | BIT(WIDE_NAMESPACE_DATA))
/* An opaque state snapshot of no length and no schema. */
#define NO_OPAQUE_STATE 0x00ffffff
#define NODE_MASK 0xffffff

/* A record that has OWN_FIELDS. */
struct weir_own_record_header {
	uint32_t node;
	uint16_t ingress, egress;
	uint32_t seconds, nanoseconds, transit_ns, queue_bytes, speed_kbps, tx_bytes;
};

_Static_assert(sizeof(struct weir_own_record_header) == WEIR_IOAM_RECORD_BYTES, "no padding");

/* Returns where the records go. Two bytes of padding put the option on a word's boundary. */
static uint8_t *write_header(uint8_t *header, uint16_t namespace_id, uint32_t hops, uint16_t flags)
{
	uint8_t *option = header + WEIR_IOAM_HEADER_BYTES - OPTION_BYTES;

	WEIR_PUT(header, extension, next_header, WEIR_IP_UDP);
	WEIR_PUT(header, extension, length, weir_ioam_bytes(hops) / WEIR_EXTENSION_UNIT_BYTES - 1);
	weir_put16(option - OPTION_START_BYTES, OPTION_PADN << 8);
	WEIR_PUT(option, trace_option, type, OPTION_IOAM);
	WEIR_PUT(option, trace_option, length,
		 OPTION_BYTES - OPTION_START_BYTES + hops * WEIR_IOAM_RECORD_BYTES);
	WEIR_PUT(option, trace_option, reserved, 0);
	WEIR_PUT(option, trace_option, kind, PREALLOCATED_TRACE);
	WEIR_PUT(option, trace_option, namespace_id, namespace_id);
	WEIR_PUT(option, trace_option, lengths,
		 WEIR_IOAM_RECORD_BYTES / WORD_BYTES << NODE_LENGTH_SHIFT | flags);
	WEIR_PUT(option, trace_option, fields, OWN_FIELDS);
	return option + OPTION_BYTES;
}

void weir_ioam_write_empty(uint8_t *header, uint16_t namespace_id, uint32_t hops)
{
	const uint32_t bytes = hops * WEIR_IOAM_RECORD_BYTES;

	memset(write_header(header, namespace_id, hops, (uint16_t)(bytes / WORD_BYTES)), 0, bytes);
}

void weir_ioam_write_full(uint8_t *header, uint16_t namespace_id,
			  const struct weir_ioam_trace *trace)
{
	memcpy(write_header(header, namespace_id, trace->count,
			    trace->has_overflowed ? OVERFLOW : 0),
	       trace->records, (size_t)trace->count * WEIR_IOAM_RECORD_BYTES);
}

static uint32_t option_bytes(const uint8_t *option)
{
	return OPTION_START_BYTES + WEIR_GET(option, trace_option, length);
}

static uint32_t room_bytes(const uint8_t *option)
{
	return (WEIR_GET(option, trace_option, lengths) & REMAINING_MASK) * WORD_BYTES;
}

/* Of a record, without any opaque state. */
static uint32_t node_bytes(const uint8_t *option)
{
	return (WEIR_GET(option, trace_option, lengths) >> NODE_LENGTH_SHIFT) * WORD_BYTES;
}

static bool is_sound_trace(const uint8_t *option, uint16_t namespace_id)
{
	if (WEIR_GET(option, trace_option, type) != OPTION_IOAM ||
	    option_bytes(option) < OPTION_BYTES)
		return false;

	const uint32_t fields = WEIR_GET(option, trace_option, fields);
	const uint32_t words = __builtin_popcount(fields & FIXED_FIELDS) +
			       __builtin_popcount(fields & WIDE_FIELDS);

	return WEIR_GET(option, trace_option, kind) == PREALLOCATED_TRACE &&
	       WEIR_GET(option, trace_option, namespace_id) == namespace_id &&
	       node_bytes(option) == words * WORD_BYTES &&
	       OPTION_BYTES + room_bytes(option) <= option_bytes(option);
}

uint32_t weir_ioam_find(const uint8_t *ip, uint32_t bytes, uint16_t namespace_id)
{
	const uint32_t end = WEIR_IPV6_BYTES + weir_ipv6_options_bytes(ip, bytes);
	uint32_t at = WEIR_IPV6_BYTES + WEIR_OFFSET(extension, fragment);

	while (end <= bytes && at + OPTION_START_BYTES <= end) {
		const uint32_t next_at = at + (ip[at] == OPTION_PAD1 ? 1 : option_bytes(ip + at));

		if (next_at <= end && is_sound_trace(ip + at, namespace_id))
			return at;
		at = next_at;
	}
	return 0;
}

/* A field that is not wide is the low half of this. */
static uint64_t field_value(const struct weir_ioam_record *record, enum field field)
{
	switch (field) {
	case NODE:
		return (uint32_t)record->hop_limit << 24 | record->node;
	case PORTS:
		return (uint32_t)record->ingress << 16 | record->egress;
	case SECONDS:
		return record->seconds;
	case FRACTION:
		return record->nanoseconds;
	case TRANSIT_DELAY:
		return record->transit_ns;
	case QUEUE_DEPTH:
		return record->queue_bytes;
	case WIDE_NODE:
		return (uint64_t)record->hop_limit << 56 | record->node;
	case WIDE_PORTS:
		return (uint64_t)record->ingress << 32 | record->egress;
	case WIDE_NAMESPACE_DATA:
		return (uint64_t)record->speed_kbps << 32 | record->tx_bytes;
	default:
		return WEIR_IOAM_UNKNOWN;
	}
}

bool weir_ioam_add(uint8_t *option, const struct weir_ioam_record *record)
{
	const uint16_t lengths = WEIR_GET(option, trace_option, lengths);
	const uint32_t fields = WEIR_GET(option, trace_option, fields);
	const bool has_opaque_state = (fields & BIT(OPAQUE_STATE)) != 0;
	const uint32_t bytes = node_bytes(option) + has_opaque_state * WORD_BYTES;

	if ((lengths & OVERFLOW) != 0 || bytes > room_bytes(option)) {
		WEIR_PUT(option, trace_option, lengths, lengths | OVERFLOW);
		return false;
	}
	WEIR_PUT(option, trace_option, lengths, lengths - bytes / WORD_BYTES);

	uint8_t *at = option + OPTION_BYTES + room_bytes(option);

	for (uint32_t left = fields & FIXED_FIELDS; left != 0; left &= ~BIT(__builtin_clz(left))) {
		const enum field field = __builtin_clz(left);
		const uint64_t value = field_value(record, field);

		if ((BIT(field) & WIDE_FIELDS) != 0) {
			weir_put32(at, (uint32_t)(value >> 32));
			at += WORD_BYTES;
		}
		weir_put32(at, (uint32_t)value);
		at += WORD_BYTES;
	}
	if (has_opaque_state)
		weir_put32(at, NO_OPAQUE_STATE);
	return true;
}

bool weir_ioam_open(const uint8_t *option, struct weir_ioam_trace *trace)
{
	const uint32_t records_at = OPTION_BYTES + room_bytes(option);

	*trace = (struct weir_ioam_trace){
		.records = option + records_at,
		.count = (option_bytes(option) - records_at) / WEIR_IOAM_RECORD_BYTES,
		.has_overflowed = (WEIR_GET(option, trace_option, lengths) & OVERFLOW) != 0,
	};
	return WEIR_GET(option, trace_option, fields) >> 8 == OWN_FIELDS >> 8;
}

struct weir_ioam_record weir_ioam_read(const struct weir_ioam_trace *trace, uint32_t hop)
{
	const uint8_t *at =
		trace->records + (size_t)(trace->count - 1 - hop) * WEIR_IOAM_RECORD_BYTES;

	return (struct weir_ioam_record){
		.node = WEIR_GET(at, own_record, node) & NODE_MASK,
		.hop_limit = (uint8_t)(WEIR_GET(at, own_record, node) >> 24),
		.ingress = WEIR_GET(at, own_record, ingress),
		.egress = WEIR_GET(at, own_record, egress),
		.seconds = WEIR_GET(at, own_record, seconds),
		.nanoseconds = WEIR_GET(at, own_record, nanoseconds),
		.transit_ns = WEIR_GET(at, own_record, transit_ns),
		.queue_bytes = WEIR_GET(at, own_record, queue_bytes),
		.speed_kbps = WEIR_GET(at, own_record, speed_kbps),
		.tx_bytes = WEIR_GET(at, own_record, tx_bytes),
	};
}
