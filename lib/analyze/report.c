/* SPDX-License-Identifier: BSD-3-Clause */
/* The report as JSON. */
#include "analyze/analysis.h"

#include <glib.h>
#include <inttypes.h>

#include "flow/report.h"
#include "report/html/html_parts.h"

#define FORMAT 1

WEIR_COUNTER_LIST(weir_analysis_counter_list, WEIR_ANALYSIS_COUNTERS);

static json_t *time_json(const struct weir_pauses *pauses, uint64_t time_ps)
{
	return pauses->speed_bps != 0 ? json_real(weir_seconds(time_ps)) : json_null();
}

static json_t *pause_json(const struct weir_pauses *pauses, const struct weir_pause_source *source,
			  unsigned int index)
{
	const struct weir_pause_timer *timer = &source->timers[index];
	bool pfc = index != WEIR_LINK_PAUSE_TIMER;
	char mac[WEIR_MAC_TEXT_BYTES];
	json_t *json = json_pack("{ss sI ss so so so}", "mac", weir_mac_format(source->mac, mac),
				 "first_frame", (json_int_t)source->first_frame, "kind",
				 pfc ? "pfc" : "link", "priority", weir_json_integer_if(pfc, index),
				 "paused_s", time_json(pauses, timer->paused_ps), "longest_pause_s",
				 time_json(pauses, weir_pause_longest_ps(timer)));

	return weir_json_with_counters(json, &weir_pause_counter_list, &timer->counters);
}

static json_t *pauses_json(const struct weir_pauses *pauses)
{
	json_t *json = json_array();

	for (uint32_t i = 0; i < pauses->source_count; i++) {
		const struct weir_pause_source *source = &pauses->sources[i];

		for (unsigned int index = 0; index < WEIR_DIM(source->timers); index++) {
			if (source->timers[index].counters.frames > 0)
				json_array_append_new(json, pause_json(pauses, source, index));
		}
	}
	return json;
}

static json_t *frame_list_json(const struct weir_frame_list *list)
{
	json_t *json = json_array();

	for (uint32_t i = 0; i < list->count; i++)
		json_array_append_new(json, json_integer((json_int_t)list->numbers[i]));
	return json;
}

static uint64_t roce_frames(const struct weir_analysis *analysis)
{
	return analysis->counters.roce_frames + analysis->counters.roce_v1_frames;
}

static json_t *capture_json(const struct weir_analysis *analysis)
{
	const uint64_t speed_bps = analysis->pauses.speed_bps;
	json_t *json = weir_json_with_counters(json_object(), &weir_analysis_counter_list,
					       &analysis->counters);

	json_object_set_new(json, "first_crc_errors", frame_list_json(&analysis->crc_errors));
	weir_json_with_cm_totals(json, &analysis->connections);
	return weir_json_joined(
		weir_json_with_flow_totals(json, &analysis->tracker),
		json_pack("{sI sb sf so sb sb so so}", "unrequested_frames",
			  (json_int_t)weir_tracker_unrequested_frames(&analysis->tracker),
			  "icrcs_suspect", analysis->suspects_icrcs, "duration_s",
			  weir_ns_seconds(analysis->latest_ns -
					  MIN(analysis->earliest_ns, analysis->latest_ns)),
			  "speed_bps", weir_json_integer_if(speed_bps != 0, (json_int_t)speed_bps),
			  "speed_assumed", false, "cut_off", analysis->cut_off, "first_icrc_errors",
			  frame_list_json(&analysis->icrc_errors), "first_malformed",
			  frame_list_json(&analysis->malformed)));
}

