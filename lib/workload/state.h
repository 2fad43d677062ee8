/* SPDX-License-Identifier: BSD-3-Clause */
/* The private state of a workload: its jobs, their flows, and each worker's part of them. */
#pragma once

#include <glib.h>
#include <stdatomic.h>

#include "base/rng.h"
#include "base/timers.h"
#include "host/replay.h"
#include "host/storm.h"
#include "host/stream.h"
#include "transport/reduce/rank.h"
#include "transport/transport.h"
#include "workload/distributed.h"
#include "workload/graph.h"
#include "workload/spans.h"
#include "workload/workload.h"

/* A position in a flow's sequence of steps. */
struct weir_cursor {
	uint32_t iteration;
	uint32_t step;
	uint64_t bytes; /* of that step, that are already done */
	uint64_t step_bytes; /* all of that step's, once they have been looked up; otherwise 0 */
};

/* A counter that only grows, and the flows that wait for it. Only one worker uses it. */
struct weir_signal {
	uint64_t count;
	struct weir_job_flow *waiters;
};

/* An edge in one channel. Its signals count steps, with the iteration in the top 32 bits. */
struct weir_channel_edge {
	struct weir_signal arrived;
	struct weir_signal completed;
};

/* A flow's messages that are in flight within a server or a host, oldest first. */
struct weir_copies {
	uint64_t sent_ps; /* when the newest will have left its GPU */
	uint32_t depth;
	uint32_t first;
	uint32_t count;
	struct weir_copy {
		uint64_t arrival_ps;
		uint32_t bytes;
	} ring[];
};

/* One of the queue pairs of an edge in one channel; or one stream, replay or storm. */
struct weir_job_flow {
	struct weir_job *job;
	uint32_t edge;
	uint32_t channel;
	uint32_t qp_index; /* which of the channel edge's queue pairs */
	/* Written by the worker that drives it: its requester's, or its sender's. */
	unsigned int worker;
	struct weir_job_flow *next_of_worker;
	uint32_t released; /* how many iterations it may begin; of a program, how many calls */
	struct weir_cursor posted;
	struct weir_cursor completed;
	uint64_t step_start_ps; /* of the step being posted; WEIR_NEVER until its needs are met */
	struct weir_job_flow *next_waiter;
	bool is_waiting;
	bool crosses_server; /* it takes the scale-up link, before the wire or in place of it */
	struct weir_timer timer;
	uint32_t nic_node; /* the host whose port it leaves by: not the sender's own, with PXN */
	uint64_t began_ps; /* when it began this iteration; WEIR_NEVER between iterations */
	uint64_t busy_ps; /* these three are summed over the iterations */
	uint64_t compute_ps; /* its rank's compute time, in a collective */
	uint64_t lag_ps; /* from the start of each iteration until this flow finished it */
	/* Written by the worker of the host where the edge ends. */
	struct weir_cursor arrived;
	uint64_t arrived_bytes; /* of a program: see weir_program_take_arrived() */
	uint64_t early_steps; /* of a program: those that have arrived beyond that cursor */
	/* Its flow ends on the hosts where the edge begins and ends. Either may be NULL. */
	struct weir_flow_end *ends[2];
	struct weir_copies *copies; /* of an edge within a host or a server, which has no ends */
	struct weir_peer_flow *peer; /* of an edge to or from a real NIC */
	struct weir_handshake *handshake; /* of one whose queue pairs connect by RDMA CM */
	const struct weir_tree_end *tree_end; /* of an edge into the network, which has one end */
};

/* What one process has measured of a flow. Those of all processes add up. */
struct weir_flow_figures {
	uint64_t busy_ps;
	uint64_t compute_ps;
	uint64_t lag_ps;
	uint64_t paused_ps;
	uint64_t delivered_bytes;
	uint64_t sent_wire_bytes; /* these two of a stream */
	uint64_t shortfall_ps;
	struct weir_storm_report storm;
};

