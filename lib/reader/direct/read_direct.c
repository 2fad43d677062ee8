/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys and shapes of a dragonfly, a Dragonfly+ and a torus. */
#include <inttypes.h>

#include "reader/fabric.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_fabric, field)
#define COUNT(key, field) KEY(key, INTEGER, field), .min = 1, .max = WEIR_MAX_SWITCH_PORTS
#define GROUPS_KEY KEY("groups", INTEGER, direct.group_count), .min = 2, .max = WEIR_MAX_NODES

const struct weir_key weir_direct_keys[] = {
	{KEY("routing", CHOICE, direct.routing), .preset = "minimal",
	 .choices = weir_direct_routing_names},
	{KEY("ugal_bias", SIZE, direct.ugal_bias_bytes), .preset = "128KiB",
	 .max = WEIR_MAX_BUFFER_BYTES},
	{0},
};

const struct weir_key weir_dragonfly_keys[] = {
	{COUNT("hosts_per_router", direct.leaf_hosts), .required = true},
	{COUNT("routers_per_group", direct.group_leaves), .required = true},
	{COUNT("global_links", direct.global_links), .required = true},
	{GROUPS_KEY},
	{KEY("waypoint", CHOICE, direct.waypoint), .preset = "router",
	 .choices = WEIR_CHOICES("router", "group")},
	{0},
};

const struct weir_key weir_dragonfly_plus_keys[] = {
	{COUNT("hosts_per_leaf", direct.leaf_hosts), .required = true},
	{COUNT("leaves_per_group", direct.group_leaves), .required = true},
	{COUNT("spines_per_group", spines), .required = true},
	{COUNT("global_links", direct.global_links), .required = true},
	{GROUPS_KEY},
	{0},
};

const struct weir_key weir_torus_keys[] = {
	{.name = "shape", .required = true},
	{COUNT("hosts_per_router", direct.leaf_hosts), .preset = "1"},
	{0},
};

/* Checks the size of a fabric whose groups are settled, and counts its nodes. */
static int count_nodes(struct weir_fabric *f, const struct weir_setting *group,
		       struct weir_error *err)
{
	struct weir_direct_spec *direct = &f->direct;
	const uint64_t routers = (uint64_t)direct->group_count * direct->group_routers;
	uint64_t link_ends = 0;

	if (routers > WEIR_MAX_DIRECT_ROUTERS)
		return WEIR_REFUSE(group, err,
				   "this makes %" PRIu64 " routers, and a %s has at most %d",
				   routers, weir_direct_topology_names[direct->topology],
				   WEIR_MAX_DIRECT_ROUTERS);
	direct->router_count = (uint32_t)routers;
	f->leaves = direct->group_count * direct->group_leaves;
	f->spines = direct->router_count - f->leaves;
	f->hosts = f->leaves * direct->leaf_hosts;
	for (uint32_t router = 0; router < direct->group_routers; router++) {
		const uint32_t ports = weir_direct_port_count(direct, router);

		if (ports > WEIR_MAX_SWITCH_PORTS)
			return WEIR_REFUSE(
				group, err,
				"a router would have %u ports, and a switch has at most %d", ports,
				WEIR_MAX_SWITCH_PORTS);
		link_ends += (uint64_t)ports * direct->group_count;
	}
	return weir_check_fabric_size(f, group, (link_ends - f->hosts) / 2, err);
}

/* `gateways` is how many of a group's routers have global links. */
static int shape_groups(struct weir_fabric *f, uint32_t gateways, const struct weir_setting *group,
			struct weir_error *err)
{
	struct weir_direct_spec *direct = &f->direct;
	const uint32_t links = gateways * direct->global_links;

	direct->group_count = direct->group_count ?: links + 1;
	if (direct->group_count > links + 1)
		return WEIR_REFUSE(weir_setting_find(group, "groups"), err,
				   "a group has %u global links, which join at most %u groups; "
				   "lower groups, or raise global_links",
				   links, links + 1);
	if (direct->group_count < 3 && direct->routing != WEIR_ROUTING_MINIMAL)
		return WEIR_REFUSE(weir_setting_find(group, "routing"), err,
				   "a detour needs a third group, and this fabric has two");
	return count_nodes(f, group, err);
}

int weir_shape_dragonfly(struct weir_fabric *f, const struct weir_setting *group,
			 struct weir_error *err)
{
	f->direct.topology = WEIR_DRAGONFLY;
	f->direct.group_routers = f->direct.group_leaves;
	return shape_groups(f, f->direct.group_routers, group, err);
}

int weir_shape_dragonfly_plus(struct weir_fabric *f, const struct weir_setting *group,
			      struct weir_error *err)
{
	f->direct.topology = WEIR_DRAGONFLY_PLUS;
	f->direct.waypoint = WEIR_WAYPOINT_GROUP;
	f->direct.group_routers = f->direct.group_leaves + f->spines;
	return shape_groups(f, f->spines, group, err);
}

