/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include "reader/loader.h"
#include "reader/names.h"
#include "routing/routes.h"

#define GBPS UINT64_C(1000000000)
#define FABRIC(keys) "format = 1; fabric = { " keys " };"
#define LEAF_SPINE FABRIC("topology = \"leaf-spine\"; leaves = 3; spines = 2; hosts_per_leaf = 4;")
#define FAT_TREE FABRIC("topology = \"fat-tree\"; k = 4;")
#define RAIL FABRIC("topology = \"rail\"; servers = 5; gpus = 4;")

static void assert_link(const struct weir_spec *spec, const char *near, const char *far)
{
	char label[WEIR_PORT_LABEL_BYTES];

	assert_int_not_equal(port_of(spec, near)->peer, WEIR_NO_PORT);
	assert_string_equal(weir_port_label(&spec->lab, port_of(spec, near)->peer, label), far);
}

/* How many paths the routes have from one node to a host. */
static uint32_t paths(const struct weir_lab *lab, uint32_t from, uint32_t to)
{
	const struct weir_node_spec *node = &lab->nodes[from];
	const struct weir_port_spec *ports = &lab->ports[node->first_port];

	if (node->kind == WEIR_NODE_HOST)
		return paths(lab, lab->ports[ports->peer].node, to);
	if (lab->ports[lab->ports[lab->nodes[to].first_port].peer].node == from)
		return 1;

	const struct weir_routes *routes = &node->sw.routes;
	const struct weir_route *route = weir_routes_find(routes, &lab->nodes[to].host.ip);
	uint32_t count = 0;

	for (uint32_t i = 0; route != NULL && i < routes->groups[route->group].hop_count; i++) {
		const struct weir_next_hop *hop =
			&routes->hops[routes->groups[route->group].first_hop + i];

		count += paths(lab, lab->ports[ports[hop->port].peer].node, to);
	}
	return count;
}

static uint32_t paths_between(const struct weir_spec *spec, const char *from, const char *to)
{
	return paths(&spec->lab, node_of(spec, from), node_of(spec, to));
}

static void a_leaf_spine_has_host_ports_and_then_uplinks(void **state UNUSED)
{
	struct weir_spec spec = LOAD(LEAF_SPINE, NULL, "fabric.links=2");

	assert_int_equal(spec.lab.node_count, 3 + 2 + 12);
	assert_true(weir_node_is_router(&spec.lab.nodes[node_of(&spec, "spine1")]));
	assert_link(&spec, "h6", "leaf1.p2");
	assert_link(&spec, "leaf1.p4", "spine0.p2");
	assert_link(&spec, "leaf2.p7", "spine1.p5");
	assert_int_equal(paths_between(&spec, "h0", "h3"), 1);
	assert_int_equal(paths_between(&spec, "h0", "h11"), 2 * 2 * 2);
	assert_int_equal(spec.lab.scale_up.speed_bps, 0);
	weir_spec_free(&spec);
}

static void uplinks_take_the_fabric_s_speed_unless_a_node_gives_one(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(LEAF_SPINE, NULL, "defaults.speed=400G", "fabric.oversubscription=4",
		     "switches.spine1.ports.p2.speed=25G");

	assert_int_equal(port_of(&spec, "leaf0.p0")->speed_bps, 400 * GBPS);
	assert_int_equal(port_of(&spec, "leaf0.p4")->speed_bps, 200 * GBPS);
	assert_int_equal(port_of(&spec, "spine1.p1")->speed_bps, 200 * GBPS);
	assert_int_equal(port_of(&spec, "leaf2.p5")->speed_bps, 25 * GBPS);
	weir_spec_free(&spec);

	spec = LOAD(FABRIC("topology = \"rail\"; servers = 2; spines = 2; oversubscription = 2;"),
		    NULL, "fabric.uplink_speed=40G");
	assert_int_equal(port_of(&spec, "spine0.p0")->speed_bps, 40 * GBPS);
	weir_spec_free(&spec);
}

/* The counts are those of Al-Fares et al. */
static void a_fat_tree_has_the_paths_of_its_paper(void **state UNUSED)
{
	const uint32_t k = 6, switches = 5 * k * k / 4, hosts = k * k * k / 4;
	struct weir_spec spec = LOAD(FAT_TREE, NULL, "fabric.k=6");

	assert_int_equal(spec.lab.node_count, switches + hosts);
	assert_int_equal(spec.lab.port_count, switches * k + hosts);
	for (uint32_t a = 0; a < hosts; a++) {
		for (uint32_t b = 0; b < hosts; b++) {
			uint32_t wanted = a / 3 == b / 3 ? 1 : a / 9 == b / 9 ? k / 2 : k * k / 4;

			assert_int_equal(paths(&spec.lab, switches + a, switches + b), wanted);
			assert_true(weir_lab_reaches(&spec.lab, switches + a, switches + b));
		}
	}
	weir_spec_free(&spec);
}

static void tables_grow_with_leaves_and_not_with_hosts(void **state UNUSED)
{
	struct weir_spec spec = LOAD(FAT_TREE, NULL, "fabric.k=16");
	const struct weir_routes *leaf = &spec.lab.nodes[0].sw.routes;
	const struct weir_routes *core = &spec.lab.nodes[node_of(&spec, "core0")].sw.routes;

	assert_int_equal(leaf->route_count, 127);
	assert_int_equal(leaf->group_count, 1);
	assert_int_equal(core->route_count, 128);
	assert_int_equal(core->group_count, 16);
	assert_int_equal(paths_between(&spec, "h0", "h1023"), 64);
	weir_spec_free(&spec);
}