/* What a job's workers and the main thread exchange, in a distributed workload. */
struct weir_job_sync_state {
	uint64_t finished_ps;
	_Atomic uint32_t finished; /* iterations in which our flows are done */
	atomic_bool failing; /* claimed by the first flow that fails, which then sets `failed` */
	atomic_bool failed;
	struct weir_job_event failure;
	/* The main thread's. */
	uint32_t told_finished;
	bool told_failure;
	char why[WEIR_JOB_EVENT_TEXT_BYTES];
	struct weir_flow_figures
		*elsewhere; /* other processes', by flow; NULL until the first import */
};

/* One worker's part of a job. */
struct weir_job_shard {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_traffic traffic;
	struct weir_histogram message_ps;
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_job_flow *flows; /* a list of those it drives */
	GPtrArray *ends; /* the job's flow ends on its hosts */
	struct weir_rank_run *ranks; /* of a program: a list of those that it runs */
	uint32_t
		task_count; /* what an iteration waits for here: those ranks, or else those flows */
	uint32_t open_tasks; /* those that have not finished this iteration */
	uint64_t finished_ps; /* when the last of them did */
	/* News for the other workers: see barriers.c. */
	bool has_finished;
	struct weir_flow_failure {
		const struct weir_job_flow *flow; /* NULL if a program's source has failed */
		const char *why; /* NULL if there is none to tell of */
		uint64_t at_ps;
	} failure;
	/* Failures of RDMA CM, which wait for the job to begin. */
	struct weir_flow_failure refusal; /* the first flow that could not connect */
	struct weir_flow_failure teardown; /* one that was made, and that the peer has ended */
	bool is_stopped;
	uint32_t begun; /* how many iterations this worker has started */
	uint64_t start_ps; /* of the last of those */
	struct weir_spans spans;
};

struct weir_job {
	struct weir_workload *workload;
	const struct weir_job_spec *spec;
	const struct weir_transport_ops *transport;
	struct weir_graph graph;
	struct weir_program_run *program; /* see workload/program/engine.h; or NULL */
	uint32_t channels; /* on all planes together */
	uint32_t qps; /* of each edge in one channel; or the parts of each of its streams */
	uint32_t stream_parts; /* see weir_stream_options; 1 for any other job */
	bool has_independent_flows; /* none waits for another, so its signals are not kept */
	struct weir_job_flow *flows; /* by edge, channel and queue pair */
	uint32_t flow_count;
	uint32_t driving_workers; /* this process's workers that have any task */
	struct weir_channel_edge *channel_edges; /* by edge and channel */
	struct weir_signal *gates; /* by gate and channel */
	struct weir_job_shard *shards;
	uint64_t offered_bytes; /* these two of a program only as far as it expects its calls */
	uint64_t local_bytes;

	bool is_started; /* it has been told to run; see weir_workload_start_job() */
	/* What it waits for before it begins: that order, and each job that it is `after`. */
	_Atomic uint32_t holds;
	bool has_freed_followers; /* a stream can end more than once */
	_Atomic uint32_t open_workers; /* those that have not finished this iteration */
	_Atomic uint32_t released; /* iterations that may begin */
	atomic_bool ended;
	/* Written by the worker that ends an iteration, before it releases the next. */
	uint64_t first_start_ps;
	uint64_t start_ps;
	uint64_t *phase_ps; /* the time in each phase's complete iterations */
	uint32_t iterations;
	uint64_t soonest_ps; /* by when other processes can have heard that the last one ended */
	/* Written by the thread that sets `ended`. */
	uint64_t end_ps;
	const struct weir_job_flow *failed_flow; /* or NULL */
	const char *failure; /* NULL if it has finished */
	struct weir_job_sync_state sync_state;
};

