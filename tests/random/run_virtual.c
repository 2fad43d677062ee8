/* SPDX-License-Identifier: BSD-3-Clause */
/* A scenario in virtual time, audited on the way as well as at the end. */
#include "outcome.h"
#include "sim/sim.h"

#define AUDITS 24
#define EVENTS_BETWEEN_AUDITS 2000

static bool cut_short_if_long(void *context, __rte_unused uint32_t port,
			      __rte_unused struct rte_mbuf *frame, __rte_unused uint64_t now_ps)
{
	struct outcome *outcome = context;

	outcome->cut_short |= outcome->testimony.sent_frames > MOST_FRAMES;
	return true;
}

static int run(const struct scenario *scenario, struct weir_sim *sim, struct outcome *outcome,
	       struct weir_error *err)
{
	struct weir_observed observed = weir_network_observe(&sim->network);
	struct weir_audit audit;

	sim->filter = cut_short_if_long;
	sim->filter_context = outcome;
	for (int i = 0; i < AUDITS && weir_sim_advance(sim, WEIR_NEVER, EVENTS_BETWEEN_AUDITS);
	     i++) {
		audit = weir_sim_audit(sim);
		if (check_audit(&audit, err) != 0)
			return -EPROTO;
	}
	observed.tester = (struct weir_tester){.slowdown = 1, .workers = 1, .links = "virtual"};
	observed.tester.interrupted = weir_sim_run(sim);
	observed.elapsed_ps = weir_workload_end_ps(sim->network.run.workload);
	audit = weir_sim_audit(sim);
	observed.audit = &audit;
	return check_invariants(scenario, &sim->network, &observed, sim->now_ps, outcome, err);
}

int run_virtual(const struct scenario *scenario, struct outcome *outcome, struct weir_error *err)
{
	const struct weir_run_options options = {
		.seed = scenario->seed,
		.duration_ps = WEIR_NEVER,
		.stop = &outcome->cut_short,
		.divided_ports = outcome->is_divided ? 1 : UINT32_MAX,
	};
	struct weir_sim sim;
	int rc = weir_sim_create(&sim, &scenario->spec, &options, err);

	if (rc == 0) {
		witness_begin(&sim.network, &outcome->testimony);
		rc = run(scenario, &sim, outcome, err);
		witness_end();
	}
	weir_sim_destroy(&sim);
	return rc;
}
