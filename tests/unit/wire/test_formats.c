/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/macros.h"
#include "wire/ip.h"
#include "wire/pfc.h"
#include "wire/roce.h"

static struct weir_ip ip(const char *text)
{
	struct weir_ip parsed;

	assert_true(weir_ip_parse(text, &parsed));
	return parsed;
}

static void pfc_has_the_standard_layout(void **state UNUSED)
{
	uint8_t expected[60] = {0x01, 0x80, 0xc2,	 0,    0,	    1,	  2, 0,
				0,    0,    0,		 9,    0x88,	    0x08, 1, 1,
				0,    0x88, [24] = 0x12, 0x34, [32] = 0xff, 0xff};
	struct weir_pfc sent = {.enabled = 0x88, .quanta = {[3] = 0x1234, [7] = 0xffff}}, read;
	uint8_t frame[60];

	weir_pfc_write(frame, UINT64_C(0x020000000009), &sent);
	assert_memory_equal(frame, expected, 60);
	assert_int_equal(weir_pfc_read(frame, 34, &read), WEIR_PAUSE_PFC);
	assert_int_equal(read.enabled, sent.enabled);
	assert_memory_equal(read.quanta, sent.quanta, sizeof(sent.quanta));
	assert_int_equal(weir_pfc_read(frame, 33, &read), WEIR_PAUSE_INVALID);

	frame[14] = 0; /* 802.3x has its time where PFC has its vector */
	assert_int_equal(weir_pfc_read(frame, 60, &read), WEIR_PAUSE_LINK);
	assert_int_equal(read.enabled, 0);
	assert_int_equal(read.quanta[0], 0x88);
	frame[15] = 2;
	assert_int_equal(weir_pfc_read(frame, 60, &read), WEIR_PAUSE_INVALID);
	expected[5] = 2;
	assert_int_equal(weir_pfc_read(expected, 60, &read), WEIR_PAUSE_INVALID);
}

static void a_quantum_is_512_bit_times(void **state UNUSED)
{
	assert_int_equal(weir_pfc_quanta_to_ps(1, 1000000000), 512 * WEIR_NS);
	assert_int_equal(weir_pfc_quanta_to_ps(65535, 100000000000), 335539200);
}

static void ip_addresses_count_across_bytes(void **state UNUSED)
{
	static const char *const cases[][2] = {{"10.0.0.255", "10.0.1.1"},
					       {"fd00::ffff:ffff:ffff:ffff", "fd00:0:0:1::1"}};
	char text[WEIR_IP_TEXT_BYTES];

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct weir_ip base = ip(cases[i][0]), other = ip(cases[!i][0]);
		struct weir_ip sum = weir_ip_add(&base, 2);
		unsigned int shared_bits = i == 0 ? 23 : 63;

		assert_string_equal(weir_ip_format(&sum, text), cases[i][1]);
		assert_int_equal(weir_ip_offset(&base, &sum), 2);
		assert_int_equal(weir_ip_offset(&sum, &base), -1);
		assert_int_equal(weir_ip_offset(&base, &other), -1);
		assert_true(weir_ip_same_subnet(&base, &sum, 0));
		assert_true(weir_ip_same_subnet(&base, &sum, shared_bits));
		assert_false(weir_ip_same_subnet(&base, &sum, shared_bits + 1));
		assert_false(weir_ip_same_subnet(&base, &other, 0));
	}
}

static void only_whole_addresses_parse(void **state UNUSED)
{
	static const char *const bad[] = {"",
					  "10.0.0",
					  "10.0.0.256",
					  "10.0.0.1/24",
					  "::1::",
					  "02:00:00:00:00",
					  "02:00:00:00:00:0",
					  "02:00:00:00:00:00:00",
					  "0g:00:00:00:00:00"};
	char text[WEIR_MAC_TEXT_BYTES];
	struct weir_ip parsed;
	uint64_t mac;

	for (size_t i = 0; i < WEIR_DIM(bad); i++)
		assert_false(weir_ip_parse(bad[i], &parsed) || weir_mac_parse(bad[i], &mac));
	assert_true(weir_mac_parse("01-80-C2-00-00-0E", &mac));
	assert_string_equal(weir_mac_format(mac, text), "01:80:c2:00:00:0e");
	assert_true(weir_mac_is_group(mac) && weir_mac_is_link_local(mac));
	assert_false(weir_mac_is_link_local(mac + 2));
}

static uint16_t header_checksum(const uint8_t *header)
{
	uint32_t sum = 0;

	for (int i = 0; i < WEIR_IPV4_BYTES; i += 2)
		sum += i == 10 ? 0 : weir_get16(header + i);
	return 0xfffe - (sum - 1) % 0xffff;
}

/* The ID takes the checksum through all of its values, and so through both zeros. */
static void marking_mends_every_ipv4_checksum(void **state UNUSED)
{
	struct weir_ip host = ip("192.0.2.1");
	uint8_t header[WEIR_IPV6_BYTES]; /* weir_ip_write() wants room for either */

	for (uint32_t i = 0; i < 3 << 16; i++) {
		weir_ip_write(header, &host, &host, 0x69 + (i >> 16), WEIR_IP_UDP, 64);
		weir_put16(header + 4, (uint16_t)i);
		weir_put16(header + 10, header_checksum(header));
		weir_ip_mark(header);
		assert_int_equal(header[1], 0x6b);
		assert_int_equal(weir_get16(header + 10), header_checksum(header));
	}
}

static void marking_keeps_the_ipv6_flow_label(void **state UNUSED)
{
	uint8_t header[WEIR_IPV6_BYTES] = {0x66, 0xa1, 0x23, 0x45};

	weir_ip_mark(header);
	assert_int_equal(weir_get32(header), 0x66b12345);
	assert_int_equal(weir_ip_traffic_class(header), 0x6b);
}

/* As captured between a ConnectX and Soft-RoCE. */
static void source_ports_are_those_of_linux(void **state UNUSED)
{
	assert_int_equal(weir_roce_source_port(0x11, 0xc4), 0xcd04);
	assert_int_equal(weir_roce_source_port(0xc4, 0x11), 0xcd04);
	assert_int_equal(weir_roce_source_port(0x12, 0xc5), 52698);
}

static void psns_compare_across_the_wrap(void **state UNUSED)
{
	assert_int_equal(weir_psn_diff(1, 0xffffff), 2);
	assert_int_equal(weir_psn_diff(0xffffff, 1), -2);
	assert_int_equal(weir_psn_diff(0x7fffff, 0), 0x7fffff);
	assert_int_equal(weir_psn_diff(0x800000, 0), -0x800000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pfc_has_the_standard_layout),
		cmocka_unit_test(a_quantum_is_512_bit_times),
		cmocka_unit_test(ip_addresses_count_across_bytes),
		cmocka_unit_test(only_whole_addresses_parse),
		cmocka_unit_test(marking_mends_every_ipv4_checksum),
		cmocka_unit_test(marking_keeps_the_ipv6_flow_label),
		cmocka_unit_test(source_ports_are_those_of_linux),
		cmocka_unit_test(psns_compare_across_the_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
