/* SPDX-License-Identifier: BSD-3-Clause */
/* What the watchers add to a result. docs/reference/watching.md describes the keys. */
#include "engine/network.h"
#include "engine/sflow_agent.h"
#include "flow/report.h"
#include "port/monitor/recorder.h"
#include "result/undercount.h"
#include "result/value.h"

static void put_unverified(json_t *object)
{
	json_object_set_new(object, "icrc_errors", json_null());
}

json_t *weir_qps_json(const struct weir_tracker *tracker, const struct weir_qps_spec *spec)
{
	json_t *json = weir_json_joined(weir_json_with_flow_totals(json_object(), tracker),
					json_pack("{so}", "flows", weir_flows_json(tracker, 0)));
	json_t *flow;
	size_t index;

	if (spec->verify_icrc)
		return json;
	put_unverified(json);
	json_array_foreach(json_object_get(json, "flows"), index, flow)
		put_unverified(flow);
	return json;
}

static json_t *recorder_json(const struct weir_watched_port *port)
{
	const struct weir_recorder_counters counters = weir_recorder_counters(port->recorder);
	const uint64_t missed = counters.missed_triggers + port->unsaved;

	return json_pack("{sI sI so}", "triggers", (json_int_t)counters.triggers, "missed_triggers",
			 (json_int_t)missed, "files", json_copy(port->files));
}

/* Returns nonzero without memory, as jansson does. */
static int add_port(const struct weir_network *network, uint32_t index, json_t *object)
{
	const struct weir_watched_port *port = &network->watch.ports[index];
	const struct weir_lab *lab = &network->spec->lab;
	int failed = 0;

	if (port->tracker != NULL) {
		weir_tracker_finish_pairing(port->tracker);
		failed |= json_object_set_new(object, "qps",
					      weir_qps_json(port->tracker, &lab->watch.qps));
	}
	if (port->recorder != NULL)
		failed |= json_object_set_new(object, "recorder", recorder_json(port));
	return failed;
}

/* It goes by the port's object, which may have come from another process. */
static int list_undercounts(json_t *result, const struct weir_lab *lab, uint32_t index)
{
	static const char *const keys[] = {"unique_payload_bytes",
					   "messages",
					   "read_requests",
					   "psn_gaps",
					   "missing_frames",
					   "retransmitted_frames",
					   "rewinds",
					   "reordered_frames",
					   "psn_restarts",
					   NULL};
	const struct weir_port_spec *port = &lab->ports[index];
	const json_t *qps = json_object_get(weir_port_in_result(result, lab, index), "qps");
	const json_int_t frames = weir_result_count(qps, "untracked_frames");
	char path[2 * WEIR_NAME_BYTES + sizeof("nodes..ports..qps")];

	if (frames == 0 || json_object_get(result, "undercounts") == NULL)
		return 0;
	snprintf(path, sizeof(path), "nodes.%s.ports.%s.qps", lab->nodes[port->node].name,
		 port->name);
	return weir_undercount_add(
		result, path, keys, "the PSNs of %lld frames could not be checked%s", frames,
		weir_result_count(qps, "aged_flows") > 0 ? "; raise watch.qps.limit" : "");
}

bool weir_watch_report(const struct weir_network *network, json_t *result)
{
	const struct weir_watch *watch = &network->watch;
	const struct weir_lab *lab = &network->spec->lab;
	int failed = 0;

	for (uint32_t i = 0; watch->ports != NULL && i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];

		if (port->watched == 0 || network->ports[i] == NULL)
			continue;

		json_t *object = weir_port_in_result(result, lab, i);

		failed |= object != NULL ? add_port(network, i, object) : 0;
	}
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if ((lab->ports[i].watched & WEIR_WATCH_QPS) != 0)
			failed |= list_undercounts(result, lab, i);
	}
	if (watch->agent != NULL)
		failed |=
			json_object_set_new(result, "sflow", weir_sflow_agent_report(watch->agent));
	return failed == 0;
}
