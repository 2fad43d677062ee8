/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A replay: a replay buffer's frames, sent in their order, and nobody answers them. Each goes in
 * its own class, so one that is paused holds back all that follow it.
 */
#pragma once

#include "host/stream.h"

/*
 * As weir_stream_create(), but there is a receiver only if the job has one. The histogram gets the
 * time from when each frame was due until it began.
 */
int weir_replay_create(const struct weir_stream_options *options,
		       struct weir_histogram *lateness_ps, struct weir_flow_end *ends[2]);
/* As weir_stream_report(). A timed replay has a rate of 0. */
struct weir_stream_report weir_replay_report(const struct weir_flow_end *sender, uint64_t now_ps);

/* replay_sink.c: the receiver. It knows a replay's frames by their bytes, which are another's. */

/* NULL without memory. */
struct weir_flow_end *weir_replay_sink_create(struct weir_host *host,
					      const struct weir_replay_buffer *buffer,
					      struct weir_traffic *traffic);
uint64_t weir_replay_sink_bytes(const struct weir_flow_end *sink);
/* Counts and frees the frames of the host's replays. Returns how many others are left. */
unsigned int weir_replay_take(struct weir_host *host, struct rte_mbuf **frames, unsigned int count,
			      uint64_t now_ps);
