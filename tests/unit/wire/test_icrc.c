/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/rng.h"
#include "wire/icrc.h"
#include "wire/parse.h"

/* The definition, a bit at a time, with the variant fields listed afresh. */
static uint32_t reference_icrc(const uint8_t *ip, uint32_t bytes)
{
	static const unsigned int v4[] = {1, 8, 10, 11, 26, 27, 32};
	static const unsigned int v6[] = {1, 2, 3, 7, 46, 47, 52};
	uint8_t input[8 + WEIR_MAX_FRAME_BYTES];
	uint32_t crc = UINT32_MAX;

	memset(input, 0xff, 8);
	memcpy(input + 8, ip, bytes);
	for (unsigned int i = 0; i < 7; i++)
		input[8 + (ip[0] == 0x45 ? v4 : v6)[i]] = 0xff;
	if (ip[0] != 0x45)
		input[8] |= 0x0f;
	for (uint32_t i = 0; i < 8 + bytes; i++) {
		crc ^= input[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

static void every_way_agrees_with_the_definition(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);

	for (int round = 0; round < 500; round++) {
		uint8_t ip[WEIR_MAX_FRAME_BYTES] = {0};
		uint32_t least = round % 2 ? 40 : 60;
		uint32_t head = least + weir_rng_below(&rng, WEIR_ICRC_HEAD_BYTES - least + 1);
		uint32_t bytes = head + weir_rng_below(&rng, round % 3 ? sizeof(ip) - head : 3);

		for (uint32_t i = 0; i < head; i++)
			ip[i] = (uint8_t)weir_rng_next(&rng);
		ip[0] = round % 2 ? 0x45 : 0x60 | (ip[0] & 0x0f);

		uint32_t expected = reference_icrc(ip, bytes);

		assert_int_equal(weir_icrc(ip, bytes), expected);
		/* Wherever a bit is set among the zeros, it counts. */
		if (bytes > head)
			ip[round % 5 ? head + weir_rng_below(&rng, bytes - head) : bytes - 1] = 4;
		assert_int_equal(weir_icrc(ip, bytes), reference_icrc(ip, bytes));
		/* What lies after the head must not be looked at. */
		memset(ip + head, 0xa5, sizeof(ip) - head);
		assert_int_equal(weir_icrc_sparse(ip, head, bytes), expected);
		assert_int_equal(weir_icrc_sparse_portable(ip, head, bytes), expected);
	}
}

static void patching_agrees_with_the_definition(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(2, WEIR_RNG_TEST, 0);

	for (int round = 0; round < 100; round++) {
		uint8_t ip[WEIR_MAX_FRAME_BYTES - WEIR_ETHER_BYTES] = {0x45};
		const uint32_t bytes = 48 + weir_rng_below(&rng, round % 2 ? sizeof(ip) - 48 : 2);
		const uint32_t at[WEIR_ICRC_WORDS] = {20, 36, 44};
		struct weir_icrc_model model = {.icrc = reference_icrc(ip, bytes)};
		uint32_t changes[1][WEIR_ICRC_WORDS], icrc;

		for (unsigned int w = 0; w < WEIR_ICRC_WORDS; w++) {
			model.after_bytes[w] = bytes - at[w] - 4;
			changes[0][w] = (uint32_t)weir_rng_next(&rng);
			weir_put32(ip + at[w], changes[0][w]);
		}
		weir_icrc_patch(&model, changes, &icrc, 1);
		assert_int_equal(icrc, reference_icrc(ip, bytes));
		weir_icrc_patch_portable(&model, changes, &icrc, 1);
		assert_int_equal(icrc, reference_icrc(ip, bytes));
	}
}

static void a_term_agrees_with_the_definition(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(3, WEIR_RNG_TEST, 0);

	for (int round = 0; round < 100; round++) {
		uint8_t ip[WEIR_MAX_FRAME_BYTES - WEIR_ETHER_BYTES] = {0x45};
		const uint32_t at = 36;
		const uint32_t bytes = 52 + weir_rng_below(&rng, round % 2 ? sizeof(ip) - 52 : 2);
		const uint64_t first = weir_rng_next(&rng), second = weir_rng_next(&rng);
		uint32_t term = reference_icrc(ip, bytes);

		weir_put64(ip + at, first);
		weir_put64(ip + at + 8, second);
		term ^= reference_icrc(ip, bytes);
		assert_int_equal(weir_icrc_term(first, second, bytes - at), term);
		assert_int_equal(weir_icrc_term_portable(first, second, bytes - at), term);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_way_agrees_with_the_definition),
		cmocka_unit_test(patching_agrees_with_the_definition),
		cmocka_unit_test(a_term_agrees_with_the_definition),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
