/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/ipv4_avx2.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define LANES 8

/* GCC's vectors, on which C's operators work lane by lane. A comparison gives all ones or 0. */
typedef uint32_t u32x8 __attribute__((vector_size(32)));
typedef int32_t i32x8 __attribute__((vector_size(32)));
typedef uint64_t u64x4 __attribute__((vector_size(32)));

/* The 32-bit words of a frame from four bytes before its IP header, in host order. */
enum word {
	ETHER_TYPE, /* in its low half */
	VERSION_LENGTH,
	ID_FRAGMENT,
	TTL_PROTOCOL_CHECKSUM,
	SRC,
	DST,
	PORTS,
	UDP_LENGTH_CHECKSUM,
	WORDS,
};

bool weir_ipv4_avx2_is_supported(void)
{
	return __builtin_cpu_supports("avx2") != 0;
}

static inline uint8_t *word_at(const struct weir_routed *r, enum word word)
{
	return r->ip + sizeof(uint32_t) * word - sizeof(uint32_t);
}

static inline AVX2 u32x8 swap_bytes(u32x8 words)
{
	const __m128i order = _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);

	return (u32x8)_mm256_shuffle_epi8((__m256i)words, _mm256_broadcastsi128_si256(order));
}

/* Reads four words of each frame from `first` on, and transposes them: a frame is then a lane. */
static __rte_always_inline AVX2 void load_words(const struct weir_routed *r, enum word first,
						u32x8 *words)
{
	__m256i rows[4];

	for (unsigned int i = 0; i < 4; i++)
		rows[i] = _mm256_loadu2_m128i((const void *)word_at(&r[i + 4], first),
					      (const void *)word_at(&r[i], first));

	const __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
	const __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
	const __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
	const __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);

	words[first] = swap_bytes((u32x8)_mm256_unpacklo_epi64(low01, low23));
	words[first + 1] = swap_bytes((u32x8)_mm256_unpackhi_epi64(low01, low23));
	words[first + 2] = swap_bytes((u32x8)_mm256_unpacklo_epi64(high01, high23));
	words[first + 3] = swap_bytes((u32x8)_mm256_unpackhi_epi64(high01, high23));
}

/* Adds each lane's halves, as a ones' complement sum does with its carries. */
static inline AVX2 u32x8 fold(u32x8 sum)
{
	return (sum & 0xffff) + (sum >> 16);
}

/* Whether it begins as IPv4 without options does. */
static inline AVX2 i32x8 is_plain(const u32x8 *words, i32x8 packet_bytes)
{
	return ((words[ETHER_TYPE] & 0xffff) == WEIR_ETHER_IPV4) &
	       (words[VERSION_LENGTH] >> 24 == WEIR_IPV4_PLAIN) & (packet_bytes >= WEIR_IPV4_BYTES);
}

static inline AVX2 i32x8 is_ordinary(const u32x8 *words, i32x8 packet_bytes)
{
	const i32x8 total_bytes = (i32x8)(words[VERSION_LENGTH] & 0xffff);
	u32x8 sum = fold(words[VERSION_LENGTH]);

	for (enum word word = ID_FRAGMENT; word <= DST; word++)
		sum += fold(words[word]);
	return is_plain(words, packet_bytes) & (total_bytes >= WEIR_IPV4_BYTES) &
	       (total_bytes <= packet_bytes) & (fold(sum) == 0xffff) &
	       ((i32x8)(words[SRC] >> 24) < WEIR_IPV4_FIRST_MULTICAST) &
	       ((i32x8)(words[DST] >> 24) < WEIR_IPV4_FIRST_MULTICAST) &
	       ((i32x8)(words[TTL_PROTOCOL_CHECKSUM] >> 24) > 1);
}

/* As weir_ip_take_hop(), in the chosen lanes. */
static inline AVX2 void take_hop(const struct weir_routed *r, u32x8 word, i32x8 chosen)
{
	const u32x8 checksum = ~fold((~word & 0xffff) + 0xfeff) & 0xffff;
	const u32x8 changed = ((word - (1U << 24)) & 0xffff0000) | checksum;
	uint32_t lanes[LANES];

	_mm256_storeu_si256((void *)lanes,
			    (__m256i)swap_bytes(word ^ ((word ^ changed) & (u32x8)chosen)));
	for (unsigned int i = 0; i < LANES; i++)
		memcpy(word_at(&r[i], TTL_PROTOCOL_CHECKSUM), &lanes[i], sizeof(lanes[i]));
}

/* The product of the lanes' low halves. AVX2 has no wider one. */
static inline AVX2 u64x4 times_low(u64x4 x, uint64_t factor)
{
	return (u64x4)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x((uint32_t)factor));
}

static inline AVX2 u64x4 times(u64x4 x, uint64_t factor)
{
	return times_low(x, factor) +
	       ((times_low(x >> 32, factor) + times_low(x, factor >> 32)) << 32);
}

/* As weir_mix64(). The two go step by step together, so that each fills the other's waits. */
static __rte_always_inline AVX2 void mix(u64x4 x[2])
{
	for (unsigned int i = 0; i < 2; i++)
		x[i] = times(x[i] ^ x[i] >> 30, WEIR_MIX_FIRST);
	for (unsigned int i = 0; i < 2; i++)
		x[i] = times(x[i] ^ x[i] >> 27, WEIR_MIX_SECOND);
	for (unsigned int i = 0; i < 2; i++)
		x[i] ^= x[i] >> 31;
}

