/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's transmit side: chooses a class, and serves that class's senders round robin. */
#include "host/repeat.h"

static inline uint64_t class_paused_ps(const struct weir_host *host, unsigned int class,
				       uint64_t now_ps)
{
	return class == WEIR_CONTROL_CLASS ? 0
					   : weir_pause_total_ps(&host->port.pause, class, now_ps);
}

/*
 * A sender counts the time that its class is paused while it has a frame to send. Joining a
 * subqueue subtracts the class's total pause time from paused_ps, and leaving adds the new total.
 * For a sender that is still queued, that addition is made here.
 */
uint64_t weir_sender_paused_ps(const struct weir_host *host, const struct weir_sender *sender,
			       uint64_t now_ps)
{
	return sender->paused_ps +
	       (sender->next != NULL ? class_paused_ps(host, sender->class, now_ps) : 0);
}

/* Appends the sender to its sub-queue's round robin. */
static inline void join_subqueue(struct weir_host *host, struct weir_sender *sender,
				 uint64_t now_ps)
{
	struct weir_sender **last = &host->subqueues[sender->class][sender->subqueue];
	struct weir_sender *before = *last != NULL ? *last : sender;

	WEIR_DEBUG_ASSERT(sender->next == NULL);
	sender->next = before->next;
	before->next = sender;
	*last = sender;
	host->due_classes |= 1U << sender->class;
	host->due_senders++;
	sender->paused_ps -= class_paused_ps(host, sender->class, now_ps);
}

/* The sender must be at the head of its subqueue. */
static inline void leave_subqueue(struct weir_host *host, struct weir_sender *sender,
				  uint64_t now_ps)
{
	struct weir_sender **subqueues = host->subqueues[sender->class];

	WEIR_DEBUG_ASSERT(subqueues[sender->subqueue]->next == sender);
	subqueues[sender->subqueue]->next = sender->next;
	if (subqueues[sender->subqueue] == sender)
		subqueues[sender->subqueue] = NULL;
	sender->next = NULL;
	host->due_senders--;
	if (subqueues[WEIR_SUBQUEUE_ANSWERS] == NULL && subqueues[WEIR_SUBQUEUE_DATA] == NULL)
		host->due_classes &= ~(1U << sender->class);
	sender->paused_ps += class_paused_ps(host, sender->class, now_ps);
}

void weir_sender_wake(struct weir_host *host, struct weir_sender *sender, uint64_t due_ps,
		      uint64_t now_ps)
{
	if (sender->next != NULL || sender->is_stopped)
		return;
	if (due_ps <= now_ps) {
		weir_timers_cancel(&host->waiting, &sender->timer);
		join_subqueue(host, sender, now_ps);
	} else if (due_ps < weir_timer_due(&host->waiting, &sender->timer)) {
		weir_timers_set(&host->waiting, &sender->timer, due_ps);
	}
	weir_port_kick(&host->port);
}

/* Takes a sender out of its sub-queue, wherever it is in that. Returns whether it was due. */
static bool withdraw(struct weir_host *host, struct weir_sender *sender, uint64_t now_ps)
{
	struct weir_sender **last = &host->subqueues[sender->class][sender->subqueue];

	if (sender->next == NULL)
		return false;
	while ((*last)->next != sender)
		*last = (*last)->next;
	leave_subqueue(host, sender, now_ps);
	return true;
}

void weir_sender_set_class(struct weir_host *host, struct weir_sender *sender, unsigned int class,
			   uint64_t now_ps)
{
	const bool due = withdraw(host, sender, now_ps);

	sender->class = (uint8_t) class;
	if (due)
		weir_sender_wake(host, sender, now_ps, now_ps);
}

void weir_sender_move(struct weir_host *from, struct weir_host *to, struct weir_sender *sender,
		      uint64_t now_ps)
{
	const uint64_t due_ps = withdraw(from, sender, now_ps)
					? now_ps
					: weir_timer_due(&from->waiting, &sender->timer);

	weir_timers_cancel(&from->waiting, &sender->timer);
	if (due_ps != WEIR_NEVER)
		weir_sender_wake(to, sender, due_ps, now_ps);
}

/* Moves the senders whose time has come from the timer heap to their sub-queues. */
static inline void wake_waiting(struct weir_host *host, uint64_t now_ps)
{
	for (struct weir_timer *timer;
	     (timer = weir_timers_expire(&host->waiting, now_ps)) != NULL;)
		join_subqueue(host, WEIR_CONTAINER(timer, struct weir_sender, timer), now_ps);
}

void weir_sender_stop(struct weir_host *host, struct weir_sender *sender)
{
	sender->is_stopped = true;
	weir_timers_cancel(&host->waiting, &sender->timer);
	host->has_stopped_senders |= sender->next != NULL;
}

/* Removes the stopped senders from a sub-queue, and keeps the others in their order. */
static void dequeue_stopped(struct weir_host *host, struct weir_sender **last, uint64_t now_ps)
{
	const struct weir_sender *final = *last;

	for (struct weir_sender *sender = NULL; sender != final;) {
		sender = (*last)->next;
		if (sender->is_stopped)
			leave_subqueue(host, sender, now_ps);
		else
			*last = sender;
	}
}

static void dequeue_all_stopped(struct weir_host *host, uint64_t now_ps)
{
	WEIR_FOR_EACH_BIT(class, host->has_stopped_senders ? host->due_classes : 0) {
		for (unsigned int subqueue = 0; subqueue < WEIR_SUBQUEUES; subqueue++)
			dequeue_stopped(host, &host->subqueues[class][subqueue], now_ps);
	}
	host->has_stopped_senders = false;
	memset(host->recent_turns, 0, sizeof(host->recent_turns));
	weir_port_kick(&host->port);
}

