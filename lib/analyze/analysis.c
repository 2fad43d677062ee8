/* SPDX-License-Identifier: BSD-3-Clause */
#include "analyze/analysis.h"

#include "capture/reader.h"
#include "wire/fixup.h"
#include "wire/uet.h"

#include <glib.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#define PFC_BODY_BYTES 20U /* opcode, vector and eight times */
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Thousands of flows outgrow the TLB. The first are left out, as a few need no page so large. */
static void advise_huge_pages(const struct weir_tracker *tracker)
{
	const size_t bytes = tracker->max_flows * sizeof(*tracker->flows);
	const size_t from = 2 * HUGE_PAGE_BYTES - (uintptr_t)tracker->flows % HUGE_PAGE_BYTES;

	if (from < bytes)
		madvise((char *)tracker->flows + from, bytes - from, MADV_HUGEPAGE);
}

int weir_analysis_create(struct weir_analysis **analysis, uint64_t speed_bps, uint32_t max_flows,
			 struct weir_error *err)
{
	struct weir_analysis *made = g_new0(struct weir_analysis, 1);
	const int status = weir_tracker_init_aging(&made->tracker, max_flows, err);

	if (status < 0) {
		free(made);
		return status;
	}
	advise_huge_pages(&made->tracker);
	made->earliest_ns = UINT64_MAX;
	made->pauses.speed_bps = speed_bps;
	made->lldp = (struct weir_announcements){.list = json_array(), .latest = json_object()};
	*analysis = made;
	return 0;
}

void weir_analysis_free(struct weir_analysis *analysis)
{
	json_decref(analysis->report);
	weir_tracker_free(&analysis->tracker);
	weir_tracker_free(&analysis->trusting);
	weir_announcements_free(&analysis->lldp);
	weir_seen_connections_free(&analysis->connections);
	free(analysis);
}

static void list_frame(const struct weir_analysis *analysis, struct weir_frame_list *list)
{
	if (list->count < WEIR_DIM(list->numbers))
		list->numbers[list->count++] = analysis->counters.frames;
}

static void add_time(struct weir_analysis *analysis, const struct weir_record *record)
{
	analysis->earliest_ns = MIN(analysis->earliest_ns, record->time_ns);
	analysis->latest_ns = MAX(analysis->latest_ns, record->time_ns);
	analysis->counters.mirror_timed_frames += record->has_mirror_time;
	/* Interfaces are written in turns, and a switch's queues reorder what it has stamped. */
	if (record->has_mirror_time)
		return;
	analysis->counters.backward_time_frames += record->time_ns < analysis->previous_ns &&
						   record->source == analysis->previous_source;
	analysis->previous_ns = record->time_ns;
	analysis->previous_source = record->source;
}

/* Counts a frame as cut short if the capture lacks some of `needed_bytes`, or else as malformed. */
static void add_unreadable(struct weir_analysis *analysis, const struct weir_record *record,
			   uint32_t needed_bytes)
{
	if (record->held_bytes <
	    (record->parsed.is_trimmed ? needed_bytes : MIN(record->frame_bytes, needed_bytes))) {
		analysis->counters.cut_header_frames++;
		return;
	}
	analysis->counters.malformed_frames++;
	list_frame(analysis, &analysis->malformed);
}

/* Rebuilds the original frame: a mirror port may add a tag, and a cooked capture has no header. */
static enum weir_pause_kind read_pause(const struct weir_record *record, uint32_t body_at,
				       struct weir_pfc *pfc)
{
	uint8_t frame[WEIR_PFC_FRAME_BYTES];
	uint32_t body_bytes = MIN(record->held_bytes - body_at, sizeof(frame) - WEIR_ETHER_BYTES);

	weir_pfc_write(frame, 0, &(struct weir_pfc){0});
	if (record->link_type == DLT_EN10MB)
		WEIR_PUT(frame, ether, dst, weir_ether_dst(record->frame));
	memcpy(frame + WEIR_ETHER_BYTES, record->frame + body_at, body_bytes);
	return weir_pfc_read(frame, WEIR_ETHER_BYTES + body_bytes, pfc);
}

static void add_control(struct weir_analysis *analysis, const struct weir_record *record)
{
	const struct weir_headers *h = &record->parsed.headers;
	struct weir_analysis_counters *counters = &analysis->counters;
	struct weir_pfc pfc;
	enum weir_pause_kind kind = read_pause(record, h->l3_at, &pfc);

	if (kind == WEIR_PAUSE_INVALID) {
		if (record->held_bytes < MIN(record->frame_bytes, h->l3_at + PFC_BODY_BYTES))
			counters->cut_header_frames++;
		else
			counters->other_control_frames++;
		return;
	}
	counters->pfc_frames += kind == WEIR_PAUSE_PFC;
	counters->link_pause_frames += kind == WEIR_PAUSE_LINK;
	if (!weir_pauses_add(&analysis->pauses, record, kind, &pfc))
		counters->untracked_pause_frames++;
}

