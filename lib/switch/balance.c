/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing among a route's next hops by hash, or frame by frame. flowlets.c has the third way. */
#include "switch/balance.h"

#include <math.h>

#include "switch/ipv4_avx2.h"

#define REHASHES 8
/* Spraying takes queues that differ by less than this many of the longest frames as equal. */
#define SPRAY_BAND_FRAMES 4
/* For a burst of this many frames, it pays to look at all of a group's queues once. */
#define SPRAY_TABLE_FRAMES 8

/* One decision. */
struct choice {
	struct weir_switch_worker *worker;
	const struct weir_route_group *group;
	const struct weir_frame_meta *meta;
	uint64_t hash;
	uint64_t now_ps;
};

static inline bool is_up(const struct choice *c, const struct weir_next_hop *hop)
{
	return weir_hop_is_up(c->worker->sw->port_config, hop);
}

/* Weighted choice: maps `place`, which is below the total weight, to the index of a hop. */
static inline uint32_t hop_at(const struct weir_route_group *group, uint32_t place)
{
	uint32_t i = 0;

	while (place >= group->hops[i].weight)
		place -= group->hops[i++].weight;
	return i;
}

/*
 * The last resort, and the only way to a detour. Each hop draws an exponential time with its weight
 * as the rate, and the soonest wins, whichever of the others are there (rendezvous hashing).
 */
static const struct weir_next_hop *by_rendezvous_hash(const struct choice *c, uint64_t hash)
{
	const struct weir_next_hop *best = NULL;
	double soonest = INFINITY;

	for (uint32_t i = 0; i < c->group->hop_count; i++) {
		const struct weir_next_hop *hop = &c->group->hops[i];

		if (!is_up(c, hop))
			continue;

		const uint64_t draw = weir_mix64(hash + weir_adjacency_hash(&hop->via, hop->port));
		const double time = -log((double)(draw | 1) * 0x1p-64) / hop->live_weight;

		if (time < soonest) {
			best = hop;
			soonest = time;
		}
	}
	return best;
}

static inline const struct weir_next_hop *draw(const struct weir_route_group *group, uint64_t hash)
{
	return &group->hops[likely(group->uniform)
				    ? weir_hash_below(hash, group->hop_count)
				    : hop_at(group, weir_hash_below(hash, group->total_weight))];
}

/* Draws among all hops, up or not, until it finds one that is. So only a lost hop's flows move. */
__rte_noinline const struct weir_next_hop *weir_hop_by_hash(struct weir_switch_worker *worker,
							    const struct weir_routed *r)
{
	const struct choice c = {.worker = worker, .group = r->choices};
	uint64_t hash = r->hash;

	for (int i = 0; i < REHASHES && c.group->total_weight != 0;
	     i++, hash = weir_mix64(hash + 1)) {
		const struct weir_next_hop *hop = draw(c.group, hash);

		if (is_up(&c, hop))
			return hop;
	}
	return by_rendezvous_hash(&c, hash);
}

/* What waits at a port, in bands; far more than any queue if the frame's class is paused there. */
static uint64_t spray_cost(const struct choice *c, const struct weir_next_hop *hop)
{
	const struct weir_switch *sw = c->worker->sw;
	const struct weir_egress_status status =
		weir_read_egress_status(c->worker, hop->port, c->now_ps);

	return ((uint64_t)status.queued_cells * sw->spec->buffer.cell_bytes +
		((uint64_t)(status.paused >> c->meta->priority & 1) << WEIR_PAUSED_SHIFT)) /
	       ((uint64_t)SPRAY_BAND_FRAMES * sw->port_config[hop->port].max_frame_bytes);
}

/* The hop with the shortest queue. Of equals, the first from `first` on, which is up. */
static inline const struct weir_next_hop *shortest(const struct choice *c, uint32_t first)
{
	const struct weir_next_hop *best = NULL;
	uint64_t least = UINT64_MAX;

	for (uint32_t n = 0, i = first; n < c->group->hop_count && least > 0;
	     n++, i = i + 1 < c->group->hop_count ? i + 1 : 0) {
		const uint64_t cost = is_up(c, &c->group->hops[i])
					      ? spray_cost(c, &c->group->hops[i])
					      : UINT64_MAX;

		best = cost < least ? &c->group->hops[i] : best;
		least = RTE_MIN(cost, least);
	}
	return best;
}

/* What shortest() gives for each first hop. Queues do not change while a burst is balanced. */
struct shortest_hops {
	const struct weir_route_group *group; /* NULL until it is filled in */
	unsigned int priority;
	uint16_t hops[WEIR_MAX_SWITCH_PORTS];
};

