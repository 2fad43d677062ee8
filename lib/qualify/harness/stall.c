/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/stall.h"

#define ATTEMPTS 12
#define PROBES_PER_SETTLING 8

struct weir_trial_stream weir_trial_probes(const struct weir_tester_setup *tester,
					   unsigned int from, unsigned int to, uint64_t interval_ps)
{
	const uint32_t frame_bytes = weir_tester_min_frame_bytes(tester, from);
	const uint64_t line_bps =
		RTE_MIN(weir_tester_speed_bps(tester, from), weir_tester_speed_bps(tester, to));
	const uint64_t rate_bps =
		weir_muldiv(weir_wire_bytes(frame_bytes), 8 * WEIR_S, interval_ps + 1) + 1;

	return (struct weir_trial_stream){.from = from,
					  .to = to,
					  .frame_bytes = frame_bytes,
					  .rate_bps = RTE_MIN(rate_bps, line_bps / 2),
					  .udp = true,
					  .traced = true};
}

/* When the last of its storms and timed streams ends. */
static uint64_t length_ps(const struct weir_trial *trial)
{
	uint64_t end_ps = 1;

	for (unsigned int i = 0; i < trial->storm_count; i++)
		end_ps = RTE_MAX(end_ps, trial->storms[i].start_ps + trial->storms[i].duration_ps);
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];

		if (stream->frames == 0)
			end_ps = RTE_MAX(end_ps, stream->start_ps + stream->duration_ps);
	}
	return end_ps;
}

static bool has_stall_probes(const struct weir_tester_setup *tester)
{
	return tester->live && weir_dut_lossy_priority(tester) >= 0;
}

int weir_case_run_watched(struct weir_case *c, struct weir_trial *trial, uint64_t *stall_ps)
{
	const struct weir_tester_setup *tester = c->tester;
	const struct weir_trial_stream *stall_probes = NULL;

	if (has_stall_probes(tester)) {
		struct weir_trial_stream stream = weir_trial_probes(
			tester, 1, 0, weir_tester_settle_ps(tester) / PROBES_PER_SETTLING);

		stream.priority = (unsigned int)weir_dut_lossy_priority(tester);
		stream.duration_ps = length_ps(trial);
		stall_probes = weir_trial_add_stream(trial, stream);
	}

	int rc = weir_case_run(c, trial);

	if (rc != 0)
		return rc;
	*stall_ps = RTE_MAX(trial->longest_gap_ps,
			    stall_probes != NULL ? stall_probes->latency_ps->max : 0);
	return 0;
}

int weir_attempt_run(struct weir_attempt *attempt, struct weir_trial *trial)
{
	uint64_t stall_ps = 0;
	int rc = weir_case_run_watched(attempt->c, trial, &stall_ps);

	attempt->stall_ps = RTE_MAX(attempt->stall_ps, stall_ps);
	return rc;
}

/* The arrival of the first stall probe that was sent after `after_ps`; WEIR_NEVER without one. */
static uint64_t answered_ps(const struct weir_stream_trace *trace, uint64_t after_ps)
{
	for (uint32_t i = 0; i < trace->arrival_count; i++) {
		const struct weir_arrival_record *arrival = &trace->arrivals[i];

		if (arrival->seq < trace->sent_count && trace->sent_ps[arrival->seq] > after_ps)
			return arrival->at_ps;
	}
	return WEIR_NEVER;
}

uint64_t weir_trial_handled_ps(const struct weir_tester_setup *tester,
			       const struct weir_trial *trial, uint64_t sent_ps)
{
	if (!has_stall_probes(tester))
		return sent_ps + trial->longest_gap_ps + weir_tester_settle_ps(tester) / 2;

	const struct weir_stream_trace *trace = trial->streams[trial->stream_count - 1].trace;

	/* One probe shows that the DUT is running, and the next that it has caught up. */
	return answered_ps(trace, answered_ps(trace, sent_ps));
}

int weir_case_give_up(struct weir_case *c, uint64_t stall_ps)
{
	return WEIR_FAIL(c->err, EAGAIN,
			 "the tester or the device stalled in every trial, in the last for %.3g ms",
			 1e3 * weir_seconds(stall_ps));
}

static void cut_to(json_t *list, size_t length)
{
	while (json_array_size(list) > length)
		json_array_remove(list, length);
}

int weir_case_retry_on_stall(struct weir_case *c, int (*body)(struct weir_attempt *attempt),
			     const void *context)
{
	json_t *reasons = json_object_get(c->test, "reasons");
	json_t *notes = json_object_get(c->test, "notes");
	const size_t reason_count = json_array_size(reasons), note_count = json_array_size(notes);
	const bool failed = c->failed;

	for (int i = 1;; i++) {
		struct weir_attempt attempt = {.c = c,
					       .context = context,
					       .relevant_stall_ps =
						       weir_tester_settle_ps(c->tester)};
		const int rc = body(&attempt);

		/* Always retry once: a stall in an earlier trial may still have had an effect. */
		if (!c->tester->live || json_array_size(reasons) == reason_count || c->skipped ||
		    (i > 1 && attempt.stall_ps < attempt.relevant_stall_ps))
			return rc;
		cut_to(reasons, reason_count);
		cut_to(notes, note_count);
		c->failed = failed;
		if (rc != 0 || i == ATTEMPTS)
			return rc != 0 ? rc : weir_case_give_up(c, attempt.stall_ps);
	}
}
