/* SPDX-License-Identifier: BSD-3-Clause */
/* UET's trailer CRC. A CRC is linear, so appending n zero bytes multiplies it by x^(8n). */
#include "wire/uet.h"

#include <isa-l/crc.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "wire/ether.h"

/* weir's own headers and time stamp end within this many bytes of the IP source address. */
#define HEAD_BYTES 112

static const uint8_t zeros[WEIR_MAX_FRAME_BYTES];

static uint32_t extend(uint32_t crc, const uint8_t *data, uint32_t bytes)
{
	/* ISA-L only reads the data, but does not declare it const. */
	const union {
		const uint8_t *given;
		uint8_t *taken;
	} pointer = {data};

	return crc32_iscsi(pointer.taken, (int)bytes, crc);
}

#ifdef __x86_64__
#define CLMUL __attribute__((target("pclmul,sse4.2")))
/* A carry-less product that is reduced by the CRC instruction gains x^33. So this has weight x^7.
 */
#define FEWEST_ZEROS 5

/* By a number of zero bytes n, x^(8n - 33). All zeros on a processor without the instructions. */
static uint32_t weights[WEIR_MAX_FRAME_BYTES + 1];

CLMUL static void make_weights(void)
{
	weights[FEWEST_ZEROS] = UINT32_C(1) << (31 - 7);
	for (unsigned int n = FEWEST_ZEROS; n < WEIR_MAX_FRAME_BYTES; n++)
		weights[n + 1] = _mm_crc32_u8(weights[n], 0);
}

__attribute__((constructor)) static void choose_instructions(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("pclmul") && __builtin_cpu_supports("sse4.2"))
		make_weights();
}

/* The CRC instruction takes three cycles and can start on each, so packets go through side by side.
 */
#define LANES 4

/* `weight` is that of the zeros after the head, or 0 if there are none. */
CLMUL static inline __attribute__((always_inline)) void
sparse_clmul(const uint8_t *const *packets, uint32_t *crcs, unsigned int lanes, uint32_t head_bytes,
	     uint32_t weight)
{
	uint64_t sums[LANES] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}, word;
	uint32_t at = 0;

	for (; at + sizeof(word) <= head_bytes; at += sizeof(word)) {
		for (unsigned int i = 0; i < lanes; i++) {
			memcpy(&word, packets[i] + at, sizeof(word));
			sums[i] = _mm_crc32_u64(sums[i], word);
		}
	}
	for (; at < head_bytes; at++) {
		for (unsigned int i = 0; i < lanes; i++)
			sums[i] = _mm_crc32_u8((uint32_t)sums[i], packets[i][at]);
	}
	for (unsigned int i = 0; i < lanes; i++) {
		const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)sums[i]),
							     _mm_cvtsi32_si128((int)weight), 0);

		crcs[i] =
			~(uint32_t)(weight != 0
					    ? _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(product))
					    : sums[i]);
	}
}

CLMUL static void burst_clmul(const uint8_t *const *packets, uint32_t *crcs, unsigned int count,
			      uint32_t head_bytes, uint32_t weight)
{
	unsigned int i = 0;

	for (; i + LANES <= count; i += LANES)
		sparse_clmul(packets + i, crcs + i, LANES, head_bytes, weight);
	for (; i < count; i++)
		sparse_clmul(packets + i, crcs + i, 1, head_bytes, weight);
}
#endif

void weir_uet_crc_burst(const uint8_t *const *packets, uint32_t *crcs, unsigned int count,
			uint32_t head_bytes, uint32_t bytes)
{
#ifdef __x86_64__
	if (weights[bytes == head_bytes ? FEWEST_ZEROS : bytes - head_bytes] != 0) {
		burst_clmul(packets, crcs, count, head_bytes, weights[bytes - head_bytes]);
		return;
	}
#endif
	for (unsigned int i = 0; i < count; i++)
		crcs[i] = ~extend(extend(UINT32_MAX, packets[i], head_bytes), zeros,
				  bytes - head_bytes);
}

uint32_t weir_uet_crc_sparse(const uint8_t *data, uint32_t head_bytes, uint32_t bytes)
{
	uint32_t crc;

	weir_uet_crc_burst(&data, &crc, 1, head_bytes, bytes);
	return crc;
}

/* Comparing with zero takes a fraction of the CRC's time, and stops at a payload's first data. */
uint32_t weir_uet_crc(const uint8_t *data, uint32_t bytes)
{
	if (bytes > HEAD_BYTES && bytes <= WEIR_MAX_FRAME_BYTES &&
	    memcmp(data + HEAD_BYTES, zeros, bytes - HEAD_BYTES) == 0)
		return weir_uet_crc_sparse(data, HEAD_BYTES, bytes);
	return ~extend(UINT32_MAX, data, bytes);
}
