/* SPDX-License-Identifier: BSD-3-Clause */
/* The captures of a network's ports, and what became of their frames. */
#pragma once

#include "engine/network.h"

/* Checks the ports that --capture names, and marks them for the result. It creates no file. */
int weir_port_captures_plan(struct weir_network *network, struct weir_error *err);
/* Creates their files. */
int weir_port_captures_open(struct weir_network *network, bool live, struct weir_error *err);

/* Closes a port's capture, which no worker may still write to, and returns its final counts. */
int weir_port_capture_close(struct weir_network *network, uint32_t port,
			    struct weir_capture_tally *tally, struct weir_error *err);
/* Closes all that are left, and returns the first failure. */
int weir_port_captures_close(struct weir_network *network, struct weir_error *err);

/* Adds `capture` to each port of a result that had one. */
void weir_port_captures_report(const struct weir_network *network, json_t *result);
