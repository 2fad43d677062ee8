/* SPDX-License-Identifier: BSD-3-Clause */
/* DCBX (802.1Q, clause 38): what a port's settings are, given its own and its neighbour's. */
#pragma once

#include "port/sched.h"
#include "wire/lldp.h"

enum weir_dcbx_feature {
	WEIR_DCBX_PFC,
	WEIR_DCBX_ETS,
	WEIR_DCBX_APPLICATION,
	WEIR_DCBX_FEATURES,
};

enum weir_dcbx_state {
	WEIR_DCBX_OWN, /* no neighbour has a say in it */
	WEIR_DCBX_AGREED,
	WEIR_DCBX_ADOPTED,
	WEIR_DCBX_PENDING, /* the neighbour differs, and is the one to give way */
	WEIR_DCBX_MISMATCH,
};

struct weir_dcbx_outcome {
	enum weir_dcbx_state state;
	const char *reason; /* a string constant, if it is pending or a mismatch */
};

struct weir_dcbx {
	uint8_t pfc; /* a mask of priorities */
	struct weir_ets ets;
	uint8_t roce_priority;
	uint8_t roce_dscp;
	struct weir_dcbx_outcome outcomes[WEIR_DCBX_FEATURES];
};

/* Whether weir itself obeys the port's pauses, and so can change which it obeys. */
bool weir_dcbx_owns_pfc(const struct weir_lab *lab, const struct weir_port_spec *port);

/* It depends on nothing but its arguments. */
struct weir_dcbx weir_dcbx_negotiate(const struct weir_lab *lab, const struct weir_port_spec *port,
				     const struct weir_lldpdu *neighbours, unsigned int count);

/* Fills in the DCBX TLVs of the port's frame. */
void weir_dcbx_advertise(const struct weir_lab *lab, const struct weir_port_spec *port,
			 const struct weir_dcbx *dcbx, struct weir_lldpdu *pdu);

/* Takes tables that weir_dcbx_negotiate() gave. */
void weir_dcbx_schedule(struct weir_sched *sched, const struct weir_ets *ets);
