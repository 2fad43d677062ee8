/* SPDX-License-Identifier: BSD-3-Clause */
/* What shims do to a frame on purpose. Each counts it at the port. */
#pragma once

#include "port/port.h"

/* Marks the frame CE if it is ECN-capable. */
void weir_port_mark(struct weir_port *port, struct rte_mbuf *frame);

/*
 * Flips one bit, which `choice` picks, after the frame's headers, so that it still finds its
 * receiver. Takes over the frame, and returns it or a copy of it.
 */
struct rte_mbuf *weir_port_corrupt(struct weir_port *port, struct rte_mbuf *frame, uint64_t choice);
