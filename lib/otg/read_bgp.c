/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's `bgp`. Each peer becomes a speaker of its own, since each has its own ASN and routes.
 */
#include "otg/config.h"
#include "spec/prefix.h"

#define FIRST_WELL_KNOWN_COMMUNITY 0xffffff01

void weir_otg_bgp_peer_free(void *data)
{
	struct weir_otg_bgp_peer *peer = data;

	weir_bgp_spec_free(peer->spec);
	g_ptr_array_unref(peer->routes);
	g_free(peer);
}

static uint32_t read_u32(const struct weir_otg_node *node, uint32_t preset, uint32_t min)
{
	return (uint32_t)weir_otg_integer(node, preset, min, UINT32_MAX);
}

static void read_advanced(const struct weir_otg_node *node, struct weir_bgp_attributes *attributes)
{
	const struct weir_otg_node *med = weir_otg_at(node, "multi_exit_discriminator");

	weir_otg_only(weir_otg_at(node, "include_origin"), true);
	attributes->origin =
		weir_otg_word(weir_otg_at(node, "origin"),
			      WEIR_OTG_WORDS("igp", "egp", "incomplete"), WEIR_BGP_IGP);
	attributes->has_med =
		weir_otg_flag(weir_otg_at(node, "include_multi_exit_discriminator"), true) &&
		med->json != NULL;
	attributes->med = read_u32(med, 0, 0);
	attributes->has_local_preference =
		weir_otg_flag(weir_otg_at(node, "include_local_preference"), true);
	attributes->local_preference = read_u32(weir_otg_at(node, "local_preference"), 100, 0);
}

static void read_as_path(const struct weir_otg_node *node, struct weir_bgp_attributes *attributes)
{
	const struct weir_otg_node *mode = weir_otg_at(node, "as_set_mode");

	if (weir_otg_word(mode,
			  WEIR_OTG_WORDS("do_not_include_local_as", "include_as_seq",
					 "prepend_to_first_segment", "include_as_set"),
			  0) == 3)
		weir_otg_warn(mode, "FRR sends the peer's own AS in a sequence, and not in a set");
	WEIR_OTG_FOR_EACH(segment, weir_otg_at(node, "segments"), WEIR_BGP_MAX_LIST) {
		weir_otg_word(weir_otg_at(segment, "type"), WEIR_OTG_WORDS("as_seq"), 0);

		const size_t room = WEIR_BGP_MAX_LIST - attributes->as_path_count;

		WEIR_OTG_FOR_EACH(asn, weir_otg_at(segment, "as_numbers"), room)
			attributes->as_path[attributes->as_path_count++] = read_u32(asn, 0, 1);
	}
}

static uint32_t read_community(const struct weir_otg_node *node)
{
	const unsigned int type =
		weir_otg_word(weir_otg_at(node, "type"),
			      WEIR_OTG_WORDS("manual_as_number", "no_export", "no_advertised",
					     "no_export_subconfed"),
			      0);
	const uint64_t manual = weir_otg_integer(weir_otg_at(node, "as_number"), 0, 0, UINT16_MAX)
					<< 16 |
				weir_otg_integer(weir_otg_at(node, "as_custom"), 0, 0, UINT16_MAX);

	return type == 0 ? (uint32_t)manual : FIRST_WELL_KNOWN_COMMUNITY + type - 1;
}

/* Returns version 0 for the peer's own address. */
static struct weir_ip read_next_hop(const struct weir_otg_node *node, unsigned int version,
				    unsigned int session_version)
{
	const struct weir_otg_node *mode = weir_otg_at(node, "next_hop_mode");
	const struct weir_otg_node *type = weir_otg_at(node, "next_hop_address_type");
	const struct weir_ip addresses[] = {
		weir_otg_ip(weir_otg_at(node, "next_hop_ipv4_address"), 4),
		weir_otg_ip(weir_otg_at(node, "next_hop_ipv6_address"), 6),
	};
	const bool is_manual = weir_otg_word(mode, WEIR_OTG_WORDS("local_ip", "manual"), 0);

	if (weir_otg_word(type, WEIR_OTG_WORDS("ipv4", "ipv6"), version == 6) != (version == 6))
		weir_otg_refuse(type, "must be the IP version of the routes");
	if (!is_manual && version != session_version)
		weir_otg_refuse(mode, "must be manual, since the peer has no IPv%u address",
				version);
	if (is_manual && weir_ip_number(&addresses[version == 6]) == 0)
		weir_otg_refuse(mode, "manual needs a next_hop_ipv%u_address", version);
	return is_manual ? addresses[version == 6] : (struct weir_ip){0};
}

