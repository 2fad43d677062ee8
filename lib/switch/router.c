/* SPDX-License-Identifier: BSD-3-Clause */
/* Forwarding by IP address (RFC 1812, RFC 8200). Each port is a subnet of its own. */
#include "switch/router.h"

#include "base/alloc.h"
#include "switch/balance.h"
#include "switch/ipv4_avx2.h"
#include "switch/tag.h"

int weir_router_create(struct weir_switch_worker *worker, const struct weir_switch_options *options)
{
	const struct weir_switch *sw = worker->sw;
	struct weir_router *router = weir_new_lines(1, sizeof(*router));

	worker->router = router;
	if (weir_adjacencies_init(&router->adjacencies, sw->spec->mac_entries, sw->port_count) != 0)
		return -ENOMEM;
	router->direct = sw->lab->direct != NULL ? weir_direct_create(worker) : NULL;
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
	weir_direct_destroy(router->direct);
	free(router);
}

static __rte_always_inline uint32_t look_up(const struct weir_fib *fib, const uint8_t *ip)
{
	const unsigned int version = weir_ip_version(ip);

	return weir_fib_find(fib, version, WEIR_IP_FIELD(ip, version == 4, dst));
}

/* Sets each frame's `route`, in a packed table. */
static __rte_noinline void look_up_together(const struct weir_fib *fib, struct weir_routed *burst,
					    unsigned int count)
{
	const uint8_t *addresses[WEIR_BURST] = {0};
	uint32_t routes[WEIR_BURST];

	for (unsigned int i = 0; i < count; i++) {
		const bool v4 = weir_ip_version(burst[i].ip) == 4;

		addresses[i] = WEIR_IP_FIELD(burst[i].ip, v4, dst);
		routes[i] = fib->roots[!v4];
	}
	weir_fib_find_all(fib, addresses, routes, count);
	for (unsigned int i = 0; i < count; i++)
		burst[i].route = routes[i];
}

/* As weir_router_set_choices(), for a frame that has no `hash` yet. A tunnel needs one too. */
static __rte_always_inline void set_choices_and_hash(const struct weir_switch_worker *worker,
						     struct weir_routed *r)
{
	if (weir_router_set_choices(worker, worker->routes->groups, r) ||
	    weir_route_is_tunnel(r->route))
		r->hash = weir_flow_hash(&worker->balancer.hasher, r->frame, r->ip,
					 r->parsed.packet_bytes);
}

/* Makes `via` the port's cached neighbour. If that is unknown: holds the frame, returns false. */
static bool resolve(const struct weir_arrival *arrival, const struct weir_routed *r,
		    const struct weir_ip *via, unsigned int egress)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_egress_cache *cache = &worker->egresses[egress];
	const struct weir_next_hop *hop = r->hop != NULL && via == &r->hop->via ? r->hop : NULL;

	if (arrival->now_ps < cache->neighbour_until_ps && weir_ip_equal(via, &cache->neighbour)) {
		cache->hop = hop;
		return true;
	}

	const struct weir_port_config *out = &worker->sw->port_config[egress];
	const struct weir_adjacency *neighbour =
		weir_adjacencies_find(&worker->router->adjacencies, via, out->interface);
	const uint64_t mac = likely(neighbour != NULL && neighbour->ask_ps > arrival->now_ps)
				     ? neighbour->mac
				     : weir_discovery_resolve(arrival, via, egress);

	if (unlikely(mac == 0)) {
		weir_discovery_hold(arrival, r, egress);
		return false;
	}
	WEIR_PUT(cache->macs, ether, dst, mac);
	WEIR_PUT(cache->macs, ether, src, out->spec->mac);
	cache->hop = hop;
	cache->neighbour = *via;
	cache->neighbour_until_ps = neighbour != NULL ? neighbour->ask_ps : 0;
	cache->mtu_bytes = out->mtu_bytes;
	cache->vlan = (int16_t)out->spec->vlan;
	return true;
}

