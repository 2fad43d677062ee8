/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a LAG's member for frames that are bridged to it. A route lists the members itself. */
#include "switch/lag.h"

#include "switch/balance.h"

static __rte_always_inline struct weir_routed describe(const struct weir_switch_worker *worker,
						       struct rte_mbuf *frame, uint32_t route)
{
	return (struct weir_routed){
		.frame = frame,
		.route = route,
		.choices = &worker->routes->groups[route - WEIR_ROUTE_GROUP],
		.hash = weir_frame_hash(&worker->balancer.hasher, weir_frame_data(frame),
					weir_frame_meta(frame)->bytes),
	};
}

/* After balancing. Sets the frame's egress, or else drops it and returns false. */
static __rte_always_inline bool take_member(const struct weir_arrival *arrival,
					    const struct weir_routed *r)
{
	struct weir_frame_meta *meta = weir_frame_meta(r->frame);

	if (unlikely(r->hop == NULL)) {
		weir_arrival_drop(arrival, r->frame, WEIR_DROP_no_link);
		return false;
	}
	meta->egress = r->hop->port;
	arrival->worker->balancer.group_bytes[r->route - WEIR_ROUTE_GROUP] += meta->bytes;
	arrival->worker->egresses[r->hop->port].balanced_bytes += meta->bytes;
	return true;
}

bool weir_lag_choose_member(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_routed routed = describe(
		worker, frame,
		weir_lag_route(worker->routes,
			       worker->sw->port_config[weir_frame_meta(frame)->egress].lag));

	weir_balance(worker, &routed, 1, arrival->now_ps);
	return take_member(arrival, &routed);
}

unsigned int weir_lag_choose_members(const struct weir_arrival *arrival, struct weir_burst *burst,
				     unsigned int count)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_port_config *port_config = worker->sw->port_config;
	struct weir_routed routed[WEIR_BURST];
	unsigned int kept = 0, balanced = 0;

	for (unsigned int i = 0; i < count; i++) {
		const unsigned int lag = port_config[burst->queues[i] / WEIR_PRIORITIES].lag;

		if (lag != 0) {
			routed[balanced++] = describe(worker, burst->frames[i],
						      weir_lag_route(worker->routes, lag));
			continue;
		}
		burst->frames[kept] = burst->frames[i];
		burst->queues[kept++] = burst->queues[i];
	}
	if (balanced > 0)
		weir_balance(worker, routed, balanced, arrival->now_ps);
	for (const struct weir_routed *r = routed; r < routed + balanced; r++) {
		if (!take_member(arrival, r))
			continue;
		burst->frames[kept] = r->frame;
		burst->queues[kept++] =
			weir_queue_key(weir_frame_meta(r->frame)->priority, r->hop->port);
	}
	return kept;
}
