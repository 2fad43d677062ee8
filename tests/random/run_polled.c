/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A scenario on the live runner's own workers and rings, but on one thread and a clock of ours. The
 * seed chooses which worker passes next, how many bursts it takes and how long each takes. Whenever
 * one reads the clock, it may stall while the others go on.
 */
#include "live/live.h"
#include "outcome.h"
#include "port/shim.h"
#include "rib/rib.h"
#include "switch/switch.h"

/* The clock's cycles are picoseconds. */
#define PS_PER_CYCLE (UINT64_C(1) << 40)
#define LONGEST_STALL_PASSES 64
/* With nothing to do for this many rounds, time goes on faster and faster. */
#define RESTLESS_ROUNDS 4
/* After this many, every worker has had its turns. */
#define QUIET_ROUNDS 256
/* In lockstep a round may be as short as a link's delay, and a job may retry for seconds. */
#define MOST_ROUNDS 1000000
/* Even there, this many outlast any drawn delay. Only a frame that a pause holds can take longer.
 */
#define MOST_IDLE_ROUNDS 200000

static struct {
	struct weir_live *live;
	struct weir_rng rng;
	uint64_t now_ps;
	uint64_t step_ps; /* the most between two readings, stalls aside */
	uint64_t stall_odds; /* one reading in so many */
	unsigned int passing; /* a mask of the workers that are within a pass */
} machine;

static void pass(unsigned int index)
{
	struct weir_worker *worker = &machine.live->workers[index];

	if ((machine.passing >> index & 1) != 0)
		return;
	machine.passing |= 1U << index;
	weir_worker_pass(worker);
	machine.passing &= ~(1U << index);
}

static void pass_any(void)
{
	pass((unsigned int)weir_rng_below(&machine.rng, machine.live->plan.workers));
}

uint64_t read_wound_clock(void);

uint64_t read_wound_clock(void)
{
	if (machine.passing != 0 && weir_rng_below(&machine.rng, machine.stall_odds) == 0) {
		/* One stall at a time, or they would nest without end. */
		const uint64_t odds = machine.stall_odds;

		machine.stall_odds = UINT64_MAX;
		for (uint64_t n = weir_rng_below(&machine.rng, LONGEST_STALL_PASSES); n > 0; n--) {
			machine.now_ps += machine.step_ps;
			pass_any();
		}
		machine.stall_odds = odds;
	}
	return machine.now_ps += 1 + weir_rng_below(&machine.rng, machine.step_ps);
}

/* Any port on any worker, as two processes have it. A server's or a bond's ports must stay
 * together. */
static void scatter(struct weir_plan *plan, const struct weir_lab *lab, unsigned int workers)
{
	bool has_servers = false;

	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++)
		has_servers |= node->kind == WEIR_NODE_HOST &&
			       (node->port_count > 1 || node->host.rail != 0 ||
				node->host.second_plane_node != 0);
	plan->workers = workers;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (!has_servers || lab->nodes[lab->ports[i].node].kind == WEIR_NODE_SWITCH)
			plan->placements[i].options.worker =
				(unsigned int)weir_rng_below(&machine.rng, workers);
	}
	if (plan->lockstep.on)
		plan->lockstep = weir_lockstep_plan(lab, workers);
}

static int set_up(struct weir_live *live, unsigned int workers, struct weir_error *err)
{
	int rc = weir_plan_make(&live->plan, live->spec, live->options, err);

	if (rc != 0 || (rc = weir_links_open(live, err)) != 0)
		return rc;
	scatter(&live->plan, &live->spec->lab, workers);
	rc = weir_network_create(
		&live->network, live->spec, live->options,
		&(struct weir_network_options){
			.placements = live->plan.placements,
			.workers = workers,
			.switch_pool = &live->device_pool,
			.hosts = {.pool = &live->device_pool, .live = true, .patience_ps = WEIR_S},
		},
		err);
	live->worker_control.clock =
		(struct weir_clock){.ps_per_cycle = PS_PER_CYCLE, .hz = WEIR_S};
	live->worker_control.duration_ps = WEIR_NEVER;
	live->worker_control.takes_samples = true;
	if (rc == 0)
		weir_links_assign(live);
	for (unsigned int w = 0; rc == 0 && w < workers; w++)
		weir_worker_begin(&live->workers[w]);
	return rc;
}

static uint64_t lab_now_ps(void)
{
	const struct weir_live *live = machine.live;

	return live->plan.lockstep.on ? weir_lockstep_now_ps(&live->worker_control.lockstep)
				      : machine.now_ps;
}

/*
 * Changes when a frame is sent or received that an idle or deadlocked network would not have, or a
 * job takes a step.
 */
static uint64_t movement(const struct weir_network *network, const struct testimony *testimony)
{
	/* A host without a link or credit drops what it sends, before its port counts that. */
	uint64_t sum = testimony->sent_frames;

	for (unsigned int w = 0; w < network->workers; w++)
		sum += weir_workload_agenda(network->run.workload, w)->next_ps;
	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		const struct weir_port_counters *c = &network->ports[i]->counters;

		sum += c->tx_frames - c->pfc_tx_frames - weir_protocol_tx_frames(c);
		/* What a link loses of BFD, LACP and credits would count as received. */
		if (network->ports[i]->credited == 0 && !network->ports[i]->spec->bfd.enabled &&
		    !network->ports[i]->spec->lacp.enabled)
			sum += c->rx_frames - c->pfc_rx_frames - weir_protocol_rx_frames(c);
	}
	return sum;
}