void weir_host_dequeue_stopped(struct weir_host *host, uint64_t now_ps)
{
	WEIR_FOR_EACH_MEMBER(member, host)
		dequeue_all_stopped(member, now_ps);
}

/* Lets a sender that has just made a frame add copies of it, as many as the port can send now. */
static __rte_noinline uint64_t offer_repeat(struct weir_host *host, struct weir_sender *sender,
					    struct weir_repeat *repeat, uint64_t now_ps)
{
	const uint32_t wire_bytes = weir_wire_bytes(weir_frame_bytes(repeat->model));
	struct weir_pacer pacer = host->port.pacer;

	weir_pacer_charge(&pacer, wire_bytes);

	const uint64_t frame_ps = weir_pacer_serialization_ps(&pacer, wire_bytes);
	const uint64_t step_ps = host->port.attachment.wire != NULL ? frame_ps : 1;
	const uint32_t until_wrap_ps = ~(uint32_t)host->stamp_ps;

	if (unlikely(repeat->max * step_ps > until_wrap_ps))
		repeat->max = (unsigned int)(until_wrap_ps / step_ps);
	repeat->stamp_step_ps = (uint32_t)step_ps;
	repeat->max = weir_pacer_take(&pacer, wire_bytes, repeat->max, now_ps);
	return repeat->max > 0 ? sender->repeat(sender, repeat, now_ps) : now_ps;
}

static inline bool may_repeat(const struct weir_sender *sender)
{
	if (sender->repeat == NULL || sender->repeat_mode == WEIR_REPEAT_NOT_NOW)
		return false;
	return sender->next == sender || (sender->repeat_mode == WEIR_REPEAT_SHARED &&
					  sender->next->repeat_mode == WEIR_REPEAT_SHARED);
}

/* Polls the class's next sender, and requeues it or sets its timer. Returns the frames it made. */
static __rte_always_inline unsigned int take_turn(struct weir_host *host, unsigned int class,
						  struct rte_mbuf **frames, unsigned int max,
						  uint64_t now_ps)
{
	struct weir_sender **subqueues = host->subqueues[class];
	struct weir_sender **last =
		&subqueues[subqueues[WEIR_SUBQUEUE_ANSWERS] != NULL ? WEIR_SUBQUEUE_ANSWERS
								    : WEIR_SUBQUEUE_DATA];
	struct weir_sender *sender = (*last)->next;

	frames[0] = NULL;

	uint64_t due_ps = sender->poll(sender, frames, now_ps);
	unsigned int count = frames[0] != NULL;

	if (count == 1)
		weir_frame_meta(frames[0])->priority = (uint8_t) class;
	if (max > 1 && due_ps <= now_ps && count == 1 && may_repeat(sender)) {
		struct weir_repeat repeat = {
			.model = frames[0], .frames = frames + 1, .max = max - 1, .last = sender};

		due_ps = offer_repeat(host, sender, &repeat, now_ps);
		count += repeat.count;
		sender = repeat.last;
	}
	WEIR_DEBUG_ASSERT(count <= max);
	if (due_ps <= now_ps) {
		*last = sender;
		return count;
	}
	leave_subqueue(host, sender, now_ps);
	if (due_ps != WEIR_NEVER)
		weir_timers_set(&host->waiting, &sender->timer, due_ps);
	return count;
}

/* The mask of the classes that have a sender that is due, and are not paused. */
static inline unsigned int ready_classes(struct weir_host *host, uint64_t now_ps)
{
	return host->due_classes & ~weir_pause_mask(&host->port.pause, now_ps);
}

static __rte_always_inline unsigned int transmit(struct weir_port *port, struct rte_mbuf **frames,
						 unsigned int max, uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port);

	if (!weir_port_begin_tx(port, now_ps))
		return 0;

	const struct weir_pacer *wire = port->attachment.wire;
	/* On a timed link, each frame of a burst is stamped with the time at which it leaves. */
	const uint64_t wire_lag_ps =
		wire != NULL ? RTE_MAX(wire->free_ps, now_ps) - port->pacer.free_ps : 0;
	unsigned int count = weir_port_send_xoff(port, frames, now_ps);

	wake_waiting(host, now_ps);
	while (count < max && weir_pacer_allows(&port->pacer, now_ps)) {
		unsigned int ready = ready_classes(host, now_ps);

		if (ready == 0) {
			weir_port_idle(port, now_ps);
			break;
		}

		if (wire != NULL)
			host->stamp_ps =
				RTE_MAX(host->stamp_ps + 1, port->pacer.free_ps + wire_lag_ps) - 1;

		bool control = ready >> WEIR_CONTROL_CLASS != 0;
		unsigned int class = unlikely(control) ? WEIR_CONTROL_CLASS
						       : weir_sched_pick(&port->sched, ready);
		const unsigned int made = take_turn(host, class, frames + count,
						    ready == 1U << class ? max - count : 1, now_ps);

		if (made == 0)
			continue;
		if (unlikely(control)) {
			weir_port_charge_control(port, frames[count++]);
			continue;
		}

		const uint32_t bytes = weir_frame_bytes(frames[count]);

		count += weir_pacer_take(&port->pacer, weir_wire_bytes(bytes), made, WEIR_NEVER);
		weir_sched_charge(&port->sched, ready, class, weir_wire_bytes(bytes));
		weir_port_count_tx(port, class, made, (uint64_t)made * bytes);
	}
	if (unlikely(host->trace != NULL))
		weir_host_trace_frames(host->trace, frames, count, false, now_ps);
	return count;
}

/* Virtual time asks for one frame at a time, so the compiler makes a version for that. */
unsigned int weir_host_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			  uint64_t now_ps)
{
	return max == 1 ? transmit(port, frames, 1, now_ps) : transmit(port, frames, max, now_ps);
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
