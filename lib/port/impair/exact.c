/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/exact.h"

#include <stdlib.h>

#include "flow/tracker.h"
#include "port/impair/mangle.h"
#include "wire/inner.h"
#include "wire/uet.h"

/* A QP takes two flows, and other kinds of QP take some too. */
#define FLOWS (4 * WEIR_MAX_EXACT_QPS)

struct answers {
	int64_t count;
	uint32_t last_psn;
};

/* What numbers a QP's frames. It has the same index as the tracker's flow of the QP's requests. */
struct qp {
	uint32_t number;
	uint32_t highest_psn;
	int64_t highest_number;
	uint64_t restarts;
	uint32_t generation; /* the shim's, at the QP's latest request */
	struct answers acks;
	struct answers naks;
};

struct exact {
	struct weir_shim shim;
	struct weir_exact_chooser *chooser; /* or NULL */
	struct weir_tracker tracker;
	uint32_t generation;
	uint32_t qp_count;
	/* Both are sorted by the time at which a frame is due. */
	struct weir_fifo delayed_rx;
	struct weir_fifo delayed_tx;
	struct qp qps[FLOWS];
};

static struct exact *exact_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct exact, shim);
}

/* Returns false for a frame of another transport, or with an unknown opcode. */
static bool read_kind(const uint8_t *bth, enum weir_exact_kind *kind)
{
	const uint8_t opcode = weir_bth_opcode(bth), flags = weir_opcodes[opcode].flags;

	if (opcode == WEIR_OP_CNP)
		*kind = WEIR_EXACT_CNP;
	else if (flags == 0 || (opcode & WEIR_TRANSPORT_MASK) == WEIR_TRANSPORT_UD)
		return false;
	else if ((flags & WEIR_OPF_DATA) != 0)
		*kind = WEIR_EXACT_DATA;
	else if ((flags & WEIR_OPF_REQUEST) != 0)
		*kind = WEIR_EXACT_REQUEST;
	else if ((WEIR_GET(bth + WEIR_BTH_BYTES, aeth, syndrome) & WEIR_SYNDROME_KIND_MASK) ==
		 WEIR_SYNDROME_KIND_ACK)
		*kind = WEIR_EXACT_ACK;
	else
		*kind = WEIR_EXACT_NAK;
	return true;
}

static int64_t count_answer(struct answers *answers, uint32_t psn)
{
	answers->count += answers->count == 0 || psn != answers->last_psn;
	answers->last_psn = psn;
	return answers->count;
}

/*
 * Fills in which QP the frame belongs to, and which of that QP's frames it is. `requests` is the
 * flow of the QP's requests, or NULL.
 */
static void number(struct exact *exact, const struct weir_flow *requests, bool request,
		   struct weir_exact_frame *frame)
{
	const uint32_t psn = frame->psn;

	if (requests == NULL || !requests->requests.started)
		return;

	struct qp *qp = &exact->qps[requests - exact->tracker.flows];

	/* A QP number that is used again is another QP. */
	const bool is_new_qp = qp->number == 0 || qp->restarts != requests->counters.psn_restarts;

	if (is_new_qp)
		*qp = (struct qp){.number = ++exact->qp_count,
				  .highest_psn = psn - 1,
				  .restarts = requests->counters.psn_restarts};
	frame->previous_generation = request || is_new_qp ? qp->generation : UINT32_MAX;
	if (request || is_new_qp)
		qp->generation = exact->generation;
	frame->numbered_before[WEIR_EXACT_DATA] = qp->highest_number;
	frame->numbered_before[WEIR_EXACT_REQUEST] = qp->highest_number;
	frame->numbered_before[WEIR_EXACT_ACK] = qp->acks.count;
	frame->numbered_before[WEIR_EXACT_NAK] = qp->naks.count;
	frame->key = &requests->key;
	frame->qp = qp->number;
	if (frame->kind == WEIR_EXACT_ACK || frame->kind == WEIR_EXACT_NAK)
		frame->number =
			count_answer(frame->kind == WEIR_EXACT_ACK ? &qp->acks : &qp->naks, psn);
	else if (frame->kind != WEIR_EXACT_CNP)
		frame->number = qp->highest_number + weir_psn_diff(psn, qp->highest_psn);
	if (frame->kind > WEIR_EXACT_REQUEST || frame->number <= qp->highest_number)
		return;
	frame->is_new = request;
	qp->highest_number = frame->number;
	qp->highest_psn = psn;
}

/* This and the next fill in the rest of `frame`. They return false if no rule can name it. */
static bool read_roce(struct exact *exact, const struct weir_observed_frame *observed,
		      struct weir_exact_frame *frame)
{
	const uint8_t *bth = weir_observed_bth(observed);

	if (!read_kind(bth, &frame->kind))
		return false;

	const struct weir_flow *flow = weir_tracker_watch(&exact->tracker, observed);
	const bool request = (weir_opcodes[weir_bth_opcode(bth)].flags & WEIR_OPF_REQUEST) != 0;

