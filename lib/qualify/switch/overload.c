/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/overload.h"

#include <glib.h>

#include "base/macros.h"

#define RECEIVER 0
/* Each sender's idle latency is the least of this many frames'. */
#define LATENCY_PROBES 8

bool weir_overload_init(struct weir_overload *overload, const struct weir_tester_setup *tester)
{
	const uint64_t egress_bps = weir_tester_speed_bps(tester, RECEIVER);

	*overload = (struct weir_overload){0};
	while (overload->senders <
		       RTE_MIN(tester->port_count - 1, WEIR_OVERLOAD_MAX_SENDERS + 0U) &&
	       overload->total_bps < 2 * egress_bps) {
		const uint64_t rate_bps =
			RTE_MIN(weir_tester_speed_bps(tester, 1 + overload->senders),
				2 * egress_bps - overload->total_bps);

		overload->rates_bps[overload->senders++] = rate_bps;
		overload->total_bps += rate_bps;
	}
	return overload->total_bps >= egress_bps + egress_bps / 4;
}

/* Has one sender after another cross the idle device. Returns when the last has finished. */
static uint64_t add_latency_probes(const struct weir_overload *overload,
				   const struct weir_tester_setup *tester,
				   struct weir_trial_stream stream, struct weir_trial *trial)
{
	stream.frames = LATENCY_PROBES;
	stream.duration_ps = WEIR_S;
	for (stream.from = 1; stream.from <= overload->senders; stream.from++) {
		stream.rate_bps = overload->rates_bps[stream.from - 1] / 4;
		weir_trial_add_stream(trial, stream);
		stream.start_ps +=
			weir_tester_settle_ps(tester) +
			weir_bytes_to_ps(stream.frames * weir_wire_bytes(stream.frame_bytes),
					 stream.rate_bps);
	}
	return stream.start_ps;
}

uint64_t weir_overload_plan(const struct weir_overload *overload,
			    const struct weir_tester_setup *tester, struct weir_trial_stream stream,
			    uint64_t depth_frames, uint64_t rounds, struct weir_trial *trial)
{
	const uint64_t excess_bps = overload->total_bps - weir_tester_speed_bps(tester, RECEIVER);
	const uint64_t frames = RTE_MIN(weir_muldiv(depth_frames, overload->total_bps, excess_bps),
					(uint64_t)WEIR_TRIAL_TRACE_FRAMES);
	const uint64_t settle_ps = weir_tester_settle_ps(tester);
	const uint64_t busy_ps = weir_tester_wire_ps(tester, RECEIVER, stream.frame_bytes, frames);
	uint64_t start_ps = add_latency_probes(overload, tester, stream, trial);

	rounds = RTE_MIN(rounds, (uint64_t)WEIR_TRIAL_STREAMS / overload->senders - 1);
	for (; rounds > 0; rounds--, start_ps += busy_ps + busy_ps / 4 + 2 * settle_ps) {
		for (stream.from = 1; stream.from <= overload->senders; stream.from++) {
			stream.rate_bps = overload->rates_bps[stream.from - 1];
			stream.frames =
				weir_muldiv(frames, stream.rate_bps, overload->total_bps) + 1;
			stream.duration_ps = busy_ps + settle_ps;
			/* A sender on a longer cable starts earlier, so that the bursts coincide.
			 */
			stream.start_ps = start_ps + settle_ps -
					  weir_dut_port(tester, stream.from)->delay_ps -
					  weir_tester_host_latency_ps(tester, stream.from);
			weir_trial_add_stream(trial, stream);
		}
	}
	return start_ps;
}

