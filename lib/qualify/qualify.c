/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the chosen tests, and comes to a verdict. */
#include "qualify/qualify.h"

#include <glib.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "base/wall_clock.h"
#include "qualify/catalogue.h"
#include "qualify/fabric/paths.h"
#include "qualify/harness/findings.h"
#include "qualify/harness/isolate.h"
#include "qualify/harness/nic_limits.h"
#include "qualify/harness/preflight.h"
#include "qualify/learn/learn.h"
#include "qualify/nic/nic_tester.h"
#include "spec/credit_plan.h"
#include "text/json_text.h"

struct suite {
	const struct weir_qualify_options *options;
	struct weir_tester_setup tester;
	json_t *result;
	struct weir_error *err;
	unsigned int passed;
	unsigned int failed;
	unsigned int invalid;
};

static void add_reason(json_t *object, json_t *sentence)
{
	json_array_append_new(json_object_get(object, "reasons"), sentence);
}

/* A lab puts its switch, its fabric or its NICs under test. Why this test cannot run; or NULL. */
static const char *mismatch(const struct weir_tester_setup *tester, const struct weir_test *test)
{
	if ((test->needs & WEIR_NEEDS_NICS) != 0)
		return tester->nics == NULL ? "it tests NICs, and the lab has no `nics_under_test`"
					    : NULL;
	if (tester->nics != NULL)
		return "it tests a switch, and the lab has `nics_under_test`";
	if ((test->needs & WEIR_NEEDS_TRIMMING) != 0 && weir_dut_trimming(tester) == 0)
		return "the lab has no class that trims";
	if (tester->fabric == NULL && test->coverage == WEIR_COVERS_FABRIC)
		return "it tests a fabric, and the lab has one switch";
	if (tester->fabric != NULL && (test->needs & WEIR_NEEDS_ONE_SWITCH) != 0)
		return "it tests a switch by itself, and the lab has several";
	return NULL;
}

/* Whether "all" includes the test. In a fabric, it leaves out those that take each port in turn. */
static bool suits(const struct weir_tester_setup *tester, const struct weir_test *test)
{
	return mismatch(tester, test) == NULL && !test->is_benchmark &&
	       (tester->fabric == NULL || test->fabric_ports != 0 ||
		test->coverage == WEIR_COVERS_FABRIC ||
		test->coverage == WEIR_COVERS_PORTS_AT_ONCE);
}

static bool is_among(const struct suite *s, const struct weir_test_group *group,
		     const struct weir_test *test, const char *const *names, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (weir_test_answers_to(group, test, names[i]) &&
		    (suits(&s->tester, test) || strcmp(names[i], "all") != 0))
			return true;
	}
	return false;
}

static bool lacks_counters(const struct weir_tester_setup *tester, const struct weir_test *test)
{
	return (test->needs & WEIR_NEEDS_COUNTERS) != 0 && tester->live && tester->device == NULL;
}

/* Without --dut, a test that needs it is required only by its own name, or as "counters". */
static bool is_required(const struct suite *s, const struct weir_test_group *group,
			const struct weir_test *test)
{
	const char *const *names = s->options->required;

	for (unsigned int i = 0; i < s->options->required_count; i++) {
		if (is_among(s, group, test, &names[i], 1) &&
		    !(lacks_counters(&s->tester, test) && strcmp(names[i], test->name) != 0 &&
		      strcmp(names[i], "counters") != 0))
			return true;
	}
	return false;
}

/* Whether any port has the ECN or the watchdog that the test needs, for this priority. */
static bool has_feature(const struct weir_tester_setup *tester, const struct weir_test *test,
			unsigned int priority)
{
	for (unsigned int port = 0; port < tester->port_count; port++) {
		const struct weir_class_spec *class = weir_dut_class(tester, port, priority);

		if (((test->needs & WEIR_NEEDS_ECN) == 0 || class->ecn.enabled) &&
		    ((test->needs & WEIR_NEEDS_WATCHDOG) == 0 || class->watchdog))
			return true;
	}
	return false;
}

