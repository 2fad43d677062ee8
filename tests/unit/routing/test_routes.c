/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "reader/loader.h"
#include "routing/routes.h"
#include "spec/prefix.h"

/* Each leaf has a host on p0, and spine0 to spine2 on p1 to p3. */
#define CLOS \
	"format = 1; fabric = { topology = \"leaf-spine\"; leaves = 3; spines = 3; " \
	"hosts_per_leaf = 1; };"
#define EDGE \
	"format = 1; switches = { r = { mode = \"router\"; ports = {" \
	"  a = { device = \"iface:a\"; ip = [\"10.0.0.1/24\", \"2001:db8::1/64\"]; };" \
	"  b = { device = \"iface:b\"; ip = \"10.0.1.1/24\"; }; }; }; };"

#define MAX_TEST_NODES 32
#define MAX_TEST_PORTS 256
#define ROUTERS 9
#define FAR 1000

/* A lab's routes while some links are down. */
struct outage {
	bool down[MAX_TEST_PORTS];
	struct weir_routes routes[MAX_TEST_NODES];
};

static void free_outage(struct outage *outage)
{
	for (uint32_t i = 0; i < MAX_TEST_NODES; i++)
		weir_routes_free(&outage->routes[i]);
}

static void cut(struct outage *outage, const struct weir_spec *spec,
		const struct weir_port_spec *port)
{
	outage->down[port - spec->lab.ports] = true;
	if (port->peer != WEIR_NO_PORT)
		outage->down[port->peer] = true;
	free_outage(outage);
	weir_routes_compute(&spec->lab, outage->down, outage->routes);
}

/* Compares a route with a list of "PORT:WEIGHT:LIVE_WEIGHT". `to` is a host or an address. */
static void assert_hops(const struct weir_spec *spec, const struct outage *outage,
			const char *router, const char *to, const char *wanted)
{
	uint32_t index = node_of(spec, router);
	const struct weir_node_spec *node = &spec->lab.nodes[index];
	const struct weir_routes *routes =
		outage != NULL ? &outage->routes[index] : &node->sw.routes;
	char text[256] = "";
	struct weir_ip ip;

	if (!weir_ip_parse(to, &ip))
		ip = host_of(spec, to)->ip;

	const struct weir_route *route = weir_routes_find(routes, &ip);

	for (uint32_t i = 0; route != NULL && i < routes->groups[route->group].hop_count; i++) {
		const struct weir_next_hop *hop =
			&routes->hops[routes->groups[route->group].first_hop + i];
		const struct weir_port_spec *port = &spec->lab.ports[node->first_port + hop->port];

		assert_true(weir_prefix_holds(&port->addresses[ip.version == 6], &hop->via));
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s:%u:%u",
			 i > 0 ? " " : "", port->name, hop->weight, hop->live_weight);
	}
	assert_string_equal(text, wanted);
}

static void weights_follow_speeds(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CLOS, NULL, "switches.leaf0.ports.p1.speed=40G",
				     "switches.leaf1.ports.p1.speed=1M");
	struct outage outage = {0};

	assert_hops(&spec, NULL, "leaf0", "h1", "p1:2:2 p2:5:5 p3:5:5");
	assert_hops(&spec, NULL, "leaf1", "h0", "p1:1:1 p2:255:255 p3:255:255");
	assert_hops(&spec, NULL, "leaf2", "h0", "p1:1:1 p2:1:1 p3:1:1");
	assert_hops(&spec, NULL, "leaf0", "h0", "");
	cut(&outage, &spec, port_of(&spec, "leaf0.p1"));
	assert_hops(&spec, &outage, "leaf0", "h1", "p1:2:0 p2:5:5 p3:5:5");
	free_outage(&outage);
	weir_spec_free(&spec);
}

