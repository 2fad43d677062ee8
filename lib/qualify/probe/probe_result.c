/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-test's result, and its verdict. */
#include <rte_ethdev.h>

#include "qualify/catalogue.h"
#include "qualify/probe/probe_state.h"
#include "text/json_text.h"

struct report {
	const struct weir_probe *probe;
	json_t *reasons;
	json_t *notes;
	bool failed;
	bool in_doubt;
};

#define FAIL(r, ...) \
	((r)->failed = true, json_array_append_new((r)->reasons, weir_json_text(__VA_ARGS__)))
#define DOUBT(r, ...) \
	((r)->in_doubt = true, json_array_append_new((r)->reasons, weir_json_text(__VA_ARGS__)))
#define NOTE(r, ...) json_array_append_new((r)->notes, weir_json_text(__VA_ARGS__))

static json_t *finding(enum weir_finding found)
{
	return found == WEIR_UNKNOWN ? json_null() : json_boolean(found == WEIR_YES);
}

static json_t *real(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static json_t *describe(struct report *r, const struct weir_probed_port *port)
{
	const int node = rte_eth_dev_socket_id(port->device->id);
	const bool cabled = port->peer >= 0;
	json_t *object = json_object();

	json_object_set_new(object, "device", weir_json_text("%s", port->spec->device));
	json_object_set_new(object, "driver", weir_json_text("%s", port->device->driver_name));
	json_object_set_new(object, "numa_node", node >= 0 ? json_integer(node) : json_null());
	json_object_set_new(object, "peer",
			    cabled ? json_string(r->probe->ports[port->peer].name) : json_null());
	json_object_set_new(
		object, "pfc",
		json_string(port->spec->pfc == WEIR_PFC_HARDWARE ? "hardware" : "software"));
	json_object_set_new(object, "queues", json_integer(port->device->queues.nic_queues));
	json_object_set_new(object, "sends_pfc", finding(port->sends_pfc));
	json_object_set_new(object, "receives_pfc", finding(port->receives_pfc));
	json_object_set_new(object, "makes_pfc", finding(port->makes_pfc));
	json_object_set_new(object, "obeys_pfc", finding(port->obeys_pfc));
	json_object_set_new(object, "others_flow", finding(port->others_flow));
	json_object_set_new(object, "counts_pfc", json_boolean(port->device->counts_pauses));
	json_object_set_new(
		object, "storm_outlasts_s",
		real(port->storm_outlasts_ps != 0 ? weir_seconds(port->storm_outlasts_ps) : NAN));
	json_object_set_new(object, "udp_4791", finding(port->udp_4791));
	json_object_set_new(object, "longest_frame_bytes",
			    cabled ? json_integer(port->longest_frame_bytes) : json_null());
	json_object_set_new(object, "timestamps", finding(port->timestamps));
	json_object_set_new(object, "latency_s", real(port->latency_s));
	json_object_set_new(object, "held_long_bps", real(port->held_bps[0]));
	json_object_set_new(object, "held_short_bps", real(port->held_bps[1]));
	return object;
}

static void judge_pauses(struct report *r, const struct weir_probed_port *port)
{
	const struct weir_nic_spec *nic = &port->spec->nic;
	const bool software = port->spec->pfc == WEIR_PFC_SOFTWARE;
	const bool sends = port->sends_pfc == WEIR_YES, receives = port->receives_pfc == WEIR_YES;
	const char *advice = software ? "; try pfc = \"hardware\"" : "";

	if (software && port->device->is_nic &&
	    (nic->sends_pfc != sends || nic->receives_pfc != receives))
		NOTE(r,
		     "for qualify, give %s in the lab: nic = { sends_pfc = %s; receives_pfc = %s; "
		     "}",
		     port->name, sends ? "true" : "false", receives ? "true" : "false");
	if (weir_lab_lossless(&r->probe->given->lab) == 0)
		return;
	if (port->obeys_pfc == WEIR_NO)
		FAIL(r, "%s does not obey pauses%s", port->name, advice);
	else if (port->obeys_pfc == WEIR_UNKNOWN)
		DOUBT(r, "no pause was known to reach %s, so it may or may not obey them%s",
		      port->name, advice);
	if (port->others_flow == WEIR_NO)
		FAIL(r, "a pause of one priority stops others too on %s", port->name);
	if (port->makes_pfc == WEIR_NO)
		NOTE(r, "%s cannot pause its peer: as a switch's port it is not lossless",
		     port->name);
	if (port->storm_outlasts_ps != 0 && r->probe->longest_gap_ps > port->storm_outlasts_ps)
		NOTE(r,
		     "a gap between polls was long enough to interrupt a pause storm from %s, so "
		     "tests with storms may be invalid; give each worker its own CPU with --lcores",
		     port->name);
}

static void judge(struct report *r, unsigned int index)
{
	const struct weir_probed_port *port = &r->probe->ports[index];

	if (port->peer < 0) {
		FAIL(r, "%s has no cable to another of these ports: %s", port->name,
		     port->heard_ports == 0 ? "it receives frames from none of them"
					    : "it is not paired with exactly one of them, as "
					      "happens behind a switch");
		return;
	}

	const uint32_t wanted = weir_tester_max_frame_bytes(&r->probe->tester, port->peer, index);

	if (port->udp_4791 == WEIR_NO)
		FAIL(r,
		     "frames to UDP port 4791 do not reach %s, and other UDP frames do; a NIC with "
		     "RoCE on may keep them for itself",
		     port->name);
	if (port->longest_frame_bytes < wanted)
		FAIL(r, "%s receives frames of up to %u bytes, and its mtu needs %u", port->name,
		     port->longest_frame_bytes, wanted);
	if (isnan(port->held_bps[0]) || isnan(port->held_bps[1]))
		FAIL(r, "frames were lost at every rate that was tried with %s", port->name);
	judge_pauses(r, port);
}

/* Why these ports cannot run a test, or NULL. */
static json_t *obstacle(const struct weir_probe *probe, const struct weir_test *test)
{
	for (unsigned int i = 0; i < probe->port_count; i++) {
		const struct weir_probed_port *port = &probe->ports[i];
		const struct weir_capabilities capabilities = {
			.sends_pfc = port->sends_pfc == WEIR_YES,
			.receives_pfc = port->receives_pfc == WEIR_YES,
			.hardware_pfc = port->spec->pfc == WEIR_PFC_HARDWARE,
			.obeys_pfc = port->obeys_pfc == WEIR_YES,
			.keeps_order = port->device->queues.nic_queues == 1,
		};
		const char *why = weir_test_obstacle(test, &probe->given->lab, &capabilities);

		if (port->peer < 0)
			why = "could not be tested";
		else if (port->udp_4791 != WEIR_YES)
			why = "does not receive RoCE frames";
		if (why != NULL)
			return json_sprintf("%s %s", port->name, why) ?: json_null();
	}
	return NULL;
}

static json_t *list_tests(const struct weir_probe *probe)
{
	json_t *tests = json_object();

	for (const struct weir_test_group *group = weir_test_groups; group->name != NULL; group++) {
		for (const struct weir_test *test = group->tests; test->name != NULL; test++) {
			if ((test->needs & WEIR_NEEDS_NICS) != 0)
				continue;

			json_t *why = obstacle(probe, test);

			json_object_set_new(
				tests, test->name,
				json_pack("{s:b, s:o?}", "runs", why == NULL, "reason", why));
		}
	}
	return tests;
}

void weir_probe_report(const struct weir_probe *probe, json_t *result)
{
	struct report r = {.probe = probe,
			   .reasons = json_object_get(result, "reasons"),
			   .notes = json_array()};
	json_t *ports = json_object();

	for (unsigned int i = 0; i < probe->port_count; i++) {
		json_object_set_new(ports, probe->ports[i].name, describe(&r, &probe->ports[i]));
		judge(&r, i);
	}
	json_object_set_new(result, "probe",
			    json_pack("{s:o, s:f, s:o, s:o}", "ports", ports, "longest_poll_gap_s",
				      weir_seconds(probe->longest_gap_ps), "qualify",
				      list_tests(probe), "notes", r.notes));
	json_object_set_new(result, "verdict",
			    json_string(r.failed     ? "fail"
					: r.in_doubt ? "invalid"
						     : "pass"));
}
