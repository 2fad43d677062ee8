/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing among a route's next hops: by hash, by flowlet or frame by frame. */
#include <assert.h>
#include <math.h>

#include "switch/router.h"

#define REHASHES 8
/*
 * A port's load estimate decays by 1/8 each tick. A tick is the time to send this many frames of
 * the port's largest size.
 */
#define LOAD_TICK_FRAMES 24
#define LOAD_TICKS_TO_NOTHING 128
/*
 * A new flowlet is charged as if this many frames of it had gone already. Otherwise all that begin
 * together would find the same port best.
 */
#define FLOWLET_ADVANCE_FRAMES 32
/* Spraying takes queues that differ by less than this many of the longest frames as equal. */
#define SPRAY_BAND_FRAMES 4
/* For a burst of this many frames, it pays to look at all of a group's queues once. */
#define SPRAY_TABLE_FRAMES 8
/* A paused port is treated as having a backlog of 2^PAUSED_SHIFT, and a failed one far more. */
#define PAUSED_SHIFT 40
#define FAILED_BYTES (UINT64_C(1) << 52)
#define HOP_BITS 9
#define HOP_MASK ((1U << HOP_BITS) - 1)

static_assert(WEIR_MAX_SWITCH_PORTS <= 1 << HOP_BITS, "a group has a hop for each port at most");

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

static inline uint32_t scaled(uint64_t hash, uint32_t bound)
{
	return (uint32_t)((hash >> 32) * bound >> 32);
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
				    ? scaled(hash, group->hop_count)
				    : hop_at(group, scaled(hash, group->total_weight))];
}

