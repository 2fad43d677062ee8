/* SPDX-License-Identifier: BSD-3-Clause */
/* What jobs have done: as they run, and at the end. */
#include <math.h>

#include "os/memory.h"
#include "program/program.h"
#include "spec/credit_plan.h"
#include "spec/replay_buffer.h"
#include "workload/sending_time.h"
#include "workload/state.h"
#include "workload/timeline.h"

/* The fraction of the job that this worker has done. All workers' fractions add up to one. */
static double fraction_done(const struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	const struct weir_job_shard *shard = &job->shards[worker];
	const struct weir_job_spec *spec = job->spec;

	if (job->program != NULL && job->offered_bytes == 0)
		return weir_program_fraction_done(job, worker);
	if (weir_graph_has_steps(&job->graph))
		return (double)shard->traffic.counters.delivered_bytes /
		       fmax((double)job->offered_bytes, 1);
	if (spec->duration_ps == WEIR_NEVER)
		return (double)shard->traffic.counters.data_tx_frames / job->graph.edge_count /
		       (spec->replay.buffer != NULL
				? (double)spec->replay.loops * (double)spec->replay.buffer->count
				: (double)spec->stream.frames);
	if (worker != job->flows[0].worker || shard->begun == 0)
		return 0;
	return fmin((double)weir_time_before(now_ps, shard->start_ps) / (double)spec->duration_ps,
		    1);
}

struct weir_workload_progress weir_workload_progress(const struct weir_workload *workload,
						     unsigned int worker, uint64_t now_ps)
{
	const GPtrArray *hosts = workload->workers[worker].hosts;
	const bool is_running = workload->workers[worker].stopped_ps == WEIR_NEVER;
	struct weir_workload_progress progress = {
		.idle_waiting = workload->workers[worker].agenda.next_ps != WEIR_NEVER};

	/* A DREQ that has still to get its DREP keeps the drain waiting, like a missing frame. */
	progress.tx_frames = workload->workers[worker].disconnecting;
	progress.idle_waiting |= progress.tx_frames > 0 || weir_peers_are_busy(workload, worker);
	for (unsigned int i = 0; is_running && !progress.idle_waiting && i < hosts->len; i++)
		progress.idle_waiting = weir_host_is_idle_waiting(hosts->pdata[i]);

	for (uint32_t i = 0; i < workload->job_count; i++) {
		const struct weir_job *job = &workload->jobs[i];
		const struct weir_traffic *traffic = &job->shards[worker].traffic;

		/* The drain waits for rx to equal tx, so a peer's frame counts as both. */
		progress.tx_frames += traffic->counters.tx_frames + traffic->remote.rx_frames;
		progress.rx_frames += traffic->counters.rx_frames + traffic->remote.tx_frames;
		progress.jobs_done += fraction_done(job, worker, now_ps);
	}
	return progress;
}

const struct weir_traffic_counters *weir_workload_counters(const struct weir_workload *workload,
							   uint32_t job, unsigned int worker)
{
	return &workload->jobs[job].shards[worker].traffic.counters;
}

void weir_workload_add_stream_bytes(const struct weir_workload *workload, uint32_t job,
				    unsigned int worker, struct weir_stream_bytes *bytes)
{
	const struct weir_job *own = &workload->jobs[job];

	for (const struct weir_job_flow *flow = own->flows; flow < own->flows + own->flow_count;
	     flow++) {
		if (flow->worker == worker)
			bytes->tx_bytes += weir_stream_tx_bytes(flow->ends[0]);
		if (flow->ends[1] != NULL &&
		    weir_workload_worker_of(workload, flow->ends[1]->host) == worker)
			bytes->rx_bytes += weir_stream_rx_bytes(flow->ends[0]);
	}
}

const struct weir_traffic *weir_workload_traffic(const struct weir_workload *workload, uint32_t job,
						 unsigned int worker)
{
	return &workload->jobs[job].shards[worker].traffic;
}

uint32_t weir_workload_first_qpn(const struct weir_workload *workload, uint32_t job,
				 unsigned int side)
{
	const struct weir_flow_end *end = workload->jobs[job].flows[0].ends[side];

	return end != NULL ? end->qpn : 0;
}

