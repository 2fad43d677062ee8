/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch's route tables: adding, replacing and turning to them, as the RIB asks. */
#include "switch/state.h"

/* Keeps what a table that is about to go knows of each port's fair share. */
static void retire(struct weir_switch *sw, const struct weir_route_table *table)
{
	for (unsigned int port = 0; port < sw->port_count; port++)
		for (unsigned int w = 0; w < sw->worker_count; w++)
			sw->ports[port].earlier_fair_bytes +=
				weir_route_table_fair_bytes(table, w, port);
}

struct weir_route_table *weir_switch_make_routes(const struct weir_switch *sw,
						 const struct weir_routes *routes)
{
	return weir_route_table_create(routes, sw->lab, sw->node, sw->worker_count);
}

uint32_t weir_switch_add_routes(struct weir_switch *sw, const struct weir_routes *routes)
{
	sw->tables = g_renew(struct weir_route_table *, sw->tables, sw->table_count + 1);
	sw->tables[sw->table_count] = weir_switch_make_routes(sw, routes);
	return sw->table_count++;
}

void weir_switch_remove_added_routes(struct weir_switch *sw)
{
	while (sw->table_count > 1) {
		struct weir_route_table *table = sw->tables[--sw->table_count];

		retire(sw, table);
		weir_route_table_destroy(table);
	}
}

void weir_switch_set_failed(struct weir_switch *sw, unsigned int port, bool failed)
{
	struct weir_port_config *config = &sw->port_config[port];

	atomic_store_explicit(&config->usable, config->linked && !failed, memory_order_relaxed);
}

void weir_switch_use_routes(struct weir_node *node, uint32_t table)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);

	worker->routes = worker->sw->tables[table];
	worker->balancer.group_bytes = worker->routes->group_bytes[worker->index];
	/* The cached next hops lie in the old table, which may now be freed. */
	for (unsigned int port = 0; port < worker->sw->port_count; port++)
		worker->egresses[port].hop = NULL;
}

struct weir_route_table *weir_switch_replace_routes(struct weir_switch *sw, uint32_t table,
						    struct weir_route_table *replacement)
{
	struct weir_route_table *old = sw->tables[table];

	sw->tables[table] = replacement;
	retire(sw, old);
	for (struct weir_switch_worker *worker = sw->workers;
	     worker < sw->workers + sw->worker_count; worker++) {
		if (worker->routes == old)
			weir_switch_use_routes(&worker->node, table);
	}
	return old;
}
