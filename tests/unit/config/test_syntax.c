/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "reader/loader.h"

static void what_editors_and_people_write_is_read(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD("\ufeffformat: 1.0\r\n"
		     "/* \"a { */ fabric = { topology = \"STAR\", hosts = \"2\" } // it's 100G\r"
		     "defaults = { speed = \" 25 gbit/s\"; trunk = [10, \"20 - 21\", ]; obey_pfc = "
		     "FALSE;\n"
		     "             buffer = { size = 5000000000; alpha = 1; }; };\n"
		     "# no newline",
		     NULL, NULL);

	assert_int_equal(spec.lab.node_count, 3);
	assert_int_equal(port_of(&spec, "h1")->speed_bps, 25000000000);
	assert_false(port_of(&spec, "h1")->obey_pfc);
	assert_int_equal(port_of(&spec, "s0.p0")->trunk[0], 1 << 10 | 1 << 20 | 1 << 21);
	assert_int_equal(spec.lab.nodes[0].sw.buffer.size_bytes, 5000000000);
	assert_true(spec.lab.nodes[0].sw.buffer.alpha == 1);
	weir_spec_free(&spec);
}

static void nothing_is_misread_in_silence(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"lab.cfg:6: tester.ring_slots: found 4294967552,",
		 {.lab = STAR "tester = { ring_slots = 4294967552; };"}},
		{"found 4294967295,", {.lab = STAR "tester = { ring_slots = 0xFFFFFFFF; };"}},
		{"lab.cfg:6: 99999999999999999999 is too large",
		 {.lab = STAR "x = 99999999999999999999;"}},
		{"1e999 is not a number", {.lab = STAR "x = 1e999;"}},
		{". is not a number", {.lab = STAR "tester = { catch_up = .; };"}},
		{"100G is not a number; a value with a unit",
		 {.lab = STAR "defaults = { speed = 100G; };"}},
		{"found pcp where a value belongs", {.lab = STAR "defaults = { trust = pcp; };"}},
		{"straight double quotes", {.lab = STAR "defaults = { trust = 'pcp'; };"}},
		{"lab.cfg:7: a comma is missing",
		 {.lab = STAR "defaults = { trunk = [\"1\"\n\"2\"]; };"}},
		{"lab.cfg:6: a string has no closing quote", {.lab = STAR "x = \"a;\ny = \"b\";"}},
		{"may not hold", {.lab = STAR "x = \"a\\x00b\";"}},
		{"without control characters", {.lab = STAR "x = \"a\\x1b\";"}},
		{"must be UTF-8", {.lab = STAR "x = \"\\xff\";"}},
		{"lab.cfg:6: this comment has no closing", {.lab = STAR "/* defaults = {};\n\n"}},
		{"@include is not supported", {.lab = STAR "@include \".\"\n"}},
		{"lab.cfg:6: what opens here has no closing }",
		 {.lab = STAR "defaults = {\nmtu = 1500;\n"}},
		{"found }, but what line 6 opened needs ]", {.lab = STAR "x = [1, 2};"}},
		{"closes nothing", {.lab = STAR "};"}},
		{"nested too deeply",
		 {.lab = STAR "x = ((((((((((((((((((((1))))))))))))))))))));"}},
		{"lab.cfg:6: duplicate setting name in: format = 1;", {.lab = STAR "format = 1;"}},
		{"lab.cfg:6: syntax error in: x = 0,2;", {.lab = STAR "x = 0,2;"}},
		{"lab.cfg:7: defaults.sped: unknown key \"sped\"; did you mean \"speed\"?",
		 {.lab = STAR "defaults = {\nsped = \"1G\"; };"}},
		{"the nearest is", {.lab = STAR "tester = { nonsense = 1; };"}},
		{"defaults: found a list, but", {.lab = STAR "defaults = [1];"}},
		{"defaults.mtu: found a group, but", {.lab = STAR "defaults = { mtu = {}; };"}},
		{"lab.cfg: the key \"format\" is missing", {.lab = ""}},
		{"the lab is empty", {.lab = "format = 1;"}},
		{"the lab must come first", {.lab = INCAST, .profile = STAR}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

/* A lab of 300 hosts on lines 3 to 302, and then `last`. */
static char *many_hosts(const char *last)
{
	GString *lab = g_string_new("format = 1;\nhosts = {\n");

	for (int i = 0; i < 300; i++)
		g_string_append_printf(lab, "h%d = { link = \"h%d\" }%c\n", i, i ^ 1, ";, "[i % 3]);
	g_string_append(lab, last);
	return g_string_free(lab, false);
}

/* libconfig gets a group in parts. */
static void a_large_group_keeps_its_order_and_its_faults(void **state UNUSED)
{
	static const char *const faults[][2] = {
		{"h0 = {}; };", "lab.cfg:303: hosts.h0: duplicate setting name"},
		{"h299 = {}; };", "lab.cfg:303: duplicate setting name in: h299"},
		{"x y = {}; };", "lab.cfg:303: syntax error in: x y"},
		{"}; x =", "lab.cfg:303: syntax error"},
	};
	g_autofree char *lab = many_hosts("};");
	struct weir_spec spec = LOAD(lab, NULL, NULL);

	assert_int_equal(spec.lab.node_count, 300);
	for (int i = 0; i < 300; i++)
		assert_int_equal(strtol(spec.lab.nodes[i].name + 1, NULL, 10), i);
	weir_spec_free(&spec);
	for (size_t i = 0; i < WEIR_DIM(faults); i++) {
		g_autofree char *faulty = many_hosts(faults[i][0]);

		assert_refused(&(struct refusal){faults[i][1], {.lab = faulty}}, 1);
	}
}

static void files_that_are_not_text_are_named(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"/", "/: Is a directory"},
		{"/dev/null/lab.cfg", "/dev/null/lab.cfg: Not a directory"},
		{"/dev/zero", "/dev/zero: this is not a text file"},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct weir_spec spec;
		struct weir_error err;

		assert_true(weir_spec_load(&spec,
					   &(struct weir_spec_source){.lab_path = cases[i][0]},
					   &err) < 0);
		assert_memory_equal(err.text, cases[i][1], strlen(cases[i][1]));
	}
}

