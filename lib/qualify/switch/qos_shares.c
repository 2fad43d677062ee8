/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * qos-dwrr and qos-strict. Classes meet in pairs at port 0, each from senders of its own, so three
 * ports do for any number of classes, and the tester's own scheduler plays no part.
 */
#include "base/macros.h"
#include "qualify/harness/load.h"
#include "qualify/switch/qos.h"

#define RECEIVER 0
#define FRAMES 24000
#define MOST_FRAME_BYTES 4096U
/*
 * A trial is cut into slices of time, and the share is their median. Slices are left out if the
 * queues were still filling, or if the port sent less than usual, as in a stall.
 */
#define SLICES 40
#define FILLING_SLICES 4
#define STEADY_WITHIN 0.15
#define LEAST_SLICES 9
/* Live, a pair of classes is tried again if its error is large, or it disagrees with the lab. */
#define LIVE_ATTEMPTS 5
#define VAGUE_ERROR 0.04
/* A class that is this far behind its sender was offered more than it got. */
#define BACKLOG_SHARE 0.02
#define OVER_SPEED 1.25
#define SHARE_TOLERANCE 0.02
/* Short of line rate, a strict class builds no queue, and shuts no other class out for long. */
#define STRICT_LOAD 0.95
/* Shares of the port's speed: the load that a class must offer beyond its share, and rounding. */
#define SPARE_LOAD 0.05
#define ROUNDING 1e-3

struct pair {
	unsigned int priorities[2];
	double load; /* that the first offers, as a share of the port; the second offers 1 */
	double expected_share;
	uint32_t frame_bytes; /* 0: the longest, up to MOST_FRAME_BYTES */

	unsigned int sides[WEIR_QOS_MOST_PORTS]; /* by port: which of the two classes it sends */
	uint64_t rates_bps[WEIR_QOS_MOST_PORTS]; /* by port; 0 for those that do not send */
	unsigned int ports; /* the receiver and the senders */

	/* What happened. */
	double share; /* the first class's share of the frames that arrived */
	double error;
	double mean_share; /* in all the steady slices together, which is finer than the median */
	double turn_bytes;
	double port_load;
	bool backlogged[2];
};

/* Returns how many frames arrived in all the slices. */
static uint64_t count_slices(const struct weir_stream_trace *trace, uint64_t slice_ps,
			     double *frames)
{
	uint32_t n = 0;

	for (; n < trace->arrival_count && trace->arrivals[n].at_ps / slice_ps < SLICES; n++)
		frames[trace->arrivals[n].at_ps / slice_ps]++;
	return n;
}

/* Writes the first class's share in each steady slice, in rising order. Returns their number. */
static unsigned int find_steady_shares(double frames[2][SLICES], double *shares)
{
	double totals[SLICES];
	unsigned int count = 0;

	for (unsigned int i = 0; i < SLICES; i++)
		totals[i] = frames[0][i] + frames[1][i];
	weir_sort_samples(totals, SLICES);

	const double usual = totals[SLICES * 3 / 4];

	for (unsigned int i = FILLING_SLICES; i < SLICES; i++) {
		const double total = frames[0][i] + frames[1][i];

		if (fabs(total - usual) < STEADY_WITHIN * usual)
			shares[count++] = frames[0][i] / total;
	}
	weir_sort_samples(shares, count);
	return count;
}

static double mean_of(const double *values, unsigned int count)
{
	double sum = 0;

	for (unsigned int i = 0; i < count; i++)
		sum += values[i];
	return sum / count;
}

/* The mean number of a stream's frames that came back to back, before `until_ps`. */
static double frames_in_a_row(const struct weir_stream_trace *trace, uint64_t frame_ps,
			      uint64_t until_ps)
{
	uint32_t n = 1, turns = 1;

	for (; n < trace->arrival_count && trace->arrivals[n].at_ps < until_ps; n++)
		turns += trace->arrivals[n].at_ps - trace->arrivals[n - 1].at_ps > 3 * frame_ps / 2;
	return (double)n / turns;
}

static void read_pair(struct pair *pair, const struct weir_trial *trial, uint64_t slice_ps)
{
	double frames[2][SLICES] = {0}, shares[SLICES], sent[2] = {0}, arrived[2] = {0};

	pair->backlogged[0] = pair->backlogged[1] = false;
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];
		const unsigned int side = pair->sides[stream->from];

		sent[side] += (double)stream->sent_frames;
		arrived[side] += (double)count_slices(stream->trace, slice_ps, frames[side]);
		pair->backlogged[side] |= stream->paused_ps > 0;
	}
	for (unsigned int side = 0; side < 2; side++)
		pair->backlogged[side] |= arrived[side] < (1 - BACKLOG_SHARE) * sent[side];

	const double total = arrived[0] + arrived[1];

	pair->port_load = total / FRAMES;
	pair->share = pair->error = NAN;

	const unsigned int count = find_steady_shares(frames, shares);

	if (count < LEAST_SLICES)
		return;

	/* By the sign test, these bound the median with 99% confidence; and frames are whole. */
	const unsigned int rank = (unsigned int)(count / 2.0 - 1.29 * sqrt(count));

	pair->share = shares[count / 2];
	pair->mean_share = mean_of(shares, count);
	pair->error = fmax(pair->share - shares[rank], shares[count - 1 - rank] - pair->share) +
		      SLICES / total;
}

