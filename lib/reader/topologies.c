/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes and links of each topology. A link is written at its lower end. */
#include <stdio.h>

#include "reader/fabric.h"

struct maker {
	struct weir_setting *switches, *hosts;
	const char *plane; /* what names end in */
	struct weir_setting *ports; /* of the last switch */
	uint32_t port_count;
};

/* Adds a group if `text` is NULL. */
static struct weir_setting *add(struct weir_setting *parent, const char *name, const char *text)
{
	return weir_setting_add(parent, name,
				text != NULL ? WEIR_SETTING_STRING : WEIR_SETTING_GROUP, text,
				parent->origin);
}

static struct maker begin(struct weir_setting *root)
{
	struct maker m = {.plane = "", .switches = add(root, "switches", NULL)};

	m.hosts = add(root, "hosts", NULL);
	return m;
}

static struct weir_setting *add_node(struct maker *m, struct weir_setting *parent, const char *stem,
				     uint32_t number)
{
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "%s%u%s", stem, number, m->plane);
	return add(parent, name, NULL);
}

static struct weir_setting *add_port(struct maker *m)
{
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "p%u", m->port_count++);
	return add(m->ports, name, NULL);
}

/* With the ports that face down. */
static struct weir_setting *add_switch(struct maker *m, const char *stem, uint32_t number,
				       uint32_t ports)
{
	struct weir_setting *node = add_node(m, m->switches, stem, number);

	m->ports = add(node, "ports", NULL);
	for (m->port_count = 0; m->port_count < ports;)
		add_port(m);
	return node;
}

static void add_router(struct maker *m, const char *stem, uint32_t number, uint32_t ports)
{
	add(add_switch(m, stem, number, ports), "mode", "router");
}

/* `parent` is a port, or a list of links. */
static void link_to(struct maker *m, struct weir_setting *parent, const char *stem, uint32_t number,
		    uint32_t far_port)
{
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "%s%u%s.p%u", stem, number, m->plane, far_port);
	add(parent, parent->type == WEIR_SETTING_GROUP ? "link" : NULL, name);
}

/* Adds a host that is the switch's `place`th. Several links to the switch are a LAG. */
static void add_host(struct maker *m, const struct weir_fabric *fabric, uint32_t host,
		     const char *stem, uint32_t number, uint32_t place)
{
	struct weir_setting *parent = add_node(m, m->hosts, "h", host);

	if (fabric->host_links > 1)
		parent = weir_setting_add(add(add(parent, "lags", NULL), "bond0", NULL), "links",
					  WEIR_SETTING_LIST, NULL, parent->origin);
	for (uint32_t i = 0; i < fabric->host_links; i++)
		link_to(m, parent, stem, number, place * fabric->host_links + i);
}

void weir_make_star(const struct weir_fabric *fabric, struct weir_setting *root)
{
	struct maker m = begin(root);

	add_switch(&m, "s", 0, fabric->hosts * fabric->host_links);
	for (uint32_t i = 0; i < fabric->hosts; i++)
		add_host(&m, fabric, i, "s", 0, i);
}

/*
 * Each run of `hosts_per_leaf` servers has one leaf for each rail. Without rails, the hosts fill
 * the leaves in order.
 */
static void add_hosts(struct maker *m, const struct weir_fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->hosts; i++) {
		uint32_t server = i / fabric->rails, rail = i % fabric->rails;

		add_host(m, fabric, i, "leaf",
			 server / fabric->hosts_per_leaf * fabric->rails + rail,
			 server % fabric->hosts_per_leaf);
	}
}

void weir_make_two_tiers(const struct weir_fabric *fabric, struct weir_setting *root)
{
	struct maker m = begin(root);
	uint32_t links = fabric->links;

	for (uint32_t plane = 0; plane < fabric->planes; plane++) {
		m.plane = plane == 0 ? "" : "b";
		for (uint32_t leaf = 0; leaf < fabric->leaves; leaf++) {
			add_router(&m, "leaf", leaf, fabric->hosts_per_leaf * fabric->host_links);
			for (uint32_t up = 0; up < fabric->spines * links; up++)
				link_to(&m, add_port(&m), "spine", up / links,
					leaf * links + up % links);
		}
		for (uint32_t spine = 0; spine < fabric->spines; spine++)
			add_router(&m, "spine", spine, fabric->leaves * links);
		add_hosts(&m, fabric);
	}
}

/* Al-Fares, Loukissas and Vahdat, SIGCOMM 2008: k pods, each of k/2 leaves and k/2 spines. */
void weir_make_fat_tree(const struct weir_fabric *fabric, struct weir_setting *root)
{
	struct maker m = begin(root);
	uint32_t half = fabric->k / 2;

	for (uint32_t leaf = 0; leaf < fabric->leaves; leaf++) {
		add_router(&m, "leaf", leaf, fabric->hosts_per_leaf * fabric->host_links);
		for (uint32_t up = 0; up < half; up++)
			link_to(&m, add_port(&m), "spine", leaf / half * half + up, leaf % half);
	}
	for (uint32_t spine = 0; spine < fabric->spines; spine++) {
		add_router(&m, "spine", spine, half);
		for (uint32_t up = 0; up < half; up++)
			link_to(&m, add_port(&m), "core", spine % half * half + up, spine / half);
	}
	for (uint32_t core = 0; core < fabric->cores; core++)
		add_router(&m, "core", core, fabric->k);
	add_hosts(&m, fabric);
}

/* Returns the number of a router's name, and sets what comes before that. */
static uint32_t direct_name(const struct weir_direct_spec *direct, uint32_t router,
			    const char **stem)
{
	const uint32_t group = weir_direct_group(direct, router);
	const uint32_t leaves = direct->group_leaves, spines = direct->group_routers - leaves;
	const bool is_leaf = weir_direct_is_leaf(direct, router);

	*stem = spines == 0 ? "r" : is_leaf ? "leaf" : "spine";
	return is_leaf ? router - group * spines : router - (group + 1) * leaves;
}

void weir_make_direct(const struct weir_fabric *fabric, struct weir_setting *root)
{
	const struct weir_direct_spec *direct = &fabric->direct;
	struct maker m = begin(root);
	uint32_t hosts = 0;

	for (uint32_t router = 0; router < direct->router_count; router++) {
		const char *stem, *far_stem;
		const uint32_t number = direct_name(direct, router, &stem);

		add_router(&m, stem, number, 0);
		for (uint32_t i = 0; i < weir_direct_port_count(direct, router); i++) {
			const struct weir_direct_link link = weir_direct_link_at(direct, router, i);
			struct weir_setting *port = add_port(&m);

			if (link.far == WEIR_NO_ROUTER) {
				link_to(&m, add_node(&m, m.hosts, "h", hosts++), stem, number, i);
			} else if (link.far > router) {
				const uint32_t far = direct_name(direct, link.far, &far_stem);

				link_to(&m, port, far_stem, far, link.far_port);
			}
		}
	}
}
