/* SPDX-License-Identifier: BSD-3-Clause */
#include "analyze/analysis.h"

#include "capture/reader.h"

#include <glib.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <sys/param.h>

#define ETHER_ROCE_V1 0x8915
#define PFC_BODY_BYTES 20U /* opcode, vector and eight times */

int weir_analysis_create(struct weir_analysis **analysis, uint64_t speed_bps, uint32_t max_flows,
			 struct weir_error *err)
{
	struct weir_analysis *made = g_new0(struct weir_analysis, 1);
	const int status = weir_tracker_init_aging(&made->tracker, max_flows, err);

	if (status < 0) {
		free(made);
		return status;
	}
	made->pauses.speed_bps = speed_bps;
	made->lldp = (struct weir_announcements){.list = json_array(), .latest = json_object()};
	*analysis = made;
	return 0;
}

void weir_analysis_free(struct weir_analysis *analysis)
{
	json_decref(analysis->report);
	weir_tracker_free(&analysis->tracker);
	weir_announcements_free(&analysis->lldp);
	free(analysis);
}

static void list_frame(const struct weir_analysis *analysis, struct weir_frame_list *list)
{
	if (list->count < WEIR_DIM(list->numbers))
		list->numbers[list->count++] = analysis->counters.frames;
}

static void add_time(struct weir_analysis *analysis, uint64_t time_ns)
{
	if (analysis->counters.frames == 1 || time_ns < analysis->earliest_ns)
		analysis->earliest_ns = time_ns;
	analysis->latest_ns = MAX(analysis->latest_ns, time_ns);
	analysis->counters.backward_time_frames += time_ns < analysis->previous_ns;
	analysis->previous_ns = time_ns;
}

/* Counts a frame as cut short if the capture lacks some of `needed_bytes`, or else as malformed. */
static void add_unreadable(struct weir_analysis *analysis, const struct weir_record *record,
			   uint32_t needed_bytes)
{
	if (record->held_bytes < MIN(record->frame_bytes, needed_bytes)) {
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

static void add_control(struct weir_analysis *analysis, const struct weir_record *record,
			const struct weir_link_header *link, const struct weir_headers *h)
{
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
	if (!weir_pauses_add(&analysis->pauses, link->src_mac, kind, &pfc, record->time_ns))
		counters->untracked_pause_frames++;
}

/* A frame cut by the snap length is not read, since any of its TLVs may be missing. */
static void add_lldp(struct weir_analysis *analysis, const struct weir_record *record,
		     const struct weir_link_header *link, const struct weir_headers *h)
{
	struct weir_lldpdu pdu;

	if (record->held_bytes < record->frame_bytes ||
	    !weir_lldp_read(record->frame + h->l3_at, record->held_bytes - h->l3_at, link->src_mac,
			    &pdu)) {
		add_unreadable(analysis, record, UINT32_MAX);
		return;
	}
	analysis->counters.lldp_frames++;
	weir_announcements_add(&analysis->lldp, &pdu, analysis->counters.frames);
}

static void add_roce(struct weir_analysis *analysis, const struct weir_observed_frame *observed)
{
	analysis->counters.roce_frames++;
	analysis->counters.icrc_checked_frames += weir_observed_holds_icrc(observed);
	if (observed->damaged)
		list_frame(analysis, &analysis->icrc_errors);
	weir_tracker_watch(&analysis->tracker, observed);
}

/* How far the parser wanted to read when it gave up. */
static uint32_t wanted_bytes(const struct weir_headers *h)
{
	if (h->l4_at != 0)
		return h->l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES;
	return h->l3_at + (h->ether_type == WEIR_ETHER_IPV4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES);
}

static void add_packet(struct weir_analysis *analysis, const struct weir_record *record,
		       const struct weir_link_header *link, struct weir_headers *h)
{
	enum weir_frame_kind kind =
		weir_parse_l3(record->frame, record->held_bytes, record->frame_bytes, h);
	struct weir_observed_frame observed = {
		.frame = record->frame,
		.headers = h,
		.held_bytes = record->held_bytes,
		.outer_vlan = link->outer_vlan,
		.time_ns = record->time_ns,
	};

	/* Segmentation offload leaves odd lengths in TCP frames, which are no concern of ours. */
	bool not_udp = h->protocol != 0 && h->protocol != WEIR_IP_UDP;

	if (weir_observed_validate(&observed, true))
		add_roce(analysis, &observed);
	else if (kind != WEIR_FRAME_MALFORMED || not_udp)
		analysis->counters.other_frames++;
	else
		add_unreadable(analysis, record, wanted_bytes(h));
}

void weir_analysis_add(struct weir_analysis *analysis, const struct weir_record *record)
{
	struct weir_link_header link;
	struct weir_headers h;

	analysis->counters.frames++;
	add_time(analysis, record->time_ns);
	if (!weir_link_header_read(record, &link, &h))
		add_unreadable(analysis, record, UINT32_MAX);
	else if (h.ether_type == WEIR_ETHER_MAC_CONTROL)
		add_control(analysis, record, &link, &h);
	else if (h.ether_type == WEIR_ETHER_LLDP)
		add_lldp(analysis, record, &link, &h);
	else if (h.ether_type == ETHER_ROCE_V1)
		analysis->counters.roce_v1_frames++;
	else
		add_packet(analysis, record, &link, &h);
}

static int add_record(void *analysis, const struct weir_record *record,
		      __attribute__((unused)) struct weir_error *err)
{
	weir_analysis_add(analysis, record);
	return 0;
}

int weir_analysis_read(struct weir_analysis *analysis, const char *path, struct weir_error *err)
{
	struct weir_capture_reader reader = {.add = add_record, .context = analysis};
	const int status = weir_capture_read(path, &reader, err);

	analysis->cut_off = reader.cut_off;
	if (status < 0)
		weir_error_prefix(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	else
		weir_analysis_finish(analysis);
	return status;
}
