/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * trimming-queue. A queue has no name on the wire, but it keeps one sender's frames in order. So
 * each sender builds a backlog in a candidate class while its other frames are trimmed. Trimmed
 * frames that keep their place in that backlog are in its queue.
 */
#include "base/macros.h"
#include "qualify/switch/trimming.h"

#define RECEIVER WEIR_TRIMMING_RECEIVER
/* The candidate's backlog grows to this many frames, if its queue holds them. */
#define BACKLOG_FRAMES 512
#define LEAST_SAMPLES 16
/* So many of the trimmed frames must agree. */
#define CLEAR_SHARE 0.75

enum answer {
	UNKNOWN,
	ELSEWHERE,
	IN_QUEUE,
};

static uint64_t sent_ps(const struct weir_stream_trace *trace, uint32_t arrival)
{
	const uint32_t seq = trace->arrivals[arrival].seq;

	return seq < trace->sent_count ? trace->sent_ps[seq] : WEIR_NEVER;
}

/* How many of the frames that arrived were sent before a time. A stream stays in order. */
static uint32_t count_sent_before(const struct weir_stream_trace *trace, uint64_t time_ps)
{
	uint32_t count = 0;

	for (uint32_t step = WEIR_TRIAL_TRACE_FRAMES; step > 0; step /= 2) {
		if (count + step <= trace->arrival_count &&
		    sent_ps(trace, count + step - 1) < time_ps)
			count += step;
	}
	return count;
}

/* Compares a trimmed frame with the backlog's frames that were sent just before it and after it. */
static enum answer place_of(const struct weir_trial_stream *backlog, uint64_t sent_at_ps,
			    uint64_t arrived_ps)
{
	const struct weir_stream_trace *trace = backlog->trace;
	const uint32_t earlier = count_sent_before(trace, sent_at_ps);
	const uint32_t later = count_sent_before(trace, sent_at_ps + 1);

	if (earlier == 0 || later == trace->arrival_count)
		return UNKNOWN;

	const uint64_t from_ps = trace->arrivals[earlier - 1].at_ps;
	const uint64_t until_ps = trace->arrivals[later].at_ps;
	const uint64_t wait_ps = weir_time_before(
		from_ps, sent_ps(trace, earlier - 1) + weir_histogram_min(backlog->latency_ps));

	/* Without a long wait, a frame of any queue might arrive between the two. */
	if (wait_ps <= 4 * (until_ps - from_ps))
		return UNKNOWN;
	/* A frame may change places with a few others on its way to being trimmed. */
	return arrived_ps + wait_ps / 4 >= from_ps && arrived_ps <= until_ps + wait_ps / 4
		       ? IN_QUEUE
		       : ELSEWHERE;
}

/* The trial's streams are in three sets: the fill, the frames to be trimmed, and the backlog. */
static enum answer read_answer(const struct weir_trimming_load *load)
{
	const struct weir_host_trace *seen = weir_trimming_seen(load);
	const unsigned int senders = load->overload.senders;
	unsigned int counts[IN_QUEUE + 1] = {0};

	for (uint32_t i = 0; i < seen->trimmed_count; i++) {
		const struct weir_trimmed_record *frame = &seen->trimmed[i];
		const struct weir_trial_stream *stream = weir_trimming_stream_of(load, frame);

		if (stream != NULL && (size_t)(stream - load->trial.streams) / senders == 1 &&
		    frame->seq < stream->trace->sent_count)
			counts[place_of(stream + senders, stream->trace->sent_ps[frame->seq],
					frame->at_ps)]++;
	}

	const unsigned int samples = counts[IN_QUEUE] + counts[ELSEWHERE];

	if (samples < LEAST_SAMPLES)
		return UNKNOWN;
	if (counts[IN_QUEUE] >= CLEAR_SHARE * samples)
		return IN_QUEUE;
	return counts[ELSEWHERE] >= CLEAR_SHARE * samples ? ELSEWHERE : UNKNOWN;
}

