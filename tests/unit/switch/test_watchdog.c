/* SPDX-License-Identifier: BSD-3-Clause */
/* With the default times: 200 ms to detect, 200 ms to restore, and a poll every 10 ms. */
#include "rig.h"

#define REFRESH_PS (100 * WEIR_US)

/* The last pause is sent just before `until_ps`, and lasts 336 us. */
static void storm_until(struct rig *rig, uint64_t until_ps)
{
	while (rig->now_ps < until_ps) {
		pause_port(rig, 1, ROCE, WEIR_PFC_MAX_QUANTA);
		advance_to(rig, RTE_MIN(rig->now_ps + REFRESH_PS, until_ps));
	}
}

static void assert_storms(struct rig *rig, uint64_t detected, uint64_t restored)
{
	assert_int_equal(rig->ports[1]->priorities[ROCE].storms_detected, detected);
	assert_int_equal(rig->ports[1]->priorities[ROCE].storms_restored, restored);
}

static void acts_at_the_first_poll_after_each_time(void **state UNUSED)
{
	struct rig *rig = RIG();

	for (uint64_t i = 0; i < 2; i++) {
		const uint64_t base_ps = i * WEIR_S;

		advance_to(rig, base_ps + 3 * WEIR_MS);
		storm_until(rig, base_ps + 210 * WEIR_MS - 1);
		assert_storms(rig, i, i);
		storm_until(rig, base_ps + 210 * WEIR_MS);
		assert_storms(rig, i + 1, i);
		/* A pause that comes within the restoration time starts it again. */
		advance_to(rig, base_ps + 405 * WEIR_MS);
		pause_port(rig, 1, ROCE, 1);
		advance_to(rig, base_ps + 610 * WEIR_MS - 1);
		assert_storms(rig, i + 1, i);
		advance_to(rig, base_ps + 610 * WEIR_MS);
		assert_storms(rig, i + 1, i + 1);
		assert_int_equal(weir_switch_worker(rig->sw, 0)->step_ps, WEIR_NEVER);
	}
	rig_finish(rig);
}

static void short_storms_never_trip_it(void **state UNUSED)
{
	struct rig *rig = RIG();

	FEED(rig, 10, .to = 1, .priority = ROCE);
	for (int i = 0; i < 10; i++) {
		/* The break falls between two polls, and is an XON or a pause that runs out. */
		storm_until(rig, rig->now_ps + 199 * WEIR_MS);
		pause_port(rig, 1, ROCE, i % 2);
		advance_to(rig, rig->now_ps + WEIR_US);
	}
	assert_storms(rig, 0, 0);
	assert_int_equal(drain(rig, 1), 10);
	rig_finish(rig);
}

static void drop_empties_the_queue_and_frees_its_senders(void **state UNUSED)
{
	for (unsigned int workers = 1; workers <= 2; workers++) {
		struct rig *rig =
			RIG(.workers = workers, .overrides = {"classes.roce.limit=25600"});

		FEED(rig, 110, .to = 1, .priority = ROCE);
		expect_pfc(rig, 0, BIT(ROCE), 0);
		storm_until(rig, 200 * WEIR_MS);
		assert_int_equal(DROPS(rig, 1, watchdog_egress), 110);
		expect_pfc(rig, 0, 0, BIT(ROCE));

		FEED(rig, 5, .to = 1, .priority = ROCE);
		FEED(rig, 7, .from = 1, .to = 2, .priority = ROCE);
		assert_int_equal(outlets(rig), 0);
		assert_int_equal(DROPS(rig, 1, watchdog_egress), 115);
		assert_int_equal(DROPS(rig, 1, watchdog_ingress), 7);
		assert_int_equal(rig->ports[1]->counters.lossless_drops, 122);

		FEED(rig, 1, .to = 1, .priority = STORE);
		FEED(rig, 1, .from = 1, .to = 2, .priority = STORE);
		FEED(rig, 1, .to = 3, .priority = ROCE);
		assert_int_equal(outlets(rig), BIT(1) | BIT(2) | BIT(3));

		advance_to(rig, 400 * WEIR_MS);
		FEED(rig, 1, .to = 1, .priority = ROCE);
		FEED(rig, 1, .from = 1, .to = 2, .priority = ROCE);
		assert_int_equal(outlets(rig), BIT(1) | BIT(2));
		rig_finish(rig);
	}
}

static void forward_ignores_the_pause_until_it_restores(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.watchdog.action=forward"});
	struct weir_port *kicked = NULL;

	FEED(rig, 10, .to = 1, .priority = ROCE);
	rig->ports[1]->attachment.kicked = &kicked;
	storm_until(rig, 199 * WEIR_MS);
	assert_null(take(rig, 1));
	storm_until(rig, 201 * WEIR_MS);
	assert_ptr_equal(kicked, rig->ports[1]);
	assert_int_equal(drain(rig, 1), 10);

	advance_to(rig, 410 * WEIR_MS);
	assert_storms(rig, 1, 1);
	FEED(rig, 1, .to = 1, .priority = ROCE);
	storm_until(rig, 411 * WEIR_MS);
	assert_null(take(rig, 1));
	rig_finish(rig);
}

static void alert_only_counts_and_disabled_does_not(void **state UNUSED)
{
	const char *const overrides[] = {"switches.s.watchdog.enabled=false",
					 "switches.s.watchdog.action=alert"};

	for (unsigned int alerts = 0; alerts < 2; alerts++) {
		struct rig *rig = RIG(.overrides = {overrides[alerts]});

		FEED(rig, 10, .to = 1, .priority = ROCE);
		storm_until(rig, 500 * WEIR_MS);
		assert_storms(rig, alerts, 0);
		assert_null(take(rig, 1));
		advance_to(rig, WEIR_S);
		assert_storms(rig, alerts, alerts);
		assert_int_equal(drain(rig, 1), 10);
		rig_finish(rig);
	}
}

/* At 100 Mb/s one frame pauses for 336 ms, which is longer than both times. */
static void does_not_restore_while_the_pause_lasts(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"defaults.speed=100M"});

	pause_port(rig, 1, ROCE, WEIR_PFC_MAX_QUANTA);
	advance_to(rig, 339 * WEIR_MS);
	assert_storms(rig, 1, 0);
	advance_to(rig, 340 * WEIR_MS);
	assert_storms(rig, 1, 1);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(acts_at_the_first_poll_after_each_time),
		cmocka_unit_test(short_storms_never_trip_it),
		cmocka_unit_test(drop_empties_the_queue_and_frees_its_senders),
		cmocka_unit_test(forward_ignores_the_pause_until_it_restores),
		cmocka_unit_test(alert_only_counts_and_disabled_does_not),
		cmocka_unit_test(does_not_restore_while_the_pause_lasts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
