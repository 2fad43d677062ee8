/* SPDX-License-Identifier: BSD-3-Clause */
/* A shim that tracks the QPs in both directions of a port, as weir analyze does in a capture. */
#pragma once

#include "flow/tracker.h"
#include "port/shim.h"

/* Returns the tracker, which belongs to the port's worker and goes with the shim; or NULL. */
struct weir_tracker *weir_qps_attach(struct weir_port *port, const struct weir_qps_spec *spec);
