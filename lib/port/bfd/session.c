/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/bfd/session.h"

/* A session that is not Up sends no faster than this (6.8.3). */
#define SLOW_INTERVAL_US 1000000U
/* So that no neighbour's values overflow the clock. */
#define LONGEST_DETECTION_PS (86400 * WEIR_S)

static struct weir_bfd_control up_packet(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_bfd_spec *spec = &lab->ports[port].bfd;
	const uint32_t interval_us = (uint32_t)(spec->interval_ps / WEIR_US);

	return (struct weir_bfd_control){
		.state = WEIR_BFD_UP,
		.multiplier = spec->multiplier,
		.my_discriminator = weir_bfd_discriminator(port),
		.your_discriminator = weir_bfd_discriminator(spec->neighbour_port),
		.desired_tx_us = interval_us,
		.required_rx_us = interval_us,
	};
}

static void enter(struct weir_bfd_session *session, enum weir_bfd_state state)
{
	struct weir_bfd_control *local = &session->local;
	const uint32_t before_us = local->desired_tx_us;

	local->state = state;
	local->desired_tx_us =
		RTE_MAX(local->required_rx_us, state == WEIR_BFD_UP ? 0 : SLOW_INTERVAL_US);
	local->poll = state == WEIR_BFD_UP && local->desired_tx_us != before_us;
}

void weir_bfd_session_init(struct weir_bfd_session *session, const struct weir_lab *lab,
			   uint32_t port, struct weir_rng rng)
{
	session->rng = rng;
	session->due_ps = WEIR_NEVER;
	session->local = up_packet(lab, port);
	if (session->keepalive.is_own) {
		session->remote = up_packet(lab, lab->ports[port].bfd.neighbour_port);
		return;
	}
	session->local.your_discriminator = 0;
	session->remote = (struct weir_bfd_control){.state = WEIR_BFD_DOWN, .required_rx_us = 1};
	enter(session, WEIR_BFD_DOWN);
}

uint64_t weir_bfd_tx_interval_ps(const struct weir_bfd_session *session)
{
	return RTE_MAX(session->local.desired_tx_us, session->remote.required_rx_us) * WEIR_US;
}

static uint64_t detection_ps(const struct weir_bfd_control *receiver,
			     const struct weir_bfd_control *sender)
{
	const uint64_t interval_us = RTE_MAX(receiver->required_rx_us, sender->desired_tx_us);

	return RTE_MIN(sender->multiplier * interval_us * WEIR_US, LONGEST_DETECTION_PS);
}

uint64_t weir_bfd_detection_ps(const struct weir_bfd_session *session)
{
	return detection_ps(&session->local, &session->remote);
}

uint64_t weir_bfd_remote_detection_ps(const struct weir_bfd_session *session)
{
	return detection_ps(&session->remote, &session->local);
}

/* The interval less up to a quarter; with a multiplier of 1, less at least a tenth (6.8.7). */
static uint64_t draw_gap_ps(struct weir_bfd_session *session)
{
	const uint64_t interval_ps =
		weir_keepalive_scale(&session->keepalive, weir_bfd_tx_interval_ps(session));
	const uint64_t least_ps = session->local.multiplier == 1 ? interval_ps / 10 : 0;

	return interval_ps - least_ps - weir_rng_below(&session->rng, interval_ps / 4 - least_ps);
}

/* A neighbour may ask for no periodic packets, by its interval or with Demand mode (6.8.7). */
static bool sends_periodically(const struct weir_bfd_session *session)
{
	const struct weir_bfd_control *remote = &session->remote;

	return remote->required_rx_us != 0 &&
	       (!remote->demand || session->local.poll || session->local.state != WEIR_BFD_UP ||
		remote->state != WEIR_BFD_UP);
}

/* A session that starts Up is at a random point between two of its packets. */
void weir_bfd_session_start(struct weir_bfd_session *session, uint64_t now_ps)
{
	session->due_ps = now_ps;
	if (session->local.state != WEIR_BFD_UP)
		return;

	const uint64_t gap_ps = draw_gap_ps(session);

	session->due_ps += weir_rng_below(&session->rng, gap_ps);
	weir_keepalive_restart(&session->keepalive, weir_bfd_detection_ps(session), now_ps);
}

static void log_change(const struct weir_bfd_session *session, enum weir_log_kind kind,
		       const char *why)
{
	weir_port_log(session->keepalive.port,
		      (struct weir_log_entry){
			      .time_ps = session->changed_ps, .kind = kind, .detail = why});
}

/* The neighbour is told of a change at once. */
static void change_state(struct weir_bfd_session *session, enum weir_bfd_state state,
			 uint64_t now_ps)
{
	enter(session, state);
	session->changed_ps = session->due_ps = now_ps;
}

