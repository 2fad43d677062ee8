/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/fabric.h"

#include "base/rng.h"
#include "routing/routes.h"
#include "spec/direct.h"
#include "spec/vxlan.h"

/* The most that a frame grows on its way over a link between switches. */
static uint32_t added_bytes(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	bool tags = weir_node_is_router(&lab->nodes[port->node]) && port->vlan >= 0;

	for (size_t i = 0; i < RTE_DIM(port->trunk); i++)
		tags |= port->trunk[i] != 0;
	return (tags ? WEIR_VLAN_BYTES : 0) +
	       (lab->tenant_count > 0 ? WEIR_VXLAN_OVERHEAD_BYTES : 0);
}

uint64_t weir_fabric_hop_ps(const struct weir_lab *lab, uint32_t port, uint32_t frame_bytes)
{
	const struct weir_port_spec *far = &lab->ports[lab->ports[port].peer];

	return weir_bytes_to_ps(weir_wire_bytes(frame_bytes + added_bytes(lab, port)),
				far->speed_bps) +
	       far->delay_ps + far->impair.delay_ps + far->impair.jitter_ps +
	       lab->nodes[far->node].latency_ps;
}

/* Returns the longest time of one hop. */
static uint64_t describe_links(struct weir_fabric *fabric, const struct weir_lab *lab)
{
	const uint32_t shortest_bytes = weir_wire_bytes(WEIR_MIN_FRAME_BYTES);
	uint64_t longest_ps = 0;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];

		fabric->port_names[i] =
			g_strconcat(lab->nodes[port->node].name, ".", port->name, NULL);
		if (!weir_port_is_inner(lab, i))
			continue;
		fabric->speed_bps = MIN(fabric->speed_bps, port->speed_bps);
		fabric->short_frames_bps = MIN(fabric->short_frames_bps,
					       weir_muldiv(port->speed_bps, shortest_bytes,
							   shortest_bytes + added_bytes(lab, i)));
		fabric->mtu_bytes = MIN(fabric->mtu_bytes, port->mtu_bytes - added_bytes(lab, i));
		longest_ps = MAX(longest_ps,
				 weir_fabric_hop_ps(lab, i, weir_port_max_frame_bytes(port)) +
					 port->reaction_ps);
	}
	return longest_ps;
}

static void describe_switches(struct weir_fabric *fabric, const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count && lab->nodes[i].kind == WEIR_NODE_SWITCH; i++) {
		const struct weir_switch_spec *sw = &lab->nodes[i].sw;

		if (sw->watchdog.enabled)
			fabric->hold_limit_ps =
				MIN(fabric->hold_limit_ps, sw->watchdog.detect_ps / 2);
		fabric->reorders |= sw->balance.mode != WEIR_BALANCE_ECMP;
		fabric->states_latency &= !sw->external || lab->nodes[i].latency_ps != 0;
	}
}

static bool can_talk(const struct weir_lab *lab, uint32_t a, uint32_t b)
{
	const struct weir_tenant_spec *tenant = weir_port_tenant(lab, lab->nodes[a].first_port);

	return tenant == weir_port_tenant(lab, lab->nodes[b].first_port) &&
	       (tenant != NULL || (weir_lab_reaches(lab, a, b) && weir_lab_reaches(lab, b, a)));
}

/* A domain is known by its first host. */
static void find_domains(struct weir_fabric *fabric, const struct weir_tester_setup *tester)
{
	const struct weir_lab *lab = tester->lab;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const uint32_t first = tester->hosts[i];

		if (fabric->domains[first] != 0)
			continue;

		g_autofree uint32_t *distances =
			weir_switch_distances(lab, weir_edge_switch(lab, first));

		for (unsigned int n = i; n < tester->port_count; n++) {
			const uint32_t host = tester->hosts[n];

			if (fabric->domains[host] == 0 &&
			    distances[weir_edge_switch(lab, host)] != WEIR_UNREACHED &&
			    (n == i || can_talk(lab, first, host)))
				fabric->domains[host] = first;
		}
	}
}

