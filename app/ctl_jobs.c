/* SPDX-License-Identifier: BSD-3-Clause */
/* weir ctl load, start, stop and result: the orders that weir serve takes. */
#include <glib.h>
#include <unistd.h>

#include "config/syntax.h"
#include "control/cli/client.h"
#include "ctl.h"
#include "outputs.h"
#include "report/text/summary.h"
#include "shipped.h"

/* Between two looks at jobs whose hosts are looking for their neighbours. */
#define START_POLL_US 500

int weir_ctl_load(const struct weir_ctl *ctl)
{
	const char *operand = ctl->operands[0];
	char found[PATH_MAX];
	g_autofree char *text = NULL;
	json_t *answer;
	int status = weir_shipped_resolve_one(WEIR_SHIPPED_PROFILE, &operand, found,
					      ctl->options->quiet, ctl->err);
	/* The running weir has a working folder of its own, and cannot read our pipes. */
	g_autofree char *folder = g_get_current_dir();
	g_autofree char *path = g_path_is_absolute(operand)
					? g_strdup(operand)
					: g_build_filename(folder, operand, NULL);

	if (status == 0 && (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
			    g_str_has_prefix(path, "/dev/") || g_str_has_prefix(path, "/proc/")))
		status = weir_syntax_read_text(operand, &text, ctl->err);
	if (status != 0)
		return status;
	status = weir_ctl_post(
		ctl, "/v1/jobs/load",
		json_pack("{s:s, s:s*, s:o}", "file", path, "text", text, "set",
			  weir_ctl_texts(ctl->options->overrides, ctl->options->override_count)),
		&answer);
	return weir_ctl_report(ctl, status, NULL, answer);
}

static int post_job(const struct weir_ctl *ctl, const char *route, json_t **answer)
{
	return weir_ctl_post(ctl, route,
			     ctl->count > 0 ? json_pack("{s:s}", "job", ctl->operands[0])
					    : json_object(),
			     answer);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* The row of the job that was ordered to start; for all, a row of the profile loaded last. */
static const json_t *find_started(const struct weir_ctl *ctl, const json_t *answer)
{
	const json_t *rows = json_object_get(answer, "jobs");

	for (size_t i = json_array_size(rows); i-- > 0;) {
		if (ctl->count == 0 ||
		    strcmp(text_at(json_array_get(rows, i), "name"), ctl->operands[0]) == 0)
			return json_array_get(rows, i);
	}
	return NULL;
}

/* It returns once the traffic has begun, so that a neighbour that does not answer is its error. */
int weir_ctl_start(const struct weir_ctl *ctl)
{
	json_t *answer;
	int status = post_job(ctl, "/v1/jobs/start", &answer);

	for (unsigned int polls = 0;
	     status == 0 && strcmp(text_at(find_started(ctl, answer), "state"), "starting") == 0;
	     polls++) {
		json_decref(answer);
		usleep(MIN(polls, 100) * START_POLL_US);
		status = weir_client_get(ctl->socket, "/v1/jobs", NULL, &answer, ctl->err);
	}
	if (status == 0 && strcmp(text_at(find_started(ctl, answer), "state"), "failed") == 0)
		status = WEIR_FAIL(ctl->err, EHOSTUNREACH, "%s",
				   text_at(find_started(ctl, answer), "error"));
	return weir_ctl_report(ctl, status, NULL, answer);
}

int weir_ctl_stop(const struct weir_ctl *ctl)
{
	json_t *answer;
	const int status = post_job(ctl, "/v1/jobs/stop", &answer);

	return weir_ctl_report(ctl, status, NULL, answer);
}

/* As in a run, an output may not take the place of a profile. */
static int check_outputs(const struct weir_ctl *ctl)
{
	struct weir_options options = *ctl->options;
	json_t *answer = NULL;
	int status = weir_client_get(ctl->socket, "/v1/jobs", NULL, &answer, ctl->err);
	const json_t *rows = json_object_get(answer, "jobs");
	const char **profiles = g_new0(const char *, json_array_size(rows) + 1);

	options.operands = profiles;
	for (options.operand_count = 0; options.operand_count < json_array_size(rows);
	     options.operand_count++)
		profiles[options.operand_count] =
			text_at(json_array_get(rows, options.operand_count), "profile");
	status = status ?: weir_outputs_check(&options, ctl->err);
	g_free(profiles);
	json_decref(answer);
	return status;
}

int weir_ctl_result(const struct weir_ctl *ctl)
{
	struct weir_options options = *ctl->options;
	json_t *answer = NULL;
	int status = check_outputs(ctl) ?: post_job(ctl, "/v1/jobs/result", &answer);

	if (status != 0)
		return status;

	const json_t *faults = json_object_get(answer, "faults");
	const char **fault_texts = g_new0(const char *, json_array_size(faults) + 1);

	for (; options.fault_count < json_array_size(faults); options.fault_count++)
		fault_texts[options.fault_count] =
			json_string_value(json_array_get(faults, options.fault_count));
	options.faults = fault_texts;
	if (json_is_string(json_object_get(answer, "failure")))
		status = WEIR_FAIL(ctl->err, EINVAL, "%s", text_at(answer, "failure"));
	status = weir_outputs_write(&options, json_object_get(answer, "result"), weir_summary_write,
				    status, ctl->err);
	g_free(fault_texts);
	json_decref(answer);
	return status;
}
