/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_injector.h"

#include <glib.h>

/* Marking ends at the first of these. */
#define ENOUGH_CNPS 33
#define MOST_MARKS 16384
#define LONGEST_MARKING_PS (200 * WEIR_MS)

#define DROP (1U << WEIR_EXACT_DROP)

/* The frame before the target must have passed too, so that both ports know the QP. */
static bool fits(const struct weir_exact_frame *frame, enum weir_nic_fault fault)
{
	const uint8_t opcode = weir_bth_opcode(frame->bth);
	const unsigned int ends = weir_opcodes[opcode].flags & (WEIR_OPF_FIRST | WEIR_OPF_LAST);

	if (!frame->is_new || frame->number < 2 || frame->kind != WEIR_EXACT_DATA ||
	    (opcode & WEIR_TRANSPORT_MASK) != WEIR_TRANSPORT_RC)
		return false;
	if (fault == WEIR_INJECT_LOSE_TAIL || fault == WEIR_INJECT_LOSE_ACKS)
		return (ends & WEIR_OPF_LAST) != 0;
	return ends == 0;
}

static bool trigger(struct weir_injector_side *side, const struct weir_exact_frame *frame)
{
	struct weir_nic_injector *injector = side->injector;
	enum weir_injector_phase armed = WEIR_INJECTOR_ARMED;

	side->passed_frames++;
	if (!fits(frame, injector->plan.fault) ||
	    !atomic_compare_exchange_strong(&injector->phase, &armed, WEIR_INJECTOR_CLAIMED))
		return false;
	injector->sender = (unsigned int)(side - injector->sides);
	injector->key = *frame->key;
	injector->psn = weir_bth_psn(frame->bth);
	injector->ecn_capable = weir_exact_can(side->port, frame, WEIR_EXACT_MARK);
	injector->progress = (struct weir_injector_progress){.last_psn = -1};
	injector->phase = WEIR_INJECTOR_TRIGGERED;
	return true;
}

/* Whether to record this frame. `forward` is true if it goes in the target's direction. */
static bool concerns(const struct weir_nic_injector *injector, const struct weir_exact_frame *frame,
		     bool forward)
{
	const uint8_t *ip = weir_frame_data(frame->mbuf) + frame->headers->l3_at;

	if (injector->plan.fault != WEIR_INJECT_MARK || frame->kind == WEIR_EXACT_ACK)
		return frame->key != NULL && frame->kind != WEIR_EXACT_CNP &&
		       (frame->kind <= WEIR_EXACT_REQUEST) == forward &&
		       memcmp(frame->key, &injector->key, sizeof(injector->key)) == 0;

	const struct weir_ip sender = forward ? weir_ip_src(ip) : weir_ip_dst(ip);
	const struct weir_ip receiver = forward ? weir_ip_dst(ip) : weir_ip_src(ip);

	return frame->kind == (forward ? WEIR_EXACT_DATA : WEIR_EXACT_CNP) &&
	       weir_ip_equal(&sender, &injector->key.src) &&
	       weir_ip_equal(&receiver, &injector->key.dst);
}

