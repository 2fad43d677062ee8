/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/lacp/member.h"

#include "spec/lag.h"

#define FAST_PERIOD_PS WEIR_S
#define SLOW_PERIOD_PS (30 * WEIR_S)
#define PERIODS_TO_TIMEOUT 3
#define PRIORITY 0x8000
#define FORWARDING (WEIR_LACP_COLLECTING | WEIR_LACP_DISTRIBUTING)

/* An unknown partner is passive, and is sent to at the fast rate so that a new one soon hears. */
static const struct weir_lacp_info default_partner = {.state = WEIR_LACP_SHORT_TIMEOUT};

static bool has(const struct weir_lacp_info *info, unsigned int flags)
{
	return (info->state & flags) == flags;
}

/* The time between the LACPDUs that a port asks for. */
static uint64_t period_ps(const struct weir_lacp_info *receiver)
{
	return has(receiver, WEIR_LACP_SHORT_TIMEOUT) ? FAST_PERIOD_PS : SLOW_PERIOD_PS;
}

static bool is_same_lag(const struct weir_lacp_info *a, const struct weir_lacp_info *b)
{
	return a->system == b->system && a->system_priority == b->system_priority &&
	       a->key == b->key;
}

/* Whether both name the same port, and agree on `flags` and on whether it aggregates. */
static bool agree(const struct weir_lacp_info *a, const struct weir_lacp_info *b,
		  unsigned int flags)
{
	return is_same_lag(a, b) && a->port == b->port && a->port_priority == b->port_priority &&
	       ((a->state ^ b->state) & (flags | WEIR_LACP_AGGREGATION)) == 0;
}

struct weir_lacp_info weir_lacp_describe(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lacp_spec *spec = &lab->ports[port].lacp;
	const struct weir_lag_spec *lag = weir_port_lag(lab, port);
	const uint32_t first_port = lab->nodes[lag->node].first_port;

	return (struct weir_lacp_info){
		.system = lab->ports[first_port].mac,
		.system_priority = PRIORITY,
		.key = (uint16_t)(lag->members[0] - first_port + 1),
		.port_priority = PRIORITY,
		.port = (uint16_t)(port - first_port + 1),
		.state = WEIR_LACP_AGGREGATION | (spec->passive ? 0 : WEIR_LACP_ACTIVE) |
			 (spec->fast ? WEIR_LACP_SHORT_TIMEOUT : 0),
	};
}

/* A member is in sync exactly while it is in the aggregator. */
void weir_lacp_member_detach(struct weir_lacp_member *member)
{
	if (has(&member->actor, WEIR_LACP_IN_SYNC))
		weir_aggregator_leave(member->aggregator);
	member->actor.state &= ~(WEIR_LACP_IN_SYNC | FORWARDING);
}

/* The selection logic and the mux machine. Returns why the member does not distribute, or NULL. */
static const char *run_mux(struct weir_lacp_member *member)
{
	struct weir_lacp_info *actor = &member->actor, *partner = &member->partner;

	actor->state &= ~FORWARDING;
	if (has(actor, WEIR_LACP_DEFAULTED))
		return "no partner is heard";
	if (is_same_lag(actor, partner))
		return "its link leads back to this LAG";
	if (!has(actor, WEIR_LACP_IN_SYNC) && !weir_aggregator_join(member->aggregator, partner))
		return "its partner's system or key is not that of the other members";
	actor->state |= WEIR_LACP_IN_SYNC;
	if (has(actor, WEIR_LACP_EXPIRED))
		return "its partner timed out";
	if (!has(partner, WEIR_LACP_IN_SYNC))
		return "its partner is not in sync";
	actor->state |= WEIR_LACP_COLLECTING;
	if (!has(partner, WEIR_LACP_COLLECTING))
		return "its partner is not collecting";
	actor->state |= WEIR_LACP_DISTRIBUTING;
	return NULL;
}

static void report(struct weir_lacp_member *member, uint64_t now_ps)
{
	struct weir_port *port = member->keepalive.port;
	const bool failed = member->reason != NULL;
	const bool is_ours = failed && weir_keepalive_take_blame(&member->keepalive, now_ps);

	member->changed_ps = now_ps;
	weir_liveness_set(port, WEIR_LIVENESS_LACP, failed, now_ps);
	weir_port_log(port, (struct weir_log_entry){
				    .time_ps = now_ps,
				    .kind = failed ? WEIR_LOG_lacp_down : WEIR_LOG_lacp_up,
				    .detail = is_ours ? "weir was late with its own frames"
						      : member->reason,
			    });
}

/* Acts on a change of the partner. It is told at once if our state is no longer `state_before`. */
static void update(struct weir_lacp_member *member, uint8_t state_before, uint64_t now_ps)
{
	member->reason = run_mux(member);
	if (member->actor.state != state_before)
		member->due_ps = RTE_MIN(member->due_ps, now_ps);
	if (((member->actor.state ^ state_before) & WEIR_LACP_DISTRIBUTING) != 0)
		report(member, now_ps);
}

void weir_lacp_member_init(struct weir_lacp_member *member, struct weir_aggregator *aggregator,
			   struct weir_lacp_info actor, const struct weir_lacp_info *own_partner)
{
	member->aggregator = aggregator;
	member->actor = actor;
	member->due_ps = WEIR_NEVER;
	if (own_partner != NULL && ((actor.state | own_partner->state) & WEIR_LACP_ACTIVE) != 0) {
		member->partner = *own_partner;
		member->partner.state |= WEIR_LACP_IN_SYNC | FORWARDING;
	} else {
		member->partner = default_partner;
		member->actor.state |= WEIR_LACP_DEFAULTED;
	}
	member->reason = run_mux(member);
	weir_liveness_set(member->keepalive.port, WEIR_LIVENESS_LACP, member->reason != NULL, 0);
}

