/* SPDX-License-Identifier: BSD-3-Clause */
/* One direction of a link between weir's own nodes: when a frame reaches the far end. */
#pragma once

#include "port/frame.h"
#include "port/pacer.h"
#include "spec/lab.h"

struct weir_cable {
	uint64_t delay_ps; /* the link's, and the time that a sending host's NIC takes */
	/* If the far end is a cut-through switch, its fastest port's byte_time. Otherwise 0. */
	uint64_t cut_through_byte_time;
};

/* The cable on which `port` sends. */
struct weir_cable weir_cable_from(const struct weir_lab *lab, uint32_t port);

/* The time that a minimum-size frame takes on the wire, with its preamble and gap. */
static inline uint64_t weir_shortest_frame_ps(uint64_t speed_bps)
{
	return weir_bytes_to_ps(weir_wire_bytes(WEIR_MIN_FRAME_BYTES), speed_bps);
}

/*
 * When the far end receives the frame that the pacer `wire` has just been charged for: at its last
 * bit. A cut-through switch receives it after a minimum-size frame's time, or later if its fastest
 * port would otherwise run out of bits to send.
 */
static inline uint64_t weir_cable_arrival_ps(const struct weir_cable *cable,
					     const struct weir_pacer *wire, struct rte_mbuf *frame)
{
	const uint64_t last_bit_ps = wire->free_ps + cable->delay_ps;

	if (likely(cable->cut_through_byte_time == 0))
		return last_bit_ps;

	const uint64_t bytes = weir_wire_bytes(weir_frame_bytes(frame));
	const uint64_t rest_bytes = bytes - weir_wire_bytes(WEIR_MIN_FRAME_BYTES);
	const uint64_t lead =
		RTE_MIN(rest_bytes * wire->byte_time, bytes * cable->cut_through_byte_time);

	return last_bit_ps - (lead >> WEIR_PACER_FRACTION_BITS);
}
