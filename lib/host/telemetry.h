/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In-band telemetry at a host. A RoCE frame is made as usual, ICRC and all, and is then given a
 * hop-by-hop header, which the ICRC does not cover.
 */
#pragma once

#include "host/state.h"
#include "wire/ioam.h"

/*
 * Opens `bytes` behind the IPv6 header of a finished RoCE frame, and returns them for a hop-by-hop
 * header. They are at most the lab's `telemetry_bytes`.
 */
uint8_t *weir_telemetry_make_room(const struct weir_path *path, struct rte_mbuf *frame,
				  const struct weir_pool *pool, uint32_t bytes);

/* Finds a packet's trace of that namespace. Returns false if it has none of weir's own type. */
bool weir_telemetry_find(const struct weir_packet *packet, uint16_t namespace_id,
			 struct weir_ioam_trace *trace);

/* Adds the latency of a frame with payload, and each hop's part of that, to a job's figures. */
void weir_telemetry_count(struct weir_traffic *traffic, const struct weir_lab *lab,
			  const struct weir_packet *packet, const struct weir_ioam_trace *trace);
