/* SPDX-License-Identifier: BSD-3-Clause */
/* The live runner's life: set-up, launching and halting the workers, the result, and tear-down. */
#include "live/live.h"
#include "mpi/comm.h"

#include <rte_launch.h>

#include "engine/run_end.h"
#include "ethdev/eal.h"
#include "live/change.h"
#include "os/memory.h"
#include "peer/abilities.h"
#include "perftest/perftest.h"
#include "port/shards.h"
#include "stats/snapshot.h"

/* Ends a run before its picoseconds wrap, with room for the last interval of the series. */
#define LONGEST_RUN_PS (WEIR_S * 201 * 24 * 3600)
/* Of the wall clock. */
#define SWITCH_PATIENCE_MS 30000

/* A user who passes EAL options may be choosing the memory too, so the pools then use the EAL's. */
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
		(uint64_t)((double)live->spec->lab.tester.neighbour_timeout_ps /
			   live->options->slowdown) +
		8 * weir_longest_pause_ps(live->spec);

	return (struct weir_network_options){
		.placements = live->plan.placements,
		.workers = live->plan.workers,
		.switch_pool = &live->device_pool,
		.hosts = {.pool = &live->host_pool, .live = true, .patience_ps = patience_ps},
		/* A switch may outlive this run, and still know the trees of the one before. */
		.first_job_id = live->options->comm != NULL
					? (uint32_t)weir_comm_id(live->options->comm)
					: g_random_int(),
		.awaits_routes = weir_live_has_bgp(live),
	};
}

static int create_network(struct weir_live *live, struct weir_error *err)
{
	const struct weir_network_options options = network_options(live);
	int rc = weir_network_create(&live->network, live->spec, live->options, &options, err);
	struct weir_workload *workload = live->network.run.workload;

	rc = rc ?: weir_live_open_bgp(live, err);
	rc = rc ?: weir_agents_open(&live->peers, &live->spec->lab, live->options, workload, err);
	return rc
		       ?: weir_perftest_open(&live->perftest, &live->spec->lab, live->options,
					     workload, weir_agents_result(live->peers), err);
}

void weir_live_forget_shortages(struct weir_live *live)
{
	live->host_pool.ran_dry = live->device_pool.ran_dry = live->rx_nombuf = false;
}

int weir_live_renew_hosts(struct weir_live *live, struct weir_error *err)
{
	const struct weir_network_options options = network_options(live);

	weir_links_unassign(live);
	weir_live_forget_shortages(live);

	const int rc = weir_network_renew_hosts(&live->network, live->spec, &options, err)
			       ?: weir_live_open_bgp(live, err);

	if (rc == 0)
		weir_links_assign(live);
	return rc;
}

uint64_t weir_live_now_ps(const struct weir_live *live)
{
	return live->plan.lockstep.on ? weir_lockstep_now_ps(&live->worker_control.lockstep)
				      : weir_clock_now_ps(&live->worker_control.clock);
}

uint64_t weir_live_end_ps(const struct weir_live *live, uint64_t start_ps)
{
	return start_ps + RTE_MIN(live->options->duration_ps, LONGEST_RUN_PS - start_ps);
}

void weir_live_publish_time(const struct weir_live *live)
{
	if (live->plan.lockstep.on && live->options->lockstep_s != NULL)
		*live->options->lockstep_s = weir_seconds(weir_live_now_ps(live));
}

static uint64_t cycles_to_wall_ps(const struct weir_live *live, uint64_t cycles)
{
	return cycles != 0
		       ? (uint64_t)((double)cycles / live->worker_control.clock.hz * (double)WEIR_S)
		       : 0;
}

uint64_t weir_live_longest_gap_ps(const struct weir_live *live)
{
	uint64_t cycles = 0;

	for (unsigned int w = 0; w < live->plan.workers; w++)
		cycles = RTE_MAX(cycles, live->workers[w].longest_gap_cycles);
	return cycles_to_wall_ps(live, cycles);
}

static struct weir_lateness lateness(const struct weir_live *live,
				     const struct weir_live_baseline *baseline,
				     const struct weir_snapshot *ports)
{
	struct weir_lateness sum = {0};

	if (live->plan.lockstep.on)
		return sum;
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->network.ports[i] == NULL)
			continue;

		const struct weir_lateness part =
			ports != NULL ? ports->ports[i].lateness
				      : weir_port_lateness(live->network.ports[i]);

		weir_lateness_add(&sum, &part);
	}
	weir_memif_add_switch_lateness(live, baseline, &sum);
	return sum;
}

void weir_live_read_baseline(struct weir_live *live, struct weir_live_baseline *baseline)
{
	baseline->losses = weir_links_losses(live, WEIR_NO_LOSSES);
	baseline->clock_stopped_ps = live->worker_control.lockstep.workers[0].stopped_for_ps;
	weir_memif_read_switch_lateness(live, baseline);
}

