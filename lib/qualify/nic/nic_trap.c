/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_trap.h"

#include <stdlib.h>

/* Marking ends at the first of these. */
#define ENOUGH_CNPS 33
#define MOST_MARKS 16384
#define LONGEST_MARKING_PS (200 * WEIR_MS)

#define DROP (1U << WEIR_EXACT_DROP)

/* The frame before the target must have passed too, so that both ports know the QP. */
static bool fits(const struct weir_exact_frame *frame, enum weir_nic_harm harm)
{
	const uint8_t opcode = weir_bth_opcode(frame->bth);
	const unsigned int ends = weir_opcodes[opcode].flags & (WEIR_OPF_FIRST | WEIR_OPF_LAST);

	if (!frame->is_new || frame->number < 2 || frame->kind != WEIR_EXACT_DATA ||
	    (opcode & WEIR_TRANSPORT_MASK) != WEIR_TRANSPORT_RC)
		return false;
	if (harm == WEIR_HARM_LOSE_TAIL || harm == WEIR_HARM_LOSE_ACKS)
		return (ends & WEIR_OPF_LAST) != 0;
	return ends == 0;
}

static bool spring(struct weir_trap_side *side, const struct weir_exact_frame *frame)
{
	struct weir_nic_trap *trap = side->trap;
	enum weir_trap_phase set = WEIR_TRAP_SET;

	side->passed_frames++;
	if (!fits(frame, trap->plan.harm) ||
	    !atomic_compare_exchange_strong(&trap->phase, &set, WEIR_TRAP_CLAIMED))
		return false;
	trap->sender = (unsigned int)(side - trap->sides);
	trap->key = *frame->key;
	trap->psn = weir_bth_psn(frame->bth);
	trap->ecn_capable = weir_exact_can(side->port, frame, WEIR_EXACT_MARK);
	trap->progress = (struct weir_trap_progress){.last_psn = -1};
	trap->phase = WEIR_TRAP_SPRUNG;
	return true;
}

/* Whether to record this frame. `forward` is true if it goes in the target's direction. */
static bool concerns(const struct weir_nic_trap *trap, const struct weir_exact_frame *frame,
		     bool forward)
{
	const uint8_t *ip = weir_frame_data(frame->mbuf) + frame->headers->l3_at;

	if (trap->plan.harm != WEIR_HARM_MARK || frame->kind == WEIR_EXACT_ACK)
		return frame->key != NULL && frame->kind != WEIR_EXACT_CNP &&
		       (frame->kind <= WEIR_EXACT_REQUEST) == forward &&
		       memcmp(frame->key, &trap->key, sizeof(trap->key)) == 0;

	const struct weir_ip sender = forward ? weir_ip_src(ip) : weir_ip_dst(ip);
	const struct weir_ip receiver = forward ? weir_ip_dst(ip) : weir_ip_src(ip);

	return frame->kind == (forward ? WEIR_EXACT_DATA : WEIR_EXACT_CNP) &&
	       weir_ip_equal(&sender, &trap->key.src) && weir_ip_equal(&receiver, &trap->key.dst);
}

/* NULL if there is no room. */
static struct weir_nic_record *record(struct weir_trap_side *side,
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
		.psn = weir_psn_diff(weir_bth_psn(frame->bth), side->trap->psn),
		.qpn = weir_bth_qpn(frame->bth),
		.bytes = (uint16_t)weir_frame_bytes(frame->mbuf),
		.kind = frame->kind,
		.opcode = weir_bth_opcode(frame->bth),
		.syndrome = answer ? frame->bth[WEIR_BTH_BYTES] : 0,
		.ack_request = weir_bth_ack_request(frame->bth),
		.marked = (frame->headers->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE,
		.kept_bytes = RTE_MIN(frame->mbuf->data_len, WEIR_NIC_HEAD_BYTES),
	};
	memcpy(made->head, weir_frame_data(frame->mbuf), made->kept_bytes);
	return made;
}

/* This and the next three return the actions for a frame at the sender's port. */
static unsigned int harm_request(struct weir_nic_trap *trap, const struct weir_nic_record *frame)
{
	struct weir_trap_progress *p = &trap->progress;

	if (frame->psn <= p->last_psn && p->harmed_frames > 0 && ++p->rounds <= trap->plan.rounds)
		p->goal_psn = p->highest_psn;
	p->last_psn = frame->psn;
	p->highest_psn = RTE_MAX(p->highest_psn, frame->psn);
	if (trap->plan.harm == WEIR_HARM_LOSE_TAIL)
		return frame->psn >= 0 && p->rounds < trap->plan.rounds ? DROP : 0;
	if (trap->plan.harm == WEIR_HARM_LOSE_ACKS || p->harmed_frames > 0)
		return 0;
	return trap->plan.harm == WEIR_HARM_CORRUPT_MIDDLE ? 1U << WEIR_EXACT_CORRUPT : DROP;
}