static void each_rail_has_its_own_leaves(void **state UNUSED)
{
	struct weir_spec spec = LOAD(RAIL, NULL, "fabric.servers_per_leaf=3");

	assert_int_equal(spec.lab.node_count, 8 + 3 + 20);
	assert_link(&spec, "h9", "leaf1.p2");
	assert_link(&spec, "h18", "leaf6.p1");
	assert_int_equal(host_of(&spec, "h18")->rail, 2);
	assert_int_equal(host_of(&spec, "h18")->server_size, 4);
	assert_int_equal(paths_between(&spec, "h1", "h9"), 1);
	assert_int_equal(paths_between(&spec, "h1", "h2"), 3);
	assert_int_equal(spec.lab.scale_up.speed_bps, 3600 * GBPS);
	assert_int_equal(spec.lab.scale_up.delay_ps, WEIR_US);
	weir_spec_free(&spec);

	spec = LOAD(RAIL, NULL, "fabric.uplink_speed=200G", "fabric.scale_up.enabled=false");
	assert_int_equal(spec.lab.node_count, 4 + 3 + 20);
	assert_int_equal(spec.lab.scale_up.speed_bps, 0);
	weir_spec_free(&spec);

	spec = LOAD(RAIL, NULL, "fabric.spines=0", "fabric.pxn=true");
	assert_true(spec.lab.scale_up.pxn);
	assert_true(reaches(&spec, "h1", "h17"));
	assert_false(reaches(&spec, "h1", "h16"));
	weir_spec_free(&spec);
}

static void two_planes_share_nothing(void **state UNUSED)
{
	struct weir_spec spec =
		LOAD(LEAF_SPINE, NULL, "fabric.topology=dual-plane", "hosts.h5.endpoints=3");

	assert_int_equal(spec.lab.node_count, 2 * 17);
	assert_int_equal(node_of(&spec, "h0b"), node_of(&spec, "h11") + 1);
	assert_int_equal(host_of(&spec, "h5")->second_plane_node, node_of(&spec, "h5b"));
	assert_true(host_of(&spec, "h5b")->is_second_plane &&
		    !host_of(&spec, "h5")->is_second_plane);
	assert_int_equal(host_of(&spec, "h5b")->endpoints, 3);
	assert_link(&spec, "h5b", "leaf1b.p1");
	assert_link(&spec, "leaf1b.p5", "spine1b.p1");
	assert_true(reaches(&spec, "h5b", "h0b"));
	assert_false(reaches(&spec, "h5", "h0b"));
	weir_spec_free(&spec);

	spec = LOAD(RAIL, NULL, "fabric.planes=2");
	assert_int_equal(host_of(&spec, "h7b")->rail, 3);
	weir_spec_free(&spec);
}

static void impossible_shapes_are_refused(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"k must be even", {FAT_TREE, NULL, {"fabric.k=5"}}},
		{"makes 65536 hosts and 5120 switches", {FAT_TREE, NULL, {"fabric.k=64"}}},
		{"a fabric has at most 262144",
		 {FAT_TREE, NULL, {"fabric.k=82", "fabric.hosts_per_leaf=1"}}},
		{"unknown key \"planes\"", {FAT_TREE, NULL, {"fabric.planes=2"}}},
		{"each leaf would have 513 ports", {LEAF_SPINE, NULL, {"fabric.spines=509"}}},
		{"each spine would have 600 ports", {LEAF_SPINE, NULL, {"fabric.links=200"}}},
		{"\"hosts_per_leaf\" is missing",
		 {FABRIC("topology = \"leaf-spine\"; leaves = 2;"), NULL, {NULL}}},
		{"12 hosts do not divide into servers of 8", {LEAF_SPINE, NULL, {"fabric.gpus=8"}}},
		{"\"topology\" is missing", {FABRIC("leaves = 2;"), NULL, {NULL}}},
		{"leave one of the three out",
		 {LEAF_SPINE, NULL, {"fabric.uplink_speed=1G", "fabric.oversubscription=2"}}},
		{"needs uplinks of 20 Tb/s", {LEAF_SPINE, NULL, {"fabric.oversubscription=0.01"}}},
		{"only 2", {LEAF_SPINE, NULL, {"fabric.topology=dual-plane", "fabric.planes=1"}}},
		{"as many endpoints as h0",
		 {LEAF_SPINE, NULL, {"fabric.planes=2", "hosts.h0b.endpoints=2"}}},
		{"closes a loop",
		 {LEAF_SPINE,
		  NULL,
		  {"fabric.links=2", "switches.leaf0.mode=bridge", "switches.spine0.mode=bridge"}}},
		{"nothing joins the rails", {RAIL, NULL, {"fabric.spines=0"}}},
		{"room for 32 of the 33 servers",
		 {RAIL, NULL, {"fabric.spines=0", "fabric.pxn=true", "fabric.servers=33"}}},
		{"PXN needs the scale-up link",
		 {RAIL, NULL, {"fabric.pxn=true", "fabric.scale_up.speed=0"}}},
		{"at most 65536 nodes", {RAIL, NULL, {"fabric.servers=16384", "fabric.gpus=512"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leaf_spine_has_host_ports_and_then_uplinks),
		cmocka_unit_test(uplinks_take_the_fabric_s_speed_unless_a_node_gives_one),
		cmocka_unit_test(a_fat_tree_has_the_paths_of_its_paper),
		cmocka_unit_test(tables_grow_with_leaves_and_not_with_hosts),
		cmocka_unit_test(each_rail_has_its_own_leaves),
		cmocka_unit_test(two_planes_share_nothing),
		cmocka_unit_test(impossible_shapes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
