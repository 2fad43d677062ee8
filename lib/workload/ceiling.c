/* SPDX-License-Identifier: BSD-3-Clause */
/* How fast a graph could run if only its hosts' own links held it back. */
#include <math.h>
#include <stdlib.h>

#include "spec/way.h"
#include "workload/patterns.h"

/* How long each direction of a host's port, and of its scale-up link, is busy. */
struct busy {
	double tx_s, rx_s;
	double out_s, in_s;
};

struct volume {
	double bytes;
	double frames;
};

static struct volume edge_volume(const struct weir_graph *graph, uint32_t edge, uint32_t phase)
{
	const uint32_t steps = graph->steps(graph, edge, phase);
	const uint32_t alike = graph->uniform ? steps : 1;
	struct volume volume = {0};

	for (uint32_t i = 0; i < steps; i += alike) {
		const uint64_t bytes = graph->step(graph, edge, phase * graph->iterations, i).bytes;
		const uint64_t frames = WEIR_DIV_CEIL(bytes, graph->job->transport.pmtu_bytes) ?: 1;

		volume.bytes += (double)alike * (double)bytes;
		volume.frames += (double)alike * (double)frames;
	}
	return volume;
}

static double port_s(const struct weir_lab *lab, struct weir_rank rank, struct volume volume)
{
	return 8 * (volume.bytes + volume.frames * weir_rank_overhead_bytes(lab, rank)) /
	       weir_rank_speed_bps(lab, rank);
}

static void add_edge(const struct weir_graph *graph, const struct weir_lab *lab, uint32_t index,
		     uint32_t phase, struct busy *busy)
{
	const struct weir_edge *edge = &graph->edges[index];
	const struct weir_way way = weir_way_find(lab, graph->job, edge->from, edge->to);

	if (!way.on_wire && !way.crosses_server)
		return;

	const struct volume volume = edge_volume(graph, index, phase);

	if (way.on_wire) {
		busy[way.nic_node].tx_s +=
			port_s(lab, (struct weir_rank){.node = way.nic_node}, volume);
		busy[edge->to.node].rx_s += port_s(lab, edge->to, volume);
	}
	if (way.crosses_server) {
		const double length_s = 8 * volume.bytes / (double)lab->scale_up.speed_bps;

		busy[edge->from.node].out_s += length_s;
		busy[way.on_wire ? way.nic_node : edge->to.node].in_s += length_s;
	}
}

int weir_graph_least_s(const struct weir_graph *graph, const struct weir_lab *lab, double *least_s)
{
	struct busy *busy = calloc(lab->node_count, sizeof(*busy));

	*least_s = 0;
	if (busy == NULL)
		return -ENOMEM;
	for (uint32_t phase = 0; phase < graph->phases; phase++) {
		double most_s = 0;

		for (uint32_t edge = 0; edge < graph->edge_count; edge++)
			add_edge(graph, lab, edge, phase, busy);
		for (struct busy *host = busy; host < busy + lab->node_count; host++) {
			most_s = fmax(most_s, fmax(fmax(host->tx_s, host->rx_s),
						   fmax(host->out_s, host->in_s)));
			*host = (struct busy){0};
		}
		*least_s += most_s;
	}
	free(busy);
	return 0;
}