static unsigned int harm_ack(struct weir_nic_trap *trap, const struct weir_nic_record *frame)
{
	const struct weir_trap_progress *p = &trap->progress;

	if (frame->psn < p->goal_psn)
		return 0;
	if (trap->plan.harm == WEIR_HARM_LOSE_ACKS && p->rounds < trap->plan.rounds)
		return DROP;
	trap->phase = WEIR_TRAP_OVER;
	return 0;
}

static unsigned int harm_nak(struct weir_nic_trap *trap, const struct weir_nic_record *frame)
{
	if (weir_nic_record_is_fatal(frame))
		trap->phase = WEIR_TRAP_OVER;
	else if (trap->progress.naks++ == 0 && trap->plan.harm == WEIR_HARM_LOSE_NAK)
		return DROP;
	return 0;
}

/* An ACK shows that the receiver has had a mark, and so its chance to answer one. */
static unsigned int mark(struct weir_nic_trap *trap, const struct weir_nic_record *frame)
{
	const struct weir_nic_view *view = &trap->sides[trap->sender].view;
	struct weir_trap_progress *p = &trap->progress;

	p->acknowledged |= frame->kind == WEIR_EXACT_ACK && frame->psn >= 0;
	p->cnps += frame->kind == WEIR_EXACT_CNP;

	const bool enough = p->cnps >= ENOUGH_CNPS || p->harmed_frames >= MOST_MARKS ||
			    frame->at_ps > view->records[0].at_ps + LONGEST_MARKING_PS;

	if (!trap->ecn_capable || p->cnps >= ENOUGH_CNPS || (enough && p->acknowledged))
		trap->phase = WEIR_TRAP_OVER;
	if (frame->kind == WEIR_EXACT_CNP)
		return DROP;
	return frame->kind == WEIR_EXACT_DATA && !enough ? 1U << WEIR_EXACT_MARK : 0;
}

static unsigned int harm(struct weir_nic_trap *trap, const struct weir_nic_record *frame)
{
	if (trap->plan.harm == WEIR_HARM_MARK)
		return mark(trap, frame);
	if (frame->kind == WEIR_EXACT_ACK)
		return harm_ack(trap, frame);
	return frame->kind == WEIR_EXACT_NAK ? harm_nak(trap, frame) : harm_request(trap, frame);
}

static struct weir_exact_choice choose(struct weir_exact_chooser *chooser,
				       const struct weir_exact_frame *frame, uint64_t now_ps)
{
	struct weir_trap_side *side = WEIR_CONTAINER(chooser, struct weir_trap_side, chooser);
	struct weir_nic_trap *trap = side->trap;
	const enum weir_trap_phase phase = trap->phase;
	struct weir_exact_choice choice = {0};

	if (phase != WEIR_TRAP_SPRUNG &&
	    !(phase == WEIR_TRAP_SET && frame->received && spring(side, frame)))
		return choice;

	const bool at_sender = side == &trap->sides[trap->sender];

	if (!concerns(trap, frame, frame->received == at_sender))
		return choice;

	struct weir_nic_record *made = record(side, frame, now_ps);

	if (made == NULL) {
		trap->phase = WEIR_TRAP_OVER;
	} else if (at_sender) {
		choice.actions = harm(trap, made);
		made->harmed = (choice.actions & ~(1U << WEIR_EXACT_MARK)) != 0;
		trap->progress.harmed_frames += choice.actions != 0;
	}
	return choice;
}

int weir_nic_trap_init(struct weir_nic_trap *trap, bool live)
{
	*trap = (struct weir_nic_trap){0};
	for (struct weir_trap_side *side = trap->sides; side < trap->sides + 2; side++) {
		side->chooser.choose = choose;
		side->trap = trap;
		side->view.records = calloc(WEIR_NIC_RECORDS, sizeof(struct weir_nic_record));
		if (side->view.records == NULL)
			return -ENOMEM;
		/* So that no frame waits for the kernel to find a page. */
		if (live)
			explicit_bzero(side->view.records,
				       WEIR_NIC_RECORDS * sizeof(struct weir_nic_record));
	}
	return 0;
}

void weir_nic_trap_free(struct weir_nic_trap *trap)
{
	free(trap->sides[0].view.records);
	free(trap->sides[1].view.records);
}

int weir_nic_trap_attach(struct weir_nic_trap *trap, struct weir_port *const ports[2],
			 struct weir_error *err)
{
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < 2; i++) {
		trap->sides[i].port = ports[i];
		if (weir_exact_chooser_of(ports[i]) == NULL)
			rc = weir_exact_attach(ports[i], &trap->sides[i].chooser, err);
	}
	return rc;
}

void weir_nic_trap_set(struct weir_nic_trap *trap, struct weir_nic_plan plan)
{
	for (struct weir_trap_side *side = trap->sides; side < trap->sides + 2; side++) {
		weir_exact_forget(side->port);
		side->view = (struct weir_nic_view){.records = side->view.records};
		side->passed_frames = 0;
	}
	trap->plan = plan;
	trap->phase = WEIR_TRAP_SET;
}