static void await_partner(struct weir_lacp_member *member, uint64_t now_ps)
{
	weir_keepalive_restart(&member->keepalive, PERIODS_TO_TIMEOUT * period_ps(&member->actor),
			       now_ps);
}

void weir_lacp_member_start(struct weir_lacp_member *member, uint64_t now_ps)
{
	member->due_ps = now_ps;
	if (!has(&member->actor, WEIR_LACP_DEFAULTED))
		await_partner(member, now_ps);
}

static void check_lapse(struct weir_lacp_member *member, uint64_t now_ps)
{
	if (member->reason == NULL)
		weir_keepalive_check_lapse(&member->keepalive, member->due_ps,
					   PERIODS_TO_TIMEOUT * period_ps(&member->partner),
					   now_ps);
}

/* The standard's update_Selected, update_NTT and recordPDU (6.4.9). */
void weir_lacp_member_receive(struct weir_lacp_member *member, const struct weir_lacpdu *pdu,
			      uint64_t now_ps)
{
	struct weir_lacp_info *actor = &member->actor;
	const uint8_t state_before = actor->state;
	const bool knows_us =
		agree(&pdu->partner, actor, 0) || !has(&pdu->actor, WEIR_LACP_AGGREGATION);
	const bool is_maintained = has(&pdu->actor, WEIR_LACP_ACTIVE) ||
				   (actor->state & pdu->partner.state & WEIR_LACP_ACTIVE) != 0;

	check_lapse(member, now_ps);
	if (!agree(&pdu->actor, &member->partner, 0))
		weir_lacp_member_detach(member);
	if (!agree(&pdu->partner, actor,
		   WEIR_LACP_ACTIVE | WEIR_LACP_SHORT_TIMEOUT | WEIR_LACP_IN_SYNC) ||
	    period_ps(&pdu->actor) < period_ps(&member->partner))
		member->due_ps = RTE_MIN(member->due_ps, now_ps);
	member->partner = pdu->actor;
	if (!knows_us || !is_maintained)
		member->partner.state &= ~WEIR_LACP_IN_SYNC;
	actor->state &= ~(WEIR_LACP_DEFAULTED | WEIR_LACP_EXPIRED);
	member->heard_ps = now_ps;
	await_partner(member, now_ps);
	update(member, state_before, now_ps);
}

/* The partner keeps its place for a short timeout more, but carries no traffic. */
static void expire(struct weir_lacp_member *member, uint64_t now_ps)
{
	const uint8_t state_before = member->actor.state;

	member->partner.state =
		(member->partner.state & ~WEIR_LACP_IN_SYNC) | WEIR_LACP_SHORT_TIMEOUT;
	member->actor.state |= WEIR_LACP_EXPIRED;
	weir_keepalive_restart(&member->keepalive, PERIODS_TO_TIMEOUT * FAST_PERIOD_PS, now_ps);
	update(member, state_before, now_ps);
}

void weir_lacp_member_tick(struct weir_lacp_member *member, uint64_t now_ps)
{
	const uint8_t state_before = member->actor.state;

	check_lapse(member, now_ps);
	if (!weir_keepalive_tick(&member->keepalive, now_ps))
		return;
	if (!has(&member->actor, WEIR_LACP_EXPIRED)) {
		expire(member, now_ps);
		return;
	}
	weir_lacp_member_detach(member);
	member->partner = default_partner;
	member->actor.state = (member->actor.state & ~WEIR_LACP_EXPIRED) | WEIR_LACP_DEFAULTED;
	update(member, state_before, now_ps);
}

/* The link may now lead elsewhere, unless it is one of weir's own. */
void weir_lacp_member_link_returned(struct weir_lacp_member *member, uint64_t lost_ps,
				    uint64_t now_ps)
{
	member->due_ps = now_ps;
	memset(member->free_ps, 0, sizeof(member->free_ps));
	if (!member->keepalive.is_own && member->heard_ps <= lost_ps &&
	    !has(&member->actor, WEIR_LACP_DEFAULTED))
		expire(member, now_ps);
}

uint64_t weir_lacp_member_send_ps(const struct weir_lacp_member *member)
{
	if (((member->actor.state | member->partner.state) & WEIR_LACP_ACTIVE) == 0)
		return WEIR_NEVER;
	return RTE_MAX(member->due_ps, member->free_ps[0]);
}

struct weir_lacpdu weir_lacp_member_send(struct weir_lacp_member *member, uint64_t now_ps)
{
	struct weir_keepalive *keepalive = &member->keepalive;

	check_lapse(member, now_ps);
	/* The other members may have left since this one was kept out. */
	update(member, member->actor.state, now_ps);
	memmove(member->free_ps, member->free_ps + 1, (WEIR_LACP_BURST - 1) * sizeof(uint64_t));
	member->free_ps[WEIR_LACP_BURST - 1] =
		now_ps + weir_keepalive_scale(keepalive, FAST_PERIOD_PS);
	keepalive->sent_ps = now_ps;
	member->due_ps = now_ps + weir_keepalive_scale(keepalive, period_ps(&member->partner));
	return (struct weir_lacpdu){member->actor, member->partner};
}
