/* SPDX-License-Identifier: BSD-3-Clause */
/* CM's messages, held against a capture of Linux's. */
#include <glib.h>
#include <pcap.h>

#include "support/unit.h"

#include "wire/mad.h"

static void check_req(const uint8_t *frame, const struct weir_headers *headers,
		      const struct weir_cm_message *req)
{
	const struct weir_ip src = weir_ip_src(frame + headers->l3_at);

	assert_true(weir_ip_equal(&req->src, &src));
	assert_int_equal(req->guid, weir_cm_guid(WEIR_GET(frame, ether, src)));
	assert_int_equal(req->service_id, weir_cm_service_id((uint16_t)req->service_id));
	assert_int_equal(req->flow_label,
			 weir_cm_flow_label(req->src_port, (uint16_t)req->service_id));
	assert_int_equal(req->offer.pmtu_bytes, 1024);
}

static void test_linux_messages_are_written_again_byte_for_byte(UNUSED void **state)
{
	char *path = g_build_filename(getenv("WEIR_TEST_DATA") ?: "/nonexistent",
				      "ecosystem/captures/rdma-cm-perftest.pcap", NULL);
	char why[PCAP_ERRBUF_SIZE];
	pcap_t *capture = pcap_open_offline(path, why);
	struct pcap_pkthdr *record;
	unsigned int kinds = 0;
	bool is_port_of_req[UINT16_MAX + 1] = {false};

	/* skip() leaves by longjmp(), which would pass over a cleanup attribute. */
	g_free(path);
	if (capture == NULL)
		skip();
	for (const uint8_t *frame; pcap_next_ex(capture, &record, &frame) == 1;) {
		struct weir_cm_message message;
		struct weir_headers headers;
		uint8_t mad[WEIR_MAD_BYTES];

		if (weir_parse(frame, record->caplen, record->len, &headers) != WEIR_FRAME_ROCE)
			continue;
		/* The first connection is rping's, whose queue pairs both use the REQ's label. */
		if (!weir_is_mad(frame, &headers)) {
			assert_true((kinds & 1U << WEIR_CM_DREQ) != 0 ||
				    is_port_of_req[WEIR_GET(frame + headers.l4_at, udp, src_port)]);
			continue;
		}
		assert_true(weir_cm_read(frame, record->caplen, &headers, &message));
		weir_cm_write(mad, &message);
		assert_memory_equal(mad, frame + headers.payload_at, sizeof(mad));
		if (message.kind == WEIR_CM_REQ)
			check_req(frame, &headers, &message);
		is_port_of_req[weir_roce_label_port(message.flow_label)] = true;
		kinds |= 1U << message.kind;
	}
	pcap_close(capture);
	assert_int_equal(kinds | 1U << WEIR_CM_MRA, (1U << WEIR_CM_KINDS) - 1);
}

static void test_other_datagrams_are_not_read(UNUSED void **state)
{
	/* Of the Q_Key, the base version, the class, its version, the method and the attribute. */
	static const unsigned int offsets[] = {12, 20, 21, 22, 23, 36, 37};
	struct weir_headers headers = {.payload_at = 20, .payload_bytes = WEIR_MAD_BYTES};
	struct weir_cm_message message = {.kind = WEIR_CM_DREP};
	uint8_t packet[WEIR_MAD_PACKET_BYTES];

	weir_cm_write(weir_mad_begin(packet, 0), &message);
	assert_true(weir_cm_read(packet, sizeof(packet), &headers, &message));
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		packet[offsets[i]]++;
		assert_false(weir_cm_read(packet, sizeof(packet), &headers, &message));
		packet[offsets[i]]--;
	}
	headers.payload_bytes -= 4;
	assert_false(weir_cm_read(packet, sizeof(packet), &headers, &message));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_linux_messages_are_written_again_byte_for_byte),
		cmocka_unit_test(test_other_datagrams_are_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
