/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frame-by-frame records, for `weir qualify`. The caller provides the arrays, and records that do
 * not fit are left out. Each array has one writer.
 */
#pragma once

#include "port/frame.h"
#include "wire/pfc.h"

#define WEIR_RECENT_FRAMES 512

struct weir_arrival_record {
	uint64_t at_ps;
	uint32_t seq; /* 0 for the stream's first frame; 24 bits of it */
	uint8_t traffic_class;
};

/* Of a stream with one sender. */
struct weir_stream_trace {
	uint32_t capacity; /* of both arrays */
	uint32_t sent_count;
	uint64_t *sent_ps; /* by sequence number */
	uint32_t arrival_count;
	struct weir_arrival_record *arrivals; /* in order of arrival */
};

/* A MAC control frame that a host received, well formed or not. */
struct weir_pause_record {
	uint64_t at_ps;
	uint32_t bytes;
	uint8_t frame[WEIR_PFC_FRAME_BYTES];
};

/* A frame of a UDP stream that arrived shorter than it was sent, however its headers were left. */
struct weir_trimmed_record {
	uint64_t at_ps;
	uint32_t seq; /* UINT32_MAX if that was cut off */
	uint16_t src_port;
	uint16_t bytes;
	uint16_t end_at; /* where its IP header says that the packet ends */
	uint16_t udp_bytes; /* as its UDP header has it */
	uint8_t traffic_class;
	int8_t pcp; /* -1 without a tag */
	bool has_bad_checksum; /* of IPv4 */
};

struct weir_frame_record {
	uint64_t at_ps;
	uint16_t bytes;
	uint16_t kept_bytes;
	uint8_t head[WEIR_FRAME_HEAD_BYTES - WEIR_FRAME_TAIL_BYTES];
};

struct weir_host_trace {
	uint32_t pause_capacity;
	uint32_t pause_count;
	struct weir_pause_record *pauses;
	/* The time at which each further `step_frames` had been sent, which shows its rate. */
	uint32_t step_frames;
	uint32_t step_capacity;
	uint32_t step_count;
	uint64_t *steps_ps;
	uint32_t trimmed_below_bytes; /* a shorter frame counts as trimmed */
	uint32_t trimmed_capacity;
	uint32_t trimmed_count;
	struct weir_trimmed_record *trimmed;
	uint64_t sent_frames;
	uint64_t frame_count;
	struct weir_frame_record recent[WEIR_RECENT_FRAMES]; /* a ring, sent and received */
};

void weir_host_trace_frames(struct weir_host_trace *trace, struct rte_mbuf **frames,
			    unsigned int count, bool received, uint64_t now_ps);