static bool is_idle_waiting(const struct weir_live *live)
{
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		if (weir_workload_progress(live->network.run.workload, w, lab_now_ps())
			    .idle_waiting)
			return true;
	}
	return false;
}

static bool switches_are_empty(const struct weir_network *network)
{
	for (uint32_t i = 0; i < network->spec->lab.node_count; i++) {
		if (network->switches[i] != NULL &&
		    weir_switch_audit(network->switches[i]).held_frames > 0)
			return false;
	}
	return true;
}

static void follow_liveness(struct weir_rib *rib)
{
	struct weir_rib_update *update = weir_rib_prepare(rib, lab_now_ps());

	if (update == NULL)
		return;
	weir_rib_install(update);
	weir_rib_finish(update);
}

/* What the main thread of a live run does: reroutes, and ends it when it has drained or is stuck.
 */
static void supervise(struct weir_live *live, struct outcome *outcome)
{
	struct weir_workload *workload = live->network.run.workload;
	const uint64_t patience_ps = weir_longest_hold_ps(live->spec);
	uint64_t moved = 0, moved_ps = 0, active_ps = 0;

	for (uint64_t rounds = 0, idle_rounds = 0;; rounds++, idle_rounds++) {
		for (unsigned int n = 0; n < 2 * live->plan.workers; n++)
			pass_any();
		follow_liveness(live->network.rib);

		const uint64_t now_moved = movement(&live->network, &outcome->testimony);

		if (now_moved != moved) {
			moved = now_moved;
			moved_ps = active_ps = lab_now_ps();
			idle_rounds = 0;
		} else if (idle_rounds > RESTLESS_ROUNDS) {
			if (lab_now_ps() - active_ps <= patience_ps)
				machine.now_ps += (lab_now_ps() - moved_ps) / 16;
			active_ps = is_idle_waiting(live) ? lab_now_ps() : active_ps;
		}
		if ((outcome->testimony.sent_frames > MOST_FRAMES || rounds > MOST_ROUNDS) &&
		    !weir_workload_has_stopped(workload)) {
			outcome->cut_short = true;
			weir_workload_stop(workload);
		}
		if (idle_rounds == MOST_IDLE_ROUNDS && weir_workload_has_stopped(workload) &&
		    switches_are_empty(&live->network))
			return;
		if (idle_rounds < QUIET_ROUNDS || lab_now_ps() - active_ps <= patience_ps)
			continue;
		if (weir_workload_has_stopped(workload))
			return;
		weir_workload_give_up(workload);
		idle_rounds = 0;
	}
}

static struct weir_audit audit(struct weir_live *live)
{
	const struct weir_network *network = &live->network;
	struct weir_audit audit = {.frames = true, .cells = true};
	uint64_t sent = 0, received = 0, held = 0, in_flight = 0;

	for (uint32_t i = 0; i < network->spec->lab.node_count; i++) {
		if (network->switches[i] == NULL)
			continue;

		const struct weir_switch_audit part = weir_switch_audit(network->switches[i]);

		held += part.held_frames;
		audit.frames &= part.frames;
		audit.cells &= part.cells;
	}
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const struct weir_worker *worker = &live->workers[w];

		for (const struct weir_link *link = worker->links;
		     link < worker->links + worker->link_count; link++) {
			sent += link->port->counters.tx_frames +
				link->port->counters.duplicated_frames;
			received += link->port->counters.rx_frames;
			in_flight += link->unsent_count + rte_ring_count(link->tx_ring) +
				     weir_shims_held_frames(link->port);
			for (struct rte_mbuf *frame = link->timed->in_flight.head; frame != NULL;
			     frame = weir_frame_meta(frame)->link)
				in_flight++;
		}
	}
	audit.frames &= sent == received + in_flight;
	audit.mbufs = (uint64_t)live->device_pool.in_use == held + in_flight;
	return audit;
}

static int run(const struct scenario *scenario, struct weir_live *live, struct outcome *outcome,
	       struct weir_error *err)
{
	struct weir_observed observed = weir_network_observe(&live->network);

	supervise(live, outcome);

	const struct weir_audit balance = audit(live);

	observed.audit = &balance;
	observed.elapsed_ps = weir_workload_end_ps(live->network.run.workload);
	observed.tester = (struct weir_tester){.live = true,
					       .slowdown = 1,
					       .workers = live->plan.workers,
					       .links = live->plan.links,
					       .interrupted = outcome->cut_short};
	return check_invariants(scenario, &live->network, &observed, lab_now_ps(), outcome, err);
}

int run_polled(const struct scenario *scenario, struct outcome *outcome, struct weir_error *err)
{
	const struct weir_run_options options = {.seed = scenario->seed,
						 .scope = WEIR_SCOPE_ALL,
						 .slowdown = scenario->lockstep ? 2 : 1};
	struct weir_live live = {
		.spec = &scenario->spec,
		.options = &options,
		.device_pool = weir_pool_for_lab(&scenario->spec.lab),
	};

	machine = (typeof(machine)){.live = &live,
				    .rng = weir_rng_seed(scenario->seed, WEIR_RNG_TEST, 1)};
	machine.step_ps = 20 * WEIR_NS << weir_rng_below(&machine.rng, 8);
	machine.stall_odds = UINT64_C(8) << weir_rng_below(&machine.rng, 10);

	int rc = set_up(&live, scenario->workers, err);

	if (rc == 0) {
		witness_begin(&live.network, &outcome->testimony);
		rc = run(scenario, &live, outcome, err);
		witness_end();
	}
	weir_links_close(&live);
	weir_network_destroy(&live.network);
	weir_pool_destroy(&live.device_pool);
	weir_plan_free(&live.plan);
	return rc;
}
