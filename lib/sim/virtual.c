/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a simulation to its end, with progress, interruption and the detection of deadlock. */
#include "base/wall_clock.h"
#include "engine/run_end.h"
#include "os/memory.h"
#include "sim/sim.h"

/* The events between two checks of the wall clock and the stop flag: a few milliseconds' worth. */
#define SLICE_EVENTS 65536
/*
 * How often to look for a deadlock in the time that it takes to be sure of one. This goes by the
 * lab's clock, because a count of events would include those of watchers.
 */
#define DEADLOCK_CHECKS 4
#define PROGRESS_INTERVAL_S 0.1
/* Each time that the lab holds this many more frames, this much memory must still be free. */
#define MEMORY_STEP_FRAMES 65536
#define MEMORY_STEP_BYTES (128 << 20)

struct watch {
	double start_s;
	double reported_s;
	bool interrupted;
	int64_t held_frames; /* at the last check of free memory */
	uint64_t moved_frames; /* sent by all ports, pauses aside */
	uint64_t moved_ps; /* when that was last seen to change */
	uint64_t edge_frames; /* the traffic that hosts and routers have sent and received */
	uint64_t edge_moved_ps;
	uint64_t pauses; /* sent by all ports */
	bool waiting; /* a job was waiting for a timer of its own at the last check */
};

/* Of all the workload's workers. */
static struct weir_workload_progress progress_of(const struct weir_sim *sim, uint64_t now_ps)
{
	const struct weir_workload *workload = sim->network.run.workload;
	struct weir_workload_progress all = {0};

	for (unsigned int w = 0; w < weir_workload_worker_count(workload); w++) {
		const struct weir_workload_progress part =
			weir_workload_progress(workload, w, now_ps);

		all.jobs_done += part.jobs_done;
		all.idle_waiting |= part.idle_waiting;
	}
	return all;
}

static void report_progress(const struct weir_sim *sim, struct watch *watch)
{
	const struct weir_network *network = &sim->network;
	const struct weir_run_observer *observer = &network->options->observer;
	struct weir_progress progress = {.elapsed_ps = sim->now_ps,
					 .wall_s = weir_wall_s() - watch->start_s};

	if (observer->progress == NULL || progress.wall_s < watch->reported_s + PROGRESS_INTERVAL_S)
		return;
	watch->reported_s = progress.wall_s;
	for (uint32_t i = 0; i < network->spec->lab.port_count; i++)
		progress.rx_frames += network->ports[i]->counters.rx_frames;
	progress.done = progress_of(sim, sim->now_ps).jobs_done / network->spec->profile.job_count;
	observer->progress(observer->context, &progress);
}

/*
 * A bridge or a wire passes on others' BFD and LACP for ever, and counts that as traffic. So this
 * looks only at hosts and routers, and allows a frame the time to be held in each switch between.
 */
static bool is_edge_still(const struct weir_network *network, struct watch *watch, uint64_t now_ps)
{
	const struct weir_lab *lab = &network->spec->lab;
	uint64_t frames = 0, holds = 1;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[i].node];
		const struct weir_port_counters *c = &network->ports[i]->counters;

		if (node->kind == WEIR_NODE_HOST || weir_node_is_router(node))
			frames += c->tx_frames - c->pfc_tx_frames - weir_protocol_tx_frames(c) +
				  c->rx_frames - c->pfc_rx_frames - weir_protocol_rx_frames(c) -
				  c->filtered_frames;
		else
			holds += i == node->first_port;
	}
	if (frames != watch->edge_frames || watch->waiting) {
		watch->edge_frames = frames;
		watch->edge_moved_ps = now_ps;
	}
	return (now_ps - watch->edge_moved_ps) / holds > weir_longest_hold_ps(network->spec);
}

/*
 * In a deadlock, pauses are refreshed or credit is asked for without end, so the events never run
 * out. It shows as no other frame being sent. A host that waits for its retransmission timer, with
 * no pauses, is not stuck.
 */
static bool is_deadlocked(const struct weir_sim *sim, struct watch *watch, uint64_t now_ps)
{
	const struct weir_network *network = &sim->network;
	uint64_t frames = 0, pauses = 0;
	bool has_timer = false;

	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		const struct weir_port *port = network->ports[i];

		frames += port->counters.tx_frames - port->counters.pfc_tx_frames -
			  weir_protocol_tx_frames(&port->counters);
		pauses += port->counters.pfc_tx_frames + port->counters.credit_tx_frames;
		has_timer |= network->hosts[port->spec->node] != NULL &&
			     port->node->step_ps != WEIR_NEVER;
	}
	watch->waiting =
		progress_of(sim, now_ps).idle_waiting || (has_timer && pauses == watch->pauses);
	if (frames != watch->moved_frames || watch->waiting) {
		watch->moved_frames = frames;
		watch->moved_ps = now_ps;
	}
	watch->pauses = pauses;
	return now_ps - watch->moved_ps > weir_longest_hold_ps(network->spec) ||
	       (sim->shims_running && is_edge_still(network, watch, now_ps));
}

