/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The report as JSON. jansson passes a failure upwards: a NULL part makes the call that takes it
 * fail, and that call releases the other parts.
 */
#include "analyze/analysis.h"

#include <inttypes.h>

#define FORMAT 1

static double seconds(uint64_t span_ns)
{
	return (double)span_ns / 1e9;
}

static json_t *unless_failed(json_t *json, int failed)
{
	if (failed == 0)
		return json;
	json_decref(json);
	return NULL;
}

/* Adds the counters that `object` does not have yet. */
static json_t *with_counters(json_t *object, const struct weir_counter_list *list,
			     const void *counters)
{
	int failed = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (json_object_get(object, list->info[i].name) == NULL)
			failed |= json_object_set_new(
				object, list->info[i].name,
				json_integer((json_int_t)weir_counter_get(counters, i)));
	}
	return unless_failed(object, failed);
}

static json_t *joined(json_t *object, json_t *more)
{
	return unless_failed(object, json_object_update_new(object, more));
}

static json_t *integer_if(bool known, json_int_t value)
{
	return known ? json_integer(value) : json_null();
}

static const char *transport_name(int transport)
{
	switch (transport) {
	case WEIR_TRANSPORT_RC:
		return "RC";
	case WEIR_TRANSPORT_UC:
		return "UC";
	case WEIR_TRANSPORT_UD:
		return "UD";
	default:
		return NULL;
	}
}

/* The first frame only starts the clock, so evenly spaced frames give their true rate. */
static json_t *rate_json(const struct weir_flow *flow)
{
	double bits = 8.0 * (double)(flow->counters.payload_bytes - flow->first_payload_bytes);
	uint64_t span_ns = flow->latest_ns - flow->earliest_ns;

	return span_ns > 0 ? json_real(bits / seconds(span_ns)) : json_null();
}

static json_t *peer_json(const struct weir_flow *flow)
{
	static const char *const pairings[] = {
		[WEIR_PAIRED_BY_PSN] = "psn",
		[WEIR_PAIRED_BY_PORT] = "port",
		[WEIR_PAIRED_BY_ELIMINATION] = "elimination",
	};
	const struct weir_flow *peer = flow->peer;

	if (peer == NULL)
		return json_pack("{sn sn sn}", "src_qp", "paired_by", "received");
	return json_pack(
		"{si ss so}", "src_qp", (int)peer->key.qpn, "paired_by", pairings[flow->pairing],
		"received",
		with_counters(json_object(), &weir_feedback_counter_list, &peer->feedback));
}

static json_t *flow_json(const struct weir_flow *flow, uint64_t origin_ns)
{
	const struct weir_flow_key *key = &flow->key;
	char src[WEIR_IP_TEXT_BYTES], dst[WEIR_IP_TEXT_BYTES];
	uint32_t pmtu_bytes = weir_flow_pmtu_bytes(flow);
	json_t *json = json_pack(
		"{ss ss so so si ss? si so sf sf so}", "src", weir_ip_format(&key->src, src), "dst",
		weir_ip_format(&key->dst, dst), "vlan", integer_if(key->vlan != 0, key->vlan),
		"outer_vlan", integer_if(key->outer_vlan != 0, key->outer_vlan), "dst_qp",
		(int)key->qpn, "transport", transport_name(flow->transport), "dscp", flow->dscp,
		"pmtu_bytes", integer_if(pmtu_bytes != 0, pmtu_bytes), "start_s",
		seconds(flow->earliest_ns - origin_ns), "duration_s",
		seconds(flow->latest_ns - flow->earliest_ns), "rate_bps", rate_json(flow));

	json = with_counters(json, &weir_flow_counter_list, &flow->counters);
	json = with_counters(json, &weir_feedback_counter_list, &flow->feedback);
	return joined(json, peer_json(flow));
}

static json_t *flows_json(const struct weir_analysis *analysis)
{
	json_t *flows = json_array();
	int failed = 0;

	for (uint32_t i = 0; i < analysis->tracker.flow_count; i++)
		failed |= json_array_append_new(
			flows, flow_json(&analysis->tracker.flows[i], analysis->earliest_ns));
	return unless_failed(flows, failed);
}

static json_t *pause_json(const struct weir_pause_source *source, unsigned int index)
{
	const struct weir_pause_timer *timer = &source->timers[index];
	bool pfc = index != WEIR_LINK_PAUSE_TIMER;
	char mac[WEIR_MAC_TEXT_BYTES];
	json_t *json = json_pack("{ss ss so sf sf}", "src", weir_mac_format(source->mac, mac),
				 "kind", pfc ? "pfc" : "link", "priority", integer_if(pfc, index),
				 "paused_s", weir_seconds(timer->paused_ps), "longest_pause_s",
				 weir_seconds(weir_pause_longest_ps(timer)));

	return with_counters(json, &weir_pause_counter_list, &timer->counters);
}

