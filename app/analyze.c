/* SPDX-License-Identifier: BSD-3-Clause */
/* weir analyze CAPTURE */
#include <string.h>

#include "analyze/analyze.h"
#include "command.h"
#include "outputs.h"

static int print(json_t *report, FILE *out, struct weir_error *err)
{
	return weir_analyze_print(report, out, err);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const char *path = options->operands[0];
	const char *input = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	struct weir_options reading = *options;
	json_t *report = NULL;

	reading.operands = &input;

	int status = weir_outputs_check(&reading, err);

	status = status ?: weir_analyze(path, options->speed_bps, &report, err);
	if (status < 0)
		return status;
	status = weir_outputs_write(options, report, print, 0, err);
	/* The notes come last, where a long table cannot push them out of sight. */
	fflush(stdout);
	weir_analyze_print_notes(report, stderr);
	json_decref(report);
	return status;
}

const struct weir_command weir_analyze_command = {
	.name = "analyze",
	.operands = "CAPTURE",
	.summary = "Explain a pcap or pcapng of RoCE traffic; - is standard input",
	.min_operands = 1,
	.max_operands = 1,
	.options = WEIR_OUTPUT_OPTIONS | WEIR_OPTION_SPEED,
	.run = run,
};
