/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/loader.h"
#include "spec/lab.h"
#include "support/load.h"
#include "wire/address.h"

static void assert_ip(const struct weir_spec *spec, const char *host, const char *wanted)
{
	char text[WEIR_IP_TEXT_BYTES];

	assert_string_equal(weir_ip_format(&host_of(spec, host)->ip, text), wanted);
}

static void a_star_has_the_documented_defaults(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, NULL);
	const struct weir_switch_spec *sw = &spec.lab.nodes[0].sw;
	const struct weir_port_spec *port = port_of(&spec, "h4");

	assert_string_equal(spec.lab.path, "lab.cfg");
	assert_null(spec.profile_settings);
	assert_int_equal(spec.lab.port_count, 18);
	assert_ptr_equal(&spec.lab.ports[port->peer], port_of(&spec, "s0.p4"));
	assert_ptr_equal(&spec.lab.ports[port_of(&spec, "s0.p4")->peer], port_of(&spec, "h4.p0"));
	assert_int_equal(port->speed_bps, 100000000000);
	assert_int_equal(port->delay_ps, WEIR_US);
	assert_int_equal(port->mtu_bytes, 4200);
	assert_int_equal(port->vlan, -1);
	assert_int_equal(port->mac, 0x027700050000);
	assert_ip(&spec, "h4", "198.18.0.5");
	assert_true(host_of(&spec, "h4")->resolve);
	assert_int_equal(sw->buffer.size_bytes, 32 << 20);
	assert_int_equal(sw->buffer.cell_bytes, 256);
	assert_true(sw->buffer.alpha == 0.125);
	assert_true(sw->watchdog.enabled);
	assert_int_equal(sw->watchdog.poll_ps, 10 * WEIR_MS);
	assert_int_equal(sw->mac_ageing_ps, 300 * WEIR_S);
	assert_int_equal(spec.lab.tester.ring_slots, 256);
	weir_spec_free(&spec);
}

static void hosts_of_two_processes_may_name_the_same_device(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "hosts.h0={device=\"iface:x\"; process=0}",
				     "hosts.h1={device=\"iface:x\"; process=1}");

	assert_string_equal(port_of(&spec, "h0")->device, port_of(&spec, "h1")->device);
	weir_spec_free(&spec);
}

static void classes_map_dscps(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "classes.cnp.dscp=[48,0]",
				     "classes.gold={priority=5}", "classes.gold.alpha=1/4");
	const struct weir_class_spec *classes = spec.lab.classes;

	assert_int_equal(weir_lab_lossless(&spec.lab), 1 << 3);
	assert_int_equal(spec.lab.dscp_priority[3], 3);
	assert_int_equal(spec.lab.dscp_priority[40], 0);
	assert_int_equal(classes[3].dscp, 26);
	assert_int_equal(classes[3].headroom_bytes, WEIR_AUTO);
	assert_true(classes[3].ecn.enabled && classes[3].ecn.pmax == 0.2);
	assert_false(classes[6].ecn.enabled);
	assert_int_equal(classes[0].dscp, 1);
	assert_int_equal(classes[0].weight, 16);
	assert_int_equal(classes[5].dscp, 40);
	assert_true(classes[5].alpha == 0.25);
	weir_spec_free(&spec);
}

static void keys_are_inherited_and_links_agree(void **state UNUSED)
{
	struct weir_spec spec = LOAD(
		STAR
		"defaults = { speed = \"25G\"; mtu = 1500; buffer = { cell = 208; alpha = 2; }; };"
		"switches = { s0 = { mtu = 9000; buffer = { alpha = 4; }; ports = { p2 = { mtu = "
		"2000; }; }; }; };",
		NULL, "switches.s0.ports.p0.speed=10G", "hosts.h1.delay=5us");

	assert_int_equal(spec.lab.nodes[0].sw.buffer.cell_bytes, 208);
	assert_true(spec.lab.nodes[0].sw.buffer.alpha == 4);
	assert_string_equal(spec.lab.ports[2].name, "p2");
	assert_int_equal(port_of(&spec, "h2")->mtu_bytes, 1500);
	assert_int_equal(port_of(&spec, "s0.p1")->mtu_bytes, 9000);
	assert_int_equal(port_of(&spec, "s0.p2")->mtu_bytes, 2000);
	assert_int_equal(port_of(&spec, "h0")->speed_bps, 10000000000);
	assert_int_equal(port_of(&spec, "h1")->speed_bps, 25000000000);
	assert_int_equal(port_of(&spec, "s0.p1")->delay_ps, 5 * WEIR_US);
	weir_spec_free(&spec);
}

