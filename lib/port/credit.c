/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/credit.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "port/protocol.h"
#include "spec/credit_plan.h"
#include "spec/frame_priority.h"
#include "wire/credit.h"

/* The totals start just below their wrap, so that every run crosses it. */
#define FIRST_TOTAL (UINT32_MAX - 1000)
/* The session of a port that starts together with its neighbour. */
#define FIRST_SESSION 1
/* A frame that is at most this far behind the last in sequence has been overtaken or copied. */
#define STALE_SEQUENCES 1024
/* A port that has credit left gives up asking for the rest, until it next sends. */
#define MAX_UNANSWERED 8
/* A wait is a pause of this length, which each repair renews. A watchdog ignores an endless one. */
#define WAIT_PS (3600 * WEIR_S)
#define MIN_CELL_BYTES 64

/* What a port may send in one class. All are in its neighbour's cells. */
struct window {
	uint32_t limit;
	uint32_t consumed; /* these two are totals that wrap */
	uint32_t freed;
};

struct weir_credit {
	struct weir_shim shim; /* its step_ps is the next repair */
	const struct weir_lab *lab;
	const struct weir_port_spec *peer;
	uint16_t cell_bytes;
	uint16_t peer_cell_bytes;
	uint32_t frame_cells; /* what our longest frame costs */
	uint16_t session;
	uint16_t peer_session; /* 0 until the neighbour is heard */
	uint16_t sequence;
	uint16_t peer_sequence;
	uint8_t waiting; /* the priorities that it has paused */
	uint8_t stuck; /* as in weir_credit_set_stuck() */
	uint8_t unanswered;
	bool asks; /* its next frame is to be answered */
	bool is_connected;
	bool has_link; /* it is connected, and weir_port_has_link() */
	struct window windows[WEIR_PRIORITIES];
	struct weir_credit_buffer buffers[WEIR_PRIORITIES];
};

static struct weir_credit *credit_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_credit, shim);
}

static uint32_t available_cells(const struct window *window)
{
	return window->limit - (window->consumed - window->freed);
}

static uint32_t freed_total(const struct weir_credit_buffer *buffer)
{
	return buffer->received - buffer->held;
}

static bool is_report_due(const struct weir_credit_buffer *buffer)
{
	return (int32_t)(freed_total(buffer) - buffer->reported) >= (int32_t)buffer->report_cells;
}

static void send_soon(struct weir_credit *credit)
{
	credit->shim.send_ps = 0;
	weir_port_kick(credit->shim.port);
}

static void report_if_due(struct weir_credit *credit)
{
	WEIR_FOR_EACH_BIT(p, credit->shim.port->credited) {
		if (is_report_due(&credit->buffers[p]))
			send_soon(credit);
	}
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

/* Pauses just the classes that lack credit. A port without a link does not wait: see charge(). */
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
static void update(struct weir_credit *credit, uint64_t now_ps)
{
	update_waits(credit, now_ps);
	if (!needs_repair(credit))
		credit->shim.step_ps = WEIR_NEVER;
	else if (credit->shim.step_ps == WEIR_NEVER)
		credit->shim.step_ps = now_ps + WEIR_CREDIT_REPAIR_PS;
}

static void ask(struct weir_credit *credit)
{
	credit->asks = true;
	send_soon(credit);
}

static void step(struct weir_shim *shim, uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);

	shim->step_ps = WEIR_NEVER;
	WEIR_FOR_EACH_BIT(p, credit->waiting)
		begin_wait(shim->port, p, now_ps);
	credit->unanswered += credit->unanswered < MAX_UNANSWERED;
	ask(credit);
	update(credit, now_ps);
}

/* A frame's priority at the far end of `sender`'s link, or -1 if credits do not cover it. */
static int credited_priority(const struct weir_credit *credit, const struct weir_port_spec *sender,
			     const struct rte_mbuf *frame)
{
	if (frame->data_len < WEIR_ETHER_BYTES || weir_frame_is_mac_control(frame))
		return -1;

	const int priority =
		weir_frame_priority(credit->lab, sender, weir_frame_data(frame), frame->data_len);

	return (credit->shim.port->credited >> priority & 1) != 0 ? priority : -1;
}

