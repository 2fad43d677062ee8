/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/lldp.h"

#include <ctype.h>

#include "base/macros.h"
#include "flow/report.h"
#include "result/address_json.h"
#include "text/json_text.h"

#define MAC_BYTES 6

/* Some senders end a text with a NUL, so it is cut there. */
static json_t *text_json(const struct weir_lldp_text *text)
{
	return text->length > 0 ? weir_json_text("%.*s", text->length, (const char *)text->bytes)
				: json_null();
}

static json_t *id_json(const struct weir_lldp_id *id, unsigned int mac_subtype,
		       unsigned int address_subtype)
{
	const struct weir_lldp_text *text = &id->text;
	const struct weir_ip ip = weir_lldp_address(text->bytes, text->length);
	char hex[3 * WEIR_LLDP_TEXT_BYTES + 1] = "";
	bool printable = true;

	if (id->subtype == mac_subtype && text->length == MAC_BYTES)
		return weir_mac_json(weir_get_mac(text->bytes));
	if (id->subtype == address_subtype && ip.version != 0)
		return weir_ip_json(ip);
	for (size_t i = 0; i < text->length; i++) {
		printable &= isprint(text->bytes[i]) != 0;
		snprintf(hex + 3 * i, sizeof(hex) - 3 * i, ":%02x", text->bytes[i]);
	}
	return printable ? text_json(text) : json_string(hex + 1);
}

static json_t *capabilities_json(unsigned int mask)
{
	static const char *const names[] = {
		"other",  "repeater", "bridge", "access-point", "router",	  "telephone",
		"docsis", "station",  "c-vlan", "s-vlan",	"two-port-relay",
	};
	json_t *array = json_array();

	WEIR_FOR_EACH_BIT(bit, mask % (1U << WEIR_DIM(names)))
		json_array_append_new(array, json_string(names[bit]));
	return array;
}

static json_t *priorities_json(unsigned int mask)
{
	json_t *array = json_array();

	WEIR_FOR_EACH_BIT(p, mask)
		json_array_append_new(array, json_integer(p));
	return array;
}

static json_t *numbers_json(const uint8_t numbers[WEIR_ETS_CLASSES])
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < WEIR_ETS_CLASSES; i++)
		json_array_append_new(array, json_integer(numbers[i]));
	return array;
}

static json_t *name_json(const char *const *names, size_t count, unsigned int code)
{
	return code < count && names[code] != NULL ? json_string(names[code])
						   : json_sprintf("reserved-%u", code);
}

static json_t *tables_json(const struct weir_ets *ets)
{
	static const char *const names[] = {
		[WEIR_ETS_STRICT] = "strict",
		[WEIR_ETS_CREDIT_SHAPER] = "credit-shaper",
		[WEIR_ETS_WEIGHTED] = "ets",
		[WEIR_ETS_VENDOR] = "vendor",
	};
	json_t *algorithms = json_array();

	for (unsigned int i = 0; i < WEIR_ETS_CLASSES; i++)
		json_array_append_new(algorithms,
				      name_json(names, WEIR_DIM(names), ets->algorithms[i]));
	return json_pack("{so so so}", "traffic_classes", numbers_json(ets->classes), "percents",
			 numbers_json(ets->percents), "algorithms", algorithms);
}

static json_t *ets_json(const struct weir_lldpdu *pdu)
{
	if (!pdu->has_ets)
		return json_null();
	return weir_json_joined(json_pack("{sb sb si}", "willing", pdu->ets_willing,
					  "credit_shaper", pdu->credit_shaper,
					  "max_traffic_classes", pdu->max_classes),
				tables_json(&pdu->ets));
}

static json_t *pfc_json(const struct weir_lldpdu *pdu)
{
	if (!pdu->has_pfc)
		return json_null();
	return json_pack("{sb sb si so}", "willing", pdu->pfc_willing, "macsec_bypass",
			 pdu->macsec_bypass, "max_traffic_classes", pdu->max_pfc_classes,
			 "priorities", priorities_json(pdu->pfc));
}

