/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the MAC and IP addresses that a lab gives, makes up the rest, and keeps them all apart. */
#include <stdlib.h>

#include "spec/lab_reader.h"
#include "spec/names.h"

/* Locally administered. The node's index follows, and then the port's or the endpoint's. */
#define GENERATED_MAC UINT64_C(0x027700000000)

/* Addresses that one port holds, as numbers. */
struct span {
	unsigned __int128 first;
	uint32_t count;
	uint32_t port;
};

struct spans {
	struct span *at;
	size_t count;
};

/* The ranges set aside for benchmarks (RFC 2544, RFC 5180). */
static const struct pool {
	struct weir_ip base;
	uint32_t prefix_bits;
	uint32_t last;
} pools[] = {
	{{4, {198, 18}}, 15, (1 << 17) - 2},
	{{6, {0x20, 0x01, 0x00, 0x02}}, 64, UINT32_MAX},
};

/* IPv4 is mapped into IPv6, so that one order holds both. */
static unsigned __int128 number_of(const struct weir_ip *ip)
{
	if (ip->version == 4)
		return UINT64_C(0xffff) << 32 | weir_get32(ip->bytes);
	return (unsigned __int128)weir_get64(ip->bytes) << 64 | weir_get64(ip->bytes + 8);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->port > b->port) - (a->port < b->port);
}

static int check_apart(const struct weir_lab_reader *reader, struct spans *spans, const char *key)
{
	char first[WEIR_PORT_LABEL_BYTES], second[WEIR_PORT_LABEL_BYTES];

	qsort(spans->at, spans->count, sizeof(*spans->at), compare_spans);
	for (size_t i = 1; i < spans->count; i++) {
		const struct span *low = &spans->at[i - 1], *high = &spans->at[i];

		if (high->first - low->first >= low->count)
			continue;

		const struct weir_setting *given =
			weir_setting_blame(weir_port_given(reader, high->port, key),
					   weir_port_given(reader, low->port, key));

		return WEIR_REFUSE(given, reader->err, "%s and %s have the same address%s",
				   weir_port_label(reader->lab, low->port, first),
				   weir_port_label(reader->lab, high->port, second),
				   low->count > 1 ? ", as endpoints count up from a host's first"
						  : "");
	}
	return 0;
}

static int read_macs(const struct weir_lab_reader *reader, struct spans *spans)
{
	const struct weir_lab *lab = reader->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_setting *given = weir_port_given(reader, i, "mac");
		struct weir_port_spec *port = &lab->ports[i];
		const struct weir_node_spec *node = &lab->nodes[port->node];
		uint32_t count = node->kind == WEIR_NODE_HOST ? node->host.endpoints : 1;

		port->mac = GENERATED_MAC | (uint64_t)port->node << 16 | (i - node->first_port);
		if (given != NULL &&
		    (given->text == NULL || !weir_mac_parse(given->text, &port->mac) ||
		     port->mac == 0 || weir_mac_is_group(port->mac) ||
		     weir_mac_is_group(port->mac + count - 1)))
			return weir_setting_reject(
				given, reader->err,
				"a unicast address, as in \"02:00:00:00:00:01\"");
		spans->at[spans->count++] = (struct span){port->mac, count, i};
	}
	return check_apart(reader, spans, "mac");
}

static bool is_unicast(const struct weir_ip *ip)
{
	if (ip->version == 4)
		return ip->bytes[0] != 0 && ip->bytes[0] < 224;
	return ip->bytes[0] != 0 && ip->bytes[0] != 0xff;
}

static bool parse_prefix(const char *text, struct weir_host_spec *host)
{
	const char *slash = text != NULL ? strchr(text, '/') : NULL;
	char address[WEIR_IP_TEXT_BYTES + 1];
	uint32_t last;

	if (slash == NULL || strchr(slash, '-') != NULL)
		return false;
	snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
	return weir_ip_parse(address, &host->ip) && is_unicast(&host->ip) &&
	       weir_value_span(slash + 1, &host->prefix_bits, &last) && host->prefix_bits >= 1 &&
	       host->prefix_bits <= 8 * weir_ip_bytes(&host->ip);
}

/* An IPv4 subnet's first and last addresses are not for hosts, unless it has no others. */
static bool fits_subnet(const struct weir_host_spec *host)
{
	bool keeps_ends = host->ip.version == 4 && host->prefix_bits < 31;
	struct weir_ip end = weir_ip_add(&host->ip, host->endpoints - 1 + keeps_ends);

	if (keeps_ends && weir_get32(host->ip.bytes) << host->prefix_bits == 0)
		return false;
	return weir_ip_same_subnet(&host->ip, &end, host->prefix_bits);
}

