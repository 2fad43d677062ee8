/* SPDX-License-Identifier: BSD-3-Clause */
/* A shim that models a node's `latency` by delaying each received frame, except pause frames. */
#pragma once

#include "port/shim.h"

/* Does nothing to a port whose node has no latency. */
void weir_pipeline_attach(struct weir_port *port, const struct weir_node_spec *node);