int weir_shape_torus(struct weir_fabric *f, const struct weir_setting *group,
		     struct weir_error *err)
{
	const struct weir_setting *shape = weir_setting_find(group, "shape");
	struct weir_direct_spec *direct = &f->direct;
	uint32_t longest_links = 0;

	if (weir_setting_need_values(shape, err) < 0)
		return -EINVAL;
	if (weir_setting_count(shape) < 2 || weir_setting_count(shape) > WEIR_MAX_DIMENSIONS)
		return WEIR_REFUSE(
			shape, err,
			"a torus has two or three dimensions, as in [8, 8] or [4, 4, 4]");
	direct->topology = WEIR_TORUS;
	direct->group_count = direct->group_routers = direct->group_leaves = 1;
	WEIR_FOR_EACH_SETTING(item, shape) {
		int64_t size;

		if (weir_value_integer(item, 2, WEIR_MAX_SWITCH_PORTS, &size, err) < 0)
			return -EINVAL;
		direct->shape[direct->dimensions++] = (uint32_t)size;
		direct->group_count *= (uint32_t)size;
		longest_links += size / 2 * (direct->routing == WEIR_ROUTING_MINIMAL ? 1 : 2);
	}
	if (longest_links + 1 >= WEIR_DIRECT_TTL)
		return WEIR_REFUSE(shape, err,
				   "with %s routing a path would pass %u routers, and a TTL of %d "
				   "allows only %d; use smaller rings",
				   weir_direct_routing_names[direct->routing], longest_links + 1,
				   WEIR_DIRECT_TTL, WEIR_DIRECT_TTL - 1);
	return count_nodes(f, group, err);
}

/* The routes and the virtual channels follow from the shape, so nothing else may change those. */
static int check_router(const struct weir_lab_reader *reader, const struct weir_direct_spec *direct,
			uint32_t router)
{
	static const char *const other_routing[] = {"routes", "auto_routes", "bgp", "lags",
						    "vxlan"};
	const struct weir_node_spec *node = &reader->lab->nodes[router];
	const struct weir_setting *group = reader->sources[node->first_port].node;
	const char *topology = weir_direct_topology_names[direct->topology];

	if (router >= direct->router_count)
		return WEIR_REFUSE(group, reader->err,
				   "this switch is not one of the fabric's routers, and a %s "
				   "cannot have other switches",
				   topology);
	if (!weir_node_is_router(node))
		return WEIR_REFUSE(weir_setting_find(group, "mode"), reader->err,
				   "every switch of a %s is a router", topology);
	for (size_t i = 0; i < G_N_ELEMENTS(other_routing); i++) {
		const struct weir_setting *given =
			weir_port_inherited(reader, node->first_port, other_routing[i]);

		if (given != NULL)
			return WEIR_REFUSE(
				given, reader->err,
				"fabric.routing gives a %s all of its routes; leave %s out",
				topology, other_routing[i]);
	}
	return 0;
}

static int take_link(const struct weir_lab_reader *reader, struct weir_direct_spec *direct,
		     uint32_t index)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_direct_link link =
		weir_direct_link_at(direct, port->node, index - lab->nodes[port->node].first_port);
	const bool joins_routers =
		port->peer != WEIR_NO_PORT && lab->ports[port->peer].node < direct->router_count;

	direct->links[index] = link;
	if (link.far == WEIR_NO_ROUTER
		    ? !joins_routers
		    : port->peer == lab->nodes[link.far].first_port + link.far_port)
		return 0;
	return WEIR_REFUSE(weir_port_given(reader, index, "link") ?: reader->sources[index].port,
			   reader->err,
			   "the links between the routers of a %s cannot be moved or added to; to "
			   "remove one, use a link-down event",
			   weir_direct_topology_names[direct->topology]);
}

int weir_finish_direct(const struct weir_lab_reader *reader, const struct weir_fabric *fabric)
{
	struct weir_lab *lab = reader->lab;
	int rc = 0;

	if (fabric->direct.router_count == 0)
		return weir_refuse_channels(reader);

	/* The links follow the struct, so that one free() is enough. */
	lab->direct =
		g_malloc0(sizeof(*lab->direct) + lab->port_count * sizeof(*lab->direct->links));
	*lab->direct = fabric->direct;
	lab->direct->links = (struct weir_direct_link *)(lab->direct + 1);
	for (uint32_t i = 0; rc == 0 && lab->nodes[i].kind == WEIR_NODE_SWITCH; i++)
		rc = check_router(reader, lab->direct, i);
	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++) {
		if (lab->ports[i].node < lab->direct->router_count)
			rc = take_link(reader, lab->direct, i);
		else
			lab->direct->links[i].far = WEIR_NO_ROUTER;
	}
	return rc;
}
