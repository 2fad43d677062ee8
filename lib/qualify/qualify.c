/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the chosen tests, and comes to a verdict. */
#include "qualify/qualify.h"

#include <sys/stat.h>

#include "base/macros.h"
#include "qualify/catalogue.h"
#include "qualify/hidden.h"
#include "qualify/nic_bench.h"
#include "qualify/preflight.h"

struct suite {
	const struct weir_qualify_options *options;
	struct weir_bench bench;
	json_t *result;
	struct weir_error *err;
	unsigned int passed;
	unsigned int failed;
	unsigned int invalid;
	bool out_of_memory;
};

static void set(struct suite *s, json_t *object, const char *key, json_t *value)
{
	s->out_of_memory |= json_object_set_new(object, key, value) != 0;
}

static void add_reason(struct suite *s, json_t *object, json_t *sentence)
{
	s->out_of_memory |=
		json_array_append_new(json_object_get(object, "reasons"), sentence) != 0;
}

/* A lab puts either its switch or its NICs under test. */
static bool suits(const struct weir_bench *bench, const struct weir_test *test)
{
	return ((test->needs & WEIR_NEEDS_NICS) != 0) == (bench->nics != NULL);
}

static bool is_among(const struct suite *s, const struct weir_test_group *group,
		     const struct weir_test *test, const char *const *names, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (weir_test_answers_to(group, test, names[i]) &&
		    (suits(&s->bench, test) || strcmp(names[i], "all") != 0))
			return true;
	}
	return false;
}

/* The priorities to run it for. With none, the case has been skipped. */
static unsigned int priorities_for(struct weir_case *c, const struct weir_test *test)
{
	const struct weir_bench *bench = c->bench;
	unsigned int priorities =
		(test->needs & WEIR_NEEDS_LOSSLESS) != 0 ? weir_lab_lossless(bench->lab) : 1;

	WEIR_FOR_EACH_BIT(p, priorities) {
		if ((test->needs & WEIR_NEEDS_ECN) != 0 && !bench->lab->classes[p].ecn.enabled)
			priorities &= ~(1U << p);
	}
	if (!suits(bench, test))
		weir_case_skip(c, bench->nics != NULL
					  ? "it tests a switch, and the lab has `nics_under_test`"
					  : "it tests NICs, and the lab has no `nics_under_test`");
	else if (bench->port_count < test->ports)
		weir_case_skip(c, "it needs %u ports, and the lab has %u", test->ports,
			       bench->port_count);
	else if (priorities == 0)
		weir_case_skip(c, "the lab has no lossless class%s",
			       (test->needs & WEIR_NEEDS_ECN) != 0 ? " with ECN" : "");
	else if ((test->needs & WEIR_NEEDS_WATCHDOG) != 0 && !bench->dut->sw.watchdog.enabled)
		weir_case_skip(c, "the lab has the watchdog off");
	else if ((test->needs & WEIR_NEEDS_LOSSY) != 0 && weir_bench_lossy_priority(bench) < 0)
		weir_case_skip(c, "the lab has no lossy class");
	else if (bench->nics == NULL)
		weir_case_skip_hidden(c, test);
	return c->skipped ? 0 : priorities;
}

static void keep_capture(struct suite *s, struct weir_case *c, const char *name)
{
	const char *folder = s->options->capture_folder;
	json_t *path = folder != NULL ? json_sprintf("%s/%s.pcap", folder, name) : NULL;
	struct weir_error why;

	if (path == NULL)
		return;
	mkdir(folder, 0777);
	if ((s->bench.nics != NULL ? weir_nic_save_capture : weir_trial_save_capture)(
		    &s->bench, json_string_value(path), &why) == 0)
		set(s, c->test, "capture", json_incref(path));
	else
		weir_case_note(c, "no capture was kept: %s", why.text);
	json_decref(path);
}

