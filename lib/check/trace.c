/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/trace.h"

#include <glib.h>

#include "check/tiers.h"
#include "routing/overlay.h"
#include "routing/routes.h"
#include "routing/segments.h"
#include "spec/prefix.h"

/* Stands for a neighbour that may exist outside the lab. */
#define BEYOND_LAB (WEIR_NO_PORT - 1)
#define NO_HOST UINT32_MAX

#define FOR_EACH_ALIKE(host, t, first) \
	for (uint32_t host = (first); (host) != NO_HOST; (host) = (t)->states[host].next_alike)

struct node_state {
	/* The router ports that have a host's gateway, or each of a router's next hops. */
	uint32_t *neighbours;
	/* Hosts that every router treats alike form a linked list, and only its first is traced. */
	uint32_t alike_count; /* of a chain's first host; otherwise 0 */
	uint32_t next_alike; /* or NO_HOST */
	uint32_t next_traced; /* of a first host: the next such in its tenant, or NO_HOST */
	/* The rest is only for routers, and is valid for one destination at a time. */
	uint32_t destination;
	struct weir_port_set egresses;
	struct weir_trace_end fate;
	uint32_t next_hop, end_hop; /* that are still to be followed */
	uint32_t port; /* of the hop that is being followed */
	bool on_path;
};

struct tracer {
	const struct weir_lab *lab;
	struct weir_trace *trace;
	struct weir_dependencies *graph;
	struct weir_segments live;
	struct weir_routes *routes; /* by node; those of the lab itself while no link is down */
	struct node_state *states; /* by node */
	uint32_t *first_traced; /* by tenant */
	uint32_t *path, depth; /* routers */
	uint32_t to; /* the destination */
	bool loops;
};

static bool hears(const struct tracer *t, uint32_t port, uint32_t other)
{
	return t->live.of_port[port] == t->live.of_port[other];
}

static bool is_open(const struct tracer *t, uint32_t port)
{
	return t->live.at[t->live.of_port[port]].open;
}

static uint32_t find_router(const struct tracer *t, uint32_t port, const struct weir_ip *ip)
{
	const struct weir_lab *lab = t->lab;
	const uint32_t owner = weir_segment_owner(lab, &t->live.at[t->live.of_port[port]], ip);

	if (owner == WEIR_NO_PORT)
		return is_open(t, port) ? BEYOND_LAB : WEIR_NO_PORT;
	return weir_node_is_router(&lab->nodes[lab->ports[owner].node]) ? owner : WEIR_NO_PORT;
}

static void find_neighbours(struct tracer *t, uint32_t index)
{
	const struct weir_node_spec *node = &t->lab->nodes[index];
	const struct weir_routes *routes = &t->routes[index];
	uint32_t *neighbours = g_new0(uint32_t, routes->hop_count + 1);

	t->states[index] = (struct node_state){.neighbours = neighbours,
					       .alike_count = node->kind == WEIR_NODE_HOST,
					       .next_alike = NO_HOST,
					       .destination = UINT32_MAX};
	if (node->kind == WEIR_NODE_HOST && node->host.gateway.version != 0)
		neighbours[0] = find_router(t, node->first_port, &node->host.gateway);
	/* A bridge has hops too, for its LAGs, but they lead to no address. */
	for (uint32_t i = 0; weir_node_is_router(node) && i < routes->hop_count; i++)
		neighbours[i] = find_router(t, node->first_port + routes->hops[i].port,
					    &routes->hops[i].via);
}

/* The last step, from a host or a router that has the destination's subnet. */
static struct weir_trace_end deliver(struct tracer *t, uint32_t port)
{
	const uint32_t last = t->lab->nodes[t->to].first_port;

	if (hears(t, port, last))
		weir_dependencies_cross(t->graph, port, last);
	else if (!is_open(t, port) && !is_open(t, last))
		return (struct weir_trace_end){WEIR_NO_NEIGHBOUR, t->lab->ports[port].node};
	return (struct weir_trace_end){WEIR_ARRIVES, t->to};
}

