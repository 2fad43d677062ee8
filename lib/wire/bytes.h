/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reading and writing big-endian fields, at any alignment. Each header's layout is a struct
 * weir_NAME_header. No pointer is cast to one: the macros at the end reach its fields by name.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A MAC address in a header. In C it is a 48-bit number, whose top byte is the first sent. */
struct weir_mac_field {
	uint8_t bytes[6];
};

static inline uint8_t weir_get8(const uint8_t *at)
{
	return *at;
}

static inline uint16_t weir_get16(const uint8_t *at)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return be16toh(value);
}

static inline uint32_t weir_get32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return be32toh(value);
}

static inline uint64_t weir_get64(const uint8_t *at)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return be64toh(value);
}

static inline uint64_t weir_get_mac(const uint8_t *at)
{
	return (uint64_t)weir_get32(at) << 16 | weir_get16(at + sizeof(uint32_t));
}

static inline void weir_put8(uint8_t *at, uint8_t value)
{
	*at = value;
}

static inline void weir_put16(uint8_t *at, uint16_t value)
{
	value = htobe16(value);
	memcpy(at, &value, sizeof(value));
}

static inline void weir_put32(uint8_t *at, uint32_t value)
{
	value = htobe32(value);
	memcpy(at, &value, sizeof(value));
}

static inline void weir_put64(uint8_t *at, uint64_t value)
{
	value = htobe64(value);
	memcpy(at, &value, sizeof(value));
}

static inline void weir_put_mac(uint8_t *at, uint64_t mac)
{
	weir_put32(at, (uint32_t)(mac >> 16));
	weir_put16(at + sizeof(uint32_t), (uint16_t)mac);
}

/* Compares from 32 to 64 bytes, without a call or a branch. */
static inline bool weir_bytes_equal_32_to_64(const uint8_t *a, const uint8_t *b, size_t bytes)
{
	typedef uint64_t vector __attribute__((vector_size(16), aligned(1), may_alias));
	const size_t offsets[] = {0, 16, bytes - 32, bytes - 16};
	vector difference = {0};

	for (unsigned int i = 0; i < 4; i++)
		difference |= *(const vector *)(a + offsets[i]) ^ *(const vector *)(b + offsets[i]);
	return (difference[0] | difference[1]) == 0;
}

/* clang-format off */
#define WEIR_OFFSET(header, field) ((int)offsetof(struct weir_##header##_header, field))
#define WEIR_ACCESSOR(verb, header, field) _Generic(((struct weir_##header##_header *)0)->field, \
	uint8_t: verb##8, uint16_t: verb##16, uint32_t: verb##32, uint64_t: verb##64, \
	struct weir_mac_field: verb##_mac)
/* clang-format on */

/* A field of the header at `at`: its address, or its value, as in WEIR_GET(ip, ipv4, ttl). */
#define WEIR_FIELD(at, header, field) ((at) + WEIR_OFFSET(header, field))
#define WEIR_GET(at, header, field) \
	WEIR_ACCESSOR(weir_get, header, field)(WEIR_FIELD(at, header, field))
#define WEIR_PUT(at, header, field, value) \
	WEIR_ACCESSOR(weir_put, header, field)(WEIR_FIELD(at, header, field), value)
