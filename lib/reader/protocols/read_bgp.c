/* SPDX-License-Identifier: BSD-3-Clause */
/* The `bgp` of routers and hosts. docs/reference/bgp.md describes its keys. */
#include <stdio.h>

#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/bgp.h"
#include "spec/lag.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

/* A node's index is added to these: the first private 4-byte ASN (RFC 6996), and 100.127.0.1. */
#define FIRST_ASN 4200000000U
#define FIRST_ROUTER_ID 0x647f0001U
#define AUTO_ASN UINT32_MAX
/* It stands for a 4-byte ASN in an OPEN (RFC 6793), so no speaker may have it. */
#define AS_TRANS 23456
#define LEAST_HOLD_PS (3 * WEIR_S)

static const struct weir_key neighbour_keys[] = {
	{.name = "via", .required = true},
	{WEIR_KEY("asn", INTEGER, struct weir_bgp_neighbour, asn), .min = 1, .max = AUTO_ASN - 1},
	{0},
};

#define KEY(key, field) WEIR_KEY(key, INTEGER, struct weir_bgp_range, field)
static const struct weir_key range_keys[] = {
	{.name = "prefix", .required = true},
	{KEY("count", count), .min = 1, .max = WEIR_BGP_MAX_PREFIXES},
	{KEY("step", step), .min = 1, .max = UINT32_MAX},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_bgp_spec, field)
const struct weir_key weir_bgp_keys[] = {
	{.name = "enabled", .type = WEIR_KEY_BOOL},
	{KEY("asn", INTEGER, asn), .preset = "auto", .min = 1, .max = AUTO_ASN - 1, .word = "auto"},
	{.name = "router_id"},
	{KEY("unnumbered", BOOL, unnumbered), .preset = "false"},
	{.name = "neighbours", .tables = WEIR_TABLES(neighbour_keys)},
	{.name = "announce", .tables = WEIR_TABLES(range_keys)},
	{KEY("keepalive", TIME, keepalive_ps), .preset = "3s", .min = WEIR_S,
	 .max = 21845 * WEIR_S},
	{KEY("hold", TIME, hold_ps), .preset = "9s", .min = LEAST_HOLD_PS, .max = 65535 * WEIR_S},
	{KEY("restart", TIME, restart_ps), .preset = "120s", .min = WEIR_S, .max = 4095 * WEIR_S},
	{KEY("wait", TIME, wait_ps), .preset = "30s", .max = 3600 * WEIR_S},
	{0},
};
#undef KEY

struct bgp_reader {
	const struct weir_lab *lab;
	const struct weir_node_spec *node;
	struct weir_bgp_spec *spec;
	const struct weir_setting *group; /* the node's own `bgp`, or else that of `defaults` */
	struct weir_error *err;
};

static int check_group(const struct weir_setting *group, struct weir_error *err)
{
	static const char *const times[] = {"keepalive", "hold", "restart"};
	struct weir_bgp_spec spec = {0};
	const int rc = weir_setting_need_group(group, err)
			       ?: weir_keys_load(group, weir_bgp_keys, &spec, err);
	const uint64_t values_ps[] = {spec.keepalive_ps, spec.hold_ps, spec.restart_ps};

	for (size_t i = 0; rc == 0 && i < G_N_ELEMENTS(times); i++) {
		if (values_ps[i] % WEIR_S != 0)
			return weir_setting_reject(weir_setting_find(group, times[i]), err,
						   "whole seconds");
	}
	if (rc == 0 && spec.asn == AS_TRANS)
		return WEIR_REFUSE(weir_setting_find(group, "asn"), err,
				   "%d is reserved as AS_TRANS", AS_TRANS);
	return rc;
}

static int check_defaults(const struct weir_setting *defaults, struct weir_error *err)
{
	static const char *const own_keys[] = {"router_id", "neighbours", "announce"};

	for (size_t i = 0; i < G_N_ELEMENTS(own_keys); i++) {
		const struct weir_setting *given = weir_setting_find(defaults, own_keys[i]);

		if (given != NULL)
			return WEIR_REFUSE(given, err,
					   "each node needs its own value of this key, so it "
					   "cannot be in defaults");
	}
	return check_group(defaults, err);
}

/* Only such a name goes into FRR's configuration. weir's own names have a dot, so none collides. */
static bool suits_linux(const char *name)
{
	return strlen(name) < WEIR_INTERFACE_NAME_BYTES &&
	       g_regex_match_simple("^(?!(lo|all|default)$)[A-Za-z][A-Za-z0-9_-]*$", name,
				    G_REGEX_DOLLAR_ENDONLY, 0);
}

static const char *interface_name(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lag_spec *lag = weir_port_lag(lab, port);

	return lag != NULL ? lag->name : lab->ports[port].name;
}

