/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/rng.h"
#include "peer/channel.h"
#include "spec/profile.h"

/* From a buffer of just that size, so that the sanitizer sees any read beyond it. */
static int parse(const uint8_t *data, size_t bytes, struct weir_peer_message *message)
{
	uint8_t *exact = malloc(bytes + (bytes == 0));
	const int rc = weir_peer_parse(memcpy(exact, data, bytes), bytes, message);

	free(exact);
	return rc;
}

static int round_trip(struct weir_peer_message message)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];

	return parse(data, weir_peer_write(data, &message), &message);
}

static void a_message_is_read_only_when_whole(void **state UNUSED)
{
	const uint8_t post[] = {WEIR_PEER_POST, 0, 12, 0, 0, 1, 2, 0, 0, 0, 3, 0, 4, 5, 6, 0xff};
	struct weir_peer_message message;

	for (size_t bytes = 0; bytes < 15; bytes++)
		assert_int_equal(parse(post, bytes, &message), 0);
	assert_int_equal(parse(post, sizeof(post), &message), 15);
	assert_int_equal(message.qp, 0x102);
	assert_int_equal(message.run.count, 3);
	assert_int_equal(message.run.bytes, 0x40506);
}

static void fields_keep_their_limits(void **state UNUSED)
{
	const struct weir_peer_message good = {.type = WEIR_PEER_CREATE,
					       .create = {.depth = 1, .places = 4, .messages = 9}};
	struct weir_peer_message bad[] = {good, good, good, good, good, good};

	bad[0].qp = WEIR_PEER_MAX_QPS;
	bad[1].create.verb = WEIR_VERB_READ + 1;
	bad[2].create.depth = 0;
	bad[3].create.places = 3;
	bad[4].create.longest_bytes = WEIR_MAX_MESSAGE_BYTES + 1;
	bad[5] = (struct weir_peer_message){.type = WEIR_PEER_COUNTER, .counter.name = "a.b"};
	assert_true(round_trip(good) > 0);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		assert_int_equal(round_trip(bad[i]), -EPROTO);
}

/* Whatever is accepted is written back the same, so no two encodings mean one thing. */
static void random_bytes_are_refused_or_understood(void **state UNUSED)
{
	struct weir_rng rng = {1};
	unsigned int types = 0;

	for (unsigned int i = 0; i < 200000; i++) {
		uint8_t data[WEIR_PEER_MAX_BYTES + 8], again[WEIR_PEER_MAX_BYTES];
		struct weir_peer_message message = {.type = 1 + weir_rng_next(&rng) %
									(WEIR_PEER_TYPES - 1)};

		if (message.type <= WEIR_PEER_PROOF)
			message.greeting.magic = WEIR_PEER_MAGIC;

		const size_t bytes = weir_peer_write(data, &message);

		for (uint64_t n = weir_rng_next(&rng) % 8; n > 0; n--)
			data[weir_rng_next(&rng) % bytes] = weir_rng_next(&rng) >> (56 + n);

		const int rc = parse(data, bytes, &message);

		if (rc <= 0)
			continue;
		assert_int_equal(weir_peer_write(again, &message), rc);
		assert_memory_equal(data, again, rc);
		types |= 1U << message.type;
	}
	assert_true(__builtin_popcount(types) >= 15);
}

static void the_longest_text_fits(void **state UNUSED)
{
	struct weir_peer_message message = {.type = WEIR_PEER_FAILED};
	uint8_t data[WEIR_PEER_MAX_BYTES];

	memset(message.text, '\n', sizeof(message.text));
	assert_true(parse(data, weir_peer_write(data, &message), &message) > 0);
	assert_int_equal(strspn(message.text, "?"), WEIR_PEER_TEXT_BYTES - 1);
}

static void beats_keep_a_channel_from_timing_out(void **state UNUSED)
{
	struct weir_channel near, far;
	struct weir_peer_message message;
	struct weir_error err;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	assert_int_equal(weir_channel_open(&near, ends[0], 1), 0);
	assert_int_equal(weir_channel_open(&far, ends[1], 1), 0);
	near.last_rx_s -= 2;
	far.last_tx_s -= 2;
	assert_int_equal(weir_channel_receive(&near, &message, &err), -ETIMEDOUT);
	weir_channel_keep_alive(&far);
	assert_int_equal(weir_channel_receive(&near, &message, &err), 0);
	weir_channel_close(&far);
	assert_int_equal(weir_channel_receive(&near, &message, &err), -EPIPE);
	weir_channel_close(&near);
}

static void addresses(void **state UNUSED)
{
	static const char *const good[][2] = {{"nic-1.lab", "nic-1.lab:7"},
					      {"10.0.0.5:80", "10.0.0.5:80"},
					      {"2001:2::1", "[2001:2::1]:7"},
					      {"[::1]:65535", "[::1]:65535"}};
	static const char *const bad[] = {"",	  ":80",  "a:",	     "a:65536",
					  "a:-1", "[::1", "[::1]80", "a b"};
	struct weir_service service;
	char text[WEIR_SERVICE_TEXT_BYTES];

	for (size_t i = 0; i < sizeof(good) / sizeof(*good); i++) {
		assert_true(weir_service_parse(good[i][0], 7, &service));
		assert_string_equal(weir_service_format(&service, text), good[i][1]);
	}
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		assert_false(weir_service_parse(bad[i], 7, &service));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_message_is_read_only_when_whole),
		cmocka_unit_test(fields_keep_their_limits),
		cmocka_unit_test(random_bytes_are_refused_or_understood),
		cmocka_unit_test(the_longest_text_fits),
		cmocka_unit_test(beats_keep_a_channel_from_timing_out),
		cmocka_unit_test(addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
