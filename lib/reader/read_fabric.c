/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `fabric`: the keys of each topology, and the shapes that they can make. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/macros.h"
#include "base/units.h"
#include "reader/fabric.h"
#include "reader/key_tables.h"
#include "spec/lag.h"

#define MAX_FABRIC_LINKS (1 << 18)
#define MAX_SCALE_UP_BPS INT64_C(100000000000000)
#define MIN_SPEED_BPS 1000
#define RATIO_TOLERANCE 0.001
#define USUAL_SERVERS_PER_LEAF 32
#define USUAL_RAILS 8

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_fabric, field)
#define COUNT(key, field, least) \
	KEY(key, INTEGER, field), .min = (least), .max = WEIR_MAX_SWITCH_PORTS

static const struct weir_key fabric_keys[] = {
	{KEY("topology", CHOICE, topology), .required = true,
	 .choices = WEIR_CHOICES("star", "leaf-spine", "dual-plane", "fat-tree", "rail",
				 "dragonfly", "dragonfly-plus", "torus")},
	{0},
};

#define HOST_LINKS KEY("host_links", INTEGER, host_links), .min = 1, .max = WEIR_MAX_LAG_MEMBERS

static const struct weir_key star_keys[] = {
	{COUNT("hosts", hosts, 1), .required = true},
	{HOST_LINKS},
	{0},
};

static const struct weir_key uplink_keys[] = {
	{KEY("uplink_speed", RATE, uplink_speed_bps), .min = MIN_SPEED_BPS,
	 .max = WEIR_MAX_SPEED_BPS},
	{0},
};

static const struct weir_key two_tier_keys[] = {
	{COUNT("links", links, 1), .preset = "1"},
	{KEY("oversubscription", REAL, oversubscription.asked), .low = 1.0 / 1024, .high = 1024},
	{0},
};

static const struct weir_key plane_keys[] = {{KEY("planes", INTEGER, planes), .min = 1, .max = 2},
					     {0}};
static const struct weir_key dual_plane_keys[] = {
	{KEY("planes", INTEGER, planes), .preset = "2", .min = 2, .max = 2},
	{0},
};

static const struct weir_key leaf_spine_keys[] = {
	{COUNT("leaves", leaves, 1), .required = true},
	{COUNT("spines", spines, 1)},
	{COUNT("hosts_per_leaf", hosts_per_leaf, 1), .required = true},
	{HOST_LINKS},
	{0},
};

static const struct weir_key fat_tree_keys[] = {
	{COUNT("k", k, 2), .required = true},
	{COUNT("hosts_per_leaf", hosts_per_leaf, 1)},
	{HOST_LINKS},
	{0},
};

static const struct weir_key scale_up_keys[] = {
	{KEY("enabled", BOOL, has_scale_up), .preset = "true"},
	{KEY("speed", RATE, scale_up.speed_bps), .preset = "3600G", .max = MAX_SCALE_UP_BPS},
	{KEY("delay", TIME, scale_up.delay_ps), .preset = "1us", .max = WEIR_S},
	{0},
};

/* Of every topology. */
static const struct weir_key server_keys[] = {
	{KEY("gpus", INTEGER, gpus), .min = 1, .max = WEIR_MAX_GPUS},
	{.name = "scale_up", .type = WEIR_KEY_GROUP, .keys = scale_up_keys},
	{KEY("pxn", BOOL, scale_up.pxn)},
	{0},
};

static const struct weir_key rail_keys[] = {
	{KEY("servers", INTEGER, servers), .min = 1, .max = WEIR_MAX_NODES, .required = true},
	{COUNT("servers_per_leaf", hosts_per_leaf, 1)},
	{HOST_LINKS},
	{COUNT("spines", spines, 0)},
	{0},
};

static int check_ports(const struct weir_setting *group, const char *tier, uint32_t down,
		       uint32_t up, struct weir_error *err)
{
	if (down + up <= WEIR_MAX_SWITCH_PORTS)
		return 0;
	return WEIR_REFUSE(
		group, err,
		"each %s would have %u ports (%u down and %u up), and a switch has at most %d",
		tier, down + up, down, up, WEIR_MAX_SWITCH_PORTS);
}

