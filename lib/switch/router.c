/* SPDX-License-Identifier: BSD-3-Clause */
/* Forwarding by IP address (RFC 1812, RFC 8200). Each port is a subnet of its own. */
#include "switch/router.h"

#include "base/alloc.h"
#include "switch/tag.h"

int weir_router_create(struct weir_switch_worker *worker, const struct weir_lab *lab,
		       uint64_t hash_seed, const struct weir_switch_options *options)
{
	const struct weir_switch *sw = worker->sw;
	struct weir_router *router = weir_new_lines(1, sizeof(*router));

	worker->router = router;
	if (weir_adjacencies_init(&router->adjacencies, sw->spec->mac_entries) != 0)
		return -ENOMEM;
	router->lab = lab;
	router->hasher = weir_flow_hasher(sw->spec->balance.fields, hash_seed);
	if (sw->spec->balance.mode != WEIR_BALANCE_ECMP) {
		router->flows = calloc(sw->spec->balance.table_entries, sizeof(*router->flows));
		if (router->flows == NULL)
			return -ENOMEM;
		router->flow_mask = sw->spec->balance.table_entries - 1;
	}
	weir_switch_use_routes(&worker->node, 0);
	for (unsigned int i = 0; i < sw->port_count; i++) {
		if (options->ports[i].knows_peer)
			weir_discovery_seed(worker, i);
	}
	return 0;
}

void weir_router_destroy(struct weir_switch_worker *worker)
{
	struct weir_router *router = worker->router;

	if (router == NULL)
		return;
	weir_pool_put_fifo(worker->node.pool, &router->held);
	weir_adjacencies_free(&router->adjacencies);
	free(router->flows);
	free(router);
}

void weir_switch_use_routes(struct weir_node *node, uint32_t table)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);

	worker->router->table = worker->sw->tables[table];
	worker->router->group_bytes = worker->router->table->group_bytes[worker->index];
	/* The cached next hops lie in the old table, which may now be freed. */
	for (unsigned int port = 0; port < worker->sw->port_count; port++)
		worker->egresses[port].hop = NULL;
}

struct weir_route_table *weir_switch_replace_routes(struct weir_switch *sw, uint32_t table,
						    struct weir_route_table *replacement)
{
	struct weir_route_table *old = sw->tables[table];

	sw->tables[table] = replacement;
	for (unsigned int port = 0; port < sw->port_count; port++)
		for (unsigned int w = 0; w < sw->worker_count; w++)
			sw->ports[port].earlier_fair_bytes +=
				weir_route_table_fair_bytes(old, w, port);
	for (struct weir_switch_worker *worker = sw->workers;
	     worker < sw->workers + sw->worker_count; worker++) {
		if (worker->router->table == old)
			weir_switch_use_routes(&worker->node, table);
	}
	return old;
}

static inline uint8_t *ip_of(struct rte_mbuf *frame, struct weir_parsed parsed)
{
	return weir_frame_data(frame) + weir_frame_meta(frame)->bytes - parsed.packet_bytes;
}

static __rte_always_inline uint32_t look_up(const struct weir_router *router, const uint8_t *ip)
{
	const unsigned int version = weir_ip_version(ip);

	return weir_fib_find(&router->table->fib, version, WEIR_IP_FIELD(ip, version == 4, dst));
}

/* Sets the frame's route, and its hop or else what the balancer needs to choose one. */
static __rte_always_inline void set_route(const struct weir_switch_worker *worker,
					  const struct weir_router *router, struct weir_routed *r,
					  uint8_t *ip, uint32_t route)
{
	const struct weir_route_group *group =
		weir_route_is_group(route) ? &router->table->groups[route & ~WEIR_ROUTE_KIND_MASK]
					   : NULL;

	if (group != NULL && group->hop_count > 1) {
		const uint64_t hash = weir_flow_hash(&router->hasher, ip, r->parsed.packet_bytes);

		if (router->flows != NULL)
			rte_prefetch0(&router->flows[hash & router->flow_mask]);
		r->hash = hash;
		r->choices = group;
	} else {
		r->hop = group != NULL && weir_hop_is_up(worker->sw, group->hops) ? group->hops
										  : NULL;
		r->choices = NULL;
	}
	r->ip = ip;
	r->route = route;
}

static inline void drop(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			enum weir_drop reason)
{
	weir_port_drop(&arrival->in->port, frame, reason, weir_frame_meta(frame)->priority);
}

