/* SPDX-License-Identifier: BSD-3-Clause */
/* Links that are down, or that damage frames. */
#include <math.h>

#include "support/load.h"

#include "port/port.h"
#include "reader/loader.h"
#include "wire/pfc.h"

#define ROCE 3

struct end {
	struct weir_spec spec;
	struct weir_pool pool;
	struct weir_node node;
	struct weir_port port;
	struct weir_fault_tally tally;
};

static const struct weir_node_ops no_ops;

static int set_up(void **state)
{
	struct end *end = test_calloc(1, sizeof(*end));

	end->spec = LOAD(STAR, NULL, NULL);
	end->pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	end->node = (struct weir_node){.ops = &no_ops, .pool = &end->pool};
	weir_port_init(&end->port, &end->node, &end->spec.lab, 0);
	*state = end;
	return 0;
}

static int tear_down(void **state)
{
	struct end *end = *state;

	assert_int_equal(end->pool.in_use, 0);
	weir_pool_destroy(&end->pool);
	weir_spec_free(&end->spec);
	test_free(end);
	return 0;
}

/* Returns how many of a burst are lost. The others must keep their order. */
static unsigned int cross(struct end *end, uint32_t bytes, uint16_t type, uint64_t now_ps)
{
	struct rte_mbuf *frames[WEIR_BURST];

	for (unsigned int i = 0; i < WEIR_BURST; i++) {
		frames[i] = weir_pool_get(&end->pool);
		weir_ether_write(weir_frame_data(frames[i]), i, 0, -1, type);
		weir_frame_set_held(frames[i], WEIR_MIN_FRAME_BYTES);
		weir_frame_meta(frames[i])->elided_bytes = bytes - WEIR_MIN_FRAME_BYTES;
	}

	const unsigned int kept = weir_fault_filter(&end->port, frames, WEIR_BURST, now_ps);

	for (unsigned int i = 1; i < kept; i++)
		assert_true(weir_ether_dst(weir_frame_data(frames[i])) >
			    weir_ether_dst(weir_frame_data(frames[i - 1])));
	for (unsigned int i = 0; i < kept; i++)
		weir_pool_put(&end->pool, frames[i]);
	return WEIR_BURST - kept;
}

static void bit_errors_follow_the_length(void **state)
{
	static const double rates[] = {1e-12, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2};
	static const uint32_t lengths[] = {60, 1514, 9216};
	const unsigned int frames = 3000 * WEIR_BURST;
	struct end *end = *state;

	for (size_t i = 0; i < WEIR_DIM(rates) * WEIR_DIM(lengths); i++) {
		const double rate = rates[i / WEIR_DIM(lengths)];
		const uint32_t bytes = lengths[i % WEIR_DIM(lengths)];
		const double chance = 1 - pow(1 - rate, 8 * (bytes + 4));
		unsigned int lost = 0;

		weir_fault_set_errors(&end->port, rate, weir_rng_seed(1, WEIR_RNG_TEST, i),
				      &end->tally, 0);
		for (unsigned int sent = 0; sent < frames; sent += WEIR_BURST)
			lost += cross(end, bytes, WEIR_ETHER_IPV4, 0);
		assert_float_equal(lost, frames * chance,
				   0.5 + 4 * sqrt(frames * chance * (1 - chance)));
	}
	assert_int_equal(end->port.drops[WEIR_DROP_fcs], end->tally.frames);
	assert_int_equal(end->port.counters.rx_frames, end->tally.frames);
}

static void a_link_that_is_down_loses_all(void **state)
{
	struct end *end = *state;
	struct weir_fault_tally errors = {0};

	weir_fault_set_errors(&end->port, 1e-12, (struct weir_rng){1}, &errors, 0);
	weir_fault_set_down(&end->port, true, &end->tally, 0);
	assert_int_equal(cross(end, 100, WEIR_ETHER_IPV4, 5), WEIR_BURST);
	assert_int_equal(cross(end, 60, WEIR_ETHER_MAC_CONTROL, 6), WEIR_BURST);
	assert_int_equal(end->port.drops[WEIR_DROP_link_down], 2 * WEIR_BURST);
	assert_int_equal(end->tally.frames, WEIR_BURST);
	assert_int_equal(end->tally.last_ps, 5);
	assert_int_equal(errors.frames, 0);

	weir_fault_set_down(&end->port, false, NULL, 7);
	assert_true(end->port.fault.active);
	assert_int_equal(cross(end, 100, WEIR_ETHER_IPV4, 8), 0);
	weir_fault_set_errors(&end->port, 0, (struct weir_rng){1}, NULL, 9);
	assert_false(end->port.fault.active);
}

static void no_pause_waits_for_an_xon_that_may_be_lost(void **state)
{
	struct end *end = *state;
	const uint64_t longest_ps = end->port.xoff.length_ps;
	struct rte_mbuf *xoff =
		weir_port_make_pfc(&end->port, 1 << ROCE, 1 << ROCE, WEIR_PFC_MAX_QUANTA);

	end->port.attachment.hold_ps = WEIR_S;
	weir_port_receive_control(&end->port, xoff, 0);
	weir_pool_put(&end->pool, xoff);
	weir_fault_set_down(&end->port, true, &end->tally, WEIR_MS);
	assert_int_equal(weir_pause_mask(&end->port.pause, WEIR_MS + longest_ps - 1), 1 << ROCE);
	assert_int_equal(weir_pause_mask(&end->port.pause, WEIR_MS + longest_ps), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(bit_errors_follow_the_length, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_link_that_is_down_loses_all, set_up, tear_down),
		cmocka_unit_test_setup_teardown(no_pause_waits_for_an_xon_that_may_be_lost, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
