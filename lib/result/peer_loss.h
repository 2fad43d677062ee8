/* SPDX-License-Identifier: BSD-3-Clause */
/* What a real NIC's own counters say of losses that weir cannot see. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * A lost last frame leaves no gap, and only the sender's timer mends it. This is whether that may
 * have happened at one of the result's `peers`: its NIC counted a timeout, or does not count them.
 */
bool weir_peers_may_have_timed_out(json_t *peers);
