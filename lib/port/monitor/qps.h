/* SPDX-License-Identifier: BSD-3-Clause */
/* A shim that tracks the QPs in both directions of a port, as weir analyze does in a capture. */
#pragma once

#include "flow/tracker.h"
#include "port/shim.h"

/* While it is attached, only its port's worker may touch it. */
struct weir_qps {
	struct weir_shim shim;
	struct weir_tracker tracker;
	bool verify_icrc;
};

/* Makes a table for that many flows. Returns NULL without memory. */
struct weir_qps *weir_qps_create(uint32_t max_flows);
/* Puts it into a port, which owns it until weir_shim_remove(). This allocates nothing. */
void weir_qps_attach(struct weir_qps *qps, struct weir_port *port);
/* For one that is not attached, or NULL. */
void weir_qps_destroy(struct weir_qps *qps);
