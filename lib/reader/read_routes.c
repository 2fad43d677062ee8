/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's `routes`. */
#include <glib.h>
#include <stdlib.h>

#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "reader/profile_reader.h"
#include "routing/route_table.h"
#include "routing/segments.h"
#include "spec/prefix.h"

struct route_reader {
	const struct weir_lab *lab;
	struct weir_node_spec *node;
	const struct weir_setting *via; /* of the present route */
	struct weir_error *err;
};

static const struct weir_key hop_keys[] = {
	{.name = "via", .required = true},
	{WEIR_KEY("weight", INTEGER, struct weir_next_hop, weight), .min = 1,
	 .max = WEIR_MAX_HOP_WEIGHT},
	{0},
};

const struct weir_key weir_route_keys[] = {
	{.name = "to", .required = true},
	{.name = "via", .required = true, .tables = WEIR_TABLES(hop_keys)},
	{0},
};

/* The router's port, in no tenant, whose subnet holds an address, or WEIR_NO_PORT. */
static uint32_t port_facing(const struct route_reader *r, const struct weir_ip *ip)
{
	for (uint32_t i = r->node->first_port; i < r->node->first_port + r->node->port_count; i++) {
		if (r->lab->ports[i].tenant == 0 &&
		    weir_prefix_holds(&r->lab->ports[i].addresses[ip->version == 6], ip))
			return i;
	}
	return WEIR_NO_PORT;
}

static int place_address(const struct route_reader *r, const struct weir_setting *via,
			 struct weir_next_hop *hop)
{
	uint32_t port = port_facing(r, &hop->via);

	if (port == WEIR_NO_PORT)
		return WEIR_REFUSE(via, r->err, "%s is on none of the subnets of %s", via->text,
				   r->node->name);

	const struct weir_segment *segment = weir_port_segment(r->lab, port);
	uint32_t owner = weir_segment_owner(r->lab, segment, &hop->via);

	if (owner == port)
		return WEIR_REFUSE(via, r->err, "%s is an address of %s itself", via->text,
				   r->node->name);
	if (owner == WEIR_NO_PORT && !segment->open && segment->member_count > 1)
		return WEIR_REFUSE(via, r->err, "nothing on the link of %s.%s has %s",
				   r->node->name, r->lab->ports[port].name, via->text);
	hop->port = port - r->node->first_port;
	return 0;
}

/* A port or a LAG stands for the one other router on its link, or else for its one neighbour. */
static int place_port(const struct route_reader *r, const struct weir_setting *via,
		      unsigned int version, struct weir_next_hop *hop)
{
	uint32_t port;

	if (weir_read_interface_name(r->lab, r->node, via, &port, r->err) != 0)
		return -EINVAL;
	if (r->lab->ports[port].tenant != 0)
		return WEIR_REFUSE(via, r->err,
				   "%s is in a tenant, and `routes` are the underlay's", via->text);

	const struct weir_segment *segment = weir_port_segment(r->lab, port);

	if (segment->router_count != 2 && segment->member_count != 2)
		return WEIR_REFUSE(via, r->err, "%s.%s has %s; give the next hop's address",
				   r->node->name, via->text,
				   segment->member_count == 1 ? "no neighbour in the lab"
							      : "several neighbours");
	hop->port = port - r->node->first_port;
	hop->via = weir_next_hop_address(r->lab, segment->members[segment->members[0] == port],
					 version);
	return 0;
}

/* The hop's address may turn out to be of another version, or none. */
static int read_hop(const struct route_reader *r, const struct weir_setting *via,
		    unsigned int version, struct weir_next_hop *hop)
{
	*hop = (struct weir_next_hop){.weight = 1};
	if (via->type == WEIR_SETTING_GROUP) {
		if (weir_keys_load(via, hop_keys, hop, r->err) < 0)
			return -EINVAL;
		via = weir_setting_find(via, "via");
	}
	hop->live_weight = hop->weight;
	if (via->text == NULL)
		return weir_setting_reject(via, r->err, "an address or the name of a port");
	return weir_ip_parse(via->text, &hop->via) ? place_address(r, via, hop)
						   : place_port(r, via, version, hop);
}

