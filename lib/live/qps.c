/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/qps.h"

#include <glib.h>
#include <stdlib.h>

#include "flow/report.h"
#include "live/live.h"

/* How many a worker copies between two bursts: some 50 KB. */
#define FLOWS_AT_ONCE 128

struct copying {
	const struct weir_network *network;
	uint32_t *flow_counts; /* by port: how many flows to copy */
	struct weir_tracker *copies; /* by port; all zeros where there is no table */
	atomic_bool unfinished;
};

/* NULL unless the port has a table, and is that worker's. */
static struct weir_tracker *own_tracker(const struct weir_network *network, uint32_t port,
					const struct weir_worker *worker)
{
	struct weir_qps *table = network->watch.ports[port].qps.table;

	return table != NULL && network->ports[port]->attachment.worker == worker->index
		       ? &table->tracker
		       : NULL;
}

/* It also copies the totals of unlisted flows, since a table with no flow is not copied later. */
static void count_flows(void *context, struct weir_worker *worker)
{
	struct copying *copying = context;

	for (uint32_t i = 0; i < copying->network->spec->lab.port_count; i++) {
		const struct weir_tracker *tracker = own_tracker(copying->network, i, worker);

		if (tracker == NULL)
			continue;
		copying->flow_counts[i] = tracker->flow_count;
		copying->copies[i].unlisted = tracker->unlisted;
	}
}

static void copy_flows(void *context, struct weir_worker *worker)
{
	struct copying *copying = context;
	uint32_t left = FLOWS_AT_ONCE;

	for (uint32_t i = 0; left > 0 && i < copying->network->spec->lab.port_count; i++) {
		const struct weir_tracker *tracker = own_tracker(copying->network, i, worker);

		if (tracker != NULL && copying->copies[i].flow_count < copying->flow_counts[i])
			left -= weir_tracker_copy(&copying->copies[i], tracker, left);
	}
	if (left == 0)
		copying->unfinished = true;
}

/* Returns false without memory. */
static bool copy_tables(struct weir_live *live, struct copying *copying)
{
	const uint32_t port_count = live->spec->lab.port_count;
	struct weir_error no_memory;

	weir_live_ask_each(live, count_flows, copying);
	for (uint32_t i = 0; i < port_count; i++) {
		if (copying->flow_counts[i] == 0)
			continue;
		if (weir_tracker_init(&copying->copies[i], copying->flow_counts[i], &no_memory) !=
		    0)
			return false;
		weir_tracker_touch(&copying->copies[i]);
	}
	do {
		copying->unfinished = false;
		weir_live_ask_each(live, copy_flows, copying);
	} while (copying->unfinished);
	for (uint32_t i = 0; i < port_count; i++) {
		if (copying->flow_counts[i] > 0)
			weir_tracker_finish_copy(&copying->copies[i]);
	}
	return true;
}

struct weir_tracker *weir_live_copy_qps(struct weir_live *live)
{
	const uint32_t port_count = live->spec->lab.port_count;
	struct copying copying = {
		.network = &live->network,
		.flow_counts = g_new0(uint32_t, port_count),
		.copies = g_new0(struct weir_tracker, port_count),
	};
	const bool is_copied = live->network.watch.ports == NULL || copy_tables(live, &copying);

	free(copying.flow_counts);
	if (is_copied)
		return copying.copies;
	weir_live_free_qps(live, copying.copies);
	return NULL;
}

void weir_live_free_qps(const struct weir_live *live, struct weir_tracker *copies)
{
	for (uint32_t i = 0; copies != NULL && i < live->spec->lab.port_count; i++)
		weir_tracker_free(&copies[i]);
	free(copies);
}

static void add_flows(json_t *flows, const struct weir_network *network, uint32_t port,
		      const struct weir_tracker *copy)
{
	const struct weir_lab *lab = &network->spec->lab;
	const struct weir_port_spec *spec = &lab->ports[port];
	json_auto_t *json = weir_qps_json(&network->watch.ports[port].qps, copy);
	json_t *flow;
	size_t index;

	json_array_foreach(json_object_get(json, "flows"), index, flow)
		json_array_append_new(flows, weir_json_joined(json_pack("{ss ss}", "node",
									lab->nodes[spec->node].name,
									"port", spec->name),
							      json_incref(flow)));
}

json_t *weir_live_qps(struct weir_live *live, uint32_t first, uint32_t end)
{
	struct weir_tracker *copies = weir_live_copy_qps(live);

	if (copies == NULL)
		return NULL;

	json_t *flows = json_array();
	uint64_t untracked_frames = 0;
	int ports = 0;

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (!live->network.watch.ports[i].qps.is_on)
			continue;
		ports++;
		untracked_frames += weir_tracker_untracked_frames(&copies[i]);
		if (i >= first && i < end)
			add_flows(flows, &live->network, i, &copies[i]);
	}
	weir_live_free_qps(live, copies);
	return json_pack("{si sI so}", "ports", ports, "untracked_frames",
			 (json_int_t)untracked_frames, "flows", flows);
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
		if (live->network.watch.ports[i].qps.is_on)
			weir_live_ask_each(live, clear_port, &(struct clearing){&live->network, i});
	}
}
