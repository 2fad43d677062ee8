/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The three moments at which one worker acts on the others: the last host is ready, so the jobs
 * begin; a job's last flow finishes an iteration; or a flow fails. A worker first keeps what it has
 * seen to itself, as its news, and publishes that in its next poll. So a runner whose workers are
 * at different times can have them publish in the order of the lab's clock.
 */
#include "workload/state.h"

void weir_workload_count_ready(struct weir_workload *workload, uint32_t hosts, uint64_t now_ps)
{
	if (atomic_fetch_sub(&workload->unready_hosts, hosts) == hosts &&
	    !workload->options.distributed)
		weir_workload_begin(workload, now_ps);
}

void weir_workload_host_is_connected(struct weir_workload *workload, struct weir_host *host,
				     uint64_t now_ps)
{
	struct weir_workload_worker *self =
		&workload->workers[weir_workload_worker_of(workload, host)];

	self->newly_ready_hosts++;
	self->ready_ps = now_ps;
	self->agenda.has_news |= --self->unready_hosts == 0;
}

void weir_workload_host_is_ready(void *context, struct weir_host *host,
				 const struct weir_ip *missing, uint64_t now_ps)
{
	struct weir_workload *workload = context;
	struct weir_workload_worker *self =
		&workload->workers[weir_workload_worker_of(workload, host)];

	if (missing == NULL) {
		if (!weir_handshakes_connect(workload, host, now_ps))
			weir_workload_host_is_connected(workload, host, now_ps);
	} else if (self->unresolved_host == NULL) {
		self->unresolved_host = host;
		self->unresolved_ip = *missing;
		self->agenda.has_news = true;
	}
}

static void note_news(struct weir_job *job, unsigned int worker)
{
	struct weir_workload_worker *self = &job->workload->workers[worker];

	self->jobs[job - job->workload->jobs].has_news = self->agenda.has_news = true;
}

static void note_failure(struct weir_job *job, unsigned int worker,
			 struct weir_flow_failure failure)
{
	if (job->shards[worker].failure.why == NULL)
		job->shards[worker].failure = failure;
	note_news(job, worker);
}

void weir_job_note_fault(struct weir_job *job, unsigned int worker, const char *why,
			 uint64_t now_ps)
{
	note_failure(job, worker, (struct weir_flow_failure){NULL, why, now_ps});
}

void weir_flow_failed(void *context, const char *why, uint64_t now_ps)
{
	const struct weir_job_flow *flow = context;

	note_failure(flow->job, flow->worker, (struct weir_flow_failure){flow, why, now_ps});
}

void weir_job_tell_of_teardown(struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	struct weir_flow_failure *teardown = &job->shards[worker].teardown;

	if (atomic_load(&job->released) == 0)
		return;
	note_failure(job, worker,
		     (struct weir_flow_failure){teardown->flow, teardown->why, now_ps});
	teardown->flow = NULL;
}

void weir_job_lose_connection(const struct weir_job_flow *flow, unsigned int worker,
			      const char *why, uint64_t now_ps)
{
	flow->job->shards[worker].teardown = (struct weir_flow_failure){flow, why, now_ps};
	weir_job_tell_of_teardown(flow->job, worker, now_ps);
}

void weir_job_task_finished(struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	struct weir_job_shard *shard = &job->shards[worker];

	shard->finished_ps = RTE_MAX(shard->finished_ps, now_ps);
	WEIR_DEBUG_ASSERT(shard->open_tasks > 0);
	if (--shard->open_tasks > 0)
		return;
	shard->has_finished = true;
	note_news(job, worker);
}

void weir_flow_finished(void *context, uint64_t now_ps)
{
	struct weir_job_flow *flow = context;
	struct weir_job_shard *shard = &flow->job->shards[flow->worker];

	/* What completes while the network drains, after a stop, does not count as finished. */
	if (shard->is_stopped)
		return;
	flow->busy_ps += weir_time_before(now_ps, flow->began_ps);
	flow->lag_ps += weir_time_before(now_ps, shard->start_ps);
	flow->began_ps = WEIR_NEVER;
	if (unlikely(shard->spans.at != NULL))
		weir_flow_add_spans(flow, now_ps);
	weir_job_task_finished(flow->job, flow->worker, now_ps);
}

static void publish_failure(struct weir_job *job, const struct weir_flow_failure *failure)
{
	if (job->workload->options.distributed)
		weir_job_note_failure(job, failure);
	else
		weir_job_end(job, failure->flow, failure->why, failure->at_ps);
}

