/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What several generator processes work out without MPI: their hosts, their CPUs and their clocks.
 */
#include "support/load.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "ethdev/lcores.h"
#include "mpi/clock_match.h"
#include "mpi/division.h"
#include "reader/loader.h"

#define RAIL "format = 1; fabric = { topology = \"rail\"; servers = 3; gpus = 2; spines = 1; };"
#define PLANES \
	"format = 1; fabric = { topology = \"dual-plane\"; leaves = 2; spines = 1; " \
	"hosts_per_leaf = 2; };"
#define PAIR "format = 1; hosts = { a = { link = \"b\"; }; b = {}; };"

/* `expected` is each host's process in the lab's order, or a part of the error. */
static void assert_division(struct weir_spec spec, uint32_t processes, const char *expected)
{
	uint32_t *owners = calloc(spec.lab.node_count, sizeof(*owners));
	struct weir_error found = {0};

	if (weir_divide_hosts(owners, &spec.lab, processes, &found) == 0) {
		for (uint32_t i = 0; i < spec.lab.node_count; i++) {
			if (spec.lab.nodes[i].kind == WEIR_NODE_HOST)
				found.text[strlen(found.text)] = (char)('0' + owners[i]);
		}
		assert_string_equal(found.text, expected);
	} else if (strstr(found.text, expected) == NULL) {
		fail_msg("%s", found.text);
	}
	free(owners);
	weir_spec_free(&spec);
}

static void hosts_go_in_blocks_unless_pinned(UNUSED void **state)
{
	assert_division(LOAD(STAR, NULL), 2, "000001111");
	assert_division(LOAD(STAR, NULL), 4, "000112233");
	assert_division(LOAD(STAR, NULL), 9, "012345678");
	assert_division(LOAD(STAR, NULL, "hosts.h0.process=1", "hosts.h7.process=0"), 2,
			"100001101");
	assert_division(LOAD(STAR, NULL, "defaults.process=1", "hosts.h4.process=0"), 2,
			"111101111");
}

static void servers_and_twins_stay_together(UNUSED void **state)
{
	assert_division(LOAD(RAIL, NULL), 2, "000011");
	assert_division(LOAD(RAIL, NULL, "hosts.h1.process=1"), 2, "110011");
	assert_division(LOAD(PLANES, NULL), 2, "00110011");
}

static void impossible_divisions_are_refused(UNUSED void **state)
{
	assert_division(LOAD(STAR, NULL), 10, "only 9 hosts for 10 processes");
	assert_division(LOAD(STAR, NULL, "defaults.process=0"), 2, "leave process 1 without");
	assert_division(LOAD(RAIL, NULL, "hosts.h0.process=0", "hosts.h1.process=1"), 2,
			"one process runs all of a server");
	assert_division(LOAD(PAIR, NULL), 2, "a and b are linked to each other");
}

static void cpus_are_shared_out_if_there_are_enough(UNUSED void **state)
{
	struct weir_error err;
	cpu_set_t all = {0};
	char *list;

	assert_int_equal(weir_lcores_part(&list, "8,2-5", 0, 2, &err), 0);
	assert_string_equal(list, "8,2,3");
	free(list);
	assert_int_equal(weir_lcores_part(&list, "8,2-5", 1, 2, &err), 0);
	assert_string_equal(list, "4,5");
	free(list);
	assert_int_equal(weir_lcores_part(&list, "3", 0, 2, &err), -EINVAL);

	CPU_SET(1, &all);
	CPU_SET(70, &all);

	const cpu_set_t second = weir_cpus_part(&all, 1, 2), crowded = weir_cpus_part(&all, 1, 3);

	assert_true(CPU_COUNT(&second) == 1 && CPU_ISSET(70, &second));
	assert_true(CPU_EQUAL(&crowded, &all));
}

/* Our TSC counts at 2 GHz. */
#define OUR_HZ 2e9

struct machine {
	uint64_t zero_cycles;
	double hz;
	double slowest_way_s;
	struct weir_rng rng;
};

static double draw(struct weir_rng *rng, double most)
{
	return most * (double)weir_rng_below(rng, 1000000) / 1e6;
}

static uint64_t their_cycles(const struct machine *far, double at_s)
{
	return far->zero_cycles + (uint64_t)(at_s * far->hz);
}

/* The way there and the way back take different times. */
static struct weir_clock_reading read_at(struct machine *far, double at_s)
{
	const double there_s = draw(&far->rng, far->slowest_way_s);
	const double trip_s = there_s + draw(&far->rng, far->slowest_way_s);

	return (struct weir_clock_reading){(uint64_t)((at_s + trip_s / 2) * OUR_HZ),
					   their_cycles(far, at_s + there_s),
					   (uint64_t)(trip_s * OUR_HZ)};
}

static void a_matched_clock_is_never_further_off_than_it_says(UNUSED void **state)
{
	const struct weir_clock ours = {.start_cycles = (uint64_t)(2.001 * OUR_HZ),
					.ps_per_cycle = UINT64_C(500) << 40,
					.hz = OUR_HZ};

	for (uint64_t seed = 0; seed < 1000; seed++) {
		struct machine far = {.rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0)};

		far.zero_cycles = weir_rng_next(&far.rng) >> 2;
		far.hz = 1e9 + draw(&far.rng, 3e9);
		far.slowest_way_s = seed % 2 == 0 ? 20e-6 : 0;

		const struct weir_clock_reading readings[2] = {read_at(&far, 1), read_at(&far, 2)};
		const struct weir_clock_reading last = read_at(&far, 12);
		const struct weir_clock theirs = weir_clock_match(&ours, readings);
		const double claim_s =
			weir_seconds(weir_clock_uncertainty_ps(&ours, readings, &last));
		/* Whole cycles, magnified by the length of the run. */
		const double rounding_s = 30e-9;

		for (int second = 3; second <= 12; second++) {
			const uint64_t told_ps = weir_clock_ps(&theirs, their_cycles(&far, second));

			assert_true(fabs(weir_seconds(told_ps) - (second - 2.001)) <=
				    claim_s + rounding_s);
		}
		assert_true(claim_s <= 13 * far.slowest_way_s + rounding_s);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_go_in_blocks_unless_pinned),
		cmocka_unit_test(servers_and_twins_stay_together),
		cmocka_unit_test(impossible_divisions_are_refused),
		cmocka_unit_test(cpus_are_shared_out_if_there_are_enough),
		cmocka_unit_test(a_matched_clock_is_never_further_off_than_it_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
