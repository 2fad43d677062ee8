/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/dependencies.h"

#include <glib.h>

#include "check/tiers.h"
#include "spec/lag.h"

#define MAX_AWAITED (WEIR_MAX_SWITCH_PORTS * WEIR_PRIORITIES)

/* Bridges and wires form trees, so the way between two of them is by their common ancestor. */
struct weir_tree_place {
	uint32_t depth; /* 1 for a root */
	uint32_t up_port;
	uint32_t root;
};

static bool is_transparent(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_SWITCH && !weir_node_is_router(node);
}

static void build_tree(struct weir_dependencies *graph, uint32_t root, uint32_t *queue)
{
	const struct weir_lab *lab = graph->lab;
	uint32_t queued = 0;

	graph->places[root] = (struct weir_tree_place){.depth = 1, .root = root};
	queue[queued++] = root;
	for (uint32_t i = 0; i < queued; i++) {
		WEIR_FOR_EACH_LINK(port, lab, queue[i]) {
			const uint32_t far = weir_far_node(lab, port);

			if (!is_transparent(&lab->nodes[far]) || graph->places[far].depth != 0)
				continue;
			graph->places[far] = (struct weir_tree_place){
				graph->places[queue[i]].depth + 1, lab->ports[port].peer, root};
			queue[queued++] = far;
		}
	}
}

void weir_dependencies_init(struct weir_dependencies *graph, const struct weir_lab *lab,
			    unsigned int channels)
{
	uint32_t *queue = g_new(uint32_t, lab->node_count);

	*graph = (struct weir_dependencies){
		.lab = lab,
		.channels = channels,
		.turns =
			g_new0(struct weir_port_set, (size_t)lab->port_count * channels * channels),
		.places = g_new0(struct weir_tree_place, lab->node_count),
	};
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (is_transparent(&lab->nodes[node]) && graph->places[node].depth == 0)
			build_tree(graph, node, queue);
	}
	g_free(queue);
}

void weir_dependencies_free(struct weir_dependencies *graph)
{
	g_free(graph->turns);
	g_free(graph->places);
}

void weir_dependencies_turn(struct weir_dependencies *graph, uint32_t in, unsigned int in_channel,
			    uint32_t out, unsigned int out_channel)
{
	const struct weir_lab *lab = graph->lab;
	const size_t buffer = (size_t)weir_port_interface(lab, in) * graph->channels + in_channel;

	weir_port_set_add(&graph->turns[buffer * graph->channels + out_channel],
			  out - lab->nodes[lab->ports[out].node].first_port);
}

static void add_turn(struct weir_dependencies *graph, uint32_t in, uint32_t out)
{
	weir_dependencies_turn(graph, in, 0, out, 0);
}

void weir_dependencies_cross(struct weir_dependencies *graph, uint32_t from, uint32_t to)
{
	const struct weir_port_spec *ports = graph->lab->ports;
	uint32_t in = ports[from].peer;

	if (weir_port_interface(graph->lab, in) == to || from == to)
		return;

	uint32_t out = ports[to].peer;

	/* Routers that are joined through a layer 2 tenant are in no one tree. */
	if (graph->places[ports[in].node].root != graph->places[ports[out].node].root ||
	    graph->places[ports[in].node].depth == 0 || graph->places[ports[out].node].depth == 0)
		return;
	while (ports[in].node != ports[out].node) {
		const struct weir_tree_place *near = &graph->places[ports[in].node];
		const struct weir_tree_place *far = &graph->places[ports[out].node];

		if (near->depth >= far->depth) {
			add_turn(graph, in, near->up_port);
			in = ports[near->up_port].peer;
		} else {
			add_turn(graph, far->up_port, out);
			out = ports[far->up_port].peer;
		}
	}
	add_turn(graph, in, out);
}

static uint32_t buffer_count(const struct weir_dependencies *graph)
{
	return graph->lab->port_count * graph->channels;
}

/* The same channel at the other end of a buffer's link. */
static uint32_t far_buffer(const struct weir_dependencies *graph, uint32_t buffer)
{
	return graph->lab->ports[buffer / graph->channels].peer * graph->channels +
	       buffer % graph->channels;
}

