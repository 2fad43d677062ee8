/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frames of an in-network reduction. SHARP's format is not public, so this one is weir's own:
 * RoCEv2 with opcodes that InfiniBand leaves to manufacturers. A frame crosses one link, and goes
 * to the link-local group that RFC 4727 sets aside for experiments. docs/reference/in-network.md
 * describes the protocol.
 */
#pragma once

#include "wire/address.h"
#include "wire/parse.h"

#define WEIR_REDUCTION_IPV4_MAC UINT64_C(0x01005e0000fe) /* of 224.0.0.254 */
#define WEIR_REDUCTION_IPV6_MAC UINT64_C(0x333300000114) /* of ff02::114 */

/* The most switches from a rank to its tree's root, which is one of them. */
#define WEIR_REDUCTION_LEVELS 3
/* In place of the port to a switch's parent. */
#define WEIR_REDUCTION_ROOT 0xfff
/* A tree's ID is its job's, and then this many bits of its number in that job. */
#define WEIR_REDUCTION_TREE_BITS 12
#define WEIR_REDUCTION_HEADER_BYTES 20
/* A chunk begins with a time stamp and the word that is summed. A shorter one is padded to that. */
#define WEIR_REDUCTION_LEAST_BYTES 16

enum weir_reduction_opcode {
	/* These go up a tree. */
	WEIR_REDUCTION_CONTRIBUTION = 0xe0, /* a rank's chunk, or a switch's sum of such */
	WEIR_REDUCTION_PROBE, /* asks what has become of a chunk */
	WEIR_REDUCTION_LEAVE, /* the job is over */
	/* These come down. */
	WEIR_REDUCTION_RESULT = 0xe8,
	WEIR_REDUCTION_MISSING, /* answers a probe: the contribution has not arrived */
	WEIR_REDUCTION_WAIT, /* answers a probe: another child's has not */
	WEIR_REDUCTION_LEFT,
	WEIR_REDUCTION_FULL, /* a switch has no room for one more tree */
	WEIR_REDUCTION_CONFLICT, /* the frame contradicts the switch's settings, or the tree */
};

enum weir_reduction_flag {
	WEIR_REDUCTION_RESENT = 1 << 0, /* this chunk, or one that went into it, was sent again */
	WEIR_REDUCTION_TIMED_OUT = 1 << 1, /* of a probe, which must then be answered */
};

/* It follows the BTH, whose PSN numbers the chunk, and whose QPN is the rank's both ways. */
struct weir_reduction_header {
	uint32_t tree;
	uint8_t flags;
	uint8_t lifetime;
	uint16_t window;
	uint16_t distance;
	uint8_t route[WEIR_REDUCTION_LEVELS][3]; /* 12 bits of children, and 12 of port */
	uint8_t reserved;
};

struct weir_reduction_payload_header {
	uint64_t stamp_ps;
	uint64_t sum;
};

/* What one switch needs to know of a tree. */
struct weir_reduction_hop {
	uint16_t children;
	uint16_t port; /* to its parent, among its own; or WEIR_REDUCTION_ROOT */
};

struct weir_reduction_message {
	uint8_t opcode;
	uint8_t flags;
	uint8_t lifetime; /* a switch may forget the tree after 2 to this power ps of silence */
	uint8_t ip_version;
	uint8_t dscp;
	uint8_t priority;
	uint16_t payload_bytes; /* 0 but in a contribution or a result */
	uint32_t tree;
	uint32_t qpn;
	uint32_t psn;
	uint16_t window; /* the most chunks that a rank of the tree has without a result */
	/*
	 * Going up: back to the sender's oldest chunk without a result. In a result: on to the
	 * first chunk for which the switches above have promised no slot.
	 */
	uint16_t distance;
	/*
	 * The first hop is that of the switch that receives it. That switch takes it off, and adds
	 * the port that the frame came by at the end, so that an answer can find its way back.
	 */
	struct weir_reduction_hop route[WEIR_REDUCTION_LEVELS];
	uint64_t stamp_ps; /* the latest of those of the contributions */
	uint64_t sum;
};

static inline bool weir_reduction_goes_up(const struct weir_reduction_message *message)
{
	return message->opcode < WEIR_REDUCTION_RESULT;
}

static inline bool weir_mac_is_for_reduction(uint64_t mac)
{
	return mac == WEIR_REDUCTION_IPV4_MAC || mac == WEIR_REDUCTION_IPV6_MAC;
}

struct weir_ip weir_reduction_group(unsigned int ip_version);

/* Writes from the BTH on, over zeros. Returns the bytes after which all stays zeros. */
uint32_t weir_reduction_write(uint8_t *bth, const struct weir_reduction_message *message);

/*
 * Reads a RoCE frame, of which `held_bytes` are there. False if it is no sound message of a
 * reduction. It leaves `priority` 0.
 */
bool weir_reduction_read(const uint8_t *frame, uint32_t held_bytes,
			 const struct weir_headers *headers,
			 struct weir_reduction_message *message);
