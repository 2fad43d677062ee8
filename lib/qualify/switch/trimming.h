/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the trimming tests share. The ports from 1 on overload a queue of port 0 with UDP streams,
 * and port 0 records each frame that arrives shorter than it was sent.
 */
#pragma once

#include "qualify/harness/load.h"
#include "qualify/switch/overload.h"

#define WEIR_TRIMMING_RECEIVER 0

struct weir_trimming_load {
	struct weir_overload overload;
	const struct weir_trim_spec *trim; /* what the lab says of port 0 */
	struct weir_trial trial;
	uint16_t source_ports[WEIR_TRIAL_STREAMS]; /* by stream */
	uint32_t frame_bytes;
	/* The queue overflowed once it was given this many times what the lab says that it holds.
	 */
	unsigned int times;
};

/*
 * Sends bursts of long frames until the queue overflows. If that cannot be done, or nothing arrives
 * trimmed, the case has been skipped or has failed: see weir_trimming_goes_on().
 */
int weir_trimming_begin(struct weir_case *c, struct weir_trimming_load *load);

static inline bool weir_trimming_goes_on(const struct weir_case *c, int rc)
{
	return rc == 0 && !c->failed && !c->skipped;
}

/* Empties the trial, for frames of this length. */
void weir_trimming_reset(struct weir_trimming_load *load, uint32_t frame_bytes);
/* Adds a stream from each sender, at `share` of its rate. The stream gives its class and times. */
void weir_trimming_add(struct weir_trimming_load *load, struct weir_trial_stream stream,
		       double share);
/* How many of the trial's frames the lab lets a queue of port 0 hold. */
uint64_t weir_trimming_queue_frames(const struct weir_case *c,
				    const struct weir_trimming_load *load, unsigned int priority);
/* How long the senders together take to put that many frames in the queue. */
uint64_t weir_trimming_fill_ps(const struct weir_case *c, const struct weir_trimming_load *load,
			       uint64_t frames);
/* Says so if the tester did not keep to its streams' rates; otherwise returns NULL. */
const char *weir_trimming_check_rates(const struct weir_tester_setup *tester,
				      const struct weir_trial *trial);
/* Runs the trial. It is spoiled if the tester could not keep to its streams' rates. */
int weir_trimming_run(struct weir_case *c, struct weir_trimming_load *load);

/* Has the trimmed frames of the latest trial, in order of arrival. */
static inline const struct weir_host_trace *
weir_trimming_seen(const struct weir_trimming_load *load)
{
	return load->trial.ports[WEIR_TRIMMING_RECEIVER].trace;
}

/* The trial's frames that did not arrive whole. */
uint64_t weir_trimming_refused_frames(const struct weir_trial *trial);
/* The stream that a trimmed frame was of; NULL if its headers no longer tell. */
const struct weir_trial_stream *weir_trimming_stream_of(const struct weir_trimming_load *load,
							const struct weir_trimmed_record *frame);
/* The share of port 0 that the lab gives one class, while it and another both have a backlog. */
double weir_trimming_expected_share(const struct weir_case *c, unsigned int priority,
				    unsigned int other);

/* Live, a stall can upset one trial. So a measurement that would fail is tried this often. */
static inline int weir_trimming_attempts(const struct weir_case *c)
{
	return c->tester->live ? 3 : 1;
}

int weir_trimming_test_queue(struct weir_case *c);
int weir_trimming_test_share(struct weir_case *c);
int weir_trimming_test_counters(struct weir_case *c); /* in counters.c */
