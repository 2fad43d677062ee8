/* SPDX-License-Identifier: BSD-3-Clause */
/* A bridge sends a frame to a LAG's first member. These then balance it over all the members. */
#pragma once

#include "switch/admission.h"
#include "switch/classify.h"

/* For a frame whose egress is in a LAG. With no member up, it drops it and returns false. */
bool weir_lag_choose_member(const struct weir_arrival *arrival, struct rte_mbuf *frame);

/* The same for those of a burst's frames that go to LAGs. Returns how many frames are left. */
unsigned int weir_lag_choose_members(const struct weir_arrival *arrival, struct weir_burst *burst,
				     unsigned int count);

/* For a frame with any egress. Returns whether it is to be admitted. */
static inline bool weir_lag_settle_egress(const struct weir_arrival *arrival,
					  struct rte_mbuf *frame)
{
	return likely(arrival->worker->sw->port_config[weir_frame_meta(frame)->egress].lag == 0) ||
	       weir_lag_choose_member(arrival, frame);
}
