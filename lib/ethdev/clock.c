/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/clock.h"

#include <time.h>

#define READINGS 8
/* Over this long, the error of a reading is under a part in 100,000. */
#define LEAST_SPAN_NS 20000000

static uint64_t read_ns(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Reads the TSC and CLOCK_MONOTONIC together. The quickest of several tries was not interrupted. */
static void read_both(uint64_t *cycles, uint64_t *ns)
{
	uint64_t quickest = UINT64_MAX;

	for (int i = 0; i < READINGS; i++) {
		uint64_t before = rte_rdtsc_precise();
		uint64_t now_ns = read_ns(CLOCK_MONOTONIC);
		uint64_t took = rte_rdtsc_precise() - before;

		if (i == 0 || took < quickest) {
			quickest = took;
			*cycles = before + took / 2;
			*ns = now_ns;
		}
	}
}

void weir_clock_mark(struct weir_clock *clock)
{
	read_both(&clock->mark_cycles, &clock->mark_ns);
}

void weir_clock_start(struct weir_clock *clock, double slowdown)
{
	uint64_t now_ns = 0;

	do
		read_both(&clock->start_cycles, &now_ns);
	while (now_ns - clock->mark_ns < LEAST_SPAN_NS);
	clock->hz = (double)(clock->start_cycles - clock->mark_cycles) * 1e9 /
		    (double)(now_ns - clock->mark_ns);
	clock->ps_per_cycle =
		(uint64_t)((double)WEIR_S * (double)(UINT64_C(1) << 40) / (clock->hz * slowdown));
	clock->start_ns = read_ns(CLOCK_REALTIME);
}
