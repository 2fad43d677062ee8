/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shim that keeps the latest frames of both directions of a port in a ring. After a trigger it
 * adds some more, and hands the ring to the main thread. It sets no timer, so that a simulation
 * goes exactly as it would without.
 */
#pragma once

#include "port/shim.h"

struct weir_recorded_frame {
	uint64_t time_ps;
	uint32_t bytes;
	uint32_t held_bytes;
	uint8_t data[];
};

/* Frames are numbered from the first that it took. The oldest have been overwritten. */
struct weir_recording {
	uint64_t frames;
	uint64_t frames_before; /* the trigger */
	uint64_t trigger_ps; /* of the last of those */
	const char *cause; /* a drop reason, "nak" or "storm" */
	const struct weir_recorder_spec *spec;
	uint8_t *ring;
	_Atomic bool complete; /* it is the main thread's */
};

struct weir_recorder_counters {
	uint64_t triggers;
	uint64_t missed_triggers; /* every recording was waiting to be saved */
};

struct weir_recorder;

/* `spec` outlives the shim. `touch` has the kernel back its memory now. NULL without memory. */
struct weir_recorder *weir_recorder_attach(struct weir_port *port,
					   const struct weir_recorder_spec *spec, bool touch);

/* For the main thread: the oldest complete recording, or NULL; and then, giving it back. */
const struct weir_recording *weir_recorder_take(struct weir_recorder *recorder);
void weir_recorder_release(struct weir_recorder *recorder);

/*
 * These two are for when no worker runs. The first completes a recording that has been triggered.
 */
void weir_recorder_finish(struct weir_recorder *recorder, uint64_t now_ps);
struct weir_recorder_counters weir_recorder_counters(const struct weir_recorder *recorder);

/* The number of the first frame to save. */
static inline uint64_t weir_recording_first(const struct weir_recording *recording)
{
	return recording->frames_before -
	       RTE_MIN(recording->frames_before, (uint64_t)recording->spec->before_frames);
}

const struct weir_recorded_frame *weir_recording_frame(const struct weir_recording *recording,
						       uint64_t number);
