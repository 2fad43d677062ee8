/* SPDX-License-Identifier: BSD-3-Clause */
/* The `bottleneck` of a result: the busiest links, where pauses began, and waits for credit. */
#include "result/collector.h"
#include "spec/credit_plan.h"
#include "stats/port_name.h"

#define HOTTEST_LINKS 5
#define LONGEST_WAITS 5
#define UNKNOWN (-1)

/* A port, ranked by its weight and then by its count. */
struct entry {
	uint32_t port;
	int priority;
	double weight;
	uint64_t count;
};

struct survey {
	const struct weir_lab *lab;
	const struct weir_port_stats *ports;
	struct entry *entries;
	size_t entry_count;
	/* For the breadth-first search in count_relays(). */
	uint32_t search; /* its number */
	uint32_t *last_search; /* by node: the last that reached it */
	uint32_t *queue; /* of nodes */
};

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
		const struct entry entry = {port, UNKNOWN, s->ports[port].utilization,
					    s->ports[port].peak_queue_bytes};

		if (entry.weight > 0 && isfinite(entry.weight))
			s->entries[s->entry_count++] = entry;
	}
	qsort(s->entries, s->entry_count, sizeof(*s->entries), compare);
	for (size_t i = 0; i < s->entry_count && i < HOTTEST_LINKS; i++) {
		const struct entry *entry = &s->entries[i];
		json_t *link = json_pack(
			"{s:o, s:o, s:f, s:I}", "port", weir_port_name(s->lab, entry->port), "to",
			weir_port_name(s->lab, s->lab->ports[entry->port].peer), "utilization",
			entry->weight, "peak_queue_bytes", (json_int_t)entry->count);

		json_array_append_new(links, link);
	}
	return links;
}

/* Counts the ports that relayed pauses and lead to a node by an unbroken chain of such ports. */
static uint32_t count_relays(struct survey *s, uint32_t origin)
{
	uint32_t queued = 0, relays = 0;

	s->last_search[origin] = ++s->search;
	s->queue[queued++] = origin;
	for (uint32_t i = 0; i < queued; i++) {
		const struct weir_node_spec *node = &s->lab->nodes[s->queue[i]];

		for (uint32_t p = 0; p < node->port_count; p++) {
			const uint32_t peer = s->lab->ports[node->first_port + p].peer;

			if (peer == WEIR_NO_PORT || s->ports[peer].egress.pauses_relayed == 0)
				continue;

			const uint32_t far = s->lab->ports[peer].node;

			relays++;
			if (s->last_search[far] != s->search)
				s->queue[queued++] = far;
			s->last_search[far] = s->search;
		}
	}
	return relays;
}

static void add_origin(struct survey *s, uint32_t port, int priority, uint64_t pauses)
{
	if (pauses > 0)
		s->entries[s->entry_count++] = (struct entry){
			port, priority, count_relays(s, s->lab->ports[port].node), pauses};
}

/* A switch does not count pauses_caused by priority, but often only one lossless one has queued. */
static int sole_lossless_priority(const struct survey *s, uint32_t port)
{
	unsigned int queued = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		queued |= (s->ports[port].priorities[p].usage.peak.queue_bytes > 0) << p;
	queued &= weir_lab_lossless(s->lab);
	return __builtin_popcount(queued) == 1 ? __builtin_ctz(queued) : UNKNOWN;
}

/* Of a host in another process, what its switch received stands for what it sent. */
static uint64_t host_pauses(const struct survey *s, uint32_t port, unsigned int priority)
{
	const uint32_t peer = s->lab->ports[port].peer;

	if (!s->ports[port].is_present && peer != WEIR_NO_PORT)
		return s->ports[peer].priorities[priority].counters.xoff_rx_frames;
	return s->ports[port].priorities[priority].counters.xoff_tx_frames;
}

static json_t *pause_origins(struct survey *s)
{
	json_t *origins = json_array();

	s->entry_count = 0;
	for (uint32_t port = 0; port < s->lab->port_count; port++) {
		for (int p = 0; is_host(s, port) && p < WEIR_PRIORITIES; p++)
			add_origin(s, port, p, host_pauses(s, port, p));
		add_origin(s, port, sole_lossless_priority(s, port),
			   s->ports[port].egress.pauses_caused);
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

		json_array_append_new(origins, origin);
	}
	return origins;
}

static json_t *credit_wait(const struct survey *s, const struct entry *entry)
{
	const uint32_t peer = s->lab->ports[entry->port].peer;
	const uint64_t allowed_bps = weir_credit_allowed_bps(s->lab, peer, entry->priority);

	return json_pack("{s:o, s:o, s:i, s:f, s:o}", "port", weir_port_name(s->lab, entry->port),
			 "to", weir_port_name(s->lab, peer), "priority", entry->priority,
			 "credit_wait_s", weir_seconds(entry->count), "allowed_bps",
			 allowed_bps < s->lab->ports[peer].speed_bps
				 ? json_integer((json_int_t)allowed_bps)
				 : json_null());
}

/* Ports whose credit is too small for their link come first, since they make the others wait. */
static json_t *credit_waits(struct survey *s)
{
	json_t *waits = json_array();

	s->entry_count = 0;
	for (uint32_t port = 0; port < s->lab->port_count; port++) {
		const struct weir_port_spec *spec = &s->lab->ports[port];

		WEIR_FOR_EACH_BIT(p, weir_port_credited(s->lab, port)) {
			const uint64_t wait_ps = s->ports[port].priorities[p].credit_wait_ps;
			const bool is_short =
				weir_credit_allowed_bps(s->lab, spec->peer, p) < spec->speed_bps;

			if (wait_ps > 0)
				s->entries[s->entry_count++] =
					(struct entry){port, (int)p, is_short, wait_ps};
		}
	}
	qsort(s->entries, s->entry_count, sizeof(*s->entries), compare);
	for (size_t i = 0; i < s->entry_count && i < LONGEST_WAITS; i++)
		json_array_append_new(waits, credit_wait(s, &s->entries[i]));
	return waits;
}

void weir_collect_bottleneck(const struct weir_collector *c, json_t *bottleneck)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	/* Hosts alone cannot tell where a switch's pauses began. */
	const bool is_blind = lab->nodes[0].kind == WEIR_NODE_SWITCH && !c->has_switches;
	struct survey s = {
		.lab = lab,
		.ports = c->observed->snapshot->ports,
		.entries = g_new(struct entry, (size_t)lab->port_count * WEIR_PRIORITIES),
		.last_search = g_new0(uint32_t, lab->node_count),
		.queue = g_new(uint32_t, lab->node_count),
	};
	uint32_t relays = 0;

	for (uint32_t i = 0; i < lab->port_count; i++)
		relays += s.ports[i].egress.pauses_relayed > 0;
	weir_put(bottleneck, "hottest_links", hottest_links(&s));
	weir_put(bottleneck, "pause_origins", is_blind ? json_null() : pause_origins(&s));
	weir_put_count_if(bottleneck, "relaying_ports", !is_blind, relays);
	weir_put(bottleneck, "credit_waits", credit_waits(&s));
	g_free(s.entries);
	g_free(s.last_search);
	g_free(s.queue);
}
