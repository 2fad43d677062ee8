/* SPDX-License-Identifier: BSD-3-Clause */
/* What the control layer makes of numbers and of others' text. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "control/cli/rows.h"
#include "control/events.h"
#include "control/exposition.h"

static void families_follow_their_fields(UNUSED void **state)
{
	static const struct weir_field fields[] = {
		{"tx_frames", 0, WEIR_COUNTER, WEIR_UNIT_COUNT, .help = "frames sent"},
		{"tx_bytes", 8, WEIR_COUNTER, WEIR_UNIT_COUNT, .help = "\"bytes\""},
		{"late_s", 16, WEIR_COUNTER, WEIR_UNIT_PS, .help = "a\\b"},
		{"speed_bps", 24, WEIR_GAUGE, WEIR_UNIT_BPS, .help = "speed"},
	};
	const uint64_t values[] = {0, UINT64_MAX, 1500000, 80};
	char *text;
	size_t bytes;
	struct weir_exposition e = {.out = open_memstream(&text, &bytes)};

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++) {
		weir_expose_field_family(&e, "x", &fields[i]);
		weir_expose_field(&e, i == 0 ? WEIR_LABELS("a", "\"\\\n", "b", "") : NULL,
				  &fields[i], values);
	}
	fclose(e.out);
	assert_string_equal(text, "# HELP x_tx_frames_total Frames sent.\n"
				  "# TYPE x_tx_frames_total counter\n"
				  "x_tx_frames_total{a=\"\\\"\\\\\\n\",b=\"\"} 0\n"
				  "# HELP x_tx_bytes_total \"bytes\".\n"
				  "# TYPE x_tx_bytes_total counter\n"
				  "x_tx_bytes_total 18446744073709551615\n"
				  "# HELP x_late_seconds_total A\\\\b.\n"
				  "# TYPE x_late_seconds_total counter\n"
				  "x_late_seconds_total 1.5e-06\n"
				  "# HELP x_speed_bytes_per_second Speed.\n"
				  "# TYPE x_speed_bytes_per_second gauge\n"
				  "x_speed_bytes_per_second 10\n");
	free(text);
}

static json_t *reading(double cleared_s, double time_s, int frames, double paused_s)
{
	return json_pack("{s:[{s:f, s:f, s:i, s:i, s:i, s:f}]}", "ports", "cleared_s", cleared_s,
			 "time_s", time_s, "speed_bps", 1000000000, "tx_frames", frames, "tx_bytes",
			 60 * frames, "paused_s", paused_s);
}

static const json_t *value_of(const json_t *answer, const char *key)
{
	return json_object_get(json_array_get(json_object_get(answer, "ports"), 0), key);
}

/* Gigabit Ethernet carries 1,488,095 of the shortest frames a second. */
static void rates_are_those_of_the_wire(UNUSED void **state)
{
	json_t *first = reading(0, 1, 5, 0), *second = reading(0, 3, 5 + 1488095, 0.5);
	json_t *cleared = reading(3.5, 9, 2000000, 1);

	weir_rows_add_rates(second, first, "ports");
	assert_float_equal(json_real_value(value_of(second, "tx_utilization")), 0.5, 1e-6);
	assert_float_equal(json_real_value(value_of(second, "tx_bps")) / 1e6, 500, 1e-3);
	assert_float_equal(json_real_value(value_of(second, "paused_share")), 0.25, 1e-6);
	assert_null(value_of(second, "rx_bps"));
	weir_rows_add_rates(cleared, second, "ports");
	assert_null(value_of(cleared, "tx_bps"));
	json_decref(first);
	json_decref(second);
	json_decref(cleared);
}

static void an_event_cannot_drive_the_terminal(UNUSED void **state)
{
	json_t *entry = json_pack("{s:f, s:s, s:s, s:[s, s]}", "time_s", 1.5, "kind", "k", "detail",
				  "\033[2J\n", "ports", "p1", "p2");
	char *text;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	weir_event_write(entry, out);
	fclose(out);
	assert_string_equal(text, "    1.500000 s  k  detail \\x1b[2J\\x0a  ports p1,p2\n");
	free(text);
	json_decref(entry);
}

static void a_flood_of_events_leaves_the_rare_ones(UNUSED void **state)
{
	struct weir_events events;
	struct weir_error err;

	assert_int_equal(weir_events_init(&events, "/dev/null", false, NULL, &err), 0);
	for (int i = 0; i <= 1000; i++) {
		json_t *entry = json_pack("{s:s, s:i}", "kind", i == 5 ? "rare" : "flood", "n", i);

		weir_events_add(&events, NULL, entry);
		json_decref(entry);
	}
	assert_string_equal(weir_events_recent(&events, 0), "{\"kind\":\"rare\",\"n\":5}\n");
	assert_string_equal(weir_events_recent(&events, WEIR_RECENT_EVENTS - 1),
			    "{\"kind\":\"flood\",\"n\":1000}\n");
	assert_null(weir_events_recent(&events, WEIR_RECENT_EVENTS));
	assert_int_equal(weir_events_close(&events, &err), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(families_follow_their_fields),
		cmocka_unit_test(rates_are_those_of_the_wire),
		cmocka_unit_test(an_event_cannot_drive_the_terminal),
		cmocka_unit_test(a_flood_of_events_leaves_the_rare_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