/* The port by which a frame leaves, or -1 if it has none that is up. */
static int egress_of(const struct weir_switch *sw, const struct weir_routed *r)
{
	const uint32_t index = r->route & ~WEIR_ROUTE_KIND_MASK;

	if (r->hop != NULL)
		return r->hop->port;
	if ((r->route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_SUBNET &&
	    weir_port_is_usable(&sw->port_config[index]))
		return (int)index;
	return -1;
}

/* Returns a frame's egress, which then has its neighbour in the cache; or -1 if held or dropped. */
static __rte_noinline int resolve_egress(const struct weir_arrival *arrival,
					 const struct weir_routed *r)
{
	const int egress = egress_of(arrival->worker->sw, r);

	if (egress < 0) {
		weir_icmp_no_route(arrival, r);
		weir_arrival_drop(arrival, r->frame, WEIR_DROP_no_route);
		return -1;
	}
	/* The hops to a LAG's own subnet have no address. */
	if (r->hop != NULL && r->hop->via.version != 0)
		return resolve(arrival, r, &r->hop->via, egress) ? egress : -1;

	const struct weir_ip dst = weir_ip_dst(r->ip);

	return resolve(arrival, r, &dst, egress) ? egress : -1;
}

/* Writes the frame's MAC addresses and its tag. Drops it and returns false if it does not fit. */
static __rte_always_inline bool rewrite(const struct weir_arrival *arrival,
					const struct weir_routed *r,
					const struct weir_egress_cache *cache)
{
	const bool fits = r->parsed.packet_bytes <= cache->mtu_bytes;

	if (likely(fits && r->parsed.tci < 0 && cache->vlan < 0)) {
		memcpy(r->ip - WEIR_ETHER_BYTES, cache->macs, sizeof(cache->macs));
		return true;
	}
	memcpy(weir_frame_data(r->frame), cache->macs, sizeof(cache->macs));
	if (unlikely(!fits))
		weir_icmp_too_big(arrival, r, cache->mtu_bytes);
	else if (likely(weir_retag(arrival->worker->sw, r->frame, r->parsed.tci, cache->vlan)))
		return true;
	weir_arrival_drop(arrival, r->frame, WEIR_DROP_egress_mtu);
	return false;
}

/* What is the same for all frames of a burst. It is local, so that it can stay in registers. */
struct sending {
	const struct weir_arrival *arrival;
	struct weir_egress_cache *egresses;
	uint64_t *group_bytes;
	uint64_t now_ps;
};

static inline struct sending sending_of(const struct weir_arrival *arrival)
{
	return (struct sending){arrival, arrival->worker->egresses,
				arrival->worker->balancer.group_bytes, arrival->now_ps};
}

/* For a frame without a hop: its egress, if it is IPv4 to the host that was last sent to there. */
static __rte_always_inline int cached_host_port(const struct sending *s,
						const struct weir_routed *r)
{
	const uint32_t port = r->route - WEIR_ROUTE_SUBNET;

	if ((r->route & WEIR_ROUTE_KIND_MASK) != WEIR_ROUTE_SUBNET)
		return -1;

	const struct weir_egress_cache *cache = &s->egresses[port];

	return cache->neighbour.version == 4 && weir_ip_version(r->ip) == 4 &&
			       memcmp(cache->neighbour.bytes, WEIR_FIELD(r->ip, ipv4, dst), 4) ==
				       0 &&
			       weir_port_is_usable(&s->arrival->worker->sw->port_config[port])
		       ? (int)port
		       : -1;
}

/* Rewrites a frame for its next hop. Returns its egress, or -1 if it is held or dropped. */
static __rte_always_inline int prepare(const struct sending *s, const struct weir_routed *r)
{
	const struct weir_next_hop *hop = r->hop;
	struct weir_frame_meta *meta = weir_frame_meta(r->frame);
	int egress = likely(hop != NULL) ? hop->port : cached_host_port(s, r);

	if (unlikely(egress < 0 || (hop != NULL && s->egresses[egress].hop != hop) ||
		     s->now_ps >= s->egresses[egress].neighbour_until_ps) &&
	    (egress = resolve_egress(s->arrival, r)) < 0)
		return -1;

	struct weir_egress_cache *cache = &s->egresses[egress];

	if (likely(r->choices != NULL)) {
		const uint64_t bytes = meta->bytes;

		s->group_bytes[r->route - WEIR_ROUTE_GROUP] += bytes;
		cache->balanced_bytes += bytes;
	}
	meta->egress = (uint16_t)egress;
	return likely(rewrite(s->arrival, r, cache)) ? egress : -1;
}

/* After weir_router_set_choices(), for one frame. Returns whether it is to be admitted. */
static __rte_always_inline bool forward_one(const struct weir_arrival *arrival,
					    struct weir_routed *r)
{
	const struct sending sending = sending_of(arrival);

	if (r->choices != NULL)
		weir_balance(arrival->worker, r, 1, arrival->now_ps);
	return prepare(&sending, r) >= 0;
}

bool weir_router_prepare(const struct weir_arrival *arrival, struct weir_routed *r)
{
	set_choices_and_hash(arrival->worker, r);
	return forward_one(arrival, r);
}

void weir_router_send(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		      struct weir_parsed parsed)
{
	const struct weir_switch_worker *worker = arrival->worker;
	uint8_t *ip = weir_frame_data(frame) + weir_frame_meta(frame)->bytes - parsed.packet_bytes;
	struct weir_routed routed = {frame, parsed, ip,
				     .route = look_up(&worker->routes->vrfs[arrival->vrf].fib, ip)};

	if (worker->router->direct != NULL) {
		weir_direct_forward(arrival, &routed);
		return;
	}
	set_choices_and_hash(worker, &routed);
	if (weir_route_is_tunnel(routed.route) && weir_vtep_encapsulate(arrival, &routed, 1) == 0)
		return;
	if (forward_one(arrival, &routed))
		weir_admit_later(arrival->worker, frame);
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
		return *WEIR_FIELD(ip, ipv4, dst) < WEIR_IPV4_FIRST_MULTICAST &&
		       *WEIR_FIELD(ip, ipv4, src) < WEIR_IPV4_FIRST_MULTICAST;
	return *WEIR_FIELD(ip, ipv6, dst) < 0xfe && *WEIR_FIELD(ip, ipv6, src) < 0xfe;
}

/*
 * For an IP packet to our MAC, which has its `route`: checks it, does set_choices_and_hash() and
 * takes one from its TTL. Returns true if it is to be forwarded, or else takes it over.
 */
static __rte_always_inline bool route_packet(const struct weir_arrival *arrival,
					     struct weir_routed *r, unsigned int ether_type)
{
	uint8_t *ip = r->ip;

	if (unlikely(!is_valid_ip(ip, ether_type, r->parsed.packet_bytes))) {
		weir_arrival_drop(arrival, r->frame, WEIR_DROP_malformed);
		return false;
	}
	if (unlikely(r->route == WEIR_ROUTE_OWN || !is_routable(ip))) {
		weir_router_deliver_locally(arrival, r->frame, r->parsed, is_routable(ip));
		return false;
	}
	set_choices_and_hash(arrival->worker, r);
	if (likely(weir_ip_take_hop(ip, ether_type == WEIR_ETHER_IPV4)))
		return true;
	weir_icmp_time_exceeded(arrival, r);
	weir_arrival_drop(arrival, r->frame, WEIR_DROP_ttl);
	return false;
}

/* As route_packet(), for any EtherType. That is compiled once for IPv4 and once for IPv6. */
static __rte_always_inline bool route_frame(const struct weir_arrival *arrival,
					    struct weir_routed *r)
{
	const unsigned int type = weir_get16(r->ip - sizeof(uint16_t)); /* after any tag */

	if (likely(type == WEIR_ETHER_IPV4))
		return route_packet(arrival, r, WEIR_ETHER_IPV4);
	if (type == WEIR_ETHER_IPV6)
		return route_packet(arrival, r, WEIR_ETHER_IPV6);
	weir_router_deliver_locally(arrival, r->frame, r->parsed, false);
	return false;
}

void weir_router_receive_other(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			       struct weir_parsed parsed)
{
	if (!weir_router_takes_tag(arrival, parsed.tci))
		weir_arrival_drop(arrival, frame, WEIR_DROP_vlan);
	else if (arrival->vrf != 0 || !weir_arrival_reduce(arrival, frame))
		weir_router_deliver_locally(arrival, frame, parsed, false);
}

/* A router of a dragonfly or a torus takes each frame through all stages by itself. */
static __rte_noinline void receive_direct(const struct weir_arrival *arrival,
					  struct weir_routed *burst, unsigned int count)
{
	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (weir_direct_take_notice(arrival, r))
			continue;
		r->route = look_up(&arrival->worker->routes->vrfs[0].fib, r->ip);
		if (route_frame(arrival, r))
			weir_direct_forward(arrival, r);
	}
}

