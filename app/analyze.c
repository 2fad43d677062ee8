/* SPDX-License-Identifier: BSD-3-Clause */
/* weir analyze CAPTURE */
#include <string.h>

#include "analyze/analyze.h"
#include "command.h"
#include "result/output.h"

static int deliver(const struct weir_options *options, const json_t *report, struct weir_error *err)
{
	const char *verdict = json_string_value(json_object_get(report, "verdict"));
	int status = 0;

	if (options->json != NULL)
		status = weir_output_json(options->json, report, err);
	if (status == 0 && weir_options_want_summary(options))
		status = weir_analyze_print(report, stdout, err);
	if (status < 0)
		return status;
	/* The notes come last, where a long table cannot push them out of sight. */
	fflush(stdout);
	weir_analyze_print_notes(report, stderr);
	return strcmp(verdict, "pass") == 0 ? WEIR_EXIT_PASS : WEIR_EXIT_FAIL;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const char *path = options->operands[0];
	const char *input = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	json_t *report = NULL;
	int status = weir_output_check(options->json, &input, 1, err);

	status = status ?: weir_analyze(path, options->speed_bps, &report, err);
	if (status < 0)
		return status;
	status = deliver(options, report, err);
	json_decref(report);
	return status;
}

const struct weir_command weir_analyze_command = {
	.name = "analyze",
	.operands = "CAPTURE",
	.summary = "Explain a pcap or pcapng of RoCE traffic; - is standard input",
	.min_operands = 1,
	.max_operands = 1,
	.options = WEIR_OPTION_JSON | WEIR_OPTION_SPEED | WEIR_OPTION_QUIET,
	.run = run,
};