/* Charges a frame that the node has sent. Returns false if it has dropped the frame instead. */
static bool charge(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;
	const int priority = credited_priority(credit, port->spec, frame);

	if (priority < 0)
		return true;

	struct window *window = &credit->windows[priority];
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

/* How many frames the node may send before some class could run out of credit. */
static unsigned int burst_frames(const struct weir_credit *credit, unsigned int max)
{
	WEIR_FOR_EACH_BIT(
		p, max > 1 && credit->has_link ? credit->shim.port->credited & ~credit->waiting : 0)
		max = RTE_MIN(max, available_cells(&credit->windows[p]) / credit->frame_cells);
	return max;
}

/* Without an mbuf it returns NULL, and the frame stays due. */
static struct rte_mbuf *make_frame(struct weir_shim *shim, __rte_unused uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);
	struct weir_port *port = shim->port;
	struct rte_mbuf *frame = weir_pool_get(port->node->pool);

	if (frame == NULL)
		return NULL;

	struct weir_credit_frame sent = {
		.asks = credit->asks,
		.classes = port->credited,
		.session = credit->session,
		.peer_session = credit->peer_session,
		.sequence = ++credit->sequence,
		.cell_bytes = credit->cell_bytes,
	};

	WEIR_FOR_EACH_BIT(p, port->credited) {
		struct weir_credit_buffer *buffer = &credit->buffers[p];
		const uint32_t freed = freed_total(buffer);

		/* A frame that is sent for another cause does not put off the next report. */
		if (freed - buffer->reported >= buffer->report_cells)
			buffer->reported = freed;
		sent.counts[p] = (struct weir_credit_counts){credit->windows[p].consumed, freed,
							     buffer->limit};
	}
	weir_frame_set_held(
		frame, weir_credit_frame_write(weir_frame_data(frame), port->spec->mac, &sent));
	weir_port_charge_control(port, frame);
	port->counters.credit_tx_frames++;
	credit->asks = false;
	shim->send_ps = WEIR_NEVER;
	return frame;
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);
	const unsigned int count =
		weir_protocol_tx(shim, frames, burst_frames(credit, max), now_ps, make_frame);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (charge(credit, frames[i], now_ps))
			frames[kept++] = frames[i];
	}
	if (count > 0)
		update(credit, now_ps);
	return kept;
}

static uint32_t longest_frame_cells(const struct weir_credit *credit, uint32_t cell_bytes)
{
	return WEIR_DIV_CEIL(weir_port_max_frame_bytes(credit->shim.port->spec), cell_bytes);
}

static bool is_usable(const struct weir_credit *credit, const struct weir_credit_frame *heard)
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

/* The latest report is the truth, even if it takes credit back. */
static void take_report(struct weir_credit *credit, const struct weir_credit_frame *heard)
{
	credit->peer_cell_bytes = heard->cell_bytes;
	credit->frame_cells = longest_frame_cells(credit, heard->cell_bytes);
	credit->unanswered = 0;
	WEIR_FOR_EACH_BIT(p, heard->classes) {
		struct window *window = &credit->windows[p];
		const int32_t outstanding = (int32_t)(window->consumed - heard->counts[p].freed);

		window->limit = heard->counts[p].limit;
		window->freed = window->consumed -
				RTE_MIN((uint32_t)RTE_MAX(outstanding, 0), window->limit);
	}
}

/* Takes over a credit frame. */
static void receive_credit(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;
	struct weir_credit_frame heard;

	if (!weir_credit_frame_read(weir_frame_data(frame), frame->data_len, &heard) ||
	    !is_usable(credit, &heard)) {
		weir_port_drop_rx(port, frame, WEIR_DROP_credit_invalid);
		return;
	}
	weir_shim_consume(&credit->shim, frame);
	port->counters.credit_rx_frames++;
	if (heard.session != credit->peer_session)
		ask(credit);
	else if ((uint16_t)(credit->peer_sequence - heard.sequence) < STALE_SEQUENCES)
		return;
	credit->peer_session = heard.session;
	credit->peer_sequence = heard.sequence;
	/* All that the neighbour had sent by then has arrived, or never will. */
	WEIR_FOR_EACH_BIT(p, heard.classes)
		credit->buffers[p].received = heard.counts[p].consumed;
	if (heard.peer_session == credit->session)
		take_report(credit, &heard);
	if (heard.asks)
		send_soon(credit);
	update(credit, now_ps);
}

static void count_arrival(struct weir_credit *credit, struct rte_mbuf *frame)
{
	const int priority = credited_priority(credit, credit->peer, frame);

	if (priority < 0)
		return;

	struct weir_credit_buffer *buffer = &credit->buffers[priority];
	const uint32_t cells = WEIR_DIV_CEIL(weir_frame_bytes(frame), credit->cell_bytes);

	buffer->received += cells;
	if (unlikely((credit->stuck >> priority & 1) != 0))
		buffer->held = RTE_MIN(buffer->held + cells, buffer->limit);
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];

		if (weir_is_credit_frame(weir_frame_data(frame), frame->data_len)) {
			receive_credit(credit, frame, now_ps);
			continue;
		}
		count_arrival(credit, frame);
		frames[kept++] = frame;
	}
	weir_shim_pass(shim, frames, kept, now_ps);
	report_if_due(credit);
}

