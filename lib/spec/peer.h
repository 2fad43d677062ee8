/* SPDX-License-Identifier: BSD-3-Clause */
/* A host that, live, is a real RDMA NIC behind `weir peer`. */
#pragma once

#include "base/time.h"
#include "wire/service.h"

#define WEIR_PEER_PORT 18791
#define WEIR_MAX_PEER_TIMEOUT_PS (600 * WEIR_S)
#define WEIR_RDMA_NAME_BYTES 64
#define WEIR_ANY_GID UINT32_MAX

struct weir_peer_spec {
	struct weir_service address;
	char *token_path;
	/* These two narrow the search for the GID that is the host's IP address. */
	char device[WEIR_RDMA_NAME_BYTES]; /* may be empty */
	uint32_t gid_index; /* or WEIR_ANY_GID */
	uint64_t timeout_ps; /* of the wall clock: how long either side may be silent */
};
