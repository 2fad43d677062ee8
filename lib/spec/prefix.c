/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/prefix.h"

#include <stdio.h>

#include "config/keys.h"

struct weir_ip weir_ip_from_number(unsigned __int128 number, unsigned int version)
{
	struct weir_ip ip = {.version = version};

	for (unsigned int i = weir_ip_bytes(&ip); i-- > 0; number >>= 8)
		ip.bytes[i] = (uint8_t)number;
	return ip;
}

static unsigned __int128 host_mask(const struct weir_prefix *prefix)
{
	unsigned int host_bits = 8 * weir_ip_bytes(&prefix->ip) - prefix->bits;

	return host_bits == 0 ? 0 : ~(unsigned __int128)0 >> (128 - host_bits);
}

struct weir_prefix weir_prefix_subnet(struct weir_prefix prefix)
{
	prefix.ip = weir_ip_from_number(weir_ip_number(&prefix.ip) & ~host_mask(&prefix),
					prefix.ip.version);
	return prefix;
}

unsigned __int128 weir_prefix_last(const struct weir_prefix *prefix)
{
	return weir_ip_number(&prefix->ip) | host_mask(prefix);
}

int weir_prefix_compare(const struct weir_prefix *a, const struct weir_prefix *b)
{
	return memcmp(&a->ip, &b->ip, sizeof(a->ip)) ?: a->bits - b->bits;
}

bool weir_prefix_parse(const char *text, struct weir_prefix *prefix)
{
	const char *slash = text != NULL ? strchr(text, '/') : NULL;
	char address[WEIR_IP_TEXT_BYTES + 1];
	uint32_t bits, last;

	if (slash == NULL || strchr(slash, '-') != NULL)
		return false;
	snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
	if (!weir_ip_parse(address, &prefix->ip) || !weir_value_range(slash + 1, &bits, &last))
		return false;
	prefix->bits = (uint8_t)bits;
	return bits <= 8 * weir_ip_bytes(&prefix->ip);
}

const char *weir_prefix_format(const struct weir_prefix *prefix, char text[WEIR_PREFIX_TEXT_BYTES])
{
	size_t used = strlen(weir_ip_format(&prefix->ip, text));

	snprintf(text + used, WEIR_PREFIX_TEXT_BYTES - used, "/%u", prefix->bits);
	return text;
}

struct weir_prefix weir_port_address(const struct weir_lab *lab, uint32_t port,
				     unsigned int version)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	if (node->kind == WEIR_NODE_SWITCH)
		return lab->ports[port].addresses[version == 6];
	if (node->host.ip.version != version || node->host.prefix_bits == 0)
		return (struct weir_prefix){0};
	return (struct weir_prefix){node->host.ip, node->host.prefix_bits};
}