static void switches_and_hosts_link_to_their_own_kind(void **state UNUSED)
{
	struct weir_spec spec = LOAD(
		STAR "switches = { s1 = { ports = { up = { link = \"s0.down\"; }; idle = {}; }; };"
		     "             s0 = { ports = { down = { link = \"s1.up\"; }; }; }; };"
		     "hosts = { a = { link = \"b\"; }; b = {}; c = { device = \"iface:x\"; }; };",
		NULL, NULL);

	assert_string_equal(spec.lab.nodes[1].name, "s1");
	assert_ptr_equal(&spec.lab.ports[port_of(&spec, "s1.up")->peer], port_of(&spec, "s0.down"));
	assert_ptr_equal(&spec.lab.ports[port_of(&spec, "b")->peer], port_of(&spec, "a"));
	assert_int_equal(port_of(&spec, "s1.idle")->peer, WEIR_NO_PORT);
	assert_string_equal(port_of(&spec, "c")->device, "iface:x");
	weir_spec_free(&spec);
}

static void vlans_follow_what_is_given(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, "switches.s0.ports.p1.vlan=7", "switches.s0.ports.p2.trunk=[8-9]",
		     "switches.s0.ports.p3.trust=pcp");
	const struct weir_port_spec *plain = port_of(&spec, "s0.p0"),
				    *access = port_of(&spec, "s0.p1"),
				    *trunk = port_of(&spec, "s0.p2");

	assert_true(plain->vlan == 1 && weir_port_trunks(plain, 4094) &&
		    !weir_port_trunks(plain, 4095));
	assert_true(access->vlan == 7 && access->trunk[0] == 0);
	assert_true(trunk->vlan == 1 && trunk->trunk[0] == 0x300);
	assert_int_equal(port_of(&spec, "h3")->vlan, 0);
	weir_spec_free(&spec);

	spec = LOAD(STAR, NULL, "defaults.vlan=100");
	assert_int_equal(port_of(&spec, "h0")->vlan, 100);
	assert_int_equal(port_of(&spec, "s0.p0")->vlan, 1);
	assert_true(weir_port_trunks(port_of(&spec, "s0.p0"), 100));
	weir_spec_free(&spec);
}

static void generated_addresses_avoid_given_ones(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(STAR, NULL, "defaults.endpoints=4", "hosts.h8.ip=198.18.0.7/15",
		     "hosts.h0.gateway=198.18.0.1", "hosts.h3.ip_version=6");

	assert_ip(&spec, "h0", "198.18.0.2");
	assert_ip(&spec, "h1", "198.18.0.11");
	assert_ip(&spec, "h2", "198.18.0.15");
	assert_ip(&spec, "h3", "2001:2::1");
	assert_int_equal(host_of(&spec, "h3")->prefix_bits, 64);
	assert_ip(&spec, "h8", "198.18.0.7");
	weir_spec_free(&spec);
}

