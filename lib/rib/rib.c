/* SPDX-License-Identifier: BSD-3-Clause */
#include "rib/rib.h"

#include <glib.h>

#include "routing/routes.h"
#include "spec/link_group.h"
#include "switch/tables/route_table.h"

/* Virtual time looks at BFD and LACP between windows, so no switch can follow them sooner. */
#define LEAST_DELAY_PS WEIR_US

/* Why a port's link is down. */
enum cause {
	NO_CARRIER = 1 << 0,
	NOT_ALIVE = 1 << 1, /* by BFD or LACP */
};

struct change {
	uint64_t at_ps;
	uint32_t port;
	bool down;
};

/* The switches that have one failover time, and so one view of the links. */
struct view {
	uint64_t failover_ps;
	GArray *changes; /* that they have yet to follow, in order of time */
	bool *down; /* by port */
};

struct node_state {
	struct view *view; /* NULL for a node that has no table here */
	struct weir_routes *routes; /* NULL while they are still the lab's own */
	bool has_news; /* its learned routes have changed */
};

struct weir_rib {
	const struct weir_lab *lab;
	struct weir_switch *const *switches;
	struct weir_port *const *ports;
	struct node_state *nodes;
	struct weir_routes **learned; /* by node; NULL without a routing daemon */
	uint8_t *causes; /* by port */
	GPtrArray *views;
	GPtrArray *outages; /* for each table after the first, the ports that events hold down */
	bool has_news;
	_Atomic uint64_t liveness_changes;
	uint64_t seen_liveness_changes;
};

struct replacement {
	uint32_t node;
	uint32_t number;
	struct weir_route_table *table; /* the new one, and once that is installed, the old */
};

struct weir_rib_update {
	const struct weir_rib *rib;
	GArray *replacements;
};

static void free_view(void *data)
{
	struct view *view = data;

	g_array_unref(view->changes);
	g_free(view->down);
	g_free(view);
}

static struct view *view_for(struct weir_rib *rib, uint64_t failover_ps)
{
	for (unsigned int i = 0; i < rib->views->len; i++) {
		struct view *view = rib->views->pdata[i];

		if (view->failover_ps == failover_ps)
			return view;
	}

	struct view *view = g_new(struct view, 1);

	*view = (struct view){failover_ps, g_array_new(false, false, sizeof(struct change)),
			      g_new0(bool, rib->lab->port_count)};
	g_ptr_array_add(rib->views, view);
	return view;
}

struct weir_rib *weir_rib_create(const struct weir_lab *lab, struct weir_switch *const *switches,
				 struct weir_port *const *ports)
{
	struct weir_rib *rib = g_new(struct weir_rib, 1);

	*rib = (struct weir_rib){
		.lab = lab,
		.switches = switches,
		.ports = ports,
		.nodes = g_new0(struct node_state, lab->node_count),
		.learned = g_new0(struct weir_routes *, lab->node_count),
		.causes = g_new0(uint8_t, lab->port_count),
		.views = g_ptr_array_new_with_free_func(free_view),
		.outages = g_ptr_array_new_with_free_func(g_free),
	};
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (weir_node_has_routes(&lab->nodes[node]))
			rib->nodes[node].view = view_for(rib, lab->nodes[node].sw.failover_ps);
	}
	return rib;
}

/* Moves what `routes` holds to *place, and frees what was there. `routes` may be NULL. */
static void keep(struct weir_routes **place, struct weir_routes *routes)
{
	if (*place != NULL)
		weir_routes_free(*place);
	g_free(*place);
	*place = g_memdup2(routes, sizeof(*routes));
	if (routes != NULL)
		*routes = (struct weir_routes){0};
}

void weir_rib_destroy(struct weir_rib *rib)
{
	if (rib == NULL)
		return;
	for (uint32_t node = 0; node < rib->lab->node_count; node++) {
		keep(&rib->nodes[node].routes, NULL);
		keep(&rib->learned[node], NULL);
	}
	g_ptr_array_unref(rib->views);
	g_ptr_array_unref(rib->outages);
	g_free(rib->nodes);
	g_free(rib->learned);
	g_free(rib->causes);
	g_free(rib);
}

_Atomic uint64_t *weir_rib_liveness_changes(struct weir_rib *rib)
{
	return &rib->liveness_changes;
}