void weir_router_receive_one(const struct weir_arrival *arrival, struct weir_routed *r)
{
	const struct weir_switch_worker *worker = arrival->worker;

	if (unlikely(worker->router->direct != NULL)) {
		receive_direct(arrival, r, 1);
		return;
	}
	r->route = look_up(&worker->routes->vrfs[arrival->vrf].fib, r->ip);
	if (likely(route_frame(arrival, r) && forward_one(arrival, r)))
		weir_admit_alone(arrival->worker, r->frame);
}

/*
 * Routes the frames from `from` on, and returns the end of those that are to be forwarded. They
 * have their `route`. `ordinary` is the mask of those that take_hops_together() has dealt with.
 */
static __rte_noinline struct weir_routed *route_rest(const struct weir_arrival *arrival,
						     struct weir_routed *from,
						     const struct weir_routed *end,
						     uint32_t ordinary)
{
	const struct weir_switch_worker *worker = arrival->worker;
	struct weir_routed *kept = from;

	for (struct weir_routed *r = from; r < end; r++, ordinary >>= 1) {
		/* A packet for the router has had its TTL lowered too, but nothing reads that. */
		if ((ordinary & 1) != 0 && r->route != WEIR_ROUTE_OWN)
			weir_router_set_choices(worker, worker->routes->groups, r);
		else if (!route_frame(arrival, r))
			continue;
		if (unlikely(kept != r))
			*kept = *r;
		kept++;
	}
	return kept;
}

