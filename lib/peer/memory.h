/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory that an agent registers. Both ends work it out, so a generator knows what will fit. */
#pragma once

#include "peer/protocol.h"

/* The one buffer that all of an agent's queue pairs send from. */
uint64_t weir_peer_source_bytes(uint32_t longest_sent_bytes);
/* The size of a queue pair's receive region, its sink: 0 unless it receives. */
uint64_t weir_peer_sink_bytes(const struct weir_peer_create *qp);
/* How its messages are placed there. The address and the key are left 0. */
struct weir_region weir_peer_sink_layout(const struct weir_peer_create *qp);

/*
 * Sets each queue pair's `places`, the number of messages that its receive region holds. That is
 * all of its messages if `room_bytes` allows; otherwise the largest regions shrink first. Returns
 * their total size, which exceeds the room only if one place each does.
 */
uint64_t weir_peer_share_memory(struct weir_peer_create *qps, uint32_t count, uint64_t room_bytes);

/* Compares a run of messages in a sink with what they should be. False if it is not all in it. */
bool weir_peer_check_sink(const uint8_t *sink, const struct weir_peer_create *qp,
			  uint32_t pmtu_bytes, const struct weir_peer_run *run,
			  struct weir_peer_checked *checked);