bool weir_job_fail_if_refused(struct weir_job *job, uint64_t now_ps)
{
	const struct weir_flow_failure *first = NULL;

	for (unsigned int w = 0; w < job->workload->options.worker_count; w++) {
		const struct weir_flow_failure *refusal = &job->shards[w].refusal;

		if (refusal->flow != NULL && (first == NULL || refusal->flow < first->flow))
			first = refusal;
	}
	if (first != NULL)
		publish_failure(job, &(struct weir_flow_failure){first->flow, first->why, now_ps});
	return first != NULL && atomic_load(&job->ended);
}

static void publish_finish(struct weir_job *job)
{
	uint64_t finished_ps = 0;

	if (atomic_fetch_sub(&job->open_workers, 1) != 1)
		return;
	for (unsigned int w = 0; w < job->workload->options.worker_count; w++)
		finished_ps = RTE_MAX(finished_ps, job->shards[w].finished_ps);
	if (job->workload->options.distributed)
		weir_job_note_finished(job, finished_ps);
	else
		weir_job_end_iteration(job, finished_ps, 0);
}

void weir_workload_publish_news(struct weir_workload *workload, unsigned int worker)
{
	struct weir_workload_worker *self = &workload->workers[worker];
	const struct weir_workload_worker *none = NULL;

	self->agenda.has_news = false;
	if (self->unresolved_host != NULL) {
		atomic_compare_exchange_strong(&workload->unresolved, &none, self);
		weir_workload_stop(workload);
	} else if (self->unready_hosts == 0 && self->newly_ready_hosts > 0) {
		weir_workload_count_ready(workload, self->newly_ready_hosts, self->ready_ps);
		self->newly_ready_hosts = 0;
	}
	for (uint32_t i = 0; i < workload->job_count; i++) {
		if (!self->jobs[i].has_news)
			continue;

		struct weir_job *job = &workload->jobs[i];
		struct weir_job_shard *shard = &job->shards[worker];

		if (shard->failure.why != NULL)
			publish_failure(job, &shard->failure);
		if (shard->has_finished)
			publish_finish(job);
		shard->failure.why = NULL;
		shard->has_finished = self->jobs[i].has_news = false;
	}
}

bool weir_workload_publish_progress(struct weir_workload *workload, unsigned int worker)
{
	if (workload->workers[worker].unresolved_host != NULL)
		return false;
	for (uint32_t i = 0; i < workload->job_count; i++) {
		const struct weir_job *job = &workload->jobs[i];
		const struct weir_job_shard *shard = &job->shards[worker];

		/* Nothing holds the barrier of a job that has failed. */
		if (shard->failure.why != NULL || (shard->has_finished && atomic_load(&job->ended)))
			return false;
	}
	weir_workload_publish_news(workload, worker);
	return true;
}

bool weir_workload_may_run_ahead(const struct weir_workload *workload, unsigned int worker)
{
	bool has_open_tasks = false;

	if (workload->workers[worker].agenda.has_news)
		return false;
	if (weir_workload_has_stopped(workload))
		return true;
	if (atomic_load(&workload->start_ps) == WEIR_NEVER)
		return workload->workers[worker].unready_hosts > 0;
	for (const struct weir_job *job = workload->jobs;
	     job < workload->jobs + workload->job_count; job++) {
		if (atomic_load(&job->ended) || job->shards[worker].task_count == 0)
			continue;
		if (weir_job_running_before(job)->shards[worker].open_tasks == 0)
			return false;
		has_open_tasks = true;
	}
	return has_open_tasks;
}

/* Whether one of those workers drives the job; or with NULL, whether there is any at all. */
static bool is_held(const struct weir_workload *workload, const struct weir_job *job,
		    const bool *workers)
{
	for (unsigned int w = 0; w < workload->options.worker_count; w++) {
		if (workers[w] && (job == NULL || job->shards[w].task_count > 0))
			return true;
	}
	return false;
}

bool weir_workload_barriers_are_held(const struct weir_workload *workload, const bool *ahead)
{
	if (weir_workload_has_stopped(workload))
		return true;
	if (atomic_load(&workload->start_ps) == WEIR_NEVER)
		return is_held(workload, NULL, ahead);
	for (const struct weir_job *job = workload->jobs;
	     job < workload->jobs + workload->job_count; job++) {
		if (!atomic_load(&job->ended) && !weir_job_is_waiting(job) &&
		    !is_held(workload, job, ahead))
			return false;
	}
	return true;
}
