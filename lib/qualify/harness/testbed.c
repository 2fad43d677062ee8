/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/testbed.h"

#include <unistd.h>

#include "base/wall_clock.h"
#include "live/live.h"
#include "peer/abilities.h"

#define REST_SLEEP_US 2000

struct weir_testbed {
	struct weir_testbed_options options;
	struct weir_run_options run; /* with the trial's seed and duration */
	struct weir_live live;
	struct weir_sim sim;
};

/* Only a NIC has a speed of its own. */
static int check_speeds(const struct weir_live *live, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];
		const uint64_t speed_bps =
			live->devices[i].open ? weir_device_speed_bps(&live->devices[i]) : 0;

		if (speed_bps != 0 && speed_bps != port->speed_bps)
			return WEIR_FAIL(
				err, EINVAL,
				"port %s.%s: its link runs at %g Gb/s, and the lab says %g",
				lab->nodes[port->node].name, port->name, (double)speed_bps / 1e9,
				(double)port->speed_bps / 1e9);
	}
	return 0;
}

int weir_testbed_open(struct weir_testbed **testbed, const struct weir_spec *spec,
		      const struct weir_testbed_options *options, struct weir_error *err)
{
	struct weir_testbed *made = calloc(1, sizeof(*made));

	*testbed = made;
	if (made == NULL)
		return WEIR_NO_MEMORY(err);
	made->options = *options;
	made->run = *options->run;
	made->run.unwatched = true;
	made->run.observer = (struct weir_run_observer){.notice = options->run->observer.notice,
							.context = options->run->observer.context};
	if (!options->live)
		return weir_sim_check_links(spec, err);
	if (weir_lab_first_peer(&spec->lab) != NULL)
		return WEIR_FAIL(err, ENOTSUP, "%s: %s is a peer, which only run and gen can drive",
				 spec->lab.path, weir_lab_first_peer(&spec->lab)->name);
	made->live =
		(struct weir_live){.spec = spec, .options = &made->run, .actual = options->actual};

	int rc = weir_live_set_up(&made->live, err);

	if (rc != 0)
		return rc;
	weir_clock_start(&made->live.worker_control.clock, made->run.slowdown);
	return check_speeds(&made->live, err);
}

void weir_testbed_close(struct weir_testbed *testbed)
{
	if (testbed == NULL)
		return;
	if (testbed->options.live)
		weir_live_tear_down(&testbed->live);
	else
		weir_sim_destroy(&testbed->sim);
	free(testbed);
}

static int prepare(const struct weir_testbed_trial *trial, const struct weir_network *network,
		   struct weir_error *err)
{
	return trial->prepare != NULL ? trial->prepare(trial->context, network, err) : 0;
}

static int run_virtual(struct weir_testbed *testbed, const struct weir_testbed_trial *trial,
		       struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	struct weir_sim *sim = &testbed->sim;

	weir_sim_destroy(sim);

	int rc = weir_sim_create_with(sim, trial->spec, &testbed->run, testbed->options.actual,
				      trial->traces, err);

	if (rc != 0 || (rc = prepare(trial, &sim->network, err)) != 0)
		return rc;
	sim->filter = testbed->options.filter;
	sim->filter_context = testbed->options.filter_context;
	weir_sim_run(sim);
	*outcome = (struct weir_testbed_outcome){.workload = sim->network.run.workload,
						 .hosts = sim->network.hosts,
						 .ran_dry = sim->pool.ran_dry};

	const struct weir_audit audit = weir_sim_audit(sim);

	return audit.frames && audit.cells && audit.mbufs
		       ? 0
		       : WEIR_FAIL(err, EIO,
				   "a simulation failed its audit, which is a bug in weir");
}

/* A test would blame the switch for what such a link lost. */
static int check_links(const struct weir_live *live, double since_s, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (lab->nodes[lab->ports[i].node].kind == WEIR_NODE_HOST &&
		    live->link_states[i].changed_s >= since_s)
			return WEIR_FAIL(err, ENETDOWN,
					 "the link of %s.%s went down during a trial",
					 lab->nodes[lab->ports[i].node].name, lab->ports[i].name);
	}
	return 0;
}

static int run_live(struct weir_testbed *testbed, const struct weir_testbed_trial *trial,
		    struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	struct weir_live *live = &testbed->live;
	const uint64_t drops_before = weir_links_losses(live);
	const double start_s = weir_wall_s();

	weir_links_unassign(live);
	live->spec = trial->spec;
	live->traces = trial->traces;
	live->quiet_ps = trial->quiet_ps;
	live->host_pool.ran_dry = live->device_pool.ran_dry = live->rx_nombuf = false;

	int rc = weir_live_renew_hosts(live, err);

	if (rc != 0 || (rc = prepare(trial, &live->network, err)) != 0)
		return rc;
	live->worker_control.workload = live->network.run.workload;
	live->worker_control.duration_ps = trial->duration_ps == WEIR_NEVER
						   ? WEIR_NEVER
						   : weir_live_now_ps(live) + trial->duration_ps;
	rc = weir_live_supervise(live, err) ?: check_links(live, start_s, err);
	*outcome = (struct weir_testbed_outcome){
		.workload = live->network.run.workload,
		.hosts = live->network.hosts,
		.own_drops = weir_links_losses(live) - drops_before,
		.longest_gap_ps = live->plan.lockstep.on
					  ? live->plan.lockstep.skew_ps
					  : (uint64_t)((double)weir_live_longest_gap_ps(live) /
						       testbed->run.slowdown),
		.ran_dry = live->host_pool.ran_dry || live->device_pool.ran_dry,
	};
	return rc;
}

static bool is_told_to_stop(const struct weir_testbed *testbed)
{
	return testbed->run.stop != NULL && *testbed->run.stop != 0;
}

int weir_testbed_run_trial(struct weir_testbed *testbed, const struct weir_testbed_trial *trial,
			   struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	testbed->run.seed = trial->seed;
	testbed->run.duration_ps = trial->duration_ps;

	int rc = (testbed->options.live ? run_live : run_virtual)(testbed, trial, outcome, err);

	if (rc == 0 && is_told_to_stop(testbed))
		return WEIR_FAIL(err, EINTR, "the run was interrupted");
	return rc != 0 ? rc : weir_workload_check_start(outcome->workload, err);
}

const struct weir_device *weir_testbed_device(const struct weir_testbed *testbed, uint32_t port)
{
	return testbed->options.live && testbed->live.devices[port].open
		       ? &testbed->live.devices[port]
		       : NULL;
}

uint64_t weir_testbed_stamped_frames(const struct weir_testbed *testbed, uint32_t port)
{
	const struct weir_mq_port *mq_port =
		testbed->options.live ? testbed->live.mq_ports[port] : NULL;

	return mq_port != NULL ? weir_mq_port_stamped_frames(mq_port) : 0;
}

void weir_testbed_idle(struct weir_testbed *testbed, uint64_t length_ps)
{
	const double until_s = weir_wall_s() + weir_seconds(length_ps) * testbed->run.slowdown;

	if (testbed->options.live && testbed->live.plan.lockstep.on)
		weir_lockstep_skip(&testbed->live.worker_control.lockstep, testbed->live.workers,
				   length_ps);
	while (testbed->options.live && weir_wall_s() < until_s && !is_told_to_stop(testbed))
		usleep(REST_SLEEP_US);
}