static void a_lost_link_is_avoided_from_afar_and_detoured_nearby(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CLOS, NULL, "defaults.ip_version=6");
	struct outage outage = {0};

	cut(&outage, &spec, port_of(&spec, "leaf1.p2"));
	assert_hops(&spec, &outage, "leaf0", "h1", "p1:1:1 p2:1:0 p3:1:1");
	assert_hops(&spec, &outage, "leaf0", "h2", "p1:1:1 p2:1:1 p3:1:1");
	assert_hops(&spec, &outage, "spine1", "h1", "p1:1:0 p0:0:1 p2:0:1");
	cut(&outage, &spec, port_of(&spec, "leaf1.p1"));
	cut(&outage, &spec, port_of(&spec, "leaf1.p3"));
	assert_hops(&spec, &outage, "leaf0", "h1", "p1:1:0 p2:1:0 p3:1:0");
	assert_hops(&spec, &outage, "spine1", "h1", "p1:1:0");
	free_outage(&outage);
	weir_spec_free(&spec);
}

static void given_routes_win_and_take_no_detours(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CLOS, NULL,
				     "switches.leaf0.routes=({to=\"h1\"; via=(\"p3\", {via=\"p1\"; "
				     "weight=3})}, {to=\"default\"; via=\"p2\"})",
				     "switches.leaf1.routes={to=\"h0-h2\"; via=\"p1\"}",
				     "switches.leaf2.auto_routes=false");
	struct outage outage = {0};

	assert_hops(&spec, NULL, "leaf0", "h1", "p3:1:1 p1:3:3");
	assert_hops(&spec, NULL, "leaf0", "h2", "p1:1:1 p2:1:1 p3:1:1");
	assert_hops(&spec, NULL, "leaf0", "192.0.2.1", "p2:1:1");
	assert_hops(&spec, NULL, "leaf0", "2001:db8::1", "");
	assert_hops(&spec, NULL, "leaf1", "h1", "");
	assert_int_equal(spec.lab.nodes[node_of(&spec, "leaf2")].sw.routes.route_count, 0);
	cut(&outage, &spec, port_of(&spec, "leaf0.p1"));
	cut(&outage, &spec, port_of(&spec, "leaf1.p1"));
	assert_hops(&spec, &outage, "leaf0", "h1", "p3:1:1 p1:3:0");
	assert_hops(&spec, &outage, "leaf1", "h2", "p1:1:0");
	free_outage(&outage);
	weir_spec_free(&spec);
}

static void the_longest_route_is_found(void **state UNUSED)
{
	struct weir_spec spec = LOAD(EDGE, NULL,
				     "switches.r.routes=({to=\"default\"; via=[\"10.0.0.2\", "
				     "\"10.0.1.2\", \"2001:db8::2\"]},"
				     "{to=[\"11.1.0.0/16\", \"12.0.0.1/32\"]; via=\"10.0.1.2\"}, "
				     "{to=\"11.0.0.0/8\"; via=\"10.0.0.2\"})");
	struct outage outage = {0};

	assert_hops(&spec, NULL, "r", "11.1.255.255", "b:1:1");
	assert_hops(&spec, NULL, "r", "11.2.0.0", "a:1:1");
	assert_hops(&spec, NULL, "r", "12.0.0.1", "b:1:1");
	assert_hops(&spec, NULL, "r", "12.0.0.2", "a:1:1 b:1:1");
	assert_hops(&spec, NULL, "r", "2001:2::1", "a:1:1");
	cut(&outage, &spec, port_of(&spec, "r.a"));
	assert_hops(&spec, &outage, "r", "12.0.0.2", "a:1:0 b:1:1");
	free_outage(&outage);
	weir_spec_free(&spec);
}

static void a_subnet_of_two_routers_outlives_one_s_port(void **state UNUSED)
{
	struct weir_spec spec = LOAD(
		CLOS, NULL, "switches.spine0.ports.out={device=\"iface:a\"; ip=\"10.0.0.1/24\"}",
		"switches.spine2.ports.out={device=\"iface:b\"; ip=\"10.0.0.2/24\"}");
	struct outage outage = {0};

	assert_hops(&spec, NULL, "leaf0", "10.0.0.9", "p1:1:1 p3:1:1");
	cut(&outage, &spec, port_of(&spec, "spine0.out"));
	assert_hops(&spec, &outage, "leaf0", "10.0.0.9", "p1:1:0 p3:1:1");
	free_outage(&outage);
	weir_spec_free(&spec);
}

