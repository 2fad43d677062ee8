/* SPDX-License-Identifier: BSD-3-Clause */
/* weir analyze CAPTURE */
#include <string.h>

#include "analyze/analysis.h"
#include "base/units.h"
#include "command.h"
#include "outputs.h"

#define MIN_SPEED_BPS UINT64_C(1000000)
#define MAX_SPEED_BPS UINT64_C(100000000000000)

static uint64_t speed_bps; /* 0 unless given */
static struct weir_analysis *analysis;

static int parse_speed(const struct weir_argument *argument, struct weir_error *err)
{
	const int status = weir_parse_rate(argument->text, &speed_bps, err);

	if (status == 0 && (speed_bps < MIN_SPEED_BPS || speed_bps > MAX_SPEED_BPS))
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not from 1M to 100T", argument->text);
	return status;
}

static void print(__attribute__((unused)) json_t *report, FILE *out)
{
	weir_analysis_print(analysis, out);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const char *path = options->operands[0];
	const char *input = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	struct weir_options reading = *options;

	reading.operands = &input;

	int status = weir_outputs_check(&reading, err);

	status = status ?: weir_analysis_create(&analysis, speed_bps, WEIR_ANALYSIS_MAX_FLOWS, err);
	if (status < 0)
		return status;
	status = weir_analysis_read(analysis, path, err);
	if (status == 0) {
		status = weir_outputs_write_rows(options, analysis->report, &analysis->flows, print,
						 0, err);
		/* The warnings come last, where a long table cannot push them out of sight. */
		fflush(stdout);
		weir_analysis_print_warnings(analysis, stderr);
	}
	weir_analysis_free(analysis);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OUTPUT_OPTIONS,
	WEIR_OPTION("speed", "RATE", parse_speed, speed_bps,
		    "the captured link's speed, to turn pause quanta into time"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_analyze_command = {
	.name = "analyze",
	.operands = "CAPTURE",
	.summary = "Explain a pcap or pcapng of RoCE traffic (- reads standard input)",
	.min_operands = 1,
	.max_operands = 1,
	.options = option_table,
	.run = run,
};