static json_t *applications_json(const struct weir_lldpdu *pdu)
{
	static const char *const names[] = {
		[WEIR_SELECTOR_ETHER_TYPE] = "ethertype",
		[WEIR_SELECTOR_TCP] = "tcp",
		[WEIR_SELECTOR_UDP] = "udp",
		[WEIR_SELECTOR_PORT] = "port",
		[WEIR_SELECTOR_DSCP] = "dscp",
	};
	json_t *array = pdu->has_applications ? json_array() : json_null();

	for (unsigned int i = 0; i < pdu->application_count; i++) {
		const struct weir_application *entry = &pdu->applications[i];

		json_array_append_new(
			array, json_pack("{so si si}", "selector",
					 name_json(names, WEIR_DIM(names), entry->selector),
					 "protocol", entry->protocol, "priority", entry->priority));
	}
	return array;
}

json_t *weir_lldpdu_json(const struct weir_lldpdu *pdu)
{
	json_t *sender =
		json_pack("{so so si so si si}", "mac", weir_mac_json(pdu->src_mac), "chassis_id",
			  id_json(&pdu->chassis, WEIR_LLDP_CHASSIS_MAC, WEIR_LLDP_CHASSIS_ADDRESS),
			  "chassis_id_subtype", pdu->chassis.subtype, "port_id",
			  id_json(&pdu->port, WEIR_LLDP_PORT_MAC, WEIR_LLDP_PORT_ADDRESS),
			  "port_id_subtype", pdu->port.subtype, "ttl_s", pdu->ttl_s);
	json_t *system =
		json_pack("{so so so so so}", "port_description", text_json(&pdu->port_description),
			  "system_name", text_json(&pdu->system_name), "system_description",
			  text_json(&pdu->system_description), "capabilities",
			  capabilities_json(pdu->capabilities), "management_ip",
			  weir_ip_json(pdu->management));
	json_t *dcbx =
		json_pack("{so so so so sb}", "pfc", pfc_json(pdu), "ets", ets_json(pdu),
			  "ets_recommendation",
			  pdu->has_recommendation ? tables_json(&pdu->recommendation) : json_null(),
			  "applications", applications_json(pdu), "cee", pdu->has_cee);

	return weir_json_joined(weir_json_joined(sender, system), dcbx);
}

static json_t *feature_json(const struct weir_dcbx_outcome *outcome, json_t *settings)
{
	static const char *const states[] = {
		[WEIR_DCBX_OWN] = "own",	   [WEIR_DCBX_AGREED] = "agreed",
		[WEIR_DCBX_ADOPTED] = "adopted",   [WEIR_DCBX_PENDING] = "pending",
		[WEIR_DCBX_MISMATCH] = "mismatch",
	};

	return weir_json_joined(
		json_pack("{ss ss?}", "state", states[outcome->state], "reason", outcome->reason),
		settings);
}

static json_t *dcbx_json(const struct weir_lldp_status *status)
{
	const struct weir_dcbx *dcbx = &status->dcbx;
	bool mismatch = false;

	if (!status->has_dcbx)
		return json_null();
	for (unsigned int feature = 0; feature < WEIR_DCBX_FEATURES; feature++)
		mismatch |= dcbx->outcomes[feature].state == WEIR_DCBX_MISMATCH;
	return json_pack(
		"{sb sb so so so}", "willing", status->willing, "mismatch", mismatch, "pfc",
		feature_json(&dcbx->outcomes[WEIR_DCBX_PFC],
			     json_pack("{so}", "priorities", priorities_json(dcbx->pfc))),
		"ets", feature_json(&dcbx->outcomes[WEIR_DCBX_ETS], tables_json(&dcbx->ets)),
		"application",
		feature_json(&dcbx->outcomes[WEIR_DCBX_APPLICATION],
			     json_pack("{si si}", "roce_priority", dcbx->roce_priority, "roce_dscp",
				       dcbx->roce_dscp)));
}

json_t *weir_lldp_status_json(const struct weir_lldp_status *status)
{
	json_t *neighbours = json_array();

	for (unsigned int i = 0; i < status->neighbour_count; i++)
		json_array_append_new(
			neighbours, weir_json_joined(weir_lldpdu_json(&status->neighbours[i]),
						     json_pack("{sf}", "heard_s",
							       weir_seconds(status->heard_ps[i]))));
	return json_pack("{si so sI so}", "neighbour_count", (int)status->neighbour_count,
			 "neighbours", neighbours, "ignored_frames",
			 (json_int_t)status->ignored_frames, "dcbx", dcbx_json(status));
}
