/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ultra Ethernet transport in UDP: the packet delivery sublayer (PDS), the semantic sublayer (SES)
 * and the trailer CRC. The layouts are those of the consortium's reference provider and of
 * Wireshark's dissector. They have not been checked against the specification.
 */
#pragma once

#include <stdbool.h>

#include "wire/ip.h"

#define WEIR_UET_UDP_PORT 4793
#define WEIR_UET_CRC_BYTES 4
/* Credits, and an ACK's count of received bytes, are 24-bit counts of this unit, which wrap. */
#define WEIR_UET_UNIT_BYTES 256
#define WEIR_UET_COUNT_MASK 0xffffffU
#define WEIR_UET_SERVICE_TIME_UNIT_NS 128
#define WEIR_UET_PSN_RANGE_UNIT 128
#define WEIR_UET_SACK_BITS 64
/* With SYN, the low bits of the destination PDC ID are how far the PSN is from the first. */
#define WEIR_UET_SYN_OFFSET_MASK 0xfffU

enum weir_pds_type {
	WEIR_PDS_RUD = 2, /* a request, by reliable unordered delivery */
	WEIR_PDS_ROD = 3, /* by reliable ordered delivery */
	WEIR_PDS_ACK = 7,
	WEIR_PDS_ACK_CC = 8,
	WEIR_PDS_NACK = 10,
	WEIR_PDS_CONTROL = 11,
	WEIR_PDS_RUD_CC = 13, /* requests that ask for credit */
	WEIR_PDS_ROD_CC = 14,
};

enum weir_pds_next_header {
	WEIR_PDS_NEXT_NONE = 0,
	WEIR_PDS_NEXT_REQUEST = 3, /* the standard one */
	WEIR_PDS_NEXT_RESPONSE = 4,
};

/* A control packet has this in place of the next header. */
enum weir_pds_control {
	WEIR_PDS_PROBE = 6,
	WEIR_PDS_CREDIT = 7,
	WEIR_PDS_CREDIT_REQUEST = 8,
};

enum weir_pds_flag {
	WEIR_PDS_RETRANSMITTED = 0x10, /* an ACK or a NACK echoes it */
	/* Of a request or a control packet. */
	WEIR_PDS_ACK_REQUEST = 0x08,
	WEIR_PDS_SYN = 0x04,
	WEIR_PDS_CONTROL_IS_ROD = 0x20,
	/* Of an ACK. A NACK has the first. */
	WEIR_PDS_MARKED = 0x20,
	WEIR_PDS_ANSWERS_PROBE = 0x08,
};

enum weir_pds_nack_code {
	WEIR_NACK_TRIMMED = 0x01,
	WEIR_NACK_TRIMMED_AT_LAST_HOP = 0x02,
	WEIR_NACK_OUT_OF_ORDER = 0x0d, /* ROD only. Its payload is the PSN that was expected */
};

/* How every PDS header begins. */
struct weir_pds_header {
	uint16_t prologue; /* five bits of type, four of next header, seven of flags */
	union {
		uint16_t
			clear_offset; /* request: the last PSN that is acknowledged, less its own */
		uint16_t acked_offset; /* ACK: the PSN that it answers, less the cumulative one */
		uint16_t probe_id; /* of a probe, and of the ACK that answers it */
		uint8_t nack_code;
	};
	uint32_t psn; /* of an ACK: the last up to which all have arrived */
	uint16_t source_pdc;
	uint16_t destination_pdc;
	/* Of a NACK or a control packet. In a request that asks for credit, its target. */
	uint32_t payload;
};

#define WEIR_PDS_BYTES 12 /* of a plain request or ACK */
#define WEIR_PDS_LONG_BYTES 16 /* of those that have `payload` */
#define WEIR_PDS_ACK_CC_BYTES 32

/* What follows the first 12 bytes of an ACK_CC. `bitmap` is not aligned, so it comes in halves. */
struct weir_ack_cc_header {
	uint8_t cc_type; /* in the high four bits: 0 for NSCC's state, 1 for a credit */
	uint8_t psn_range;
	uint16_t sack_offset; /* the PSN of the bitmap's lowest bit, less the cumulative one */
	uint32_t bitmap[2];
	uint32_t state[2];
};

#define WEIR_ACK_CC_CREDIT 0x10

enum weir_ses_opcode {
	WEIR_SES_WRITE = 1,
	WEIR_SES_SEND = 5,
};

