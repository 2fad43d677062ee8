/* SPDX-License-Identifier: BSD-3-Clause */
/* RC jobs in a trial, in the case's class, between the first endpoints of the tester's ports. */
#pragma once

#include "qualify/harness/load.h"

struct weir_rc_job {
	bool allreduce; /* among `count` ports from `first`; otherwise they write to port 0 */
	unsigned int first;
	unsigned int count;
	uint64_t size_bytes;
	uint64_t start_ps;
	/* Returns a new object with more keys of its `transport`. May be NULL. */
	json_t *(*describe_transport)(const struct weir_tester_setup *tester);
};

/* A trial with RC jobs. Start from all zeros. */
struct weir_rc_load {
	struct weir_trial trial; /* first, so that a callback can cast the trial to the load */
	double ceiling_bps; /* the goodput that the ports allow its first job, in all */
	unsigned int priority;
	unsigned int job_count;
	struct weir_rc_job jobs[WEIR_TRIAL_JOBS];
};

void weir_rc_add(struct weir_rc_load *load, const struct weir_case *c, struct weir_rc_job job);

/* A new object with the `transport` that every RC job of a test starts from. */
json_t *weir_rc_describe_transport(const struct weir_tester_setup *tester);
/* Of the ports, and of the links between their switches. */
uint64_t weir_rc_slowest_bps(const struct weir_tester_setup *tester);
/* For a trial that lost frames: how the tester may have obeyed a pause too late; or NULL. */
const char *weir_rc_overran_pause(const struct weir_tester_setup *tester,
				  const struct weir_trial *trial);

/* The largest PMTU that all ports carry, and the share of the wire's time that is then payload. */
uint32_t weir_rc_pmtu_bytes(const struct weir_tester_setup *tester);
double weir_rc_efficiency(const struct weir_tester_setup *tester);

/*
 * Sets a time limit for a load that should take `length_ps`. Live, if the trial has no stream, it
 * also adds a sparse one, by which weir_load_run() can detect stalls.
 */
void weir_rc_watch(struct weir_rc_load *load, const struct weir_tester_setup *tester,
		   uint64_t length_ps);

double weir_rc_goodput_bps(const struct weir_job_report *job);
/* Whether the tester lost enough sending time to explain a low goodput. */
bool weir_rc_tester_was_late(const struct weir_tester_setup *tester,
			     const struct weir_trial *trial);
/* The same for a trial whose jobs were sending for only this long. */
bool weir_rc_tester_was_late_for(const struct weir_tester_setup *tester,
				 const struct weir_trial *trial, uint64_t sending_ps);
/* Whether a weir_rc_load's first job finished without loss, and came near its ceiling. */
bool weir_rc_went_well(const struct weir_tester_setup *tester, const struct weir_trial *trial);
/*
 * Fails the case unless that is so. Records the goodput of each of `ranks` under `key`, and calls
 * it `what` in reasons.
 */
void weir_rc_judge(struct weir_case *c, const struct weir_rc_load *load, const char *what,
		   const char *key, unsigned int ranks);
/* Records the frames that the jobs sent again, and fails the test if there are any. */
void weir_rc_judge_loss(struct weir_case *c, const struct weir_rc_load *load);

/* Adds writes from `count` ports to port 0, enough to fill the buffer. Returns their duration. */
uint64_t weir_rc_add_incast(struct weir_rc_load *load, const struct weir_case *c,
			    unsigned int first, unsigned int count);
