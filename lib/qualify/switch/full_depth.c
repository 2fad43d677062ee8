/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/full_depth.h"

#include "qualify/harness/samples.h"

#define SAMPLES 1024

/* Counts the frames that were sent by `sent_by_ps`, and arrived, but only after `came_by_ps`. */
static double held_frames(const struct weir_trial *trial, uint64_t sent_by_ps, uint64_t came_by_ps)
{
	double frames = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const struct weir_stream_trace *trace = trial->streams[i].trace;
		uint32_t sent = 0, came = 0;

		/* A stream stays in order, so both counts are found by bisection. */
		for (uint32_t step = WEIR_TRIAL_TRACE_FRAMES; step > 0; step /= 2) {
			const struct weir_arrival_record *arrivals = trace->arrivals;

			if (sent + step <= trace->arrival_count &&
			    arrivals[sent + step - 1].seq < trace->sent_count &&
			    trace->sent_ps[arrivals[sent + step - 1].seq] <= sent_by_ps)
				sent += step;
			if (came + step <= trace->arrival_count &&
			    arrivals[came + step - 1].at_ps <= came_by_ps)
				came += step;
		}
		frames += (double)sent - came;
	}
	return frames;
}

struct weir_full_depth weir_find_full_depth(const struct weir_trial *trial)
{
	uint64_t crossing_ps = WEIR_NEVER, lost_frames = 0, gaps = 0;
	double samples[SAMPLES];
	size_t count = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];

		lost_frames += weir_trial_lost_frames(stream);
		if (stream->latency_ps->count > 0)
			crossing_ps = RTE_MIN(crossing_ps, weir_histogram_min(stream->latency_ps));
	}
	for (unsigned int i = 0; crossing_ps != WEIR_NEVER && i < trial->stream_count; i++) {
		const struct weir_stream_trace *trace = trial->streams[i].trace;

		for (uint32_t seq = 0, next = 0; seq < trace->sent_count; seq++) {
			if (next < trace->arrival_count && trace->arrivals[next].seq <= seq)
				next++;
			else if (gaps++ % (lost_frames / SAMPLES + 1) == 0 && count < SAMPLES)
				samples[count++] = held_frames(trial, trace->sent_ps[seq],
							       trace->sent_ps[seq] + crossing_ps);
		}
	}
	if (count == 0)
		return (struct weir_full_depth){NAN, NAN};
	return (struct weir_full_depth){weir_quantile(samples, count, 0.5),
					trial->stream_count + weir_quantile(samples, count, 0.75) -
						weir_quantile(samples, count, 0.25)};
}