struct weir_workload_worker {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_workload_agenda agenda;
	GPtrArray *hosts; /* and shards of hosts, that it runs */
	uint32_t seen_wakeups;
	/* By job. With these, a worker need not visit the shards of all jobs for the sake of one.
	 */
	struct weir_job_watch {
		uint32_t seen_releases;
		bool has_news; /* its shard has finished an iteration, or has a failure */
	} * jobs;
	uint32_t unready_hosts; /* its own that are still looking for neighbours, or connecting */
	uint32_t disconnecting; /* its hosts' connections that wait for a DREP */
	/* News for the other workers: see barriers.c. */
	uint32_t newly_ready_hosts;
	uint64_t ready_ps; /* when the last of those was */
	struct weir_host *unresolved_host; /* the first whose neighbour did not answer; or NULL */
	struct weir_ip unresolved_ip; /* that neighbour */
	uint64_t stopped_ps; /* WEIR_NEVER until it has stopped its hosts */
	struct weir_timers timers; /* of flows */
	struct weir_timers op_timers; /* of programs' operations */
	/* For a distributed workload's skew. */
	uint64_t started_ps; /* when it saw that the start had come; WEIR_NEVER before */
	uint64_t late_ps; /* the longest that an iteration had begun before it heard of that */
};

/* See workload/peers.h. */
struct weir_workload_peers {
	struct weir_peer_flow *flows;
	struct weir_peer_flow *last;
	struct weir_qp_observer observer;
	bool awaited; /* they count as one more host that is not ready */
	_Atomic uint32_t unready_threads;
	bool outlast_jobs; /* see weir_peers_join() */
};

struct weir_workload {
	const struct weir_lab *lab;
	const struct weir_profile *profile;
	struct weir_workload_options options;
	struct weir_job *jobs;
	uint32_t job_count;
	struct weir_workload_worker *workers;
	struct weir_timeline *timeline;
	struct weir_workload_peers peers;
	struct weir_handshake_host *handshake_hosts; /* by node; NULL if no job uses RDMA CM */
	/* The number of workers, plus one for all other processes if it is distributed. */
	unsigned int shard_count;
	struct weir_remote_hosts *remote_hosts; /* or NULL */

	_Atomic uint32_t wakeups; /* incremented when there is new work for the workers */
	_Atomic uint32_t unready_hosts;
	_Atomic uint64_t start_ps; /* WEIR_NEVER until every host is ready */
	_Atomic uint32_t open_jobs;
	_Atomic uint32_t running_workers;
	atomic_bool stopping;
	atomic_bool stuck;
	/* The first worker to tell of an unresolved host, or NULL. */
	_Atomic(const struct weir_workload_worker *) unresolved;
};

static inline const struct weir_transport_ops *weir_flow_transport(const struct weir_job_flow *flow)
{
	return unlikely(flow->tree_end != NULL) ? &weir_reduction_transport : flow->job->transport;
}

/* job.c */
int weir_job_init(struct weir_job *job, struct weir_workload *workload,
		  const struct weir_job_spec *spec, uint64_t seed, struct weir_error *err);
void weir_job_free_flows(struct weir_job *job);
/* Call weir_job_free_flows() first. */
void weir_job_free(struct weir_job *job);
/* Calls `act` for each of the job's flow ends whose host the worker runs. */
void weir_job_for_each_end(const struct weir_job *job, unsigned int worker,
			   void (*act)(struct weir_flow_end *end));
/* Lets the next iteration begin at `start_ps`, and wakes the workers. */
void weir_job_release(struct weir_job *job, uint64_t start_ps);
/* Zeroed, for tables that are mostly never used. A simulation pays only for the pages that are. */
void *weir_job_alloc_lines(const struct weir_job *job, size_t count, size_t bytes);
/* Starts this worker's flows, if a new iteration has been released. */
void weir_job_poll(struct weir_job *job, unsigned int worker, uint64_t now_ps);
/*
 * Once every flow has finished: ends the job, or releases an iteration for `soonest_ps` or later.
 */
void weir_job_end_iteration(struct weir_job *job, uint64_t now_ps, uint64_t soonest_ps);
/* Ends the job. Only the first call counts. `why` is NULL for a job that has finished. */
void weir_job_end(struct weir_job *job, const struct weir_job_flow *failed_flow, const char *why,
		  uint64_t now_ps);

