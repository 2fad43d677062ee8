/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that one process runs, with their workload and captures. Both runners drive this. */
#pragma once

#include "capture/writer.h"
#include "engine/options.h"
#include "engine/run.h"
#include "engine/watch.h"
#include "result/collect.h"
#include "switch/options.h"

struct weir_snapshot_source;

/* What a runner decides about one of the lab's ports. */
struct weir_placement {
	bool ours; /* this process runs its node */
	struct weir_switch_port_options options; /* a host's port uses only the worker */
	struct weir_attachment attachment;
	struct weir_pool *host_pool; /* nearer to its NIC than the usual one; or NULL */
};

/* Room for frame-by-frame records. */
struct weir_traces {
	struct weir_host_trace *hosts; /* by node */
	struct weir_stream_trace *streams; /* by job */
};

struct weir_network_options {
	const struct weir_placement *placements; /* by port */
	unsigned int workers;
	struct weir_pool *switch_pool;
	struct weir_host_options hosts;
};

/* Of all the captures of one port that have been closed. */
struct weir_capture_totals {
	bool is_reported; /* it had one, or --capture names it */
	uint64_t frames;
	uint64_t missed_frames;
};

/* Arrays are by index in the lab, and hold NULL for what is not ours. */
struct weir_network {
	const struct weir_spec *spec;
	const struct weir_run_options *options;
	/* What makes the result if `options` has a communicator. The live runner sets it. */
	int (*collect_comm)(struct weir_comm *comm, struct weir_network *network,
			    const struct weir_observed *observed, json_t **result,
			    struct weir_error *err);
	struct weir_switch **switches;
	struct weir_host **hosts;
	unsigned int *host_workers;
	struct weir_scale_up_port *scale_up; /* by node */
	struct weir_port **ports;
	struct weir_capture **captures; /* by port */
	struct weir_capture_totals *capture_totals; /* likewise */
	/* Of the spec's own profile, from time zero. Its `next` leads to the other runs. */
	struct weir_run run;
	struct weir_log *logs; /* by worker */
	unsigned int workers;
	struct weir_watch watch;
};

/* Fails if the machine has too little memory for the spec's ports and QPs, frames aside. */
int weir_network_check_memory(const struct weir_spec *spec, struct weir_error *err);

/* Call weir_network_destroy() even if it fails. */
int weir_network_create(struct weir_network *network, const struct weir_spec *spec,
			const struct weir_run_options *run,
			const struct weir_network_options *options, struct weir_error *err);
/* For another workload on the network's hosts. */
struct weir_workload_options weir_network_workload_options(const struct weir_network *network);
/* While no worker runs: replaces the hosts and their workload with those of another spec. */
int weir_network_renew_hosts(struct weir_network *network, const struct weir_spec *spec,
			     const struct weir_network_options *options, struct weir_error *err);
/* Takes one that is all zeros. */
void weir_network_destroy(struct weir_network *network);

/* Takes what the workers have logged, recorded and sampled, and shows the log to the observer. */
void weir_network_read_logs(struct weir_network *network);
/* Takes over an entry of weir_log_entry_json() for the log. NULL counts as lost. */
void weir_network_log(struct weir_network *network, json_t *entry);

/* For weir_snapshot_init(). */
struct weir_snapshot_source weir_network_source(const struct weir_network *network,
						bool for_result);
/* The network's lab as it is now, with the run's profile. It owns nothing, so do not keep it. */
struct weir_spec weir_run_spec(const struct weir_network *network, const struct weir_run *run);

/* The start of a weir_observed of the network's own run, for the runner to complete. */
struct weir_observed weir_network_observe(const struct weir_network *network);

/* A port's object in the `nodes` of a result, or NULL. */
json_t *weir_port_in_result(const json_t *result, const struct weir_lab *lab, uint32_t index);

/* Adds what only a runner knows of our ports to the `nodes` of a result. False without memory. */
bool weir_network_annotate(const struct weir_network *network, json_t *result);

/* Shows the observer the result's keys, and then creates the capture files. */
int weir_network_prepare(struct weir_network *network, const struct weir_observed *observed,
			 struct weir_error *err);

/* After the traffic: closes the captures and sets *result, as weir_runtime_run() describes. */
int weir_network_finish(struct weir_network *network, const struct weir_observed *observed,
			json_t **result, struct weir_error *err);

void weir_capture_frames(struct weir_capture *capture, struct rte_mbuf **frames, unsigned int count,
			 uint64_t time_ns);

/* The longest that one pause and a link's delay can keep a frame from arriving. */
uint64_t weir_longest_pause_ps(const struct weir_spec *spec);
/* A network in which nothing but pauses has moved for this long is deadlocked. */
uint64_t weir_longest_hold_ps(const struct weir_spec *spec);
