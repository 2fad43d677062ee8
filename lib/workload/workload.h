/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A profile's jobs, running on a lab's hosts. They start together once every host has found its
 * neighbours, and made its connections if they use RDMA CM. Workers synchronize only at that start
 * and at the end of an iteration. Several workloads can share the hosts, and each can be attached
 * and detached while the others run.
 */
#pragma once

#include "host/host.h"
#include "host/stream.h"
#include "spec/spec.h"
#include "workload/graph.h"

struct weir_switch;

struct weir_workload;

/* When a GPU's scale-up link is next free. A server's GPUs share a worker. */
struct weir_scale_up_port {
	uint64_t out_ps;
	uint64_t in_ps;
};

struct weir_workload_options {
	struct weir_host *const *hosts; /* by node; NULL for a switch */
	/* By node: which worker runs the host. All hosts of a server, on both planes, share one. */
	const unsigned int *workers;
	/* For events: by node and by port, with NULL for what is not ours. */
	struct weir_switch *const *switches;
	struct weir_port *const *ports;
	struct weir_rib *rib;
	struct weir_scale_up_port *scale_up; /* by node; workloads that run at once share it */
	struct weir_stream_trace *traces; /* by job, for streams with one sender; or NULL */
	unsigned int worker_count;
	unsigned int switch_worker_count; /* the first so many also run each switch */
	uint64_t seed;
	bool live; /* otherwise it is in virtual time */
	/* Switches tell in-network reductions apart by this. All processes of a run share it. */
	uint32_t first_job_id;
	/* Other processes run the hosts that are NULL: see workload/distributed.h. */
	bool distributed;
	/* The hosts will run other workloads, so they go on refreshing neighbours after this one.
	 */
	bool keeps_neighbours;
	bool keeps_spans; /* see workload/spans.h */
	bool samples_spans; /* it keeps those of a few ranks, and only of jobs that compute */
	bool awaits_routes; /* it is attached only once BGP has converged */
	/* Only `first_job` starts by itself. The rest wait for weir_workload_start_job(). */
	bool starts_one_job;
	uint32_t first_job;
};

/*
 * On the main thread: makes the jobs' flow ends, which the hosts do not use yet. Everything given
 * outlives the workload. Attach or destroy it before making another for the same hosts, and make
 * none while another's jobs are WEIR_JOB_RESOLVING.
 */
int weir_workload_create(struct weir_workload **workload, const struct weir_lab *lab,
			 const struct weir_profile *profile,
			 const struct weir_workload_options *options, struct weir_error *err);
/* One that was attached must be detached first, unless no worker will run again. Takes NULL. */
void weir_workload_destroy(struct weir_workload *workload);

/*
 * Once it is detached and has been reported: frees its flow ends and events, which gives their QP
 * numbers and routes back. Afterwards it has only its jobs' states and counters.
 */
void weir_workload_release(struct weir_workload *workload);

/* Why the profile's jobs cannot be divided among shards of that host, or NULL if they can. */
const char *weir_workload_why_undivided(const struct weir_lab *lab,
					const struct weir_profile *profile, uint32_t node);

/* Each worker calls each of these four for its own hosts and ports. */

/* Gives the hosts their flow ends, and has them look for their neighbours. */
void weir_workload_attach(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);
/* Once it has stopped: takes the flow ends from the hosts, and undoes the profile's events. */
void weir_workload_detach(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);
/* While no worker runs: puts links and routes back as they were, for switches that outlive it. */
void weir_workload_undo_events(struct weir_workload *workload, uint64_t now_ps);
/*
 * Ends one job that is running. A stream, a replay or a storm finishes, as if its duration had been
 * this long. A job of messages is left unfinished.
 */
void weir_workload_stop_job(struct weir_workload *workload, uint32_t index, unsigned int worker,
			    uint64_t now_ps);
/* Gives a job that is a stream the rate or load of `stream`. */
void weir_workload_set_rate(struct weir_workload *workload, uint32_t index,
			    const struct weir_stream_spec *stream, unsigned int worker,
			    uint64_t now_ps);

enum weir_job_state {
	WEIR_JOB_IDLE, /* it has not been started */
	WEIR_JOB_RESOLVING, /* it has, and the hosts are looking for neighbours, or connecting */
	WEIR_JOB_WAITING, /* for the jobs that it is `after` */
	WEIR_JOB_RUNNING,
	WEIR_JOB_ENDED,
};

