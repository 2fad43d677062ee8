/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/route_table.h"

#include <glib.h>
#include <stdlib.h>

#include "spec/prefix.h"

void *weir_routes_grow(void *array, uint32_t count, size_t item_bytes)
{
	if ((count & (count - 1)) != 0)
		return array;
	return g_realloc_n(array, count == 0 ? 1 : 2 * (size_t)count, item_bytes);
}

uint64_t weir_gcd(uint64_t a, uint64_t b)
{
	return a == b || b == 0 ? a : weir_gcd(b, a % b);
}

static bool same_hops(const struct weir_next_hop *a, const struct weir_next_hop *b, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (a[i].port != b[i].port || a[i].weight != b[i].weight ||
		    a[i].live_weight != b[i].live_weight || !weir_ip_equal(&a[i].via, &b[i].via))
			return false;
	}
	return true;
}

uint32_t weir_routes_add_group(struct weir_routes *routes, const struct weir_next_hop *hops,
			       uint32_t count)
{
	/* From the end, as destinations that are near each other come one after another. */
	for (uint32_t i = routes->group_count; i-- > 0;) {
		const struct weir_hop_group *group = &routes->groups[i];

		if (group->hop_count == count &&
		    same_hops(&routes->hops[group->first_hop], hops, count))
			return i;
	}
	return weir_routes_append_group(routes, hops, count);
}

uint32_t weir_routes_append_group(struct weir_routes *routes, const struct weir_next_hop *hops,
				  uint32_t count)
{
	routes->groups =
		weir_routes_grow(routes->groups, routes->group_count, sizeof(*routes->groups));
	routes->groups[routes->group_count] = (struct weir_hop_group){routes->hop_count, count};
	for (uint32_t i = 0; i < count; i++) {
		routes->hops =
			weir_routes_grow(routes->hops, routes->hop_count, sizeof(*routes->hops));
		routes->hops[routes->hop_count++] = hops[i];
	}
	return routes->group_count++;
}

void weir_routes_append_alias(struct weir_routes *routes, const struct weir_next_hop *hops,
			      uint32_t count)
{
	const uint32_t index = routes->group_count,
		       like = weir_routes_add_group(routes, hops, count);

	if (like == index)
		return;
	routes->groups = weir_routes_grow(routes->groups, index, sizeof(*routes->groups));
	routes->groups[routes->group_count++] = routes->groups[like];
}

void weir_routes_add(struct weir_routes *routes, struct weir_prefix prefix, uint32_t group)
{
	routes->routes =
		weir_routes_grow(routes->routes, routes->route_count, sizeof(*routes->routes));
	routes->routes[routes->route_count++] = (struct weir_route){prefix, group};
}

static int compare_routes(const void *left, const void *right)
{
	const struct weir_route *a = left, *b = right;

	return weir_prefix_compare(&a->prefix, &b->prefix);
}

void weir_routes_sort(struct weir_routes *routes)
{
	if (routes->route_count > 0)
		qsort(routes->routes, routes->route_count, sizeof(*routes->routes), compare_routes);
}

/* How many routes come no later than a prefix. */
static uint32_t count_up_to(const struct weir_routes *routes, const struct weir_prefix *prefix)
{
	uint32_t low = 0, high = routes->route_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (weir_prefix_compare(&routes->routes[middle].prefix, prefix) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool weir_routes_have(const struct weir_routes *routes, const struct weir_prefix *prefix)
{
	uint32_t count = count_up_to(routes, prefix);

	return count > 0 && weir_prefix_compare(&routes->routes[count - 1].prefix, prefix) == 0;
}

const struct weir_route *weir_routes_find(const struct weir_routes *routes,
					  const struct weir_ip *ip)
{
	for (uint32_t i = count_up_to(routes, &(struct weir_prefix){*ip, UINT8_MAX}); i-- > 0;) {
		if (weir_prefix_holds(&routes->routes[i].prefix, ip))
			return &routes->routes[i];
	}
	return NULL;
}

void weir_routes_free(struct weir_routes *routes)
{
	free(routes->routes);
	free(routes->groups);
	free(routes->hops);
	free(routes->tunnels);
	free(routes->overlay_routes);
	*routes = (struct weir_routes){0};
}
