/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's keys, the addresses and tags of its links, and who reaches whom. */
#include "support/load.h"

#include "reader/loader.h"
#include "spec/prefix.h"

#define ROUTED_STAR STAR "defaults = { mode = \"router\"; };"

/* a and b are bridged to r0, and c is on r1. The routers meet through a wire. */
#define CHAIN \
	"format = 1;" \
	"switches = {" \
	"  r0 = { mode = \"router\"; ports = { lan = { link = \"br.up\"; }; wan = { link = " \
	"\"w.x\"; }; }; };" \
	"  r1 = { mode = \"router\"; ports = { lan = {}; wan = { link = \"w.y\"; }; idle = {}; " \
	"}; };" \
	"  br = { ports = { up = {}; a = {}; b = {}; }; };" \
	"  w = { mode = \"wire\"; ports = { x = {}; y = {}; }; }; };" \
	"hosts = { a = { link = \"br.a\"; endpoints = 4; }; b = { link = \"br.b\"; };" \
	"          c = { link = \"r1.lan\"; }; };"

/* Overrides that join r0 and r1 to a third router, with the host d. */
#define TRIANGLE \
	"switches.r0.ports.far={link=\"r2.a\"}", "switches.r1.ports.far={link=\"r2.b\"}", \
		"switches.r2={mode=\"router\"; ports={a={}; b={}; c={}}}", \
		"hosts.d={link=\"r2.c\"}"

static void assert_address(const struct weir_spec *spec, const char *name, const char *wanted)
{
	struct weir_prefix address =
		weir_port_address(&spec->lab, port_of(spec, name) - spec->lab.ports,
				  strchr(wanted, ':') != NULL ? 6 : 4);
	char text[WEIR_PREFIX_TEXT_BYTES];

	assert_string_equal(weir_prefix_format(&address, text), wanted);
}

static void assert_gateway(const struct weir_spec *spec, const char *host, const char *wanted)
{
	char text[WEIR_IP_TEXT_BYTES];

	assert_string_equal(weir_ip_format(&host_of(spec, host)->gateway, text), wanted);
}

static void balance_merges_key_by_key(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(CHAIN, NULL, "defaults.balance.mode=spray", "defaults.balance.seed=7",
		     "switches.r1.balance={fields=[\"dst_ip\",\"qp\"]; seed=\"auto\"; "
		     "spray=\"round-robin\"}");
	const struct weir_switch_spec *r0 = &spec.lab.nodes[0].sw, *r1 = &spec.lab.nodes[1].sw;

	assert_true(r0->balance.mode == WEIR_BALANCE_SPRAY &&
		    r1->balance.mode == WEIR_BALANCE_SPRAY);
	assert_int_equal(r0->balance.fields, WEIR_HASH_QP - 1);
	assert_int_equal(r1->balance.fields, WEIR_HASH_DST_IP | WEIR_HASH_QP);
	assert_int_equal(r0->balance.seed, 7);
	assert_int_equal(r1->balance.seed, WEIR_AUTO);
	assert_int_equal(r0->balance.spray, WEIR_SPRAY_QUALITY);
	assert_int_equal(r1->balance.spray, WEIR_SPRAY_ROUND_ROBIN);
	assert_int_equal(r0->balance.idle_ps, 100 * WEIR_US);
	assert_int_equal(r0->balance.table_entries, 32768);
	assert_int_equal(r0->failover_ps, WEIR_MS);
	weir_spec_free(&spec);
}

static void links_alone_are_enough(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CHAIN, NULL, NULL);

	assert_address(&spec, "r0.lan", "198.18.0.1/29");
	assert_address(&spec, "a", "198.18.0.2/29");
	assert_address(&spec, "b", "198.18.0.6/29");
	assert_address(&spec, "c", "198.18.0.10/30");
	assert_address(&spec, "r0.wan", "198.18.0.12/31");
	assert_address(&spec, "r1.wan", "198.18.0.13/31");
	assert_gateway(&spec, "b", "198.18.0.1");
	assert_int_equal(port_of(&spec, "r0.wan")->addresses[1].ip.version, 0);
	assert_int_equal(port_of(&spec, "r1.idle")->addresses[0].ip.version, 0);
	assert_true(reaches(&spec, "a", "b") && reaches(&spec, "a", "c") &&
		    reaches(&spec, "c", "b"));
	weir_spec_free(&spec);
}