/*
 * Assigns each partner to the class that is further below its share, until both offer their loads.
 * Returns whether each offers more than its share, so that the DUT decides the shares.
 */
static bool choose_senders(const struct weir_tester_setup *tester, struct pair *pair)
{
	const double speed_bps = (double)weir_tester_speed_bps(tester, RECEIVER);
	const double loads[2] = {pair->load, 1};
	const double shares[2] = {pair->expected_share, 1 - pair->expected_share};
	double offered[2] = {0};

	for (pair->ports = 1; pair->ports < tester->port_count; pair->ports++) {
		const bool wants[2] = {offered[0] < loads[0] - ROUNDING,
				       offered[1] < loads[1] - ROUNDING};
		const unsigned int side =
			!wants[0] || (wants[1] && offered[1] / shares[1] < offered[0] / shares[0]);

		if (!wants[side])
			break;
		pair->sides[pair->ports] = side;
		pair->rates_bps[pair->ports] =
			RTE_MIN((uint64_t)((loads[side] - offered[side]) * speed_bps),
				weir_tester_speed_bps(tester, pair->ports));
		offered[side] += (double)pair->rates_bps[pair->ports] / speed_bps;
	}
	return offered[0] >= fmin(loads[0], shares[0] + SPARE_LOAD) - ROUNDING &&
	       offered[1] >= fmin(loads[1], shares[1] + SPARE_LOAD) - ROUNDING;
}

static int run_trial(struct weir_case *c, struct pair *pair)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t frame_bytes = RTE_MIN(weir_load_longest_frame_bytes(tester, pair->ports),
					     pair->frame_bytes ?: MOST_FRAME_BYTES);
	const uint64_t length_ps = weir_tester_wire_ps(tester, RECEIVER, frame_bytes, FRAMES);
	struct weir_trial trial = {0};

	for (unsigned int port = 1; port < pair->ports; port++)
		weir_trial_add_stream(&trial,
				      (struct weir_trial_stream){
					      .from = port,
					      .to = RECEIVER,
					      .priority = pair->priorities[pair->sides[port]],
					      .frame_bytes = frame_bytes,
					      .rate_bps = pair->rates_bps[port],
					      .duration_ps = length_ps,
					      .traced = true,
				      });

	const int rc = weir_case_run(c, &trial);

	if (rc != 0)
		return rc;
	read_pair(pair, &trial, length_ps / SLICES);
	/* Several senders of one class would break each other's rows. */
	pair->turn_bytes = trial.stream_count > 2
				   ? NAN
				   : weir_wire_bytes(frame_bytes) *
					     frames_in_a_row(trial.streams[0].trace,
							     length_ps / FRAMES, length_ps);
	return 0;
}

/* A class that got less than its due says something of the device only if it was offered more. */
static bool is_conclusive(const struct pair *pair)
{
	const double excess = pair->share - pair->expected_share;

	return fabs(excess) <= SHARE_TOLERANCE ? pair->backlogged[0] || pair->backlogged[1]
					       : pair->backlogged[excess > 0];
}

/* A port that runs slow leaves a strict class more of what it does send. */
static bool is_as_expected(const struct weir_case *c, const struct pair *pair)
{
	const double excess = pair->share - pair->expected_share;

	return fabs(excess) <= SHARE_TOLERANCE + pair->error ||
	       (excess > 0 && weir_dut_class(c->tester, RECEIVER, pair->priorities[0])->strict);
}

static int run_until_clear(struct weir_case *c, struct pair *pair)
{
	struct pair attempt = *pair;

	pair->error = INFINITY;
	for (int i = 0; i < (c->tester->live ? LIVE_ATTEMPTS : 1); i++) {
		const int rc = run_trial(c, &attempt);

		if (rc != 0)
			return rc;
		if (attempt.error <= VAGUE_ERROR || attempt.port_load > OVER_SPEED)
			*pair = attempt;
		/* No stall makes a port faster than it is. */
		if (attempt.port_load > OVER_SPEED ||
		    (attempt.error <= VAGUE_ERROR && is_as_expected(c, pair) &&
		     is_conclusive(pair)))
			break;
	}
	return isinf(pair->error)
		       ? WEIR_FAIL(c->err, EAGAIN, "the traffic was too uneven to show a share")
		       : 0;
}