/* Lists the buffers that one waits for. A port that ignores PFC waits for nothing. */
static uint32_t list_awaited(const struct weir_dependencies *graph, uint32_t buffer,
			     uint32_t awaited[MAX_AWAITED])
{
	const struct weir_lab *lab = graph->lab;
	const struct weir_node_spec *node = &lab->nodes[lab->ports[buffer / graph->channels].node];
	const struct weir_port_set *turns = &graph->turns[(size_t)buffer * graph->channels];
	uint32_t count = 0;

	for (unsigned int channel = 0; channel < graph->channels; channel++) {
		for (uint32_t i = 0; i < node->port_count; i++) {
			const struct weir_port_spec *out = &lab->ports[node->first_port + i];

			if (weir_port_set_has(&turns[channel], i) && out->obey_pfc &&
			    out->peer != WEIR_NO_PORT)
				awaited[count++] =
					weir_port_interface(lab, out->peer) * graph->channels +
					channel;
		}
	}
	return count;
}

/* An ingress port in one channel, in the search for a cycle. */
struct vertex {
	uint32_t waiters; /* 0 once it is known to be on no cycle */
	uint32_t visit; /* 1 + the start of the last search that came here */
	uint32_t previous;
	uint32_t distance;
};

/* Removes ports that nothing waits for, by Kahn's algorithm. Without a cycle, none is left. */
static void remove_acyclic(const struct weir_dependencies *graph, struct vertex *vertices,
			   uint32_t *queue)
{
	uint32_t awaited[MAX_AWAITED], queued = 0;

	for (uint32_t port = 0; port < buffer_count(graph); port++) {
		for (uint32_t n = list_awaited(graph, port, awaited); n-- > 0;)
			vertices[awaited[n]].waiters++;
	}
	for (uint32_t port = 0; port < buffer_count(graph); port++) {
		if (vertices[port].waiters == 0)
			queue[queued++] = port;
	}
	for (uint32_t i = 0; i < queued; i++) {
		for (uint32_t n = list_awaited(graph, queue[i], awaited); n-- > 0;) {
			if (--vertices[awaited[n]].waiters == 0)
				queue[queued++] = awaited[n];
		}
	}
}

/* Seeks a cycle shorter than `limit` in which `start` is the lowest port. Returns its last port. */
static uint32_t search(const struct weir_dependencies *graph, struct vertex *vertices,
		       uint32_t *queue, uint32_t start, uint32_t limit)
{
	uint32_t awaited[MAX_AWAITED], queued = 0;

	vertices[start].distance = 0;
	queue[queued++] = start;
	for (uint32_t i = 0; i < queued && vertices[queue[i]].distance + 1 < limit; i++) {
		for (uint32_t n = list_awaited(graph, queue[i], awaited); n-- > 0;) {
			struct vertex *next = &vertices[awaited[n]];

			if (awaited[n] == start)
				return queue[i];
			if (awaited[n] < start || next->waiters == 0 || next->visit == start + 1)
				continue;
			next->visit = start + 1;
			next->previous = queue[i];
			next->distance = vertices[queue[i]].distance + 1;
			queue[queued++] = awaited[n];
		}
	}
	return WEIR_NO_PORT;
}

uint32_t weir_dependencies_cycle(const struct weir_dependencies *graph, uint32_t *ports)
{
	struct vertex *vertices = g_new0(struct vertex, buffer_count(graph));
	uint32_t *queue = g_new(uint32_t, buffer_count(graph));
	uint32_t length = 0;

	remove_acyclic(graph, vertices, queue);
	for (uint32_t start = 0; start < buffer_count(graph); start++) {
		if (vertices[start].waiters == 0)
			continue;

		uint32_t port = search(graph, vertices, queue, start, length ?: UINT32_MAX);

		if (port == WEIR_NO_PORT)
			continue;
		length = vertices[port].distance + 1;
		ports[length - 1] = far_buffer(graph, start);
		for (; port != start; port = vertices[port].previous)
			ports[vertices[port].distance - 1] = far_buffer(graph, port);
	}
	g_free(vertices);
	g_free(queue);
	return length;
}
