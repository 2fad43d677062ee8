/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/watchdog_probe.h"

#define ATTEMPTS 10
#define PROBES_PER_POLL 20
#define MAX_PROBES 4096

/*
 * A trial counts if every stall is shorter than this. The margin below allows for two such stalls.
 */
static uint64_t bearable_ps(const struct weir_case *c)
{
	return weir_watchdog_of(c)->detect_ps / 3;
}

static uint64_t margin_ps(const struct weir_case *c)
{
	return weir_watchdog_of(c)->poll_ps + 2 * bearable_ps(c) +
	       2 * weir_tester_settle_ps(c->tester);
}

uint64_t weir_watchdog_storm_ps(const struct weir_case *c)
{
	return weir_watchdog_of(c)->detect_ps + margin_ps(c);
}

uint64_t weir_watchdog_calm_ps(const struct weir_case *c)
{
	return weir_watchdog_of(c)->restore_ps + margin_ps(c);
}

uint64_t weir_watchdog_interval_ps(const struct weir_case *c, uint64_t length_ps)
{
	const struct weir_watchdog_spec *spec = weir_watchdog_of(c);
	const uint64_t timer_ps = RTE_MIN(spec->detect_ps, spec->restore_ps);
	const uint64_t finest_ps = RTE_MIN(timer_ps, spec->poll_ps);

	return RTE_MAX(finest_ps / PROBES_PER_POLL, length_ps / MAX_PROBES);
}

struct weir_trial_stream *weir_watchdog_add_probes(const struct weir_case *c,
						   struct weir_trial *trial, unsigned int from,
						   unsigned int to, uint64_t end_ps)
{
	struct weir_trial_stream probes =
		weir_trial_probes(c->tester, from, to, weir_watchdog_interval_ps(c, end_ps));

	probes.priority = c->priority;
	probes.duration_ps = end_ps;
	return weir_trial_add_stream(trial, probes);
}

int weir_watchdog_run(struct weir_attempt *attempt, struct weir_trial *trial, uint64_t *stall_ps)
{
	const unsigned int streams = trial->stream_count;

	for (int i = 0; i < ATTEMPTS; i++) {
		trial->stream_count = streams;

		int rc = weir_case_run_watched(attempt->c, trial, stall_ps);

		if (rc != 0)
			return rc;
		if (*stall_ps < bearable_ps(attempt->c)) {
			attempt->stall_ps = RTE_MAX(attempt->stall_ps, *stall_ps);
			/* The tests allow for such stalls themselves. */
			attempt->relevant_stall_ps = WEIR_NEVER;
			return 0;
		}
	}
	return weir_case_give_up(attempt->c, *stall_ps);
}

enum weir_fate weir_watchdog_fate(const struct weir_case *c, const struct weir_trial_stream *probes,
				  const struct weir_trial_storm *storm, uint64_t stall_ps,
				  uint64_t *arrival_ps)
{
	const struct weir_stream_trace *trace = probes->trace;
	const uint64_t lag_ps = weir_tester_settle_ps(c->tester) + stall_ps;
	uint32_t seq = 0;

	/* The first one that is sure to have met the pause. */
	while (seq < trace->sent_count && trace->sent_ps[seq] < storm->first_ps + lag_ps)
		seq++;
	if (seq == trace->sent_count)
		return WEIR_FATE_HELD;
	for (uint32_t i = 0; i < trace->arrival_count; i++) {
		const uint64_t at_ps = trace->arrivals[i].at_ps;

		if (trace->arrivals[i].seq != seq)
			continue;
		if (arrival_ps != NULL)
			*arrival_ps = at_ps;
		if (at_ps >= storm->last_ps)
			return WEIR_FATE_HELD;
		return at_ps < trace->sent_ps[seq] + lag_ps ? WEIR_FATE_UNPAUSED
							    : WEIR_FATE_FORWARDED;
	}
	return WEIR_FATE_DROPPED;
}

const char *weir_fate_text(enum weir_fate fate)
{
	static const char *const texts[] = {
		[WEIR_FATE_DROPPED] = "dropped",
		[WEIR_FATE_FORWARDED] = "forwarded in spite of the storm",
		[WEIR_FATE_HELD] = "held until the storm's end",
		[WEIR_FATE_UNPAUSED] = "never paused",
	};

	return texts[fate];
}

uint64_t weir_watchdog_first_loss_ps(const struct weir_trial_stream *probes)
{
	const uint32_t seq = weir_pfc_arrived_unbroken(probes);

	return seq < probes->trace->sent_count ? probes->trace->sent_ps[seq] : WEIR_NEVER;
}

uint64_t weir_watchdog_recovery_ps(const struct weir_trial_stream *probes)
{
	const struct weir_stream_trace *trace = probes->trace;
	uint32_t seq = trace->sent_count;

	for (uint32_t i = trace->arrival_count; i > 0 && trace->arrivals[i - 1].seq + 1 == seq; i--)
		seq--;
	return seq < trace->sent_count ? trace->sent_ps[seq] : WEIR_NEVER;
}
