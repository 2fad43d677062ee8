/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RCCC's credits. An initiator says in each request how much it wants in all, and the target's host
 * grants to its initiators in turn, a little under its link's rate. Both figures are running
 * totals, so a lost packet does no harm.
 */
#include "transport/uet/pdc.h"

#define GRANT_UNITS (16384 / WEIR_UET_UNIT_BYTES)
/* However little is granted, the pacer takes as long as for this, which bounds the credit packets.
 */
#define LEAST_GRANT_UNITS 4
#define PACER_LOAD 0.99
#define ROUNDS_TO_RECOVER 16

/* How far a 24-bit total on the wire is ahead of our own count. 0 if it is behind. */
static uint32_t units_ahead(uint32_t total, uint64_t own)
{
	const uint32_t ahead = (total - (uint32_t)own) & WEIR_UET_COUNT_MASK;

	return ahead <= WEIR_UET_COUNT_MASK / 2 ? ahead : 0;
}

uint32_t weir_rccc_ask(struct weir_initiator *initiator)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	struct weir_rccc_credit *credit = &initiator->credit;
	const int64_t backlog_bytes =
		(int64_t)weir_backlog_frames(initiator) * pdc->full_wire_bytes;
	int64_t bytes = RTE_MIN(backlog_bytes, pdc->most_credit_bytes);

	if (initiator->cc->window_bytes != 0)
		bytes = RTE_MIN(bytes, (int64_t)initiator->cc->window_bytes + pdc->full_wire_bytes);
	bytes -= credit->bytes;
	if (credit->is_speculative && backlog_bytes > 0)
		bytes = RTE_MAX(bytes, (int64_t)pdc->full_wire_bytes);
	/* Senders that share the port could not each use what a whole port's worth would bring. */
	if (bytes > 0)
		credit->asked = RTE_MAX(
			credit->asked,
			credit->granted + WEIR_DIV_CEIL((uint64_t)bytes,
							(uint64_t)WEIR_UET_UNIT_BYTES *
								(pdc->end.host->due_senders ?: 1)));
	return credit->asked & WEIR_UET_COUNT_MASK;
}

void weir_rccc_take(struct weir_initiator *initiator, bool has_total, uint32_t total)
{
	struct weir_rccc_credit *credit = &initiator->credit;
	const uint32_t units = has_total ? units_ahead(total, credit->granted) : 0;

	if (credit->is_speculative)
		credit->bytes = RTE_MIN(credit->bytes, INT64_C(0));
	credit->is_speculative = false;
	credit->granted += units;
	credit->bytes = RTE_MIN(credit->bytes + (int64_t)units * WEIR_UET_UNIT_BYTES,
				initiator->pdc.most_credit_bytes);
	/* The target lives, and has others to serve first. That is no reason to time out. */
	if (has_total && initiator->flight_frames == 0 &&
	    (credit->bytes <= 0 || initiator->lost_frames == 0))
		initiator->recovery.timeout_ps = WEIR_NEVER;
}

uint64_t weir_rccc_send_request(struct weir_sender *sender, struct rte_mbuf **frame,
				uint64_t now_ps)
{
	struct weir_initiator *initiator =
		WEIR_CONTAINER(sender, struct weir_initiator, credit.requests);
	const struct weir_pdc *pdc = &initiator->pdc;

	if (!weir_initiator_lacks_credit(initiator))
		return WEIR_NEVER;
	*frame = weir_pool_get(pdc->end.host->node.pool);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	weir_initiator_make_control(initiator, *frame, WEIR_PDS_CREDIT_REQUEST,
				    weir_rccc_ask(initiator));
	weir_path_reclass(&pdc->path, *frame, sender->class,
			  (uint8_t)(pdc->spec->uet.ack_dscp << 2));
	weir_recovery_await_answer(initiator, now_ps);
	return WEIR_NEVER;
}

static void move_to(struct weir_target *target, struct weir_target_list *list)
{
	if (target->list != NULL)
		TAILQ_REMOVE(target->list, target, link);
	target->list = list;
	if (list != NULL)
		TAILQ_INSERT_TAIL(list, target, link);
}

static void send_credit(struct weir_target *target, uint64_t now_ps)
{
	target->owes_credit = true;
	weir_sender_wake(target->pdc.end.host, &target->sender, now_ps, now_ps);
}

static uint64_t most_units(const struct weir_target *target)
{
	return WEIR_DIV_CEIL((uint64_t)target->pdc.most_credit_bytes, WEIR_UET_UNIT_BYTES);
}

/* What the host can receive now: a member of its LAG that is down brings nothing. */
static uint64_t receiving_bps(const struct weir_host *primary)
{
	uint64_t bps = 0;

	WEIR_FOR_EACH_MEMBER(member, primary)
		bps += weir_port_has_link(&member->port) ? member->port.spec->speed_bps : 0;
	return bps ?: primary->port.spec->speed_bps;
}

