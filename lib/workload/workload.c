/* SPDX-License-Identifier: BSD-3-Clause */
/* A workload's life: connecting, attaching, starting, stopping and detaching its jobs. */
#include <glib.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "workload/state.h"
#include "workload/timeline.h"

void weir_workload_wake_workers(struct weir_workload *workload)
{
	atomic_fetch_add(&workload->wakeups, 1);
}

void weir_workload_stop(struct weir_workload *workload)
{
	if (!atomic_exchange(&workload->stopping, true))
		weir_workload_wake_workers(workload);
}

void weir_workload_count_ended(struct weir_workload *workload)
{
	const uint32_t open_jobs = atomic_fetch_sub(&workload->open_jobs, 1);

	WEIR_ASSERT(open_jobs > 0);
	if (open_jobs == 1)
		weir_workload_stop(workload);
}

void weir_workload_give_up(struct weir_workload *workload)
{
	if (!atomic_load(&workload->stopping))
		atomic_store(&workload->stuck, true);
	weir_workload_stop(workload);
}

bool weir_workload_has_stopped(const struct weir_workload *workload)
{
	return atomic_load(&workload->running_workers) == 0;
}

void weir_workload_begin(struct weir_workload *workload, uint64_t start_ps)
{
	for (uint32_t i = 0; i < workload->job_count; i++) {
		if (workload->jobs[i].is_started)
			weir_job_let_begin(&workload->jobs[i], start_ps, 0);
	}
	atomic_store(&workload->start_ps, start_ps);
	weir_workload_wake_workers(workload);
}

bool weir_workload_can_start_job(const struct weir_workload *workload, uint32_t index)
{
	const struct weir_job *job = &workload->jobs[index];

	return !atomic_load(&workload->stopping) &&
	       (!job->is_started || (job->spec->pattern == WEIR_PATTERN_STREAM &&
				     atomic_load(&job->ended) && job->failure == NULL));
}

void weir_workload_start_job(struct weir_workload *workload, uint32_t index, uint64_t now_ps)
{
	struct weir_job *job = &workload->jobs[index];

	WEIR_ASSERT(weir_workload_can_start_job(workload, index) &&
		    workload->start_ps != WEIR_NEVER);
	if (!job->is_started) {
		job->is_started = true;
		weir_job_let_begin(job, now_ps, 0);
		return;
	}

	/* Another worker's clock, by which it ended, may be a little ahead. */
	const uint64_t start_ps = RTE_MAX(now_ps, job->end_ps);

	job->first_start_ps += start_ps - job->end_ps;
	job->iterations = 0;
	atomic_store(&job->ended, false);
	atomic_fetch_add(&workload->open_jobs, 1);
	weir_job_release(job, start_ps);
}

enum weir_job_state weir_workload_job_state(const struct weir_workload *workload, uint32_t index)
{
	const struct weir_job *job = &workload->jobs[index];

	if (!job->is_started)
		return WEIR_JOB_IDLE;
	if (atomic_load(&job->ended) || weir_workload_has_stopped(workload))
		return WEIR_JOB_ENDED;
	if (atomic_load(&workload->start_ps) == WEIR_NEVER)
		return WEIR_JOB_RESOLVING;
	return weir_job_is_waiting(job) ? WEIR_JOB_WAITING : WEIR_JOB_RUNNING;
}

static void dequeue_stopped(const struct weir_workload *workload, unsigned int worker,
			    uint64_t now_ps)
{
	const GPtrArray *hosts = workload->workers[worker].hosts;

	for (unsigned int i = 0; i < hosts->len; i++)
		weir_host_dequeue_stopped(hosts->pdata[i], now_ps);
}

static void stop_senders(struct weir_job *job, unsigned int worker)
{
	job->shards[worker].is_stopped = true;
	weir_job_for_each_end(job, worker, weir_flow_end_stop);
}