/* A frame cut by the snap length is not read, since any of its TLVs may be missing. */
static void add_lldp(struct weir_analysis *analysis, const struct weir_record *record)
{
	const struct weir_headers *h = &record->parsed.headers;
	struct weir_lldpdu pdu;

	if (record->held_bytes < record->frame_bytes || record->parsed.is_trimmed ||
	    !weir_lldp_read(record->frame + h->l3_at, record->held_bytes - h->l3_at,
			    record->parsed.src_mac, &pdu)) {
		add_unreadable(analysis, record, UINT32_MAX);
		return;
	}
	analysis->counters.lldp_frames++;
	weir_announcements_add(&analysis->lldp, &pdu, analysis->counters.frames);
}

/* A mirror that trims a frame within its ICRC may put a new FCS in that place. */
static bool fcs_covers_icrc(const struct weir_record *record)
{
	return record->parsed.headers.end_at + (uint32_t)WEIR_FCS_BYTES > record->held_bytes &&
	       weir_frame_ends_in_fcs(record->frame, record->held_bytes);
}

/* A frame may go to both trackers, but RDMA CM is followed once. An aging tracker is never full. */
static inline void watch(struct weir_analysis *analysis, struct weir_tracker *tracker,
			 const struct weir_observed_frame *observed, bool follows_cm)
{
	const struct weir_flow *flow = weir_tracker_watch(tracker, observed);

	if (flow->counters.frames == 1)
		weir_seen_connections_pair(&analysis->connections, flow, tracker);
	if (flow->key.qpn == WEIR_MANAGEMENT_QPN && follows_cm && !observed->damaged &&
	    weir_is_mad(observed->frame, observed->headers))
		weir_seen_connections_add(&analysis->connections, observed, flow,
					  analysis->counters.frames, tracker);
}

static int watch_trustingly(struct weir_analysis *analysis, struct weir_observed_frame observed,
			    struct weir_error *err)
{
	const int status =
		analysis->trusting.flows == NULL
			? weir_tracker_clone(&analysis->trusting, &analysis->tracker, err)
			: 0;

	observed.excused = observed.damaged && observed.headers->payload_at != 0;
	observed.damaged &= !observed.excused;
	if (status == 0)
		watch(analysis, &analysis->trusting, &observed, observed.excused);
	return status;
}

static int add_roce(struct weir_analysis *analysis, const struct weir_record *record,
		    struct weir_observed_frame *observed, struct weir_error *err)
{
	struct weir_analysis_counters *counters = &analysis->counters;
	bool is_checked = weir_observed_holds_icrc(observed);
	int status = 0;

	if (observed->damaged && fcs_covers_icrc(record))
		is_checked = observed->damaged = false;
	if (observed->headers->ether_type == WEIR_ETHER_ROCE_V1)
		counters->roce_v1_frames++;
	else
		counters->roce_frames++;
	counters->icrc_checked_frames += is_checked;
	counters->cut_ack_frames += weir_observed_is_ack_or_nak(observed) && !observed->damaged &&
				    weir_observed_syndrome(observed) < 0;
	if (observed->damaged) {
		list_frame(analysis, &analysis->icrc_errors);
	} else if (is_checked && !analysis->has_right_icrc) {
		analysis->has_right_icrc = true;
		weir_tracker_free(&analysis->trusting);
		/* The frames that were excused were damaged after all. */
		if (analysis->icrc_errors.count > 0)
			weir_seen_connections_free(&analysis->connections);
	}
	if (!analysis->has_right_icrc && analysis->icrc_errors.count > 0)
		status = watch_trustingly(analysis, *observed, err);
	watch(analysis, &analysis->tracker, observed, true);
	return status;
}

static void add_uet(struct weir_analysis *analysis, const struct weir_record *record,
		    struct weir_observed_frame *observed)
{
	struct weir_analysis_counters *counters = &analysis->counters;
	bool is_checked = weir_observed_holds_uet_crc(observed);

	if (observed->damaged && fcs_covers_icrc(record))
		is_checked = observed->damaged = false;
	counters->uet_frames++;
	counters->crc_checked_frames += is_checked;
	counters->crc_unchecked_frames += !is_checked && record->parsed.kind != WEIR_FRAME_TRIMMED;
	analysis->has_right_crc |= is_checked && !observed->damaged;
	if (observed->damaged)
		list_frame(analysis, &analysis->crc_errors);
	observed->excused = observed->damaged && !analysis->has_right_crc;
	observed->damaged &= !observed->excused;
	weir_tracker_watch_uet(&analysis->tracker, observed);
	if (analysis->trusting.flows != NULL)
		weir_tracker_watch_uet(&analysis->trusting, observed);
}