/* Joins halves into 64-bit lanes: those of frames 0, 1, 4 and 5, or else of 2, 3, 6 and 7. */
static inline AVX2 u64x4 widen(u32x8 low, u32x8 high, bool second)
{
	return (u64x4)(second ? _mm256_unpackhi_epi32((__m256i)low, (__m256i)high)
			      : _mm256_unpacklo_epi32((__m256i)low, (__m256i)high));
}

static inline AVX2 u32x8 load_qpns(const struct weir_routed *r)
{
	u32x8 qpns = {0};

	for (unsigned int i = 0; i < LANES; i++)
		qpns[i] = weir_bth_qpn(r[i].ip + WEIR_IPV4_BYTES + WEIR_UDP_BYTES);
	return qpns;
}

/* As weir_flow_hash(). */
static __rte_always_inline AVX2 void set_hashes(const struct weir_flow_hasher *hasher,
						struct weir_routed *r, const u32x8 *words,
						i32x8 packet_bytes)
{
	const u32x8 zeros = {0}, protocol = words[TTL_PROTOCOL_CHECKSUM] >> 16 & 0xff;
	const i32x8 has_ports = ((protocol == WEIR_IP_UDP) | (protocol == WEIR_IP_TCP)) &
				(packet_bytes >= WEIR_IPV4_BYTES + WEIR_OFFSET(udp, length)) &
				((words[ID_FRAGMENT] &
				  (WEIR_IPV4_MORE_FRAGMENTS | WEIR_IPV4_FRAGMENT_OFFSET)) == 0);
	const u32x8 ports = words[PORTS] & (u32x8)has_ports, dst_port = ports & 0xffff;
	const u32x8 rest_low =
		protocol | ports >> 16 << WEIR_SRC_PORT_SHIFT | dst_port << WEIR_DST_PORT_SHIFT;
	u32x8 rest_high = dst_port >> (32 - WEIR_DST_PORT_SHIFT);

	if (hasher->rest >> WEIR_QP_SHIFT != 0) {
		const i32x8 is_roce =
			(protocol == WEIR_IP_UDP) & (dst_port == WEIR_ROCE_UDP_PORT) &
			(packet_bytes >= WEIR_IPV4_BYTES + WEIR_UDP_BYTES + WEIR_BTH_BYTES);

		rest_high |= (load_qpns(r) & (u32x8)is_roce) << (WEIR_QP_SHIFT - 32);
	}

	u64x4 hashes[2];

	for (unsigned int i = 0; i < 2; i++) {
		const u64x4 src = widen(words[SRC], zeros, i) & hasher->src_ip;
		const u64x4 spread =
			times_low(src, WEIR_GOLDEN) + (times_low(src, WEIR_GOLDEN >> 32) << 32);

		hashes[i] =
			(hasher->seed ^ spread) + (widen(words[DST], zeros, i) & hasher->dst_ip);
	}
	mix(hashes);
	for (unsigned int i = 0; i < 2; i++)
		hashes[i] += widen(rest_low, rest_high, i) & hasher->rest;
	mix(hashes);
	for (unsigned int i = 0; i < 2; i++, r += 2) {
		r[0].hash = hashes[i][0];
		r[1].hash = hashes[i][1];
		r[4].hash = hashes[i][2];
		r[5].hash = hashes[i][3];
	}
}

static __rte_always_inline AVX2 uint32_t process(const struct weir_flow_hasher *hasher,
						 struct weir_routed *burst, unsigned int count,
						 bool takes_hop)
{
	uint8_t no_frame[WEIR_FRAME_HEAD_BYTES];
	uint32_t mask = 0;

	/* The spare lanes get an empty packet. */
	if (count % LANES != 0)
		memset(no_frame, 0, sizeof(no_frame));
	for (unsigned int i = count; i % LANES != 0; i++) {
		burst[i].ip = no_frame + WEIR_ETHER_BYTES;
		burst[i].parsed.packet_bytes = 0;
	}
	for (unsigned int at = 0; at < count; at += LANES) {
		struct weir_routed *r = burst + at;
		i32x8 packet_bytes = {0};
		u32x8 words[WORDS];

		for (unsigned int i = 0; i < LANES; i++)
			packet_bytes[i] = (int32_t)r[i].parsed.packet_bytes;
		load_words(r, ETHER_TYPE, words);
		load_words(r, SRC, words);

		const i32x8 ordinary = takes_hop ? is_ordinary(words, packet_bytes)
						 : is_plain(words, packet_bytes);
		const uint32_t lanes = (uint32_t)_mm256_movemask_ps((__m256)ordinary);

		if (lanes == 0)
			continue;
		mask |= lanes << at;
		if (takes_hop)
			take_hop(r, words[TTL_PROTOCOL_CHECKSUM], ordinary);
		set_hashes(hasher, r, words, packet_bytes);
	}
	return mask;
}

AVX2 uint32_t weir_ipv4_avx2_take_hop(const struct weir_flow_hasher *hasher,
				      struct weir_routed *burst, unsigned int count)
{
	return process(hasher, burst, count, true);
}

AVX2 uint32_t weir_ipv4_avx2_hash(const struct weir_flow_hasher *hasher, struct weir_routed *burst,
				  unsigned int count)
{
	return process(hasher, burst, count, false);
}
#else
bool weir_ipv4_avx2_is_supported(void)
{
	return false;
}

uint32_t weir_ipv4_avx2_take_hop(__rte_unused const struct weir_flow_hasher *hasher,
				 __rte_unused struct weir_routed *burst,
				 __rte_unused unsigned int count)
{
	return 0;
}

uint32_t weir_ipv4_avx2_hash(__rte_unused const struct weir_flow_hasher *hasher,
			     __rte_unused struct weir_routed *burst,
			     __rte_unused unsigned int count)
{
	return 0;
}
#endif
