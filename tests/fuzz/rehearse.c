/* SPDX-License-Identifier: BSD-3-Clause */
#include "rehearse.h"

#include "check/description.h"
#include "check/dot.h"
#include "reader/loader.h"
#include "report/text/summary.h"
#include "result/judge.h"
#include "runtime/runtime.h"
#include "sim/sim.h"

/* Beyond these, an input would take long and reach nothing new. */
#define MAX_DESCRIBED_PORTS 256
#define MAX_SIMULATED_PORTS 48
#define MAX_SIMULATED_ENDPOINTS 64
#define MAX_EVENTS 400

static const struct weir_run_options usual = {
	.seed = 1,
	.duration_ps = WEIR_NEVER,
	.scope = WEIR_SCOPE_ALL,
	.slowdown = 1,
};

static void describe(const struct weir_spec *spec)
{
	json_t *description = weir_describe(spec);

	CHECK(description != NULL);
	weir_description_write(description, nowhere());
	weir_dot_write(&spec->lab, nowhere());
	json_decref(description);
}

static bool is_small(const struct weir_lab *lab)
{
	uint64_t endpoints = 0;

	for (uint32_t i = 0; i < lab->node_count; i++)
		endpoints +=
			lab->nodes[i].kind == WEIR_NODE_HOST ? lab->nodes[i].host.endpoints : 0;
	return lab->port_count <= MAX_SIMULATED_PORTS && endpoints <= MAX_SIMULATED_ENDPOINTS;
}

static void run_briefly(struct weir_sim *sim)
{
	struct weir_observed observed = weir_network_observe(&sim->network);
	struct weir_error err = {0};
	json_t *result = NULL;

	weir_sim_advance(sim, WEIR_NEVER, MAX_EVENTS);
	weir_sim_stop(sim, sim->now_ps);

	const struct weir_audit audit = weir_sim_audit(sim);

	CHECK(audit.frames && audit.cells && audit.mbufs);
	observed.tester = (struct weir_tester){.slowdown = 1, .workers = 1, .links = "virtual"};
	observed.audit = &audit;
	observed.elapsed_ps = weir_workload_end_ps(sim->network.run.workload);
	if (succeeded(weir_network_finish(&sim->network, &observed, &result, &err), &err)) {
		succeeded(weir_result_judge(result, &sim->network.spec->profile, &err), &err);
		weir_summary_write(result, nowhere());
		render(result);
	}
	json_decref(result);
}

static void try_out(const struct weir_spec *spec)
{
	struct weir_run_options options = usual;
	struct weir_error err = {0};
	struct weir_sim sim;

	/* `watch` names a collector and a folder. */
	options.unwatched = true;
	if (succeeded(weir_sim_create(&sim, spec, &options, &err), &err) &&
	    succeeded(weir_sim_prepare(&sim, &err), &err))
		run_briefly(&sim);
	weir_sim_destroy(&sim);
}

bool rehearse(const struct weir_spec_source *source)
{
	struct weir_error err = {0};
	struct weir_spec spec;

	if (!succeeded(weir_spec_load(&spec, source, &err), &err))
		return false;
	if (spec.lab.port_count <= MAX_DESCRIBED_PORTS)
		describe(&spec);
	if (spec.profile.job_count > 0 && is_small(&spec.lab))
		try_out(&spec);
	weir_spec_free(&spec);
	return true;
}

json_t *simulate(const char *lab, const char *profile, const struct weir_capture_request *capture)
{
	const struct weir_spec_source source = {.lab_text = lab, .profile_text = profile};
	struct weir_run_options options = usual;
	struct weir_error err;
	struct weir_spec spec;
	json_t *result;

	options.captures = capture;
	options.capture_count = capture != NULL;
	must(weir_spec_load(&spec, &source, &err), &err);
	must(weir_runtime_run(&spec, &options, &result, &err), &err);
	must(weir_result_judge(result, &spec.profile, &err), &err);
	weir_spec_free(&spec);
	return result;
}
