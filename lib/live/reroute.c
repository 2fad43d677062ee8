/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * New routes for a live run whose links change unannounced: by `weir ctl link`, or a lost carrier.
 * A router has one table for each state that the profile's events will put the links in. All of
 * them are made anew, so that a later event does not send traffic back to a link that is down.
 */
#include <stdlib.h>

#include "live/live.h"
#include "routing/routes.h"
#include "spec/link_group.h"
#include "switch/route_table.h"
#include "switch/switch.h"

/* One table of each router that is due. */
struct replacement {
	const struct weir_live *live;
	uint32_t table;
	struct weir_route_table **by_node; /* the new tables, and after the swap the old ones */
};

static bool is_due(const struct weir_live *live, uint32_t node, uint64_t now_ps)
{
	return live->reroute_ps[node] != 0 && live->reroute_ps[node] <= now_ps;
}

void weir_reroute_schedule(struct weir_live *live, uint64_t now_ps)
{
	const struct weir_lab *lab = &live->spec->lab;

	/*
	 * A router that is already waiting keeps its time, or a flapping link would put it off for
	 * ever.
	 */
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (live->network.switches[node] != NULL &&
		    weir_node_is_router(&lab->nodes[node]) && live->reroute_ps[node] == 0)
			live->reroute_ps[node] = now_ps + lab->nodes[node].sw.failover_ps + 1;
	}
}

/* As weir_workload_links_down(). At most one of the runs has events. */
static const bool *links_down_by_events(const struct weir_live *live, uint32_t table)
{
	for (const struct weir_run *run = &live->network.run; run != NULL; run = run->next) {
		if (run->workload != NULL && run->profile->event_count > 0)
			return weir_workload_links_down(run->workload, table);
	}
	return NULL;
}

/* Fills in `routes`, by node. Returns 0 or -ENOMEM. */
static int compute_routes(const struct weir_live *live, uint32_t table, struct weir_routes *routes)
{
	const struct weir_lab *lab = live->options->actual ?: &live->spec->lab;
	const bool *by_events = links_down_by_events(live, table);
	bool *down = calloc(lab->port_count, sizeof(*down));

	if (down == NULL)
		return -ENOMEM;
	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (!live->link_states[port].down && (by_events == NULL || !by_events[port]))
			continue;
		WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, port)
			down[member.port] = true;
	}
	weir_routes_compute(lab, down, routes);
	free(down);
	return 0;
}

static int make_tables(const struct replacement *replacement, uint64_t now_ps)
{
	const struct weir_live *live = replacement->live;
	const uint32_t nodes = live->spec->lab.node_count;
	struct weir_routes *routes = calloc(nodes, sizeof(*routes));
	int rc = routes != NULL ? compute_routes(live, replacement->table, routes) : -ENOMEM;

	for (uint32_t node = 0; routes != NULL && node < nodes; node++) {
		if (rc == 0 && is_due(live, node, now_ps))
			replacement->by_node[node] = weir_switch_make_routes(
				live->network.switches[node], &routes[node]);

		weir_routes_free(&routes[node]);
	}
	free(routes);
	return rc;
}

static void swap_tables(void *context, __rte_unused struct weir_worker *worker)
{
	const struct replacement *replacement = context;
	const struct weir_live *live = replacement->live;

	for (uint32_t node = 0; node < live->spec->lab.node_count; node++) {
		if (replacement->by_node[node] != NULL)
			replacement->by_node[node] = weir_switch_replace_routes(
				live->network.switches[node], replacement->table,
				replacement->by_node[node]);
	}
}

static int replace_table(struct weir_live *live, uint32_t table, uint64_t now_ps)
{
	const uint32_t nodes = live->spec->lab.node_count;
	struct replacement replacement = {live, table,
					  calloc(nodes, sizeof(struct weir_route_table *))};

	if (replacement.by_node == NULL)
		return -ENOMEM;

	const int rc = make_tables(&replacement, now_ps);

	if (rc == 0)
		weir_live_ask_together(live, swap_tables, &replacement);
	for (uint32_t node = 0; node < nodes; node++) {
		if (replacement.by_node[node] != NULL)
			weir_route_table_destroy(replacement.by_node[node]);
	}
	free(replacement.by_node);
	return rc;
}

void weir_reroute_when_due(struct weir_live *live, uint64_t now_ps)
{
	const uint32_t nodes = live->spec->lab.node_count;
	uint32_t tables = 0; /* every router has as many */
	int rc = 0;

	for (uint32_t node = 0; tables == 0 && node < nodes; node++) {
		if (is_due(live, node, now_ps))
			tables = weir_switch_route_tables(live->network.switches[node]);
	}
	for (uint32_t table = 0; rc == 0 && table < tables; table++)
		rc = replace_table(live, table, now_ps);
	if (rc != 0)
		weir_live_notice(
			live, "there is no memory for new routes, so routers keep their old ones");
	for (uint32_t node = 0; tables > 0 && node < nodes; node++) {
		if (is_due(live, node, now_ps))
			live->reroute_ps[node] = 0;
	}
}