static void a_link_has_the_versions_that_are_used(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CHAIN, NULL, "hosts.b.ip_version=6",
				     "switches.r1.ports.lan.ip=2001:db8::1/64");

	assert_address(&spec, "b", "2001:2::2/126");
	assert_address(&spec, "c", "2001:db8::2/64");
	assert_address(&spec, "r1.wan", "2001:2::5/127");
	assert_address(&spec, "r1.wan", "198.18.0.9/31");
	assert_true(reaches(&spec, "b", "c"));
	assert_false(reaches(&spec, "a", "c"));
	weir_spec_free(&spec);
}

static void one_given_address_settles_a_subnet(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(CHAIN, NULL, "switches.r0.ports.lan.ip=198.18.0.3/24",
		     "hosts.c={link=\"r1.lan\"; ip=\"10.0.0.9/8\"; gateway=\"10.1.1.1\"}");

	assert_address(&spec, "a", "198.18.0.4/24");
	assert_address(&spec, "b", "198.18.0.8/24");
	assert_gateway(&spec, "a", "198.18.0.3");
	assert_address(&spec, "r1.lan", "10.1.1.1/8");
	assert_address(&spec, "r0.wan", "198.18.1.0/31");
	weir_spec_free(&spec);

	spec = LOAD(CHAIN, NULL, "switches.r1.ports.wan.ip=10.0.0.1/31",
		    "hosts.c.ip=198.18.0.1/15");
	assert_address(&spec, "r0.wan", "10.0.0.0/31");
	assert_gateway(&spec, "c", "198.18.0.2");
	assert_address(&spec, "r0.lan", "100.64.0.1/29");
	weir_spec_free(&spec);
}

static void a_router_port_shares_its_link_s_tag(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(ROUTED_STAR, NULL, "hosts.h1.vlan=10", "switches.s0.ports.p2.vlan=20",
		     "switches.s0.ports.p3.trust=pcp", "hosts.h4.trust=pcp");

	assert_int_equal(port_of(&spec, "s0.p0")->vlan, -1);
	assert_int_equal(port_of(&spec, "s0.p1")->vlan, 10);
	assert_int_equal(port_of(&spec, "h2")->vlan, 20);
	assert_true(port_of(&spec, "s0.p3")->vlan == 0 && port_of(&spec, "h3")->vlan == 0);
	assert_int_equal(port_of(&spec, "s0.p4")->vlan, 0);
	assert_true(reaches(&spec, "h1", "h2") && reaches(&spec, "h3", "h4"));
	weir_spec_free(&spec);

	spec = LOAD(ROUTED_STAR, NULL, "defaults.vlan=100", "switches.s0.ports.p2.vlan=20");
	assert_int_equal(port_of(&spec, "s0.p0")->vlan, 100);
	assert_int_equal(port_of(&spec, "h2")->vlan, 20);
	weir_spec_free(&spec);
}

static void vlans_part_hosts_unless_a_router_joins_them(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "switches.s0.ports.p1.vlan=7", "hosts.h2.vlan=7");

	assert_true(reaches(&spec, "h1", "h2") && reaches(&spec, "h0", "h3"));
	assert_false(reaches(&spec, "h0", "h1"));
	weir_spec_free(&spec);

	spec = LOAD(STAR, NULL, "hosts.h2.vlan=7", "switches.s0.ports.x={}",
		    "switches.s0.ports.y={}",
		    "switches.r={mode=\"router\"; ports={x={link=\"s0.x\"}; y={link=\"s0.y\"; "
		    "vlan=7}}}");
	assert_gateway(&spec, "h0", "198.18.0.1");
	assert_gateway(&spec, "h2", "198.18.0.17");
	assert_true(reaches(&spec, "h0", "h2") && reaches(&spec, "h2", "h0"));
	weir_spec_free(&spec);
}

static void reach_follows_the_routes_and_trusts_the_unknown(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(CHAIN, NULL, "switches.r0.auto_routes=false",
		     "hosts.x={device=\"iface:x\"; ip=\"10.0.0.2/8\"; gateway=\"10.0.0.1\"}",
		     "hosts.y={device=\"iface:y\"; ip=\"11.0.0.2/8\"}");

	assert_true(reaches(&spec, "c", "a") && reaches(&spec, "x", "a") &&
		    reaches(&spec, "x", "y"));
	assert_false(reaches(&spec, "a", "c"));
	assert_false(reaches(&spec, "y", "x"));
	weir_spec_free(&spec);

	/* r0 and r1 pass c's packets back and forth; then r0 has a second next hop, which works. */
	spec = LOAD(CHAIN, NULL, TRIANGLE, "switches.r0.routes={to=\"d\"; via=\"wan\"}",
		    "switches.r1.routes={to=\"d\"; via=\"wan\"}");
	assert_false(reaches(&spec, "a", "d"));
	assert_true(reaches(&spec, "d", "a"));
	weir_spec_free(&spec);

	spec = LOAD(CHAIN, NULL, TRIANGLE, "switches.r0.routes={to=\"d\"; via=[\"wan\", \"far\"]}",
		    "switches.r1.routes={to=\"d\"; via=\"wan\"}");
	assert_true(reaches(&spec, "a", "d"));
	weir_spec_free(&spec);
}

