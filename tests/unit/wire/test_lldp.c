/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP's parser on frames that are wrong. tests/e2e/test_dcbx.py holds it against tshark. */
#include <stdlib.h>

#include "support/unit.h"

#include "base/rng.h"
#include "wire/lldp.h"

#define CHASSIS "\x02\x02\x07x"
#define PORT "\x04\x02\x07y"
#define TTL "\x06\x02\x00\x78"
#define PFC "\xfe\x06\x00\x80\xc2\x0b\x88\x08"
#define READ(text, pdu) read_alone((const uint8_t *)(text), sizeof(text) - 1, pdu)

/* From an allocation of just that size, so that a sanitizer sees any read beyond it. */
static bool read_alone(const uint8_t *tlvs, uint32_t bytes, struct weir_lldpdu *pdu)
{
	uint8_t *copy = malloc(bytes ?: 1);
	const bool valid = weir_lldp_read(memcpy(copy, tlvs, bytes), bytes, 2, pdu);

	free(copy);
	return valid;
}

static void the_first_three_tlvs_are_required_once_and_in_order(void **state UNUSED)
{
	struct weir_lldpdu pdu;

	assert_true(READ(CHASSIS PORT TTL, &pdu));
	assert_int_equal(pdu.ttl_s, 120);
	assert_false(READ("", &pdu));
	assert_false(READ(CHASSIS PORT, &pdu));
	assert_false(READ(PORT CHASSIS TTL, &pdu));
	assert_false(READ(CHASSIS PORT PFC TTL, &pdu));
	assert_false(READ(CHASSIS PORT TTL TTL, &pdu));
	assert_false(READ("\x02\x01\x07" PORT TTL, &pdu));
	assert_false(READ(CHASSIS PORT TTL "\x0a\x05name", &pdu));
}

static void a_short_optional_tlv_is_left_out_and_nothing_after_the_end_counts(void **state UNUSED)
{
	struct weir_lldpdu pdu;

	assert_true(READ(CHASSIS PORT TTL PFC, &pdu) && pdu.has_pfc && pdu.pfc_willing);
	assert_true(READ(CHASSIS PORT TTL "\xfe\x05\x00\x80\xc2\x0b\x88", &pdu) && !pdu.has_pfc);
	assert_true(READ(CHASSIS PORT TTL "\0\0" PFC "\xff\xff", &pdu) && !pdu.has_pfc);
}

static void damaged_frames_are_read_within_their_bounds(void **state UNUSED)
{
	struct weir_lldpdu pdu, again;
	struct weir_rng rng = {1};
	uint8_t frame[2048], damaged[2048];
	unsigned int valid = 0;

	assert_true(READ(CHASSIS PORT TTL PFC, &pdu));
	pdu.has_ets = pdu.has_recommendation = pdu.has_applications = true;
	pdu.max_classes = WEIR_ETS_CLASSES;
	pdu.application_count = WEIR_LLDP_MAX_APPLICATIONS;
	pdu.management = (struct weir_ip){6, {0xfd, 1}};

	const uint32_t bytes = weir_lldp_write(frame, &pdu) - WEIR_ETHER_BYTES;

	assert_true(read_alone(frame + WEIR_ETHER_BYTES, bytes, &again));
	assert_memory_equal(&pdu, &again, sizeof(pdu));
	for (unsigned int i = 0; i < 20000; i++) {
		memcpy(damaged, frame + WEIR_ETHER_BYTES, bytes);
		for (unsigned int n = 0; n < 3; n++)
			damaged[weir_rng_next(&rng) % 128] = (uint8_t)weir_rng_next(&rng);
		valid +=
			read_alone(damaged, i % 2 != 0 ? bytes : weir_rng_next(&rng) % 128, &again);
	}
	assert_in_range(valid, 1000, 19000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_three_tlvs_are_required_once_and_in_order),
		cmocka_unit_test(a_short_optional_tlv_is_left_out_and_nothing_after_the_end_counts),
		cmocka_unit_test(damaged_frames_are_read_within_their_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