enum weir_ses_flag {
	WEIR_SES_RELATIVE_ADDRESS = 0x08,
	WEIR_SES_HEADER_DATA = 0x04,
	WEIR_SES_LAST = 0x02,
	WEIR_SES_FIRST = 0x01,
};

/* The standard request. */
struct weir_ses_header {
	uint8_t opcode;
	uint8_t flags;
	uint16_t message_id;
	uint32_t job_id; /* below a byte of index generation */
	uint16_t process; /* 12 bits */
	uint16_t resource_index; /* 12 bits */
	uint32_t buffer_offset[2];
	uint32_t initiator;
	uint32_t key[2];
	/* In a message's first packet these two are its header data. */
	uint32_t payload_length;
	uint32_t message_offset;
	uint32_t message_length;
};

#define WEIR_SES_BYTES 44

struct weir_ses_response_header {
	uint8_t opcode; /* 0: the default response */
	uint8_t return_code;
	uint16_t message_id;
	uint32_t job_id;
	uint32_t modified_length;
};

#define WEIR_SES_RESPONSE_BYTES 12
#define WEIR_SES_SUCCESS 1

_Static_assert(sizeof(struct weir_ses_header) == WEIR_SES_BYTES, "it has no padding");

static inline uint16_t weir_pds_prologue(unsigned int type, unsigned int next, unsigned int flags)
{
	return (uint16_t)(type << 11 | next << 7 | flags);
}

static inline unsigned int weir_pds_type(const uint8_t *pds)
{
	return pds[0] >> 3;
}

/* Or a control packet's type. */
static inline unsigned int weir_pds_next_header(const uint8_t *pds)
{
	return WEIR_GET(pds, pds, prologue) >> 7 & 0xf;
}

static inline unsigned int weir_pds_flags(const uint8_t *pds)
{
	return pds[1] & 0x7f;
}

static inline bool weir_pds_is_request(unsigned int type)
{
	return type == WEIR_PDS_RUD || type == WEIR_PDS_ROD || type == WEIR_PDS_RUD_CC ||
	       type == WEIR_PDS_ROD_CC;
}

/* The length of a PDS header; 0 for a type that weir does not know. */
static inline uint32_t weir_pds_bytes(unsigned int type)
{
	static const uint8_t lengths[32] = {
		[WEIR_PDS_RUD] = WEIR_PDS_BYTES,	 [WEIR_PDS_ROD] = WEIR_PDS_BYTES,
		[WEIR_PDS_ACK] = WEIR_PDS_BYTES,	 [WEIR_PDS_ACK_CC] = WEIR_PDS_ACK_CC_BYTES,
		[WEIR_PDS_NACK] = WEIR_PDS_LONG_BYTES,	 [WEIR_PDS_CONTROL] = WEIR_PDS_LONG_BYTES,
		[WEIR_PDS_RUD_CC] = WEIR_PDS_LONG_BYTES, [WEIR_PDS_ROD_CC] = WEIR_PDS_LONG_BYTES,
	};

	return lengths[type];
}

/* Whether a plain request comes `distance` after `first` in its message, and has the same flags. */
static inline bool weir_uet_request_follows(const uint8_t *first, const uint8_t *pds,
					    uint32_t distance)
{
	/* The PDC IDs, and the SES header's opcode, flags and message ID. */
	const int ids_at = WEIR_OFFSET(pds, source_pdc);

	return WEIR_GET(pds, pds, prologue) == WEIR_GET(first, pds, prologue) &&
	       WEIR_GET(pds, pds, psn) == WEIR_GET(first, pds, psn) + distance &&
	       weir_get64(pds + ids_at) == weir_get64(first + ids_at);
}

/* Where in an IP header the CRC begins: at the source address. */
static inline uint32_t weir_uet_crc_from(const uint8_t *ip)
{
	return weir_ip_version(ip) == 4 ? WEIR_OFFSET(ipv4, src) : WEIR_OFFSET(ipv6, src);
}

/* The trailer's CRC-32C of `bytes`. Unlike RoCE's ICRC, it is sent high byte first. */
uint32_t weir_uet_crc(const uint8_t *data, uint32_t bytes);
/* The same with zeros after `head_bytes`, which are not read, at a cost that does not depend on
 * `bytes`. */
uint32_t weir_uet_crc_sparse(const uint8_t *data, uint32_t head_bytes, uint32_t bytes);
/* The same for `count` packets of one shape. */
void weir_uet_crc_burst(const uint8_t *const *packets, uint32_t *crcs, unsigned int count,
			uint32_t head_bytes, uint32_t bytes);
