/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/rng.h"
#include "base/timers.h"

#define TIMERS 100

/* The same set as a plain array, searched from end to end. */
struct model {
	uint64_t due_ps[TIMERS];
	uint64_t set_at[TIMERS];
};

static unsigned int earliest(const struct model *model)
{
	unsigned int first = 0;

	for (unsigned int i = 1; i < TIMERS; i++) {
		if (model->due_ps[i] < model->due_ps[first] ||
		    (model->due_ps[i] == model->due_ps[first] &&
		     model->set_at[i] < model->set_at[first]))
			first = i;
	}
	return first;
}

static void the_heap_agrees_with_a_plain_array(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	struct weir_timer timer[TIMERS] = {0};
	struct weir_timers timers = {0};
	struct model model = {0};

	for (unsigned int i = 0; i < TIMERS; i++) {
		assert_int_equal(weir_timers_reserve(&timers, 1), 0);
		model.due_ps[i] = WEIR_NEVER;
	}
	for (uint64_t step = 0; step < 200000; step++) {
		unsigned int i = weir_rng_below(&rng, TIMERS), first = earliest(&model);
		/* Few instants, so that many timers share one. */
		uint64_t time_ps = weir_rng_below(&rng, 20);
		uint64_t action = weir_rng_below(&rng, 5);

		assert_int_equal(weir_timers_next(&timers), model.due_ps[first]);
		assert_int_equal(weir_timer_due(&timers, &timer[i]), model.due_ps[i]);
		if (action < 3) {
			weir_timers_set(&timers, &timer[i], time_ps);
			model.due_ps[i] = time_ps;
			model.set_at[i] = step;
		} else if (action == 3) {
			weir_timers_cancel(&timers, &timer[i]);
			model.due_ps[i] = WEIR_NEVER;
		} else if (model.due_ps[first] <= time_ps) {
			assert_ptr_equal(weir_timers_expire(&timers, time_ps), &timer[first]);
			model.due_ps[first] = WEIR_NEVER;
		} else {
			assert_null(weir_timers_expire(&timers, time_ps));
		}
	}
	weir_timers_free(&timers);
}

static void an_empty_set_has_nothing_due(void **state UNUSED)
{
	struct weir_timers timers = {0};
	struct weir_timer timer = {0};

	weir_timers_cancel(&timers, &timer);
	assert_int_equal(weir_timers_next(&timers), WEIR_NEVER);
	assert_null(weir_timers_expire(&timers, WEIR_NEVER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_heap_agrees_with_a_plain_array),
		cmocka_unit_test(an_empty_set_has_nothing_due),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
