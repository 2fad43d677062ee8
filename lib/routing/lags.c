/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/lags.h"

#include <glib.h>

#include "routing/route_table.h"
#include "spec/link_group.h"

/* A multiple of every number up to 10, and of 12, 16, 32 and 64. */
#define WEIGHT_SCALE 20160

bool *weir_lags_enforce_min_links(const struct weir_lab *lab, const bool *down)
{
	bool *enforced = g_memdup2(down, lab->port_count * sizeof(*down));

	for (uint32_t l = 0; l < lab->lag_count; l++) {
		const struct weir_lag_spec *lag = &lab->lags[l];
		uint32_t up = 0;

		for (uint32_t i = 0; i < lag->member_count; i++)
			up += !down[lag->members[i]];
		for (uint32_t i = 0; up < lag->min_links && i < lag->member_count; i++) {
			WEIR_FOR_EACH_IN_LINK_GROUP(end, lab, lag->members[i])
				enforced[end.port] = true;
		}
	}
	return enforced;
}

/* A LAG keeps the weight that its hop had, and its members share that. */
uint32_t weir_lags_expand_hops(const struct weir_lab *lab, uint32_t node,
			       struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS], uint32_t count)
{
	const uint32_t first_port = lab->nodes[node].first_port;
	uint32_t expanded_count = 0;
	uint64_t divisor = 0;

	if (lab->nodes[node].sw.lag_count == 0)
		return count;

	g_autofree struct weir_next_hop *given = g_memdup2(hops, count * sizeof(*hops));

	for (uint32_t i = 0; i < count; i++) {
		const struct weir_lag_spec *lag = weir_port_lag(lab, first_port + given[i].port);
		const uint32_t members = lag != NULL ? lag->member_count : 1;

		for (uint32_t m = 0; m < members && expanded_count < WEIR_MAX_SWITCH_PORTS; m++) {
			struct weir_next_hop *hop = &hops[expanded_count++];

			*hop = given[i];
			hop->port = lag != NULL ? lag->members[m] - first_port : hop->port;
			hop->weight = given[i].weight * (WEIGHT_SCALE / members);
			divisor = weir_gcd(hop->weight, divisor);
		}
	}
	for (uint32_t i = 0; divisor > 1 && i < expanded_count; i++)
		hops[i].weight /= divisor;
	return expanded_count;
}

void weir_lags_add_groups(const struct weir_lab *lab, const bool *down, struct weir_routes *routes)
{
	for (uint32_t l = 0; l < lab->lag_count; l++) {
		const struct weir_lag_spec *lag = &lab->lags[l];
		const struct weir_node_spec *node = &lab->nodes[lag->node];
		struct weir_next_hop hops[WEIR_MAX_LAG_MEMBERS];

		if (node->kind != WEIR_NODE_SWITCH)
			continue;
		for (uint32_t i = 0; i < lag->member_count; i++)
			hops[i] = (struct weir_next_hop){
				.port = lag->members[i] - node->first_port,
				.weight = 1,
				.live_weight = down == NULL || !down[lag->members[i]],
			};
		weir_routes_append_group(&routes[lag->node], hops, lag->member_count);
	}
}