int weir_check_fabric_size(const struct weir_fabric *f, const struct weir_setting *group,
			   uint64_t uplinks, struct weir_error *err)
{
	uint32_t hosts = f->planes * f->hosts;
	uint32_t switches = f->planes * (f->leaves + f->spines + f->cores);
	uint64_t links = (uint64_t)hosts * f->host_links + f->planes * uplinks;

	if (hosts + switches > WEIR_MAX_NODES)
		return WEIR_REFUSE(
			group, err,
			"this makes %u hosts and %u switches, and a lab has at most %d nodes",
			hosts, switches, WEIR_MAX_NODES);
	if (links > MAX_FABRIC_LINKS)
		return WEIR_REFUSE(group, err,
				   "this makes %" PRIu64 " links, and a fabric has at most %d",
				   links, MAX_FABRIC_LINKS);
	return 0;
}

/* The fewest spines that leave a leaf no more oversubscribed than the lab asks, or than 1:1. */
static void count_spines(struct weir_fabric *f)
{
	const double spines =
		(double)f->host_speed_bps * f->hosts_per_leaf /
		((f->oversubscription.asked ?: 1) * f->links * (double)f->uplink_speed_bps);

	/* A ratio such as 4/3 is written as 1.333, which must not cost another spine. */
	f->spines = (uint32_t)fmin(ceil(spines * (1 - RATIO_TOLERANCE)), WEIR_MAX_NODES);
}

/* Where the lab fixes the number of uplinks, only their speed is left to set the ratio. */
static int set_uplink_speed(struct weir_fabric *f, const struct weir_setting *group,
			    struct weir_error *err)
{
	const struct weir_setting *ratio = weir_setting_find(group, "oversubscription");
	const struct weir_setting *speed = weir_setting_find(group, "uplink_speed");
	char text[WEIR_QUANTITY_BYTES];

	if (ratio == NULL)
		return 0;
	/* An override of one takes the place of the other. */
	if (speed != NULL && speed->origin.override == ratio->origin.override)
		return WEIR_REFUSE(ratio, err,
				   "spines and uplink_speed already determine the "
				   "oversubscription; leave one of the three out");
	if (f->spines == 0 || (speed != NULL && speed->origin.override)) {
		f->oversubscription.asked = 0;
		return 0;
	}

	double speed_bps = round((double)f->host_speed_bps * f->hosts_per_leaf /
				 (f->oversubscription.asked * f->spines * f->links));

	if (speed_bps < MIN_SPEED_BPS || speed_bps > WEIR_MAX_SPEED_BPS)
		return WEIR_REFUSE(ratio, err, "this needs uplinks of %s, a speed that no port has",
				   weir_format_rate(speed_bps, text));
	f->uplink_speed_bps = (uint64_t)speed_bps;
	f->oversubscription.sets_speed = true;
	return 0;
}

static int shape_two_tiers(struct weir_fabric *f, const struct weir_setting *group,
			   struct weir_error *err)
{
	const bool has_spines = weir_setting_find(group, "spines") != NULL;

	if (!has_spines)
		count_spines(f);

	int rc = check_ports(group, "leaf", f->hosts_per_leaf * f->host_links, f->spines * f->links,
			     err);

	rc = rc
		     ?: weir_check_fabric_size(f, group, (uint64_t)f->leaves * f->spines * f->links,
					       err);
	if (rc == 0 && f->spines > 0)
		rc = check_ports(group, "spine", f->leaves * f->links, 0, err);
	if (rc == 0 && has_spines)
		rc = set_uplink_speed(f, group, err);
	f->oversubscription.uplinks = f->spines * f->links;
	f->oversubscription.uplink_speed_bps = f->uplink_speed_bps;
	f->oversubscription.downlinks_bps = f->hosts_per_leaf * f->host_speed_bps;
	return rc;
}

static int shape_hosts(struct weir_fabric *f, const struct weir_setting *group,
		       struct weir_error *err)
{
	f->host_speed_bps *= f->host_links;
	if (f->host_links > 1 && f->planes > 1)
		return WEIR_REFUSE(weir_setting_find(group, "host_links"), err,
				   "a GPU's ports are either one LAG or on two planes, not both");
	return 0;
}

static int shape_star(struct weir_fabric *f, const struct weir_setting *group,
		      struct weir_error *err)
{
	return check_ports(group, "switch", f->hosts * f->host_links, 0, err);
}

static int shape_leaf_spine(struct weir_fabric *f, const struct weir_setting *group,
			    struct weir_error *err)
{
	f->hosts = f->leaves * f->hosts_per_leaf;
	return shape_two_tiers(f, group, err);
}

static int shape_fat_tree(struct weir_fabric *f, const struct weir_setting *group,
			  struct weir_error *err)
{
	uint32_t half = f->k / 2;

