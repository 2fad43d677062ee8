/* SPDX-License-Identifier: BSD-3-Clause */
/* Flowlet switching: a flow that has been silent for a while takes the least loaded next hop. */
#include <assert.h>

#include "switch/balance.h"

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
/* The backlog that a failed port is treated as having: far more than a paused one. */
#define FAILED_BYTES (UINT64_C(1) << 52)
/* A rank is a hop's cost, above this many bits for its place in the group. */
#define HOP_BITS 9
#define HOP_MASK ((1U << HOP_BITS) - 1)

static_assert(WEIR_MAX_SWITCH_PORTS <= 1 << HOP_BITS, "a rank has room for any hop of a group");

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

	cache->burst = worker->balancer.burst;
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
	const uint32_t first = weir_hash_below(weir_rng_next(&f->worker->rng), count);
	const struct weir_next_hop *hop = group->hops;
	uint64_t *nodes = ranking->nodes, paused = 0, least = UINT64_MAX;

	for (uint32_t i = 0; i < count; i++, hop++) {
		const struct weir_egress_cache *cache = cache_of(f, hop);
		uint64_t cost = cache->backlog_bytes + cache->load_bytes + advance_bytes +
				((cache->paused >> priority & 1) << WEIR_PAUSED_SHIFT);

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
	for (size_t n = count; !is_alone && n-- > 2;)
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

/* Charges the best hop for a flowlet, and updates the tournament's nodes above it. */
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
		r->hop = weir_hop_by_hash(f->worker, r);
		return true;
	}

	struct weir_egress_cache *cache = cache_of(f, hop);

	if (unlikely(hop->live_weight == 0 || cache->backlog_bytes == FAILED_BYTES))
		return false;
	cache->load_bytes += weir_frame_meta(r->frame)->bytes;
	r->hop = hop;
	return true;
}

/* `is_alone` says that there is only one frame, which needs no tournament. */
static __rte_always_inline void choose_flowlets(struct weir_switch_worker *worker,
						struct weir_routed *burst, unsigned int count,
						uint64_t now_ps, bool is_alone)
{
	struct weir_balancer *balancer = &worker->balancer;
	const struct flowlets f = {
		worker, worker->egresses, balancer->flows, balancer->flow_mask, ++balancer->burst,
		now_ps};
	const uint64_t until_ps = now_ps + worker->sw->spec->balance.idle_ps;
	uint64_t nodes[2 * WEIR_MAX_SWITCH_PORTS], begun = 0;
	struct ranking ranking = {.nodes = nodes};
	uint32_t balanced = 0, continuing = 0;

	/* Nothing branches on what a slot holds, so the cache misses of the table overlap. */
	for (uint32_t i = 0, bit = 1; i < count; i++, bit <<= 1) {
		if (unlikely(burst[i].choices == NULL))
			continue;

		struct weir_flow_slot *slot = slot_of(&f, &burst[i]);

		balanced |= bit;
		continuing |= bit & -(uint32_t)(now_ps < slot->until_ps);
		slot->until_ps = until_ps;
	}
	WEIR_FOR_EACH_BIT(i, balanced & ~continuing)
		begun += begin_flowlet(&f, &ranking, &burst[i], is_alone);
	WEIR_FOR_EACH_BIT(i, continuing) {
		if (unlikely(!continue_flowlet(&f, &burst[i])))
			begun += begin_flowlet(&f, &ranking, &burst[i], is_alone);
	}
	balancer->flowlets += begun;
}

__rte_noinline void weir_balance_flowlets(struct weir_switch_worker *worker,
					  struct weir_routed *burst, unsigned int count,
					  uint64_t now_ps)
{
	if (count == 1)
		choose_flowlets(worker, burst, 1, now_ps, true);
	else
		choose_flowlets(worker, burst, count, now_ps, false);
}
