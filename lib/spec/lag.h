/* SPDX-License-Identifier: BSD-3-Clause */
/* Link aggregation (IEEE 802.1AX): several ports of one node that are one interface. */
#pragma once

#include "spec/lab.h"

#define WEIR_MAX_LAG_MEMBERS 64

/* How a host gives its flows to the members. */
enum weir_bond_balance {
	WEIR_BOND_HASH,
	WEIR_BOND_ROUND_ROBIN,
};

/* Its members have one MAC address, and the same IP addresses, VLANs and MTU. */
struct weir_lag_spec {
	char name[WEIR_NAME_BYTES];
	uint32_t node;
	uint32_t min_links; /* with fewer members up, the whole LAG is down */
	enum weir_bond_balance balance; /* only of a host's; a switch has its own */
	uint32_t member_count;
	uint32_t members[WEIR_MAX_LAG_MEMBERS]; /* ports of the lab, in rising order */
};

/* The LAG that a port is a member of, or NULL. */
static inline const struct weir_lag_spec *weir_port_lag(const struct weir_lab *lab, uint32_t port)
{
	const uint32_t lag = lab->ports[port].lag;

	return lag == 0 ? NULL : &lab->lags[lag - 1];
}

/*
 * The port that stands for `port` in segments, routes and tables of addresses: the first member of
 * its LAG, or else the port itself.
 */
static inline uint32_t weir_port_interface(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lag_spec *lag = weir_port_lag(lab, port);

	return lag != NULL ? lag->members[0] : port;
}

/* The place of a port's LAG among those of its node, counted from 1; or 0 for none. */
static inline uint16_t weir_port_lag_number(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lag_spec *lag = weir_port_lag(lab, port);
	uint16_t number = lag != NULL;

	for (; lag != NULL && lag > lab->lags && lag[-1].node == lag->node; lag--)
		number++;
	return number;
}

/* The member of a LAG that follows `port`, or WEIR_NO_PORT. */
static inline uint32_t weir_lag_next_member(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lag_spec *lag = weir_port_lag(lab, port);

	for (uint32_t i = 0; lag != NULL && i < lag->member_count; i++) {
		if (lag->members[i] > port)
			return lag->members[i];
	}
	return WEIR_NO_PORT;
}

/* Sets `member` to each member of the port's LAG; or only to the port, if that is in none. */
#define WEIR_FOR_EACH_LAG_MEMBER(member, lab, port) \
	for (uint32_t member = weir_port_interface(lab, port); (member) != WEIR_NO_PORT; \
	     (member) = weir_lag_next_member(lab, member))