/* How far the parser wanted to read when it gave up. */
static uint32_t wanted_bytes(const struct weir_headers *h)
{
	if (h->ether_type == WEIR_ETHER_ROCE_V1)
		return h->l3_at + WEIR_GRH_BYTES + WEIR_BTH_BYTES;
	if (h->l4_at != 0)
		return h->l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES;
	return h->l3_at + (h->ether_type == WEIR_ETHER_IPV4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES);
}

/* Whether it goes to UET's port, but the capture has cut it within what names its PDC. */
static bool is_cut_uet(const struct weir_record *record)
{
	const struct weir_headers *h = &record->parsed.headers;

	return record->parsed.kind == WEIR_FRAME_UDP &&
	       WEIR_GET(record->frame + h->l4_at, udp, dst_port) == WEIR_UET_UDP_PORT &&
	       record->held_bytes < MIN(h->end_at, h->payload_at + (uint32_t)WEIR_PDS_BYTES);
}

static void add_other(struct weir_analysis *analysis, const struct weir_record *record)
{
	const struct weir_headers *h = &record->parsed.headers;
	struct weir_analysis_counters *counters = &analysis->counters;
	const uint64_t malformed_before = counters->malformed_frames;
	/* Segmentation offload leaves odd lengths in TCP frames, which are no concern of ours. */
	const bool not_udp = h->protocol != 0 && h->protocol != WEIR_IP_UDP;

	if (is_cut_uet(record))
		counters->cut_header_frames++;
	else if (weir_frame_is_sound(record->parsed.kind) || not_udp)
		counters->other_frames++;
	else
		add_unreadable(analysis, record, wanted_bytes(h));
	if (record->parsed.kind == WEIR_FRAME_TRIMMED)
		counters->long_udp_frames += counters->malformed_frames - malformed_before;
}

static int add_packet(struct weir_analysis *analysis, const struct weir_record *record,
		      struct weir_error *err)
{
	const struct weir_headers *h = &record->parsed.headers;
	struct weir_observed_frame observed = {
		.frame = record->frame,
		.headers = h,
		.held_bytes = record->held_bytes,
		.outer_vlan = record->parsed.outer_vlan,
		.vni = record->parsed.vni,
		.is_marked_elsewhere = record->has_marked_duplicate,
		.time_ns = record->time_ns,
	};
	const bool is_roce = weir_observed_validate(&observed, true);

	/* A duplicate that alone is damaged shows a fault between the two places, so it counts. */
	if (record->is_duplicate && !(observed.damaged && analysis->has_right_icrc)) {
		analysis->counters.duplicate_frames++;
		return 0;
	}
	if (record->is_duplicate)
		observed.time_ns =
			CLAMP(observed.time_ns, analysis->earliest_ns, analysis->latest_ns);
	if (is_roce)
		return add_roce(analysis, record, &observed, err);
	if (weir_observed_validate_uet(&observed, record->parsed.kind, true))
		add_uet(analysis, record, &observed);
	else
		add_other(analysis, record);
	return 0;
}

int weir_analysis_add(struct weir_analysis *analysis, const struct weir_record *record,
		      struct weir_error *err)
{
	const struct weir_parsed_record *parsed = &record->parsed;
	struct weir_analysis_counters *counters = &analysis->counters;

	counters->frames++;
	counters->tunnelled_frames += parsed->was_tunnelled;
	counters->trimmed_frames += parsed->is_trimmed;
	/* A crash may leave zeros at the end of a file, which read as empty frames of 1970. */
	if (!record->is_duplicate && record->frame_bytes > 0)
		add_time(analysis, record);
	if (parsed->state == WEIR_RECORD_CUT)
		add_unreadable(analysis, record, UINT32_MAX);
	else if (parsed->state == WEIR_RECORD_FOREIGN)
		counters->other_frames++;
	else if (parsed->state == WEIR_RECORD_OVERNESTED)
		counters->overnested_frames++;
	else if (parsed->headers.ether_type == WEIR_ETHER_MAC_CONTROL)
		add_control(analysis, record);
	else if (parsed->headers.ether_type == WEIR_ETHER_LLDP)
		add_lldp(analysis, record);
	else
		return add_packet(analysis, record, err);
	return 0;
}

static int add_record(void *analysis, const struct weir_record *record, struct weir_error *err)
{
	return weir_analysis_add(analysis, record, err);
}

int weir_analysis_read(struct weir_analysis *analysis, const char *path, struct weir_error *err)
{
	struct weir_capture_reader reader = {
		.add = add_record, .context = analysis, .opens_overlays = true};
	const int status = weir_capture_read(path, &reader, err);

	analysis->cut_off = reader.cut_off;
	if (status < 0)
		weir_error_prefix(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	else
		weir_analysis_finish(analysis);
	return status;
}