const struct weir_histogram *weir_workload_latencies(const struct weir_workload *workload,
						     uint32_t job, unsigned int worker)
{
	return &workload->jobs[job].shards[worker].traffic.latency_ps;
}

uint64_t weir_workload_stopped_ps(const struct weir_workload *workload)
{
	uint64_t last_ps = 0;

	/* Leaves out the time that the processes took to learn that the jobs had ended. */
	if (workload->options.distributed && atomic_load(&workload->open_jobs) == 0) {
		for (uint32_t i = 0; i < workload->job_count; i++)
			last_ps = RTE_MAX(last_ps, workload->jobs[i].end_ps);
		return last_ps;
	}
	for (unsigned int w = 0; w < workload->shard_count; w++) {
		if (workload->workers[w].stopped_ps != WEIR_NEVER)
			last_ps = RTE_MAX(last_ps, workload->workers[w].stopped_ps);
	}
	return last_ps;
}

static uint64_t last_data_ps(const struct weir_job *job)
{
	uint64_t last_ps = 0;

	for (unsigned int w = 0; w < job->workload->shard_count; w++)
		last_ps = RTE_MAX(last_ps, job->shards[w].traffic.last_data_ps);
	return last_ps;
}

uint64_t weir_workload_start_ps(const struct weir_workload *workload)
{
	return atomic_load(&workload->start_ps);
}

uint64_t weir_workload_wait_ps(const struct weir_workload *workload)
{
	const uint64_t start_ps = weir_workload_start_ps(workload);

	return (workload->peers.outlast_jobs || workload->options.awaits_routes) &&
			       start_ps != WEIR_NEVER
		       ? start_ps
		       : 0;
}

/* A finished job of messages has nothing in flight. Any other lasts until its last data arrives. */
static uint64_t job_end_ps(const struct weir_job *job, bool finished)
{
	if (finished && weir_graph_has_steps(&job->graph))
		return job->end_ps;

	const bool was_stopped = job->failure != NULL && job->failed_flow == NULL;

	return RTE_MAX(finished || was_stopped ? job->end_ps
					       : weir_workload_stopped_ps(job->workload),
		       last_data_ps(job));
}

uint64_t weir_workload_end_ps(const struct weir_workload *workload)
{
	uint64_t end_ps = 0;
	bool has_idle_job = false;

	for (const struct weir_job *job = workload->jobs;
	     job < workload->jobs + workload->job_count; job++) {
		has_idle_job |= !job->is_started;
		end_ps = RTE_MAX(end_ps, last_data_ps(job));
		for (unsigned int w = 0; !workload->peers.outlast_jobs && w < workload->shard_count;
		     w++)
			end_ps = RTE_MAX(end_ps, job->shards[w].traffic.cm.last_rx_ps);
	}
	if (!has_idle_job && !workload->peers.outlast_jobs)
		return RTE_MAX(end_ps, weir_workload_stopped_ps(workload));
	/* The time spent waiting for a job that was never started, or for a peer's farewell, is not
	 * the run's. */
	for (const struct weir_job *job = workload->jobs;
	     job < workload->jobs + workload->job_count; job++) {
		if (job->is_started)
			end_ps = RTE_MAX(end_ps,
					 job_end_ps(job, job->ended && job->failure == NULL));
	}
	return end_ps;
}

static const char *deadlock_cause(const struct weir_workload *workload)
{
	return weir_lab_credited(workload->lab) != 0
		       ? "deadlock: credit that never returns had stopped all traffic; see weir "
			 "check"
		       : "deadlock: pauses that never end had stopped all traffic; see weir check";
}

static void explain_tree(const struct weir_job *job, struct weir_error *failure)
{
	const struct weir_node_spec *nodes = job->workload->lab->nodes;
	const struct weir_tree_end *end = job->failed_flow->tree_end;
	g_autoptr(GString) way = g_string_new(NULL);

	for (uint32_t i = 0; i < end->depth; i++)
		g_string_append_printf(way, "%s%s", i > 0 ? ", " : "",
				       nodes[end->switches[i]].name);
	weir_error_set(failure, "the reduction from %s by way of %s failed: %s",
		       nodes[end->rank.node].name, way->str, job->failure);
}