struct weir_tester weir_live_tester(struct weir_live *live, const struct weir_run *run,
				    const struct weir_live_baseline *baseline,
				    const struct weir_snapshot *ports)
{
	const uint64_t stopped_ps = live->worker_control.lockstep.workers[0].stopped_for_ps;
	const struct weir_device_losses losses = weir_links_losses(live, baseline->losses);
	uint64_t gap_cycles = 0;

	for (unsigned int w = 0; w < live->plan.workers; w++)
		gap_cycles = RTE_MAX(gap_cycles, (uint64_t)run->statuses[w].longest_gap_cycles);
	return (struct weir_tester){
		.live = true,
		.slowdown = live->options->slowdown,
		.workers = live->plan.workers,
		.links = live->plan.links,
		.slack_bytes = live->slack_bytes,
		.lockstep = live->plan.lockstep.on,
		.clock_stopped_s = weir_seconds(stopped_ps - baseline->clock_stopped_ps) *
				   live->options->slowdown,
		.lateness = lateness(live, baseline, ports),
		.longest_poll_gap_ps = RTE_MAX(cycles_to_wall_ps(live, gap_cycles),
					       (uint64_t)(run->switch_stall_s * WEIR_S)),
		.device_drops = losses.own_frames,
		.link_errors = losses.link_errors,
		.ran_dry = live->host_pool.ran_dry || live->device_pool.ran_dry,
		.rx_nombuf = live->rx_nombuf,
		.interrupted = live->interrupted,
		.abandoned = live->abandoned,
	};
}

static struct weir_observed observe(struct weir_live *live)
{
	struct weir_observed observed = weir_network_observe(&live->network);

	observed.peers = weir_agents_result(live->peers);
	if (live->session != NULL)
		observed.switch_process = weir_session_switch_description(live->session);
	observed.tester = weir_live_tester(live, &live->network.run, &live->baseline, NULL);
	return observed;
}

static int set_up(struct weir_live *live, struct weir_error *err)
{
	int rc;

	weir_clock_mark(&live->worker_control.clock);
	if ((rc = weir_agents_check(live->spec, err)) != 0 ||
	    (rc = weir_perftest_check(live->spec, err)) != 0 ||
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
	    (rc = weir_links_await(live, err)) != 0 ||
	    (rc = weir_link_speeds_check(live, err)) != 0)
		return rc;
	weir_links_assign(live);
	weir_live_publish_time(live);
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

static int start_clock(struct weir_live *live, struct weir_error *err)
{
	struct weir_clock *clock = &live->worker_control.clock;
	struct weir_comm *comm = live->options->comm;
	int rc = 0;

	if (comm != NULL)
		rc = weir_comm_share_clock(comm, clock, (struct weir_lab_time){lab_time_ps, live},
					   err);
	else
		weir_clock_start(clock, live->options->slowdown);
	live->network.watch.epoch_ns = clock->start_ns;
	live->network.watch.links = (struct weir_link_status){link_is_up, live};
	return rc;
}

int weir_live_launch(struct weir_live *live, struct weir_error *err)
{
	struct weir_worker_control *worker_control = &live->worker_control;
	const uint64_t now_ps = live->has_launched ? weir_live_now_ps(live) : 0;
	const int rc = live->has_launched ? 0 : start_clock(live, err);

	if (rc != 0)
		return rc;
	live->has_launched = true;
	worker_control->duration_ps =
		worker_control->awaits_routes ? LONGEST_RUN_PS : weir_live_end_ps(live, now_ps);
	worker_control->takes_samples = !live->options->unwatched;
	worker_control->park = live->options->scope == WEIR_SCOPE_SWITCHES;
	worker_control->quit = false;
	weir_agents_start(live->peers);
	weir_perftest_start(live->perftest);
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		live->workers[w].status.exited = false;
		rte_eal_remote_launch(weir_worker_main, &live->workers[w], w + 1);
	}
	weir_live_begin_supervising(live);
	return 0;
}

int weir_live_halt(struct weir_live *live, struct weir_error *err)
{
	const struct weir_supervisor *supervisor = &live->supervisor;
	int rc = supervisor->comm_failure ?: supervisor->bgp_failure;

	live->worker_control.quit = true;
	if (live->options->comm != NULL && weir_comm_leads(live->options->comm))
		weir_comm_end_run(live->options->comm);
	rte_eal_mp_wait_lcore();
	weir_mq_ports_settle(live);
	weir_pools_settle(live);
	if (rc != 0)
		*err = supervisor->comm_failure != 0 ? supervisor->comm_error
						     : supervisor->bgp_error;
	else if (supervisor->switch_left)
		rc = WEIR_FAIL(err, ECONNRESET, "the switch went away during the run");
	rc = weir_perftest_finish(live->perftest, err) ?: rc;
	rc = weir_agents_finish(live->peers, err) ?: rc;
	live->interrupted |= rc != 0;
	return rc;
}

int weir_live_result(struct weir_live *live, json_t **result, struct weir_error *err)
{
	struct weir_observed observed = observe(live);
	struct weir_comm *comm = live->options->comm;

	for (unsigned int w = 0; w < live->plan.workers; w++)
		observed.elapsed_ps = RTE_MAX(observed.elapsed_ps, live->workers[w].now_ps);
	if (observed.workload != NULL)
		observed.elapsed_ps = weir_network_end_ps(&live->network);

	const int rc = comm != NULL ? weir_comm_end(comm, &observed.elapsed_ps, err) : 0;

	observed.wall_s = weir_seconds(observed.elapsed_ps) * live->options->slowdown +
			  observed.tester.clock_stopped_s;
	return rc ?: weir_network_finish(&live->network, &observed, result, err);
}

void weir_live_tear_down(struct weir_live *live)
{
	weir_perftest_close(live->perftest);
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