enum weir_job_state weir_workload_job_state(const struct weir_workload *workload, uint32_t index);
/* Whether the job is idle, or a stream that has finished, in a workload that is not stopping. */
bool weir_workload_can_start_job(const struct weir_workload *workload, uint32_t index);
/*
 * Starts such a job, once the hosts have found their neighbours and while all workers wait. A
 * stream that starts again goes on counting, and the time between is left out of its figures.
 */
void weir_workload_start_job(struct weir_workload *workload, uint32_t index, uint64_t now_ps);

/*
 * Each worker calls this in every pass. It runs the workload's timers and events, and starts and
 * stops flows. Returns true if the timers of any of that worker's hosts may have changed.
 */
bool weir_workload_poll(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);

/* Why a worker must poll even if its nodes have nothing to do. It is always up to date. */
struct weir_workload_agenda {
	uint64_t next_ps; /* of its timers and the profile's events; or WEIR_NEVER */
	/* After the jobs have stopped: when an event next ends. The drain does not wait for that.
	 */
	uint64_t event_end_ps;
	bool has_news; /* which may begin the jobs, end an iteration, or end a job */
};

const struct weir_workload_agenda *weir_workload_agenda(const struct weir_workload *workload,
							unsigned int worker);
unsigned int weir_workload_worker_count(const struct weir_workload *workload);

/*
 * The next five are for virtual time, where each worker has a clock of its own, and yet a barrier
 * must reach all of them at one instant. A barrier is the jobs' start, the end of an iteration, or
 * the stop after the last job.
 */

/* The part of a poll that no other worker can notice. */
void weir_workload_run_timers(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);
/*
 * Whether every barrier that would act on this worker is still waiting for it. That stays so until
 * it has news, and until then it need not keep time with the others.
 */
bool weir_workload_may_run_ahead(const struct weir_workload *workload, unsigned int worker);
/* Whether every barrier is waiting for one of some workers that may run ahead; by worker. */
bool weir_workload_barriers_are_held(const struct weir_workload *workload, const bool *ahead);
/*
 * While they are held, a worker's progress acts on no other, so it may be published in any order.
 * Returns false and publishes nothing if the news concerns a failure, which must wait for its turn.
 */
bool weir_workload_publish_progress(struct weir_workload *workload, unsigned int worker);
/* When the next of the profile's events begins, ends or reroutes; or WEIR_NEVER. */
uint64_t weir_workload_next_event_ps(const struct weir_workload *workload);

/* On a worker: adds what its ends of a raw stream have sent and received. */
void weir_workload_add_stream_bytes(const struct weir_workload *workload, uint32_t job,
				    unsigned int worker, struct weir_stream_bytes *bytes);

/* Has every worker look for new work in its next poll. Any thread may call it. */
void weir_workload_wake_workers(struct weir_workload *workload);

/* Any thread may call these three. When all jobs have ended, the workload stops by itself. */
void weir_workload_stop(struct weir_workload *workload);
/* Stops it because it is deadlocked, which its unfinished jobs then report. */
void weir_workload_give_up(struct weir_workload *workload);
bool weir_workload_has_stopped(const struct weir_workload *workload);

/* How far one worker has come with all the jobs. Only that worker may ask. */
struct weir_workload_progress {
	uint64_t tx_frames;
	uint64_t rx_frames;
	double jobs_done; /* parts of jobs count as fractions */
	bool idle_waiting; /* it is waiting for a timer, so its silence does not mean it is stuck */
};

struct weir_workload_progress weir_workload_progress(const struct weir_workload *workload,
						     unsigned int worker, uint64_t now_ps);
/* One worker's counters for one job. Only that worker may ask. */
const struct weir_traffic_counters *weir_workload_counters(const struct weir_workload *workload,
							   uint32_t job, unsigned int worker);
/* Likewise, all that it has measured. */
const struct weir_traffic *weir_workload_traffic(const struct weir_workload *workload, uint32_t job,
						 unsigned int worker);
/* Likewise, its histogram of frame latencies, in picoseconds. */
const struct weir_histogram *weir_workload_latencies(const struct weir_workload *workload,
						     uint32_t job, unsigned int worker);
