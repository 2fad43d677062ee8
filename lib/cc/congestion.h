/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Congestion control: what holds one queue pair back. An algorithm is one table of these. It sets
 * a rate, or a window, and leaves the other's functions NULL.
 */
#pragma once

#include "cc/dcqcn.h"
#include "cc/dctcp.h"
#include "spec/profile.h"

union weir_congestion_state {
	struct weir_dcqcn dcqcn;
	struct weir_dctcp dctcp;
};

struct weir_rate {
	uint64_t bps; /* counting FCS, preamble and gap */
	uint64_t rises_ps; /* when time alone will next raise it, or WEIR_NEVER */
};

struct weir_congestion_ops {
	/* The transport's description outlives the state. */
	void (*init)(union weir_congestion_state *state, const struct weir_transport_spec *spec,
		     uint64_t line_bps);

	/* A rate, which CNPs lower. No timer drives it: each call first catches up with the time.
	 */
	struct weir_rate (*rate)(union weir_congestion_state *state, uint64_t now_ps);
	void (*sent)(union weir_congestion_state *state, uint32_t bytes, uint64_t now_ps);
	void (*notified)(union weir_congestion_state *state, uint64_t now_ps);
	/* The receiving side: when a CNP may answer a mark that has come, and that one has. */
	uint64_t (*cnp_due)(const union weir_congestion_state *state);
	void (*cnp_sent)(union weir_congestion_state *state, uint64_t now_ps);

	/* A window of at least one frame. Each frame asks for an ACK, and an ACK echoes marks. */
	uint32_t (*window)(const union weir_congestion_state *state);
	void (*acked)(union weir_congestion_state *state, uint32_t frames, bool echoed,
		      uint32_t flight_frames);
	void (*lost)(union weir_congestion_state *state, uint32_t flight_frames);
};

extern const struct weir_congestion_ops weir_dcqcn_ops;
extern const struct weir_congestion_ops weir_dctcp_ops;

/* NULL for none: the queue pair sends at line rate, and ignores marks. */
static inline const struct weir_congestion_ops *weir_congestion_ops(enum weir_congestion algorithm)
{
	switch (algorithm) {
	case WEIR_CONGESTION_DCQCN:
		return &weir_dcqcn_ops;
	case WEIR_CONGESTION_DCTCP:
		return &weir_dctcp_ops;
	case WEIR_CONGESTION_NONE:
		break;
	}
	return NULL;
}
