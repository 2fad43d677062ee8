/* SPDX-License-Identifier: BSD-3-Clause */
/* The credit shim, its frames, and its receiving side. */
#include "port/credit.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "port/credit_state.h"
#include "port/protocol.h"
#include "spec/credit_plan.h"

/* The totals start just below their wrap, so that every run crosses it. */
#define FIRST_TOTAL (UINT32_MAX - 1000)
/* The session of a port that starts together with its neighbour. */
#define FIRST_SESSION 1
/* A frame that is at most this far behind the last in sequence has been overtaken or copied. */
#define STALE_SEQUENCES 1024

static struct weir_credit *credit_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_credit, shim);
}

static uint32_t freed_total(const struct weir_credit_buffer *buffer)
{
	return buffer->received - buffer->held;
}

static bool is_report_due(const struct weir_credit_buffer *buffer)
{
	return (int32_t)(freed_total(buffer) - buffer->reported) >= (int32_t)buffer->report_cells;
}

static void report_if_due(struct weir_credit *credit)
{
	WEIR_FOR_EACH_BIT(p, credit->shim.port->credited) {
		if (is_report_due(&credit->buffers[p]))
			weir_credit_send_soon(credit);
	}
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
		.is_drained = true,
		.classes = port->credited,
		.session = credit->session,
		.peer_session = credit->peer_session,
		.sequence = ++credit->sequence,
		.cell_bytes = credit->cell_bytes,
		.late_ps = credit->data_late_ps,
	};

	WEIR_FOR_EACH_BIT(p, port->credited) {
		struct weir_credit_buffer *buffer = &credit->buffers[p];
		const uint32_t freed = freed_total(buffer);

		/* A frame that is sent for another cause does not put off the next report. */
		if (freed - buffer->reported >= buffer->report_cells)
			buffer->reported = freed;
		sent.is_drained &= buffer->held <= credit->peer_frame_cells;
		sent.counts[p] = (struct weir_credit_counts){credit->windows[p].consumed, freed,
							     buffer->limit};
	}
	weir_frame_set_held(
		frame, weir_credit_frame_write(weir_frame_data(frame), port->spec->mac, &sent));
	weir_port_charge_control(port, frame);
	port->counters.credit_tx_frames++;
	credit->asks = false;
	credit->data_late_ps = 0;
	shim->send_ps = WEIR_NEVER;
	return frame;
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);
	const unsigned int count = weir_protocol_tx(
		shim, frames, weir_credit_burst_frames(credit, max), now_ps, make_frame);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (weir_credit_charge(credit, frames[i], now_ps))
			frames[kept++] = frames[i];
	}
	if (count > 0)
		weir_credit_update(credit, now_ps);
	return kept;
}

/* How long a frame that has arrived had to wait for weir to poll it. */
static uint64_t lateness_ps(const struct weir_port *port, struct rte_mbuf *frame, uint64_t now_ps)
{
	return port->attachment.may_be_late ? now_ps - weir_port_arrival_ps(port, frame, now_ps)
					    : 0;
}

/* Takes over a credit frame. */
static void receive_credit(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = credit->shim.port;
	const uint64_t late_ps = lateness_ps(port, frame, now_ps);
	struct weir_credit_frame heard;

	if (!weir_credit_frame_read(weir_frame_data(frame), frame->data_len, &heard) ||
	    !weir_credit_is_usable(credit, &heard)) {
		weir_port_drop_rx(port, frame, WEIR_DROP_credit_invalid);
		return;
	}
	weir_shim_consume(&credit->shim, frame);
	port->counters.credit_rx_frames++;
	if (heard.session != credit->peer_session)
		weir_credit_ask(credit);
	else if ((uint16_t)(credit->peer_sequence - heard.sequence) < STALE_SEQUENCES)
		return;
	credit->peer_session = heard.session;
	credit->peer_sequence = heard.sequence;
	/* All that the neighbour had sent by then has arrived, or never will. */
	WEIR_FOR_EACH_BIT(p, heard.classes)
		credit->buffers[p].received = heard.counts[p].consumed;
	if (heard.peer_session == credit->session)
		weir_credit_take_report(credit, &heard, late_ps, now_ps);
	if (heard.asks)
		weir_credit_send_soon(credit);
}