static void add_frames(struct weir_overload_round *round, const struct weir_tester_setup *tester,
		       const struct weir_trial_stream *stream, uint64_t idle_latency_ps)
{
	const struct weir_stream_trace *trace = stream->trace;
	/* The device may add a VLAN tag, or take one off. */
	const uint32_t egress_bytes = stream->frame_bytes + weir_tester_l2_bytes(tester, RECEIVER) -
				      weir_tester_l2_bytes(tester, stream->from);
	const uint64_t wire_ps = weir_tester_wire_ps(tester, RECEIVER, egress_bytes, 1);

	round->frames = g_renew(struct weir_queued_frame, round->frames,
				round->frame_count + trace->arrival_count);
	for (uint32_t i = 0; i < trace->arrival_count; i++) {
		const struct weir_arrival_record *arrival = &trace->arrivals[i];

		if (arrival->seq < trace->sent_count)
			round->frames[round->frame_count++] = (struct weir_queued_frame){
				.joined_ps = trace->sent_ps[arrival->seq] + idle_latency_ps,
				.arrived_ps = arrival->at_ps,
				.wire_ps = wire_ps,
				.traffic_class = arrival->traffic_class,
			};
	}
}

static int by_joining(const void *left, const void *right)
{
	const struct weir_queued_frame *a = left, *b = right;

	return (a->joined_ps > b->joined_ps) - (a->joined_ps < b->joined_ps);
}

static int by_arrival(const void *left, const void *right)
{
	const struct weir_queued_frame *a = left, *b = right;

	return (a->arrived_ps > b->arrived_ps) - (a->arrived_ps < b->arrived_ps);
}

/* Depths follow from counts of frames, so the device may serve its senders in any order. */
static void find_depths(struct weir_overload_round *round)
{
	struct weir_queued_frame *frames = round->frames;
	const uint32_t count = round->frame_count;
	uint64_t *joined_ps = g_new(uint64_t, count); /* of the nth frame to join */
	uint64_t *left_ps = g_new(uint64_t, count); /* of the nth to leave, as predicted */

	qsort(frames, count, sizeof(*frames), by_joining);
	for (uint32_t n = 0, left = 0; n < count; n++) {
		joined_ps[n] = frames[n].joined_ps;
		left_ps[n] = n > 0 ? RTE_MAX(joined_ps[n], left_ps[n - 1] + frames[n - 1].wire_ps)
				   : joined_ps[n];
		while (left < n && left_ps[left] <= joined_ps[n])
			left++;
		frames[n].frames_ahead = n - left;
		round->peak_frames = RTE_MAX(round->peak_frames, n - left + 1);
	}
	qsort(frames, count, sizeof(*frames), by_arrival);
	for (uint32_t n = 0, joined = 0; n < count; n++) {
		const uint64_t error_ps =
			(uint64_t)llabs((int64_t)(frames[n].arrived_ps - left_ps[n]));

		while (joined < count && joined_ps[joined] <= left_ps[n])
			joined++;
		frames[n].frames_behind = joined - (n + 1);
		round->peak_frames = RTE_MAX(round->peak_frames, joined - n);
		round->error_frames = (uint32_t)RTE_MAX((uint64_t)round->error_frames,
							WEIR_DIV_CEIL(error_ps, frames[n].wire_ps));
	}
	g_free(joined_ps);
	g_free(left_ps);
}

/* WEIR_NEVER if none of the stream's frames arrived. */
static uint64_t least_latency_ps(const struct weir_stream_trace *trace)
{
	uint64_t least_ps = WEIR_NEVER;

	for (uint32_t i = 0; i < trace->arrival_count; i++) {
		const struct weir_arrival_record *arrival = &trace->arrivals[i];

		if (arrival->seq < trace->sent_count)
			least_ps = RTE_MIN(least_ps, arrival->at_ps - trace->sent_ps[arrival->seq]);
	}
	return least_ps;
}

struct weir_overload_round weir_overload_read(const struct weir_overload *overload,
					      const struct weir_tester_setup *tester,
					      const struct weir_trial *trial, unsigned int first)
{
	struct weir_overload_round round = {0};

	for (unsigned int i = 0; i < overload->senders; i++) {
		const struct weir_trial_stream *stream = &trial->streams[first + i];

		add_frames(&round, tester, stream,
			   RTE_MIN(least_latency_ps(trial->streams[i].trace),
				   least_latency_ps(stream->trace)));
	}
	if (round.frame_count > 0)
		find_depths(&round);
	return round;
}