/* Does weir_ipv4_avx2_take_hop() where that pays. Otherwise no frame counts as ordinary. */
static inline uint32_t take_hops_together(const struct weir_switch_worker *worker,
					  struct weir_routed *burst, unsigned int count)
{
	if (!worker->balancer.has_avx2 || count < WEIR_IPV4_AVX2_MIN_FRAMES ||
	    (weir_ip_version(burst[0].ip) != 4 && weir_ip_version(burst[count - 1].ip) != 4))
		return 0;
	return weir_ipv4_avx2_take_hop(&worker->balancer.hasher, burst, count);
}

/* Does route_frame() for a burst. Returns how many frames are left in it. */
static __rte_noinline unsigned int route_burst(const struct weir_arrival *arrival,
					       struct weir_routed *burst, unsigned int count)
{
	const struct weir_switch_worker *worker = arrival->worker;
	const struct weir_fib fib = worker->routes->vrfs[arrival->vrf].fib;
	const struct weir_route_group *groups = worker->routes->groups;
	const struct weir_flow_slot *flows = worker->balancer.flows;
	const uint64_t flow_mask = worker->balancer.flow_mask;
	const uint32_t ordinary = take_hops_together(worker, burst, count);
	struct weir_routed *r = burst, *end = burst + count;

	if (fib.is_packed) {
		look_up_together(&worker->routes->vrfs[arrival->vrf].fib, burst, count);
		return (unsigned int)(route_rest(arrival, burst, end, ordinary) - burst);
	}
	/* A short loop for the frames up to the first that is not ordinary. Mostly that is all. */
	for (const struct weir_routed *other = burst + __builtin_ctzll(~(uint64_t)ordinary);
	     r < other; r++) {
		r->route = weir_fib_find_unpacked(&fib, 4, WEIR_FIELD(r->ip, ipv4, dst));
		if (unlikely(r->route == WEIR_ROUTE_OWN))
			break;
		weir_router_set_choices(worker, groups, r);
		if (flows != NULL)
			__builtin_prefetch(&flows[r->hash & flow_mask], 1);
	}
	if (likely(r == end))
		return count;
	for (struct weir_routed *rest = r; rest < end; rest++)
		rest->route = look_up(&fib, rest->ip);
	return (unsigned int)(route_rest(arrival, r, end, ordinary >> (r - burst)) - burst);
}

void weir_router_forward(const struct weir_arrival *arrival, struct weir_routed *burst,
			 unsigned int count)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct sending sending = sending_of(arrival);
	struct weir_burst forwarded;
	size_t kept = 0;

	weir_balance(worker, burst, count, arrival->now_ps);
	for (const struct weir_routed *r = burst; r < burst + count; r++) {
		const int egress = prepare(&sending, r);

		if (unlikely(egress < 0))
			continue;
		forwarded.frames[kept] = r->frame;
		forwarded.queues[kept++] =
			weir_queue_key(weir_frame_meta(r->frame)->priority, egress);
	}
	if (kept > 0)
		weir_admit_burst(worker, &forwarded, kept);
}

void weir_router_receive(const struct weir_arrival *arrival, struct weir_routed *burst,
			 unsigned int count)
{
	if (unlikely(arrival->worker->router->direct != NULL)) {
		receive_direct(arrival, burst, count);
		return;
	}
	count = route_burst(arrival, burst, count);
	if (unlikely(arrival->vrf != 0))
		count = weir_vtep_encapsulate(arrival, burst, count);
	weir_router_forward(arrival, burst, count);
}
