/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing among a route's next hops: by hash, by flowlet or frame by frame. */
#include <math.h>

#include "switch/router.h"
#include "wire/roce.h"

#define REHASHES 8
/* 2^64 over the golden ratio. Any run of its multiples is spread evenly. */
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)
/* A port's load loses an eighth in the time of this many of its longest frames. */
#define LOAD_TICK_FRAMES 24
#define LOAD_TICKS_TO_NOTHING 128
/*
 * A new flowlet is charged as if this many frames of it had gone already. Otherwise all that begin
 * together would find the same port best.
 */
#define FLOWLET_ADVANCE_FRAMES 32
/* Spraying takes queues that differ by less than this many of the longest frames as equal. */
#define SPRAY_BAND_FRAMES 4
#define PAUSED_BYTES (UINT64_C(1) << 40)

/* One decision. */
struct choice {
	struct weir_switch_worker *worker;
	const struct weir_route_group *group;
	const struct weir_frame_meta *meta;
	uint64_t hash;
	uint64_t now_ps;
};

static inline uint64_t address_word(const uint8_t *at, bool v4)
{
	return v4 ? weir_get32(at) : weir_mix64(weir_get64(at)) + weir_get64(at + 8);
}

static inline uint64_t hash_flow(const uint8_t *ip, uint32_t bytes, uint32_t fields, uint64_t seed)
{
	const bool v4 = weir_ip_version(ip) == 4;
	const uint32_t l4_at = v4 ? (ip[0] & 0x0f) * 4 : WEIR_IPV6_BYTES;
	const uint8_t protocol = ip[v4 ? 9 : 6];
	const uint8_t *l4 = ip + l4_at;
	uint64_t rest = (fields & WEIR_HASH_PROTOCOL) != 0 ? protocol : 0;

	if ((fields & WEIR_HASH_SRC_IP) != 0)
		seed ^= address_word(ip + (v4 ? 12 : 8), v4) * GOLDEN;
	if ((fields & WEIR_HASH_DST_IP) != 0)
		seed += address_word(ip + (v4 ? 16 : 24), v4);
	/* All fragments of a packet must go one way, and only the first has the ports. */
	if ((protocol == WEIR_IP_UDP || protocol == WEIR_IP_TCP) && bytes >= l4_at + 4 &&
	    !(v4 && weir_ipv4_is_fragment(ip))) {
		rest |= (fields & WEIR_HASH_SRC_PORT) != 0 ? (uint64_t)weir_get16(l4) << 8 : 0;
		rest |= (fields & WEIR_HASH_DST_PORT) != 0 ? (uint64_t)weir_get16(l4 + 2) << 24 : 0;
		if ((fields & WEIR_HASH_QP) != 0 && protocol == WEIR_IP_UDP &&
		    weir_get16(l4 + 2) == WEIR_ROCE_UDP_PORT &&
		    bytes >= l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES)
			rest |= (uint64_t)weir_bth_qpn(l4 + WEIR_UDP_BYTES) << 40;
	}
	return weir_mix64(weir_mix64(seed) + rest);
}

static inline bool is_up(const struct choice *c, const struct weir_next_hop *hop)
{
	return hop->live_weight != 0 && weir_port_is_usable(&c->worker->sw->facts[hop->port]);
}

/* The hop that has `place`, below the total weight, when each has as many as its weight. */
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
static const struct weir_next_hop *among_live(const struct choice *c, uint64_t hash)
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

/* Draws among all hops, up or not, until it finds one that is. So only a lost hop's flows move. */
static inline const struct weir_next_hop *by_hash(const struct choice *c, uint64_t hash)
{
	const struct weir_route_group *group = c->group;

	for (int i = 0; i < REHASHES && group->total_weight != 0;
	     i++, hash = weir_mix64(hash + 1)) {
		const struct weir_next_hop *hop =
			&group->hops[group->uniform
					     ? scaled(hash, group->hop_count)
					     : hop_at(group, scaled(hash, group->total_weight))];

		if (likely(is_up(c, hop)))
			return hop;
	}
	return among_live(c, hash);
}

/* What waits at a port; far more than any queue if the frame's class is paused there. */
static inline uint64_t backlog_bytes(const struct choice *c, unsigned int port)
{
	const struct weir_port_view view = weir_view_port(c->worker, port, c->now_ps);

	return (uint64_t)view.queued_cells * c->worker->sw->spec->buffer.cell_bytes +
	       ((view.paused >> c->meta->priority & 1) != 0 ? PAUSED_BYTES : 0);
}

static __rte_noinline void fade(struct weir_egress_notes *notes,
				const struct weir_port_facts *facts, uint64_t now_ps)
{
	const uint64_t tick_ps = weir_bytes_to_ps(
		(uint64_t)LOAD_TICK_FRAMES * facts->max_frame_bytes, facts->spec->speed_bps);
	const uint64_t ticks = (now_ps - notes->fade_ps) / tick_ps + 1;

	if (ticks >= LOAD_TICKS_TO_NOTHING)
		notes->load_bytes = 0;
	for (uint64_t i = 0; i < ticks && notes->load_bytes != 0; i++)
		notes->load_bytes -= WEIR_DIV_CEIL(notes->load_bytes, 8);
	notes->fade_ps += ticks * tick_ps;
}

/* What this worker has lately sent to a port, fading with time. */
static inline uint64_t *load_bytes(const struct choice *c, unsigned int port)
{
	struct weir_egress_notes *notes = &c->worker->egresses[port];

	if (unlikely(c->now_ps >= notes->fade_ps))
		fade(notes, &c->worker->sw->facts[port], c->now_ps);
	return &notes->load_bytes;
}