static void explain(const struct weir_job *job, struct weir_error *failure)
{
	const struct weir_node_spec *nodes = job->workload->lab->nodes;

	if (job->failed_flow == NULL && job->failure != NULL) {
		weir_error_set(failure, "%s", job->failure);
		return;
	}
	if (job->failed_flow == NULL && job->spec->transport.connect == WEIR_CONNECT_CM &&
	    weir_workload_start_ps(job->workload) == WEIR_NEVER) {
		weir_error_set(failure, "the run ended while the hosts were still connecting");
		return;
	}
	if (job->failed_flow == NULL) {
		weir_error_set(failure, "%s",
			       atomic_load(&job->workload->stuck) ? deadlock_cause(job->workload)
								  : "the run ended first");
		if (job->program != NULL)
			weir_program_explain(job, failure);
		return;
	}
	if (job->failed_flow->tree_end != NULL) {
		explain_tree(job, failure);
		return;
	}

	const struct weir_edge *edge = &job->graph.edges[job->failed_flow->edge];

	weir_error_set(failure, "a %s from %s to %s failed: %s",
		       job->spec->transport.protocol == WEIR_PROTOCOL_UET ? "PDC" : "queue pair",
		       nodes[edge->from.node].name, nodes[edge->to.node].name, job->failure);
}

static bool sends_frames(const struct weir_job_flow *flow)
{
	const enum weir_pattern pattern = flow->job->spec->pattern;

	return pattern == WEIR_PATTERN_STREAM || pattern == WEIR_PATTERN_REPLAY;
}

static bool is_storm(const struct weir_job_flow *flow)
{
	return flow->job->spec->pattern == WEIR_PATTERN_PAUSE_STORM;
}

static struct weir_stream_report frames_report(const struct weir_job_flow *flow, uint64_t now_ps)
{
	return flow->job->spec->pattern == WEIR_PATTERN_STREAM
		       ? weir_stream_report(flow->ends[0], now_ps)
		       : weir_replay_report(flow->ends[0], now_ps);
}

struct weir_flow_figures weir_flow_figures(const struct weir_job_flow *flow, uint64_t now_ps)
{
	const struct weir_flow_figures *elsewhere = flow->job->sync_state.elsewhere;
	struct weir_flow_figures sum = {0};

	if (elsewhere != NULL)
		sum = elsewhere[flow - flow->job->flows];
	sum.busy_ps += flow->busy_ps;
	sum.compute_ps += flow->compute_ps;
	sum.lag_ps += flow->lag_ps;
	if (sends_frames(flow)) {
		const struct weir_stream_report part = frames_report(flow, now_ps);

		sum.paused_ps += part.paused_ps;
		sum.delivered_bytes += part.delivered_bytes;
		sum.sent_wire_bytes += part.sent_wire_bytes;
		sum.shortfall_ps += part.shortfall_ps;
	} else if (is_storm(flow)) {
		if (sum.storm.frames == 0)
			sum.storm = weir_storm_report(flow->ends[0]);
	} else if (flow->peer != NULL) {
		weir_peer_flow_figures(flow->peer, &sum, now_ps);
	} else if (flow->copies == NULL) {
		const struct weir_transport_ops *transport = weir_flow_transport(flow);

		sum.paused_ps += transport->paused_ps(flow->ends[0], now_ps);
		sum.delivered_bytes += transport->delivered_bytes(flow->ends[1] ?: flow->ends[0]);
	}
	return sum;
}

static void add_storm(struct weir_job_report *report, const struct weir_storm_report *part)
{
	report->storm_frames += part->frames;
	report->storm_first_ps = part->first_ps;
	report->storm_last_ps = part->last_ps;
	report->lapses += part->lapses;
	report->longest_gap_ps = RTE_MAX(report->longest_gap_ps, part->longest_gap_ps);
}

/* A flow's figures, with its unfinished iteration as busy time. A split stream is one flow. */
static struct weir_flow_figures whole_figures(const struct weir_job_flow *flow, uint64_t end_ps,
					      uint64_t now_ps)
{
	struct weir_flow_figures sum = weir_flow_figures(flow, now_ps);

	sum.busy_ps += weir_time_before(end_ps, flow->began_ps);
	for (uint32_t i = 1; i < flow->job->stream_parts; i++) {
		const struct weir_flow_figures part = weir_flow_figures(&flow[i], now_ps);

		sum.busy_ps = RTE_MAX(sum.busy_ps,
				      part.busy_ps + weir_time_before(end_ps, flow[i].began_ps));
		sum.paused_ps = RTE_MAX(sum.paused_ps, part.paused_ps);
		sum.delivered_bytes += part.delivered_bytes;
		sum.sent_wire_bytes += part.sent_wire_bytes;
		sum.shortfall_ps += part.shortfall_ps;
	}
	return sum;
}

