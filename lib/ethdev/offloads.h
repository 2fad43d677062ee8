/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turning off the kernel offloads that would give a packet socket invalid frames. GRO merges frames
 * into one above the MTU. With checksum offload, the far end of a veth pair leaves checksums unset
 * and TCP segments uncut.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What was turned off. */
struct weir_offloads {
	bool gro;
	bool peer_checksums;
};

/* A veth's far end is left alone if it is in a namespace that this process cannot enter. */
int weir_offloads_turn_off(const char *interface, struct weir_offloads *offloads,
			   struct weir_error *err);
void weir_offloads_restore(const char *interface, const struct weir_offloads *offloads);
