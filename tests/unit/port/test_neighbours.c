/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/macros.h"
#include "port/neighbours.h"

#define OWN_MAC UINT64_C(0x020000000010)
#define OTHER_MAC UINT64_C(0x020000000099)

static struct weir_ip ip(const char *text)
{
	struct weir_ip address;

	assert_true(weir_ip_parse(text, &address));
	return address;
}

/* It has 198.18.0.254 and the two after it, and wants three others. */
static struct weir_neighbours make_neighbours(void)
{
	const char *const wanted[] = {"198.18.0.3", "2001:2::1",  "198.18.0.1", "198.18.0.1",
				      "198.18.0.3", "198.18.0.1", "2001:2::1"};
	struct weir_neighbours n = {
		.own_ip = ip("198.18.0.254"), .own_mac = OWN_MAC, .own_count = 3};

	for (size_t i = 0; i < WEIR_DIM(wanted); i++) {
		struct weir_ip address = ip(wanted[i]);

		weir_neighbours_add(&n, &address);
	}
	weir_neighbours_finish_adding(&n);
	return n;
}

static void hear_answer(struct weir_neighbours *n, const char *subject, uint64_t mac)
{
	weir_neighbours_receive(n, &(struct weir_neighbour_message){.is_reply = true,
								    .target = ip(subject),
								    .target_mac = mac});
}

static void hear_question(struct weir_neighbours *n, const char *subject)
{
	weir_neighbours_receive(n, &(struct weir_neighbour_message){.target = ip(subject),
								    .requester = ip("198.18.0.1"),
								    .requester_mac = OTHER_MAC});
}

static uint64_t mac_of(const struct weir_neighbours *n, const char *text)
{
	struct weir_ip address = ip(text);

	return weir_neighbours_mac(n, &address);
}

static struct weir_neighbour_message expect(struct weir_neighbours *n, bool is_reply,
					    const char *subject)
{
	struct weir_neighbour_message message;
	char text[WEIR_IP_TEXT_BYTES];

	assert_true(weir_neighbours_next_message(n, &message));
	assert_int_equal(message.is_reply, is_reply);
	assert_string_equal(weir_ip_format(&message.target, text), subject);
	return message;
}

static unsigned int count_messages(struct weir_neighbours *n)
{
	struct weir_neighbour_message message;
	unsigned int count = 0;

	while (weir_neighbours_next_message(n, &message))
		count++;
	return count;
}

static void asks_for_the_unknown_and_then_for_all(void **state UNUSED)
{
	struct weir_neighbours n = make_neighbours();

	assert_int_equal(count_messages(&n), 0);
	weir_neighbours_start_round(&n);
	assert_int_equal(expect(&n, false, "198.18.0.1").requester_mac, OWN_MAC);
	assert_int_equal(count_messages(&n), 2);

	hear_answer(&n, "198.18.0.1", OTHER_MAC);
	hear_answer(&n, "2001:2::1", OTHER_MAC + 1);
	hear_answer(&n, "2001:2::1", OTHER_MAC + 2);
	assert_int_equal(mac_of(&n, "2001:2::1"), OTHER_MAC + 2);
	assert_int_equal(weir_neighbours_missing(&n)->bytes[3], 3);
	weir_neighbours_start_round(&n);
	expect(&n, false, "198.18.0.3");
	assert_int_equal(count_messages(&n), 0);

	hear_answer(&n, "198.18.0.3", OTHER_MAC);
	assert_null(weir_neighbours_missing(&n));
	weir_neighbours_start_round(&n);
	assert_int_equal(count_messages(&n), 3);
	weir_neighbours_free(&n);
}

static void asks_for_many_a_few_at_a_time(void **state UNUSED)
{
	struct weir_neighbours n = {.own_ip = ip("198.18.1.0"), .own_count = 1};
	const struct weir_ip first = ip("198.18.0.1");

	for (uint32_t i = 0; i < 64; i++) {
		const struct weir_ip address = weir_ip_add(&first, i);

		weir_neighbours_add(&n, &address);
	}
	weir_neighbours_finish_adding(&n);
	weir_neighbours_start_round(&n);
	assert_int_equal(count_messages(&n), 2);
	hear_answer(&n, "198.18.0.2", OTHER_MAC);
	expect(&n, false, "198.18.0.3");
	assert_int_equal(count_messages(&n), 0);

	weir_neighbours_start_round(&n);
	expect(&n, false, "198.18.0.1");
	assert_int_equal(count_messages(&n), 3);
	weir_neighbours_free(&n);
}

static void learns_only_from_sound_answers(void **state UNUSED)
{
	struct weir_neighbours n = make_neighbours();

	hear_answer(&n, "198.18.0.2", OTHER_MAC);
	hear_answer(&n, "198.18.0.1", 0);
	hear_answer(&n, "198.18.0.1", WEIR_MAC_BROADCAST);
	hear_question(&n, "198.18.0.254");
	assert_int_equal(mac_of(&n, "198.18.0.1"), 0);
	assert_int_equal(mac_of(&n, "198.18.0.2"), 0);
	assert_int_equal(n.unknown, 3);
	weir_neighbours_free(&n);
}

static void answers_for_each_endpoint_before_it_asks(void **state UNUSED)
{
	struct weir_neighbours n = make_neighbours();

	hear_question(&n, "198.18.0.253");
	hear_question(&n, "198.18.1.1");
	hear_question(&n, "c612:fe::");
	assert_int_equal(count_messages(&n), 0);

	weir_neighbours_start_round(&n);
	hear_question(&n, "198.18.1.0");

	struct weir_neighbour_message answer = expect(&n, true, "198.18.1.0");

	assert_int_equal(answer.target_mac, OWN_MAC + 2);
	assert_int_equal(answer.requester_mac, OTHER_MAC);
	weir_neighbours_free(&n);
}

static void owes_a_limited_number_of_answers(void **state UNUSED)
{
	struct weir_neighbours n = {.own_ip = ip("2001:2::5"), .own_mac = OWN_MAC, .own_count = 1};

	weir_neighbours_finish_adding(&n);
	assert_int_equal(mac_of(&n, "2001:2::1"), 0);
	for (int i = 0; i < 100; i++)
		hear_question(&n, "2001:2::5");
	assert_int_equal(count_messages(&n), WEIR_NEIGHBOUR_REPLIES);
	weir_neighbours_free(&n);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(asks_for_the_unknown_and_then_for_all),
		cmocka_unit_test(asks_for_many_a_few_at_a_time),
		cmocka_unit_test(learns_only_from_sound_answers),
		cmocka_unit_test(answers_for_each_endpoint_before_it_asks),
		cmocka_unit_test(owes_a_limited_number_of_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
