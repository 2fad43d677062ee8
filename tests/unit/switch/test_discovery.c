/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's ARP and neighbour discovery, and the frames that wait for them. */
#include <stdio.h>

#include "routed.h"
#include "spec/prefix.h"
#include "switch/router.h"

#define STATION_1(version) ((version) == 4 ? "10.0.1.2" : "fd00:1::2")

static struct weir_neighbour_message take_message(struct rig *rig, unsigned int port)
{
	struct rte_mbuf *frame = take(rig, port);
	struct weir_neighbour_message message;
	struct weir_headers headers;

	assert_non_null(frame);
	weir_parse(weir_frame_data(frame), frame->data_len, frame->data_len, &headers);
	assert_true(
		weir_neighbour_read(weir_frame_data(frame), frame->data_len, &headers, &message));
	weir_pool_put(rig->pools, frame);
	return message;
}

static void expect_question(struct rig *rig, unsigned int port, unsigned int version)
{
	const struct weir_neighbour_message message = take_message(rig, port);
	const struct weir_ip own = address_at(port, version, 1),
			     peer = address_at(port, version, 2);

	assert_false(message.is_reply);
	assert_true(weir_ip_equal(&message.target, &peer) &&
		    weir_ip_equal(&message.requester, &own));
	assert_int_equal(message.requester_mac, rig->ports[port]->spec->mac);
}

static void frames_wait_in_order_for_the_answer(void **state UNUSED)
{
	for (unsigned int workers = 1; workers <= 3; workers++) {
		struct rig *rig = ROUTER("", .strangers = true, .workers = workers);

		WEIR_FOR_EACH_VERSION(version) {
			for (uint32_t i = 0; i < 5; i++)
				SEND(rig, .dst = STATION_1(version), .priority = ROCE,
				     .bytes = 100 + i);
			expect_question(rig, 1, version);
			assert_int_equal(outlets(rig), 0);
			assert_audit(rig);
			introduce(rig, 1, version);
			for (uint32_t i = 0; i < 5; i++) {
				const struct shape shape = take_shape(rig, 1);

				assert_int_equal(shape.bytes, 100 + i);
				assert_int_equal(shape.to, 1);
			}
			/* Every worker has heard. */
			assert_int_equal(
				ROUTE(rig, .from = 2, .dst = STATION_1(version), .priority = ROCE),
				1);
			assert_int_equal(outlets(rig), 0);
		}
		rig_finish(rig);
	}
}

static void few_frames_wait_and_not_for_long(void **state UNUSED)
{
	struct rig *rig = ROUTER("", .strangers = true);

	introduce(rig, 0, 4);
	for (int i = 0; i < WEIR_ROUTER_HELD_FRAMES + 10; i++)
		SEND(rig, .dst = "10.0.1.2");
	advance_to(rig, WEIR_S - WEIR_MS);
	assert_int_equal(DROPS(rig, 0, no_neighbour), 10);
	assert_int_equal(drain(rig, 1), 10);
	advance_to(rig, WEIR_S);
	assert_int_equal(DROPS(rig, 0, no_neighbour), WEIR_ROUTER_HELD_FRAMES + 10);
	expect_unreachable(rig, 1);
	assert_int_equal(weir_switch_worker(rig->sw, 0)->step_ps, WEIR_NEVER);
	SEND(rig, .dst = "10.0.1.2");
	rig_finish(rig);
}

static void a_frame_that_waits_is_balanced_once(void **state UNUSED)
{
	struct rig *rig = ROUTER("{ to = \"default\"; via = [\"10.0.1.2\", \"10.0.2.2\"]; }",
				 .strangers = true);

	SEND(rig, .dst = "20.0.0.1");
	advance_to(rig, 500 * WEIR_MS);
	introduce(rig, 1, 4);
	introduce(rig, 2, 4);
	assert_int_equal(weir_switch_egress_report(rig->sw, 0, 1).balanced_bytes +
				 weir_switch_egress_report(rig->sw, 0, 2).balanced_bytes,
			 CELL_BYTES);
	rig_finish(rig);
}

