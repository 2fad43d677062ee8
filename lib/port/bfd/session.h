/* SPDX-License-Identifier: BSD-3-Clause */
/* The state machine of one BFD session in asynchronous mode (RFC 5880, 6.8). */
#pragma once

#include "base/rng.h"
#include "port/keepalive.h"
#include "wire/bfd.h"

struct weir_bfd_session {
	struct weir_keepalive keepalive;
	struct weir_rng rng;
	struct weir_bfd_control local; /* what our next packet says; `final` if one is owed */
	struct weir_bfd_control remote; /* the neighbour's last packet */
	uint64_t due_ps; /* of our next packet, or WEIR_NEVER */
	uint64_t changed_ps; /* when the state last changed */
};

/* Each port of a lab has its own. */
static inline uint32_t weir_bfd_discriminator(uint32_t port)
{
	return port + 1;
}

/* The session is Down, or Up if the keepalive has a neighbour of weir's own. Set that up first. */
void weir_bfd_session_init(struct weir_bfd_session *session, const struct weir_lab *lab,
			   uint32_t port, struct weir_rng rng);
/* Starts its timers. */
void weir_bfd_session_start(struct weir_bfd_session *session, uint64_t now_ps);
/* Takes a valid packet of the session's. */
void weir_bfd_session_receive(struct weir_bfd_session *session,
			      const struct weir_bfd_control *packet, uint64_t now_ps);
/* Call at the keepalive's `tick_ps`. */
void weir_bfd_session_tick(struct weir_bfd_session *session, uint64_t now_ps);
/* Returns the packet that is due, and schedules the next. */
struct weir_bfd_control weir_bfd_session_send(struct weir_bfd_session *session, uint64_t now_ps);

/* The negotiated times: between our packets, and after which either end gives the other up. */
uint64_t weir_bfd_tx_interval_ps(const struct weir_bfd_session *session);
uint64_t weir_bfd_detection_ps(const struct weir_bfd_session *session);
uint64_t weir_bfd_remote_detection_ps(const struct weir_bfd_session *session);
