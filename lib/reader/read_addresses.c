/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the MAC and IP addresses that a lab gives, and checks them with those that are made up. */
#include <stdlib.h>

#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/address_pool.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

/* Locally administered. The node's index follows, and then the port's or the endpoint's. */
#define GENERATED_MAC UINT64_C(0x027700000000)

/* Which setting to name when two ports disagree about a key that neither need have. */
static const struct weir_setting *blame(const struct weir_lab_reader *reader, const char *key,
					uint32_t first, uint32_t second)
{
	return weir_setting_blame(weir_port_given(reader, first, key),
				  weir_port_given(reader, second, key))
		       ?: reader->sources[first].port;
}

static int check_apart(const struct weir_lab_reader *reader,
		       const struct weir_address_ranges *ranges, const char *key)
{
	char first[WEIR_PORT_LABEL_BYTES], second[WEIR_PORT_LABEL_BYTES];
	/* Tenants may use the same addresses, so this has the last range of each. */
	const struct weir_address_range *lows[WEIR_MAX_TENANTS + 1] = {0};

	for (size_t i = 0; i < ranges->count; i++) {
		const struct weir_address_range *high = &ranges->at[i];
		const uint16_t tenant = reader->lab->ports[high->port].tenant;
		const struct weir_address_range *low = lows[tenant];

		lows[tenant] = high;
		if (low != NULL && high->first <= low->last)
			return WEIR_REFUSE(
				blame(reader, key, high->port, low->port), reader->err,
				"%s and %s have the same address%s",
				weir_port_label(reader->lab, low->port, first),
				weir_port_label(reader->lab, high->port, second),
				low->last > low->first
					? ", because a host's endpoints take consecutive addresses"
					: "");
	}
	return 0;
}

int weir_read_mac(const struct weir_setting *given, uint32_t count, uint64_t *mac,
		  struct weir_error *err)
{
	if (given == NULL ||
	    (given->text != NULL && weir_mac_parse(given->text, mac) && *mac != 0 &&
	     !weir_mac_is_group(*mac) && !weir_mac_is_group(*mac + count - 1)))
		return 0;
	return weir_setting_reject(given, err, "a unicast address, as in \"02:00:00:00:00:01\"");
}

static int read_macs(const struct weir_lab_reader *reader, struct weir_address_ranges *ranges)
{
	const struct weir_lab *lab = reader->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_setting *given = weir_port_given(reader, i, "mac");
		struct weir_port_spec *port = &lab->ports[i];
		uint32_t count = weir_port_endpoints(lab, i);

		if (weir_port_interface(lab, i) != i)
			continue;
		port->mac = GENERATED_MAC | (uint64_t)port->node << 16 |
			    (i - lab->nodes[port->node].first_port);
		if (weir_read_mac(given, count, &port->mac, reader->err) != 0)
			return -EINVAL;
		ranges->at[ranges->count++] =
			(struct weir_address_range){port->mac, port->mac + count - 1, i};
	}
	weir_address_ranges_sort(ranges);
	return check_apart(reader, ranges, "mac");
}

/* An IPv4 subnet's first and last addresses are not for hosts, unless it has no others. */
static bool fits_subnet(const struct weir_prefix *address, uint32_t count)
{
	bool keeps_ends = address->ip.version == 4 && address->bits < 31;
	struct weir_ip end = weir_ip_add(&address->ip, count - 1 + keeps_ends);

	if (keeps_ends && weir_get32(address->ip.bytes) << address->bits == 0)
		return false;
	return weir_prefix_holds(address, &end);
}

static int read_address(const struct weir_setting *ip, uint32_t count, struct weir_prefix *address,
			struct weir_error *err)
{
	if (!weir_prefix_parse(ip->text, address) || !weir_ip_is_unicast(&address->ip) ||
	    address->bits == 0)
		return weir_setting_reject(ip, err,
					   "a unicast address and its prefix length, as in "
					   "\"198.18.0.1/24\" or \"2001:2::1/64\"");
	if (fits_subnet(address, count))
		return 0;
	if (count == 1)
		return WEIR_REFUSE(ip, err, "%s is not a valid host address in its subnet",
				   ip->text);
	return WEIR_REFUSE(ip, err,
			   "%u consecutive addresses from %s do not fit among the host addresses "
			   "of that subnet",
			   count, ip->text);
}

/* One end that says so makes both ends of a link unnumbered. */
static int unnumber(const struct weir_lab_reader *reader, uint32_t index,
		    const struct weir_setting *ip)
{
	const struct weir_segment *segment = weir_port_segment(reader->lab, index);
	char label[WEIR_PORT_LABEL_BYTES];

	for (uint32_t i = 0; i < segment->member_count; i++) {
		const uint32_t port = segment->members[i];
		const struct weir_setting *other = weir_port_given(reader, port, "ip");

		if (i >= segment->router_count ||
		    (other != NULL &&
		     (other->text == NULL || strcasecmp(other->text, "unnumbered") != 0)))
			return WEIR_REFUSE(ip, reader->err,
					   "an unnumbered link has no subnet, but %s needs one",
					   weir_port_label(reader->lab, port, label));
		reader->lab->ports[port].is_unnumbered = true;
	}
	return 0;
}

