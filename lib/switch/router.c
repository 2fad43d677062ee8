/* SPDX-License-Identifier: BSD-3-Clause */
/* Forwarding by IP address (RFC 1812, RFC 8200). Each port is a subnet of its own. */
#include "switch/router.h"

#include "base/alloc.h"
#include "switch/tag.h"

int weir_router_create(struct weir_switch_worker *worker, const struct weir_lab *lab,
		       uint64_t hash_seed, const struct weir_switch_options *options)
{
	const struct weir_switch *sw = worker->sw;
	struct weir_router *router = weir_alloc_lines(1, sizeof(*router));

	worker->router = router;
	if (router == NULL ||
	    weir_adjacencies_init(&router->adjacencies, sw->spec->mac_entries) != 0)
		return -ENOMEM;
	router->lab = lab;
	router->hash_seed = hash_seed;
	if (sw->spec->balance.mode != WEIR_BALANCE_ECMP) {
		router->flows = calloc(sw->spec->balance.table_entries, sizeof(*router->flows));
		if (router->flows == NULL)
			return -ENOMEM;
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
	while (!weir_fifo_is_empty(&router->held))
		weir_pool_put(worker->node.pool, weir_fifo_pop(&router->held));
	weir_adjacencies_free(&router->adjacencies);
	free(router->flows);
	free(router);
}

void weir_switch_use_routes(struct weir_node *node, uint32_t table)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);

	worker->router->table = worker->sw->tables[table];
	worker->router->group_bytes = worker->router->table->group_bytes[worker->index];
}

static inline uint8_t *ip_of(struct rte_mbuf *frame, struct weir_parsed parsed)
{
	return weir_frame_data(frame) + weir_frame_meta(frame)->bytes - parsed.packet_bytes;
}

static inline uint32_t look_up(const struct weir_arrival *arrival, const uint8_t *ip)
{
	const unsigned int version = weir_ip_version(ip);

	return weir_fib_find(&arrival->worker->router->table->fib, version,
			     ip + weir_ip_dst_at(version));
}

static inline void drop(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			enum weir_drop reason)
{
	weir_port_drop(&arrival->in->port, frame, reason, weir_frame_meta(frame)->priority);
}

/* Returns false if the frame has to wait, after which its hop is chosen again. */
static __rte_always_inline bool send_to(const struct weir_arrival *arrival, struct rte_mbuf *frame,
					struct weir_parsed parsed, const struct weir_ip *hop,
					unsigned int egress)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_port_facts *out = &worker->sw->facts[egress];
	const struct weir_adjacency *neighbour =
		weir_adjacencies_find(&worker->router->adjacencies, hop, egress);
	const uint64_t mac = likely(neighbour != NULL && neighbour->ask_ps > arrival->now_ps)
				     ? neighbour->mac
				     : weir_discovery_resolve(arrival, hop, egress);

	if (unlikely(mac == 0)) {
		weir_discovery_hold(arrival, frame);
		return false;
	}
	weir_put_mac(weir_frame_data(frame), mac);
	weir_put_mac(weir_frame_data(frame) + 6, out->spec->mac);
	weir_frame_meta(frame)->egress = (uint16_t)egress;
	if (unlikely(parsed.packet_bytes > out->mtu_bytes ||
		     ((parsed.tci >= 0 || out->spec->vlan >= 0) &&
		      !weir_retag(worker->sw, frame, parsed.tci, out->spec->vlan))))
		drop(arrival, frame, WEIR_DROP_egress_mtu);
	else
		weir_admit(worker, frame);
	return true;
}