	frame->bth = bth;
	frame->qpn = weir_bth_qpn(bth);
	frame->psn = weir_bth_psn(bth);
	if (flow != NULL)
		number(exact, request ? flow : flow->peer, request, frame);
	return true;
}

static bool read_uet(struct exact *exact, const struct weir_observed_frame *observed,
		     struct weir_exact_frame *frame)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	const unsigned int type = weir_pds_type(pds);

	if (type == WEIR_PDS_CONTROL)
		return false;

	const struct weir_flow *flow = weir_tracker_watch_uet(&exact->tracker, observed);

	if (flow == NULL)
		return false;
	frame->kind = weir_pds_is_request(type) ? WEIR_EXACT_DATA
		      : type == WEIR_PDS_NACK	? WEIR_EXACT_NAK
						: WEIR_EXACT_ACK;
	frame->qpn = flow->key.qpn;
	frame->psn = WEIR_GET(pds, pds, psn);
	if (frame->kind == WEIR_EXACT_ACK && (weir_pds_flags(pds) & WEIR_PDS_ANSWERS_PROBE) == 0)
		frame->psn += (uint32_t)(int16_t)WEIR_GET(pds, pds, acked_offset);
	number(exact, flow, frame->kind == WEIR_EXACT_DATA, frame);
	return true;
}

static struct weir_exact_choice choose(struct exact *exact, struct rte_mbuf *mbuf, bool received,
				       uint64_t now_ps)
{
	struct weir_headers headers;
	struct weir_exact_frame frame = {.mbuf = mbuf, .headers = &headers, .received = received};
	struct weir_observed_frame observed = {.frame = weir_frame_data(mbuf),
					       .headers = &headers,
					       .held_bytes = mbuf->data_len,
					       .time_ns = now_ps / WEIR_NS};
	const enum weir_frame_kind kind = weir_parse_innermost(
		observed.frame, mbuf->data_len, weir_frame_bytes(mbuf), &headers, &observed.vni);
	const bool is_read = kind == WEIR_FRAME_ROCE
				     ? read_roce(exact, &observed, &frame)
				     : exact->chooser->takes_uet &&
					       weir_observed_validate_uet(&observed, kind, false) &&
					       read_uet(exact, &observed, &frame);

	return is_read ? exact->chooser->choose(exact->chooser, &frame, now_ps)
		       : (struct weir_exact_choice){0};
}

static uint64_t due_ps(struct rte_mbuf *frame)
{
	return frame != NULL ? weir_frame_meta(frame)->arrival_ps : WEIR_NEVER;
}

static void update_timers(struct exact *exact)
{
	exact->shim.step_ps = due_ps(exact->delayed_rx.head);
	exact->shim.send_ps = due_ps(exact->delayed_tx.head);
}

static void delay(struct exact *exact, struct weir_fifo *fifo, struct rte_mbuf *frame,
		  uint64_t until_ps)
{
	weir_frame_meta(frame)->arrival_ps = until_ps;
	if (weir_fifo_is_empty(fifo) || due_ps(fifo->tail) <= until_ps) {
		weir_fifo_push(fifo, frame);
	} else {
		struct rte_mbuf **place = &fifo->head;

		while (due_ps(*place) <= until_ps)
			place = &weir_frame_meta(*place)->link;
		weir_frame_meta(frame)->link = *place;
		*place = frame;
	}
	exact->shim.held_frames++;
	exact->shim.port->counters.delayed_frames++;
	update_timers(exact);
}

/* Does to each frame what the chooser says. Returns how many go on now, moved to the front. */
static unsigned int apply_choices(struct exact *exact, struct rte_mbuf **frames, unsigned int count,
				  bool received, uint64_t now_ps)
{
	struct weir_port *port = exact->shim.port;
	unsigned int kept = 0;

	if (exact->chooser == NULL)
		return count;
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const struct weir_exact_choice choice = choose(exact, frame, received, now_ps);

		if ((choice.actions & 1U << WEIR_EXACT_DROP) != 0) {
			if (received)
				weir_port_drop_rx(port, frame, WEIR_DROP_exact);
			else
				weir_shim_drop_tx(&exact->shim, frame, WEIR_DROP_exact);
			continue;
		}
		if ((choice.actions & 1U << WEIR_EXACT_MARK) != 0)
			weir_port_mark(port, frame);
		if ((choice.actions & 1U << WEIR_EXACT_CORRUPT) != 0)
			frame = weir_port_corrupt(port, frame, 0);
		if ((choice.actions & 1U << WEIR_EXACT_DELAY) != 0)
			delay(exact, received ? &exact->delayed_rx : &exact->delayed_tx, frame,
			      now_ps + choice.delay_ps);
		else
			frames[kept++] = frame;
	}
	return kept;
}

