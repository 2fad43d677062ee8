/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A snapshot: a copy of what a process's ports, priorities, buffers and jobs have counted. Results,
 * `weir ctl` and the metrics are all made from one, by way of the table in stats/fields.h.
 *
 * To take one while workers run: call weir_snapshot_init(), have each worker call
 * weir_snapshot_read_ports() and weir_snapshot_read_jobs(), and then call weir_snapshot_finish().
 * weir_snapshot_take() does all that when no worker runs.
 */
#pragma once

#include <stdio.h>

#include "port/bfd/bfd.h"
#include "port/lacp/lacp.h"
#include "port/lldp/lldp.h"
#include "spec/exact.h"
#include "switch/inspect.h"
#include "switch/queue_monitor.h"
#include "workload/workload.h"

#define WEIR_QUANTILES 8

/* A histogram in brief. */
struct weir_quantiles {
	uint64_t samples;
	uint64_t
		values[WEIR_QUANTILES]; /* as weir_quantile_names[] lists them; 0 without samples */
};

extern const char *const weir_quantile_names[WEIR_QUANTILES];
struct weir_quantiles weir_quantiles_of(const struct weir_histogram *histogram);

/* stats/fields.c says what the members of the next three structs mean. */

struct weir_priority_stats {
	struct weir_priority_counters counters;
	uint64_t paused_ps;
	uint64_t credit_wait_ps;
	uint64_t credit_bytes;
	uint64_t available_credit_bytes;
	struct weir_priority_usage usage;
	bool paused;
	bool pausing;
	bool stormed;
};

struct weir_port_stats {
	bool is_present; /* this process runs the port, and read it; or else all is zeros */
	bool on_switch;
	bool up;
	bool peer_holds; /* as in weir_attachment */
	bool drops_pauses; /* likewise */
	bool pauses_in_software; /* it is on a device, and weir, not the NIC, obeys its pauses */
	bool has_monitor; /* so it has `microbursts`, and the snapshot's `depths` */
	uint8_t watched; /* the watchers that this monitor reports, as a mask */
	bool has_lldp;
	uint8_t lossless; /* a mask of priorities */
	uint8_t listed; /* likewise: 0, those that the lab names, and any with a count */
	uint64_t since_ps; /* its counters count from this time */
	uint64_t time_ps; /* until this one, when it was read */
	uint64_t lab_speed_bps;
	uint64_t speed_bps;
	struct weir_port_counters counters;
	uint64_t drop_reasons[WEIR_DROPS];
	uint64_t drops;
	uint64_t lossless_link_drops; /* as in weir_port */
	uint64_t paused_ps;
	uint64_t credit_wait_ps;
	uint64_t queue_bytes;
	uint64_t peak_queue_bytes;
	double utilization; /* left for the result to work out, since it knows the run's length */
	struct weir_quantiles queue;
	struct weir_egress_report egress;
	struct weir_pool_usage pool;
	struct weir_microburst_totals microbursts;
	struct weir_lateness lateness;
	struct weir_bfd_status bfd;
	struct weir_lacp_status lacp;
	struct weir_priority_stats priorities[WEIR_PRIORITIES];
};

struct weir_switch_stats {
	bool is_present; /* this process runs the switch */
	uint64_t size_bytes;
	uint64_t cell_bytes;
	uint64_t shared_bytes;
	uint64_t headroom_bytes;
	uint64_t reserved_bytes;
	uint64_t used_headroom_bytes;
	struct weir_pool_usage pool;
	uint64_t flowlets;
};

struct weir_job_stats {
	const char *name;
	const struct weir_workload *workload;
	uint32_t index; /* in that workload */
	struct weir_traffic_counters counters;
};

/* What a snapshot is taken of. The arrays are by index in the lab, and NULL if not ours. */
struct weir_snapshot_source {
	const struct weir_lab *lab;
	struct weir_switch *const *switches;
	struct weir_port *const *ports;
	unsigned int workers;
	/*
	 * Also read what only a result shows: the quantiles of each queue, LLDP and exact rules.
	 * The quantiles keep a worker from its links for some microseconds a port.
	 */
	bool for_result;
};

struct weir_snapshot {
	struct weir_snapshot_source source;
	/* By index in the lab. */
	struct weir_port_stats *ports;
	struct weir_depths (*depths)[WEIR_PRIORITIES]; /* by port */
	struct weir_lldp_status *lldp; /* by port */
	struct weir_switch_stats *switches; /* by node */
	/* By exact rule. The lab may gain rules between weir_snapshot_init() and the reading. */
	uint64_t fired_frames[WEIR_MAX_EXACT_RULES];
	struct weir_job_stats *jobs;
	uint32_t job_count;
	/* What several workers count a part of, until weir_snapshot_finish() adds it up. */
	struct weir_egress_report *egress_parts; /* by port and worker */
	struct weir_port_stats **shard_parts; /* by port: its shards after the first, or NULL */
	uint64_t *flowlet_parts; /* by node and worker */
	struct weir_traffic_counters *job_parts; /* by job and worker */
};

/* Makes an empty snapshot. Like GLib, this file ends the process if memory runs out. */
void weir_snapshot_init(struct weir_snapshot *snapshot, const struct weir_snapshot_source *source);
/* Takes one that is all zeros, too. */
void weir_snapshot_free(struct weir_snapshot *snapshot);
/*
 * Before the reading: has it include the jobs of a workload, which may be NULL. Only the metrics
 * and `weir ctl` need this. A result has its jobs from weir_workload_report().
 */
void weir_snapshot_add_jobs(struct weir_snapshot *snapshot, const struct weir_workload *workload,
			    const struct weir_profile *profile);

/*
 * For a worker: copies its part of the ports from `first` to before `end`, or of the jobs. All
 * workers may do so at once. Neither function allocates or locks.
 */
void weir_snapshot_read_ports(struct weir_snapshot *snapshot, unsigned int worker, uint32_t first,
			      uint32_t end, uint64_t now_ps);
void weir_snapshot_read_jobs(struct weir_snapshot *snapshot, unsigned int worker);
/* Once, after the reading: adds up the workers' parts, and each switch's ports. */
void weir_snapshot_finish(struct weir_snapshot *snapshot);

/* While no worker runs: makes a snapshot of every port. */
void weir_snapshot_take(struct weir_snapshot *snapshot, const struct weir_snapshot_source *source,
			uint64_t now_ps);

/*
 * Subtracts an earlier snapshot of the same lab from every counter, so that they count from then.
 * Gauges stay as they are. So do jobs and exact rules, which count from their own start.
 *
 * Some figures cannot be subtracted, and stay too: the peaks of queues, priority groups, headroom
 * and the shared pool, the quantiles of a queue's depth, and a port's microbursts with the longest
 * of them. For these to cover the same time, have each worker call weir_restart_peaks() when it
 * reads the earlier snapshot. A worker's longest gap between polls is the runner's to restart.
 */
void weir_snapshot_since(struct weir_snapshot *snapshot, const struct weir_snapshot *earlier);
/* For a worker: restarts those figures at its ports from `first` to before `end`. */
void weir_restart_peaks(const struct weir_snapshot_source *source, unsigned int worker,
			uint32_t first, uint32_t end);

/* Sends a snapshot's ports to another weir process, which runs other hosts of the lab. */
void weir_snapshot_export(const struct weir_snapshot *snapshot, FILE *out);
/* Adds those ports to our snapshot, but for LLDP, LACP and depths. Returns 0 or -EPROTO. */
int weir_snapshot_import(struct weir_snapshot *snapshot, FILE *in);
