/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/idle_links.h"

#include <glib.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "live/worker.h"

static void set_visited(struct weir_worker *worker, const struct weir_link *link, bool is_visited)
{
	const size_t i = link - worker->links;
	uint64_t *word = &worker->idle.visited[i / 64];

	*word = (*word & ~(UINT64_C(1) << i % 64)) | (uint64_t)is_visited << i % 64;
}

void weir_idle_links_init(struct weir_worker *worker, const struct weir_lab *lab)
{
	struct weir_port **ring_ports = g_new0(struct weir_port *, lab->port_count);
	struct weir_link *end = worker->links + worker->link_count;

	worker->idle = (struct weir_idle_links){
		.visited = weir_new_lines(WEIR_DIV_CEIL(worker->link_count, 64), sizeof(uint64_t)),
		.due_ps = WEIR_NEVER,
	};
	for (struct weir_link *link = worker->links; link < end; link++) {
		link->port->is_kicked = true;
		link->port->attachment.kicked = &worker->idle.kicked;
		link->port->attachment.context = link;
		set_visited(worker, link, true);
		if (link->tx_ring != NULL)
			ring_ports[link->index] = link->port;
	}
	for (struct weir_link *link = worker->links; link < end; link++) {
		if (link->tx_ring != NULL)
			link->activity.far_port = ring_ports[lab->ports[link->index].peer];
	}
	free(ring_ports);
}

void weir_idle_links_free(struct weir_worker *worker)
{
	for (unsigned int i = 0; worker->idle.visited != NULL && i < worker->link_count; i++)
		worker->links[i].port->attachment.kicked = NULL;
	free(worker->idle.visited);
	worker->idle.visited = NULL;
}

void weir_idle_links_wake_kicked(struct weir_worker *worker)
{
	struct weir_idle_links *idle = &worker->idle;

	for (; idle->kicked != NULL; idle->kicked = idle->kicked->next_kicked) {
		struct weir_link *link = idle->kicked->attachment.context;

		link->activity.is_idle = false;
		set_visited(worker, link, true);
		/* The last pass would have found it with nothing to send, so it is not late. */
		weir_port_idle(link->port, idle->last_pass_ps);
	}
}

void weir_idle_links_wake_due(struct weir_worker *worker, uint64_t due_ps)
{
	worker->idle.due_ps = WEIR_NEVER;
	for (struct weir_link *link = worker->links; link < worker->links + worker->link_count;
	     link++) {
		if (!link->activity.is_idle)
			continue;
		if (link->activity.due_ps <= due_ps)
			weir_port_kick(link->port);
		else
			worker->idle.due_ps = RTE_MIN(worker->idle.due_ps, link->activity.due_ps);
	}
	weir_idle_links_wake_kicked(worker);
}

/* Shims and a NIC's queues have timers of their own, and a port that pauses its peer is watched. */
static bool may_idle(const struct weir_link *link)
{
	if (link->port->shims != NULL || link->mq_port != NULL || link->port->xoff.wanted != 0 ||
	    link->unsent_count > 0)
		return false;
	return link->activity.far_port == NULL ||
	       (rte_ring_empty(link->rx_ring) && weir_fifo_is_empty(&link->timed->in_flight));
}

static void try_to_idle(struct weir_worker *worker, struct weir_link *link)
{
	struct weir_port *port = link->port;
	const uint64_t tx_ps = port->node->ops->next_tx(port, worker->now_ps);
	/* Other workers learn that a pause has ended when its port is asked to send. */
	const uint64_t due_ps = RTE_MIN(tx_ps, port->pause.change_ps);

	if (due_ps <= worker->now_ps)
		return;
	port->is_kicked = false;
	link->activity.is_idle = true;
	link->activity.due_ps = due_ps;
	worker->idle.due_ps = RTE_MIN(worker->idle.due_ps, due_ps);
	set_visited(worker, link, link->activity.far_port == NULL);
}

void weir_idle_links_sweep(struct weir_worker *worker)
{
	WEIR_FOR_EACH_VISITED_LINK(link, worker) {
		const uint64_t frames = weir_link_frames(link);

		if (link->activity.is_idle)
			continue;
		if (frames == link->activity.frames && may_idle(link))
			try_to_idle(worker, link);
		link->activity.frames = frames;
	}
}
