/* SPDX-License-Identifier: BSD-3-Clause */
/* When a job begins: once it has been started, and the jobs that it is `after` have finished. */
#include "workload/state.h"

static const struct weir_job *awaited(const struct weir_job *job, uint32_t index)
{
	return &job->workload->jobs[job->spec->after[index]];
}

void weir_job_let_begin(struct weir_job *job, uint64_t now_ps, uint64_t soonest_ps)
{
	if (atomic_fetch_sub(&job->holds, 1) != 1 || atomic_load(&job->ended))
		return;
	/* The worker that is the last to tell of an end may not have seen the latest. */
	for (uint32_t i = 0; i < job->spec->after_count; i++)
		now_ps = RTE_MAX(now_ps, awaited(job, i)->end_ps);
	job->first_start_ps = RTE_MAX(now_ps + job->spec->start_ps, soonest_ps);
	if (job->workload->handshake_hosts == NULL || !weir_job_fail_if_refused(job, now_ps))
		weir_job_release(job, job->first_start_ps);
}

static bool follows(const struct weir_job *follower, const struct weir_job *job)
{
	for (uint32_t i = 0; i < follower->spec->after_count; i++) {
		if (awaited(follower, i) == job)
			return true;
	}
	return false;
}

void weir_job_free_followers(struct weir_job *job)
{
	struct weir_workload *workload = job->workload;

	if (job->has_freed_followers)
		return;
	job->has_freed_followers = true;
	for (struct weir_job *other = workload->jobs; other < workload->jobs + workload->job_count;
	     other++) {
		if (!follows(other, job))
			continue;
		if (job->failure != NULL)
			weir_job_end(other, NULL, "a job that it waits for did not finish",
				     job->end_ps);
		else
			weir_job_let_begin(other, job->end_ps, job->soonest_ps);
	}
}

const struct weir_job *weir_job_running_before(const struct weir_job *job)
{
	for (uint32_t i = 0; weir_job_is_waiting(job) && i < job->spec->after_count; i++) {
		if (!atomic_load(&awaited(job, i)->ended))
			return weir_job_running_before(awaited(job, i));
	}
	return job;
}
