/* SPDX-License-Identifier: BSD-3-Clause */
/* `vxlan`, of `defaults` and of routers: the tenants, their ports, and the routers as VTEPs. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "reader/profile_reader.h"
#include "routing/overlay.h"
#include "routing/segments.h"
#include "spec/lag.h"

/* As a generated MAC of a port, with an index that no port has. */
#define GENERATED_ROUTER_MAC UINT64_C(0x02770000ffff)

/* The top of the shared address space (RFC 6598), from whose bottom subnets are cut. */
static const struct weir_prefix loopbacks = {{4, {100, 127}}, 16};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_tenant_spec, field)
static const struct weir_key tenant_keys[] = {
	{KEY("vni", INTEGER, vni), .min = 1, .max = WEIR_MAX_VNI},
	{KEY("layer", INTEGER, layer), .min = 2, .max = 3},
	{.name = "hosts"},
	{0},
};
#undef KEY

static const struct weir_key remote_keys[] = {
	{.name = "vtep", .required = true},
	{WEIR_KEY("vni", INTEGER, struct weir_tunnel_spec, vni), .min = 1, .max = WEIR_MAX_VNI},
	{.name = "router_mac"},
	{.name = "to"},
	{0},
};

static const struct weir_key local_tenant_keys[] = {
	{.name = "ports"},
	{.name = "remotes", .tables = WEIR_TABLES(remote_keys)},
	{0},
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_vtep_spec, field)
static const struct weir_key shared_keys[] = {
	{.name = "tenants",
	 .tables = WEIR_TABLES(tenant_keys, local_tenant_keys),
	 .has_members = true},
	{KEY("dscp", INTEGER, dscp), .preset = "inherit", .max = WEIR_DSCPS - 1, .word = "inherit"},
	{KEY("ecn", BOOL, copies_ecn), .preset = "true"},
	{0},
};
#undef KEY

static const struct weir_key vtep_keys[] = {{.name = "source"}, {.name = "router_mac"}, {0}};

const struct weir_key *const weir_vxlan_tables[] = {shared_keys, vtep_keys, NULL};

static const struct weir_setting *vxlan_of(const struct weir_lab_reader *reader,
					   const struct weir_node_spec *node)
{
	return weir_setting_find(reader->sources[node->first_port].node, "vxlan");
}

/* As `tenant` in weir_port_spec. */
static uint16_t find_tenant(const struct weir_lab *lab, const char *name)
{
	for (uint32_t i = 0; i < lab->tenant_count; i++) {
		if (strcmp(lab->tenants[i].name, name) == 0)
			return (uint16_t)(i + 1);
	}
	return 0;
}

/* A tenant may be named in several places, which must agree. */
static int define_tenant(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_lab *lab = reader->lab;
	const uint16_t known = find_tenant(lab, group->name);
	struct weir_tenant_spec tenant =
		known != 0 ? lab->tenants[known - 1] : (struct weir_tenant_spec){.layer = 3};

	if (weir_keys_read(group, tenant_keys, &tenant, reader->err) != 0)
		return -EINVAL;
	if (known != 0 && (tenant.vni != lab->tenants[known - 1].vni ||
			   tenant.layer != lab->tenants[known - 1].layer))
		return WEIR_REFUSE(group, reader->err, "elsewhere %s has vni = %u and layer = %u",
				   group->name, lab->tenants[known - 1].vni,
				   lab->tenants[known - 1].layer);
	if (known != 0)
		return 0;
	if (tenant.vni == 0)
		return WEIR_REFUSE(group, reader->err, "a tenant needs a vni");
	for (uint32_t i = 0; i < lab->tenant_count; i++) {
		if (lab->tenants[i].vni == tenant.vni)
			return WEIR_REFUSE(weir_setting_find(group, "vni"), reader->err,
					   "%u is also the VNI of %s", tenant.vni,
					   lab->tenants[i].name);
	}
	if (lab->tenant_count == WEIR_MAX_TENANTS)
		return WEIR_REFUSE(group, reader->err, "a lab has at most %d tenants",
				   WEIR_MAX_TENANTS);
	g_strlcpy(tenant.name, group->name, sizeof(tenant.name));
	lab->tenants = g_renew(struct weir_tenant_spec, lab->tenants, lab->tenant_count + 1);
	lab->tenants[lab->tenant_count++] = tenant;
	return 0;
}

