/* SPDX-License-Identifier: BSD-3-Clause */
/* Generated topologies, beside the textbook's figures for them. */
#include "support/load.h"

#include <stdlib.h>

#include "check/bisection.h"
#include "check/tiers.h"
#include "check/warnings.h"
#include "reader/loader.h"

#define GBPS UINT64_C(1000000000)
#define LAB(fabric) \
	"format = 1; defaults = { speed = \"100G\"; };" \
	"classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };" \
	"fabric = { topology = " fabric "; };"
#define LEAF_SPINE "leaves = 4; spines = 2; hosts_per_leaf = "

static const struct shape {
	const char *lab;
	uint64_t bisection_gbps;
	uint32_t top_tier;
	double oversubscription; /* of the first leaf, where there are spines */
} shapes[] = {
	{LAB("\"star\"; hosts = 1"), 0, 1, 0},
	{LAB("\"star\"; hosts = 9"), 400, 1, 0},
	{LAB("\"leaf-spine\"; " LEAF_SPINE "1"), 200, 2, 0.5},
	{LAB("\"leaf-spine\"; " LEAF_SPINE "2"), 400, 2, 1},
	{LAB("\"leaf-spine\"; " LEAF_SPINE "8; links = 2"), 800, 2, 2},
	{LAB("\"leaf-spine\"; " LEAF_SPINE "6; oversubscription = 3"), 400, 2, 3},
	{LAB("\"dual-plane\"; " LEAF_SPINE "4"), 800, 2, 2},
	{LAB("\"fat-tree\"; k = 4"), 800, 3, 1},
	{LAB("\"fat-tree\"; k = 6"), 2700, 3, 1},
	{LAB("\"fat-tree\"; k = 8; hosts_per_leaf = 8"), 6400, 3, 2},
	{LAB("\"rail\"; servers = 8; servers_per_leaf = 4"), 3200, 2, 1},
	/* The worst halves are sets of rails here, and not runs of servers. */
	{LAB("\"rail\"; servers = 4; spines = 2"), 800, 2, 2},
	{LAB("\"rail\"; servers = 4; spines = 0; pxn = true"), 1600, 1, 0},
	{LAB("\"rail\"; servers = 4; planes = 2; pxn = true"), 3200, 2, 1},
};

static void test_bisection(void **state UNUSED)
{
	for (size_t i = 0; i < WEIR_DIM(shapes); i++) {
		struct weir_spec spec = LOAD(shapes[i].lab, NULL, NULL);
		const struct weir_bisection bisection = weir_bisection_find(&spec.lab);

		assert_int_equal(bisection.bps, shapes[i].bisection_gbps * GBPS);
		weir_spec_free(&spec);
	}
}

static void test_tiers(void **state UNUSED)
{
	for (size_t i = 0; i < WEIR_DIM(shapes); i++) {
		struct weir_spec spec = LOAD(shapes[i].lab, NULL, NULL);
		uint32_t *tiers = weir_tiers_find(&spec.lab);
		uint32_t top = 0;

		for (uint32_t node = 0; node < spec.lab.node_count; node++)
			top = tiers[node] > top ? tiers[node] : top;
		assert_int_equal(top, shapes[i].top_tier);
		if (top > 1)
			assert_true(weir_oversubscription(&spec.lab, tiers, 0) ==
				    shapes[i].oversubscription);
		free(tiers);
		weir_spec_free(&spec);
	}
}

static void test_no_false_alarm(void **state UNUSED)
{
	static const char *const versions[] = {"defaults.ip_version=4", "defaults.ip_version=6"};

	for (size_t i = 0; i < 2 * WEIR_DIM(shapes); i++) {
		struct weir_spec spec = LOAD(shapes[i / 2].lab, NULL, versions[i % 2]);
		json_t *warnings = weir_warnings_find(&spec);

		assert_non_null(warnings);
		assert_int_equal(json_array_size(warnings), 0);
		json_decref(warnings);
		weir_spec_free(&spec);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bisection),
		cmocka_unit_test(test_tiers),
		cmocka_unit_test(test_no_false_alarm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
