/* SPDX-License-Identifier: BSD-3-Clause */
/* Congestion control: what sets the rate of one queue pair. An algorithm is one table of these. */
#pragma once

#include "host/dcqcn.h"
#include "spec/profile.h"

union weir_congestion_state {
	struct weir_dcqcn dcqcn;
};

struct weir_rate {
	uint64_t bps; /* counting FCS, preamble and gap */
	uint64_t rises_ps; /* when time alone will next raise it, or WEIR_NEVER */
};

struct weir_congestion_ops {
	/* The transport's description outlives the state. */
	void (*init)(union weir_congestion_state *state, const struct weir_transport_spec *spec,
		     uint64_t line_bps);
	/* The sending side. No timer drives it: each call first catches up with the time. */
	struct weir_rate (*rate)(union weir_congestion_state *state, uint64_t now_ps);
	void (*sent)(union weir_congestion_state *state, uint32_t bytes, uint64_t now_ps);
	void (*notified)(union weir_congestion_state *state, uint64_t now_ps);
	/* The receiving side, given a frame marked CE: when to send a CNP, or WEIR_NEVER for none.
	 */
	uint64_t (*marked)(union weir_congestion_state *state, uint64_t now_ps);
};

extern const struct weir_congestion_ops weir_dcqcn_ops;

/* NULL for none: the queue pair sends at line rate, and ignores marks. */
static inline const struct weir_congestion_ops *weir_congestion_ops(enum weir_congestion algorithm)
{
	return algorithm == WEIR_CONGESTION_DCQCN ? &weir_dcqcn_ops : NULL;
}
