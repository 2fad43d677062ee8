/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/link_events.h"

#include <glib.h>

#include "live/link_io.h"

/* A port that could not send for want of an mbuf tries again after this long. */
#define RETRY_PS WEIR_US

static uint32_t timer_item(const struct weir_link_events *events, uint32_t node)
{
	return events->lab->port_count + node;
}

static uint32_t send_item(const struct weir_link_events *events, uint32_t port)
{
	return events->lab->port_count + events->lab->node_count + port;
}

/* The link of the peer port. NULL if that is another worker's, or in the other process. */
static struct weir_link *far_end(const struct weir_link_events *events,
				 const struct weir_link *link)
{
	return events->links[events->lab->ports[link->index].peer];
}

void weir_link_events_init(struct weir_worker *worker, const struct weir_lab *lab)
{
	struct weir_link_events *events = &worker->events;
	struct weir_port **kicked = &worker->lockstep->workers[worker->index].kicked;
	unsigned int outside_count = 0;

	*events = (struct weir_link_events){
		.lab = lab,
		.links = g_new0(struct weir_link *, lab->port_count),
		.nodes = g_new0(struct weir_node *, lab->node_count),
		.outside_links = g_new0(struct weir_link *, worker->link_count + 1),
		.are_stale = true,
	};
	*kicked = NULL;
	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_link *link = &worker->links[i];

		link->port->is_kicked = false;
		link->port->attachment.kicked = kicked;
		link->port->attachment.context = link;
		events->links[link->index] = link;
		events->nodes[lab->ports[link->index].node] = link->port->node;
	}
	for (unsigned int i = 0; i < worker->link_count; i++) {
		if (far_end(events, &worker->links[i]) == NULL)
			events->outside_links[outside_count++] = &worker->links[i];
	}
	weir_event_queue_init(&events->queue, send_item(events, lab->port_count));
}

void weir_link_events_free(struct weir_link_events *events)
{
	weir_event_queue_free(&events->queue);
	free(events->links);
	free(events->nodes);
	free(events->outside_links);
}

static void schedule(struct weir_worker *worker, uint32_t item, uint64_t due_ps)
{
	due_ps = RTE_MAX(due_ps, worker->now_ps);
	if (due_ps != weir_event_queue_due(&worker->events.queue, item))
		weir_event_queue_set(&worker->events.queue, item, due_ps);
}

static void schedule_arrival(struct weir_worker *worker, const struct weir_link *link)
{
	const bool waits = link->port->node->congested;

	worker->events.is_held_up |= waits;
	schedule(worker, worker->events.lab->ports[link->index].peer,
		 waits ? WEIR_NEVER : weir_fifo_next_arrival_ps(&link->timed->in_flight));
}

/* Only ever makes a port's next send earlier: one that comes too early just finds nothing due. */
static void hasten_send(struct weir_worker *worker, const struct weir_link *link)
{
	const uint32_t item = send_item(&worker->events, link->index);

	schedule(worker, item,
		 RTE_MIN(weir_port_next_tx_ps(link->port, worker->now_ps),
			 weir_event_queue_due(&worker->events.queue, item)));
}

/* A switch that several workers share has `step_ps` 0, and is stepped in every pass instead. */
static void schedule_timers(struct weir_worker *worker, uint32_t index)
{
	const struct weir_node *node = worker->events.nodes[index];
	const bool is_shared = node->step_ps == 0 && worker->lockstep->worker_count > 1;

	schedule(worker, timer_item(&worker->events, index),
		 is_shared ? WEIR_NEVER : node->step_ps);
}

static void schedule_all_timers(struct weir_worker *worker)
{
	for (uint32_t i = 0; i < worker->events.lab->node_count; i++) {
		if (worker->events.nodes[i] != NULL)
			schedule_timers(worker, i);
	}
}

/* Moves all frames from the ring or memif to `in_flight`, and schedules the first arrival. */
static void fetch(struct weir_worker *worker, struct weir_link *link)
{
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count = weir_link_is_parked(worker, link) ? 0 : WEIR_BURST;

	while (count == WEIR_BURST) {
		count = weir_link_poll(worker, link, frames);
		weir_timed_link_hold(link->timed, frames, count);
	}
	schedule_arrival(worker, link);
}

