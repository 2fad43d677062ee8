/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/testbed.h"

#include <unistd.h>

#include "base/wall_clock.h"
#include "live/live.h"
#include "peer/abilities.h"

#define REST_NAP_US 2000

struct weir_stage {
	struct weir_stage_options options;
	struct weir_run_options run; /* with the play's seed and duration */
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

int weir_stage_open(struct weir_stage **stage, const struct weir_spec *spec,
		    const struct weir_stage_options *options, struct weir_error *err)
{
	struct weir_stage *made = calloc(1, sizeof(*made));

	*stage = made;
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
	weir_clock_start(&made->live.orders.clock, made->run.slowdown);
	return check_speeds(&made->live, err);
}

void weir_stage_close(struct weir_stage *stage)
{
	if (stage == NULL)
		return;
	if (stage->options.live)
		weir_live_tear_down(&stage->live);
	else
		weir_sim_destroy(&stage->sim);
	free(stage);
}

static int prepare(const struct weir_play *play, const struct weir_network *network,
		   struct weir_error *err)
{
	return play->prepare != NULL ? play->prepare(play->context, network, err) : 0;
}

static int play_virtual(struct weir_stage *stage, const struct weir_play *play,
			struct weir_played *played, struct weir_error *err)
{
	struct weir_sim *sim = &stage->sim;

	weir_sim_destroy(sim);

	int rc = weir_sim_create_with(sim, play->spec, &stage->run, stage->options.actual,
				      play->traces, err);

	if (rc != 0 || (rc = prepare(play, &sim->network, err)) != 0)
		return rc;
	sim->filter = stage->options.filter;
	sim->filter_context = stage->options.filter_context;
	weir_sim_run(sim);
	*played = (struct weir_played){.workload = sim->network.workload,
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

static int play_live(struct weir_stage *stage, const struct weir_play *play,
		     struct weir_played *played, struct weir_error *err)
{
	struct weir_live *live = &stage->live;
	const uint64_t drops_before = weir_links_losses(live);
	const double start_s = weir_wall_s();

	weir_links_unassign(live);
	live->spec = play->spec;
	live->traces = play->traces;
	live->quiet_ps = play->quiet_ps;
	live->host_pool.ran_dry = live->device_pool.ran_dry = live->deafened = false;

	int rc = weir_live_renew_hosts(live, err);

	if (rc != 0 || (rc = prepare(play, &live->network, err)) != 0)
		return rc;
	live->orders.workload = live->network.workload;
	live->orders.duration_ps = play->duration_ps == WEIR_NEVER
					   ? WEIR_NEVER
					   : weir_live_now_ps(live) + play->duration_ps;
	rc = weir_live_supervise(live, err) ?: check_links(live, start_s, err);
	*played = (struct weir_played){
		.workload = live->network.workload,
		.hosts = live->network.hosts,
		.own_drops = weir_links_losses(live) - drops_before,
		.longest_gap_ps = live->plan.lockstep.on
					  ? live->plan.lockstep.skew_ps
					  : (uint64_t)((double)weir_live_longest_gap_ps(live) /
						       stage->run.slowdown),
		.ran_dry = live->host_pool.ran_dry || live->device_pool.ran_dry,
	};
	return rc;
}

static bool is_told_to_stop(const struct weir_stage *stage)
{
	return stage->run.stop != NULL && *stage->run.stop != 0;
}

int weir_stage_play(struct weir_stage *stage, const struct weir_play *play,
		    struct weir_played *played, struct weir_error *err)
{
	stage->run.seed = play->seed;
	stage->run.duration_ps = play->duration_ps;

	int rc = (stage->options.live ? play_live : play_virtual)(stage, play, played, err);

	if (rc == 0 && is_told_to_stop(stage))
		return WEIR_FAIL(err, EINTR, "the run was interrupted");
	return rc != 0 ? rc : weir_workload_check_start(played->workload, err);
}

const struct weir_device *weir_stage_device(const struct weir_stage *stage, uint32_t port)
{
	return stage->options.live && stage->live.devices[port].open ? &stage->live.devices[port]
								     : NULL;
}

uint64_t weir_stage_stamped_frames(const struct weir_stage *stage, uint32_t port)
{
	const struct weir_adapter *adapter =
		stage->options.live ? stage->live.adapters[port] : NULL;

	return adapter != NULL ? weir_adapter_stamped_frames(adapter) : 0;
}

void weir_stage_rest(struct weir_stage *stage, uint64_t length_ps)
{
	const double until_s = weir_wall_s() + weir_seconds(length_ps) * stage->run.slowdown;

	if (stage->options.live && stage->live.plan.lockstep.on)
		weir_lockstep_skip(&stage->live.orders.lockstep, stage->live.workers, length_ps);
	while (stage->options.live && weir_wall_s() < until_s && !is_told_to_stop(stage))
		usleep(REST_NAP_US);
}
