/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/testbed.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/wall_clock.h"
#include "peer/abilities.h"
#include "runtime/runtime.h"

#define REST_SLEEP_US 2000

struct weir_testbed {
	struct weir_testbed_options options;
	struct weir_runtime runtime;
	double idle_since_s;
};

/* Senders at the lab's speed would not overload a faster link, so a sound switch would fail. */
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
				"port %s.%s: its link runs at %g Gb/s, and the lab says %g; "
				"the tests need them equal, so change speed or nic.link_speed",
				lab->nodes[port->node].name, port->name, (double)speed_bps / 1e9,
				(double)port->speed_bps / 1e9);
	}
	return 0;
}

int weir_testbed_open(struct weir_testbed **testbed, const struct weir_spec *spec,
		      const struct weir_testbed_options *options, struct weir_error *err)
{
	struct weir_testbed *made = weir_new_lines(1, sizeof(*made));
	struct weir_run_options run = *options->run;

	*testbed = made;
	made->options = *options;
	run.is_live = options->live;
	run.actual = options->actual;
	run.unwatched = true;
	run.observer = (struct weir_run_observer){.notice = run.observer.notice,
						  .context = run.observer.context};
	if (run.is_live && weir_lab_first_peer(&spec->lab) != NULL)
		return WEIR_FAIL(
			err, ENOTSUP,
			"%s: %s is a peer (a real NIC), which only weir run and weir gen can drive",
			spec->lab.path, weir_lab_first_peer(&spec->lab)->name);
	for (const struct weir_node_spec *node = spec->lab.nodes;
	     node < spec->lab.nodes + spec->lab.node_count; node++) {
		if (node->kind == WEIR_NODE_HOST && node->port_count > 1)
			return WEIR_FAIL(err, ENOTSUP,
					 "%s: %s has a LAG, but qualify needs each host to have a "
					 "single link",
					 spec->lab.path, node->name);
	}
	return weir_runtime_open(&made->runtime, spec, &run, err)
		       ?: (run.is_live ? check_speeds(&made->runtime.live, err) : 0);
}

void weir_testbed_close(struct weir_testbed *testbed)
{
	if (testbed != NULL)
		weir_runtime_close(&testbed->runtime);
	free(testbed);
}

static int run_virtual(struct weir_testbed *testbed, struct weir_testbed_outcome *outcome,
		       struct weir_error *err)
{
	struct weir_sim *sim = &testbed->runtime.sim;

	sim->filter = testbed->options.filter;
	sim->filter_context = testbed->options.filter_context;

	const int rc = weir_runtime_run_to_end(&testbed->runtime, err);
	const struct weir_audit audit = weir_sim_audit(sim);

	outcome->ran_dry = weir_sim_ran_dry(sim);
	return audit.frames && audit.cells && audit.mbufs
		       ? rc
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

static int run_live(struct weir_testbed *testbed, struct weir_testbed_outcome *outcome,
		    struct weir_error *err)
{
	struct weir_live *live = &testbed->runtime.live;
	const struct weir_device_losses before = weir_links_losses(live, WEIR_NO_LOSSES);
	const double start_s = weir_wall_s();
	const int rc = weir_runtime_run_to_end(&testbed->runtime, err);

	if (live->spec->profile.event_count > 0)
		weir_workload_undo_events(live->network.run.workload, weir_live_now_ps(live));
	outcome->losses = weir_links_losses(live, before);
	outcome->longest_gap_ps = live->plan.lockstep.on
					  ? live->plan.lockstep.skew_ps
					  : (uint64_t)((double)weir_live_longest_gap_ps(live) /
						       live->options->slowdown);
	outcome->ran_dry = live->host_pool.ran_dry || live->device_pool.ran_dry;
	return rc ?: check_links(live, start_s, err);
}

static bool is_told_to_stop(const struct weir_testbed *testbed)
{
	return testbed->options.run->stop != NULL && *testbed->options.run->stop != 0;
}

int weir_testbed_run_trial(struct weir_testbed *testbed, const struct weir_testbed_trial *trial,
			   struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	struct weir_runtime *runtime = &testbed->runtime;

	runtime->options.seed = trial->seed;
	runtime->options.duration_ps = trial->duration_ps;
	runtime->options.traces = trial->traces;
	runtime->options.quiet_ps = trial->quiet_ps;

	int rc = weir_runtime_reset(runtime, trial->spec, err);

	if (rc == 0 && trial->prepare != NULL)
		rc = trial->prepare(trial->context, runtime->network, err);
	if (rc != 0)
		return rc;
	*outcome = (struct weir_testbed_outcome){.workload = runtime->network->run.workload,
						 .hosts = runtime->network->hosts};
	rc = (testbed->options.live ? run_live : run_virtual)(testbed, outcome, err);
	testbed->idle_since_s = weir_wall_s();
	if (rc == 0 && is_told_to_stop(testbed))
		return WEIR_FAIL(err, EINTR, "the run was interrupted");
	return rc != 0 ? rc : weir_workload_check_start(outcome->workload, err);
}

bool weir_testbed_has_port(const struct weir_testbed *testbed, uint32_t port)
{
	return testbed->runtime.network->ports[port] != NULL;
}

const struct weir_device *weir_testbed_device(const struct weir_testbed *testbed, uint32_t port)
{
	return testbed->options.live && testbed->runtime.live.devices[port].open
		       ? &testbed->runtime.live.devices[port]
		       : NULL;
}

uint64_t weir_testbed_stamped_frames(const struct weir_testbed *testbed, uint32_t port)
{
	const struct weir_mq_port *mq_port =
		testbed->options.live ? testbed->runtime.live.mq_ports[port] : NULL;

	return mq_port != NULL ? weir_mq_port_stamped_frames(mq_port) : 0;
}

const struct weir_port *weir_testbed_model_port(const struct weir_testbed *testbed, uint32_t port)
{
	return testbed->runtime.network->ports[port];
}

double weir_testbed_idle_since_s(const struct weir_testbed *testbed)
{
	return testbed->idle_since_s;
}

void weir_testbed_idle(struct weir_testbed *testbed, uint64_t length_ps)
{
	const double until_s =
		weir_wall_s() + weir_seconds(length_ps) * testbed->runtime.options.slowdown;

	if (testbed->options.live && testbed->runtime.live.plan.lockstep.on)
		weir_lockstep_skip(&testbed->runtime.live.worker_control.lockstep,
				   testbed->runtime.live.workers, length_ps);
	while (testbed->options.live && weir_wall_s() < until_s && !is_told_to_stop(testbed))
		usleep(REST_SLEEP_US);
}
