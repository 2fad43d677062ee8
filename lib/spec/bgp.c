/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/bgp.h"

#include <stdlib.h>

#include "spec/lag.h"
#include "spec/prefix.h"

void weir_bgp_spec_free(struct weir_bgp_spec *spec)
{
	if (spec == NULL)
		return;
	free(spec->interfaces);
	free(spec->neighbours);
	free(spec->ranges);
	free(spec);
}

bool weir_bgp_is_router_id(const struct weir_ip *id)
{
	return id->version == 4 && id->bytes[0] != 0 && id->bytes[0] != 127 &&
	       id->bytes[0] < WEIR_IPV4_FIRST_MULTICAST;
}

bool weir_bgp_peers_on(const struct weir_bgp_spec *spec, uint32_t interface)
{
	for (uint32_t i = 0; i < spec->neighbour_count; i++) {
		if (spec->neighbours[i].interface == interface)
			return true;
	}
	return false;
}

bool weir_port_has_bgp(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_bgp_spec *spec = lab->nodes[lab->ports[port].node].bgp;

	for (uint32_t i = 0; spec != NULL && i < spec->interface_count; i++) {
		if (spec->interfaces[i].port == weir_port_interface(lab, port))
			return weir_bgp_peers_on(spec, i);
	}
	return false;
}

const char *weir_bgp_neighbour_name(const struct weir_bgp_spec *spec,
				    const struct weir_bgp_neighbour *neighbour,
				    char text[WEIR_IP_TEXT_BYTES])
{
	return neighbour->address.version != 0 ? weir_ip_format(&neighbour->address, text)
					       : spec->interfaces[neighbour->interface].name;
}

static unsigned int host_bits(const struct weir_prefix *prefix)
{
	return 8 * weir_ip_bytes(&prefix->ip) - prefix->bits;
}

bool weir_bgp_range_fits(const struct weir_bgp_range *range)
{
	const struct weir_prefix all = {.ip.version = range->first.ip.version};
	const unsigned __int128 room = weir_prefix_last(&all) - weir_ip_number(&range->first.ip);

	return range->count == 1 ||
	       (range->first.bits > 0 &&
		(uint64_t)(range->count - 1) * range->step <= room >> host_bits(&range->first));
}

struct weir_prefix weir_bgp_range_at(const struct weir_bgp_range *range, uint32_t index)
{
	struct weir_prefix prefix = range->first;

	if (index > 0)
		prefix.ip = weir_ip_from_number(
			weir_ip_number(&prefix.ip) +
				((unsigned __int128)index * range->step << host_bits(&prefix)),
			prefix.ip.version);
	return prefix;
}
