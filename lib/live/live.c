/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole live run: setting it up, and taking it down. */
#include "live/live.h"

#include "ethdev/eal.h"
#include "live/change.h"
#include "live/run.h"
#include "mpi/comm.h"
#include "os/memory.h"
#include "peer/abilities.h"

/* Ahead of the clock's wrap, with room for the last interval of the series. */
#define LONGEST_RUN_PS (WEIR_S * 201 * 24 * 3600)
/* Of the wall clock. */
#define SWITCH_PATIENCE_MS 30000
#define NEIGHBOUR_PATIENCE_PS (5 * WEIR_S)

/* Whoever gives EAL options may mean to choose the memory too. */
static bool needs_eal_memory(const struct weir_live *live)
{
	bool needed = live->options->eal_argument_count > 0;

	for (unsigned int i = 0; i < live->plan.device_count; i++)
		needed |= weir_device_needs_eal_memory(live->plan.devices[i]);
	return needed;
}

static int start_dpdk(struct weir_live *live, struct weir_error *err)
{
	const struct weir_plan *plan = &live->plan;
	const bool eal_memory = needs_eal_memory(live);
	/* A mempool's ring is the EAL's in any case, and has up to two slots for each frame. */
	const uint64_t ring_bytes =
		2 * sizeof(void *) *
		((uint64_t)plan->host_pool.most_frames + plan->device_pool.most_frames);
	const struct weir_eal_options options = {
		.lcores = live->options->lcores,
		.memory_bytes = eal_memory ? weir_pools_bytes(live) : ring_bytes,
		.devices = plan->devices,
		.device_count = plan->device_count,
		.arguments = live->options->eal_arguments,
		.argument_count = live->options->eal_argument_count,
	};
	int rc = eal_memory ? 0 : weir_memory_check(plan->memory_bytes, err);

	if (rc != 0 || (rc = weir_eal_start(&options, err)) != 0)
		return rc;
	live->eal_started = true;
	return weir_pools_create(live, eal_memory, err);
}

static int open_session(struct weir_live *live, struct weir_error *err)
{
	const struct weir_run_options *options = live->options;
	const struct weir_session_parameters *parameters = &live->plan.parameters;

	if (parameters->link_count == parameters->absent_links)
		return 0;
	if (options->scope == WEIR_SCOPE_SWITCHES)
		return weir_session_listen(&live->session, options->link_socket,
					   live->spec->lab.path, parameters, err)
			       ?: weir_memif_describe_switch(live, err);

	int rc = weir_session_join(&live->session, options->link_socket, live->spec->lab.path,
				   parameters, 0, options->stop, err);

	if (rc != -ETIMEDOUT)
		return rc;
	weir_live_notice(live, "waiting for weir switch to run %s", live->spec->lab.path);
	return weir_session_join(&live->session, options->link_socket, live->spec->lab.path,
				 parameters, SWITCH_PATIENCE_MS, options->stop, err);
}

static struct weir_network_options network_options(struct weir_live *live)
{
	const uint64_t patience_ps =
		(uint64_t)((double)NEIGHBOUR_PATIENCE_PS / live->options->slowdown) +
		8 * weir_longest_pause_ps(live->spec);

	return (struct weir_network_options){
		.actual = live->actual,
		.traces = live->traces,
		.placements = live->plan.placements,
		.workers = live->plan.workers,
		.switch_pool = &live->device_pool,
		.hosts = {.pool = &live->host_pool, .live = true, .patience_ps = patience_ps},
	};
}

static int create_network(struct weir_live *live, struct weir_error *err)
{
	const struct weir_network_options options = network_options(live);

	return weir_network_create(&live->network, live->spec, live->options, &options, err)
		       ?: weir_agents_open(&live->peers, &live->spec->lab, live->options,
					   live->network.run.workload, err);
}

int weir_live_renew_hosts(struct weir_live *live, struct weir_error *err)
{
	const struct weir_network_options options = network_options(live);
	int rc = weir_network_renew_hosts(&live->network, live->spec, &options, err);

	return rc != 0 || weir_links_assign(live) == 0 ? rc : WEIR_NO_MEMORY(err);
}

uint64_t weir_live_now_ps(const struct weir_live *live)
{
	return live->plan.lockstep.on ? weir_lockstep_now_ps(&live->worker_control.lockstep)
				      : weir_clock_now_ps(&live->worker_control.clock);
}

void weir_live_tell_time(const struct weir_live *live)
{
	if (live->plan.lockstep.on && live->options->lockstep_s != NULL)
		*live->options->lockstep_s = weir_seconds(weir_live_now_ps(live));
}

uint64_t weir_live_longest_gap_ps(const struct weir_live *live)
{
	uint64_t cycles = 0;

	for (unsigned int w = 0; w < live->plan.workers; w++)
		cycles = RTE_MAX(cycles, live->workers[w].longest_gap_cycles);
	return (uint64_t)((double)cycles / live->worker_control.clock.hz * (double)WEIR_S);
}

static struct weir_lateness lateness(const struct weir_live *live)
{
	struct weir_lateness sum = {0};

	if (live->plan.lockstep.on)
		return sum;
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->network.ports[i] != NULL)
			weir_lateness_add(&sum, &live->network.ports[i]->lateness);
	}
	weir_memif_add_switch_lateness(live, &sum);
	return sum;
}

static struct weir_observed observe(struct weir_live *live)
{
	struct weir_observed observed = weir_network_observe(&live->network);

