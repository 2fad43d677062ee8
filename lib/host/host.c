/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and freeing a host, and running its timers. */
#include <glib.h>

#include "base/alloc.h"
#include "host/state.h"

#define VERIFY_SAMPLE 64

WEIR_COUNTER_LIST(weir_traffic_counter_list, WEIR_TRAFFIC_COUNTERS);

void weir_cm_counters_add(struct weir_cm_counters *sum, const struct weir_cm_counters *more)
{
	for (unsigned int kind = 0; kind < WEIR_CM_KINDS; kind++) {
		sum->tx_frames[kind] += more->tx_frames[kind];
		sum->rx_frames[kind] += more->rx_frames[kind];
	}
	sum->timeouts += more->timeouts;
	sum->connections += more->connections;
	sum->longest_connect_ps = RTE_MAX(sum->longest_connect_ps, more->longest_connect_ps);
	sum->last_rx_ps = RTE_MAX(sum->last_rx_ps, more->last_rx_ps);
}

void weir_answer_counters_add(struct weir_answer_counters *sum,
			      const struct weir_answer_counters *more)
{
	sum->ack_tx_frames += more->ack_tx_frames;
	sum->ack_rx_frames += more->ack_rx_frames;
	sum->nak_rx_frames += more->nak_rx_frames;
}

void weir_traffic_add(struct weir_traffic *sum, const struct weir_traffic *more)
{
	weir_counters_add(&weir_traffic_counter_list, &sum->counters, &more->counters);
	weir_answer_counters_add(&sum->answers, &more->answers);
	sum->remote.tx_frames += more->remote.tx_frames;
	sum->remote.rx_frames += more->remote.rx_frames;
	sum->remote.gaps += more->remote.gaps;
	sum->remote.checked_bytes += more->remote.checked_bytes;
	sum->remote.data_errors += more->remote.data_errors;
	sum->reduction.tx_frames += more->reduction.tx_frames;
	sum->reduction.rx_frames += more->reduction.rx_frames;
	sum->reduction.repairs += more->reduction.repairs;
	sum->traces.latency_ps += more->traces.latency_ps;
	sum->traces.frames += more->traces.frames;
	sum->traces.overflowed_frames += more->traces.overflowed_frames;
	sum->last_data_ps = RTE_MAX(sum->last_data_ps, more->last_data_ps);
	sum->steady_bytes += more->steady_bytes;
	weir_histogram_merge(&sum->latency_ps, &more->latency_ps);
	weir_cm_counters_add(&sum->cm, &more->cm);
}

void weir_host_timer_set(struct weir_host *host, struct weir_host_timer *timer, uint64_t due_ps)
{
	if (timer->is_stopped)
		return;
	host = host->primary;
	weir_timers_set(&host->timers, &timer->node, due_ps);
	host->node.step_ps = weir_timers_next(&host->timers);
}

void weir_host_timer_cancel(struct weir_host *host, struct weir_host_timer *timer)
{
	host = host->primary;
	weir_timers_cancel(&host->timers, &timer->node);
	host->node.step_ps = weir_timers_next(&host->timers);
}

void weir_host_timer_stop(struct weir_host *host, struct weir_host_timer *timer)
{
	timer->is_stopped = true;
	weir_host_timer_cancel(host, timer);
}

void weir_host_timer_move(struct weir_host *from, struct weir_host *to,
			  struct weir_host_timer *timer)
{
	const uint64_t due_ps = weir_timer_due(&from->primary->timers, &timer->node);

	weir_host_timer_cancel(from, timer);
	if (due_ps != WEIR_NEVER)
		weir_host_timer_set(to, timer, due_ps);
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
	.link_changed = weir_host_link_changed,
};

static uint32_t verify_every(enum weir_verify_icrc verify, bool live)
{
	if (verify == WEIR_VERIFY_OFF)
		return 0;
	return verify == WEIR_VERIFY_SAMPLED || (verify == WEIR_VERIFY_AUTO && live) ? VERIFY_SAMPLE
										     : 1;
}

/* `primary` is NULL for a host's first port. */
static struct weir_host *create_member(const struct weir_lab *lab, uint32_t port,
				       struct weir_host *primary,
				       const struct weir_host_options *options)
{
	struct weir_host *host = weir_new_lines(1, sizeof(*host));
	const uint32_t node = lab->ports[port].node;

	host->primary = primary ?: host;
	host->pending.flow_ends = g_ptr_array_new_with_free_func(free);
	host->node = (struct weir_node){.ops = &ops, .pool = options->pool, .step_ps = WEIR_NEVER};
	host->trace = options->trace;
	host->lab = lab;
	host->spec = &lab->nodes[node].host;
	host->index = node;
	host->shard_count = 1;
	host->trimmed_dscps = lab->trimmed.dscps;
	host->verify_every = verify_every(host->spec->verify_icrc, options->live);
	host->verify_in = 1;
	host->verifies_exposed = host->spec->verify_icrc == WEIR_VERIFY_AUTO && options->live;
	weir_port_init(&host->port, &host->primary->node, lab, port);
	return host;
}

struct weir_host *weir_host_create(const struct weir_lab *lab, uint32_t node,
				   const struct weir_host_options *options)
{
	const struct weir_node_spec *spec = &lab->nodes[node];
	struct weir_host *host = create_member(lab, spec->first_port, NULL, options), *last = host;

	for (uint32_t i = 1; i < spec->port_count; i++)
		last = last->next_member = create_member(lab, spec->first_port + i, host, options);
	weir_resolver_init(host, options->patience_ps);
	return host;
}

static void destroy_shard(struct weir_host *host)
{
	if (host->next_member != NULL) {
		host->next_member->flow_ends = NULL; /* it has only borrowed them */
		destroy_shard(host->next_member);
	}
	g_ptr_array_unref(host->pending.flow_ends);
	weir_host_free_spare_tables(host);
	g_free(host->flow_ends);
	free(host->pending.manager);
	free(host->pending.uet);
	weir_neighbours_free(&host->resolver.neighbours);
	weir_timers_free(&host->waiting);
	weir_timers_free(&host->timers);
	free(host);
}

void weir_host_destroy(struct weir_host *host)
{
	for (struct weir_port *shard = host != NULL ? &host->port : NULL, *next; shard != NULL;
	     shard = next) {
		next = shard->next_shard;
		destroy_shard(weir_host_of(shard));
	}
}

struct weir_port *weir_host_port(struct weir_host *host)
{
	return &host->port;
}

void weir_host_pair(struct weir_host *host, struct weir_host *twin)
{
	/* An earlier workload may have done so, and be running. */
	if (host->twin == twin)
		return;
	host->twin = twin;
	twin->twin = host;
}

struct weir_host *weir_host_twin(const struct weir_host *host)
{
	return host->twin;
}

bool weir_host_is_idle_waiting(const struct weir_host *host)
{
	for (uint32_t i = 0; i < host->timers.count; i++) {
		if (!WEIR_CONTAINER(host->timers.slots[i].timer, struct weir_host_timer, node)
			     ->repeats)
			return true;
	}
	WEIR_FOR_EACH_MEMBER(member, host) {
		if (member->waiting.count > 0)
			return true;
	}
	return false;
}