/* after.c */
/* Takes away one of the job's `holds`. After the last it begins, no sooner than `soonest_ps`. */
void weir_job_let_begin(struct weir_job *job, uint64_t now_ps, uint64_t soonest_ps);
/* Once a job has ended: begins those that waited only for it, or ends them if it has failed. */
void weir_job_free_followers(struct weir_job *job);
/* The job itself; or if it waits for others, one that is running and must end first. */
const struct weir_job *weir_job_running_before(const struct weir_job *job);

static inline bool weir_job_is_waiting(const struct weir_job *job)
{
	return job->spec->after_count > 0 && atomic_load(&job->holds) > 0 &&
	       !atomic_load(&job->ended);
}

/* barriers.c */
/* One of the worker's tasks has finished its iteration. */
void weir_job_task_finished(struct weir_job *job, unsigned int worker, uint64_t now_ps);
/* Fails a job for a cause that is no flow's. */
void weir_job_note_fault(struct weir_job *job, unsigned int worker, const char *why,
			 uint64_t now_ps);
/* A flow has finished its iteration, or has failed. The context is the flow. */
void weir_flow_finished(void *context, uint64_t now_ps);
void weir_flow_failed(void *context, const char *why, uint64_t now_ps);
/* A host has found its neighbours, or has given up. The context is the workload. */
weir_host_ready_fn weir_workload_host_is_ready;
/* After that, its connections have been made or have failed. */
void weir_workload_host_is_connected(struct weir_workload *workload, struct weir_host *host,
				     uint64_t now_ps);
/* The peer has ended a flow's connection, which that worker kept. */
void weir_job_lose_connection(const struct weir_job_flow *flow, unsigned int worker,
			      const char *why, uint64_t now_ps);
/* Makes news of that, if the job has begun. */
void weir_job_tell_of_teardown(struct weir_job *job, unsigned int worker, uint64_t now_ps);
/* As the job is to begin: fails it if a connection could not be made. Returns whether it ended. */
bool weir_job_fail_if_refused(struct weir_job *job, uint64_t now_ps);
/* So many more hosts are ready. The last of all begins the jobs. */
void weir_workload_count_ready(struct weir_workload *workload, uint32_t hosts, uint64_t now_ps);
/* Tells the other workers what this one's hosts and flows have done since the last call. */
void weir_workload_publish_news(struct weir_workload *workload, unsigned int worker);

/* connect.c */
/* The memory that a flow's connection will take to keep track of frames that are out of order. */
uint64_t weir_flow_reorder_bytes(struct weir_job_flow *flow);
/* Chooses a flow's path, and creates its flow ends. Returns 0 or -ENOMEM. */
int weir_flow_connect(struct weir_job_flow *flow, struct weir_rng *rng);

/* failover.c */
/* Call it last, so that standbys change no other QP's number. Returns 0 or -ENOMEM. */
int weir_failover_prepare(struct weir_workload *workload);

/* handshakes.c */
/* In place of connecting a flow's new queue pairs. Returns 0 or -ENOMEM. */
int weir_handshake_create(struct weir_job_flow *flow, const struct weir_connection *connection,
			  const struct weir_qp_identity identities[2]);
/* Once all jobs have their flows: makes the listeners and IDs. Returns 0 or -ENOMEM. */
int weir_handshakes_prepare(struct weir_workload *workload);
/* Returns true if the host has begun to connect, and false if it has no need to. */
bool weir_handshakes_connect(struct weir_workload *workload, struct weir_host *shard,
			     uint64_t now_ps);
void weir_handshakes_disconnect(struct weir_workload *workload, struct weir_host *shard,
				uint64_t now_ps);
void weir_handshakes_detach(struct weir_workload *workload, struct weir_host *shard);
/* Call it before weir_job_free_flows(). */
void weir_handshakes_free(struct weir_workload *workload);

