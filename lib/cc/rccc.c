/* SPDX-License-Identifier: BSD-3-Clause */
#include "cc/rccc.h"

#include <math.h>

#include "cc/cc.h"

#define TOLERATED_MARKS 0.3
#define FIRST_GAIN 0.01
#define LEAST_SHARE 0.01

struct config {
	bool oversubscribed;
};

static const struct weir_key rccc_keys[] = {
	{WEIR_KEY("oversubscribed", BOOL, struct config, oversubscribed), .preset = "true"},
	{0},
};

static struct weir_cc_feedback feedback(const void *config)
{
	return (struct weir_cc_feedback){.grants_credits = true,
					 .marks_slow_credits =
						 ((const struct config *)config)->oversubscribed};
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	(void)cc;
	(void)config;
	(void)path;
}

void weir_rccc_share_init(struct weir_rccc_share *state)
{
	*state = (struct weir_rccc_share){.share = 1, .gain = FIRST_GAIN};
}

void weir_rccc_end_round(struct weir_rccc_share *state)
{
	if (state->frames == 0)
		return;

	const double frames = state->frames;

	state->marked_fraction = (state->marked_fraction + state->marked_frames / frames) / 2;

	const double excess = fmax(state->marked_fraction - TOLERATED_MARKS, 0);

	if (excess > 0 || state->trimmed_frames > 0) {
		state->share *= (1 - excess / 2) * (1 - state->trimmed_frames / frames);
		state->gain = FIRST_GAIN;
	} else {
		state->share += state->marked_frames == 0 ? state->gain : FIRST_GAIN;
		state->gain = fmin(2 * state->gain, 1);
	}
	state->share = fmin(fmax(state->share, LEAST_SHARE), 1);
	state->frames = state->marked_frames = state->trimmed_frames = 0;
}

const struct weir_cc_algorithm weir_cc_rccc = {
	.name = "rccc",
	.is_for_uet = true,
	.state_bytes = sizeof(struct weir_cc),
	.keys = rccc_keys,
	.feedback = feedback,
	.init = init,
};
