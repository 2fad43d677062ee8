/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects a generator to an agent. */
#pragma once

#include <signal.h>

#include "peer/channel.h"

/*
 * Connects, and has both ends prove that they hold the token. It fails with -EINTR once `stop`,
 * which may be NULL, is set. Close the channel even if it fails.
 */
int weir_peer_dial(struct weir_channel *channel, const struct weir_peer_spec *spec,
		   const volatile sig_atomic_t *stop, struct weir_peer_limits *limits,
		   struct weir_error *err);
