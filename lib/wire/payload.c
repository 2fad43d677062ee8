/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/payload.h"

/* Words are little-endian, so that checking them vectorizes where weir runs. */
static inline uint64_t first_word(uint64_t offset)
{
	return (offset / WEIR_PATTERN_WORD_BYTES + 1) * WEIR_PATTERN_STEP;
}

void weir_pattern_write(uint8_t *data, uint64_t offset, uint64_t bytes)
{
	uint64_t word = first_word(offset), at = 0, stored;

	for (; at + sizeof(word) <= bytes; at += sizeof(word), word += WEIR_PATTERN_STEP) {
		stored = htole64(word);
		memcpy(data + at, &stored, sizeof(stored));
	}
	stored = htole64(word);
	memcpy(data + at, &stored, bytes - at);
}

bool weir_pattern_is_at(const uint8_t *data, uint64_t offset, uint64_t bytes)
{
	uint64_t word = first_word(offset), at = 0, differences = 0, stored;

	for (; at + sizeof(word) <= bytes; at += sizeof(word), word += WEIR_PATTERN_STEP) {
		memcpy(&stored, data + at, sizeof(stored));
		differences |= le64toh(stored) ^ word;
	}
	stored = htole64(word);
	return differences == 0 && memcmp(data + at, &stored, bytes - at) == 0;
}

bool weir_stamped_is_at(const uint8_t *data, uint32_t bytes)
{
	const bool has_stamp = bytes >= WEIR_STAMP_BYTES;
	uint8_t ones = 0;

	for (uint32_t at = has_stamp ? WEIR_STAMP_BYTES : 0; at < bytes; at++)
		ones |= data[at];
	return ones == 0 &&
	       (!has_stamp || weir_get64(data) != WEIR_POISON * UINT64_C(0x0101010101010101));
}
