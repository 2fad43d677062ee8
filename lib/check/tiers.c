/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/tiers.h"

#include <glib.h>
#include <math.h>

uint32_t *weir_tiers_find(const struct weir_lab *lab)
{
	uint32_t *tiers = g_new0(uint32_t, lab->node_count);
	uint32_t *queue = g_new(uint32_t, lab->node_count), queued = 0;

	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (lab->nodes[node].kind == WEIR_NODE_HOST)
			queue[queued++] = node;
	}
	for (uint32_t i = 0; i < queued; i++) {
		WEIR_FOR_EACH_LINK(port, lab, queue[i]) {
			const uint32_t far = weir_far_node(lab, port);

			if (lab->nodes[far].kind == WEIR_NODE_SWITCH && tiers[far] == 0) {
				tiers[far] = tiers[queue[i]] + 1;
				queue[queued++] = far;
			}
		}
	}
	for (uint32_t node = 0; node < lab->node_count; node++)
		tiers[node] += lab->nodes[node].kind == WEIR_NODE_SWITCH && tiers[node] == 0;
	g_free(queue);
	return tiers;
}

double weir_oversubscription(const struct weir_lab *lab, const uint32_t *tiers, uint32_t node)
{
	uint64_t down_bps = 0, up_bps = 0;

	WEIR_FOR_EACH_LINK(port, lab, node) {
		const bool down = tiers[weir_far_node(lab, port)] < tiers[node];

		*(down ? &down_bps : &up_bps) += lab->ports[port].speed_bps;
	}
	return down_bps > 0 && up_bps > 0 ? (double)down_bps / (double)up_bps : NAN;
}