/* Of a job's first flow, where its data comes from (0) or goes (1). Any thread may ask. */
uint32_t weir_workload_first_qpn(const struct weir_workload *workload, uint32_t job,
				 unsigned int side);

/* One rank's sides of the connections that use RDMA CM, in all jobs. */
struct weir_rank_connections {
	uint32_t configured;
	uint32_t up;
	struct weir_cm_counters counters;
};

/* Only the worker of the host's first shard may ask. All zeros once the workload is released. */
struct weir_rank_connections weir_workload_connections(const struct weir_workload *workload,
						       struct weir_rank rank);

/* The rest may be called only once it is detached, or while no worker runs. */

/* Fails if the jobs never started because a host's neighbour did not answer. */
int weir_workload_check_start(const struct weir_workload *workload, struct weir_error *err);

/* When every host was ready: what the jobs' and events' times count from. */
uint64_t weir_workload_start_ps(const struct weir_workload *workload);
/* How long the jobs waited for perftest or for BGP, which says nothing of the lab; or 0. */
uint64_t weir_workload_wait_ps(const struct weir_workload *workload);
/* When the hosts had stopped, and the last of their data had arrived. */
uint64_t weir_workload_end_ps(const struct weir_workload *workload);

#define WEIR_SLOWEST 5

struct weir_flow_report {
	struct weir_rank from;
	struct weir_rank to;
	double goodput_bps;
	uint64_t paused_ps;
};

struct weir_rank_report {
	struct weir_rank rank;
	uint64_t compute_ps; /* summed over the iterations, like the next */
	uint64_t time_ps; /* from the iterations' starts until its slowest flow was done, summed */
};

struct weir_job_report {
	const struct weir_graph *graph;
	const struct weir_program_report *program; /* see program/program.h; or NULL */
	uint64_t start_ps; /* from the start of all jobs until its own; WEIR_NEVER if it never began
			    */
	const uint64_t *phase_ps; /* by phase: the time in its complete iterations */
	bool was_started;
	bool finished;
	struct weir_error failure; /* why not */
	uint32_t flows;
	uint32_t peer_flows; /* those that have a real NIC at one end or both */
	uint32_t unseen_flows; /* those that have one at both, so weir sees no frame */
	uint32_t unchecked_flows; /* those with perftest, whose payloads nobody checks */
	uint32_t iterations; /* that are complete */
	uint64_t offered_bytes; /* of messages that cross a wire */
	uint64_t local_bytes; /* of those between ranks of one host or one server */
	/* From its start until it ended or was stopped, and what it had sent had arrived. */
	uint64_t elapsed_ps;
	uint64_t busy_ps; /* in its complete iterations */
	uint64_t paused_ps; /* of the flow that was paused longest */
	/* Jain's index and the extremes of the flows' goodputs while busy; NAN if none was busy. */
	double fairness;
	double slowest_bps;
	double fastest_bps;
	/* The worst first. */
	struct weir_flow_report slowest_flows[WEIR_SLOWEST];
	struct weir_rank_report slowest_ranks[WEIR_SLOWEST];
	uint32_t slowest_flow_count;
	uint32_t slowest_rank_count;
	struct weir_traffic traffic;
	/* From when a message may start until it is complete; of a replay, its frames' lateness. */
	struct weir_histogram message_ps;
	/* Streams, summed over the senders. */
	double offered_bps;
	double sent_bps;
	uint64_t shortfall_ps; /* of the sender that weir delayed most */
	/* Pause storms. */
	uint64_t storm_frames;
	uint64_t storm_first_ps; /* the first and last frames of its last host */
	uint64_t storm_last_ps;
	uint64_t longest_gap_ps;
	uint64_t lapses;
};

/* What it points to lasts as long as the workload. */
void weir_workload_report(const struct weir_workload *workload, uint32_t index,
			  struct weir_job_report *report);

/* What a switch's port wrote in the frames of a job that has telemetry. */
struct weir_hop_sums weir_workload_hop_sums(const struct weir_workload *workload, uint32_t index,
					    uint32_t port);

struct weir_event_report {
	bool happened;
	uint64_t lost_frames; /* on its link */
	/* The time until its link lost its last frame, and every affected QP had recovered. */
	uint64_t recovery_ps;
};

struct weir_event_report weir_workload_event_report(const struct weir_workload *workload,
						    uint32_t event);