static json_t *pauses_json(const struct weir_pauses *pauses)
{
	json_t *json = json_array();
	int failed = 0;

	for (uint32_t i = 0; i < pauses->source_count; i++) {
		const struct weir_pause_source *source = &pauses->sources[i];

		for (unsigned int index = 0; index < WEIR_DIM(source->timers); index++) {
			if (source->timers[index].counters.frames > 0)
				failed |= json_array_append_new(json, pause_json(source, index));
		}
	}
	return unless_failed(json, failed);
}

static json_t *frame_list_json(const struct weir_frame_list *list)
{
	json_t *json = json_array();
	int failed = 0;

	for (uint32_t i = 0; i < list->count; i++)
		failed |= json_array_append_new(json, json_integer((json_int_t)list->numbers[i]));
	return unless_failed(json, failed);
}

static json_t *capture_json(const struct weir_analysis *analysis)
{
	struct weir_flow_counters counters;
	struct weir_feedback_counters feedback;
	json_t *json =
		with_counters(json_object(), &weir_analysis_counter_list, &analysis->counters);

	weir_tracker_totals(&analysis->tracker, &counters, &feedback);
	json = with_counters(json, &weir_flow_counter_list, &counters);
	json = with_counters(json, &weir_feedback_counter_list, &feedback);
	return joined(json,
		      json_pack("{sI sf sI sb sb so so}", "untracked_frames",
				(json_int_t)analysis->tracker.untracked.counters.frames,
				"duration_s", seconds(analysis->latest_ns - analysis->earliest_ns),
				"speed_bps", (json_int_t)analysis->pauses.speed_bps,
				"speed_assumed", analysis->speed_assumed, "cut_off",
				analysis->cut_off, "first_icrc_errors",
				frame_list_json(&analysis->icrc_errors), "first_malformed",
				frame_list_json(&analysis->malformed)));
}

static json_t *warnings_json(const struct weir_analysis *analysis)
{
	const struct weir_analysis_counters *counters = &analysis->counters;
	const struct {
		uint64_t frames;
		const char *text;
	} causes[] = {
		{counters->roce_frames - counters->icrc_checked_frames,
		 "cut by the snap length, with the ICRC unchecked"},
		{counters->cut_header_frames,
		 "cut by the snap length within the headers, and left out"},
		{counters->malformed_frames, "malformed, and left out"},
		{counters->other_control_frames, "of MAC control but no valid pause, and left out"},
		{counters->roce_v1_frames, "of RoCEv1, which is only counted"},
		{counters->backward_time_frames,
		 "stamped earlier than the one before, so rates and pause times may be off"},
		{analysis->tracker.untracked.counters.frames,
		 "beyond the limit on flows, and only in the totals"},
		{counters->untracked_pause_frames,
		 "beyond the limit on pausing stations, and only in the totals"},
	};
	json_t *json = json_array();
	int failed = 0;

	if (analysis->cut_off)
		failed |= json_array_append_new(
			json,
			json_sprintf("the file is cut off after frame %" PRIu64, counters->frames));
	if (analysis->tracker.skipped_searches > 0)
		failed |= json_array_append_new(
			json,
			json_string("two hosts have so many QPs that some may be left unpaired"));
	if (counters->roce_frames == 0)
		failed |= json_array_append_new(json, json_string("no RoCEv2 frame was found"));
	for (size_t i = 0; i < WEIR_DIM(causes); i++) {
		if (causes[i].frames > 0)
			failed |= json_array_append_new(
				json,
				json_sprintf("%" PRIu64 " %s %s", causes[i].frames,
					     causes[i].frames == 1 ? "frame is" : "frames are",
					     causes[i].text));
	}
	return unless_failed(json, failed);
}

json_t *weir_analysis_report(struct weir_analysis *analysis)
{
	weir_tracker_settle(&analysis->tracker);
	return json_pack("{si ss ss so so so so}", "format", FORMAT, "version", WEIR_VERSION,
			 "verdict", analysis->icrc_errors.count > 0 ? "fail" : "pass", "warnings",
			 warnings_json(analysis), "capture", capture_json(analysis), "flows",
			 flows_json(analysis), "pauses", pauses_json(&analysis->pauses));
}
