/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/training/report.h"

#include <inttypes.h>

#include "qualify/harness/fabric.h"
#include "qualify/harness/rc_load.h"
#include "text/json_text.h"

/* The draft's reference value for the variation between runs. */
#define MOST_VARIATION 0.05

static json_t *describe_device(const struct weir_tester_setup *tester)
{
	json_t *switches = json_array();

	for (const struct weir_node_spec *node = tester->lab->nodes; node->kind == WEIR_NODE_SWITCH;
	     node++)
		json_array_append_new(switches, json_string(node->name));
	return json_pack("{s:o, s:b}", "switches", switches, "simulated", !tester->live);
}

static json_t *describe_topology(const struct weir_tester_setup *tester)
{
	const bool crosses = weir_tester_crosses_fabric(tester);
	json_int_t links = 0;

	for (uint32_t port = 0; port < tester->lab->port_count; port++)
		links += weir_port_is_inner(tester->lab, port);
	return json_pack("{s:I, s:i, s:I}", "switch_links", links / 2, "most_switches_crossed",
			 crosses ? (int)tester->fabric->hops + 1 : 1, "slowest_link_bps",
			 (json_int_t)weir_rc_slowest_bps(tester));
}

static json_t *describe_settings(const struct weir_case *c)
{
	static const char *const modes[] = {[WEIR_BALANCE_ECMP] = "ecmp",
					    [WEIR_BALANCE_FLOWLET] = "flowlet",
					    [WEIR_BALANCE_SPRAY] = "spray"};
	const struct weir_tester_setup *tester = c->tester;
	const struct weir_class_spec *class = weir_dut_class(tester, 0, c->priority);
	json_t *ecn =
		class->ecn.enabled
			? json_pack("{s:I, s:I, s:f}", "kmin_bytes",
				    (json_int_t) class->ecn.kmin_bytes, "kmax_bytes",
				    (json_int_t) class->ecn.kmax_bytes, "pmax", class->ecn.pmax)
			: json_null();

	return json_pack("{s:i, s:i, s:o, s:I, s:s}", "priority", c->priority, "dscp", class->dscp,
			 "ecn", ecn, "buffer_bytes", (json_int_t)tester->dut->sw.buffer.size_bytes,
			 "balance", modes[tester->dut->sw.balance.mode]);
}

static json_t *describe_hosts(const struct weir_tester_setup *tester)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < tester->port_count; i++)
		json_array_append_new(names, json_string(weir_tester_name(tester, i)));
	return json_pack("{s:o, s:I, s:o}", "names", names, "speed_bps",
			 (json_int_t)weir_load_line_bps(tester, tester->port_count), "transport",
			 weir_rc_describe_transport(tester));
}

void weir_training_report_begin(struct weir_case *c)
{
	json_object_set_new(c->test, "report",
			    json_pack("{s:o, s:o, s:o, s:o, s:[], s:[], s:{s:i, s:f}}", "device",
				      describe_device(c->tester), "topology",
				      describe_topology(c->tester), "settings",
				      describe_settings(c), "hosts", describe_hosts(c->tester),
				      "results", "anomalies", "repeatability", "iterations",
				      c->tester->scale.iterations, "worst_variation", 0.0));
}

static void add_anomalies(json_t *anomalies, const struct weir_benchmark *benchmark,
			  const struct weir_benchmark_result *result)
{
	const char *size = WEIR_SHOW_SIZE(benchmark->size_bytes);

	if (result->retransmitted_frames > 0)
		json_array_append_new(anomalies, weir_json_text("%s among %u ranks: %" PRIu64
								" frames were sent again",
								size, benchmark->timed.ranks,
								result->retransmitted_frames));
	if (result->variation > MOST_VARIATION)
		json_array_append_new(anomalies,
				      weir_json_text("%s among %u ranks: the runs varied by %.1f%%",
						     size, benchmark->timed.ranks,
						     100 * result->variation));
}

void weir_training_report_add(struct weir_case *c, const struct weir_benchmark *benchmark,
			      const struct weir_benchmark_result *result, json_t *row)
{
	const json_t *report = json_object_get(c->test, "report");
	json_t *worst =
		json_object_get(json_object_get(report, "repeatability"), "worst_variation");
	json_t *whole = json_pack("{s:i, s:I}", "ranks", benchmark->timed.ranks, "size_bytes",
				  (json_int_t)benchmark->size_bytes);

	json_object_update_new(whole, row);
	json_object_update_new(whole,
			       json_pack("{s:I, s:I, s:I, s:f}", "pfc_frames",
					 (json_int_t)result->pause_frames, "ecn_marked_frames",
					 (json_int_t)result->marked_frames, "retransmitted_frames",
					 (json_int_t)result->retransmitted_frames, "variation",
					 result->variation));
	json_array_append_new(json_object_get(report, "results"), whole);
	json_real_set(worst, fmax(json_real_value(worst), result->variation));
	add_anomalies(json_object_get(report, "anomalies"), benchmark, result);
}