/* The capture is of the first priority that fails, and is kept before the next one's trials. */
static int run_case(struct suite *s, struct weir_case *c, const struct weir_test *test)
{
	const bool had_failed = c->failed;
	const int rc = test->run(c);

	/* The preflight had an answer, so a device that now gives none has failed. */
	if (rc == -EHOSTUNREACH)
		weir_case_fail(c, "%s", c->err->text);
	if (c->failed && !had_failed && s->bench.plays > 0)
		keep_capture(s, c, test->name);
	return rc;
}

/* The first priority's figures are the test's own. If there are more, each has its own as well. */
static int run_cases(struct suite *s, struct weir_case *c, const struct weir_test *test)
{
	const unsigned int priorities = priorities_for(c, test);
	int rc = 0;

	c->names_priority = __builtin_popcount(priorities) > 1;
	if (c->names_priority)
		set(s, c->test, "priorities", json_object());
	WEIR_FOR_EACH_BIT(p, priorities) {
		const char key[] = {(char)('0' + p), '\0'};
		json_t *figures =
			json_pack("{s:{}, s:{}, s:{}}", "measured", "expected", "error_bounds");

		if (p == (unsigned int)__builtin_ctz(priorities))
			s->out_of_memory |= json_object_update(c->test, figures) != 0;
		if (c->names_priority)
			set(s, json_object_get(c->test, "priorities"), key, json_incref(figures));
		c->priority = p;
		c->figures = figures;
		rc = rc != 0 ? rc : run_case(s, c, test);
		json_decref(figures);
	}
	s->out_of_memory |= c->out_of_memory;
	return rc == -EHOSTUNREACH ? 0 : rc;
}

/* A failure stands even if a later trial was spoiled. */
static const char *judge(struct suite *s, struct weir_case *c, int rc, bool required)
{
	if (rc != 0)
		add_reason(s, c->test, json_string(c->err->text));
	if (c->skipped && required)
		add_reason(s, c->test, json_string("it is required, and cannot be skipped"));
	if (c->failed || (c->skipped && required)) {
		s->failed++;
		return "fail";
	}
	if (rc != 0) {
		s->invalid++;
		return "invalid";
	}
	s->passed += !c->skipped;
	return c->skipped ? "skip" : "pass";
}

static int run_test(struct suite *s, const struct weir_test_group *group,
		    const struct weir_test *test, bool required, struct weir_error *err)
{
	const struct weir_run_observer *observer = &s->options->stage.run->observer;
	const double start_s = weir_wall_s();
	struct weir_case c = {.bench = &s->bench, .err = err};
	struct weir_error line;

	/* So that a test does the same whichever others are run. */
	s->bench.plays = 0;
	c.test = json_pack("{s:n, s:s, s:[], s:{}, s:{}, s:{}, s:[], s:n}", "verdict", "group",
			   group->name, "reasons", "measured", "expected", "error_bounds", "notes",
			   "capture");
	set(s, json_object_get(s->result, "tests"), test->name, c.test);
	if (s->out_of_memory)
		return WEIR_NO_MEMORY(err);

	const int rc = run_cases(s, &c, test);
	const char *verdict = judge(s, &c, rc, required);

	set(s, c.test, "verdict", json_string(verdict));
	set(s, c.test, "trials", json_integer((json_int_t)s->bench.plays));
	set(s, c.test, "wall_s", json_real(weir_wall_s() - start_s));
	if (s->options->command != NULL)
		set(s, c.test, "repeat",
		    json_sprintf("%s %s%s", s->options->command, test->name,
				 s->options->command_ending ?: "")
			    ?: json_null());
	if (verdict[0] == 'f' || verdict[0] == 'i')
		add_reason(s, s->result,
			   json_sprintf("%s: %s", test->name,
					json_string_value(json_array_get(
						json_object_get(c.test, "reasons"), 0))));
	weir_error_set(&line, "%s: %s", test->name, verdict);
	if (observer->notice != NULL && s->bench.live)
		observer->notice(observer->context, line.text);
	return rc == -EAGAIN ? 0 : rc;
}

