/* SPDX-License-Identifier: BSD-3-Clause */
/* LACP's state machines for one member of a LAG (802.1AX, 6.4): receive, periodic and mux. */
#pragma once

#include "port/keepalive.h"
#include "port/lacp/aggregator.h"

/* The most LACPDUs that may be sent in a second (6.4.16). */
#define WEIR_LACP_BURST 3

struct weir_lacp_member {
	struct weir_keepalive keepalive; /* the current_while timer */
	struct weir_aggregator *aggregator;
	struct weir_lacp_info actor, partner;
	const char *reason; /* why it is not distributing: a string constant, or NULL */
	uint64_t due_ps; /* when an LACPDU is wanted, or WEIR_NEVER */
	uint64_t free_ps[WEIR_LACP_BURST]; /* a second after each of the last LACPDUs, in order */
	uint64_t heard_ps;
	uint64_t changed_ps; /* when it last began or ceased to distribute */
};

/* What a member says of itself before it has a partner. */
struct weir_lacp_info weir_lacp_describe(const struct weir_lab *lab, uint32_t port);

/* Set up the keepalive first. With `own_partner`, the member starts as if LACP had converged. */
void weir_lacp_member_init(struct weir_lacp_member *member, struct weir_aggregator *aggregator,
			   struct weir_lacp_info actor, const struct weir_lacp_info *own_partner);
/* Starts its timers. */
void weir_lacp_member_start(struct weir_lacp_member *member, uint64_t now_ps);
void weir_lacp_member_receive(struct weir_lacp_member *member, const struct weir_lacpdu *pdu,
			      uint64_t now_ps);
/* Call at the keepalive's `tick_ps`. */
void weir_lacp_member_tick(struct weir_lacp_member *member, uint64_t now_ps);
/* As weir_shims_link_returned(). */
void weir_lacp_member_link_returned(struct weir_lacp_member *member, uint64_t lost_ps,
				    uint64_t now_ps);
/* When its next LACPDU may go, or WEIR_NEVER. */
uint64_t weir_lacp_member_send_ps(const struct weir_lacp_member *member);
/* Returns that LACPDU, and schedules the next. */
struct weir_lacpdu weir_lacp_member_send(struct weir_lacp_member *member, uint64_t now_ps);
/* Takes it out of the aggregator. */
void weir_lacp_member_detach(struct weir_lacp_member *member);
