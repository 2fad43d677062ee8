/* SPDX-License-Identifier: BSD-3-Clause */
/* Snapshots of a simulation, the results that are made from them, and the table of their fields. */
#include "support/unit.h"

#include <glib.h>

#include "reader/loader.h"
#include "result/fields_json.h"
#include "result/value.h"
#include "sim/sim.h"
#include "stats/snapshot.h"

#define SPEED_BPS 100e9
#define STAGE_PS (2 * WEIR_MS)

/* A deep incast, and later a lone flow to the same host. */
static const struct weir_spec_source source = {
	.lab_text = "format = 1; fabric = { topology = \"star\"; hosts = 3; };"
		    "defaults = { speed = \"100G\"; };"
		    "classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };",
	.profile_text =
		"format = 1; jobs = {"
		"  early = { pattern = \"incast\"; from = \"all\"; to = \"h0\"; size = \"8MB\"; };"
		"  late = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"1MB\";"
		"           start = \"3ms\"; }; };",
};

static double number_at(const json_t *result, const char *path)
{
	const json_t *value;
	struct weir_error err;

	if (weir_result_find(result, path, &value, &err) != 0)
		fail_msg("%s", err.text);
	return json_number_value(value);
}

static void a_result_counts_from_its_baseline(UNUSED void **state)
{
	const struct weir_run_options options = {.duration_ps = WEIR_NEVER};
	struct weir_snapshot baseline, last;
	struct weir_spec spec;
	struct weir_error err;
	struct weir_sim sim;
	json_t *result;

	if (weir_spec_load(&spec, &source, &err) != 0 ||
	    weir_sim_create(&sim, &spec, &options, &err) != 0)
		fail_msg("%s", err.text);

	const struct weir_snapshot_source ports = weir_network_source(&sim.network, true);

	weir_sim_advance(&sim, STAGE_PS, UINT64_MAX);
	weir_snapshot_take(&baseline, &ports, STAGE_PS);
	weir_restart_peaks(&ports, 0, 0, spec.lab.port_count);
	weir_sim_advance(&sim, 2 * STAGE_PS, UINT64_MAX);
	weir_snapshot_take(&last, &ports, 2 * STAGE_PS);
	assert_true(baseline.ports[0].egress.pauses_caused > 0);
	assert_true(baseline.ports[0].peak_queue_bytes > 1000000);

	struct weir_observed observed = weir_network_observe(&sim.network);

	observed.tester = (struct weir_tester){.slowdown = 1, .workers = 1, .links = "virtual"};
	observed.elapsed_ps = STAGE_PS;
	observed.snapshot = &last;
	observed.baseline = &baseline;
	assert_int_equal(weir_network_finish(&sim.network, &observed, &result, &err), 0);

	const double frames = number_at(result, "jobs.late.data_tx_frames");

	assert_true(frames > 0);
	assert_float_equal(number_at(result, "nodes.s0.ports.p0.priorities.3.tx_frames"), frames,
			   0);
	assert_float_equal(number_at(result, "nodes.s0.ports.p0.utilization"),
			   8e6 / SPEED_BPS / weir_seconds(STAGE_PS), 0.005);
	assert_int_equal(number_at(result, "totals.pfc_tx_frames"), 0);
	assert_int_equal(number_at(result, "nodes.s0.ports.p0.pauses_caused"), 0);
	assert_true(number_at(result, "nodes.h1.ports.p0.paused_s") == 0);
	/* One flow at line rate never has more than a frame or two waiting. */
	assert_in_range(number_at(result, "nodes.s0.ports.p0.peak_queue_bytes"), 1, 10000);
	assert_in_range(number_at(result, "nodes.s0.ports.p0.queue.max_bytes"), 0, 10000);
	assert_in_range(number_at(result, "nodes.s0.ports.p1.priorities.3.peak_ingress_bytes"), 1,
			10000);
	assert_in_range(number_at(result, "nodes.s0.buffer.peak_shared_bytes"), 0, 10000);
	json_decref(result);
	weir_snapshot_free(&baseline);
	weir_snapshot_free(&last);
	weir_sim_destroy(&sim);
	weir_spec_free(&spec);
}

static void assert_documented(const char *page, const char *before, const char *name,
			      const char *after)
{
	g_autofree char *path = g_strconcat(SOURCE_ROOT "/docs/reference/", page, NULL);
	g_autofree char *phrase = g_strconcat(before, name, after, NULL);
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	if (strstr(text, phrase) == NULL)
		fail_msg("%s lacks %s", page, name);
}

/* The manual's tables of results and metrics are generated. tests/e2e/test_metrics.py checks that
 * all three places agree. */
static void the_manual_has_every_field(UNUSED void **state)
{
	const unsigned int result_and_ctl = WEIR_IN_RESULT | WEIR_IN_CTL;

	for (enum weir_field_owner owner = WEIR_OF_PORT; owner <= WEIR_OF_JOB; owner++) {
		WEIR_FOR_EACH_FIELD(field, owner) {
			if ((field->flags & result_and_ctl) == WEIR_IN_CTL)
				assert_documented("openapi.yaml", " ", field->name, ": {type");
			if (field->kind == WEIR_COUNTER)
				assert_int_equal(field->flags & result_and_ctl, result_and_ctl);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_result_counts_from_its_baseline),
		cmocka_unit_test(the_manual_has_every_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
