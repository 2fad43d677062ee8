/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "result/peer_loss.h"

/* One peer is sound, and the other has this counter. */
static bool may_have_timed_out(const char *counter, int change)
{
	json_t *peers = json_pack("{s:{s:{s:i}}, s:{s:{s:i}}}", "h0", "counters",
				  "local_ack_timeout_err", 0, "h1", "counters", counter, change);
	const bool may = weir_peers_may_have_timed_out(peers);

	json_decref(peers);
	return may;
}

static void only_a_counter_that_stood_still_rules_out_a_timeout(void **state UNUSED)
{
	assert_false(may_have_timed_out("completer_retry_err", 0));
	assert_true(may_have_timed_out("completer_retry_err", 1));
	assert_true(may_have_timed_out("local_ack_timeout_err", 3));
	assert_true(may_have_timed_out("np_cnp_sent", 0));
}

static void a_run_without_peers_hides_nothing(void **state UNUSED)
{
	assert_false(weir_peers_may_have_timed_out(NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_counter_that_stood_still_rules_out_a_timeout),
		cmocka_unit_test(a_run_without_peers_hides_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
