/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/address_pool.h"

#include <stdlib.h>

#include "spec/lag.h"

static int compare_ranges(const void *left, const void *right)
{
	const struct weir_address_range *a = left, *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->port > b->port) - (a->port < b->port);
}

void weir_address_ranges_sort(struct weir_address_ranges *ranges)
{
	qsort(ranges->at, ranges->count, sizeof(*ranges->at), compare_ranges);
}

static struct weir_address_range range_of(const struct weir_ip *ip, uint32_t count, uint32_t port)
{
	return (struct weir_address_range){weir_ip_number(ip), weir_ip_number(ip) + count - 1,
					   port};
}

void weir_address_ranges_collect(struct weir_address_ranges *ranges, const struct weir_lab *lab,
				 unsigned int version, enum weir_range_kind kind)
{
	ranges->count = 0;
	for (uint32_t port = 0; port < lab->port_count; port++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];
		struct weir_prefix address = weir_port_address(lab, port, version);
		struct weir_prefix subnet = weir_prefix_subnet(address);

		if (weir_port_interface(lab, port) != port)
			continue;
		if (kind == WEIR_RANGE_ADDRESSES_AND_GATEWAYS && node->kind == WEIR_NODE_HOST &&
		    node->host.gateway.version == version)
			ranges->at[ranges->count++] = range_of(&node->host.gateway, 1, port);
		if (address.ip.version == 0)
			continue;
		if (kind == WEIR_RANGE_SUBNETS)
			ranges->at[ranges->count++] = (struct weir_address_range){
				weir_ip_number(&subnet.ip), weir_prefix_last(&subnet), port};
		else
			ranges->at[ranges->count++] =
				range_of(&address.ip, weir_port_endpoints(lab, port), port);
	}
	weir_address_ranges_sort(ranges);
}

struct weir_address_pool weir_pool_of_subnet(const struct weir_prefix *subnet,
					     const struct weir_address_ranges *taken)
{
	struct weir_prefix base = weir_prefix_subnet(*subnet);

	return (struct weir_address_pool){weir_ip_number(&base.ip), weir_prefix_last(subnet),
					  taken->at, taken->at + taken->count};
}

struct weir_address_pool weir_pool_of_hosts(const struct weir_prefix *subnet,
					    const struct weir_address_ranges *taken)
{
	struct weir_address_pool pool = weir_pool_of_subnet(subnet, taken);

	/* A subnet's ends are for ports only if it has nothing else (RFC 3021, RFC 6164). */
	if (pool.last - pool.next > 1) {
		pool.next++;
		pool.last--;
	}
	return pool;
}

static unsigned __int128 round_up(unsigned __int128 number, uint64_t align)
{
	return (number + align - 1) & ~(unsigned __int128)(align - 1);
}

bool weir_pool_take(struct weir_address_pool *pool, uint64_t count, uint64_t align,
		    unsigned __int128 *first)
{
	*first = round_up(pool->next, align);
	for (; pool->taken < pool->taken_end && pool->taken->first < *first + count;
	     pool->taken++) {
		if (pool->taken->last >= *first)
			*first = round_up(pool->taken->last + 1, align);
	}
	pool->next = *first + count;
	return pool->next - 1 <= pool->last;
}
