/* SPDX-License-Identifier: BSD-3-Clause */
/* What messages between weir and a real NIC hold, and where in memory they are. */
#pragma once

#include <stdbool.h>

#include "wire/bytes.h"

/*
 * A payload of weir's that has room begins with the time at which it was sent. The rest is zeros.
 */
#define WEIR_STAMP_BYTES 8

/* Registered memory, in which successive messages take turns at a number of places. */
struct weir_region {
	uint64_t address;
	uint32_t key;
	uint32_t stride_bytes; /* between places */
	uint32_t place_mask; /* their number is a power of two; this is one less */
};

static inline uint64_t weir_region_offset(const struct weir_region *region, uint64_t message)
{
	return (message & region->place_mask) * region->stride_bytes;
}

/*
 * A NIC sends from a buffer that holds the pattern, in which no two words are alike. Each message
 * begins one word further in than the last, so data in the wrong place or message shows.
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

/* What a NIC's memory holds before data arrives. No stamp can be eight of these. */
#define WEIR_POISON 0xa5

/* Whether the payload of one of weir's frames has been put over poison. */
bool weir_stamped_is_at(const uint8_t *data, uint32_t bytes);