/* Returns the group of the present route's hops of one version, or -ENOENT if it has none. */
static int read_group(const struct route_reader *r, unsigned int version)
{
	struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS], hop;
	uint32_t count = 0;

	WEIR_FOR_EACH_ITEM(via, r->via) {
		if (read_hop(r, via, version, &hop) < 0)
			return -EINVAL;
		/* A link-local next hop serves IPv4 too (RFC 8950). */
		if (hop.via.version != version && !weir_ip_is_link_local(&hop.via))
			continue;
		for (uint32_t i = 0; i < count; i++) {
			if (weir_ip_equal(&hops[i].via, &hop.via))
				return WEIR_REFUSE(via, r->err,
						   "this next hop is listed twice; list it once, "
						   "with a weight");
		}
		if (count == WEIR_MAX_SWITCH_PORTS)
			return WEIR_REFUSE(via, r->err, "a route has at most %d next hops",
					   WEIR_MAX_SWITCH_PORTS);
		hops[count++] = hop;
	}
	if (count == 0) {
		(void)WEIR_REFUSE(r->via, r->err, "there is no IPv%u next hop", version);
		return -ENOENT;
	}
	return (int)weir_routes_add_group(&r->node->sw.given_routes, hops, count);
}

static int add_route(const struct route_reader *r, struct weir_prefix prefix)
{
	int group = read_group(r, prefix.ip.version);

	if (group < 0)
		return group;
	weir_routes_add(&r->node->sw.given_routes, prefix, group);
	return 0;
}

/* For each version that it has a next hop of. */
static int add_default(const struct route_reader *r)
{
	int rc = add_route(r, (struct weir_prefix){.ip.version = 4});

	if (rc < 0 && rc != -ENOENT)
		return rc;

	int rc6 = add_route(r, (struct weir_prefix){.ip.version = 6});

	if (rc6 == -ENOENT && rc == -ENOENT)
		return WEIR_REFUSE(r->via, r->err, "there is no next hop with an address");
	return rc6 == -ENOENT ? 0 : rc6;
}

static bool is_connected(const struct route_reader *r, const struct weir_prefix *subnet)
{
	uint32_t port = port_facing(r, &subnet->ip);

	return port != WEIR_NO_PORT &&
	       weir_port_address(r->lab, port, subnet->ip.version).bits == subnet->bits;
}

static int add_subnet(const struct route_reader *r, const struct weir_setting *to,
		      struct weir_prefix subnet)
{
	char text[WEIR_PREFIX_TEXT_BYTES];

	if (is_connected(r, &subnet))
		return WEIR_REFUSE(to, r->err, "%s is a subnet of %s itself, and takes no route",
				   weir_prefix_format(&subnet, text), r->node->name);
	return add_route(r, subnet);
}

static struct weir_prefix subnet_of(const struct weir_node_spec *node)
{
	return weir_prefix_subnet((struct weir_prefix){node->host.ip, node->host.prefix_bits});
}

/* A set may well take in the router's own hosts, which are left out. */
static int add_hosts(const struct route_reader *r, const struct weir_setting *to)
{
	struct weir_ranks ranks = {0};
	int rc = weir_read_ranks(r->lab, to, &ranks, r->err);

	for (uint32_t i = 0; rc == 0 && i < ranks.count; i++) {
		struct weir_prefix subnet = subnet_of(&r->lab->nodes[ranks.at[i].node]);

		if ((i == 0 || ranks.at[i].node != ranks.at[i - 1].node) &&
		    !is_connected(r, &subnet))
			rc = add_route(r, subnet);
	}
	free(ranks.at);
	return rc;
}

int weir_read_subnet(const struct weir_setting *setting, const char *accepted,
		     struct weir_prefix *subnet, struct weir_error *err)
{
	char text[WEIR_PREFIX_TEXT_BYTES];
	struct weir_prefix prefix;