static void merged_routes_do_not_take_another_router_s_subnet(void **state UNUSED)
{
	struct weir_spec spec = LOAD(CLOS, NULL, "switches.spine0.ports.a={ip=\"10.0.0.1/25\"}",
				     "switches.spine0.ports.b={ip=\"10.0.0.129/25\"}",
				     "switches.spine1.ports.a={ip=\"10.0.0.2/24\"}",
				     "switches.spine2.ports.a={ip=\"10.0.1.1/24\"}");

	assert_hops(&spec, NULL, "leaf0", "10.0.0.9", "p1:1:1");
	assert_hops(&spec, NULL, "leaf0", "10.0.0.200", "p1:1:1");
	assert_hops(&spec, NULL, "leaf0", "10.0.1.9", "p3:1:1");
	weir_spec_free(&spec);
}

/* Routers r0 and up, each with its host hN, and a link between about a third of the pairs. */
static char *random_graph(unsigned int seed)
{
	char *text;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	fputs("format = 1; defaults = { mode = \"router\"; }; switches = {", out);
	for (int a = 0; a < ROUTERS; a++) {
		fprintf(out, "r%d = { ports = { h = {};", a);
		for (int b = 0; b < ROUTERS; b++)
			fprintf(out,
				b < a && rand_r(&seed) % 3 == 0 ? "p%d = { link = \"r%d.p%d\"; };"
								: "p%d = {};",
				b, b, a);
		fputs("}; };", out);
	}
	fputs("}; hosts = {", out);
	for (int a = 0; a < ROUTERS; a++)
		fprintf(out, "h%d = { link = \"r%d.h\"; endpoints = %d; };", a, a,
			1 + rand_r(&seed) % 9);
	fputs("};", out);
	fclose(out);
	return text;
}

/* Floyd and Warshall's algorithm, which shares nothing with the one under test. */
static void all_distances(const struct weir_lab *lab, const bool *down,
			  int distance[ROUTERS][ROUTERS])
{
	for (int a = 0; a < ROUTERS; a++) {
		for (int b = 0; b < ROUTERS; b++) {
			uint32_t port = lab->nodes[a].first_port + 1 + b;

			distance[a][b] =
				lab->ports[port].peer == WEIR_NO_PORT || down[port] ? FAR : 1;
		}
		distance[a][a] = 0;
	}
	for (int via = 0; via < ROUTERS; via++) {
		for (int a = 0; a < ROUTERS; a++) {
			for (int b = 0; b < ROUTERS; b++)
				distance[a][b] =
					MIN(distance[a][b], distance[a][via] + distance[via][b]);
		}
	}
}

/* Bit n is set if router n is a neighbour of a, and nearer to b. */
static unsigned int nearer(int distance[ROUTERS][ROUTERS], int a, int b)
{
	unsigned int mask = 0;

	for (int n = 0; n < ROUTERS; n++)
		mask |= (distance[a][n] == 1 && distance[n][b] + 1 == distance[a][b]) << n;
	return mask;
}

static void assert_shortest(const struct weir_lab *lab, const struct outage *outage)
{
	int usual[ROUTERS][ROUTERS], live[ROUTERS][ROUTERS];

	all_distances(lab, (bool[MAX_TEST_PORTS]){0}, usual);
	all_distances(lab, outage->down, live);
	for (int pair = 0; pair < ROUTERS * ROUTERS; pair++) {
		int a = pair / ROUTERS, b = pair % ROUTERS;
		const struct weir_routes *routes = &outage->routes[a];
		const struct weir_route *route =
			weir_routes_find(routes, &lab->nodes[ROUTERS + b].host.ip);
		unsigned int usual_mask = 0, live_mask = 0;

		for (uint32_t i = 0; route != NULL && i < routes->groups[route->group].hop_count;
		     i++) {
			const struct weir_next_hop *hop =
				&routes->hops[routes->groups[route->group].first_hop + i];

			usual_mask |= hop->weight << (hop->port - 1);
			live_mask |= hop->live_weight << (hop->port - 1);
		}
		assert_int_equal(usual_mask, nearer(usual, a, b));
		assert_int_equal(live_mask, nearer(live, a, b));
		assert_int_equal(routes->route_count, lab->nodes[a].sw.routes.route_count);
		assert_int_equal(weir_lab_reaches(lab, ROUTERS + a, ROUTERS + b),
				 usual[a][b] < FAR);
	}
}