/* Puts a router's port in a tenant, with the rest of its LAG. */
static int add_port(const struct weir_lab_reader *reader, const struct weir_setting *cause,
		    uint32_t port, uint16_t tenant)
{
	struct weir_lab *lab = reader->lab;
	struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];
	const struct weir_setting *ip = weir_port_given(reader, port, "ip");
	char label[WEIR_PORT_LABEL_BYTES];

	if (lab->ports[port].tenant != 0 && lab->ports[port].tenant != tenant)
		return WEIR_REFUSE(cause, reader->err, "%s is already in the tenant %s",
				   weir_port_label(lab, port, label),
				   weir_port_tenant(lab, port)->name);
	if (ip != NULL && lab->tenants[tenant - 1].layer == 2)
		return WEIR_REFUSE(ip, reader->err,
				   "%s is bridged in the layer 2 tenant %s, so it has no address",
				   weir_port_label(lab, port, label),
				   lab->tenants[tenant - 1].name);
	WEIR_FOR_EACH_LAG_MEMBER(member, lab, port)
		lab->ports[member].tenant = tenant;
	if (node->sw.vtep == NULL)
		node->sw.vtep = g_new0(struct weir_vtep_spec, 1);
	return 0;
}

static int add_host(const struct weir_lab_reader *reader, const struct weir_setting *hosts,
		    uint32_t node, uint16_t tenant)
{
	const struct weir_lab *lab = reader->lab;
	const uint32_t far = weir_port_far_end(lab, lab->nodes[node].first_port);

	if (far == WEIR_NO_PORT || !weir_node_is_router(&lab->nodes[lab->ports[far].node]))
		return WEIR_REFUSE(hosts, reader->err,
				   "%s is not linked to a router; list the router's own port in "
				   "that router's `ports` for this tenant",
				   lab->nodes[node].name);
	return add_port(reader, hosts, far, tenant);
}

static int add_hosts(const struct weir_lab_reader *reader, const struct weir_setting *hosts,
		     uint16_t tenant)
{
	struct weir_ranks ranks = {0};
	int rc = hosts != NULL ? weir_read_ranks(reader->lab, hosts, &ranks, reader->err) : 0;

	for (uint32_t i = 0; rc == 0 && i < ranks.count; i++) {
		const uint32_t twin = reader->lab->nodes[ranks.at[i].node].host.second_plane_node;

		rc = add_host(reader, hosts, ranks.at[i].node, tenant);
		if (rc == 0 && twin != 0)
			rc = add_host(reader, hosts, twin, tenant);
	}
	free(ranks.at);
	return rc;
}

static int add_ports(const struct weir_lab_reader *reader, const struct weir_node_spec *node,
		     const struct weir_setting *ports, uint16_t tenant)
{
	int rc = weir_setting_need_values(ports, reader->err);
	uint32_t port;

	WEIR_FOR_EACH_SETTING(name, ports) {
		rc = rc ?: weir_read_interface_name(reader->lab, node, name, &port, reader->err);
		rc = rc ?: add_port(reader, name, port, tenant);
	}
	return rc;
}

/* `node` is NULL for the `vxlan` of `defaults`. */
static int read_tenants(const struct weir_lab_reader *reader, const struct weir_setting *vxlan,
			const struct weir_node_spec *node)
{
	const struct weir_setting *tenants = weir_setting_find(vxlan, "tenants");
	struct weir_error *err = reader->err;
	int rc = weir_keys_check(vxlan, WEIR_TABLES(shared_keys, node ? vtep_keys : NULL), err)
			 ?: weir_keys_read(vxlan, shared_keys, &(struct weir_vtep_spec){0}, err)
			 ?: weir_members_check(tenants, "tenant", WEIR_MAX_TENANTS, err);

	if (rc == 0 && node != NULL && vxlan != NULL && !weir_node_is_router(node))
		return WEIR_REFUSE(vxlan, err,
				   "only a router can be a VTEP; set mode = \"router\"");
	WEIR_FOR_EACH_SETTING(group, rc == 0 ? tenants : NULL) {
		rc = rc
			     ?: weir_keys_check(
					group,
					WEIR_TABLES(tenant_keys, node ? local_tenant_keys : NULL),
					err);
		rc = rc ?: define_tenant(reader, group);
		if (rc != 0)
			return rc;

		const uint16_t tenant = find_tenant(reader->lab, group->name);

		reader->lab->tenants[tenant - 1].is_open |=
			weir_setting_find(group, "remotes") != NULL;
		rc = add_hosts(reader, weir_setting_find(group, "hosts"), tenant)
			     ?: add_ports(reader, node, weir_setting_find(group, "ports"), tenant);
	}
	return rc;
}

