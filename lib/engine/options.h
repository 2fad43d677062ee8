/* SPDX-License-Identifier: BSD-3-Clause */
/* How a lab is to be run, live or in virtual time, and how its user is told of that. */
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

struct weir_comm;
struct weir_event_loop;
struct weir_runtime;
struct weir_traces;

/* How a run talks to its user. Each may be NULL, and is called on the caller's thread. */
struct weir_run_observer {
	/* Ten times a second. */
	void (*progress)(void *context, const struct weir_progress *progress);
	/* The ports are open, and nothing runs yet. A negative errno, with `err` set, ends the run.
	 */
	int (*opened)(void *context, struct weir_error *err);
	void (*measured)(void *context); /* there is a result, and the ports are still open */
	void (*started)(void *context); /* once, live: the traffic or the forwarding has begun */
	void (*notice)(void *context, const char *text); /* one line, such as "s0 is forwarding" */
	void (*logged)(void *context, const json_t *entry); /* an entry of the event log */
	/*
	 * Live, after each weir_live_supervise(), and once before the event loop first runs. It may
	 * make the requests of live/request.h and the changes of live/change.h.
	 */
	void (*supervised)(void *context, struct weir_runtime *runtime);
	/*
	 * Called before any traffic, with a result that has no measurement, but every key that the
	 * profile's `expect` may name. So a mistaken expectation does not cost a run. A negative
	 * errno, with `err` set, ends the run.
	 */
	int (*preview)(void *context, const json_t *result, struct weir_error *err);
	void *context;
};

struct weir_run_options {
	bool is_live; /* otherwise it is in virtual time */
	uint64_t seed;
	uint64_t duration_ps; /* of the lab's clock, or WEIR_NEVER */
	const struct weir_capture_request *captures;
	unsigned int capture_count;
	const char *timeline_path; /* see report/perfetto.h; or NULL */
	bool for_page; /* the result gets a `page`: see report/data/page_data.h */
	const volatile sig_atomic_t *stop; /* ends the run early once set; may be NULL */
	struct weir_run_observer observer;
	bool unwatched; /* ignore the lab's `watch`, and take no time series */
	/* Another lab with the same ports, from which to build the switches; or NULL. */
	const struct weir_lab *actual;
	const struct weir_traces *traces; /* or NULL */
	unsigned int threads; /* the most that virtual time may use; 0 is the same as 1 */
	/* Virtual time divides a lab with this many ports into regions; 0 for the default. */
	uint32_t divided_ports;
	/* The rest matters only live. */
	enum weir_scope scope;
	bool awaits_profiles; /* the spec has none, and they are loaded while the lab runs */
	uint64_t quiet_ps; /* after this much silence, missing frames are lost; 0 for the default */
	struct weir_event_loop *loop; /* for the main thread to wait in; NULL for one of its own */
	/* Switch ports then keep histograms of queue depth, and the series its recent past. */
	bool serves_metrics;
	bool takes_orders; /* it has a control socket, so the lab may change while it runs */
	double slowdown; /* 1 for real time */
	_Atomic double *lockstep_s; /* in lockstep, it is kept at the lab's time; may be NULL */
	const char *const
		*faults; /* those that the spec was loaded with, for a generator's result */
	unsigned int fault_count;
	const char *lcores; /* or NULL */
	const char *link_socket; /* or NULL */
	const char *frr_folder; /* or NULL */
	char *const *eal_arguments;
	unsigned int eal_argument_count;
	struct weir_comm *comm; /* the processes that share the hosts, or NULL: see mpi/comm.h */
};