static bool has_watchdog(const struct weir_tester_setup *tester)
{
	return tester->fabric != NULL ? tester->fabric->hold_limit_ps != WEIR_NEVER
				      : tester->dut->sw.watchdog.enabled;
}

/* The mask of priorities to run the test for. If it is empty, the case has been skipped. */
static unsigned int priorities_for(struct weir_case *c, const struct weir_test *test)
{
	const struct weir_tester_setup *tester = c->tester;
	unsigned int priorities =
		(test->needs & WEIR_NEEDS_LOSSLESS) != 0 ? weir_lab_lossless(tester->lab) : 1;

	if ((test->needs & WEIR_NEEDS_TRIMMING) != 0 && tester->nics == NULL)
		priorities = weir_dut_trimming(tester);
	for (unsigned int p = 0; p < WEIR_PRIORITIES && tester->nics == NULL; p++) {
		if (test->also_without_pfc && weir_tester_can_send(tester, p))
			priorities |= 1U << p;
		if (!has_feature(tester, test, p) || tester->lab->classes[p].is_further_channel)
			priorities &= ~(1U << p);
	}
	if (test->all_priorities)
		priorities &= -priorities;
	if (mismatch(tester, test) != NULL)
		weir_case_skip(c, "%s", mismatch(tester, test));
	else if (test->coverage == WEIR_COVERS_FABRIC && tester->fabric->takes_detours)
		weir_case_skip(c, "flows take random detours, so the hosts cannot know which links "
				  "they use: test with fabric.routing = \"minimal\"");
	else if (lacks_counters(tester, test))
		weir_case_skip(c,
			       "it reads the device's own counters, which needs --dut %s=ADDRESS",
			       tester->dut->name);
	else if (tester->port_count < test->ports)
		weir_case_skip(c, "it needs %u ports, and the lab has %u", test->ports,
			       tester->port_count);
	else if (priorities == 0)
		weir_case_skip(c, "the lab has no %sclass%s",
			       test->also_without_pfc ? "" : "lossless ",
			       (test->needs & WEIR_NEEDS_ECN) != 0 ? " with ECN"
			       : (test->needs & WEIR_NEEDS_WATCHDOG) != 0 &&
					       weir_lab_lossless(tester->lab) != 0
				       ? " with a watchdog"
				       : "");
	else if ((test->needs & WEIR_NEEDS_WATCHDOG) != 0 && !has_watchdog(tester))
		weir_case_skip(c, "the lab has the watchdog off");
	else if ((test->needs & WEIR_NEEDS_LOSSY) != 0 && weir_dut_lossy_priority(tester) < 0)
		weir_case_skip(c, "the lab has no lossy class");
	else if (tester->nics == NULL)
		weir_case_skip_if_nic_limited(c, test);
	return c->skipped ? 0 : priorities;
}

/* One test, over all its priorities and ports. */
struct test_run {
	struct suite *suite;
	const struct weir_test *test;
	json_t *entry;
	enum weir_outcome outcome;
	enum weir_outcome *port_outcomes; /* the highest of each port's */
	bool skipped_priority; /* some priority could be tested at no port */
	bool skipped_port; /* some port that the test applies to could not be tested */
	bool tried_capture;
};

/* Saves a capture of the first case that fails, before the next trial overwrites its frames. */
static void keep_capture(void *context, struct weir_case *c)
{
	struct test_run *run = context;
	struct suite *s = run->suite;
	const char *folder = s->options->capture_folder;
	struct weir_error why;

	if (run->tried_capture || folder == NULL || s->tester.trials == 0)
		return;
	run->tried_capture = true;

	json_t *path = json_sprintf("%s/%s.pcap", folder, run->test->name);

	if (path == NULL)
		return;
	mkdir(folder, 0777);
	if ((s->tester.nics != NULL ? weir_nic_save_capture : weir_trial_save_capture)(
		    c->tester, json_string_value(path), &why) == 0)
		json_object_set_new(run->entry, "capture", json_incref(path));
	else
		weir_case_note(c, "no capture was kept: %s", why.text);
	json_decref(path);
}

