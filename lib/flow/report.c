/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/report.h"

#include "wire/uet.h"

json_t *weir_json_with_counters(json_t *object, const struct weir_counter_list *list,
				const void *counters)
{
	for (size_t i = 0; i < list->count; i++) {
		if (json_object_get(object, list->info[i].name) == NULL)
			json_object_set_new(
				object, list->info[i].name,
				json_integer((json_int_t)weir_counter_get(counters, i)));
	}
	return object;
}

static const char *transport_name(int transport)
{
	switch (transport) {
	case WEIR_TRANSPORT_RC:
		return "RC";
	case WEIR_TRANSPORT_XRC:
		return "XRC";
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

	return span_ns > 0 ? json_real(bits / weir_ns_seconds(span_ns)) : json_null();
}

static json_t *peer_json(const struct weir_flow *flow)
{
	static const char *const pairings[] = {
		[WEIR_PAIRED_BY_PSN] = "psn",
		[WEIR_PAIRED_BY_PORT] = "port",
		[WEIR_PAIRED_BY_ELIMINATION] = "elimination",
		[WEIR_PAIRED_BY_CM] = "cm",
	};
	const struct weir_flow *peer = flow->peer;

	if (peer == NULL)
		return json_pack("{sn sn sn}", "src_qpn", "paired_by", "received");
	return json_pack("{si ss so}", "src_qpn", (int)peer->key.qpn, "paired_by",
			 pairings[flow->pairing], "received",
			 weir_json_with_counters(json_object(), &weir_feedback_counter_list,
						 &peer->feedback));
}

/* The keys of a PDC, and those of RoCE's that it has otherwise. Its feedback is all its own. */
static json_t *pdc_json(const struct weir_flow *flow)
{
	const struct weir_seen_pdc *pdc = &flow->pdc;
	const bool is_ordered =
		pdc->request_type == WEIR_PDS_ROD || pdc->request_type == WEIR_PDS_ROD_CC;
	json_t *json = json_pack("{ss sn sn sn sn sn sn si so si so}", "transport",
				 pdc->request_type == 0 ? "UET"
				 : is_ordered		? "UET ROD"
							: "UET RUD",
				 "roce_version", "src_qpn", "dst_qpn", "paired_by", "psn_gaps",
				 "missing_frames", "src_pdc", (int)flow->key.qpn, "dst_pdc",
				 weir_json_integer_if(pdc->has_target_id, pdc->target_id),
				 "entropy_values", pdc->entropy_count, "received",
				 weir_json_with_counters(json_object(), &weir_feedback_counter_list,
							 &flow->feedback));

	return weir_json_with_counters(json, &weir_pdc_counter_list, &pdc->counters);
}

json_t *weir_flow_json(const struct weir_flow *flow, uint64_t origin_ns)
{
	const struct weir_flow_key *key = &flow->key;
	char src[WEIR_IP_TEXT_BYTES], dst[WEIR_IP_TEXT_BYTES];
	uint32_t pmtu_bytes = weir_flow_pmtu_bytes(flow);
	json_t *json = json_pack(
		"{ss ss so so so si si ss? si so sf sf so}", "src_ip",
		weir_ip_format(&key->src, src), "dst_ip", weir_ip_format(&key->dst, dst), "vlan",
		weir_json_integer_if(key->vlan != 0, key->vlan), "outer_vlan",
		weir_json_integer_if(key->outer_vlan != 0, key->outer_vlan), "vni",
		weir_json_integer_if(key->vni != 0, key->vni), "roce_version",
		key->is_roce_v1 ? 1 : 2, "dst_qpn", (int)key->qpn, "transport",
		transport_name(flow->transport), "dscp", flow->dscp, "pmtu_bytes",
		weir_json_integer_if(pmtu_bytes != 0, pmtu_bytes), "start_s",
		weir_ns_seconds(flow->earliest_ns - origin_ns), "duration_s",
		weir_ns_seconds(flow->latest_ns - flow->earliest_ns), "rate_bps", rate_json(flow));

	json = weir_json_with_counters(json, &weir_flow_counter_list, &flow->counters);
	json = weir_json_with_counters(json, &weir_feedback_counter_list, &flow->feedback);
	return weir_json_joined(json, key->is_uet ? pdc_json(flow) : peer_json(flow));
}

json_t *weir_flows_json(const struct weir_tracker *tracker, uint64_t origin_ns)
{
	json_t *flows = json_array();

	for (uint32_t i = 0; i < tracker->flow_count; i++) {
		if (tracker->flows[i].counters.frames > 0)
			json_array_append_new(flows, weir_flow_json(&tracker->flows[i], origin_ns));
	}
	return flows;
}

json_t *weir_json_with_flow_totals(json_t *object, const struct weir_tracker *tracker)
{
	const struct weir_pdc_counters of_pdcs = weir_tracker_pdc_totals(tracker);
	struct weir_flow_counters counters;
	struct weir_feedback_counters feedback;

	weir_tracker_totals(tracker, &counters, &feedback);
	object = weir_json_with_counters(object, &weir_flow_counter_list, &counters);
	object = weir_json_with_counters(object, &weir_feedback_counter_list, &feedback);
	object = weir_json_with_counters(object, &weir_pdc_counter_list, &of_pdcs);
	return weir_json_joined(
		object,
		json_pack("{sI sI}", "aged_flows", (json_int_t)tracker->unlisted.aged_flows,
			  "untracked_frames", (json_int_t)weir_tracker_untracked_frames(tracker)));
}