/* Follows what the neighbour knew as it sent the frames that arrive now, to within a round trip. */
static void follow_peer(struct weir_credit *credit, uint64_t now_ps)
{
	if (now_ps < credit->heard_ps)
		return;
	WEIR_FOR_EACH_BIT(p, credit->shim.port->credited) {
		credit->heard[p] = credit->unheard[p];
		credit->unheard[p] = credit->buffers[p].reported;
	}
	credit->heard_ps = now_ps + credit->round_trip_ps;
}

static void count_arrival(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps)
{
	const int priority = weir_credit_priority(credit, credit->peer, frame);

	if (priority < 0)
		return;

	struct weir_credit_buffer *buffer = &credit->buffers[priority];
	const uint32_t cells = WEIR_DIV_CEIL(weir_frame_bytes(frame), credit->cell_bytes);

	buffer->received += cells;
	buffer->has_stopped_peer = buffer->received - credit->heard[priority] >
				   buffer->limit - credit->peer_frame_cells;
	credit->data_late_ps =
		RTE_MAX(credit->data_late_ps, lateness_ps(credit->shim.port, frame, now_ps));
	if (unlikely((credit->stuck >> priority & 1) != 0))
		buffer->held = RTE_MIN(buffer->held + cells, buffer->limit);
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct weir_credit *credit = credit_of(shim);
	unsigned int kept = 0;

	follow_peer(credit, now_ps);
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];

		if (weir_is_credit_frame(weir_frame_data(frame), frame->data_len)) {
			receive_credit(credit, frame, now_ps);
			continue;
		}
		count_arrival(credit, frame, now_ps);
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
		.throttle_cells = (uint32_t)RTE_MAX(spare, (uint64_t)credit->peer_frame_cells),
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
	weir_credit_ask(credit);
	weir_credit_update(credit, 0);
}

void weir_credit_attach(struct weir_port *port, const struct weir_lab *lab, bool restarts)
{
	static const struct weir_shim_ops ops = {.kind = WEIR_SHIM_CREDIT,
						 .rx = rx,
						 .tx = tx,
						 .step = weir_credit_repair,
						 .destroy = destroy};
	const uint32_t index = (uint32_t)(port->spec - lab->ports), peer = port->spec->peer;
	struct weir_credit *credit = g_new(struct weir_credit, 1);

	*credit = (struct weir_credit){
		.lab = lab,
		.peer = &lab->ports[peer],
		.cell_bytes = (uint16_t)weir_credit_cell_bytes(lab, index),
		.peer_cell_bytes = (uint16_t)weir_credit_cell_bytes(lab, peer),
		.frame_cells = (uint32_t)weir_credit_frame_cells(lab, peer),
		.peer_frame_cells = (uint32_t)weir_credit_frame_cells(lab, index),
		.session = FIRST_SESSION,
		.peer_session = FIRST_SESSION,
		.round_trip_ps = weir_credit_round_trip_ps(lab, index),
		.is_connected = true,
		.has_link = weir_port_has_link(port),
	};
	weir_shim_insert(&credit->shim, &ops, port);
	port->credit = credit;
	port->credited = weir_port_credited(lab, index);
	WEIR_FOR_EACH_BIT(p, port->credited) {
		credit->windows[p] = (struct weir_credit_window){
			(uint32_t)weir_credit_cells(lab, peer, p), FIRST_TOTAL, FIRST_TOTAL};
		credit->buffers[p] = make_buffer(credit, index, p);
		credit->heard[p] = credit->unheard[p] = FIRST_TOTAL;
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
		weir_credit_send_soon(buffer->credit);
}

void weir_credit_set_stuck(struct weir_port *port, unsigned int priorities)
{
	struct weir_credit *credit = port->credit;

	WEIR_FOR_EACH_BIT(p, credit->stuck & ~priorities)
		weir_credit_release(&credit->buffers[p], credit->buffers[p].held);
	credit->stuck = (uint8_t)priorities;
}