static void run_arrival(struct weir_worker *worker, struct weir_link *link)
{
	/* If the link has come back up, its shims must restart before its first frame. */
	if (unlikely(link->was_lost))
		weir_link_run_timers(worker, link);
	weir_link_receive_burst(worker, link);
	schedule_arrival(worker, link);
	hasten_send(worker, link);
	schedule_timers(worker, worker->events.lab->ports[link->index].node);
}

static void run_send(struct weir_worker *worker, struct weir_link *link)
{
	struct weir_link_events *events = &worker->events;
	struct weir_link *far = far_end(events, link);

	weir_link_run_timers(worker, link);
	weir_link_transmit_or_discard(worker, link);
	if (far != NULL)
		fetch(worker, far);

	uint64_t due_ps = weir_port_next_tx_ps(link->port, worker->now_ps);

	if (unlikely(link->unsent_count > 0)) {
		/* Only a ring to another thread stays full: we have just emptied our own. */
		const bool is_full = far == NULL && !weir_link_is_parked(worker, link) &&
				     !atomic_load_explicit(&link->down, memory_order_relaxed);

		events->is_held_up |= is_full;
		due_ps = is_full ? WEIR_NEVER : worker->now_ps;
	} else if (unlikely(due_ps <= worker->now_ps && link->port->node->pool->ran_dry)) {
		due_ps = worker->now_ps + RETRY_PS;
	}
	schedule(worker, send_item(events, link->index), due_ps);
	schedule_timers(worker, events->lab->ports[link->index].node);
}

static void run_timers(struct weir_worker *worker, uint32_t index)
{
	struct weir_node *node = worker->events.nodes[index];

	node->ops->step(node, worker->now_ps);
	schedule_timers(worker, index);
}

/* After an event: polls the workloads, and reschedules the nodes and ports that were affected. */
static void follow_up(struct weir_worker *worker)
{
	struct weir_port **kicked = &worker->lockstep->workers[worker->index].kicked;

	while (weir_worker_poll_workloads(worker))
		schedule_all_timers(worker);
	while (*kicked != NULL) {
		struct weir_port *port = *kicked;

		*kicked = port->next_kicked;
		port->is_kicked = false;
		hasten_send(worker, port->attachment.context);
	}
}

static void reschedule_all(struct weir_worker *worker)
{
	worker->events.are_stale = worker->events.is_held_up = false;
	for (struct weir_link *link = worker->links; link < worker->links + worker->link_count;
	     link++) {
		fetch(worker, link);
		schedule(worker, send_item(&worker->events, link->index), worker->now_ps);
	}
	schedule_all_timers(worker);
}

uint64_t weir_link_events_next_ps(struct weir_worker *worker)
{
	struct weir_link_events *events = &worker->events;
	uint64_t next_ps = WEIR_NEVER;

	for (struct weir_link **link = events->outside_links; *link != NULL; link++)
		fetch(worker, *link);
	for (struct weir_run *run = worker->worker_control->runs; run != NULL; run = run->next) {
		if (run->workload == NULL)
			continue;

		const struct weir_workload_agenda *agenda =
			weir_workload_agenda(run->workload, worker->index);

		next_ps = RTE_MIN(next_ps, RTE_MIN(agenda->next_ps, agenda->event_end_ps));
	}
	return RTE_MIN(weir_event_queue_next(&events->queue), next_ps);
}

void weir_link_events_run(struct weir_worker *worker)
{
	struct weir_link_events *events = &worker->events;
	const uint32_t first_timer = timer_item(events, 0), first_send = send_item(events, 0);

	for (unsigned int i = 0; worker->lockstep->worker_count > 1 && i < worker->node_count;
	     i++) {
		if (worker->nodes[i]->step_ps == 0)
			worker->nodes[i]->ops->step(worker->nodes[i], worker->now_ps);
	}
	if (events->are_stale || events->is_held_up)
		reschedule_all(worker);
	for (follow_up(worker); weir_event_queue_next(&events->queue) <= worker->now_ps;
	     follow_up(worker)) {
		const uint32_t item = weir_event_queue_first(&events->queue);

		if (item < first_timer)
			run_arrival(worker, events->links[events->lab->ports[item].peer]);
		else if (item < first_send)
			run_timers(worker, item - first_timer);
		else
			run_send(worker, events->links[item - first_send]);
	}
}
