/* SPDX-License-Identifier: BSD-3-Clause */
/* weir analyze: explains a capture of RoCE or Ultra Ethernet traffic, frame by frame. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/connections.h"
#include "analyze/lldp.h"
#include "analyze/pauses.h"
#include "capture/record.h"
#include "flow/tracker.h"
#include "text/lazy_rows.h"

#define WEIR_ANALYSIS_MAX_FLOWS 65536
#define WEIR_ANALYSIS_LISTED_FRAMES 20

/* Each frame is in exactly one of the twelve that follow `frames`. */
#define WEIR_ANALYSIS_COUNTERS(X) \
	X(frames, "all frames") \
	X(roce_frames, "RoCEv2 frames") \
	X(roce_v1_frames, "RoCEv1 frames") \
	X(uet_frames, "Ultra Ethernet frames that belong to a PDC") \
	X(pfc_frames, "802.1Qbb frames") \
	X(link_pause_frames, "802.3x frames") \
	X(other_control_frames, "MAC control frames that are no valid pause") \
	X(lldp_frames, "valid LLDP frames") \
	X(other_frames, "frames of other protocols") \
	X(malformed_frames, "frames too short for their headers, or whose lengths disagree") \
	X(cut_header_frames, "frames of which the snap length left too little to tell") \
	X(duplicate_frames, "RoCE frames that the capture also has from another place") \
	X(overnested_frames, "frames within more tunnels than the limit") \
	X(icrc_checked_frames, "RoCE frames that were captured whole") \
	X(crc_checked_frames, "UET frames that were captured whole") \
	X(crc_unchecked_frames, "UET frames whose CRC the capture has cut off") \
	X(long_udp_frames, "malformed frames that look as if a switch had trimmed them") \
	X(cut_ack_frames, "acknowledgements that were cut before they say ACK or NAK") \
	X(tunnelled_frames, "frames that were taken out of a tunnel") \
	X(trimmed_frames, "frames that were cut short before they were captured") \
	X(mirror_timed_frames, "frames whose time is that of a switch's stamp") \
	X(backward_time_frames, "frames stamped earlier than the one before") \
	X(untracked_pause_frames, "pause frames from sources beyond the limit")

struct weir_analysis_counters {
	WEIR_ANALYSIS_COUNTERS(WEIR_COUNTER_FIELD)
};

extern const struct weir_counter_list weir_analysis_counter_list;

/* The numbers, from 1, of the first frames of some kind. */
struct weir_frame_list {
	uint32_t count;
	uint64_t numbers[WEIR_ANALYSIS_LISTED_FRAMES];
};

struct weir_analysis {
	struct weir_analysis_counters counters;
	struct weir_frame_list icrc_errors;
	struct weir_frame_list crc_errors;
	struct weir_frame_list malformed;
	uint64_t earliest_ns;
	uint64_t latest_ns;
	uint64_t previous_ns;
	uint64_t previous_source;
	bool cut_off; /* the file ends within a frame */
	struct weir_tracker tracker;
	/*
	 * While every ICRC so far is wrong, this one follows the same frames and believes their
	 * headers. If that lasts to the end, it takes the place of `tracker`.
	 */
	struct weir_tracker trusting;
	bool has_right_icrc;
	bool suspects_icrcs;
	bool has_right_crc; /* of UET. Until there is one, headers are believed whatever the CRC */
	struct weir_pauses pauses;
	struct weir_announcements lldp;
	struct weir_seen_connections connections;
	/* Set by weir_analysis_finish(). docs/reference/watching.md describes the report. */
	json_t *report;
	struct weir_lazy_rows flows; /* the report's */
};

/* `speed_bps` turns pause quanta into time. A capture does not say it; with 0, times are null. */
int weir_analysis_create(struct weir_analysis **analysis, uint64_t speed_bps, uint32_t max_flows,
			 struct weir_error *err);
void weir_analysis_free(struct weir_analysis *analysis);

/* The record must have been through weir_record_parse(). */
int weir_analysis_add(struct weir_analysis *analysis, const struct weir_record *record,
		      struct weir_error *err);

/* After the last frame: makes the report. */
void weir_analysis_finish(struct weir_analysis *analysis);

/* Adds every frame of a pcap or pcapng file, or of standard input for "-", and finishes. */
int weir_analysis_read(struct weir_analysis *analysis, const char *path, struct weir_error *err);

/* These write the report for a terminal: its tables, and its warnings with the bad frames. */
void weir_analysis_print(const struct weir_analysis *analysis, FILE *out);
void weir_analysis_print_warnings(const struct weir_analysis *analysis, FILE *out);
