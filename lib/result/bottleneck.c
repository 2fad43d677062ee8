/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/bottleneck.h"

#include <stdlib.h>

#include "result/value.h"
#include "stats/port_name.h"

#define HOTTEST_LINKS 5
#define UNKNOWN (-1)

/* A port, ranked by its weight and then by its count. */
struct entry {
	uint32_t port;
	int priority;
	double weight;
	double count;
};

struct survey {
	struct weir_collector *collector;
	const struct weir_lab *lab;
	json_t **ports; /* their results, by port; NULL for those that were not observed */
	bool *relays; /* by port */
	struct entry *entries;
	size_t entry_count;
	uint32_t *visits, visit, *queue; /* by node, for count_relays() */
};

static double of_priority(const json_t *port, unsigned int priority, const char *key)
{
	const char name[] = {(char)('0' + priority), '\0'};

	return weir_result_real(json_object_get(json_object_get(port, "priorities"), name), key);
}

static bool is_host(const struct survey *s, uint32_t port)
{
	return s->lab->nodes[s->lab->ports[port].node].kind == WEIR_NODE_HOST;
}

static int compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return (int)a->port - (int)b->port ?: a->priority - b->priority;
}

static json_t *hottest_links(struct survey *s)
{
	json_t *links = json_array();

	s->entry_count = 0;
	for (uint32_t port = 0; port < s->lab->port_count; port++) {
		const struct entry entry = {port, UNKNOWN,
					    weir_result_real(s->ports[port], "utilization"),
					    weir_result_real(s->ports[port], "peak_queue_bytes")};

		if (entry.weight > 0)
			s->entries[s->entry_count++] = entry;
	}
	qsort(s->entries, s->entry_count, sizeof(*s->entries), compare);
	for (size_t i = 0; i < s->entry_count && i < HOTTEST_LINKS; i++) {
		const struct entry *entry = &s->entries[i];
		json_t *link = json_pack(
			"{s:o, s:o, s:f, s:I}", "port", weir_port_name(s->lab, entry->port), "to",
			weir_port_name(s->lab, s->lab->ports[entry->port].peer), "utilization",
			entry->weight, "peak_queue_bytes", (json_int_t)entry->count);

		s->collector->failed |= json_array_append_new(links, link) != 0;
	}
	return links;
}

/* The ports that relayed pauses, and lead to a node by an unbroken chain of such ports. */
static uint32_t count_relays(struct survey *s, uint32_t origin)
{
	uint32_t queued = 0, relays = 0;

	s->visits[origin] = ++s->visit;
	s->queue[queued++] = origin;
	for (uint32_t i = 0; i < queued; i++) {
		const struct weir_node_spec *node = &s->lab->nodes[s->queue[i]];

		for (uint32_t p = 0; p < node->port_count; p++) {
			const uint32_t peer = s->lab->ports[node->first_port + p].peer;

			if (peer == WEIR_NO_PORT || !s->relays[peer])
				continue;

			const uint32_t far = s->lab->ports[peer].node;

			relays++;
			if (s->visits[far] != s->visit)
				s->queue[queued++] = far;
			s->visits[far] = s->visit;
		}
	}
	return relays;
}

static void add_origin(struct survey *s, uint32_t port, int priority, double pauses)
{
	if (pauses > 0)
		s->entries[s->entry_count++] = (struct entry){
			port, priority, count_relays(s, s->lab->ports[port].node), pauses};
}

/* A switch does not count its pauses by priority, but often only one can have caused them. */
static int sole_lossless_priority(const struct survey *s, uint32_t port)
{
	unsigned int queued = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		queued |= (of_priority(s->ports[port], p, "peak_queue_bytes") > 0) << p;
	queued &= weir_lab_lossless(s->lab);
	return __builtin_popcount(queued) == 1 ? __builtin_ctz(queued) : UNKNOWN;
}