static int run_pair(struct weir_case *c, struct pair pair)
{
	const unsigned int first = pair.priorities[0], second = pair.priorities[1];
	char key[32], what[64];

	snprintf(key, sizeof(key), "p%u_against_p%u_share", first, second);
	snprintf(what, sizeof(what), "the share of priority %u against priority %u", first, second);
	weir_case_measured(c, key, NAN, NAN);
	weir_case_expected(c, key, pair.expected_share);
	if (!choose_senders(c->tester, &pair)) {
		weir_case_skip(
			c,
			"the other ports are too slow for priorities %u and %u both to offer "
			"more than their shares",
			first, second);
		return 0;
	}

	const int rc = run_until_clear(c, &pair);

	if (rc != 0)
		return rc;
	if (pair.port_load > OVER_SPEED) {
		if (!c->failed)
			weir_case_fail(c,
				       "the device sent %s %.0f%% of its port's speed, so classes "
				       "never compete",
				       weir_tester_name(c->tester, RECEIVER), 100 * pair.port_load);
	} else if (!is_conclusive(&pair)) {
		return WEIR_FAIL(
			c->err, EAGAIN,
			"the tester did not offer more than the shares of priorities %u and %u",
			first, second);
	} else if (is_as_expected(c, &pair)) {
		weir_case_measured(c, key, pair.share, pair.error);
	} else {
		weir_case_compare(c, what, key, pair.share, pair.error, pair.expected_share,
				  SHARE_TOLERANCE);
	}
	return 0;
}

int weir_qos_contest(struct weir_case *c, unsigned int first, unsigned int second,
		     uint32_t frame_bytes, struct weir_qos_contest *contest)
{
	struct pair pair = {.priorities = {first, second},
			    .load = 1,
			    .expected_share = 0.5,
			    .frame_bytes = frame_bytes};

	*contest = (struct weir_qos_contest){NAN, NAN, NAN};
	if (!choose_senders(c->tester, &pair)) {
		weir_case_skip(c, "the other ports are too slow for two classes to compete");
		return 0;
	}
	for (int i = 0; i < LIVE_ATTEMPTS; i++) {
		const int rc = run_trial(c, &pair);

		if (rc != 0)
			return rc;
		if (pair.error <= VAGUE_ERROR && (pair.backlogged[0] || pair.backlogged[1])) {
			*contest = (struct weir_qos_contest){pair.mean_share, pair.error,
							     pair.turn_bytes};
			return 0;
		}
	}
	return WEIR_FAIL(c->err, EAGAIN, "the traffic was too uneven to show a share");
}

/* The mask of strict, or of weighted, priorities among priority 0 and the lab's named classes. */
static unsigned int find_classes(const struct weir_tester_setup *tester, bool strict)
{
	unsigned int mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_class_spec *class = weir_dut_class(tester, RECEIVER, p);

		if ((p == 0 || class->name[0] != '\0') && class->strict == strict &&
		    weir_tester_can_send(tester, p))
			mask |= 1U << p;
	}
	return mask;
}

int weir_qos_test_dwrr(struct weir_case *c)
{
	const unsigned int weighted = find_classes(c->tester, false);
	int rc = 0;

	if (__builtin_popcount(weighted) < 2) {
		weir_case_skip(c, "the lab has fewer than two weighted classes");
		return 0;
	}

	const unsigned int lowest = __builtin_ctz(weighted);
	const double lowest_weight = weir_dut_class(c->tester, RECEIVER, lowest)->weight;

	WEIR_FOR_EACH_BIT(p, weighted & ~(1U << lowest)) {
		const double weight = weir_dut_class(c->tester, RECEIVER, p)->weight;

		rc = rc
			     ?: run_pair(c, (struct pair){
						    .priorities = {p, lowest},
						    .load = 1,
						    .expected_share =
							    weight / (weight + lowest_weight),
					    });
	}
	return rc;
}

int weir_qos_test_strict(struct weir_case *c)
{
	const unsigned int strict = find_classes(c->tester, true);
	const unsigned int weighted = find_classes(c->tester, false);
	unsigned int pairs = 0;
	int rc = 0;

	WEIR_FOR_EACH_BIT(p, strict) {
		WEIR_FOR_EACH_BIT(other, weighted | (strict & ((1U << p) - 1))) {
			pairs++;
			rc = rc
				     ?: run_pair(c, (struct pair){.priorities = {p, other},
								  .load = STRICT_LOAD,
								  .expected_share = STRICT_LOAD});
		}
	}
	if (pairs == 0)
		weir_case_skip(c, "the lab has no strict class with another below it");
	return rc;
}
