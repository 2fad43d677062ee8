/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/port.h"

void weir_liveness_set(struct weir_port *port, enum weir_liveness_protocol protocol, bool failed,
		       uint64_t now_ps)
{
	struct weir_liveness *liveness = &port->liveness;
	const uint8_t before = liveness->failed;
	const uint8_t after = failed ? before | protocol : before & ~protocol;
	const bool has_changed = (before != 0) != (after != 0);

	if (has_changed)
		liveness->changed_ps = now_ps;
	/* Pairs with the load in weir_liveness_has_failed(), whose caller reads `changed_ps`. */
	atomic_store_explicit(&liveness->failed, after, memory_order_release);
	if (has_changed && port->attachment.liveness_changes != NULL)
		(*port->attachment.liveness_changes)++;
	if (has_changed)
		weir_port_tell_of_link(port, now_ps);
}
