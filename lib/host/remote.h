/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue pair whose other end is a real NIC. Its frames carry no stamp, and their payload must be
 * the pattern of wire/payload.h. Data moves one way only.
 */
#pragma once

#include "host/qp.h"
#include "wire/payload.h"

/* How many READs a requester may have open, and a responder keeps. */
#define WEIR_MAX_READS 16

/* What one end must know of the other. */
struct weir_qp_identity {
	uint32_t qpn;
	uint32_t max_reads; /* that it can serve at once */
	struct weir_region region;
};

/*
 * Makes the queue pair of one side of a connection. The other side is the endpoint of the lab's
 * host `remote_node`, and has no `host`. Returns 0 or -ENOMEM.
 */
int weir_remote_create(const struct weir_connection *connection, unsigned int side,
		       uint32_t remote_node, struct weir_qp **qp, struct weir_qp_identity *own);

/* Completes it, before its host runs. */
void weir_remote_connect(struct weir_qp *qp, const struct weir_qp_identity *other);