static void any_graph_gets_all_its_shortest_paths(void **state UNUSED)
{
	for (unsigned int seed = 0; seed < 40; seed++) {
		char *text = random_graph(seed);
		struct weir_spec spec = LOAD(text, NULL, NULL);
		struct outage outage = {0};
		unsigned int random = seed;

		for (int i = 0; i < 12; i++) {
			cut(&outage, &spec, &spec.lab.ports[rand_r(&random) % spec.lab.port_count]);
			assert_shortest(&spec.lab, &outage);
		}
		free_outage(&outage);
		weir_spec_free(&spec);
		free(text);
	}
}

#define ROUTE(keys) \
	{ \
		CLOS, NULL, \
		{ \
			"switches.leaf0.routes=" keys \
		} \
	}

static void bad_routes_are_refused(void **state UNUSED)
{
	static const struct refusal refusals[] = {
		{"\"via\" is missing", ROUTE("{to=\"h1\"}")},
		{"a group, as in", ROUTE("h1")},
		{"needs a destination", ROUTE("{to=[]; via=\"p1\"}")},
		{"there is no host \"h7\"", ROUTE("{to=\"h7\"; via=\"p1\"}")},
		{"there is no port \"p7\"", ROUTE("{to=\"h1\"; via=\"p7\"}")},
		{"a subnet such as", ROUTE("{to=\"10.0.0.1\"; via=\"p1\"}")},
		{"its subnet is 10.0.0.0/8", ROUTE("{to=\"10.0.0.1/8\"; via=\"p1\"}")},
		{"a subnet of leaf0 itself", ROUTE("{to=\"h0\"; via=\"p1\"}")},
		{"on none of the subnets of leaf0", ROUTE("{to=\"h1\"; via=\"10.0.0.1\"}")},
		{"an address of leaf0 itself", ROUTE("{to=\"h1\"; via=\"198.18.0.1\"}")},
		{"nothing on the link of leaf0.p0 has", ROUTE("{to=\"h1\"; via=\"198.18.0.3\"}")},
		{"no IPv6 next hop", ROUTE("{to=\"2001:db8::/32\"; via=\"p1\"}")},
		{"no next hop", ROUTE("{to=\"default\"; via=[]}")},
		{"listed twice", ROUTE("{to=\"h1\"; via=[\"p1\", \"p1\"]}")},
		{"from 1 to 255", ROUTE("{to=\"h1\"; via={via=\"p1\"; weight=0}}")},
		{"an address or the name of a port", ROUTE("{to=\"h1\"; via={via=[\"p1\"]}}")},
		{"two routes to 198.18.0.4/30",
		 ROUTE("({to=\"h1\"; via=\"p1\"}, {to=\"h1\"; via=\"p2\"})")},
		{"r.a has no neighbour in the lab",
		 {EDGE, NULL, {"switches.r.routes={to=\"default\"; via=\"a\"}"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(weights_follow_speeds),
		cmocka_unit_test(a_lost_link_is_avoided_from_afar_and_detoured_nearby),
		cmocka_unit_test(given_routes_win_and_take_no_detours),
		cmocka_unit_test(the_longest_route_is_found),
		cmocka_unit_test(a_subnet_of_two_routers_outlives_one_s_port),
		cmocka_unit_test(merged_routes_do_not_take_another_router_s_subnet),
		cmocka_unit_test(any_graph_gets_all_its_shortest_paths),
		cmocka_unit_test(bad_routes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
