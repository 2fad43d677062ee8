/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node's own `latency`, as a shim that holds each received frame for that long. Pause frames do
 * not wait, because a MAC acts on them itself.
 */
#pragma once

#include "port/shim.h"

/* Does nothing to a port whose node has no latency. Returns 0 or -ENOMEM. */
int weir_pipeline_attach(struct weir_port *port, const struct weir_node_spec *node);
