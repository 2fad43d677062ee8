/* SPDX-License-Identifier: BSD-3-Clause */
/* The payloads of weir's frames and of real NICs' messages, which let each end check the other. */
#pragma once

#include <stdbool.h>

#include "wire/bytes.h"

/* weir starts each payload with its send time, if that fits. The rest is zeros. */
#define WEIR_STAMP_BYTES 8

/* An RDMA memory region, divided into slots that successive messages use in rotation. */
struct weir_region {
	uint64_t address;
	uint32_t key;
	uint32_t stride_bytes; /* from one slot to the next */
	uint32_t place_mask; /* the number of slots, a power of two, less one */
};

static inline uint64_t weir_region_offset(const struct weir_region *region, uint64_t message)
{
	return (message & region->place_mask) * region->stride_bytes;
}

/*
 * A real NIC sends from a buffer filled with a test pattern, in which no two words are alike. Each
 * message starts one word further in than the last, so that misplaced data is detected.
 */
#define WEIR_PATTERN_WORD_BYTES 8
#define WEIR_PATTERN_PLACES 256
#define WEIR_PATTERN_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t weir_pattern_offset(uint64_t message)
{
	return message % WEIR_PATTERN_PLACES * WEIR_PATTERN_WORD_BYTES;
}

/* In both, `offset` is where in the pattern `data` begins, and is a whole number of words. */
void weir_pattern_write(uint8_t *data, uint64_t offset, uint64_t bytes);
bool weir_pattern_is_at(const uint8_t *data, uint64_t offset, uint64_t bytes);

/* Fills a NIC's receive buffer before data arrives. No time stamp is eight of these bytes. */
#define WEIR_POISON 0xa5

/* Whether the poison has been overwritten by one of weir's payloads: a time stamp and zeros. */
bool weir_stamped_is_at(const uint8_t *data, uint32_t bytes);