/* A port advertises itself if its settings mention that, or if it is unnumbered. */
static void settle_advertisement(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_port_spec *port = &reader->lab->ports[index];

	if (weir_port_inherited(reader, index, "router_advertisement.enabled") == NULL)
		port->advertisement.enabled =
			port->is_unnumbered ||
			weir_port_inherited(reader, index, "router_advertisement") != NULL;
	port->advertisement.enabled &= !weir_port_is_bridged_access(reader->lab, index);
}

static int read_router_port(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_setting *ips = weir_port_given(reader, index, "ip");
	struct weir_port_spec *port = &reader->lab->ports[index];

	if (ips != NULL && ips->text != NULL && strcasecmp(ips->text, "unnumbered") == 0)
		return unnumber(reader, index, ips);
	if (weir_setting_count(ips) == 0 && port->device != NULL && port->peer == WEIR_NO_PORT)
		return WEIR_REFUSE(
			reader->sources[index].port, reader->err,
			"a router port with a device and no link needs an ip, which may be "
			"\"unnumbered\"");
	if (weir_setting_need_values(ips, reader->err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(ip, ips) {
		struct weir_prefix address = {0};

		if (read_address(ip, 1, &address, reader->err) < 0)
			return -EINVAL;
		if (port->addresses[address.ip.version == 6].ip.version != 0)
			return WEIR_REFUSE(ip, reader->err, "a port has one IPv%u address at most",
					   address.ip.version);
		port->addresses[address.ip.version == 6] = address;
	}
	return 0;
}

static int read_host(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	uint32_t port = node->first_port;
	const struct weir_setting *ip = weir_port_given(reader, port, "ip");
	const struct weir_setting *gateway = weir_port_inherited(reader, port, "gateway");
	const struct weir_segment *segment = weir_port_segment(reader->lab, port);
	const struct weir_prefix *router = reader->lab->ports[segment->members[0]].addresses;
	struct weir_host_spec *host = &node->host;
	struct weir_prefix address = {.ip.version = host->ip.version};

	if (router[0].ip.version == 0 && router[1].ip.version != 0 &&
	    weir_port_inherited(reader, port, "ip_version") == NULL)
		address.ip.version = 6;
	if (ip != NULL && read_address(ip, host->endpoints, &address, reader->err) < 0)
		return -EINVAL;
	host->ip = address.ip;
	host->prefix_bits = address.bits;
	if (gateway != NULL &&
	    (gateway->text == NULL || !weir_ip_parse(gateway->text, &host->gateway)))
		return weir_setting_reject(gateway, reader->err,
					   "an address, as in \"198.18.0.1\"");
	return 0;
}

static int read_given(const struct weir_lab_reader *reader, uint32_t port)
{
	struct weir_node_spec *node = &reader->lab->nodes[reader->lab->ports[port].node];

	if (weir_port_interface(reader->lab, port) != port)
		return 0;
	if (node->kind == WEIR_NODE_HOST)
		return read_host(reader, node);
	return weir_node_is_router(node) && !weir_port_is_bridged_access(reader->lab, port)
		       ? read_router_port(reader, port)
		       : 0;
}

/* Refuses two ports for their addresses. */
static int refuse_pair(const struct weir_lab_reader *reader, unsigned int version,
		       const uint32_t ports[2], const char *fault)
{
	char labels[2][WEIR_PORT_LABEL_BYTES], texts[2][WEIR_PREFIX_TEXT_BYTES];

	for (unsigned int i = 0; i < 2; i++) {
		struct weir_prefix address = weir_port_address(reader->lab, ports[i], version);

		weir_port_label(reader->lab, ports[i], labels[i]);
		weir_prefix_format(&address, texts[i]);
	}
	return WEIR_REFUSE(blame(reader, "ip", ports[1], ports[0]), reader->err,
			   "%s (%s) and %s (%s) %s", labels[0], texts[0], labels[1], texts[1],
			   fault);
}

static int check_one_subnet(const struct weir_lab_reader *reader, unsigned int version,
			    const struct weir_segment *segment)
{
	struct weir_prefix first = {0};
	uint32_t ports[2] = {0};

	for (uint32_t i = 0; segment->router_count > 0 && i < segment->member_count; i++) {
		struct weir_prefix address =
			weir_port_address(reader->lab, segment->members[i], version);

		ports[first.ip.version != 0] = segment->members[i];
		if (first.ip.version == 0)
			first = address;
		else if (address.ip.version != 0 &&
			 (address.bits != first.bits || !weir_prefix_holds(&first, &address.ip)))
			return refuse_pair(reader, version, ports,
					   "are linked, but in different subnets");
	}
	return 0;
}

static int check_no_overlap(const struct weir_lab_reader *reader, unsigned int version,
			    const struct weir_node_spec *router)
{
	const struct weir_port_spec *ports = reader->lab->ports;

	for (uint32_t i = router->first_port; i < router->first_port + router->port_count; i++) {
		const struct weir_prefix *a = &ports[i].addresses[version == 6];

		for (uint32_t j = router->first_port; a->ip.version != 0 && j < i; j++) {
			const struct weir_prefix *b = &ports[j].addresses[version == 6];

			if (b->ip.version != 0 && ports[i].tenant == ports[j].tenant &&
			    weir_ip_same_subnet(&a->ip, &b->ip,
						a->bits < b->bits ? a->bits : b->bits))
				return refuse_pair(
					reader, version, (uint32_t[]){j, i},
					"overlap; each port of a router needs a subnet of its own");
		}
	}
	return 0;
}

static int check_gateway(const struct weir_lab_reader *reader, const struct weir_node_spec *node)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_host_spec *host = &node->host;
	const struct weir_setting *given = weir_port_inherited(reader, node->first_port, "gateway");
	const struct weir_segment *segment = weir_port_segment(lab, node->first_port);
	char text[WEIR_IP_TEXT_BYTES], label[WEIR_PORT_LABEL_BYTES];

	if (given == NULL)
		return 0;
	if (!weir_ip_same_subnet(&host->ip, &host->gateway, host->prefix_bits))
		return WEIR_REFUSE(given, reader->err, "%s is not on the subnet of %s, %s/%u",
				   given->text, node->name, weir_ip_format(&host->ip, text),
				   host->prefix_bits);
	if ((uint64_t)weir_ip_offset(&host->ip, &host->gateway) < host->endpoints)
		return WEIR_REFUSE(given, reader->err, "%s is an address of %s itself", given->text,
				   node->name);
	if (segment->router_count == 0 || segment->open ||
	    weir_segment_owner(lab, segment, &host->gateway) <=
		    segment->members[segment->router_count - 1])
		return 0;

	struct weir_prefix router = weir_port_address(lab, segment->members[0], host->ip.version);

	return WEIR_REFUSE(given, reader->err, "no router on the link of %s has %s; %s has %s",
			   node->name, given->text,
			   weir_port_label(lab, segment->members[0], label),
			   weir_ip_format(&router.ip, text));
}

/* Links between routers get addresses only of the versions that the lab has a use for. */
static bool has_version(const struct weir_lab *lab, unsigned int version)
{
	if (version == 4 && lab->tenant_count > 0)
		return true;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[i].node];

		if (node->kind == WEIR_NODE_HOST ? node->host.ip.version == version
						 : lab->ports[i].addresses[version == 6].bits != 0)
			return true;
	}
	return false;
}

