/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's life: its parts and its timers. */
#include "base/alloc.h"
#include "host/state.h"

#define SENDERS_PER_PART 3
#define TIMERS_PER_PART 2
#define VERIFY_SAMPLE 64

WEIR_COUNTER_LIST(weir_traffic_counter_list, WEIR_TRAFFIC_COUNTERS);

void weir_host_timer_set(struct weir_host *host, struct weir_host_timer *timer, uint64_t due_ps)
{
	if (host->stopped)
		return;
	weir_timers_set(&host->timers, &timer->node, due_ps);
	host->node.step_ps = weir_timers_next(&host->timers);
}

static void step(struct weir_node *node, uint64_t now_ps)
{
	struct weir_host *host = WEIR_CONTAINER(node, struct weir_host, node);

	for (struct weir_timer *due; (due = weir_timers_expire(&host->timers, now_ps)) != NULL;) {
		struct weir_host_timer *timer = WEIR_CONTAINER(due, struct weir_host_timer, node);

		timer->expire(timer, now_ps);
	}
	node->step_ps = weir_timers_next(&host->timers);
}

static const struct weir_node_ops ops = {
	.rx = weir_host_rx,
	.tx = weir_host_tx,
	.next_tx = weir_host_next_tx,
	.step = step,
};

static int reserve_timers(struct weir_host *host)
{
	int rc = weir_timers_reserve(&host->waiting, SENDERS_PER_PART);

	return rc != 0 ? rc : weir_timers_reserve(&host->timers, TIMERS_PER_PART);
}

static uint32_t verify_every(enum weir_verify_icrc verify, bool live)
{
	if (verify == WEIR_VERIFY_OFF)
		return 0;
	return verify == WEIR_VERIFY_SAMPLED || (verify == WEIR_VERIFY_AUTO && live) ? VERIFY_SAMPLE
										     : 1;
}

int weir_host_create(struct weir_host **created, const struct weir_lab *lab, uint32_t node,
		     const struct weir_host_options *options, struct weir_error *err)
{
	struct weir_host *host = weir_alloc_lines(1, sizeof(*host));

	*created = NULL;
	if (host == NULL || reserve_timers(host) != 0) {
		weir_host_destroy(host);
		return WEIR_NO_MEMORY(err);
	}
	host->node = (struct weir_node){.ops = &ops, .pool = options->pool, .step_ps = WEIR_NEVER};
	host->trace = options->trace;
	host->lab = lab;
	host->spec = &lab->nodes[node].host;
	host->index = node;
	host->verify_every = verify_every(host->spec->verify_icrc, options->live);
	host->verify_in = 1;
	host->verifies_exposed = host->spec->verify_icrc == WEIR_VERIFY_AUTO && options->live;
	weir_port_init(&host->port, &host->node, lab, lab->nodes[node].first_port);
	weir_resolver_init(host, options->patience_ps);
	*created = host;
	return 0;
}

void weir_host_destroy(struct weir_host *host)
{
	if (host == NULL)
		return;
	for (uint32_t i = 0; i < host->part_count; i++)
		free(host->parts[i]);
	free(host->parts);
	weir_neighbours_free(&host->resolver.neighbours);
	weir_timers_free(&host->waiting);
	weir_timers_free(&host->timers);
	free(host);
}

struct weir_port *weir_host_port(struct weir_host *host)
{
	return &host->port;
}

void *weir_host_add_part(struct weir_host *host, size_t bytes)
{
	if (weir_host_next_qpn(host) == WEIR_QPN_MASK || reserve_timers(host) != 0)
		return NULL;
	if (host->part_count == host->part_capacity) {
		uint32_t capacity = 2 * host->part_capacity + 4;
		struct weir_part **parts =
			reallocarray(host->parts, capacity, sizeof(struct weir_part *));

		if (parts == NULL)
			return NULL;
		host->parts = parts;
		host->part_capacity = capacity;
	}

	struct weir_part *part = weir_alloc_lines(1, bytes);

	if (part != NULL)
		host->parts[host->part_count++] = part;
	return part;
}

void weir_host_move_roce(struct weir_port *port, unsigned int priority, unsigned int dscp,
			 uint64_t now_ps)
{
	const struct weir_host *host = weir_host_of(port);

	for (uint32_t i = 0; i < host->part_count; i++) {
		if (host->parts[i]->move != NULL)
			host->parts[i]->move(host->parts[i], priority, dscp, now_ps);
	}
}

bool weir_host_is_idle_waiting(const struct weir_host *host)
{
	for (uint32_t i = 0; i < host->timers.count; i++) {
		if (!WEIR_CONTAINER(host->timers.slots[i].timer, struct weir_host_timer, node)
			     ->repeats)
			return true;
	}
	return host->waiting.count > 0;
}

void weir_host_stop(struct weir_host *host, uint64_t now_ps)
{
	host->stopped = true;
	while (weir_timers_expire(&host->timers, WEIR_NEVER) != NULL)
		continue;
	host->node.step_ps = WEIR_NEVER;
	weir_host_silence(host, now_ps);
}
