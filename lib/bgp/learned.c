/* SPDX-License-Identifier: BSD-3-Clause */
#include "bgp/learned.h"

#include <linux/rtnetlink.h>

#include "routing/route_table.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

/* Where some routes lead: to next hops, or for a tenant into a tunnel. It is reference-counted. */
struct way {
	struct weir_tunnel_spec tunnel; /* with tenant 0 in the underlay */
	uint32_t index; /* of its group or tunnel in the table being built, or NOT_ADDED */
	uint32_t hop_count;
	struct weir_next_hop hops[];
};

#define NOT_ADDED UINT32_MAX

struct entry {
	struct weir_prefix prefix;
	uint32_t metric;
	struct way *way;
};

static void clear_entry(void *entry)
{
	g_rc_box_release(((struct entry *)entry)->way);
}

static GArray *new_entries(unsigned int room)
{
	GArray *entries = g_array_sized_new(false, false, sizeof(struct entry), room);

	g_array_set_clear_func(entries, clear_entry);
	return entries;
}

void weir_learned_init(struct weir_learned *learned)
{
	*learned = (struct weir_learned){
		.devices = g_array_new(false, false, sizeof(struct weir_learned_device)),
		.entries = new_entries(0),
	};
}

void weir_learned_free(struct weir_learned *learned)
{
	g_clear_pointer(&learned->devices, g_array_unref);
	g_clear_pointer(&learned->entries, g_array_unref);
}

static const struct weir_learned_device *find_device(const struct weir_learned *learned, int index)
{
	for (unsigned int i = 0; i < learned->devices->len; i++) {
		const struct weir_learned_device *device =
			&g_array_index(learned->devices, struct weir_learned_device, i);

		if (device->index == index)
			return device;
	}
	return NULL;
}

/*
 * zebra installs a type-5 route by way of the remote VTEP on the VNI's bridge, and enters that
 * router's MAC as a neighbour. For an IPv6 prefix, it maps the VTEP's address into IPv6.
 */
static void take_tunnel(const struct weir_kernel_tables *tables, const struct weir_kernel_hop *hop,
			const struct weir_learned_device *bridge, struct weir_tunnel_spec *tunnel)
{
	static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
	const bool is_mapped = memcmp(hop->via.bytes, mapped, sizeof(mapped)) == 0;
	const struct weir_ip vtep =
		is_mapped ? weir_ip_read(hop->via.bytes + sizeof(mapped), 4) : hop->via;
	const uint64_t mac = weir_kernel_neighbour(tables, hop->interface, &hop->via)
				     ?: weir_kernel_neighbour(tables, hop->interface, &vtep);

	if (mac != 0 && vtep.version == 4 &&
	    (tunnel->tenant == 0 || memcmp(&vtep, &tunnel->vtep, sizeof(vtep)) < 0))
		*tunnel = (struct weir_tunnel_spec){vtep, bridge->vni, bridge->tenant, mac};
}

/* In the order of the ports, so that flows keep their hops when Linux lists them in another. */
static int compare_hops(const void *left, const void *right)
{
	const struct weir_next_hop *a = left, *b = right;

	return (a->port - b->port) ?: memcmp(&a->via, &b->via, sizeof(a->via));
}

static struct way *make_way(const struct weir_learned *learned,
			    const struct weir_kernel_tables *tables,
			    const struct weir_kernel_route *route)
{
	g_autoptr(GArray) hops = g_array_new(false, false, sizeof(struct weir_kernel_hop));

	weir_kernel_route_hops(tables, route, hops);

	struct way *way = g_rc_box_alloc0(sizeof(*way) + hops->len * sizeof(way->hops[0]));

	for (unsigned int i = 0; i < hops->len && way->hop_count < WEIR_MAX_SWITCH_PORTS; i++) {
		const struct weir_kernel_hop *hop = &g_array_index(hops, struct weir_kernel_hop, i);
		const struct weir_learned_device *device = find_device(learned, hop->interface);
		const uint32_t weight = MIN(hop->weight, WEIR_MAX_HOP_WEIGHT);

		if (device == NULL || hop->via.version == 0)
			continue;
		if (device->tenant != 0)
			take_tunnel(tables, hop, device, &way->tunnel);
		else
			way->hops[way->hop_count++] =
				(struct weir_next_hop){hop->via, device->port, weight, weight};
	}
	qsort(way->hops, way->hop_count, sizeof(way->hops[0]), compare_hops);
	return way;
}

