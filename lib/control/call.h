/* SPDX-License-Identifier: BSD-3-Clause */
/* One request to a route of the API, and what the routes share to answer it. */
#pragma once

#include "control/state.h"

/* A list ends here, and says so. */
#define WEIR_CALL_MAX_ROWS 65536

struct weir_call {
	struct weir_control *control;
	struct weir_live *live;
	const struct weir_lab *lab;
	/* The ports that it is about: all, a node's, or one. */
	uint32_t first_port;
	uint32_t end_port;
	json_t *body; /* of a POST */
	json_t *answer; /* an object, for the route to fill */
	json_t *rows; /* within it, if the route lists something */
	bool truncated;
	bool out_of_memory;
	struct weir_error *err;
};

/* Returns 0 or a negative errno, with `err` set unless that is -ENOMEM. */
typedef int weir_route_fn(struct weir_call *call);

/* Starts a call about every port. `list` names its rows, or is NULL. Free the answer afterwards. */
struct weir_call weir_call_begin(struct weir_control *control, const char *list,
				 struct weir_error *err);

/* Narrows it to a node or a port of ours. Takes NULL, which leaves it as it is. */
int weir_call_select(struct weir_call *call, const char *name);
/* The same for a name that must be one port's. */
int weir_call_select_port(struct weir_call *call, const char *name);
/* Reads the body as json_unpack() would. A key that `format` does not name is an error. */
int weir_call_unpack(struct weir_call *call, const char *format, ...);
/* Fails unless the body's `set` is a list of at least so many texts. */
int weir_call_check_overrides(const struct weir_call *call, const json_t *overrides, size_t least);

/* Whether the call is about any port of the node, and the node is ours. */
bool weir_call_covers(const struct weir_call *call, const struct weir_node_spec *node);

/* These take over `keys` and `row`, which are NULL if there was no memory for them. */
void weir_call_put(struct weir_call *call, json_t *object, json_t *keys);
void weir_call_add(struct weir_call *call, json_t *row);
/* Adds a row that begins with the names of a port and its node, if the call is about that port. */
void weir_call_add_at(struct weir_call *call, uint32_t port, json_t *keys);

/* A table that the worker of a port owns, and copies a page at a time. */
struct weir_pages {
	size_t entry_bytes;
	unsigned int page_slots;
	/*
	 * On the worker. Returns how many entries it found, or -1 if `first` is beyond the table.
	 */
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
weir_route_fn weir_get_macs, weir_get_routes, weir_get_neighbours, weir_get_lldp;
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