/* An underlay port that is given no MTU has room for what a host with none sends. */
static void widen_underlay(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;

	for (uint32_t port = 0; lab->tenant_count > 0 && port < lab->port_count; port++) {
		if (weir_port_is_underlay(lab, port) &&
		    weir_port_inherited(reader, port, "mtu") == NULL)
			lab->ports[port].mtu_bytes += WEIR_VXLAN_OVERHEAD_BYTES;
	}
}

int weir_read_tenants(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	int rc = read_tenants(reader, weir_setting_find(reader->defaults, "vxlan"), NULL);

	for (const struct weir_node_spec *node = lab->nodes;
	     rc == 0 && node < lab->nodes + lab->node_count && node->kind == WEIR_NODE_SWITCH;
	     node++)
		rc = read_tenants(reader, vxlan_of(reader, node), node);
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		if (weir_port_is_access(lab, port) && weir_port_inherited(reader, port, "bgp"))
			lab->tenants[lab->ports[port].tenant - 1].is_open = true;
	}
	if (rc == 0)
		widen_underlay(reader);
	return rc;
}

static int read_ipv4(const struct weir_setting *setting, struct weir_ip *ip, struct weir_error *err)
{
	if (setting->text != NULL && weir_ip_parse(setting->text, ip) && ip->version == 4 &&
	    weir_ip_is_unicast(ip))
		return 0;
	return weir_setting_reject(setting, err, "a unicast IPv4 address, as in \"10.255.0.1\"");
}

static int read_prefixes(const struct weir_setting *to, uint32_t tunnel, struct weir_routes *routes,
			 struct weir_error *err)
{
	struct weir_prefix prefix;

	if (weir_setting_need_values(to, err) != 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(item, to) {
		if (weir_read_subnet(item, "a subnet such as \"10.2.0.0/24\"", &prefix, err) != 0)
			return -EINVAL;
		weir_routes_add_overlay(routes, prefix, tunnel);
	}
	return 0;
}

static int read_remote(const struct weir_lab_reader *reader, struct weir_node_spec *node,
		       const struct weir_setting *remote, uint16_t index)
{
	const struct weir_tenant_spec *tenant = &reader->lab->tenants[index - 1];
	const struct weir_setting *mac = weir_setting_find(remote, "router_mac");
	const struct weir_setting *to = weir_setting_find(remote, "to");
	struct weir_tunnel_spec tunnel = {.vni = tenant->vni, .tenant = index};
	struct weir_routes *given = &node->sw.given_routes;
	struct weir_error *err = reader->err;
	const int rc = weir_keys_load(remote, remote_keys, &tunnel, err)
			       ?: read_ipv4(weir_setting_find(remote, "vtep"), &tunnel.vtep, err)
			       ?: weir_read_mac(mac, 1, &tunnel.router_mac, err);

	if (rc != 0)
		return rc;
	if (weir_ip_equal(&tunnel.vtep, &node->sw.vtep->source))
		return WEIR_REFUSE(weir_setting_find(remote, "vtep"), err,
				   "this is the source of %s itself", node->name);
	if (tenant->layer == 3 && (mac == NULL || to == NULL))
		return WEIR_REFUSE(
			remote, err,
			"a remote VTEP of a layer 3 tenant needs its router_mac, and the "
			"subnets behind it in `to`");
	if (tenant->layer == 2 && (mac != NULL || to != NULL))
		return WEIR_REFUSE(
			mac ?: to, err,
			"a layer 2 tenant learns what is behind a VTEP, and has no routes");
	if (given->tunnel_count == WEIR_MAX_REMOTES)
		return WEIR_REFUSE(remote, err, "a router has at most %d remotes",
				   WEIR_MAX_REMOTES);
	return read_prefixes(to, weir_routes_add_tunnel(given, &tunnel), given, err);
}

static int read_remotes(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	const struct weir_setting *tenants = weir_setting_find(vxlan_of(reader, node), "tenants");
	int rc = 0;

	WEIR_FOR_EACH_SETTING(group, tenants) {
		const struct weir_setting *remotes = weir_setting_find(group, "remotes");
		const uint16_t tenant = find_tenant(reader->lab, group->name);

		if (rc == 0 && remotes != NULL && !weir_node_has_tenant(reader->lab, node, tenant))
			return WEIR_REFUSE(remotes, reader->err, "%s has no port in the tenant %s",
					   node->name, group->name);
		WEIR_FOR_EACH_ITEM(remote, remotes)
			rc = rc ?: read_remote(reader, node, remote, tenant);
	}
	return rc;
}

/* A VTEP may have the address of one of its own underlay ports, but of nothing else there. */
static int check_source(const struct weir_lab_reader *reader, const struct weir_node_spec *node,
			const struct weir_setting *source)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_ip *ip = &node->sw.vtep->source;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_node_spec *other = &lab->nodes[lab->ports[i].node];
		const struct weir_prefix address = weir_port_address(lab, i, 4);
		const bool is_its_source = other->kind == WEIR_NODE_SWITCH &&
					   other->sw.vtep != NULL &&
					   weir_ip_equal(&other->sw.vtep->source, ip);

