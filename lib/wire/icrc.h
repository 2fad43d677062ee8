/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC of RoCEv2: Ethernet's CRC-32 over eight 0xff bytes and the packet from its IP
 * header to its pad, with the fields that a switch may change taken as ones (IBTA annex A17.3.3).
 * That annex has no IPv6 extension headers. weir takes a packet as it would be without its
 * hop-by-hop header, since switches write their telemetry into that.
 * Vector instructions are chosen when the program starts.
 */
#pragma once

#include <stdbool.h>

#include "wire/bytes.h"

/* The most that weir_icrc_sparse() reads. */
#define WEIR_ICRC_HEAD_BYTES 96

/* The ICRC of the `bytes` at `ip`, which end just before the ICRC and include a whole BTH. */
uint32_t weir_icrc(const uint8_t *ip, uint32_t bytes);

/* The same for RoCEv1, from its global route header on. */
uint32_t weir_icrc_v1(const uint8_t *grh, uint32_t bytes);

/*
 * weir_icrc() for a packet that is all zeros after its first `head_bytes`, at a cost that does not
 * depend on `bytes`. The IP header must have no options, and WEIR_ICRC_HEAD_BYTES must be readable.
 */
uint32_t weir_icrc_sparse(const uint8_t *ip, uint32_t head_bytes, uint32_t bytes);

/* The same without carry-less multiplication. It takes options too, and a head of any length. */
uint32_t weir_icrc_sparse_portable(const uint8_t *ip, uint32_t head_bytes, uint32_t bytes);

/*
 * What two 8-byte words, read as big-endian, XOR into the ICRC of a packet that has zeros in their
 * place. `bytes` is from the start of the first to the ICRC.
 */
uint32_t weir_icrc_term(uint64_t first, uint64_t second, uint32_t bytes);
uint32_t weir_icrc_term_portable(uint64_t first, uint64_t second, uint32_t bytes);

/* The ICRC of a copy of a packet can be patched, if only this many 4-byte words differ. */
#define WEIR_ICRC_WORDS 3

struct weir_icrc_model {
	uint32_t icrc;
	uint32_t after_bytes[WEIR_ICRC_WORDS]; /* from the end of each word to the ICRC */
};

/*
 * Sets icrcs[i] to the ICRC of the model packet with changes[i] XORed into its words, which are
 * read as big-endian. No change may touch a field that the ICRC takes as ones.
 */
void weir_icrc_patch(const struct weir_icrc_model *model, uint32_t (*changes)[WEIR_ICRC_WORDS],
		     uint32_t *icrcs, unsigned int count);
void weir_icrc_patch_portable(const struct weir_icrc_model *model,
			      uint32_t (*changes)[WEIR_ICRC_WORDS], uint32_t *icrcs,
			      unsigned int count);

/* Unlike every other field, the ICRC is sent low byte first. */
static inline uint32_t weir_icrc_get(const uint8_t *at)
{
	return __builtin_bswap32(weir_get32(at));
}

static inline void weir_icrc_put(uint8_t *at, uint32_t icrc)
{
	weir_put32(at, __builtin_bswap32(icrc));
}
