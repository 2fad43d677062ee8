/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The routing information base (RIB) of all the switches that one process runs. It belongs to the
 * main thread. It knows which links are down, for whatever reason, and which routes a routing
 * daemon has learned. From those and the lab it makes each switch's forwarding table, which is
 * swapped in whole. A bridge with LAGs has such a table too, with only their members in it.
 *
 * A switch follows a link's change after its `failover` time. A profile's events are known
 * beforehand, so each outage that they will cause gets a table of its own, to which the workers
 * turn by themselves at the exact time. Any other change makes all of a switch's tables anew.
 */
#pragma once

#include "switch/switch.h"

struct weir_rib;
struct weir_rib_update;

/* The arrays are by node and by port, with NULL for what is not ours. All outlive the RIB. */
struct weir_rib *weir_rib_create(const struct weir_lab *lab, struct weir_switch *const *switches,
				 struct weir_port *const *ports);
/* Accepts NULL. */
void weir_rib_destroy(struct weir_rib *rib);

/* For each port's attachment: through this, the RIB hears of what BFD and LACP find. */
_Atomic uint64_t *weir_rib_liveness_changes(struct weir_rib *rib);

/* A port lost or regained its link at `at_ps`. What holds at time 0 is followed without delay. */
void weir_rib_set_carrier(struct weir_rib *rib, uint32_t port, bool up, uint64_t at_ps);

/*
 * Takes over what `routes` holds. From the next update on, these stand in place of the router's
 * computed routes, under its static ones. A next hop names a LAG by its first member.
 */
void weir_rib_set_learned(struct weir_rib *rib, uint32_t node, struct weir_routes *routes);

/* A switch's routes as they are now, leaving a profile's events aside. */
const struct weir_routes *weir_rib_routes(const struct weir_rib *rib, uint32_t node);

/* How long a switch takes to follow a link's change; WEIR_NEVER if it has no table here. */
uint64_t weir_rib_failover_ps(const struct weir_rib *rib, uint32_t node);

/*
 * Gives every switch a further table, for a time at which the ports in `down` have lost their
 * links. Returns the table's number, for weir_switch_use_routes().
 */
uint32_t weir_rib_plan_outage(struct weir_rib *rib, const bool *down);
/* Frees those tables, once no worker uses them. */
void weir_rib_forget_outages(struct weir_rib *rib);

/*
 * The least time from a finding of BFD or LACP until a switch follows it, which is above 0. It is
 * WEIR_NEVER if no port runs either protocol.
 */
uint64_t weir_rib_least_delay_ps(const struct weir_rib *rib);
/* When the next update is due, or WEIR_NEVER. */
uint64_t weir_rib_next_ps(struct weir_rib *rib);

/* An update takes three steps, and the workers must stand still only for the second. */

/* Makes the tables that are due by `now_ps`. Returns NULL if none is. */
struct weir_rib_update *weir_rib_prepare(struct weir_rib *rib, uint64_t now_ps);
void weir_rib_install(struct weir_rib_update *update);
/* Frees the update, with the tables that it has replaced. */
void weir_rib_finish(struct weir_rib_update *update);
