/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/liveness.h"

#include "base/macros.h"
#include "result/address_json.h"

static const char *state_name(enum weir_bfd_state state)
{
	static const char *const names[] = {"admin-down", "down", "init", "up"};

	return names[state];
}

/* RFC 5880, 4.1. */
static const char *diagnostic_name(unsigned int code)
{
	static const char *const names[] = {
		"none",
		"detection-time-expired",
		"echo-failed",
		"neighbour-signalled-down",
		"forwarding-plane-reset",
		"path-down",
		"concatenated-path-down",
		"administratively-down",
		"reverse-concatenated-path-down",
	};

	return code < WEIR_DIM(names) ? names[code] : "reserved";
}

json_t *weir_bfd_status_json(const struct weir_bfd_status *status)
{
	return json_pack("{ss ss ss ss so so sb sf so sf}", "state", state_name(status->state),
			 "diagnostic", diagnostic_name(status->diagnostic), "neighbour_state",
			 state_name(status->remote_state), "neighbour_diagnostic",
			 diagnostic_name(status->remote_diagnostic), "address",
			 weir_ip_json(status->source), "neighbour", weir_ip_json(status->neighbour),
			 "micro", status->is_micro, "tx_interval_s",
			 weir_seconds(status->tx_interval_ps), "detection_s",
			 status->detection_ps != 0 ? json_real(weir_seconds(status->detection_ps))
						   : json_null(),
			 "changed_s", weir_seconds(status->changed_ps));
}

static json_t *info_json(const struct weir_lacp_info *info)
{
	static const char *const names[] = {"active",	  "fast",	  "aggregation", "in-sync",
					    "collecting", "distributing", "defaulted",	 "expired"};
	json_t *flags = json_array();

	WEIR_FOR_EACH_BIT(bit, info->state)
		json_array_append_new(flags, json_string(names[bit]));
	return json_pack("{so si si si so}", "system", weir_mac_json(info->system),
			 "system_priority", info->system_priority, "key", info->key, "port",
			 info->port, "flags", flags);
}

json_t *weir_lacp_status_json(const struct weir_lacp_status *status, const char *lag)
{
	const bool has_partner = (status->actor.state & WEIR_LACP_DEFAULTED) == 0;

	return json_pack("{ss ss ss? so so sf}", "lag", lag, "state",
			 status->reason == NULL ? "up" : "down", "reason", status->reason, "actor",
			 info_json(&status->actor), "partner",
			 has_partner ? info_json(&status->partner) : json_null(), "changed_s",
			 weir_seconds(status->changed_ps));
}