static void warn_of_whole_capture(json_t *json, const struct weir_analysis *analysis)
{
	const struct weir_analysis_counters *counters = &analysis->counters;

	if (analysis->suspects_icrcs)
		json_array_append_new(
			json,
			json_string("every ICRC is wrong, so suspect the capture and not the NICs: "
				    "something may have rewritten a field, such as the UDP source "
				    "port; the frames are analysed as if they were right"));
	if (!analysis->has_right_crc && analysis->crc_errors.count > 1)
		json_array_append_new(
			json,
			json_string(
				"every UET CRC is wrong, so the senders may compute it differently "
				"from weir; the frames are analysed as if they were right"));
	if (analysis->cut_off)
		json_array_append_new(json, json_sprintf("the file is cut off after frame %" PRIu64,
							 counters->frames));
	if (analysis->tracker.skipped_searches > 0)
		json_array_append_new(
			json,
			json_string("two hosts have so many QPs that some may be left unpaired"));
	if (analysis->tracker.unlisted.aged_flows > 0)
		json_array_append_new(json, json_sprintf("%" PRIu64
							 " idle flows were aged out to make room "
							 "for others, and count only in the totals",
							 analysis->tracker.unlisted.aged_flows));
	if (roce_frames(analysis) + counters->uet_frames == 0)
		json_array_append_new(json, json_string("no RoCE frame was found"));
}

static json_t *warnings_json(const struct weir_analysis *analysis)
{
	const struct weir_analysis_counters *counters = &analysis->counters;
	const struct {
		uint64_t frames;
		const char *text;
	} causes[] = {
		{roce_frames(analysis) - counters->icrc_checked_frames,
		 counters->trimmed_frames > 0
			 ? "trimmed or cut by the snap length, with the ICRC unchecked"
			 : "cut by the snap length, with the ICRC unchecked"},
		{counters->crc_unchecked_frames,
		 "UET and cut short by the capture, with the CRC unchecked"},
		{counters->cut_ack_frames,
		 "cut before the AETH, which tells an ACK from a NAK, and counted as neither"},
		{counters->cut_header_frames,
		 counters->trimmed_frames > 0
			 ? "trimmed or cut by the snap length within the headers, and left out"
			 : "cut by the snap length within the headers, and left out"},
		{weir_tracker_unrequested_frames(&analysis->tracker),
		 "missing, but no receiver asked for a retransmission, so suspect the capture and "
		 "not the network: a mirror port or the capturing machine may have dropped frames"},
		{counters->duplicate_frames, "in the capture a second time, as from a switch's "
					     "ingress and egress, and counted once"},
		{counters->overnested_frames,
		 "nested in more than " G_STRINGIFY(
			 WEIR_MAX_WRAPPERS) " tunnel and mirror headers, which is the limit, and "
					    "left out"},
		{counters->malformed_frames, "malformed, and left out"},
		{counters->long_udp_frames, "malformed only by a UDP length that is too large, as "
					    "when a switch has trimmed a frame"},
		{counters->other_control_frames, "MAC control but not a valid pause, and left out"},
		{counters->backward_time_frames,
		 "stamped earlier than the one before, so rates and pause times may be off"},
		{weir_tracker_untracked_frames(&analysis->tracker),
		 "in flows whose earlier PSNs weir no longer had, so the counts that depend on "
		 "PSNs may be too low"},
		{analysis->lldp.unlisted_frames,
		 "beyond weir's limit on LLDP changes, and counted only in the totals"},
		{analysis->connections.unlisted_frames,
		 "RDMA CM beyond weir's limit on connections, and counted only in the totals"},
		{analysis->connections.cut_frames,
		 "RDMA CM but cut too short to decode, and counted only in the totals"},
		{counters->untracked_pause_frames,
		 "beyond weir's limit on sources of pauses, and counted only in the totals"},
	};
	json_t *json = json_array();

	warn_of_whole_capture(json, analysis);
	for (size_t i = 0; i < WEIR_DIM(causes); i++) {
		if (causes[i].frames > 0)
			json_array_append_new(
				json,
				json_sprintf("%" PRIu64 " %s %s", causes[i].frames,
					     causes[i].frames == 1 ? "frame is" : "frames are",
					     causes[i].text));
	}
	return json;
}

static void withhold_zero(json_t *counts, const char *key)
{
	const json_t *count = json_object_get(counts, key);

	if (json_is_integer(count) && json_integer_value(count) == 0)
		json_object_set_new(counts, key, json_null());
}