static void set_cause(struct weir_rib *rib, uint32_t port, enum cause cause, bool holds,
		      uint64_t at_ps)
{
	const bool was_down = rib->causes[port] != 0;

	rib->causes[port] = holds ? rib->causes[port] | cause : rib->causes[port] & ~cause;

	const struct change change = {at_ps, port, rib->causes[port] != 0};

	for (unsigned int i = 0; change.down != was_down && i < rib->views->len; i++) {
		GArray *changes = ((struct view *)rib->views->pdata[i])->changes;
		unsigned int place = changes->len;

		/* A change may be reported late, but it never passes one of its own port. */
		while (place > 0 &&
		       g_array_index(changes, struct change, place - 1).at_ps > at_ps &&
		       g_array_index(changes, struct change, place - 1).port != port)
			place--;
		g_array_insert_val(changes, place, change);
	}
}

void weir_rib_set_carrier(struct weir_rib *rib, uint32_t port, bool up, uint64_t at_ps)
{
	set_cause(rib, port, NO_CARRIER, !up, at_ps);
}

static void read_liveness(struct weir_rib *rib)
{
	const uint64_t changes = rib->liveness_changes;

	if (changes == rib->seen_liveness_changes)
		return;
	rib->seen_liveness_changes = changes;
	for (uint32_t port = 0; port < rib->lab->port_count; port++) {
		if (rib->ports[port] == NULL)
			continue;

		const struct weir_liveness *liveness = &rib->ports[port]->liveness;
		const bool has_failed = weir_liveness_has_failed(liveness);

		set_cause(rib, port, NOT_ALIVE, has_failed, liveness->changed_ps);
	}
}

void weir_rib_set_learned(struct weir_rib *rib, uint32_t node, struct weir_routes *routes)
{
	keep(&rib->learned[node], routes);
	rib->nodes[node].has_news = rib->has_news = true;
}

const struct weir_routes *weir_rib_routes(const struct weir_rib *rib, uint32_t node)
{
	return rib->nodes[node].routes ?: &rib->lab->nodes[node].sw.routes;
}

static bool has_table(const struct weir_rib *rib, uint32_t node)
{
	return rib->nodes[node].view != NULL && rib->switches[node] != NULL;
}

uint64_t weir_rib_failover_ps(const struct weir_rib *rib, uint32_t node)
{
	return has_table(rib, node) ? rib->nodes[node].view->failover_ps : WEIR_NEVER;
}

/* Every node's routes, as the switches of a view see the links in one table. */
static struct weir_routes *compute(const struct weir_rib *rib, const struct view *view,
				   uint32_t table)
{
	const struct weir_lab *lab = rib->lab;
	const bool *outage = table > 0 ? rib->outages->pdata[table - 1] : NULL;
	struct weir_routes *routes = g_new(struct weir_routes, lab->node_count);
	bool *down = g_new0(bool, lab->port_count);

	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (!view->down[port] && (outage == NULL || !outage[port]))
			continue;
		WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, port)
			down[member.port] = true;
	}
	weir_routes_compute_with_learned(lab, down, rib->learned, routes);
	g_free(down);
	return routes;
}

static void free_computed(const struct weir_rib *rib, struct weir_routes *routes)
{
	for (uint32_t node = 0; node < rib->lab->node_count; node++)
		weir_routes_free(&routes[node]);
	g_free(routes);
}

uint32_t weir_rib_plan_outage(struct weir_rib *rib, const bool *down)
{
	g_ptr_array_add(rib->outages, g_memdup2(down, rib->lab->port_count * sizeof(*down)));
	for (unsigned int i = 0; i < rib->views->len; i++) {
		const struct view *view = rib->views->pdata[i];
		struct weir_routes *routes = compute(rib, view, rib->outages->len);

		for (uint32_t node = 0; node < rib->lab->node_count; node++) {
			if (has_table(rib, node) && rib->nodes[node].view == view)
				weir_switch_add_routes(rib->switches[node], &routes[node]);
		}
		free_computed(rib, routes);
	}
	return rib->outages->len;
}

void weir_rib_forget_outages(struct weir_rib *rib)
{
	for (uint32_t node = 0; node < rib->lab->node_count; node++) {
		if (has_table(rib, node))
			weir_switch_remove_added_routes(rib->switches[node]);
	}
	g_ptr_array_set_size(rib->outages, 0);
}

static uint64_t delay_ps(const struct view *view)
{
	return MAX(view->failover_ps, LEAST_DELAY_PS);
}

