/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * trimming-share. Frames that are not much longer than a trimmed one overload the port, so that
 * both the whole and the trimmed frames have a backlog, and the scheduler divides the port between
 * them.
 */
#include "qualify/switch/trimming.h"

#define RECEIVER WEIR_TRIMMING_RECEIVER
/* The port is measured for the time of this many frames, in slices. */
#define FRAMES 12000
#define SLICES 24
#define STEADY_WITHIN 0.15
#define TOLERANCE 0.02
/* Trimmed frames are offered this much more of the port than they should get. */
#define SPARE_LOAD 0.15
#define LEAST_CUT_BYTES 16

struct share {
	double value; /* of the port's time; NAN if frames were not trimmed for long enough */
	double error;
};

static uint32_t shortest_frame_bytes(const struct weir_trimming_load *load, uint32_t trimmed_bytes)
{
	return RTE_MIN(trimmed_bytes + LEAST_CUT_BYTES, load->frame_bytes);
}

/* The longest frames that leave enough when trimmed. Longer frames are easier for a live tester. */
static uint32_t choose_frame_bytes(const struct weir_case *c, const struct weir_trimming_load *load,
				   uint32_t trimmed_bytes, double share)
{
	const double refused = (double)load->overload.total_bps /
				       (double)weir_tester_speed_bps(c->tester, RECEIVER) -
			       (1 - share);
	const double bytes = weir_wire_bytes(trimmed_bytes) * refused / (share + SPARE_LOAD) -
			     WEIR_FRAME_OVERHEAD_BYTES;

	return (uint32_t)fmax(fmin(bytes, load->frame_bytes),
			      shortest_frame_bytes(load, trimmed_bytes));
}

struct slices {
	uint64_t from_ps;
	uint64_t length_ps;
	double whole_bytes[SLICES];
	double trimmed_bytes[SLICES];
};

static void add_arrival(const struct slices *slices, double *sums, uint64_t at_ps, uint32_t bytes)
{
	if (at_ps >= slices->from_ps && (at_ps - slices->from_ps) / slices->length_ps < SLICES)
		sums[(at_ps - slices->from_ps) / slices->length_ps] += weir_wire_bytes(bytes);
}

/* The mean of the slices in which the port sent as much as usual, and so did not stall. */
static struct share steady_share(const struct slices *slices)
{
	double totals[SLICES], shares[SLICES], sum = 0;
	size_t count = 0;

	for (unsigned int i = 0; i < SLICES; i++)
		totals[i] = slices->whole_bytes[i] + slices->trimmed_bytes[i];

	const double usual = weir_quantile(totals, SLICES, 0.5);

	for (unsigned int i = 0; i < SLICES; i++) {
		const double total = slices->whole_bytes[i] + slices->trimmed_bytes[i];

		if (fabs(total - usual) >= STEADY_WITHIN * usual)
			continue;
		shares[count] = slices->trimmed_bytes[i] / total;
		sum += shares[count++];
	}
	if (count < SLICES / 3)
		return (struct share){NAN, NAN};
	return (struct share){
		sum / (double)count,
		(weir_quantile(shares, count, 0.75) - weir_quantile(shares, count, 0.25)) / 2};
}

/* Reads the last `window_ps` before the senders stopped, at `end_ps`. */
static struct share read_share(const struct weir_case *c, const struct weir_trimming_load *load,
			       uint64_t end_ps, uint64_t window_ps)
{
	const struct weir_host_trace *seen = weir_trimming_seen(load);
	struct slices slices = {.from_ps = end_ps - window_ps, .length_ps = window_ps / SLICES};

	for (uint32_t i = 0; i < seen->trimmed_count; i++)
		add_arrival(&slices, slices.trimmed_bytes, seen->trimmed[i].at_ps,
			    seen->trimmed[i].bytes);
	for (unsigned int s = 0; s < load->trial.stream_count; s++) {
		const struct weir_trial_stream *stream = &load->trial.streams[s];
		/* The device may add a VLAN tag, or take one off. */
		const uint32_t bytes = stream->frame_bytes +
				       weir_tester_l2_bytes(c->tester, RECEIVER) -
				       weir_tester_l2_bytes(c->tester, stream->from);

		for (uint32_t i = 0; i < stream->trace->arrival_count; i++)
			add_arrival(&slices, slices.whole_bytes, stream->trace->arrivals[i].at_ps,
				    bytes);
	}
	return seen->trimmed_count > 0 ? steady_share(&slices) : (struct share){NAN, NAN};
}

static int measure(struct weir_case *c, struct weir_trimming_load *load, uint32_t frame_bytes,
		   struct share *share)
{
	weir_trimming_reset(load, frame_bytes);

	const uint64_t window_ps = weir_tester_wire_ps(c->tester, RECEIVER, frame_bytes, FRAMES);
	const uint64_t end_ps =
		weir_trimming_fill_ps(
			c, load, load->times * weir_trimming_queue_frames(c, load, c->priority)) +
		weir_tester_settle_ps(c->tester) + window_ps;

	weir_trimming_add(
		load, (struct weir_trial_stream){.priority = c->priority, .duration_ps = end_ps},
		1);

	const int rc = weir_trimming_run(c, load);

	if (rc == 0)
		*share = read_share(c, load, end_ps, window_ps);
	return rc;
}

int weir_trimming_test_share(struct weir_case *c)
{
	struct weir_trimming_load load;
	int rc = weir_trimming_begin(c, &load);

	if (!weir_trimming_goes_on(c, rc))
		return rc;

	const uint32_t trimmed_bytes = weir_trimming_seen(&load)->trimmed[0].bytes;
	const double expected = weir_trimming_expected_share(c, load.trim->priority, c->priority);
	const uint32_t frame_bytes = choose_frame_bytes(c, &load, trimmed_bytes, expected);
	struct share share = {NAN, NAN};

	for (int i = 0; rc == 0 && i < weir_trimming_attempts(c); i++) {
		rc = measure(c, &load, frame_bytes, &share);
		if (fabs(share.value - expected) <= TOLERANCE + share.error)
			break;
	}
	/* They may have got all that was offered. Shorter frames show how much they can get. */
	if (rc == 0 && share.value > expected + SPARE_LOAD / 2) {
		rc = measure(c, &load, shortest_frame_bytes(&load, trimmed_bytes), &share);
		if (rc == -EAGAIN)
			weir_case_note(
				c, "the tester could offer no more, so the share may be larger");
		rc = rc == -EAGAIN ? 0 : rc;
	}
	if (rc == 0 && isnan(share.value))
		weir_case_skip(c, "frames did not arrive trimmed steadily enough to show a share");
	else if (rc == 0)
		weir_case_compare(c, "the share of the port that trimmed frames take",
				  "trimmed_share", share.value, share.error, expected, TOLERANCE);
	return rc;
}