/* Rewrites and admits a frame, or holds it and returns false if the next hop's MAC is unknown. */
static bool send_to(const struct weir_arrival *arrival, const struct weir_routed *r,
		    const struct weir_ip *via, unsigned int egress)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_egress_cache *cache = &worker->egresses[egress];
	const struct weir_port_config *out = &worker->sw->port_config[egress];
	const struct weir_adjacency *neighbour =
		weir_adjacencies_find(&worker->router->adjacencies, via, egress);
	const uint64_t mac = likely(neighbour != NULL && neighbour->ask_ps > arrival->now_ps)
				     ? neighbour->mac
				     : weir_discovery_resolve(arrival, via, egress);

	if (unlikely(mac == 0)) {
		weir_discovery_hold(arrival, r->frame);
		return false;
	}
	WEIR_PUT(cache->macs, ether, dst, mac);
	WEIR_PUT(cache->macs, ether, src, out->spec->mac);
	cache->hop = out->spec->vlan < 0 ? r->hop : NULL;
	cache->hop_until_ps = neighbour != NULL ? neighbour->ask_ps : 0;
	cache->mtu_bytes = out->mtu_bytes;
	WEIR_PUT(weir_frame_data(r->frame), ether, dst, mac);
	WEIR_PUT(weir_frame_data(r->frame), ether, src, out->spec->mac);
	weir_frame_meta(r->frame)->egress = (uint16_t)egress;

	const bool is_too_big = r->parsed.packet_bytes > out->mtu_bytes;

	if (unlikely(is_too_big))
		weir_icmp_too_big(arrival, r, out->mtu_bytes);
	if (unlikely(is_too_big ||
		     ((r->parsed.tci >= 0 || out->spec->vlan >= 0) &&
		      !weir_retag(worker->sw, r->frame, r->parsed.tci, out->spec->vlan))))
		drop(arrival, r->frame, WEIR_DROP_egress_mtu);
	else
		weir_admit(worker, r->frame);
	return true;
}

static __rte_noinline void send_to_subnet(const struct weir_arrival *arrival,
					  const struct weir_routed *r)
{
	const uint32_t index = r->route & ~WEIR_ROUTE_KIND_MASK;

	if ((r->route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_SUBNET &&
	    weir_port_is_usable(&arrival->worker->sw->port_config[index])) {
		const struct weir_ip dst = weir_ip_dst(r->ip);

		send_to(arrival, r, &dst, index);
	} else {
		drop(arrival, r->frame, WEIR_DROP_no_route);
	}
}

/* After set_route(): chooses each frame's next hop, rewrites its MAC addresses and admits it. */
static void forward(const struct weir_arrival *arrival, struct weir_routed *burst,
		    unsigned int count)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_egress_cache *egresses = worker->egresses;
	uint64_t *group_bytes = worker->router->group_bytes;
	const uint64_t now_ps = arrival->now_ps;

	weir_balance(worker, burst, count, now_ps);
	for (const struct weir_routed *r = burst; r < burst + count; r++) {
		if (r->hop == NULL) {
			send_to_subnet(arrival, r);
			continue;
		}

		struct rte_mbuf *frame = r->frame;
		const uint16_t egress = r->hop->port;
		struct weir_egress_cache *cache = &egresses[egress];
		const uint32_t bytes = weir_frame_meta(frame)->bytes;

		if (likely(cache->hop == r->hop && now_ps < cache->hop_until_ps &&
			   r->parsed.tci < 0 && r->parsed.packet_bytes <= cache->mtu_bytes)) {
			memcpy(r->ip - WEIR_ETHER_BYTES, cache->macs, sizeof(cache->macs));
			weir_frame_meta(frame)->egress = egress;
			weir_admit(worker, frame);
		} else if (!send_to(arrival, r, &r->hop->via, egress)) {
			continue;
		}
		if (r->choices != NULL) {
			group_bytes[r->route & ~WEIR_ROUTE_KIND_MASK] += bytes;
			cache->balanced_bytes += bytes;
		}
	}
}

void weir_router_send(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		      struct weir_parsed parsed)
{
	const struct weir_router *router = arrival->worker->router;
	struct weir_routed routed = {.frame = frame, .parsed = parsed};
	uint8_t *ip = ip_of(frame, parsed);

	set_route(arrival->worker, router, &routed, ip, look_up(router, ip));
	forward(arrival, &routed, 1);
}

/* Takes over a frame that is not to be routed: answers ping, ARP or ND, and frees anything else. */
static void deliver_locally(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			    struct weir_parsed parsed, bool to_our_address)
{
	struct weir_port *port = &arrival->in->port;

	if (to_our_address && weir_icmp_echo(frame)) {
		weir_router_send(arrival, frame, parsed);
		return;
	}
	weir_discovery_receive(arrival, frame);
	port->counters.filtered_frames++;
	weir_pool_put(port->node->pool, frame);
}