uint64_t weir_rib_least_delay_ps(const struct weir_rib *rib)
{
	uint64_t least_ps = WEIR_NEVER;
	bool is_watched = false;

	for (uint32_t port = 0; port < rib->lab->port_count; port++)
		is_watched |=
			rib->lab->ports[port].bfd.enabled || rib->lab->ports[port].lacp.enabled;
	for (unsigned int i = 0; is_watched && i < rib->views->len; i++)
		least_ps = MIN(least_ps, delay_ps(rib->views->pdata[i]));
	return least_ps;
}

/* When a view takes in its change with that index, or WEIR_NEVER if it has no more. */
static uint64_t due_ps(const struct view *view, unsigned int index)
{
	if (index == view->changes->len)
		return WEIR_NEVER;

	const uint64_t at_ps = g_array_index(view->changes, struct change, index).at_ps;

	return at_ps == 0 ? 0 : at_ps + delay_ps(view);
}

uint64_t weir_rib_next_ps(struct weir_rib *rib)
{
	uint64_t next_ps = rib->has_news ? 0 : WEIR_NEVER;

	read_liveness(rib);
	for (unsigned int i = 0; i < rib->views->len; i++)
		next_ps = MIN(next_ps, due_ps(rib->views->pdata[i], 0));
	return next_ps;
}

/* Returns whether any change was due. */
static bool follow_changes(struct view *view, uint64_t now_ps)
{
	unsigned int count = 0;

	for (; due_ps(view, count) <= now_ps; count++) {
		const struct change *change = &g_array_index(view->changes, struct change, count);

		view->down[change->port] = change->down;
	}
	if (count > 0)
		g_array_remove_range(view->changes, 0, count);
	return count > 0;
}

/* Makes one table for the view's switches: for all of them, or for those with news. */
static void prepare_table(struct weir_rib *rib, const struct view *view, uint32_t number,
			  bool for_all, GArray *replacements)
{
	struct weir_routes *routes = compute(rib, view, number);

	for (uint32_t node = 0; node < rib->lab->node_count; node++) {
		struct node_state *state = &rib->nodes[node];

		if (!has_table(rib, node) || state->view != view || !(for_all || state->has_news))
			continue;

		const struct replacement replacement = {
			node, number, weir_switch_make_routes(rib->switches[node], &routes[node])};

		g_array_append_val(replacements, replacement);
		if (number == 0)
			keep(&state->routes, &routes[node]);
	}
	free_computed(rib, routes);
}

struct weir_rib_update *weir_rib_prepare(struct weir_rib *rib, uint64_t now_ps)
{
	if (weir_rib_next_ps(rib) > now_ps)
		return NULL;

	struct weir_rib_update *update = g_new(struct weir_rib_update, 1);

	*update = (struct weir_rib_update){rib,
					   g_array_new(false, false, sizeof(struct replacement))};
	for (unsigned int i = 0; i < rib->views->len; i++) {
		struct view *view = rib->views->pdata[i];
		const bool links_changed = follow_changes(view, now_ps);

		for (uint32_t number = 0;
		     (links_changed || rib->has_news) && number <= rib->outages->len; number++)
			prepare_table(rib, view, number, links_changed, update->replacements);
	}
	for (uint32_t node = 0; node < rib->lab->node_count; node++)
		rib->nodes[node].has_news = false;
	rib->has_news = false;
	return update;
}

void weir_rib_install(struct weir_rib_update *update)
{
	const struct weir_rib *rib = update->rib;

	for (unsigned int i = 0; i < update->replacements->len; i++) {
		struct replacement *r = &g_array_index(update->replacements, struct replacement, i);
		const struct weir_node_spec *node = &rib->lab->nodes[r->node];
		struct weir_switch *sw = rib->switches[r->node];

		r->table = weir_switch_replace_routes(sw, r->number, r->table);
		for (uint32_t port = 0; r->number == 0 && port < node->port_count; port++)
			weir_switch_set_failed(
				sw, port, rib->nodes[r->node].view->down[node->first_port + port]);
	}
}

void weir_rib_finish(struct weir_rib_update *update)
{
	for (unsigned int i = 0; i < update->replacements->len; i++)
		weir_route_table_destroy(
			g_array_index(update->replacements, struct replacement, i).table);
	g_array_unref(update->replacements);
	g_free(update);
}