/* Linux overcommits memory: malloc() would not fail, and the process would be killed. */
static bool has_room(const struct weir_sim *sim, struct watch *watch)
{
	struct weir_error unused;

	if (weir_sim_frames_in_use(sim) < watch->held_frames + MEMORY_STEP_FRAMES)
		return true;
	watch->held_frames = weir_sim_frames_in_use(sim);
	return weir_memory_check(MEMORY_STEP_BYTES, &unused) == 0;
}

/* Returns true if it ran out of events before `until_ps`. */
static bool run_until(struct weir_sim *sim, uint64_t until_ps, struct watch *watch)
{
	const volatile sig_atomic_t *stop = sim->network.options->stop;

	const uint64_t interval_ps = weir_longest_hold_ps(sim->network.spec) / DEADLOCK_CHECKS + 1;
	uint64_t check_ps = sim->now_ps + interval_ps;

	watch->moved_ps = watch->edge_moved_ps = sim->now_ps;
	for (;;) {
		const bool busy = weir_sim_advance(sim, RTE_MIN(until_ps, check_ps), SLICE_EVENTS);
		const uint64_t next_ps = weir_sim_next_event_ps(sim);

		if (next_ps == WEIR_NEVER || next_ps > until_ps)
			return true;
		report_progress(sim, watch);
		weir_network_read_logs(&sim->network);
		if (stop != NULL && *stop != 0 &&
		    !weir_workload_has_stopped(sim->network.run.workload)) {
			watch->interrupted = true;
			return false;
		}
		if (!has_room(sim, watch))
			sim->pool.ran_dry = true;
		if (weir_sim_ran_dry(sim))
			return false;
		if (busy)
			continue;
		if (is_deadlocked(sim, watch, check_ps)) {
			sim->now_ps = check_ps;
			weir_workload_give_up(sim->network.run.workload);
			return false;
		}
		check_ps += interval_ps;
		/* Skips the checks within a long wait for a job's timer. */
		if (watch->waiting && next_ps > check_ps) {
			check_ps += (next_ps - check_ps) / interval_ps * interval_ps;
			watch->moved_ps = watch->edge_moved_ps = check_ps - interval_ps;
		}
	}
}

bool weir_sim_run(struct weir_sim *sim)
{
	struct watch watch = {.start_s = weir_wall_s()};
	const uint64_t duration_ps = sim->network.options->duration_ps;
	const bool timed_out = run_until(sim, duration_ps, &watch) && duration_ps != WEIR_NEVER;

	if (!weir_workload_has_stopped(sim->network.run.workload))
		weir_sim_stop(sim, timed_out ? duration_ps : sim->now_ps);
	run_until(sim, WEIR_NEVER, &watch);
	return watch.interrupted;
}

/* Devices mean nothing in virtual time, so a host that has only one would be cut off. */
static int check_links(const struct weir_spec *spec, struct weir_error *err)
{
	for (uint32_t i = 0; i < spec->lab.port_count; i++) {
		const struct weir_node_spec *node = &spec->lab.nodes[spec->lab.ports[i].node];

		if (node->kind == WEIR_NODE_HOST && spec->lab.ports[i].peer == WEIR_NO_PORT)
			return WEIR_FAIL(
				err, EINVAL,
				"%s: host %s has no link, and virtual time does not use its device",
				spec->lab.path, node->name);
	}
	return 0;
}

static struct weir_observed observe(const struct weir_sim *sim, const struct weir_audit *audit)
{
	struct weir_observed observed = weir_network_observe(&sim->network);

	observed.tester = (struct weir_tester){.slowdown = 1, .workers = 1, .links = "virtual"};
	observed.audit = audit;
	return observed;
}

int weir_sim_prepare(struct weir_sim *sim, struct weir_error *err)
{
	const struct weir_observed observed = observe(sim, &(const struct weir_audit){0});

	return weir_network_prepare(&sim->network, &observed, err)
		       ?: check_links(sim->network.spec, err);
}

/* Whether anything but the hosts' own transports can read, change or make an ICRC. */
static bool do_icrcs_matter(const struct weir_sim *sim)
{
	const struct weir_profile *profile = &sim->network.spec->profile;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (profile->jobs[i].pattern == WEIR_PATTERN_REPLAY ||
		    profile->jobs[i].stream.headers != NULL)
			return true;
	}
	return sim->has_captures || sim->shims_running || sim->filter != NULL;
}

int weir_sim_measure(struct weir_sim *sim, json_t **result, struct weir_error *err)
{
	struct weir_audit audit = {0};
	struct weir_observed observed = observe(sim, &audit);
	const double start_s = weir_wall_s();

	if (!do_icrcs_matter(sim))
		weir_sim_omit_icrcs(sim);
	observed.tester.interrupted = weir_sim_run(sim);
	if (weir_sim_ran_dry(sim))
		return WEIR_FAIL(err, ENOMEM,
				 "out of memory for the frames in the lab's buffers and links");
	observed.wall_s = weir_wall_s() - start_s;
	observed.elapsed_ps = weir_network_end_ps(&sim->network);
	audit = weir_sim_audit(sim);
	/* A large lab's result needs as much memory as its frames did. */
	if (weir_sim_frames_in_use(sim) == 0)
		weir_sim_free_frames(sim);
	return weir_network_finish(&sim->network, &observed, result, err);
}