void weir_workload_stop_job(struct weir_workload *workload, uint32_t index, unsigned int worker,
			    uint64_t now_ps)
{
	struct weir_job *job = &workload->jobs[index];
	const struct weir_job_shard *shard = &job->shards[worker];
	const bool has_begun = shard->begun > 0 && now_ps > shard->start_ps;

	weir_workload_publish_news(workload, worker);
	if (weir_graph_has_steps(&job->graph) || (shard->flows != NULL && !has_begun)) {
		stop_senders(job, worker);
		dequeue_stopped(workload, worker, now_ps);
		weir_job_end(job, NULL, "it was stopped", now_ps);
		return;
	}
	for (struct weir_job_flow *flow = shard->flows; flow != NULL; flow = flow->next_of_worker) {
		if (flow->began_ps != WEIR_NEVER)
			flow->ends[0]->ops->cut_short(flow->ends[0], now_ps);
	}
	weir_workload_publish_news(workload, worker);
}

void weir_workload_set_rate(struct weir_workload *workload, uint32_t index,
			    const struct weir_stream_spec *stream, unsigned int worker,
			    uint64_t now_ps)
{
	for (struct weir_job_flow *flow = workload->jobs[index].shards[worker].flows; flow != NULL;
	     flow = flow->next_of_worker)
		weir_stream_set_rate(flow->ends[0], stream, now_ps);
}

/* While the network drains: ends the events whose time is up. */
static void end_events(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	workload->workers[worker].agenda.event_end_ps = weir_timeline_run(
		workload->timeline, worker, atomic_load(&workload->start_ps), now_ps);
}

static void stop_on_worker(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	for (uint32_t i = 0; i < workload->job_count; i++)
		stop_senders(&workload->jobs[i], worker);
	dequeue_stopped(workload, worker, now_ps);
	for (unsigned int i = 0; i < workload->workers[worker].hosts->len; i++) {
		struct weir_host *host = workload->workers[worker].hosts->pdata[i];

		weir_host_cancel_resolve(host, workload);
		weir_handshakes_disconnect(workload, host, now_ps);
		if (!workload->options.keeps_neighbours)
			weir_host_stop_refreshing(host);
	}
	weir_perftest_cm_stop(workload, worker, now_ps);
	weir_timeline_stop(workload->timeline, worker);
	end_events(workload, worker, now_ps);
	workload->workers[worker].agenda.next_ps = WEIR_NEVER;
	workload->workers[worker].stopped_ps = now_ps;
	atomic_fetch_sub(&workload->running_workers, 1);
}

void weir_workload_attach(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	for (unsigned int i = 0; i < workload->workers[worker].hosts->len; i++) {
		struct weir_host *host = workload->workers[worker].hosts->pdata[i];

		weir_host_attach(host, now_ps);
		if (host == workload->options.hosts[weir_host_port(host)->spec->node])
			weir_host_resolve(host, weir_workload_host_is_ready, workload);
	}
}

void weir_workload_detach(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	WEIR_ASSERT(workload->workers[worker].stopped_ps != WEIR_NEVER);
	for (uint32_t i = 0; i < workload->job_count; i++)
		weir_job_for_each_end(&workload->jobs[i], worker, weir_flow_end_detach);
	for (unsigned int i = 0; i < workload->workers[worker].hosts->len; i++)
		weir_handshakes_detach(workload, workload->workers[worker].hosts->pdata[i]);
	dequeue_stopped(workload, worker, now_ps);
	weir_timeline_undo(workload->timeline, worker, now_ps);
}

void weir_workload_undo_events(struct weir_workload *workload, uint64_t now_ps)
{
	for (unsigned int w = 0; w < workload->options.worker_count; w++)
		weir_timeline_undo(workload->timeline, w, now_ps);
}

void weir_worker_set_timer(struct weir_workload_worker *worker, struct weir_timers *timers,
			   struct weir_timer *timer, uint64_t due_ps)
{
	if (worker->stopped_ps != WEIR_NEVER)
		return;
	weir_timers_set(timers, timer, due_ps);
	worker->agenda.next_ps = RTE_MIN(worker->agenda.next_ps, due_ps);
}

