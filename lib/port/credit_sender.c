/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending side of credits: what a port may send, its waits, and the repair of its totals. */
#include "base/macros.h"
#include "port/credit_state.h"
#include "spec/credit_plan.h"

/* A port that has credit left gives up asking for the rest, until it next sends. */
#define MAX_UNANSWERED 8
/* A wait is a pause of this length, which each repair renews. A watchdog ignores an endless one. */
#define WAIT_PS (3600 * WEIR_S)
#define MIN_CELL_BYTES 64

static uint32_t available_cells(const struct weir_credit_window *window)
{
	return window->limit - (window->consumed - window->freed);
}

/* Time on the wire is no wait, so a wait begins when the last frame has left. */
static void begin_wait(struct weir_port *port, unsigned int priority, uint64_t now_ps)
{
	weir_pause_set(&port->pause, priority, WAIT_PS,
		       weir_time_before(port->pacer.free_ps, now_ps), now_ps);
	if (port->node->ops->paused != NULL)
		port->node->ops->paused(port, now_ps);
}

static void end_wait(struct weir_port *port, unsigned int priority, uint64_t now_ps)
{
	weir_pause_set(&port->pause, priority, 0,
		       weir_time_before(port->pause.spans[priority].from_ps, now_ps), now_ps);
	weir_port_kick(port);
}

/* Pauses the classes that lack credit. Without a link, weir_credit_charge() drops instead. */
static void update_waits(struct weir_credit *credit, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;
	unsigned int waiting = 0;

	WEIR_FOR_EACH_BIT(p, credit->has_link ? port->credited : 0)
		waiting |= (available_cells(&credit->windows[p]) < credit->frame_cells) << p;
	WEIR_FOR_EACH_BIT(p, waiting & ~credit->waiting)
		begin_wait(port, p, now_ps);
	WEIR_FOR_EACH_BIT(p, credit->waiting & ~waiting)
		end_wait(port, p, now_ps);
	credit->waiting = (uint8_t)waiting;
}

static bool needs_repair(const struct weir_credit *credit)
{
	bool is_outstanding = false;

	WEIR_FOR_EACH_BIT(p, credit->shim.port->credited)
		is_outstanding |= credit->windows[p].consumed != credit->windows[p].freed;
	return credit->has_link && is_outstanding &&
	       (credit->waiting != 0 || credit->unanswered < MAX_UNANSWERED);
}

/* The repair timer runs only while credit is outstanding, so an idle link has no events. */
void weir_credit_update(struct weir_credit *credit, uint64_t now_ps)
{
	update_waits(credit, now_ps);
	if (!needs_repair(credit))
		credit->shim.step_ps = WEIR_NEVER;
	else if (credit->shim.step_ps == WEIR_NEVER)
		credit->shim.step_ps = now_ps + WEIR_CREDIT_REPAIR_PS;
}

void weir_credit_repair(struct weir_shim *shim, uint64_t now_ps)
{
	struct weir_credit *credit = shim->port->credit;

	shim->step_ps = WEIR_NEVER;
	WEIR_FOR_EACH_BIT(p, credit->waiting)
		begin_wait(shim->port, p, now_ps);
	credit->unanswered += credit->unanswered < MAX_UNANSWERED;
	weir_credit_ask(credit);
	weir_credit_update(credit, now_ps);
}

bool weir_credit_charge(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;
	const int priority = weir_credit_priority(credit, port->spec, frame);

	if (priority < 0)
		return true;

	struct weir_credit_window *window = &credit->windows[priority];
	const uint32_t cells = WEIR_DIV_CEIL(weir_frame_bytes(frame), credit->peer_cell_bytes);

	if (unlikely(cells > available_cells(window))) {
		/* The link might return while the frame is on it, to a buffer that is full. */
		if (!credit->has_link) {
			weir_fault_count_unsent(port, now_ps);
			weir_shim_drop_tx(&credit->shim, frame,
					  credit->is_connected ? WEIR_DROP_link_down
							       : WEIR_DROP_no_link);
			return false;
		}
		/* A watchdog forwards it in spite of the wait. The debt is not kept. */
		window->freed += cells - available_cells(window);
	}
	window->consumed += cells;
	credit->unanswered = 0;
	return true;
}

