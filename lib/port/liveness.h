/* SPDX-License-Identifier: BSD-3-Clause */
/* What BFD and LACP say of a port's link, which may have failed although it has a carrier. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct weir_port;

enum weir_liveness_protocol {
	WEIR_LIVENESS_BFD = 1 << 0,
	WEIR_LIVENESS_LACP = 1 << 1,
};

/* The port's worker writes this, and any thread may read it. */
struct weir_liveness {
	_Atomic uint8_t failed; /* a mask of the protocols that hold the link to be unusable */
	_Atomic uint64_t changed_ps; /* when `failed` last changed from or to 0 */
};

/* Records a protocol's finding. Routes and LAGs follow it as they follow a carrier. */
void weir_liveness_set(struct weir_port *port, enum weir_liveness_protocol protocol, bool failed,
		       uint64_t now_ps);

static inline bool weir_liveness_has_failed(const struct weir_liveness *liveness)
{
	return atomic_load_explicit(&liveness->failed, memory_order_acquire) != 0;
}
