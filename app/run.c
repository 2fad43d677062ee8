/* SPDX-License-Identifier: BSD-3-Clause */
/* weir run: the whole lab, live. */
#include "driver.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	return weir_driver_run(
		options, (struct weir_run_mode){.is_live = true, .scope = WEIR_SCOPE_ALL}, err);
}

static const struct weir_option option_table[] = {
	WEIR_LIVE_OPTIONS, WEIR_OPTION_TIMELINE, WEIR_SWEEP_OPTIONS,
	WEIR_OPTION_FAULT, WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_run_command = {
	.name = "run",
	.operands = "LAB PROFILE",
	.summary = "Run the lab's switches and hosts live, in one process",
	.min_operands = 2,
	.max_operands = 2,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
