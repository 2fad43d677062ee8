/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A copy of Linux's routes, next-hop objects and neighbours, made from netlink's messages. It does
 * no I/O. It leaves out the routes that Linux makes for its own addresses.
 */
#pragma once

#include <glib.h>

#include "spec/lab.h"

struct weir_kernel_hop {
	struct weir_ip via; /* version 0 if the route is on the link */
	int interface; /* Linux's index */
	uint32_t weight; /* 1 to 256 */
};

struct weir_kernel_route {
	struct weir_prefix prefix; /* with its host bits zero */
	uint32_t table;
	uint32_t metric;
	uint32_t next_hop_id; /* or 0, and then it has `hops` */
	GBytes *hops; /* of weir_kernel_hop; routes with the same hops share them */
};

struct weir_kernel_tables {
	GHashTable *routes; /* a set of weir_kernel_route */
	GHashTable *next_hops; /* by ID */
	GHashTable *neighbours;
	GHashTable *hop_lists; /* a set of the routes' `hops` */
	uint64_t changes; /* counts the messages that may have changed where a route leads */
	/* Linux has changed them in a way that it does not report in full: they must be read anew.
	 */
	bool is_stale;
};

void weir_kernel_tables_init(struct weir_kernel_tables *tables);
/* Empties them, for a new dump. */
void weir_kernel_tables_clear(struct weir_kernel_tables *tables);
/* Takes tables that are all zeros. */
void weir_kernel_tables_free(struct weir_kernel_tables *tables);

/*
 * Applies the messages of one datagram, which is aligned to 4 bytes. It skips any that is
 * malformed. Returns 1 if more of a dump may follow, 0 at its end, or the negative errno of an
 * error message.
 */
int weir_kernel_tables_read(struct weir_kernel_tables *tables, const void *datagram, size_t bytes);

/* Appends a route's next hops to an array of weir_kernel_hop. A blackhole has none. */
void weir_kernel_route_hops(const struct weir_kernel_tables *tables,
			    const struct weir_kernel_route *route, GArray *hops);
/* The MAC of a neighbour that a daemon has entered, such as an EVPN router's MAC; or 0. */
uint64_t weir_kernel_neighbour(const struct weir_kernel_tables *tables, int interface,
			       const struct weir_ip *ip);