void weir_workload_add_sending_time(const struct weir_workload *workload, uint32_t job,
				    uint64_t now_ps, struct weir_sending_time *sum)
{
	const struct weir_job *own = &workload->jobs[job];

	for (uint32_t i = 0; i < own->flow_count; i += own->stream_parts) {
		const struct weir_flow_figures figures =
			whole_figures(&own->flows[i], now_ps, now_ps);

		sum->busy_ps += figures.busy_ps;
		sum->lost_ps += figures.shortfall_ps;
	}
}

/* Adds a flow to the report, and returns its goodput; NAN if it has none. */
static double add_flow(struct weir_job_report *report, const struct weir_job_flow *flow,
		       const struct weir_flow_figures *figures, uint64_t end_ps)
{
	double busy_s = weir_seconds(figures->busy_ps);

	report->paused_ps = RTE_MAX(report->paused_ps, figures->paused_ps);
	if (sends_frames(flow)) {
		for (uint32_t i = 0; i < flow->job->stream_parts; i++)
			report->offered_bps += (double)frames_report(&flow[i], end_ps).rate_bps;
		report->sent_bps += busy_s > 0 ? 8 * (double)figures->sent_wire_bytes / busy_s : 0;
		report->shortfall_ps = RTE_MAX(report->shortfall_ps, figures->shortfall_ps);
		busy_s = weir_seconds(report->elapsed_ps);
	} else if (is_storm(flow) || flow->copies != NULL) {
		if (is_storm(flow))
			add_storm(report, &figures->storm);
		return NAN;
	}
	return busy_s > 0 ? 8 * (double)figures->delivered_bytes / busy_s : NAN;
}

static void rank_flow(struct weir_job_report *report, const struct weir_job_flow *flow, double bps,
		      uint64_t paused_ps)
{
	const struct weir_edge *edge = &flow->job->graph.edges[flow->edge];
	uint32_t at = RTE_MIN(report->slowest_flow_count, (uint32_t)WEIR_SLOWEST - 1);

	if (at < report->slowest_flow_count && report->slowest_flows[at].goodput_bps <= bps)
		return;
	report->slowest_flow_count = at + 1;
	for (; at > 0 && report->slowest_flows[at - 1].goodput_bps > bps; at--)
		report->slowest_flows[at] = report->slowest_flows[at - 1];
	report->slowest_flows[at] = (struct weir_flow_report){edge->from, edge->to, bps, paused_ps};
}

/* All ranks of a collective end together, so the one that computed longest held them up. */
static bool is_slower(const struct weir_rank_report *a, const struct weir_rank_report *b)
{
	return a->compute_ps != b->compute_ps ? a->compute_ps > b->compute_ps
					      : a->time_ps > b->time_ps;
}

/* Keeps the slowest ranks, each with its slowest entry. */
static void offer_rank(struct weir_job_report *report, struct weir_rank_report entry)
{
	struct weir_rank_report *ranks = report->slowest_ranks;
	uint32_t at = 0;

	while (at < RTE_MIN(report->slowest_rank_count, (uint32_t)WEIR_SLOWEST - 1) &&
	       memcmp(&ranks[at].rank, &entry.rank, sizeof(entry.rank)) != 0)
		at++;
	if (at < report->slowest_rank_count && !is_slower(&entry, &ranks[at]))
		return;
	report->slowest_rank_count = RTE_MAX(report->slowest_rank_count, at + 1);
	for (; at > 0 && is_slower(&entry, &ranks[at - 1]); at--)
		ranks[at] = ranks[at - 1];
	ranks[at] = entry;
}

static void add_program(struct weir_job_report *report, const struct weir_job *job)
{
	weir_program_report(job, report);
	for (uint32_t i = 0; i < job->spec->from.count; i++) {
		const struct weir_rank_figures *figures = report->program->ranks[i];

		offer_rank(report,
			   (struct weir_rank_report){job->spec->from.at[i], figures->compute_ps,
						     figures->time_ps});
	}
}