static void read_entries(struct weir_learned *learned, const struct weir_kernel_tables *tables,
			 GArray *entries)
{
	/* Many routes share few ways: those by next-hop ID, and those by list of hops. */
	g_autoptr(GHashTable) by_id = g_hash_table_new_full(NULL, NULL, NULL, g_rc_box_release);
	g_autoptr(GHashTable) by_list = g_hash_table_new_full(NULL, NULL, NULL, g_rc_box_release);
	GHashTableIter iterator;
	struct weir_kernel_route *route;

	learned->ignored_routes = 0;
	g_hash_table_iter_init(&iterator, tables->routes);
	while (g_hash_table_iter_next(&iterator, (void **)&route, NULL)) {
		GHashTable *ways = route->hops != NULL ? by_list : by_id;
		void *key = route->hops ?: GUINT_TO_POINTER(route->next_hop_id);
		struct way *way = g_hash_table_lookup(ways, key);

		if (way == NULL)
			g_hash_table_insert(ways, key, way = make_way(learned, tables, route));
		if (way->tunnel.tenant == 0 &&
		    (way->hop_count == 0 || route->table != RT_TABLE_MAIN)) {
			learned->ignored_routes++;
			continue;
		}

		const struct entry entry = {route->prefix, route->metric, g_rc_box_acquire(way)};

		g_array_append_val(entries, entry);
	}
}

static int compare_keys(const struct entry *a, const struct entry *b)
{
	return (a->way->tunnel.tenant - b->way->tunnel.tenant)
		       ?: weir_prefix_compare(&a->prefix, &b->prefix);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return compare_keys(a, b) ?: (a->metric > b->metric) - (a->metric < b->metric);
}

/* Keeps each prefix's entry of the lowest metric, in the order of their prefixes. */
static GArray *choose_best(GArray *candidates)
{
	GArray *best = new_entries(candidates->len);

	g_array_sort(candidates, compare_entries);
	for (unsigned int i = 0; i < candidates->len; i++) {
		struct entry *entry = &g_array_index(candidates, struct entry, i);

		if (i > 0 && compare_keys(entry - 1, entry) == 0)
			continue;
		entry->way->index = NOT_ADDED;
		g_rc_box_acquire(entry->way);
		g_array_append_val(best, *entry);
	}
	return best;
}

static void build(const GArray *entries, struct weir_routes *routes)
{
	GArray *tunnels = g_array_new(false, false, sizeof(struct weir_tunnel_spec));
	GArray *overlay = g_array_new(false, false, sizeof(struct weir_overlay_route));

	*routes = (struct weir_routes){0};
	for (unsigned int i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		struct way *way = entry->way;

		if (way->tunnel.tenant == 0) {
			if (way->index == NOT_ADDED)
				way->index =
					weir_routes_add_group(routes, way->hops, way->hop_count);
			weir_routes_add(routes, entry->prefix, way->index);
			continue;
		}
		if (way->index == NOT_ADDED) {
			way->index = tunnels->len;
			g_array_append_val(tunnels, way->tunnel);
		}
		g_array_append_vals(overlay,
				    &(struct weir_overlay_route){entry->prefix, way->index}, 1);
	}
	routes->tunnel_count = tunnels->len;
	routes->overlay_route_count = overlay->len;
	routes->tunnels = (void *)g_array_free(tunnels, false);
	routes->overlay_routes = (void *)g_array_free(overlay, false);
}

void weir_learned_update(struct weir_learned *learned, const struct weir_kernel_tables *tables,
			 bool keeps_old, struct weir_routes *routes)
{
	g_autoptr(GArray) candidates = new_entries(g_hash_table_size(tables->routes));

	read_entries(learned, tables, candidates);
	for (unsigned int i = 0; keeps_old && i < learned->entries->len; i++) {
		struct entry old = g_array_index(learned->entries, struct entry, i);

		old.metric = UINT32_MAX;
		g_rc_box_acquire(old.way);
		g_array_append_val(candidates, old);
	}
	g_array_unref(learned->entries);
	learned->entries = choose_best(candidates);
	build(learned->entries, routes);
}
