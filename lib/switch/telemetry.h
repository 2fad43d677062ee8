/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In-band telemetry at a switch. These two take the place of its node's `rx` and `tx` only if it
 * has `telemetry.enabled`, so other switches pay nothing.
 */
#pragma once

#include "port/port.h"

/* Notes when each frame came in, and then does what weir_switch_rx() does. */
void weir_telemetry_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		       uint64_t now_ps);
/* As weir_switch_tx(), and writes the port's record into each frame that has a trace for it. */
unsigned int weir_telemetry_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			       uint64_t now_ps);
