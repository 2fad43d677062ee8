/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One experiment: streams, pause storms and RC jobs on the tester's ports, and what the tester saw.
 * Fill in a weir_trial, run it, and read the rest of it. Times count from the trial's start, and
 * the results are valid until the tester's next trial.
 */
#pragma once

#include "host/trace.h"
#include "qualify/harness/tester.h"

#define WEIR_TRIAL_STREAMS 80
#define WEIR_TRIAL_STORMS 32
/* Live, a storm is renewed this often in each pause, so it outlasts a stall of nearly a whole one.
 */
#define WEIR_TRIAL_REFRESHES 16
#define WEIR_TRIAL_JOBS 8
#define WEIR_TRIAL_PORTS 64
/* A stream of more frames than this is traced only so far. */
#define WEIR_TRIAL_TRACE_FRAMES (1U << 20)

struct weir_trial_stream {
	unsigned int from;
	unsigned int to;
	unsigned int priority;
	bool other_dscp; /* send `dscp`, and not the class's own */
	uint8_t dscp;
	uint32_t frame_bytes;
	uint32_t flows; /* source ports; 0 is 1 */
	const uint16_t *source_ports; /* `flows` of them, in place of weir's own choice; or NULL */
	uint8_t ttl; /* 0: the usual */
	uint64_t rate_bps; /* 0: the sender's line rate */
	uint64_t start_ps;
	uint64_t frames; /* 0: no limit */
	uint64_t duration_ps; /* 0: no limit. A stream that may be paused for good needs one */
	bool not_ect;
	bool udp; /* not RoCE. Frames too long for RoCE are UDP anyway */
	bool traced;
	/*
	 * An IP destination in place of the receiver's own. Streams with the same one count each
	 * other's frames, if each is the first stream to its port. So one can send, and the others
	 * only count what comes to their ports.
	 */
	struct weir_ip address;
	bool only_listens;
	uint64_t most_latency_ps; /* for weir_load_was_prompt() */
	uint64_t latency_doubt_ps; /* the tester itself may add this much to the latency */

	/* What happened. */
	bool fell_short; /* weir did not keep up with the rate */
	uint64_t sent_frames;
	uint64_t received_frames;
	uint64_t marked_frames;
	uint64_t reordered_frames;
	uint64_t paused_ps;
	double sent_bps;
	const struct weir_histogram *latency_ps;
	const struct weir_stream_trace *trace; /* if traced */
};

static inline uint64_t weir_trial_lost_frames(const struct weir_trial_stream *stream)
{
	return stream->sent_frames - RTE_MIN(stream->received_frames, stream->sent_frames);
}

struct weir_trial_storm {
	unsigned int port;
	uint8_t priorities; /* a mask */
	enum weir_storm_form form;
	uint16_t quanta; /* 0: the most */
	uint64_t interval_ps; /* 0: so the pause never lapses. Over the duration: send once */
	uint64_t start_ps;
	uint64_t duration_ps;
	bool release; /* end with an XON */

	/* What happened. */
	uint64_t frames;
	uint64_t first_ps; /* when its first frame went, and its last, which may be the XON */
	uint64_t last_ps;
	uint64_t longest_gap_ps;
};

struct weir_trial_port {
	bool ignores_pfc;
	uint32_t step_frames; /* record the time after each so many frames sent; 0: never */
	uint32_t trimmed_below_bytes; /* record the UDP streams' frames that arrive shorter, in
					 `trace` */

	/* What happened. */
	const struct weir_port *counters; /* the tester's own port */
	const struct weir_host_trace *trace;
	const struct weir_pause_record *pauses;
	uint32_t pause_count;
	const uint64_t *steps_ps;
	uint32_t step_count;
};

struct weir_trial {
	struct weir_trial_stream streams[WEIR_TRIAL_STREAMS];
	unsigned int stream_count;
	struct weir_trial_storm storms[WEIR_TRIAL_STORMS];
	unsigned int storm_count;
	struct weir_trial_port ports[WEIR_TRIAL_PORTS];
	/* Returns a new object of RC jobs, as a profile's `jobs` has them. May be NULL. */
	json_t *(*describe_jobs)(const struct weir_tester_setup *tester,
				 const struct weir_trial *trial);
	const struct weir_event_spec *event; /* what happens to a link of weir's own; or NULL */
	uint64_t limit_ps; /* the hosts stop then, finished or not. 0: no limit */
	/* A trial is spoiled by a gap in a storm, by drops in the tester, and by these. */
	uint64_t max_gap_ps; /* a longer gap between two polls. 0: any will do */
	/* The test's own check. Returns how the tester spoiled the trial, or NULL. */
	const char *(*check_spoiled)(const struct weir_tester_setup *tester,
				     const struct weir_trial *trial);

	/* What happened. */
	const struct weir_job_report *jobs; /* of the RC jobs, in their order */
	uint64_t longest_gap_ps;
};

/* Each copies what it is given into the trial, and returns that copy. */
struct weir_trial_stream *weir_trial_add_stream(struct weir_trial *trial,
						struct weir_trial_stream stream);
struct weir_trial_storm *weir_trial_add_storm(struct weir_trial *trial,
					      struct weir_trial_storm storm);

/*
 * Runs it, and then waits for the DUT to drain and for its watchdog to restore. A trial that the
 * tester spoiled is repeated a few times. If every attempt is spoiled, it fails with -EAGAIN and
 * says how.
 */
int weir_trial_run(struct weir_tester_setup *tester, struct weir_trial *trial,
		   struct weir_error *err);
/* Runs it once. A spoiled trial fails with -EAGAIN too, but its results can be read. */
int weir_trial_try(struct weir_tester_setup *tester, struct weir_trial *trial,
		   struct weir_error *err);

/* A case's request to run its trial. */
struct weir_trial_request {
	struct weir_tester_setup *tester;
	struct weir_trial *trial;
	struct weir_error *err;
	int rc; /* what weir_trial_try() returns for it */
};

/*
 * Runs these trials once, at the same time. They are of subsets of one tester that share no port. A
 * trial with RC jobs, an event or a `limit_ps` must be alone.
 */
void weir_trial_run_together(struct weir_trial_request *const *requests, unsigned int count);

/* Writes a pcap with the headers of the last frames that the latest trial sent and received. */
int weir_trial_save_capture(const struct weir_tester_setup *tester, const char *path,
			    struct weir_error *err);

void weir_trial_state_free(struct weir_trial_state *state);
