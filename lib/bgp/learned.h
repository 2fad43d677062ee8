/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's learned routes: from Linux's tables to those that the RIB takes. It does no I/O. */
#pragma once

#include "kernel/tables.h"

/* What one of Linux's devices stands for. */
struct weir_learned_device {
	int index; /* Linux's */
	uint16_t port; /* of a TAP: among the switch's own */
	uint16_t tenant; /* of the bridge of a VNI, as in weir_port_spec; 0 for a TAP */
	uint32_t vni;
};

struct weir_learned {
	GArray *devices; /* of weir_learned_device, which the owner adds */
	GArray *entries; /* the routes of the last update */
	uint32_t ignored_routes; /* of Linux's at that time: weir can use none of their next hops */
};

void weir_learned_init(struct weir_learned *learned);
/* Takes one that is all zeros. */
void weir_learned_free(struct weir_learned *learned);

/*
 * Sets *routes to Linux's present routes, for the caller to free. With `keeps_old`, a prefix that
 * Linux no longer has keeps the route that it had at the last update.
 */
void weir_learned_update(struct weir_learned *learned, const struct weir_kernel_tables *tables,
			 bool keeps_old, struct weir_routes *routes);
