/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the members of a LAG share: the partner that it has. The first member to hear one claims the
 * LAG for it, until the last member with that partner leaves. Members may be on different workers.
 */
#pragma once

#include <stdatomic.h>

#include "wire/lacp.h"

/* All zeros is a LAG without members. */
struct weir_aggregator {
	_Atomic uint64_t claim; /* a hash of the partner, above a count of members */
};

/* Adds a member whose link leads to `partner`. Returns false if the LAG has another partner. */
bool weir_aggregator_join(struct weir_aggregator *aggregator, const struct weir_lacp_info *partner);
void weir_aggregator_leave(struct weir_aggregator *aggregator);