	if (!weir_prefix_parse(setting->text, &prefix))
		return weir_setting_reject(setting, err, "%s", accepted);
	*subnet = weir_prefix_subnet(prefix);
	if (weir_prefix_compare(subnet, &prefix) == 0)
		return 0;
	return WEIR_REFUSE(setting, err, "%s has bits set beyond its length; its subnet is %s",
			   setting->text, weir_prefix_format(subnet, text));
}

static int read_destination(const struct route_reader *r, const struct weir_setting *to)
{
	int node = weir_lab_find_node(r->lab, to->text, NULL);
	struct weir_prefix prefix;

	if (strcasecmp(to->text, "default") == 0)
		return add_default(r);
	if (node >= 0 && r->lab->nodes[node].kind == WEIR_NODE_HOST)
		return add_subnet(r, to, subnet_of(&r->lab->nodes[node]));
	if (strpbrk(to->text, "/.") == NULL && !weir_ip_parse(to->text, &prefix.ip))
		return add_hosts(r, to);
	return weir_read_subnet(to, "a subnet such as \"10.0.0.0/8\", \"default\", or hosts",
				&prefix, r->err)
		       ?: add_subnet(r, to, prefix);
}

static int read_route(struct route_reader *r, const struct weir_setting *route)
{
	const struct weir_setting *tos = weir_setting_find(route, "to");
	int rc = weir_keys_load(route, weir_route_keys, r, r->err)
			 ?: weir_setting_need_values(tos, r->err);

	if (rc == 0 && weir_setting_count(tos) == 0)
		return WEIR_REFUSE(tos, r->err, "a route needs a destination");
	r->via = weir_setting_find(route, "via");
	WEIR_FOR_EACH_SETTING(to, tos)
		rc = rc ?: read_destination(r, to);
	return rc == -ENOENT ? -EINVAL : rc;
}

/* Hosts that share a subnet give the same route more than once. */
static int drop_repeats(const struct route_reader *r, const struct weir_setting *list)
{
	struct weir_routes *given = &r->node->sw.given_routes;
	char text[WEIR_PREFIX_TEXT_BYTES];
	uint32_t kept = 0;

	weir_routes_sort(given);
	for (uint32_t i = 0; i < given->route_count; i++) {
		struct weir_route route = given->routes[i];

		if (kept == 0 ||
		    weir_prefix_compare(&given->routes[kept - 1].prefix, &route.prefix) != 0)
			given->routes[kept++] = route;
		else if (given->routes[kept - 1].group != route.group)
			return WEIR_REFUSE(
				list, r->err,
				"there are two routes to %s; list all its next hops in one via",
				weir_prefix_format(&route.prefix, text));
	}
	given->route_count = kept;
	return 0;
}

static int read_given(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	const struct weir_setting *list =
		weir_setting_find(reader->sources[node->first_port].node, "routes");
	struct route_reader r = {.lab = reader->lab, .node = node, .err = reader->err};
	int rc = 0;

	WEIR_FOR_EACH_ITEM(route, list)
		rc = rc ?: read_route(&r, route);
	return rc ?: drop_repeats(&r, list);
}

/* Replaces every router's routes. */
static void compute_all(struct weir_lab *lab)
{
	struct weir_routes *routes = g_new(struct weir_routes, lab->node_count);

	weir_routes_compute(lab, NULL, routes);
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (!weir_node_has_routes(&lab->nodes[i]))
			continue;
		weir_routes_free(&lab->nodes[i].sw.routes);
		lab->nodes[i].sw.routes = routes[i];
	}
	free(routes);
}

int weir_read_routes(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = weir_node_is_router(&lab->nodes[i]) ? read_given(reader, &lab->nodes[i]) : 0;
	if (rc == 0)
		compute_all(lab);
	return rc;
}

void weir_lab_add_route(struct weir_lab *lab, uint32_t node, struct weir_prefix prefix,
			const struct weir_next_hop *hops, uint32_t hop_count)
{
	struct weir_routes *given = &lab->nodes[node].sw.given_routes;

	if (weir_routes_have(given, &prefix))
		return;
	weir_routes_add(given, prefix, weir_routes_add_group(given, hops, hop_count));
	weir_routes_sort(given);
	compute_all(lab);
}
