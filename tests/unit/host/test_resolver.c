/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding next hops with ARP and neighbour discovery. */
#include "rig.h"

static const char *const versions[] = {"defaults.ip_version=4", "defaults.ip_version=6"};

static bool is_question(const struct sent *sent)
{
	return weir_mac_is_group(sent->dst_mac);
}

static bool lose_questions(struct rig *rig, const struct sent *sent, UNUSED struct rte_mbuf *frame)
{
	if (sent->host != 1 || !is_question(sent) || rig->argument == 0)
		return true;
	rig->argument--;
	return false;
}

static void jobs_wait_for_a_question_that_is_repeated(UNUSED void **state)
{
	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		struct rig *rig = RIG(versions[i]);

		rig->meddle = lose_questions;
		rig->argument = 3;
		rig_deliver(rig);
		/* The waits are 1, 2 and 4 ms, and are not the job's. */
		assert_in_range(rig_roce(rig, 1, 0)->time_ps, 7 * WEIR_MS, 7005 * WEIR_US);
		assert_true(rig->report.elapsed_ps < 6 * WEIR_US);
		rig_destroy(rig);
	}
}

static void a_neighbour_that_never_answers_is_named(UNUSED void **state)
{
	const char *const errors[] = {"h1 got no answer to ARP for 198.18.",
				      "h1 got no answer to neighbour discovery for 2001:2::"};

	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		struct rig *rig = RIG(versions[i]);
		struct weir_error err;

		rig->meddle = lose_questions;
		rig->argument = UINT64_MAX;
		rig_run_until(rig, 60 * WEIR_S);
		assert_int_equal(weir_workload_check_start(rig->sim.network.run.workload, &err),
				 -EHOSTUNREACH);
		assert_non_null(strstr(err.text, errors[i]));
		assert_false(rig->report.finished);
		assert_psns(rig, 1, "");
		rig_destroy(rig);
	}
}

static void hosts_that_do_not_resolve_send_only_roce(UNUSED void **state)
{
	struct rig *rig = RIG("defaults.resolve=false");

	rig_deliver(rig);
	assert_int_equal(rig->count, 11);
	assert_int_equal(rig_roce(rig, 1, 0)->dst_mac, rig_port(rig, "h0")->spec->mac);
	rig_destroy(rig);
}

static void every_endpoint_answers_with_its_own_mac(UNUSED void **state)
{
	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		struct rig *rig = RIG(versions[i], "defaults.endpoints=100");

		rig_deliver(rig);
		for (size_t endpoint = 0; endpoint < 100; endpoint++)
			assert_int_equal(rig_roce(rig, 1, endpoint)->dst_mac,
					 rig_port(rig, "h0")->spec->mac + endpoint);
		rig_destroy(rig);
	}
}

static void another_subnet_is_reached_through_the_gateway(UNUSED void **state)
{
	struct rig *rigs[] = {
		RIG("defaults.mode=router"),
		RIG("defaults.mode=router", "defaults.ip_version=6"),
	};

	for (size_t i = 0; i < RTE_DIM(rigs); i++) {
		rig_deliver(rigs[i]);
		assert_int_equal(rig_roce(rigs[i], 1, 0)->dst_mac,
				 rig_port(rigs[i], "s0.p1")->spec->mac);
		assert_int_equal(rig_roce(rigs[i], 0, 0)->dst_mac,
				 rig_port(rigs[i], "s0.p0")->spec->mac);
		rig_destroy(rigs[i]);
	}
}

static void the_own_subnet_is_reached_directly(UNUSED void **state)
{
	struct rig *rig = RIG("defaults.gateway=198.19.0.1");

	rig_deliver(rig);
	assert_int_equal(rig_roce(rig, 1, 0)->dst_mac, rig_port(rig, "h0")->spec->mac);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_wait_for_a_question_that_is_repeated),
		cmocka_unit_test(a_neighbour_that_never_answers_is_named),
		cmocka_unit_test(hosts_that_do_not_resolve_send_only_roce),
		cmocka_unit_test(every_endpoint_answers_with_its_own_mac),
		cmocka_unit_test(another_subnet_is_reached_through_the_gateway),
		cmocka_unit_test(the_own_subnet_is_reached_directly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
