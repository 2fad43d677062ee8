/* SPDX-License-Identifier: BSD-3-Clause */
/* What results and the API show of the speakers. */
#include "base/wall_clock.h"
#include "bgp/state.h"

static json_t *session_json(const struct weir_speaker *speaker, uint32_t index)
{
	const struct weir_bgp_neighbour *neighbour = &speaker->spec->neighbours[index];
	const struct weir_bgp_session *session = &speaker->sessions[index];
	const uint32_t port = speaker->spec->interfaces[neighbour->interface].port;
	char name[WEIR_IP_TEXT_BYTES];

	return json_pack("{s:s, s:s, s:o?, s:s, s:I, s:I, s:I}", "port",
			 speaker->bgp->options.lab->ports[port].name, "neighbour",
			 weir_bgp_neighbour_name(speaker->spec, neighbour, name), "asn",
			 session->asn != 0 ? json_integer(session->asn) : NULL, "state",
			 weir_bgp_state_name(session->state), "received_prefixes",
			 (json_int_t)session->received.prefixes, "sent_prefixes",
			 (json_int_t)session->sent.prefixes, "flaps", (json_int_t)session->flaps);
}

static json_t *speaker_json(const struct weir_speaker *speaker)
{
	const struct weir_bgp_spec *spec = speaker->spec;
	json_t *sessions = json_array();
	json_int_t established = 0;
	char router_id[WEIR_IP_TEXT_BYTES];

	for (uint32_t i = 0; i < spec->neighbour_count; i++) {
		established += speaker->sessions[i].state == WEIR_BGP_ESTABLISHED;
		json_array_append_new(sessions, session_json(speaker, i));
	}

	json_t *report = json_pack(
		"{s:I, s:s, s:b, s:I, s:b, s:I, s:o}", "asn", (json_int_t)spec->asn, "router_id",
		weir_ip_format(&spec->router_id, router_id), "frr_runs",
		weir_vty_is_open(&speaker->vty), "frr_exits", (json_int_t)speaker->frr_exits,
		"converged", weir_speaker_has_converged(speaker, weir_wall_s()),
		"established_sessions", established, "sessions", sessions);

	if (!spec->is_tester)
		json_object_update_new(
			report,
			json_pack("{s:I, s:I, s:b, s:I, s:I}", "routes",
				  (json_int_t)speaker->learned.entries->len, "ignored_routes",
				  (json_int_t)speaker->learned.ignored_routes, "keeps_routes",
				  speaker->keeps_routes_until_s != 0, "table_updates",
				  (json_int_t)speaker->updates, "netlink_overruns",
				  (json_int_t)speaker->listener.overruns));
	return report;
}

json_t *weir_bgp_report(const struct weir_bgp *bgp, uint32_t node)
{
	for (uint32_t i = 0; bgp != NULL && i < bgp->speaker_count; i++) {
		if (bgp->speakers[i].spec->node == node)
			return speaker_json(&bgp->speakers[i]);
	}
	return NULL;
}

void weir_bgp_annotate(const struct weir_bgp *bgp, json_t *result)
{
	for (uint32_t i = 0; bgp != NULL && i < bgp->speaker_count; i++) {
		const struct weir_speaker *speaker = &bgp->speakers[i];

		json_object_set_new(
			json_object_get(json_object_get(result, "nodes"), speaker->spec->name),
			"bgp", speaker_json(speaker));
	}
}
