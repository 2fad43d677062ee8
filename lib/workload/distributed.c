/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of distributed.h that is used while the workload runs. */
#include <glib.h>
#include <stdlib.h>

#include "workload/state.h"

/* Other processes' hosts get stand-ins, on a worker that does not exist, so they never run. */
struct weir_remote_hosts {
	struct weir_host **hosts; /* by node, with our own */
	unsigned int *workers;
};

void weir_remote_hosts_create(struct weir_workload *workload)
{
	const struct weir_lab *lab = workload->lab;
	struct weir_workload_options *options = &workload->options;
	struct weir_remote_hosts *all = g_new0(struct weir_remote_hosts, 1);

	workload->remote_hosts = all;
	all->hosts = g_new0(struct weir_host *, lab->node_count);
	all->workers = g_new0(unsigned int, lab->node_count);
	for (uint32_t node = 0; node < lab->node_count; node++) {
		all->hosts[node] = options->hosts[node];
		all->workers[node] = options->workers[node];
		if (lab->nodes[node].kind != WEIR_NODE_HOST || options->hosts[node] != NULL)
			continue;
		all->workers[node] = options->worker_count;
		all->hosts[node] = weir_host_create(lab, node, &(struct weir_host_options){0});
	}
	options->hosts = all->hosts;
	options->workers = all->workers;
}

void weir_remote_hosts_destroy(struct weir_workload *workload)
{
	struct weir_remote_hosts *all = workload->remote_hosts;

	if (all == NULL)
		return;
	for (uint32_t node = 0; node < workload->lab->node_count; node++) {
		if (all->workers[node] == workload->options.worker_count)
			weir_host_destroy(all->hosts[node]);
	}
	free(all->hosts);
	free(all->workers);
	free(all);
}

void weir_job_note_finished(struct weir_job *job, uint64_t now_ps)
{
	job->sync_state.finished_ps = now_ps;
	atomic_fetch_add(&job->sync_state.finished, 1);
}

void weir_job_note_failure(struct weir_job *job, const struct weir_flow_failure *own)
{
	struct weir_job_event *failure = &job->sync_state.failure;

	if (atomic_exchange(&job->sync_state.failing, true))
		return;
	failure->job = (uint32_t)(job - job->workload->jobs);
	failure->failed_flow =
		own->flow != NULL ? (uint32_t)(own->flow - job->flows) : WEIR_FAULT_OF_NO_FLOW;
	failure->at_ps = own->at_ps;
	snprintf(failure->why, sizeof(failure->why), "%s", own->why);
	atomic_store(&job->sync_state.failed, true);
}

bool weir_workload_is_ready(const struct weir_workload *workload)
{
	return atomic_load(&workload->unready_hosts) == 0;
}

bool weir_workload_take_job_event(struct weir_workload *workload, uint32_t job,
				  struct weir_job_event *event)
{
	struct weir_job_sync_state *sync_state = &workload->jobs[job].sync_state;

	if (!sync_state->told_failure && atomic_load(&sync_state->failed)) {
		sync_state->told_failure = true;
		*event = sync_state->failure;
		return true;
	}
	if (sync_state->told_finished == atomic_load(&sync_state->finished))
		return false;
	sync_state->told_finished++;
	*event = (struct weir_job_event){
		.job = job, .failed_flow = WEIR_NO_FLOW, .at_ps = sync_state->finished_ps};
	return true;
}

uint64_t weir_workload_apply_job_event(struct weir_workload *workload,
				       const struct weir_job_event *event, uint64_t soonest_ps)
{
	struct weir_job *job = &workload->jobs[event->job];

	if (atomic_load(&job->ended))
		return 0;
	if (event->failed_flow != WEIR_NO_FLOW) {
		const bool has_flow = event->failed_flow < job->flow_count;

		memcpy(job->sync_state.why, event->why, sizeof(event->why) - 1);
		weir_job_end(job, has_flow ? &job->flows[event->failed_flow] : NULL,
			     job->sync_state.why, event->at_ps);
		return 0;
	}
	weir_job_end_iteration(job, event->at_ps, soonest_ps);
	return atomic_load(&job->ended)
		       ? 0
		       : job->start_ps - (event->at_ps + job->spec->messages.gap_ps);
}

bool weir_workload_awaits_barrier(const struct weir_workload *workload)
{
	bool awaits = atomic_load(&workload->start_ps) == WEIR_NEVER;

	for (const struct weir_job *job = workload->jobs;
	     !awaits && job < workload->jobs + workload->job_count; job++)
		awaits = weir_job_is_waiting(job) ||
			 (!atomic_load(&job->ended) &&
			  (job->iterations + 1) / job->graph.iterations < job->graph.phases);
	return awaits && !weir_workload_is_stopping(workload);
}

bool weir_workload_is_stopping(const struct weir_workload *workload)
{
	return atomic_load(&workload->stopping);
}

bool weir_workload_has_given_up(const struct weir_workload *workload)
{
	return atomic_load(&workload->stuck);
}

const struct weir_graph *weir_workload_graph(const struct weir_workload *workload, uint32_t job)
{
	return &workload->jobs[job].graph;
}

struct weir_start_skew weir_workload_start_skew(const struct weir_workload *workload)
{
	struct weir_start_skew all = {.first_ps = WEIR_NEVER};

	for (unsigned int w = 0; w < workload->options.worker_count; w++) {
		const struct weir_workload_worker *worker = &workload->workers[w];

		all.first_ps = RTE_MIN(all.first_ps, worker->started_ps);
		all.last_ps = RTE_MAX(all.last_ps, worker->started_ps);
		all.late_ps = RTE_MAX(all.late_ps, worker->late_ps);
	}
	return all;
}
