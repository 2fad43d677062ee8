/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/coverage.h"

#include <glib.h>

#include "qualify/harness/parallel_cases.h"

/* After this many invalid cases in a row, the tester will do no better on the ports that remain. */
#define MOST_INVALID 4

/* One run of the test's code, on a subset of the ports that is numbered by role. */
struct run {
	struct weir_coverage *coverage;
	struct weir_roles roles;
	uint32_t hosts[WEIR_TRIAL_PORTS];
	struct weir_tester_setup subset;
	struct weir_case c;
	struct weir_error err;
	int rc;
};

static void open_run(struct run *run, struct weir_coverage *coverage,
		     const struct weir_roles *roles)
{
	const bool has_all_ports =
		coverage->tester->nics != NULL || coverage->test->coverage == WEIR_COVERS_FABRIC;

	*run = (struct run){.coverage = coverage, .roles = *roles};
	for (unsigned int i = 0; i < roles->count; i++)
		run->hosts[i] = coverage->tester->hosts[roles->ports[i]];
	run->subset = weir_tester_subset(coverage->tester, run->hosts, roles->count);
	if (coverage->tester->fabric != NULL && !has_all_ports) {
		const unsigned int role = RTE_MIN(coverage->test->role, roles->count - 1);

		run->subset.dut = &run->subset.lab->nodes[weir_dut_port(&run->subset, role)->node];
	}
	run->c = (struct weir_case){
		.tester = has_all_ports ? coverage->tester : &run->subset,
		.on_failure = coverage->on_failure,
		.context = coverage->context,
		.priority = coverage->priority,
		.names_priority = coverage->names_priority,
		.err = &run->err,
		.test = weir_case_new_entry(),
	};
}

/* Why the lab does not say enough for this case to judge the device; or NULL. */
static const char *lab_shortcoming(const struct weir_case *c, const struct weir_test *test)
{
	const bool lossless = (test->needs & WEIR_NEEDS_LOSSLESS) != 0;
	const unsigned int priority =
		lossless ? c->priority : RTE_MAX(weir_dut_lossy_priority(c->tester), 0) + 0U;

	if (lossless && !test->all_priorities && !weir_tester_can_send(c->tester, priority))
		return "no DSCP maps to the class, or the device remaps its PCP";
	if ((test->needs & WEIR_NEEDS_KNOWN_BUFFER) != 0 &&
	    weir_dut_class(c->tester, test->role, priority)->estimated)
		return "the lab's buffer settings for the class are only estimated";
	return NULL;
}

static void run_case(void *context)
{
	struct run *run = context;
	const struct weir_coverage *coverage = run->coverage;
	const char *obstacle = weir_roles_exemption(
		coverage->tester, coverage->test, coverage->priority,
		run->roles.ports[RTE_MIN(coverage->test->role, run->roles.count - 1)]);

	if (obstacle == NULL && run->roles.count >= coverage->test->ports)
		obstacle = lab_shortcoming(&run->c, coverage->test);
	if (obstacle != NULL)
		weir_case_skip(&run->c, "%s", obstacle);
	else if (run->roles.count < coverage->test->ports)
		weir_case_skip(&run->c, "it needs %u ports, and the lab lets only %u take part",
			       coverage->test->ports, run->roles.count);
	else
		run->rc = weir_case_conclude(&run->c, coverage->test->run(&run->c));
	if (run->c.failed && weir_test_crosses_fabric(coverage->test, coverage->tester) &&
	    weir_tester_crosses_fabric(&run->subset))
		weir_case_note(&run->c, "its frames crossed other switches, and the fault may be "
					"there: run the test group `fabric` to locate it");
	if (run->c.failed)
		coverage->on_failure(coverage->context, &run->c);
}

/* Hands the run's entry over to *finding. Returns an error that ends the suite. */
static int close_run(struct run *run, struct weir_port_finding *finding)
{
	*finding = (struct weir_port_finding){
		.outcome = run->c.failed    ? WEIR_OUTCOME_FAIL
			   : run->rc != 0   ? WEIR_OUTCOME_INVALID
			   : run->c.skipped ? WEIR_OUTCOME_SKIP
					    : WEIR_OUTCOME_PASS,
		.entry = run->c.test,
		.roles = run->roles,
		.used_roles = run->subset.used_ports,
	};
	if (run->rc == 0 || run->rc == -EAGAIN)
		return 0;
	*run->coverage->err = run->err;
	return run->rc;
}

int weir_coverage_retry(struct weir_coverage *coverage, const struct weir_roles *roles,
			struct weir_port_finding *finding)
{
	struct run run;

	open_run(&run, coverage, roles);
	run_case(&run);
	return close_run(&run, finding);
}

