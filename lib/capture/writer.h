/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing Ethernet frames to a nanosecond pcap file. Only one thread may add frames. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct weir_capture;

struct weir_capture_options {
	/* Started by `weir ctl` during the run: it never overwrites a file, and can be stopped. */
	bool on_request;
	bool waits; /* for a slow file, as a simulation can, rather than miss frames */
	uint64_t limit_bytes; /* the largest file; later frames are counted as missed */
	const volatile sig_atomic_t *stop; /* once set, ends every wait; may be NULL */
};

/*
 * Creates the file. With `options` the capture is spooled, as a running port needs: frames go into
 * a ring, and another thread writes them. With NULL, the caller's own thread writes the file.
 */
int weir_capture_open(struct weir_capture **capture, const char *path,
		      const struct weir_capture_options *options, struct weir_error *err);

struct weir_capture_tally {
	uint64_t frames;
	uint64_t missed_frames;
	uint64_t file_bytes;
};

/* Only the thread that adds frames may call this. */
struct weir_capture_tally weir_capture_tally(const struct weir_capture *capture);
const char *weir_capture_path(const struct weir_capture *capture);
bool weir_capture_is_on_request(const struct weir_capture *capture);

/* `time_ns` counts from the Unix epoch. A failure to write is kept for weir_capture_close(). */
void weir_capture_write(struct weir_capture *capture, const uint8_t *frame, uint32_t bytes,
			uint64_t time_ns);

/* The same for a frame of `bytes` of which only the first `head_bytes` were kept. */
void weir_capture_write_head(struct weir_capture *capture, const uint8_t *frame,
			     uint32_t head_bytes, uint32_t bytes, uint64_t time_ns);

/* Frees the capture. Takes NULL. After a write error it fails, and keeps the whole frames. */
int weir_capture_close(struct weir_capture *capture, struct weir_error *err);
/* The same, with the final tally. Frames that a stalled file never took count as missed. */
int weir_capture_finish(struct weir_capture *capture, struct weir_capture_tally *tally,
			struct weir_error *err);