static __rte_always_inline uint64_t flowlet_cost(const struct choice *c,
						 const struct weir_next_hop *hop)
{
	const uint64_t bytes = backlog_bytes(c, hop->port) + *load_bytes(c, hop->port) +
			       (uint64_t)FLOWLET_ADVANCE_FRAMES * c->meta->bytes;

	return hop->live_weight == 1 ? bytes : bytes / hop->live_weight;
}

static uint64_t spray_cost(const struct choice *c, const struct weir_next_hop *hop)
{
	return backlog_bytes(c, hop->port) /
	       ((uint64_t)SPRAY_BAND_FRAMES * c->worker->sw->facts[hop->port].max_frame_bytes);
}

/* The cheapest hop that is up. Of equals, the first from `first` on. */
static __rte_always_inline const struct weir_next_hop *
cheapest(const struct choice *c, uint32_t first,
	 uint64_t (*cost_of)(const struct choice *, const struct weir_next_hop *))
{
	const struct weir_next_hop *best = NULL;
	uint64_t least = UINT64_MAX;

	for (uint32_t n = 0, i = first; n < c->group->hop_count && least > 0;
	     n++, i = i + 1 < c->group->hop_count ? i + 1 : 0) {
		const uint64_t cost =
			is_up(c, &c->group->hops[i]) ? cost_of(c, &c->group->hops[i]) : UINT64_MAX;

		best = cost < least ? &c->group->hops[i] : best;
		least = RTE_MIN(cost, least);
	}
	return best;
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

static __rte_always_inline const struct weir_next_hop *by_flowlet(const struct choice *c,
								  struct weir_flow_slot *slot)
{
	const bool taken = c->now_ps < slot->until_ps;
	const struct weir_next_hop *hop = taken ? hop_of(c->group, slot) : NULL;

	slot->until_ps = c->now_ps + c->worker->sw->spec->balance.idle_ps;
	/* The slot's flow goes elsewhere. This one keeps it taken, so as not to move while busy. */
	if (unlikely(taken && hop == NULL))
		return by_hash(c, c->hash);
	if (unlikely(hop == NULL || !is_up(c, hop))) {
		hop = cheapest(c, scaled(weir_rng_next(&c->worker->rng), c->group->hop_count),
			       flowlet_cost);
		if (hop == NULL) {
			slot->until_ps = 0;
			return NULL;
		}
		slot->turn = (uint32_t)(hop - c->group->hops);
		slot->port = hop->port;
		*load_bytes(c, hop->port) += (uint64_t)FLOWLET_ADVANCE_FRAMES * c->meta->bytes;
		c->worker->router->flowlets++;
	}
	*load_bytes(c, hop->port) += c->meta->bytes;
	return hop;
}

/* Each flow goes round by itself. With one turn for all, flows in step would each keep one hop. */
static inline const struct weir_next_hop *by_spraying(const struct choice *c,
						      struct weir_flow_slot *slot)
{
	const struct weir_route_group *group = c->group;

	for (uint32_t i = 0; i < group->hop_count + REHASHES && group->total_weight != 0; i++) {
		const uint64_t turn = (c->hash >> 32) + slot->turn++;
		const uint32_t first =
			group->uniform ? turn % group->hop_count
				       : hop_at(group, scaled(turn * GOLDEN, group->total_weight));

		if (!is_up(c, &group->hops[first]))
			continue;
		if (c->worker->sw->spec->balance.spray == WEIR_SPRAY_ROUND_ROBIN)
			return &group->hops[first];
		return cheapest(c, first, spray_cost);
	}
	return among_live(c, weir_rng_next(&c->worker->rng));
}

static inline const struct weir_route_group *group_of(const struct weir_router *router,
						      uint32_t route)
{
	return &router->table->groups[route & ~WEIR_ROUTE_KIND_MASK];
}

static __rte_always_inline void choose(struct weir_switch_worker *worker, struct weir_routed *burst,
				       unsigned int count, enum weir_balance_mode mode,
				       uint64_t now_ps)
{
	const struct weir_router *router = worker->router;
	const uint32_t slot_mask = worker->sw->spec->balance.table_entries - 1;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (!weir_route_is_group(r->route))
			continue;

		const struct choice c = {worker, group_of(router, r->route),
					 weir_frame_meta(r->frame), r->hash, now_ps};

		if (c.group->hop_count == 1)
			r->hop = is_up(&c, c.group->hops) ? c.group->hops : NULL;
		else if (mode == WEIR_BALANCE_ECMP)
			r->hop = by_hash(&c, c.hash);
		else if (mode == WEIR_BALANCE_FLOWLET)
			r->hop = by_flowlet(&c, &router->flows[c.hash & slot_mask]);
		else
			r->hop = by_spraying(&c, &router->flows[c.hash & slot_mask]);
	}
}

void weir_balance(struct weir_switch_worker *worker, struct weir_routed *burst, unsigned int count,
		  uint64_t now_ps)
{
	const struct weir_balance_spec spec = worker->sw->spec->balance;
	const struct weir_router *router = worker->router;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (!weir_route_is_group(r->route) || group_of(router, r->route)->hop_count == 1)
			continue;
		r->hash = hash_flow(r->ip, r->parsed.packet_bytes, spec.fields, router->hash_seed);
		if (router->flows != NULL)
			rte_prefetch0(&router->flows[r->hash & (spec.table_entries - 1)]);
	}
	if (spec.mode == WEIR_BALANCE_FLOWLET)
		choose(worker, burst, count, WEIR_BALANCE_FLOWLET, now_ps);
	else
		choose(worker, burst, count, spec.mode, now_ps);
}