/* A rank is as slow as the slowest flow that it sends. */
static void rank_sender(struct weir_job_report *report, const struct weir_job_flow *flow,
			const struct weir_flow_figures *figures, uint64_t late_start_ps,
			uint64_t end_ps)
{
	const struct weir_job_shard *shard = &flow->job->shards[flow->worker];
	const struct weir_rank rank = flow->job->graph.edges[flow->edge].from;
	const uint64_t time_ps =
		figures->lag_ps +
		(flow->began_ps != WEIR_NEVER ? weir_time_before(end_ps, shard->start_ps) : 0);

	offer_rank(report, (struct weir_rank_report){rank, figures->compute_ps,
						     weir_time_before(time_ps, late_start_ps)});
}

static void add_flows(struct weir_job_report *report, const struct weir_job *job, uint64_t end_ps,
		      uint64_t now_ps)
{
	const uint64_t late_start_ps = weir_perftest_late_start_ps(job);
	double sum = 0, squares = 0, count = 0;

	report->slowest_bps = report->fastest_bps = NAN;
	for (uint32_t i = 0; i < job->flow_count; i += job->stream_parts) {
		const struct weir_flow_figures figures =
			whole_figures(&job->flows[i], end_ps, now_ps);
		double bps = add_flow(report, &job->flows[i], &figures, end_ps);

		if (weir_graph_has_steps(&job->graph) && job->program == NULL)
			rank_sender(report, &job->flows[i], &figures, late_start_ps, end_ps);
		if (isnan(bps))
			continue;
		rank_flow(report, &job->flows[i], bps, figures.paused_ps);
		sum += bps;
		squares += bps * bps;
		count++;
		report->slowest_bps = fmin(report->slowest_bps, bps);
		report->fastest_bps = fmax(report->fastest_bps, bps);
	}
	/* Jain's index. */
	report->fairness = squares > 0 ? fmin(sum * sum / (count * squares), 1) : NAN;
}

void weir_workload_report(const struct weir_workload *workload, uint32_t index,
			  struct weir_job_report *report)
{
	const struct weir_job *job = &workload->jobs[index];
	const bool finished = atomic_load(&job->ended) && job->failure == NULL;
	const uint64_t end_ps = job_end_ps(job, finished);

	weir_clear_sparse(report, sizeof(*report));
	report->was_started = job->is_started;
	report->finished = finished;
	if (!finished)
		explain(job, &report->failure);
	report->flows = job->flow_count / job->stream_parts;
	report->iterations = job->iterations;
	report->offered_bytes = job->offered_bytes;
	report->local_bytes = job->local_bytes;
	report->elapsed_ps =
		atomic_load(&job->released) > 0
			? weir_time_before(end_ps,
					   job->first_start_ps + weir_perftest_late_start_ps(job))
			: 0;
	report->start_ps =
		atomic_load(&job->released) > 0
			? weir_time_before(job->first_start_ps, weir_workload_start_ps(workload))
			: WEIR_NEVER;
	report->graph = &job->graph;
	report->phase_ps = job->phase_ps;
	for (uint32_t phase = 0; phase < job->graph.phases; phase++)
		report->busy_ps += job->phase_ps[phase];
	for (unsigned int w = 0; w < workload->shard_count; w++) {
		weir_traffic_add(&report->traffic, &job->shards[w].traffic);
		weir_histogram_merge(&report->message_ps, &job->shards[w].message_ps);
	}
	weir_peers_report(job, report);
	if (job->program != NULL)
		add_program(report, job);
	add_flows(report, job, end_ps, weir_workload_stopped_ps(workload));
}

struct weir_hop_sums weir_workload_hop_sums(const struct weir_workload *workload, uint32_t index,
					    uint32_t port)
{
	struct weir_hop_sums sums = {0};

	for (unsigned int w = 0; w < workload->shard_count; w++)
		weir_hop_sums_add(&sums, &workload->jobs[index].shards[w].traffic.hops[port]);
	return sums;
}

struct weir_event_report weir_workload_event_report(const struct weir_workload *workload,
						    uint32_t event)
{
	return weir_timeline_report(workload->timeline, event);
}
