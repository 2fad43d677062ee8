/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet's first router may send it by way of a random waypoint: always (Valiant, 1982), or when
 * that looks quicker (UGAL: Singh, 2005).
 */
#include "switch/direct/state.h"

#define UNREACHABLE (UINT64_C(1) << 48)

/* The least that is known to wait on any way to a target, in bytes. */
static uint64_t backlog_towards(const struct weir_arrival *arrival, uint32_t target)
{
	const struct weir_switch_worker *worker = arrival->worker;
	const struct weir_route_group *group = weir_direct_hops(worker, target);
	const uint32_t far_group = weir_target_group(worker->router->direct->fabric, target);
	uint64_t least_bytes = UNREACHABLE;

	for (const struct weir_next_hop *hop = group->hops; hop < group->hops + group->hop_count;
	     hop++) {
		if (weir_hop_is_up(worker->sw->port_config, hop))
			least_bytes =
				RTE_MIN(least_bytes,
					weir_queued_bytes(arrival, hop->port) +
						weir_noticed_bytes(arrival, hop->port, far_group));
	}
	return least_bytes;
}

/* What waits along a path in a torus, if each link is like this router's own in its direction. */
static uint64_t backlog_in_torus(const struct weir_arrival *arrival, uint32_t from, uint32_t to)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	const struct weir_direct_spec *fabric = router->fabric;
	uint64_t total_bytes = 0;

	for (uint32_t dimension = 0; dimension < fabric->dimensions; dimension++) {
		const uint32_t forward = fabric->leaf_hosts + 2 * dimension;
		uint64_t least_bytes = UINT64_MAX;

		for (uint32_t port = forward; port < forward + 2; port++) {
			const uint32_t hops =
				weir_torus_hops(fabric, from, to, &router->links[port]);

			if (2 * hops <= fabric->shape[dimension])
				least_bytes = RTE_MIN(least_bytes,
						      hops * weir_queued_bytes(arrival, port));
		}
		total_bytes += least_bytes;
	}
	return total_bytes;
}

/* UGAL. In a dragonfly only the backlog towards the waypoint is known, so it counts twice. */
static bool detour_is_quicker(const struct weir_arrival *arrival, uint32_t waypoint,
			      uint64_t first_leg_bytes, uint32_t destination)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	const uint64_t bias_bytes = router->fabric->ugal_bias_bytes;

	if (router->fabric->topology != WEIR_TORUS)
		return backlog_towards(arrival, destination) > 2 * first_leg_bytes + bias_bytes;
	return backlog_in_torus(arrival, router->index, destination) >
	       backlog_in_torus(arrival, router->index, waypoint) +
		       backlog_in_torus(arrival, waypoint, destination) + bias_bytes;
}

/* Whether the flow may change its path with this packet, by the router's `balance.mode`. */
static bool may_change_path(const struct weir_arrival *arrival, struct weir_detour_slot *slot)
{
	const struct weir_balance_spec *balance = &arrival->worker->sw->spec->balance;
	const bool was_idle = arrival->now_ps >= slot->until_ps;

	slot->until_ps = arrival->now_ps + balance->idle_ps;
	return was_idle || balance->mode == WEIR_BALANCE_SPRAY;
}

uint16_t weir_choose_waypoint(const struct weir_arrival *arrival, uint32_t destination,
			      uint64_t hash)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	const struct weir_balance_spec *balance = &arrival->worker->sw->spec->balance;
	const struct weir_direct_spec *fabric = router->fabric;
	struct weir_detour_slot *slot = &router->slots[hash & (balance->table_entries - 1)];
	const bool may_change = may_change_path(arrival, slot);

	slot->turn += may_change && balance->mode != WEIR_BALANCE_ECMP;

	/* Steps of the golden ratio spread any run of a flow's draws evenly over the waypoints. */
	const uint64_t draw = weir_mix64(hash) + slot->turn * WEIR_GOLDEN;
	const uint32_t waypoint =
		weir_direct_waypoint(fabric, router->index, destination, (uint32_t)(draw >> 32));
	const uint64_t detour_bytes = backlog_towards(arrival, waypoint);

	if (may_change)
		slot->detours = fabric->routing == WEIR_ROUTING_VALIANT ||
				detour_is_quicker(arrival, waypoint, detour_bytes, destination);
	if (fabric->routing == WEIR_ROUTING_UGAL && !slot->detours)
		return WEIR_NO_WAYPOINT;
	return detour_bytes != UNREACHABLE ? (uint16_t)waypoint : WEIR_NO_WAYPOINT;
}
