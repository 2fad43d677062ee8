/* SPDX-License-Identifier: BSD-3-Clause */
/* Generates the IP addresses and gateways that a lab omits, for one IP version at a time. */
#include <sys/param.h>

#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/address_pool.h"
#include "spec/lag.h"

/* The ranges set aside for benchmarks (RFC 2544, RFC 5180), and shared space (RFC 6598). */
static const struct ranges {
	struct weir_prefix bridged; /* the one subnet of all hosts that have no router */
	struct weir_prefix routed[2]; /* to cut subnets from, in turn */
} ranges[] = {
	{{{4, {198, 18}}, 15}, {{{4, {198, 18}}, 15}, {{4, {100, 64}}, 10}}},
	{{{6, {0x20, 0x01, 0x00, 0x02}}, 64}, {{{6, {0x20, 0x01, 0x00, 0x02}}, 48}}},
};

struct assigner {
	const struct weir_lab_reader *reader;
	struct weir_lab *lab;
	unsigned int version;
	const struct ranges *ranges;
	struct weir_address_ranges *taken;
	const struct weir_prefix *range; /* that subnets now come from */
	struct weir_address_pool subnets;
};

static struct weir_host_spec *host_at(const struct assigner *a, uint32_t port)
{
	struct weir_node_spec *node = &a->lab->nodes[a->lab->ports[port].node];

	return node->kind == WEIR_NODE_HOST ? &node->host : NULL;
}

static bool lacks_address(const struct assigner *a, uint32_t port)
{
	const struct weir_host_spec *host = host_at(a, port);

	return !a->lab->ports[port].is_unnumbered &&
	       (host == NULL || host->ip.version == a->version) &&
	       weir_port_address(a->lab, port, a->version).ip.version == 0;
}

static void give(const struct assigner *a, uint32_t port, struct weir_prefix address)
{
	struct weir_host_spec *host = host_at(a, port);

	if (host == NULL) {
		a->lab->ports[port].addresses[a->version == 6] = address;
	} else {
		host->ip = address.ip;
		host->prefix_bits = address.bits;
	}
}

static int give_next(const struct assigner *a, uint32_t port, const struct weir_prefix *subnet,
		     struct weir_address_pool *pool)
{
	char text[WEIR_PREFIX_TEXT_BYTES], label[WEIR_PORT_LABEL_BYTES];
	unsigned __int128 first;

	if (!weir_pool_take(pool, weir_port_endpoints(a->lab, port), 1, &first))
		return WEIR_REFUSE(a->reader->sources[port].port, a->reader->err,
				   "%s has no addresses left for %s; %s",
				   weir_prefix_format(subnet, text),
				   weir_port_label(a->lab, port, label),
				   subnet == &a->ranges->bridged ? "set ip, or ip_version = 6"
								 : "give it a shorter prefix");
	give(a, port, (struct weir_prefix){weir_ip_from_number(first, a->version), subnet->bits});
	return 0;
}

/* The subnet of the first member that has an address. All zeros if none has. */
static struct weir_prefix subnet_of(const struct assigner *a, const struct weir_segment *segment)
{
	struct weir_prefix address = {0};

	for (uint32_t i = 0; address.ip.version == 0 && i < segment->member_count; i++)
		address = weir_port_address(a->lab, segment->members[i], a->version);
	return weir_prefix_subnet(address);
}

/* A router without an address takes one that a host names as its gateway. */
static void adopt_gateway(const struct assigner *a, const struct weir_segment *segment,
			  uint32_t router, const struct weir_prefix *subnet)
{
	for (uint32_t i = segment->router_count; i < segment->member_count; i++) {
		const struct weir_ip *gateway = &host_at(a, segment->members[i])->gateway;

		if (weir_prefix_holds(subnet, gateway) &&
		    weir_segment_owner(a->lab, segment, gateway) == WEIR_NO_PORT) {
			give(a, router, (struct weir_prefix){*gateway, subnet->bits});
			return;
		}
	}
}

static int fill(const struct assigner *a, const struct weir_segment *segment,
		const struct weir_prefix *subnet, const struct weir_address_ranges *taken)
{
	struct weir_address_pool pool = weir_pool_of_hosts(subnet, taken);
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < segment->member_count; i++) {
		uint32_t port = segment->members[i];
		struct weir_host_spec *host = host_at(a, port);

		if (lacks_address(a, port))
			rc = give_next(a, port, subnet, &pool);
		if (host != NULL && host->ip.version == a->version && host->gateway.version == 0)
			host->gateway =
				weir_port_address(a->lab, segment->members[0], a->version).ip;
	}
	return rc;
}