	if (f->k % 2 != 0)
		return WEIR_REFUSE(weir_setting_find(group, "k"), err,
				   "k must be even, as half of a switch's ports face up; found %u",
				   f->k);
	f->hosts_per_leaf = f->hosts_per_leaf ?: half;
	f->leaves = f->spines = f->k * half;
	f->cores = half * half;
	f->hosts = f->leaves * f->hosts_per_leaf;
	return check_ports(group, "leaf", f->hosts_per_leaf * f->host_links, half, err)
		       ?: weir_check_fabric_size(f, group, (uint64_t)f->leaves * f->k, err);
}

static int check_rails_meet(const struct weir_fabric *f, const struct weir_setting *group,
			    struct weir_error *err)
{
	const struct weir_setting *spines = weir_setting_find(group, "spines");

	if (f->spines == 0 && !f->scale_up.pxn)
		return WEIR_REFUSE(
			spines, err,
			"without spines nothing joins the rails; add some, or set pxn = true");
	if (f->spines == 0 && f->servers > f->hosts_per_leaf)
		return WEIR_REFUSE(
			spines, err,
			"without spines a rail is one leaf, which has room for %u of the "
			"%u servers; raise servers_per_leaf",
			f->hosts_per_leaf, f->servers);
	return 0;
}

static int shape_rail(struct weir_fabric *f, const struct weir_setting *group,
		      struct weir_error *err)
{
	f->rails = f->gpus = f->gpus ?: USUAL_RAILS;
	f->hosts = f->servers * f->gpus;
	f->hosts_per_leaf = f->hosts_per_leaf ?: MIN(f->servers, USUAL_SERVERS_PER_LEAF);
	f->leaves = WEIR_DIV_CEIL(f->servers, f->hosts_per_leaf) * f->gpus;
	return shape_two_tiers(f, group, err) ?: check_rails_meet(f, group, err);
}

static int shape_servers(struct weir_fabric *f, const struct weir_setting *group,
			 struct weir_error *err)
{
	const struct weir_setting *pxn = weir_setting_find(group, "pxn");

	f->gpus = f->gpus ?: 1;
	if (f->hosts % f->gpus != 0)
		return WEIR_REFUSE(weir_setting_find(group, "gpus"), err,
				   "the fabric's %u hosts do not divide into servers of %u GPUs",
				   f->hosts, f->gpus);
	if (!f->has_scale_up)
		f->scale_up.speed_bps = 0;
	if (f->scale_up.pxn && f->scale_up.speed_bps == 0)
		return WEIR_REFUSE(pxn, err, "PXN needs the scale-up link, which is turned off");
	if (f->gpus == 1)
		f->scale_up.speed_bps = 0;
	f->scale_up.collective_pxn = pxn == NULL || f->scale_up.pxn;
	return 0;
}

/* In the order of the choices above. */
static const struct topology {
	const struct weir_key *keys[7];
	/* Works out the counts that are not given, and checks them. May be NULL. */
	int (*shape)(struct weir_fabric *fabric, const struct weir_setting *group,
		     struct weir_error *err);
	void (*make)(const struct weir_fabric *fabric, struct weir_setting *root);
} topologies[] = {
	{{fabric_keys, server_keys, star_keys}, shape_star, weir_make_star},
	{{fabric_keys, server_keys, leaf_spine_keys, two_tier_keys, uplink_keys, plane_keys},
	 shape_leaf_spine,
	 weir_make_two_tiers},
	{{fabric_keys, server_keys, leaf_spine_keys, two_tier_keys, uplink_keys, dual_plane_keys},
	 shape_leaf_spine,
	 weir_make_two_tiers},
	{{fabric_keys, server_keys, fat_tree_keys, uplink_keys},
	 shape_fat_tree,
	 weir_make_fat_tree},
	{{fabric_keys, server_keys, rail_keys, two_tier_keys, uplink_keys, plane_keys},
	 shape_rail,
	 weir_make_two_tiers},
	{{fabric_keys, server_keys, weir_dragonfly_keys, weir_direct_keys, uplink_keys},
	 weir_shape_dragonfly,
	 weir_make_direct},
	{{fabric_keys, server_keys, weir_dragonfly_plus_keys, weir_direct_keys, uplink_keys},
	 weir_shape_dragonfly_plus,
	 weir_make_direct},
	{{fabric_keys, server_keys, weir_torus_keys, weir_direct_keys, uplink_keys},
	 weir_shape_torus,
	 weir_make_direct},
};

const struct weir_key *const *weir_topology_tables(unsigned int topology)
{
	return topologies[topology].keys;
}