static void it_answers_only_for_the_port_that_is_asked(void **state UNUSED)
{
	struct rig *rig = ROUTER("", .strangers = true, .workers = 2);

	WEIR_FOR_EACH_VERSION(version) {
		struct weir_neighbour_message question = {.target = address_at(2, version, 1),
							  .requester = address_at(1, version, 2),
							  .requester_mac = station(1)};

		tell(rig, 1, question);
		assert_int_equal(outlets(rig), 0);
		SEND(rig, .dst = STATION_1(version), .priority = ROCE);
		expect_question(rig, 1, version);

		/* A question that is for it teaches it the asker. */
		question.target = address_at(1, version, 1);
		tell(rig, 1, question);

		const struct weir_neighbour_message answer = take_message(rig, 1);

		assert_true(answer.is_reply);
		assert_int_equal(answer.target_mac, rig->ports[1]->spec->mac);
		assert_int_equal(take_shape(rig, 1).priority, ROCE);
	}
	rig_finish(rig);
}

static void a_neighbour_may_change_its_mac(void **state UNUSED)
{
	struct rig *rig = ROUTER("", .workers = 2);
	struct weir_neighbour_message news = {.target = address("10.0.1.2"),
					      .requester = address("10.0.1.2"),
					      .requester_mac = station(9)};

	tell(rig, 1, news);
	news.requester_mac = WEIR_MAC_BROADCAST;
	tell(rig, 1, news);
	SEND(rig, .dst = "10.0.1.2");
	assert_int_equal(take_shape(rig, 1).to, 9);

	advance_to(rig, 30 * WEIR_S);
	SEND(rig, .dst = "10.0.1.2");
	expect_question(rig, 1, 4);
	assert_int_equal(take_shape(rig, 1).to, 9);
	rig_finish(rig);
}

static void a_gateway_in_use_is_followed_and_asked_again(void **state UNUSED)
{
	struct rig *rig = ROUTER("{ to = \"default\"; via = \"10.0.1.2\"; }", .workers = 2);

	SEND(rig, .dst = "20.0.0.1");
	assert_int_equal(take_shape(rig, 1).to, 1);
	tell(rig, 1,
	     (struct weir_neighbour_message){.target = address("10.0.1.2"),
					     .requester = address("10.0.1.2"),
					     .requester_mac = station(9)});
	SEND(rig, .dst = "20.0.0.1");
	assert_int_equal(take_shape(rig, 1).to, 9);

	advance_to(rig, 30 * WEIR_S);
	SEND(rig, .dst = "20.0.0.1");
	expect_question(rig, 1, 4);
	assert_int_equal(take_shape(rig, 1).to, 9);
	rig_finish(rig);
}

static void a_scan_does_not_push_neighbours_out(void **state UNUSED)
{
	struct rig *rig = ROUTER("", .overrides = {"switches.s.mac_entries=16"});
	char text[WEIR_IP_TEXT_BYTES];

	for (int i = 3; i < 2000; i++) {
		snprintf(text, sizeof(text), "fd00:2::%x", i);
		SEND(rig, .dst = text);
	}
	/* It asks for as many as both of its tables have slots. */
	assert_in_range(drain(rig, 2), 16,
			4 * 8 + WEIR_SMALL_ADJACENCY_PROBES + 4 * 16 + WEIR_ADJACENCY_PROBES);
	assert_int_equal(ROUTE(rig, .dst = "fd00:1::2", .priority = ROCE), 1);

	advance_to(rig, 2 * WEIR_S);
	drain(rig, 2);
	SEND(rig, .dst = "10.0.2.3");
	assert_int_equal(drain(rig, 2), 1);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_wait_in_order_for_the_answer),
		cmocka_unit_test(few_frames_wait_and_not_for_long),
		cmocka_unit_test(a_frame_that_waits_is_balanced_once),
		cmocka_unit_test(it_answers_only_for_the_port_that_is_asked),
		cmocka_unit_test(a_neighbour_may_change_its_mac),
		cmocka_unit_test(a_gateway_in_use_is_followed_and_asked_again),
		cmocka_unit_test(a_scan_does_not_push_neighbours_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
