/* SPDX-License-Identifier: BSD-3-Clause */
#include "cc/rccc.h"

#include <math.h>

#include "cc/cc.h"

#define TOLERATED_MARKS 0.3
#define FIRST_GAIN 0.01
#define LEAST_SHARE 0.01
/* A receiver need never go far below what it would get if all hosts were sending. */
#define LEAST_OF_FAIR_SHARE 0.9

struct config {
	double oversubscription;
};

const struct weir_key weir_rccc_keys[] = {
	{WEIR_KEY("oversubscription", REAL, struct config, oversubscription), .low = 1,
	 .high = 1000},
	{0},
};

static struct weir_cc_feedback feedback(const void *config)
{
	return (struct weir_cc_feedback){.grants_credits = true,
					 .oversubscription =
						 ((const struct config *)config)->oversubscription};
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
	const double whole_frames = fmax(state->frames - state->trimmed_frames, 1);

	state->marked_fraction = (state->marked_fraction + state->marked_frames / whole_frames) / 2;

	const double excess = fmax(state->marked_fraction - TOLERATED_MARKS, 0);

	if (excess > 0 || state->trimmed_frames > 0) {
		state->share -= state->trimmed_frames / fmax(state->frames, 1);
		state->share *= 1 - excess / 2;
		state->gain = FIRST_GAIN;
	} else {
		state->share += state->marked_frames == 0 ? state->gain : FIRST_GAIN;
		state->gain = fmin(2 * state->gain, 1);
	}
	state->share = fmin(fmax(state->share,
				 fmax(LEAST_OF_FAIR_SHARE / state->oversubscription, LEAST_SHARE)),
			    1);
	state->frames = state->marked_frames = state->trimmed_frames = 0;
}

const struct weir_cc_algorithm weir_cc_rccc = {
	.name = "rccc",
	.is_for_uet = true,
	.state_bytes = sizeof(struct weir_cc),
	.keys = weir_rccc_keys,
	.feedback = feedback,
	.init = init,
};