/* shards.c */
/* Once its graph is built: sets `has_independent_flows` and `stream_parts`. */
void weir_job_plan_shards(struct weir_job *job);
/* The shard of a host that is to have one end of a flow. NULL for a real NIC. */
struct weir_host *weir_flow_choose_shard(const struct weir_job_flow *flow, uint32_t node,
					 bool sends);
unsigned int weir_workload_worker_of(const struct weir_workload *workload, struct weir_host *shard);
/* Adds a host, and each later shard of it, to its worker's `hosts`. */
void weir_workload_list_host(struct weir_workload *workload, struct weir_host *host);

/* messages.c */
extern const struct weir_qp_observer weir_messages_observer;
/* A step of the flow's edge, with only this flow's part of the bytes. */
struct weir_step weir_flow_step(const struct weir_job_flow *flow, uint32_t iteration,
				uint32_t index);
/* Posts the flow's messages until its send queue is full, or a step must wait. */
void weir_messages_advance(struct weir_job_flow *flow, uint64_t now_ps);
/* Publishes an edge's progress in one channel, which is that of its slowest queue pair. */
void weir_flow_publish(const struct weir_job_flow *flow, bool arrival, uint64_t now_ps);
/* The flow's timer has expired: completes a local copy, or posts what is now due. */
void weir_messages_wake(struct weir_job_flow *flow, uint64_t now_ps);

/* copies.c */
/* Reserves the scale-up link. Returns when `bytes` that start now will reach `to_node`. */
uint64_t weir_flow_cross_server(const struct weir_job_flow *flow, uint32_t to_node, uint32_t bytes,
				uint64_t now_ps);
/* For a flow within a server, given the most messages of an iteration. Returns 0 or -ENOMEM. */
int weir_copies_init(struct weir_job_flow *flow, uint64_t most_messages);
/* Returns false if the flow must wait. Both of these set the flow's timer. */
bool weir_copies_post(struct weir_job_flow *flow, const struct weir_message *message,
		      uint64_t now_ps);
/* Takes the oldest message, if it has arrived. */
bool weir_copies_take(struct weir_job_flow *flow, uint32_t *bytes, uint64_t now_ps);

/* distributed.c */
/* Creates stand-ins for the hosts of other processes, and points `options` to them. */
void weir_remote_hosts_create(struct weir_workload *workload);
void weir_remote_hosts_destroy(struct weir_workload *workload);
void weir_job_note_finished(struct weir_job *job, uint64_t now_ps);
void weir_job_note_failure(struct weir_job *job, const struct weir_flow_failure *own);

/* peers.c */
void weir_peers_init(struct weir_workload *workload);
void weir_peers_free(struct weir_workload *workload);
bool weir_workload_has_peer(const struct weir_workload *workload, uint32_t node);
/* Opens weir's side, if it has one, of a connection in which a side is a real NIC. */
int weir_peer_flow_connect(struct weir_job_flow *flow, struct weir_connection *connection,
			   uint64_t messages, uint32_t longest_bytes);
/* Returns false if the flow must wait. */
bool weir_peer_flow_post(struct weir_job_flow *flow, const struct weir_message *message,
			 uint64_t now_ps);
/* Counts payload that a peer has received, which shows only in whole messages. */
void weir_peer_flow_delivered(struct weir_peer_flow *peer, uint64_t bytes, uint64_t start_ps,
			      uint64_t now_ps);
/* Acts on what the threads that talk to the peers have reported. */
void weir_peers_poll(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);
bool weir_peers_are_busy(const struct weir_workload *workload, unsigned int worker);
/* These two add to the figures that they are given. */
void weir_peer_flow_figures(const struct weir_peer_flow *peer, struct weir_flow_figures *figures,
			    uint64_t now_ps);
void weir_peers_report(const struct weir_job *job, struct weir_job_report *report);

/* perftest.c */
/* Adapts a flow whose peer runs perftest, and its connection. Returns 0 or -ENOMEM. */
int weir_perftest_flow_init(struct weir_peer_flow *peer, struct weir_connection *connection);
/* On the flow's worker: does what the session's thread has asked for. */
void weir_perftest_flow_poll(struct weir_peer_flow *peer, uint64_t now_ps);
/* How long after its start the job's first frame came, if perftest clients send all of it. */
uint64_t weir_perftest_late_start_ps(const struct weir_job *job);

