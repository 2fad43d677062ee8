/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/admission.h"

/* The deepest queue in which an ingress has frames, or the one that it is adding to. */
static unsigned int find_culprit(const struct weir_switch_worker *worker,
				 const struct weir_frame_meta *meta)
{
	const struct weir_switch *sw = worker->sw;
	unsigned int culprit = meta->egress;
	uint32_t deepest_cells = 0;

	/* Another worker's queues cannot be looked into. */
	if (sw->facts[culprit].worker != worker->index)
		return culprit;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_queue *queue = &sw->ports[i].queues[meta->priority];

		if (sw->facts[i].worker == worker->index && queue->cells > deepest_cells &&
		    !weir_fifo_is_empty(&queue->voqs[meta->ingress].frames)) {
			culprit = i;
			deepest_cells = queue->cells;
		}
	}
	return culprit;
}

/* A queue that is deep because it is paused, or lately was, only passes a pause on. */
static void blame(struct weir_switch_worker *worker, const struct weir_frame_meta *meta)
{
	const unsigned int culprit = find_culprit(worker, meta);
	const struct weir_port *out = &worker->sw->ports[culprit].port;
	bool paused;

	if (worker->sw->facts[culprit].worker == worker->index) {
		const uint64_t until_ps = out->pause.spans[meta->priority].until_ps;

		paused = until_ps != 0 && until_ps + out->xoff.length_ps > worker->busy_ps;
	} else {
		paused =
			(weir_view_port(worker, culprit, worker->busy_ps).paused >> meta->priority &
			 1) != 0;
	}
	worker->egresses[culprit].pauses_relayed += paused;
	worker->egresses[culprit].pauses_caused += !paused;
}

enum weir_drop weir_admit_to_headroom(struct weir_switch_worker *worker,
				      struct weir_switch_port *in,
				      const struct weir_frame_meta *meta)
{
	const unsigned int priority = meta->priority;
	struct weir_xoff *xoff = &in->port.xoff;

	if ((xoff->wanted >> priority & 1) == 0)
		blame(worker, meta);
	if (xoff->wanted == 0) {
		in->next_pausing = worker->pausing;
		worker->pausing = in;
	}
	xoff->wanted |= 1U << priority;
	return weir_group_charge_headroom(&worker->buffer, &in->groups[priority], meta->cells);
}

void weir_resume_peers(struct weir_switch_worker *worker)
{
	for (struct weir_switch_port **link = &worker->pausing; *link != NULL;) {
		struct weir_switch_port *in = *link;
		struct weir_xoff *xoff = &in->port.xoff;

		WEIR_FOR_EACH_BIT(p, xoff->wanted) {
			if (weir_group_may_resume(&worker->buffer, &worker->sw->classes[p].limits,
						  &in->groups[p])) {
				xoff->wanted &= ~(1U << p);
				weir_port_stir(&in->port);
			}
		}
		if (xoff->wanted == 0)
			*link = in->next_pausing;
		else
			link = &in->next_pausing;
	}
}

void weir_flush_queue(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      unsigned int priority, enum weir_drop reason)
{
	struct weir_queue *queue = &out->queues[priority];

	weir_note_peaks(out, queue);
	out->queued_cells -= queue->cells;
	out->backlog &= ~(1U << priority);
	while (!weir_queue_is_empty(queue)) {
		struct rte_mbuf *frame = weir_queue_pop(queue);

		weir_release(worker, queue, weir_frame_meta(frame), weir_frame_meta(frame)->cells);
		weir_port_drop(&out->port, frame, reason, priority);
	}
	weir_resume_peers(worker);
}
