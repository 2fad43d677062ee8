/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flight recorder: a shim that keeps the latest frames of both directions of a port in a ring.
 * After a trigger it adds some more frames, and hands the ring to the main thread to be saved. It
 * sets no timer, so that a simulation goes exactly as it would without a recorder.
 */
#pragma once

#include "port/shim.h"

struct weir_recorded_frame {
	uint64_t time_ps;
	uint32_t bytes;
	uint32_t held_bytes;
	uint8_t data[];
};

/* One ring. Its frames are numbered from 0, and the newest overwrite the oldest. */
struct weir_recording {
	uint64_t frames;
	uint64_t frames_before; /* how many of them came up to the trigger */
	uint64_t trigger_ps; /* the time of the last of those */
	const char *cause; /* a drop reason, "nak" or "storm" */
	const struct weir_recorder_spec *spec;
	uint8_t *ring;
	_Atomic bool complete; /* the worker has handed it to the main thread */
};

struct weir_recorder_counters {
	uint64_t triggers;
	uint64_t missed_triggers; /* every recording was waiting to be saved */
};

struct weir_recorder;

/*
 * Makes a recorder with its own copy of `spec`, or returns NULL without memory. `touch` has the
 * kernel back the rings now, so that no frame waits for a page fault.
 */
struct weir_recorder *weir_recorder_create(const struct weir_recorder_spec *spec, bool touch);
/* For one that is not attached, or NULL. */
void weir_recorder_destroy(struct weir_recorder *recorder);

/* The next four allocate nothing. They are for the port's worker, or for while it stands still. */

/* Puts the recorder into a port, which then owns it. */
void weir_recorder_attach(struct weir_recorder *recorder, struct weir_port *port);
/* Completes a recording that has been triggered, without waiting for more frames. */
void weir_recorder_finish(struct weir_recorder *recorder, uint64_t now_ps);
/* Does the same, and takes the recorder out of its port. Its recordings can still be taken. */
void weir_recorder_detach(struct weir_recorder *recorder, uint64_t now_ps);
/* Zeroes its counters, ends its holdoff, and forgets the frames that are not handed over yet. */
void weir_recorder_restart(struct weir_recorder *recorder);

/* The rest are for the main thread, at any time. */

/* The oldest complete recording, or NULL. Release it to let the recorder fill it again. */
const struct weir_recording *weir_recorder_take(struct weir_recorder *recorder);
void weir_recorder_release(struct weir_recorder *recorder);
struct weir_recorder_counters weir_recorder_counters(const struct weir_recorder *recorder);

/* The number of the first frame to save. */
static inline uint64_t weir_recording_first(const struct weir_recording *recording)
{
	return recording->frames_before -
	       RTE_MIN(recording->frames_before, (uint64_t)recording->spec->before_frames);
}

const struct weir_recorded_frame *weir_recording_frame(const struct weir_recording *recording,
						       uint64_t number);
