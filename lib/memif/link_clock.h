/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What `weir switch` and `weir gen` share in memory, so that their memif links can model rate and
 * delay. All times here are by the switch's clock, which starts before any generator's.
 */
#pragma once

#include <stdatomic.h>

#include <rte_config.h>

#include "ethdev/clock.h"

struct weir_link_clock {
	struct weir_clock clock; /* the switch's; it is set before `joined_ps` first is */
	/* When the present generator joined, or WEIR_NEVER. In lockstep, that is its time zero. */
	_Atomic uint64_t joined_ps;
	/*
	 * In lockstep, for each link: no frame that its sender has yet to send will arrive before
	 * this time. The first index is 1 for the switch's ends, and 0 for the generator's.
	 */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t quiet_until_ps[2][RTE_MAX_ETHPORTS];
	/* Also by end and link: that port ignores pauses, so it is never late to obey one. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_bool ignores_pauses[2][RTE_MAX_ETHPORTS];
	/* The weir_lateness of the switch's end of each link, since the switch started. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_shared_lateness {
		_Atomic uint64_t lost_ps;
		_Atomic uint64_t switch_wait_ps;
		_Atomic uint64_t late_frames;
		_Atomic uint64_t overrun_frames;
	} lateness[RTE_MAX_ETHPORTS];
};
