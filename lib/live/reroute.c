/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recomputes routes after a link change that no event planned: `weir ctl link`, or a lost carrier.
 * A router has one table for each link state that the profile's events will cause. All of them are
 * recomputed, so that a later event does not send traffic back to a link that is down.
 */

#include <glib.h>

#include "live/live.h"
#include "routing/routes.h"
#include "spec/link_group.h"
#include "switch/switch.h"
#include "switch/tables/route_table.h"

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

	/* One that already waits keeps its time, or a flapping link would delay it for ever. */
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (live->network.switches[node] != NULL &&
		    weir_node_is_router(&lab->nodes[node]) && live->reroute_ps[node] == 0)
			live->reroute_ps[node] = now_ps + lab->nodes[node].sw.failover_ps + 1;
	}
}

/* Like weir_workload_links_down(), for the one run, if any, that has events. */
static const bool *links_down_by_events(const struct weir_live *live, uint32_t table)
{
	for (const struct weir_run *run = &live->network.run; run != NULL; run = run->next) {
		if (run->workload != NULL && run->profile->event_count > 0)
			return weir_workload_links_down(run->workload, table);
	}
	return NULL;
}

static void compute_routes(const struct weir_live *live, uint32_t table, struct weir_routes *routes)
{
	const struct weir_lab *lab = live->options->actual ?: &live->spec->lab;
	const bool *by_events = links_down_by_events(live, table);
	bool *down = g_new0(bool, lab->port_count);

	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (!live->link_states[port].down && (by_events == NULL || !by_events[port]))
			continue;
		WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, port)
			down[member.port] = true;
	}
	weir_routes_compute(lab, down, routes);
	g_free(down);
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

static void replace_table(struct weir_live *live, uint32_t table, uint64_t now_ps)
{
	const uint32_t nodes = live->spec->lab.node_count;
	struct weir_routes *routes = g_new0(struct weir_routes, nodes);
	struct weir_route_table **by_node = g_new0(struct weir_route_table *, nodes);

	compute_routes(live, table, routes);
	for (uint32_t node = 0; node < nodes; node++) {
		if (is_due(live, node, now_ps))
			by_node[node] = weir_switch_make_routes(live->network.switches[node],
								&routes[node]);
		weir_routes_free(&routes[node]);
	}
	weir_live_ask_together(live, swap_tables, &(struct replacement){live, table, by_node});
	for (uint32_t node = 0; node < nodes; node++) {
		if (by_node[node] != NULL)
			weir_route_table_destroy(by_node[node]);
	}
	g_free(by_node);
	g_free(routes);
}

void weir_reroute_when_due(struct weir_live *live, uint64_t now_ps)
{
	const uint32_t nodes = live->spec->lab.node_count;
	uint32_t tables = 0; /* every router has as many */

	for (uint32_t node = 0; tables == 0 && node < nodes; node++) {
		if (is_due(live, node, now_ps))
			tables = weir_switch_route_tables(live->network.switches[node]);
	}
	for (uint32_t table = 0; table < tables; table++)
		replace_table(live, table, now_ps);
	for (uint32_t node = 0; tables > 0 && node < nodes; node++) {
		if (is_due(live, node, now_ps))
			live->reroute_ps[node] = 0;
	}
}