static int fill_given_subnets(const struct assigner *a)
{
	const struct weir_segments *segments = &a->lab->segments;
	int rc = 0;

	weir_address_ranges_collect(a->taken, a->lab, a->version,
				    WEIR_RANGE_ADDRESSES_AND_GATEWAYS);
	for (uint32_t i = 0; rc == 0 && i < segments->count; i++) {
		const struct weir_segment *segment = &segments->at[i];
		struct weir_prefix subnet = subnet_of(a, segment);

		if (segment->router_count == 0 || subnet.ip.version == 0)
			continue;
		for (uint32_t r = 0; r < segment->router_count; r++) {
			if (lacks_address(a, segment->members[r]))
				adopt_gateway(a, segment, segment->members[r], &subnet);
		}
		rc = fill(a, segment, &subnet, a->taken);
	}
	return rc;
}

static int fill_bridged(const struct assigner *a)
{
	int rc = 0;

	weir_address_ranges_collect(a->taken, a->lab, a->version,
				    WEIR_RANGE_ADDRESSES_AND_GATEWAYS);

	struct weir_address_pool pool = weir_pool_of_hosts(&a->ranges->bridged, a->taken);

	for (uint32_t port = 0; rc == 0 && port < a->lab->port_count; port++) {
		if (host_at(a, port) != NULL && lacks_address(a, port) &&
		    weir_port_segment(a->lab, port)->router_count == 0)
			rc = give_next(a, port, &a->ranges->bridged, &pool);
	}
	return rc;
}

static uint64_t power_of_two_from(uint64_t count)
{
	return count <= 1 ? 1 : UINT64_C(1) << (64 - __builtin_clzll(count - 1));
}

/* The size of the subnet that a segment needs, or 0 if it needs none. */
static uint64_t size_wanted(const struct assigner *a, const struct weir_segment *segment)
{
	uint64_t count = 0;

	if (segment->router_count == 0 || !lacks_address(a, segment->members[0]))
		return 0;
	for (uint32_t i = 0; i < segment->member_count; i++) {
		if (lacks_address(a, segment->members[i]))
			count += weir_port_endpoints(a->lab, segment->members[i]);
	}
	if (count == 1)
		return 0;
	return count == 2 && segment->router_count == 2 ? 2 : power_of_two_from(count + 2);
}

static int make_subnet(struct assigner *a, const struct weir_segment *segment, uint64_t align)
{
	const struct weir_prefix *spare = &a->ranges->routed[1];
	uint64_t size = size_wanted(a, segment);
	unsigned __int128 first;

	if (size == 0)
		return 0;
	while (!weir_pool_take(&a->subnets, size, MAX(size, align), &first)) {
		if (a->range == spare || spare->ip.version == 0)
			return WEIR_REFUSE(
				a->reader->sources[segment->members[0]].port, a->reader->err,
				"there is no IPv%u subnet left for this port; set ip%s", a->version,
				a->version == 4 ? ", or ip_version = 6" : "");
		a->range = spare;
		a->subnets = weir_pool_of_subnet(spare, a->taken);
	}

	struct weir_prefix subnet = {.ip = weir_ip_from_number(first, a->version)};

	subnet.bits = 8 * weir_ip_bytes(&subnet.ip) - __builtin_ctzll(size);
	for (uint32_t i = segment->router_count; i < segment->member_count; i++)
		host_at(a, segment->members[i])->subnet_is_generated |=
			lacks_address(a, segment->members[i]);
	return fill(a, segment, &subnet, &(struct weir_address_ranges){a->taken->at, 0});
}

/* The subnets of a router's hosts make one aligned block, so that few routes cover them. */
static int make_host_subnets(struct assigner *a, const struct weir_node_spec *router)
{
	uint32_t end = router->first_port + router->port_count;
	uint64_t total = 0;
	int rc = 0;

	for (uint32_t port = router->first_port; port < end; port++) {
		const struct weir_segment *segment = weir_port_segment(a->lab, port);

		total += segment->member_count > segment->router_count &&
					 weir_port_interface(a->lab, port) == port
				 ? size_wanted(a, segment)
				 : 0;
	}
	for (uint32_t port = router->first_port; rc == 0 && port < end; port++) {
		const struct weir_segment *segment = weir_port_segment(a->lab, port);

		if (segment->member_count == segment->router_count || size_wanted(a, segment) == 0)
			continue;
		rc = make_subnet(a, segment, power_of_two_from(total));
		total = 0;
	}
	return rc;
}

static int make_subnets(struct assigner *a)
{
	const struct weir_lab *lab = a->lab;
	int rc = 0;

	weir_address_ranges_collect(a->taken, lab, a->version, WEIR_RANGE_SUBNETS);
	a->range = &a->ranges->routed[0];
	a->subnets = weir_pool_of_subnet(a->range, a->taken);
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = weir_node_is_router(&lab->nodes[i]) ? make_host_subnets(a, &lab->nodes[i]) : 0;
	for (uint32_t i = 0; rc == 0 && i < lab->segments.count; i++)
		rc = make_subnet(a, &lab->segments.at[i], 1);
	return rc;
}

int weir_assign_addresses(const struct weir_lab_reader *reader, unsigned int version,
			  struct weir_address_ranges *room)
{
	struct assigner a = {reader, reader->lab, version, &ranges[version == 6], .taken = room};

	return fill_given_subnets(&a) ?: fill_bridged(&a) ?: make_subnets(&a);
}