/* NULL if there is no room. */
static struct weir_nic_record *record(struct weir_injector_side *side,
				      const struct weir_exact_frame *frame, uint64_t now_ps)
{
	struct weir_nic_view *view = &side->view;
	const bool answer = frame->kind == WEIR_EXACT_ACK || frame->kind == WEIR_EXACT_NAK;

	view->overflowed = view->count == WEIR_NIC_RECORDS;
	if (view->overflowed)
		return NULL;

	struct weir_nic_record *made = &view->records[view->count++];

	*made = (struct weir_nic_record){
		.at_ps = now_ps,
		.psn = weir_psn_diff(weir_bth_psn(frame->bth), side->injector->psn),
		.qpn = weir_bth_qpn(frame->bth),
		.bytes = (uint16_t)weir_frame_bytes(frame->mbuf),
		.kind = frame->kind,
		.opcode = weir_bth_opcode(frame->bth),
		.syndrome = answer ? WEIR_GET(frame->bth + WEIR_BTH_BYTES, aeth, syndrome) : 0,
		.ack_request = weir_bth_ack_request(frame->bth),
		.marked = (frame->headers->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE,
		.kept_bytes = RTE_MIN(frame->mbuf->data_len, WEIR_NIC_HEAD_BYTES),
	};
	memcpy(made->head, weir_frame_data(frame->mbuf), made->kept_bytes);
	return made;
}

/* This and the next three return the actions for a frame at the sender's port. */
static unsigned int inject_at_request(struct weir_nic_injector *injector,
				      const struct weir_nic_record *frame)
{
	struct weir_injector_progress *p = &injector->progress;

	if (frame->psn <= p->last_psn && p->faulted_frames > 0 &&
	    ++p->rounds <= injector->plan.rounds)
		p->goal_psn = p->highest_psn;
	p->last_psn = frame->psn;
	p->highest_psn = RTE_MAX(p->highest_psn, frame->psn);
	if (injector->plan.fault == WEIR_INJECT_LOSE_TAIL)
		return frame->psn >= 0 && p->rounds < injector->plan.rounds ? DROP : 0;
	if (injector->plan.fault == WEIR_INJECT_LOSE_ACKS || p->faulted_frames > 0)
		return 0;
	return injector->plan.fault == WEIR_INJECT_CORRUPT_MIDDLE ? 1U << WEIR_EXACT_CORRUPT : DROP;
}

static unsigned int inject_at_ack(struct weir_nic_injector *injector,
				  const struct weir_nic_record *frame)
{
	const struct weir_injector_progress *p = &injector->progress;

	if (frame->psn < p->goal_psn)
		return 0;
	if (injector->plan.fault == WEIR_INJECT_LOSE_ACKS && p->rounds < injector->plan.rounds)
		return DROP;
	injector->phase = WEIR_INJECTOR_DONE;
	return 0;
}

static unsigned int inject_at_nak(struct weir_nic_injector *injector,
				  const struct weir_nic_record *frame)
{
	if (weir_nic_record_is_fatal(frame))
		injector->phase = WEIR_INJECTOR_DONE;
	else if (injector->progress.naks++ == 0 && injector->plan.fault == WEIR_INJECT_LOSE_NAK)
		return DROP;
	return 0;
}

/* An ACK shows that the receiver has had a mark, and so its chance to answer one. */
static unsigned int mark(struct weir_nic_injector *injector, const struct weir_nic_record *frame)
{
	const struct weir_nic_view *view = &injector->sides[injector->sender].view;
	struct weir_injector_progress *p = &injector->progress;

	p->acknowledged |= frame->kind == WEIR_EXACT_ACK && frame->psn >= 0;
	p->cnps += frame->kind == WEIR_EXACT_CNP;

	const bool enough = p->cnps >= ENOUGH_CNPS || p->faulted_frames >= MOST_MARKS ||
			    frame->at_ps > view->records[0].at_ps + LONGEST_MARKING_PS;

	if (!injector->ecn_capable || p->cnps >= ENOUGH_CNPS || (enough && p->acknowledged))
		injector->phase = WEIR_INJECTOR_DONE;
	if (frame->kind == WEIR_EXACT_CNP)
		return DROP;
	return frame->kind == WEIR_EXACT_DATA && !enough ? 1U << WEIR_EXACT_MARK : 0;
}

static unsigned int choose_fault(struct weir_nic_injector *injector,
				 const struct weir_nic_record *frame)
{
	if (injector->plan.fault == WEIR_INJECT_MARK)
		return mark(injector, frame);
	if (frame->kind == WEIR_EXACT_ACK)
		return inject_at_ack(injector, frame);
	return frame->kind == WEIR_EXACT_NAK ? inject_at_nak(injector, frame)
					     : inject_at_request(injector, frame);
}

static struct weir_exact_choice choose(struct weir_exact_chooser *chooser,
				       const struct weir_exact_frame *frame, uint64_t now_ps)
{
	struct weir_injector_side *side =
		WEIR_CONTAINER(chooser, struct weir_injector_side, chooser);
	struct weir_nic_injector *injector = side->injector;
	const enum weir_injector_phase phase = injector->phase;
	struct weir_exact_choice choice = {0};

	if (phase != WEIR_INJECTOR_TRIGGERED &&
	    !(phase == WEIR_INJECTOR_ARMED && frame->received && trigger(side, frame)))
		return choice;

	const bool at_sender = side == &injector->sides[injector->sender];

	if (!concerns(injector, frame, frame->received == at_sender))
		return choice;

	struct weir_nic_record *made = record(side, frame, now_ps);

	if (made == NULL) {
		injector->phase = WEIR_INJECTOR_DONE;
	} else if (at_sender) {
		choice.actions = choose_fault(injector, made);
		made->faulted = (choice.actions & ~(1U << WEIR_EXACT_MARK)) != 0;
		injector->progress.faulted_frames += choice.actions != 0;
	}
	return choice;
}

void weir_nic_injector_init(struct weir_nic_injector *injector, bool live)
{
	*injector = (struct weir_nic_injector){0};
	for (struct weir_injector_side *side = injector->sides; side < injector->sides + 2;
	     side++) {
		side->chooser.choose = choose;
		side->injector = injector;
		side->view.records = g_new0(struct weir_nic_record, WEIR_NIC_RECORDS);
		/* So that no frame waits for the kernel to find a page. */
		if (live)
			explicit_bzero(side->view.records,
				       WEIR_NIC_RECORDS * sizeof(struct weir_nic_record));
	}
}

void weir_nic_injector_free(struct weir_nic_injector *injector)
{
	g_free(injector->sides[0].view.records);
	g_free(injector->sides[1].view.records);
}

int weir_nic_injector_attach(struct weir_nic_injector *injector, struct weir_port *const ports[2],
			     struct weir_error *err)
{
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < 2; i++) {
		injector->sides[i].port = ports[i];
		if (weir_exact_chooser_of(ports[i]) == NULL)
			rc = weir_exact_attach(ports[i], &injector->sides[i].chooser, err);
	}
	return rc;
}

void weir_nic_injector_arm(struct weir_nic_injector *injector, struct weir_nic_plan plan)
{
	for (struct weir_injector_side *side = injector->sides; side < injector->sides + 2;
	     side++) {
		weir_exact_forget(side->port);
		side->view = (struct weir_nic_view){.records = side->view.records};
		side->passed_frames = 0;
	}
	injector->plan = plan;
	injector->phase = WEIR_INJECTOR_ARMED;
}