static int complete(const struct weir_lab_reader *reader, unsigned int version,
		    struct weir_address_ranges *room)
{
	const struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < lab->segments.count; i++)
		rc = check_one_subnet(reader, version, &lab->segments.at[i]);
	rc = rc ?: weir_assign_addresses(reader, version, room);
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = check_no_overlap(reader, version, &lab->nodes[i]);
	weir_address_ranges_collect(room, lab, version, WEIR_RANGE_ADDRESSES);
	return rc ?: check_apart(reader, room, "ip");
}

/* A host is in the layer 2 tenant that bridges its segment, or else in that of its first router. */
static void put_hosts_in_tenants(struct weir_lab *lab)
{
	if (lab->tenant_count == 0)
		return;

	uint16_t *bridged_by = g_new0(uint16_t, lab->segments.count);

	for (uint32_t port = 0; port < lab->port_count; port++) {
		const uint32_t segment = lab->segments.of_port[port];

		if (weir_port_is_bridged_access(lab, port))
			bridged_by[segment] = lab->ports[port].tenant;
		else if (lab->nodes[lab->ports[port].node].kind == WEIR_NODE_HOST)
			lab->ports[port].tenant =
				bridged_by[segment]
					?: lab->ports[lab->segments.at[segment].members[0]].tenant;
	}
	g_free(bridged_by);
}

int weir_read_addresses(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	struct weir_address_ranges room = {.at = calloc(lab->port_count, 2 * sizeof(*room.at))};

	weir_segments_find(lab, NULL, &lab->segments);
	put_hosts_in_tenants(lab);

	int rc = room.at == NULL ? WEIR_NO_MEMORY(reader->err) : read_macs(reader, &room);

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = read_given(reader, port);
	WEIR_FOR_EACH_VERSION(version) {
		if (rc == 0 && has_version(lab, version))
			rc = complete(reader, version, &room);
	}
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++)
		rc = lab->nodes[i].kind == WEIR_NODE_HOST ? check_gateway(reader, &lab->nodes[i])
							  : 0;
	weir_share_lag_addresses(lab);
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		if (weir_node_is_router(&lab->nodes[lab->ports[port].node]))
			settle_advertisement(reader, port);
	}
	free(room.at);
	return rc;
}
