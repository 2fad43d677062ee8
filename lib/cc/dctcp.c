/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCTCP (RFC 8257) on RC: a window of frames, cut once a round trip in proportion to the share of
 * them that were marked. The receiver echoes marks in the BECN bit of its ACKs, and sends no CNPs.
 */
#include <sys/param.h>

#include "cc/congestion.h"

#define BITS 16
#define ONE (UINT32_C(1) << BITS)

static void init(union weir_congestion_state *state, const struct weir_transport_spec *spec,
		 uint64_t line_bps)
{
	(void)line_bps;
	state->dctcp = (struct weir_dctcp){
		.window = (uint64_t)spec->dctcp.initial_window_frames << BITS,
		.alpha = ONE,
		.g = MAX((uint32_t)(spec->dctcp.g * ONE), 1),
		.round_frames = spec->dctcp.initial_window_frames,
		.slow_start = true,
	};
}

static uint32_t window(const union weir_congestion_state *state)
{
	return (uint32_t)MIN(state->dctcp.window >> BITS, UINT32_MAX);
}

static void cut(struct weir_dctcp *qp, uint32_t fraction, uint32_t flight_frames)
{
	qp->window = MAX(qp->window - (qp->window * fraction >> BITS), ONE);
	qp->uncut_frames = flight_frames;
	qp->slow_start = false;
}

/* Section 3.3: alpha follows the share of marked frames, once for each window of data. */
static void estimate(struct weir_dctcp *qp, uint32_t frames, bool echoed, uint32_t flight_frames)
{
	qp->acked_frames += frames;
	qp->marked_frames += echoed ? frames : 0;
	if (qp->acked_frames < qp->round_frames)
		return;

	uint64_t share = ((uint64_t)qp->marked_frames << BITS) / qp->acked_frames;

	qp->alpha = (uint32_t)(((uint64_t)qp->alpha * (ONE - qp->g) + share * qp->g) >> BITS);
	qp->round_frames = flight_frames + 1;
	qp->acked_frames = 0;
	qp->marked_frames = 0;
}

static void acked(union weir_congestion_state *state, uint32_t frames, bool echoed,
		  uint32_t flight_frames)
{
	struct weir_dctcp *qp = &state->dctcp;
	const bool may_cut = frames > qp->uncut_frames;

	estimate(qp, frames, echoed, flight_frames);
	qp->uncut_frames -= MIN(frames, qp->uncut_frames);
	if (echoed && may_cut)
		cut(qp, qp->alpha / 2, flight_frames);
	/* A window that is not used has not been shown to fit. */
	else if (may_cut && 2 * ((uint64_t)flight_frames + frames) > window(state))
		qp->window += qp->slow_start ? (uint64_t)frames << BITS
					     : ((uint64_t)frames << 2 * BITS) / qp->window;
}

static void lost(union weir_congestion_state *state, uint32_t flight_frames)
{
	if (state->dctcp.uncut_frames == 0)
		cut(&state->dctcp, ONE / 2, flight_frames);
}

const struct weir_congestion_ops weir_dctcp_ops = {
	.init = init,
	.window = window,
	.acked = acked,
	.lost = lost,
};