/* A count of zero becomes "unknown" if the snap length hid some of what it counts. */
static json_t *withhold_unproven_zero(const struct weir_analysis *analysis, json_t *counts)
{
	const struct weir_counter_list *feedback = &weir_feedback_counter_list;

	if (analysis->counters.icrc_checked_frames != roce_frames(analysis))
		withhold_zero(counts, "icrc_errors");
	if (analysis->counters.crc_unchecked_frames > 0)
		withhold_zero(counts, "crc_errors");
	for (size_t i = 0; analysis->counters.cut_ack_frames > 0 && i < feedback->count; i++) {
		if (strcmp(feedback->info[i].name, "cnps") == 0)
			continue;
		withhold_zero(counts, feedback->info[i].name);
		withhold_zero(json_object_get(counts, "received"), feedback->info[i].name);
	}
	return counts;
}

static json_t *flow_json(const void *context, json_int_t index)
{
	const struct weir_analysis *analysis = context;
	const struct weir_flow *flow = &analysis->tracker.flows[index];
	json_t *json = weir_flow_json(flow, analysis->earliest_ns);
	const int32_t src_qpn =
		flow->peer == NULL && !flow->key.is_uet
			? weir_seen_connections_source_qpn(&analysis->connections, flow)
			: -1;

	/* RDMA CM names the source QP even if no frame came back from the other. */
	if (src_qpn >= 0)
		json_object_update_new(json,
				       json_pack("{si ss}", "src_qpn", src_qpn, "paired_by", "cm"));
	return withhold_unproven_zero(analysis, json);
}

/* The flows that the HTML page shows are whole. The rest are lazy: their index in the tracker. */
static json_t *flows_json(const struct weir_analysis *analysis)
{
	json_t *json = json_array();

	for (uint32_t i = 0; i < analysis->tracker.flow_count; i++) {
		const bool is_shown = json_array_size(json) < WEIR_HTML_MAX_ROWS;

		if (analysis->tracker.flows[i].counters.frames > 0)
			json_array_append_new(json,
					      is_shown ? flow_json(analysis, i) : json_integer(i));
	}
	return json;
}

/* A network that damaged every frame would carry no conversation to capture. */
static void settle_icrcs(struct weir_analysis *analysis)
{
	analysis->suspects_icrcs = !analysis->has_right_icrc && analysis->icrc_errors.count > 1;
	if (!analysis->suspects_icrcs)
		return;
	weir_tracker_free(&analysis->tracker);
	analysis->tracker = analysis->trusting;
	analysis->trusting = (struct weir_tracker){0};
}

void weir_analysis_finish(struct weir_analysis *analysis)
{
	const struct weir_analysis_counters *counters = &analysis->counters;
	const char *verdict = "pass";
	json_t *reasons = json_array();

	if (analysis->icrc_errors.count > 0) {
		verdict = "fail";
		json_array_append_new(reasons, json_string("frames have a wrong ICRC"));
	} else if (analysis->crc_errors.count > 0) {
		verdict = "fail";
		json_array_append_new(reasons, json_string("frames have a wrong UET CRC"));
	} else if (roce_frames(analysis) + counters->uet_frames + counters->pfc_frames +
			   counters->link_pause_frames + counters->lldp_frames ==
		   0) {
		verdict = "invalid";
		json_array_append_new(reasons, json_string("the capture has no RoCE, UET, pause or "
							   "LLDP frame that weir can read"));
	}
	settle_icrcs(analysis);
	weir_tracker_finish_pairing(&analysis->tracker);
	analysis->report = json_pack(
		"{si ss ss so so so so so so so}", "format", FORMAT, "version", WEIR_VERSION,
		"verdict", verdict, "reasons", reasons, "warnings", warnings_json(analysis),
		"capture", withhold_unproven_zero(analysis, capture_json(analysis)), "flows",
		flows_json(analysis), "pauses", pauses_json(&analysis->pauses), "lldp",
		json_incref(analysis->lldp.list), "connections",
		weir_seen_connections_json(&analysis->connections, analysis->earliest_ns));
	analysis->flows = (struct weir_lazy_rows){json_object_get(analysis->report, "flows"),
						  flow_json, analysis};
}