static __rte_noinline void find_shortest_hops(const struct choice *c, struct shortest_hops *table)
{
	const struct weir_route_group *group = c->group;
	uint64_t costs[WEIR_MAX_SWITCH_PORTS], least = UINT64_MAX;
	uint32_t next = 0;

	for (uint32_t i = 0; i < group->hop_count; i++) {
		costs[i] = is_up(c, &group->hops[i]) ? spray_cost(c, &group->hops[i]) : UINT64_MAX;
		next = costs[i] < least ? i : next;
		least = RTE_MIN(costs[i], least);
	}
	for (uint32_t i = group->hop_count; i-- > 0;) {
		next = costs[i] == least ? i : next;
		table->hops[i] = (uint16_t)next;
	}
	table->group = group;
	table->priority = c->meta->priority;
}

static inline bool holds_for(const struct shortest_hops *table, const struct choice *c)
{
	return table->group == c->group && table->priority == c->meta->priority;
}

/*
 * Each flow has its own round-robin position. With a shared one, flows that alternate frame by
 * frame would each always get the same hop.
 */
static inline const struct weir_next_hop *
by_spraying(const struct choice *c, const struct shortest_hops *table, struct weir_flow_slot *slot)
{
	const struct weir_route_group *group = c->group;

	for (uint32_t i = 0; i < group->hop_count + REHASHES && group->total_weight != 0; i++) {
		const uint64_t turn = (c->hash >> 32) + slot->turn++;
		const uint32_t first =
			group->uniform ? turn % group->hop_count
				       : hop_at(group, weir_hash_below(turn * WEIR_GOLDEN,
								       group->total_weight));

		if (!is_up(c, &group->hops[first]))
			continue;
		if (c->worker->sw->spec->balance.spray == WEIR_SPRAY_ROUND_ROBIN)
			return &group->hops[first];
		return holds_for(table, c) ? &group->hops[table->hops[first]] : shortest(c, first);
	}
	return by_rendezvous_hash(c, weir_rng_next(&c->worker->rng));
}

static __rte_noinline void balance_spraying(struct weir_switch_worker *worker,
					    struct weir_routed *burst, unsigned int count,
					    uint64_t now_ps)
{
	const struct weir_balancer *balancer = &worker->balancer;
	struct shortest_hops table;

	/* Mostly, a burst's frames have the group and the priority of its first. */
	table.group = NULL;
	if (count >= SPRAY_TABLE_FRAMES && burst->choices != NULL &&
	    worker->sw->spec->balance.spray != WEIR_SPRAY_ROUND_ROBIN)
		find_shortest_hops(&(struct choice){worker, burst->choices,
						    weir_frame_meta(burst->frame), 0, now_ps},
				   &table);
	for (struct weir_routed *r = burst; r < burst + count; r++) {
		const struct choice c = {worker, r->choices, weir_frame_meta(r->frame), r->hash,
					 now_ps};

		if (r->choices != NULL)
			r->hop = by_spraying(&c, &table,
					     &balancer->flows[c.hash & balancer->flow_mask]);
	}
}

static __rte_noinline void balance_ecmp(struct weir_switch_worker *worker,
					struct weir_routed *burst, unsigned int count)
{
	const struct weir_port_config *port_config = worker->sw->port_config;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (unlikely(r->choices == NULL))
			continue;

		/* The first draw is nearly always the last. */
		const struct weir_next_hop *hop =
			likely(r->choices->total_weight != 0) ? draw(r->choices, r->hash) : NULL;

		r->hop = likely(hop != NULL && weir_hop_is_up(port_config, hop))
				 ? hop
				 : weir_hop_by_hash(worker, r);
	}
}

void weir_balance(struct weir_switch_worker *worker, struct weir_routed *burst, unsigned int count,
		  uint64_t now_ps)
{
	const enum weir_balance_mode mode = worker->sw->spec->balance.mode;

	if (mode == WEIR_BALANCE_ECMP)
		balance_ecmp(worker, burst, count);
	else if (mode == WEIR_BALANCE_FLOWLET)
		weir_balance_flowlets(worker, burst, count, now_ps);
	else
		balance_spraying(worker, burst, count, now_ps);
}

void weir_hash_bridged(const struct weir_switch_worker *worker, struct weir_routed *burst,
		       unsigned int count)
{
	const struct weir_flow_hasher *hasher = &worker->balancer.hasher;
	uint32_t left = (uint32_t)((UINT64_C(1) << count) - 1);

	if (worker->balancer.has_avx2 && count >= WEIR_IPV4_AVX2_MIN_FRAMES)
		left &= ~weir_ipv4_avx2_hash(hasher, burst, count);
	WEIR_FOR_EACH_BIT(i, left)
		burst[i].hash =
			weir_frame_hash(hasher, burst[i].frame, burst[i].ip - WEIR_ETHER_BYTES,
					burst[i].parsed.packet_bytes + WEIR_ETHER_BYTES);
}
