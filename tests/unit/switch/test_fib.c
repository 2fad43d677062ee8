/* SPDX-License-Identifier: BSD-3-Clause */
/* Longest-prefix match, against a search of every entry. */
#include "support/unit.h"

#include "base/rng.h"
#include "spec/prefix.h"
#include "switch/fib.h"

#define ENTRIES 300
#define TOGETHER 30

/* An address that shares a prefix of random length with `near`, so that prefixes nest. */
static struct weir_ip stray(struct weir_rng *rng, struct weir_ip near)
{
	const unsigned int bits = 8 * weir_ip_bytes(&near);

	for (unsigned int bit = weir_rng_below(rng, bits + 1); bit < bits; bit++)
		near.bytes[bit / 8] ^= (weir_rng_next(rng) & 0x80) >> bit % 8;
	return near;
}

static uint32_t search(const struct weir_fib_entry *entries, const struct weir_ip *ip)
{
	uint64_t best = WEIR_FIB_NONE;

	for (const struct weir_fib_entry *entry = entries; entry < entries + ENTRIES; entry++) {
		const uint64_t rank = (uint64_t)entry->prefix.bits << 32 | entry->value;

		if (weir_prefix_holds(&entry->prefix, ip) && rank > best)
			best = rank;
	}
	return (uint32_t)best;
}

static void it_agrees_with_a_search(void **state UNUSED)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
		struct weir_fib_entry entries[ENTRIES];
		struct weir_fib fib;

		for (uint32_t i = 0; i < ENTRIES; i++) {
			const struct weir_ip ip =
				stray(&rng, i < 2 ? (struct weir_ip){.version = 4 + 2 * i}
						  : entries[weir_rng_below(&rng, i)].prefix.ip);

			entries[i] = (struct weir_fib_entry){
				{ip, weir_rng_below(&rng, 8 * weir_ip_bytes(&ip) + 1)}, i + 1};
		}
		weir_fib_build(&fib, entries, ENTRIES);
		for (uint32_t first = 0; first < 10 * ENTRIES; first += TOGETHER) {
			struct weir_ip ips[TOGETHER + 1] = {0};
			struct weir_fib_walk walks[TOGETHER];
			uint32_t values[TOGETHER];

			for (uint32_t i = 0; i < TOGETHER; i++) {
				ips[i] = stray(&rng, entries[(first + i) % ENTRIES].prefix.ip);
				walks[i] = weir_fib_walk(ips[i].version, ips[i].bytes, &values[i]);
			}
			weir_fib_find_all(&fib, walks, TOGETHER);
			for (uint32_t i = 0; i < TOGETHER; i++) {
				if (values[i] != search(entries, &ips[i]) ||
				    values[i] != weir_fib_find(&fib, ips[i].version, ips[i].bytes))
					fail_msg("seed %d, address %u", (int)seed, first + i);
			}
		}
		weir_fib_free(&fib);
	}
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
