/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that one process runs, with their workload and captures. Both runners drive this. */
#pragma once

#include "capture/writer.h"
#include "engine/options.h"
#include "engine/run.h"
#include "engine/watch.h"
#include "result/collect.h"
#include "switch/options.h"

struct weir_bgp;
struct weir_snapshot_source;

/* A runner's plan for one of the lab's ports: who runs it, and what it is attached to. */
struct weir_placement {
	bool ours; /* this process runs its node */
	struct weir_switch_port_options options; /* a host's port uses only the worker */
	struct weir_attachment attachment;
	struct weir_pool *host_pool; /* a pool on its NIC's NUMA node; or NULL for the usual one */
	unsigned int region; /* of its node, if the network has regions */
};

/* Buffers for the frame-by-frame records that `weir qualify` reads. */
struct weir_traces {
	struct weir_host_trace *hosts; /* by node */
	struct weir_stream_trace *streams; /* by job */
};

struct weir_network_options {
	const struct weir_placement *placements; /* by port */
	unsigned int workers;
	struct weir_pool *switch_pool;
	struct weir_host_options hosts;
	uint32_t first_job_id; /* as in weir_workload_options */
	bool awaits_routes; /* the runner attaches the workload later, while the workers run */
	/*
	 * Virtual time may divide its one worker's nodes into regions. Each has a pool and a log.
	 * The first `host_regions` have hosts, and to the workload each of those is a worker.
	 */
	unsigned int regions;
	unsigned int host_regions;
	struct weir_pool *const *region_pools;
};

/* Sums over all the captures of one port that have been closed. */
struct weir_capture_totals {
	bool is_reported; /* it had one, or --capture names it */
	uint64_t frames;
	uint64_t missed_frames;
};

/* Arrays are by index in the lab, and hold NULL for nodes and ports that other processes run. */
struct weir_network {
	const struct weir_spec *spec;
	const struct weir_run_options *options;
	/*
	 * Collects the result of several MPI processes. A callback, since lib/mpi is a higher
	 * layer.
	 */
	int (*collect_comm)(struct weir_comm *comm, struct weir_network *network,
			    const struct weir_observed *observed, json_t **result,
			    struct weir_error *err);
	struct weir_switch **switches;
	struct weir_host **hosts;
	unsigned int *host_workers;
	struct weir_scale_up_port *scale_up; /* by node */
	struct weir_port **ports;
	struct weir_aggregator *aggregators; /* by LAG, for LACP */
	struct weir_rib *rib;
	struct weir_capture **captures; /* by port */
	struct weir_capture_totals *capture_totals; /* likewise */
	/* The run of the spec's own profile, from time zero. Its `next` leads to the other runs. */
	struct weir_run run;
	struct weir_log *logs; /* by worker, or by region */
	unsigned int log_count;
	bool has_regions; /* more than one, so its ports do not keep to a thread */
	unsigned int workers;
	unsigned int workload_workers;
	struct weir_bgp *bgp; /* a live runner opens it, if a node of ours has BGP; or NULL */
	struct weir_watch watch;
};

/* Fails if the machine has too little memory for the spec's ports and QPs, frames aside. */
int weir_network_check_memory(const struct weir_spec *spec, struct weir_error *err);

/* Call weir_network_destroy() even if it fails. */
int weir_network_create(struct weir_network *network, const struct weir_spec *spec,
			const struct weir_run_options *run,
			const struct weir_network_options *options, struct weir_error *err);
/* The options with which to create a workload on the network's hosts. */
struct weir_workload_options weir_network_workload_options(const struct weir_network *network);
/* While no worker runs: replaces the hosts and their workload with those of another spec. */
int weir_network_renew_hosts(struct weir_network *network, const struct weir_spec *spec,
			     const struct weir_network_options *options, struct weir_error *err);
/* Accepts one that is all zeros. */
void weir_network_destroy(struct weir_network *network);

/* For the main thread: moves the workers' log entries to the runs' logs, and polls the watchers. */
void weir_network_read_logs(struct weir_network *network);
/* Adds an entry of weir_log_entry_json() to every run's log, and takes it over. */
void weir_network_log(struct weir_network *network, json_t *entry);

/* What weir_snapshot_init() needs to read this network. */
struct weir_snapshot_source weir_network_source(const struct weir_network *network,
						bool for_result);
/* The network's lab as it is now, with the run's profile. It owns nothing, so do not keep it. */
struct weir_spec weir_run_spec(const struct weir_network *network, const struct weir_run *run);

/* Fills in the runner-independent part of what a result is collected from. */
struct weir_observed weir_network_observe(const struct weir_network *network);

/* A port's object in the `nodes` of a result, or NULL. */
json_t *weir_port_in_result(const json_t *result, const struct weir_lab *lab, uint32_t index);

/* Adds the reports of our ports' watchers and captures to a result. */
void weir_network_annotate(const struct weir_network *network, json_t *result);

/* Before the traffic: shows the observer a preview of the result, and creates the capture files. */
int weir_network_prepare(struct weir_network *network, const struct weir_observed *observed,
			 struct weir_error *err);

/* After the traffic: closes the captures and sets *result, as weir_runtime_run() describes. */
int weir_network_finish(struct weir_network *network, const struct weir_observed *observed,
			json_t **result, struct weir_error *err);

/* Writes a burst to a capture, with any bytes that virtual time leaves out of its mbufs. */
void weir_capture_frames(struct weir_capture *capture, struct rte_mbuf **frames, unsigned int count,
			 uint64_t time_ns);

/* The longest that one pause and a link's delay can keep a frame from arriving. */
uint64_t weir_longest_pause_ps(const struct weir_spec *spec);
/* A network in which nothing but pauses has moved for this long is deadlocked. */
uint64_t weir_longest_hold_ps(const struct weir_spec *spec);