/* A test of a group has one finding for all the ports that it covered. */
static void share(struct weir_coverage *coverage, const struct weir_port_finding *finding)
{
	const struct weir_test *test = coverage->test;

	for (unsigned int role = test->role; role < finding->roles.count; role++) {
		struct weir_port_finding *other = &coverage->findings[finding->roles.ports[role]];

		if (other == finding || other->outcome >= finding->outcome)
			continue;
		json_decref(other->entry);
		*other = *finding;
		json_incref(other->entry);
	}
}

/* Cases that are run at the same time. No two share a port. */
struct batch {
	struct run *runs;
	struct weir_parallel_case *tasks;
	unsigned int *ports; /* under test */
	bool *taken; /* by port */
	unsigned int count;
};

static bool take_ports(struct batch *batch, const struct weir_roles *roles)
{
	for (unsigned int i = 0; i < roles->count; i++) {
		if (batch->taken[roles->ports[i]])
			return false;
	}
	for (unsigned int i = 0; i < roles->count; i++)
		batch->taken[roles->ports[i]] = true;
	return true;
}

/* Plans cases for the next ports that have no finding yet. */
static void fill_batch(struct weir_coverage *coverage, struct batch *batch)
{
	const struct weir_tester_setup *tester = coverage->tester;
	const unsigned int most =
		coverage->test->coverage == WEIR_COVERS_PORTS_AT_ONCE ? tester->port_count : 1;

	batch->count = 0;
	memset(batch->taken, 0, tester->port_count * sizeof(*batch->taken));
	for (unsigned int n = 0; n < tester->port_count && batch->count < most; n++) {
		const unsigned int port = weir_coverage_port(coverage, n);

		if (coverage->findings[port].outcome != WEIR_OUTCOME_NONE)
			continue;

		const struct weir_roles roles =
			weir_roles_choose(tester, coverage->test, coverage->priority, port, NULL);
		struct run *run = &batch->runs[batch->count];

		if (!take_ports(batch, &roles))
			continue;
		open_run(run, coverage, &roles);
		batch->ports[batch->count] = port;
		batch->tasks[batch->count++] =
			(struct weir_parallel_case){&run->subset, run_case, run};
	}
}

/* Counts in *invalid the cases in a row that were invalid. */
static int run_batch(struct weir_coverage *coverage, struct batch *batch, unsigned int *invalid)
{
	const struct weir_test *test = coverage->test;
	int rc = 0;

	fill_batch(coverage, batch);
	weir_parallel_cases_run(batch->tasks, batch->count, weir_trial_run_together);

	for (unsigned int i = 0; i < batch->count; i++) {
		struct weir_port_finding *finding = &coverage->findings[batch->ports[i]];

		rc = close_run(&batch->runs[i], finding) ?: rc;
		*invalid = finding->outcome == WEIR_OUTCOME_INVALID ? *invalid + 1 : 0;
		if (weir_roles_exemption(coverage->tester, test, coverage->priority,
					 batch->ports[i]) != NULL)
			finding->outcome = WEIR_OUTCOME_EXEMPT;
		else if (!weir_test_is_by_port(test))
			share(coverage, finding);
	}
	return rc;
}

/* The one case of a test of the whole fabric counts as the first port's. */
static int run_on_fabric(struct weir_coverage *coverage)
{
	struct run run;

	open_run(&run, coverage, &(struct weir_roles){0});

	const char *obstacle = lab_shortcoming(&run.c, coverage->test);

	if (obstacle != NULL)
		weir_case_skip(&run.c, "%s", obstacle);
	else
		run.rc = weir_case_conclude(&run.c, coverage->test->run(&run.c));
	return close_run(&run, &coverage->findings[0]);
}

static int run_on_ports(struct weir_coverage *coverage)
{
	const unsigned int ports = coverage->tester->port_count;
	struct batch batch = {
		.runs = g_new0(struct run, ports),
		.tasks = g_new0(struct weir_parallel_case, ports),
		.ports = g_new0(unsigned int, ports),
		.taken = g_new0(bool, ports),
	};
	unsigned int invalid = 0;
	int rc = 0;

	while (rc == 0 && invalid < MOST_INVALID) {
		rc = run_batch(coverage, &batch, &invalid);
		if (batch.count == 0 || coverage->test->coverage == WEIR_COVERS_SWITCH)
			break;
	}
	g_free(batch.runs);
	g_free(batch.tasks);
	g_free(batch.ports);
	g_free(batch.taken);
	return rc;
}

int weir_coverage_run(struct weir_coverage *coverage)
{
	coverage->findings = g_new0(struct weir_port_finding, coverage->tester->port_count);
	return coverage->test->coverage == WEIR_COVERS_FABRIC ? run_on_fabric(coverage)
							      : run_on_ports(coverage);
}

void weir_coverage_free(struct weir_coverage *coverage)
{
	for (unsigned int i = 0; i < coverage->tester->port_count; i++)
		json_decref(coverage->findings[i].entry);
	g_free(coverage->findings);
}