static void overrides_reach_both_files_in_order(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, INCAST, "fabric.hosts=3", "fabric.hosts = 5",
				     "jobs.j.from=[h1, h3-h4]", "classes.roce.dscp=[3,4]",
				     "classes.roce.ecn.kmin=\"50KB\"", "hosts.h1.obey_pfc=false",
				     "classes.gold={priority=5; dscp=40}", "expect=[\"a == 1\"]");
	json_t *hosts = json_loads("{\"h1\": {\"obey_pfc\": false}}", 0, NULL);

	assert_int_equal(spec.lab.node_count, 6);
	assert_int_equal(spec.profile.jobs[0].from.count, 3);
	assert_int_equal(spec.profile.jobs[0].dscp, 3);
	assert_int_equal(spec.lab.dscp_priority[26], 0);
	assert_int_equal(spec.lab.classes[3].ecn.kmin_bytes, 50000);
	assert_int_equal(spec.lab.classes[3].ecn.kmax_bytes, 1600000);
	assert_false(port_of(&spec, "h1")->obey_pfc);
	assert_true(port_of(&spec, "h2")->obey_pfc);
	assert_string_equal(spec.lab.classes[5].name, "gold");
	assert_int_equal(spec.profile.expectation_count, 1);
	/* The record has the overrides, and not the nodes that the fabric stands for. */
	assert_true(json_equal(json_object_get(spec.lab_settings, "hosts"), hosts));
	assert_int_equal(json_integer_value(json_object_get(
				 json_object_get(spec.lab_settings, "fabric"), "hosts")),
			 5);
	json_decref(hosts);
	weir_spec_free(&spec);
}

