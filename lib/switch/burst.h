/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames of one port's burst that have been forwarded, and have yet to be admitted. */
#pragma once

#include "port/frame.h"

struct weir_burst {
	struct rte_mbuf *frames[WEIR_BURST + 1]; /* weir_admit_burst() needs the last */
	uint16_t queues[WEIR_BURST]; /* each frame's weir_queue_key() */
};

static inline uint16_t weir_queue_key(unsigned int priority, unsigned int egress)
{
	return (uint16_t)(egress * WEIR_PRIORITIES + priority);
}