void weir_flow_set_timer(struct weir_job_flow *flow, uint64_t due_ps)
{
	struct weir_workload_worker *worker = &flow->job->workload->workers[flow->worker];

	weir_worker_set_timer(worker, &worker->timers, &flow->timer, due_ps);
}

void weir_workload_run_timers(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	struct weir_workload_worker *self = &workload->workers[worker];
	const uint64_t start_ps = atomic_load(&workload->start_ps);
	const uint64_t event_ps =
		start_ps != WEIR_NEVER
			? weir_timeline_run(workload->timeline, worker, start_ps, now_ps)
			: WEIR_NEVER;

	for (struct weir_timer *timer; (timer = weir_timers_expire(&self->timers, now_ps)) != NULL;)
		weir_messages_wake(WEIR_CONTAINER(timer, struct weir_job_flow, timer), now_ps);
	for (struct weir_timer *timer;
	     (timer = weir_timers_expire(&self->op_timers, now_ps)) != NULL;)
		weir_program_wake(timer, now_ps);
	self->agenda.next_ps = RTE_MIN(event_ps, weir_timers_next(&self->timers));
	self->agenda.next_ps = RTE_MIN(self->agenda.next_ps, weir_timers_next(&self->op_timers));
	if (!workload->options.distributed || self->started_ps != WEIR_NEVER)
		return;
	if (now_ps >= start_ps)
		self->started_ps = now_ps;
	else
		self->agenda.next_ps = RTE_MIN(self->agenda.next_ps, start_ps);
}

bool weir_workload_poll(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	struct weir_workload_worker *self = &workload->workers[worker];

	if (unlikely(now_ps >= self->agenda.next_ps))
		weir_workload_run_timers(workload, worker, now_ps);
	if (unlikely(now_ps >= self->agenda.event_end_ps))
		end_events(workload, worker, now_ps);
	if (unlikely(self->agenda.has_news))
		weir_workload_publish_news(workload, worker);

	const uint32_t wakeups = atomic_load(&workload->wakeups);

	if (likely(wakeups == self->seen_wakeups) || self->stopped_ps != WEIR_NEVER)
		return false;
	self->seen_wakeups = wakeups;
	if (atomic_load(&workload->stopping)) {
		stop_on_worker(workload, worker, now_ps);
		return true;
	}
	weir_peers_poll(workload, worker, now_ps);
	weir_workload_run_timers(workload, worker, now_ps);
	for (uint32_t i = 0; i < workload->job_count; i++) {
		const uint32_t released = atomic_load(&workload->jobs[i].released);

		if (released != self->jobs[i].seen_releases)
			weir_job_poll(&workload->jobs[i], worker, now_ps);
		self->jobs[i].seen_releases = released;
	}
	return true;
}

const struct weir_workload_agenda *weir_workload_agenda(const struct weir_workload *workload,
							unsigned int worker)
{
	return &workload->workers[worker].agenda;
}

uint64_t weir_workload_next_event_ps(const struct weir_workload *workload)
{
	const uint64_t start_ps = atomic_load(&workload->start_ps);

	return start_ps == WEIR_NEVER ? WEIR_NEVER
				      : weir_timeline_next_ps(workload->timeline, 0, start_ps);
}

unsigned int weir_workload_worker_count(const struct weir_workload *workload)
{
	return workload->options.worker_count;
}

static int init(struct weir_workload *workload, const struct weir_profile *profile,
		struct weir_error *err)
{
	const struct weir_workload_options *options = &workload->options;

