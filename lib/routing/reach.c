/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows gateways and routes from one host to another. */
#include "base/macros.h"
#include "routing/overlay.h"
#include "routing/routes.h"
#include "routing/segments.h"
#include "spec/bgp.h"
#include "spec/prefix.h"

struct walk {
	const struct weir_lab *lab;
	uint64_t *seen; /* a bit for each node */
	uint32_t pending_count;
	uint16_t *pending; /* routers that have been reached, and not asked for their route yet */
};

/* Visits the next hop `via`. Returns true if it may be outside the lab, beyond a device. */
static bool hand_to(struct walk *walk, uint32_t port, const struct weir_ip *via)
{
	const struct weir_segment *segment = weir_port_segment(walk->lab, port);
	uint32_t owner = weir_segment_owner(walk->lab, segment, via);

	if (owner == WEIR_NO_PORT)
		return segment->open;

	uint32_t node = walk->lab->ports[owner].node;
	uint64_t bit = UINT64_C(1) << node % 64;

	if (weir_node_is_router(&walk->lab->nodes[node]) && (walk->seen[node / 64] & bit) == 0) {
		walk->seen[node / 64] |= bit;
		walk->pending[walk->pending_count++] = (uint16_t)node;
	}
	return false;
}

static bool is_on(const struct weir_lab *lab, uint32_t router, const struct weir_segment *segment)
{
	for (uint32_t i = 0; i < segment->router_count; i++) {
		if (lab->ports[segment->members[i]].node == router)
			return true;
	}
	return false;
}

/* Whether BGP may give the router routes that the lab has not computed, as from outside the lab. */
static bool may_learn_any_route(const struct weir_lab *lab, const struct weir_node_spec *router)
{
	const struct weir_bgp_spec *bgp = router->bgp;

	for (uint32_t i = 0; bgp != NULL && i < bgp->neighbour_count; i++) {
		const uint32_t port = bgp->interfaces[bgp->neighbours[i].interface].port;

		if (!router->sw.auto_routes || weir_port_segment(lab, port)->open)
			return true;
	}
	return false;
}

/* Depth first, by all of each route's next hops or by its first alone. */
static bool is_routed(const struct weir_lab *lab, const struct weir_node_spec *from,
		      const struct weir_node_spec *to, bool all_hops)
{
	uint16_t pending[WEIR_MAX_NODES];
	uint64_t seen[WEIR_MAX_NODES / 64];
	const struct weir_tenant_spec *tenant = weir_routed_tenant(lab, from);
	struct walk walk = {.lab = lab, .seen = seen, .pending = pending};

	memset(seen, 0, WEIR_DIV_CEIL(lab->node_count, 64) * sizeof(*seen));
	if (hand_to(&walk, from->first_port, &from->host.gateway))
		return true;
	if (tenant != weir_routed_tenant(lab, to))
		return tenant != NULL && tenant->is_open;

	const struct weir_ip *address = weir_overlay_underlay_address(lab, to);

	while (walk.pending_count > 0) {
		uint32_t router = pending[--walk.pending_count];
		const struct weir_node_spec *node = &lab->nodes[router];
		const struct weir_routes *routes = &node->sw.routes;

		if (is_on(lab, router, weir_port_segment(lab, to->first_port)) ||
		    may_learn_any_route(lab, node))
			return true;

		const struct weir_route *route = weir_routes_find(routes, address);

		if (route == NULL)
			continue;

		const struct weir_hop_group *group = &routes->groups[route->group];

		for (uint32_t i = 0; i < (all_hops ? group->hop_count : 1); i++) {
			const struct weir_next_hop *hop = &routes->hops[group->first_hop + i];

			if (hand_to(&walk, node->first_port + hop->port, &hop->via))
				return true;
		}
	}
	return false;
}

bool weir_lab_reaches(const struct weir_lab *lab, uint32_t from_node, uint32_t to_node)
{
	const struct weir_node_spec *from = &lab->nodes[from_node], *to = &lab->nodes[to_node];
	const struct weir_segment *near = weir_port_segment(lab, from->first_port);
	const struct weir_segment *far = weir_port_segment(lab, to->first_port);
	bool direct = weir_ip_same_subnet(&from->host.ip, &to->host.ip, from->host.prefix_bits);

	if (from->host.ip.version != to->host.ip.version ||
	    (!direct && from->host.gateway.version == 0) ||
	    weir_overlay_lacks_tunnel(lab, from, to))
		return false;
	/* What lies beyond a device is unknown, unless a router of the lab comes first. */
	if (direct)
		return near == far || near->open || far->open;
	if (far->open && far->router_count == 0)
		return true;
	/* One path nearly always settles it, and a wide fabric has thousands. */
	return is_routed(lab, from, to, false) || is_routed(lab, from, to, true);
}