static void an_override_of_the_mode_may_leave_keys_idle(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR "switches = { s0 = { mode = \"router\"; ports = { p0 = { "
					  "ip = \"10.0.0.1/8\"; }; }; }; };",
				     NULL, "switches.s0.mode=bridge");

	assert_address(&spec, "h0", "198.18.0.1/15");
	weir_spec_free(&spec);
}

static void contradictions_are_refused(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"s0.p0 (10.0.0.1/8) and s0.p1 (10.1.0.1/24) overlap",
		 {ROUTED_STAR,
		  NULL,
		  {"switches.s0.ports.p0.ip=10.0.0.1/8", "switches.s0.ports.p1.ip=10.1.0.1/24"}}},
		{"a subnet of its own",
		 {CHAIN, NULL, {"switches.br.ports.x={}", "switches.r0.ports.x={link=\"br.x\"}"}}},
		{"linked, but in different subnets",
		 {CHAIN,
		  NULL,
		  {"switches.r0.ports.wan.ip=10.0.0.1/24",
		   "switches.r1.ports.wan.ip=10.0.1.2/24"}}},
		{"a (10.0.0.2/24) and b (10.0.0.9/25)",
		 {CHAIN, NULL, {"hosts.a.ip=10.0.0.2/24", "hosts.b.ip=10.0.0.9/25"}}},
		{"no router on the link of c has 10.0.0.7; r1.lan has 10.0.0.1",
		 {CHAIN,
		  NULL,
		  {"switches.r1.ports.lan.ip=10.0.0.1/24", "hosts.c.gateway=10.0.0.7"}}},
		{"r1.lan and c have the same address",
		 {CHAIN, NULL, {"switches.r1.ports.lan.ip=10.0.0.1/24", "hosts.c.ip=10.0.0.1/24"}}},
		{"10.0.0.0/30 has no addresses left for a",
		 {CHAIN, NULL, {"switches.r0.ports.lan.ip=10.0.0.1/30"}}},
		{"no IPv4 subnet left",
		 {CHAIN,
		  NULL,
		  {"switches.r1.ports.lan.ip=198.18.0.1/15",
		   "switches.r1.ports.idle.ip=100.0.0.1/8"}}},
		{"one IPv4 address at most",
		 {CHAIN, NULL, {"switches.r1.ports.lan.ip=[10.0.0.1/8,11.0.0.1/8]"}}},
		{"not a valid host address in its subnet",
		 {CHAIN, NULL, {"switches.r1.ports.lan.ip=10.0.0.0/8"}}},
		{"needs an ip", {CHAIN, NULL, {"switches.r1.ports.idle.device=iface:x"}}},
		{"only a router has this key",
		 {CHAIN, NULL, {"switches.br.ports.a.ip=10.0.0.1/8"}}},
		{"only a router has this key", {CHAIN, NULL, {"switches.br.routes={}"}}},
		{"at most one tag", {CHAIN, NULL, {"switches.r0.trunk=all"}}},
		{"r1.lan says 2 and c says 3",
		 {CHAIN, NULL, {"switches.r1.ports.lan.vlan=2", "hosts.c.vlan=3"}}},
		{"\"dst_port\" or \"qp\"", {CHAIN, NULL, {"defaults.balance.fields=[src_ip,ttl]"}}},
		{"at least one field", {CHAIN, NULL, {"defaults.balance.fields=[]"}}},
		{"a power of two", {CHAIN, NULL, {"defaults.balance.table_entries=1000"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(balance_merges_key_by_key),
		cmocka_unit_test(links_alone_are_enough),
		cmocka_unit_test(a_link_has_the_versions_that_are_used),
		cmocka_unit_test(one_given_address_settles_a_subnet),
		cmocka_unit_test(a_router_port_shares_its_link_s_tag),
		cmocka_unit_test(vlans_part_hosts_unless_a_router_joins_them),
		cmocka_unit_test(reach_follows_the_routes_and_trusts_the_unknown),
		cmocka_unit_test(an_override_of_the_mode_may_leave_keys_idle),
		cmocka_unit_test(contradictions_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