		if (other != node && (is_its_source || (lab->ports[i].tenant == 0 &&
							(uint64_t)weir_ip_offset(&address.ip, ip) <
								weir_port_endpoints(lab, i))))
			return WEIR_REFUSE(source, reader->err, "%s is also an address of %s",
					   source->text, other->name);
	}
	return 0;
}

static int read_vtep(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	const struct weir_setting *vxlan = vxlan_of(reader, node);
	const struct weir_setting *source = weir_setting_find(vxlan, "source");
	struct weir_vtep_spec *vtep = node->sw.vtep;
	struct weir_error *err = reader->err;
	int rc = weir_keys_inherit(weir_setting_find(reader->defaults, "vxlan"), vxlan, shared_keys,
				   vtep, err);

	vtep->router_mac = GENERATED_ROUTER_MAC | (uint64_t)(node - reader->lab->nodes) << 16;
	rc = rc ?: weir_read_mac(weir_setting_find(vxlan, "router_mac"), 1, &vtep->router_mac, err);
	if (rc == 0 && source != NULL)
		rc = read_ipv4(source, &vtep->source, err) ?: check_source(reader, node, source);
	return rc;
}

/* Gives a loopback address to each VTEP that has no `source`. */
static int generate_sources(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	g_autofree struct weir_address_range *room =
		g_new(struct weir_address_range, 2 * (size_t)lab->port_count + lab->node_count);
	struct weir_address_ranges taken = {room, 0};
	unsigned __int128 number;

	weir_address_ranges_collect(&taken, lab, 4, WEIR_RANGE_SUBNETS);
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (weir_node_vtep(&lab->nodes[i]) == NULL)
			continue;
		number = weir_get32(lab->nodes[i].sw.vtep->source.bytes);
		room[taken.count++] = (struct weir_address_range){number, number, 0};
	}
	weir_address_ranges_sort(&taken);

	struct weir_address_pool pool = weir_pool_of_hosts(&loopbacks, &taken);

	for (struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (weir_node_vtep(node) == NULL || node->sw.vtep->source.version != 0)
			continue;
		if (!weir_pool_take(&pool, 1, 1, &number))
			return WEIR_REFUSE(reader->sources[node->first_port].node, reader->err,
					   "100.127.0.0/16 has no address left; set vxlan.source");
		node->sw.vtep->source = weir_ip_from_number(number, 4);
	}
	return 0;
}

int weir_read_vteps(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	int rc = 0;

	if (lab->tenant_count == 0)
		return 0;
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = weir_node_vtep(&lab->nodes[i]) != NULL ? read_vtep(reader, &lab->nodes[i]) : 0;
	rc = rc ?: generate_sources(reader);
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = weir_node_is_router(&lab->nodes[i]) ? read_remotes(reader, &lab->nodes[i]) : 0;
	return rc;
}
