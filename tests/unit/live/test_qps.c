/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the QPs of a live run while its traffic flows. */
#include "support/unit.h"

#include "base/wall_clock.h"
#include "engine/network.h"
#include "live/qps.h"
#include "reader/loader.h"
#include "runtime/runtime.h"

/* More than a worker copies at once. Each is two flows, at each of two ports. */
#define CONNECTIONS 100
#define FLOWS ((size_t)4 * CONNECTIONS)
#define PATIENCE_S 120

static const char lab[] = "format = 1; fabric = { topology = \"star\"; hosts = 2; };"
			  "classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };"
			  "defaults = { buffer = { size = \"2MiB\"; }; };"
			  "tester = { ring_slots = 64; memory = \"16MiB\"; };"
			  "watch = { qps = {}; };";
static const char profile[] =
	"format = 1; transport = { timeout = \"1h\"; ack_every = 4; };"
	"jobs = { j = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"100GB\";"
	"               qps = " RTE_STR(CONNECTIONS) "; }; };";

struct reader {
	volatile sig_atomic_t stop;
	double deadline_s;
	json_t *before; /* the flows were cleared */
	json_t *after;
};

static json_int_t count(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const json_t *flow_of(const json_t *qps, size_t index)
{
	return json_array_get(json_object_get(qps, "flows"), index);
}

static size_t paired_flows(const json_t *qps)
{
	size_t paired = 0;

	for (size_t i = 0; flow_of(qps, i) != NULL; i++)
		paired += json_is_integer(json_object_get(flow_of(qps, i), "src_qpn"));
	return paired;
}

static void read_qps(void *context, struct weir_runtime *runtime)
{
	struct reader *reader = context;
	struct weir_live *live = &runtime->live;

	if (reader->stop)
		return;

	json_t *qps = weir_live_qps(live, 0, live->spec->lab.port_count);

	if (paired_flows(qps) < FLOWS) {
		json_decref(qps);
	} else if (reader->before == NULL) {
		reader->before = qps;
		weir_live_clear_qps(live);
	} else {
		reader->after = qps;
	}
	reader->stop = reader->after != NULL || weir_wall_s() > reader->deadline_s;
}

static double start_s(const json_t *flow)
{
	return json_real_value(json_object_get(flow, "start_s"));
}

static void flows_are_read_and_cleared_between_bursts(void **state UNUSED)
{
	const struct weir_spec_source source = {.lab_text = lab, .profile_text = profile};
	struct reader reader = {.deadline_s = weir_wall_s() + PATIENCE_S};
	const struct weir_run_options options = {
		.is_live = true,
		.duration_ps = WEIR_NEVER,
		.stop = &reader.stop,
		.observer = {.supervised = read_qps, .context = &reader},
		.scope = WEIR_SCOPE_ALL,
		.slowdown = 100,
	};
	struct weir_spec spec;
	struct weir_error err;
	json_t *result, *last;

	if (weir_spec_load(&spec, &source, &err) != 0 ||
	    weir_runtime_run(&spec, &options, &result, &err) != 0) {
		fail_msg("%s", err.text);
		return;
	}
	assert_non_null(reader.after);
	assert_int_equal(count(reader.after, "ports"), 2);
	assert_int_equal(json_array_size(json_object_get(reader.after, "flows")), FLOWS);
	assert_true(start_s(flow_of(reader.after, 0)) > start_s(flow_of(reader.before, FLOWS - 1)));
	assert_int_equal(
		json_unpack(result, "{s{s{s{s{so}}}}}", "nodes", "s0", "ports", "p0", "qps", &last),
		0);
	for (size_t i = 0; i < FLOWS / 2; i++) {
		const json_t *seen = flow_of(reader.after, i), *final = flow_of(last, i);

		assert_string_equal(json_string_value(json_object_get(seen, "port")), "p0");
		assert_int_equal(count(seen, "dst_qpn"), count(final, "dst_qpn"));
		assert_int_equal(count(seen, "src_qpn"), count(final, "src_qpn"));
		assert_in_range(count(seen, "frames"), 1, count(final, "frames"));
		assert_int_equal(count(final, "psn_gaps") + count(final, "retransmitted_frames"),
				 0);
	}
	json_decref(reader.before);
	json_decref(reader.after);
	json_decref(result);
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flows_are_read_and_cleared_between_bursts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
