/* SPDX-License-Identifier: BSD-3-Clause */
/* DCBX (802.1Q, clause 38): negotiates a port's PFC, ETS and RoCE priority with its neighbour. */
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
	WEIR_DCBX_OWN, /* nothing to negotiate: the port uses its own setting */
	WEIR_DCBX_AGREED,
	WEIR_DCBX_ADOPTED,
	WEIR_DCBX_PENDING, /* the neighbour differs, and should adopt our setting */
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

/* The port's settings, given its neighbours' LLDP frames. It keeps no state. */
struct weir_dcbx weir_dcbx_negotiate(const struct weir_lab *lab, const struct weir_port_spec *port,
				     const struct weir_lldpdu *neighbours, unsigned int count);

/* Fills in the DCBX TLVs of the port's frame. */
void weir_dcbx_advertise(const struct weir_lab *lab, const struct weir_port_spec *port,
			 const struct weir_dcbx *dcbx, struct weir_lldpdu *pdu);

/* Programs the scheduler with ETS tables from weir_dcbx_negotiate(). */
void weir_dcbx_schedule(struct weir_sched *sched, const struct weir_ets *ets);