/* The first priority's figures become the test's. With several, each is also under `priorities`. */
static void record(struct test_run *run, const struct weir_coverage *coverage)
{
	struct suite *s = run->suite;
	const enum weir_outcome outcome = weir_findings_outcome(coverage);
	const char key[] = {(char)('0' + coverage->priority), '\0'};
	json_t *figures = weir_findings_figures(coverage);

	run->skipped_port |= json_array_size(json_object_get(figures, "skipped_ports")) > 0;
	weir_findings_move_ports(figures, run->entry);
	if (run->outcome == WEIR_OUTCOME_NONE)
		json_object_update(run->entry, figures);
	if (coverage->names_priority)
		json_object_set_new(json_object_get(run->entry, "priorities"), key,
				    json_incref(figures));
	json_decref(figures);
	weir_findings_explain(coverage, run->entry);
	run->outcome = RTE_MAX(run->outcome, outcome);
	run->skipped_priority |= outcome == WEIR_OUTCOME_SKIP;
	for (unsigned int port = 0; port < s->tester.port_count; port++) {
		const enum weir_outcome own = coverage->findings[port].outcome;

		run->skipped_port |= own == WEIR_OUTCOME_SKIP;
		run->port_outcomes[port] = RTE_MAX(run->port_outcomes[port], own);
	}
}

static int run_priorities(struct test_run *run, struct weir_error *err)
{
	struct suite *s = run->suite;
	struct weir_case whole = {.tester = &s->tester, .test = run->entry};
	const unsigned int priorities = priorities_for(&whole, run->test);
	const unsigned int lossless = priorities & weir_lab_lossless(s->tester.lab);
	const bool several = __builtin_popcount(priorities) > 1;
	int rc = 0;

	if (several)
		json_object_set_new(run->entry, "priorities", json_object());
	/* Lossless priorities go first, because the first gives the test its own figures. */
	WEIR_FOR_EACH_BIT(turn, lossless | (priorities & ~lossless) << WEIR_PRIORITIES) {
		struct weir_coverage coverage = {
			.tester = &s->tester,
			.test = run->test,
			.priority = turn % WEIR_PRIORITIES,
			.names_priority = several,
			.on_failure = keep_capture,
			.context = run,
			.err = err,
		};

		if (rc != 0)
			continue;
		rc = weir_coverage_run(&coverage) ?: weir_coverage_isolate_faults(&coverage);
		record(run, &coverage);
		weir_coverage_free(&coverage);
	}
	return rc;
}

/* A failure stands even if a later trial was spoiled. */
static const char *judge(struct test_run *run, int rc, bool required)
{
	struct suite *s = run->suite;
	enum weir_outcome outcome = run->outcome;

	if (rc != 0 && outcome < WEIR_OUTCOME_INVALID) {
		add_reason(run->entry, weir_json_text("%s", s->err->text));
		outcome = WEIR_OUTCOME_INVALID;
	}
	if (outcome == WEIR_OUTCOME_PASS && run->skipped_priority)
		outcome = WEIR_OUTCOME_SKIP;
	if (outcome < WEIR_OUTCOME_PASS && required) {
		add_reason(run->entry, json_string("it is required, and cannot be skipped"));
		outcome = WEIR_OUTCOME_FAIL;
	} else if (outcome == WEIR_OUTCOME_PASS && run->skipped_port && required) {
		add_reason(run->entry,
			   json_string("it is required, and could not test every port"));
		outcome = WEIR_OUTCOME_FAIL;
	}
	s->passed += outcome == WEIR_OUTCOME_PASS;
	s->failed += outcome == WEIR_OUTCOME_FAIL;
	s->invalid += outcome == WEIR_OUTCOME_INVALID;
	return weir_outcome_name(outcome);
}

static json_t *begin_entry(struct suite *s, const char *group, const char *name)
{
	json_t *entry = json_pack("{s:n, s:s, s:[], s:[], s:[], s:[], s:{}, s:{}, s:{}, s:[], s:n}",
				  "verdict", "group", group, "reasons", "ports", "failed_ports",
				  "skipped_ports", "measured", "expected", "error_bounds", "notes",
				  "capture");

	/* Seeds follow this count, so a test repeats exactly whichever others are run. */
	s->tester.trials = 0;
	json_object_set_new(json_object_get(s->result, "tests"), name, entry);
	return entry;
}