static void list_interfaces(const struct weir_lab *lab, const struct weir_node_spec *node)
{
	struct weir_bgp_spec *spec = node->bgp;

	spec->interfaces = g_new0(struct weir_bgp_interface, node->port_count);
	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		if (weir_port_interface(lab, i) != i)
			continue;

		struct weir_bgp_interface *interface = &spec->interfaces[spec->interface_count++];

		*interface = (struct weir_bgp_interface){
			.port = i,
			.mac = lab->ports[i].mac,
			.tci = lab->ports[i].vlan,
			.mtu_bytes = lab->ports[i].mtu_bytes,
			.addresses = {weir_port_address(lab, i, 4), weir_port_address(lab, i, 6)},
			.tenant = spec->is_tester ? 0 : lab->ports[i].tenant,
		};
		if (suits_linux(interface_name(lab, i)))
			g_strlcpy(interface->name, interface_name(lab, i), sizeof(interface->name));
		else
			snprintf(interface->name, sizeof(interface->name), "port.%u",
				 i - node->first_port);
	}
}

static int read_router_id(const struct weir_setting *given, struct weir_ip *id,
			  struct weir_error *err)
{
	if (given != NULL &&
	    (given->text == NULL || !weir_ip_parse(given->text, id) || !weir_bgp_is_router_id(id)))
		return weir_setting_reject(given, err, "a unicast IPv4 address");
	return 0;
}

/* The first pass gives each speaker its numbers, which its neighbours need in the second. */
static int read_speaker(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_node_spec *node = &reader->lab->nodes[index];
	const struct weir_setting *defaults = weir_setting_find(reader->defaults, "bgp");
	const struct weir_setting *own =
		weir_setting_find(reader->sources[node->first_port].node, "bgp");
	const struct weir_setting *enabled =
		weir_setting_find(own, "enabled") ?: weir_setting_find(defaults, "enabled");
	int64_t is_enabled = true;

	if (check_group(own, reader->err) != 0)
		return -EINVAL;
	if (enabled != NULL)
		weir_value_bool(enabled->text, &is_enabled);
	if (!is_enabled || (own == NULL && (defaults == NULL || !weir_node_is_router(node))))
		return 0;
	if (node->kind == WEIR_NODE_SWITCH && !weir_node_is_router(node))
		return WEIR_REFUSE(own, reader->err,
				   "only a router has this key; set mode = \"router\"");
	if (weir_node_is_peer(node))
		return WEIR_REFUSE(
			own, reader->err,
			"the frames of a peer do not pass through weir; run FRR on its machine");

	struct weir_bgp_spec *spec = node->bgp = g_new0(struct weir_bgp_spec, 1);
	const int rc = weir_keys_inherit(defaults, own, weir_bgp_keys, spec, reader->err);

	g_strlcpy(spec->name, node->name, sizeof(spec->name));
	spec->node = index;
	spec->is_tester = node->kind == WEIR_NODE_HOST;
	spec->router_id = weir_ip_from_number(FIRST_ROUTER_ID + index, 4);
	if (spec->asn == AUTO_ASN)
		spec->asn = FIRST_ASN + index;
	list_interfaces(reader->lab, node);
	if (rc == 0 && spec->hold_ps < 3 * spec->keepalive_ps)
		return WEIR_REFUSE(own ?: defaults, reader->err,
				   "hold must be at least three times keepalive");
	return rc
		       ?: read_router_id(weir_setting_find(own, "router_id"), &spec->router_id,
					 reader->err);
}

/* `far` is the neighbour's port, or WEIR_NO_PORT. An error is put down to `cause`. */
static int add_neighbour(const struct bgp_reader *r, struct weir_bgp_neighbour neighbour,
			 uint32_t far, const struct weir_setting *cause)
{
	struct weir_bgp_spec *spec = r->spec;
	const struct weir_bgp_interface *interface = &spec->interfaces[neighbour.interface];
	const struct weir_bgp_spec *far_spec =
		far != WEIR_NO_PORT ? r->lab->nodes[r->lab->ports[far].node].bgp : NULL;

	if (r->lab->ports[interface->port].tenant != 0)
		return WEIR_REFUSE(cause, r->err,
				   "%s is in a tenant, and only the underlay has BGP",
				   interface_name(r->lab, interface->port));
	if (neighbour.address.version != 4 && interface->mtu_bytes < WEIR_IPV6_MIN_MTU_BYTES)
		return WEIR_REFUSE(cause, r->err, "a session over IPv6 needs an mtu of at least %d",
				   WEIR_IPV6_MIN_MTU_BYTES);
	if (spec->neighbour_count == WEIR_BGP_MAX_NEIGHBOURS)
		return WEIR_REFUSE(cause, r->err, "a node has at most %d BGP neighbours",
				   WEIR_BGP_MAX_NEIGHBOURS);
	for (uint32_t i = 0; i < spec->neighbour_count; i++) {
		if (spec->neighbours[i].interface == neighbour.interface &&
		    weir_ip_equal(&spec->neighbours[i].address, &neighbour.address))
			return WEIR_REFUSE(cause, r->err, "this neighbour is listed twice");
	}
	if (far_spec != NULL && weir_ip_equal(&far_spec->router_id, &spec->router_id))
		return WEIR_REFUSE(cause, r->err, "its neighbour %s has the same router_id",
				   far_spec->name);
	if (neighbour.asn == 0 && far_spec != NULL && far_spec->asn == spec->asn)
		neighbour.asn = spec->asn;
	spec->neighbours =
		g_renew(struct weir_bgp_neighbour, spec->neighbours, spec->neighbour_count + 1);
	spec->neighbours[spec->neighbour_count++] = neighbour;
	return 0;
}

