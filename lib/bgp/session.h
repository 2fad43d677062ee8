/* SPDX-License-Identifier: BSD-3-Clause */
/* A BGP session, as bgpd reports it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The command whose answer has a member for each neighbour. */
#define WEIR_BGP_SHOW_SESSIONS "show bgp neighbors json"

/* The states of RFC 4271. */
enum weir_bgp_state {
	WEIR_BGP_IDLE,
	WEIR_BGP_CONNECT,
	WEIR_BGP_ACTIVE,
	WEIR_BGP_OPEN_SENT,
	WEIR_BGP_OPEN_CONFIRM,
	WEIR_BGP_ESTABLISHED,
};

enum weir_bgp_message {
	WEIR_BGP_OPENS,
	WEIR_BGP_UPDATES,
	WEIR_BGP_KEEPALIVES,
	WEIR_BGP_NOTIFICATIONS,
	WEIR_BGP_MESSAGES,
};

extern const char *const weir_bgp_message_names[WEIR_BGP_MESSAGES];

struct weir_bgp_counts {
	uint64_t prefixes; /* at present, in all address families */
	uint64_t messages[WEIR_BGP_MESSAGES];
};

/* All zeros is an idle one. */
struct weir_bgp_session {
	enum weir_bgp_state state;
	bool has_all_routes; /* the neighbour has sent End-of-RIB, or has had the time to */
	uint32_t asn; /* the neighbour's; 0 until it is known */
	uint64_t flaps; /* since FRR started */
	struct weir_bgp_counts received;
	struct weir_bgp_counts sent;
};

/* Reads one neighbour's member of the answer, which may be NULL or of any shape. */
struct weir_bgp_session weir_bgp_session_read(json_t *neighbour);
/* In lower case. */
const char *weir_bgp_state_name(enum weir_bgp_state state);