/* A router's port on the destination's subnet, unless `route` is a longer match. */
static uint32_t connected_port(const struct tracer *t, uint32_t router,
			       const struct weir_route *route)
{
	const struct weir_node_spec *to = &t->lab->nodes[t->to];
	const struct weir_segment *segment = weir_port_segment(t->lab, to->first_port);
	const uint32_t access = weir_overlay_access_port(t->lab, to->first_port);

	if (access != WEIR_NO_PORT)
		return t->lab->ports[access].node == router ? access : WEIR_NO_PORT;
	for (uint32_t i = 0; i < segment->router_count; i++) {
		const struct weir_port_spec *port = &t->lab->ports[segment->members[i]];
		const struct weir_prefix *subnet = &port->addresses[to->host.ip.version == 6];

		if (port->node == router && weir_prefix_holds(subnet, &to->host.ip) &&
		    (route == NULL || route->prefix.bits <= subnet->bits))
			return segment->members[i];
	}
	return WEIR_NO_PORT;
}

/* The address to which the routers send: the destination's own, or its VTEP's. */
static const struct weir_ip *underlay_address(const struct tracer *t)
{
	const struct weir_node_spec *to = &t->lab->nodes[t->to];
	const uint32_t access = weir_overlay_access_port(t->lab, to->first_port);

	return access != WEIR_NO_PORT ? &t->lab->nodes[t->lab->ports[access].node].sw.vtep->source
				      : &to->host.ip;
}

/* Puts a router on the path, and looks up its route. */
static void enter(struct tracer *t, uint32_t router)
{
	const struct weir_routes *routes = &t->routes[router];
	const struct weir_route *route = weir_routes_find(routes, underlay_address(t));
	const uint32_t port = connected_port(t, router, route);
	struct node_state *state = &t->states[router];

	*state = (struct node_state){state->neighbours, .destination = t->to,
				     .fate = {WEIR_NO_ROUTE, router}, .on_path = true};
	t->path[t->depth++] = router;
	if (port != WEIR_NO_PORT) {
		state->fate = deliver(t, port);
		if (state->fate.end == WEIR_ARRIVES)
			weir_port_set_add(&state->egresses,
					  port - t->lab->nodes[router].first_port);
	} else if (route != NULL) {
		state->next_hop = routes->groups[route->group].first_hop;
		state->end_hop = state->next_hop + routes->groups[route->group].hop_count;
	}
	for (uint32_t i = state->next_hop; i < state->end_hop; i++) {
		if (routes->hops[i].live_weight == 0)
			continue;
		state->fate.end = WEIR_ARRIVES;
		weir_port_set_add(&state->egresses, routes->hops[i].port);
	}
}

static void note_loop(struct tracer *t, uint32_t router)
{
	struct weir_trace *trace = t->trace;
	uint32_t first = 0;

	t->loops = true;
	if (trace->loop_length > 0)
		return;
	while (t->path[first] != router)
		first++;
	trace->loop_to = t->to;
	for (uint32_t i = first; i < t->depth; i++)
		trace->loop_ports[trace->loop_length++] = t->states[t->path[i]].port;
}

/* Whether it is the port of a router that has not been entered for this destination. */
static bool is_new(const struct tracer *t, uint32_t neighbour)
{
	return neighbour < BEYOND_LAB &&
	       t->states[t->lab->ports[neighbour].node].destination != t->to;
}

/* Sends from a port to a router that has been entered. */
static struct weir_trace_end hand_over(struct tracer *t, uint32_t port, uint32_t neighbour)
{
	if (neighbour >= BEYOND_LAB)
		return (struct weir_trace_end){neighbour == BEYOND_LAB ? WEIR_ARRIVES
								       : WEIR_NO_NEIGHBOUR,
					       t->lab->ports[port].node};

	const uint32_t router = t->lab->ports[neighbour].node;

	if (t->states[router].on_path)
		note_loop(t, router);
	weir_dependencies_cross(t->graph, port, neighbour);
	weir_dependencies_route(t->graph, neighbour, &t->states[router].egresses);
	return t->states[router].fate;
}

/* Depth first, so that a router is met again on its own path only if there is a loop. */
static void explore(struct tracer *t, uint32_t first_router)
{
	for (enter(t, first_router); t->depth > 0;) {
		const uint32_t router = t->path[t->depth - 1];
		struct node_state *state = &t->states[router];

		if (state->next_hop == state->end_hop) {
			state->on_path = false;
			t->depth--;
			continue;
		}

		const struct weir_next_hop *hop = &t->routes[router].hops[state->next_hop];
		const uint32_t neighbour = state->neighbours[state->next_hop];

		state->port = t->lab->nodes[router].first_port + hop->port;
		if (hop->live_weight == 0) {
			state->next_hop++;
		} else if (is_new(t, neighbour)) {
			enter(t, t->lab->ports[neighbour].node);
		} else {
			const struct weir_trace_end fate = hand_over(t, state->port, neighbour);

			if (state->fate.end == WEIR_ARRIVES)
				state->fate = fate;
			state->next_hop++;
		}
	}
}

