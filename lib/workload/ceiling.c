/* SPDX-License-Identifier: BSD-3-Clause */
/* How fast a graph could run if only its hosts' own links held it back. */
#include <math.h>
#include <stdlib.h>

#include "spec/rank_path.h"
#include "spec/telemetry.h"
#include "workload/patterns.h"

struct volume {
	double bytes;
	double frames;
};

static struct volume edge_volume(const struct weir_graph *graph, uint32_t edge, uint32_t phase)
{
	const uint32_t steps = graph->steps(graph, edge, phase);
	struct volume volume = {0};

	for (struct weir_equal_steps alike = {0}; alike.next < steps;) {
		const uint64_t bytes =
			graph->step(graph, edge, phase * graph->iterations, alike.next).bytes;
		const uint64_t frames = WEIR_DIV_CEIL(bytes, graph->job->transport.pmtu_bytes) ?: 1;

		alike = graph->equal_steps(graph, edge, phase, alike.next);
		volume.bytes += (double)alike.count * (double)bytes;
		volume.frames += (double)alike.count * (double)frames;
	}
	return volume;
}

/* What one direction of a link must carry, and how fast it is. */
struct load {
	double payload_bits;
	double header_bits;
	double speed_bps;
};

enum direction {
	PORT_TX,
	PORT_RX,
	SCALE_UP_TX,
	SCALE_UP_RX,
	DIRECTIONS,
};

struct host_load {
	struct load loads[DIRECTIONS];
};

static void add_volume(struct load *load, struct volume volume, uint32_t header_bytes)
{
	load->payload_bits += 8 * volume.bytes;
	load->header_bits += 8 * volume.frames * header_bytes;
}

/* `placement` is the ranks in another order than the job's, or NULL. */
static void add_edge(const struct weir_graph *graph, const struct weir_lab *lab, uint32_t index,
		     uint32_t phase, const struct weir_rank *placement, struct host_load *hosts)
{
	const struct weir_edge *edge = &graph->edges[index];
	const struct weir_rank from = placement != NULL ? placement[edge->sender] : edge->from;
	const struct weir_rank to = placement != NULL ? placement[edge->receiver] : edge->to;
	const struct weir_rank_path path =
		weir_rank_path_find(lab, graph->job, from, to, edge->nic_node);

	if (!path.on_wire && !path.crosses_server)
		return;

	const struct volume volume = edge_volume(graph, index, phase);

	if (path.on_wire) {
		const uint32_t trace_bytes =
			weir_job_telemetry_bytes(lab, graph->job, path.nic_node, to.node);

		add_volume(&hosts[path.nic_node].loads[PORT_TX], volume,
			   weir_rank_overhead_bytes(lab, graph->job,
						    (struct weir_rank){.node = path.nic_node}) +
				   trace_bytes);
		add_volume(&hosts[to.node].loads[PORT_RX], volume,
			   weir_rank_overhead_bytes(lab, graph->job, to) + trace_bytes);
	}
	if (path.crosses_server) {
		add_volume(&hosts[from.node].loads[SCALE_UP_TX], volume, 0);
		add_volume(&hosts[path.on_wire ? path.nic_node : to.node].loads[SCALE_UP_RX],
			   volume, 0);
	}
}

/*
 * Sets the speeds of a host's links. An ideal ring or tree could spread its bytes over all the
 * job's links in a server, whatever its channels really do. So for those the links are summed as
 * one, at the server's first host.
 */
static void add_speeds(const struct weir_graph *graph, const struct weir_lab *lab, uint32_t node,
		       struct host_load *hosts)
{
	const struct weir_layout *layout = &graph->job->collective.layout;
	const bool pooled = layout->edges != NULL && layout->has_rank != NULL;
	const double port_bps = weir_rank_speed_bps(lab, (struct weir_rank){.node = node});

	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct load own = hosts[node].loads[direction];
		struct load *sum =
			&hosts[pooled ? node - lab->nodes[node].host.rail : node].loads[direction];
		const bool is_port = direction == PORT_TX || direction == PORT_RX;
		const bool is_idle = own.payload_bits + own.header_bits == 0;

		/* An unused link adds no speed, unless it is the NIC of a rank in such a sum. */
		if (is_idle && !(pooled && is_port && layout->has_rank[node]))
			continue;
		hosts[node].loads[direction] = (struct load){0};
		sum->payload_bits += own.payload_bits;
		sum->header_bits += own.header_bits;
		sum->speed_bps += is_port ? port_bps : (double)lab->scale_up.speed_bps;
	}
}

static void lengthen(struct weir_least_time *least, const struct load *load)
{
	if (load->speed_bps == 0)
		return;
	least->payload_s = fmax(least->payload_s, load->payload_bits / load->speed_bps);
	least->with_headers_s = fmax(least->with_headers_s,
				     (load->payload_bits + load->header_bits) / load->speed_bps);
}

/* `hosts` is scratch space, and is all zeros before and after. */
static struct weir_least_time least_time(const struct weir_graph *graph, const struct weir_lab *lab,
					 uint32_t phase, const struct weir_rank *placement,
					 struct host_load *hosts)
{
	struct weir_least_time least = {0};

	for (uint32_t edge = 0; edge < graph->edge_count; edge++)
		add_edge(graph, lab, edge, phase, placement, hosts);
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (lab->nodes[node].kind == WEIR_NODE_HOST)
			add_speeds(graph, lab, node, hosts);
	}
	for (struct host_load *host = hosts; host < hosts + lab->node_count; host++) {
		for (enum direction direction = 0; direction < DIRECTIONS; direction++)
			lengthen(&least, &host->loads[direction]);
		*host = (struct host_load){0};
	}
	return least;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct weir_rank *a = left, *b = right;

	return (a->node > b->node) - (a->node < b->node);
}

/*
 * Outside servers, a ring or a tree follows the order of its ranks, which may send it through a
 * host's port many times. That is no limit of the hardware, so the ceiling also tries the ranks
 * sorted by host. Returns those, to be freed, or NULL if the order does not matter.
 */
static struct weir_rank *place_by_host(const struct weir_job_spec *job)
{
	if (!weir_job_is_collective(job) || weir_job_is_point_to_point(job) ||
	    weir_job_is_in_network(job) || job->collective.layout.has_rank != NULL)
		return NULL;

	struct weir_rank *placement = g_memdup2(job->from.at, job->from.count * sizeof(*placement));

	qsort(placement, job->from.count, sizeof(*placement), compare_hosts);
	return placement;
}

void weir_graph_least_times(const struct weir_graph *graph, const struct weir_lab *lab,
			    struct weir_least_time *times)
{
	struct host_load *hosts = g_new0(struct host_load, lab->node_count);
	struct weir_rank *by_host = place_by_host(graph->job);

	for (uint32_t phase = 0; phase < graph->phases; phase++) {
		times[phase] = least_time(graph, lab, phase, NULL, hosts);
		if (by_host == NULL)
			continue;

		const struct weir_least_time other = least_time(graph, lab, phase, by_host, hosts);

		if (other.with_headers_s < times[phase].with_headers_s)
			times[phase] = other;
	}
	g_free(by_host);
	g_free(hosts);
}
