/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A layer 2 tenant: a learning bridge whose ports are the tenant's own and its tunnels. In the MAC
 * table the tenant stands in place of a VLAN, and the tunnels are numbered after the ports.
 */
#include "switch/bridge.h"
#include "switch/lag.h"
#include "switch/vxlan/vtep.h"

struct bridging {
	struct weir_bridging common;
	struct weir_encapsulation encapsulation;
	const struct weir_switch *sw;
	const struct weir_tunnel *tunnels;
	const struct weir_vrf *vrf;
	bool is_from_tunnels;
};

/* The port of the tunnel from a VTEP, or WEIR_MAC_UNKNOWN. It is likely to be `guess`. */
static inline uint16_t tunnel_port(const struct bridging *b, uint32_t vtep, uint16_t guess)
{
	const uint32_t first = b->vrf->first_tunnel, guessed = guess - b->sw->port_count;

	if (likely(guessed - first < b->vrf->tunnel_count && b->tunnels[guessed].vtep == vtep))
		return guess;
	for (uint32_t i = first; i < first + b->vrf->tunnel_count; i++) {
		if (b->tunnels[i].vtep == vtep)
			return (uint16_t)(b->sw->port_count + i);
	}
	return WEIR_MAC_UNKNOWN;
}

/* Returns false if it has dropped the frame. Nothing is learned behind a VTEP without a tunnel. */
static __rte_always_inline bool learn(const struct bridging *b, const struct weir_routed *r)
{
	const struct weir_arrival *arrival = b->common.arrival;
	const uint64_t key = weir_mac_key(arrival->vrf, weir_ether_src(weir_frame_data(r->frame)));
	const uint64_t seen = weir_mac_table_find(&b->common.macs, key);
	const uint16_t port =
		b->is_from_tunnels ? tunnel_port(b, r->route, (uint16_t)seen) : b->common.ingress;

	return likely((uint16_t)seen == port && seen >= b->common.fresh_ps) ||
	       port == WEIR_MAC_UNKNOWN || weir_bridge_learn(arrival, r->frame, key, port);
}

/* Makes a frame ready for one of the tenant's ports, or drops it and returns false. */
static __rte_always_inline bool fit_to_port(const struct bridging *b, const struct weir_routed *r,
					    unsigned int port)
{
	const struct weir_port_config *out = &b->sw->port_config[port];
	const int16_t vlan = (int16_t)out->vlan;

	weir_frame_meta(r->frame)->egress = (uint16_t)port;
	if (likely(r->parsed.packet_bytes <= out->mtu_bytes &&
		   (likely(r->parsed.tci < 0 && vlan < 0) ||
		    weir_retag(b->sw, r->frame, r->parsed.tci, vlan))))
		return true;
	weir_arrival_drop(b->common.arrival, r->frame, WEIR_DROP_egress_mtu);
	return false;
}

/* Encapsulates a frame, or drops it and returns false. One that is not IP gets its class's DSCP. */
static __rte_always_inline bool fit_to_tunnel(const struct bridging *b, struct weir_routed *r,
					      const struct weir_tunnel *tunnel)
{
	const struct weir_arrival *arrival = b->common.arrival;
	const struct weir_frame_meta *meta = weir_frame_meta(r->frame);
	const enum weir_drop refusal = weir_tunnel_refusal(tunnel, r);

	if (unlikely(refusal != WEIR_NO_DROP)) {
		weir_arrival_drop(arrival, r->frame, refusal);
		return false;
	}
	if (unlikely(r->parsed.tci >= 0)) {
		weir_retag(b->sw, r->frame, r->parsed.tci, -1);
		r->parsed.packet_bytes = meta->bytes - WEIR_ETHER_BYTES;
	}

	const uint8_t *data = r->ip - WEIR_ETHER_BYTES;
	const bool is_ip = weir_packet_is_ip(weir_ether_type(data), r->ip, r->parsed.packet_bytes);

	r->hash = weir_frame_hash(&arrival->worker->balancer.hasher, r->frame, data, meta->bytes);
	weir_tunnel_push(&b->encapsulation, tunnel, r,
			 likely(is_ip) ? weir_ip_traffic_class(r->ip)
				       : (uint8_t)(b->sw->lab->classes[meta->priority].dscp << 2));
	return true;
}

