/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame by which a dragonfly's router tells a neighbour in its group how long the queue of a
 * global link is. No standard has one, so it uses IEEE 802's first local experimental EtherType.
 */
#pragma once

#include "wire/ether.h"

#define WEIR_ETHER_QUEUE_NOTICE 0x88b5

struct weir_queue_notice_header {
	uint32_t group; /* to which the link leads */
	uint32_t wait_ns; /* the time in which the queue would drain */
};