static int run_tests(void *context)
{
	struct suite *s = context;
	const struct weir_qualify_options *options = s->options;
	const struct weir_run_observer *observer = &options->stage.run->observer;
	int rc = 0;

	if (observer->started != NULL)
		observer->started(observer->context);
	if (observer->notice != NULL && s->bench.nics != NULL && s->bench.stage == NULL)
		observer->notice(observer->context,
				 "forwarding, and waiting for the NICs' traffic");
	for (const struct weir_test_group *group = weir_test_groups; group->name != NULL; group++) {
		for (const struct weir_test *test = group->tests; rc == 0 && test->name != NULL;
		     test++) {
			const bool required = is_among(s, group, test, options->required,
						       options->required_count);

			if (options->name_count == 0 ? suits(&s->bench, test)
						     : is_among(s, group, test, options->names,
								options->name_count)) {
				rc = run_test(s, group, test, required, s->err);
			} else if (required) {
				s->failed++;
				add_reason(s, s->result,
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
		add_reason(s, s->result, json_string("every test was skipped"));
	set(s, s->result, "verdict",
	    json_string(s->failed > 0 || nothing ? "fail"
			: s->invalid > 0	 ? "invalid"
						 : "pass"));
}

static int set_up(struct suite *s, const struct weir_spec_source *source,
		  const struct weir_spec *spec, struct weir_error *err)
{
	const struct weir_qualify_options *options = s->options;
	struct weir_bench *bench = &s->bench;
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < options->name_count + options->required_count; i++)
		rc = weir_test_check_name(i < options->name_count
						  ? options->names[i]
						  : options->required[i - options->name_count],
					  err);
	if (rc != 0)
		return rc;
	*bench = (struct weir_bench){
		.source = source,
		.spec = spec,
		.lab = &spec->lab,
		.live = options->stage.live,
		.slowdown = options->stage.live ? options->stage.run->slowdown : 1,
		.seed = options->stage.run->seed,
	};
	if (spec->lab.nics != NULL)
		return weir_nic_bench_open(bench, &options->stage, options->traffic, err);
	if (options->traffic != NULL)
		return WEIR_FAIL(err, EINVAL,
				 "--traffic is for the NIC tests, and %s has no `nics_under_test`",
				 spec->lab.path);
	if ((rc = weir_bench_find_ports(bench, err)) != 0)
		return rc;
	bench->port_count = RTE_MIN(bench->port_count, (unsigned int)WEIR_TRIAL_PORTS);
	rc = weir_stage_open(&bench->stage, spec, &options->stage, err);
	return rc != 0 ? rc : weir_preflight(bench, err);
}

int weir_qualify(const struct weir_spec_source *source, const struct weir_spec *spec,
		 const struct weir_qualify_options *options, json_t **result,
		 struct weir_error *err)
{
	struct suite s = {.options = options, .err = err};
	int rc = set_up(&s, source, spec, err);
	const double start_s = weir_wall_s();

	if (rc == 0) {
		s.result = json_pack("{s:i, s:s, s:I, s:s, s:f, s:n, s:[], s:n, s:{}, s:O}",
				     "format", WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "seed",
				     (json_int_t)s.bench.seed, "clock",
				     weir_clock_name(s.bench.live, s.bench.slowdown), "slowdown",
				     s.bench.slowdown, "verdict", "reasons", "wall_s", "tests",
				     "lab", spec->lab_settings);
		rc = s.bench.nics != NULL ? weir_nic_bench_serve(&s.bench, run_tests, &s, err)
					  : run_tests(&s);
		set(&s, s.result, "wall_s", json_real(weir_wall_s() - start_s));
		conclude(&s);
		/* The verdict says that it was interrupted. */
		rc = rc == -EINTR ? 0 : rc;
	}
	weir_bench_free(&s.bench);
	weir_nic_bench_close(s.bench.nics);
	*result = s.result;
	return s.out_of_memory ? WEIR_NO_MEMORY(err) : rc;
}
