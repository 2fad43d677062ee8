/* SPDX-License-Identifier: BSD-3-Clause */
/* weir compare: holds a result to the bands around its baselines. */
#include "compare/compare.h"

#include <limits.h>

#include "command.h"
#include "outputs.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_bands bands = options->bands;
	json_t *comparison = NULL;
	int status = weir_outputs_check(options, err);

	status = status
			 ?: weir_compare(options->operands, options->operand_count, &bands,
					 &comparison, err);
	status = status ?: weir_outputs_write(options, comparison, weir_comparison_write, 0, err);
	json_decref(comparison);
	return status;
}

const struct weir_command weir_compare_command = {
	.name = "compare",
	.operands = "BASELINE... RESULT",
	.summary = "Fail if a result leaves the bands around its baselines",
	.min_operands = 2,
	.max_operands = UINT_MAX,
	.options = WEIR_OUTPUT_OPTIONS | WEIR_OPTION_BAND,
	.run = run,
};
