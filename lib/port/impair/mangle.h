/* SPDX-License-Identifier: BSD-3-Clause */
/* Marking and corrupting frames on purpose. Each change is counted at the port. */
#pragma once

#include "port/port.h"

/* Marks the frame CE if it is ECN-capable. */
void weir_port_mark(struct weir_port *port, struct rte_mbuf *frame);

/* Flips one payload bit, which `choice` picks. Takes over the frame, and returns it or a copy. */
struct rte_mbuf *weir_port_corrupt(struct weir_port *port, struct rte_mbuf *frame, uint64_t choice);
