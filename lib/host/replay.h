/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replays the frames of a capture, in order and without acknowledgements. Each is sent in its own
 * priority, so a frame whose priority is paused holds back all that follow it.
 */
#pragma once

#include "host/stream.h"

/*
 * Like weir_stream_create(), but there is a receiver only if the job has one. The histogram gets
 * how late each frame was sent.
 */
int weir_replay_create(const struct weir_stream_options *options,
		       struct weir_histogram *lateness_ps, struct weir_flow_end *ends[2]);
/* Like weir_stream_report(). A replay that keeps the capture's timing has a rate of 0. */
struct weir_stream_report weir_replay_report(const struct weir_flow_end *sender, uint64_t now_ps);

/* replay_sink.c: the receiver. It recognizes the replay's frames by a hash of their headers. */

/* NULL without memory. */
struct weir_flow_end *weir_replay_sink_create(struct weir_host *host,
					      const struct weir_replay_buffer *buffer,
					      struct weir_traffic *traffic);
uint64_t weir_replay_sink_bytes(const struct weir_flow_end *sink);
/* Counts and frees the frames that belong to replays. Compacts the rest, and returns how many. */
unsigned int weir_replay_take(struct weir_host *host, struct rte_mbuf **frames, unsigned int count,
			      uint64_t now_ps);
