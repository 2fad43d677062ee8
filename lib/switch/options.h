/* SPDX-License-Identifier: BSD-3-Clause */
/* How a runner attaches a switch's port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct weir_switch_port_options {
	bool linked; /* nothing is sent to a port that is not */
	/* The peer is weir's own, so a router takes its addresses from the lab and need not ask. */
	bool knows_peer;
	unsigned int worker;
	/* These two are room beyond the buffer, for each lossless class. */
	uint32_t slack_cells; /* for any frame: what a device's ring holds */
	uint32_t late_slack_cells; /* on a timed link, for frames that weir was too late to pause */
};
