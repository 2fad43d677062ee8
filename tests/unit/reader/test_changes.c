/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include "reader/changes.h"
#include "reader/loader.h"
#include "spec/link_group.h"

#define WIRES \
	"format = 1; defaults = { mode = \"wire\"; pass = { link = true; }; };\n" \
	"switches = { a = { ports = { w = { link = \"h0\"; }; e = { link = \"b.w\"; }; }; };\n" \
	"             b = { ports = { w = {}; e = { link = \"h1\"; }; }; }; };\n" \
	"hosts = { h0 = {}; h1 = {}; };\n"

static void thresholds_and_impairments_are_taken(void **state UNUSED)
{
	struct weir_spec running = LOAD(STAR, NULL, "classes.roce.weight=7");
	struct weir_spec wanted =
		LOAD(STAR, NULL, "classes.roce.ecn.kmin=50KB", "defaults.buffer.alpha=1/4",
		     "switches.s0.ports.p2.impair.loss=0.5", "hosts.h1.obey_pfc=false",
		     "switches.s0.watchdog.action=alert");
	struct weir_error err;

	assert_int_equal(weir_lab_check_changes(&running, &wanted, &err), 0);
	weir_lab_take_changes(&running.lab, &wanted.lab);
	assert_memory_equal(running.lab.classes, wanted.lab.classes, sizeof(wanted.lab.classes));
	assert_true(running.lab.nodes[0].sw.buffer.alpha == 0.25);
	assert_int_equal(running.lab.nodes[0].sw.watchdog.action, WEIR_WATCHDOG_ALERT);
	assert_true(port_of(&running, "s0.p2")->impair.loss == 0.5);
	assert_true(port_of(&running, "s0.p1")->impair.loss == 0);
	assert_false(port_of(&running, "h1")->obey_pfc);
	weir_spec_free(&running);
	weir_spec_free(&wanted);
}

static void assert_needs_restart(struct weir_spec from, struct weir_spec to, const char *cause)
{
	struct weir_error err;

	assert_int_equal(weir_lab_check_changes(&from, &to, &err), -EINVAL);
	assert_non_null(strstr(err.text, cause));
	assert_int_equal(weir_lab_check_changes(&to, &from, &err), -EINVAL);
	assert_non_null(strstr(err.text, cause));
	weir_spec_free(&from);
	weir_spec_free(&to);
}

static void the_rest_is_refused_by_name(void **state UNUSED)
{
	assert_needs_restart(LOAD(STAR, NULL, NULL), LOAD(STAR, NULL, "defaults.buffer.size=8MiB"),
			     "defaults.buffer.size cannot");
	assert_needs_restart(LOAD(STAR, NULL, NULL), LOAD(STAR, NULL, "fabric.hosts=8"),
			     "fabric.hosts cannot");
	assert_needs_restart(LOAD(STAR, NULL, NULL), LOAD(STAR, NULL, "classes.roce.dscp=[26]"),
			     "classes.roce.dscp cannot");
	/* A name is not a key. */
	assert_needs_restart(LOAD(STAR, NULL, "classes.ecn={priority=1}"),
			     LOAD(STAR, NULL, "classes.ecn={priority=2}"), "classes.ecn.priority");
	assert_needs_restart(LOAD(STAR, NULL, NULL), LOAD(STAR, NULL, "switches.s0.ports.idle={}"),
			     "nodes and ports cannot");
}

static unsigned int link_group_of(struct weir_spec spec, const char *port)
{
	unsigned int ports = 0;

	WEIR_FOR_EACH_IN_LINK_GROUP(member, &spec.lab, port_of(&spec, port) - spec.lab.ports) {
		assert_false(ports >> member.port & 1);
		ports |= 1U << member.port;
	}
	weir_spec_free(&spec);
	return ports;
}

static void a_link_group_goes_through_wires_that_pass_a_loss(void **state UNUSED)
{
	static const char *const ports[] = {"a.w", "a.e", "b.w", "b.e", "h0", "h1"};

	for (size_t i = 0; i < WEIR_DIM(ports); i++)
		assert_int_equal(link_group_of(LOAD(WIRES, NULL, NULL), ports[i]), 0x3f);
	assert_int_equal(link_group_of(LOAD(WIRES, NULL, "switches.b.pass.link=false"), "a.e"),
			 0x17);
	assert_int_equal(link_group_of(LOAD(WIRES, NULL, "switches.b.pass.link=false"), "h1"),
			 0x28);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thresholds_and_impairments_are_taken),
		cmocka_unit_test(the_rest_is_refused_by_name),
		cmocka_unit_test(a_link_group_goes_through_wires_that_pass_a_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