	workload->shard_count = options->worker_count + options->distributed;
	workload->jobs = g_new0(struct weir_job, profile->job_count);
	workload->workers = weir_new_lines(workload->shard_count, sizeof(*workload->workers));
	workload->job_count = profile->job_count;
	workload->open_jobs = profile->job_count;
	workload->running_workers = options->worker_count;
	workload->start_ps = WEIR_NEVER;
	for (unsigned int w = 0; w < workload->shard_count; w++)
		workload->workers[w] = (struct weir_workload_worker){
			.hosts = g_ptr_array_new(),
			.jobs = weir_new_lines(profile->job_count, sizeof(struct weir_job_watch)),
			.agenda = {.next_ps = WEIR_NEVER, .event_end_ps = WEIR_NEVER},
			.stopped_ps = WEIR_NEVER,
			.started_ps = WEIR_NEVER};

	weir_peers_init(workload);

	int rc = weir_timeline_create(&workload->timeline, workload->lab, profile, options, err);

	if (rc == 0 && options->distributed)
		weir_remote_hosts_create(workload);
	for (uint32_t i = 0; rc == 0 && i < profile->job_count; i++) {
		workload->jobs[i].is_started = !options->starts_one_job || i == options->first_job;
		rc = weir_job_init(&workload->jobs[i], workload, &profile->jobs[i],
				   weir_rng_seed(options->seed, WEIR_RNG_JOB, i).state, err);
	}
	if (rc == 0 && (weir_handshakes_prepare(workload) ?: weir_failover_prepare(workload)) != 0)
		rc = WEIR_NO_MEMORY(err);
	for (uint32_t node = 0; rc == 0 && node < workload->lab->node_count; node++) {
		if (options->hosts[node] != NULL &&
		    options->workers[node] < options->worker_count) {
			weir_workload_list_host(workload, options->hosts[node]);
			workload->unready_hosts++;
			workload->workers[options->workers[node]].unready_hosts++;
			rc = weir_host_prepare(options->hosts[node]) == 0 ? 0 : WEIR_NO_MEMORY(err);
		}
	}
	return rc;
}

int weir_workload_create(struct weir_workload **workload, const struct weir_lab *lab,
			 const struct weir_profile *profile,
			 const struct weir_workload_options *options, struct weir_error *err)
{
	*workload = weir_new_lines(1, sizeof(**workload));
	(*workload)->lab = lab;
	(*workload)->profile = profile;
	(*workload)->options = *options;

	int rc = init(*workload, profile, err);

	if (rc != 0) {
		weir_workload_destroy(*workload);
		*workload = NULL;
	}
	return rc;
}

void weir_workload_release(struct weir_workload *workload)
{
	weir_handshakes_free(workload);
	weir_perftest_cm_free(workload);
	for (uint32_t i = 0; i < workload->job_count; i++)
		weir_job_free_flows(&workload->jobs[i]);
	g_clear_pointer(&workload->timeline, weir_timeline_destroy);
}

void weir_workload_destroy(struct weir_workload *workload)
{
	if (workload == NULL)
		return;
	weir_workload_release(workload);
	for (uint32_t i = 0; i < workload->job_count; i++)
		weir_job_free(&workload->jobs[i]);
	for (unsigned int w = 0; w < workload->shard_count; w++) {
		weir_timers_free(&workload->workers[w].timers);
		weir_timers_free(&workload->workers[w].op_timers);
		g_ptr_array_unref(workload->workers[w].hosts);
		free(workload->workers[w].jobs);
	}
	weir_peers_free(workload);
	weir_remote_hosts_destroy(workload);
	free(workload->jobs);
	free(workload->workers);
	free(workload);
}

int weir_workload_check_start(const struct weir_workload *workload, struct weir_error *err)
{
	const struct weir_workload_worker *worker = atomic_load(&workload->unresolved);
	char address[WEIR_IP_TEXT_BYTES];

	if (worker == NULL)
		return 0;
	return WEIR_FAIL(
		err, EHOSTUNREACH,
		"%s got no answer to %s for %s: check the link, the VLANs and the addresses",
		workload->lab->nodes[weir_host_port(worker->unresolved_host)->spec->node].name,
		worker->unresolved_ip.version == 4 ? "ARP" : "neighbour discovery",
		weir_ip_format(&worker->unresolved_ip, address));
}
