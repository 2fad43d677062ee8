/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `watch`: what is seen beyond the counters. docs/reference/watching.md has the keys. */
#pragma once

#include <limits.h>

#include "wire/address.h"

#define WEIR_MAX_SAMPLED_BYTES 256

/* A port's `watched` is a mask of these. */
enum weir_watcher {
	WEIR_WATCH_QPS = 1 << 0,
	WEIR_WATCH_RECORDER = 1 << 1,
	WEIR_WATCH_SFLOW = 1 << 2,
	WEIR_WATCH_MICROBURSTS = 1 << 3,
	WEIR_WATCH_DEPTHS = 1 << 4,
};

struct weir_qps_spec {
	uint32_t max_flows; /* at each port */
	bool verify_icrc;
};

enum weir_recorder_trigger {
	WEIR_RECORD_ON_DROP = 1 << 0,
	WEIR_RECORD_ON_NAK = 1 << 1,
	WEIR_RECORD_ON_STORM = 1 << 2,
};

struct weir_recorder_spec {
	uint32_t triggers; /* a mask of enum weir_recorder_trigger */
	uint32_t before_frames;
	uint32_t after_frames;
	uint32_t snap_bytes;
	uint64_t within_ps; /* the longest wait for the frames after */
	uint64_t holdoff_ps; /* from one trigger at a port to the next that counts */
	uint32_t max_files; /* of the whole run */
	char folder[PATH_MAX];
};

/* Each port has two buffers, and records into one while the other is being saved. */
#define WEIR_RECORDINGS 2

/* A recorded frame is 16 bytes of time and length, and then its first `snap_bytes`. */
static inline uint64_t weir_recorded_frame_bytes(const struct weir_recorder_spec *spec)
{
	return 16 + (spec->snap_bytes + 7) / 8 * 8;
}

static inline uint64_t weir_recording_bytes(const struct weir_recorder_spec *spec)
{
	return weir_recorded_frame_bytes(spec) * (spec->before_frames + spec->after_frames);
}

enum weir_sflow_direction {
	WEIR_SFLOW_RX,
	WEIR_SFLOW_TX,
	WEIR_SFLOW_BOTH,
};

struct weir_sflow_spec {
	struct weir_ip collector;
	struct weir_ip agent; /* version 0: the address that the datagrams leave from */
	uint16_t udp_port;
	uint32_t one_in; /* 0: no flow samples */
	uint32_t snap_bytes;
	uint64_t interval_ps; /* 0: no counter samples */
	enum weir_sflow_direction direction;
};

struct weir_microburst_spec {
	uint64_t threshold_bytes;
	uint64_t clear_bytes; /* below the threshold */
};

/* Each watcher's settings apply at the ports whose `watched` has its bit. */
struct weir_watch_spec {
	struct weir_qps_spec qps;
	struct weir_recorder_spec recorder;
	struct weir_sflow_spec sflow;
	struct weir_microburst_spec microbursts;
};