/* Returns the address as it is given. */
static struct weir_ip add_range(struct weir_bgp_spec *spec, const struct weir_otg_node *node,
				unsigned int version, const struct weir_bgp_attributes *attributes)
{
	const struct weir_prefix given = {weir_otg_ip(weir_otg_need(node, "address"), version),
					  (uint8_t)weir_otg_integer(weir_otg_at(node, "prefix"),
								    version == 4 ? 24 : 64, 0,
								    version == 4 ? 32 : 128)};
	const struct weir_bgp_range range = {
		.first = weir_prefix_subnet(given),
		.count = (uint32_t)weir_otg_integer(weir_otg_at(node, "count"), 1, 1,
						    WEIR_BGP_MAX_PREFIXES),
		.step = read_u32(weir_otg_at(node, "step"), 1, 1),
		.attributes = *attributes,
	};

	if (!weir_otg_has_failed(node) && !weir_bgp_range_fits(&range))
		weir_otg_refuse(node, "its prefixes run past the last address");
	if (spec->range_count == WEIR_BGP_MAX_RANGES)
		weir_otg_refuse(node, "a peer can have at most %d of these", WEIR_BGP_MAX_RANGES);
	spec->ranges = g_renew(struct weir_bgp_range, spec->ranges, spec->range_count + 1);
	spec->ranges[spec->range_count++] = range;
	return given.ip;
}

static void read_routes(struct weir_otg_config *config, struct weir_otg_bgp_peer *peer,
			const struct weir_otg_node *node, unsigned int version)
{
	struct weir_otg_endpoint *routes = g_new0(struct weir_otg_endpoint, 1);
	struct weir_bgp_attributes attributes = {
		.next_hop =
			read_next_hop(node, version, peer->address->interface.address.ip.version)};

	*routes = (struct weir_otg_endpoint){peer->address->ethernet->port, peer->address->ethernet,
					     peer->address, .route.version = (uint8_t)version};
	g_ptr_array_add(peer->routes, routes);
	weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_ROUTES, routes);
	read_advanced(weir_otg_at(node, "advanced"), &attributes);
	read_as_path(weir_otg_at(node, "as_path"), &attributes);
	WEIR_OTG_FOR_EACH(community, weir_otg_at(node, "communities"), WEIR_BGP_MAX_LIST)
		attributes.communities[attributes.community_count++] = read_community(community);
	WEIR_OTG_FOR_EACH(address, weir_otg_at(node, "addresses"), WEIR_BGP_MAX_RANGES) {
		const struct weir_ip first = add_range(peer->spec, address, version, &attributes);

		if (address->index == 0)
			routes->route = first;
		config->bgp_prefixes += peer->spec->ranges[peer->spec->range_count - 1].count;
	}
	if (config->bgp_prefixes > WEIR_BGP_MAX_PREFIXES)
		weir_otg_refuse(node, "a config can have at most %d prefixes",
				WEIR_BGP_MAX_PREFIXES);
}

static struct weir_bgp_spec *new_speaker(const struct weir_otg_config *config,
					 const struct weir_otg_address *address)
{
	const uint32_t port = address->ethernet->port->index;
	struct weir_prefix own = address->interface.address;
	struct weir_bgp_spec *spec = g_new(struct weir_bgp_spec, 1);

	*spec = (struct weir_bgp_spec){
		.node = config->lab->ports[port].node,
		.is_tester = true,
		.interfaces = g_new(struct weir_bgp_interface, 1),
		.neighbours = g_new0(struct weir_bgp_neighbour, 1),
		.interface_count = 1,
		.neighbour_count = 1,
	};
	g_snprintf(spec->name, sizeof(spec->name), "%s.%u", config->lab->nodes[spec->node].name,
		   config->bgp_peers->len);
	*spec->interfaces = (struct weir_bgp_interface){
		.name = "p0",
		.port = port,
		.mac = address->interface.mac,
		.tci = address->interface.tci,
		.mtu_bytes = MIN(address->ethernet->mtu_bytes, config->lab->ports[port].mtu_bytes),
	};
	/* Linux makes no route to a subnet that begins with 0.0.0.0, as 1.1.1.2/4 does. */
	while (own.ip.version == 4 && own.bits < 8 && weir_prefix_subnet(own).ip.bytes[0] == 0)
		own.bits++;
	spec->interfaces->addresses[own.ip.version == 6] = own;
	return spec;
}

static void read_session(const struct weir_otg_node *node, const struct weir_otg_address *address,
			 struct weir_bgp_spec *spec)
{
	const struct weir_prefix *own = &address->interface.address;
	const struct weir_otg_node *far = weir_otg_need(node, "peer_address");
	const struct weir_otg_node *advanced = weir_otg_at(node, "advanced");
	const struct weir_otg_node *width = weir_otg_at(node, "as_number_width");

