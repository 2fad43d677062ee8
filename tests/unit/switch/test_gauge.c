/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include "switch/queue_monitor.h"

static const struct weir_microburst_spec spec = {.threshold_bytes = UINT64_C(10) * CELL_BYTES,
						 .clear_bytes = UINT64_C(4) * CELL_BYTES};

struct bench {
	struct rig *rig;
	struct weir_queue_monitor *monitor;
	struct weir_log log;
};

static void set_up(struct bench *bench, unsigned int workers)
{
	bench->rig = RIG(.workers = workers);
	weir_log_init(&bench->log);
	bench->rig->ports[0]->attachment.log = &bench->log;
	bench->monitor = weir_queue_monitor_create(bench->rig->ports[0], true);
	assert_non_null(bench->monitor);
	weir_queue_monitor_set(bench->monitor, WEIR_WATCH_MICROBURSTS, &spec, false, 0);
}

static void tear_down(struct bench *bench)
{
	rig_finish(bench->rig);
	free(bench->monitor);
	weir_log_free(&bench->log);
}

static void send_frames(struct rig *rig, unsigned int frames)
{
	for (unsigned int i = 0; i < frames; i++)
		take_shape(rig, 0);
}

static void a_queue_that_wavers_between_the_levels_is_one_microburst(void **state UNUSED)
{
	struct weir_log_entry entry;
	struct bench bench;

	set_up(&bench, 1);
	FEED(bench.rig, 9, .from = 3, .to = 0);
	send_frames(bench.rig, 5);
	assert_false(weir_log_read(&bench.log, &entry));
	FEED(bench.rig, 5, .from = 1, .to = 0);
	advance_to(bench.rig, WEIR_MS);
	FEED(bench.rig, 1, .from = 2, .to = 0);
	for (unsigned int round = 0; round < 3; round++) {
		send_frames(bench.rig, 5);
		FEED(bench.rig, 5, .from = 2, .to = 0);
	}
	send_frames(bench.rig, 5);
	assert_false(weir_log_read(&bench.log, &entry));
	send_frames(bench.rig, 1);
	assert_true(weir_log_read(&bench.log, &entry));
	assert_int_equal(entry.time_ps, WEIR_MS);
	assert_int_equal(entry.values[0], bench.rig->now_ps - WEIR_MS);
	assert_int_equal(entry.values[1], spec.threshold_bytes);
	assert_int_equal(entry.port_count, 2);
	assert_int_equal(entry.ports[0], 2);
	assert_int_equal(entry.ports[1], 1);
	tear_down(&bench);
}

static void frames_of_another_worker_count_when_they_are_queued(void **state UNUSED)
{
	struct weir_log_entry entry;
	struct bench bench;

	set_up(&bench, 2);
	advance_to(bench.rig, WEIR_MS);
	FEED(bench.rig, 12, .from = 1, .to = 0, .priority = ROCE);
	settle(bench.rig);
	weir_queue_monitor_finish(bench.monitor, 3 * WEIR_MS);
	assert_true(weir_log_read(&bench.log, &entry));
	assert_int_equal(entry.time_ps, WEIR_MS);
	assert_int_equal(entry.values[0], 2 * WEIR_MS);
	assert_int_equal(entry.priority, ROCE);
	assert_int_equal(entry.ports[0], 1);
	assert_string_equal(entry.detail, "unfinished");
	tear_down(&bench);
}

static void a_flood_leaves_room_for_other_events(void **state UNUSED)
{
	const unsigned int microbursts = 5000, others = 2000;
	unsigned int counts[2] = {0};
	struct weir_log_entry entry;
	struct bench bench;

	set_up(&bench, 1);
	for (unsigned int i = 0; i < microbursts; i++) {
		FEED(bench.rig, 10, .from = 1, .to = 0);
		send_frames(bench.rig, 10);
	}
	for (unsigned int i = 0; i < others; i++)
		weir_port_log(bench.rig->ports[0],
			      (struct weir_log_entry){.kind = WEIR_LOG_link_up});
	while (weir_log_read(&bench.log, &entry))
		counts[entry.kind == WEIR_LOG_microburst]++;
	assert_int_equal(counts[0], others);
	assert_int_equal(counts[1] + bench.log.lost, microbursts);
	assert_int_equal(weir_queue_monitor_microbursts(bench.monitor)->count, microbursts);
	tear_down(&bench);
}

static void a_bucket_includes_its_bound(void **state UNUSED)
{
	struct bench bench;

	set_up(&bench, 1);
	FEED(bench.rig, 34, .from = 1, .to = 0, .priority = SILVER);
	send_frames(bench.rig, 34);

	const struct weir_depths *depths = weir_queue_monitor_depths(bench.monitor, SILVER);
	const uint64_t expected[WEIR_DEPTH_BUCKETS] = {1, 16, 16, 1};

	assert_memory_equal(depths->frames, expected, sizeof(expected));
	assert_int_equal(depths->sum_bytes, 33 * 34 / 2 * CELL_BYTES);
	assert_int_equal(weir_queue_monitor_depths(bench.monitor, BULK)->sum_bytes, 0);
	tear_down(&bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_queue_that_wavers_between_the_levels_is_one_microburst),
		cmocka_unit_test(frames_of_another_worker_count_when_they_are_queued),
		cmocka_unit_test(a_flood_leaves_room_for_other_events),
		cmocka_unit_test(a_bucket_includes_its_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
