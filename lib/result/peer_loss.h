/* SPDX-License-Identifier: BSD-3-Clause */
/* What a real NIC's own counters say of losses that weir cannot see. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * If the last frame of a message is lost, the receiver sees no gap, and only the sender's timer
 * notices. Returns whether one of a result's `peers` counted such a timeout, or cannot count them.
 */
bool weir_peers_may_have_timed_out(json_t *peers);
