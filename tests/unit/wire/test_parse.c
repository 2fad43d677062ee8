/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/rng.h"
#include "frames.h"

/* Parses a copy of exactly `held_bytes`, so that ASan sees any read beyond them. */
static enum weir_frame_kind parse(const uint8_t *frame, uint32_t held_bytes, uint32_t frame_bytes,
				  struct weir_headers *h)
{
	uint8_t *copy = memcpy(malloc(held_bytes ?: 1), frame, held_bytes);
	enum weir_frame_kind kind = weir_parse(copy, held_bytes, frame_bytes, h);

	free(copy);
	return kind;
}

static void finds_the_payload_and_needs_every_header(void **state UNUSED)
{
	static const struct {
		struct test_packet packet;
		uint32_t payload_at;
	} cases[] = {
		{{.opcode = WEIR_OP_SEND_ONLY, .payload_bytes = 5}, 54},
		{{.opcode = WEIR_OP_WRITE_ONLY_IMM, .payload_bytes = 6, .vlan = 7}, 78},
		{{.opcode = WEIR_OP_READ_LAST, .payload_bytes = 7, .ipv6 = true}, 78},
		{{.opcode = WEIR_OP_ACK}, 58},
		{{.opcode = WEIR_OP_CNP}, 70},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		uint8_t frame[WEIR_MAX_FRAME_BYTES];
		uint32_t bytes = test_frame(frame, &cases[i].packet);
		struct weir_headers h;

		/* With an FCS after it. */
		assert_int_equal(parse(frame, bytes, bytes + 4, &h), WEIR_FRAME_ROCE);
		assert_int_equal(h.payload_at, cases[i].payload_at);
		assert_int_equal(h.payload_bytes, cases[i].packet.payload_bytes);
		assert_int_equal(h.end_at, bytes);
		assert_int_equal(h.tci, cases[i].packet.vlan ?: -1);
		for (uint32_t cut = 0; cut < bytes; cut++) {
			assert_int_equal(parse(frame, cut, cut, &h), WEIR_FRAME_MALFORMED);
			assert_int_equal(parse(frame, cut, bytes, &h),
					 cut < cases[i].payload_at ? WEIR_FRAME_MALFORMED
								   : WEIR_FRAME_ROCE);
		}
	}
}

static void one_changed_byte_decides_the_kind(void **state UNUSED)
{
	static const struct {
		uint8_t at, value;
		enum weir_frame_kind kind;
	} cases[] = {
		{13, 0x06, WEIR_FRAME_OTHER}, /* ARP */
		{14, 0x44, WEIR_FRAME_MALFORMED}, /* an IP header of 16 bytes */
		{14, 0x4f, WEIR_FRAME_MALFORMED}, /* one longer than its packet */
		{14, 0x65, WEIR_FRAME_MALFORMED}, /* the wrong version */
		{17, 19, WEIR_FRAME_MALFORMED}, /* a packet shorter than its header */
		{17, 49, WEIR_FRAME_MALFORMED}, /* one longer than its frame */
		{20, 0x20, WEIR_FRAME_IP}, /* a first fragment */
		{21, 0x01, WEIR_FRAME_IP}, /* a last fragment */
		{23, 6, WEIR_FRAME_IP}, /* TCP */
		{37, 0, WEIR_FRAME_UDP}, /* another port */
		{39, 27, WEIR_FRAME_MALFORMED}, /* UDP is shorter than its IP packet */
		{38, 16, WEIR_FRAME_TRIMMED}, /* or longer */
		{42, WEIR_OP_WRITE_ONLY, WEIR_FRAME_MALFORMED}, /* no room for a RETH */
		{43, 0x10, WEIR_FRAME_MALFORMED}, /* no room for a pad */
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		uint8_t frame[WEIR_MAX_FRAME_BYTES];
		uint32_t bytes = test_frame(frame, &(struct test_packet){.opcode = WEIR_OP_ACK});
		struct weir_headers h;

		frame[cases[i].at] = cases[i].value;
		assert_int_equal(parse(frame, bytes, bytes, &h), cases[i].kind);
	}
}

static void offsets_stay_inside_a_mangled_frame(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	unsigned int seen = 0;

	for (int round = 0; round < 100000; round++) {
		uint8_t frame[WEIR_MAX_FRAME_BYTES];
		struct test_packet packet = {
			.opcode = round % 24, .ipv6 = round % 5 == 0, .vlan = round % 7 == 0};
		uint32_t bytes = test_frame(frame, &packet);
		uint32_t held_bytes = bytes - weir_rng_below(&rng, 2) * weir_rng_below(&rng, bytes);
		struct weir_headers h;

		for (int i = 0; i < 3; i++)
			frame[weir_rng_below(&rng, bytes)] ^= 1 << weir_rng_below(&rng, 8);

		enum weir_frame_kind kind = parse(frame, held_bytes, bytes, &h);

		seen |= 1U << kind;
		if (kind >= WEIR_FRAME_IP)
			assert_true(h.l3_at < h.l4_at && h.l4_at <= h.end_at && h.end_at <= bytes);
		if (kind >= WEIR_FRAME_UDP)
			assert_true(h.payload_at <= held_bytes &&
				    h.payload_at + h.payload_bytes <= h.end_at);
	}
	assert_int_equal(seen, (2U << WEIR_FRAME_ROCE) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_payload_and_needs_every_header),
		cmocka_unit_test(one_changed_byte_decides_the_kind),
		cmocka_unit_test(offsets_stay_inside_a_mangled_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