static inline bool is_valid_ip(const uint8_t *ip, unsigned int ether_type, uint32_t bytes)
{
	if (ether_type == WEIR_ETHER_IPV6)
		return bytes >= WEIR_IPV6_BYTES && weir_ip_version(ip) == 6 &&
		       WEIR_GET(ip, ipv6, payload_length) <= bytes - WEIR_IPV6_BYTES;
	if (bytes < WEIR_IPV4_BYTES || !weir_ipv4_start_is_valid(ip))
		return false;

	const unsigned int header_bytes = weir_ipv4_header_bytes(ip);

	return WEIR_GET(ip, ipv4, total_length) >= header_bytes &&
	       WEIR_GET(ip, ipv4, total_length) <= bytes && weir_ipv4_checksum_is_right(ip);
}

/* What is to or from a multicast, broadcast or IPv6 link-local address stays on its link. */
static inline bool is_routable(const uint8_t *ip)
{
	if (weir_ip_version(ip) == 4)
		return *WEIR_FIELD(ip, ipv4, dst) < 224 && *WEIR_FIELD(ip, ipv4, src) < 224;
	return *WEIR_FIELD(ip, ipv6, dst) < 0xfe && *WEIR_FIELD(ip, ipv6, src) < 0xfe;
}

/* For a frame to our MAC. Sets its route and returns true, or takes it over if it ends here. */
static __rte_always_inline bool route_packet(const struct weir_arrival *arrival,
					     const struct weir_router *router,
					     struct weir_routed *r, uint8_t *ip,
					     unsigned int ether_type)
{
	if (unlikely(!is_valid_ip(ip, ether_type, r->parsed.packet_bytes))) {
		drop(arrival, r->frame, WEIR_DROP_malformed);
		return false;
	}

	const uint32_t route = look_up(router, ip);
	const bool v4 = weir_ip_version(ip) == 4;

	if (unlikely(route == WEIR_ROUTE_OWN || !is_routable(ip))) {
		deliver_locally(arrival, r->frame, r->parsed, is_routable(ip));
		return false;
	}
	set_route(arrival->worker, router, r, ip, route);
	if (likely(weir_ip_take_hop(ip, v4)))
		return true;
	weir_icmp_time_exceeded(arrival, r);
	drop(arrival, r->frame, WEIR_DROP_ttl);
	return false;
}

/* The same for any frame. */
static __rte_noinline bool route_frame(const struct weir_arrival *arrival, struct weir_routed *r)
{
	const struct weir_port_spec *port = arrival->port_config->spec;
	const int vlan = r->parsed.tci < 0 ? 0 : r->parsed.tci & WEIR_VLAN_ID_MASK;
	uint8_t *ip = ip_of(r->frame, r->parsed);
	const unsigned int type = weir_get16(ip - sizeof(uint16_t)); /* after any tag */

	if (unlikely(vlan != 0 && vlan != port->vlan)) {
		drop(arrival, r->frame, WEIR_DROP_vlan);
		return false;
	}
	if (unlikely(weir_ether_dst(weir_frame_data(r->frame)) != port->mac ||
		     (type != WEIR_ETHER_IPV4 && type != WEIR_ETHER_IPV6))) {
		deliver_locally(arrival, r->frame, r->parsed, false);
		return false;
	}
	return route_packet(arrival, arrival->worker->router, r, ip, type);
}

void weir_router_receive(const struct weir_arrival *arrival, struct weir_routed *burst,
			 unsigned int count)
{
	const struct weir_router *router = arrival->worker->router;
	const uint64_t mac = arrival->port_config->spec->mac;
	struct weir_routed *kept = burst;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		uint8_t *data = weir_frame_data(r->frame), *ip = data + WEIR_ETHER_BYTES;
		/* Untagged IPv4 without options gets a copy of the code that knows as much. */
		const bool plain = weir_ether_type(data) == WEIR_ETHER_IPV4 &&
				   weir_ether_dst(data) == mac &&
				   r->parsed.packet_bytes >= WEIR_IPV4_BYTES &&
				   WEIR_GET(ip, ipv4, version_ihl) == WEIR_IPV4_PLAIN;

		if (unlikely(likely(plain) ? !route_packet(arrival, router, r, ip, WEIR_ETHER_IPV4)
					   : !route_frame(arrival, r)))
			continue;
		if (unlikely(kept != r))
			*kept = *r;
		kept++;
	}
	forward(arrival, burst, (unsigned int)(kept - burst));
}
