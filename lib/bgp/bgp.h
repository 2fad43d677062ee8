/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * BGP by FRR, in a live run. Each speaker gets a network namespace with a TAP for each interface.
 * weir passes control frames between the TAPs and the ports, and gives the RIB the routes that FRR
 * installs in that namespace. FRR itself is started by the user: see docs/reference/bgp.md.
 *
 * All of this is for the main thread, unless it says otherwise. Its times are of the wall clock.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "bgp/session.h"
#include "spec/bgp.h"

struct event_base;
struct weir_bgp;
struct weir_log_entry;
struct weir_port;
struct weir_rib;

struct weir_bgp_options {
	const struct weir_lab *lab;
	struct weir_port *const *ports; /* by index in the lab */
	struct weir_rib *rib;
	struct event_base *base;
	const char *folder; /* NULL for the usual one */
	double slowdown;
	/* Whether the port has a link, and whether frames that it sends can now arrive. */
	bool (*has_link)(void *context, uint32_t port);
	bool (*can_send)(void *context, uint32_t port);
	void (*notice)(void *context, const char *text);
	void (*log)(void *context, struct weir_log_entry *entry); /* which has no time yet */
	void *context;
};

/* The specs outlive it. Call weir_bgp_close() even if this fails. */
int weir_bgp_open(struct weir_bgp **opened, const struct weir_bgp_spec *const *specs,
		  uint32_t count, const struct weir_bgp_options *options, struct weir_error *err);
/* Once it is detached, or the ports have been destroyed. Accepts NULL. */
void weir_bgp_close(struct weir_bgp *bgp);

/* While no worker runs: these put its shims on the ports that lack them, and take them off. */
void weir_bgp_attach(struct weir_bgp *bgp);
void weir_bgp_detach(struct weir_bgp *bgp);

/* Call it every few milliseconds. Accepts NULL. */
void weir_bgp_poll(struct weir_bgp *bgp);

/*
 * For traffic that has waited `waited_s` for its routes. Returns 0 if it may begin, because BGP has
 * converged or the lab does not wait. Otherwise -EAGAIN, and after the lab's `wait`, -ETIMEDOUT.
 */
int weir_bgp_await(const struct weir_bgp *bgp, double waited_s, struct weir_error *err);

/*
 * Has FRR end every session with a NOTIFICATION, so that the neighbours withdraw its routes at
 * once. Call it until it returns true, and then close. Accepts NULL.
 */
bool weir_bgp_leave(struct weir_bgp *bgp);
/* Before leaving at the end of a run: keeps the sessions and routes as they are, for its result. */
void weir_bgp_freeze(struct weir_bgp *bgp);

/* A speaker's sessions, by its place in `specs` and in the order of its neighbours. */
const struct weir_bgp_session *weir_bgp_sessions(const struct weir_bgp *bgp, uint32_t speaker);
/* What results and the API show of a node's speaker. NULL if it has none here. Accepts NULL. */
json_t *weir_bgp_report(const struct weir_bgp *bgp, uint32_t node);
/* Adds that to each node of a result. Accepts NULL. */
void weir_bgp_annotate(const struct weir_bgp *bgp, json_t *result);