	observed.peers = weir_agents_result(live->peers);
	if (live->session != NULL)
		observed.switch_process = weir_session_switch_description(live->session);
	observed.tester = (struct weir_tester){
		.live = true,
		.slowdown = live->options->slowdown,
		.workers = live->plan.workers,
		.links = live->plan.links,
		.slack_bytes = live->slack_bytes,
		.lockstep = live->plan.lockstep.on,
		.lateness = lateness(live),
		.device_drops = weir_links_losses(live),
		.ran_dry = live->host_pool.ran_dry || live->device_pool.ran_dry,
		.rx_nombuf = live->rx_nombuf,
		.interrupted = live->interrupted,
		.abandoned = live->abandoned,
	};
	return observed;
}

static int set_up(struct weir_live *live, struct weir_error *err)
{
	int rc;

	weir_clock_mark(&live->worker_control.clock);
	if ((rc = weir_agents_check(live->spec, err)) != 0 ||
	    (rc = weir_plan_make(&live->plan, live->spec, live->options, err)) != 0 ||
	    (rc = start_dpdk(live, err)) != 0 ||
	    (rc = weir_comm_barrier(live->options->comm, err)) != 0 ||
	    (rc = open_session(live, err)) != 0 || (rc = weir_links_open(live, err)) != 0 ||
	    (rc = create_network(live, err)) != 0)
		return rc;
	live->network.collect_comm = weir_comm_collect;

	struct weir_observed observed = observe(live);

	if ((rc = weir_network_prepare(&live->network, &observed, err)) != 0 ||
	    (rc = weir_comm_barrier(live->options->comm, err)) != 0 ||
	    (rc = weir_links_await(live, err)) != 0)
		return rc;
	if (weir_links_assign(live) != 0)
		return WEIR_NO_MEMORY(err);
	weir_live_tell_time(live);
	return 0;
}

int weir_live_set_up(struct weir_live *live, struct weir_error *err)
{
	const int rc = set_up(live, err);

	if (rc != 0 && live->options->scope == WEIR_SCOPE_HOSTS)
		weir_memif_finish_connecting(live);
	return rc;
}

static bool link_is_up(const void *live, uint32_t port)
{
	return weir_live_link_is_up(live, port);
}

static uint64_t lab_time_ps(const void *live)
{
	return weir_live_now_ps(live);
}

static int run(struct weir_live *live, json_t **result, struct weir_error *err)
{
	struct weir_worker_control *worker_control = &live->worker_control;
	struct weir_comm *comm = live->options->comm;
	struct weir_error early_end;

	worker_control->duration_ps = RTE_MIN(live->options->duration_ps, LONGEST_RUN_PS);
	worker_control->workload = live->network.run.workload;
	worker_control->series = &live->network.run.series;
	worker_control->park = live->options->scope == WEIR_SCOPE_SWITCHES;

	int rc = comm != NULL
			 ? weir_comm_share_clock(comm, &worker_control->clock,
						 (struct weir_lab_time){lab_time_ps, live}, err)
			 : 0;

	if (rc != 0)
		return rc;
	if (comm == NULL)
		weir_clock_start(&worker_control->clock, live->options->slowdown);
	live->network.watch.epoch_ns = worker_control->clock.start_ns;
	live->network.watch.links = (struct weir_link_status){link_is_up, live};
	weir_agents_start(live->peers);

	int ended = weir_live_supervise(live, &early_end);

	ended = weir_agents_finish(live->peers, &early_end) ?: ended;
	live->interrupted |= ended != 0;

	struct weir_observed observed = observe(live);

	observed.tester.longest_poll_gap_ps =
		RTE_MAX(weir_live_longest_gap_ps(live), (uint64_t)(live->switch_stall_s * WEIR_S));
	for (unsigned int w = 0; w < live->plan.workers; w++)
		observed.elapsed_ps = RTE_MAX(observed.elapsed_ps, live->workers[w].now_ps);
	if (worker_control->workload != NULL)
		observed.elapsed_ps = weir_workload_end_ps(worker_control->workload);
	if (comm != NULL && (rc = weir_comm_end(comm, &observed.elapsed_ps, err)) != 0)
		return rc;
	observed.tester.clock_stopped_s =
		weir_seconds(worker_control->lockstep.workers[0].stood_ps) *
		live->options->slowdown;
	observed.wall_s = weir_seconds(observed.elapsed_ps) * live->options->slowdown +
			  observed.tester.clock_stopped_s;
	rc = weir_network_finish(&live->network, &observed, result, err);
	if (ended != 0)
		*err = early_end;
	return ended != 0 ? ended : rc;
}

void weir_live_tear_down(struct weir_live *live)
{
	weir_agents_close(live->peers);
	if (live->session != NULL)
		weir_session_disconnect(live->session);
	weir_links_close(live);
	weir_session_close(live->session);
	weir_network_destroy(&live->network);
	weir_pools_destroy(live);
	if (live->eal_started)
		weir_eal_stop();
	weir_plan_free(&live->plan);
}

int weir_run_live(const struct weir_spec *spec, const struct weir_run_options *options,
		  json_t **result, struct weir_error *err)
{
	struct weir_run_options own = *options;
	struct weir_live live = {.spec = spec, .options = &own};
	int rc = own.comm != NULL ? weir_comm_divide(own.comm, spec, &own, err) : 0;

	*result = NULL;
	if (rc != 0)
		return rc;
	rc = weir_live_set_up(&live, err);
	if (rc == 0)
		rc = run(&live, result, err);
	weir_live_tear_down(&live);
	return rc;
}