static bool is_unnumbered(const struct weir_bgp_interface *interface)
{
	return interface->addresses[0].ip.version == 0 && interface->addresses[1].ip.version == 0;
}

/* Both ends come to the same choice. A numbered pair has a session for each IP version. */
static int add_member(const struct bgp_reader *r, uint32_t index, uint32_t far)
{
	const struct weir_bgp_interface *interface = &r->spec->interfaces[index];
	const struct weir_bgp_spec *far_spec = r->lab->nodes[r->lab->ports[far].node].bgp;
	struct weir_bgp_neighbour neighbour = {.interface = index};
	const bool prefers_unnumbered = r->spec->unnumbered || is_unnumbered(interface) ||
					(far_spec != NULL && far_spec->unnumbered);
	int rc = 0;

	if (prefers_unnumbered && weir_port_segment(r->lab, far)->member_count == 2)
		return add_neighbour(r, neighbour, far, r->group);
	WEIR_FOR_EACH_VERSION(version) {
		neighbour.address = weir_port_address(r->lab, far, version).ip;
		if (neighbour.address.version != 0 &&
		    interface->addresses[version == 6].ip.version != 0)
			rc = rc ?: add_neighbour(r, neighbour, far, r->group);
	}
	return rc;
}

/* An external router is taken to speak BGP. Testers do not peer with each other by themselves. */
static bool is_implied(const struct bgp_reader *r, uint32_t far)
{
	const struct weir_node_spec *node = &r->lab->nodes[r->lab->ports[far].node];

	if (node == r->node)
		return false;
	if (node->kind == WEIR_NODE_HOST)
		return node->bgp != NULL && !r->spec->is_tester;
	return node->bgp != NULL || node->sw.external;
}

static int add_implied(const struct bgp_reader *r, uint32_t index)
{
	const struct weir_bgp_interface *interface = &r->spec->interfaces[index];
	const struct weir_segment *segment = weir_port_segment(r->lab, interface->port);
	const uint32_t before = r->spec->neighbour_count;
	struct weir_bgp_neighbour outside = {.interface = index};
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < segment->member_count; i++) {
		if (is_implied(r, segment->members[i]))
			rc = add_member(r, index, segment->members[i]);
	}
	if (rc != 0 || r->spec->neighbour_count > before || !segment->open)
		return rc;
	if (r->spec->is_tester && !r->spec->unnumbered)
		outside.address = r->node->host.gateway;
	if (outside.address.version != 0 || is_unnumbered(interface) ||
	    (r->spec->is_tester && r->spec->unnumbered))
		return add_neighbour(r, outside, WEIR_NO_PORT, r->group);
	return 0;
}

static int add_by_address(const struct bgp_reader *r, struct weir_bgp_neighbour neighbour,
			  const struct weir_setting *via)
{
	for (; neighbour.interface < r->spec->interface_count; neighbour.interface++) {
		const struct weir_bgp_interface *interface =
			&r->spec->interfaces[neighbour.interface];
		const struct weir_prefix *own =
			&interface->addresses[neighbour.address.version == 6];

		if (interface->tenant != 0 || !weir_prefix_holds(own, &neighbour.address))
			continue;
		if (weir_ip_equal(&own->ip, &neighbour.address))
			return WEIR_REFUSE(via, r->err, "%s is an address of %s itself", via->text,
					   r->node->name);
		return add_neighbour(r, neighbour,
				     weir_segment_owner(r->lab,
							weir_port_segment(r->lab, interface->port),
							&neighbour.address),
				     via);
	}
	return WEIR_REFUSE(via, r->err, "%s is on none of the subnets of %s", via->text,
			   r->node->name);
}

