/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * learn-queueing: whether an egress has one FIFO for a class, or a VOQ for each ingress. A busy
 * port and a quiet one overload it together. In a FIFO their frames wait alike. With VOQs the quiet
 * port asks for less than its equal share, so its frames pass the backlog.
 */
#include "base/macros.h"
#include "qualify/harness/load.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/latency.h"
#include "result/value.h"

#define RECEIVER 0
#define BUSY 1
#define QUIET 2
/* The busy port sends at the receiver's speed, and the quiet one at this fraction of it. */
#define QUIET_DIVISOR 4
#define MOST_BACKLOG_BYTES UINT64_C(2000000)
/* A frame may wait for another VOQ's turn, so the backlog must be this many longest frames. */
#define LEAST_BACKLOG_FRAMES 3
/* Live, a stall delays both ports' frames as a FIFO does, so that finding must repeat. */
#define LIVE_TRIALS 4
#define MEDIAN_PPM 500000

/* The median time that each port's frames spent in the queue. */
struct waits {
	uint64_t busy_ps;
	uint64_t quiet_ps;
};

static bool waited_alike(struct waits waits)
{
	return waits.quiet_ps > waits.busy_ps / 2;
}

/* Chooses the class that holds the most, and returns how much of that to fill. */
static uint64_t choose_class(struct weir_case *c)
{
	const struct weir_learner *learner = weir_learner_of(c);
	const unsigned int priorities = weir_learn_priorities(learner);
	uint64_t most_bytes = 0;

	/* Trimmed frames leave by another queue. */
	WEIR_FOR_EACH_BIT(p, (priorities & ~learner->trimming) ?: priorities) {
		const uint64_t bytes = weir_dut_threshold_bytes(c->tester, RECEIVER, p, 1);

		if (bytes >= most_bytes) {
			most_bytes = bytes;
			c->priority = p;
		}
	}
	return RTE_MIN(most_bytes, MOST_BACKLOG_BYTES);
}

static uint64_t wait_ps(const struct weir_tester_setup *tester,
			const struct weir_trial_stream *stream)
{
	if (stream->latency_ps->count == 0)
		return 0;
	return weir_time_before(
		weir_histogram_quantile(stream->latency_ps, MEDIAN_PPM),
		weir_latency_expected_ps(tester, stream->from, RECEIVER, stream->frame_bytes));
}

static int measure_waits(struct weir_case *c, uint64_t backlog_bytes, struct waits *waits)
{
	const uint64_t speed_bps = weir_tester_speed_bps(c->tester, RECEIVER);
	struct weir_trial_stream stream = {
		.from = BUSY,
		.to = RECEIVER,
		.priority = c->priority,
		.frame_bytes = weir_load_frame_bytes(c->tester, QUIET + 1),
		.rate_bps = speed_bps,
		/* The queue is full for the last third. */
		.duration_ps = weir_bytes_to_ps(backlog_bytes * QUIET_DIVISOR * 3 / 2, speed_bps),
		.udp = true,
	};
	struct weir_trial trial = {0};
	const struct weir_trial_stream *busy = weir_trial_add_stream(&trial, stream);

	stream.from = QUIET;
	stream.rate_bps /= QUIET_DIVISOR;

	const struct weir_trial_stream *quiet = weir_trial_add_stream(&trial, stream);
	const int rc = weir_case_run(c, &trial);

	if (rc == 0)
		*waits = (struct waits){wait_ps(c->tester, busy), wait_ps(c->tester, quiet)};
	return rc;
}

static void record(struct weir_case *c, struct waits waits)
{
	const uint64_t least_ps = weir_tester_wire_ps(
		c->tester, RECEIVER, weir_load_longest_frame_bytes(c->tester, QUIET + 1),
		LEAST_BACKLOG_FRAMES);
	const struct weir_learn_owner owner = weir_learn_switch_owner(c);
	const bool is_seen = waits.busy_ps >= least_ps, is_fifo = is_seen && waited_alike(waits);
	struct weir_learn_figure figure = {
		.key = "queueing", .value = NAN, .setting = json_string(is_fifo ? "fifo" : "voq")};

	if (is_seen) {
		weir_learn_record_flag(c, owner, "fifo", is_fifo, is_fifo);
		weir_case_note(c, "a quiet port's frames waited %s, and a busy port's %s",
			       WEIR_SHOW_TIME(weir_seconds(waits.quiet_ps)),
			       WEIR_SHOW_TIME(weir_seconds(waits.busy_ps)));
	} else {
		figure.basis = WEIR_LEARN_UNSEEN;
		figure.remark = "no queue grew long enough to tell a FIFO from VOQs";
	}
	weir_learn_record(c, owner, figure);
}

int weir_learn_queueing(struct weir_case *c)
{
	const uint64_t backlog_bytes = choose_class(c);
	struct waits waits = {0};

	for (int i = 0; i < (c->tester->live ? LIVE_TRIALS : 1); i++) {
		const int rc = measure_waits(c, backlog_bytes, &waits);

		if (rc != 0)
			return rc;
		if (waits.busy_ps > 0 && !waited_alike(waits))
			break;
	}
	record(c, waits);
	return 0;
}
