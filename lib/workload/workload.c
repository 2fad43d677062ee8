/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping all jobs together. */
#include "base/alloc.h"
#include "workload/state.h"

void weir_workload_announce(struct weir_workload *workload)
{
	atomic_fetch_add(&workload->news, 1);
}

void weir_workload_stop(struct weir_workload *workload)
{
	if (!atomic_exchange(&workload->stopping, true))
		weir_workload_announce(workload);
}

bool weir_workload_has_stopped(const struct weir_workload *workload)
{
	return atomic_load(&workload->running_workers) == 0;
}

static void host_is_ready(void *context, struct weir_host *host, const struct weir_ip *missing,
			  uint64_t now_ps)
{
	struct weir_workload *workload = context;
	struct weir_host *none = NULL;

	if (missing != NULL) {
		if (atomic_compare_exchange_strong(&workload->lonely_host, &none, host))
			workload->missing = *missing;
		weir_workload_stop(workload);
		return;
	}
	if (atomic_fetch_sub(&workload->unready_hosts, 1) != 1)
		return;
	for (uint32_t i = 0; i < workload->job_count; i++) {
		struct weir_job *job = &workload->jobs[i];

		job->first_start_ps = now_ps + job->spec->start_ps;
		weir_job_release(job, job->first_start_ps);
	}
}

static void stop_hosts(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	const struct weir_workload_options *options = &workload->options;

	for (uint32_t node = 0; node < workload->lab->node_count; node++) {
		if (options->hosts[node] != NULL && options->workers[node] == worker)
			weir_host_stop(options->hosts[node], now_ps);
	}
	workload->workers[worker].stopped_ps = now_ps;
	atomic_fetch_sub(&workload->running_workers, 1);
}

bool weir_workload_poll(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	struct weir_workload_worker *self = &workload->workers[worker];
	uint32_t news = atomic_load(&workload->news);

	if (likely(news == self->seen_news) || self->stopped_ps != WEIR_NEVER)
		return false;
	self->seen_news = news;
	if (atomic_load(&workload->stopping)) {
		stop_hosts(workload, worker, now_ps);
		return true;
	}
	for (uint32_t i = 0; i < workload->job_count; i++)
		weir_job_poll(&workload->jobs[i], worker, now_ps);
	return true;
}

static int init(struct weir_workload *workload, const struct weir_profile *profile)
{
	const struct weir_workload_options *options = &workload->options;

	workload->jobs = calloc(profile->job_count, sizeof(*workload->jobs));
	workload->workers = weir_alloc_lines(options->worker_count, sizeof(*workload->workers));
	if (workload->jobs == NULL || workload->workers == NULL)
		return -ENOMEM;
	workload->job_count = profile->job_count;
	workload->open_jobs = profile->job_count;
	workload->running_workers = options->worker_count;
	for (unsigned int w = 0; w < options->worker_count; w++)
		workload->workers[w].stopped_ps = WEIR_NEVER;
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (weir_job_init(&workload->jobs[i], workload, &profile->jobs[i],
				  weir_rng_seed(options->seed, WEIR_RNG_JOB, i).state) != 0)
			return -ENOMEM;
	}
	for (uint32_t node = 0; node < workload->lab->node_count; node++) {
		if (options->hosts[node] != NULL) {
			workload->unready_hosts++;
			weir_host_start(options->hosts[node], host_is_ready, workload);
		}
	}
	return 0;
}

int weir_workload_create(struct weir_workload **workload, const struct weir_spec *spec,
			 const struct weir_workload_options *options, struct weir_error *err)
{
	*workload = weir_alloc_lines(1, sizeof(**workload));
	if (*workload == NULL)
		return WEIR_NO_MEMORY(err);
	(*workload)->lab = &spec->lab;
	(*workload)->options = *options;
	if (init(*workload, &spec->profile) == 0)
		return 0;
	weir_workload_destroy(*workload);
	*workload = NULL;
	return WEIR_FAIL(err, ENOMEM, "out of memory for the profile's queue pairs");
}

void weir_workload_destroy(struct weir_workload *workload)
{
	if (workload == NULL)
		return;
	for (uint32_t i = 0; i < workload->job_count; i++)
		weir_job_free(&workload->jobs[i]);
	free(workload->jobs);
	free(workload->workers);
	free(workload);
}

uint64_t weir_workload_longest_silence_ps(const struct weir_workload *workload)
{
	uint64_t longest_ps = 0;

	for (uint32_t i = 0; i < workload->job_count; i++) {
		const struct weir_job_spec *spec = workload->jobs[i].spec;
		uint64_t silence_ps = spec->start_ps + spec->transport.timeout_ps +
				      spec->messages.gap_ps + 2 * spec->messages.period_ps;

		if (workload->jobs[i].graph.steps == 0 && spec->duration_ps != WEIR_NEVER)
			silence_ps += spec->duration_ps;
		longest_ps = RTE_MAX(longest_ps, silence_ps);
	}
	return longest_ps;
}

int weir_workload_check_start(const struct weir_workload *workload, struct weir_error *err)
{
	struct weir_host *host = atomic_load(&workload->lonely_host);
	char address[WEIR_IP_TEXT_BYTES];

	if (host == NULL)
		return 0;
	return WEIR_FAIL(
		err, EHOSTUNREACH,
		"%s got no answer to %s for %s: check the link, the VLANs and the addresses",
		workload->lab->nodes[weir_host_port(host)->spec->node].name,
		workload->missing.version == 4 ? "ARP" : "neighbour discovery",
		weir_ip_format(&workload->missing, address));
}