/* Between the hosts of a layer 2 tenant. Those behind bridges of their own are not followed. */
static struct weir_trace_end bridge_from(struct tracer *t, uint32_t port)
{
	const uint32_t access = weir_overlay_access_port(t->lab, port);

	if (access == WEIR_NO_PORT ||
	    weir_overlay_access_port(t->lab, t->lab->nodes[t->to].first_port) == WEIR_NO_PORT)
		return (struct weir_trace_end){WEIR_ARRIVES, t->to};
	if (is_new(t, access))
		explore(t, t->lab->ports[access].node);
	return hand_over(t, port, access);
}

static struct weir_trace_end send_from(struct tracer *t, uint32_t from)
{
	const struct weir_node_spec *node = &t->lab->nodes[from], *to = &t->lab->nodes[t->to];
	const uint32_t gateway = t->states[from].neighbours[0];

	if (node->host.ip.version != to->host.ip.version)
		return (struct weir_trace_end){WEIR_OTHER_IP_VERSION, from};
	if (weir_overlay_lacks_tunnel(t->lab, node, to))
		return (struct weir_trace_end){
			WEIR_NO_ROUTE,
			t->lab->ports[weir_overlay_access_port(t->lab, node->first_port)].node};
	if (t->lab->ports[node->first_port].tenant != 0 && weir_routed_tenant(t->lab, node) == NULL)
		return bridge_from(t, node->first_port);
	if (weir_ip_same_subnet(&node->host.ip, &to->host.ip, node->host.prefix_bits))
		return deliver(t, node->first_port);
	if (node->host.gateway.version == 0)
		return (struct weir_trace_end){WEIR_NO_GATEWAY, from};
	if (is_new(t, gateway))
		explore(t, t->lab->ports[gateway].node);

	const struct weir_trace_end fate = hand_over(t, node->first_port, gateway);
	const struct weir_segment *far = weir_port_segment(t->lab, to->first_port);

	/* The lab does not say what routes to such a host. */
	return far->open && far->router_count == 0 ? (struct weir_trace_end){WEIR_ARRIVES, t->to}
						   : fate;
}

/* Whether the scale-up link takes messages to the receiver, or to its rail. */
static bool has_bypass(const struct weir_lab *lab, uint32_t from, uint32_t to)
{
	const struct weir_host_spec *near = &lab->nodes[from].host, *far = &lab->nodes[to].host;

	return lab->scale_up.speed_bps != 0 && near->server_size > 1 && far->server_size > 1 &&
	       (from - near->rail == to - far->rail ||
		(lab->scale_up.pxn && near->rail != far->rail));
}

static void note_losses(struct tracer *t, uint32_t first_from, struct weir_trace_end fate)
{
	struct weir_trace *trace = t->trace;

	FOR_EACH_ALIKE(to, t, t->to) {
		FOR_EACH_ALIKE(from, t, first_from) {
			if (has_bypass(t->lab, from, to) || trace->lost_pairs++ > 0)
				continue;
			trace->lost_from = from;
			trace->lost_to = to;
			trace->lost_fate = fate;
			if (fate.node == first_from)
				trace->lost_fate.node = from;
		}
	}
}

static uint16_t tenant_of(const struct weir_lab *lab, uint32_t host)
{
	return lab->ports[lab->nodes[host].first_port].tenant;
}

static void trace_to(struct tracer *t, uint32_t to)
{
	const struct weir_lab *lab = t->lab;
	const uint64_t count = t->states[to].alike_count;

	t->to = to;
	t->loops = false;
	t->trace->pairs += count * (count - 1);
	/* Each tenant keeps to itself, and so does each plane. */
	for (uint32_t from = t->first_traced[tenant_of(lab, to)]; from != NO_HOST;
	     from = t->states[from].next_traced) {
		if (from == to ||
		    lab->nodes[from].host.is_second_plane != lab->nodes[to].host.is_second_plane)
			continue;

		const struct weir_trace_end fate = send_from(t, from);

		t->trace->pairs += count * t->states[from].alike_count;
		if (fate.end != WEIR_ARRIVES)
			note_losses(t, from, fate);
	}
	t->trace->looping_hosts += t->loops ? count : 0;
}

