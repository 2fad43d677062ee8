/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The agent: it drives this machine's RDMA NICs for one generator at a time. It needs libibverbs.
 */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "peer/protocol.h"

struct weir_agent_options {
	struct weir_service address; /* numeric; port 0 is any that is free */
	const char *token_path;
	struct weir_peer_limits limits;
	const volatile sig_atomic_t *stop;
	void (*notice)(const char *text); /* one line; may be NULL */
};

/* Returns once `stop` is set. It fails only before it listens. */
int weir_agent_serve(const struct weir_agent_options *options, struct weir_error *err);