unsigned int weir_credit_burst_frames(const struct weir_credit *credit, unsigned int max)
{
	WEIR_FOR_EACH_BIT(
		p, max > 1 && credit->has_link ? credit->shim.port->credited & ~credit->waiting : 0)
		max = RTE_MIN(max, available_cells(&credit->windows[p]) / credit->frame_cells);
	return max;
}

static uint32_t longest_frame_cells(const struct weir_credit *credit, uint32_t cell_bytes)
{
	return WEIR_DIV_CEIL(weir_port_max_frame_bytes(credit->shim.port->spec), cell_bytes);
}

bool weir_credit_is_usable(const struct weir_credit *credit, const struct weir_credit_frame *heard)
{
	if (heard->classes != credit->shim.port->credited || heard->session == 0 ||
	    heard->cell_bytes < MIN_CELL_BYTES)
		return false;
	WEIR_FOR_EACH_BIT(p, heard->classes) {
		if (heard->counts[p].limit < longest_frame_cells(credit, heard->cell_bytes) ||
		    heard->counts[p].limit > WEIR_CREDIT_MAX_CELLS)
			return false;
	}
	return true;
}

/*
 * A late poll makes the round trip longer than the lab's. That cost the link time if the neighbour
 * then ran out of frames; if it still had some, the sender would have waited anyway.
 */
static void count_lateness(struct weir_credit *credit, unsigned int resumed, bool is_drained,
			   uint64_t late_ps, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;

	WEIR_FOR_EACH_BIT(p, resumed)
		credit->wait_late_ps =
			RTE_MIN(late_ps, weir_time_before(now_ps, port->pause.spans[p].from_ps));
	if (!is_drained)
		return;
	port->late_ps += credit->wait_late_ps;
	port->lateness.lost_ps += credit->wait_late_ps;
	credit->wait_late_ps = 0;
}

/* The latest report is the truth, even if it takes credit back. */
void weir_credit_take_report(struct weir_credit *credit, const struct weir_credit_frame *heard,
			     uint64_t late_ps, uint64_t now_ps)
{
	const unsigned int waited = credit->waiting;

	credit->peer_cell_bytes = heard->cell_bytes;
	credit->frame_cells = longest_frame_cells(credit, heard->cell_bytes);
	credit->unanswered = 0;
	WEIR_FOR_EACH_BIT(p, heard->classes) {
		struct weir_credit_window *window = &credit->windows[p];
		const int32_t outstanding = (int32_t)(window->consumed - heard->counts[p].freed);

		window->limit = heard->counts[p].limit;
		window->freed = window->consumed -
				RTE_MIN((uint32_t)RTE_MAX(outstanding, 0), window->limit);
	}
	weir_credit_update(credit, now_ps);
	if (credit->shim.port->attachment.may_be_late)
		count_lateness(credit, waited & ~credit->waiting, heard->is_drained,
			       late_ps + heard->late_ps, now_ps);
}

void weir_credit_link_changed(struct weir_port *port, uint64_t now_ps)
{
	struct weir_credit *credit = port->credit;
	const bool had_link = credit->has_link;

	credit->has_link = credit->is_connected && weir_port_has_link(port);
	if (credit->has_link && !had_link) {
		credit->unanswered = 0;
		weir_credit_ask(credit);
	}
	weir_credit_update(credit, now_ps);
}

void weir_credit_set_connected(struct weir_port *port, bool is_connected, uint64_t now_ps)
{
	port->credit->is_connected = is_connected;
	weir_credit_link_changed(port, now_ps);
}

struct weir_credit_status weir_credit_status(const struct weir_port *port, unsigned int priority)
{
	const struct weir_credit_window *window = &port->credit->windows[priority];
	const uint64_t cell_bytes = port->credit->peer_cell_bytes;

	return (struct weir_credit_status){window->limit * cell_bytes,
					   available_cells(window) * cell_bytes};
}
