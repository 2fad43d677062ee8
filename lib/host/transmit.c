/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's transmit side: whose turn it is. */
#include "host/state.h"

static inline uint64_t class_paused_ps(const struct weir_host *host, unsigned int class,
				       uint64_t now_ps)
{
	return class == WEIR_CONTROL_CLASS ? 0
					   : weir_pause_total_ps(&host->port.pause, class, now_ps);
}

/* While a sender is due, its paused_ps is short by its class's total. */
uint64_t weir_sender_paused_ps(const struct weir_host *host, const struct weir_sender *sender,
			       uint64_t now_ps)
{
	return sender->paused_ps +
	       (sender->next != NULL ? class_paused_ps(host, sender->class, now_ps) : 0);
}

static inline void join_lane(struct weir_host *host, struct weir_sender *sender, uint64_t now_ps)
{
	struct weir_sender **last = &host->lanes[sender->class][sender->lane];
	struct weir_sender *before = *last != NULL ? *last : sender;

	sender->next = before->next;
	before->next = sender;
	*last = sender;
	host->due_classes |= 1U << sender->class;
	sender->paused_ps -= class_paused_ps(host, sender->class, now_ps);
}

/* The sender is the one whose turn it is. */
static inline void leave_lane(struct weir_host *host, struct weir_sender *sender, uint64_t now_ps)
{
	struct weir_sender **lanes = host->lanes[sender->class];

	lanes[sender->lane]->next = sender->next;
	if (lanes[sender->lane] == sender)
		lanes[sender->lane] = NULL;
	sender->next = NULL;
	if (lanes[WEIR_LANE_ANSWERS] == NULL && lanes[WEIR_LANE_DATA] == NULL)
		host->due_classes &= ~(1U << sender->class);
	sender->paused_ps += class_paused_ps(host, sender->class, now_ps);
}

void weir_sender_wake(struct weir_host *host, struct weir_sender *sender, uint64_t due_ps,
		      uint64_t now_ps)
{
	if (sender->next != NULL || (host->stopped && sender->lane == WEIR_LANE_DATA))
		return;
	if (due_ps <= now_ps) {
		weir_timers_cancel(&host->waiting, &sender->timer);
		join_lane(host, sender, now_ps);
	} else if (due_ps < weir_timer_due(&host->waiting, &sender->timer)) {
		weir_timers_set(&host->waiting, &sender->timer, due_ps);
	}
	weir_port_stir(&host->port);
}

void weir_sender_set_class(struct weir_host *host, struct weir_sender *sender, unsigned int class,
			   uint64_t now_ps)
{
	struct weir_sender **last = &host->lanes[sender->class][sender->lane];
	const bool due = sender->next != NULL;

	while (due && (*last)->next != sender)
		*last = (*last)->next;
	if (due)
		leave_lane(host, sender, now_ps);
	sender->class = (uint8_t) class;
	if (due)
		weir_sender_wake(host, sender, now_ps, now_ps);
}

static inline void wake_waiting(struct weir_host *host, uint64_t by_ps, uint64_t now_ps)
{
	for (struct weir_timer *timer; (timer = weir_timers_expire(&host->waiting, by_ps)) != NULL;)
		join_lane(host, WEIR_CONTAINER(timer, struct weir_sender, timer), now_ps);
}

void weir_host_silence(struct weir_host *host, uint64_t now_ps)
{
	wake_waiting(host, WEIR_NEVER, now_ps);
	for (unsigned int class = 0; class <= WEIR_CONTROL_CLASS; class ++) {
		while (host->lanes[class][WEIR_LANE_DATA] != NULL)
			leave_lane(host, host->lanes[class][WEIR_LANE_DATA]->next, now_ps);
	}
	weir_port_stir(&host->port);
}

/* Gives the next sender of the class its turn. Returns its frame, or NULL. */
static inline struct rte_mbuf *take_turn(struct weir_host *host, unsigned int class,
					 uint64_t now_ps)
{
	struct weir_sender **lanes = host->lanes[class];
	struct weir_sender **last =
		&lanes[lanes[WEIR_LANE_ANSWERS] != NULL ? WEIR_LANE_ANSWERS : WEIR_LANE_DATA];
	struct weir_sender *sender = (*last)->next;
	struct rte_mbuf *frame = NULL;
	uint64_t due_ps = sender->poll(sender, &frame, now_ps);

	if (due_ps <= now_ps) {
		*last = sender;
		return frame;
	}
	leave_lane(host, sender, now_ps);
	if (due_ps != WEIR_NEVER)
		weir_timers_set(&host->waiting, &sender->timer, due_ps);
	return frame;
}

static inline unsigned int ready_classes(struct weir_host *host, uint64_t now_ps)
{
	return host->due_classes & ~weir_pause_mask(&host->port.pause, now_ps);
}

unsigned int weir_host_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			  uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port);

	if (!weir_port_begin_tx(port, now_ps))
		return 0;

	unsigned int count = weir_port_send_xoff(port, frames, now_ps);

	wake_waiting(host, now_ps, now_ps);
	while (count < max && weir_pacer_allows(&port->pacer, now_ps)) {
		unsigned int ready = ready_classes(host, now_ps);

		if (ready == 0) {
			weir_port_idle(port, now_ps);
			break;
		}

		bool control = ready >> WEIR_CONTROL_CLASS != 0;
		unsigned int class = unlikely(control) ? WEIR_CONTROL_CLASS
						       : weir_sched_pick(&port->sched, ready);
		struct rte_mbuf *frame = take_turn(host, class, now_ps);

		if (frame == NULL)
			continue;
		frames[count++] = frame;
		weir_frame_meta(frame)->priority = (uint8_t) class;
		if (unlikely(control)) {
			weir_port_charge_control(port, frame);
			continue;
		}

		uint32_t bytes = weir_frame_bytes(frame);

		weir_pacer_charge(&port->pacer, weir_wire_bytes(bytes));
		weir_sched_charge(&port->sched, ready, class, weir_wire_bytes(bytes));
		weir_port_count_tx(port, class, 1, bytes);
	}
	if (unlikely(host->trace != NULL))
		weir_host_trace_frames(host->trace, frames, count, false, now_ps);
	return count;
}

uint64_t weir_host_next_tx(struct weir_port *port, uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port);
	uint64_t work_ps = RTE_MIN(weir_timers_next(&host->waiting), weir_xoff_due_ps(&port->xoff));

	if (ready_classes(host, now_ps) != 0)
		work_ps = now_ps;
	else if (host->due_classes != 0)
		work_ps = RTE_MIN(work_ps, port->pause.change_ps);
	return weir_port_when_free(port, work_ps);
}
