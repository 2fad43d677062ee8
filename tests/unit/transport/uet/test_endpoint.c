/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <glib.h>

#include "base/alloc.h"
#include "transport/uet/pdc.h"

#define TARGETS 8000

struct census {
	unsigned int count;
	unsigned int depth;
};

static void visit(const struct weir_target *target, unsigned int depth, struct census *census)
{
	if (target == NULL)
		return;
	census->count++;
	census->depth = MAX(census->depth, depth);
	visit(target->children[0], depth + 1, census);
	visit(target->children[1], depth + 1, census);
}

static struct census take_census(const struct weir_uet_endpoint *endpoint)
{
	struct census census = {0};

	for (unsigned int i = 0; i < WEIR_UET_BUCKETS; i++)
		visit(endpoint->buckets[i], 1, &census);
	return census;
}

/* A target is removed only if the search for it finds it. */
static void targets_are_found_in_few_steps_while_others_come_and_go(void **state UNUSED)
{
	struct weir_uet_endpoint *endpoint = weir_new_lines(1, sizeof(*endpoint));
	struct weir_target *targets = weir_new_lines(TARGETS, sizeof(*targets));

	for (unsigned int i = 0; i < TARGETS; i++) {
		targets[i].pdc.endpoint = endpoint;
		targets[i].pdc.path.l4_at = WEIR_ETHER_BYTES + WEIR_IPV4_BYTES;
		/* Each two have one hash, as peers do whose addresses end alike. */
		targets[i].pdc.remote_id = (uint16_t)(i / 2);
		weir_uet_endpoint_add(&targets[i]);
	}
	assert_int_equal(take_census(endpoint).count, TARGETS);
	assert_in_range(take_census(endpoint).depth, 1, 16);
	for (unsigned int round = 0; round < 2; round++) {
		for (unsigned int i = 0; i < TARGETS; i += 3)
			weir_uet_endpoint_remove(&targets[i]);
		assert_int_equal(take_census(endpoint).count, TARGETS * 2 / 3);
	}
	for (unsigned int i = 0; i < TARGETS; i += 3)
		weir_uet_endpoint_add(&targets[i]);
	assert_int_equal(take_census(endpoint).count, TARGETS);
	for (unsigned int i = 0; i < TARGETS; i++)
		weir_uet_endpoint_remove(&targets[i]);
	assert_int_equal(take_census(endpoint).count, 0);
	free(targets);
	free(endpoint);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(targets_are_found_in_few_steps_while_others_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
