/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "port/sched.h"

static struct weir_sched make_sched(const uint32_t weights[WEIR_PRIORITIES], unsigned int strict)
{
	struct weir_class_spec classes[WEIR_PRIORITIES] = {0};
	struct weir_sched sched;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		classes[p].weight = weights[p];
		classes[p].strict = strict >> p & 1;
	}
	weir_sched_init(&sched, classes);
	return sched;
}

static unsigned int send_one(struct weir_sched *sched, unsigned int ready, const uint32_t *sizes)
{
	unsigned int priority = weir_sched_pick(sched, ready);

	assert_true(ready >> priority & 1);
	weir_sched_charge(sched, ready, priority, sizes[priority]);
	return priority;
}

static const uint32_t weights[] = {1, 100, 7, 16, 16, 2, 50, 33};
static const uint32_t sizes[] = {9240, 84, 1538, 4194, 85, 300, 9240, 1000};

static void the_highest_strict_class_wins(void **state UNUSED)
{
	struct weir_sched sched = make_sched(weights, 0x12);

	for (unsigned int ready = 1; ready < 256; ready++) {
		unsigned int priority = send_one(&sched, ready, sizes);

		if ((ready & 0x12) != 0)
			assert_int_equal(priority, (ready & 0x10) != 0 ? 4 : 1);
	}
}

/* For every set of busy classes, each has had the same number of quanta, give or take a turn. */
static void bytes_follow_weights(void **state UNUSED)
{
	for (unsigned int ready = 1; ready < 256; ready++) {
		struct weir_sched sched = make_sched(weights, 0);
		int64_t sent_bytes[WEIR_PRIORITIES] = {0};
		int64_t least_turns = 0, most_turns = INT64_MAX;

		for (int i = 0; i < 20000; i++) {
			unsigned int priority = send_one(&sched, ready, sizes);

			sent_bytes[priority] += sizes[priority];
		}
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			int64_t quantum_bytes = weights[p] * WEIR_DWRR_UNIT_BYTES;
			int64_t least = (sent_bytes[p] - sizes[p]) / quantum_bytes;
			int64_t most = sent_bytes[p] / quantum_bytes + 2;

			if ((ready >> p & 1) == 0)
				continue;
			least_turns = least > least_turns ? least : least_turns;
			most_turns = most < most_turns ? most : most_turns;
		}
		assert_true(least_turns <= most_turns);
	}
}

static void time_alone_is_neither_owed_nor_saved(void **state UNUSED)
{
	struct weir_sched sched = make_sched(weights, 0);
	const uint32_t quanta[WEIR_PRIORITIES] = {[3] = 4096, [4] = 4096};
	unsigned int counts[WEIR_PRIORITIES] = {0};

	for (int i = 0; i < 1000000; i++)
		send_one(&sched, 0x08, quanta);
	for (int i = 0; i < 10; i++)
		counts[send_one(&sched, 0x18, quanta)]++;
	assert_int_equal(counts[3], 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_highest_strict_class_wins),
		cmocka_unit_test(bytes_follow_weights),
		cmocka_unit_test(time_alone_is_neither_owed_nor_saved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