static void bad_values_say_what_is_accepted(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"found 2, but weir accepts only 1", {STAR, NULL, {"format=2"}}},
		{"accepts \"star\", ", {STAR, NULL, {"fabric={topology=\"hypercube\"; leaves=2}"}}},
		{"did you mean \"topology\"", {STAR, NULL, {"fabric={topolgy=\"star\"}"}}},
		{"from 1 to 512", {STAR, NULL, {"fabric.hosts=513"}}},
		{"accepts \"bridge\", \"wire\" or \"router\"", {STAR, NULL, {"defaults.mode=hub"}}},
		{"from 1 kb/s to 3.2 Tb/s", {STAR, NULL, {"defaults.speed=4T"}}},
		{"it has no unit", {STAR, NULL, {"defaults.speed=100000"}}},
		{"from 68 B to 9216 B; it counts the IP packet",
		 {STAR, NULL, {"hosts.h0.mtu=9217"}}},
		{"a multiple of 16 from 64 B", {STAR, NULL, {"defaults.buffer.cell=100"}}},
		{"a number from 0.0009765625 to 1024", {STAR, NULL, {"defaults.buffer.alpha=1/0"}}},
		{"a number from 0 to 1", {STAR, NULL, {"classes.roce.ecn.pmax=nan"}}},
		{"a whole number from 1 to 100", {STAR, NULL, {"classes.roce.weight=1.5"}}},
		{"from 1 us to 30 d", {STAR, NULL, {"defaults.watchdog.poll=0"}}},
		{"a power of two", {STAR, NULL, {"tester.ring_slots=100"}}},
		{"true or false", {STAR, NULL, {"classes.roce.lossless=maybe"}}},
		{"\"auto\" is accepted too", {STAR, NULL, {"classes.roce.headroom=automatic"}}},
		{"accepts 4 or 6", {STAR, NULL, {"defaults.ip_version=5"}}},
		{"VLANs from 1 to 4094", {STAR, NULL, {"defaults.trunk=[9-8]"}}},
		{"unknown key \"device\"", {STAR, NULL, {"defaults.device=iface:x"}}},
		{"it belongs in defaults", {STAR, NULL, {"fabric.speed=400G"}}},
		{"with lossless = true", {STAR, NULL, {"classes.roce.pfc=true"}}},
		{"\"-1\"", {STAR, NULL, {"classes.roce.lossless=\"-1\""}}},
		{"a unicast address", {STAR, NULL, {"hosts.h0.mac=01:00:5e:00:00:01"}}},
		{"prefix length", {STAR, NULL, {"hosts.h0.ip=198.18.0.1"}}},
		{"prefix length", {STAR, NULL, {"hosts.h0.ip=198.18.0.1/33"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

static void a_lab_that_contradicts_itself_is_refused(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"priority 3 is claimed twice", {STAR, NULL, {"classes.cnp.priority=3"}}},
		{"--set classes.roce.dscp=48: DSCP 48 is claimed twice, by roce and by cnp",
		 {STAR, NULL, {"classes.roce.dscp=48"}}},
		{"\"priority\" is missing", {STAR, NULL, {"classes.gold={}"}}},
		{"needs all of kmin, kmax and pmax", {STAR, NULL, {"classes.cnp.ecn.kmin=1KB"}}},
		{"h0 says 10G and s0.p0 says 25G",
		 {STAR, NULL, {"hosts.h0.speed=10G", "switches.s0.speed=25G"}}},
		{"s0.p0 is already linked to h0", {STAR, NULL, {"hosts.x={link=\"s0.p0\"}"}}},
		{"s0: there is no port \"p9\"", {STAR, NULL, {"hosts.x={link=\"s0.p9\"}"}}},
		{"name one of its ports", {STAR, NULL, {"hosts.x={link=\"s0\"}"}}},
		{"linked to itself", {STAR, NULL, {"hosts.x={link=\"x\"}"}}},
		{"needs a link or a device", {STAR, NULL, {"hosts.x={}"}}},
		{"closes a loop",
		 {STAR, NULL, {"switches.s0.ports.a={}", "switches.s0.ports.b={link=\"s0.a\"}"}}},
		{"closes a loop",
		 {STAR,
		  NULL,
		  {"switches.s0.ports={a={};b={}}",
		   "switches.s1={ports={a={link=\"s0.a\"};b={link=\"s0.b\"}}}"}}},
		{"a switch needs ports", {STAR, NULL, {"switches.s1={}"}}},
		{"a switch has this name too", {STAR, NULL, {"hosts.s0={}"}}},
		{"exactly two ports, and s0 has 9", {STAR, NULL, {"switches.s0.mode=wire"}}},
		{"also the device of h0",
		 {STAR, NULL, {"hosts.h0.device=iface:x", "hosts.h1.device=iface:x"}}},
		{"h0 and h1 have the same address",
		 {STAR,
		  NULL,
		  {"hosts.h0={ip=\"10.0.0.1/8\";endpoints=2}", "hosts.h1.ip=10.0.0.2/8"}}},
		{"h1 and h0 have the same address",
		 {STAR, NULL, {"hosts.h0.mac=02:77:00:02:00:01", "hosts.h1.endpoints=2"}}},
		{"do not fit among the host addresses",
		 {STAR, NULL, {"hosts.h0={ip=\"10.0.0.254/24\";endpoints=2}"}}},
		{"not on the subnet of h0", {STAR, NULL, {"defaults.gateway=10.0.0.1"}}},
		{"of h0 itself",
		 {STAR, NULL, {"hosts.h0={ip=\"10.0.0.1/8\";gateway=\"10.0.0.1\"}"}}},
		{"no addresses left", {STAR, NULL, {"fabric.hosts=32", "defaults.endpoints=4096"}}},
		{"920 KB less 0 B of reserves and 900 KiB of headroom for 9 ports",
		 {STAR, NULL, {"defaults.buffer.size=920KB", "classes.roce.headroom=100KiB"}}},
		{"--set defaults.buffer.size=4KB: the buffer of s0 is too small",
		 {STAR, NULL, {"defaults.buffer.size=4KB", "classes.roce.lossless=false"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_star_has_the_documented_defaults),
		cmocka_unit_test(hosts_of_two_processes_may_name_the_same_device),
		cmocka_unit_test(classes_map_dscps),
		cmocka_unit_test(keys_are_inherited_and_links_agree),
		cmocka_unit_test(switches_and_hosts_link_to_their_own_kind),
		cmocka_unit_test(vlans_follow_what_is_given),
		cmocka_unit_test(generated_addresses_avoid_given_ones),
		cmocka_unit_test(bad_values_say_what_is_accepted),
		cmocka_unit_test(a_lab_that_contradicts_itself_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
