/* SPDX-License-Identifier: BSD-3-Clause */
/* weir compare: holds a result to the bands around its baselines. */
#include "compare/compare.h"

#include <glib.h>
#include <limits.h>

#include "command.h"
#include "outputs.h"

static struct weir_bands bands;

static int parse_band(const struct weir_argument *argument, struct weir_error *err)
{
	const char *tolerance;

	bands.rules = g_renew(struct weir_band_rule, bands.rules, bands.count + 1);
	return weir_option_split(argument, &tolerance, err)
		       ?: weir_bands_add(&bands, argument->text, tolerance, err);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	json_t *comparison = NULL;
	int status = weir_outputs_check(options, err);

	status = status
			 ?: weir_compare(options->operands, options->operand_count, &bands,
					 &comparison, err);
	status = status ?: weir_outputs_write(options, comparison, weir_comparison_write, 0, err);
	json_decref(comparison);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OUTPUT_OPTIONS,
	WEIR_OPTION("band", "PATH=TOLERANCE", parse_band, bands,
		    "let a metric change by 5% or 2us, say, or ignore it; repeatable"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_compare_command = {
	.name = "compare",
	.operands = "BASELINE... RESULT",
	.summary = "Compare a result with earlier ones, and fail if it is worse",
	.min_operands = 2,
	.max_operands = UINT_MAX,
	.options = option_table,
	.run = run,
};
