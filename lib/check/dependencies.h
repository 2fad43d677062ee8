/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which buffers wait for which under PFC. A switch's ingress port waits for the next one's if some
 * traffic turns from the first to the link of the second. A deadlock needs a cycle of these (Dally
 * and Seitz, 1987). With virtual channels, a port has a buffer for each.
 */
#pragma once

#include "spec/lab.h"

/* Some of one switch's ports, by their numbers in it. */
struct weir_port_set {
	uint64_t words[WEIR_MAX_SWITCH_PORTS / 64];
};

static inline void weir_port_set_add(struct weir_port_set *set, uint32_t number)
{
	set->words[number / 64] |= UINT64_C(1) << number % 64;
}

static inline bool weir_port_set_has(const struct weir_port_set *set, uint32_t number)
{
	return (set->words[number / 64] >> number % 64 & 1) != 0;
}

struct weir_dependencies {
	const struct weir_lab *lab;
	unsigned int channels;
	/* By ingress port, its channel and the next channel: where its traffic leaves. */
	struct weir_port_set *turns;
	struct weir_tree_place *places; /* by node */
};

/* Starts a graph with no dependencies, and 1 to WEIR_PRIORITIES channels. */
void weir_dependencies_init(struct weir_dependencies *graph, const struct weir_lab *lab,
			    unsigned int channels);
void weir_dependencies_free(struct weir_dependencies *graph);

/* Traffic that a switch takes in at one port and channel leaves by another. */
void weir_dependencies_turn(struct weir_dependencies *graph, uint32_t in, unsigned int in_channel,
			    uint32_t out, unsigned int out_channel);

/* With one channel: traffic that a router takes in at `port` leaves by each of `egresses`. */
static inline void weir_dependencies_route(struct weir_dependencies *graph, uint32_t port,
					   const struct weir_port_set *egresses)
{
	for (unsigned int i = 0; i < WEIR_MAX_SWITCH_PORTS / 64; i++)
		graph->turns[port].words[i] |= egresses->words[i];
}

/* Traffic goes from one member of a segment to another, through any bridges and wires. */
void weir_dependencies_cross(struct weir_dependencies *graph, uint32_t from, uint32_t to);

/*
 * Writes the ports that send on the links of one shortest cycle, in the traffic's order, each as
 * port x channels + channel. `ports` has room for all of those. Returns how many, or 0 if there is
 * no cycle.
 */
uint32_t weir_dependencies_cycle(const struct weir_dependencies *graph, uint32_t *ports);