static __rte_always_inline void follow(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				       struct weir_parsed parsed, uint32_t route)
{
	struct weir_switch_worker *worker = arrival->worker;
	const uint32_t index = route & ~WEIR_ROUTE_KIND_MASK;
	const uint32_t bytes = weir_frame_meta(frame)->bytes;
	const uint8_t *ip = ip_of(frame, parsed);
	const struct weir_next_hop *hop = NULL;
	struct weir_next_hop direct;
	bool balanced = false;

	if ((route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_GROUP) {
		hop = weir_balance(worker, index, weir_frame_meta(frame), ip, parsed.packet_bytes,
				   arrival->now_ps);
		balanced = worker->router->table->groups[index].hop_count > 1;
	} else if ((route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_SUBNET &&
		   weir_port_is_usable(&worker->sw->facts[index])) {
		direct = (struct weir_next_hop){.via = weir_ip_dst(ip), .port = (uint16_t)index};
		hop = &direct;
	}
	if (unlikely(hop == NULL)) {
		drop(arrival, frame, WEIR_DROP_no_route);
	} else if (send_to(arrival, frame, parsed, &hop->via, hop->port) && balanced) {
		worker->router->group_bytes[index] += bytes;
		worker->egresses[hop->port].balanced_bytes += bytes;
	}
}

void weir_router_send(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		      struct weir_parsed parsed)
{
	follow(arrival, frame, parsed, look_up(arrival, ip_of(frame, parsed)));
}

/* Takes over a frame that goes no further than this router. */
static void consume(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		    struct weir_parsed parsed, bool to_our_address)
{
	struct weir_port *port = &arrival->in->port;

	if (to_our_address && weir_icmp_echo(frame)) {
		weir_router_send(arrival, frame, parsed);
		return;
	}
	weir_discovery_hear(arrival, frame);
	port->counters.filtered_frames++;
	weir_pool_put(port->node->pool, frame);
}

static inline bool is_sound(const uint8_t *ip, unsigned int ether_type, uint32_t bytes)
{
	if (ether_type == WEIR_ETHER_IPV6)
		return bytes >= WEIR_IPV6_BYTES && weir_ip_version(ip) == 6 &&
		       weir_get16(ip + 4) <= bytes - WEIR_IPV6_BYTES;
	if (bytes < WEIR_IPV4_BYTES || ip[0] < 0x45 || ip[0] > 0x4f)
		return false;

	const unsigned int header_bytes = (ip[0] & 0x0f) * 4;

	return weir_get16(ip + 2) >= header_bytes && weir_get16(ip + 2) <= bytes &&
	       weir_checksum_finish(weir_checksum_sum(ip, header_bytes)) == 0;
}

/* What is to or from a multicast, broadcast or IPv6 link-local address stays on its link. */
static inline bool is_routable(const uint8_t *ip)
{
	const uint8_t *dst = ip + weir_ip_dst_at(weir_ip_version(ip));

	return weir_ip_version(ip) == 4 ? dst[0] < 224 && ip[12] < 224
					: dst[0] < 0xfe && ip[8] < 0xfe;
}

void weir_router_receive(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			 struct weir_parsed parsed)
{
	const struct weir_port_spec *port = arrival->facts->spec;
	const int vlan = parsed.tci < 0 ? 0 : parsed.tci & WEIR_VLAN_ID_MASK;
	uint8_t *ip = ip_of(frame, parsed);
	const unsigned int type = weir_get16(ip - 2);

	if (unlikely(vlan != 0 && vlan != port->vlan)) {
		drop(arrival, frame, WEIR_DROP_vlan);
		return;
	}
	if (unlikely(weir_ether_dst(weir_frame_data(frame)) != port->mac ||
		     (type != WEIR_ETHER_IPV4 && type != WEIR_ETHER_IPV6))) {
		consume(arrival, frame, parsed, false);
		return;
	}
	if (unlikely(!is_sound(ip, type, parsed.packet_bytes))) {
		drop(arrival, frame, WEIR_DROP_malformed);
		return;
	}

	const uint32_t route = look_up(arrival, ip);

	if (unlikely(route == WEIR_ROUTE_OWN || !is_routable(ip))) {
		consume(arrival, frame, parsed, is_routable(ip));
	} else if (likely(weir_ip_take_hop(ip))) {
		follow(arrival, frame, parsed, route);
	} else {
		weir_icmp_time_exceeded(arrival, frame, parsed);
		drop(arrival, frame, WEIR_DROP_ttl);
	}
}
