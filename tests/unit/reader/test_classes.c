/* SPDX-License-Identifier: BSD-3-Clause */
/* Classes on switches, hosts and ports, wildcards in their names, and ranges of DSCPs. */
#include "support/load.h"

#include "reader/changes.h"
#include "reader/loader.h"
#include "spec/buffer_plan.h"

#define ROCE 3
#define CNP 6
#define TWO_TIERS "fabric={topology=\"leaf-spine\"; leaves=4; spines=2; hosts_per_leaf=2}"

static const struct weir_class_spec *classes_at(const struct weir_spec *spec, const char *port)
{
	return weir_port_classes(&spec->lab, port_of(spec, port) - spec->lab.ports);
}

static void a_port_is_merged_over_its_switch_and_the_lab(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, "switches.s0.classes.roce.ecn.kmin=100KB",
		     "switches.s0.classes.roce.weight=40",
		     "switches.s0.ports.p1.classes.roce.ecn.kmax=200KB",
		     "switches.s0.ports.p2.classes.roce.ecn.enabled=false",
		     "switches.s0.ports.p3.classes.cnp.ecn={kmin=1; kmax=2; pmax=1}",
		     "hosts.h1.classes.cnp.strict=false");
	const struct weir_class_spec *merged = &classes_at(&spec, "s0.p1")[ROCE];

	assert_true(merged->ecn.enabled && merged->ecn.pmax == 0.2 && merged->lossless);
	assert_int_equal(merged->ecn.kmin_bytes, 100000);
	assert_int_equal(merged->ecn.kmax_bytes, 200000);
	assert_int_equal(merged->weight, 40);
	assert_int_equal(classes_at(&spec, "s0.p0")[ROCE].ecn.kmax_bytes, 1600000);
	assert_false(classes_at(&spec, "s0.p2")[ROCE].ecn.enabled);
	assert_true(classes_at(&spec, "s0.p3")[CNP].ecn.enabled);
	assert_false(classes_at(&spec, "s0.p4")[CNP].ecn.enabled);
	assert_false(classes_at(&spec, "h1")[CNP].strict);
	assert_ptr_equal(classes_at(&spec, "h0"), spec.lab.classes);
	assert_int_equal(spec.lab.classes[ROCE].ecn.kmin_bytes, 400000);
	weir_spec_free(&spec);
}

static void marking_that_is_turned_off_stays_off_under_a_new_curve(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "classes.roce.ecn.enabled=false",
				     "switches.s0.classes.roce.ecn.kmin=1KB",
				     "switches.s0.ports.p1.classes.roce.ecn.enabled=true");

	assert_false(classes_at(&spec, "s0.p0")[ROCE].ecn.enabled);
	assert_true(classes_at(&spec, "s0.p1")[ROCE].ecn.enabled);
	weir_spec_free(&spec);
}

static void a_wildcard_names_a_tier_and_its_ports_share_one_set(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, TWO_TIERS, "switches.spine*.classes.roce.ecn.kmin=1MB",
		     "switches.spine*.buffer.size=64MiB");

	assert_int_equal(classes_at(&spec, "spine0.p0")[ROCE].ecn.kmin_bytes, 1000000);
	assert_ptr_equal(classes_at(&spec, "spine1.p3"), classes_at(&spec, "spine0.p0"));
	assert_ptr_equal(classes_at(&spec, "leaf0.p2"), spec.lab.classes);
	assert_int_equal(spec.lab.class_set_count, 1);
	assert_int_equal(spec.lab.nodes[node_of(&spec, "spine1")].sw.buffer.size_bytes, 64 << 20);
	assert_int_equal(spec.lab.node_count, 4 + 2 + 8);
	weir_spec_free(&spec);
}

static void a_name_wins_over_a_wildcard_and_a_later_wildcard_over_an_earlier(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, TWO_TIERS, "switches.leaf1.ports.p*.classes.roce.weight=4",
		     "switches.leaf1.ports.p3.classes.roce.weight=5",
		     "switches.*.ports.*.classes.roce.weight=2",
		     "switches.leaf*.ports.p0.classes.roce.weight=3", "hosts.h*.dcbx.pfc=[3,4]");

	assert_int_equal(classes_at(&spec, "spine0.p0")[ROCE].weight, 2);
	assert_int_equal(classes_at(&spec, "leaf0.p1")[ROCE].weight, 2);
	assert_int_equal(classes_at(&spec, "leaf0.p0")[ROCE].weight, 3);
	assert_int_equal(classes_at(&spec, "leaf1.p0")[ROCE].weight, 4);
	assert_int_equal(classes_at(&spec, "leaf1.p3")[ROCE].weight, 5);
	assert_int_equal(port_of(&spec, "h7")->dcbx.pfc, 0x18);
	weir_spec_free(&spec);
}

