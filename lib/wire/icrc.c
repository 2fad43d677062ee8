/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Polynomials are held as the CRC holds them, reflected: bit 0 of a 32-bit word is x^31. A CRC is
 * linear, so appending n zero bytes multiplies its register by x^(8n).
 */
#include "wire/icrc.h"

#include <assert.h>
#include <isa-l/crc.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "wire/ether.h"
#include "wire/ip.h"
#include "wire/roce.h"

#define POLYNOMIAL 0xedb88320U
#define ONE 0x80000000U
/* The register after the eight 0xff bytes that stand for InfiniBand's local route header. */
#define START 0xdebb20e3U
#define MAX_IPV4_BYTES 60
#define HEAD_WORDS (WEIR_ICRC_HEAD_BYTES / 8)
/* The PCLMUL code multiplies by x^66 where a CRC needs x^32, so the tables divide by x^34. */
#define EXCESS_POWER 34

/* Written once, before main(). */
static struct {
	bool clmul;
	uint64_t x63;
	uint64_t word_weight[HEAD_WORDS]; /* x^(-64 i) */
	uint32_t length_weight[WEIR_MAX_FRAME_BYTES + 1]; /* x^(8 i - EXCESS_POWER) */
	uint8_t variant[2][WEIR_ICRC_HEAD_BYTES]; /* the bits taken as ones, for IPv4 and IPv6 */
	uint8_t window[2 * WEIR_ICRC_HEAD_BYTES]; /* ones, then zeros */
} tables;

/* Multiplies by x^power. A negative power works too: x has an inverse modulo the polynomial. */
static uint32_t times_x(uint32_t a, int power)
{
	for (; power > 0; power--)
		a = a >> 1 ^ (a & 1 ? POLYNOMIAL : 0);
	for (; power < 0; power++)
		a = a & ONE ? (a ^ POLYNOMIAL) << 1 | 1 : a << 1;
	return a;
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a != 0; a <<= 1, b = times_x(b, 1))
		product ^= a & ONE ? b : 0;
	return product;
}

static void set_variant_bits(uint8_t *ip, unsigned int version, unsigned int ip_bytes)
{
	if (version == 4) {
		WEIR_PUT(ip, ipv4, tos, UINT8_MAX);
		WEIR_PUT(ip, ipv4, ttl, UINT8_MAX);
		WEIR_PUT(ip, ipv4, checksum, UINT16_MAX);
	} else {
		WEIR_PUT(ip, ipv6, version_class, WEIR_GET(ip, ipv6, version_class) | 0x0fff);
		WEIR_PUT(ip, ipv6, flow_label, UINT16_MAX);
		WEIR_PUT(ip, ipv6, hop_limit, UINT8_MAX);
	}
	WEIR_PUT(ip + ip_bytes, udp, checksum, UINT16_MAX);
	WEIR_PUT(ip + ip_bytes + WEIR_UDP_BYTES, bth, congestion, UINT8_MAX);
}

__attribute__((constructor)) static void make_tables(void)
{
#ifdef __x86_64__
	__builtin_cpu_init();
	tables.clmul = __builtin_cpu_supports("pclmul") != 0;
#endif
	tables.x63 = times_x(ONE, 63);
	for (int i = 0; i < HEAD_WORDS; i++)
		tables.word_weight[i] = times_x(ONE, -64 * i);
	tables.length_weight[0] = times_x(ONE, -EXCESS_POWER);
	for (int i = 1; i <= WEIR_MAX_FRAME_BYTES; i++)
		tables.length_weight[i] = times_x(tables.length_weight[i - 1], 8);
	set_variant_bits(tables.variant[0], 4, WEIR_IPV4_BYTES);
	set_variant_bits(tables.variant[1], 6, WEIR_IPV6_BYTES);
	memset(tables.window, 0xff, WEIR_ICRC_HEAD_BYTES);
}