static void a_slip_in_an_override_names_it(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"--set classes.rcoe.weight=1: there is no class \"rcoe\"; did you mean \"roce\"?",
		 {STAR, INCAST, {"classes.rcoe.weight=1"}}},
		{"there is no class \"gold\"", {STAR, INCAST, {"classes.gold.priority=1"}}},
		{"there is no job \"k\"", {STAR, INCAST, {"jobs.k.size=1"}}},
		{"there is no host \"h9\"", {STAR, INCAST, {"hosts.h9.link=s0.p0"}}},
		{"there is no switch \"s1\"", {STAR, INCAST, {"switches.s1.mtu=1500"}}},
		{"there is no port \"p9\"", {STAR, INCAST, {"switches.s0.ports.p9.speed=1G"}}},
		{"--set job.j.size=...: unknown key \"job\"; did you mean \"jobs\"?",
		 {STAR, INCAST, {"job.j.size=1"}}},
		{"did you mean \"buffer\"?", {STAR, INCAST, {"defaults.bufer.size=1MB"}}},
		{"--set classes.roce.ecn.kmin=2MB: kmax (1600KB) is below",
		 {STAR, INCAST, {"classes.roce.ecn.kmin=2MB"}}},
		{"--set tester={memory=1}: tester.memory: found 1",
		 {STAR, INCAST, {"tester={memory=1}"}}},
		{"hosts is a value", {STAR, INCAST, {"fabric.hosts.n=1"}}},
		{"PATH=VALUE", {STAR, INCAST, {"fabric.hosts"}}},
		{"PATH=VALUE", {STAR, INCAST, {"fabric.hosts="}}},
		{"PATH=VALUE", {STAR, INCAST, {"fabric..hosts=1"}}},
		{"PATH=VALUE", {STAR, INCAST, {"=1"}}},
		{"no closing ]", {STAR, INCAST, {"expect=[\"a == 1\""}}},
		{"takes one value", {STAR, INCAST, {"tester={}; format=2"}}},
		{"without control characters", {STAR, INCAST, {"tester.memory=1\n"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

static void mutate(char *text, struct weir_rng *rng)
{
	static const char alphabet[] = "{}[]()\"\\;:=,.-#/*% \n019aeLx\xc2";
	size_t length = strlen(text), at = weir_rng_below(rng, length);

	if (weir_rng_below(rng, 2) == 0)
		text[at] = alphabet[weir_rng_below(rng, sizeof(alphabet) - 1)];
	else
		memmove(text + at, text + at + 1, length - at);
}

/* Under the sanitizers this also shows that no error path leaks. */
static void damaged_files_load_or_name_their_fault(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);

	for (unsigned int round = 0; round < 20000; round++) {
		char lab[] = STAR "hosts = { h1 = { ip = \"198.18.0.9/15\"; endpoints = 2; }; };";
		char profile[] = INCAST "expect = [\"a_s < 1ms\", \"b >= 5%\"];";
		struct weir_spec spec;
		struct weir_error err;

		for (unsigned int i = 0; i <= round % 3; i++)
			mutate(round % 2 != 0 ? lab : profile, &rng);
		if (try_load(&spec, &(struct input){.lab = lab, .profile = profile}, &err) == 0)
			weir_spec_free(&spec);
		else if (strncmp(err.text, "lab.cfg:", 8) != 0 &&
			 strncmp(err.text, "profile.cfg:", 12) != 0)
			fail_msg("round %u: %s", round, err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_editors_and_people_write_is_read),
		cmocka_unit_test(nothing_is_misread_in_silence),
		cmocka_unit_test(a_large_group_keeps_its_order_and_its_faults),
		cmocka_unit_test(files_that_are_not_text_are_named),
		cmocka_unit_test(overrides_reach_both_files_in_order),
		cmocka_unit_test(a_slip_in_an_override_names_it),
		cmocka_unit_test(damaged_files_load_or_name_their_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