static void go_up(struct weir_bfd_session *session, uint64_t now_ps)
{
	change_state(session, WEIR_BFD_UP, now_ps);
	session->local.diagnostic = WEIR_BFD_NO_DIAGNOSTIC;
	session->keepalive.sent_ps = now_ps;
	log_change(session, WEIR_LOG_bfd_up, NULL);
	weir_liveness_set(session->keepalive.port, WEIR_LIVENESS_BFD, false, now_ps);
}

/* Only a session that was Up, and that nobody shut, says that the link has failed (RFC 5882). */
static void go_down(struct weir_bfd_session *session, enum weir_bfd_diagnostic diagnostic,
		    const char *why, uint64_t now_ps)
{
	struct weir_port *port = session->keepalive.port;
	const bool was_up = session->local.state == WEIR_BFD_UP;

	change_state(session, WEIR_BFD_DOWN, now_ps);
	session->local.diagnostic = diagnostic;
	if (!was_up)
		return;
	if (session->remote.state != WEIR_BFD_ADMIN_DOWN) {
		if (weir_keepalive_take_blame(&session->keepalive, now_ps))
			why = "weir was late with its own packets";
		weir_liveness_set(port, WEIR_LIVENESS_BFD, true, now_ps);
	}
	port->counters.bfd_downs++;
	log_change(session, WEIR_LOG_bfd_down, why);
}

static void follow_remote_state(struct weir_bfd_session *session, uint64_t now_ps)
{
	const enum weir_bfd_state state = session->local.state;

	switch (session->remote.state) {
	case WEIR_BFD_ADMIN_DOWN:
		if (state != WEIR_BFD_DOWN)
			go_down(session, WEIR_BFD_NEIGHBOUR_DOWN,
				"the neighbour shut the session down", now_ps);
		weir_liveness_set(session->keepalive.port, WEIR_LIVENESS_BFD, false, now_ps);
		break;
	case WEIR_BFD_DOWN:
		if (state == WEIR_BFD_DOWN)
			change_state(session, WEIR_BFD_INIT, now_ps);
		else if (state == WEIR_BFD_UP)
			go_down(session, WEIR_BFD_NEIGHBOUR_DOWN, "the neighbour reported it down",
				now_ps);
		break;
	case WEIR_BFD_INIT:
		if (state != WEIR_BFD_UP)
			go_up(session, now_ps);
		break;
	case WEIR_BFD_UP:
		if (state == WEIR_BFD_INIT)
			go_up(session, now_ps);
		break;
	}
}

void weir_bfd_session_receive(struct weir_bfd_session *session,
			      const struct weir_bfd_control *packet, uint64_t now_ps)
{
	const uint64_t interval_ps = weir_bfd_tx_interval_ps(session);
	const bool was_periodic = sends_periodically(session);
	const bool was_due = session->due_ps <= now_ps;

	session->remote = *packet;
	session->local.your_discriminator = packet->my_discriminator;
	session->local.poll &= !packet->final;
	session->local.final |= packet->poll;
	if (!was_due && (weir_bfd_tx_interval_ps(session) != interval_ps ||
			 sends_periodically(session) != was_periodic))
		session->due_ps = sends_periodically(session)
					  ? session->keepalive.sent_ps + draw_gap_ps(session)
					  : WEIR_NEVER;
	follow_remote_state(session, now_ps);
	if (session->local.final)
		session->due_ps = RTE_MIN(session->due_ps, now_ps);
	weir_keepalive_restart(&session->keepalive, weir_bfd_detection_ps(session), now_ps);
}

void weir_bfd_session_tick(struct weir_bfd_session *session, uint64_t now_ps)
{
	if (!weir_keepalive_tick(&session->keepalive, now_ps))
		return;
	session->local.your_discriminator = 0;
	session->remote = (struct weir_bfd_control){.state = WEIR_BFD_DOWN, .required_rx_us = 1};
	if (session->local.state != WEIR_BFD_DOWN)
		go_down(session, WEIR_BFD_DETECTION_EXPIRED, "its detection time ran out", now_ps);
	session->due_ps = RTE_MIN(session->due_ps, now_ps + draw_gap_ps(session));
}

struct weir_bfd_control weir_bfd_session_send(struct weir_bfd_session *session, uint64_t now_ps)
{
	struct weir_bfd_control packet = session->local;

	/* No packet has both Poll and Final (6.5). */
	packet.poll &= !packet.final;
	session->local.final = false;
	session->keepalive.sent_ps = now_ps;
	session->due_ps = sends_periodically(session) ? now_ps + draw_gap_ps(session) : WEIR_NEVER;
	return packet;
}
