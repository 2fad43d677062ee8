/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch whose ports have classes of their own. */
#include "rig.h"

#include "reader/changes.h"

#define P1 "switches.s.ports.p1.classes."
#define ALWAYS ".ecn={kmin=0; kmax=0; pmax=1}"

/* Of ten frames that queue up at a port. The last has none behind it, and is never marked. */
static uint64_t marks_at(struct rig *rig, unsigned int port)
{
	const uint64_t before = rig->ports[port]->counters.ecn_marked_frames;

	FEED(rig, 10, .from = 3, .to = port, .priority = ROCE, .ecn = WEIR_ECN_ECT0);
	assert_int_equal(drain(rig, port), 10);
	return rig->ports[port]->counters.ecn_marked_frames - before;
}

static void the_egress_gives_the_ecn_curve(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.roce" ALWAYS, P1 "roce.ecn.enabled=false",
					    "switches.s.ports.p3.classes.roce.ecn.enabled=false"});

	assert_int_equal(marks_at(rig, 0), 9);
	assert_int_equal(marks_at(rig, 1), 0);
	assert_int_equal(marks_at(rig, 2), 9);
	rig_finish(rig);
}

static void the_egress_limits_a_lossy_class(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.bulk.limit=25600",
					    P1 "bulk={limit=2560; reserve=1280}"});

	FEED(rig, 200, .from = 2, .to = 1);
	FEED(rig, 200, .from = 1, .to = 2);
	assert_int_equal(queued_cells(rig, 1, BULK), 15);
	assert_int_equal(queued_cells(rig, 2, BULK), 100);
	assert_audit(rig);
	outlets(rig);
	rig_finish(rig);
}

static void the_ingress_limits_a_lossless_class(void **state UNUSED)
{
	for (unsigned int workers = 1; workers <= 2; workers++) {
		struct rig *rig = RIG(.workers = workers,
				      .overrides = {P1 "roce={limit=2560; reserve=1280}"});

		FEED(rig, 100, .from = 0, .to = 2, .priority = ROCE);
		FEED(rig, 15, .from = 1, .to = 2, .priority = ROCE);
		assert_null(take(rig, 0));
		assert_null(take(rig, 1));
		FEED(rig, 1, .from = 1, .to = 2, .priority = ROCE);
		expect_pfc(rig, 1, BIT(ROCE), 0);
		assert_int_equal(drain(rig, 2), 116);
		expect_pfc(rig, 1, 0, BIT(ROCE));
		rig_finish(rig);
	}
}

static void a_port_without_pfc_drops_and_does_not_pause(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.roce.limit=2560", P1 "roce.lossless=false"});

	FEED(rig, 30, .from = 1, .to = 2, .priority = ROCE);
	assert_null(take(rig, 1));
	assert_int_equal(DROPS(rig, 2, queue_limit), 20);
	pause_port(rig, 1, ROCE, 65535);
	assert_int_equal(rig->ports[1]->pause.paused, 0);
	rig_finish(rig);
}

static void each_port_has_its_own_schedule(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {P1 "cnp.strict=false", P1 "bulk.strict=true"});

	for (unsigned int port = 1; port <= 2; port++) {
		FEED(rig, 1, .to = port, .priority = BULK);
		FEED(rig, 1, .to = port, .priority = CNP);
		assert_int_equal(take_shape(rig, port).priority, port == 1 ? BULK : CNP);
	}
	rig_finish(rig);
}

static void a_running_switch_takes_a_curve_for_one_port(void **state UNUSED)
{
	struct rig *rig = RIG(), *wanted = RIG(.overrides = {P1 "roce" ALWAYS});

	assert_int_equal(marks_at(rig, 1), 0);
	weir_switch_reserve_classes(rig->sw, &wanted->spec.lab, 0);
	weir_lab_take_changes(&rig->spec.lab, &wanted->spec.lab);
	rig_finish(wanted);
	weir_switch_follow_lab(rig->sw, &rig->spec.lab, false, rig->now_ps);
	assert_int_equal(marks_at(rig, 1), 9);
	assert_int_equal(marks_at(rig, 2), 0);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_egress_gives_the_ecn_curve),
		cmocka_unit_test(the_egress_limits_a_lossy_class),
		cmocka_unit_test(the_ingress_limits_a_lossless_class),
		cmocka_unit_test(a_port_without_pfc_drops_and_does_not_pause),
		cmocka_unit_test(each_port_has_its_own_schedule),
		cmocka_unit_test(a_running_switch_takes_a_curve_for_one_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