static int read_given(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	const struct weir_setting *ip = weir_port_given(reader, node->first_port, "ip");
	const struct weir_setting *gateway =
		weir_port_inherited(reader, node->first_port, "gateway");
	struct weir_host_spec *host = &node->host;

	if (ip != NULL && !parse_prefix(ip->text, host))
		return weir_setting_reject(ip, reader->err,
					   "a unicast address and its prefix length, as in "
					   "\"198.18.0.1/24\" or \"2001:2::1/64\"");
	if (ip != NULL && !fits_subnet(host))
		return WEIR_REFUSE(
			ip, reader->err,
			"counting %u up from %s leaves the addresses that its subnet has for hosts",
			host->endpoints, ip->text);
	if (gateway != NULL &&
	    (gateway->text == NULL || !weir_ip_parse(gateway->text, &host->gateway)))
		return weir_setting_reject(gateway, reader->err,
					   "an address, as in \"198.18.0.1\"");
	return 0;
}

/* Gives each host without an address the next free ones of the pool. `taken` is sorted. */
static int generate(const struct weir_lab_reader *reader, const struct pool *pool,
		    const struct spans *taken)
{
	const unsigned __int128 base = number_of(&pool->base);
	const struct span *span = taken->at, *end = span + taken->count;
	unsigned __int128 next = base + 1;

	for (uint32_t i = 0; i < reader->lab->node_count; i++) {
		struct weir_node_spec *node = &reader->lab->nodes[i];
		struct weir_host_spec *host = &node->host;

		if (node->kind != WEIR_NODE_HOST || host->prefix_bits != 0 ||
		    host->ip.version != pool->base.version)
			continue;
		for (; span < end && span->first < next + host->endpoints; span++) {
			if (span->first + span->count > next)
				next = span->first + span->count;
		}
		if (next + host->endpoints - 1 - base > pool->last)
			return WEIR_REFUSE(
				reader->sources[node->first_port].node, reader->err,
				"198.18.0.0/15 has no addresses left; set ip, or ip_version = 6");
		host->ip = weir_ip_add(&pool->base, (uint32_t)(next - base));
		host->prefix_bits = pool->prefix_bits;
		next += host->endpoints;
	}
	return 0;
}

static int check_gateway(const struct weir_lab_reader *reader, const struct weir_node_spec *node)
{
	const struct weir_host_spec *host = &node->host;
	const struct weir_setting *given = weir_port_inherited(reader, node->first_port, "gateway");
	char text[WEIR_IP_TEXT_BYTES];

	if (given == NULL)
		return 0;
	if (!weir_ip_same_subnet(&host->ip, &host->gateway, host->prefix_bits))
		return WEIR_REFUSE(given, reader->err, "%s is not on the subnet of %s, %s/%u",
				   given->text, node->name, weir_ip_format(&host->ip, text),
				   host->prefix_bits);
	if ((uint64_t)weir_ip_offset(&host->ip, &host->gateway) < host->endpoints)
		return WEIR_REFUSE(given, reader->err, "%s is an address of %s itself", given->text,
				   node->name);
	return 0;
}

static int read_ips(const struct weir_lab_reader *reader, struct spans *taken)
{
	struct weir_node_spec *hosts = reader->lab->nodes, *end = hosts + reader->lab->node_count;
	int rc = 0;

	while (hosts < end && hosts->kind != WEIR_NODE_HOST)
		hosts++;
	for (struct weir_node_spec *node = hosts; rc == 0 && node < end; node++) {
		rc = read_given(reader, node);
		if (node->host.prefix_bits != 0)
			taken->at[taken->count++] = (struct span){
				number_of(&node->host.ip), node->host.endpoints, node->first_port};
	}
	rc = rc ?: check_apart(reader, taken, "ip");
	/* Hosts may share a gateway, so these come after the check. */
	for (const struct weir_node_spec *node = hosts; node < end; node++) {
		if (node->host.gateway.version != 0)
			taken->at[taken->count++] =
				(struct span){number_of(&node->host.gateway), 1, node->first_port};
	}
	qsort(taken->at, taken->count, sizeof(*taken->at), compare_spans);
	rc = rc ?: generate(reader, &pools[0], taken);
	rc = rc ?: generate(reader, &pools[1], taken);
	for (const struct weir_node_spec *node = hosts; rc == 0 && node < end; node++)
		rc = check_gateway(reader, node);
	return rc;
}

int weir_read_addresses(const struct weir_lab_reader *reader)
{
	struct span *room = calloc(reader->lab->port_count, 2 * sizeof(*room));

	if (room == NULL)
		return WEIR_NO_MEMORY(reader->err);

	int rc = read_macs(reader, &(struct spans){room, 0})
			 ?: read_ips(reader, &(struct spans){room, 0});

	free(room);
	return rc;
}