static void end_entry(struct suite *s, json_t *entry, const char *name, const char *verdict,
		      double start_s)
{
	const struct weir_run_observer *observer = &s->options->testbed.run->observer;
	struct weir_error line;

	json_object_set_new(entry, "verdict", json_string(verdict));
	json_object_set_new(entry, "trials", json_integer((json_int_t)s->tester.trials));
	json_object_set_new(entry, "wall_s", json_real(weir_wall_s() - start_s));
	if (verdict[0] == 'f' || verdict[0] == 'i')
		add_reason(s->result, json_sprintf("%s: %s", name,
						   json_string_value(json_array_get(
							   json_object_get(entry, "reasons"), 0))));
	weir_error_set(&line, "%s: %s", name, verdict);
	if (observer->notice != NULL && s->tester.live)
		observer->notice(observer->context, line.text);
}

static int run_test(struct suite *s, const struct weir_test_group *group,
		    const struct weir_test *test, bool required, struct weir_error *err)
{
	const double start_s = weir_wall_s();
	struct test_run run = {
		.suite = s, .test = test, .entry = begin_entry(s, group->name, test->name)};

	json_object_set_new(run.entry, "summary", json_string(test->summary));
	run.port_outcomes = g_new0(enum weir_outcome, s->tester.port_count);

	const int rc = run_priorities(&run, err);
	const char *verdict = judge(&run, rc, required);

	if (test->coverage != WEIR_COVERS_FABRIC)
		weir_findings_list_ports(&s->tester, test, run.port_outcomes, run.entry);
	g_free(run.port_outcomes);
	end_entry(s, run.entry, test->name, verdict, start_s);
	if (s->options->command != NULL)
		json_object_set_new(run.entry, "repeat",
				    json_sprintf("%s %s%s", s->options->command, test->name,
						 s->options->command_ending ?: "")
					    ?: json_null());
	return rc;
}

/* Each step of learning is a test of the result. */
static int run_learner(struct suite *s)
{
	struct weir_learner *learner = s->options->learner;
	int rc = 0;

	for (const struct weir_learn_step *step = weir_learn_steps;
	     rc == 0 && step->name != NULL && weir_learner_can_go_on(learner); step++) {
		const double start_s = weir_wall_s();
		struct test_run run = {.suite = s,
				       .entry = begin_entry(s, step->group, step->name)};

		json_object_set_new(run.entry, "summary", json_string(step->summary));
		rc = weir_learner_take_step(learner, step, run.entry, &run.outcome, s->err);
		end_entry(s, run.entry, step->name, judge(&run, rc, false), start_s);
	}
	weir_learner_describe(learner, s->result);
	return rc;
}

static int run_tests(void *context)
{
	struct suite *s = context;
	const struct weir_qualify_options *options = s->options;
	const struct weir_run_observer *observer = &options->testbed.run->observer;
	int rc = 0;

	if (observer->started != NULL)
		observer->started(observer->context);
	if (options->learner != NULL)
		return run_learner(s);
	if (observer->notice != NULL && s->tester.nics != NULL && s->tester.testbed == NULL)
		observer->notice(observer->context,
				 "forwarding, and waiting for the NICs' traffic");
	for (const struct weir_test_group *group = weir_test_groups; group->name != NULL; group++) {
		for (const struct weir_test *test = group->tests; rc == 0 && test->name != NULL;
		     test++) {
			const bool required = is_required(s, group, test);

			if (options->name_count == 0 ? suits(&s->tester, test)
						     : is_among(s, group, test, options->names,
								options->name_count)) {
				rc = run_test(s, group, test, required, s->err);
			} else if (required) {
				s->failed++;
				add_reason(s->result,
					   json_sprintf("%s: it is required, and was not run",
							test->name));
			}
		}
	}
	return rc;
}

