/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The watchers that a lab's `watch` gives to a network's ports, as the main thread sees them. One
 * that is turned off keeps what it has counted for the result, and adds to it if it is turned on
 * again.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "engine/sflow_agent.h"
#include "port/log.h"
#include "port/monitor/qps.h"
#include "port/monitor/recorder.h"

struct weir_network;

struct weir_watched_qps {
	/* NULL if it never was on. When it is off, this keeps its flows for the result. */
	struct weir_qps *table;
	struct weir_qps *spare; /* during a change: first the new table, then the old one */
	bool is_on;
	bool skipped_icrcs; /* `verify_icrc` was false for some of the time */
	struct weir_unlisted_flows earlier; /* the sums of the tables that were replaced */
};

struct weir_watched_recorder {
	struct weir_recorder *active; /* NULL while it is off */
	/* During a change: first the new recorder, then the old one. */
	struct weir_recorder *spare;
	struct weir_recorder *retired; /* one that was replaced, until its recordings are saved */
	bool is_reported; /* it has been on, since the start or the last restart */
	json_t *files; /* the paths that have been saved */
	/* The counts of replaced recorders, and of recordings that got no file. */
	struct weir_recorder_counters earlier;
};

struct weir_watched_port {
	struct weir_watched_qps qps;
	struct weir_watched_recorder recorder;
	struct weir_queue_monitor *monitor; /* for microbursts, depths and metrics; or NULL */
};

struct weir_watch {
	struct weir_watched_port *ports; /* by index in the lab; NULL if the run is unwatched */
	bool is_live;
	/* A live runner sets these two once its clock runs. */
	uint64_t epoch_ns; /* the Unix time at which the lab's clock was zero */
	struct weir_link_status links;
	struct weir_sflow_agent *agent; /* NULL if sFlow never was on */
	bool has_recorders; /* or has had */
	bool has_checked_folder; /* so that it is done once for all the ports of a change */
	unsigned int files; /* that all recorders together have saved */
	struct weir_saving *saving; /* the recording that is being written, or NULL */
	struct weir_log_entry saved; /* what to log once it is written */
	bool is_stalled; /* a write never ended, so no more are tried */
	int failure; /* the first error in saving a recording, which `why` explains */
	struct weir_error why;
};

/* watch.c */

void weir_watch_init(struct weir_network *network, bool live);
/* Also takes a network whose `watch` is all zeros. A watcher that is on is freed with its port. */
void weir_watch_free(struct weir_network *network);

/* Gives a port of ours, which has no traffic yet, the watchers that the lab asks for. */
int weir_watch_attach(struct weir_network *network, uint32_t index, struct weir_error *err);

/*
 * The watchers of a running network change in three steps:
 *
 * 1. Prepare, on the main thread. It makes all that `wanted` needs, and changes nothing that runs.
 * 2. Apply, while every worker stands still and once the network's lab says what `wanted` said. It
 *    allocates nothing, and cannot fail. A watcher whose settings are the same is left alone.
 * 3. Settle, on the main thread and before its next poll. It frees what was replaced. If the change
 *    failed and was not applied, it frees what was prepared.
 */
int weir_watch_prepare(struct weir_network *network, const struct weir_lab *wanted,
		       struct weir_error *err);
void weir_watch_apply(struct weir_network *network, uint64_t now_ps);
void weir_watch_settle(struct weir_network *network);

/*
 * These two reset what qps, the recorders and sFlow report. First each port's worker calls the one,
 * and then the main thread the other. Microbursts and depths are reset by a snapshot instead.
 */
void weir_watch_restart_port(struct weir_network *network, uint32_t index);
void weir_watch_restart(struct weir_network *network);

/* Sends the samples that wait, and saves complete recordings. Live, it does not wait for a disk. */
void weir_watch_poll(struct weir_network *network);
/* Once no worker runs, and after a poll: ends open microbursts and recordings, and sFlow. */
void weir_watch_finish(struct weir_network *network, uint64_t now_ps);

/* watch_saving.c */

/*
 * Saves the recordings that are complete, one at a time. Without `may_wait` it only starts the
 * next, if the disk is done with the last. Returns whether all are saved.
 */
bool weir_watch_save_recordings(struct weir_network *network, bool may_wait);

/* watch_report.c */

/*
 * Adds the watchers' parts to a result of weir_result_collect(). While workers run, `copies` must
 * have a finished copy of each port's table of QPs, by index in the lab. Otherwise it is NULL.
 */
void weir_watch_report(const struct weir_network *network, const struct weir_tracker *copies,
		       json_t *result);
/* A port's `qps` in a result. `tracker` is its own, after pairing, or a finished copy. */
json_t *weir_qps_json(const struct weir_watched_qps *qps, const struct weir_tracker *tracker);
