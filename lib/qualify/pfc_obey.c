/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the device obeys the pauses that it should, and no others. */
#include <inttypes.h>

#include "qualify/test.h"

#define FRAMES 16

static const char *missed_storm(const struct weir_bench *bench, const struct weir_trial *trial)
{
	const uint64_t *sent_ps = trial->streams[0].trace->sent_ps;
	const uint64_t margin_ps = weir_bench_settle_ps(bench) / 2;

	if (sent_ps[0] < trial->storms[0].first_ps + margin_ps ||
	    sent_ps[0] + margin_ps > trial->storms[0].last_ps)
		return "the tester was late, and did not send during its own pause";
	return NULL;
}

static int lossless_stops(struct weir_case *c)
{
	const struct weir_bench *bench = c->bench;
	const uint32_t frame_bytes = RTE_MIN(weir_bench_max_frame_bytes(bench, 0, 1), 1024U);
	const uint64_t settle_ps = weir_bench_settle_ps(bench);
	struct weir_trial trial = {0};
	const struct weir_trial_storm *storm = weir_trial_add_storm(
		&trial, (struct weir_trial_storm){
				.port = 1,
				.priorities = 1U << c->priority,
				.duration_ps = 3 * settle_ps +
					       weir_bench_wire_ps(bench, 0, frame_bytes, FRAMES),
				.release = true,
			});
	const struct weir_trial_stream *stream =
		weir_trial_add_stream(&trial, (struct weir_trial_stream){
						      .from = 0,
						      .to = 1,
						      .priority = c->priority,
						      .frame_bytes = frame_bytes,
						      .start_ps = settle_ps,
						      .frames = FRAMES,
						      .traced = true,
					      });
	uint64_t early = 0;

	trial.spoiler = missed_storm;

	int rc = weir_case_run(c, &trial);

	if (rc != 0)
		return rc;
	for (uint32_t i = 0; i < stream->trace->arrival_count; i++)
		early += stream->trace->arrivals[i].at_ps < storm->last_ps;
	weir_case_measured(c, "passed_frames", (double)early, NAN);
	weir_case_expected(c, "passed_frames", 0);
	if (early > 0)
		weir_case_fail(c, "%" PRIu64 " of %d frames reached %s while it was pausing them",
			       early, FRAMES, weir_bench_name(bench, 1));
	weir_case_compare(c, "the number of frames that came in the end", "received_frames",
			  (double)stream->received_frames, NAN, FRAMES, 0);
	return 0;
}

const struct weir_test weir_pfc_tests[] = {
	{"pfc-lossless-stops", "a paused lossless class stops, and loses nothing", 2,
	 WEIR_NEEDS_LOSSLESS, lossless_stops},
	{0},
};