/* Gives a target its turn. Returns how long the host's link takes to receive what was granted. */
static uint64_t grant(struct weir_rccc_pacer *pacer, struct weir_target *target, uint64_t now_ps)
{
	const struct weir_host *host = target->pdc.end.host;
	const uint64_t units =
		target->list == &pacer->hungry
			? RTE_MIN(target->wanted - target->granted, (uint64_t)GRANT_UNITS)
			: GRANT_UNITS;

	target->granted += units;
	send_credit(target, now_ps);
	if (target->granted < target->wanted)
		move_to(target, &pacer->hungry);
	else
		move_to(target, target->granted < target->wanted + most_units(target) ? &pacer->idle
										      : NULL);
	return weir_bytes_to_ps(
		RTE_MAX(units, (uint64_t)LEAST_GRANT_UNITS) * WEIR_UET_UNIT_BYTES,
		(uint64_t)(PACER_LOAD * pacer->share.share * (double)receiving_bps(host->primary)) +
			1);
}

static struct weir_target *next_in_turn(const struct weir_rccc_pacer *pacer)
{
	return TAILQ_FIRST(&pacer->hungry) ?: TAILQ_FIRST(&pacer->idle);
}

/* Catches up with the rounds of an oversubscribed fabric. After so many idle ones, none matters. */
static void end_rounds(struct weir_rccc_pacer *pacer, uint64_t now_ps)
{
	if (pacer->round_ps == 0 || now_ps < pacer->round_end_ps)
		return;

	const uint64_t rounds = (now_ps - pacer->round_end_ps) / pacer->round_ps + 1;

	for (uint64_t i = 0; i < RTE_MIN(rounds, (uint64_t)ROUNDS_TO_RECOVER); i++)
		weir_rccc_end_round(&pacer->share);
	pacer->round_end_ps += rounds * pacer->round_ps;
}

static void run_pacer(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_uet_endpoint *endpoint =
		WEIR_CONTAINER(timer, struct weir_uet_endpoint, pacer.timer);
	struct weir_rccc_pacer *pacer = &endpoint->pacer;
	struct weir_host *host = endpoint->end.host;

	end_rounds(pacer, now_ps);
	pacer->free_ps = RTE_MAX(pacer->free_ps,
				 weir_time_before(now_ps, host->port.attachment.catch_up_ps));
	while (pacer->free_ps <= now_ps && next_in_turn(pacer) != NULL)
		pacer->free_ps += grant(pacer, next_in_turn(pacer), now_ps);
	if (next_in_turn(pacer) != NULL)
		weir_host_timer_set(host, timer, pacer->free_ps);
}

void weir_rccc_pacer_init(struct weir_rccc_pacer *pacer)
{
	pacer->timer.expire = run_pacer;
	TAILQ_INIT(&pacer->hungry);
	TAILQ_INIT(&pacer->idle);
	weir_rccc_share_init(&pacer->share);
}

static void note_demand(struct weir_target *target, uint32_t total, uint64_t now_ps)
{
	struct weir_rccc_pacer *pacer = &target->pdc.endpoint->pacer;
	const uint32_t more_units = units_ahead(total, target->wanted);

	if (more_units == 0 || target->is_stopped)
		return;
	/* No initiator wants that much. It is what damage to a trimmed request would look like. */
	target->wanted =
		RTE_MIN(target->wanted + more_units, target->granted + 2 * most_units(target));
	if (target->wanted > target->granted && target->list != &pacer->hungry)
		move_to(target, &pacer->hungry);
	else if (target->list == NULL)
		move_to(target, &pacer->idle);
	if (!weir_timer_is_set(&pacer->timer.node)) {
		pacer->free_ps = RTE_MAX(pacer->free_ps, now_ps);
		weir_host_timer_set(target->pdc.end.host, &pacer->timer, pacer->free_ps);
	}
}

void weir_rccc_note_request(struct weir_target *target, const struct weir_packet *packet,
			    enum weir_trim_place place, uint64_t now_ps)
{
	const struct weir_transport_spec *spec = target->pdc.spec;
	struct weir_rccc_pacer *pacer = &target->pdc.endpoint->pacer;

	note_demand(target, WEIR_GET(packet->data + packet->headers.payload_at, pds, payload),
		    now_ps);
	if (spec->cc.feedback.oversubscription <= 1)
		return;
	pacer->share.oversubscription = spec->cc.feedback.oversubscription;
	pacer->round_ps = spec->base_rtt_ps * 3 / 2 + 1;
	end_rounds(pacer, now_ps);
	/* A trim that may have been at the last hop counts only as a mark. */
	pacer->share.frames += place != WEIR_TRIMMED_AT_LAST_HOP;
	pacer->share.trimmed_frames += place == WEIR_TRIMMED_IN_FABRIC;
	pacer->share.marked_frames += place == WEIR_TRIMMED_SOMEWHERE ||
				      (place == WEIR_NOT_TRIMMED && weir_packet_is_marked(packet));
}

/* The answer repeats the total, in case a credit was lost. */
void weir_rccc_take_request(struct weir_target *target, uint32_t total, uint64_t now_ps)
{
	note_demand(target, total, now_ps);
	send_credit(target, now_ps);
}

void weir_rccc_stop(struct weir_target *target)
{
	struct weir_rccc_pacer *pacer = &target->pdc.endpoint->pacer;

	target->is_stopped = true;
	move_to(target, NULL);
	if (next_in_turn(pacer) == NULL)
		weir_host_timer_cancel(target->pdc.end.host, &pacer->timer);
}
