/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses pairs of hosts whose routes cover the fabric, and sorts their flows into paths. */
#include "qualify/fabric/paths.h"

#include "base/macros.h"
#include "qualify/fabric/traceroute.h"
#include "spec/vxlan.h"

/* Each link is on the routes of so many pairs, so that it can be congested and told from others. */
#define LEAST_ROUNDS 3
/* A hash that leaves out the ports puts a pair on one member of a LAG. Only many pairs show that.
 */
#define BUNDLE_ROUNDS 8
#define MOST_ROUNDS 16
#define LEAST_FLOWS 128
#define MOST_FLOWS 2048
#define FLOWS_PER_LINK 16
/* Only a load shows how flows are spread over links that no trace tells apart. That takes many. */
#define FLOWS_PER_MEMBER 128
#define UNTRACED_FLOWS 1024
#define FIRST_SOURCE_PORT 0x4000
#define SOURCE_PORTS 0xc000

/* The hosts of one domain on one switch. They take turns to send, and to receive. */
struct edge {
	unsigned int first; /* a port of the tester */
	unsigned int count;
	unsigned int senders;
	unsigned int receivers;
};

struct choice {
	const struct weir_tester_setup *tester;
	GArray *pairs; /* of weir_traced_pair */
	uint32_t *uses; /* by port: the domain's pairs whose routes have its link */
	uint32_t flow_count;
};

/* A trace shows a flow's way only among routers that keep it to one next hop. */
static bool can_trace(const struct weir_lab *lab, uint32_t to, const GArray *links)
{
	WEIR_FOR_EACH_LINK(link, links) {
		const uint32_t index = lab->ports[link->port].node;
		const struct weir_node_spec *node = &lab->nodes[index];

		if (link->hop > 0 &&
		    (!weir_node_is_router(node) || node->sw.balance.mode != WEIR_BALANCE_ECMP))
			return false;
	}
	return weir_port_tenant(lab, lab->nodes[to].first_port) == NULL;
}

static uint32_t flows_for(const struct weir_lab *lab, const GArray *links, bool is_traced)
{
	uint32_t widths[WEIR_MOST_HOPS] = {0}, flows = is_traced ? LEAST_FLOWS : UNTRACED_FLOWS;

	WEIR_FOR_EACH_LINK(link, links) {
		const bool in_lag = is_traced && lab->ports[link->port].lag != 0;

		widths[link->hop]++;
		flows = MAX(flows,
			    widths[link->hop] * (in_lag ? FLOWS_PER_MEMBER : FLOWS_PER_LINK));
	}
	return MIN(flows, MOST_FLOWS);
}

/* No two pairs share source ports, so that their hashes differ whatever else is hashed. */
static void add_pair(struct choice *choice, uint32_t from, uint32_t to, GArray *links)
{
	const struct weir_lab *lab = choice->tester->lab;
	const bool is_traced = links->len > 2 && can_trace(lab, to, links);
	struct weir_traced_pair pair = {
		.from = from,
		.to = to,
		.links = links,
		.is_traced = is_traced,
		.flow_count = links->len > 2 ? flows_for(lab, links, is_traced) : 1,
	};

	pair.flows = g_new(struct weir_traced_flow, pair.flow_count);
	for (uint32_t i = 0; i < pair.flow_count; i++) {
		pair.flows[i] = (struct weir_traced_flow){
			.source_port = FIRST_SOURCE_PORT + choice->flow_count++ % SOURCE_PORTS};
		memset(pair.flows[i].arrivals, 0xff, sizeof(pair.flows[i].arrivals));
	}
	g_array_append_val(choice->pairs, pair);
}

