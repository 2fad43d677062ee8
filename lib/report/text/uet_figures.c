/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/uet_figures.h"

#include <glib.h>

static const char *protocol_of(const json_t *settings)
{
	return json_string_value(
		json_object_get(json_object_get(settings, "transport"), "protocol"));
}

static bool is_uet(const json_t *result, const char *name, const json_t *job)
{
	const json_t *profile = json_object_get(result, "profile");
	const json_t *own = json_object_get(json_object_get(profile, "jobs"), name);
	const char *protocol = protocol_of(own) ?: protocol_of(profile) ?: "rc";

	/* A job that sends no messages, such as a stream, ignores the profile's transport. */
	return json_object_get(job, "offered_bytes") != NULL &&
	       g_ascii_strcasecmp(protocol, "uet") == 0;
}

bool weir_result_has_uet(json_t *result)
{
	const char *name;
	json_t *job;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		if (is_uet(result, name, job))
			return true;
	}
	return false;
}

/* Replaces a member of `parent` with a shallow copy, which it returns. */
static json_t *copy_member(json_t *parent, const char *name)
{
	json_t *copy = json_copy(json_object_get(parent, name));

	json_object_set_new(parent, name, copy);
	return copy;
}

json_t *weir_result_without_uet_cnps(json_t *result)
{
	if (!weir_result_has_uet(result))
		return json_incref(result);

	json_t *shown = json_copy(result), *jobs = copy_member(shown, "jobs"), *job;
	bool all_are_uet = true;
	const char *name;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		if (is_uet(result, name, job))
			json_object_del(copy_member(jobs, name), "cnp_rx_frames");
		else
			all_are_uet = false;
	}
	if (all_are_uet)
		json_object_del(copy_member(shown, "totals"), "cnp_tx_frames");
	return shown;
}