/* Whether the port is the gateway of a host at its other end, on a subnet that is theirs alone. */
static bool serves_one_host(const struct tracer *t, uint32_t port)
{
	const uint32_t far = weir_far_node(t->lab, port);

	return t->lab->nodes[far].kind == WEIR_NODE_HOST &&
	       t->lab->nodes[far].host.subnet_is_generated && t->states[far].neighbours[0] == port;
}

/* Two hosts on one router have the same computed routes, so only a static route can differ. */
static bool are_alike(const struct weir_lab *lab, const struct weir_host_spec *a,
		      const struct weir_host_spec *b)
{
	for (uint32_t node = 0; node < lab->node_count && lab->nodes[node].kind == WEIR_NODE_SWITCH;
	     node++) {
		const struct weir_routes *given = &lab->nodes[node].sw.given_routes;

		for (uint32_t i = 0; i < given->route_count; i++) {
			if (weir_prefix_holds(&given->routes[i].prefix, &a->ip) !=
			    weir_prefix_holds(&given->routes[i].prefix, &b->ip))
				return false;
		}
	}
	return a->ip.version == b->ip.version && a->is_second_plane == b->is_second_plane;
}

/* Links a router's alike hosts. The dependencies thus left out touch a host, so are on no cycle. */
static void chain_alike_hosts(struct tracer *t, uint32_t router)
{
	const struct weir_node_spec *nodes = t->lab->nodes;
	uint32_t first = NO_HOST, last = NO_HOST;

	WEIR_FOR_EACH_LINK(port, t->lab, router) {
		const uint32_t host = weir_far_node(t->lab, port);

		if (!serves_one_host(t, port))
			continue;
		if (first != NO_HOST && tenant_of(t->lab, first) == tenant_of(t->lab, host) &&
		    are_alike(t->lab, &nodes[first].host, &nodes[host].host)) {
			t->states[host].alike_count = 0;
			t->states[first].alike_count++;
			t->states[last].next_alike = host;
		} else {
			first = host;
		}
		last = host;
	}
}

static void list_traced_hosts(struct tracer *t)
{
	for (uint32_t tenant = 0; tenant <= t->lab->tenant_count; tenant++)
		t->first_traced[tenant] = NO_HOST;
	for (uint32_t node = t->lab->node_count; node-- > 0;) {
		if (t->states[node].alike_count == 0)
			continue;
		t->states[node].next_traced = t->first_traced[tenant_of(t->lab, node)];
		t->first_traced[tenant_of(t->lab, node)] = node;
	}
}

static int trace_all(struct tracer *t, const bool *down)
{
	const struct weir_lab *lab = t->lab;
	int rc = 0;

	weir_segments_find(lab, down, &t->live);
	if (down != NULL)
		weir_routes_compute(lab, down, t->routes);
	for (uint32_t node = 0; down == NULL && node < lab->node_count; node++) {
		if (weir_node_is_router(&lab->nodes[node]))
			t->routes[node] = lab->nodes[node].sw.routes;
	}
	for (uint32_t node = 0; rc == 0 && node < lab->node_count; node++)
		find_neighbours(t, node);
	for (uint32_t node = 0; rc == 0 && node < lab->node_count; node++) {
		if (weir_node_is_router(&lab->nodes[node]))
			chain_alike_hosts(t, node);
	}
	list_traced_hosts(t);
	for (uint32_t node = 0; rc == 0 && node < lab->node_count; node++) {
		if (t->states[node].alike_count > 0)
			trace_to(t, node);
	}
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (down != NULL)
			weir_routes_free(&t->routes[node]);
		g_free(t->states[node].neighbours);
	}
	weir_segments_free(&t->live);
	return rc;
}

int weir_trace_hosts(const struct weir_lab *lab, const bool *down, struct weir_trace *trace,
		     struct weir_dependencies *graph)
{
	struct tracer t = {
		.lab = lab,
		.trace = trace,
		.graph = graph,
		.routes = g_new0(struct weir_routes, lab->node_count),
		.states = g_new0(struct node_state, lab->node_count),
		.first_traced = g_new(uint32_t, lab->tenant_count + 1),
		.path = g_new0(uint32_t, lab->node_count),
	};
	const int rc = trace_all(&t, down);

	g_free(t.routes);
	g_free(t.states);
	g_free(t.first_traced);
	g_free(t.path);
	return rc;
}