static void destroy(struct weir_shim *shim)
{
	shim->port->credit = NULL;
	free(credit_of(shim));
}

static struct weir_credit_buffer make_buffer(struct weir_credit *credit, uint32_t index,
					     unsigned int priority)
{
	const struct weir_lab *lab = credit->lab;
	const uint64_t limit = weir_credit_cells(lab, index, priority);
	const uint64_t spare = limit - RTE_MIN(limit, weir_credit_needed_cells(lab, index));

	return (struct weir_credit_buffer){
		.credit = credit,
		.limit = (uint32_t)limit,
		.report_cells = (uint32_t)weir_credit_report_cells(lab, index, limit),
		/* A frame that merely passes through is no congestion. */
		.throttle_cells = (uint32_t)RTE_MAX(spare, weir_credit_frame_cells(lab, index)),
		.received = FIRST_TOTAL,
		.reported = FIRST_TOTAL,
	};
}

/* Forgets the neighbour, and all credit from it. Only a live link restarts, so no seed applies. */
static void restart(struct weir_credit *credit)
{
	credit->session = (uint16_t)g_random_int_range(FIRST_SESSION + 1, UINT16_MAX + 1);
	credit->peer_session = 0;
	WEIR_FOR_EACH_BIT(p, credit->shim.port->credited)
		credit->windows[p].freed -= credit->windows[p].limit;
	ask(credit);
	update(credit, 0);
}

void weir_credit_attach(struct weir_port *port, const struct weir_lab *lab, bool restarts)
{
	static const struct weir_shim_ops ops = {
		.kind = WEIR_SHIM_CREDIT, .rx = rx, .tx = tx, .step = step, .destroy = destroy};
	const uint32_t index = (uint32_t)(port->spec - lab->ports), peer = port->spec->peer;
	struct weir_credit *credit = g_new(struct weir_credit, 1);

	*credit = (struct weir_credit){
		.lab = lab,
		.peer = &lab->ports[peer],
		.cell_bytes = (uint16_t)weir_credit_cell_bytes(lab, index),
		.peer_cell_bytes = (uint16_t)weir_credit_cell_bytes(lab, peer),
		.frame_cells = (uint32_t)weir_credit_frame_cells(lab, peer),
		.session = FIRST_SESSION,
		.peer_session = FIRST_SESSION,
		.is_connected = true,
		.has_link = weir_port_has_link(port),
	};
	weir_shim_insert(&credit->shim, &ops, port);
	port->credit = credit;
	port->credited = weir_port_credited(lab, index);
	WEIR_FOR_EACH_BIT(p, port->credited) {
		credit->windows[p] = (struct window){(uint32_t)weir_credit_cells(lab, peer, p),
						     FIRST_TOTAL, FIRST_TOTAL};
		credit->buffers[p] = make_buffer(credit, index, p);
	}
	if (restarts)
		restart(credit);
}

struct weir_credit_buffer *weir_credit_buffer(const struct weir_port *port, unsigned int priority)
{
	return &port->credit->buffers[priority];
}

void weir_credit_release(struct weir_credit_buffer *buffer, uint32_t cells)
{
	WEIR_DEBUG_ASSERT(buffer->held >= cells);
	buffer->held -= cells;
	if (is_report_due(buffer))
		send_soon(buffer->credit);
}

void weir_credit_set_stuck(struct weir_port *port, unsigned int priorities)
{
	struct weir_credit *credit = port->credit;

	WEIR_FOR_EACH_BIT(p, credit->stuck & ~priorities)
		weir_credit_release(&credit->buffers[p], credit->buffers[p].held);
	credit->stuck = (uint8_t)priorities;
}

void weir_credit_link_changed(struct weir_port *port, uint64_t now_ps)
{
	struct weir_credit *credit = port->credit;
	const bool had_link = credit->has_link;

	credit->has_link = credit->is_connected && weir_port_has_link(port);
	if (credit->has_link && !had_link) {
		credit->unanswered = 0;
		ask(credit);
	}
	update(credit, now_ps);
}

void weir_credit_set_connected(struct weir_port *port, bool is_connected, uint64_t now_ps)
{
	port->credit->is_connected = is_connected;
	weir_credit_link_changed(port, now_ps);
}

struct weir_credit_status weir_credit_status(const struct weir_port *port, unsigned int priority)
{
	const struct window *window = &port->credit->windows[priority];
	const uint64_t cell_bytes = port->credit->peer_cell_bytes;

	return (struct weir_credit_status){window->limit * cell_bytes,
					   available_cells(window) * cell_bytes};
}
