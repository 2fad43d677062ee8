/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/rng.h"
#include "wire/ether.h"
#include "wire/uet.h"

/* CRC-32C's definition, a bit at a time. */
static uint32_t reference_crc(const uint8_t *data, uint32_t bytes)
{
	uint32_t crc = UINT32_MAX;

	for (uint32_t i = 0; i < bytes; i++) {
		crc ^= data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	return ~crc;
}

/* The check value of CRC-32C, and the first example of RFC 3720, appendix B.4. */
static void the_crc_gives_the_published_values(void **state UNUSED)
{
	static const uint8_t zeros[32];

	assert_int_equal(weir_uet_crc((const uint8_t *)"123456789", 9), 0xe3069283);
	assert_int_equal(weir_uet_crc_sparse(zeros, 8, sizeof(zeros)), 0x8a9136aa);
}

static void zeros_that_are_skipped_count_all_the_same(void **state UNUSED)
{
	struct weir_rng rng = {1};

	for (unsigned int round = 0; round < 600; round++) {
		uint8_t data[WEIR_MAX_FRAME_BYTES] = {0};
		const uint32_t head_bytes = (uint32_t)weir_rng_below(&rng, 130);
		const uint32_t bytes =
			head_bytes + (uint32_t)weir_rng_below(&rng, round % 4 != 0 ? 20 : 9000);

		for (uint32_t i = 0; i < head_bytes; i++)
			data[i] = (uint8_t)weir_rng_next(&rng);
		assert_int_equal(weir_uet_crc_sparse(data, head_bytes, bytes),
				 reference_crc(data, bytes));
		assert_int_equal(weir_uet_crc(data, bytes), reference_crc(data, bytes));

		/* A frame in virtual time holds its CRC where the zeros would be. */
		const uint32_t crc = reference_crc(data, bytes);

		memset(data + head_bytes, 0xff, 8);
		assert_int_equal(weir_uet_crc_sparse(data, head_bytes, bytes), crc);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_crc_gives_the_published_values),
		cmocka_unit_test(zeros_that_are_skipped_count_all_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