static struct rte_mbuf *release(struct exact *exact, struct weir_fifo *fifo)
{
	struct rte_mbuf *frame = weir_fifo_pop(fifo);

	exact->shim.held_frames--;
	update_timers(exact);
	return frame;
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	weir_shim_pass(shim, frames, apply_choices(exact_of(shim), frames, count, true, now_ps),
		       now_ps);
}

static void step(struct weir_shim *shim, uint64_t now_ps)
{
	struct exact *exact = exact_of(shim);
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count = 0;

	while (count < WEIR_BURST && shim->step_ps <= now_ps)
		frames[count++] = release(exact, &exact->delayed_rx);
	weir_shim_pass(shim, frames, count, now_ps);
}

/* A delayed frame was counted when the node sent it, but the pacer is charged for it again. */
static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	struct exact *exact = exact_of(shim);
	unsigned int late = 0;

	while (late < max && shim->send_ps <= now_ps && weir_port_begin_tx(shim->port, now_ps)) {
		frames[late] = release(exact, &exact->delayed_tx);
		weir_pacer_charge(&shim->port->pacer,
				  weir_wire_bytes(weir_frame_bytes(frames[late++])));
	}
	frames += late;
	return late + apply_choices(exact, frames, weir_shim_pull(shim, frames, max - late, now_ps),
				    false, now_ps);
}

static void destroy(struct weir_shim *shim)
{
	struct exact *exact = exact_of(shim);

	weir_pool_put_fifo(shim->port->node->pool, &exact->delayed_rx);
	weir_pool_put_fifo(shim->port->node->pool, &exact->delayed_tx);
	if (exact->chooser != NULL && exact->chooser->destroy != NULL)
		exact->chooser->destroy(exact->chooser);
	weir_tracker_free(&exact->tracker);
	free(exact);
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_EXACT,
	.rx = rx,
	.tx = tx,
	.step = step,
	.destroy = destroy,
};

struct weir_shim *weir_exact_create(struct weir_port *port)
{
	struct exact *exact = calloc(1, sizeof(*exact));
	struct weir_error no_memory;

	if (exact == NULL || weir_tracker_init(&exact->tracker, FLOWS, &no_memory) != 0) {
		free(exact);
		return NULL;
	}
	weir_tracker_touch(&exact->tracker);
	exact->shim.ops = &ops;
	exact->shim.port = port;
	exact->generation = 1;
	return &exact->shim;
}

int weir_exact_attach(struct weir_port *port, struct weir_exact_chooser *chooser,
		      struct weir_error *err)
{
	struct weir_shim *shim = weir_exact_create(port);

	if (shim == NULL)
		return WEIR_NO_MEMORY(err);
	exact_of(shim)->chooser = chooser;
	weir_shim_insert(shim, &ops, port);
	return 0;
}

struct weir_exact_chooser *weir_exact_chooser_of(const struct weir_port *port)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_EXACT);

	return shim != NULL ? exact_of(shim)->chooser : NULL;
}

void weir_exact_set_chooser(struct weir_port *port, struct weir_exact_chooser *chooser)
{
	exact_of(weir_shim_find(port, WEIR_SHIM_EXACT))->chooser = chooser;
}

uint32_t weir_exact_next_generation(struct weir_port *port)
{
	return ++exact_of(weir_shim_find(port, WEIR_SHIM_EXACT))->generation;
}

static void hasten(struct weir_fifo *fifo, uint64_t time_ps)
{
	uint64_t sooner_ps = 0;

	for (struct rte_mbuf *frame = fifo->head; frame != NULL;
	     frame = weir_frame_meta(frame)->link) {
		if (sooner_ps == 0)
			sooner_ps = weir_time_before(due_ps(frame), time_ps);
		weir_frame_meta(frame)->arrival_ps -= sooner_ps;
	}
}

void weir_exact_hasten(struct weir_port *port, uint64_t time_ps)
{
	struct exact *exact = exact_of(weir_shim_find(port, WEIR_SHIM_EXACT));

	hasten(&exact->delayed_rx, time_ps);
	hasten(&exact->delayed_tx, time_ps);
	update_timers(exact);
}

void weir_exact_forget(struct weir_port *port)
{
	struct exact *exact = exact_of(weir_shim_find(port, WEIR_SHIM_EXACT));

	memset(exact->qps, 0, exact->tracker.flow_count * sizeof(struct qp));
	exact->qp_count = 0;
	weir_tracker_clear(&exact->tracker);
}

bool weir_exact_can(const struct weir_port *port, const struct weir_exact_frame *frame,
		    enum weir_exact_action action)
{
	if (action == WEIR_EXACT_MARK)
		return (frame->headers->traffic_class & WEIR_ECN_MASK) != WEIR_ECN_NOT_ECT;
	return action != WEIR_EXACT_DELAY ||
	       weir_shim_find(port, WEIR_SHIM_EXACT)->held_frames < WEIR_EXACT_DELAYED_FRAMES;
}
