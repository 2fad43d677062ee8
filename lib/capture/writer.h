/* SPDX-License-Identifier: BSD-3-Clause */
/* A nanosecond pcap file of whole Ethernet frames. One thread writes to it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct weir_capture;

/*
 * For frames that are already in memory: the caller's thread writes the file. Like the next, it
 * creates the file at once, so that a bad path is found before any traffic is sent.
 */
int weir_capture_open(struct weir_capture **capture, const char *path, struct weir_error *err);

struct weir_capture_options {
	/* It was started during the run, so it replaces no file, and may be stopped again. */
	bool on_request;
	bool waits; /* for a file that is behind, as a simulation can. Otherwise frames are missed
		     */
	uint64_t limit_bytes; /* frames are missed that would make the file larger */
	const volatile sig_atomic_t *stop; /* the run's, which ends every wait; or NULL */
};

/* For frames as they pass a port: another thread writes the file. */
int weir_capture_open_spooled(struct weir_capture **capture, const char *path,
			      const struct weir_capture_options *options, struct weir_error *err);

struct weir_capture_tally {
	uint64_t frames;
	uint64_t missed_frames;
	uint64_t file_bytes;
};

/* For the thread that writes. */
struct weir_capture_tally weir_capture_tally(const struct weir_capture *capture);
const char *weir_capture_path(const struct weir_capture *capture);
bool weir_capture_is_on_request(const struct weir_capture *capture);

/* `time_ns` counts from the Unix epoch. A failure to write is kept for weir_capture_close(). */
void weir_capture_write(struct weir_capture *capture, const uint8_t *frame, uint32_t bytes,
			uint64_t time_ns);

/* The same for a frame of `bytes` of which only the first `head_bytes` were kept. */
void weir_capture_write_head(struct weir_capture *capture, const uint8_t *frame,
			     uint32_t head_bytes, uint32_t bytes, uint64_t time_ns);

/*
 * Frees the capture, and fails if any of it could not be written: the file then ends with its last
 * whole frame. Takes NULL.
 */
int weir_capture_close(struct weir_capture *capture, struct weir_error *err);
/*
 * The same, with the final tally. Frames that a stalled file never took are missed, and no failure.
 */
int weir_capture_finish(struct weir_capture *capture, struct weir_capture_tally *tally,
			struct weir_error *err);