/* Takes the pair if its route has a link that no more than `round` pairs have so far. */
static void offer_pair(struct choice *choice, struct edge *near, struct edge *far,
		       unsigned int round)
{
	const struct weir_tester_setup *tester = choice->tester;
	const uint32_t from = tester->hosts[near->first + near->senders % near->count];
	const uint32_t to = tester->hosts[far->first + far->receivers % far->count];
	GArray *links = weir_route_links(tester->lab, weir_route_between(from, to));
	bool is_needed = false;

	WEIR_FOR_EACH_LINK(link, links)
		is_needed |= weir_port_is_inner(tester->lab, link->port) &&
			     choice->uses[link->port] <= round;
	if (!is_needed) {
		g_array_unref(links);
		return;
	}
	WEIR_FOR_EACH_LINK(link, links)
		choice->uses[link->port]++;
	near->senders++;
	far->receivers++;
	add_pair(choice, from, to, links);
}

/* Enough rounds for the hosts to offer the fastest link twice its speed. */
static unsigned int rounds_for(const struct weir_tester_setup *tester, const struct edge *edge)
{
	const bool has_bundles = tester->lab->lag_count + tester->lab->tenant_count > 0;
	uint64_t fastest_bps = 0;

	for (uint32_t i = 0; i < tester->lab->port_count; i++)
		fastest_bps = MAX(fastest_bps, tester->lab->ports[i].speed_bps);
	return (unsigned int)CLAMP(
		WEIR_DIV_CEIL(2 * fastest_bps, weir_tester_speed_bps(tester, edge->first)),
		has_bundles ? CLAMP(edge->count, LEAST_ROUNDS, BUNDLE_ROUNDS) : LEAST_ROUNDS,
		MOST_ROUNDS);
}

/* Switches that are far apart in the lab's order come first, as their routes are the longest. */
static void choose_across(struct choice *choice, struct edge *edges, unsigned int count)
{
	const unsigned int rounds = rounds_for(choice->tester, edges);

	memset(choice->uses, 0, choice->tester->lab->port_count * sizeof(*choice->uses));
	for (unsigned int round = 0; round < rounds; round++) {
		for (unsigned int n = 0; n < count; n++) {
			const unsigned int offset =
				(count / 2 + round * (1 + count / 8) + n) % count;

			for (unsigned int i = 0; offset != 0 && i < count; i++)
				offer_pair(choice, &edges[i], &edges[(i + offset) % count], round);
		}
	}
}

/* Two neighbours send to each host, so that its own port can be congested too. */
static void choose_within(struct choice *choice, const struct edge *edge)
{
	const uint32_t *hosts = &choice->tester->hosts[edge->first];

	for (unsigned int i = 0; i < edge->count; i++) {
		for (unsigned int n = 1; n <= 2 && n < edge->count; n++) {
			const uint32_t from = hosts[(i + n) % edge->count];

			add_pair(choice, from, hosts[i],
				 weir_route_links(choice->tester->lab,
						  weir_route_between(from, hosts[i])));
		}
	}
}

static GArray *choose_pairs(const struct weir_tester_setup *tester)
{
	g_autofree struct edge *edges = WEIR_SCRATCH(struct edge, tester->port_count);
	g_autofree uint32_t *uses = WEIR_SCRATCH(uint32_t, tester->lab->port_count);
	struct choice choice = {tester, g_array_new(false, false, sizeof(struct weir_traced_pair)),
				uses, 0};
	unsigned int count = 0;

	for (unsigned int first = 0, next; first < tester->port_count; first = next) {
		next = first + weir_fabric_edge_ports(tester, first);
		edges[count] = (struct edge){.first = first, .count = next - first};
		choose_within(&choice, &edges[count++]);
		if (next == tester->port_count || !weir_fabric_shares_domain(tester, first, next)) {
			choose_across(&choice, edges, count);
			count = 0;
		}
	}
	return choice.pairs;
}

/*
 * A router may answer from another of its addresses than the one that the probe came to. The
 * answers then contradict each other, and the later ones are left out.
 */
static GArray *links_of(const struct weir_lab *lab, const struct weir_traced_pair *pair,
			struct weir_traced_flow flow)
{
	struct weir_route_query query = weir_route_between(pair->from, pair->to);
	GArray *links;

	query.arrivals = flow.arrivals;
	for (uint32_t hop = WEIR_MOST_HOPS; (links = weir_route_links(lab, query))->len == 0;) {
		g_array_unref(links);
		while (flow.arrivals[--hop] == WEIR_NO_PORT)
			continue;
		flow.arrivals[hop] = WEIR_NO_PORT;
	}
	return links;
}

