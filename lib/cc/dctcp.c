/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCTCP (RFC 8257) on RC: a window of frames, cut once a round trip in proportion to the share of
 * them that were marked. The receiver echoes marks in the BECN bit of its ACKs, and sends no CNPs.
 */
#include "cc/dctcp.h"

#include <sys/param.h>

#define BITS 16
#define ONE (UINT32_C(1) << BITS)
#define MAX_FRAMES (1 << 22)

_Static_assert(sizeof(struct weir_dctcp_spec) <= WEIR_CC_CONFIG_BYTES, "the config must fit");

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_dctcp_spec, field)
const struct weir_key weir_dctcp_keys[] = {
	{KEY("g", REAL, g), .preset = "1/16", .high = 1},
	{KEY("initial_window", INTEGER, initial_window_frames), .preset = "64", .min = 1,
	 .max = MAX_FRAMES},
	{0},
};
#undef KEY

static struct weir_cc_feedback feedback(const void *config)
{
	(void)config;
	return (struct weir_cc_feedback){.echoes_marks = true};
}

static void set_window(struct weir_dctcp *qp, uint64_t window)
{
	qp->window = window;
	qp->cc.window_frames = (uint32_t)MIN(window >> BITS, UINT32_MAX);
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	struct weir_dctcp *qp = (struct weir_dctcp *)cc;
	const struct weir_dctcp_spec *spec = config;

	(void)path;
	set_window(qp, (uint64_t)spec->initial_window_frames << BITS);
	qp->alpha = ONE;
	qp->g = MAX((uint32_t)(spec->g * ONE), 1);
	qp->round_frames = spec->initial_window_frames;
	qp->slow_start = true;
}

static void cut(struct weir_dctcp *qp, uint32_t fraction, uint32_t flight_frames)
{
	set_window(qp, MAX(qp->window - (qp->window * fraction >> BITS), ONE));
	qp->uncut_frames = flight_frames;
	qp->slow_start = false;
}

/* Section 3.3: alpha follows the share of marked frames, once for each window of data. */
static void estimate(struct weir_dctcp *qp, const struct weir_cc_ack *ack)
{
	qp->acked_frames += ack->frames;
	qp->marked_frames += ack->marked_frames;
	if (qp->acked_frames < qp->round_frames)
		return;

	uint64_t share = ((uint64_t)qp->marked_frames << BITS) / qp->acked_frames;

	qp->alpha = (uint32_t)(((uint64_t)qp->alpha * (ONE - qp->g) + share * qp->g) >> BITS);
	qp->round_frames = ack->flight_frames + 1;
	qp->acked_frames = 0;
	qp->marked_frames = 0;
}

static void on_ack(struct weir_cc *cc, const struct weir_cc_ack *ack)
{
	struct weir_dctcp *qp = (struct weir_dctcp *)cc;
	const uint64_t frames = ack->frames;

	estimate(qp, ack);
	/* Frames that were sent before the last cut say nothing about the new window. */
	if (ack->frames <= qp->uncut_frames) {
		qp->uncut_frames -= ack->frames;
		return;
	}
	qp->uncut_frames = 0;
	if (ack->marked_frames > 0)
		cut(qp, qp->alpha / 2, ack->flight_frames);
	/* The window grows only while the sender uses more than half of it. */
	else if (2 * (ack->flight_frames + frames) > cc->window_frames)
		set_window(qp, qp->window + (qp->slow_start ? frames << BITS
							    : (frames << 2 * BITS) / qp->window));
}

static void on_loss(struct weir_cc *cc, const struct weir_cc_loss *loss)
{
	struct weir_dctcp *qp = (struct weir_dctcp *)cc;

	if (qp->uncut_frames == 0)
		cut(qp, ONE / 2, loss->flight_frames);
}

const struct weir_cc_algorithm weir_cc_dctcp = {
	.name = "dctcp",
	.state_bytes = sizeof(struct weir_dctcp),
	.keys = weir_dctcp_keys,
	.feedback = feedback,
	.init = init,
	.on_ack = on_ack,
	.on_loss = on_loss,
};
