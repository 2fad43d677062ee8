/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port's LLDP agent (802.1AB, clause 9), as a shim. It ends the frames that are for the nearest
 * bridge, remembers who sent them, and puts into force what DCBX makes of that.
 */
#pragma once

#include "port/lldp/dcbx.h"
#include "port/port.h"

#define WEIR_LLDP_MAX_NEIGHBOURS 4

/* All that an agent knows. It points only to string constants, so a copy lasts. */
struct weir_lldp_status {
	unsigned int neighbour_count;
	struct weir_lldpdu neighbours[WEIR_LLDP_MAX_NEIGHBOURS];
	uint64_t heard_ps[WEIR_LLDP_MAX_NEIGHBOURS];
	uint64_t ignored_frames; /* from neighbours for which there was no room */
	bool has_dcbx;
	bool willing;
	struct weir_dcbx dcbx;
};

/* Has a host send its RoCE traffic in another class. */
typedef void weir_lldp_move_fn(struct weir_port *port, unsigned int priority, unsigned int dscp,
			       uint64_t now_ps);

/* The lab outlives the port. `move` is NULL for a switch. Returns 0 or -ENOMEM. */
int weir_lldp_attach(struct weir_port *port, const struct weir_lab *lab, weir_lldp_move_fn *move);

/*
 * NULL for a port without LLDP. While a run lasts only the port's worker may look; it can copy the
 * struct for another thread. weir_lldp_status_json() in result/lldp.h renders it.
 */
const struct weir_lldp_status *weir_lldp_status(const struct weir_port *port);

/* Follows a change in the lab. What was adopted stays in force. Takes any port. */
void weir_lldp_follow_lab(struct weir_port *port, uint64_t now_ps);