static int by_way(const void *left, const void *right)
{
	const struct weir_traced_flow *a = left, *b = right;

	return memcmp(a->arrivals, b->arrivals, sizeof(a->arrivals))
		       ?: (int)a->stray_hop - (int)b->stray_hop;
}

static int by_way_and_port(const void *left, const void *right)
{
	const struct weir_traced_flow *a = left, *b = right;

	return by_way(a, b) ?: a->source_port - b->source_port;
}

static void add_paths(struct weir_paths *paths, const struct weir_lab *lab,
		      const struct weir_traced_pair *pair)
{
	struct weir_fabric_path *path = NULL;

	qsort(pair->flows, pair->flow_count, sizeof(*pair->flows), by_way_and_port);
	for (const struct weir_traced_flow *flow = pair->flows;
	     flow < pair->flows + pair->flow_count; flow++) {
		if (path == NULL || by_way(flow - 1, flow) != 0) {
			path = g_new(struct weir_fabric_path, 1);
			*path = (struct weir_fabric_path){
				.from = pair->from,
				.to = pair->to,
				.links = links_of(lab, pair, *flow),
				.source_ports = g_array_new(false, false, sizeof(uint16_t)),
				.stray_hop = flow->stray_hop,
				.stray_node = flow->stray_node,
			};
			g_ptr_array_add(paths->all, path);
			WEIR_FOR_EACH_LINK(link, path->links)
				g_ptr_array_add(paths->by_port[link->port], path);
		}
		g_array_append_val(path->source_ports, flow->source_port);
	}
}

static void free_path(void *data)
{
	struct weir_fabric_path *path = data;

	g_array_unref(path->links);
	g_array_unref(path->source_ports);
	g_free(path);
}

static struct weir_paths *new_paths(const struct weir_lab *lab)
{
	struct weir_paths *paths = g_new0(struct weir_paths, 1);

	paths->all = g_ptr_array_new_with_free_func(free_path);
	paths->by_port = g_new(GPtrArray *, lab->port_count);
	paths->port_count = lab->port_count;
	for (uint32_t i = 0; i < lab->port_count; i++)
		paths->by_port[i] = g_ptr_array_new();
	return paths;
}

int weir_paths_find(struct weir_case *c)
{
	struct weir_tester_setup *tester = c->tester;

	if (tester->fabric->paths != NULL)
		return 0;

	g_autoptr(GArray) pairs = choose_pairs(tester);
	struct weir_paths *paths = new_paths(tester->lab);
	const int rc = weir_traceroute(c, pairs, paths);

	for (unsigned int i = 0; i < pairs->len; i++) {
		struct weir_traced_pair *pair = &g_array_index(pairs, struct weir_traced_pair, i);

		add_paths(paths, tester->lab, pair);
		g_array_unref(pair->links);
		g_free(pair->flows);
	}
	/* A test's seeds must not depend on whether it was the one to find the paths. */
	tester->trials = 0;
	if (rc == 0)
		tester->fabric->paths = paths;
	else
		weir_paths_free(paths);
	return rc;
}

void weir_paths_free(struct weir_paths *paths)
{
	if (paths == NULL)
		return;
	for (uint32_t i = 0; i < paths->port_count; i++)
		g_ptr_array_unref(paths->by_port[i]);
	g_free(paths->by_port);
	g_ptr_array_unref(paths->all);
	g_free(paths);
}

const struct weir_route_link *weir_path_link(const struct weir_fabric_path *path, uint32_t port)
{
	WEIR_FOR_EACH_LINK(link, path->links) {
		if (link->port == port)
			return link;
	}
	return NULL;
}

uint64_t weir_path_slowest_bps(const struct weir_lab *lab, const struct weir_fabric_path *path)
{
	uint64_t speed_bps = UINT64_MAX;

	WEIR_FOR_EACH_LINK(link, path->links)
		speed_bps = MIN(speed_bps, lab->ports[link->port].speed_bps);
	return speed_bps;
}
