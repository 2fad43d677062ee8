/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/bond.h"

#include "base/rng.h"
#include "host/state.h"
#include "spec/lag.h"

static const struct weir_lag_spec *lag_of(const struct weir_host *host)
{
	return weir_port_lag(host->lab, host->lab->nodes[host->index].first_port);
}

struct weir_host *weir_host_member(struct weir_host *host, uint32_t port)
{
	for (uint32_t i = host->lab->nodes[host->index].first_port; i < port; i++)
		host = host->next_member;
	return host;
}

static uint64_t hash_of(const struct weir_host *host, uint32_t qpn)
{
	return weir_mix64(weir_mix64(host->port.spec->mac) + qpn);
}

void weir_bond_choose_member(struct weir_flow_end *end, bool sends)
{
	struct weir_host *host = end->host;

	if (host->next_member == NULL)
		return;

	const struct weir_lag_spec *lag = lag_of(host);
	const uint64_t number = lag->balance == WEIR_BOND_ROUND_ROBIN
					? host->pending.dealt_to_members[sends]++
					: hash_of(host, end->qpn);

	end->member = (uint8_t)(number % lag->member_count);
}

/*
 * The mask of the members that flow ends may use. A LAG that is short of its `min_links` is down.
 * Its frames then go to the members that have failed, and are lost as on any link that is down.
 */
static uint64_t eligible_members(const struct weir_host *primary)
{
	uint64_t up = 0, down = 0, bit = 1;

	WEIR_FOR_EACH_MEMBER(member, primary) {
		*(weir_port_has_link(&member->port) ? &up : &down) |= bit;
		bit <<= 1;
	}
	return (uint32_t)__builtin_popcountll(up) >= lag_of(primary)->min_links ? up : down;
}

/*
 * The flow's own member if that is eligible, or else the one that hashes highest with it. So a
 * member that fails or returns moves no flow between the others.
 */
static struct weir_host *member_for(struct weir_host *primary, uint64_t eligible, uint32_t own,
				    uint32_t qpn)
{
	struct weir_host *best = primary;
	uint64_t best_score = 0;
	uint32_t index = 0;

	WEIR_FOR_EACH_MEMBER(member, primary) {
		const uint64_t score =
			index == own ? UINT64_MAX : weir_mix64(hash_of(primary, qpn) + index) / 2;

		if ((eligible >> index++ & 1) != 0 && score >= best_score) {
			best = member;
			best_score = score;
		}
	}
	return best;
}

static void place(struct weir_host *primary, struct weir_flow_end *end, uint64_t eligible,
		  uint64_t now_ps)
{
	if (end == NULL || end->ops->move == NULL)
		return;

	struct weir_host *member = member_for(primary, eligible, end->member, end->qpn);

	if (member != end->host)
		weir_flow_end_move(end, member, now_ps);
}

void weir_bond_rebalance(struct weir_host *primary, uint64_t now_ps)
{
	const uint64_t eligible = eligible_members(primary);
	struct weir_resolver *resolver = &primary->resolver;
	struct weir_host *member = member_for(primary, eligible, 0, 0);

	if (member != resolver->member)
		weir_sender_move(resolver->member, member, &resolver->sender, now_ps);
	resolver->member = member;
	place(primary, primary->manager, eligible, now_ps);
	for (uint32_t i = 0; i < primary->flow_end_count; i++)
		place(primary, primary->flow_ends[i], eligible, now_ps);
}
