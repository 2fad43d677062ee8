/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/lacp/aggregator.h"

#include "base/rng.h"
#include "spec/lag.h"

#define COUNT_MASK UINT64_C(0xff)

_Static_assert(WEIR_MAX_LAG_MEMBERS <= COUNT_MASK, "the count of members must fit");

/* A partner's port that does not aggregate is like no other, so its number counts too. */
static uint64_t hash_of(const struct weir_lacp_info *partner)
{
	const uint64_t port = (partner->state & WEIR_LACP_AGGREGATION) != 0 ? 0 : partner->port + 1;
	const uint64_t system = weir_mix64(partner->system << 16 | partner->system_priority);

	return weir_mix64(system + (port << 16 | partner->key)) & ~COUNT_MASK;
}

bool weir_aggregator_join(struct weir_aggregator *aggregator, const struct weir_lacp_info *partner)
{
	const uint64_t hash = hash_of(partner);
	uint64_t claim = atomic_load(&aggregator->claim);

	do {
		if ((claim & COUNT_MASK) != 0 && (claim & ~COUNT_MASK) != hash)
			return false;
	} while (!atomic_compare_exchange_weak(&aggregator->claim, &claim,
					       hash | ((claim & COUNT_MASK) + 1)));
	return true;
}

void weir_aggregator_leave(struct weir_aggregator *aggregator)
{
	atomic_fetch_sub(&aggregator->claim, 1);
}