static void the_buffer_plan_and_dcbx_follow_each_port(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "classes.roce.headroom=25600", "defaults.dcbx={}",
				     "switches.s0.ports.p1.classes.roce={headroom=51200; weight=9}",
				     "switches.s0.ports.p2.classes.roce.lossless=false",
				     "switches.s0.ports.p3.classes.cnp.reserve=2560");
	const struct weir_buffer_plan plan = weir_buffer_plan(&spec.lab, &spec.lab.nodes[0]);

	assert_int_equal(plan.headroom_cells, 7 * 100 + 200);
	assert_int_equal(plan.reserved_cells, 10);
	assert_int_equal(port_of(&spec, "s0.p1")->dcbx.weights[ROCE], 9);
	assert_int_equal(port_of(&spec, "s0.p1")->dcbx.pfc, 1 << ROCE);
	assert_int_equal(port_of(&spec, "s0.p2")->dcbx.pfc, 0);
	weir_spec_free(&spec);
}

static void a_running_lab_takes_the_classes_of_ports(void **state UNUSED)
{
	struct weir_spec running = LOAD(STAR, NULL, "switches.s0.ports.p1.classes.roce.weight=7");
	struct weir_spec wanted =
		LOAD(STAR, NULL, "switches.s*.ports.p2.classes.roce.ecn.kmin=1KB");
	struct weir_spec deeper = LOAD(STAR, NULL, "switches.s0.classes.roce.headroom=1MB");
	struct weir_error err;

	assert_int_equal(weir_lab_check_changes(&running, &deeper, &err), -EINVAL);
	assert_non_null(strstr(err.text, "switches.s0.classes.roce.headroom cannot"));
	assert_int_equal(weir_lab_check_changes(&running, &wanted, &err), 0);
	weir_lab_take_changes(&running.lab, &wanted.lab);
	weir_spec_free(&wanted);
	assert_int_equal(classes_at(&running, "s0.p1")[ROCE].weight, 16);
	assert_int_equal(classes_at(&running, "s0.p2")[ROCE].ecn.kmin_bytes, 1000);
	weir_spec_free(&running);
	weir_spec_free(&deeper);
}

static void dscps_may_be_ranges(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, "classes.roce.dscp=[26,24-31,0x3]", "classes.cnp.dscp=48-55");

	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++)
		assert_int_equal(spec.lab.dscp_priority[dscp], dscp == 3 || dscp / 8 == 3 ? ROCE
							       : dscp / 8 == 6		  ? CNP
											  : 0);
	assert_int_equal(spec.lab.classes[ROCE].dscp, 26);
	assert_int_equal(spec.lab.classes[CNP].dscp, 48);
	weir_spec_free(&spec);
}

static void mistakes_are_refused_by_name(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"same priority at every port",
		 {STAR, NULL, {"switches.s0.classes.roce.priority=4"}}},
		{"same dscp at every port",
		 {STAR, NULL, {"switches.s0.ports.p1.classes.roce.dscp=4"}}},
		{"class cnp is lossy in the lab",
		 {STAR, NULL, {"switches.s0.classes.cnp.lossless=true"}}},
		{"did you mean \"roce\"", {STAR, NULL, {"switches.s0.classes.rcoe.weight=1"}}},
		{"unknown key \"wieght\"", {STAR, NULL, {"switches.s0.classes.roce.wieght=1"}}},
		{"set ecn on a switch", {STAR, NULL, {"hosts.h0.classes.roce.ecn.kmin=1KB"}}},
		{"classes cannot be in defaults", {STAR, NULL, {"defaults.classes.roce.weight=1"}}},
		{"a group", {STAR, NULL, {"switches.s0.classes=1"}}},
		{"a group", {STAR, NULL, {"switches.s0.classes.roce=1"}}},
		{"needs all of kmin", {STAR, NULL, {"switches.s0.classes.cnp.ecn.kmin=1KB"}}},
		{"kmin=2MB: kmax (1600KB) is below",
		 {STAR, NULL, {"switches.s0.classes.roce.ecn.kmin=2MB"}}},
		{"no switch has a name that matches \"spine*\"",
		 {STAR, NULL, {"switches.spine*.latency=1us"}}},
		{"no port has a name", {STAR, NULL, {"switches.*.ports.q*.mtu=1500"}}},
		{"there is no port \"p9\"", {STAR, NULL, {"switches.*.ports.p9.mtu=1500"}}},
		{"a group", {STAR, NULL, {"hosts.*=1"}}},
		{"rising range", {STAR, NULL, {"classes.roce.dscp=31-24"}}},
		{"rising range", {STAR, NULL, {"classes.roce.dscp=60-64"}}},
		{"DSCP 48 is claimed twice", {STAR, NULL, {"classes.roce.dscp=40-50"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_is_merged_over_its_switch_and_the_lab),
		cmocka_unit_test(marking_that_is_turned_off_stays_off_under_a_new_curve),
		cmocka_unit_test(a_wildcard_names_a_tier_and_its_ports_share_one_set),
		cmocka_unit_test(a_name_wins_over_a_wildcard_and_a_later_wildcard_over_an_earlier),
		cmocka_unit_test(the_buffer_plan_and_dcbx_follow_each_port),
		cmocka_unit_test(a_running_lab_takes_the_classes_of_ports),
		cmocka_unit_test(dscps_may_be_ranges),
		cmocka_unit_test(mistakes_are_refused_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
