/* SPDX-License-Identifier: BSD-3-Clause */
/* Two tiers of switches, with any of LAGs, LACP, BFD, unnumbered links and tenants. */
#include "base/assert.h"
#include "draw.h"
#include "wire/vxlan.h"

struct tiers {
	bool are_routers;
	unsigned int leaves; /* s0 and up, and then the spines */
	unsigned int spines;
	unsigned int links; /* from each leaf to each spine */
	unsigned int host_links;
	bool has_lags;
	bool has_bfd;
	unsigned int layers[2]; /* of each group of hosts: 2 or 3 for a tenant, or 0 for none */
	bool share_addresses; /* both groups have the same subnets */
};

static unsigned int layer_of(const struct pen *pen, const struct tiers *t, unsigned int host)
{
	return t->layers[host >= pen->first_tenant_hosts];
}

static void draw_tenant(struct pen *pen, unsigned int layer, unsigned int first, unsigned int end)
{
	if (layer != 0)
		SAY(pen, " t%u = { vni = %u; layer = %u; hosts = \"h%u-h%u\"; };", first,
		    16 * spread(pen, 1, 1000000) + first, layer, first, end - 1);
}

static void draw_tenants(struct pen *pen, struct tiers *t)
{
	pen->first_tenant_hosts = pen->hosts < 4 ? pen->hosts : between(pen, 2, pen->hosts - 2);
	t->layers[0] = between(pen, 2, 3);
	t->layers[1] = pen->hosts < 4 || chance(pen, 15) ? 0 : between(pen, 2, 3);
	t->share_addresses = t->layers[0] == 3 && t->layers[1] == 3 && t->host_links == 1;
	SAY(pen, "  vxlan = { ecn = %s; tenants = {", ONE_OF(pen, "true", "true", "false"));
	draw_tenant(pen, t->layers[0], 0, pen->first_tenant_hosts);
	draw_tenant(pen, t->layers[1], pen->first_tenant_hosts, pen->hosts);
	SAY(pen, " }; };\n");
}

static void draw_host_ports(struct pen *pen, const struct tiers *t, unsigned int leaf)
{
	for (unsigned int host = leaf; host < pen->hosts; host += t->leaves) {
		const unsigned int subnet =
			host < pen->first_tenant_hosts ? host : host - pen->first_tenant_hosts;

		for (unsigned int link = 0; link < t->host_links; link++) {
			SAY(pen, " h%u_%u = {", host, link);
			if (t->share_addresses)
				SAY(pen, " ip = [\"10.0.%u.1/24\", \"fd00:%u::1/64\"];", subnet,
				    subnet);
			SAY(pen, " };");
		}
	}
}

/* A port or a LAG between the tiers. One end that says so makes its link unnumbered. */
static void draw_address(struct pen *pen, const struct tiers *t)
{
	if (t->are_routers && chance(pen, 25))
		SAY(pen, " ip = \"unnumbered\";");
}

/* The ports of the switch `own` that lead to the switch `far`. Tunnels only just fit. */
static void draw_trunk(struct pen *pen, const struct tiers *t, unsigned int own, unsigned int far)
{
	for (unsigned int link = 0; link < t->links; link++) {
		SAY(pen, "\n    s%u_%u = {", far, link);
		if (own < far)
			SAY(pen, " link = \"s%u.s%u_%u\";", far, own, link);
		if (t->layers[0] != 0)
			SAY(pen, " mtu = %u;", pen->mtu_bytes + WEIR_VXLAN_OVERHEAD_BYTES);
		if (!t->has_lags)
			draw_address(pen, t);
		SAY(pen, " };");
	}
}

/* The two ends of a LAG may differ in their min_links. */
static void draw_lag(struct pen *pen, const struct tiers *t, unsigned int far)
{
	SAY(pen, "\n    po%u = { ports = [", 10 + far);
	for (unsigned int link = 0; link < t->links; link++)
		SAY(pen, "%s\"s%u_%u\"", link > 0 ? ", " : "", far, link);
	SAY(pen, "]; min_links = %u;", chance(pen, 30) ? between(pen, 1, t->links) : 1);
	draw_address(pen, t);
	SAY(pen, " };");
}

static void draw_switch(struct pen *pen, const struct tiers *t, unsigned int own)
{
	const bool is_leaf = own < t->leaves;
	const unsigned int first = is_leaf ? t->leaves : 0;
	const unsigned int end = is_leaf ? t->leaves + t->spines : t->leaves;

	SAY(pen, "  s%u = {", own);
	if (t->has_bfd) {
		SAY(pen, " bfd = { interval = \"%uus\";", spread(pen, 20, 200));
		SAY(pen, " multiplier = %u; };", between(pen, 2, 5));
	}
	SAY(pen, " ports = {");
	if (is_leaf)
		draw_host_ports(pen, t, own);
	for (unsigned int far = first; far < end; far++)
		draw_trunk(pen, t, own, far);
	SAY(pen, " };");
	if (t->has_lags && chance(pen, 30)) {
		SAY(pen, " lags = \"auto\";");
	} else if (t->has_lags) {
		SAY(pen, " lags = {");
		for (unsigned int far = first; far < end; far++)
			draw_lag(pen, t, far);
		SAY(pen, " };");
	}
	SAY(pen, " };\n");
}

static void draw_host(struct pen *pen, const struct tiers *t, unsigned int host)
{
	WEIR_ASSERT(t->leaves > 0);

	const unsigned int leaf = host % t->leaves;

	SAY(pen, "  h%u = {", host);
	if (t->host_links == 1)
		SAY(pen, " link = \"s%u.h%u_0\";", leaf, host);
	else
		SAY(pen, " lags = { bond0 = { links = [\"s%u.h%u_0\", \"s%u.h%u_1\"]; }; };", leaf,
		    host, leaf, host);
	if (t->has_bfd && layer_of(pen, t, host) != 2 && chance(pen, 20))
		SAY(pen, " bfd = { interval = \"100us\"; multiplier = 3; };");
	draw_quirks(pen);
	SAY(pen, " };\n");
}

void draw_deployed(struct pen *pen)
{
	struct tiers t = {.are_routers = chance(pen, 80)};

	t.leaves = between(pen, 2, 3);
	t.spines = t.are_routers ? between(pen, 1, 2) : 1;
	t.has_lags = !t.are_routers || chance(pen, 50);
	t.links = t.has_lags ? between(pen, 2, 3) : between(pen, 1, 2);
	t.has_bfd = t.are_routers && chance(pen, 50);
	pen->has_bonds = !pen->squeezes && chance(pen, 20);
	t.host_links = pen->has_bonds ? 2 : 1;
	pen->hosts = t.leaves * between(pen, 1, 3);
	pen->has_liveness = t.has_bfd;
	draw_macsec(pen);
	SAY(pen, "  mode = \"%s\";\n", t.are_routers ? "router" : "bridge");
	if (t.are_routers && pen->mtu_bytes + WEIR_VXLAN_OVERHEAD_BYTES <= WEIR_MAX_MTU_BYTES &&
	    chance(pen, 75))
		draw_tenants(pen, &t);
	SAY(pen, "};\nswitches = {\n");
	for (unsigned int i = 0; i < t.leaves + t.spines; i++)
		draw_switch(pen, &t, i);
	SAY(pen, "};\nhosts = {\n");
	for (unsigned int i = 0; i < pen->hosts; i++)
		draw_host(pen, &t, i);
	SAY(pen, "};\n");
}
