/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a lab and a profile to a result, live or in virtual time. */
#pragma once

#include <jansson.h>
#include <signal.h>

#include "base/error.h"
#include "spec/spec.h"

/* Which of the lab's nodes this process runs. */
enum weir_scope {
	WEIR_SCOPE_SWITCHES = 1 << 0,
	WEIR_SCOPE_HOSTS = 1 << 1,
	WEIR_SCOPE_ALL = WEIR_SCOPE_SWITCHES | WEIR_SCOPE_HOSTS,
};

struct weir_capture_request {
	const char *port; /* "NODE.PORT" */
	const char *path;
};

struct weir_progress {
	uint64_t elapsed_ps; /* of the lab's clock */
	double wall_s;
	uint64_t rx_frames; /* at all of our ports */
	double done; /* the share of the profile that is finished, 0 to 1; negative without one */
};

struct weir_live;
struct weir_comm;

/* How a run talks to its user. Each may be NULL, and is called on the caller's thread. */
struct weir_run_observer {
	void (*progress)(void *context,
			 const struct weir_progress *progress); /* ten times a second */
	void (*started)(void *context); /* once, live: the traffic or the forwarding has begun */
	void (*notice)(void *context, const char *text); /* one line, such as "s0 is forwarding" */
	void (*logged)(void *context, const json_t *entry); /* an entry of the event log */
	/*
	 * Live, this is how the main thread waits between its looks at the workers: for up to
	 * `wait_us`. It may make the requests of live/request.h and the changes of live/change.h.
	 */
	void (*serve)(void *context, struct weir_live *live, unsigned int wait_us);
	/*
	 * Called before any traffic, with a result that has every key and no measurement, so that a
	 * mistaken expectation does not cost a run. A negative errno, with `err` set, ends the run.
	 */
	int (*preview)(void *context, const json_t *result, struct weir_error *err);
	void *context;
};

struct weir_run_options {
	uint64_t seed;
	uint64_t duration_ps; /* of the lab's clock, or WEIR_NEVER */
	const struct weir_capture_request *captures;
	unsigned int capture_count;
	const volatile sig_atomic_t *stop; /* ends the run early once set; may be NULL */
	struct weir_run_observer observer;
	bool unwatched; /* ignore the lab's `watch` */
	/* The rest matters only live. */
	enum weir_scope scope;
	/* So switch ports keep histograms of their queues' depths, and the series a recent past. */
	bool serves_metrics;
	double slowdown; /* 1 for real time */
	_Atomic double *lockstep_s; /* in lockstep, it is kept at the lab's time; may be NULL */
	const char *const *faults; /* those that the spec was loaded with, to tell a generator of */
	unsigned int fault_count;
	const char *lcores; /* or NULL */
	const char *link_socket; /* or NULL */
	char *const *eal_arguments;
	unsigned int eal_argument_count;
	struct weir_comm *comm; /* the processes that share the hosts, or NULL: see mpi/comm.h */
};

/*
 * A runner: live, or in virtual time. It sets *result to the measurements, which
 * weir_result_judge() turns into a verdict. It fails for bad set-up. If it fails after the traffic,
 * as when a capture could not be written, *result is set all the same; otherwise it is NULL. Of a
 * communicator, only the leader gets one.
 */
typedef int weir_runner(const struct weir_spec *spec, const struct weir_run_options *options,
			json_t **result, struct weir_error *err);
