/* SPDX-License-Identifier: BSD-3-Clause */
/* Longest-prefix match, against a search of every entry. */
#include "support/unit.h"

#include "base/rng.h"
#include "spec/prefix.h"
#include "switch/tables/fib.h"

#define ENTRIES 1200
#define TOGETHER 30

/* An address that shares a prefix of random length with `near`, so that prefixes nest. */
static struct weir_ip stray(struct weir_rng *rng, struct weir_ip near)
{
	const unsigned int bits = 8 * weir_ip_bytes(&near);

	for (unsigned int bit = weir_rng_below(rng, bits + 1); bit < bits; bit++)
		near.bytes[bit / 8] ^= (weir_rng_next(rng) & 0x80) >> bit % 8;
	return near;
}

static uint32_t search(const struct weir_fib_entry *entries, uint32_t count,
		       const struct weir_ip *ip)
{
	uint64_t best = WEIR_FIB_NONE;

	for (const struct weir_fib_entry *entry = entries; entry < entries + count; entry++) {
		const uint64_t rank = (uint64_t)entry->prefix.bits << 32 | entry->value;

		if (weir_prefix_holds(&entry->prefix, ip) && rank > best)
			best = rank;
	}
	return (uint32_t)best;
}

static void it_agrees_with_a_search(void **state UNUSED)
{
	unsigned int packed = 0;

	for (uint64_t seed = 1; seed <= 20; seed++) {
		const uint32_t count = seed * ENTRIES / 20;
		struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
		struct weir_fib_entry entries[ENTRIES];
		struct weir_fib fib;

		for (uint32_t i = 0; i < count; i++) {
			const struct weir_ip ip =
				stray(&rng, i < 2 ? (struct weir_ip){.version = 4 + 2 * i}
						  : entries[weir_rng_below(&rng, i)].prefix.ip);

			entries[i] = (struct weir_fib_entry){
				{ip, weir_rng_below(&rng, 8 * weir_ip_bytes(&ip) + 1)}, i + 1};
		}
		weir_fib_build(&fib, entries, count);
		for (uint32_t first = 0; first < 3 * ENTRIES; first += TOGETHER) {
			struct weir_ip ips[TOGETHER];
			const uint8_t *addresses[TOGETHER];
			uint32_t values[TOGETHER];

			for (uint32_t i = 0; i < TOGETHER; i++) {
				/* Every other time, all are near each other. */
				ips[i] = stray(&rng, entries[(first + i) % count].prefix.ip);
				if (first / TOGETHER % 2 != 0 && i > 0) {
					ips[i].version = ips[0].version;
					memcpy(ips[i].bytes, ips[0].bytes, first % 7);
				}
				addresses[i] = ips[i].bytes;
				values[i] = fib.roots[ips[i].version != 4];
			}
			if (fib.is_packed)
				weir_fib_find_all(&fib, addresses, values, TOGETHER);
			for (uint32_t i = 0; i < TOGETHER; i++) {
				const uint32_t best = search(entries, count, &ips[i]);

				if (weir_fib_find(&fib, ips[i].version, ips[i].bytes) != best ||
				    (fib.is_packed && values[i] != best))
					fail_msg("seed %d, address %u", (int)seed, first + i);
			}
		}
		packed += fib.is_packed;
		weir_fib_free(&fib);
	}
	assert_in_range(packed, 1, 19);
}

static void a_default_route_is_of_one_version(void **state UNUSED)
{
	struct weir_fib_entry entry = {{.ip.version = 6}, 7};
	const uint8_t bytes[16] = {10};
	struct weir_fib fib;

	weir_fib_build(&fib, &entry, 1);
	assert_int_equal(weir_fib_find(&fib, 6, bytes), 7);
	assert_int_equal(weir_fib_find(&fib, 4, bytes), WEIR_FIB_NONE);
	weir_fib_free(&fib);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_agrees_with_a_search),
		cmocka_unit_test(a_default_route_is_of_one_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
