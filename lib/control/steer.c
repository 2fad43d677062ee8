/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that show and change the lab. */
#include "control/call.h"
#include "control/outranked.h"
#include "live/change.h"
#include "stats/log.h"

int weir_get_lab(struct weir_call *call)
{
	const struct weir_settings *settings = &call->control->settings;

	json_object_update_new(call->answer, json_pack("{s:O, s:O}", "settings",
						       call->control->spec->lab_settings, "set",
						       settings->changed));
	return 0;
}

int weir_post_set(struct weir_call *call)
{
	json_t *overrides;
	int rc = weir_call_unpack(call, "{s:o}", "set", &overrides);

	rc = rc ?: weir_call_check_overrides(call, overrides, 1);
	rc = rc ?: weir_settings_set(call->control, overrides, call->err);
	if (rc != 0)
		return rc;

	json_t *warnings = json_array();

	for (size_t i = 0; i < json_array_size(overrides); i++)
		weir_warn_if_outranked(warnings, call->control->spec->lab_settings,
				       json_string_value(json_array_get(overrides, i)));
	json_object_set_new(call->answer, "warnings", warnings);
	return 0;
}

int weir_post_reload(struct weir_call *call)
{
	return weir_call_unpack(call, "{}") ?: weir_control_reload(call->control, call->err);
}

int weir_post_link(struct weir_call *call)
{
	const char *name;
	int up;
	int rc = weir_call_unpack(call, "{s:s, s:b}", "port", &name, "up", &up);

	rc = rc ?: weir_call_select_port(call, name);
	if (rc != 0)
		return rc;

	const struct weir_log_entry entry = {
		.time_ps = weir_live_now_ps(call->live),
		.port = &call->lab->ports[call->first_port],
		.detail = up ? "up" : "down",
		.kind = WEIR_LOG_link_set,
	};

	weir_network_read_logs(&call->live->network);
	rc = weir_live_set_link(call->live, call->first_port, up, call->err);
	if (rc == 0)
		weir_network_log(&call->live->network, weir_log_entry_json(call->lab, &entry));
	return rc;
}
