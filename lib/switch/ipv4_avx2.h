/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's work on IPv4 headers, for eight frames at a time. router.c has it for one frame. */
#pragma once

#include "switch/router.h"

/* Fewer frames than this are quicker one by one. */
#define WEIR_IPV4_AVX2_MIN_FRAMES 4

bool weir_ipv4_avx2_is_supported(void);

/*
 * Finds the ordinary packets of a burst: valid IPv4 without options, between unicast addresses, and
 * with a hop to spare. Takes one from their TTL, sets their `hash`, and returns a mask of them.
 * The others are left as they are, but for `hash`. `burst` has room for WEIR_BURST entries.
 */
uint32_t weir_ipv4_avx2_take_hop(const struct weir_flow_hasher *hasher, struct weir_routed *burst,
				 unsigned int count);

/* The same for a bridge: it only sets `hash`, of the packets that are IPv4 without options. */
uint32_t weir_ipv4_avx2_hash(const struct weir_flow_hasher *hasher, struct weir_routed *burst,
			     unsigned int count);
