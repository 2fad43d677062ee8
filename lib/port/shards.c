/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/shards.h"

uint64_t weir_port_tx_wire_bytes(const struct weir_port *port)
{
	uint64_t bytes = weir_shard_tx_wire_bytes(port);

	WEIR_FOR_EACH_SHARD(shard, port->totals != NULL ? port->next_shard : NULL)
		bytes += shard->totals->tx_wire_bytes;
	return bytes;
}

/*
 * Time was lost to weir's lateness only if a shard lost it and the link did too. A shard's count
 * includes what the others filled, and the link's includes the time for which the NIC was full.
 */
struct weir_lateness weir_port_lateness(const struct weir_port *port)
{
	struct weir_lateness lateness = port->lateness;

	if (port->totals == NULL)
		return lateness;
	WEIR_FOR_EACH_SHARD(shard, port->next_shard)
		lateness.lost_ps += shard->totals->lost_ps;
	lateness.lost_ps = RTE_MIN(lateness.lost_ps, (uint64_t)port->totals->wire->lost_ps);
	return lateness;
}