/* Fills the trimming queue. Then it and the candidate each get their share and half the excess. */
static int try_share(struct weir_case *c, struct weir_trimming_load *load, unsigned int candidate,
		     double port_share, enum answer *answer)
{
	const double total = (double)load->overload.total_bps /
			     (double)weir_tester_speed_bps(c->tester, RECEIVER);
	const double share = (port_share + (total - 1) / 2) / total;
	const uint64_t fill_ps = weir_trimming_fill_ps(
		c, load, load->times * (weir_trimming_queue_frames(c, load, c->priority) + 1));
	struct weir_trial_stream stream = {
		.priority = c->priority,
		.start_ps = fill_ps,
		.duration_ps = 2 * weir_trimming_fill_ps(c, load, BACKLOG_FRAMES),
	};

	weir_trimming_reset(load, load->frame_bytes);
	weir_trimming_add(
		load, (struct weir_trial_stream){.priority = c->priority, .duration_ps = fill_ps},
		1);
	weir_trimming_add(load, stream, 1 - share);
	stream.priority = candidate;
	weir_trimming_add(load, stream, share);

	const int rc = weir_case_run(c, &load->trial);

	*answer = rc == 0 ? read_answer(load) : UNKNOWN;
	return rc;
}

/* If the device's scheduler is not the lab's, one of the two queues may get no backlog at first. */
static int try_class(struct weir_case *c, struct weir_trimming_load *load, unsigned int candidate,
		     enum answer *answer)
{
	const double shares[] = {weir_trimming_expected_share(c, candidate, c->priority), 1, 0};
	int rc = 0;

	*answer = UNKNOWN;
	for (size_t i = 0; rc == 0 && *answer == UNKNOWN && i < WEIR_DIM(shares); i++)
		rc = try_share(c, load, candidate, shares[i], answer);
	return rc;
}

/* Priority 0 and the lab's named classes, but for the two that the test already knows. */
static unsigned int other_classes(const struct weir_case *c, unsigned int expected)
{
	unsigned int mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if ((p == 0 || c->tester->lab->classes[p].name[0] != '\0') && p != c->priority &&
		    p != expected && weir_tester_can_send(c->tester, p))
			mask |= 1U << p;
	}
	return mask;
}

/* `answer` is what the expected class gave. */
static int search_others(struct weir_case *c, struct weir_trimming_load *load, enum answer answer)
{
	const unsigned int expected = load->trim->priority;

	WEIR_FOR_EACH_BIT(p, other_classes(c, expected)) {
		enum answer other;
		const int rc = try_class(c, load, p, &other);

		if (rc == 0 && other == IN_QUEUE)
			weir_case_compare(c, "the priority of the trimmed frames' queue",
					  "priority", p, NAN, expected, 0);
		if (rc != 0 || other == IN_QUEUE)
			return rc;
	}
	if (answer == ELSEWHERE)
		weir_case_fail(c,
			       "trimmed frames are not in the queue of priority %u, nor in any "
			       "other that the lab describes",
			       expected);
	else if (!weir_tester_can_send(c->tester, expected))
		weir_case_skip(c,
			       "trimmed frames are in no other class's queue, but the tester "
			       "cannot send in priority %u to show that they are in that one",
			       expected);
	else
		weir_case_skip(c, "too few frames were trimmed behind a backlog in priority %u",
			       expected);
	return 0;
}

int weir_trimming_test_queue(struct weir_case *c)
{
	struct weir_trimming_load load;
	enum answer answer = UNKNOWN;
	int rc = weir_trimming_begin(c, &load);

	if (!weir_trimming_goes_on(c, rc))
		return rc;

	const unsigned int expected = load.trim->priority;
	const int attempts =
		weir_tester_can_send(c->tester, expected) ? weir_trimming_attempts(c) : 0;
	int misses = 0;

	for (int i = 0; rc == 0 && answer != IN_QUEUE && i < attempts; i++) {
		rc = try_class(c, &load, expected, &answer);
		misses += answer == ELSEWHERE &&
			  weir_trimming_check_rates(c->tester, &load.trial) == NULL;
	}
	if (rc == 0 && c->tester->live && answer != IN_QUEUE && misses < attempts)
		return WEIR_FAIL(c->err, EAGAIN,
				 "the traffic was too uneven to show the trimmed frames' queue");
	weir_case_measured(c, "priority", answer == IN_QUEUE ? expected : NAN, NAN);
	weir_case_expected(c, "priority", expected);
	return rc != 0 || answer == IN_QUEUE ? rc : search_others(c, &load, answer);
}
