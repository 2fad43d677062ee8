/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/admission.h"

enum weir_drop weir_admit_to_headroom(struct weir_switch_worker *worker,
				      struct weir_switch_port *in, unsigned int priority,
				      uint32_t cells)
{
	struct weir_xoff *xoff = &in->port.xoff;

	if (xoff->wanted == 0) {
		in->next_pausing = worker->pausing;
		worker->pausing = in;
	}
	xoff->wanted |= 1U << priority;
	return weir_group_charge_headroom(&worker->buffer, &in->groups[priority], cells);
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
