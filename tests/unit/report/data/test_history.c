/* SPDX-License-Identifier: BSD-3-Clause */
/* The history of a made-up series, in less and less room. */
#include "support/unit.h"

#include <glib.h>
#include <math.h>

#include "report/data/page_data.h"
#include "result/value.h"

#define PORTS 1000
#define INTERVALS 256
#define HOT_PORT 700
#define HOT_INTERVAL 101
#define HOT_BYTES 9876543

/* One switch. Every port sends 1,000 bytes a microsecond, and one has a burst and a single drop. */
static json_t *history_within(size_t most_bytes)
{
	struct weir_node_spec node = {.kind = WEIR_NODE_SWITCH, .port_count = PORTS};
	const struct weir_lab lab = {.nodes = &node,
				     .node_count = 1,
				     .ports = g_new0(struct weir_port_spec, PORTS),
				     .port_count = PORTS};
	struct weir_series_part part = {
		.interval_ps = WEIR_US,
		.count = INTERVALS,
		.port_count = PORTS,
		.column_count = PORTS,
		.places = g_new(uint32_t, PORTS),
		.samples = g_new(struct weir_sample, (size_t)PORTS * INTERVALS),
	};

	for (uint32_t port = 0; port < PORTS; port++) {
		part.places[port] = port;
		for (uint32_t t = 0; t < INTERVALS; t++)
			*weir_series_at(&part, t, port) =
				(struct weir_sample){.bytes = 1000, .peak_queue_bytes = 256};
	}
	weir_series_at(&part, HOT_INTERVAL, HOT_PORT)->peak_queue_bytes = HOT_BYTES;
	weir_series_at(&part, HOT_INTERVAL, HOT_PORT)->drops = 1;

	json_t *history =
		weir_history_json(&(struct weir_series){&lab, .part_count = 1, .parts = &part},
				  &(struct weir_profile){0}, INTERVALS * WEIR_US, most_bytes);

	g_free(lab.ports);
	g_free(part.places);
	g_free(part.samples);
	return history;
}

static const char *line_of(const json_t *history, const char *key, size_t port)
{
	return json_string_value(
		json_array_get(json_object_get(json_object_get(history, "ports"), key), port));
}

static size_t value_count(const char *line)
{
	return strlen(strchr(line, ' ') + 1) / 2;
}

/* GLib decodes the two digits, as the end of a group of four. */
static double value_at(const char *line, size_t index)
{
	const char *digits = strchr(line, ' ') + 1 + 2 * index;
	char group[] = {'A', 'A', digits[0], digits[1], '\0'};
	gsize bytes;
	const guchar *decoded = g_base64_decode_inplace(group, &bytes);

	return strtod(line, NULL) * (256 * decoded[1] + decoded[2]);
}

static void the_port_in_trouble_keeps_every_interval_in_any_room(void **state UNUSED)
{
	/* Each of the five lists has an item for every port, however little room there is. */
	const size_t lists_bytes = (size_t)5 * PORTS * strlen("null,");

	for (size_t room = WEIR_HISTORY_BYTES; room > 20000; room /= 3) {
		json_auto_t *history = history_within(room);
		const char *queue = line_of(history, "peak_queue_bytes", HOT_PORT);
		const char *drops = line_of(history, "drops", HOT_PORT);

		assert_true(json_dumpb(history, NULL, 0, JSON_COMPACT) <= room + lists_bytes);
		assert_int_equal(value_count(queue), INTERVALS);
		assert_true(fabs(value_at(queue, HOT_INTERVAL) / HOT_BYTES - 1) < 1e-5);
		assert_true(value_at(queue, 0) > 0 && value_at(queue, 0) < HOT_BYTES / 4000.0);
		assert_true(value_at(drops, HOT_INTERVAL) == 1 && value_at(drops, 0) == 0);
		assert_string_equal(line_of(history, "paused_share", HOT_PORT), "");
	}
}

static void quiet_ports_are_merged_before_they_are_left_out(void **state UNUSED)
{
	json_auto_t *whole = history_within(WEIR_HISTORY_BYTES), *merged = history_within(250000);
	json_auto_t *partial = history_within(40000);
	const char *rate = line_of(merged, "tx_bps", PORTS - 1);
	json_int_t missing = 0;

	assert_int_equal(weir_result_count(whole, "merged"), 1);
	assert_int_equal(weir_result_count(merged, "merged"), 8);
	assert_int_equal(weir_result_count(merged, "left_out_ports"), 0);
	assert_int_equal(value_count(rate), INTERVALS / 8);
	assert_true(fabs(value_at(rate, 3) / 8e9 - 1) < 1e-5);
	for (size_t port = 0; port < PORTS; port++)
		missing += line_of(partial, "tx_bps", port) == NULL;
	assert_true(missing > 0);
	assert_int_equal(weir_result_count(partial, "left_out_ports"), missing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_port_in_trouble_keeps_every_interval_in_any_room),
		cmocka_unit_test(quiet_ports_are_merged_before_they_are_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
