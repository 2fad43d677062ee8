/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Forwarding in a dragonfly or a torus. A packet goes to its waypoint, if it has one, and then to
 * its destination. Each router rewrites its DSCP and its PCP to those of its next virtual channel,
 * and the last one restores them. See wire/path_label.h for the rest of what a packet carries.
 */
#include <glib.h>

#include "routing/direct_routes.h"
#include "switch/direct/state.h"

struct weir_direct_router *weir_direct_create(const struct weir_switch_worker *worker)
{
	const struct weir_switch *sw = worker->sw;
	const struct weir_lab *lab = sw->lab;
	const struct weir_port_spec *first = sw->port_config[0].spec;
	struct weir_direct_router *router = g_new0(struct weir_direct_router, 1);

	router->fabric = lab->direct;
	router->links = &lab->direct->links[first - lab->ports];
	router->index = first->node;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		router->channels[p] = weir_channel_map(lab, p);
	if (lab->direct->routing != WEIR_ROUTING_MINIMAL)
		router->slots = g_new0(struct weir_detour_slot, sw->spec->balance.table_entries);
	if (lab->direct->routing != WEIR_ROUTING_UGAL || lab->direct->topology == WEIR_TORUS)
		return router;
	router->owns_notices = worker->index == 0;
	router->notices = router->owns_notices
				  ? g_new0(struct weir_notices,
					   (size_t)sw->port_count * lab->direct->group_count)
				  : sw->workers[0].router->direct->notices;
	return router;
}

void weir_direct_destroy(struct weir_direct_router *router)
{
	if (router == NULL)
		return;
	if (router->owns_notices)
		g_free(router->notices);
	g_free(router->slots);
	g_free(router);
}

const struct weir_route_group *weir_direct_hops(const struct weir_switch_worker *worker,
						uint32_t target)
{
	return &worker->routes->groups[weir_first_target_group(worker->sw->spec) + target];
}

/* The target of a packet's route. The number is out of range for one of this router's subnets. */
static uint32_t target_of(const struct weir_arrival *arrival, const struct weir_routed *r)
{
	return r->route - WEIR_ROUTE_GROUP - weir_first_target_group(arrival->worker->sw->spec);
}

/* The label that a packet gets where it enters the fabric. */
static struct weir_path_label first_label(const struct weir_arrival *arrival,
					  const struct weir_routed *r)
{
	const struct weir_router *router = arrival->worker->router;
	const struct weir_direct_spec *fabric = router->direct->fabric;
	const uint32_t destination = target_of(arrival, r);
	struct weir_path_label label = {.dscp = weir_ip_traffic_class(r->ip) >> 2,
					.waypoint = WEIR_NO_WAYPOINT};

	if (fabric->routing != WEIR_ROUTING_MINIMAL && destination < fabric->router_count &&
	    weir_direct_group(fabric, destination) !=
		    weir_direct_group(fabric, router->direct->index))
		label.waypoint = weir_choose_waypoint(
			arrival, destination,
			weir_flow_hash(&arrival->worker->balancer.hasher, r->frame, r->ip,
				       r->parsed.packet_bytes));
	return label;
}

/* A host cannot give a label: it is believed only from another router of the fabric. */
static struct weir_path_label label_of(const struct weir_arrival *arrival,
				       const struct weir_routed *r)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	struct weir_path_label label;

	if (router->links[arrival->in->index].far == WEIR_NO_ROUTER ||
	    !weir_path_label_read(weir_ether_src(weir_frame_data(r->frame)), &label))
		return first_label(arrival, r);
	if (label.waypoint >= weir_direct_target_count(router->fabric) ||
	    weir_target_holds(router->fabric, label.waypoint, router->index))
		label.waypoint = WEIR_NO_WAYPOINT;
	return label;
}

static void set_class(const struct weir_routed *r, unsigned int dscp, unsigned int priority)
{
	uint8_t *data = weir_frame_data(r->frame);

	weir_ip_set_traffic_class(
		r->ip, (uint8_t)(dscp << 2 | (weir_ip_traffic_class(r->ip) & WEIR_ECN_MASK)));
	if (weir_ip_version(r->ip) == 4)
		weir_ipv4_set_checksum(r->ip);
	if (weir_ether_type(data) == WEIR_ETHER_VLAN)
		weir_vlan_set_priority(data, priority);
}

/* Writes the label and the class that the packet leaves with. Returns that priority. */
static unsigned int relabel(const struct weir_arrival *arrival, const struct weir_routed *r,
			    struct weir_path_label label)
{
	const struct weir_lab *lab = arrival->worker->sw->lab;
	const struct weir_direct_router *direct = arrival->worker->router->direct;
	const struct weir_frame_meta *meta = weir_frame_meta(r->frame);
	const struct weir_channel_map *map = &direct->channels[meta->priority];
	const struct weir_direct_link *out = &direct->links[meta->egress];
	unsigned int place = 0;

	if (out->far != WEIR_NO_ROUTER) {
		label.channel = (uint8_t)weir_direct_next_channel(
			direct->fabric, &direct->links[meta->ingress], label.channel, out);
		WEIR_PUT(weir_frame_data(r->frame), ether, src, weir_path_label_mac(label));
		/* The channels for which a class has no priority share its last. */
		place = RTE_MIN(label.channel, map->count - 1U);
	}

	const unsigned int priority = map->priorities[place];
	/*
	 * The first channel carries the host's own DSCP, unless the next router would take that for
	 * another channel's.
	 */
	const bool keeps_dscp = place == 0 && (out->far == WEIR_NO_ROUTER ||
					       lab->dscp_priority[label.dscp] == priority);

	if (map->count > 1)
		set_class(r, keeps_dscp ? label.dscp : lab->classes[priority].dscp, priority);
	return priority;
}

void weir_direct_forward(const struct weir_arrival *arrival, struct weir_routed *r)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_path_label label = label_of(arrival, r);

	if (label.waypoint != WEIR_NO_WAYPOINT)
		r->route = WEIR_ROUTE_GROUP |
			   (weir_first_target_group(worker->sw->spec) + label.waypoint);
	if (!weir_router_prepare(arrival, r))
		return;
	if (worker->router->direct->notices != NULL)
		weir_notices_account(arrival, weir_frame_meta(r->frame), target_of(arrival, r));
	weir_admit_changing_priority(worker, r->frame, relabel(arrival, r, label));
}