/* Of a host in another process, what its switch received stands for what it sent. */
static double host_pauses(const struct survey *s, uint32_t port, unsigned int priority)
{
	const uint32_t peer = s->lab->ports[port].peer;

	if (s->ports[port] == NULL && peer != WEIR_NO_PORT)
		return of_priority(s->ports[peer], priority, "xoff_rx_frames");
	return of_priority(s->ports[port], priority, "xoff_tx_frames");
}

static json_t *pause_origins(struct survey *s)
{
	json_t *origins = json_array();

	s->entry_count = 0;
	for (uint32_t port = 0; port < s->lab->port_count; port++) {
		for (int p = 0; is_host(s, port) && p < WEIR_PRIORITIES; p++)
			add_origin(s, port, p, host_pauses(s, port, p));
		add_origin(s, port, sole_lossless_priority(s, port),
			   weir_result_real(s->ports[port], "pauses_caused"));
	}
	qsort(s->entries, s->entry_count, sizeof(*s->entries), compare);
	for (size_t i = 0; i < s->entry_count; i++) {
		const struct entry *entry = &s->entries[i];
		json_t *origin = json_pack(
			"{s:o, s:o, s:s, s:I, s:I}", "port", weir_port_name(s->lab, entry->port),
			"priority",
			entry->priority != UNKNOWN ? json_integer(entry->priority) : json_null(),
			"kind", is_host(s, entry->port) ? "host" : "congestion", "pauses",
			(json_int_t)entry->count, "relaying_ports", (json_int_t)entry->weight);

		s->collector->failed |= json_array_append_new(origins, origin) != 0;
	}
	return origins;
}

static void put_bottleneck(struct survey *s, json_t *bottleneck, const json_t *nodes)
{
	const struct weir_lab *lab = s->lab;
	const bool blind = lab->nodes[0].kind == WEIR_NODE_SWITCH && !s->collector->has_switches;
	uint32_t relays = 0;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const json_t *node = json_object_get(nodes, lab->nodes[lab->ports[i].node].name);

		s->ports[i] = json_object_get(json_object_get(node, "ports"), lab->ports[i].name);
		s->relays[i] = weir_result_real(s->ports[i], "pauses_relayed") > 0;
		relays += s->relays[i];
	}
	weir_put(s->collector, bottleneck, "hottest_links", hottest_links(s));
	weir_put(s->collector, bottleneck, "pause_origins", blind ? json_null() : pause_origins(s));
	weir_put(s->collector, bottleneck, "relaying_ports",
		 blind ? json_null() : json_integer(relays));
}

static double worst_evenness(json_t *nodes)
{
	double worst = NAN;
	const char *name;
	json_t *node;

	json_object_foreach(nodes, name, node) {
		const double ratio =
			weir_result_real(json_object_get(node, "balance"), "max_over_mean");

		if (ratio > 0)
			worst = fmax(worst, ratio);
	}
	return worst;
}

void weir_collect_bottleneck(struct weir_collector *collector, json_t *result)
{
	const struct weir_lab *lab = &collector->observed->spec->lab;
	json_t *nodes = json_object_get(result, "nodes");
	struct survey s = {
		.collector = collector,
		.lab = lab,
		.ports = calloc(lab->port_count, sizeof(json_t *)),
		.relays = calloc(lab->port_count, sizeof(*s.relays)),
		.entries = calloc(lab->port_count, WEIR_PRIORITIES * sizeof(*s.entries)),
		.visits = calloc(lab->node_count, sizeof(*s.visits)),
		.queue = calloc(lab->node_count, sizeof(*s.queue)),
	};

	weir_put_real(collector, json_object_get(result, "totals"), "max_over_mean",
		      worst_evenness(nodes));
	if (s.ports != NULL && s.relays != NULL && s.entries != NULL && s.visits != NULL &&
	    s.queue != NULL)
		put_bottleneck(&s, weir_put_object(collector, result, "bottleneck"), nodes);
	else
		collector->failed = true;
	free(s.ports);
	free(s.relays);
	free(s.entries);
	free(s.visits);
	free(s.queue);
}