static int by_place(const void *left, const void *right, void *context)
{
	const struct weir_tester_setup *tester = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const uint32_t *domains = tester->fabric->domains;
	const uint32_t near = weir_edge_switch(tester->lab, a),
		       far = weir_edge_switch(tester->lab, b);

	return domains[a] != domains[b] ? (int)(domains[a] - domains[b])
	       : near != far		? (int)(near - far)
					: (int)(a - b);
}

static uint32_t most_hops(const struct weir_tester_setup *tester)
{
	const struct weir_lab *lab = tester->lab;
	uint32_t most = 0;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const uint32_t edge = weir_edge_switch(lab, tester->hosts[i]);

		if (i > 0 && edge == weir_edge_switch(lab, tester->hosts[i - 1]))
			continue;

		g_autofree uint32_t *distances = weir_switch_distances(lab, edge);

		for (unsigned int n = 0; n < tester->port_count; n++) {
			const uint32_t hops = distances[weir_edge_switch(lab, tester->hosts[n])];

			most = hops != WEIR_UNREACHED ? MAX(most, hops) : most;
		}
	}
	return most;
}

void weir_fabric_describe(struct weir_tester_setup *tester)
{
	const struct weir_lab *lab = tester->lab;
	struct weir_fabric *fabric = tester->fabric = g_new(struct weir_fabric, 1);

	*fabric = (struct weir_fabric){
		.domains = g_new0(uint32_t, lab->node_count),
		.port_names = g_new0(char *, lab->port_count + 1),
		.speed_bps = UINT64_MAX,
		.short_frames_bps = UINT64_MAX,
		.mtu_bytes = UINT32_MAX,
		.hold_limit_ps = WEIR_NEVER,
		.takes_detours =
			lab->direct != NULL && lab->direct->routing != WEIR_ROUTING_MINIMAL,
		.states_latency = true,
	};
	fabric->reorders = fabric->takes_detours;
	describe_switches(fabric, lab);
	find_domains(fabric, tester);
	qsort_r(tester->hosts, tester->port_count, sizeof(*tester->hosts), by_place, tester);
	/* A detour is two minimal routes. */
	fabric->hops = most_hops(tester) * (fabric->takes_detours ? 2 : 1);
	fabric->crossing_ps = fabric->hops * describe_links(fabric, lab);
}

void weir_fabric_free(struct weir_fabric *fabric)
{
	if (fabric == NULL)
		return;
	g_free(fabric->domains);
	g_strfreev(fabric->port_names);
	g_free(fabric);
}

unsigned int weir_fabric_edge_ports(const struct weir_tester_setup *tester, unsigned int first)
{
	unsigned int end = first;

	if (tester->fabric == NULL)
		return tester->port_count - first;
	while (end < tester->port_count && weir_fabric_shares_edge(tester, first, end))
		end++;
	return end - first;
}

uint64_t weir_fabric_latency_ps(const struct weir_tester_setup *tester, unsigned int from,
				unsigned int to, uint32_t frame_bytes)
{
	const struct weir_lab *lab = tester->lab;

	if (tester->fabric == NULL)
		return 0;

	g_autoptr(GArray) links =
		weir_route_links(lab, weir_route_between(tester->hosts[from], tester->hosts[to]));
	g_autofree uint64_t *reached_ps = WEIR_SCRATCH(uint64_t, lab->node_count);

	for (unsigned int i = 0; i < links->len; i++) {
		const uint32_t port = weir_route_link_at(links, i)->port;
		uint64_t *far_ps = &reached_ps[weir_far_node(lab, port)];

		if (weir_port_is_inner(lab, port))
			*far_ps = MAX(*far_ps, reached_ps[lab->ports[port].node] +
						       weir_fabric_hop_ps(lab, port, frame_bytes));
	}
	return reached_ps[weir_edge_switch(lab, tester->hosts[to])];
}

void weir_fabric_keep_hashes(struct weir_lab *actual, uint64_t seed)
{
	if (actual->node_count < 2 || actual->nodes[1].kind != WEIR_NODE_SWITCH)
		return;
	for (uint32_t i = 0; i < actual->node_count && actual->nodes[i].kind == WEIR_NODE_SWITCH;
	     i++) {
		struct weir_balance_spec *balance = &actual->nodes[i].sw.balance;

		if (balance->seed == WEIR_AUTO)
			balance->seed = weir_rng_seed(seed, WEIR_RNG_HASH, i).state >> 1;
	}
}