/* Adds the topology's nodes to `root`, under whatever `root` itself says of them. */
static void generate(const struct weir_fabric *fabric, struct weir_origin origin,
		     struct weir_setting *root)
{
	struct weir_setting *made = weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL, origin);

	topologies[fabric->topology].make(fabric, made);
	/* Merging in this direction keeps the generated nodes first and in order. */
	weir_setting_merge(made, root);
	while (!TAILQ_EMPTY(&made->children))
		weir_setting_put(root, TAILQ_FIRST(&made->children));
	weir_setting_free(made);
}

int weir_read_fabric(struct weir_fabric *fabric, struct weir_setting *root, struct weir_error *err)
{
	const struct weir_setting *group = weir_setting_find(root, "fabric");
	struct weir_port_spec port;

	*fabric = (struct weir_fabric){0};
	if (group == NULL)
		return 0;
	weir_keys_preset(weir_port_keys, &port);

	int rc = weir_keys_read(weir_setting_find(root, "defaults"), weir_port_keys, &port, err);

	fabric->planes = fabric->rails = fabric->host_links = 1;
	fabric->host_speed_bps = fabric->uplink_speed_bps = port.speed_bps;
	/* The topology says which keys are known. Without one, the fault may be its spelling. */
	if (weir_setting_find(group, "topology") == NULL)
		rc = rc
			     ?: weir_keys_check(group,
						WEIR_TABLES(fabric_keys, star_keys, leaf_spine_keys,
							    fat_tree_keys, rail_keys, two_tier_keys,
							    uplink_keys, plane_keys, server_keys,
							    weir_direct_keys, weir_dragonfly_keys,
							    weir_dragonfly_plus_keys,
							    weir_torus_keys),
						err);
	rc = rc ?: weir_keys_read(group, fabric_keys, fabric, err);

	const struct topology *topology = &topologies[fabric->topology];

	rc = rc ?: weir_keys_load_tables(group, topology->keys, fabric, err);
	rc = rc ?: shape_hosts(fabric, group, err);
	if (rc == 0 && topology->shape != NULL)
		rc = topology->shape(fabric, group, err);
	rc = rc ?: shape_servers(fabric, group, err);
	if (rc == 0)
		generate(fabric, group->origin, root);
	return rc;
}

/* Not generated as a setting, which would conflict with a speed that the user gives one end. */
static void set_uplink_speeds(const struct weir_lab_reader *reader, const struct weir_fabric *f)
{
	uint32_t switches = f->planes * (f->leaves + f->spines + f->cores);
	const struct weir_lab *lab = reader->lab;

	for (uint32_t i = 0; i < lab->port_count && lab->ports[i].node < switches; i++) {
		struct weir_port_spec *port = &lab->ports[i];

		if (port->peer != WEIR_NO_PORT && lab->ports[port->peer].node < switches &&
		    weir_port_given(reader, i, "speed") == NULL &&
		    weir_port_given(reader, port->peer, "speed") == NULL)
			port->speed_bps = f->uplink_speed_bps;
	}
}

static int pair_planes(const struct weir_lab_reader *reader, uint32_t first, uint32_t second)
{
	struct weir_node_spec *node = &reader->lab->nodes[first],
			      *twin = &reader->lab->nodes[second];
	const struct weir_setting *endpoints =
		weir_port_given(reader, twin->first_port, "endpoints");

	if (endpoints != NULL && twin->host.endpoints != node->host.endpoints)
		return WEIR_REFUSE(endpoints, reader->err,
				   "a GPU's port on the second plane must have as many endpoints "
				   "as %s, which has %u",
				   node->name, node->host.endpoints);
	if (weir_port_given(reader, twin->first_port, "ip_version") == NULL)
		twin->host.ip.version = node->host.ip.version;
	twin->host.endpoints = node->host.endpoints;
	twin->host.is_second_plane = true;
	node->host.second_plane_node = second;
	return 0;
}

int weir_finish_fabric(const struct weir_lab_reader *reader, const struct weir_fabric *fabric)
{
	uint32_t first = weir_setting_count(weir_setting_find(reader->root, "switches"));
	int rc = 0;

	reader->lab->scale_up = fabric->scale_up;
	reader->lab->oversubscription = fabric->oversubscription;
	set_uplink_speeds(reader, fabric);
	for (uint32_t i = 0; rc == 0 && i < fabric->planes * fabric->hosts; i++) {
		struct weir_host_spec *host = &reader->lab->nodes[first + i].host;

		host->rail = i % fabric->gpus;
		host->server_size = fabric->gpus;
		if (i >= fabric->hosts)
			rc = pair_planes(reader, first + i - fabric->hosts, first + i);
	}
	return rc ?: weir_finish_direct(reader, fabric);
}
