/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a LAG's member for frames that are bridged to it. A route lists the members itself. */
#include "switch/lag.h"

#include "switch/balance.h"

/* Fills in what hashing and balancing read. */
static __rte_always_inline void describe(struct weir_routed *r, struct rte_mbuf *frame,
					 const struct weir_route_group *groups, uint32_t route)
{
	r->frame = frame;
	r->ip = weir_frame_data(frame) + WEIR_ETHER_BYTES;
	r->parsed.packet_bytes = weir_frame_meta(frame)->bytes - WEIR_ETHER_BYTES;
	r->route = route;
	r->choices = &groups[route - WEIR_ROUTE_GROUP];
}

/* Balances the frames, and adds those that have a member to `burst`. Returns its new count. */
static __rte_always_inline unsigned int choose(const struct weir_arrival *arrival,
					       struct weir_routed *routed, unsigned int count,
					       struct weir_burst *burst, size_t kept)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_egress_cache *egresses = worker->egresses;
	uint64_t *group_bytes = worker->balancer.group_bytes;

	weir_hash_bridged(worker, routed, count);
	weir_balance(worker, routed, count, arrival->now_ps);
	for (const struct weir_routed *r = routed; r < routed + count; r++) {
		struct rte_mbuf *frame = r->frame;

		if (unlikely(r->hop == NULL)) {
			weir_arrival_drop(arrival, frame, WEIR_DROP_no_link);
			continue;
		}

		struct weir_frame_meta *meta = weir_frame_meta(frame);
		const uint64_t bytes = meta->bytes;
		const uint16_t port = r->hop->port;

		group_bytes[r->route - WEIR_ROUTE_GROUP] += bytes;
		egresses[port].balanced_bytes += bytes;
		burst->frames[kept] = frame;
		burst->queues[kept++] = weir_queue_key(meta->priority, port);
		meta->egress = port;
	}
	return (unsigned int)kept;
}

bool weir_lag_choose_member(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	const struct weir_switch_worker *worker = arrival->worker;
	struct weir_routed routed;
	struct weir_burst burst;

	describe(&routed, frame, worker->routes->groups,
		 weir_lag_route(worker->routes,
				worker->sw->port_config[weir_frame_meta(frame)->egress].lag));
	return choose(arrival, &routed, 1, &burst, 0) == 1;
}

unsigned int weir_lag_choose_members(const struct weir_arrival *arrival, struct weir_burst *burst,
				     unsigned int count)
{
	const struct weir_port_config *port_config = arrival->worker->sw->port_config;
	const struct weir_route_group *groups = arrival->worker->routes->groups;
	const uint32_t first_route = weir_lag_route(arrival->worker->routes, 1);
	struct weir_routed routed[WEIR_BURST], *next = routed;
	unsigned int kept = 0;

	for (size_t i = 0; i < count; i++) {
		const unsigned int lag = port_config[burst->queues[i] / WEIR_PRIORITIES].lag;

		if (lag != 0) {
			describe(next++, burst->frames[i], groups, first_route + lag - 1);
			continue;
		}
		burst->frames[kept] = burst->frames[i];
		burst->queues[kept++] = burst->queues[i];
	}
	return next > routed ? choose(arrival, routed, (unsigned int)(next - routed), burst, kept)
			     : kept;
}
