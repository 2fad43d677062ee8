/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * IOAM's pre-allocated trace (RFC 9197, 4.4), as an option of IPv6's hop-by-hop header (RFC 9486).
 * The sender leaves room, and each switch fills in one record, from the end of that room backwards.
 */
#pragma once

#include "wire/bytes.h"

/* The hop-by-hop header that weir's hosts write: all before the records, and each record. */
#define WEIR_IOAM_HEADER_BYTES 16
#define WEIR_IOAM_RECORD_BYTES 32
/* An option has at most 255 bytes. */
#define WEIR_IOAM_MAX_HOPS 7
/* What a node writes in a field that it cannot fill in. */
#define WEIR_IOAM_UNKNOWN UINT32_MAX

/* What a switch says of one frame, as it begins to send it. */
struct weir_ioam_record {
	uint32_t node; /* 24 bits */
	uint8_t hop_limit;
	uint16_t ingress, egress;
	uint32_t seconds, nanoseconds;
	uint32_t transit_ns; /* 2^31 stands for that or more */
	uint32_t queue_bytes; /* that wait behind it */
	/* These two are the wide namespace data. */
	uint32_t speed_kbps;
	uint32_t tx_bytes; /* sent before it, with FCS, preamble and gap; wraps */
};

/* The records that have been written in a trace of weir's own type. The last hop's comes first. */
struct weir_ioam_trace {
	const uint8_t *records;
	uint32_t count;
	bool has_overflowed;
};

static inline uint32_t weir_ioam_bytes(uint32_t hops)
{
	return WEIR_IOAM_HEADER_BYTES + hops * WEIR_IOAM_RECORD_BYTES;
}

/* These write a hop-by-hop header that UDP is to follow: an empty trace, or a copy of a full one.
 */
void weir_ioam_write_empty(uint8_t *header, uint16_t namespace_id, uint32_t hops);
void weir_ioam_write_full(uint8_t *header, uint16_t namespace_id,
			  const struct weir_ioam_trace *trace);

/*
 * Where the IPv6 packet at `ip` has a sound trace of that namespace, counting from `ip`; or 0. It
 * reads only the first `bytes`.
 */
uint32_t weir_ioam_find(const uint8_t *ip, uint32_t bytes, uint16_t namespace_id);

/* Writes the fields that the trace asks for. Without room, sets its flag and returns false. */
bool weir_ioam_add(uint8_t *option, const struct weir_ioam_record *record);

/* Returns false if the trace asks for other fields than weir's hosts do. */
bool weir_ioam_open(const uint8_t *option, struct weir_ioam_trace *trace);
/* The record of a hop, counting from the sender. */
struct weir_ioam_record weir_ioam_read(const struct weir_ioam_trace *trace, uint32_t hop);