	spec->asn =
		(uint32_t)weir_otg_integer(weir_otg_need(node, "as_number"), 1, 1, UINT32_MAX - 1);
	spec->neighbours->address = weir_otg_ip(far, own->ip.version);
	if (!weir_prefix_holds(own, &spec->neighbours->address) ||
	    weir_ip_equal(&own->ip, &spec->neighbours->address))
		weir_otg_refuse(far, "must be another address in the interface's subnet");
	if (weir_otg_word(weir_otg_at(node, "as_type"), WEIR_OTG_WORDS("ebgp", "ibgp"),
			  WEIR_OTG_REQUIRED))
		spec->neighbours->asn = spec->asn;
	if (weir_otg_word(width, WEIR_OTG_WORDS("four", "two"), 0))
		weir_otg_warn(width, "FRR always offers AS numbers of four bytes");
	spec->hold_ps =
		weir_otg_integer(weir_otg_at(advanced, "hold_time_interval"), 90, 3, UINT16_MAX) *
		WEIR_S;
	spec->keepalive_ps =
		weir_otg_integer(weir_otg_at(advanced, "keep_alive_interval"), 30, 1, UINT16_MAX) *
		WEIR_S;
	weir_otg_only(weir_otg_at(node, "traditional_nlri_for_ipv4_routes"), true);
	/* FRR keeps all that it learns. */
	weir_otg_skip(weir_otg_at(node, "learned_information_filter"));
}

static void read_peer(struct weir_otg_config *config, const struct weir_otg_node *node,
		      const struct weir_otg_address *address, const struct weir_ip *router_id)
{
	struct weir_otg_bgp_peer *peer = g_new(struct weir_otg_bgp_peer, 1);

	*peer = (struct weir_otg_bgp_peer){.address = address,
					   .spec = new_speaker(config, address),
					   .routes = g_ptr_array_new_with_free_func(g_free),
					   .index = config->bgp_peers->len};
	peer->name = weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_BGP_PEER, peer);
	peer->spec->router_id = *router_id;
	WEIR_OTG_EACH(weir_otg_bgp_peer, other, config->bgp_peers) {
		if (other->address == address)
			weir_otg_refuse(node, "an IP address can have only one peer");
	}
	g_ptr_array_add(config->bgp_peers, peer);
	if (config->bgp_peers->len > WEIR_OTG_MAX_BGP_PEERS)
		weir_otg_refuse(node, "a config can have at most %d BGP peers",
				WEIR_OTG_MAX_BGP_PEERS);
	if (config->lab->nodes[peer->spec->node].bgp != NULL)
		weir_otg_refuse(node, "port %s has BGP already, from the lab",
				address->ethernet->port->name);
	read_session(node, address, peer->spec);
	WEIR_OTG_FOR_EACH(routes, weir_otg_at(node, "v4_routes"), WEIR_BGP_MAX_RANGES)
		read_routes(config, peer, routes, 4);
	WEIR_OTG_FOR_EACH(routes, weir_otg_at(node, "v6_routes"), WEIR_BGP_MAX_RANGES)
		read_routes(config, peer, routes, 6);
}

static void read_interface(struct weir_otg_config *config, const struct weir_otg_node *node,
			   unsigned int version, const struct weir_ip *router_id)
{
	const struct weir_otg_node *name =
		weir_otg_at(node, version == 4 ? "ipv4_name" : "ipv6_name");
	const struct weir_otg_address *address = weir_otg_find(config, name, WEIR_OTG_ADDRESS);

	if (address != NULL && address->interface.address.ip.version != version)
		weir_otg_refuse(name, "is not an IPv%u address", version);
	if (address == NULL || weir_otg_has_failed(node))
		return;
	WEIR_OTG_FOR_EACH(peer, weir_otg_at(node, "peers"), WEIR_OTG_MAX_BGP_PEERS)
		read_peer(config, peer, address, router_id);
}

void weir_otg_read_bgp(struct weir_otg_config *config, const struct weir_otg_node *bgp)
{
	if (bgp->json == NULL)
		return;

	const struct weir_otg_node *id = weir_otg_need(bgp, "router_id");
	const struct weir_ip router_id = weir_otg_ip(id, 4);

	if (!weir_bgp_is_router_id(&router_id))
		weir_otg_refuse(id, "must be a unicast address");
	WEIR_OTG_FOR_EACH(node, weir_otg_at(bgp, "ipv4_interfaces"), WEIR_OTG_MAX_BGP_PEERS)
		read_interface(config, node, 4, &router_id);
	WEIR_OTG_FOR_EACH(node, weir_otg_at(bgp, "ipv6_interfaces"), WEIR_OTG_MAX_BGP_PEERS)
		read_interface(config, node, 6, &router_id);
}
