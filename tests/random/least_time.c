/* SPDX-License-Identifier: BSD-3-Clause */
#include "least_time.h"

#include <search.h>
#include <stdlib.h>

#include <rte_common.h>

#include "base/time.h"

/* On the wire: a header, the FCS, the preamble and the gap; and the shortest frame with those. */
#define FRAMING_BYTES (14 + 4 + 8 + 12)
#define SHORTEST_BYTES 84U

/* From one host, for one size of packet. */
struct times {
	uint64_t key;
	uint64_t to_node_ps[];
};

static void *known;

static int compare_keys(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* From the first bit's leaving a port, until the node at the far end can act on the frame. */
static uint64_t hop_ps(const struct weir_lab *lab, const struct weir_port_spec *port,
		       uint32_t ip_bytes)
{
	const struct weir_node_spec *far = &lab->nodes[lab->ports[port->peer].node];
	const bool cuts_through = far->kind == WEIR_NODE_SWITCH && far->sw.cut_through;
	const uint64_t bytes = RTE_MAX(cuts_through ? 0 : ip_bytes + FRAMING_BYTES, SHORTEST_BYTES);
	const uint64_t bits_ps = 8 * bytes * WEIR_S / port->speed_bps - 1;

	/* A switch that cuts through counts its latency from the first bit. */
	return port->delay_ps +
	       (cuts_through ? RTE_MAX(bits_ps, far->latency_ps) : bits_ps + far->latency_ps);
}

/* By Bellman and Ford. */
static void find_times(uint64_t *to_node_ps, const struct weir_lab *lab, uint32_t from,
		       uint32_t ip_bytes)
{
	for (uint32_t node = 0; node < lab->node_count; node++)
		to_node_ps[node] = node == from ? lab->nodes[from].latency_ps : WEIR_S;
	for (bool improved = true; improved;) {
		improved = false;
		for (const struct weir_port_spec *port = lab->ports;
		     port < lab->ports + lab->port_count; port++) {
			if (port->peer == WEIR_NO_PORT)
				continue;

			const uint64_t time_ps =
				to_node_ps[port->node] + hop_ps(lab, port, ip_bytes);
			uint64_t *best_ps = &to_node_ps[lab->ports[port->peer].node];

			improved |= time_ps < *best_ps;
			*best_ps = RTE_MIN(*best_ps, time_ps);
		}
	}
}

uint64_t least_time_ps(const struct weir_lab *lab, uint32_t from, uint32_t to, uint32_t ip_bytes)
{
	const uint64_t key = (uint64_t)from << 32 | ip_bytes;
	struct times **found = tfind(&key, &known, compare_keys);

	if (found != NULL)
		return (*found)->to_node_ps[to];

	struct times *times = calloc(1, sizeof(*times) + lab->node_count * sizeof(uint64_t));

	if (times == NULL)
		abort();
	times->key = key;
	find_times(times->to_node_ps, lab, from, ip_bytes);
	if (tsearch(times, &known, compare_keys) == NULL)
		abort();
	return times->to_node_ps[to];
}

void least_time_forget(void)
{
	tdestroy(known, free);
	known = NULL;
}