static void conclude(struct suite *s)
{
	const bool nothing = s->passed + s->failed + s->invalid == 0;

	if (nothing)
		add_reason(s->result, json_string("every test was skipped"));
	json_object_set_new(s->result, "verdict",
			    json_string(s->failed > 0 || nothing ? "fail"
					: s->invalid > 0	 ? "invalid"
								 : "pass"));
}

static int set_up(struct suite *s, const struct weir_spec *spec, struct weir_error *err)
{
	const struct weir_qualify_options *options = s->options;
	struct weir_tester_setup *tester = &s->tester;
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < options->name_count + options->required_count; i++)
		rc = weir_test_check_name(i < options->name_count
						  ? options->names[i]
						  : options->required[i - options->name_count],
					  err);
	if (rc != 0)
		return rc;

	/* Only the testbed gets the lab as it was given. A learner's tester has just its wiring. */
	const struct weir_spec *known =
		options->learner != NULL ? weir_learner_spec(options->learner) : spec;

	*tester = (struct weir_tester_setup){
		.spec = known,
		.lab = &known->lab,
		.live = options->testbed.live,
		.slowdown = options->testbed.live ? options->testbed.run->slowdown : 1,
		.device = options->device,
		.scale = options->scale,
		.link_command = options->link_command,
		.link_command_timeout_s = options->link_command_timeout_s,
		.stop = options->testbed.run->stop,
		.seed = options->testbed.run->seed,
	};
	if (spec->lab.nics != NULL)
		return weir_nic_tester_open(tester, &options->testbed, options->traffic, err);
	if (options->traffic != NULL)
		return WEIR_FAIL(err, EINVAL,
				 "--traffic is for the NIC tests, and %s has no `nics_under_test`",
				 spec->lab.path);
	if ((rc = weir_tester_find_ports(tester, err)) != 0)
		return rc;
	rc = weir_testbed_open(&tester->testbed, spec, &options->testbed, err);
	if (rc == 0 && options->learner != NULL)
		rc = weir_learner_attach(options->learner, tester, err);
	return rc != 0 ? rc : weir_preflight(tester, err);
}

static int refuse_credits(const struct weir_lab *lab, struct weir_error *err)
{
	const unsigned int credited = weir_lab_credited(lab);

	if (credited == 0)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "%s: class %s has credits, which only weir's own nodes speak, and the "
			 "tests are for switches with PFC; set its flow_control to \"pfc\"",
			 lab->path, lab->classes[__builtin_ctz(credited)].name);
}

int weir_qualify(const struct weir_spec *spec, const struct weir_qualify_options *options,
		 json_t **result, struct weir_error *err)
{
	struct suite s = {.options = options, .err = err};
	const struct weir_run_observer *observer = &options->testbed.run->observer;
	int rc = refuse_credits(&spec->lab, err) ?: set_up(&s, spec, err);

	if (rc == 0 && observer->opened != NULL)
		rc = observer->opened(observer->context, err);

	const double start_s = weir_wall_s();

	if (rc == 0) {
		s.result = json_pack("{s:i, s:s, s:I, s:s, s:f, s:n, s:[], s:n, s:{}, s:O}",
				     "format", WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "seed",
				     (json_int_t)s.tester.seed, "clock",
				     weir_clock_name(s.tester.live, s.tester.slowdown), "slowdown",
				     s.tester.slowdown, "verdict", "reasons", "wall_s", "tests",
				     "lab", spec->lab_settings);
		rc = s.tester.nics != NULL ? weir_nic_tester_serve(&s.tester, run_tests, &s, err)
					   : run_tests(&s);
		json_object_set_new(s.result, "wall_s", json_real(weir_wall_s() - start_s));
		conclude(&s);
		if (observer->measured != NULL)
			observer->measured(observer->context);
		/* The verdict says that it was interrupted. */
		rc = rc == -EINTR ? 0 : rc;
	}
	if (s.tester.fabric != NULL)
		weir_paths_free(s.tester.fabric->paths);
	weir_tester_free(&s.tester);
	weir_trial_state_free(s.tester.latest);
	weir_nic_tester_close(s.tester.nics);
	*result = s.result;
	return rc;
}
