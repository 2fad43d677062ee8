/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/load.h"

#include "base/macros.h"

#define CLASSIC_FRAME_BYTES 1514U
#define ATTEMPTS 8
/* For a trial whose latency is neither within its limit nor clearly beyond it. */
#define DOUBTFUL_ATTEMPTS 3
/* These two are on the wall clock. */
#define LIVE_SPAN_PS (40 * WEIR_MS)
#define POLL_PS (20 * WEIR_US)
/* Arrivals may bunch up by this many frames without a stall. */
#define BUNCH_FRAMES 16
#define TOLERATED_STALL 0.005

uint32_t weir_load_longest_frame_bytes(const struct weir_tester_setup *tester, unsigned int ports)
{
	uint32_t bytes = WEIR_MAX_FRAME_BYTES;

	for (unsigned int i = 0; i < ports; i++)
		bytes = RTE_MIN(bytes, weir_tester_max_frame_bytes(tester, i, 0));
	return bytes;
}

struct weir_load_sizes weir_load_sizes(const struct weir_tester_setup *tester, unsigned int ports,
				       uint32_t least_bytes)
{
	const uint32_t longest_bytes = weir_load_longest_frame_bytes(tester, ports);
	const uint32_t shorter_bytes[WEIR_LOAD_SIZES - 1] = {
		weir_tester_min_frame_bytes(tester, 0), 512 - WEIR_FCS_BYTES, CLASSIC_FRAME_BYTES};
	struct weir_load_sizes sizes = {0};

	for (size_t i = 0; i < WEIR_DIM(shorter_bytes); i++) {
		if (shorter_bytes[i] >= least_bytes && shorter_bytes[i] < longest_bytes)
			sizes.bytes[sizes.count++] = shorter_bytes[i];
	}
	sizes.bytes[sizes.count++] = longest_bytes;
	return sizes;
}

uint32_t weir_load_frame_bytes(const struct weir_tester_setup *tester, unsigned int ports)
{
	return RTE_MIN(weir_load_longest_frame_bytes(tester, ports), CLASSIC_FRAME_BYTES);
}

const char *weir_load_key(const char *name, uint32_t frame_bytes, const char *unit,
			  char key[WEIR_LOAD_KEY_BYTES])
{
	snprintf(key, WEIR_LOAD_KEY_BYTES, "%s_%u_%s", name, frame_bytes + WEIR_FCS_BYTES, unit);
	return key;
}

uint64_t weir_load_line_bps(const struct weir_tester_setup *tester, unsigned int ports)
{
	uint64_t speed_bps = UINT64_MAX;

	for (unsigned int i = 0; i < ports; i++)
		speed_bps = RTE_MIN(speed_bps, weir_tester_speed_bps(tester, i));
	return speed_bps;
}

uint64_t weir_load_span_ps(const struct weir_tester_setup *tester)
{
	const uint64_t settle_ps = weir_tester_settle_ps(tester);

	return tester->live ? RTE_MAX((uint64_t)((double)LIVE_SPAN_PS / tester->slowdown),
				      10 * settle_ps)
			    : 100 * settle_ps;
}

struct weir_trial_stream *weir_load_add(struct weir_trial *trial,
					const struct weir_tester_setup *tester,
					struct weir_trial_stream stream)
{
	if (stream.rate_bps == 0)
		stream.rate_bps = weir_tester_speed_bps(tester, stream.from);
	stream.priority = (unsigned int)RTE_MAX(weir_dut_lossy_priority(tester), 0);
	stream.udp = stream.traced = true;
	stream.duration_ps =
		20 * (weir_load_span_ps(tester) +
		      weir_bytes_to_ps(stream.frames * weir_wire_bytes(stream.frame_bytes),
				       stream.rate_bps));
	return weir_trial_add_stream(trial, stream);
}

bool weir_load_lost_nothing(__rte_unused const struct weir_tester_setup *tester,
			    const struct weir_trial *trial)
{
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (trial->streams[i].received_frames < trial->streams[i].frames)
			return false;
	}
	return true;
}

uint64_t weir_load_latency_ps(const struct weir_tester_setup *tester,
			      const struct weir_trial_stream *stream)
{
	if (stream->latency_ps->count == 0)
		return WEIR_NEVER;
	return weir_histogram_quantile(stream->latency_ps, tester->live ? 100000 : 500000);
}

bool weir_load_was_prompt(const struct weir_tester_setup *tester,
			  const struct weir_trial_stream *stream)
{
	return stream->latency_ps->count > 0 &&
	       weir_time_before(weir_load_latency_ps(tester, stream), stream->latency_doubt_ps) <=
		       stream->most_latency_ps;
}

bool weir_load_first_was_prompt(const struct weir_tester_setup *tester,
				const struct weir_trial *trial)
{
	return weir_load_was_prompt(tester, &trial->streams[0]);
}

/*
 * Whether there were gaps between arrivals that neither the stream's rate nor its losses explain.
 */
static bool had_breaks(const struct weir_tester_setup *tester,
		       const struct weir_trial_stream *stream)
{
	const struct weir_stream_trace *trace = stream->trace;
	const uint64_t spacing_ps =
		weir_bytes_to_ps(weir_wire_bytes(stream->frame_bytes), stream->rate_bps);
	const uint64_t bunch_ps =
		(uint64_t)((double)POLL_PS / tester->slowdown) +
		weir_tester_wire_ps(tester, stream->to, stream->frame_bytes, BUNCH_FRAMES);
	uint64_t silent_ps = 0;

	for (uint32_t i = 1; i < trace->arrival_count; i++) {
		const struct weir_arrival_record *now = &trace->arrivals[i], *before = now - 1;
		const uint64_t due_ps =
			before->at_ps + weir_time_before(now->seq, before->seq) * spacing_ps;

		if (now->at_ps > due_ps + bunch_ps)
			silent_ps += now->at_ps - due_ps;
	}
	return (double)silent_ps > TOLERATED_STALL * (double)(stream->frames * spacing_ps);
}

static bool stalled(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (had_breaks(tester, &trial->streams[i]))
			return true;
	}
	return false;
}

static bool latency_is_in_doubt(const struct weir_tester_setup *tester,
				const struct weir_trial *trial)
{
	const struct weir_trial_stream *stream = &trial->streams[0];

	return trial->stream_count > 0 && stream->latency_doubt_ps > 0 &&
	       weir_load_latency_ps(tester, stream) > stream->most_latency_ps;
}

int weir_load_run(struct weir_case *c, struct weir_trial *trial, weir_load_check_fn *is_good)
{
	unsigned int unbroken = 0;

	for (int i = 0; i < ATTEMPTS; i++) {
		int rc = weir_case_run(c, trial);

		if (rc != 0 || !c->tester->live)
			return rc;
		if (is_good(c->tester, trial)) {
			if (i + 1 >= DOUBTFUL_ATTEMPTS || !latency_is_in_doubt(c->tester, trial))
				return 0;
		} else if (!stalled(c->tester, trial) && ++unbroken == 2) {
			return 0;
		}
	}
	return WEIR_FAIL(c->err, EAGAIN,
			 "traffic was uneven in trial after trial, as happens when the tester or a "
			 "software switch loses its CPU");
}

uint64_t weir_search_next(struct weir_search *search, uint64_t value, bool passed)
{
	*(passed ? &search->good : &search->bad) = value;
	if (search->bad == 0)
		return value < search->most ? RTE_MIN(2 * value, search->most) : 0;
	if (search->bad - search->good <= RTE_MAX(search->resolution, UINT64_C(1)))
		return 0;
	return search->good + (search->bad - search->good) / 2;
}
