/* SPDX-License-Identifier: BSD-3-Clause */
/* What the watchers add to a result. docs/reference/watching.md describes the keys. */
#include "engine/network.h"
#include "flow/report.h"
#include "result/undercount.h"
#include "result/value.h"

static void put_unverified(json_t *object)
{
	json_object_set_new(object, "icrc_errors", json_null());
	if (json_object_get(object, "crc_errors") != NULL)
		json_object_set_new(object, "crc_errors", json_null());
}

json_t *weir_qps_json(const struct weir_watched_qps *qps, const struct weir_tracker *tracker)
{
	struct weir_tracker with_earlier = *tracker;

	weir_unlisted_flows_add(&with_earlier.unlisted, &qps->earlier);

	json_t *json = weir_json_joined(weir_json_with_flow_totals(json_object(), &with_earlier),
					json_pack("{so}", "flows", weir_flows_json(tracker, 0)));
	json_t *flow;
	size_t index;

	if (!qps->skipped_icrcs)
		return json;
	put_unverified(json);
	json_array_foreach(json_object_get(json, "flows"), index, flow)
		put_unverified(flow);
	return json;
}

static json_t *recorder_json(const struct weir_watched_recorder *recorder)
{
	struct weir_recorder_counters now = {0};

	if (recorder->active != NULL)
		now = weir_recorder_counters(recorder->active);
	return json_pack("{sI sI so}", "triggers",
			 (json_int_t)now.triggers + (json_int_t)recorder->earlier.triggers,
			 "missed_triggers",
			 (json_int_t)now.missed_triggers +
				 (json_int_t)recorder->earlier.missed_triggers,
			 "files", json_copy(recorder->files));
}

/* `copy` may be NULL. */
static void add_port(const struct weir_watched_port *port, const struct weir_tracker *copy,
		     json_t *object)
{
	struct weir_qps *table = port->qps.table;

	if (table != NULL && copy == NULL)
		weir_tracker_finish_pairing(&table->tracker);
	if (table != NULL)
		json_object_set_new(object, "qps",
				    weir_qps_json(&port->qps, copy ?: &table->tracker));
	if (port->recorder.is_reported)
		json_object_set_new(object, "recorder", recorder_json(&port->recorder));
}

/*
 * If some PSNs could not be checked at a port, lists its sums that may be too low. This reads the
 * port's object in the result, since that may have come from another process.
 */
static void list_undercounts(json_t *result, const struct weir_lab *lab, uint32_t index)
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
					   "duplicate_requests",
					   "unseen_requests",
					   NULL};
	const struct weir_port_spec *port = &lab->ports[index];
	const json_t *qps = json_object_get(weir_port_in_result(result, lab, index), "qps");
	const json_int_t frames = weir_result_count(qps, "untracked_frames");
	char path[2 * WEIR_NAME_BYTES + sizeof("nodes..ports..qps")];

	if (frames == 0 || json_object_get(result, "undercounts") == NULL)
		return;
	snprintf(path, sizeof(path), "nodes.%s.ports.%s.qps", lab->nodes[port->node].name,
		 port->name);
	weir_undercount_add(
		result, path, keys, "the PSNs of %lld frames could not be checked%s", frames,
		weir_result_count(qps, "aged_flows") > 0 ? "; raise watch.qps.limit" : "");
}

void weir_watch_report(const struct weir_network *network, const struct weir_tracker *copies,
		       json_t *result)
{
	const struct weir_watch *watch = &network->watch;
	const struct weir_lab *lab = &network->spec->lab;

	for (uint32_t i = 0; watch->ports != NULL && i < lab->port_count; i++) {
		const struct weir_watched_port *port = &watch->ports[i];
		json_t *object = port->qps.table != NULL || port->recorder.is_reported
					 ? weir_port_in_result(result, lab, i)
					 : NULL;

		if (object != NULL)
			add_port(port, copies != NULL ? &copies[i] : NULL, object);
		if (port->qps.table != NULL || (lab->ports[i].watched & WEIR_WATCH_QPS) != 0)
			list_undercounts(result, lab, i);
	}
	if (watch->agent != NULL)
		weir_sflow_agent_report(watch->agent, result);
}
