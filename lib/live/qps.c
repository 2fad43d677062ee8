/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/qps.h"

#include <stdlib.h>

#include "flow/report.h"
#include "live/live.h"

/* For one worker in one request: some 50 KB. */
#define FLOWS_AT_ONCE 128

struct snapshot {
	const struct weir_network *network;
	uint32_t *flow_counts; /* by port */
	struct weir_tracker *copies; /* by port; all zeros where there is no flow */
	atomic_bool unfinished;
};

/* NULL unless the port is watched, and is that worker's. */
static struct weir_tracker *own_tracker(const struct weir_network *network, uint32_t port,
					const struct weir_worker *worker)
{
	struct weir_tracker *tracker = network->watch.ports[port].tracker;

	return tracker != NULL && network->ports[port]->attachment.worker == worker->index ? tracker
											   : NULL;
}

static void count_flows(void *context, struct weir_worker *worker)
{
	struct snapshot *snapshot = context;

	for (uint32_t i = 0; i < snapshot->network->spec->lab.port_count; i++) {
		const struct weir_tracker *tracker = own_tracker(snapshot->network, i, worker);

		if (tracker != NULL)
			snapshot->flow_counts[i] = tracker->flow_count;
	}
}

static void copy_flows(void *context, struct weir_worker *worker)
{
	struct snapshot *snapshot = context;
	uint32_t left = FLOWS_AT_ONCE;

	for (uint32_t i = 0; left > 0 && i < snapshot->network->spec->lab.port_count; i++) {
		const struct weir_tracker *tracker = own_tracker(snapshot->network, i, worker);

		if (tracker != NULL && snapshot->copies[i].flow_count < snapshot->flow_counts[i])
			left -= weir_tracker_copy(&snapshot->copies[i], tracker, left);
	}
	if (left == 0)
		snapshot->unfinished = true;
}

/* Returns false without memory. */
static bool take_snapshot(struct weir_live *live, struct snapshot *snapshot)
{
	struct weir_error no_memory;

	weir_live_ask_each(live, count_flows, snapshot);
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (snapshot->flow_counts[i] == 0)
			continue;
		if (weir_tracker_init(&snapshot->copies[i], snapshot->flow_counts[i], &no_memory) !=
		    0)
			return false;
		weir_tracker_touch(&snapshot->copies[i]);
	}
	do {
		snapshot->unfinished = false;
		weir_live_ask_each(live, copy_flows, snapshot);
	} while (snapshot->unfinished);
	return true;
}

/* Returns nonzero without memory, as jansson does. */
static int add_flows(json_t *flows, const struct weir_lab *lab, uint32_t port,
		     struct weir_tracker *copy)
{
	const struct weir_port_spec *spec = &lab->ports[port];

	weir_tracker_finish_copy(copy);

	json_t *json = weir_qps_json(copy, &lab->watch.qps);
	int failed = json == NULL;
	json_t *flow;
	size_t index;

	json_array_foreach(json_object_get(json, "flows"), index, flow)
		failed |= json_array_append_new(
			flows,
			weir_json_joined(json_pack("{ss ss}", "node", lab->nodes[spec->node].name,
						   "port", spec->name),
					 json_incref(flow)));
	json_decref(json);
	return failed;
}

static json_t *snapshot_json(const struct snapshot *snapshot)
{
	const struct weir_network *network = snapshot->network;
	json_t *flows = json_array();
	uint64_t untracked_frames = 0;
	int ports = 0, failed = 0;

	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		ports += network->watch.ports[i].tracker != NULL;
		untracked_frames += weir_tracker_untracked_frames(&snapshot->copies[i]);
		if (snapshot->copies[i].flow_count > 0)
			failed |= add_flows(flows, &network->spec->lab, i, &snapshot->copies[i]);
	}
	return json_pack("{si sI so}", "ports", ports, "untracked_frames",
			 (json_int_t)untracked_frames, "flows",
			 weir_json_unless_failed(flows, failed));
}

json_t *weir_live_qps(struct weir_live *live)
{
	const uint32_t port_count = live->spec->lab.port_count;
	struct snapshot snapshot = {
		.network = &live->network,
		.flow_counts = calloc(port_count, sizeof(uint32_t)),
		.copies = calloc(port_count, sizeof(struct weir_tracker)),
	};
	json_t *json = NULL;

	if (snapshot.flow_counts != NULL && snapshot.copies != NULL &&
	    take_snapshot(live, &snapshot))
		json = snapshot_json(&snapshot);
	for (uint32_t i = 0; snapshot.copies != NULL && i < port_count; i++)
		weir_tracker_free(&snapshot.copies[i]);
	free(snapshot.copies);
	free(snapshot.flow_counts);
	return json;
}

struct clearing {
	const struct weir_network *network;
	uint32_t port;
};

static void clear_port(void *context, struct weir_worker *worker)
{
	const struct clearing *clearing = context;
	struct weir_tracker *tracker = own_tracker(clearing->network, clearing->port, worker);

	if (tracker != NULL)
		weir_tracker_age_all(tracker);
}

void weir_live_clear_qps(struct weir_live *live)
{
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->network.watch.ports[i].tracker != NULL)
			weir_live_ask_each(live, clear_port, &(struct clearing){&live->network, i});
	}
}
