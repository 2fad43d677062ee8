/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/round_trip.h"

#include <glib.h>

struct distance {
	uint32_t hops; /* counting from 1; 0 for a node that has not been reached */
	uint64_t round_trip_ps;
};

/* Jitter counts in full: frames keep their order, so in a train each waits for the latest. */
static uint64_t impaired_ps(const struct weir_port_spec *port)
{
	return port->impair.delay_ps + port->impair.jitter_ps;
}

/* What a port's link, and the node at its far end, add to a round trip. */
static uint64_t hop_ps(const struct weir_lab *lab, const struct weir_port_spec *port,
		       uint32_t frame_bytes)
{
	const struct weir_port_spec *peer = &lab->ports[port->peer];
	const uint32_t wire_bytes =
		frame_bytes + WEIR_MIN_FRAME_BYTES + 2 * WEIR_FRAME_OVERHEAD_BYTES;

	return 2 * (port->delay_ps + lab->nodes[peer->node].latency_ps) + impaired_ps(port) +
	       impaired_ps(peer) + weir_bytes_to_ps(wire_bytes, port->speed_bps);
}

/* Each node's distance from a host. It searches breadth first, as routes take the fewest hops. */
static struct distance *measure_from(const struct weir_lab *lab, uint32_t host,
				     uint32_t frame_bytes)
{
	struct distance *distances = g_new0(struct distance, lab->node_count);
	uint32_t *queue = g_new(uint32_t, lab->node_count), count = 1;

	queue[0] = host;
	distances[host] = (struct distance){1, 2 * lab->nodes[host].latency_ps};
	for (uint32_t i = 0; i < count; i++) {
		const struct weir_node_spec *node = &lab->nodes[queue[i]];
		const struct weir_port_spec *ports = &lab->ports[node->first_port];
		const struct distance here = distances[queue[i]];

		if (i > 0 && node->kind == WEIR_NODE_HOST)
			continue;
		for (const struct weir_port_spec *port = ports; port < ports + node->port_count;
		     port++) {
			if (port->peer == WEIR_NO_PORT)
				continue;

			const uint32_t next = lab->ports[port->peer].node;
			const struct distance by_here = {
				here.hops + 1, here.round_trip_ps + hop_ps(lab, port, frame_bytes)};

			if (distances[next].hops == 0)
				queue[count++] = next;
			else if (distances[next].hops < by_here.hops ||
				 distances[next].round_trip_ps <= by_here.round_trip_ps)
				continue;
			distances[next] = by_here;
		}
	}
	g_free(queue);
	return distances;
}

/* Moves *host to the furthest other, and returns their round trip. */
static uint64_t go_to_furthest(const struct weir_lab *lab, uint32_t *host, uint32_t frame_bytes)
{
	struct distance *distances = measure_from(lab, *host, frame_bytes);
	uint64_t longest_ps = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind == WEIR_NODE_HOST && distances[i].hops > 1 &&
		    distances[i].round_trip_ps > longest_ps) {
			longest_ps = distances[i].round_trip_ps;
			*host = i;
		}
	}
	g_free(distances);
	return longest_ps;
}

/* The host that is furthest from any one host is an end of the longest path. */
uint64_t weir_lab_round_trip_ps(const struct weir_lab *lab, uint32_t host, uint32_t frame_bytes)
{
	go_to_furthest(lab, &host, frame_bytes);
	return go_to_furthest(lab, &host, frame_bytes);
}

uint32_t weir_lab_most_switches(const struct weir_lab *lab, const bool *hosts)
{
	uint32_t most_hops = 2, last_neighbour = UINT32_MAX;

	for (uint32_t from = 0; from < lab->node_count; from++) {
		const uint32_t peer = lab->ports[lab->nodes[from].first_port].peer;

		/* The hosts of one switch are all as far from the rest. */
		if (!hosts[from] || peer == WEIR_NO_PORT || lab->ports[peer].node == last_neighbour)
			continue;
		last_neighbour = lab->ports[peer].node;

		struct distance *distances = measure_from(lab, from, 0);

		for (uint32_t to = 0; to < lab->node_count; to++)
			most_hops = MAX(most_hops, hosts[to] ? distances[to].hops : 0);
		g_free(distances);
	}
	/* That count includes the two hosts. */
	return most_hops - 2;
}