/* perftest_cm.c */
/* Gives a flow with -R its connection, once it has its QP. Returns 0 or -ENOMEM. */
int weir_perftest_cm_add_flow(struct weir_peer_flow *peer,
			      const struct weir_connection *connection);
struct weir_perftest_cm;
void weir_perftest_cm_poll(struct weir_perftest_cm *cm, uint64_t now_ps);
/* Once its connection is made, and its record has come. */
void weir_perftest_cm_connect_qp(const struct weir_peer_flow *peer);
/* Ends the connections that are left. */
void weir_perftest_cm_stop(struct weir_workload *workload, unsigned int worker, uint64_t now_ps);
void weir_perftest_cm_free(struct weir_workload *workload);

/* program/setup.c */
/* In place of weir_graph_build(). Returns 0 or -ENOMEM. Call weir_program_close() either way. */
int weir_program_build_graph(struct weir_job *job, uint64_t seed);
/* Once the job has its shards: lists the ranks as their tasks, and opens this process's. */
int weir_program_open_ranks(struct weir_job *job, struct weir_error *err);
void weir_program_close(struct weir_job *job);

/* program/ranks.c */
/* Has a worker's ranks begin its next iteration when that is due. */
void weir_program_start(const struct weir_job_shard *shard);
/* One of a worker's `op_timers` has expired. */
void weir_program_wake(struct weir_timer *timer, uint64_t now_ps);

/* program/calls.c */
const struct weir_communicator *weir_flow_communicator(const struct weir_job_flow *flow);
/* The flow's edge, counted in the graph of that communicator. */
uint32_t weir_flow_communicator_edge(const struct weir_job_flow *flow);
void weir_call_step_begun(const struct weir_job_flow *flow, uint64_t bytes);
void weir_call_step_arrived(struct weir_job_flow *flow, uint64_t now_ps);
/* All that the flow sends in a call is acknowledged. */
void weir_call_sent(struct weir_job_flow *flow, uint64_t now_ps);

/* program/figures.c */
/* How many of a worker's ranks are in the job's sample of spans. */
uint32_t weir_program_sampled_ranks(const struct weir_job *job, unsigned int worker);
double weir_program_fraction_done(const struct weir_job *job, unsigned int worker);
void weir_program_report(const struct weir_job *job, struct weir_job_report *report);
/* Adds to the cause of an unfinished job who was waiting for whom, if it can tell. */
void weir_program_explain(const struct weir_job *job, struct weir_error *failure);
void weir_program_export(const struct weir_job *job, FILE *out);
int weir_program_import(struct weir_job *job, FILE *in);

/* spans.c */
/* Once its tasks are listed: makes room for those that the options ask for. 0 or -ENOMEM. */
int weir_job_keep_spans(struct weir_job *job);
/* For a flow of messages that has finished its iteration. */
void weir_flow_add_spans(const struct weir_job_flow *flow, uint64_t now_ps);
void weir_job_export_spans(const struct weir_job *job, FILE *out);
int weir_job_import_spans(struct weir_job *job, FILE *in);

/* report.c */
/* With those imported from other processes. `now_ps` is when the hosts stopped. */
struct weir_flow_figures weir_flow_figures(const struct weir_job_flow *flow, uint64_t now_ps);
uint64_t weir_workload_stopped_ps(const struct weir_workload *workload);

/* workload.c */
/* Counts one of `open_jobs` as ended. The last stops the workload. */
void weir_workload_count_ended(struct weir_workload *workload);
/* `timers` is one of the worker's two sets. */
void weir_worker_set_timer(struct weir_workload_worker *worker, struct weir_timers *timers,
			   struct weir_timer *timer, uint64_t due_ps);
void weir_flow_set_timer(struct weir_job_flow *flow, uint64_t due_ps);
