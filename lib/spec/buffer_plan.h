/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffer arithmetic: how a switch's buffer is divided. It is the same under either clock. */
#pragma once

#include "base/macros.h"
#include "spec/lab.h"

struct weir_buffer_plan {
	uint64_t total_cells;
	uint64_t reserved_cells; /* every class's reserve and credit at every port */
	uint64_t headroom_cells; /* every priority group's, or the headroom pool if there is one */
	uint64_t shared_cells; /* the rest: B in the dynamic threshold; 0 if nothing is left */
};

static inline uint64_t weir_cells(const struct weir_buffer_spec *buffer, uint64_t bytes)
{
	return WEIR_DIV_CEIL(bytes, buffer->cell_bytes);
}

static inline double weir_class_alpha(const struct weir_class_spec *class,
				      const struct weir_buffer_spec *buffer)
{
	return class->alpha != 0 ? class->alpha : buffer->alpha;
}

/* The most cells that frames of any one size take for `wire_bytes` of the wire's time. */
uint64_t weir_worst_cells(const struct weir_buffer_spec *buffer, uint64_t wire_bytes);

/* The "auto" headroom of a switch port: enough to lose nothing at any frame size. */
uint64_t weir_needed_headroom_cells(const struct weir_lab *lab, uint32_t index);

/* The headroom of one priority group of a switch port; 0 for a class without PFC. */
uint64_t weir_headroom_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority);

/*
 * What a priority group whose headroom is "auto" gets beyond the buffer, because impairments, or
 * wires that pass pauses on, make its link longer than its delay says. For a class with credits,
 * this is weir_credit_slack_cells().
 */
uint64_t weir_impair_slack_cells(const struct weir_lab *lab, uint32_t index, unsigned int priority);

/* How far below its threshold a priority group must fall before its peer may resume. */
uint64_t weir_xon_offset_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority);

struct weir_buffer_plan weir_buffer_plan(const struct weir_lab *lab,
					 const struct weir_node_spec *node);

/*
 * How much a port of a switch may hold in a class, with its reserve, while `accounts` such ports
 * are full. A lossless class is counted at ingress ports, and a lossy one at egress queues.
 */
uint64_t weir_threshold_bytes(const struct weir_lab *lab, uint32_t port, unsigned int priority,
			      unsigned int accounts);

/*
 * For a switch port with a link: from the arrival of a frame that calls for a pause, to the latest
 * arrival of a frame's first bit if the pause goes at once.
 */
uint64_t weir_pause_round_trip_ps(const struct weir_lab *lab, uint32_t index);