static uint32_t icrc_of_every_byte(const uint8_t *ip, uint32_t bytes)
{
	uint8_t head[MAX_IPV4_BYTES + WEIR_UDP_BYTES + WEIR_BTH_BYTES];
	unsigned int version = weir_ip_version(ip);
	unsigned int ip_bytes = version == 4 ? weir_ipv4_header_bytes(ip) : WEIR_IPV6_BYTES;
	unsigned int head_bytes = ip_bytes + WEIR_UDP_BYTES + WEIR_BTH_BYTES;
	unsigned int skipped_bytes = version == 4 ? 0 : weir_ipv6_options_bytes(ip, bytes);

	assert(bytes >= head_bytes);
	/* A frame that is taken to be like the one before it has not had this length checked. */
	if (skipped_bytes > bytes - head_bytes)
		return 0;
	memcpy(head, ip, ip_bytes);
	memcpy(head + ip_bytes, ip + ip_bytes + skipped_bytes, head_bytes - ip_bytes);
	if (skipped_bytes != 0) {
		WEIR_PUT(head, ipv6, next_header, WEIR_IP_UDP);
		WEIR_PUT(head, ipv6, payload_length,
			 (uint16_t)(WEIR_GET(ip, ipv6, payload_length) - skipped_bytes));
	}
	set_variant_bits(head, version, ip_bytes);
	return crc32_gzip_refl(crc32_gzip_refl(~START, head, head_bytes),
			       ip + skipped_bytes + head_bytes, bytes - skipped_bytes - head_bytes);
}

uint32_t weir_icrc_v1(const uint8_t *grh, uint32_t bytes)
{
	uint8_t head[WEIR_GRH_BYTES + WEIR_BTH_BYTES];

	assert(bytes >= sizeof(head));
	memcpy(head, grh, sizeof(head));
	for (unsigned int i = 0; i < WEIR_GRH_BYTES; i++)
		head[i] |= tables.variant[1][i];
	WEIR_PUT(head + WEIR_GRH_BYTES, bth, congestion, UINT8_MAX);
	return crc32_gzip_refl(crc32_gzip_refl(~START, head, sizeof(head)), grh + sizeof(head),
			       bytes - sizeof(head));
}

uint32_t weir_icrc_sparse_portable(const uint8_t *ip, uint32_t head_bytes, uint32_t bytes)
{
	uint32_t zeros = times_x(tables.length_weight[bytes - head_bytes], EXCESS_POWER);

	return ~multiply(~icrc_of_every_byte(ip, head_bytes), zeros);
}

uint32_t weir_icrc_term_portable(uint64_t first, uint64_t second, uint32_t bytes)
{
	const uint64_t words[] = {htobe64(first), htobe64(second)};

	return multiply(~crc32_gzip_refl(UINT32_MAX, (const uint8_t *)words, sizeof(words)),
			times_x(tables.length_weight[bytes - sizeof(words)], EXCESS_POWER));
}

/* The weight in the CRC of a word that has `after_bytes` behind it, times x^power. */
static uint32_t word_weight(uint32_t after_bytes, int power)
{
	return times_x(tables.length_weight[after_bytes + 8], EXCESS_POWER - 32 + power);
}

void weir_icrc_patch_portable(const struct weir_icrc_model *model,
			      uint32_t (*changes)[WEIR_ICRC_WORDS], uint32_t *icrcs,
			      unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		icrcs[i] = model->icrc;
		for (unsigned int w = 0; w < WEIR_ICRC_WORDS; w++)
			icrcs[i] ^= multiply(__builtin_bswap32(changes[i][w]),
					     word_weight(model->after_bytes[w], 0));
	}
}

#ifdef __x86_64__
#define CLMUL __attribute__((target("pclmul")))

static inline __m128i load(const void *at)
{
	return _mm_loadu_si128(at);
}

static inline __m128i low32(__m128i a)
{
	return _mm_and_si128(a, _mm_cvtsi32_si128(-1));
}

CLMUL static inline __m128i times(__m128i a, uint64_t b)
{
	return _mm_clmulepi64_si128(a, _mm_cvtsi64_si128((long long)b), 0x00);
}

/* From 96 bits to 64 with the same remainder. */
CLMUL static inline __m128i fold(__m128i a)
{
	return _mm_xor_si128(times(low32(a), tables.x63), _mm_srli_si128(a, 4));
}

/* The remainder of 64 bits, by Barrett's method: the constants are x^64 / P and P, in 33 bits. */
CLMUL static inline uint32_t reduce(__m128i a)
{
	__m128i quotient = low32(times(low32(a), UINT64_C(0x1f7011641)));

	return (uint32_t)_mm_extract_epi32(_mm_xor_si128(a, times(quotient, UINT64_C(0x1db710641))),
					   1);
}

/* Scales the 16 bytes that are `at` a multiple of 16 by the powers of x for their offsets. */
CLMUL static inline __m128i weigh(__m128i words, uint32_t at)
{
	const __m128i weights = load(&tables.word_weight[at / 8]);

	return _mm_xor_si128(_mm_clmulepi64_si128(words, weights, 0x00),
			     _mm_clmulepi64_si128(words, weights, 0x11));
}

