/* SPDX-License-Identifier: BSD-3-Clause */
/* The search, on functions whose best points are known. */
#include "support/unit.h"

#include <glib.h>

#include "tune/search.h"

#define SEEDS 3

struct problem {
	const char *ranges[WEIR_TUNE_MAX_KEYS];
	struct weir_outcome (*measure)(const double *x);
	bool (*is_valid)(const double *x); /* or NULL */
	unsigned int trials;
};

struct found {
	struct weir_outcome best;
	struct weir_importance importance;
	unsigned int trials;
	unsigned int refusals;
};

struct asking {
	const struct problem *problem;
	struct found *found;
};

static bool accepts(void *context, const struct weir_tune_point *point)
{
	const struct asking *asking = context;
	const bool is_valid =
		asking->problem->is_valid == NULL || asking->problem->is_valid(point->at);

	asking->found->refusals += !is_valid;
	return is_valid;
}

/* The functions take positions, which in the range "0..1" are the values. */
static struct found solve(const struct problem *problem, uint64_t seed)
{
	struct found found = {.best = {NAN, NAN, false}};
	struct asking asking = {problem, &found};
	struct weir_tune_keys keys = {0};
	struct weir_error err;

	for (unsigned int k = 0; problem->ranges[k] != NULL; k++)
		assert_int_equal(
			weir_tune_keys_add(&keys, &"abcdefgh"[k], problem -> ranges[k], &err), 0);

	struct weir_search *search = weir_search_create(&(struct weir_search_options){
		&keys, problem->trials, 4, seed, accepts, &asking, {{0}}});
	struct weir_tune_point *points = g_new(struct weir_tune_point, problem->trials);

	for (unsigned int count; (count = weir_search_propose(search, points)) > 0;) {
		for (unsigned int i = 0; i < count; i++, found.trials++) {
			const struct weir_outcome outcome = problem->measure(points[i].at);

			if (weir_outcome_compare(&outcome, &found.best) < 0)
				found.best = outcome;
			weir_search_tell(search, outcome);
		}
	}
	found.importance = weir_search_importance(search);
	weir_search_destroy(search);
	weir_tune_keys_free(&keys);
	g_free(points);
	return found;
}

static void assert_reaches(const struct problem *problem, double least_gain)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		const struct found found = solve(problem, seed);

		assert_int_equal(found.trials, problem->trials);
		if (found.best.excess > 0 || !(found.best.gain >= least_gain))
			fail_msg("seed %d: a gain of %g, with an excess of %g", (int)seed,
				 found.best.gain, found.best.excess);
	}
}

static struct weir_outcome branin(const double *at)
{
	const double x = 15 * at[0] - 5, y = 15 * at[1];

	return (struct weir_outcome){
		.gain = -(pow(y - 5.1 / (4 * M_PI * M_PI) * x * x + 5 / M_PI * x - 6, 2) +
			  10 * (1 - 1 / (8 * M_PI)) * cos(x) + 10)};
}

/* Its least value is 0.398. A grid of 20 by 20 comes to 0.622. */
static void it_finds_the_minimum_of_branins_function(void **state UNUSED)
{
	assert_reaches(&(struct problem){{"0..1", "0..1"}, branin, NULL, 40}, -0.45);
}

static struct weir_outcome gramacy(const double *x)
{
	const double wave = 1.5 - x[0] - 2 * x[1] - sin(2 * M_PI * (x[0] * x[0] - 2 * x[1])) / 2;

	return (struct weir_outcome){.gain = -(x[0] + x[1]),
				     .excess = fmax(wave, x[0] * x[0] + x[1] * x[1] - 1.5)};
}

/* The toy problem of Gramacy et al. (2016): its least value is 0.5998, and the next is 0.75. */
static void it_finds_a_minimum_on_the_edge_of_a_constraint(void **state UNUSED)
{
	assert_reaches(&(struct problem){{"0..1", "0..1"}, gramacy, NULL, 40}, -0.62);
}

static struct weir_outcome small_ball(const double *x)
{
	return (struct weir_outcome){
		.gain = -x[0], .excess = hypot(hypot(x[0] - 0.8, x[1] - 0.3), x[2] - 0.6) - 0.07};
}

/* The ball is a 700th of the space. */
static void the_excess_leads_it_to_the_few_feasible_points(void **state UNUSED)
{
	assert_reaches(&(struct problem){{"0..1", "0..1", "0..1"}, small_ball, NULL, 40}, -0.8);
}

static bool is_in_order(const double *x)
{
	return x[0] <= x[1];
}

static struct weir_outcome beyond_the_edge(const double *x)
{
	assert_true(is_in_order(x));
	return (struct weir_outcome){.gain = (x[2] == 0.25) - hypot(x[0] - 0.7, x[1] - 0.3)};
}

/* The best valid point is (0.5, 0.5) with the second choice, and gains 0.717. */
static void it_comes_up_to_the_edge_of_what_is_refused(void **state UNUSED)
{
	assert_reaches(
		&(struct problem){{"0..1", "0..1", "a,b,c,d,e"}, beyond_the_edge, is_in_order, 48},
		0.68);
}

static struct weir_outcome slopes(const double *x)
{
	return (struct weir_outcome){.gain = 2 * x[0] + x[1], .excess = x[2] - 2};
}

/* The variances are as 4 to 1 to 0. */
static void a_keys_importance_is_its_share_of_the_variance(void **state UNUSED)
{
	const struct found found =
		solve(&(struct problem){{"0..1", "0..1", "0..1"}, slopes, NULL, 40}, 1);

	assert_true(fabs(found.importance.of_gain[0] - 0.8) < 0.1);
	assert_true(found.importance.of_gain[2] < 0.02);
	assert_true(found.importance.of_excess[2] > 0.98);
}

static void a_small_space_is_tried_once_over(void **state UNUSED)
{
	const struct found found =
		solve(&(struct problem){{"1..4", "1..4", "a,b"}, slopes, is_in_order, 100}, 1);

	assert_int_equal(found.trials, 20);
	assert_int_equal(found.refusals, 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_finds_the_minimum_of_branins_function),
		cmocka_unit_test(it_finds_a_minimum_on_the_edge_of_a_constraint),
		cmocka_unit_test(the_excess_leads_it_to_the_few_feasible_points),
		cmocka_unit_test(it_comes_up_to_the_edge_of_what_is_refused),
		cmocka_unit_test(a_keys_importance_is_its_share_of_the_variance),
		cmocka_unit_test(a_small_space_is_tried_once_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