static int read_neighbour(const struct bgp_reader *r, const struct weir_setting *via)
{
	struct weir_bgp_neighbour neighbour = {0};

	if (via->type == WEIR_SETTING_GROUP) {
		if (weir_keys_load(via, neighbour_keys, &neighbour, r->err) < 0)
			return -EINVAL;
		via = weir_setting_find(via, "via");
	}
	if (via->text != NULL && weir_ip_parse(via->text, &neighbour.address))
		return add_by_address(r, neighbour, via);
	for (uint32_t i = 0; via->text != NULL && i < r->spec->interface_count; i++) {
		const uint32_t port = r->spec->interfaces[i].port;

		if (strcmp(interface_name(r->lab, port), via->text) == 0)
			return add_neighbour(
				r,
				(struct weir_bgp_neighbour){.interface = i, .asn = neighbour.asn},
				weir_port_far_end(r->lab, port), via);
	}
	return weir_setting_reject(via, r->err, "an address, or the name of a port or a LAG of %s",
				   r->node->name);
}

static int read_range(const struct bgp_reader *r, const struct weir_setting *prefix,
		      struct weir_bgp_range *range)
{
	char text[WEIR_PREFIX_TEXT_BYTES];
	struct weir_prefix given;

	*range = (struct weir_bgp_range){.count = 1, .step = 1};
	if (prefix->type == WEIR_SETTING_GROUP) {
		if (weir_keys_load(prefix, range_keys, range, r->err) < 0)
			return -EINVAL;
		prefix = weir_setting_find(prefix, "prefix");
	}
	if (!weir_prefix_parse(prefix->text, &given))
		return weir_setting_reject(prefix, r->err, "a prefix such as \"10.0.0.0/8\"");
	range->first = weir_prefix_subnet(given);
	if (weir_prefix_compare(&range->first, &given) != 0)
		return WEIR_REFUSE(prefix, r->err,
				   "%s has bits set beyond its length; its subnet is %s",
				   prefix->text, weir_prefix_format(&range->first, text));
	if (!weir_bgp_range_fits(range))
		return WEIR_REFUSE(prefix, r->err, "%u prefixes from %s run past the last address",
				   range->count, prefix->text);
	return 0;
}

static int read_ranges(const struct bgp_reader *r, const struct weir_setting *list)
{
	uint64_t prefixes = 0;

	if (weir_setting_count(list) > WEIR_BGP_MAX_RANGES)
		return WEIR_REFUSE(list, r->err,
				   "the list may have at most %d items; to announce more prefixes, "
				   "give an item a count",
				   WEIR_BGP_MAX_RANGES);
	r->spec->ranges = g_new(struct weir_bgp_range, weir_setting_count(list) + 1);
	WEIR_FOR_EACH_ITEM(item, list) {
		struct weir_bgp_range *range = &r->spec->ranges[r->spec->range_count++];

		if (read_range(r, item, range) != 0)
			return -EINVAL;
		prefixes += range->count;
	}
	if (prefixes > WEIR_BGP_MAX_PREFIXES)
		return WEIR_REFUSE(list, r->err, "a node announces at most %d prefixes",
				   WEIR_BGP_MAX_PREFIXES);
	return 0;
}

static int read_peering(const struct weir_lab_reader *reader, const struct weir_node_spec *node)
{
	const struct weir_setting *own =
		weir_setting_find(reader->sources[node->first_port].node, "bgp");
	const struct weir_setting *neighbours = weir_setting_find(own, "neighbours");
	const struct bgp_reader r = {reader->lab, node, node->bgp,
				     own ?: weir_setting_find(reader->defaults, "bgp"),
				     reader->err};
	int rc = 0;

	WEIR_FOR_EACH_ITEM(item, neighbours)
		rc = rc ?: read_neighbour(&r, item);
	for (uint32_t i = 0; neighbours == NULL && i < r.spec->interface_count; i++) {
		if (r.lab->ports[r.spec->interfaces[i].port].tenant == 0)
			rc = rc ?: add_implied(&r, i);
	}
	if (rc == 0 && r.spec->neighbour_count == 0 &&
	    (node->kind == WEIR_NODE_HOST || !node->sw.external))
		return WEIR_REFUSE(r.group, r.err,
				   "%s has no BGP neighbour; list them in its bgp.neighbours",
				   node->name);
	return rc ?: read_ranges(&r, weir_setting_find(own, "announce"));
}

int weir_read_bgp(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	int rc = check_defaults(weir_setting_find(reader->defaults, "bgp"), reader->err);

	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = read_speaker(reader, i);
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++) {
		if (lab->nodes[i].bgp != NULL)
			rc = read_peering(reader, &lab->nodes[i]);
	}
	return rc;
}