/* Draws among all hops, up or not, until it finds one that is. So only a lost hop's flows move. */
static __rte_noinline const struct weir_next_hop *by_hash(struct weir_switch_worker *worker,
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

static void decay_load(struct weir_egress_cache *cache, const struct weir_port_config *port_config,
		       uint64_t now_ps)
{
	const uint64_t tick_ps =
		weir_bytes_to_ps((uint64_t)LOAD_TICK_FRAMES * port_config->max_frame_bytes,
				 port_config->spec->speed_bps);
	const uint64_t ticks = (now_ps - cache->decay_ps) / tick_ps + 1;

	if (ticks >= LOAD_TICKS_TO_NOTHING)
		cache->load_bytes = 0;
	for (uint64_t i = 0; i < ticks && cache->load_bytes != 0; i++)
		cache->load_bytes -= WEIR_DIV_CEIL(cache->load_bytes, 8);
	cache->decay_ps += ticks * tick_ps;
}

/* Queues do not change while a burst is balanced, so each port is looked at once in it. */
static __rte_noinline void refresh_cache(struct weir_switch_worker *worker, unsigned int port,
					 uint64_t now_ps)
{
	const struct weir_port_config *port_config = &worker->sw->port_config[port];
	const struct weir_egress_status status = weir_read_egress_status(worker, port, now_ps);
	struct weir_egress_cache *cache = &worker->egresses[port];

	cache->burst = worker->router->burst;
	cache->paused = status.paused;
	cache->backlog_bytes =
		weir_port_is_usable(port_config)
			? (uint64_t)status.queued_cells * worker->sw->spec->buffer.cell_bytes
			: FAILED_BYTES;
	if (now_ps >= cache->decay_ps)
		decay_load(cache, port_config, now_ps);
}

/* What is the same for all of a burst's flowlets. */
struct flowlets {
	struct weir_switch_worker *worker;
	struct weir_egress_cache *egresses;
	struct weir_flow_slot *slots;
	uint64_t slot_mask;
	uint64_t burst;
	uint64_t now_ps;
};

/*
 * The hops of the group that a burst last began a flowlet in, as a tournament: hop i is node
 * hop_count + i, and each node n below those holds the lesser of 2n and 2n + 1. So node 1 is the
 * best hop, and a flowlet changes only the nodes above the hop that it takes.
 */
struct ranking {
	const struct weir_route_group *group; /* NULL before the first */
	unsigned int priorities; /* for which it holds, as their pauses do not differ */
	uint32_t first; /* of equal hops, the first from this one on wins */
	uint64_t least; /* node 1 */
	uint64_t *nodes;
};

static __rte_always_inline struct weir_egress_cache *cache_of(const struct flowlets *f,
							      const struct weir_next_hop *hop)
{
	struct weir_egress_cache *cache = &f->egresses[hop->port];

	if (unlikely(cache->burst != f->burst))
		refresh_cache(f->worker, hop->port, f->now_ps);
	return cache;
}

/*
 * Weighs every hop of a group. A rank is a hop's cost and its place among equals in one number, so
 * that nothing branches on which is the least.
 */
static __rte_always_inline void rank_all(const struct flowlets *f, struct ranking *ranking,
					 const struct weir_route_group *group,
					 const struct weir_frame_meta *meta, bool is_alone)
{
	const uint64_t advance_bytes = (uint64_t)FLOWLET_ADVANCE_FRAMES * meta->bytes;
	const unsigned int priority = meta->priority;
	const size_t count = group->hop_count;
	const uint32_t first = scaled(weir_rng_next(&f->worker->rng), count);
	const struct weir_next_hop *hop = group->hops;
	uint64_t *nodes = ranking->nodes, paused = 0, least = UINT64_MAX;

	for (uint32_t i = 0; i < count; i++, hop++) {
		const struct weir_egress_cache *cache = cache_of(f, hop);
		uint64_t cost = cache->backlog_bytes + cache->load_bytes + advance_bytes +
				((cache->paused >> priority & 1) << PAUSED_SHIFT);

		if (hop->live_weight != 1)
			cost = hop->live_weight != 0 && cost < FAILED_BYTES
				       ? cost / hop->live_weight
				       : FAILED_BYTES;

		const uint64_t rank = cost << HOP_BITS | ((i - first) & HOP_MASK);

		least = RTE_MIN(least, rank);
		paused |= cache->paused;
		if (!is_alone)
			nodes[count + i] = rank;
	}
	for (size_t n = count - 1; !is_alone && n > 1; n--)
		nodes[n] = RTE_MIN(nodes[2 * n], nodes[2 * n + 1]);
	ranking->group = group;
	ranking->priorities = (paused >> priority & 1) != 0 ? 1U << priority : ~paused;
	ranking->first = first;
	ranking->least = least;
}

static inline uint32_t best_of(const struct ranking *ranking)
{
	return (ranking->least + ranking->first) & HOP_MASK;
}

/* Charges the best hop for a flowlet, and plays its matches again. */
static __rte_always_inline void rank_again(struct ranking *ranking, uint32_t weight,
					   uint64_t charge_bytes)
{
	uint64_t least = ranking->least +
			 ((likely(weight == 1) ? charge_bytes : charge_bytes / weight) << HOP_BITS);
	size_t n = ranking->group->hop_count + best_of(ranking);

	do {
		ranking->nodes[n] = least;
		least = RTE_MIN(least, ranking->nodes[n ^ 1]);
		n /= 2;
	} while (n > 1);
	ranking->least = least;
}

/* The group's hop through the slot's port, or NULL. */
static inline const struct weir_next_hop *hop_of(const struct weir_route_group *group,
						 const struct weir_flow_slot *slot)
{
	if (likely(slot->turn < group->hop_count && group->hops[slot->turn].port == slot->port))
		return &group->hops[slot->turn];
	for (uint32_t i = 0; i < group->hop_count; i++) {
		if (group->hops[i].port == slot->port)
			return &group->hops[i];
	}
	return NULL;
}

static inline struct weir_flow_slot *slot_of(const struct flowlets *f, const struct weir_routed *r)
{
	return &f->slots[r->hash & f->slot_mask];
}

/* Sets the hop of a frame that begins a flowlet. Returns whether one is up. */
static __rte_always_inline bool begin_flowlet(const struct flowlets *f, struct ranking *ranking,
					      struct weir_routed *r, bool is_alone)
{
	const struct weir_frame_meta *meta = weir_frame_meta(r->frame);
	struct weir_flow_slot *slot = slot_of(f, r);

	if (unlikely(r->choices != ranking->group ||
		     (ranking->priorities >> meta->priority & 1) == 0))
		rank_all(f, ranking, r->choices, meta, is_alone);
	if (unlikely(ranking->least >= FAILED_BYTES << HOP_BITS)) {
		slot->until_ps = 0;
		r->hop = NULL;
		return false;
	}

	const uint32_t best = best_of(ranking);
	const struct weir_next_hop *hop = &ranking->group->hops[best];
	const uint16_t port = hop->port;
	const uint64_t charge_bytes = (FLOWLET_ADVANCE_FRAMES + UINT64_C(1)) * meta->bytes;

	if (!is_alone)
		rank_again(ranking, hop->live_weight, charge_bytes);
	slot->turn = best;
	slot->port = port;
	f->egresses[port].load_bytes += charge_bytes;
	r->hop = hop;
	return true;
}

/* Sets the hop of a frame whose slot is in use. Returns false if that hop has gone down. */
static __rte_always_inline bool continue_flowlet(const struct flowlets *f, struct weir_routed *r)
{
	const struct weir_next_hop *hop = hop_of(r->choices, slot_of(f, r));

	/*
	 * A collision in the flowlet table: the slot belongs to a flow whose port is not on this
	 * route, so use ECMP. The slot's expiry has been renewed, which keeps this flow on its ECMP
	 * path for as long as it is busy.
	 */
	if (unlikely(hop == NULL)) {
		r->hop = by_hash(f->worker, r);
		return true;
	}

	struct weir_egress_cache *cache = cache_of(f, hop);

	if (unlikely(hop->live_weight == 0 || cache->backlog_bytes == FAILED_BYTES))
		return false;
	cache->load_bytes += weir_frame_meta(r->frame)->bytes;
	r->hop = hop;
	return true;
}

static __rte_always_inline void choose_flowlets(struct weir_switch_worker *worker,
						struct weir_routed *burst, unsigned int count,
						uint64_t now_ps, bool is_alone)
{
	struct weir_router *router = worker->router;
	const struct flowlets f = {worker,	    worker->egresses,
				   router->flows,   router->flow_mask,
				   ++router->burst, now_ps};
	const uint64_t until_ps = now_ps + worker->sw->spec->balance.idle_ps;
	uint64_t nodes[2 * WEIR_MAX_SWITCH_PORTS], begun = 0;
	struct ranking ranking = {.nodes = nodes};
	uint32_t balanced = 0, taken = 0;

	/* Nothing branches on what a slot holds, so the cache misses of the table overlap. */
	for (uint32_t i = 0, bit = 1; i < count; i++, bit <<= 1) {
		if (unlikely(burst[i].choices == NULL))
			continue;

		struct weir_flow_slot *slot = slot_of(&f, &burst[i]);

		balanced |= bit;
		taken |= bit & -(uint32_t)(now_ps < slot->until_ps);
		slot->until_ps = until_ps;
	}
	WEIR_FOR_EACH_BIT(i, balanced & ~taken)
		begun += begin_flowlet(&f, &ranking, &burst[i], is_alone);
	WEIR_FOR_EACH_BIT(i, taken) {
		if (unlikely(!continue_flowlet(&f, &burst[i])))
			begun += begin_flowlet(&f, &ranking, &burst[i], is_alone);
	}
	router->flowlets += begun;
}

static __rte_noinline void balance_flowlets(struct weir_switch_worker *worker,
					    struct weir_routed *burst, unsigned int count,
					    uint64_t now_ps)
{
	if (count == 1)
		choose_flowlets(worker, burst, 1, now_ps, true);
	else
		choose_flowlets(worker, burst, count, now_ps, false);
}

/* What waits at a port, in bands; far more than any queue if the frame's class is paused there. */
static uint64_t spray_cost(const struct choice *c, const struct weir_next_hop *hop)
{
	const struct weir_switch *sw = c->worker->sw;
	const struct weir_egress_status status =
		weir_read_egress_status(c->worker, hop->port, c->now_ps);

	return ((uint64_t)status.queued_cells * sw->spec->buffer.cell_bytes +
		((uint64_t)(status.paused >> c->meta->priority & 1) << PAUSED_SHIFT)) /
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
			group->uniform
				? turn % group->hop_count
				: hop_at(group, scaled(turn * WEIR_GOLDEN, group->total_weight));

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
	const struct weir_router *router = worker->router;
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
			r->hop =
				by_spraying(&c, &table, &router->flows[c.hash & router->flow_mask]);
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
				 : by_hash(worker, r);
	}
}

void weir_balance(struct weir_switch_worker *worker, struct weir_routed *burst, unsigned int count,
		  uint64_t now_ps)
{
	const enum weir_balance_mode mode = worker->sw->spec->balance.mode;

	if (mode == WEIR_BALANCE_ECMP)
		balance_ecmp(worker, burst, count);
	else if (mode == WEIR_BALANCE_FLOWLET)
		balance_flowlets(worker, burst, count, now_ps);
	else
		balance_spraying(worker, burst, count, now_ps);
}
