/* SPDX-License-Identifier: BSD-3-Clause */
/* One request to a route of the API, and what the routes share to answer it. */
#pragma once

#include "control/state.h"

/* A longer list is cut off, and the answer then has `truncated`. */
#define WEIR_CALL_MAX_ROWS 65536

struct weir_call {
	struct weir_control *control;
	struct weir_live *live;
	const struct weir_lab *lab;
	/* The ports that the request selects: all, one node's, or one. */
	uint32_t first_port;
	uint32_t end_port;
	json_t *body; /* of a POST */
	json_t *answer; /* an object, for the route to fill */
	json_t *rows; /* within it, if the route lists something */
	bool truncated;
	struct weir_error *err;
};

/* Returns 0, or a negative errno with `err` set. */
typedef int weir_route_fn(struct weir_call *call);

/* Starts a call that selects every port. `list` is the key of its rows, or NULL. Free `answer`. */
struct weir_call weir_call_begin(struct weir_control *control, const char *list,
				 struct weir_error *err);

/* Selects one of our nodes or ports by name. A NULL name changes nothing. */
int weir_call_select(struct weir_call *call, const char *name);
/* The same for a name that must be one port's. */
int weir_call_select_port(struct weir_call *call, const char *name);
/* Reads the body as json_unpack() would. A key that `format` does not name is an error. */
int weir_call_unpack(struct weir_call *call, const char *format, ...);
/* Fails unless the body's `set` is a list of at least `least` strings. */
int weir_call_check_overrides(const struct weir_call *call, const json_t *overrides, size_t least);

/* Whether the call selects any port of the node, and this process runs the node. */
bool weir_call_covers(const struct weir_call *call, const struct weir_node_spec *node);

/* Adds a row to the answer's list, and takes it over. */
void weir_call_add(struct weir_call *call, json_t *row);
/* Adds a row of the node's name, the port's name and `keys`, if the call selects that port. */
void weir_call_add_at(struct weir_call *call, uint32_t port, json_t *keys);

/* How to list a table that a port's worker owns. The worker copies a page of it at a time. */
struct weir_pages {
	size_t entry_bytes;
	unsigned int page_slots;
	/* Runs on the worker. Returns the entries found, or -1 if `first` is beyond the table. */
	int (*read)(const struct weir_network *network, uint32_t port, size_t first,
		    unsigned int count, void *entries, uint64_t now_ps);
	void (*add)(struct weir_call *call, uint32_t port, const void *entry);
	int (*compare)(const void *a, const void *b); /* NULL for the table's own order */
};

void weir_call_add_pages(struct weir_call *call, uint32_t port, const struct weir_pages *pages);

/* status.c */
weir_route_fn weir_get_status, weir_get_ports, weir_get_queues, weir_get_buffers, weir_get_watchdog;
weir_route_fn weir_post_clear_counters, weir_post_clear_watermarks;
/* forwarding.c */
weir_route_fn weir_get_macs, weir_get_routes, weir_get_vxlan, weir_get_neighbours, weir_get_lldp;
/* liveness.c */
weir_route_fn weir_get_bfd, weir_get_lacp;
weir_route_fn weir_get_bgp;
/* qps.c */
weir_route_fn weir_get_qps, weir_post_clear_qps;
/* steer.c */
weir_route_fn weir_get_lab, weir_post_set, weir_post_reload, weir_post_link;
/* jobs.c */
weir_route_fn weir_get_jobs, weir_post_jobs_load, weir_post_jobs_start, weir_post_jobs_stop;
weir_route_fn weir_post_jobs_result;
/* captures.c */
weir_route_fn weir_get_captures, weir_post_capture_start, weir_post_capture_stop;

static inline json_int_t weir_json_count(uint64_t count)
{
	return (json_int_t)count;
}