/* Whether a flooded frame goes to a port or a tunnel. None goes from one tunnel into another. */
static bool floods_to(const struct bridging *b, uint32_t port)
{
	const struct weir_switch *sw = b->sw;

	if (port >= sw->port_count)
		return b->tunnels[port - sw->port_count].route != WEIR_FIB_NONE;
	return sw->port_config[port].vrf == b->common.arrival->vrf &&
	       sw->port_config[port].linked && sw->port_config[port].interface == port &&
	       port != b->common.ingress;
}

/* The first port or tunnel from `port` on that a flooded frame goes to, or WEIR_MAC_UNKNOWN. */
static uint32_t next_flooded(const struct bridging *b, uint32_t port)
{
	const uint32_t first_tunnel = b->sw->port_count + b->vrf->first_tunnel;
	const uint32_t end = first_tunnel + (b->is_from_tunnels ? 0 : b->vrf->tunnel_count);

	for (;; port++) {
		port = port == b->sw->port_count ? first_tunnel : port;
		if (port >= end)
			return WEIR_MAC_UNKNOWN;
		if (floods_to(b, port))
			return port;
	}
}

static void flood_to(const struct bridging *b, const struct weir_routed *original,
		     struct rte_mbuf *frame, uint32_t port)
{
	const struct weir_arrival *arrival = b->common.arrival;
	struct weir_routed r = {frame, original->parsed,
				.ip = weir_frame_data(frame) +
				      (original->ip - weir_frame_data(original->frame))};

	if (port < b->sw->port_count) {
		if (fit_to_port(b, &r, port) && weir_lag_settle_egress(arrival, frame))
			weir_admit_later(arrival->worker, frame);
	} else if (fit_to_tunnel(b, &r, &b->tunnels[port - b->sw->port_count])) {
		arrival->in->port.counters.encapsulated_frames += frame == original->frame;
		weir_router_forward(arrival, &r, 1);
	}
}

/* Ingress replication: the frame goes to each of the tenant's other ports, and to each VTEP. */
static __rte_noinline void flood(const struct bridging *b, const struct weir_routed *r)
{
	const struct weir_arrival *arrival = b->common.arrival;
	uint32_t port = next_flooded(b, 0);

	if (!weir_bridge_begin_flood(arrival, r->frame, port != WEIR_MAC_UNKNOWN))
		return;
	for (uint32_t next; (next = next_flooded(b, port + 1)) != WEIR_MAC_UNKNOWN; port = next) {
		struct rte_mbuf *copy = weir_bridge_copy(arrival, r->frame);

		if (copy != NULL)
			flood_to(b, r, copy, port);
	}
	flood_to(b, r, r->frame, port);
}

void weir_vtep_bridge(const struct weir_arrival *arrival, struct weir_routed *burst,
		      unsigned int count)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct bridging b = {
		.common = weir_bridging_of(arrival),
		.encapsulation = weir_encapsulation_of(arrival),
		.sw = worker->sw,
		.tunnels = worker->routes->tunnels,
		.vrf = &worker->routes->vrfs[arrival->vrf],
		.is_from_tunnels = arrival->port_config->vrf == 0,
	};
	struct weir_burst local;
	unsigned int local_count = 0, tunnelled = 0;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (unlikely(!learn(&b, r)))
			continue;

		const uint64_t seen = weir_mac_table_find(
			&b.common.macs,
			weir_mac_key(arrival->vrf, weir_ether_dst(weir_frame_data(r->frame))));
		const uint16_t port = (uint16_t)seen;
		const bool is_tunnel = port >= b.sw->port_count;

		if (unlikely(port == WEIR_MAC_UNKNOWN || seen < b.common.live_ps)) {
			flood(&b, r);
		} else if (unlikely(is_tunnel ? b.is_from_tunnels : port == b.common.ingress)) {
			weir_arrival_filter(arrival, r->frame);
		} else if (is_tunnel) {
			if (fit_to_tunnel(&b, r, &b.tunnels[port - b.sw->port_count]) &&
			    unlikely(&burst[tunnelled++] != r))
				burst[tunnelled - 1] = *r;
		} else if (fit_to_port(&b, r, port)) {
			local.frames[local_count] = r->frame;
			local.queues[local_count++] =
				weir_queue_key(weir_frame_meta(r->frame)->priority, port);
		}
	}
	if (unlikely(b.sw->has_lags))
		local_count = weir_lag_choose_members(arrival, &local, local_count);
	if (local_count > 0)
		weir_admit_burst(worker, &local, local_count);
	arrival->in->port.counters.encapsulated_frames += tunnelled;
	if (tunnelled > 0)
		weir_router_forward(arrival, burst, tunnelled);
}
