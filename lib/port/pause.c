/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pause.h"

void weir_pause_set(struct weir_pause *pause, unsigned int priority, uint64_t length_ps,
		    uint64_t reaction_ps, uint64_t now_ps)
{
	struct weir_pause_span *span = &pause->spans[priority];

	span->heard_ps = now_ps;
	if (span->until_ps <= now_ps) {
		if (length_ps == 0)
			return;
		span->earlier_ps += span->until_ps - span->from_ps;
		span->from_ps = now_ps + reaction_ps;
	}
	/* An XON does not lengthen a pause that runs out within the reaction time. */
	if (length_ps != 0 || now_ps + reaction_ps < span->until_ps)
		span->until_ps = now_ps + reaction_ps + length_ps;
	weir_pause_update(pause, now_ps);
}

void weir_pause_update(struct weir_pause *pause, uint64_t now_ps)
{
	pause->paused = 0;
	pause->change_ps = WEIR_NEVER;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_pause_span *span = &pause->spans[p];
		bool begun = span->from_ps <= now_ps;
		uint64_t change_ps = begun ? span->until_ps : span->from_ps;

		if (span->until_ps <= now_ps)
			continue;
		pause->paused |= begun << p;
		if (change_ps < pause->change_ps)
			pause->change_ps = change_ps;
	}
}