/* The CRC's register after `bytes`, of which those that are not zero have been weighed. */
CLMUL static inline uint32_t finish(__m128i sum, uint32_t bytes)
{
	return reduce(fold(times(fold(sum), tables.length_weight[bytes])));
}

CLMUL static uint32_t term_clmul(uint64_t first, uint64_t second, uint32_t bytes)
{
	return finish(
		weigh(_mm_set_epi64x((long long)htobe64(second), (long long)htobe64(first)), 0),
		bytes);
}

/* Scales each 8 bytes of the head by a power of x for its offset, and the sum for the length. */
CLMUL static uint32_t sparse_clmul(const uint8_t *ip, uint32_t head_bytes, uint32_t bytes)
{
	const uint8_t *variant = tables.variant[weir_ip_version(ip) != 4];
	const uint8_t *window = tables.window + WEIR_ICRC_HEAD_BYTES - head_bytes;
	__m128i start = _mm_cvtsi32_si128((int)START);
	__m128i sum = _mm_setzero_si128();

	for (uint32_t at = 0; at < head_bytes; at += 16) {
		__m128i words = _mm_or_si128(load(ip + at), load(variant + at));

		words = _mm_xor_si128(_mm_and_si128(words, load(window + at)), start);
		start = _mm_setzero_si128();
		sum = _mm_xor_si128(sum, weigh(words, at));
	}
	return ~finish(sum, bytes);
}

/* A carry-less product of reflected operands has an extra factor x, hence the power of -1. */
CLMUL static void patch_clmul(const struct weir_icrc_model *model,
			      uint32_t (*changes)[WEIR_ICRC_WORDS], uint32_t *icrcs,
			      unsigned int count)
{
	uint32_t weights[WEIR_ICRC_WORDS];

	for (unsigned int w = 0; w < WEIR_ICRC_WORDS; w++)
		weights[w] = word_weight(model->after_bytes[w], -1);
	for (unsigned int i = 0; i < count; i++) {
		__m128i sum = _mm_setzero_si128();

		for (unsigned int w = 0; w < WEIR_ICRC_WORDS; w++)
			sum = _mm_xor_si128(
				sum, times(_mm_cvtsi32_si128((int)__builtin_bswap32(changes[i][w])),
					   weights[w]));
		icrcs[i] = model->icrc ^ reduce(sum);
	}
}
#endif

uint32_t weir_icrc_sparse(const uint8_t *ip, uint32_t head_bytes, uint32_t bytes)
{
	assert(head_bytes <= WEIR_ICRC_HEAD_BYTES && head_bytes <= bytes &&
	       bytes <= WEIR_MAX_FRAME_BYTES);
#ifdef __x86_64__
	if (tables.clmul)
		return sparse_clmul(ip, head_bytes, bytes);
#endif
	return weir_icrc_sparse_portable(ip, head_bytes, bytes);
}

uint32_t weir_icrc_term(uint64_t first, uint64_t second, uint32_t bytes)
{
#ifdef __x86_64__
	if (tables.clmul)
		return term_clmul(first, second, bytes);
#endif
	return weir_icrc_term_portable(first, second, bytes);
}

/* Comparing with zero takes a fraction of the CRC's time, and stops at a payload's first data. */
uint32_t weir_icrc(const uint8_t *ip, uint32_t bytes)
{
	static const uint8_t zeros[WEIR_MAX_FRAME_BYTES];
	const bool has_options = weir_ip_version(ip) == 4
					 ? weir_ipv4_header_bytes(ip) != WEIR_IPV4_BYTES
					 : WEIR_GET(ip, ipv6, next_header) == WEIR_IP_HOP_BY_HOP;

	if (tables.clmul && !has_options && bytes > WEIR_ICRC_HEAD_BYTES &&
	    bytes <= WEIR_MAX_FRAME_BYTES &&
	    memcmp(ip + WEIR_ICRC_HEAD_BYTES, zeros, bytes - WEIR_ICRC_HEAD_BYTES) == 0)
		return weir_icrc_sparse(ip, WEIR_ICRC_HEAD_BYTES, bytes);
	return icrc_of_every_byte(ip, bytes);
}

void weir_icrc_patch(const struct weir_icrc_model *model, uint32_t (*changes)[WEIR_ICRC_WORDS],
		     uint32_t *icrcs, unsigned int count)
{
#ifdef __x86_64__
	if (tables.clmul) {
		patch_clmul(model, changes, icrcs, count);
		return;
	}
#endif
	weir_icrc_patch_portable(model, changes, icrcs, count);
}
