/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/bisection.h"

#include <glib.h>

#include "check/tiers.h"
#include "spec/rank_path.h"

/* Each candidate half is the hosts nearest to some centre. This many centres are tried. */
#define CENTRES 8
#define UNREACHED UINT32_MAX

enum role {
	ROLE_RELAY,
	ROLE_SOURCE,
	ROLE_SINK,
};

struct vertex {
	enum role role;
	uint32_t level; /* links from the nearest source */
	uint32_t next_port; /* the first that may still lead to a sink */
	uint32_t visit; /* the last search that came here, or 0 */
};

struct search {
	const struct weir_lab *lab;
	struct vertex *vertices; /* by node */
	uint64_t *spare_bps; /* by port */
	uint32_t visit;
	/* The connected component that is being halved, and its hosts in the lab's order. */
	uint32_t *nodes, node_count;
	uint32_t *hosts, host_count;
	uint32_t *scratch; /* a queue of nodes, or a path of ports */
};

/* Lists the nodes that links join to `centre`, nearest first. */
static void list_by_distance(struct search *s, uint32_t centre)
{
	s->nodes[0] = centre;
	s->node_count = 1;
	s->vertices[centre].visit = ++s->visit;
	for (uint32_t i = 0; i < s->node_count; i++) {
		WEIR_FOR_EACH_LINK(port, s->lab, s->nodes[i]) {
			const uint32_t far = weir_far_node(s->lab, port);

			if (s->vertices[far].visit != s->visit)
				s->nodes[s->node_count++] = far;
			s->vertices[far].visit = s->visit;
		}
	}
}

static void set_levels(struct search *s)
{
	uint32_t *queue = s->scratch, queued = 0;

	for (uint32_t i = 0; i < s->node_count; i++) {
		struct vertex *vertex = &s->vertices[s->nodes[i]];

		vertex->next_port = s->lab->nodes[s->nodes[i]].first_port;
		vertex->level = vertex->role == ROLE_SOURCE ? 0 : UNREACHED;
		if (vertex->role == ROLE_SOURCE)
			queue[queued++] = s->nodes[i];
	}
	for (uint32_t i = 0; i < queued; i++) {
		WEIR_FOR_EACH_LINK(port, s->lab, queue[i]) {
			const uint32_t far = weir_far_node(s->lab, port);

			if (s->spare_bps[port] > 0 && s->vertices[far].level == UNREACHED) {
				s->vertices[far].level = s->vertices[queue[i]].level + 1;
				queue[queued++] = far;
			}
		}
	}
}

/* A port with capacity to spare that leads one level on, or WEIR_NO_PORT. */
static uint32_t next_edge(struct search *s, uint32_t node)
{
	const struct weir_node_spec *spec = &s->lab->nodes[node];
	struct vertex *vertex = &s->vertices[node];

	for (; vertex->next_port < spec->first_port + spec->port_count; vertex->next_port++) {
		const uint32_t port = vertex->next_port;

		if (s->spare_bps[port] > 0 &&
		    s->vertices[weir_far_node(s->lab, port)].level == vertex->level + 1)
			return port;
	}
	return WEIR_NO_PORT;
}

/* Fills one path from a source to a sink, and returns what that added. */
static uint64_t augment(struct search *s, uint32_t node)
{
	uint32_t *path = s->scratch, length = 0;
	uint64_t bps = UINT64_MAX;

	while (s->vertices[node].role != ROLE_SINK) {
		const uint32_t port = next_edge(s, node);

		if (port != WEIR_NO_PORT) {
			path[length++] = port;
			node = weir_far_node(s->lab, port);
		} else if (length > 0) {
			node = s->lab->ports[path[--length]].node;
			s->vertices[node].next_port++;
		} else {
			return 0;
		}
	}
	for (uint32_t i = 0; i < length; i++)
		bps = MIN(bps, s->spare_bps[path[i]]);
	for (uint32_t i = 0; i < length; i++) {
		s->spare_bps[path[i]] -= bps;
		s->spare_bps[s->lab->ports[path[i]].peer] += bps;
	}
	return bps;
}

/* Dinic's algorithm. */
static uint64_t max_flow_bps(struct search *s)
{
	uint64_t total_bps = 0, before_bps;

	for (uint32_t i = 0; i < s->node_count; i++) {
		WEIR_FOR_EACH_LINK(port, s->lab, s->nodes[i])
			s->spare_bps[port] = s->lab->ports[port].speed_bps;
	}
	do {
		before_bps = total_bps;
		set_levels(s);
		for (uint32_t i = 0; i < s->host_count; i++) {
			for (uint64_t bps = 1;
			     bps > 0 && s->vertices[s->hosts[i]].role == ROLE_SOURCE;
			     total_bps += bps)
				bps = augment(s, s->hosts[i]);
		}
	} while (total_bps > before_bps);
	return total_bps;
}

/* The maximum flow from the first half of the hosts among `nodes` to the rest. */
static struct weir_bisection halve(struct search *s, const uint32_t *nodes, uint32_t count)
{
	uint64_t ports_bps[2] = {0};

	for (uint32_t i = 0, hosts = 0; i < count; i++) {
		const struct weir_node_spec *node = &s->lab->nodes[nodes[i]];

		if (node->kind != WEIR_NODE_HOST)
			continue;

		const bool sends = hosts++ < s->host_count / 2;

		s->vertices[nodes[i]].role = sends ? ROLE_SOURCE : ROLE_SINK;
		ports_bps[sends] += weir_host_speed_bps(s->lab, nodes[i]);
	}
	return (struct weir_bisection){max_flow_bps(s), MIN(ports_bps[0], ports_bps[1])};
}

static struct weir_bisection bisect_component(struct search *s, uint32_t first_host)
{
	list_by_distance(s, first_host);
	s->host_count = 0;
	for (uint32_t node = first_host; node < s->lab->node_count; node++) {
		if (s->vertices[node].visit == s->visit)
			s->hosts[s->host_count++] = node;
	}

	const uint32_t centres = MIN(s->host_count, CENTRES);
	struct weir_bisection worst = halve(s, s->hosts, s->host_count);

	for (uint32_t i = 0; i < centres; i++) {
		list_by_distance(s, s->hosts[i * s->host_count / centres]);

		const struct weir_bisection tried = halve(s, s->nodes, s->node_count);

		if (tried.bps < worst.bps)
			worst = tried;
	}
	return worst;
}

struct weir_bisection weir_bisection_find(const struct weir_lab *lab)
{
	struct search s = {
		.lab = lab,
		.vertices = g_new0(struct vertex, lab->node_count),
		.spare_bps = g_new0(uint64_t, lab->port_count),
		.nodes = g_new0(uint32_t, lab->node_count),
		.hosts = g_new0(uint32_t, lab->node_count),
		.scratch = g_new0(uint32_t, lab->node_count),
	};
	struct weir_bisection sum = {0};

	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (lab->nodes[node].kind != WEIR_NODE_HOST || s.vertices[node].visit != 0)
			continue;

		const struct weir_bisection component = bisect_component(&s, node);

		sum.bps += component.bps;
		sum.full_bps += component.full_bps;
	}
	g_free(s.vertices);
	g_free(s.spare_bps);
	g_free(s.nodes);
	g_free(s.hosts);
	g_free(s.scratch);
	return sum;
}
