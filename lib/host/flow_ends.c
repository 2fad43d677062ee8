/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding flow ends to a host's table, and removing them, while the host runs. */
#include <glib.h>

#include "base/alloc.h"
#include "host/state.h"
#include "port/shards.h"

#define SENDERS_PER_FLOW_END 3
#define TIMERS_PER_FLOW_END 2

void *weir_host_add_flow_end(struct weir_host *host, const struct weir_flow_end_ops *ops,
			     size_t bytes)
{
	GPtrArray *all = host->pending.flow_ends;
	uint32_t index = host->pending.first_free;

	while (index < all->len && all->pdata[index] != NULL)
		index += host->shard_count;

	struct weir_flow_end *end =
		WEIR_FIRST_QPN + index < WEIR_QPN_MASK ? weir_alloc_lines(1, bytes) : NULL;

	if (end == NULL)
		return NULL;
	*end = (struct weir_flow_end){.host = host, .ops = ops, .qpn = WEIR_FIRST_QPN + index};
	if (index >= all->len)
		g_ptr_array_set_size(all, (int)index + 1);
	all->pdata[index] = end;
	host->pending.first_free = index + host->shard_count;
	return end;
}

/* The host in whose table the flow end is. */
static struct weir_host *home_of(const struct weir_flow_end *end)
{
	return end->is_on_twin ? end->host->twin : end->host->primary;
}

void weir_flow_end_free(struct weir_flow_end *end)
{
	if (end == NULL)
		return;
	if (end->ops->release != NULL)
		end->ops->release(end);

	struct weir_host_pending *pending = &home_of(end)->pending;
	const uint32_t index = end->qpn - WEIR_FIRST_QPN;

	pending->flow_ends->pdata[index] = NULL;
	pending->first_free = RTE_MIN(pending->first_free, index);
	free(end);
}

void weir_host_free_spare_tables(struct weir_host *host)
{
	struct weir_host_pending *pending = &host->pending;

	g_clear_pointer(&pending->table, g_free);
	weir_timers_free(&pending->waiting);
	weir_timers_free(&pending->timers);
	weir_neighbours_free(&pending->neighbours);
}

static bool is_new(const struct weir_host *host, const struct weir_flow_end *end)
{
	return end != NULL && weir_host_flow_end(host, end->qpn) == NULL;
}

/* A host's first shard resolves the next hops for all of its shards. */
static int prepare_shard(struct weir_host *host, struct weir_host *first)
{
	struct weir_host_pending *pending = &host->pending;
	GPtrArray *all = pending->flow_ends;

	weir_host_free_spare_tables(host);
	while (all->len > 0 && all->pdata[all->len - 1] == NULL)
		g_ptr_array_remove_index(all, all->len - 1);
	pending->table = g_memdup2(all->pdata, all->len * sizeof(void *));
	pending->table_count = all->len;
	for (uint32_t i = 0; i < all->len; i++) {
		if (is_new(host, pending->table[i]))
			weir_resolver_want_next_hop(first, pending->table[i]);
	}

	/* The resolver and the connection manager together count as one more flow end. */
	int rc = weir_timers_reserve(&pending->timers, TIMERS_PER_FLOW_END * (all->len + 1));

	/* Any member of a LAG may have to send for them all. */
	WEIR_FOR_EACH_MEMBER(member, host) {
		struct weir_timers *waiting = &member->pending.waiting;

		weir_timers_free(waiting);
		rc = rc ?: weir_timers_reserve(waiting, SENDERS_PER_FLOW_END * (all->len + 1));
	}
	return rc;
}

int weir_host_prepare(struct weir_host *host)
{
	int rc = 0;

	WEIR_FOR_EACH_SHARD(shard, &host->port)
		rc = rc ?: prepare_shard(weir_host_of(shard), host);
	weir_neighbours_extend(&host->pending.neighbours, &host->resolver.neighbours);
	return rc;
}

static void follow_dcbx(struct weir_flow_end *end, uint64_t now_ps)
{
	const struct weir_roce_class *class = &home_of(end)->roce_class;

	if (end->follows_dcbx && class->is_chosen)
		end->ops->set_class(end, class->priority, class->dscp, now_ps);
}

void weir_host_attach(struct weir_host *host, uint64_t now_ps)
{
	struct weir_host_pending *pending = &host->pending;
	struct weir_flow_end **table = pending->table;

	WEIR_FOR_EACH_MEMBER(member, host)
		weir_timers_swap_storage(&member->waiting, &member->pending.waiting);
	weir_timers_swap_storage(&host->timers, &pending->timers);
	weir_neighbours_swap_table(&host->resolver.neighbours, &pending->neighbours);
	for (uint32_t i = 0; i < pending->table_count; i++) {
		if (table[i] == weir_host_flow_end(host, WEIR_FIRST_QPN + i))
			continue;
		follow_dcbx(table[i], now_ps);
		if (table[i]->ops->attach != NULL)
			table[i]->ops->attach(table[i]);
	}
	pending->table = host->flow_ends;
	WEIR_FOR_EACH_MEMBER(member, host) {
		member->manager = pending->manager;
		member->uet = pending->uet;
		member->flow_ends = table;
		member->flow_end_count = pending->table_count;
	}
	if (host->next_member != NULL)
		weir_bond_rebalance(host, now_ps);
}

void weir_flow_end_move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	end->ops->move(end, to, now_ps);
	end->is_on_twin ^= to == end->host->twin;
	end->host = to;
}

void weir_host_link_changed(struct weir_port *port, uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port)->primary;

	if (host->next_member != NULL)
		weir_bond_rebalance(host, now_ps);
	for (uint32_t i = 0; i < host->flow_end_count; i++) {
		struct weir_flow_end *end = host->flow_ends[i];

		if (end != NULL && end->ops->link_changed != NULL)
			end->ops->link_changed(end, now_ps);
	}
}

void weir_flow_end_stop(struct weir_flow_end *end)
{
	if (end->ops->stop != NULL)
		end->ops->stop(end);
}

void weir_flow_end_detach(struct weir_flow_end *end)
{
	weir_flow_end_stop(end);
	if (end->ops->detach != NULL)
		end->ops->detach(end);
	home_of(end)->flow_ends[end->qpn - WEIR_FIRST_QPN] = NULL;
}

void weir_host_move_roce(struct weir_port *port, unsigned int priority, unsigned int dscp,
			 uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port)->primary;

	host->roce_class = (struct weir_roce_class){true, (uint8_t)priority, (uint8_t)dscp};
	for (uint32_t i = 0; i < host->flow_end_count; i++) {
		if (host->flow_ends[i] != NULL)
			follow_dcbx(host->flow_ends[i], now_ps);
	}
}
