/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab's `exact` rules, as the chooser of a port's exact shim. A rule numbers QPs and their frames
 * from the moment when it is given to the port.
 */
#pragma once

#include "port/impair/exact.h"

/* What a port needs for a change of its rules, and afterwards what it no longer needs. */
struct weir_exact_change {
	struct weir_shim *shim;
	struct weir_exact_chooser *rules;
};

/*
 * A port's rules change in three steps, of which only the second holds up its worker:
 *
 * 1. Prepare, which allocates, from the rules that `lab` has for the port of that index. Those must
 *    stay in memory until the port has other rules, and its log has been read. It may return
 *    -ENOMEM.
 * 2. Apply, which cannot fail. A rule that the port already had keeps its state and its count. The
 *    frames that a removed rule delays wait no longer than the remaining rules could make them.
 * 3. Free, also after a preparation that failed or is not applied.
 */
int weir_exact_change_prepare(struct weir_exact_change *change, struct weir_port *port,
			      const struct weir_lab *lab, uint32_t index);
void weir_exact_change_apply(struct weir_exact_change *change, struct weir_port *port,
			     uint64_t now_ps);
void weir_exact_change_free(struct weir_exact_change *change);

/* All three steps, for a port that has no traffic yet. */
int weir_exact_rules_attach(struct weir_port *port, const struct weir_lab *lab, uint32_t index,
			    struct weir_error *err);

/* These two are for the port's worker, or for while it stands still. */

/* Makes the port's rules, if it has any, as new: they have not fired, and know of no QP. */
void weir_exact_rules_restart(struct weir_port *port);
/* On how many frames a rule has fired. `rule` is its index in the lab, and `port` is its port. */
uint64_t weir_exact_rule_fired_frames(const struct weir_port *port, uint32_t rule);
